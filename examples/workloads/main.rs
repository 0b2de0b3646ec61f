//! Times the standard workloads, and prints the time and a checksum as JSON.
//!
//! ```text
//! cargo run --release --example workloads -- heat3d --shape 384,384,384 --steps 48 --threads 2
//! ```
//!
//! `docs/performance.md` describes the workloads and the method.

mod data;
mod kernels;

use std::time::Instant;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use ndarray::{Dim, Dimension};
use stencil_runtime::prelude::*;
use stencil_runtime::{Error, InstructionSet};

use data::{checksum, pattern};
use kernels::{exact, fast};

const TIMED_RUNS: usize = 5;

#[derive(Clone, Copy, ValueEnum)]
enum Workload {
    Heat2d,
    Heat3d,
    Wave3d,
}

#[derive(Parser)]
#[command(about = "Times a standard workload: the best of 5 runs after a warm-up")]
struct Arguments {
    workload: Workload,
    /// Points along each axis, the contiguous one last
    #[arg(long, required = true, value_delimiter = ',')]
    shape: Vec<usize>,
    #[arg(long)]
    steps: usize,
    #[arg(long, default_value_t = 2)]
    threads: usize,
    /// Let the compiler fuse multiplications and additions
    #[arg(long)]
    fast_math: bool,
}

/// The best time in seconds, and the result's checksum.
type Report = (f64, [f64; 2]);

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let cores = core_affinity::get_core_ids().unwrap_or_default();
    let pin = move |thread: usize| {
        if let Some(&core) = cores.get(thread) {
            core_affinity::set_for_current(core);
        }
    };
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(arguments.threads)
        .start_handler(pin)
        .build()?;
    let (seconds, checksum) = pool.install(|| match arguments.workload {
        Workload::Heat2d => heat2d(&arguments),
        Workload::Heat3d => heat3d(&arguments),
        Workload::Wave3d => wave3d(&arguments),
    })?;
    let settings = serde_json::json!({ "simd": InstructionSet::current().to_string(), "fast_math": arguments.fast_math });
    println!(
        "{}",
        serde_json::json!({ "seconds": seconds, "checksum": checksum, "settings": settings })
    );
    Ok(())
}

fn heat2d(arguments: &Arguments) -> Result<Report> {
    let grid = arguments.grid()?.halo(exact::heat2d::HALO);
    measure(
        || warm_body(&grid),
        |u| match arguments.fast_math {
            false => exact::heat2d::call(u).steps(arguments.steps).run(),
            true => fast::heat2d::call(u).steps(arguments.steps).run(),
        },
    )
}

fn heat3d(arguments: &Arguments) -> Result<Report> {
    let grid = arguments.grid()?.halo(exact::heat3d::HALO);
    measure(
        || warm_body(&grid),
        |u| match arguments.fast_math {
            false => exact::heat3d::call(u).steps(arguments.steps).run(),
            true => fast::heat3d::call(u).steps(arguments.steps).run(),
        },
    )
}

fn wave3d(arguments: &Arguments) -> Result<Report> {
    let grid = arguments.grid()?;
    let at = |index: [usize; 3]| index.map(|i| i + 4);
    let courant = Field::from_fn(&grid, |index| (0.04 + 0.08 * pattern(at(index), 1)) as f32)?;
    let start = || {
        TimeField::from_fn(&grid.halo(exact::wave3d::HALO), 2, |index| {
            (pattern(at(index), 0) - 0.5) as f32
        })
    };
    measure(start, |u| match arguments.fast_math {
        false => exact::wave3d::call(u, &courant).steps(arguments.steps).run(),
        true => fast::wave3d::call(u, &courant).steps(arguments.steps).run(),
    })
}

/// The start of both heat workloads: the interior is warmer by 1 than its fixed halo.
fn warm_body<T: Real, const N: usize>(grid: &Grid<N>) -> Result<TimeField<T, N>, Error> {
    let mut u =
        TimeField::from_fn(grid, 1, |index| T::from_f64(pattern(index.map(|i| i + 1), 0) + 1.0))?;
    u.now_mut().set_halo(|index| T::from_f64(pattern(index.map(|i| (i + 1) as usize), 0)));
    Ok(u)
}

/// Every run starts from the same values, in the same storage.
fn measure<T: Real + Into<f64>, const N: usize>(
    start: impl Fn() -> Result<TimeField<T, N>, Error>,
    run: impl Fn(&mut TimeField<T, N>) -> Result<(), Error>,
) -> Result<Report>
where
    Dim<[usize; N]>: Dimension,
{
    let mut u = start()?;
    let first = u.now().clone();
    run(&mut u)?;
    let mut best = f64::INFINITY;
    for _ in 0..TIMED_RUNS {
        for age in 0..u.levels() {
            u.level_mut(age).view_mut().assign(&first.view());
        }
        let clock = Instant::now();
        run(&mut u)?;
        best = best.min(clock.elapsed().as_secs_f64());
    }
    Ok((best, checksum(u.now().view().iter().map(|&value| value.into()))))
}

impl Arguments {
    fn grid<const N: usize>(&self) -> Result<Grid<N>> {
        let shape = self.shape[..]
            .try_into()
            .with_context(|| format!("--shape needs {N} numbers, and has {}", self.shape.len()))?;
        Ok(Grid::new(shape))
    }
}
