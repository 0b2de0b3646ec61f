use stencil_runtime::prelude::*;

#[stencil(axes(x))]
fn in_place(q: &mut Field<f64, 1>) {
    let s = q;
    q = s[x - 1];
}

#[stencil(axes(x))]
fn two_passes(a: &Field<f64, 1>, e: &mut Field<f64, 1>, o: &mut Field<f64, 1>) {
    e = 2.0 * a;
    o = 0.5 * (e + e[x + 1]);
    let mut v = 1.0 * a;
    if a > 0.0 {
        v = 0.0;
        o = v[x + 1];
    }
}

#[stencil(axes(k))]
fn lookups(a: &Field<f64, 1>, d: &Field<i32, 1>, o: &mut Field<f64, 1>, table: &[f64]) {
    o = if k < len(k) - 1 { a[k + 1] } else { 0.0 };
    o = a[k + d];
    o = a[2 * k];
    o = a.at(k, 0);
    o = table[k];
    let mut own = [a, a];
    own[d] = 1.0;
}

#[stencil(axes(k))]
fn loops(a: &Field<f64, 1>, o: &mut Field<f64, 1>, n: usize, weights: &[f64]) {
    for k in 2.. {
        o = a;
    }
    let mut depth = 0.0;
    for k in 1.. {
        depth += 1.0;
    }
    for _ in 0..n {
        o += a;
    }
    for _ in (0..9).take(n) {
        o += a;
    }
    for w in weights {
        o += w * a;
    }
    while o > 1.0 {}
    loop {
        o = a;
    }
}

#[stencil(axes(k))]
fn calls(a: &Field<f64, 1>, o: &mut Field<f64, 1>) {
    o = sum(a);
    o = a.sum();
}

fn main() {}
