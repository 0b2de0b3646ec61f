//! What the runtime hands to a kernel's loops.

use crate::bounds::{Bounds, RANK};
use crate::error::Fault;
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
    #[inline]
    pub fn point(&self, counts: [isize; RANK]) -> [isize; RANK] {
        std::array::from_fn(|axis| self.first[axis] + self.steps[axis] * counts[self.loops[axis]])
    }
}

/// Where a field's elements are, in bytes. Along the innermost loop they follow each other.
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

// SAFETY: a stream is only an address; invariants 4 to 7 govern each use of it.
unsafe impl Sync for Stream {}

/// The rare things that a kernel asks of the step that it is in.
pub(crate) trait Step {
    /// A deferred uniform, if it has been computed.
    fn ready(&self, slot: usize) -> Option<u64>;
    /// A deferred uniform, which some point needs.
    fn force(&self, slot: usize) -> u64;
    fn fault(&self, fault: Fault, point: [isize; RANK]);
}

/// One box of one step.
#[derive(Clone, Copy)]
pub(crate) struct Tile<'a> {
    /// In the loops' counts.
    pub bounds: Bounds,
    pub walk: &'a Walk,
    /// One for each of the kernel's `FieldInfo`s.
    pub streams: &'a [Stream],
    pub uniforms: &'a [u64],
    pub step: &'a dyn Step,
    pub isa: Available,
    /// Whether to store past the caches.
    pub streaming: bool,
}
