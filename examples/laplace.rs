//! Laplace's equation by Jacobi sweeps, as in the OPS tutorial: an update and a reduction in one
//! pass, with the border in a fixed halo.

mod common {
    pub mod progress;
    pub mod say;
}

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use stencil_runtime::prelude::*;

use self::common::say::say;

/// Returns the largest change.
#[stencil(axes(y, x))]
fn jacobi(u: &mut TimeField<f64, 2>) -> f64 {
    let mean = 0.25 * (u[x + 1] + u[x - 1] + u[y - 1] + u[y + 1]);
    u[t + 1] = mean;
    max((mean - u).abs())
}

/// The solution on the unit square, whose border is at the indices -1 and `n`.
fn exact(n: usize, at: [isize; 2]) -> f64 {
    let [y, x] = at.map(|index| (index + 1) as f64 / (n + 1) as f64);
    (PI * y).sin() * (-PI * x).exp()
}

/// Starts from zero inside the border. Returns the field and the last sweep's largest change.
fn relax(n: usize, sweeps: usize) -> Result<(TimeField<f64, 2>, f64)> {
    let mut start = Field::zeros(&Grid::new([n, n]).halo(jacobi::HALO).split(Ranks::world()?))?;
    start.set_halo(|at| exact(n, at));
    let mut u = TimeField::from_field(start, 1)?;

    let mut program = Program::new();
    let change = program.add(jacobi::call(&mut u));
    program.progress(common::progress::bar(sweeps)?);
    let change = program.run(sweeps)?[change];
    Ok((u, change))
}

fn main() -> Result<()> {
    const PUBLISHED: f64 = 2.421354960840227e-3;
    let (_, change) = relax(4094, 100)?;
    say(format!(
        "the last sweep's largest change is {change:e}; the OPS tutorial has {PUBLISHED:e}"
    ))?;
    ensure!((change / PUBLISHED - 1.0).abs() < 1e-5, "they differ by more than 1e-5 of that");
    Ok(())
}

#[test]
fn it_reports_the_change_of_the_last_sweep() -> Result<()> {
    let ((before, _), (after, change)) = (relax(21, 9)?, relax(21, 10)?);
    let changes = (&after.now().view() - &before.now().view()).abs();
    assert_eq!(change, changes.into_iter().fold(0.0, f64::max));
    Ok(())
}

#[test]
fn it_converges_to_the_exact_solution_at_second_order() -> Result<()> {
    let error = |n: usize| -> Result<f64> {
        let (u, _) = relax(n, 4 * n * n)?;
        let off = |((y, x), u): ((usize, usize), &f64)| u - exact(n, [y as isize, x as isize]);
        Ok(u.now().view().indexed_iter().map(off).map(f64::abs).fold(0.0, f64::max))
    };
    let order = (error(7)? / error(15)?).log2();
    assert!((order - 2.0).abs() < 0.05, "{order}");
    Ok(())
}
