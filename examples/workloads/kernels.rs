//! The workloads' kernels, once with the plain loop's arithmetic and once with `fast_math`.

macro_rules! kernels {
    ($($option:ident)?) => {
        use stencil_runtime::prelude::*;

        #[stencil(axes(y, x), $($option)?)]
        pub fn heat2d(u: &mut TimeField<f64, 2>) {
            u[t + 1] = 0.25 * u + 0.1875 * (u[y - 1] + u[y + 1] + u[x - 1] + u[x + 1]);
        }

        #[stencil(axes(z, y, x), $($option)?)]
        pub fn heat3d(u: &mut TimeField<f32, 3>) {
            u[t + 1] = 0.25 * u
                + 0.125 * (u[z - 1] + u[z + 1] + u[y - 1] + u[y + 1] + u[x - 1] + u[x + 1]);
        }

        #[stencil($($option)?)]
        pub fn wave3d(u: &mut TimeField<f32, 3>, courant: &Field<f32, 3>) {
            u[t + 1] = 2.0 * u - u[t - 1] + courant * laplace::<8>(&u);
        }

        #[stencil(axes(k, j, i), $($option)?)]
        pub fn hdiff(u: &Field<f64, 3>, coefficient: &Field<f64, 3>, out: &mut Field<f64, 3>) {
            let lap = 4.0 * u - (u[i + 1] + u[i - 1] + u[j + 1] + u[j - 1]);
            let fx = lap[i + 1] - lap;
            let fx = if fx * (u[i + 1] - u) > 0.0 { 0.0 } else { fx };
            let fy = lap[j + 1] - lap;
            let fy = if fy * (u[j + 1] - u) > 0.0 { 0.0 } else { fy };
            out = u - coefficient * (fx - fx[i - 1] + fy - fy[j - 1]);
        }

        #[stencil(axes(k, j, i), $($option)?)]
        pub fn tridiag(
            a: &Field<f64, 3>,
            b: &Field<f64, 3>,
            c: &Field<f64, 3>,
            d: &Field<f64, 3>,
            x: &mut Field<f64, 3>,
        ) {
            let mut upper = c / b;
            x = d / b;
            for k in 1.. {
                let m = 1.0 / (b - a * upper[k - 1]);
                upper[k] = c * m;
                x = (d - a * x[k - 1]) * m;
            }
            for k in (..len(k) - 1).rev() {
                x -= upper * x[k + 1];
            }
        }
    };
}

pub mod exact {
    kernels!();
}

pub mod fast {
    kernels!(fast_math);
}
