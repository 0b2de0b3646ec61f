//! Fields that remember earlier time steps.

use std::marker::PhantomData;
use std::sync::Once;
use std::{fmt, ptr};

use ndarray::{Dim, Dimension};

use super::boundary::Boundary;
use super::grid::Grid;
use super::raw::RawField;
use super::typed::Field;
use crate::element::Value;
use crate::error::{Error, Side};

const MOST_LEVELS: usize = 1024;

/// A [`Field`] with time levels: `u[t]`, `u[t - 1]` and so on in a kernel.
///
/// A call that writes `u[t + 1]` advances it by one step. All levels share one boundary and one
/// `Fixed` halo.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// #[stencil]
/// fn fibonacci(u: &mut TimeField<i64, 1>) {
///     u[t + 1] = u + u[t - 1];
/// }
///
/// let mut u = TimeField::from_fn(&Grid::new([1]), 2, |_| 1)?;
/// fibonacci::call(&mut u).steps(5).run()?;
/// assert_eq!((u.now().view()[0], u.level(1).view()[0], u.time()), (13, 8, 5));
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
pub struct TimeField<T, const N: usize> {
    pub(crate) raw: RawTimeField,
    element: PhantomData<T>,
}

impl<T: Value, const N: usize> TimeField<T, N> {
    /// A time field that knows `levels` levels, each a copy of `field`.
    ///
    /// # Errors
    /// [`Error::LevelCount`] unless `levels` is from 1 to 1024, and [`Error::Allocation`] if there
    /// is not enough memory. The other constructors fail in the same ways.
    pub fn from_field(field: Field<T, N>, levels: usize) -> Result<Self, Error> {
        Self::new(field, levels, RawField::try_clone)
    }

    /// A time field that knows `levels` levels, all zero.
    ///
    /// # Errors
    /// See [`from_field`](Self::from_field).
    pub fn zeros(grid: &Grid<N>, levels: usize) -> Result<Self, Error> {
        Self::new(Field::zeros(grid)?, levels, |_| Ok(Field::<T, N>::zeros(grid)?.raw))
    }

    /// A time field that knows `levels` levels, each holding `value(index)`.
    ///
    /// # Errors
    /// See [`from_field`](Self::from_field).
    pub fn from_fn(
        grid: &Grid<N>,
        levels: usize,
        value: impl FnMut([usize; N]) -> T,
    ) -> Result<Self, Error> {
        Self::from_field(Field::from_fn(grid, value)?, levels)
    }

    fn new(
        newest: Field<T, N>,
        levels: usize,
        older: impl Fn(&RawField) -> Result<RawField, Error>,
    ) -> Result<Self, Error> {
        if !(1..=MOST_LEVELS).contains(&levels) {
            return Err(Error::LevelCount { levels, most: MOST_LEVELS });
        }
        let mut buffers = (1..levels).map(|_| older(&newest.raw)).collect::<Result<Vec<_>, _>>()?;
        buffers.insert(0, newest.raw);
        let raw = RawTimeField { buffers, levels, time: 0, lent: None, shared: Once::new() };
        Ok(Self { raw, element: PhantomData })
    }

    /// Sets the boundary on both sides of every axis that is not periodic.
    #[must_use]
    pub fn with_boundary(mut self, boundary: Boundary<T::Scalar>) -> Self {
        for buffer in &mut self.raw.buffers {
            buffer.set_boundary(None, boundary.erased());
        }
        self.raw.lend(0);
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
        for buffer in &mut self.raw.buffers {
            buffer.set_boundary(Some((axis, side)), boundary.erased());
        }
        self.raw.lend(0);
        self
    }

    /// As [`Field::upload`], for all levels.
    ///
    /// # Errors
    /// [`Error::Device`] if the GPU is full or has failed.
    pub fn upload(&self) -> Result<(), Error> {
        self.raw.buffers().iter().try_for_each(RawField::upload)
    }

    /// The number of levels that the field knows.
    pub fn levels(&self) -> usize {
        self.raw.levels
    }

    /// The number of steps taken so far: a kernel's `t`.
    pub fn time(&self) -> usize {
        self.raw.time
    }

    /// The newest level.
    pub fn now(&self) -> &Field<T, N> {
        self.level(0)
    }

    /// The newest level, to change. A change to its halo reaches all levels.
    pub fn now_mut(&mut self) -> &mut Field<T, N> {
        self.level_mut(0)
    }

    /// The level `t - age`.
    ///
    /// # Panics
    /// If `age` is not below [`levels`](Self::levels).
    pub fn level(&self, age: usize) -> &Field<T, N> {
        // SAFETY: invariant 2, and `Field` is a transparent wrapper.
        unsafe { &*ptr::from_ref(&self.raw.known()[age]).cast() }
    }

    /// The level `t - age`, to change. A change to its halo reaches all levels.
    ///
    /// # Panics
    /// If `age` is not below [`levels`](Self::levels).
    pub fn level_mut(&mut self, age: usize) -> &mut Field<T, N> {
        // SAFETY: invariant 2, and `Field` is a transparent wrapper.
        unsafe { &mut *ptr::from_mut(self.raw.lend(age)).cast() }
    }
}

/// # Panics
/// If there is not enough memory.
impl<T: Value, const N: usize> Clone for TimeField<T, N> {
    fn clone(&self) -> Self {
        let buffers = (0..self.levels()).map(|age| self.level(age).clone().raw).collect();
        let raw = RawTimeField { buffers, lent: None, shared: Once::new(), ..self.raw };
        Self { raw, element: PhantomData }
    }
}

impl<T: Value, const N: usize> fmt::Debug for TimeField<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, levels={}, time={}", self.now(), self.levels(), self.time())
    }
}

/// A time field of any element type and rank.
pub(crate) struct RawTimeField {
    /// The known levels, newest first, and then a spare buffer if some kernel has needed one.
    buffers: Vec<RawField>,
    levels: usize,
    pub time: usize,
    /// The level whose halo the user may have changed.
    lent: Option<usize>,
    /// Complete while the other levels have the halo of the `lent` one.
    shared: Once,
}

impl RawTimeField {
    /// The known levels, newest first.
    pub fn known(&self) -> &[RawField] {
        &self.buffers()[..self.levels]
    }

    /// The known levels and the spare buffer, if there is one.
    pub fn buffers(&self) -> &[RawField] {
        if let Some(age) = self.lent {
            self.shared.call_once(|| self.share_halo_of(&self.buffers[age]));
        }
        &self.buffers
    }

    fn share_halo_of(&self, source: &RawField) {
        let others = self.buffers.iter().filter(|other| !ptr::eq(*other, source));
        // A level that was replaced by a field of another grid is reported by the next call.
        for other in others.filter(|other| other.grid == source.grid) {
            // SAFETY: invariants 1 and 3: `lend` marked every halo as out of date, and no level
            // is handed out before this has run.
            let copy = |part| unsafe { other.view.copy_from(&source.view, &part) };
            source.own(&source.with_halo()).for_each_outside(&source.interior(), copy);
        }
    }

    pub fn lend(&mut self, age: usize) -> &mut RawField {
        assert!(age < self.levels, "a time field of {} levels has no level {age}", self.levels);
        if self.lent != Some(age) {
            self.buffers_mut();
        }
        self.buffers.iter_mut().for_each(RawField::mark_stale);
        (self.lent, self.shared) = (Some(age), Once::new());
        &mut self.buffers[age]
    }

    /// As [`Self::buffers`], for a caller that leaves their `Fixed` halos alike.
    fn buffers_mut(&mut self) -> &mut [RawField] {
        self.buffers();
        self.lent = None;
        &mut self.buffers
    }

    /// Whether all levels still have one grid and one boundary.
    pub fn is_consistent(&self) -> bool {
        let newest = &self.buffers[0];
        self.buffers[1..self.levels].iter().all(|level| alike(level, newest))
    }

    /// Makes sure that there is a buffer beyond the known levels.
    pub fn reserve_spare(&mut self) -> Result<(), Error> {
        let levels = self.levels;
        let buffers = self.buffers_mut();
        if !buffers.get(levels).is_some_and(|spare| alike(spare, &buffers[0])) {
            let spare = buffers[0].blank_copy()?;
            self.buffers.truncate(levels);
            self.buffers.push(spare);
        }
        Ok(())
    }

    /// Records `steps` steps, each of which wrote its new level to the last of `ring` buffers.
    pub fn advance(&mut self, ring: usize, steps: usize) {
        self.buffers_mut()[..ring].rotate_right(steps % ring);
        self.time += steps;
    }
}

fn alike(a: &RawField, b: &RawField) -> bool {
    a.grid == b.grid && a.rules == b.rules
}
