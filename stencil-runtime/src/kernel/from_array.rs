//! Fields from the arrays that a kernel would take in their place.

use ndarray::{ArrayRef, Dimension};

use super::operand::Input;
use crate::element::Value;
use crate::error::Error;
use crate::field::{Field, Grid, TimeField, View};

impl<T: Value, const N: usize> Field<T, N> {
    /// A field whose interior is a copy of `array`. Components come from a trailing axis, or from
    /// elements that are arrays.
    ///
    /// # Errors
    /// [`Error::ArrayShape`] if the shapes differ, and [`Error::Allocation`] if there is not
    /// enough memory.
    pub fn from_array<A: Value, D: Dimension>(
        grid: &Grid<N>,
        array: &ArrayRef<A, D>,
    ) -> Result<Self, Error>
    where
        ArrayRef<A, D>: Input<T, N>,
    {
        let wanted = grid.shape().into_iter().chain([T::COMPONENTS]).take(array.ndim());
        if !wanted.clone().eq(array.shape().iter().copied()) {
            return Err(Error::ArrayShape { array: array.shape().into(), grid: wanted.collect() });
        }
        let mut field = Self::zeros(grid)?;
        field.raw.begin_filling();
        let (source, _) = View::of_array(array.as_ptr(), array, N);
        // SAFETY: invariants 1 and 2: an `Input` has the kind of `T`, and the shapes agree.
        unsafe { field.raw.view.copy_from(&source, &field.raw.own(&field.raw.interior())) };
        Ok(field)
    }
}

impl<T: Value, const N: usize> TimeField<T, N> {
    /// A time field that knows `levels` levels, each a copy of `array`.
    ///
    /// # Errors
    /// See [`from_field`](Self::from_field) and [`Field::from_array`].
    pub fn from_array<A: Value, D: Dimension>(
        grid: &Grid<N>,
        levels: usize,
        array: &ArrayRef<A, D>,
    ) -> Result<Self, Error>
    where
        ArrayRef<A, D>: Input<T, N>,
    {
        Self::from_field(Field::from_array(grid, array)?, levels)
    }
}
