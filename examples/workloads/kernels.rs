//! The workloads' kernels, once with the plain loop's arithmetic and once with `fast_math`.

use stencil_runtime::stencil;

/// The velocities of D3Q19, and their weights.
#[stencil(helper)]
#[rustfmt::skip]
pub const E: [[isize; 3]; 19] = [
    [0, 0, 0],
    [0, 0, 1], [0, 0, -1], [0, 1, 0], [0, -1, 0], [1, 0, 0], [-1, 0, 0],
    [0, 1, 1], [0, -1, -1], [0, 1, -1], [0, -1, 1], [1, 0, 1], [-1, 0, -1],
    [1, 0, -1], [-1, 0, 1], [1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0],
];

/// By the number of axes that a velocity moves along.
pub const WEIGHTS: [f64; 3] = [1.0 / 3.0, 1.0 / 18.0, 1.0 / 36.0];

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

        #[stencil(axes(y, x), $($option)?)]
        pub fn jacobi2d(u: &mut TimeField<f64, 2>, rhs: &Field<f64, 2>) -> f64 {
            let new = 0.25 * (u[y - 1] + u[y + 1] + u[x - 1] + u[x + 1] + rhs);
            u[t + 1] = new;
            sum((new - u) * (new - u))
        }

        #[stencil(uses(super::E), $($option)?)]
        pub fn lbm3d(f: &mut TimeField<[f32; 19], 3>, omega: f32) {
            let mut p = [0.0; 19];
            for q in 0..19 {
                p[q] = f[-E[q]][q];
            }
            // Opposite velocities follow each other, and share most of their work.
            let (mut masses, mut momentum) = ([0.0; 9], [0.0; 3]);
            for pair in 0..9 {
                let q = 2 * pair + 1;
                masses[pair] = p[q] + p[q + 1];
                for axis in 0..3 {
                    match E[q][axis] {
                        1 if pair < 3 => momentum[axis] = p[q] - p[q + 1],
                        1 => momentum[axis] += p[q] - p[q + 1],
                        -1 => momentum[axis] -= p[q] - p[q + 1],
                        _ => {}
                    }
                }
            }
            let [a, b, c, d, e, g, h, i, j] = masses;
            let rho: f32 = (p[0] + (a + b)) + (c + d) + ((e + g) + (h + (i + j)));
            let volume = rho.recip();
            let (kept, shares) = (1.0 - omega, super::WEIGHTS.map(|weight| omega * weight as f32));
            // First all that need not wait for the division.
            let mut squares = [0.0; 9];
            for pair in 0..9 {
                let q = 2 * pair + 1;
                let along = dot(E[q], momentum);
                let odd = 3.0 * shares[if pair < 3 { 1 } else { 2 }] * along;
                (p[q], p[q + 1]) = (kept * p[q] + odd, kept * p[q + 1] - odd);
                squares[pair] = along * along;
            }
            let at_rest = rho - 1.5 * (squares[0] + squares[1] + squares[2]) * volume;
            f[t + 1][0] = kept * p[0] + shares[0] * at_rest;
            for (moves, first, end) in [(1, 0, 3), (2, 3, 9)] {
                let (base, factor) = (shares[moves] * at_rest, 4.5 * shares[moves] * volume);
                for pair in first..end {
                    let (q, even) = (2 * pair + 1, base + factor * squares[pair]);
                    (f[t + 1][q], f[t + 1][q + 1]) = (p[q] + even, p[q + 1] + even);
                }
            }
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
