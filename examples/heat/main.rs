//! Heat spreading through an insulated plate.
//!
//! ```text
//! cargo run --release --example heat
//! cargo run --release --example heat -- --input start.npy --steps 500 --output end.npy
//! ```

#[path = "../common"]
mod common {
    pub mod progress;
}
mod files;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use ndarray::Array2;
use stencil_runtime::InstructionSet;
use stencil_runtime::prelude::*;

#[stencil]
fn heat(u: &mut TimeField<f64, 2>, diffusivity: f64) {
    u[t + 1] = u + diffusivity * laplace::<2>(&u);
}

/// The scheme is stable up to 0.25.
const DIFFUSIVITY: f64 = 0.2;
/// Enough steps in a call for tiling in time to pay, and few enough for the bar to move.
const STEPS_PER_CALL: usize = 96;

#[derive(Parser)]
#[command(about = "Simulates heat spreading through an insulated plate")]
struct Arguments {
    /// The starting temperatures: a 2-D .npy array, or a picture whose brightness runs from 0 to 1
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    #[arg(long, value_name = "N", default_value_t = 3000)]
    steps: usize,
    /// The result: a .npy array, or a .png picture from the coldest to the hottest point
    #[arg(long, value_name = "FILE", default_value = "heat.png")]
    output: PathBuf,
    /// cpu, or with the cargo feature `cuda` a GPU, as in cuda or cuda:1
    #[arg(long, default_value_t)]
    device: Device,
}

fn main() -> Result<()> {
    run(&Arguments::parse())
}

fn run(Arguments { input, steps, output, device }: &Arguments) -> Result<()> {
    let start = input.as_deref().map_or_else(|| Ok(embers()), files::load)?;
    files::check_output(output)?;

    let (height, width) = start.dim();
    let grid = Grid::new([height, width]).halo(heat::HALO).on(*device);
    let mut u = TimeField::from_array(&grid, 1, &start)?.with_boundary(Boundary::Reflect);

    let show = common::progress::bar(*steps)?;
    let clock = Instant::now();
    while u.time() < *steps {
        let more = STEPS_PER_CALL.min(steps - u.time());
        heat::call(&mut u, DIFFUSIVITY).steps(more).run()?;
        show(u.time());
    }
    device.wait()?;
    let seconds = clock.elapsed().as_secs_f64();
    drop(show);

    let rate = start.len() as f64 * *steps as f64 / seconds.max(1e-9) / 1e6;
    println!(
        "{steps} steps on {height} x {width} points in {seconds:.2} s: {rate:.0} million updates \
         a second"
    );
    match device {
        Device::Cpu => println!(
            "instruction set: {}, threads: {}",
            InstructionSet::current(),
            rayon::current_num_threads()
        ),
        gpu => println!("device: {}", gpu.name()?),
    }
    files::save(output, u.now())?;
    println!("wrote {}", output.display());
    Ok(())
}

/// Hot discs along a spiral, each larger than the last, on a cold plate.
fn embers() -> Array2<f64> {
    const SIZE: usize = 1536;
    let disc = |n: u8| {
        let (turn, distance) = (0.62 * f64::from(n), 90.0 + 24.0 * f64::from(n));
        (distance * turn.sin(), distance * turn.cos(), 22.0 + 3.5 * f64::from(n))
    };
    let discs: Vec<_> = (0..22).map(disc).collect();
    Array2::from_shape_fn([SIZE; 2], |(y, x)| {
        let [y, x] = [y, x].map(|index| index as f64 - SIZE as f64 / 2.0);
        f64::from(
            discs
                .iter()
                .any(|(cy, cx, radius)| (y - cy).powi(2) + (x - cx).powi(2) < radius * radius),
        )
    })
}

#[cfg(test)]
mod tests;
