//! Fields whose components only move take their steps in one buffer, which nothing may show.

use proptest::prelude::*;
use stencil_runtime::prelude::*;
use stencil_runtime::{Error, Fault};

use crate::settings::{assert_same, everywhere, noise, seeded, signed};

#[stencil(helper)]
const E: [[isize; 2]; 9] =
    [[0, 0], [0, 1], [1, 1], [0, -1], [-1, -1], [2, -1], [-2, 1], [0, 1], [0, -1]];

#[stencil(uses(E))]
fn stream(f: &mut TimeField<[f64; 9], 2>, m: &Field<f64, 2>, last: isize) -> f64 {
    assert!((t != last) | (m > 1.0));
    let mut p = [0.0; 9];
    for q in 0..9 {
        p[q] = f[-E[q]][q];
    }
    for q in 0..9 {
        f[t + 1][q] = 0.75 * p[q] + m * p[(q + 1) % 9];
    }
    sum(p[2])
}

const MODES: [Boundary; 6] = [
    Boundary::Fixed,
    Boundary::Fixed,
    Boundary::Mirror,
    Boundary::Dirichlet(0.5),
    Boundary::Constant(2.0),
    Boundary::Nearest,
];

fn start(grid: &Grid<2>, modes: [usize; 4]) -> TimeField<[f64; 9], 2> {
    let value = |at: [isize; 2]| std::array::from_fn(|q| noise(&at, q as u64));
    let mut f = TimeField::from_fn(grid, 1, |at| value(signed(at))).unwrap();
    f.now_mut().set_halo(value);
    for axis in (0..2).filter(|&axis| !grid.periodic_axes()[axis]) {
        f = f.with_boundary_at(axis, Side::Low, MODES[modes[2 * axis]]);
        f = f.with_boundary_at(axis, Side::High, MODES[modes[2 * axis + 1]]);
    }
    f
}

/// A step by plain loops; setting the interior brings the halo up to date.
fn plain(f: &mut Field<[f64; 9], 2>, m: &Field<f64, 2>) {
    let (old, [[top, _], [left, _]]) = (f.view_with_halo().to_owned(), f.grid().halo_widths());
    f.set_interior(|[y, x]| {
        let p = |q: usize| {
            old[[
                (y + top).wrapping_add_signed(-E[q][0]),
                (x + left).wrapping_add_signed(-E[q][1]),
                q,
            ]]
        };
        std::array::from_fn(|q| 0.75 * p(q) + m.view()[[y, x]] * p((q + 1) % 9))
    });
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn it_gives_the_plain_loops_with_any_boundaries(
        shape in [1..26_usize, 1..30_usize],
        periodic in [prop::bool::weighted(0.3), prop::bool::weighted(0.3)],
        modes in [0..6_usize, 0..6_usize, 0..6_usize, 0..6_usize],
        wider in 0..2_usize,
        steps in 2..8_usize,
    ) {
        let grid = Grid::new(shape).halo(stream::HALO).halo(3 * wider).periodic(periodic);
        let m = Field::from_fn(&grid, |at| 0.25 * noise(&signed(at), 9)).unwrap();
        let mut expected = start(&grid, modes).now().clone();
        (0..steps + 1).for_each(|_| plain(&mut expected, &m));
        everywhere(|machine| {
            let mut f = start(&grid, modes);
            stream::call(&mut f, &m, -1).steps(steps).machine(machine).run().unwrap();
            // This one uses the spare buffer and its halo.
            stream(&mut f, &m, -1).unwrap();
            assert_same(&f.now().view_with_halo(), &expected.view_with_halo(), machine);
        });
    }
}

#[test]
fn a_fault_leaves_the_fixed_halo_as_it_was() {
    let grid = Grid::new([40, 24]).halo(stream::HALO);
    let m = Field::zeros(&grid).unwrap();
    everywhere(|machine| {
        for last in 0..3 {
            let (mut f, mut expected) = (start(&grid, [0; 4]), start(&grid, [0; 4]));
            let mut call = stream::call(&mut f, &m, last).steps(6).machine(machine);
            let is_swapped = call.explain().unwrap().contains("`f` takes its steps in one buffer");
            assert_eq!(is_swapped, machine.costs.l2 < 1 << 20);
            let Err(Error::Fault { fault: Fault::Assertion(_), step, .. }) = call.run() else {
                panic!("the assertion did not fail")
            };
            assert_eq!(step as isize, last);
            [&mut f, &mut expected].iter_mut().for_each(|own| own.now_mut().view_mut().fill(0.0));
            assert_same(&f.now().view_with_halo(), &expected.now().view_with_halo(), machine);
        }
    });
}
