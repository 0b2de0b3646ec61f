//! Grids that are split over ranks. `run.sh` starts these under `mpirun`, one test at a time.

mod failures;
mod files;
mod messages;
mod parts;
mod results;

use stencil_runtime::prelude::*;

fn world() -> Ranks {
    Ranks::world().unwrap()
}

/// An irregular value in `[0, 1)`.
fn noise<const N: usize>(index: [usize; N]) -> f64 {
    let mix =
        |hash: u64, i: usize| (hash ^ hash >> 29 ^ i as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (index.into_iter().chain([1]).fold(1, mix) >> 11) as f64 / (1_u64 << 53) as f64
}

/// Every way to give each rank a box of a grid.
fn splits<const N: usize>(grid: Grid<N>) -> Vec<Grid<N>> {
    let size = world().size();
    let parts =
        |number: usize| std::array::from_fn(|axis| 1 + number / size.pow(axis as u32) % size);
    (0..size.pow(N as u32))
        .filter_map(|number| grid.split_into(world(), parts(number)).ok())
        .collect()
}

#[stencil]
fn heat(u: &mut TimeField<f64, 2>) {
    u[t + 1] = u + 0.2 * laplace::<2>(&u);
}
