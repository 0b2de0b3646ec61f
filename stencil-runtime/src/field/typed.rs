//! The field that users see.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{Array, ArrayView, ArrayViewMut, Dim, Dimension, RawArrayViewMut, ShapeBuilder};

use super::boundary::Boundary;
use super::grid::Grid;
use super::raw::RawField;
use super::view::View;
use crate::bounds::{Bounds, unpadded};
use crate::element::{Primitive, Value};
use crate::error::{Error, Side};

/// A value of type `T` at each point of a [`Grid`] of `N` axes, and in its halo.
///
/// Rows are aligned and padded for speed; [`view`](Self::view) shows the values as an ndarray
/// array without copying them.
///
/// A `Field<[T; Q], N>` has `Q` components at each point, stored as one plane each. Its views have
/// a trailing axis of length `Q`, and its boundaries apply to every component.
///
/// On a GPU it stays there from call to call. Whatever reads or changes it here first brings it back,
/// and panics if the GPU has failed.
///
/// On a [split](Grid::split) grid, constructors and setters fill only this rank's [`part`](Self::part).
/// A view of the whole first brings all of it to every rank. Such a view, and any change, panics unless
/// all ranks ask for it together. Of a change, each rank keeps that to its own part.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// let grid = Grid::new([2, 3]).halo(1);
/// let mut u = Field::from_fn(&grid, |[y, x]| (10 * y + x) as f64)?;
/// u.view_mut()[[0, 0]] = -1.0;
/// assert_eq!(u.view(), ndarray::arr2(&[[-1.0, 1.0, 2.0], [10.0, 11.0, 12.0]]));
/// assert_eq!(u.view_with_halo().shape(), [4, 5]);
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
#[repr(transparent)]
pub struct Field<T, const N: usize> {
    pub(crate) raw: RawField,
    element: PhantomData<T>,
}

impl<T: Value, const N: usize> Field<T, N> {
    /// A field of zeros, or of `false`.
    ///
    /// # Errors
    /// [`Error::Allocation`] if there is not enough memory, and [`Error::Device`] if the grid is on a
    /// GPU that cannot be used or is full. The other constructors fail in the same ways.
    pub fn zeros(grid: &Grid<N>) -> Result<Self, Error> {
        let raw = RawField::zeros(grid.0, T::Scalar::KIND, T::COMPONENTS)?;
        Ok(Self { raw, element: PhantomData })
    }

    /// A field whose interior holds `value(index)`, called in row-major order.
    ///
    /// # Errors
    /// [`Error::Allocation`] if there is not enough memory.
    pub fn from_fn(grid: &Grid<N>, value: impl FnMut([usize; N]) -> T) -> Result<Self, Error> {
        let mut field = Self::zeros(grid)?;
        field.set_interior(value);
        Ok(field)
    }

    /// The grid that the field lives on.
    pub fn grid(&self) -> Grid<N> {
        Grid(self.raw.grid)
    }

    /// The number of points along each axis, without the halo.
    pub fn shape(&self) -> [usize; N] {
        self.grid().shape()
    }

    /// Sets the boundary on both sides of every axis that is not periodic.
    #[must_use]
    pub fn with_boundary(mut self, boundary: Boundary<T::Scalar>) -> Self {
        self.raw.set_boundary(None, boundary.erased());
        self
    }

    /// Sets the boundary on one side of one axis.
    ///
    /// # Panics
    /// If `axis` is not below `N`.
    #[must_use]
    pub fn with_boundary_at(
        mut self,
        axis: usize,
        side: Side,
        boundary: Boundary<T::Scalar>,
    ) -> Self {
        self.raw.set_boundary(Some((axis, side)), boundary.erased());
        self
    }

    /// If its grid is on a GPU, copies what has changed here to there now, and not in the next call.
    ///
    /// # Errors
    /// [`Error::Device`] if the GPU is full or has failed.
    pub fn upload(&self) -> Result<(), Error> {
        self.raw.upload()
    }

    /// Sets each interior cell to `value(index)`, called in row-major order.
    pub fn set_interior(&mut self, mut value: impl FnMut([usize; N]) -> T) {
        self.raw.begin_filling();
        self.fill(self.raw.interior(), |index| value(index.map(|i| i as usize)));
    }

    /// Sets each `Fixed` halo cell to `value(index)`, where the low halo has negative indices.
    pub fn set_halo(&mut self, mut value: impl FnMut([isize; N]) -> T) {
        let (all, interior) = (self.raw.with_halo(), self.raw.interior());
        self.raw.begin_filling();
        all.for_each_outside(&interior, |part| self.fill(part, &mut value));
    }

    fn fill(&mut self, bounds: Bounds, mut value: impl FnMut([isize; N]) -> T) {
        let bounds = self.raw.own(&bounds);
        if bounds.is_empty() {
            return;
        }
        for w in bounds.range(0) {
            for z in bounds.range(1) {
                for y in bounds.range(2) {
                    for index in bounds.range(3).map(|x| [w, z, y, x]) {
                        let value = value(unpadded(index));
                        for (q, &scalar) in value.scalars().iter().enumerate() {
                            let cell =
                                self.raw.view.component(q).address(index).cast::<T::Scalar>();
                            // SAFETY: invariants 1 and 2; both callers pass cells of the field.
                            unsafe { cell.write(scalar) }
                        }
                    }
                }
            }
        }
    }
}

impl<T: Value, const N: usize> Field<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// The interior.
    pub fn view(&self) -> ArrayView<'_, T::Scalar, T::Axes<Dim<[usize; N]>>> {
        self.raw.make_whole();
        // SAFETY: invariants 1 to 3: nothing writes the interior while `self` is borrowed.
        unsafe { self.cells(0, self.raw.interior()).deref_into_view() }
    }

    /// The interior, to change. The halo follows by itself.
    pub fn view_mut(&mut self) -> ArrayViewMut<'_, T::Scalar, T::Axes<Dim<[usize; N]>>> {
        self.raw.make_whole();
        self.raw.begin_change();
        // SAFETY: invariants 1 and 2, and the borrow is exclusive.
        unsafe { self.cells(0, self.raw.interior()).deref_into_view_mut() }
    }

    /// The interior and the halo. Index 0 is the outermost halo cell.
    pub fn view_with_halo(&self) -> ArrayView<'_, T::Scalar, T::Axes<Dim<[usize; N]>>> {
        self.raw.refresh();
        self.raw.make_whole();
        // SAFETY: invariants 1 to 3: a fresh halo is not written while `self` is borrowed.
        unsafe { self.cells(0, self.raw.with_halo()).deref_into_view() }
    }

    /// The interior and the halo, to change. Only halo cells that are `Fixed` keep a change.
    pub fn view_with_halo_mut(&mut self) -> ArrayViewMut<'_, T::Scalar, T::Axes<Dim<[usize; N]>>> {
        self.raw.refresh();
        self.raw.make_whole();
        self.raw.begin_change();
        // SAFETY: invariants 1 and 2, and the borrow is exclusive.
        unsafe { self.cells(0, self.raw.with_halo()).deref_into_view_mut() }
    }

    /// The interior of component `q`.
    ///
    /// # Panics
    /// If the field has no component `q`.
    pub fn component(&self, q: usize) -> ArrayView<'_, T::Scalar, Dim<[usize; N]>> {
        self.raw.make_whole();
        // SAFETY: invariants 1 to 3: nothing writes the interior while `self` is borrowed.
        unsafe { self.cells(q, self.raw.interior()).deref_into_view() }
    }

    /// The interior of component `q`, to change. The halo follows by itself.
    ///
    /// # Panics
    /// If the field has no component `q`.
    pub fn component_mut(&mut self, q: usize) -> ArrayViewMut<'_, T::Scalar, Dim<[usize; N]>> {
        self.raw.make_whole();
        self.raw.begin_change();
        // SAFETY: invariants 1 and 2, and the borrow is exclusive.
        unsafe { self.cells(q, self.raw.interior()).deref_into_view_mut() }
    }

    /// This rank's [part](Grid::part) of the interior. Index 0 is its first cell.
    pub fn part(&self) -> ArrayView<'_, T::Scalar, T::Axes<Dim<[usize; N]>>> {
        // SAFETY: invariants 1 to 3 and 15: nothing writes its own part while `self` is borrowed.
        unsafe { self.cells(0, self.raw.own(&self.raw.interior())).deref_into_view() }
    }

    /// The same, to change. All ranks call this together.
    pub fn part_mut(&mut self) -> ArrayViewMut<'_, T::Scalar, T::Axes<Dim<[usize; N]>>> {
        self.raw.begin_change();
        // SAFETY: invariants 1 and 2, and the borrow is exclusive.
        unsafe { self.cells(0, self.raw.own(&self.raw.interior())).deref_into_view_mut() }
    }

    /// A copy of the whole interior on the rank `root`, and `None` on the others. All call this together.
    ///
    /// # Errors
    /// [`Error::Ranks`] if there is no such rank, or if some rank does not take part.
    #[allow(clippy::type_complexity, reason = "it is the type of a view")]
    pub fn gather(
        &self,
        root: usize,
    ) -> Result<Option<Array<T::Scalar, T::Axes<Dim<[usize; N]>>>>, Error> {
        let ranks = self.raw.grid.ranks;
        if root >= ranks.size() {
            let problem =
                format!("cannot gather on rank {root}, since there are {} rank(s)", ranks.size());
            return Err(Error::Ranks { problem });
        }
        let shape = self.cells::<T::Axes<Dim<[usize; N]>>>(0, self.raw.interior()).raw_dim();
        let mut array =
            (ranks.rank() == root).then(|| Array::from_elem(shape, T::Scalar::default()));
        let target = array.as_mut().map(|own| View::of_array(own.as_mut_ptr(), own, N).0);
        // SAFETY: the array has the field's shape and type.
        unsafe { self.raw.gather(root, target.as_ref()) }.map(|()| array)
    }

    /// Component `q` if `D` has `N` axes, and all components from `q` on if it has one more.
    fn cells<D: Dimension>(&self, q: usize, bounds: Bounds) -> RawArrayViewMut<T::Scalar, D> {
        assert!(q < T::COMPONENTS, "a field of {} components has no component {q}", T::COMPONENTS);
        let dim = |points, components| {
            let mut dim = D::default();
            let values = unpadded::<_, N>(points).into_iter().chain([components]);
            dim.slice_mut().iter_mut().zip(values).for_each(|(entry, value)| *entry = value);
            dim
        };
        self.raw.to_host(false);
        let view = self.raw.view.component(q);
        let in_elements = |bytes: isize| bytes as usize / size_of::<T::Scalar>();
        let strides = dim(view.strides.map(in_elements), in_elements(view.plane));
        let shape = dim(bounds.shape(), T::COMPONENTS - q).strides(strides);
        // An empty part may start at the end of the grid.
        let first = if bounds.is_empty() { self.raw.with_halo().start } else { bounds.start };
        // SAFETY: invariant 1; the layout leaves room for an empty axis as for one of length 1.
        unsafe { RawArrayViewMut::from_shape_ptr(shape, view.address(first).cast()) }
    }
}

/// # Panics
/// If there is not enough memory.
impl<T: Value, const N: usize> Clone for Field<T, N> {
    fn clone(&self) -> Self {
        let raw = self.raw.try_clone().unwrap_or_else(|error| panic!("{error}"));
        Self { raw, element: PhantomData }
    }
}

impl<T: Value, const N: usize> fmt::Debug for Field<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, halo={:?}", self.part(), self.grid().halo_widths())?;
        self.raw.grid.partition().map_or(Ok(()), |_| write!(f, ", part={:?}", self.grid().part()))
    }
}
