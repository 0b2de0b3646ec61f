use stencil_runtime::prelude::*;

#[stencil(axes(x))]
fn scaled(fine: &Field<f64, 1>, coarse: &mut Field<f64, 1>) {
    coarse = fine[2 * x + 1];
    coarse = fine[(x - 1) / 2];
}

#[stencil]
fn listed(p: &Points<f64, 1>, u: &mut Field<f64, 1>) {}

fn main() {}
