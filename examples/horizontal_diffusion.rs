//! Fourth-order horizontal diffusion with a flux limiter, as in the COSMO weather model: a chain of
//! temporaries, each read at offsets.

mod common;

use anyhow::Result;
use ndarray::{Array3, ArrayView3};
use stencil_runtime::prelude::*;

/// The flux through the upper face of a cell. One that would steepen `u` is dropped.
#[stencil(helper)]
fn flux(u: &Field<f64, 3>, lap: &Field<f64, 3>, along: Axis) -> f64 {
    let flux = lap[along + 1] - lap;
    if flux * (u[along + 1] - u) > 0.0 { 0.0 } else { flux }
}

#[stencil(axes(k, j, i), uses(flux))]
fn diffuse(u: &Field<f64, 3>, coefficient: &Field<f64, 1>, out: &mut Field<f64, 3>) {
    let lap = 4.0 * u - (u[i + 1] + u[i - 1] + u[j + 1] + u[j - 1]);
    let (fx, fy) = (flux(&u, &lap, i), flux(&u, &lap, j));
    out = u - coefficient[k] * (fx - fx[i - 1] + fy - fy[j - 1]);
}

/// `u` has a halo of 2 along `j` and `i`.
fn plain(u: ArrayView3<f64>, coefficient: &[f64]) -> Array3<f64> {
    let (nk, nj, ni) = u.dim();
    let lap = |k, j: usize, i: usize| {
        4.0 * u[[k, j, i]]
            - (u[[k, j, i + 1]] + u[[k, j, i - 1]] + u[[k, j + 1, i]] + u[[k, j - 1, i]])
    };
    let flux = |k, [j, i]: [usize; 2], [to_j, to_i]: [usize; 2]| {
        let flux = lap(k, to_j, to_i) - lap(k, j, i);
        if flux * (u[[k, to_j, to_i]] - u[[k, j, i]]) > 0.0 { 0.0 } else { flux }
    };
    Array3::from_shape_fn([nk, nj - 4, ni - 4], |(k, j, i)| {
        let (j, i) = (j + 2, i + 2);
        let along_i = flux(k, [j, i], [j, i + 1]) - flux(k, [j, i - 1], [j, i]);
        let net = along_i + flux(k, [j, i], [j + 1, i]) - flux(k, [j - 1, i], [j, i]);
        u[[k, j, i]] - coefficient[k] * net
    })
}

fn run(shape: [usize; 3]) -> Result<()> {
    let grid = Grid::new(shape).halo(diffuse::HALO).periodic([false, true, true]);
    let ripples = |[k, j, i]: [usize; 3]| (0.1 * (i + k) as f64).sin() + 0.1 * ((i * j) % 7) as f64;
    let u = Field::from_fn(&grid, ripples)?;
    // Stronger towards the top of the model.
    let coefficient: Vec<f64> = (0..shape[0]).map(|k| 0.01 + 0.02 / (1 + k) as f64).collect();
    let levels = ndarray::aview1(&coefficient);
    let mut out = Field::from_fn(&grid, |_| 0.0)?;

    println!("{}\n{}", diffuse::INFO, diffuse::call(&u, &levels, &mut out).explain()?);
    let (outcome, seconds) = common::timed(|| diffuse(&u, &levels, &mut out));
    outcome?;
    let (expected, plain_seconds) = common::timed(|| plain(u.view_with_halo(), &coefficient));
    common::compare((&out.view(), seconds), (&expected, plain_seconds))
}

fn main() -> Result<()> {
    run([60, 256, 256])
}

#[test]
fn it_agrees_with_plain_loops() -> Result<()> {
    run([3, 20, 37])
}
