//! What `call` takes for each kind of parameter: the thing itself, or a program's stand-in.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;

use super::hoist::Hoist;
use super::operand::{Input, Operand, Output, PerEntry, Source};
use crate::element::{Element, Value};
use crate::field::{Field, TimeField};

/// A place in one [`Program`](crate::Program).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub(crate) program: u64,
    pub(crate) index: usize,
}

/// Stands for a field, an array or an output of type `F` in the calls of a
/// [`Program`](crate::Program). It can be written if the program borrowed it with `&mut`.
pub struct Handle<F, const WRITABLE: bool>(pub(crate) Key, pub(crate) PhantomData<fn(F) -> F>);

/// Stands for a value of type `T` in a [`Program`](crate::Program): a call's result, or a uniform
/// that a callback sets.
pub struct Variable<T>(pub(crate) Key, pub(crate) PhantomData<fn(T) -> T>);

macro_rules! stand_in {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> Clone for $ty {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($generics)*> Copy for $ty {}

        impl<$($generics)*> fmt::Debug for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

stand_in!([F, const WRITABLE: bool] Handle<F, WRITABLE>, [T] Variable<T>);

/// A [`Handle`] as one parameter sees it.
#[derive(Clone, Copy)]
pub(crate) struct Binding {
    pub key: Key,
    /// The type that it is taken for.
    pub seen_as: TypeId,
    pub is_writable: bool,
    /// Needs the address that the handle's program has for it, and invariant 4 for that borrow.
    pub borrow: unsafe fn(*mut ()) -> Source<'static>,
}

/// What `kernel::call` takes for a parameter that is declared as `P`: a reference, as the kernel's
/// own function does, or a [`Handle`].
///
/// # Safety
/// Other crates are not to implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for a `{P}`",
    label = "expected a reference to such a field or array, or a program's handle to one"
)]
pub unsafe trait Argument<'a, P> {
    #[doc(hidden)]
    fn lend(self) -> Operand<'a>;
}

macro_rules! references {
    ($([$($generics:tt)*] $parameter:ty = $own:ty, $lend:expr;)*) => {$(
        // SAFETY: invariants 2 and 4 hold by the type of what `Input`, `Output` and `PerEntry` give.
        unsafe impl<'a, $($generics)*> Argument<'a, $parameter> for $own {
            #[inline]
            fn lend(self) -> Operand<'a> {
                $lend(self).erase()
            }
        }
    )*};
}

references! {
    [T, const N: usize, A: Input<T, N> + ?Sized] &'a Field<T, N> = &'a A, A::read;
    [T, const N: usize, A: Input<T, N> + ?Sized] &'a Field<T, N> = &'a mut A, A::read;
    [T, const N: usize, A: Output<T, N> + ?Sized] &'a mut Field<T, N> = &'a mut A, A::write;
    [T: Value, const N: usize] &'a TimeField<T, N> = &'a TimeField<T, N>, TimeField::read;
    [T: Value, const N: usize] &'a TimeField<T, N> = &'a mut TimeField<T, N>, TimeField::read;
    [T: Value, const N: usize] &'a mut TimeField<T, N> = &'a mut TimeField<T, N>, TimeField::write;
    [T, A: PerEntry<T> + ?Sized] &'a mut [T] = &'a mut A, A::entries;
}

macro_rules! handles {
    ($([$($generics:tt)*] $parameter:ty = $own:ty, $writable:literal, $seen_as:ty, $lend:expr;)*) => {$(
        // SAFETY: as for a reference; the program borrows each field once for all its calls.
        unsafe impl<'a, $($generics)*> Argument<'a, $parameter> for Handle<$own, $writable> {
            fn lend(self) -> Operand<'a> {
                let borrow: unsafe fn(*mut ()) -> Source<'static> = |address| {
                    let lend: unsafe fn(*mut $own) -> Source<'static> = $lend;
                    // SAFETY: the caller's promise.
                    unsafe { lend(address.cast()) }
                };
                Operand(Source::Handle(Binding { key: self.0, seen_as: TypeId::of::<$seen_as>(), is_writable: $writable, borrow }))
            }
        }
    )*};
}

handles! {
    [T: Value, const N: usize, F: Input<T, N>] &'a Field<T, N> = F, false, Field<T, N>, shared::<T, N, F>;
    [T: Value, const N: usize, F: Output<T, N>] &'a Field<T, N> = F, true, Field<T, N>, exclusive::<T, N, F>;
    [T: Value, const N: usize, F: Output<T, N>] &'a mut Field<T, N> = F, true, Field<T, N>, exclusive::<T, N, F>;
    [T: Value, const N: usize] &'a TimeField<T, N> = TimeField<T, N>, false, Field<T, N>, shared::<T, N, _>;
    [T: Value, const N: usize] &'a TimeField<T, N> = TimeField<T, N>, true, Field<T, N>, exclusive::<T, N, _>;
    [T: Value, const N: usize] &'a mut TimeField<T, N> = TimeField<T, N>, true, Field<T, N>, exclusive::<T, N, _>;
    [T: Element, F: PerEntry<T>] &'a mut [T] = F, true, Field<T, 1>, per_entry::<T, F>;
}

/// # Safety
/// `field` may be borrowed for as long as the result is used. The other two need the same.
unsafe fn shared<T, const N: usize, F: Input<T, N>>(field: *mut F) -> Source<'static> {
    // SAFETY: the caller's promise.
    unsafe { (*field).read().erase().0.unbound() }
}

unsafe fn exclusive<T, const N: usize, F: Output<T, N>>(field: *mut F) -> Source<'static> {
    // SAFETY: the caller's promise.
    unsafe { (*field).write().erase().0.unbound() }
}

unsafe fn per_entry<T, F: PerEntry<T>>(output: *mut F) -> Source<'static> {
    // SAFETY: the caller's promise.
    unsafe { (*output).entries().erase().0.unbound() }
}

/// What `kernel::call` takes for a uniform of type `T`: the value, or a [`Variable`].
///
/// # Safety
/// Other crates are not to implement it.
#[diagnostic::on_unimplemented(
    message = "expected `{T}`, found `{Self}`",
    label = "expected a value of this type that is `Clone`, or a program's variable"
)]
pub unsafe trait Uniform<T> {
    #[doc(hidden)]
    fn get(&self, hoist: &Hoist<'_>) -> T;

    #[doc(hidden)]
    fn key(&self) -> Option<Key> {
        None
    }
}

// SAFETY: invariant 9: it is `Sync` if `T` is.
unsafe impl<T: Clone> Uniform<T> for T {
    #[inline]
    fn get(&self, _: &Hoist<'_>) -> T {
        self.clone()
    }
}

// SAFETY: invariant 9: it shares nothing but its `T`.
unsafe impl<T: Clone + 'static> Uniform<T> for Variable<T> {
    fn get(&self, hoist: &Hoist<'_>) -> T {
        let value =
            hoist.variables[self.0.index].as_ref().and_then(|value| value.downcast_ref::<T>());
        value
            .expect("a program has checked its variables, and runs each result's call first")
            .clone()
    }

    fn key(&self) -> Option<Key> {
        Some(self.0)
    }
}
