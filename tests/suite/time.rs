//! `.steps(n)` means the loop of its calls, however it is tiled.

use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array, Dim, Dimension, IntoDimension, arr1};
use proptest::prelude::*;
use stencil_runtime::__private::Machine;
use stencil_runtime::prelude::*;

use crate::boundaries::{Modes, extended, field_with, sides};
use crate::settings::{assert_same, everywhere, noise, seeded};

/// Reads a level by its age, at an offset from the current point.
type Reader<'a, const N: usize> = &'a dyn Fn(usize, [isize; N]) -> f64;

struct Case<const N: usize> {
    shape: [usize; N],
    modes: Modes<N>,
    levels: usize,
    steps: usize,
}

impl<const N: usize> Case<N>
where
    Dim<[usize; N]>: Dimension,
    [usize; N]: IntoDimension<Dim = Dim<[usize; N]>>,
{
    /// Compares `run` with a plain loop that applies `update` where `covered` holds.
    fn check(
        &self,
        covered: impl Fn([isize; N]) -> bool,
        update: impl Fn(Reader<'_, N>, [isize; N], usize) -> f64,
        run: impl Fn(&mut TimeField<f64, N>, Machine) + Sync,
    ) {
        let Self { shape, modes, levels, steps } = *self;
        let array = |value: &dyn Fn([isize; N]) -> f64| {
            Array::from_shape_fn(shape, |index: <Dim<[usize; N]> as Dimension>::Pattern| {
                let index = index.into_dimension();
                value(std::array::from_fn(|axis| index[axis] as isize))
            })
        };
        let start: Vec<_> =
            (0..levels).map(|age| array(&|index| noise(&index, age as u64))).collect();
        let mut expected = start.clone();
        for step in 0..steps {
            let cell = |age: usize, index: [isize; N]| {
                let inside = (0..N).all(|axis| (0..shape[axis] as isize).contains(&index[axis]));
                let flat =
                    || (0..N).fold(0, |flat, axis| flat * shape[axis] + index[axis] as usize);
                if inside { expected[age].as_slice().unwrap()[flat()] } else { noise(&index, 0) }
            };
            let next = array(&|here| {
                let read = |age, offset: [isize; N]| {
                    extended(
                        std::array::from_fn(|axis| here[axis] + offset[axis]),
                        shape,
                        &modes,
                        &|index| cell(age, index),
                    )
                };
                if covered(here) { update(&read, here, step) } else { cell(0, here) }
            });
            expected.pop();
            expected.insert(0, next);
        }
        everywhere(|machine| {
            let mut u = TimeField::from_field(
                field_with(shape, [[2; 2]; N], &modes, |index| noise(&index, 0)),
                levels,
            )
            .unwrap();
            (1..levels).for_each(|age| u.level_mut(age).view_mut().assign(&start[age]));
            run(&mut u, machine);
            assert_eq!(u.time(), steps);
            (0..levels)
                .for_each(|age| assert_same(&u.level(age).view(), &expected[age], (age, machine)));
        });
    }
}

#[stencil]
fn drift(u: &mut TimeField<f64, 1>) {
    u[t + 1] = 0.5 * u[[-2]] + 0.25 * u[[1]] + 0.01 * t as f64;
}

#[stencil(axes(y, x))]
fn echo(u: &mut TimeField<f64, 2>) {
    u[t + 1] = 0.3 * u[[y - 1, x + 1]] + 0.3 * u[[y + 2, x - 1]] - 0.3 * u[[t - 1, y + 1, x - 2]]
        + (x - y) as f64;
}

fn echo_at(u: Reader<'_, 2>, [y, x]: [isize; 2], _: usize) -> f64 {
    0.3 * u(0, [-1, 1]) + 0.3 * u(0, [2, -1]) - 0.3 * u(1, [1, -2]) + (x - y) as f64
}

#[stencil]
fn ripple(u: &mut TimeField<f64, 2>) {
    u[t + 1] = 0.4 * (u[[-1, -1]] + u[[1, 1]]) + 0.1 * (u[[0, 1]] + u[[1, 0]] + u) - 0.5 * u[t - 1];
}

fn ripple_at(u: Reader<'_, 2>, _: [isize; 2], _: usize) -> f64 {
    0.4 * (u(0, [-1, -1]) + u(0, [1, 1])) + 0.1 * (u(0, [0, 1]) + u(0, [1, 0]) + u(0, [0, 0]))
        - 0.5 * u(1, [0, 0])
}

#[stencil]
fn wave(u: &mut TimeField<f64, 3>) {
    u[t + 1] = 2.0 * u - u[t - 1] + 0.1 * laplace::<2>(&u) + 0.01 * u[[1, -1, 1]];
}

#[stencil]
fn hyper(u: &mut TimeField<f64, 4>) {
    u[t + 1] = 0.5 * (u[[1, -1, 1, -1]] + u[[-1, 1, -1, 1]]);
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn one_axis(len in 2..1500_usize, modes in [sides(true)], levels in 1..3_usize, steps in 0..30_usize) {
        Case { shape: [len], modes, levels, steps }.check(
            |_| true,
            |u, _, t| 0.5 * u(0, [-2]) + 0.25 * u(0, [1]) + 0.01 * t as f64,
            |u, machine| drift::call(u).steps(steps).machine(machine).run().unwrap(),
        );
    }

    #[test]
    fn an_old_level_at_an_offset(shape in [3..50_usize, 3..150_usize], modes in [sides(true), sides(true)], levels in 2..4_usize, steps in 0..14_usize) {
        Case { shape, modes, levels, steps }.check(|_| true, echo_at, |u, machine| {
            echo::call(&mut *u).steps(steps / 3).machine(machine).run().unwrap();
            echo::call(u).steps(steps - steps / 3).machine(machine).run().unwrap();
        });
    }

    #[test]
    fn part_of_the_grid(shape in [6..40_usize, 6..100_usize], modes in [sides(true), sides(true)], from in [0..3_isize, 0..3_isize], stride in 1..3_isize, steps in 0..12_usize) {
        let covered = |[y, x]: [isize; 2]| y >= from[0] && x >= from[1] && (x - from[1]) % stride == 0;
        let case = Case { shape, modes, levels: 2, steps };
        case.check(covered, ripple_at, |u, machine| ripple::call(u).over(s![from[0].., from[1]..;stride]).steps(steps).machine(machine).run().unwrap());
        case.check(covered, echo_at, |u, machine| echo::call(u).over(s![from[0].., from[1]..;stride]).steps(steps).machine(machine).run().unwrap());
    }

    #[test]
    fn three_axes_in_place(shape in [2..24_usize, 2..20_usize, 2..20_usize], modes in [sides(true), sides(true), sides(true)], steps in 1..9_usize) {
        Case { shape, modes, levels: 2, steps }.check(
            |_| true,
            |u, _, _| {
                let ring = (u(0, [-1, 0, 0]) + u(0, [1, 0, 0])) + (u(0, [0, -1, 0]) + u(0, [0, 1, 0])) + (u(0, [0, 0, -1]) + u(0, [0, 0, 1]));
                2.0 * u(0, [0; 3]) - u(1, [0; 3]) + 0.1 * (-6.0 * u(0, [0; 3]) + ring) + 0.01 * u(0, [1, -1, 1])
            },
            |u, machine| wave::call(u).steps(steps).machine(machine).run().unwrap(),
        );
    }

    #[test]
    fn four_axes(shape in [2..8_usize, 2..8_usize, 2..8_usize, 2..10_usize], modes in [sides(true), sides(true), sides(true), sides(true)], steps in 1..6_usize) {
        Case { shape, modes, levels: 1, steps }.check(
            |_| true,
            |u, _, _| 0.5 * (u(0, [1, -1, 1, -1]) + u(0, [-1, 1, -1, 1])),
            |u, machine| hyper::call(u).steps(steps).machine(machine).run().unwrap(),
        );
    }
}

#[test]
fn a_wave_keeps_two_buffers() {
    let mut u = TimeField::zeros(&Grid::new([4; 3]).halo(wave::HALO), 2).unwrap();
    let places = |u: &TimeField<f64, 3>| [0, 1].map(|age| u.level(age).view().as_ptr());
    let [now, before] = places(&u);
    wave::call(&mut u).steps(7).run().unwrap();
    assert_eq!(places(&u), [before, now]);
}

#[stencil]
fn sometimes(u: &mut TimeField<i32, 1>, other: &mut TimeField<i32, 1>, frozen: &TimeField<i32, 1>) {
    if u > 1 {
        u[t + 1] += frozen[t - 1] + other;
    }
    u = -u;
    other += t as i32;
}

#[test]
fn the_next_level_starts_as_this_one_and_only_written_ones_advance() {
    let start = |levels| TimeField::from_array(&Grid::new([2]), levels, &arr1(&[1, 2])).unwrap();
    let (mut u, mut other, mut frozen) = (start(2), start(1), start(2));
    frozen.level_mut(1).view_mut().fill(100);
    sometimes::call(&mut u, &mut other, &frozen).steps(3).run().unwrap();
    assert_eq!(
        (u.now().view().to_vec(), u.level(1).view().to_vec()),
        (vec![1, 309], vec![-1, -206])
    );
    assert_eq!((other.now().view().to_vec(), other.time(), u.time()), (vec![4, 5], 0, 3));
}

#[stencil]
fn add(u: &mut Field<i64, 1>, amount: &dyn Fn() -> i64) {
    u += amount();
}

#[test]
fn uniforms_are_evaluated_once_a_step_in_order() {
    everywhere(|machine| {
        let calls = AtomicUsize::new(0);
        let mut u = TimeField::zeros(&Grid::new([50]), 1).unwrap();
        add::call(&mut u, &|| calls.fetch_add(1, Ordering::Relaxed) as i64)
            .steps(2000)
            .machine(machine)
            .run()
            .unwrap();
        assert_eq!((calls.into_inner(), u.time()), (2000, 0));
        assert!(u.now().view().iter().all(|&sum| sum == 1999 * 1000));
    });
}

#[test]
fn levels_share_their_fixed_halo() {
    let mut u = TimeField::zeros(&Grid::new([2]).halo(2), 2).unwrap();
    drift(&mut u).unwrap();
    u.level_mut(1).view_with_halo_mut()[0] = 8.0;
    u.now_mut().view_with_halo_mut()[4] = 4.0;
    for _ in 0..4 {
        for age in 0..2 {
            let all = u.level(age).view_with_halo();
            assert_eq!([all[0], all[1], all[4], all[5]], [8.0, 0.0, 4.0, 0.0]);
        }
        drift::call(&mut u).over(s![..;2]).run().unwrap();
        drift(&mut u).unwrap();
    }
}

#[test]
fn a_call_that_covers_nothing_still_takes_its_steps() {
    let mut u = TimeField::from_array(&Grid::new([2]), 2, &arr1(&[1.0, 2.0])).unwrap();
    u.level_mut(1).view_mut().fill(0.0);
    drift::call(&mut u).inner().steps(3).run().unwrap();
    assert_eq!(
        (u.time(), u.now().view().to_vec(), u.level(1).view().to_vec()),
        (3, vec![1.0, 2.0], vec![1.0, 2.0])
    );
}
