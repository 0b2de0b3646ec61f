//! Sets each workload up, and times it.

use std::time::Instant;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use ndarray::{Dim, Dimension};
use stencil_runtime::Error;
use stencil_runtime::prelude::*;

use super::data::{checksum, pattern};
use super::kernels::{E, WEIGHTS, exact, fast};

const TIMED_RUNS: usize = 5;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Workload {
    Heat2d,
    Heat3d,
    Wave3d,
    Hdiff,
    Tridiag,
    Jacobi2d,
    Lbm3d,
}

#[derive(Parser)]
#[command(about = "Times a standard workload: the best of 5 runs after a warm-up")]
pub struct Arguments {
    pub workload: Workload,
    /// Points along each axis, the contiguous one last
    #[arg(long, required = true, value_delimiter = ',')]
    pub shape: Vec<usize>,
    #[arg(long)]
    pub steps: usize,
    #[arg(long, default_value_t = 2)]
    pub threads: usize,
    /// Let the compiler fuse multiplications and additions
    #[arg(long)]
    pub fast_math: bool,
    /// cpu, or with the cargo feature `cuda` a GPU, as in cuda or cuda:1
    #[arg(long, default_value_t)]
    pub device: Device,
}

/// The best time in seconds, and the result's checksum.
pub type Report = (f64, Vec<f64>);

fn heat2d(arguments: &Arguments) -> Result<Report> {
    measure(arguments, bordered(arguments.grid()?)?, warm, |u| match arguments.fast_math {
        false => exact::heat2d::call(u).steps(arguments.steps).run(),
        true => fast::heat2d::call(u).steps(arguments.steps).run(),
    })
}

fn heat3d(arguments: &Arguments) -> Result<Report> {
    measure(arguments, bordered(arguments.grid()?)?, warm, |u| match arguments.fast_math {
        false => exact::heat3d::call(u).steps(arguments.steps).run(),
        true => fast::heat3d::call(u).steps(arguments.steps).run(),
    })
}

fn wave3d(arguments: &Arguments) -> Result<Report> {
    let grid = arguments.grid()?;
    let sample = |index: [usize; 3], seed| pattern(index.map(|i| i + 4), seed);
    let courant = Field::from_fn(&grid, |index| (0.04 + 0.08 * sample(index, 1)) as f32)?;
    let u = TimeField::zeros(&grid.halo(exact::wave3d::HALO), 2)?;
    let start = |index| sample(index, 0) - 0.5;
    measure(arguments, u, start, |u| match arguments.fast_math {
        false => exact::wave3d::call(u, &courant).steps(arguments.steps).run(),
        true => fast::wave3d::call(u, &courant).steps(arguments.steps).run(),
    })
}

fn hdiff(arguments: &Arguments) -> Result<Report> {
    let grid = arguments.grid()?;
    let sample =
        |[k, j, i]: [isize; 3], seed| pattern([k, j + 2, i + 2].map(|index| index as usize), seed);
    let signed = |index: [usize; 3]| index.map(|index| index as isize);
    let mut u = Field::from_fn(&grid.halo(exact::hdiff::HALO), |index| sample(signed(index), 0))?;
    u.set_halo(|index| sample(index, 0));
    let coefficient = Field::from_fn(&grid, |index| 0.02 + 0.02 * sample(signed(index), 1))?;
    repeat(arguments, &grid, |out| match arguments.fast_math {
        false => exact::hdiff(&u, &coefficient, out),
        true => fast::hdiff(&u, &coefficient, out),
    })
}

fn tridiag(arguments: &Arguments) -> Result<Report> {
    let grid = arguments.grid()?;
    let input =
        |base: f64, sign: f64, seed| Field::from_fn(&grid, |at| base + sign * pattern(at, seed));
    let (a, b) = (input(-0.5, -1.0, 0)?, input(4.0, 1.0, 1)?);
    let (c, d) = (input(-0.5, -1.0, 2)?, input(1.0, 1.0, 3)?);
    repeat(arguments, &grid, |x| match arguments.fast_math {
        false => exact::tridiag(&a, &b, &c, &d, x),
        true => fast::tridiag(&a, &b, &c, &d, x),
    })
}

fn jacobi2d(arguments: &Arguments) -> Result<Report> {
    let (grid, mut residuals) = (arguments.grid::<2>()?, Vec::new());
    let sample = |index: [usize; 2], seed| pattern(index.map(|i| i + 1), seed);
    let rhs = Field::from_fn(&grid, |index| 0.01 * sample(index, 1))?;
    let run = |u: &mut TimeField<f64, 2>| {
        let mut program = Program::new();
        let residual = match arguments.fast_math {
            false => program.add(exact::jacobi2d::call(u, &rhs)),
            true => program.add(fast::jacobi2d::call(u, &rhs)),
        };
        let history = program.history(residual);
        residuals.clone_from(&program.run(arguments.steps)?[history]);
        Ok(())
    };
    let (seconds, mut checksum) =
        measure(arguments, bordered(grid)?, |index| sample(index, 0), run)?;
    checksum.push(residuals.iter().zip(1..).map(|(residual, t)| f64::from(t) * residual).sum());
    Ok((seconds, checksum))
}

fn lbm3d(arguments: &Arguments) -> Result<Report> {
    const OMEGA: f32 = 1.75;
    let weight = |q: usize| WEIGHTS[E[q].iter().filter(|&&step| step != 0).count()];
    let equilibrium = |index: [isize; 3], drift: f64| -> [f32; 19] {
        let sample = |seed| pattern(index.map(|i| (i + 1) as usize), seed);
        let mut v = [1, 2, 3].map(|seed| 0.1 * (sample(seed) - 0.5));
        v[2] += drift;
        let (rho, squared) = (0.95 + 0.1 * sample(0), v.iter().map(|v| v * v).sum::<f64>());
        std::array::from_fn(|q| {
            let speed: f64 = E[q].iter().zip(v).map(|(&e, v)| e as f64 * v).sum();
            (weight(q) * rho * (1.0 + 3.0 * speed + 4.5 * speed * speed - 1.5 * squared)) as f32
        })
    };
    let mut f = TimeField::zeros(&arguments.grid()?.halo(exact::lbm3d::HALO), 1)?;
    f.now_mut().set_halo(|index| equilibrium(index, 0.0));
    let reset = |f: &mut TimeField<_, 3>| {
        f.now_mut().set_interior(|index| equilibrium(index.map(usize::cast_signed), 0.05));
        f.upload()
    };
    let seconds = best_time(arguments.device, &mut f, reset, |f| match arguments.fast_math {
        false => exact::lbm3d::call(f, OMEGA).steps(arguments.steps).run(),
        true => fast::lbm3d::call(f, OMEGA).steps(arguments.steps).run(),
    })?;
    let excess = |q| f.now().component(q).into_iter().map(move |&own| f64::from(own) - weight(q));
    Ok((seconds, checksum((0..19).flat_map(excess))))
}

/// Each step is a call of its own, on the same inputs.
fn repeat(
    arguments: &Arguments,
    grid: &Grid<3>,
    call: impl Fn(&mut Field<f64, 3>) -> Result<(), Error>,
) -> Result<Report> {
    let mut out = Field::zeros(grid)?;
    let reset = |out: &mut Field<f64, 3>| {
        out.view_mut().fill(0.0);
        out.upload()
    };
    let seconds = best_time(arguments.device, &mut out, reset, |out| {
        (0..arguments.steps).try_for_each(|_| call(out))
    })?;
    Ok((seconds, checksum(out.view().iter().copied())))
}

/// Zeros, with the pattern in a fixed halo.
fn bordered<T: Real, const N: usize>(grid: Grid<N>) -> Result<TimeField<T, N>, Error> {
    let mut u = TimeField::zeros(&grid.halo(1), 1)?;
    u.now_mut().set_halo(|index| T::from_f64(pattern(index.map(|i| (i + 1) as usize), 0)));
    Ok(u)
}

fn warm<const N: usize>(index: [usize; N]) -> f64 {
    pattern(index.map(|i| i + 1), 0) + 1.0
}

/// Every run starts with `start` in all levels.
fn measure<T: Real + Into<f64>, const N: usize>(
    arguments: &Arguments,
    mut u: TimeField<T, N>,
    start: impl Fn([usize; N]) -> f64,
    run: impl FnMut(&mut TimeField<T, N>) -> Result<(), Error>,
) -> Result<Report>
where
    Dim<[usize; N]>: Dimension,
{
    let reset = |u: &mut TimeField<T, N>| {
        for age in 0..u.levels() {
            u.level_mut(age).set_interior(|index| T::from_f64(start(index)));
        }
        u.upload()
    };
    let seconds = best_time(arguments.device, &mut u, reset, run)?;
    Ok((seconds, checksum(u.now().view().iter().map(|&value| value.into()))))
}

/// The best time of `run` after a warm-up. Each run follows a `reset`, which is not timed.
fn best_time<S>(
    device: Device,
    state: &mut S,
    reset: impl Fn(&mut S) -> Result<(), Error>,
    mut run: impl FnMut(&mut S) -> Result<(), Error>,
) -> Result<f64> {
    let mut seconds = Vec::new();
    for _ in 0..=TIMED_RUNS {
        reset(state)?;
        let clock = Instant::now();
        run(state)?;
        device.wait()?;
        seconds.push(clock.elapsed().as_secs_f64());
    }
    Ok(seconds[1..].iter().copied().fold(f64::INFINITY, f64::min))
}

impl Arguments {
    pub fn run(&self) -> Result<Report> {
        match self.workload {
            Workload::Heat2d => heat2d(self),
            Workload::Heat3d => heat3d(self),
            Workload::Wave3d => wave3d(self),
            Workload::Hdiff => hdiff(self),
            Workload::Tridiag => tridiag(self),
            Workload::Jacobi2d => jacobi2d(self),
            Workload::Lbm3d => lbm3d(self),
        }
    }

    fn grid<const N: usize>(&self) -> Result<Grid<N>> {
        let shape = self.shape[..]
            .try_into()
            .with_context(|| format!("--shape needs {N} numbers, and has {}", self.shape.len()))?;
        Ok(Grid::new(shape).on(self.device).split(Ranks::world()?))
    }
}
