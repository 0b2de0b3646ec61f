//! Calls from several threads, from inside rayon, and with panics.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ndarray::Array2;
use rayon::prelude::*;
use stencil_runtime::prelude::*;

use crate::settings::{everywhere, pool};

#[stencil]
fn above(u: &Field<i32, 2>, out: &mut Field<i32, 2>) {
    out = u[[-1, 0]];
}

#[test]
fn one_stale_field_can_be_read_from_many_rayon_tasks() {
    everywhere(|machine| {
        let u = Field::from_fn(&Grid::new([40, 40]).halo(1).periodic([true; 2]), |[y, _]| y as i32)
            .unwrap();
        (0..32).into_par_iter().for_each(|_| {
            let mut out = Array2::zeros([40, 40]);
            above::call(&u, &mut out).steps(2).machine(machine).run().unwrap();
            assert!(out.indexed_iter().all(|((y, _), &value)| value == (y as i32 + 39) % 40));
        });
    });
}

#[stencil]
fn rarely(u: &mut Field<i32, 2>, value: &(dyn Fn() -> i32 + Sync)) {
    if u == 1 {
        u = value();
    }
}

#[test]
fn a_deferred_uniform_may_panic_or_use_rayon() {
    everywhere(|machine| {
        let mut u = Array2::zeros([64, 64]);
        u[[60, 3]] = 1;
        let run = AssertUnwindSafe(|| {
            rarely::call(&mut u, &|| std::panic::resume_unwind(Box::new(())))
                .steps(5)
                .machine(machine)
                .run()
        });
        assert!(catch_unwind(run).is_err());
        rarely::call(&mut u, &|| (0..100).into_par_iter().sum())
            .steps(5)
            .machine(machine)
            .run()
            .unwrap();
        assert_eq!(u.sum(), 4950);
    });
}

#[stencil]
fn smooth(u: &mut TimeField<f32, 3>) {
    u[t + 1] = u + 0.1 * laplace::<2>(&u);
}

#[test]
fn this_machines_own_plan_gives_the_bits_of_single_calls() {
    let grid = Grid::new([70, 60, 130]).halo(1);
    let start =
        TimeField::from_fn(&grid, 1, |[z, y, x]| ((z * 31 + y * 17 + x) % 13) as f32).unwrap();
    let (mut tiled, mut plain) = (start.clone(), start);
    pool(4).install(|| smooth::call(&mut tiled).steps(9).run()).unwrap();
    pool(1).install(|| (0..9).try_for_each(|_| smooth(&mut plain))).unwrap();
    assert_eq!(tiled.now().view(), plain.now().view());
}
