//! The heat equation by alternating directions (Peaceman and Rachford): one helper sweeps along
//! either axis, also the contiguous one.

mod common;

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use ndarray::{Array2, ArrayViewMut2};
use stencil_runtime::prelude::*;

/// Half a step, implicit `along` one axis and explicit `across` it.
#[stencil(helper)]
fn half_step(from: &Field<f64, 2>, to: &mut Field<f64, 2>, along: Axis, across: Axis, r: f64) {
    let d = from + r * (from[across - 1] - 2.0 * from + from[across + 1]);
    let b = 1.0 + 2.0 * r;
    let mut upper = r / b;
    to = d / b;
    for along in 1.. {
        let m = 1.0 / (b - r * upper[along - 1]);
        upper[along] = r * m;
        to = (d + r * to[along - 1]) * m;
    }
    for along in (..len(along) - 1).rev() {
        to += upper * to[along + 1];
    }
}

#[stencil(axes(y, x), uses(half_step))]
fn step(u: &mut Field<f64, 2>, half: &mut Field<f64, 2>, r: f64) {
    half_step(&u, &mut half, x, y, r);
    half_step(&half, &mut u, y, x, r);
}

/// Half a step that is implicit along the rows. Beyond the edges all is zero.
fn plain(mut u: ArrayViewMut2<f64>, r: f64) {
    let (from, (ny, nx), b) = (u.to_owned(), u.dim(), 1.0 + 2.0 * r);
    let at = |y: usize, x| from.get([y, x]).copied().unwrap_or(0.0);
    let mut upper = vec![r / b; nx];
    for y in 0..ny {
        let d = |x| at(y, x) + r * (at(y.wrapping_sub(1), x) - 2.0 * at(y, x) + at(y + 1, x));
        u[[y, 0]] = d(0) / b;
        for x in 1..nx {
            let m = 1.0 / (b - r * upper[x - 1]);
            upper[x] = r * m;
            u[[y, x]] = (d(x) + r * u[[y, x - 1]]) * m;
        }
        for x in (0..nx - 1).rev() {
            u[[y, x]] += upper[x] * u[[y, x + 1]];
        }
    }
}

fn run(n: usize, steps: usize) -> Result<()> {
    // Forty times the largest step that the explicit scheme could take.
    let (r, h) = (5.0, 1.0 / (n + 1) as f64);
    let hump = |index: usize| (PI * h * (index + 1) as f64).sin();
    let start = Array2::from_shape_fn([n, n], |(y, x)| hump(y) * hump(x));
    let grid = Grid::new([n, n]).halo(step::HALO);
    let (mut u, mut half) = (Field::from_array(&grid, &start)?, Field::zeros(&grid)?);

    println!("{}", step::call(&mut u, &mut half, r).explain()?);
    let (outcome, seconds) = common::timed(|| step::call(&mut u, &mut half, r).steps(steps).run());
    outcome?;
    let mut expected = start.clone();
    let ((), plain_seconds) = common::timed(|| {
        for _ in 0..steps {
            plain(expected.view_mut(), r);
            plain(expected.view_mut().reversed_axes(), r);
        }
    });
    common::compare((&u.view(), seconds), (&expected, plain_seconds))?;

    let time = 2.0 * r * h * h * steps as f64;
    let (left, exact) = (u.view().sum() / start.sum(), (-2.0 * PI * PI * time).exp());
    println!("{left:.6} of the heat is left; the exact solution has {exact:.6}");
    ensure!((left / exact - 1.0).abs() < 0.01, "that is more than 1% off");
    Ok(())
}

fn main() -> Result<()> {
    run(600, 100)
}

#[test]
fn it_agrees_with_plain_loops_and_the_exact_solution() -> Result<()> {
    run(45, 4)
}
