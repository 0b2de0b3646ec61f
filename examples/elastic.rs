//! Elastic waves in two dimensions, with velocity and stress on staggered grids (Virieux 1986). A
//! vertical force sends a P wave down and an S wave sideways. Draws the vertical velocity.

mod common {
    pub mod progress;
}

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use ndarray::{Array1, Array2};
use stencil_runtime::prelude::*;
use stencil_runtime::{Style, colorous};

/// The speeds of the waves, in cells a step. The density is 1.
const P_SPEED: f64 = 0.4;
const S_SPEED: f64 = 0.25;

/// Face `i` lies below cell `i`, so `d_minus` leads from cells to faces, and `d_plus` back.
#[stencil(axes(z, x))]
fn accelerate(
    normal: &Field<[f64; 2], 2>,
    shear: &Field<f64, 2>,
    vz: &mut Field<f64, 2>,
    vx: &mut Field<f64, 2>,
) {
    let [szz, sxx] = normal;
    vz += d_minus::<4>(&szz, z) + d_plus::<4>(&shear, x);
    vx += d_minus::<4>(&sxx, x) + d_plus::<4>(&shear, z);
}

/// Hooke's law.
#[stencil(axes(z, x))]
fn strain(
    vz: &Field<f64, 2>,
    vx: &Field<f64, 2>,
    normal: &mut Field<[f64; 2], 2>,
    shear: &mut Field<f64, 2>,
) {
    let mu = S_SPEED * S_SPEED;
    let lambda = P_SPEED * P_SPEED - 2.0 * mu;
    let (ezz, exx) = (d_plus::<4>(&vz, z), d_plus::<4>(&vx, x));
    normal[0] += lambda * (ezz + exx) + 2.0 * mu * ezz;
    normal[1] += lambda * (ezz + exx) + 2.0 * mu * exx;
    shear += mu * (d_minus::<4>(&vz, x) + d_minus::<4>(&vx, z));
}

/// Times both waves over `distance` cells, with a pulse of `period` steps. Returns the last `vz`.
fn run(distance: f64, period: f64) -> Result<Array2<f64>> {
    let delay = period;
    let steps = (distance / S_SPEED + 2.0 * delay) as usize;
    // Wide enough that no echo from the edges reaches a receiver in time.
    let middle = (0.5 * (distance + P_SPEED * steps as f64)).ceil();
    let cells = Grid::new([2 * middle as usize; 2]).halo(accelerate::HALO).halo(strain::HALO);
    let z_faces = cells.staggered(0);
    let (mut vz, mut vx) = (Field::zeros(&z_faces)?, Field::zeros(&cells.staggered(1))?);
    let (mut normal, mut shear) = (Field::zeros(&cells)?, Field::zeros(&z_faces.staggered(1))?);

    let ricker = Array2::from_shape_fn([steps, 1], |(step, _)| {
        let square = (PI * (step as f64 - delay) / period).powi(2);
        (1.0 - 2.0 * square) * (-square).exp()
    });
    let mut force = Sources::new(&z_faces, &[[middle; 2]], Interpolation::Sinc, &ricker)?;
    let positions = [[middle + distance, middle], [middle, middle + distance]];
    let mut receivers = Receivers::new(&z_faces, &positions, Interpolation::Sinc)?;

    let mut program = Program::new();
    let (down, across) = (program.field(&mut vz), program.field(&mut vx));
    let (normal, shear) = (program.field(&mut normal), program.field(&mut shear));
    program.add(accelerate::call(normal, shear, down, across));
    program.add(force.inject(down));
    program.add(strain::call(down, across, normal, shear));
    program.add(receivers.record(down));
    program.progress(common::progress::bar(steps)?);
    program.run(steps)?;

    // Velocities are half a step later than the force that made them.
    let times = Array1::from_shape_fn(steps, |step| step as f64 + 0.5 - delay);
    for (receiver, (wave, speed)) in [("P", P_SPEED), ("S", S_SPEED)].into_iter().enumerate() {
        // In two dimensions a pulse changes shape, which moves its peak but not its centre of energy.
        let energy = receivers.traces().column(receiver).pow2();
        let (arrival, expected) = (energy.dot(&times) / energy.sum(), distance / speed);
        println!("{wave} arrives after {arrival:.2} steps; distance over speed is {expected:.2}");
        ensure!((arrival / expected - 1.0).abs() < 0.01, "that is more than 1% off");
    }
    Ok(vz.view().to_owned())
}

fn main() -> Result<()> {
    Style::new(colorous::GREYS).save_png("elastic.png", &run(250.0, 100.0)?)?;
    println!("wrote elastic.png");
    Ok(())
}

#[test]
fn both_waves_arrive_on_time() -> Result<()> {
    run(30.0, 40.0).map(drop)
}
