//! What can be passed for a field parameter.

use std::marker::PhantomData;

use ndarray::{ArrayBase, ArrayRef, ArrayViewMut1, Data, DataMut, Dim, Dimension, Ix1};

use super::argument::Binding;
use crate::bounds::{LAST, RANK};
use crate::element::{Element, Value};
use crate::field::{
    Field, Points, RawField, RawGrid, RawPoints, RawTimeField, Rows, Series, TimeField, View,
};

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
    fn read(&self) -> Lent<'_, T, N, false>;
}

/// What a kernel takes for a `&mut Field<T, N>`: whatever is an [`Input`] and can be written.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as a `Field<{T}, {N}>`",
    label = "expected a field or a mutable ndarray array of `{T}` with {N} axes"
)]
pub trait Output<T, const N: usize> {
    #[doc(hidden)]
    fn write(&mut self) -> Lent<'_, T, N, true>;
}

/// What a kernel over a point list takes for a `&mut [T]`: a slice, an array, a `Vec` or a 1-D
/// ndarray array with a number for each entry, or a [`Series`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot hold a `{T}` for each entry of a list",
    label = "expected a slice, an array, a `Vec` or a `Series` of `{T}`"
)]
pub trait PerEntry<T> {
    #[doc(hidden)]
    fn entries(&mut self) -> Lent<'_, T, 1, true>;
}

/// An [`Operand`] whose type proves invariants 2 and 4, whoever implements the traits above.
pub struct Lent<'a, T, const N: usize, const EXCLUSIVE: bool>(Source<'a>, PhantomData<T>);

impl<'a, T, const N: usize, const EXCLUSIVE: bool> Lent<'a, T, N, EXCLUSIVE> {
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

    /// `rows` holds numbers of type `T`.
    pub(crate) fn rows(rows: &'a mut (dyn Rows + 'static)) -> Self
    where
        T: Element,
    {
        let mut strides = [0; RANK];
        strides[LAST] = size_of::<T>() as isize;
        let view =
            View { origin: std::ptr::null_mut(), strides, kind: T::KIND, components: 1, plane: 0 };
        Self::new(Source::Rows(rows, view, [1; RANK]))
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
    Points(&'a RawPoints),
    /// With the rows that have been reserved, as an array whose second last axis counts them.
    Rows(&'a mut (dyn Rows + 'static), View, [usize; RANK]),
    /// A program puts one of the others in its place.
    Handle(Binding),
}

impl Source<'_> {
    #[inline]
    pub fn grid(&self) -> Option<&RawGrid> {
        match self {
            Self::Field(field) => Some(&field.grid),
            Self::Levels(levels) => Some(&levels.known()[0].grid),
            Self::LevelsMut(levels) => Some(&levels.known()[0].grid),
            Self::Points(list) => Some(&list.grid),
            Self::Array(..) | Self::Rows(..) | Self::Handle(_) => None,
        }
    }

    /// # Safety
    /// The result is used no longer than `self` could have been.
    pub unsafe fn unbound(self) -> Source<'static> {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute(self) }
    }
}

impl<'a> Operand<'a> {
    #[inline]
    pub(crate) fn reborrow(&mut self) -> Source<'_> {
        match self.0 {
            Source::Array(view, shape) => Source::Array(view, shape),
            Source::Field(field) => Source::Field(field),
            Source::Levels(levels) => Source::Levels(levels),
            Source::LevelsMut(ref mut levels) => Source::LevelsMut(levels),
            Source::Points(list) => Source::Points(list),
            Source::Rows(ref mut rows, view, shape) => Source::Rows(*rows, view, shape),
            Source::Handle(binding) => Source::Handle(binding),
        }
    }

    /// For a `&Points` parameter.
    pub fn list<D, const N: usize>(list: &'a Points<D, N>) -> Self {
        Self(Source::Points(&list.raw))
    }
}

impl<T: Value, const N: usize> Input<T, N> for Field<T, N> {
    fn read(&self) -> Lent<'_, T, N, false> {
        Lent::new(Source::Field(&self.raw))
    }
}

impl<T: Value, const N: usize> Output<T, N> for Field<T, N> {
    fn write(&mut self) -> Lent<'_, T, N, true> {
        Lent::new(Source::Field(&self.raw))
    }
}

impl<T: Value, const N: usize> Input<T, N> for TimeField<T, N> {
    fn read(&self) -> Lent<'_, T, N, false> {
        Lent::new(Source::Levels(&self.raw))
    }
}

impl<T: Value, const N: usize> Output<T, N> for TimeField<T, N> {
    fn write(&mut self) -> Lent<'_, T, N, true> {
        Lent::new(Source::LevelsMut(&mut self.raw))
    }
}

impl<T: Value, const N: usize> Input<T, N> for ArrayRef<T, Dim<[usize; N]>>
where
    Dim<[usize; N]>: Dimension,
{
    fn read(&self) -> Lent<'_, T, N, false> {
        Lent::array(self.as_ptr(), self)
    }
}

impl<T: Value, const N: usize> Output<T, N> for ArrayRef<T, Dim<[usize; N]>>
where
    Dim<[usize; N]>: Dimension,
{
    fn write(&mut self) -> Lent<'_, T, N, true> {
        Lent::array(self.as_mut_ptr(), self)
    }
}

impl<T: Value, S: Data<Elem = T>, const N: usize> Input<T, N> for ArrayBase<S, Dim<[usize; N]>, T>
where
    Dim<[usize; N]>: Dimension,
{
    fn read(&self) -> Lent<'_, T, N, false> {
        Lent::array(self.as_ptr(), self)
    }
}

impl<T: Value, S: DataMut<Elem = T>, const N: usize> Output<T, N>
    for ArrayBase<S, Dim<[usize; N]>, T>
where
    Dim<[usize; N]>: Dimension,
{
    fn write(&mut self) -> Lent<'_, T, N, true> {
        Lent::array(self.as_mut_ptr(), self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, D: Dimension, const Q: usize, const N: usize> Input<[T; Q], N> for ArrayRef<T, D>
where
    Dim<[usize; N]>: Dimension<Larger = D>,
{
    fn read(&self) -> Lent<'_, [T; Q], N, false> {
        Lent::array(self.as_ptr(), self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, D: Dimension, const Q: usize, const N: usize> Output<[T; Q], N> for ArrayRef<T, D>
where
    Dim<[usize; N]>: Dimension<Larger = D>,
{
    fn write(&mut self) -> Lent<'_, [T; Q], N, true> {
        Lent::array(self.as_mut_ptr(), self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, S: Data<Elem = T>, D: Dimension, const Q: usize, const N: usize> Input<[T; Q], N>
    for ArrayBase<S, D, T>
where
    Dim<[usize; N]>: Dimension<Larger = D>,
{
    fn read(&self) -> Lent<'_, [T; Q], N, false> {
        Lent::array(self.as_ptr(), self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, S: DataMut<Elem = T>, D: Dimension, const Q: usize, const N: usize>
    Output<[T; Q], N> for ArrayBase<S, D, T>
where
    Dim<[usize; N]>: Dimension<Larger = D>,
{
    fn write(&mut self) -> Lent<'_, [T; Q], N, true> {
        Lent::array(self.as_mut_ptr(), self)
    }
}

impl<T: Element> PerEntry<T> for [T] {
    fn entries(&mut self) -> Lent<'_, T, 1, true> {
        let mut array = ArrayViewMut1::from(self);
        let (view, shape) = View::of_array(array.as_mut_ptr(), &array, 1);
        Lent::new(Source::Array(view, shape))
    }
}

impl<T: Element, const LEN: usize> PerEntry<T> for [T; LEN] {
    fn entries(&mut self) -> Lent<'_, T, 1, true> {
        self[..].entries()
    }
}

impl<T: Element> PerEntry<T> for Vec<T> {
    fn entries(&mut self) -> Lent<'_, T, 1, true> {
        self[..].entries()
    }
}

impl<T: Element, S: DataMut<Elem = T>> PerEntry<T> for ArrayBase<S, Ix1, T> {
    fn entries(&mut self) -> Lent<'_, T, 1, true> {
        Output::<T, 1>::write(self)
    }
}

impl<T: Element> PerEntry<T> for Series<T> {
    fn entries(&mut self) -> Lent<'_, T, 1, true> {
        Lent::rows(self)
    }
}

/// A generic parameter gets no deref coercion, so pointers to arguments are arguments too.
macro_rules! through {
    (Input: $($pointer:ty),*) => {$(
        impl<T, const N: usize, A: Input<T, N> + ?Sized> Input<T, N> for $pointer {
            fn read(&self) -> Lent<'_, T, N, false> {
                (**self).read()
            }
        }
    )*};
    (Output: $($pointer:ty),*) => {$(
        impl<T, const N: usize, A: Output<T, N> + ?Sized> Output<T, N> for $pointer {
            fn write(&mut self) -> Lent<'_, T, N, true> {
                (**self).write()
            }
        }
    )*};
}

through!(Input: &A, &mut A, Box<A>, std::rc::Rc<A>, std::sync::Arc<A>);
through!(Output: &mut A, Box<A>);
