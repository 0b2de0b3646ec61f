//! Comparing a kernel with plain Rust for one point, on one small grid.

use ndarray::Array2;
use stencil_runtime::prelude::*;
use stencil_runtime::{Error, Fault};

use crate::settings::{noise, signed};

pub const SHAPE: [usize; 2] = [7, 37];

pub fn input() -> Field<f64, 2> {
    let mut u =
        Field::from_fn(&Grid::new(SHAPE).halo(4), |index| noise(&signed(index), 5)).unwrap();
    u.set_halo(|index| noise(&index, 5));
    u
}

/// `plain` gets a reader of the input at an offset, `y` and `x`.
pub fn expected<T>(plain: impl Fn(&dyn Fn(isize, isize) -> f64, isize, isize) -> T) -> Array2<T> {
    Array2::from_shape_fn(SHAPE, |(y, x)| {
        let [y, x] = signed([y, x]);
        plain(&|dy, dx| noise(&[y + dy, x + dx], 5), y, x)
    })
}

/// Compares a kernel of `(u, out, uniforms..)` with a closure for [`expected`]. `out` starts at 9.
macro_rules! check {
    ($kernel:ident($($uniform:expr),*), $plain:expr) => {{
        let (u, expected) = (crate::plain::input(), crate::plain::expected($plain));
        crate::settings::everywhere(|machine| {
            let mut out = ndarray::Array2::from_elem(crate::plain::SHAPE, 9.0);
            $kernel::call(&u, &mut out, $($uniform),*).machine(machine).run().unwrap();
            crate::settings::assert_same(&out, &expected, machine);
        });
    }};
}

/// Checks that such a kernel fails, and first at the first point where the closure holds.
macro_rules! check_fault {
    ($kernel:ident($($uniform:expr),*), $fault:expr, $fails:expr) => {{
        let (u, fails) = (crate::plain::input(), crate::plain::expected($fails));
        crate::settings::everywhere(|machine| {
            let mut out = ndarray::Array2::from_elem(crate::plain::SHAPE, 9.0);
            let found = $kernel::call(&u, &mut out, $($uniform),*).machine(machine).run();
            assert_eq!(found, crate::plain::first_fault(stringify!($kernel), $fault, &fails));
        });
    }};
}

pub(crate) use {check, check_fault};

pub fn first_fault(kernel: &'static str, fault: Fault, fails: &Array2<bool>) -> Result<(), Error> {
    let ((y, x), _) = fails.indexed_iter().find(|(_, fails)| **fails).expect("some point fails");
    Err(Error::Fault { kernel, fault, point: vec![y, x], step: 0 })
}
