//! Each kernel beside a plain indexed loop and ndarray's parallel `Zip`, through each way of calling
//! it. Throughput is in point updates.

use std::hint::black_box;
use std::mem::swap;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, Throughput, criterion_group, criterion_main};
use ndarray::{Array, Array2, Array3, Dim, Dimension, IntoDimension, ShapeBuilder, Zip};
use stencil_runtime::prelude::*;

/// Every variant takes this many steps in an iteration, so that `.steps` has something to tile.
const STEPS: usize = 24;

/// A kernel of `u`, `old` and `c` in two forms: on time levels, and into `old` as a separate field.
macro_rules! workload {
    ($name:ident: $ty:ty, $rank:literal, |$u:ident, $old:ident, $c:ident| $update:expr) => {
        mod $name {
            use stencil_runtime::prelude::*;

            #[stencil]
            pub fn step($u: &mut TimeField<$ty, $rank>, $c: &Field<$ty, $rank>) {
                let $old = $u[t - 1];
                $u[t + 1] = $update;
            }

            #[stencil]
            pub fn once(
                $u: &Field<$ty, $rank>,
                $old: &mut Field<$ty, $rank>,
                $c: &Field<$ty, $rank>,
            ) {
                $old = $update;
            }
        }
    };
}

workload!(heat2d: f64, 2, |u, old, c| 0.25 * u
    + 0.1875 * (u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]]));
workload!(heat3d: f32, 3, |u, old, c| 0.25 * u
    + 0.125 * (u[[-1, 0, 0]] + u[[1, 0, 0]] + u[[0, -1, 0]] + u[[0, 1, 0]]
        + u[[0, 0, -1]] + u[[0, 0, 1]]));
workload!(wave3d: f32, 3, |u, old, c| 2.0 * u - old + c * laplace::<8>(&u));

fn heat2d_at(u: impl Fn(usize, usize) -> f64) -> f64 {
    0.25 * u(1, 1) + 0.1875 * (u(0, 1) + u(2, 1) + u(1, 0) + u(1, 2))
}

/// The six neighbours at distance `k` from the centre of a window of radius `r`.
#[inline]
fn ring(u: &impl Fn(usize, usize, usize) -> f32, r: usize, k: usize) -> f32 {
    u(r - k, r, r)
        + u(r + k, r, r)
        + u(r, r - k, r)
        + u(r, r + k, r)
        + u(r, r, r - k)
        + u(r, r, r + k)
}

fn heat3d_at(u: impl Fn(usize, usize, usize) -> f32) -> f32 {
    0.25 * u(1, 1, 1) + 0.125 * ring(&u, 1, 1)
}

fn wave3d_at(u: impl Fn(usize, usize, usize) -> f32, old: f32, c: f32) -> f32 {
    let rings = 1.6 * ring(&u, 4, 1) - 0.2 * ring(&u, 4, 2) + 8.0 / 315.0 * ring(&u, 4, 3)
        - ring(&u, 4, 4) / 560.0;
    2.0 * u(4, 4, 4) - old + c * (-205.0 / 24.0 * u(4, 4, 4) + rings)
}

/// Times `step` from one array or field to the other, and back, `STEPS` times in all.
fn ping_pong<A: Clone>(
    group: &mut BenchmarkGroup<'_, WallTime>,
    name: &str,
    start: impl Fn() -> A,
    step: impl Fn(&A, &mut A),
) {
    let mut pair = None;
    group.bench_function(name, |bencher| {
        let (a, b) = pair.get_or_insert_with(|| (start(), start()));
        bencher.iter(|| {
            for _ in 0..STEPS {
                step(black_box(a), b);
                swap(a, b);
            }
        });
    });
}

/// Values near 1, which the boundaries keep from decaying into subnormals.
fn start<T: Real, const N: usize>(shape: [usize; N], fortran: bool) -> Array<T, Dim<[usize; N]>>
where
    Dim<[usize; N]>: Dimension,
    [usize; N]: IntoDimension<Dim = Dim<[usize; N]>>,
{
    let mut count = 0;
    Array::from_shape_simple_fn(shape.set_f(fortran), || {
        count += 1;
        T::from_f64(1.0 + f64::from(count % 17) / 100.0)
    })
}

/// A group with the library's variants of one workload on one shape.
macro_rules! group {
    ($criterion:expr, $name:ident, $shape:expr) => {{
        let shape = $shape;
        let mut group = $criterion.benchmark_group(format!(
            "{}/{}",
            stringify!($name),
            shape.map(|len| len.to_string()).join("x")
        ));
        group.throughput(Throughput::Elements((shape.iter().product::<usize>() * STEPS) as u64));
        let grid = Grid::new(shape).halo($name::step::HALO);
        let c = Field::from_fn(&grid, |_| 0.1).unwrap();
        let field = || {
            let mut field = Field::from_array(&grid, &start(shape, false)).unwrap();
            field.set_halo(|_| 1.0);
            field
        };
        for (name, boundary) in [("steps", Boundary::Fixed), ("steps, mirror", Boundary::Mirror)] {
            let mut u = None;
            group.bench_function(name, |bencher| {
                let u = u.get_or_insert_with(|| {
                    TimeField::from_field(field().with_boundary(boundary), 2).unwrap()
                });
                bencher.iter(|| $name::step::call(&mut *u, &c).steps(STEPS).run().unwrap());
            });
        }
        ping_pong(&mut group, "field", field, |u, old| $name::once(u, old, &c).unwrap());
        for (name, fortran) in [("array", false), ("array, Fortran order", true)] {
            let c = start(shape, fortran).mapv(|_: f64| 0.1);
            ping_pong(
                &mut group,
                name,
                || start(shape, fortran),
                |u, old| {
                    $name::once::call(u, old, &c).boundary(Boundary::Mirror).run().unwrap();
                },
            );
        }
        group
    }};
}

fn two_axes(criterion: &mut Criterion) {
    for [ny, nx] in [[16, 16], [256, 256], [3000, 3001]] {
        let mut group = group!(criterion, heat2d, [ny, nx]);
        let padded = || start::<f64, 2>([ny + 2, nx + 2], false);
        ping_pong(&mut group, "plain loop", padded, |u: &Array2<f64>, out| {
            for y in 0..ny {
                for x in 0..nx {
                    out[[y + 1, x + 1]] = heat2d_at(|dy, dx| u[[y + dy, x + dx]]);
                }
            }
        });
        ping_pong(&mut group, "parallel Zip", padded, |u, out| {
            Zip::from(out.slice_mut(s![1..=ny, 1..=nx]))
                .and(u.windows([3, 3]))
                .par_for_each(|out, u| *out = heat2d_at(|y, x| u[[y, x]]));
        });
    }
}

/// The plain variants of a 3-D workload of a given radius.
macro_rules! plain_3d {
    ($group:expr, $shape:expr, $radius:literal, |$u:ident, $old:ident, $c:ident| $update:expr) => {{
        let (mut group, [nz, ny, nx]) = ($group, $shape);
        let padded = || start::<f32, 3>([nz, ny, nx].map(|len| len + 2 * $radius), false);
        let speed = Array3::from_elem([nz, ny, nx], 0.1_f32);
        ping_pong(&mut group, "plain loop", padded, |u, out| {
            for z in 0..nz {
                for y in 0..ny {
                    for x in 0..nx {
                        let out = &mut out[[z + $radius, y + $radius, x + $radius]];
                        let ($u, $old, $c) =
                            (|dz, dy, dx| u[[z + dz, y + dy, x + dx]], *out, speed[[z, y, x]]);
                        *out = $update;
                    }
                }
            }
        });
        ping_pong(&mut group, "parallel Zip", padded, |u, out| {
            let interior = out.slice_mut(s![
                $radius..nz + $radius,
                $radius..ny + $radius,
                $radius..nx + $radius
            ]);
            Zip::from(interior).and(u.windows([2 * $radius + 1; 3])).and(&speed).par_for_each(
                |out, window, &speed| {
                    let ($u, $old, $c) = (|z, y, x| window[[z, y, x]], *out, speed);
                    *out = $update;
                },
            );
        });
    }};
}

fn three_axes(criterion: &mut Criterion) {
    for shape in [[48, 48, 48], [200, 210, 220]] {
        plain_3d!(group!(criterion, heat3d, shape), shape, 1, |u, _old, _c| heat3d_at(u));
        plain_3d!(group!(criterion, wave3d, shape), shape, 4, |u, old, c| wave3d_at(u, old, c));
    }
}

/// The fixed cost of a call.
fn one_call(criterion: &mut Criterion) {
    let grid = Grid::new([16, 16]).halo(heat2d::once::HALO);
    let (u, mut out) = (Field::from_fn(&grid, |_| 1.0).unwrap(), Field::zeros(&grid).unwrap());
    criterion.bench_function("direct call/16x16", |bencher| {
        bencher.iter(|| heat2d::once(black_box(&u), &mut out, &u).unwrap())
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    targets = one_call, two_axes, three_axes
}
criterion_main!(benches);
