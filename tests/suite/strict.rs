//! Generated code is clean under the strictest lints.

#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, unused, clippy::pedantic)]

use stencil_runtime::{Field, Grid, Real, TimeField, stencil};

/// A documented kernel.
#[stencil(axes(x))]
pub fn decay<T: Real>(u: &mut TimeField<T, 1>, rate: &Field<T, 1>, scale: T) {
    for _ in 0..2 {
        if u > 0.0 {
            u[t + 1] -= scale.sqrt() * rate * x as T;
        }
    }
}

#[test]
fn it_runs() {
    let grid = Grid::new([3]);
    let mut u = TimeField::from_fn(&grid, 1, |_| 9.0_f32).unwrap();
    decay(&mut u, &Field::from_fn(&grid, |_| 0.5).unwrap(), 4.0).unwrap();
    assert_eq!(u.now().view().to_vec(), [9.0, 7.0, 5.0]);
}

/// Loops, lookups, a sweep, components, a field of lower rank and reductions.
#[stencil(axes(y, x))]
pub fn survey(
    v: &mut Field<[f64; 2], 2>,
    depth: &mut Field<f64, 1>,
    table: &[f64],
) -> (f64, i64, bool) {
    let before = sum(v[0]);
    for w in table {
        if v[0] > 4.0 {
            break;
        }
        v[0] += w * table[x];
    }
    while v[1] < v[0] {
        assert!(v[1] >= 0.0);
        v[1] += [1.0, v[0]][y % 2];
    }
    let mut total = v.at(y, 0)[1];
    for y in 1.. {
        total += v[1];
    }
    depth[x] = total;
    (max(v[1]) - before, count(v[0] > 4.0), all(depth[x] > 0.0))
}

#[test]
fn all_the_language_runs() {
    let mut v = Field::from_fn(&Grid::new([2, 2]), |_| [1.0, 0.0]).unwrap();
    let mut depth = Field::zeros(&Grid::new([2])).unwrap();
    assert_eq!(survey(&mut v, &mut depth, &[1.0, 2.0]), Ok((3.0, 2, true)));
    assert_eq!(depth.view().to_vec(), [8.0, 14.0]);
}
