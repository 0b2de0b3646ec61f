//! What boundaries, a source and receivers cost beside the bare tiled kernel, on large grids.

use std::array;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use ndarray::Array2;
use stencil_runtime::prelude::*;

const RECEIVERS: usize = 1000;

#[stencil]
fn heat2d(u: &mut TimeField<f64, 2>) {
    u[t + 1] = u + 0.2 * laplace::<2>(&u);
}

#[stencil]
fn heat3d(u: &mut TimeField<f32, 3>) {
    u[t + 1] = u + 0.1 * laplace::<2>(&u);
}

#[stencil]
fn wave3d(u: &mut TimeField<f32, 3>, courant: &Field<f32, 3>) {
    u[t + 1] = 2.0 * u - u[t - 1] + courant * laplace::<8>(&u);
}

/// Positions all over the grid and off its cells, which is the worst case: most tiles have some.
fn scattered<const N: usize>(shape: [usize; N], count: usize) -> Vec<[f64; N]> {
    let share =
        |number: usize, axis: usize| (number as f64 * [2.0, 3.0, 5.0_f64][axis].sqrt()).fract();
    (1..=count)
        .map(|number| array::from_fn(|axis| share(number, axis) * (shape[axis] - 1) as f64))
        .collect()
}

macro_rules! group {
    ($criterion:ident, $kernel:ident: $real:ty, $shape:expr, $levels:expr, $steps:expr $(, $coefficient:expr)?) => {{
        let grid = Grid::new($shape).halo($kernel::HALO);
        let mut group = $criterion.benchmark_group(stringify!($kernel));
        let points = grid.shape().iter().product::<usize>() * $steps;
        group.throughput(Throughput::Elements(points as u64)).sampling_mode(SamplingMode::Flat).sample_size(10);
        for (name, is_periodic, boundary, survey) in [
            ("bare", false, Boundary::Fixed, None),
            ("periodic", true, Boundary::Fixed, None),
            ("mirror", false, Boundary::Mirror, None),
            ("linear", false, Boundary::Fixed, Some(Interpolation::Linear)),
            ("sinc", false, Boundary::Fixed, Some(Interpolation::Sinc)),
        ] {
            let grid = grid.periodic(grid.shape().map(|_| is_periodic));
            let mut u = TimeField::from_fn(&grid, $levels, |at| 1.0 + (at[0] % 7) as $real).unwrap().with_boundary(boundary);
            let signal = Array2::<$real>::ones([$steps, 1]);
            let survey = survey.map(|how| {
                let source = Sources::new(&grid, &scattered(grid.shape(), 1), how, &signal);
                (source.unwrap(), Receivers::new(&grid, &scattered(grid.shape(), RECEIVERS), how).unwrap())
            });
            group.bench_function(name, |bencher| {
                bencher.iter_batched_ref(
                    || survey.clone(),
                    |survey| {
                        let mut program = Program::new();
                        let field = program.field(&mut u);
                        program.add($kernel::call(field $(, $coefficient)?));
                        if let Some((source, receivers)) = survey {
                            program.add(source.inject(field));
                            program.add(receivers.record(field));
                        }
                        program.run($steps).unwrap()
                    },
                    criterion::BatchSize::PerIteration,
                );
            });
        }
    }};
}

fn programs(criterion: &mut Criterion) {
    group!(criterion, heat2d: f64, [4096; 2], 1, 96);
    group!(criterion, heat3d: f32, [384; 3], 1, 48);
    let courant = Field::from_fn(&Grid::new([320; 3]), |_| 0.05).unwrap();
    group!(criterion, wave3d: f32, [320; 3], 2, 24, &courant);
}

criterion_group!(benches, programs);
criterion_main!(benches);
