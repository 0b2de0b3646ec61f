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
