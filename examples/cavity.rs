//! The lid-driven cavity at Re = 100, by the D2Q9 lattice Boltzmann method: a field with
//! components, walls as a point list, and a program that stops itself. Draws the speed.

mod common {
    pub mod progress;
}

use anyhow::{Result, ensure};
use ndarray::{Array2, indices};
use stencil_runtime::prelude::*;
use stencil_runtime::{Style, colorous};

#[stencil(helper)]
const E: [[isize; 2]; 9] =
    [[0, 0], [0, 1], [1, 0], [0, -1], [-1, 0], [1, 1], [1, -1], [-1, -1], [-1, 1]];
#[stencil(helper)]
const OPPOSITE: [usize; 9] = [0, 3, 4, 1, 2, 7, 8, 5, 6];
#[stencil(helper)]
const W: [f64; 9] =
    [4. / 9., 1. / 9., 1. / 9., 1. / 9., 1. / 9., 1. / 36., 1. / 36., 1. / 36., 1. / 36.];

/// In cells a step: well below the speed of sound, so that the flow is nearly incompressible.
const LID: f64 = 0.1;
const REYNOLDS: f64 = 100.0;

/// The density and the velocity.
#[stencil(helper, uses(E))]
fn moments(f: [f64; 9]) -> (f64, [f64; 2]) {
    let (mut rho, mut momentum) = (0.0, [0.0; 2]);
    for q in 0..9 {
        rho += f[q];
        for axis in 0..2 {
            momentum[axis] += E[q][axis] as f64 * f[q];
        }
    }
    (rho, [momentum[0] / rho, momentum[1] / rho])
}

/// What is about to leave through a wall goes into the halo, from where it streams back.
#[stencil(uses(E, OPPOSITE))]
fn bounce(link: &Points<(usize, f64), 2>, f: &mut Field<[f64; 9], 2>) {
    let (q, drag) = link;
    f[E[q]][OPPOSITE[q]] = f[q] - drag;
}

#[stencil(uses(E, W, moments))]
fn stream_and_collide(f: &mut TimeField<[f64; 9], 2>, omega: f64) {
    let mut arriving = [0.0; 9];
    for q in 0..9 {
        arriving[q] = f[-E[q]][q];
    }
    let (rho, u) = moments(arriving);
    for q in 0..9 {
        let along = dot(E[q], u);
        let equilibrium = W[q] * rho * (1.0 + 3.0 * along + 4.5 * along * along - 1.5 * dot(u, u));
        f[t + 1][q] = arriving[q] + omega * (equilibrium - arriving[q]);
    }
}

/// It only reduces, so a program runs it only in the steps where a callback can see the result.
#[stencil(uses(moments))]
fn energy(f: &Field<[f64; 9], 2>) -> f64 {
    let (rho, u) = moments(f);
    sum(0.5 * rho * dot(u, u))
}

#[stencil(uses(moments))]
fn velocity(f: &Field<[f64; 9], 2>, ux: &mut Field<f64, 2>, speed: &mut Field<f64, 2>) {
    let (_, u) = moments(f);
    ux = u[1] / LID;
    speed = u[0].hypot(u[1]) / LID;
}

/// Runs from rest until the flow is steady, or for `most` steps. The lid is above the last row.
fn flow(n: usize, most: usize) -> Result<TimeField<[f64; 9], 2>> {
    let grid = Grid::new([n, n]).halo(stream_and_collide::HALO).halo(bounce::HALO);
    let mut f = TimeField::from_fn(&grid, 1, |_| W)?;
    let links = indices([n, n, 9]).into_iter().filter_map(|(y, x, q)| {
        let (to, inside) = ([y as isize + E[q][0], x as isize + E[q][1]], 0..n as isize);
        let wall_speed = if to[0] == inside.end { LID } else { 0.0 };
        let drag = 6.0 * W[q] * E[q][1] as f64 * wall_speed;
        to.iter().any(|index| !inside.contains(index)).then_some(([y, x], (q, drag)))
    });
    let walls = Points::new(&grid, links)?;
    let viscosity = LID * n as f64 / REYNOLDS;

    let mut program = Program::new();
    let fluid = program.field(&mut f);
    program.add(bounce::call(&walls, fluid));
    program.add(stream_and_collide::call(fluid, 1.0 / (3.0 * viscosity + 0.5)));
    let (kinetic, mut before) = (program.add(energy::call(fluid)), 0.0);
    // About as long as the lid takes to pass.
    program.every(10 * n, move |now| {
        if (before / now[kinetic] - 1.0).abs() < 1e-5 {
            now.stop();
        }
        before = now[kinetic];
    });
    program.progress(common::progress::bar(most)?);
    program.run(most)?;
    Ok(f)
}

/// `(y, u)` on the vertical centre line, from Ghia, Ghia and Shin (1982).
#[rustfmt::skip]
const GHIA: [(f64, f64); 11] = [
    (0.0547, -0.03717), (0.1016, -0.06434), (0.1719, -0.10150), (0.2813, -0.15662),
    (0.4531, -0.21090), (0.5, -0.20581), (0.6172, -0.13641), (0.7344, 0.00332),
    (0.8516, 0.23151), (0.9531, 0.68717), (0.9766, 0.84123),
];

/// Checks the steady flow against the table, and returns its speed.
fn run(n: usize) -> Result<Array2<f64>> {
    let most = 400 * n;
    let f = flow(n, most)?;
    ensure!(f.time() < most, "the flow is not steady after {most} steps");
    println!("{n} x {n} cells are steady after {} steps", f.time());
    let (mut ux, mut speed) = (Array2::zeros([n, n]), Array2::zeros([n, n]));
    velocity(&f, &mut ux, &mut speed)?;

    // The walls are half a cell beyond the outer cells.
    let positions = GHIA.map(|(y, _)| [y, 0.5].map(|share| share * n as f64 - 0.5));
    let mut probes = Receivers::new(&Grid::new([n, n]), &positions, Interpolation::Linear)?;
    probes.record(&ux).run()?;
    println!("     y         u      Ghia");
    let mut agrees = true;
    for ((y, published), u) in GHIA.into_iter().zip(probes.traces()) {
        println!("{y:.4} {u:9.5} {published:9.5}");
        agrees &= f64::abs(u - published) < 0.01;
    }
    ensure!(agrees, "they differ by more than 0.01");
    Ok(speed)
}

fn main() -> Result<()> {
    let speed = run(128)?;
    Style::new(colorous::VIRIDIS).zoom(4).save_png("cavity.png", &speed.slice(s![..;-1, ..]))?;
    println!("wrote cavity.png");
    Ok(())
}

#[test]
fn the_first_steps_agree_with_plain_loops() -> Result<()> {
    let (n, steps) = (13, 40);
    let tau = 3.0 * LID * n as f64 / REYNOLDS + 0.5;
    let mut f = ndarray::Array3::from_shape_fn([n, n, 9], |(_, _, q)| W[q]);
    for _ in 0..steps {
        f = ndarray::Array3::from_shape_fn([n, n, 9], |(y, x, q)| {
            let from = [y.wrapping_add_signed(-E[q][0]), x.wrapping_add_signed(-E[q][1]), q];
            let push = if from[0] == n { 6.0 * W[q] * E[q][1] as f64 * LID } else { 0.0 };
            f.get(from).copied().unwrap_or(f[[y, x, OPPOSITE[q]]] + push)
        });
        for mut cell in f.rows_mut() {
            let rho = cell.sum();
            let [v, u] =
                [0, 1].map(|a| (0..9).map(|q| E[q][a] as f64 * cell[q] / rho).sum::<f64>());
            for q in 0..9 {
                let along = E[q][0] as f64 * v + E[q][1] as f64 * u;
                let shape = 1.0 + 3.0 * along + 4.5 * along * along - 1.5 * (u * u + v * v);
                cell[q] += (W[q] * rho * shape - cell[q]) / tau;
            }
        }
    }
    assert!((f - flow(n, steps)?.now().view()).iter().all(|off| off.abs() < 1e-13));
    Ok(())
}
