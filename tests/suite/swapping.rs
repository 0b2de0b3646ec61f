//! Fields whose components only move take their steps in one buffer, which nothing may show.

use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::prelude::*;
use stencil_runtime::prelude::*;
use stencil_runtime::{Error, Fault};

use crate::settings::{
    assert_same, everywhere, is_on_gpu, is_split, noise, noisy, on_each_cpu, seeded, signed,
};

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
    let m = m.view();
    f.set_interior(|[y, x]| {
        let p = |q: usize| {
            old[[
                (y + top).wrapping_add_signed(-E[q][0]),
                (x + left).wrapping_add_signed(-E[q][1]),
                q,
            ]]
        };
        std::array::from_fn(|q| 0.75 * p(q) + m[[y, x]] * p((q + 1) % 9))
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
            assert_eq!(is_swapped, machine.costs.l2 < 1 << 20 && !is_on_gpu() && !is_split());
            let Err(Error::Fault { fault: Fault::Assertion(_), step, .. }) = call.run() else {
                panic!("the assertion did not fail")
            };
            assert_eq!(step as isize, last);
            [&mut f, &mut expected].iter_mut().for_each(|own| own.now_mut().view_mut().fill(0.0));
            assert_same(&f.now().view_with_halo(), &expected.now().view_with_halo(), machine);
        }
    });
}

#[stencil(helper)]
const D: [[isize; 3]; 5] = [[0, 0, 0], [1, -1, 1], [-1, 1, -1], [0, 1, 0], [0, -1, 0]];

#[stencil(axes(z, y, x), uses(D))]
fn two(f: &mut TimeField<[f32; 5], 3>, g: &mut TimeField<[u8; 2], 3>, m: &Field<f32, 3>) -> f32 {
    let (up, down) = (g[z + 1][0], g[z - 1][1]);
    for q in 0..5 {
        f[t + 1][q] = 0.5 * f[D[q]][q] + m[x + 1] * f[D[4 - q]][4 - q] + up as f32;
    }
    g[t + 1] = [down ^ (up >> 1), up];
    max(f[D[1]][1])
}

#[test]
fn two_fields_of_three_axes_swap_beside_a_staged_array() {
    for (periodic, mode) in [([false; 3], Boundary::Mirror), ([true, false, true], Boundary::Fixed)]
    {
        let grid = Grid::new([7, 6, 21]).halo(1).periodic(periodic);
        let m = noisy([21, 6, 7], 1).mapv(|value| value as f32).reversed_axes();
        let start = || {
            let value = |at: [isize; 3]| std::array::from_fn(|q| noise(&at, q as u64) as f32);
            let bytes = |at| [0, 1].map(|q| (100.0 * value(at)[q]) as i8 as u8);
            let mut f = TimeField::from_fn(&grid, 1, |at| value(signed(at))).unwrap();
            let mut g = TimeField::from_fn(&grid, 1, |at| bytes(signed(at))).unwrap();
            f.now_mut().set_halo(value);
            g.now_mut().set_halo(bytes);
            (f.with_boundary_at(1, Side::Low, mode), g)
        };
        let (mut slow, mut last) = (start(), 0.0);
        for _ in 0..5 {
            last =
                two::call(&mut slow.0, &mut slow.1, &m).boundary(Boundary::Nearest).run().unwrap();
        }
        everywhere(|machine| {
            let (mut f, mut g) = start();
            let mut call =
                two::call(&mut f, &mut g, &m).boundary(Boundary::Nearest).steps(5).machine(machine);
            let swapped = call.explain().unwrap().matches("takes its steps in one buffer").count();
            assert_eq!(
                swapped,
                if machine.costs.l2 < 1 << 20 && !is_on_gpu() && !is_split() { 2 } else { 0 }
            );
            assert_eq!(call.run(), Ok(last));
            assert_same(&f.now().view_with_halo(), &slow.0.now().view_with_halo(), machine);
            assert_same(&g.now().view_with_halo(), &slow.1.now().view_with_halo(), machine);
        });
    }
}

#[test]
fn a_field_may_move_beside_a_red_black_update() {
    #[stencil(axes(x))]
    fn both(f: &mut TimeField<[f64; 2], 1>, u: &mut Field<f64, 1>) {
        f[t + 1] = [f[x - 1][0], f[x + 1][1]];
        if x % 2 == 0 {
            u = u[x - 1] + u[x + 1];
        }
    }
    let grid = Grid::new([600]).halo(1);
    everywhere(|machine| {
        let mut f = TimeField::from_fn(&grid, 1, |[x]| [x as f64; 2]).unwrap();
        f.now_mut().set_halo(|_| [-1.0, -2.0]);
        let mut u = Field::zeros(&grid).unwrap();
        both::call(&mut f, &mut u).steps(4).machine(machine).run().unwrap();
        let expected = ndarray::Array2::from_shape_fn([602, 2], |(place, q)| {
            let x = place as f64 - 1.0;
            let from = x + [-4.0, 4.0][q];
            if [x, from].iter().all(|x| (0.0..600.0).contains(x)) { from } else { [-1.0, -2.0][q] }
        });
        assert_same(&f.now().view_with_halo(), &expected, machine);
    });
}

fn checked(value: f64) -> f64 {
    assert!(value < 3.0, "the third step");
    value
}

#[test]
fn a_panic_leaves_the_fixed_halo_as_it_was() {
    #[stencil(plain(checked))]
    fn count(f: &mut TimeField<[f64; 2], 1>) {
        f[t + 1] = [checked(f[[-1]][0] + 1.0), f[[1]][1] + 1.0];
    }
    on_each_cpu(|machine| {
        let mut f = TimeField::<[f64; 2], 1>::zeros(&Grid::new([900]).halo(1), 1).unwrap();
        f.now_mut().set_halo(|_| [-1.0, -2.0]);
        let call = AssertUnwindSafe(count::call(&mut f).steps(6).machine(machine));
        assert!(catch_unwind(|| { call }.0.run()).is_err());
        let all = f.now().view_with_halo();
        assert_eq!([all.row(0).to_vec(), all.row(901).to_vec()], [[-1.0, -2.0]; 2]);
    });
}
