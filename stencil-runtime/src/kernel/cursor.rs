//! One vector of points, as generated code sees it.

use std::ptr;

use bytemuck::Zeroable;

use super::hoist::recorded;
use super::tile::{Stream, Tile, Walk};
use crate::bounds::{LAST, RANK};
use crate::element::Element;
use crate::error::Fault;
use crate::simd::{Isa, Lanes, Methods, inlined, low_bits};

/// The points that a [`Pass`](super::Pass) is at. Axes are counted as if there were four.
pub trait Cursor: Copy {
    /// A vector of any element type.
    type Reg: bytemuck::Pod;
    /// The operations on such vectors.
    type Lanes: Methods<Reg = Self::Reg>;

    /// The operations.
    fn lanes(self) -> Self::Lanes;

    /// The elements at `offset`. If the field's extent along the last axis reaches from 0 to the
    /// offset, `reach` says how far it goes on that side, and otherwise it is 0.
    ///
    /// # Safety
    /// Invariant 5.
    unsafe fn load<T: Element>(
        self,
        field: usize,
        offset: [isize; RANK],
        reach: usize,
    ) -> Self::Reg;

    /// # Safety
    /// Invariant 5.
    unsafe fn store<T: Element>(self, field: usize, value: Self::Reg);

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

/// What stays the same over a tile, copied so that the optimiser knows that no store changes it.
pub(super) struct Frame<'a, const FIELDS: usize, const UNIFORMS: usize> {
    pub tile: &'a Tile<'a>,
    walk: Walk,
    streams: [Stream; FIELDS],
    uniforms: [u64; UNIFORMS],
    ready: [bool; UNIFORMS],
}

impl<'a, const FIELDS: usize, const UNIFORMS: usize> Frame<'a, FIELDS, UNIFORMS> {
    #[inline(always)]
    pub fn new(tile: &'a Tile<'a>, deferred: &[usize]) -> Self {
        let mut frame = Self {
            tile,
            walk: *tile.walk,
            streams: *tile.streams.first_chunk().expect("a stream for each field"),
            uniforms: *tile.uniforms.first_chunk().expect("a value for each uniform"),
            ready: [false; UNIFORMS],
        };
        for &slot in deferred {
            if let Some(bits) = tile.step.ready(slot) {
                (frame.uniforms[slot], frame.ready[slot]) = (bits, true);
            }
        }
        frame
    }

    /// Each field's address at the start of a row.
    #[inline(always)]
    pub fn row(&self, [w, z, y, _]: [isize; RANK], dense: bool) -> [*mut u8; FIELDS] {
        let mut pointers = [ptr::null_mut(); FIELDS];
        for (pointer, stream) in pointers.iter_mut().zip(&self.streams) {
            let advances = if dense { &stream.strides } else { &stream.advances };
            *pointer =
                stream.origin.wrapping_offset(w * advances[0] + z * advances[1] + y * advances[2]);
        }
        pointers
    }
}

/// How a cursor reaches memory: all lanes, all lanes with streaming stores, or the first few.
pub(super) const FULL: u8 = 0;
pub(super) const STREAMING: u8 = 1;
pub(super) const PARTIAL: u8 = 2;

/// `DENSE` says that the walk is, and that streams advance by their strides.
#[derive(Clone, Copy)]
pub(super) struct At<
    'a,
    L,
    const FIELDS: usize,
    const UNIFORMS: usize,
    const DENSE: bool,
    const MODE: u8,
> {
    pub lanes: L,
    pub frame: &'a Frame<'a, FIELDS, UNIFORMS>,
    pub counts: [isize; RANK],
    /// Each field's address at `counts`.
    pub pointers: &'a [*mut u8; FIELDS],
    /// A constant added to `counts`, so that the rows of a block are seen to share their loads.
    pub shift: [isize; RANK],
    /// The number of lanes that are points.
    pub active: usize,
}

impl<'a, L: Lanes, const FIELDS: usize, const UNIFORMS: usize, const DENSE: bool, const MODE: u8>
    At<'a, L, FIELDS, UNIFORMS, DENSE, MODE>
{
    #[inline(always)]
    pub fn in_mode<const OTHER: u8>(self) -> At<'a, L, FIELDS, UNIFORMS, DENSE, OTHER> {
        let Self { lanes, frame, counts, pointers, shift, active } = self;
        At { lanes, frame, counts, pointers, shift, active }
    }

    inlined! {
        fn address(&self, field: usize, offset: [isize; RANK], size: usize) -> *mut u8 {
            let (Stream { strides, limits, .. }, shift) = (&self.frame.streams[field], &self.shift);
            let across = offset[0] * strides[0]
                + (offset[1] + shift[1]) * strides[1]
                + (offset[2] + shift[2]) * strides[2];
            let along = offset[LAST] * if DENSE { size as isize } else { strides[LAST] };
            let address = self.pointers[field].wrapping_offset(across).wrapping_offset(along);
            debug_assert!(
                limits[0] <= address.addr()
                    && address.addr() + (self.active - 1) * size <= limits[1],
                "an access outside field {field}"
            );
            address
        }
    }

    #[inline(always)]
    fn count(&self, level: usize) -> isize {
        self.counts[level] + self.shift[level]
    }

    #[inline(always)]
    fn point(&self, lane: usize) -> [isize; RANK] {
        let counts =
            [self.count(0), self.count(1), self.count(2), self.count(LAST) + lane as isize];
        self.frame.tile.walk.point(counts)
    }

    /// The first point at which `mask` holds.
    #[inline(always)]
    fn first_lane(&self, mask: L::Reg) -> Option<usize> {
        let bits = self.lanes.isa().sign_bits(mask) & low_bits(self.active * L::LANE);
        if bits == 0 { None } else { Some(bits.trailing_zeros() as usize / L::LANE) }
    }
}

impl<L: Lanes, const FIELDS: usize, const UNIFORMS: usize, const DENSE: bool, const MODE: u8> Cursor
    for At<'_, L, FIELDS, UNIFORMS, DENSE, MODE>
{
    type Reg = L::Reg;
    type Lanes = L;

    #[inline(always)]
    fn lanes(self) -> L {
        self.lanes
    }

    inlined! {
        unsafe fn load<T: Element>(
            self,
            field: usize,
            offset: [isize; RANK],
            reach: usize,
        ) -> L::Reg {
            let from = self.address(field, offset, size_of::<T>()).cast::<T>();
            if const { DENSE && MODE != PARTIAL && size_of::<T>() == L::LANE && size_of::<T>() >= 4 }
            {
                let centre = from.wrapping_offset(-offset[LAST]);
                // SAFETY: as below; invariants 6 and 7 cover the whole extent.
                let beside = unsafe { self.lanes.isa().load_beside(centre, offset[LAST], reach) };
                if let Some(value) = beside {
                    return value;
                }
            }
            // SAFETY: invariants 5 to 7, for the active lanes; only those are read.
            self.lanes.unpack::<T>(unsafe {
                if const { MODE == PARTIAL } {
                    self.lanes.isa().load_first(from, self.active)
                } else if const { size_of::<T>() == L::LANE } {
                    from.cast::<L::Reg>().read_unaligned()
                } else {
                    let mut value = L::Reg::zeroed();
                    from.copy_to_nonoverlapping(ptr::from_mut(&mut value).cast(), L::COUNT);
                    value
                }
            })
        }

        unsafe fn store<T: Element>(self, field: usize, value: L::Reg) {
            let to = self.address(field, [0; RANK], size_of::<T>()).cast::<T>();
            let value = self.lanes.pack::<T>(value);
            // SAFETY: invariants 4 to 7, for the active lanes; only those are written. The loops
            // end with a fence if they stream.
            unsafe {
                if const { MODE == PARTIAL } {
                    self.lanes.isa().store_first(to, self.active, value);
                } else if const { size_of::<T>() < L::LANE } {
                    to.copy_from_nonoverlapping(ptr::from_ref(&value).cast(), L::COUNT);
                } else if const { MODE == STREAMING } && to.cast::<L::Reg>().is_aligned() {
                    self.lanes.isa().stream(to.cast(), value);
                } else {
                    to.cast::<L::Reg>().write_unaligned(value);
                }
            }
        }

        fn uniform<T: Element>(self, slot: usize) -> L::Reg {
            self.lanes.splat(recorded::<T>(self.frame.uniforms[slot]))
        }

        fn deferred<T: Element>(self, slot: usize, needed: L::Reg) -> L::Reg {
            if self.frame.ready[slot] || self.first_lane(needed).is_none() {
                return self.uniform::<T>(slot);
            }
            std::hint::cold_path();
            self.lanes.splat(recorded::<T>(self.frame.tile.step.force(slot)))
        }

        fn index(self, axis: usize, offset: isize) -> L::Reg {
            let (lanes, walk) = (self.lanes, &self.frame.walk);
            let (level, first, step) = if DENSE {
                (axis, 0, 1)
            } else {
                (walk.loops[axis], walk.first[axis], walk.steps[axis])
            };
            let count = match level {
                0 => self.count(0),
                1 => self.count(1),
                2 => self.count(2),
                _ => self.count(LAST),
            };
            let index =
                lanes.ramp(first + step * count + offset, if level == LAST { step } else { 0 });
            let period = walk.periods[axis];
            if offset == 0 || period == 0 {
                return index;
            }
            let forward =
                lanes.add::<isize>(index, lanes.splat(offset.rem_euclid(period) - offset));
            let wrapped = lanes.sub::<isize>(forward, lanes.splat(period));
            lanes.select::<isize>(lanes.is_negative::<isize>(wrapped), forward, wrapped)
        }

        fn check(self, failed: L::Reg, fault: Fault) {
            if let Some(lane) = self.first_lane(failed) {
                std::hint::cold_path();
                self.frame.tile.step.fault(fault, self.point(lane));
            }
        }

        fn at_each<T: Element>(self, reached: L::Reg, value: impl Fn(usize) -> T) -> L::Reg {
            let bits = self.lanes.isa().sign_bits(reached);
            let value = |lane: usize| {
                if bits >> (lane * L::LANE) & 1 == 1 { value(lane) } else { T::default() }
            };
            self.lanes.unpack::<T>(L::build(self.active, value))
        }

        fn show<T: Element>(self, text: &str, rank: usize, reached: L::Reg, value: L::Reg) {
            self.at_each(reached, |lane| {
                eprintln!(
                    "{text} = {:?} at {:?}",
                    self.lanes.get::<T>(value, lane),
                    &self.point(lane)[RANK - rank..]
                );
                false
            });
        }
    }
}
