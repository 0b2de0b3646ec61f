//! What lets rustc check and infer the types of per-point values.
//!
//! In the uniform code, never run, stands each per-point operation on scalars.

use std::mem::{self, ManuallyDrop};

use crate::element::{Element, Kind, Real};

/// A stand-in for a per-point value, whose type is to be inferred.
#[inline(always)]
pub fn unknown<T: Default + Copy>() -> T {
    T::default()
}

/// Requires two values to have one type.
#[inline(always)]
pub fn same<T: Element>(_: T, _: T) {}

/// A number, or a reference to one, as Rust's operators take it.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot hold a `{Self}` at each point",
    label = "not a float, an integer or a `bool` of the right type",
    note = "take the number out of it first"
)]
pub trait Holds<T> {
    /// The number.
    fn get(self) -> T;
}

impl<T: Element> Holds<T> for T {
    fn get(self) -> T {
        self
    }
}

impl<T: Element> Holds<T> for &T {
    fn get(self) -> T {
        *self
    }
}

/// Requires a uniform to have the type of a witness.
#[inline(always)]
pub fn holds<T>(_: T, _: impl Holds<T>) {}

/// Checks a condition that the compiler has worked out with unbounded integers.
#[inline(always)]
#[track_caller]
pub fn confirm(as_assumed: bool) {
    assert!(as_assumed, "an integer constant overflows its type in a condition of this kernel");
}

/// Requires a value to be a float.
#[inline(always)]
pub fn real<T: Real>(_: T) {}

/// A type that can be an index or a bound.
#[diagnostic::on_unimplemented(
    message = "expected an integer, found `{Self}`",
    label = "convert it with `as`"
)]
pub trait Integer: Element + num_traits::PrimInt {}

#[diagnostic::do_not_recommend]
impl<T: Element + num_traits::PrimInt> Integer for T {}

/// Requires a value to be an integer.
#[inline(always)]
pub fn integer<T: Integer>(_: T) {}

/// Whether `T` is `f32`. The bound proves that it is otherwise `f64`, which invariant 5 needs.
pub const fn is_single<T: Real>() -> bool {
    matches!(T::KIND, Kind::F32)
}

/// Upholds invariant 9.
#[inline(always)]
pub fn require_sync<T: Sync>(_: Option<&T>) {}

/// Hands a value from code that is generic over `T: Real` to the version for one precision.
///
/// # Safety
/// `A` and `B` are the same type.
#[inline(always)]
pub unsafe fn retype<A, B>(value: A) -> B {
    // SAFETY: the caller's promise.
    unsafe { mem::transmute_copy(&*ManuallyDrop::new(value)) }
}
