use stencil_runtime::prelude::*;

#[stencil(helper)]
const E: [[isize; 1]; 1] = [[1]];

#[stencil(uses(E), plain(f64::sqrt), ORDER in [2, 4])]
fn options(out: &mut Field<f64, 1>) {}

#[stencil]
fn parameters(f: &mut Field<[f64; 9], 2>, p: &Points<f64, 2>, u: &Field<f64, 2>, dz: &Field<f64, 1>) -> f64 {}

fn main() {}
