//! Kernels that return a value.

use ndarray::{Array1, Array2, arr1};
use stencil_runtime::Error;
use stencil_runtime::prelude::*;

use crate::settings::{assert_same, everywhere, noisy};

/// The sum of multiples of 2⁻⁶⁰, rounded once.
fn exact(terms: impl IntoIterator<Item = f64>) -> f64 {
    let scale = 2_f64.powi(60);
    terms.into_iter().map(|term| (term * scale) as i128).sum::<i128>() as f64 / scale
}

#[stencil]
fn all_six<T: Real>(u: &Field<T, 2>, limit: T) -> (T, T, T, bool, bool, i64) {
    (sum(u), min(u), max(u), any(u > limit), all(u > -limit), count(u > 0.0))
}

#[test]
fn they_cover_just_the_points_of_the_call() {
    let u = noisy([23, 67], 1);
    for part in [s![.., ..], s![3..20;4, 1..;3], s![5..6, 66..], s![4..4, ..]] {
        let values = u.slice(part);
        let expected = (
            exact(values.iter().copied()),
            values.fold(f64::INFINITY, |a, &b| a.min(b)),
            values.fold(f64::NEG_INFINITY, |a, &b| a.max(b)),
            values.iter().any(|&u| u > 0.99),
            values.iter().all(|&u| u > -0.99),
            values.iter().filter(|&&u| u > 0.0).count() as i64,
        );
        everywhere(|machine| {
            assert_eq!(all_six::call(&u, 0.99).over(part).machine(machine).run(), Ok(expected));
            assert_eq!(all_six::call(&values.t(), 0.99).machine(machine).run(), Ok(expected));
        });
    }
}

#[test]
fn float_sums_are_exact_and_a_nan_is_not_lost() {
    everywhere(|machine| {
        let mut u = Array2::from_elem([9, 50], 0.25_f32);
        (u[[0, 3]], u[[8, 49]]) = (f32::MAX, -f32::MAX);
        let run = |u: &Array2<f32>| all_six::call(u, 1.0).machine(machine).run().unwrap();
        assert_eq!(run(&u), (112.0, -f32::MAX, f32::MAX, true, false, 449));
        u[[4, 4]] = f32::INFINITY;
        assert_eq!(run(&u).0, f32::INFINITY);
        u[[7, 48]] = f32::NAN;
        let (sum, min, max, ..) = run(&u);
        assert!(sum.is_nan() && min.is_nan() && max.is_nan(), "{machine:?}");
    });
}

#[test]
fn integers_are_summed_as_i64() {
    #[stencil(axes(y, x))]
    fn kernel(n: &Field<u8, 2>, w: &Field<i32, 1>) -> ([i64; 4], u8, i32) {
        ([sum(n), sum(w[y]), sum(x), sum(1)], min(n), max(-w[y]))
    }
    let n = noisy([5, 300], 1).mapv(|value| (value * 20.0 + 230.0) as u8);
    let w = arr1(&[i32::MAX, 7, i32::MAX, 3, 9]);
    let sums = [
        n.iter().map(|&n| i64::from(n)).sum(),
        300 * w.iter().map(|&w| i64::from(w)).sum::<i64>(),
        5 * 299 * 150,
        1500,
    ];
    everywhere(|machine| {
        let found = kernel::call(&n, &w).machine(machine).run();
        assert_eq!(found, Ok((sums, *n.iter().min().unwrap(), -3)));
    });
}

#[test]
fn each_sees_the_writes_before_it_and_the_last_step_counts() {
    #[stencil(axes(x))]
    fn kernel(u: &mut Field<f64, 1>, clock: &mut TimeField<i32, 1>, scale: f64) -> (f64, f64, i64) {
        let before = sum(u);
        let (low, high) = (min(u), max(u));
        u = 0.5 * (u[x - 1] - u[x + 1]);
        clock[t + 1] += 1;
        let change = scale * (sum((u[x + 1] - u).abs()) - before).abs().sqrt();
        (change / len(x) as f64, high - low, sum(clock[t + 1]) + t as i64)
    }
    let start = noisy(200, 1);
    let (mut u, mut expected) = (start.clone(), (0.0, 0.0, 0));
    for t in 0..4 {
        let before = exact(u.iter().copied());
        let range = u.fold(f64::MIN, |a, &b| a.max(b)) - u.fold(f64::MAX, |a, &b| a.min(b));
        u = Array1::from_shape_fn(200, |x| 0.5 * (u[(x + 199) % 200] - u[(x + 1) % 200]));
        let after = exact((0..200).map(|x| (u[(x + 1) % 200] - u[x]).abs()));
        expected = (3.0 * (after - before).abs().sqrt() / 200.0, range, 200 * (t + 1) + t);
    }
    everywhere(|machine| {
        let grid = Grid::new([200]).halo(1).periodic([true]);
        let mut own = Field::from_array(&grid, &start).unwrap();
        let mut clock = TimeField::zeros(&grid, 1).unwrap();
        let none = kernel::call(&mut own, &mut clock, 3.0).steps(0).run();
        assert!(matches!(none, Err(Error::Option { .. })), "{none:?}");
        let found = kernel::call(&mut own, &mut clock, 3.0).steps(4).machine(machine).run();
        assert_eq!(found, Ok(expected));
        assert_same(&own.view(), &u, machine);
    });
}

#[test]
fn tiles_that_overlap_over_many_steps_count_each_point_once() {
    #[stencil(axes(y, x))]
    fn kernel(u: &mut TimeField<f64, 2>) -> (f64, i64) {
        u[t + 1] = 0.5 * (u[y - 1] + u[x + 1]);
        (sum(u[t + 1] - u), count(x > 0 && u[x - 1] > u))
    }
    let start = noisy([30, 45], 1);
    let (mut u, mut expected) = (start.clone(), (0.0, 0));
    for _ in 0..6 {
        let at = |y: usize, x| u.get([y, x]).copied().unwrap_or(0.0);
        let next = Array2::from_shape_fn([30, 45], |(y, x)| {
            0.5 * (at(y.wrapping_sub(1), x) + at(y, x + 1))
        });
        let falls = u.windows([1, 2]).into_iter().filter(|pair| pair[[0, 0]] > pair[[0, 1]]);
        expected = (exact(&next - &u), falls.count() as i64);
        u = next;
    }
    everywhere(|machine| {
        let mut u = TimeField::from_array(&Grid::new([30, 45]).halo(1), 1, &start).unwrap();
        assert_eq!(kernel::call(&mut u).steps(6).machine(machine).run(), Ok(expected));
    });
}

#[test]
fn they_take_what_sweeps_and_loops_leave() {
    #[stencil(axes(y, x))]
    fn kernel(n: &Field<i32, 2>) -> (i64, i32, i64) {
        let plain = sum(n);
        let (mut running, mut column) = (n, 0);
        for y in 1.. {
            running[y] += running[y - 1];
            column += n;
        }
        let mut digits = 0;
        while running != 0 {
            (running, digits) = (running / 10, digits + 1);
        }
        (plain, max(column), sum(digits))
    }
    let n = noisy([8, 33], 1).mapv(|value| (value * 500.0) as i32);
    let mut running = n.clone();
    running.accumulate_axis_inplace(Axis(0), |above, here| *here += above);
    let digits = running.mapv(|n| n.abs().checked_ilog10().map_or(0, |log| i64::from(log) + 1));
    let columns = n.slice(s![1.., ..]).sum_axis(Axis(0));
    let expected = (n.sum().into(), *columns.iter().max().unwrap(), digits.sum());
    everywhere(|machine| assert_eq!(kernel::call(&n).machine(machine).run(), Ok(expected)));
}

#[test]
fn one_in_a_branch_that_is_not_taken_cannot_fail() {
    #[stencil]
    fn kernel(n: &Field<i32, 1>, by: i32, table: &[i32]) -> i64 {
        if by != 0 {
            sum(n / by)
        } else if table.is_empty() {
            count(n > 2)
        } else {
            sum(table[n])
        }
    }
    let n = arr1(&[1, 2, 3, 4]);
    assert_eq!(kernel(&n, 2, &[]), Ok(4));
    assert_eq!(kernel(&n, 0, &[]), Ok(2));
    assert_eq!(kernel(&n, 0, &[0, 10, 20, 30, 40]), Ok(100));
}
