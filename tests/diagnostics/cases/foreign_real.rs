use stencil_runtime::{Element, Field, stencil};

trait Real: Element {}

#[stencil]
fn copy<T: Real>(a: &Field<T, 1>, b: &mut Field<T, 1>) {
    b = a;
}

fn main() {}
