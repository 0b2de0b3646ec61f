use stencil_runtime::prelude::*;

#[stencil]
fn misplaced(u: &Field<f64, 1>, out: &mut Field<f64, 1>) {
    out = sum(u);
    out = u.sum();
}

#[stencil]
fn too_early(u: &mut Field<f64, 1>) -> f64 {
    let total = sum(u);
    u /= total;
    let scaled = u / max(u);
    sum(u - min(u))
}

#[stencil]
fn varying(u: &Field<f64, 1>) -> f64 {
    u
}

#[stencil]
fn missing(u: &mut Field<f64, 1>) -> f64 {
    u = 1.0;
}

#[stencil]
fn hiding(u: &Field<f64, 1>, w: f64) -> [f64; 2] {
    [1.0, 2.0].map(|w| sum(w * u))
}

#[stencil]
fn own_variable(u: &Field<f64, 1>) -> [f64; 2] {
    [1.0, 2.0].map(|w| sum(w * u))
}

#[stencil]
fn conditions(u: &Field<f64, 1>) -> i64 {
    sum(u > 0.0)
}

#[stencil]
fn numbers(u: &Field<f64, 1>) -> i64 {
    count(u)
}

#[stencil]
fn narrow(n: &Field<i32, 1>) -> i32 {
    sum(n)
}

fn main() {}
