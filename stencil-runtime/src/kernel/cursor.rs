//! One vector of points, as generated code sees it.

use std::ptr;

use bytemuck::Zeroable;

use super::hoist::recorded;
use super::schedule::Axes;
use super::tile::{Stream, Tile, Walk};
use crate::bounds::{LAST, RANK};
use crate::element::{Element, Primitive};
use crate::error::Fault;
use crate::simd::{Isa, Lanes, Methods, inlined, low_bits};

/// The points that a [`Body`](super::Body) is at. Axes are counted as if there were four.
pub trait Cursor: Copy {
    /// A vector of any element type.
    type Reg: bytemuck::Pod;
    /// The operations on such vectors.
    type Lanes: Methods<Reg = Self::Reg>;

    /// The operations.
    fn lanes(self) -> Self::Lanes;

    /// The elements at `offset`. If the read's extent along the last axis reaches from 0 to the
    /// offset, `reach` says how far it goes on that side, and otherwise it is 0.
    ///
    /// # Safety
    /// Invariant 5.
    unsafe fn load<T: Element>(self, port: usize, offset: [isize; RANK], reach: usize)
    -> Self::Reg;

    /// # Safety
    /// Invariant 5.
    unsafe fn store<T: Element>(self, port: usize, value: Self::Reg);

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
    fn roll<T: Element>(self, before: Self::Reg, lead: Self::Reg, own: Self::Reg) -> Self::Reg;

    /// Zero, to select. The optimiser would turn `a - select(c, 0, b)` into more than it saves.
    fn zero(self) -> Self::Reg;

    /// Whether a test holds at these points. `interior` is its outcome far from all edges.
    fn test(self, test: usize, interior: Option<bool>) -> bool;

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

/// What stays the same over a tile, copied so that the optimiser knows that no store changes it.
pub(super) struct Frame<'a, const PORTS: usize, const UNIFORMS: usize> {
    pub tile: &'a Tile<'a>,
    pub ahead: isize,
    walk: Walk,
    streams: [Stream; PORTS],
    lacks: [Axes; PORTS],
    outcomes: u64,
    /// Hidden from the optimiser. Unlike with `opaque`, equal uses of it are still seen to be equal.
    zero: i32,
    uniforms: [u64; UNIFORMS],
    ready: [bool; UNIFORMS],
}

impl<'a, const PORTS: usize, const UNIFORMS: usize> Frame<'a, PORTS, UNIFORMS> {
    #[inline(always)]
    pub fn new(
        tile: &'a Tile<'a>,
        buffers: [usize; PORTS],
        lacks: [Axes; PORTS],
        deferred: &[usize],
    ) -> Self {
        let mut frame = Self {
            tile,
            ahead: tile.ahead,
            walk: *tile.walk,
            streams: [Stream::NONE; PORTS],
            lacks,
            outcomes: tile.outcomes,
            zero: std::hint::black_box(0),
            uniforms: *tile.uniforms.first_chunk().expect("a value for each uniform"),
            ready: [false; UNIFORMS],
        };
        for (stream, buffer) in frame.streams.iter_mut().zip(&buffers) {
            *stream = tile.streams[*buffer];
        }
        for &slot in deferred {
            if let Some(bits) = tile.step.ready(slot) {
                (frame.uniforms[slot], frame.ready[slot]) = (bits, true);
            }
        }
        frame
    }

    /// Whether a port lacks the axis of the vectors, and so is the same in all lanes.
    #[inline(always)]
    pub fn is_level(&self, port: usize, dense: bool) -> bool {
        let [w, z, y, x] = self.lacks[port];
        let across = if dense { LAST } else { self.walk.axes[LAST] };
        (w && across == 0) || (z && across == 1) || (y && across == 2) || (x && across == LAST)
    }

    /// Each port's address `x` points further on, if elements of these `sizes` follow each other.
    #[inline(always)]
    pub fn along(
        &self,
        from: &[*mut u8; PORTS],
        x: isize,
        sizes: [usize; PORTS],
        dense: bool,
    ) -> [*mut u8; PORTS] {
        let mut pointers = *from;
        for (port, pointer) in pointers.iter_mut().enumerate() {
            let advance = if self.is_level(port, dense) { 0 } else { sizes[port] as isize };
            *pointer = pointer.wrapping_offset(x * advance);
        }
        pointers
    }

    /// Moves each port's address on by `count` in one loop.
    #[inline(always)]
    pub fn advance(&self, pointers: &mut [*mut u8; PORTS], level: usize, count: isize) {
        for (pointer, stream) in pointers.iter_mut().zip(&self.streams) {
            *pointer = opaque(pointer.wrapping_offset(count * stream.advances[level]));
        }
    }

    /// Each port's address at the start of a row.
    #[inline(always)]
    pub fn row(&self, [w, z, y, _]: [isize; RANK], dense: bool) -> [*mut u8; PORTS] {
        let mut pointers = [ptr::null_mut(); PORTS];
        for (pointer, stream) in pointers.iter_mut().zip(&self.streams) {
            let advances = if dense { &stream.strides } else { &stream.advances };
            *pointer =
                stream.origin.wrapping_offset(w * advances[0] + z * advances[1] + y * advances[2]);
        }
        pointers
    }
}

/// How a cursor reaches memory: all lanes, all lanes with streaming stores, the first few, or
/// the first few one at a time.
pub(super) const FULL: u8 = 0;
pub(super) const STREAMING: u8 = 1;
pub(super) const PARTIAL: u8 = 2;
pub(super) const SCATTERED: u8 = 3;

/// `DENSE` says that the walk is, and that streams advance by their strides.
#[derive(Clone, Copy)]
pub(super) struct At<
    'a,
    L,
    const PORTS: usize,
    const UNIFORMS: usize,
    const DENSE: bool,
    const MODE: u8,
> {
    pub lanes: L,
    pub frame: &'a Frame<'a, PORTS, UNIFORMS>,
    pub counts: [isize; RANK],
    /// Each port's address at `counts`.
    pub pointers: &'a [*mut u8; PORTS],
    /// A constant added to `counts`, so that the rows of a block are seen to share their loads.
    pub shift: [isize; RANK],
    /// The number of lanes that are points.
    pub active: usize,
}

impl<'a, L: Lanes, const PORTS: usize, const UNIFORMS: usize, const DENSE: bool, const MODE: u8>
    At<'a, L, PORTS, UNIFORMS, DENSE, MODE>
{
    #[inline(always)]
    pub fn in_mode<const OTHER: u8>(self) -> At<'a, L, PORTS, UNIFORMS, DENSE, OTHER> {
        let Self { lanes, frame, counts, pointers, shift, active } = self;
        At { lanes, frame, counts, pointers, shift, active }
    }

    inlined! {
        fn address(&self, port: usize, offset: [isize; RANK], size: usize) -> *mut u8 {
            let (Stream { strides, limits, .. }, shift) = (&self.frame.streams[port], &self.shift);
            let across = offset[0] * strides[0]
                + (offset[1] + shift[1]) * strides[1]
                + (offset[2] + shift[2]) * strides[2];
            let along = offset[LAST] * if DENSE { size as isize } else { strides[LAST] };
            let address = self.pointers[port].wrapping_offset(across).wrapping_offset(along);
            debug_assert!(
                [0, self.active - 1].into_iter().all(|lane| {
                    (limits[0]..=limits[1]).contains(&self.of_lane(port, address, lane).addr())
                }),
                "an access outside port {port}"
            );
            address
        }
    }

    #[inline(always)]
    fn of_lane<T>(&self, port: usize, first: *mut T, lane: usize) -> *mut T {
        first.wrapping_byte_offset(lane as isize * self.frame.streams[port].advances[LAST])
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

    /// `L::LANE` bits for each point at which `mask` holds.
    #[inline(always)]
    fn bits(&self, mask: L::Reg) -> u64 {
        self.lanes.isa().sign_bits(mask) & low_bits(self.active * L::LANE)
    }

    /// The index of the first point along `axis`, and its growth from lane to lane.
    #[inline(always)]
    fn position(&self, axis: usize) -> (isize, isize) {
        let walk = &self.frame.walk;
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
        (first + step * count, if level == LAST { step } else { 0 })
    }
}

impl<L: Lanes, const PORTS: usize, const UNIFORMS: usize, const DENSE: bool, const MODE: u8> Cursor
    for At<'_, L, PORTS, UNIFORMS, DENSE, MODE>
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
            port: usize,
            offset: [isize; RANK],
            reach: usize,
        ) -> L::Reg {
            let from = self.address(port, offset, size_of::<T>()).cast::<T>();
            if self.frame.is_level(port, DENSE) {
                // SAFETY: invariants 5 to 7.
                return self.lanes.splat(unsafe { from.cast::<T::Plain>().read() }.convert::<T>());
            }
            if const { DENSE && MODE != PARTIAL && size_of::<T>() == L::LANE && size_of::<T>() >= 4 }
            {
                let centre = from.wrapping_offset(-offset[LAST]);
                // SAFETY: as below; invariants 6 and 7 cover the whole extent.
                let beside = unsafe { self.lanes.isa().load_beside(centre, offset[LAST], reach, self.frame.zero) };
                if let Some(value) = beside {
                    return value;
                }
            }
            // SAFETY: invariants 5 to 7, for the active lanes; only those are read.
            self.lanes.unpack::<T>(unsafe {
                if const { MODE == PARTIAL } {
                    self.lanes.isa().load_first(from, self.active)
                } else if const { MODE == SCATTERED } {
                    let from = from.cast::<T::Plain>();
                    self.lanes.each(
                        #[inline(always)]
                        |lane| self.of_lane(port, from, lane.min(self.active - 1)).read(),
                    )
                } else if const { size_of::<T>() == L::LANE } {
                    from.cast::<L::Reg>().read_unaligned()
                } else {
                    let mut value = L::Reg::zeroed();
                    from.copy_to_nonoverlapping(ptr::from_mut(&mut value).cast(), L::COUNT);
                    value
                }
            })
        }

        unsafe fn store<T: Element>(self, port: usize, value: L::Reg) {
            let to = self.address(port, [0; RANK], size_of::<T>()).cast::<T>();
            let value = self.lanes.pack::<T>(value);
            // SAFETY: invariants 4 to 7, for the active lanes; only those are written. The loops
            // end with a fence if they stream.
            unsafe {
                if const { MODE == PARTIAL } {
                    self.lanes.isa().store_first(to, self.active, value);
                } else if const { MODE == SCATTERED } {
                    for lane in 0..L::COUNT {
                        if lane < self.active {
                            self.of_lane(port, to, lane).write(L::lane(&value, lane));
                        }
                    }
                } else if const { size_of::<T>() < L::LANE } {
                    to.copy_from_nonoverlapping(ptr::from_ref(&value).cast(), L::COUNT);
                } else if const { MODE == STREAMING } && to.cast::<L::Reg>().is_aligned() {
                    self.lanes.isa().stream(to.cast(), value);
                } else {
                    to.cast::<L::Reg>().write_unaligned(value);
                }
            }
        }

        unsafe fn look_up<T: Element>(
            self,
            buffer: usize,
            offset: [isize; RANK],
            indices: [Option<L::Reg>; RANK],
            reached: L::Reg,
            fault: Fault,
        ) -> L::Reg {
            let (lanes, home) = (self.lanes, &self.frame.tile.homes[buffer]);
            let cells = &self.frame.tile.cells[buffer];
            let (mut inside, mut bytes) = (reached, lanes.splat(0_isize));
            for axis in 0..RANK {
                let index = if let Some(index) = indices[axis] {
                    let from_start = lanes.sub::<isize>(index, lanes.splat(cells.start[axis]));
                    let fits = lanes.lt::<usize>(from_start, lanes.splat(cells.len(axis)));
                    inside = lanes.and::<bool>(inside, fits);
                    index
                } else {
                    let (first, step) = self.position(axis);
                    lanes.ramp(first + offset[axis], step)
                };
                let along = lanes.mul::<isize>(index, lanes.splat(home.strides[axis]));
                bytes = lanes.add::<isize>(bytes, along);
            }
            self.check(lanes.xor::<bool>(reached, inside), fault);
            self.at_each(inside, |lane| {
                let from = home.origin.wrapping_offset(L::lane(&bytes, lane));
                // SAFETY: the indices have been checked, and invariants 5 to 7 cover the others.
                unsafe { from.cast::<T::Plain>().read() }.convert::<T>()
            })
        }

        unsafe fn entry<T: Element>(
            self,
            inside: L::Reg,
            address: L::Reg,
            index: L::Reg,
        ) -> L::Reg {
            let table = ptr::with_exposed_provenance::<T>(L::lane(&address, 0));
            // SAFETY: the caller's promise, and invariant 10.
            self.at_each(inside, |lane| unsafe { table.add(L::lane(&index, lane)).read() })
        }

        fn roll<T: Element>(self, before: L::Reg, lead: L::Reg, own: L::Reg) -> L::Reg {
            if const { DENSE && MODE == FULL && size_of::<T>() == L::LANE && L::LANE >= 4 }
                && let Some(rolled) = self.lanes.isa().roll::<T>(before, lead)
            {
                return rolled;
            }
            own
        }

        fn zero(self) -> L::Reg {
            self.lanes.splat(self.frame.zero)
        }

        fn test(self, test: usize, interior: Option<bool>) -> bool {
            match interior {
                Some(outcome) if DENSE => outcome,
                _ => self.frame.outcomes >> test & 1 == 1,
            }
        }

        fn goes_on(self, running: L::Reg, rounds: &mut u8) -> bool {
            let bits = self.bits(running);
            *rounds = rounds.wrapping_add(1);
            if bits == 0 || *rounds != 0 {
                return bits != 0;
            }
            // After a fault a loop may be working on nonsense, with no end. Points before the fault
            // must finish, or their half-done values could fail in its place.
            std::hint::cold_path();
            let first = bits.trailing_zeros() as usize / L::LANE;
            !self.frame.tile.step.has_failed(self.point(first))
        }

        fn uniform<T: Element>(self, slot: usize) -> L::Reg {
            self.lanes.splat(recorded::<T>(self.frame.uniforms[slot]))
        }

        fn deferred<T: Element>(self, slot: usize, needed: L::Reg) -> L::Reg {
            if self.frame.ready[slot] || self.bits(needed) == 0 {
                return self.uniform::<T>(slot);
            }
            std::hint::cold_path();
            self.lanes.splat(recorded::<T>(self.frame.tile.step.force(slot)))
        }

        fn index(self, axis: usize, offset: isize) -> L::Reg {
            let ((first, step), period) = (self.position(axis), self.frame.walk.periods[axis]);
            let (first, last) = (first + offset, first + offset + step * (self.active as isize - 1));
            if period == 0 || (0 <= first && last < period) {
                return self.lanes.ramp(first, step);
            }
            std::hint::cold_path();
            L::build(self.active, |lane| (first + step * lane as isize).rem_euclid(period))
        }

        fn check(self, failed: L::Reg, fault: Fault) {
            let bits = self.bits(failed);
            if bits != 0 {
                std::hint::cold_path();
                for lane in (0..self.active).filter(|lane| bits >> (lane * L::LANE) & 1 == 1) {
                    self.frame.tile.step.fault(fault, self.point(lane));
                }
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

/// `pointer`, hidden from the optimiser. It would otherwise give each neighbouring row a pointer of
/// its own in each loop, and spend more on updating those than on a short row's arithmetic.
#[inline(always)]
#[allow(unused_mut, clippy::pointers_in_nomem_asm_block)]
pub(super) fn opaque(mut pointer: *mut u8) -> *mut u8 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    pointer
}
