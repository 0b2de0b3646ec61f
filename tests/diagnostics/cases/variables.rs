use stencil_runtime::prelude::*;

const WEIGHTS: [f64; 2] = [1.0, 2.0];

#[stencil(axes(x))]
fn unassigned(u: &Field<f64, 1>, o: &mut Field<f64, 1>) {
    let s;
    if x == 0 {
        s = 5.0;
    }
    o = s[x - 1];
    let never;
    o = never;
    if u > 0.0 {
        let local = 2.0 * u;
        o = local[x + 1];
    }
    let late;
    if u > 0.0 {
        late = u;
        o = late[x + 1];
    }
}

#[stencil]
fn shapes(u: &Field<f64, 1>, o: &mut Field<f64, 1>, n: usize) {
    let pair = [u, 2.0];
    o = pair;
    o = pair[2];
    let (a, b, c) = pair;
    let triple: [f64; 3] = pair;
    o = if u > 0.0 { pair } else { u }[0];
    let nested = [u, [u, u]];
    let many = [u; n];
    let mut weights = WEIGHTS;
    weights[0] = u;
    let mut alias: &mut [f64; 2] = &mut [1.0, 2.0];
    alias[0] = u;
    let mut own = pair;
    own[5] = u;
    o = [u; 0].iter().sum();
}

fn main() {}
