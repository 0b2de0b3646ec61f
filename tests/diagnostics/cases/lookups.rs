use stencil_runtime::prelude::*;

const WEIGHTS: [i32; 2] = [1, 2];

#[stencil(axes(x))]
fn places(u: &TimeField<f64, 1>, d: &Field<i32, 1>, out: &mut Field<f64, 1>, table: &[f64]) {
    let twice = 2.0 * u;
    out = twice[x + d];
    out = twice.at(x, 0);
    out = u.at(0);
    out = u[t + d];
    out[x + d] = u;
    out = [u; 0][d];
    table[d] = u;
}

#[stencil]
fn entries(d: &Field<i32, 1>, out: &mut Field<i32, 1>) {
    let mut single = d;
    single[d] = 1;
    let mut pair = (d, d);
    pair.first = 1;
    let mut weights = WEIGHTS;
    weights[d] = 1;
}

#[stencil(axes(x))]
fn fraction(u: &Field<f64, 1>, out: &mut Field<f64, 1>, table: &[f64]) {
    out = table[u];
}

fn main() {}
