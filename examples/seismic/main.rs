//! An acoustic shot in three dimensions: a source and a line of receivers between the cells, in a
//! block with a damping layer around it. Draws the traces side by side, with time running down.
//!
//! ```text
//! cargo run --release --example seismic -- --order 4 --profile
//! cargo run --release --example seismic -- --model velocity.npy
//! ```

#[path = "../common"]
mod common {
    pub mod progress;
    pub mod say;
}

use std::f64::consts::PI;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, ValueEnum};
use ndarray::{Array2, Array3};
use stencil_runtime::prelude::*;
use stencil_runtime::{Style, colorous};

use self::common::say::say;

/// `courant` is the speed in cells a step. The other three add up to the damping over one cell.
#[stencil(axes(z, y, x), ORDER in [2, 4, 8])]
fn wave<const ORDER: usize>(
    u: &mut TimeField<f32, 3>,
    courant: &Field<f32, 3>,
    damp_z: &Field<f32, 1>,
    damp_y: &Field<f32, 1>,
    damp_x: &Field<f32, 1>,
) {
    let loss = courant * (damp_z[z] + damp_y[y] + damp_x[x]);
    let push = courant * courant * laplace::<ORDER>(&u);
    u[t + 1] = (2.0 * u - (1.0 - loss) * u[t - 1] + push) / (1.0 + loss);
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    #[value(name = "2")]
    Second = 2,
    #[value(name = "4")]
    Fourth = 4,
    #[value(name = "8")]
    Eighth = 8,
}

impl Order {
    /// The cells in the pulse's main wavelength that this order needs for an error below 1%.
    fn wavelength(self) -> usize {
        match self {
            Self::Second => 38,
            Self::Fourth => 16,
            Self::Eighth => 10,
        }
    }
}

#[derive(Parser)]
#[command(about = "Records an acoustic shot, and draws the traces in seismic.png")]
struct Arguments {
    /// The order of the differences in space; a lower one needs more cells for a wavelength
    #[arg(long, default_value = "8")]
    order: Order,
    /// Speeds in cubic cells, as a .npy array [z, y, x], in place of a uniform medium
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Print the time that each kernel takes
    #[arg(long)]
    profile: bool,
    /// cpu, or with the cargo feature `cuda` a GPU, as in cuda or cuda:1
    #[arg(long, default_value_t)]
    device: Device,
}

fn load(path: &Path) -> Result<Array3<f64>> {
    let speeds = Field::<f64, 3>::convert_npy(path, |grid| grid)?.view().to_owned();
    ensure!(!speeds.is_empty(), "its shape is {:?}, so it has no points", speeds.shape());
    match speeds.indexed_iter().find(|(_, speed)| !(speed.is_finite() && **speed > 0.0)) {
        Some((index, speed)) => {
            bail!("speeds must be positive and finite, but {index:?} has {speed}")
        }
        None => Ok(speeds),
    }
}

/// The layout of a shot, in cells and steps.
struct Shot {
    source: [f64; 3],
    receivers: Vec<[f64; 3]>,
    /// The thickness of the damping layer.
    layer: usize,
    /// The model's speeds, in cells a step.
    courant: Array3<f64>,
    /// The pulse's main period.
    period: f64,
    steps: usize,
}

impl Shot {
    /// The slowest wave is `wavelength` cells long, and has time to cross the model.
    fn new(speeds: &Array3<f64>, wavelength: usize) -> Result<Self> {
        let slowest = speeds.fold(f64::INFINITY, |least, &speed| least.min(speed));
        let fastest = speeds.fold(slowest, |most, &speed| most.max(speed));
        // Order 8 is stable up to 0.45, and the error in time needs 80 steps in a period.
        let limit = f64::min(0.44, wavelength as f64 / 80.0 * (fastest / slowest));
        let steps_a_cell = fastest / slowest / limit;
        let size = <[usize; 3]>::from(speeds.dim()).map(|len| len as f64);
        let period = wavelength as f64 * steps_a_cell;
        let steps = 2.5 * period + distance(size, [0.0; 3]) * steps_a_cell;
        ensure!(steps < 1e6, "speeds from {slowest:e} to {fastest:e} need over a million steps");
        let layer = 5 * wavelength / 2;
        let place =
            |shares: [f64; 3]| [0, 1, 2].map(|i| layer as f64 + shares[i] * (size[i] - 1.0));
        Ok(Self {
            source: place([0.41, 0.36, 0.47]),
            receivers: (0..101).map(|i| place([0.13, 0.63, 0.1 + 0.008 * f64::from(i)])).collect(),
            layer,
            courant: speeds / fastest * limit,
            period,
            steps: steps as usize,
        })
    }

    /// Ricker's pulse, late enough to start from nearly nothing.
    fn pulse(&self, step: f64) -> f64 {
        let square = (PI * (step / self.period - 1.1)).powi(2);
        (1.0 - 2.0 * square) * (-square).exp()
    }

    /// Returns the traces, as `[step, receiver]`.
    fn record(&self, order: Order, profile: bool, device: Device) -> Result<Array2<f64>> {
        let (size, layer) = (<[usize; 3]>::from(self.courant.dim()), self.layer);
        let nearest = |index: usize, len: usize| index.clamp(layer, layer + len - 1);
        let grid = Grid::new(size.map(|len| len + 2 * layer)).halo(order as usize / 2);
        let grid = grid.on(device).split(Ranks::world()?);
        let mut u = TimeField::zeros(&grid, 2)?;
        let courant = Field::from_fn(&grid, |at| {
            self.courant[[0, 1, 2].map(|i| nearest(at[i], size[i]) - layer)] as f32
        })?;
        // It sets in gently, since a sudden change would itself reflect.
        let [z, y, x] = size.map(|len| {
            let depth = |index: usize| index.abs_diff(nearest(index, len)) as f32 / layer as f32;
            let line = Grid::new([len + 2 * layer]).on(device);
            Field::from_fn(&line, |[index]| 4.5 / layer as f32 * depth(index).powi(2))
        });
        let (z, y, x) = (z?, y?, x?);
        let signal =
            Array2::from_shape_fn([self.steps, 1], |(step, _)| self.pulse(step as f64) as f32);
        let mut source = Sources::new(&grid, &[self.source], Interpolation::Sinc, &signal)?;
        let mut receivers = Receivers::new(&grid, &self.receivers, Interpolation::Sinc)?;

        let mut program = Program::new();
        let pressure = program.field(&mut u);
        match order {
            Order::Second => program.add(wave::<2>::call(pressure, &courant, &z, &y, &x)),
            Order::Fourth => program.add(wave::<4>::call(pressure, &courant, &z, &y, &x)),
            Order::Eighth => program.add(wave::<8>::call(pressure, &courant, &z, &y, &x)),
        };
        program.add(source.inject(pressure));
        program.add(receivers.record(pressure));
        program.progress(common::progress::bar(self.steps)?);
        if profile {
            program.profile();
        }
        say(format!("{} steps on {:?} cells", self.steps, grid.shape()))?;
        program.run(self.steps)?.profile().map(say).transpose()?;
        Ok(receivers.traces().mapv(f64::from))
    }

    /// In a uniform medium each trace is the pulse, delayed and weakened by the distance.
    fn check(&self, traces: &Array2<f64>) -> Result<()> {
        let c = self.courant[[0; 3]];
        let errors = traces.indexed_iter().map(|((step, receiver), found)| {
            let r = distance(self.source, self.receivers[receiver]);
            (found * 4.0 * PI * c * c * r - self.pulse((step + 1) as f64 - r / c)).abs()
        });
        let worst = 100.0 * errors.max_by(f64::total_cmp).context("there are no traces")?;
        say(format!(
            "the traces are within {worst:.2}% of the analytic ones' peaks; 1% is allowed"
        ))?;
        ensure!(worst < 1.0, "that is too far off");
        Ok(())
    }
}

fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1]).hypot(a[2] - b[2])
}

fn main() -> Result<()> {
    let Arguments { order, model, profile, device } = Arguments::parse();
    let speeds = match &model {
        Some(path) => load(path).with_context(|| format!("cannot use {}", path.display()))?,
        None => Array3::from_elem([2 * order.wavelength(); 3], 1500.0),
    };
    let shot = Shot::new(&speeds, order.wavelength())?;
    let traces = shot.record(order, profile, device)?;
    let rows = traces.slice(s![..;shot.steps.div_ceil(200), ..]);
    if Ranks::world()?.rank() == 0 {
        Style::new(colorous::GREYS).zoom(5).save_png("seismic.png", &rows)?;
        println!("wrote seismic.png");
    }
    if model.is_some() {
        return say("a model has no analytic traces, so these are not checked");
    }
    shot.check(&traces)
}

#[cfg(test)]
mod tests;
