use stencil_runtime::prelude::*;

const G: f64 = 9.81;
const RADIUS: isize = 2;

fn limiter(value: f64) -> f64 {
    value
}

#[stencil(helper)]
fn free_names(u: f64) -> f64 {
    use std::f64::consts::PI;
    G * limiter(u)
}

#[stencil(helper, axes(x))]
fn with_axes() {}

#[stencil(helper)]
struct Cell;

#[stencil(helper)]
fn slope<T: Real>(u: &Field<T, 1>, along: Axis) -> T {
    (u[along + 1] - u) * along as T
}

mod other {
    #[stencil_runtime::stencil(helper)]
    pub fn slope() {}
}

#[stencil(uses(slope, other::slope))]
fn twins(out: &mut Field<f64, 1>) {}

#[stencil(axes(x), uses(slope))]
fn calls(u: &Field<f64, 1>, out: &mut Field<f64, 1>) {
    out = limiter(u);
    out = u[x + RADIUS];
    out = slope(&u);
    out = slope::<f64>(&u, 0);
    out = slope(&u, x);
    out = slope;
    out = dot([1, 2], [u]);
    out = dot([u]);
    println!("{}", u);
    assert!(u > 0.0, "{u} is negative");
}

#[stencil(ORDER in [2, 4])]
fn unlisted(out: &mut Field<f64, 1>) {}

#[stencil(A in [1, 2, 3, 4, 5, 6], B in [1, 2, 3, 4, 5, 6])]
fn too_many<const A: usize, const B: usize>(out: &mut Field<f64, 1>) {}

#[stencil(ORDER in [2, 4])]
fn listed<const ORDER: usize>(out: &mut Field<f64, 1>) {
    out = 1.0;
}

const HALO: [[usize; 2]; 1] = listed::<6>::HALO;

fn main() {}
