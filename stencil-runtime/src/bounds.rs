//! Boxes of points.
//!
//! Inside the runtime everything has [`RANK`] axes. A grid of fewer gets leading axes of length 1.

use std::array;
use std::ops::Range;

/// The most axes that a grid can have.
pub(crate) const RANK: usize = 4;
/// The contiguous axis of a field.
pub(crate) const LAST: usize = RANK - 1;

/// Puts `filler` in front of `values` until there is one for each axis.
#[inline]
pub(crate) fn padded<T: Copy>(values: &[T], filler: T) -> [T; RANK] {
    let missing = RANK - values.len();
    array::from_fn(|axis| axis.checked_sub(missing).map_or(filler, |own| values[own]))
}

/// The last `N` of `values`: the inverse of [`padded`].
#[inline]
pub(crate) fn unpadded<T: Copy, const N: usize>(values: [T; RANK]) -> [T; N] {
    array::from_fn(|axis| values[RANK - N + axis])
}

/// The bytes from index 0 to `index`. It wraps, since unused strides are arbitrary.
#[inline]
pub(crate) fn distance(index: [isize; RANK], strides: [isize; RANK]) -> isize {
    (0..RANK).map(|axis| index[axis].wrapping_mul(strides[axis])).fold(0, isize::wrapping_add)
}

/// Values for a field's own axes, put at those of a kernel that it does not lack.
#[inline]
pub(crate) fn spread_out<T: Copy>(own: [T; RANK], lacks: [bool; RANK], filler: T) -> [T; RANK] {
    let mut values = [filler; RANK];
    for (axis, value) in (0..RANK).rev().filter(|&axis| !lacks[axis]).zip(own.into_iter().rev()) {
        values[axis] = value;
    }
    values
}

/// The inverse of [`spread_out`].
#[inline]
pub(crate) fn gathered<T: Copy>(values: [T; RANK], lacks: [bool; RANK], filler: T) -> [T; RANK] {
    let mut own = [filler; RANK];
    for (axis, value) in (0..RANK).rev().filter(|&axis| !lacks[axis]).zip(own.iter_mut().rev()) {
        *value = values[axis];
    }
    own
}

/// Lengths as `2 x 3`.
pub(crate) fn product(factors: &[usize]) -> String {
    factors.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ")
}

/// The points from `start` up to, and not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Bounds {
    pub start: [isize; RANK],
    pub end: [isize; RANK],
}

impl Bounds {
    pub const EMPTY: Self = Self { start: [0; RANK], end: [0; RANK] };

    pub fn of_point(point: [isize; RANK]) -> Self {
        Self { start: point, end: point.map(|index| index + 1) }
    }

    pub fn of_shape(shape: [usize; RANK]) -> Self {
        Self { start: [0; RANK], end: shape.map(|len| len as isize) }
    }

    #[inline]
    pub fn range(&self, axis: usize) -> Range<isize> {
        self.start[axis]..self.end[axis]
    }

    #[inline]
    pub fn len(&self, axis: usize) -> usize {
        self.range(axis).len()
    }

    #[inline]
    pub fn shape(&self) -> [usize; RANK] {
        array::from_fn(|axis| self.len(axis))
    }

    pub fn volume(&self) -> usize {
        self.shape().into_iter().fold(1, usize::saturating_mul)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        (0..RANK).any(|axis| self.start[axis] >= self.end[axis])
    }

    /// The same box, but for its range along one axis.
    #[inline]
    pub fn with(self, axis: usize, range: Range<isize>) -> Self {
        // Storing one number would stall the next load of them all.
        Self {
            start: array::from_fn(|own| if own == axis { range.start } else { self.start[own] }),
            end: array::from_fn(|own| if own == axis { range.end } else { self.end[own] }),
        }
    }

    /// The same box, but with the ranges of `other` along some axes.
    #[inline]
    pub fn with_all(&self, axes: [bool; RANK], other: &Self) -> Self {
        let pick = |own: [isize; RANK], other: [isize; RANK]| {
            array::from_fn(|axis| if axes[axis] { other[axis] } else { own[axis] })
        };
        Self { start: pick(self.start, other.start), end: pick(self.end, other.end) }
    }

    #[inline]
    pub fn intersection(&self, other: &Self) -> Self {
        Self {
            start: array::from_fn(|axis| self.start[axis].max(other.start[axis])),
            end: array::from_fn(|axis| self.end[axis].min(other.end[axis])),
        }
    }

    /// The least box that holds both.
    #[inline]
    pub fn hull(&self, other: &Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { *other } else { *self };
        }
        Self {
            start: array::from_fn(|axis| self.start[axis].min(other.start[axis])),
            end: array::from_fn(|axis| self.end[axis].max(other.end[axis])),
        }
    }

    #[inline]
    pub fn moved(&self, by: [isize; RANK]) -> Self {
        self.widened(&by.map(|distance| [distance; 2]))
    }

    /// What its points reach with offsets from the least to the greatest of `extent`.
    #[inline]
    pub fn widened(&self, extent: &[[isize; 2]; RANK]) -> Self {
        Self {
            start: array::from_fn(|axis| self.start[axis] + extent[axis][0]),
            end: array::from_fn(|axis| self.end[axis] + extent[axis][1]),
        }
    }

    /// Only its first points along some axes.
    #[inline]
    pub fn flattened(&self, axes: [bool; RANK]) -> Self {
        let end = |axis: usize| self.end[axis].min(self.start[axis] + 1);
        Self {
            start: self.start,
            end: array::from_fn(|axis| if axes[axis] { end(axis) } else { self.end[axis] }),
        }
    }

    /// By the own axes of a field that lacks some.
    #[inline]
    pub fn without(&self, lacks: [bool; RANK]) -> Self {
        let end = isize::from(!self.is_empty());
        Self { start: gathered(self.start, lacks, 0), end: gathered(self.end, lacks, end) }
    }

    /// The inverse of [`Self::without`], with one point along the axes that are lacked.
    #[inline]
    pub fn spread_out(&self, lacks: [bool; RANK]) -> Self {
        Self { start: spread_out(self.start, lacks, 0), end: spread_out(self.end, lacks, 1) }
    }

    /// By loop, if those move along these axes.
    #[inline]
    pub fn permuted(&self, axes: [usize; RANK]) -> Self {
        Self { start: axes.map(|axis| self.start[axis]), end: axes.map(|axis| self.end[axis]) }
    }

    #[inline]
    pub fn has(&self, point: [isize; RANK]) -> bool {
        (0..RANK).all(|axis| self.range(axis).contains(&point[axis]))
    }

    #[inline]
    pub fn contains(&self, other: &Self) -> bool {
        other.is_empty() || self.intersection(other) == *other
    }

    /// Disjoint boxes with its points that are in none of `holes`.
    pub fn outside<'a>(&self, holes: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let mut parts = Vec::from_iter((!self.is_empty()).then_some(*self));
        for hole in holes {
            for part in std::mem::take(&mut parts) {
                match part.intersection(hole).is_empty() {
                    true => parts.push(part),
                    false => part.for_each_outside(hole, |rest| parts.push(rest)),
                }
            }
        }
        parts
    }

    /// Visits its parts, moved into the first period along each axis that has one.
    #[inline]
    pub fn for_each_wrapped(&self, periods: [isize; RANK], visit: &mut dyn FnMut(&Self)) {
        let crosses = |&axis: &usize| {
            periods[axis] > 0 && (self.start[axis] < 0 || self.end[axis] > periods[axis])
        };
        let Some(axis) = (0..RANK).find(crosses) else { return visit(self) };
        let (period, start) = (periods[axis], self.start[axis].rem_euclid(periods[axis]));
        let end = start + (self.len(axis) as isize).min(period);
        for range in
            [start..end.min(period), 0..end - period].into_iter().filter(|own| !own.is_empty())
        {
            self.with(axis, range).for_each_wrapped(periods, visit);
        }
    }

    /// Visits disjoint boxes that together hold the points of `self` that are not in `hole`.
    pub fn for_each_outside(&self, hole: &Self, mut visit: impl FnMut(Self)) {
        let mut rest = *self;
        for axis in 0..RANK {
            if rest.is_empty() {
                return;
            }
            let Range { start, end } = rest.range(axis);
            let from = hole.start[axis].clamp(start, end);
            let to = hole.end[axis].clamp(from, end);
            for slab in [start..from, to..end] {
                if !slab.is_empty() {
                    visit(rest.with(axis, slab));
                }
            }
            rest = rest.with(axis, from..to);
        }
    }
}
