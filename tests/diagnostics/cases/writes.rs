use stencil_runtime::prelude::*;

static LIMIT: f64 = 1.0;

#[stencil(axes(x))]
fn places(u: &Field<f64, 1>, v: &mut TimeField<f64, 1>, out: &mut Field<f64, 1>) {
    u = 1.0;
    out[x + 1] = u;
    v[t - 1] = u;
    x = 3;
    LIMIT = u;
    let fixed = u;
    fixed = 2.0;
    (out, v) = u;
}

#[stencil]
fn nothing(u: &Field<f64, 1>) {
    let twice = 2.0 * u;
}

fn main() {}
