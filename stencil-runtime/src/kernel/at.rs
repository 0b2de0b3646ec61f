//! The one [`Cursor`], in each of its ways of reaching memory.

use std::ptr;

use bytemuck::Zeroable;

use super::cursor::Cursor;
use super::frame::Frame;
use super::hoist::recorded;
use super::schedule::{Scale, Targets};
use crate::bounds::{LAST, RANK};
use crate::element::{Element, Primitive};
use crate::error::Fault;
use crate::field::LINE;
use crate::simd::{Isa, Lanes, inlined, low_bits, prefetch};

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
    /// Each port's address at `counts`, if the loops keep those.
    pub pointers: Option<&'a [*mut u8; PORTS]>,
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
        fn unchecked_address(&self, port: usize, offset: [isize; RANK], size: usize) -> *mut u8 {
            let (strides, shift) = (self.frame.strides(port, DENSE), &self.shift);
            let across = offset[0] * strides[0]
                + (offset[1] + shift[1]) * strides[1]
                + (offset[2] + shift[2]) * strides[2];
            let along = offset[LAST] * if DENSE { size as isize } else { strides[LAST] };
            let here = match self.pointers {
                Some(pointers) => pointers[port],
                None => self.frame.address(port, self.counts, size, DENSE),
            };
            here.wrapping_offset(across).wrapping_offset(along)
        }

        fn address(&self, port: usize, offset: [isize; RANK], size: usize) -> *mut u8 {
            let address = self.unchecked_address(port, offset, size);
            // Spelled out, since iterators would take much of a debug build's time.
            if cfg!(debug_assertions) {
                let [low, high] = self.frame.streams[port].limits;
                let (first, last) = (address.addr(), self.of_lane(port, address, self.active - 1).addr());
                let is_inside = low <= first && first <= high && low <= last && last <= high;
                assert!(is_inside, "an access outside port {port}");
            }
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
        unsafe fn load<T: Element, const HAS_ALL_AXES: bool>(
            self,
            port: usize,
            offset: [isize; RANK],
            reach: usize,
        ) -> L::Reg {
            let from = self.address(port, offset, size_of::<T>()).cast::<T>();
            if !HAS_ALL_AXES && self.frame.is_level(port, DENSE) {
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

        fn look_ahead<T: Element>(self, port: usize, offset: [isize; RANK], bytes: usize) {
            prefetch(self.unchecked_address(port, offset, size_of::<T>()).wrapping_add(bytes));
        }

        unsafe fn store<T: Element>(self, port: usize, value: L::Reg, in_field: bool) {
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
                } else if const { MODE == STREAMING } && in_field && to.cast::<L::Reg>().is_aligned() {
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

        unsafe fn load_scaled<T: Element>(self, buffer: usize, offset: [isize; RANK], scales: [Scale; RANK]) -> L::Reg {
            let home = self.frame.tile.homes[buffer];
            let cell = |lane: usize, axis: usize| {
                let (first, step) = self.position(axis);
                scales[axis].of(first + step * lane.min(self.active - 1) as isize + offset[axis])
            };
            // Constant distances become a shuffle.
            let (Scale { times, plus, over }, size) = (scales[LAST], size_of::<T>() as isize);
            if const { DENSE && MODE == FULL } && over <= 2 && home.strides[LAST] == size {
                let first = home.address([cell(0, 0), cell(0, 1), cell(0, 2), cell(0, LAST)]).cast::<T::Plain>();
                macro_rules! gathered {
                    ($rest:literal) => {
                        // SAFETY: as below; these are the same cells.
                        self.lanes.each(#[inline(always)] |lane| unsafe { first.offset((times * lane as isize + $rest).div_euclid(over)).read() })
                    };
                }
                let is_whole = (times * (self.count(LAST) + offset[LAST]) + plus) % over == 0;
                return self.lanes.unpack::<T>(if is_whole { gathered!(0) } else { gathered!(1) });
            }
            self.lanes.unpack::<T>(self.lanes.each(
                #[inline(always)]
                |lane| {
                    let from = home.address([cell(lane, 0), cell(lane, 1), cell(lane, 2), cell(lane, LAST)]);
                    debug_assert!((home.limits[0]..=home.limits[1]).contains(&from.addr()), "an access outside buffer {buffer}");
                    // SAFETY: invariants 5 to 7; the other lanes repeat the last active one.
                    unsafe { from.cast::<T::Plain>().read() }
                },
            ))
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

        fn roll<T: Element, const IS_LOAD: bool>(self, before: L::Reg, lead: L::Reg, own: L::Reg) -> L::Reg {
            // A shorter vector seldom crosses a cache line, and is loaded sooner than shifted.
            if const { (!IS_LOAD || size_of::<L::Reg>() == LINE) && DENSE && MODE == FULL && size_of::<T>() == L::LANE && L::LANE >= 4 }
                && let Some(rolled) = self.lanes.isa().roll::<T>(before, lead)
            {
                return rolled;
            }
            own
        }

        fn zero(self) -> L::Reg {
            // Without mask registers, selecting a zero that it can see is one instruction.
            self.lanes.splat(if const { size_of::<L::Reg>() == LINE } { self.frame.zero } else { 0 })
        }

        fn test(self, test: usize, interior: Option<bool>) -> bool {
            match interior {
                Some(outcome) if DENSE => outcome,
                _ => self.frame.outcomes >> test & 1 == 1,
            }
        }

        fn is_live(self, targets: Targets) -> bool {
            DENSE || self.frame.live & targets != 0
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
