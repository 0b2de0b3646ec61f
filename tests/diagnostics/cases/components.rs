use stencil_runtime::prelude::*;

const Q: usize = 9;

#[stencil]
fn nested(f: &mut Field<[[f64; 3]; 3], 1>) {}

#[stencil]
fn unmarked(f: &mut Field<[f64; Q], 1>) {
    f[0] = 1.0;
}

#[stencil]
fn unlisted<const N: usize>(f: &mut Field<[f64; N], 1>) {
    f[0] = 1.0;
}

#[stencil]
fn none(f: &mut Field<[f64; 0], 1>) {}

#[stencil]
fn uses(f: &mut Field<[f64; 3], 1>, q: &Field<i32, 1>, out: &mut Field<f64, 1>) {
    out = f[3];
    out = f;
    f = out;
    f = [out, out];
    f[q] = 1.0;
}

fn main() {}
