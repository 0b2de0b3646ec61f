use stencil_runtime::prelude::*;

#[stencil(axes(y, x))]
fn offsets(u: &Field<f64, 2>, v: &mut TimeField<f64, 2>, out: &mut Field<f64, 2>) {
    out = u[[1]];
    out = u[-1];
    out = u[[0, x + 1]];
    out = u[[x, x + 1]];
    out = u[[x, y]];
    out = u[z + 1];
    out = u[x + 5000];
    out = u[t - 1];
    out = v[t + 2];
    let s = 2.0 * u;
    out = s[t - 1];
    out = u * len(u) as f64;
}

#[stencil]
fn timeless(u: &Field<f64, 1>, out: &mut Field<f64, 1>) {
    out = u[t - 1];
}

#[stencil(axes(x))]
fn operators(u: &Field<f64, 1>, n: &Field<i32, 1>, out: &mut Field<f64, 1>) {
    out = laplace::<3>(&u);
    out = laplace::<2>(&u, x);
    out = d1::<2>(&u, 0);
    out = d2::<2>(&n, x) as f64;
}

#[stencil]
fn tuples(u: &Field<f64, 2>, out: &mut Field<f64, 2>) {
    out = u[(0, -1)];
    let right = (0, 1);
    out = u[right];
}

fn main() {}
