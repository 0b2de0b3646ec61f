//! One vector of points, as generated code sees it.

use super::schedule::{Scale, Targets};
use crate::bounds::RANK;
use crate::element::Element;
use crate::error::Fault;
use crate::simd::Elementary;

/// The points that a [`Body`](super::Body) is at. Axes are counted as if there were four.
pub trait Cursor: Copy {
    /// A vector of any element type.
    type Reg: bytemuck::Pod;
    /// The operations on such vectors.
    type Lanes: Elementary<Reg = Self::Reg>;

    /// The operations.
    fn lanes(self) -> Self::Lanes;

    /// The elements at `offset`. If the read's extent along the last axis reaches from 0 to the
    /// offset, `reach` says how far it goes on that side, and otherwise it is 0.
    ///
    /// # Safety
    /// Invariant 5.
    unsafe fn load<T: Element, const HAS_ALL_AXES: bool>(
        self,
        port: usize,
        offset: [isize; RANK],
        reach: usize,
    ) -> Self::Reg;

    /// Asks for what a load at `offset` will need, so many `bytes` further along the row.
    fn look_ahead<T: Element>(self, port: usize, offset: [isize; RANK], bytes: usize);

    /// Only what goes to a field may go past the caches.
    ///
    /// # Safety
    /// Invariant 5.
    unsafe fn store<T: Element>(self, port: usize, value: Self::Reg, in_field: bool);

    /// The elements of `buffer` at `indices` along the axes that have one, and otherwise at
    /// `offset`. Where `reached` holds, an index outside the buffer is a fault.
    ///
    /// # Safety
    /// Invariant 5.
    unsafe fn look_up<T: Element>(
        self,
        buffer: usize,
        offset: [isize; RANK],
        indices: [Option<Self::Reg>; RANK],
        reached: Self::Reg,
        fault: Fault,
    ) -> Self::Reg;

    /// The elements of `buffer` at the scaled indices of the points at `offset`.
    ///
    /// # Safety
    /// Invariant 5.
    unsafe fn load_scaled<T: Element>(
        self,
        buffer: usize,
        offset: [isize; RANK],
        scales: [Scale; RANK],
    ) -> Self::Reg;

    /// The entries at `index` of a table, where `inside` holds.
    ///
    /// # Safety
    /// `address` is that of a table of `T` from the uniform code, which has those entries.
    unsafe fn entry<T: Element>(
        self,
        inside: Self::Reg,
        address: Self::Reg,
        index: Self::Reg,
    ) -> Self::Reg;

    /// `own`, which is also `lead` a lane further back, with `before` as the vector before `lead`.
    fn roll<T: Element, const IS_LOAD: bool>(
        self,
        before: Self::Reg,
        lead: Self::Reg,
        own: Self::Reg,
    ) -> Self::Reg;

    /// Zero, to select. The optimiser would turn `a - select(c, 0, b)` into more than it saves.
    fn zero(self) -> Self::Reg;

    /// Whether a test holds at these points. `interior` is its outcome far from all edges.
    fn test(self, test: usize, interior: Option<bool>) -> bool;

    /// Whether one of `targets` has these points.
    fn is_live(self, targets: Targets) -> bool;

    /// Whether a loop goes on, because `running` holds at some point.
    fn goes_on(self, running: Self::Reg, rounds: &mut u8) -> bool;

    /// What the uniform code put in `slot`, in each lane.
    fn uniform<T: Element>(self, slot: usize) -> Self::Reg;

    /// A uniform that is computed only once `needed` holds at some point.
    fn deferred<T: Element>(self, slot: usize, needed: Self::Reg) -> Self::Reg;

    /// The index, as `isize`, of the points `offset` further along `axis`.
    fn index(self, axis: usize, offset: isize) -> Self::Reg;

    /// Reports `fault` if `failed` holds at some point.
    fn check(self, failed: Self::Reg, fault: Fault);

    /// `value(lane)` for each point at which `reached` holds, and zero elsewhere.
    fn at_each<T: Element>(self, reached: Self::Reg, value: impl Fn(usize) -> T) -> Self::Reg;

    /// Prints `value` for each point at which `reached` holds.
    fn show<T: Element>(self, text: &str, rank: usize, reached: Self::Reg, value: Self::Reg);
}
