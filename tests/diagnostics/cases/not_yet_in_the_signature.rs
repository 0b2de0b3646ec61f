use stencil_runtime::prelude::*;

#[stencil]
fn parameters(f: &mut Field<[f64; 9], 2>, p: &Points<f64, 2>, u: &Field<f64, 2>, dz: &Field<f64, 1>) -> f64 {}

fn main() {}
