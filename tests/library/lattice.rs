//! Helpers for the suite, which has other items of the same names.

use stencil_runtime::prelude::*;

pub const GRAVITY: f64 = 10.0;

pub fn cube(value: f64) -> f64 {
    value * value * value
}

#[stencil(helper)]
pub type Scalar = f64;

#[stencil(helper)]
const Q: usize = 3;

#[stencil(helper, uses(Q))]
pub const E: [[isize; 2]; Q] = [[0, 1], [-1, 2], [0, Q as isize - 3]];

#[stencil(helper)]
fn halve(value: f64) -> f64 {
    0.5 * value
}

#[stencil(helper, uses(E, Q, Scalar, halve), plain(crate::lattice::cube))]
pub fn gather(u: &Field<Scalar, 2>) -> Scalar {
    let mut sum = crate::lattice::GRAVITY * std::f64::consts::PI;
    for q in 0..Q {
        sum += halve(u[E[q]]);
    }
    crate::lattice::cube(sum)
}
