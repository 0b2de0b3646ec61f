//! Which points a call covers.

use std::array;
use std::ops::Range;

use ndarray::{Dim, Dimension, SliceInfo, SliceInfoElem};

use crate::bounds::{Bounds, RANK};
use crate::error::Error;
use crate::kernel::KernelInfo;

/// A part of a grid, for [`Call::over`](crate::Call::over): ndarray's `s![..]`, or an array with a
/// range for each axis.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not select points of a grid with {N} axes",
    label = "expected `s![..]` or an array of ranges, with {N} entries"
)]
pub trait Selection<const N: usize> {
    /// What is selected along each axis.
    fn along_each_axis(self) -> [SliceInfoElem; N];
}

impl<const N: usize, Out: Dimension> Selection<N>
    for SliceInfo<[SliceInfoElem; N], Dim<[usize; N]>, Out>
where
    Dim<[usize; N]>: Dimension,
{
    fn along_each_axis(self) -> [SliceInfoElem; N] {
        *self
    }
}

impl<const N: usize> Selection<N> for [Range<usize>; N] {
    fn along_each_axis(self) -> [SliceInfoElem; N] {
        // An index too great for `isize` must stay out of range, and not count from the end.
        let signed = |index: usize| isize::try_from(index).unwrap_or(isize::MAX);
        self.map(|range| (signed(range.start)..signed(range.end)).into())
    }
}

/// What the user asked a call to cover.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cover {
    pub over: Option<[SliceInfoElem; RANK]>,
    pub inner: bool,
}

/// Along each axis, `counts` points from `first` on, `steps` apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Coverage {
    pub first: [isize; RANK],
    pub steps: [isize; RANK],
    pub counts: [usize; RANK],
}

impl Cover {
    #[inline]
    pub fn is_whole(&self) -> bool {
        self.over.is_none() && !self.inner
    }

    pub fn has_step(&self) -> bool {
        let has_step = |slice: &SliceInfoElem| matches!(slice, SliceInfoElem::Slice { step, .. } if step.unsigned_abs() > 1);
        self.over.iter().flatten().any(has_step)
    }

    /// The points that this means for `argument`, which has `shape`.
    pub fn resolve(
        &self,
        info: &KernelInfo,
        halo: &[[usize; 2]; RANK],
        argument: &'static str,
        shape: [usize; RANK],
    ) -> Result<Coverage, Error> {
        let mut coverage = Coverage { first: [0; RANK], steps: [1; RANK], counts: shape };
        if self.is_whole() {
            return Ok(coverage);
        }
        for (own, axis) in (RANK - info.rank..RANK).enumerate() {
            let len = shape[axis];
            let slice = self.over.map_or((..).into(), |over| over[axis]);
            let (mut range, step) =
                points(slice, len as isize).ok_or_else(|| Error::RangeOutside {
                    kernel: info.name,
                    argument,
                    axis: own,
                    range: slice.to_string(),
                    len,
                })?;
            if self.inner {
                let [low, high] = halo[axis];
                let skipped = low.saturating_sub(range.start).next_multiple_of(step);
                range = range.start + skipped..range.end.min(len.saturating_sub(high));
            }
            coverage.counts[axis] = range.len().div_ceil(step);
            coverage.first[axis] = range.start.min(len) as isize;
            coverage.steps[axis] = if coverage.counts[axis] > 1 { step as isize } else { 1 };
        }
        Ok(coverage)
    }
}

/// The points that ndarray would select, as a rising range and a step. `None` where it would panic.
fn points(slice: SliceInfoElem, len: isize) -> Option<(Range<usize>, usize)> {
    let place = |index: isize| {
        let index = if index < 0 { index + len } else { index };
        (0..=len).contains(&index).then_some(index as usize)
    };
    match slice {
        SliceInfoElem::Index(index) => {
            place(index).filter(|&at| at < len as usize).map(|at| (at..at + 1, 1))
        }
        SliceInfoElem::Slice { start, end, step } if step != 0 => {
            let (range, size) = (place(start)?..place(end.unwrap_or(len))?, step.unsigned_abs());
            let skipped = if step < 0 { range.len().saturating_sub(1) % size } else { 0 };
            Some((range.start + skipped..range.end, size))
        }
        _ => None,
    }
}

impl Coverage {
    pub fn of(bounds: &Bounds) -> Self {
        Self { first: bounds.start, steps: [1; RANK], counts: bounds.shape() }
    }

    pub fn is_empty(&self) -> bool {
        self.counts.contains(&0)
    }

    pub fn is_dense(&self) -> bool {
        self.steps == [1; RANK]
    }

    /// Shrinks a box along `axes` until its sides pass through points that are not skipped.
    #[inline]
    pub fn trim(&self, mut bounds: Bounds, axes: [bool; RANK]) -> Bounds {
        for axis in (0..RANK).filter(|&axis| self.steps[axis] > 1 && axes[axis]) {
            let (first, step) = (self.first[axis], self.steps[axis]);
            bounds.start[axis] += (first - bounds.start[axis]).rem_euclid(step);
            bounds.end[axis] -= (bounds.end[axis] - 1 - first).rem_euclid(step);
        }
        bounds
    }

    /// The numbers of the points in a box, along each axis.
    pub fn counts_in(&self, bounds: &Bounds) -> Bounds {
        let count = |indices: [isize; RANK]| {
            array::from_fn(|axis| -(self.first[axis] - indices[axis]).div_euclid(self.steps[axis]))
        };
        Bounds { start: count(bounds.start), end: count(bounds.end) }
    }

    /// The tile of the points in a box: each also stands for those that are skipped after it.
    pub fn tile(&self, bounds: &Bounds) -> Bounds {
        let index = |counts: [isize; RANK]| {
            array::from_fn(|axis| self.first[axis] + self.steps[axis] * counts[axis])
        };
        let Bounds { start, end } = self.counts_in(bounds);
        Bounds { start: index(start), end: index(end) }
    }

    /// The least box around the points.
    pub fn hull(&self) -> Bounds {
        let reach = |axis: usize| ((self.counts[axis] as isize - 1) * self.steps[axis] + 1).max(0);
        Bounds { start: self.first, end: array::from_fn(|axis| self.first[axis] + reach(axis)) }
    }
}
