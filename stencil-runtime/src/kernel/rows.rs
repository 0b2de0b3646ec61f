//! The loops around a body whose points do not depend on each other.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use bytemuck::Zeroable;

use super::at::{At, FULL, PARTIAL, STREAMING};
use super::code::Body;
use super::frame::{self, FEW, Frame, opaque};
use super::schedule::Targets;
use super::tile::Tile;
use crate::bounds::{Bounds, LAST, RANK};
use crate::field::LINE;
use crate::simd::{Isa, Lanes, Vectorised, with_lanes};

/// The most outputs that wait in registers for a turn of the general loop.
const MOST_DELAYED: usize = 4;

/// From so many cycles on, the CPU cannot run far enough ahead by itself to hide the wait for memory.
const LONG_BODY: usize = 16;
/// How many bytes ahead such a body prefetches; and a shorter one, if it streams through memory.
const AHEAD: usize = 256;
const FAR_AHEAD: usize = 2048;

/// An array with a value for each row of a block. It is written out, because the optimiser does not
/// unroll loops of this size.
macro_rules! rows {
    (|$row:ident| $value:expr, else $none:expr) => { rows!($row, $value, $none; 0 1 2 3) };
    ($row:ident, $value:expr, $none:expr; $($number:literal)*) => {
        [$(if const { $number < Self::ROWS } { let $row = $number; $value } else { $none }),*]
    };
}

/// The outputs of a block that fill the first halves of their cache lines.
struct Halves<R, const O: usize> {
    values: MaybeUninit<[[R; O]; 4]>,
    are_waiting: bool,
}

/// Gives the whole blocks of a dense tile in the interior to the tuned loop, and all else to the
/// general one.
///
/// # Safety
/// Invariants 4 to 7.
#[inline]
pub(super) unsafe fn run<
    B: Body<P, U, O, C>,
    const P: usize,
    const U: usize,
    const O: usize,
    const C: usize,
>(
    tile: &Tile<'_>,
) {
    let general =
        |bounds: Bounds| tile.isa.run(Loops::<B, P, U, O, C, false>(tile, &bounds, PhantomData));
    let all = tile.bounds;
    let [known, interior] = B::INTERIOR;
    let is_interior = tile.outcomes & known == interior && tile.live == Targets::MAX;
    let strides = |port: usize| tile.streams[B::BUFFERS[port]].strides;
    let are_alike = || P <= FEW || (0..P).all(|port| strides(port) == strides(B::KIN[port]));
    // Streamed rows must each be aligned.
    let is_ragged = |port: usize| {
        (1..LAST).any(|axis| B::BLOCK[axis - 1] > 1 && strides(port)[axis] % LINE as isize != 0)
    };
    let has_blocks = !(tile.streaming && B::ALIGNED.is_some_and(is_ragged));
    if !(tile.walk.dense && tile.isa.is_tuned() && is_interior && are_alike() && has_blocks) {
        return general(all);
    }
    let whole = |axis: usize| all.end[axis] - (all.len(axis) % B::BLOCK[axis - 1]) as isize;
    let (planes, rows) = (whole(1), whole(2));
    let blocks = all.with(1, all.start[1]..planes).with(2, all.start[2]..rows);
    tile.isa.run(Loops::<B, P, U, O, C, true>(tile, &blocks, PhantomData));
    if rows < all.end[2] {
        general(blocks.with(2, rows..all.end[2]));
    }
    if planes < all.end[1] {
        general(all.with(1, planes..all.end[1]));
    }
}

/// Made only by [`run`], whose caller vouches for the tile.
struct Loops<
    'a,
    B,
    const P: usize,
    const U: usize,
    const O: usize,
    const C: usize,
    const DENSE: bool,
>(&'a Tile<'a>, &'a Bounds, PhantomData<B>);

impl<
    B: Body<P, U, O, C>,
    const P: usize,
    const U: usize,
    const O: usize,
    const C: usize,
    const DENSE: bool,
> Vectorised for Loops<'_, B, P, U, O, C, DENSE>
{
    #[inline(always)]
    fn run<I: Isa>(self, isa: I) {
        if const { DENSE && !I::TUNED } {
            unreachable!();
        }
        with_lanes!(isa, B::LANE, lanes => self.rows(lanes));
    }
}

impl<
    B: Body<P, U, O, C>,
    const P: usize,
    const U: usize,
    const O: usize,
    const C: usize,
    const DENSE: bool,
> Loops<'_, B, P, U, O, C, DENSE>
{
    const BLOCK: [usize; 2] = if DENSE { B::BLOCK } else { [1, 1] };
    const ROWS: usize = Self::BLOCK[0] * Self::BLOCK[1];

    /// Whether outputs are many, and vectors few and short. Then outputs cannot wait in registers,
    /// and if they were streamed, lines would go out half full, which is far slower.
    const fn is_crowded<L: Lanes>() -> bool {
        size_of::<L::Reg>() < LINE && O > MOST_DELAYED
    }

    /// Whether `compute` stores the outputs.
    const fn stores_early<L: Lanes>() -> bool {
        B::CAN_STORE_EARLY && Self::ROWS == 1 && Self::is_crowded::<L>()
    }

    #[inline(always)]
    fn rows<L: Lanes>(self, lanes: L) {
        let Self(tile, &Bounds { start, end }, _) = self;
        let streams = &frame::streams(tile, &B::BUFFERS);
        let frame = &Frame::<P, U>::new(tile, streams, &B::LACKS, &B::KIN, B::DEFERRED);
        let streaming = const { !Self::is_crowded::<L>() } && tile.streaming;
        // A short row would lose more by an extra vector than it gains by alignment.
        // Unaligned, a vector of half a line crosses only every other one.
        let shortest = const { if size_of::<L::Reg>() == LINE { 4 } else { 16 } };
        let aligns = end[LAST] - start[LAST] > shortest * L::COUNT as isize;
        for w in start[0]..end[0] {
            let mut z = start[1];
            while z < end[1] {
                let mut y = start[2];
                while y < end[2] {
                    Self::row(lanes, frame, [w, z, y, start[LAST]], end[LAST], aligns, streaming);
                    y += Self::BLOCK[1] as isize;
                }
                z += Self::BLOCK[0] as isize;
            }
        }
        if streaming {
            lanes.isa().fence();
        }
    }

    /// A partial vector up to an aligned store, whole vectors, and a partial one for the rest.
    #[inline(always)]
    fn row<L: Lanes>(
        lanes: L,
        frame: &Frame<'_, P, U>,
        mut counts: [isize; RANK],
        end: isize,
        aligns: bool,
        streaming: bool,
    ) {
        let (row, whole) = (
            &if const { P > FEW } { None } else { Some(frame.row(counts, DENSE)) },
            L::COUNT as isize,
        );
        let mut partial = 0;
        if aligns && let Some(port) = B::ALIGNED {
            let first = frame.address(port, counts, B::SIZES[port], DENSE);
            partial = first.addr().wrapping_neg() / B::SIZES[port] % L::COUNT;
        }
        loop {
            let mut carried = [[L::Reg::zeroed(); C]; 4];
            if partial == 0 {
                if const { DENSE && C > 0 } && counts[LAST] <= end - whole {
                    let pointers = Self::along(frame, row, counts[LAST]);
                    let pointers = pointers.as_ref();
                    let at =
                        At { lanes, frame, counts, pointers, shift: [0; RANK], active: L::COUNT };
                    carried = Self::enter(at);
                }
                if const { !DENSE && O <= MOST_DELAYED } {
                    counts[LAST] = Self::delayed(lanes, frame, row, counts, end, streaming);
                }
                let mut halves = Halves { values: MaybeUninit::uninit(), are_waiting: false };
                while const { DENSE || O > MOST_DELAYED } && counts[LAST] <= end - whole {
                    let pointers = Self::along(frame, row, counts[LAST]);
                    let pointers = pointers.as_ref();
                    let at =
                        At { lanes, frame, counts, pointers, shift: [0; RANK], active: L::COUNT };
                    Self::look_ahead(at, B::CYCLES >= LONG_BODY && frame.is_large, AHEAD);
                    let values = Self::compute::<L, FULL>(at, &mut carried);
                    match streaming {
                        true => {
                            Self::look_ahead(at, B::CYCLES < LONG_BODY, FAR_AHEAD);
                            Self::stream(at, row, end, values, &mut halves);
                        }
                        false => Self::store(at, values),
                    }
                    counts[LAST] += whole;
                }
                partial = (end - counts[LAST]) as usize;
                if partial == 0 {
                    return;
                }
            }
            let pointers = Self::along(frame, row, counts[LAST]);
            let pointers = pointers.as_ref();
            let at = At { lanes, frame, counts, pointers, shift: [0; RANK], active: partial };
            Self::store(at, Self::compute::<L, PARTIAL>(at, &mut carried));
            counts[LAST] += partial as isize;
            partial = 0;
        }
    }

    /// Takes the whole vectors of a row, and says where they end. Each is stored only after the next
    /// one's loads, which would wait for that store if their arrays lay alike within a page.
    #[inline(always)]
    fn delayed<L: Lanes>(
        lanes: L,
        frame: &Frame<'_, P, U>,
        row: &Option<[*mut u8; P]>,
        mut counts: [isize; RANK],
        end: isize,
        streaming: bool,
    ) -> isize {
        let (whole, active) = (L::COUNT as isize, L::COUNT);
        macro_rules! at {
            ($counts:expr) => {
                At::<L, P, U, DENSE, FULL> {
                    lanes,
                    frame,
                    counts: $counts,
                    pointers: Self::along(frame, row, $counts[LAST]).as_ref(),
                    shift: [0; RANK],
                    active,
                }
            };
        }
        let (first, mut values) = (counts[LAST], [L::Reg::zeroed(); O]);
        loop {
            let (before, goes_on) = (values, counts[LAST] <= end - whole);
            if goes_on {
                values = B::compute::<_, false>(at!(counts), &mut [L::Reg::zeroed(); C]);
            }
            if counts[LAST] > first {
                let behind = [counts[0], counts[1], counts[2], counts[LAST] - whole];
                match streaming {
                    true => B::store(at!(behind).in_mode::<STREAMING>(), before),
                    false => B::store(at!(behind), before),
                }
            }
            if !goes_on {
                return counts[LAST];
            }
            counts[LAST] += whole;
        }
    }

    #[inline(always)]
    fn along(
        frame: &Frame<'_, P, U>,
        row: &Option<[*mut u8; P]>,
        x: isize,
    ) -> Option<[*mut u8; P]> {
        let mut pointers = frame.along(row.as_ref()?, x, B::SIZES, DENSE);
        for pointer in &mut pointers {
            *pointer = opaque(*pointer);
        }
        Some(pointers)
    }

    #[inline(always)]
    fn look_ahead<L: Lanes>(at: At<'_, L, P, U, DENSE, FULL>, pays: bool, bytes: usize) {
        if const { DENSE } && pays {
            rows!(|row| B::look_ahead(Self::shifted(at, row), bytes), else ());
        }
    }

    #[inline(always)]
    fn enter<L: Lanes>(at: At<'_, L, P, U, DENSE, FULL>) -> [[L::Reg; C]; 4] {
        rows!(|row| B::enter(Self::shifted(at, row)), else [L::Reg::zeroed(); C])
    }

    #[inline(always)]
    fn compute<L: Lanes, const MODE: u8>(
        at: At<'_, L, P, U, DENSE, MODE>,
        carried: &mut [[L::Reg; C]; 4],
    ) -> [[L::Reg; O]; 4] {
        for row in 1..Self::ROWS {
            for (own, shared) in B::SHARED.iter().enumerate() {
                carried[row][own] =
                    shared.map_or(carried[row][own], |other| carried[row - 1][other]);
            }
        }
        if const { Self::stores_early::<L>() } {
            return [B::compute::<_, true>(at, &mut carried[0]); 4];
        }
        rows!(|row| B::compute::<_, false>(Self::shifted(at, row), &mut carried[row]), else [L::Reg::zeroed(); O])
    }

    #[inline(always)]
    fn store<L: Lanes, const MODE: u8>(at: At<'_, L, P, U, DENSE, MODE>, values: [[L::Reg; O]; 4]) {
        if const { !Self::stores_early::<L>() } {
            rows!(|row| B::store(Self::shifted(at, row), values[row]), else ());
        }
    }

    /// Stores past the caches. Lines that were begun in several rows at once could go out half full,
    /// so the first half of each waits for the second.
    #[inline(always)]
    fn stream<L: Lanes>(
        at: At<'_, L, P, U, DENSE, FULL>,
        row: &Option<[*mut u8; P]>,
        end: isize,
        values: [[L::Reg; O]; 4],
        halves: &mut Halves<L::Reg, O>,
    ) {
        let (true, Some(port)) =
            (const { size_of::<L::Reg>() < LINE && Self::ROWS > 1 }, B::ALIGNED)
        else {
            return Self::store(at.in_mode::<STREAMING>(), values);
        };
        let (whole, mut counts) = (L::COUNT as isize, at.counts);
        // In memory, since the loop has no registers to spare.
        let firsts = opaque(halves.values.as_mut_ptr().cast()).cast::<[[L::Reg; O]; 4]>();
        if std::mem::take(&mut halves.are_waiting) {
            counts[LAST] -= whole;
            let pointers = Self::along(at.frame, row, counts[LAST]);
            let before = At { counts, pointers: pointers.as_ref(), ..at };
            rows!(|row| {
                // SAFETY: the vector before this one has put them there.
                B::store(Self::shifted(before, row).in_mode::<STREAMING>(), unsafe { (*firsts)[row] });
                B::store(Self::shifted(at, row).in_mode::<STREAMING>(), values[row]);
            }, else ());
        } else if counts[LAST] <= end - 2 * whole
            && at.frame.address(port, counts, B::SIZES[port], DENSE).addr().is_multiple_of(LINE)
        {
            // SAFETY: that is the room in `halves`.
            rows!(|row| unsafe { (&raw mut (*firsts)[row]).write(values[row]) }, else ());
            halves.are_waiting = true;
        } else {
            Self::store(at, values);
        }
    }

    #[inline(always)]
    fn shifted<L: Lanes, const MODE: u8>(
        at: At<'_, L, P, U, DENSE, MODE>,
        row: usize,
    ) -> At<'_, L, P, U, DENSE, MODE> {
        let [plane, row] = [row / Self::BLOCK[1], row % Self::BLOCK[1]];
        At { shift: [0, plane as isize, row as isize, 0], ..at }
    }
}
