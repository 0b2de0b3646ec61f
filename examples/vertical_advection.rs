//! Implicit vertical advection of the wind, as in the COSMO weather model: a tridiagonal system in
//! each column, whose first and last rows are regions.

mod common;

use anyhow::Result;
use ndarray::{Array3, ArrayView3};
use stencil_runtime::prelude::*;

/// The weights of the old and the new time level.
const OLD: f64 = 0.5;
const NEW: f64 = 0.5;

/// `w` is the vertical wind on the face above each cell, half a cell west of `u`.
#[stencil(axes(k, j, i))]
fn advect(u: &Field<f64, 3>, w: &Field<f64, 3>, tendency: &mut Field<f64, 3>, rate: f64) {
    let (mut above, mut below, mut explicit) = (0.0, 0.0, 0.0);
    if k > 0 {
        above = -0.25 * (w[i + 1] + w);
        explicit -= OLD * above * (u[k - 1] - u);
    }
    if k < len(k) - 1 {
        below = 0.25 * (w[[k + 1, i + 1]] + w[k + 1]);
        explicit -= OLD * below * (u[k + 1] - u);
    }
    let (a, c) = (NEW * above, NEW * below);
    let b = rate - a - c;
    let d = rate * u + tendency + explicit;

    let (mut upper, mut next) = (c / b, d / b);
    for k in 1.. {
        let m = 1.0 / (b - upper[k - 1] * a);
        upper[k] = c * m;
        next[k] = (d - next[k - 1] * a) * m;
    }
    for k in (..len(k) - 1).rev() {
        next[k] -= upper * next[k + 1];
    }
    tendency = rate * (next - u);
}

/// `w` has one more point along `i`.
fn plain(u: ArrayView3<f64>, w: ArrayView3<f64>, tendency: &mut Array3<f64>, rate: f64) {
    let (nk, nj, ni) = u.dim();
    let (mut upper, mut next) = (vec![0.0; nk], vec![0.0; nk]);
    for (j, i) in ndarray::indices([nj, ni]) {
        for k in 0..nk {
            let (mut above, mut below, mut explicit) = (0.0, 0.0, 0.0);
            if k > 0 {
                above = -0.25 * (w[[k, j, i + 1]] + w[[k, j, i]]);
                explicit -= OLD * above * (u[[k - 1, j, i]] - u[[k, j, i]]);
            }
            if k < nk - 1 {
                below = 0.25 * (w[[k + 1, j, i + 1]] + w[[k + 1, j, i]]);
                explicit -= OLD * below * (u[[k + 1, j, i]] - u[[k, j, i]]);
            }
            let (a, c) = (NEW * above, NEW * below);
            let (b, d) = (rate - a - c, rate * u[[k, j, i]] + tendency[[k, j, i]] + explicit);
            (upper[k], next[k]) = if k == 0 {
                (c / b, d / b)
            } else {
                let m = 1.0 / (b - upper[k - 1] * a);
                (c * m, (d - next[k - 1] * a) * m)
            };
        }
        for k in (0..nk - 1).rev() {
            next[k] -= upper[k] * next[k + 1];
        }
        for k in 0..nk {
            tendency[[k, j, i]] = rate * (next[k] - u[[k, j, i]]);
        }
    }
}

fn run(shape: [usize; 3]) -> Result<()> {
    let grid = Grid::new(shape).periodic([false, true, true]);
    let wave =
        |scale: f64| move |[k, j, i]: [usize; 3]| scale * (0.1 * (3 * k + 2 * j + i) as f64).sin();
    let u = Field::from_fn(&grid, wave(10.0))?;
    // The regions need no halo along `k`.
    assert_eq!(advect::HALO, [[0, 0], [0, 0], [0, 1]]);
    let w = Field::from_fn(&grid.halo(advect::HALO), wave(0.1))?;
    let (mut tendency, rate) = (Field::from_fn(&grid, wave(0.01))?, 0.15);
    let mut expected = tendency.view().to_owned();

    println!("{}\n{}", advect::INFO, advect::call(&u, &w, &mut tendency, rate).explain()?);
    let (outcome, seconds) = common::timed(|| advect(&u, &w, &mut tendency, rate));
    outcome?;
    let ((), plain_seconds) =
        common::timed(|| plain(u.view(), w.view_with_halo(), &mut expected, rate));
    common::compare((&tendency.view(), seconds), (&expected, plain_seconds))
}

fn main() -> Result<()> {
    run([60, 256, 256])
}

#[test]
fn it_agrees_with_plain_loops() -> Result<()> {
    [[9, 5, 21], [1, 2, 3]].into_iter().try_for_each(run)
}
