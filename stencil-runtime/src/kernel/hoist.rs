//! What a kernel's uniform code calls.
//!
//! That code is the user's own Rust for all that is the same at every point. Beside it, never run,
//! stands each per-point operation on scalars, so that rustc checks and infers the types.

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
    /// Records a uniform. The witness only ties its type to the per-point code.
    #[inline]
    pub fn set<T: Element>(&self, slot: usize, _witness: T, value: T) {
        self.values[slot].set(match T::KIND {
            Kind::F32 => value.convert::<f32>().to_bits().into(),
            Kind::F64 => value.convert::<f64>().to_bits(),
            _ => value.convert(),
        });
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

/// Requires a value to be a float.
#[inline(always)]
pub fn real<T: Real>(_: T) {}

/// Whether a `T: Real` is `f32`.
pub const fn is_single<T: Element>() -> bool {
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
