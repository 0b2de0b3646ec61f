use stencil_runtime::prelude::*;

#[stencil]
fn unnamed(u: &mut Field<f64, 2>, dy: &Field<f64, 1>) {}

#[stencil(axes(z, y, x))]
fn reads(u: &mut Field<f64, 3>, mask: &Field<f64, 2>, dz: &Field<f64, 1>) {
    u = mask;
    u = mask[x];
    u = dz[z];
    u = dz[y];
}

#[stencil(axes(y, x))]
fn writes(u: &Field<f64, 2>, top: &mut Field<f64, 1>) {
    top[x] = u;
    if y == 0 {
        top[x] = 1.0;
    }
    for y in 1.. {
        top[x] += 1.0;
    }
}

fn main() {}
