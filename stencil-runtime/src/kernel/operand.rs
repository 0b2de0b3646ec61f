//! What can be passed for a field parameter.

use std::marker::PhantomData;

use ndarray::{ArrayBase, ArrayRef, Data, DataMut, Dim, Dimension};

use crate::bounds::RANK;
use crate::element::{Element, Value};
use crate::field::{Field, RawField, RawTimeField, TimeField, View};

/// What a kernel takes for a `&Field<T, N>`: a [`Field`], the newest level of a [`TimeField`], or
/// an ndarray array or view of any strides.
///
/// For a `&Field<[T; Q], N>`, an array has either `N` axes of `[T; Q]`, or `N + 1` axes of `T` with
/// the components along the last.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read as a `Field<{T}, {N}>`",
    label = "expected a field or an ndarray array of `{T}` with {N} axes"
)]
pub trait Input<T, const N: usize> {
    #[doc(hidden)]
    fn read(&self) -> Argument<'_, T, N, false>;
}

/// What a kernel takes for a `&mut Field<T, N>`: whatever is an [`Input`] and can be written.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as a `Field<{T}, {N}>`",
    label = "expected a field or a mutable ndarray array of `{T}` with {N} axes"
)]
pub trait Output<T, const N: usize> {
    #[doc(hidden)]
    fn write(&mut self) -> Argument<'_, T, N, true>;
}

/// An [`Operand`] whose type proves invariants 2 and 4, whoever implements the traits above.
pub struct Argument<'a, T, const N: usize, const EXCLUSIVE: bool>(Source<'a>, PhantomData<T>);

impl<'a, T, const N: usize, const EXCLUSIVE: bool> Argument<'a, T, N, EXCLUSIVE> {
    #[inline]
    fn new(source: Source<'a>) -> Self {
        Self(source, PhantomData)
    }

    /// A trailing axis need not have as many entries as `T` has components; a call checks that.
    #[inline]
    fn array<A: Value, D: Dimension>(first: *const A, array: &'a ArrayRef<A, D>) -> Self {
        let (view, shape) = View::of_array(first, array, N);
        Self::new(Source::Array(view, shape))
    }

    /// Forgets the type.
    #[inline]
    pub fn erase(self) -> Operand<'a> {
        Operand(self.0)
    }
}

/// A borrowed field argument of any type and rank.
pub struct Operand<'a>(pub(crate) Source<'a>);

pub(crate) enum Source<'a> {
    Array(View, [usize; RANK]),
    Field(&'a RawField),
    Levels(&'a RawTimeField),
    LevelsMut(&'a mut RawTimeField),
}

impl<'a> Operand<'a> {
    #[inline]
    pub(crate) fn reborrow(&mut self) -> Source<'_> {
        match self.0 {
            Source::Array(view, shape) => Source::Array(view, shape),
            Source::Field(field) => Source::Field(field),
            Source::Levels(levels) => Source::Levels(levels),
            Source::LevelsMut(ref mut levels) => Source::LevelsMut(levels),
        }
    }

    /// For a `&TimeField` parameter.
    pub fn levels<T, const N: usize>(field: &'a TimeField<T, N>) -> Self {
        Self(Source::Levels(&field.raw))
    }

    /// For a `&mut TimeField` parameter.
    pub fn levels_mut<T, const N: usize>(field: &'a mut TimeField<T, N>) -> Self {
        Self(Source::LevelsMut(&mut field.raw))
    }
}

impl<T: Value, const N: usize> Input<T, N> for Field<T, N> {
    fn read(&self) -> Argument<'_, T, N, false> {
        Argument::new(Source::Field(&self.raw))
    }
}

impl<T: Value, const N: usize> Output<T, N> for Field<T, N> {
    fn write(&mut self) -> Argument<'_, T, N, true> {
        Argument::new(Source::Field(&self.raw))
    }
}

impl<T: Value, const N: usize> Input<T, N> for TimeField<T, N> {
    fn read(&self) -> Argument<'_, T, N, false> {
        self.now().read()
    }
}

impl<T: Value, const N: usize> Output<T, N> for TimeField<T, N> {
    fn write(&mut self) -> Argument<'_, T, N, true> {
        Argument::new(Source::Field(&self.raw.buffers_mut()[0]))
    }
}

impl<T: Value, const N: usize> Input<T, N> for ArrayRef<T, Dim<[usize; N]>>
where
    Dim<[usize; N]>: Dimension,
{
    fn read(&self) -> Argument<'_, T, N, false> {
        Argument::array(self.as_ptr(), self)
    }
}

impl<T: Value, const N: usize> Output<T, N> for ArrayRef<T, Dim<[usize; N]>>
where
    Dim<[usize; N]>: Dimension,
{
    fn write(&mut self) -> Argument<'_, T, N, true> {
        Argument::array(self.as_mut_ptr(), self)
    }
}

impl<T: Value, S: Data<Elem = T>, const N: usize> Input<T, N> for ArrayBase<S, Dim<[usize; N]>, T>
where
    Dim<[usize; N]>: Dimension,
{
    fn read(&self) -> Argument<'_, T, N, false> {
        Argument::array(self.as_ptr(), self)
    }
}

impl<T: Value, S: DataMut<Elem = T>, const N: usize> Output<T, N>
    for ArrayBase<S, Dim<[usize; N]>, T>
where
    Dim<[usize; N]>: Dimension,
{
    fn write(&mut self) -> Argument<'_, T, N, true> {
        Argument::array(self.as_mut_ptr(), self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, D: Dimension, const Q: usize, const N: usize> Input<[T; Q], N> for ArrayRef<T, D>
where
    Dim<[usize; N]>: Dimension<Larger = D>,
{
    fn read(&self) -> Argument<'_, [T; Q], N, false> {
        Argument::array(self.as_ptr(), self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, D: Dimension, const Q: usize, const N: usize> Output<[T; Q], N> for ArrayRef<T, D>
where
    Dim<[usize; N]>: Dimension<Larger = D>,
{
    fn write(&mut self) -> Argument<'_, [T; Q], N, true> {
        Argument::array(self.as_mut_ptr(), self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, S: Data<Elem = T>, D: Dimension, const Q: usize, const N: usize> Input<[T; Q], N>
    for ArrayBase<S, D, T>
where
    Dim<[usize; N]>: Dimension<Larger = D>,
{
    fn read(&self) -> Argument<'_, [T; Q], N, false> {
        Argument::array(self.as_ptr(), self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, S: DataMut<Elem = T>, D: Dimension, const Q: usize, const N: usize>
    Output<[T; Q], N> for ArrayBase<S, D, T>
where
    Dim<[usize; N]>: Dimension<Larger = D>,
{
    fn write(&mut self) -> Argument<'_, [T; Q], N, true> {
        Argument::array(self.as_mut_ptr(), self)
    }
}

/// A generic parameter gets no deref coercion, so pointers to arguments are arguments too.
macro_rules! through {
    (Input: $($pointer:ty),*) => {$(
        impl<T, const N: usize, A: Input<T, N> + ?Sized> Input<T, N> for $pointer {
            fn read(&self) -> Argument<'_, T, N, false> {
                (**self).read()
            }
        }
    )*};
    (Output: $($pointer:ty),*) => {$(
        impl<T, const N: usize, A: Output<T, N> + ?Sized> Output<T, N> for $pointer {
            fn write(&mut self) -> Argument<'_, T, N, true> {
                (**self).write()
            }
        }
    )*};
}

through!(Input: &A, &mut A, Box<A>, std::rc::Rc<A>, std::sync::Arc<A>);
through!(Output: &mut A, Box<A>);
