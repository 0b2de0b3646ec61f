//! What a kernel's uniform code calls.
//!
//! That code is the user's own Rust for all that is the same at every point. Beside it, never run,
//! stands each per-point operation on scalars, so that rustc checks and infers the types.

use std::any::TypeId;
use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::ops::Range;

use super::loops::Code;
use crate::bounds::RANK;
use crate::element::{Element, Kind, Real};

/// A kernel's uniform code, with the values of its uniform parameters.
pub(crate) type UniformCode<'a> = dyn Fn(&Hoist<'_>) -> Code + 'a;

/// Collects the uniforms of one step.
pub struct Hoist<'a> {
    pub(crate) values: &'a [Cell<u64>],
    /// The deferred uniform that some point has turned out to need.
    pub(crate) wanted: Option<usize>,
    pub(crate) time: usize,
    pub(crate) shape: [usize; RANK],
}

/// The name of an axis, as the argument of `len`. Axes are counted as if there were four.
#[derive(Clone, Copy)]
pub struct Axis(pub usize);

impl Hoist<'_> {
    /// Bits that no usual number has. If one does, it only escapes a comparison.
    pub(crate) const UNSET: u64 = 0xfff5_ac3e_91d7_b26f;

    /// Records a uniform. The witness only ties its type to the per-point code.
    #[inline]
    pub fn set<T: Element>(&self, slot: usize, _witness: T, value: impl Holds<T>) {
        let value = value.get();
        self.values[slot].set(match T::KIND {
            Kind::F32 => value.convert::<f32>().to_bits().into(),
            Kind::F64 => value.convert::<f64>().to_bits(),
            _ => value.convert(),
        });
    }

    /// Records a variable if it is a number, so that a second run is seen to give it another value.
    #[inline]
    pub fn watch<T>(&self, slot: usize, variable: &T) {
        macro_rules! if_it_is {
            ($($ty:ty),*) => {$(
                if typeid::of::<T>() == TypeId::of::<$ty>() {
                    // SAFETY: `T` is this type, which has no lifetime that could differ.
                    let number: $ty = unsafe { mem::transmute_copy(variable) };
                    self.set(slot, number, number);
                    // Neither 0 nor `UNSET` is compared, so a usual number must become neither.
                    self.values[slot].set(self.values[slot].get() ^ Self::UNSET.swap_bytes());
                }
            )*};
        }
        if_it_is!(bool, f32, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
    }

    /// Runs the uniform code of a branch that only some points take. Being `Fn`, it cannot change
    /// what other points see.
    #[inline]
    pub fn branch(&self, code: impl Fn()) {
        code();
    }

    /// As [`Self::branch`], for code that might fail: it waits until a point needs one of its `slots`.
    #[inline]
    pub fn defer(&self, slots: Range<usize>, code: impl Fn()) {
        if self.wanted.is_some_and(|slot| slots.contains(&slot)) {
            code();
        }
    }

    /// The value of `t`.
    #[inline]
    pub fn time(&self) -> isize {
        self.time as isize
    }

    /// The value of `len(axis)`.
    #[inline]
    pub fn len(&self, axis: Axis) -> isize {
        self.shape[axis.0] as isize
    }
}

/// The value that [`Hoist::set`] recorded as `bits`.
#[inline(always)]
pub(super) fn recorded<T: Element>(bits: u64) -> T {
    match T::KIND {
        Kind::F32 => T::of_f32(f32::from_bits(bits as u32)),
        Kind::F64 => T::of_f64(f64::from_bits(bits)),
        _ => T::of_u64(bits),
    }
}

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

/// Whether `T` is `f32`. The bound proves that it is otherwise `f64`, which invariant 5 needs.
pub const fn is_single<T: Real>() -> bool {
    matches!(T::KIND, Kind::F32)
}

/// Upholds invariant 9.
#[inline(always)]
pub fn require_sync<T: Sync>(_: &T) {}

/// Hands a value from code that is generic over `T: Real` to the version for one precision.
///
/// # Safety
/// `A` and `B` are the same type.
#[inline(always)]
pub unsafe fn retype<A, B>(value: A) -> B {
    // SAFETY: the caller's promise.
    unsafe { mem::transmute_copy(&*ManuallyDrop::new(value)) }
}
