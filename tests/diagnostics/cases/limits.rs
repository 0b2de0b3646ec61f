use stencil_runtime::prelude::*;

#[stencil]
fn long_loop(u: &mut Field<f64, 1>) {
    for _ in 0..1_000_000 {
        u += 1.0;
    }
}

#[stencil]
fn many_loops(u: &mut Field<f64, 1>) {
    for _ in 0..4000 {
        for _ in 0..4000 {
            u = u * u;
        }
    }
}

#[stencil(plain(opaque))]
fn copies(u: &Field<f64, 3>, out: &mut Field<f64, 3>) {
    let mut v = opaque(u);
    for _ in 0..20 {
        v = v[[1, 0, 0]] + v[[0, 1, 0]] + v[[0, 0, 1]] + v[[-1, -1, -1]];
    }
    out = v;
}

fn opaque(u: f64) -> f64 {
    u
}

#[rustfmt::skip]
#[stencil]
fn deep(u: &mut Field<f64, 1>) {
    u = u
        +u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u
        +u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u
        +u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u
        +u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u
        +u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u
        +u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u
        +u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u
        +u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u
        +u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u
        +u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u+u
    ;
}

fn main() {}
