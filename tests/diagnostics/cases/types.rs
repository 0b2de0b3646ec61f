use stencil_runtime::prelude::*;

#[stencil]
fn integer_literal(a: &Field<f64, 1>, o: &mut Field<f64, 1>) {
    o = (1 / 2) * a;
}

#[stencil]
fn mixed(a: &Field<f32, 1>, b: &Field<f64, 1>, o: &mut Field<f64, 1>) {
    o = b + a;
}

#[stencil]
fn stored(a: &Field<f32, 1>, o: &mut Field<f64, 1>) {
    o = a;
}

#[stencil]
fn condition(a: &Field<i32, 1>, o: &mut Field<i32, 1>) {
    if a {
        o = a.sqrt();
    }
}

#[stencil]
fn incomplete(a: &Field<u8, 1>, o: &mut Field<u8, 1>) {
    o = match a {
        0 => 1,
        2.. => 0,
    };
}

#[stencil]
fn no_number(a: &Field<f64, 1>, o: &mut Field<f64, 1>, name: &str) {
    o = if a > 0.0 { name } else { "other" }.clone() as f64;
}

#[stencil]
fn misspelt(a: &Field<f64, 1>, o: &mut Field<f64, 1>, scale: f64) {
    o = scael * a;
}

#[stencil]
fn changed_at_some_points(a: &Field<f64, 1>, o: &mut Field<f64, 1>) {
    let mut seen = Vec::new();
    if a > 0.0 {
        seen.push(1);
    }
    o = seen.len() as f64;
}

#[stencil]
fn deferred(o: &mut Field<f64, 1>, value: &std::cell::Cell<f64>) {
    if o > 0.0 {
        o = value.get();
    }
}

fn main() {}
