//! The multigrid kernel of the NAS Parallel Benchmarks: coarsened grids, scaled indices, and a
//! whole V-cycle as one step of a program.
//!
//! ```text
//! cargo run --release --example nas_mg -- W
//! ```

mod common {
    pub mod progress;
    pub mod say;
}

use std::iter::successors;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use ndarray::Array3;
use stencil_runtime::prelude::*;

use self::common::say::say;

/// A 27-point operator, from its weights for the centre, faces, edges and corners.
#[stencil(helper)]
fn apply(weights: [f64; 4], u: &Field<f64, 3>) -> f64 {
    let mut sums = [0.0; 4];
    for dz in -1..=1_isize {
        for dy in -1..=1_isize {
            for dx in -1..=1_isize {
                sums[(dz.abs() + dy.abs() + dx.abs()) as usize] += u[[dz, dy, dx]];
            }
        }
    }
    dot(weights, sums)
}

#[stencil(helper)]
const A: [f64; 4] = [-8.0 / 3.0, 0.0, 1.0 / 6.0, 1.0 / 12.0];
#[stencil(helper)]
const S: [f64; 4] = [-3.0 / 8.0, 1.0 / 32.0, -1.0 / 64.0, 0.0];

/// Coarse point `x` sits on fine point `2 * x + 1`.
#[stencil(axes(z, y, x), uses(apply))]
fn restrict(fine: &Field<f64, 3>, coarse: &mut Field<f64, 3>) {
    let mean = apply([0.5, 0.25, 0.125, 0.0625], &fine);
    coarse = mean[[2 * z + 1, 2 * y + 1, 2 * x + 1]];
}

#[stencil(uses(apply, S))]
fn solve_coarsest(r: &Field<f64, 3>, e: &mut Field<f64, 3>) {
    e = apply(S, &r);
}

/// Trilinear: along each axis, an odd point takes one coarse point twice, and an even one takes two.
#[stencil(axes(z, y, x))]
fn prolong(coarse: &Field<f64, 3>, fine: &mut Field<f64, 3>) {
    let mut total = 0.0;
    for dz in 0..2 {
        for dy in 0..2 {
            for dx in 0..2 {
                total += coarse[[(z - dz) / 2, (y - dy) / 2, (x - dx) / 2]];
            }
        }
    }
    fine = 0.125 * total;
}

#[stencil(uses(apply, A, S))]
fn smooth(r: &mut Field<f64, 3>, e: &mut Field<f64, 3>) {
    r -= apply(A, &e);
    e += apply(S, &r);
}

/// Returns the sum of the squares of the new residual.
#[stencil(uses(apply, A))]
fn correct(
    v: &Field<f64, 3>,
    e: &Field<f64, 3>,
    u: &mut Field<f64, 3>,
    r: &mut Field<f64, 3>,
) -> f64 {
    u += e;
    r = v - apply(A, &u);
    sum(r * r)
}

/// +1 at the ten largest of the benchmark's random numbers, and -1 at the ten smallest.
fn charges(n: usize) -> Array3<f64> {
    let mut state = 314_159_265_u64;
    let numbers = Array3::from_shape_simple_fn([n; 3], || {
        state = state.wrapping_mul(5_u64.pow(13)) % (1 << 46);
        state
    });
    let mut ranked = numbers.flatten().to_vec();
    let low = *ranked.select_nth_unstable(9).1;
    let high = *ranked.select_nth_unstable(numbers.len() - 10).1;
    numbers.mapv(|number| f64::from(number >= high) - f64::from(number <= low))
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "UPPER")]
enum Class {
    S,
    W,
    A,
}

#[derive(Parser)]
#[command(about = "Runs the NAS MG benchmark and checks its residual")]
struct Arguments {
    /// 32, 128 or 256 points along each axis
    #[arg(default_value = "S", ignore_case = true)]
    class: Class,
}

fn run(class: Class) -> Result<()> {
    const CYCLES: usize = 4;
    let (n, published) = match class {
        Class::S => (32, 0.5307707005734e-4),
        Class::W => (128, 0.6467329375339e-5),
        Class::A => (256, 0.2433365309069e-5),
    };
    let finest = Grid::new([n; 3]).halo(1).periodic([true; 3]).split(Ranks::world()?);
    let grids = successors(Some(finest), |grid| (grid.shape()[0] > 2).then(|| grid.coarsened()));
    let zeros = || grids.clone().map(|grid| Field::zeros(&grid)).collect::<Result<Vec<_>, _>>();
    let (mut residuals, mut errors, mut u) = (zeros()?, zeros()?, Field::zeros(&finest)?);
    let v = Field::from_array(&finest, &charges(n))?;
    residuals[0].part_mut().assign(&v.part());

    let mut program = Program::new();
    let r: Vec<_> = residuals.iter_mut().map(|level| program.field(level)).collect();
    let e: Vec<_> = errors.iter_mut().map(|level| program.field(level)).collect();
    let coarsest = r.len() - 1;
    for level in 0..coarsest {
        program.add(restrict::call(r[level], r[level + 1]));
    }
    program.add(solve_coarsest::call(r[coarsest], e[coarsest]));
    for level in (0..coarsest).rev() {
        program.add(prolong::call(e[level + 1], e[level]));
        program.add(smooth::call(r[level], e[level]));
    }
    let squares = program.add(correct::call(&v, e[0], &mut u, r[0]));
    program.progress(common::progress::bar(CYCLES)?);

    let norm = (program.run(CYCLES)?[squares] / n.pow(3) as f64).sqrt();
    say(format!("on {n}^3 points the residual's norm is {norm:.12e}; NAS has {published:.12e}"))?;
    ensure!((norm / published - 1.0).abs() < 1e-8, "they differ by more than 1e-8 of that");
    Ok(())
}

fn main() -> Result<()> {
    run(Arguments::parse().class)
}

#[test]
fn class_s_has_the_published_norm() -> Result<()> {
    run(Class::S)
}
