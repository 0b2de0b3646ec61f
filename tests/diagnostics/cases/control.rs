use stencil_runtime::prelude::*;

enum Cell {
    Wall(f64),
}

struct Pair {
    first: f64,
}

#[stencil]
fn flow(u: &Field<f64, 1>, out: &mut Field<f64, 1>, extra: Option<f64>) {
    if u < 0.0 {
        return;
    }
    let Some(extra) = extra else { return };
    'outer: for _ in 0..2 {
        out = u;
        continue 'outer;
    }
    continue;
}

#[stencil]
fn expressions(u: &Field<f64, 1>, out: &mut Field<f64, 1>, extra: Option<f64>) {
    let twice = |k: f64| k * u;
    let pair = Pair { first: u };
    let borrowed = &mut out;
    let range = u..1.0;
    out = u.erf();
    out = u.max();
    if let Some(k) = extra && u > 0.0 {}
    if extra.is_none() && let 1.0 = u {}
}

#[stencil]
fn patterns(n: &Field<i32, 1>, out: &mut Field<i32, 1>) {
    out = match (n, n) {
        (0, a) | (a, 0) => a,
        _ => 0,
    };
    out = match n {
        Cell::Wall(_) => 1,
        _ => 0,
    };
}

fn main() {}
