use stencil_runtime::prelude::*;

#[stencil(axes(y, x))]
fn forms(u: &Field<f64, 2>, out: &mut Field<f64, 2>, n: isize) {
    out = u[2 * (x / 2)];
    out = u[x / 0];
    out = u[x / -2];
    out = u[2048 * x];
    out = u[n * x];
    out = u[2 * x + n];
    out = u[2 * x][x + 1];
    out = u[[y + n, 2 * x]];
    out = u[[2 * x, 2 * y]];
    out[2 * x] = u;
}

#[stencil(axes(x))]
fn values(u: &Field<f64, 1>, out: &mut Field<f64, 1>, n: isize) {
    let ramp = u + x as f64;
    out = ramp[2 * x];
    let far = u[x + n];
    out = far[2 * x];
    let coarse = u[2 * x];
    out = coarse[x / 2];
    if u > 0.0 {
        let root = u.sqrt();
        out = root[2 * x];
    }
    let mut grown = u;
    while grown < 9.0 {
        grown += grown[2 * x];
    }
}

#[stencil(axes(x))]
fn swept(u: &mut Field<f64, 1>) {
    for x in 1.. {
        u += u[x / 2];
    }
}

#[stencil(axes(y, x))]
fn swept_variable(u: &Field<f64, 2>, out: &mut Field<f64, 2>) {
    let mut total = u;
    for y in 1.. {
        total[y] = total[y - 1] + u;
    }
    out = total[2 * x];
}

fn main() {}
