//! Kernels with buffers, passes, regions, sweeps, lookups and reductions, each as a direct call on
//! fields and on plain arrays. Throughput is in points.

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use stencil_runtime::prelude::*;

#[stencil(helper)]
fn mean(s: &Field<f64, 3>, j: Axis, i: Axis) -> f64 {
    0.25 * (s[j - 1] + s[j + 1] + s[i - 1] + s[i + 1])
}

#[stencil(helper)]
fn solve(a: &Field<f64, 3>, out: &mut Field<f64, 3>, along: Axis) {
    let mut upper = 0.25 * a;
    out = a;
    for along in 1.. {
        let m = 1.0 / (4.0 - a * upper[along - 1]);
        upper[along] = a * m;
        out = (a - out[along - 1]) * m;
    }
    for along in (..len(along) - 1).rev() {
        out -= upper * out[along + 1];
    }
}

/// Each kernel, and a benchmark of it. A kernel that works in place keeps `out` near 1.
macro_rules! kernels {
    (|$a:ident, $out:ident, $k:ident, $j:ident, $i:ident| $($name:ident $(-> $ty:ty)? $body:block)*) => {
        $(
            #[stencil(axes($k, $j, $i), uses(mean, solve))]
            fn $name($a: &Field<f64, 3>, $out: &mut Field<f64, 3>) $(-> $ty)? $body
        )*

        fn each_kernel(criterion: &mut Criterion) {
            for shape in [[16, 64, 64], [61, 401, 403]] {
                let mut group = criterion.benchmark_group(shape.map(|len| len.to_string()).join("x"));
                group.throughput(Throughput::Elements(shape.iter().product::<usize>() as u64));
                $({
                    let grid = Grid::new(shape).halo($name::HALO);
                    let start = |[k, j, i]: [usize; 3]| 1.0 + ((k + j + i) % 7) as f64 / 100.0;
                    let mut a = Field::from_fn(&grid, start).unwrap();
                    a.set_halo(|_| 1.0);
                    let mut out = a.clone();
                    group.bench_function(concat!(stringify!($name), "/field"), |bencher| {
                        bencher.iter(|| $name(&a, &mut out).unwrap())
                    });
                    let (a, mut out) = (a.view().to_owned(), a.view().to_owned());
                    group.bench_function(concat!(stringify!($name), "/array"), |bencher| {
                        bencher.iter(|| $name::call(&a, &mut out).boundary(Boundary::Nearest).run().unwrap())
                    });
                })*
            }
        }
    };
}

kernels! { |a, out, k, j, i|
    one_stage { out = mean(&a, j, i); }
    ten_stages {
        let mut s = a;
        for _ in 0..10 {
            s = mean(&s, j, i);
        }
        out = s;
    }
    walls {
        let is_wall = j == 0 || j == len(j) - 1 || i == 0 || i == len(i) - 1;
        out = if is_wall { a } else { mean(&a, j, i) };
    }
    jacobi_in_place { out = mean(&out, j, i); }
    one_colour { if (j + i) % 2 == 0 { out = mean(&out, j, i); } }
    gauss_seidel { for k in .. { for j in .. { for i in .. { out = mean(&out, j, i); } } } }
    solve_across { solve(&a, &mut out, k); }
    solve_along { solve(&a, &mut out, i); }
    lookup { out = a[k + (a - 1.0) as i32]; }
    newton {
        out = a;
        while (out * out - a).abs() > 1e-9 {
            out = 0.5 * (out + a / out);
        }
    }
    norm -> f64 { sum(a * a).sqrt() }
    stage_and_max -> f64 {
        out = mean(&a, j, i);
        max((out - a).abs())
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    targets = each_kernel
}
criterion_main!(benches);
