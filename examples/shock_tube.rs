//! Sod's shock tube by finite volumes: one call finds the time step, and the next takes it as a
//! uniform. Draws the density along the tube, with the steps running down.

use anyhow::{Result, ensure};
use ndarray::Array2;
use stencil_runtime::prelude::*;
use stencil_runtime::{Style, colorous};

#[stencil(helper)]
const GAMMA: f64 = 1.4;
/// The density and the pressure on either side of the middle. The gas starts at rest.
const LEFT: (f64, f64) = (1.0, 1.0);
const RIGHT: (f64, f64) = (0.125, 0.1);
const END: f64 = 0.2;

/// The velocity, pressure and speed of sound, from the density, momentum and energy.
#[stencil(helper, uses(GAMMA))]
fn primitive(gas: [f64; 3]) -> (f64, f64, f64) {
    let u = gas[1] / gas[0];
    let p = (GAMMA - 1.0) * (gas[2] - 0.5 * gas[1] * u);
    (u, p, (GAMMA * p / gas[0]).sqrt())
}

/// The fastest wave crosses most of a cell, unless less time remains.
#[stencil(uses(primitive))]
fn time_step(gas: &Field<[f64; 3], 1>, dx: f64, remaining: f64) -> f64 {
    let (u, _, c) = primitive(gas);
    f64::min(0.9 * dx / max(u.abs() + c), remaining)
}

/// A step with the flux of Harten, Lax and van Leer.
#[stencil(axes(x), uses(primitive))]
fn advance(gas: &mut TimeField<[f64; 3], 1>, dx: f64, dt: f64) {
    let (u, p, c) = primitive(gas);
    let flux = [gas[1], gas[1] * u + p, (gas[2] + p) * u];
    // The waves from the face below this cell.
    let slow = f64::min(u[x - 1] - c[x - 1], u - c).min(0.0);
    let fast = f64::max(u[x - 1] + c[x - 1], u + c).max(0.0);
    for q in 0..3 {
        let jump = gas[q] - gas[x - 1][q];
        let face = (fast * flux[x - 1][q] - slow * flux[q] + slow * fast * jump) / (fast - slow);
        gas[t + 1][q] = gas[q] + dt / dx * (face - face[x + 1]);
    }
}

/// Returns the density after each step, the last of which ends at `END`.
fn simulate(n: usize) -> Result<Array2<f64>> {
    let (grid, dx) = (Grid::new([n]).halo(advance::HALO), 1.0 / n as f64);
    let start = |[x]: [usize; 1]| {
        let (rho, p) = if x < n / 2 { LEFT } else { RIGHT };
        [rho, 0.0, p / (GAMMA - 1.0)]
    };
    let mut gas = TimeField::from_fn(&grid, 1, start)?.with_boundary(Boundary::Nearest);
    let mut densities = Vec::new();

    let mut program = Program::new();
    let (tube, remaining) = (program.field(&mut gas), program.uniform(END));
    let dt = program.add(time_step::call(tube, dx, remaining));
    program.add(advance::call(tube, dx, dt));
    program.every(1, |now| {
        densities.extend(now[tube].now().component(0));
        // Counting down ends at exactly zero, where a sum of steps could miss `END` by a rounding.
        now[remaining] -= now[dt];
        if now[remaining] == 0.0 {
            now.stop();
        }
    });
    let report = program.run(10 * n)?;
    ensure!(report[remaining] == 0.0, "the run did not reach the final time");
    Ok(Array2::from_shape_vec([report.steps(), n], densities)?)
}

/// The exact density as a function of `x / t`: a rarefaction, a contact and a shock.
fn riemann() -> impl Fn(f64) -> f64 {
    let ((rho_l, p_l), (rho_r, p_r)) = (LEFT, RIGHT);
    let (c_l, mu) = ((GAMMA * p_l / rho_l).sqrt(), (GAMMA - 1.0) / (GAMMA + 1.0));
    // The velocity behind either wave, given the pressure between them. The two must agree.
    let rarefied = |p: f64| 2.0 * c_l / (GAMMA - 1.0) * (1.0 - (p / p_l).powf(0.5 - 0.5 / GAMMA));
    let shocked = |p: f64| (p - p_r) * ((1.0 - mu) / (rho_r * (p + mu * p_r))).sqrt();
    let (p, _) = (0..60).fold((p_r, p_l), |(low, high), _| {
        let p = f64::midpoint(low, high);
        if shocked(p) < rarefied(p) { (p, high) } else { (low, p) }
    });
    let (u, compressed) = (shocked(p), rho_r * (p + mu * p_r) / (p_r + mu * p));
    move |speed| {
        if speed < u {
            let fan_u = ((1.0 - mu) * (c_l + speed)).clamp(0.0, u);
            rho_l * (1.0 - 0.5 * (GAMMA - 1.0) * fan_u / c_l).powf(2.0 / (GAMMA - 1.0))
        } else if speed < u * compressed / (compressed - rho_r) {
            compressed
        } else {
            rho_r
        }
    }
}

/// A first-order scheme converges at a rate of 1 at the shock, but of only 1/2 at the contact.
fn refine(sizes: &[usize]) -> Result<()> {
    let (exact, mut coarser) = (riemann(), None);
    for &n in sizes {
        let off = |(x, rho): (usize, &f64)| rho - exact(((x as f64 + 0.5) / n as f64 - 0.5) / END);
        let densities = simulate(n)?;
        let last = densities.slice(s![-1, ..]);
        let error = last.indexed_iter().map(off).map(f64::abs).sum::<f64>() / n as f64;
        println!(
            "{n:5} cells, {:4} steps: the density's L1 error is {error:.3e}",
            densities.nrows()
        );
        if let Some((cells, before)) = coarser.replace((n as f64, error)) {
            let rate = (before / error).log(n as f64 / cells);
            println!("      that is a rate of {rate:.2}; theory has 0.5 to 1");
            ensure!((0.5..1.0).contains(&rate), "the rate is outside that range");
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    refine(&[200, 400, 800, 1600, 3200])?;
    Style::new(colorous::TURBO).save_png("shock_tube.png", &simulate(800)?)?;
    println!("wrote shock_tube.png");
    Ok(())
}

#[test]
fn the_error_falls_at_the_expected_rate() -> Result<()> {
    refine(&[100, 200, 400])
}
