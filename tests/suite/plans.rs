//! Plans for machines that tests cannot count on having.

use ndarray::{Array2, Array3};
use rayon::ThreadPoolBuilder;
use stencil_runtime::__private::{Costs, Machine};
use stencil_runtime::InstructionSet::{Avx2, Avx512};
use stencil_runtime::prelude::*;

use crate::settings::{assert_same, noisy, pool};

#[stencil]
fn heat2d(u: &mut TimeField<f64, 2>) {
    u[t + 1] = u + 0.2 * laplace::<2>(&u);
}

#[stencil]
fn wave3d(u: &mut TimeField<f32, 3>) {
    u[t + 1] = 2.0 * u - u[t - 1] + 0.1 * laplace::<8>(&u);
}

#[stencil]
fn drift(u: &mut TimeField<f64, 3>) {
    u[t + 1] = 0.5 * u + 0.25 * (u[[-1, 1, -1]] - u[[1, -1, 1]]);
}

#[stencil(axes(k, j, i))]
fn integrate(u: &mut Field<f64, 3>) {
    for k in 1.. {
        u += u[k - 1];
    }
}

/// The number just before `words`.
fn figure(plan: &str, words: &str) -> usize {
    let before = plan.split_once(words).unwrap_or_else(|| panic!("{plan}")).0;
    before.split_whitespace().next_back().unwrap().parse().unwrap()
}

#[test]
fn large_grids_keep_64_threads_busy_in_every_phase() {
    let costs = Costs { l1: 32 << 10, l2: 1 << 20, shared: 64 << 20, wake: 12_000 };
    let machine = Machine::new(Avx512, costs).on_cpu();
    let plans = ThreadPoolBuilder::new().num_threads(64).build().unwrap().install(|| {
        // None of this memory is touched.
        let mut plate = TimeField::zeros(&Grid::new([4096; 2]).halo(1), 1).unwrap();
        let mut earth = TimeField::zeros(&Grid::new([320; 3]).halo(4), 2).unwrap();
        let mut tank = TimeField::zeros(&Grid::new([300, 280, 260]).halo(1), 1).unwrap();
        let mut air = Field::zeros(&Grid::new([80, 512, 512])).unwrap();
        [
            (heat2d::call(&mut plate).steps(96).machine(machine).explain(), 8),
            (wave3d::call(&mut earth).steps(24).machine(machine).explain(), 2),
            (drift::call(&mut tank).steps(48).machine(machine).explain(), 4),
            (integrate::call(&mut air).machine(machine).explain(), 1),
        ]
    });
    for (plan, least_depth) in plans {
        let plan = plan.unwrap();
        assert!(plan.contains("threads: 64;"), "{plan}");
        assert!(figure(&plan, " or more at a time") >= 64, "{plan}");
        assert!(figure(&plan, " step(s) deep") >= least_depth, "{plan}");
    }
}

#[test]
fn blocks_for_three_caches_give_the_bits_of_plain_loops() {
    let (shape, steps) = ([60, 90, 16], 19);
    let start = noisy(shape, 1);
    let grid = Grid::new(shape).halo(1).periodic([true; 3]);
    let expected = (0..steps).fold(start.clone(), |u, _| {
        Array3::from_shape_fn(shape, |(z, y, x)| {
            let at = |[dz, dy, dx]: [usize; 3]| {
                u[[(z + dz) % shape[0], (y + dy) % shape[1], (x + dx) % shape[2]]]
            };
            0.5 * at([0; 3])
                + 0.25 * (at([shape[0] - 1, 1, shape[2] - 1]) - at([1, shape[1] - 1, 1]))
        })
    });
    let mut layered = 0;
    for (threads, l2, shared) in [(1, 16, 512), (2, 16, 1024), (3, 8, 1024), (2, 32, 2048)] {
        let costs = Costs { l1: 1024, l2: l2 << 10, shared: shared << 10, wake: 1 };
        let machine = Machine::new(Avx512, costs).on_cpu();
        let mut u = TimeField::from_field(Field::from_array(&grid, &start).unwrap(), 1).unwrap();
        let plan = pool(threads).install(|| {
            let plan = drift::call(&mut u).steps(steps).machine(machine).explain().unwrap();
            drift::call(&mut u).steps(steps).machine(machine).run().unwrap();
            plan
        });
        assert_same(&u.now().view(), &expected, &plan);
        layered += usize::from(plan.contains("third-level cache"));
    }
    assert!(layered >= 2, "only {layered} plan(s) had blocks for the shared cache");
}

#[test]
fn rows_that_lie_unlike_in_their_lines_are_streamed_only_if_long() {
    #[stencil(axes(y, x))]
    fn blend(u: &Field<f64, 2>, out: &mut Field<f64, 2>) {
        out = u[y - 1] + 0.5 * u - u[x + 1];
    }
    let costs = Costs { l1: 32 << 10, l2: 1 << 20, shared: 0, wake: 1 };
    for (width, is_streamed) in [(64, true), (67, false), (1027, true)] {
        let u = noisy([14, width], 1);
        let expected = Array2::from_shape_fn(u.dim(), |(y, x)| {
            u[[y.max(1) - 1, x]] + 0.5 * u[[y, x]] - u[[y, (x + 1).min(width - 1)]]
        });
        for machine in [Avx2, Avx512].map(|set| Machine::new(set, costs).on_cpu()) {
            let mut out = Array2::zeros(u.dim());
            let mut call = blend::call(&u, &mut out).boundary(Boundary::Nearest).machine(machine);
            let plan = call.explain().unwrap();
            assert_eq!(plan.contains("past the caches"), is_streamed, "{plan}");
            call.run().unwrap();
            assert_same(&out, &expected, &plan);
        }
    }
}
