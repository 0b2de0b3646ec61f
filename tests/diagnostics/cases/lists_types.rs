use stencil_runtime::prelude::*;

#[derive(Clone, Copy, Default)]
struct Link {
    q: usize,
}

#[stencil]
fn structure(p: &Points<Link, 1>, u: &mut Field<f64, 1>) {
    u = 1.0;
}

#[stencil(axes(x))]
fn mixed(p: &Points<(f32, f64), 1>, u: &mut Field<f64, 1>, out: &mut [i32]) {
    u = p.0;
    u[x + p.1] = 1.0;
    u <<= 1;
    out = u;
}

fn main() {
    let _ = Points::new(&Grid::new([3]), [([0], "wall")]);
}
