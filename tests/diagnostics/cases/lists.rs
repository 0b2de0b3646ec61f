use stencil_runtime::prelude::*;

#[stencil]
fn by_value(p: Points<f64, 1>, u: &mut Field<f64, 1>) {}

#[stencil]
fn changed(p: &mut Points<f64, 1>, u: &mut Field<f64, 1>) {}

#[stencil]
fn no_data(p: &Points<1>, u: &mut Field<f64, 1>) {}

#[stencil]
fn two(p: &Points<f64, 1>, q: &Points<f64, 1>, u: &mut Field<f64, 1>) {}

#[stencil]
fn ranks(p: &Points<f64, 1>, u: &mut Field<f64, 2>) {}

#[stencil]
fn no_list(u: &Field<f64, 1>, out: &mut [f64]) {}

#[stencil]
fn only_an_output(out: &mut [f64]) {}

#[stencil]
fn wide_output(p: &Points<f64, 1>, out: &mut [[f64; 2]]) {}

#[stencil]
fn vector(p: &Points<f64, 1>, out: &mut Vec<f64>) {}

#[stencil]
fn much_data(p: &Points<[[f64; 100]; 3], 1>, u: &mut Field<f64, 1>) {
    u = p[0][0];
}

#[stencil]
fn more_data(p: &Points<([f64; 256], f64), 1>, u: &mut Field<f64, 1>) {
    u = p.1;
}

#[stencil]
fn unknown_count<const Q: usize>(p: &Points<[f64; Q], 1>, u: &mut Field<f64, 1>) {
    u = p[0];
}

#[stencil(axes(x))]
fn writes(p: &Points<usize, 1>, u: &mut TimeField<f64, 1>, v: &Field<f64, 1>, out: &mut [f64]) {
    u[t + 1] = 1.0;
    u[t - 1] = 1.0;
    u[2 * x] = 1.0;
    for _ in 0..p {
        u += 1.0;
    }
    v[x + 1] = 1.0;
    out[p] = 1.0;
    out[x + 1] = 1.0;
    out.at(x, 0) = 1.0;
    u.0 = 1.0;
    u[p] = 1.0;
    p = 1;
}

#[stencil(axes(x))]
fn components(p: &Points<(usize, [isize; 2]), 1>, f: &mut Field<[f64; 2], 1>) {
    f[2] = 1.0;
    f = 1.0;
    f[p.0] = [1.0, 2.0];
    f[p.0][x + 1] = 1.0;
    let e = p.1;
    f[e][0] = 1.0;
    f[0] = p.2;
}

#[stencil(axes(x))]
fn reads(p: &Points<f64, 1>, u: &TimeField<f64, 1>, out: &mut [f64]) {
    out = u[t + 1];
    out = out[x - 1];
    out = p[0];
}

#[stencil(axes(x))]
fn sweep(p: &Points<f64, 1>, u: &mut Field<f64, 1>) {
    for x in 1.. {
        u += u[x - 1];
    }
}

#[stencil]
fn nothing(p: &Points<f64, 1>, u: &Field<f64, 1>) {}

fn main() {}
