//! What the runtime hands to a kernel's loops.

use std::array;

use super::schedule::Targets;
use crate::bounds::{Bounds, RANK, distance};
use crate::error::Fault;
use crate::field::RawPoints;
use crate::simd::Available;

/// How four nested loops, each counting up by one, visit points. Vectors run along the innermost.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Walk {
    /// The axis that each loop moves along.
    pub axes: [usize; RANK],
    /// For each axis: its loop, the index at count 0, and the distance between points.
    pub loops: [usize; RANK],
    pub first: [isize; RANK],
    pub steps: [isize; RANK],
    /// For each axis, its length if it is periodic and otherwise 0.
    pub periods: [isize; RANK],
    /// Whether the loops' counts are simply the indices.
    pub dense: bool,
}

impl Walk {
    pub const IN_ORDER: [usize; RANK] = [0, 1, 2, 3];

    /// The walk whose counts are the indices.
    #[inline]
    pub fn dense(periods: [isize; RANK]) -> Self {
        let (axes, loops) = (Self::IN_ORDER, Self::IN_ORDER);
        Self { axes, loops, first: [0; RANK], steps: [1; RANK], periods, dense: true }
    }

    pub fn new(
        axes: [usize; RANK],
        first: [isize; RANK],
        steps: [isize; RANK],
        periods: [isize; RANK],
    ) -> Self {
        let mut loops = axes;
        for (level, axis) in axes.into_iter().enumerate() {
            loops[axis] = level;
        }
        Self { axes, loops, first, steps, periods, dense: false }
    }

    #[inline]
    pub fn point(&self, counts: [isize; RANK]) -> [isize; RANK] {
        array::from_fn(|axis| self.first[axis] + self.steps[axis] * counts[self.loops[axis]])
    }
}

/// Where a buffer's elements are, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stream {
    /// The address at which all loops count 0.
    pub origin: *mut u8,
    /// For a move of one in each loop.
    pub advances: [isize; RANK],
    /// For an offset of one along each axis.
    pub strides: [isize; RANK],
    /// The lowest and the highest address of an element, which debug builds check.
    pub limits: [usize; 2],
}

impl Stream {
    /// For a buffer that has no memory yet.
    pub const NONE: Self = Self::dense(std::ptr::null_mut(), [0; RANK]);

    /// As the dense walk sees it.
    #[inline]
    pub const fn dense(origin: *mut u8, strides: [isize; RANK]) -> Self {
        Self { origin, advances: strides, strides, limits: [0, usize::MAX] }
    }

    /// A number for each entry of a list. It advances with an entry's slot, its place in the list,
    /// and its number in the tile.
    pub fn per_entry(origin: *mut u8, [slot, place, number]: [isize; 3]) -> Self {
        Self { advances: [slot, place, number, 0], ..Self::dense(origin, [0; RANK]) }
    }

    /// The address of `index`, for a stream that is [`dense`](Self::dense).
    #[inline]
    pub fn address(&self, index: [isize; RANK]) -> *mut u8 {
        self.origin.wrapping_offset(distance(index, self.strides))
    }

    /// The address at the start of a row.
    #[inline(always)]
    pub fn row(&self, [w, z, y, _]: [isize; RANK], dense: bool) -> *mut u8 {
        let advances = if dense { &self.strides } else { &self.advances };
        self.origin.wrapping_offset(w * advances[0] + z * advances[1] + y * advances[2])
    }

    /// The same, with debug builds checking that only `cells` are used.
    #[inline]
    pub fn limited_to(mut self, cells: impl FnOnce() -> Bounds) -> Self {
        if cfg!(debug_assertions) {
            let Bounds { start, end } = cells();
            self.limits = [1, -1].map(|sign| {
                let rising = |axis: usize| self.strides[axis].signum() == sign;
                let corner = |axis: usize| if rising(axis) { start[axis] } else { end[axis] - 1 };
                self.address(array::from_fn(corner)).addr()
            });
        }
        self
    }

    /// A dense stream as another walk sees it.
    #[inline]
    pub fn along(&self, walk: &Walk) -> Self {
        let advances = walk.axes.map(|axis| self.strides[axis].wrapping_mul(walk.steps[axis]));
        Self { origin: self.address(walk.first), advances, ..*self }
    }
}

// SAFETY: a stream is only an address; invariants 4 to 7 govern each use of it.
unsafe impl Sync for Stream {}

/// The rare things that a kernel asks of the step that it is in.
pub(crate) trait Step {
    /// A deferred uniform, if it has been computed.
    fn ready(&self, slot: usize) -> Option<u64>;
    /// A deferred uniform, which some point needs.
    fn force(&self, slot: usize) -> u64;
    fn fault(&self, fault: Fault, point: [isize; RANK]);
    /// Whether a fault is known that comes no later than one at `point` would.
    fn has_failed(&self, point: [isize; RANK]) -> bool;
}

/// One box of one stage, in which each of its tests has one outcome.
#[derive(Clone, Copy)]
pub(crate) struct Tile<'a> {
    /// In the loops' counts.
    pub bounds: Bounds,
    pub walk: &'a Walk,
    /// Each buffer as the walk sees it.
    pub streams: &'a [Stream],
    /// Each buffer as the dense walk sees it, for lookups.
    pub homes: &'a [Stream],
    /// The cells of each buffer in which a lookup may land, if the kernel has any.
    pub cells: &'a [Bounds],
    /// A bit for each test that holds.
    pub outcomes: u64,
    /// The targets that have these points. All bits are set if all that the stage serves do.
    pub live: Targets,
    /// For a kernel over a list: the list, and the slots to run.
    pub entries: Option<(&'a RawPoints, &'a [u32])>,
    /// Whether the call has only one column to sweep at a time.
    pub is_lone: bool,
    pub uniforms: &'a [u64],
    pub step: &'a dyn Step,
    pub isa: Available,
    /// Whether the call's fields are too large for the caches.
    pub is_large: bool,
    /// Whether they come from memory just now, since no earlier stage or step has left them in cache.
    pub is_far: bool,
    /// Whether to store past the caches.
    pub streaming: bool,
}
