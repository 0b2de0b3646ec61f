//! The loops around the body of a sweep. The second loop is the sweep, and vectors run across it.

use std::marker::PhantomData;

use bytemuck::Zeroable;

use super::at::{At, FULL, PARTIAL, SCATTERED};
use super::code::Body;
use super::frame::{self, Frame};
use super::tile::Tile;
use crate::bounds::{LAST, RANK};
use crate::field::LINE;
use crate::simd::{Available, Isa, Lanes, Vectorised, prefetch, with_lanes};

/// The levels that a vector of columns takes before the next has its turn. Each is another
/// stream of every field, and memory is faster with few.
const LEVELS: isize = 8;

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
    let across = tile.walk.axes[LAST];
    let is_contiguous = |port: usize| {
        let advance = tile.streams[B::BUFFERS[port]].advances[LAST];
        B::LACKS[port][across] || advance == B::SIZES[port] as isize
    };
    if tile.bounds.len(LAST) > 1 && (0..P).all(is_contiguous) {
        tile.isa.run(Columns::<B, P, U, O, C, true>(tile, PhantomData));
    } else {
        // A lone column gains nothing from wide vectors.
        let isa = if tile.is_lone { Available::Portable } else { tile.isa };
        isa.run(Columns::<B, P, U, O, C, false>(tile, PhantomData));
    }
}

/// Made only by [`run`], whose caller vouches for the tile.
struct Columns<
    'a,
    B,
    const P: usize,
    const U: usize,
    const O: usize,
    const C: usize,
    const CONTIGUOUS: bool,
>(&'a Tile<'a>, PhantomData<B>);

impl<
    B: Body<P, U, O, C>,
    const P: usize,
    const U: usize,
    const O: usize,
    const C: usize,
    const CONTIGUOUS: bool,
> Vectorised for Columns<'_, B, P, U, O, C, CONTIGUOUS>
{
    #[inline(always)]
    fn run<I: Isa>(self, isa: I) {
        with_lanes!(isa, B::LANE, lanes => self.planes(lanes));
    }
}

impl<
    B: Body<P, U, O, C>,
    const P: usize,
    const U: usize,
    const O: usize,
    const C: usize,
    const CONTIGUOUS: bool,
> Columns<'_, B, P, U, O, C, CONTIGUOUS>
{
    /// Each level waits for the one before it, so a short body needs other vectors beside it.
    const fn abreast<L: Lanes>() -> usize {
        match B::CYCLES {
            ..=32 if size_of::<L::Reg>() == LINE / 2 && C <= 2 => 4,
            ..=64 => 2,
            _ => 1,
        }
    }

    #[inline(always)]
    fn planes<L: Lanes>(self, lanes: L) {
        let (tile, bounds) = (self.0, self.0.bounds);
        let streams = &frame::streams(tile, &B::BUFFERS);
        let frame = &Frame::<P, U>::new(tile, streams, &B::LACKS, &B::KIN, B::DEFERRED);
        // Registers hold the levels just before this one, which a strided sweep has not computed.
        let together = match tile.walk.steps[tile.walk.axes[1]].abs() {
            1 if CONTIGUOUS && tile.is_far => 1,
            1 if CONTIGUOUS => LEVELS,
            1 => bounds.len(1) as isize,
            _ => 1,
        };
        let (end, whole) = (bounds.end[LAST], L::COUNT as isize);
        for outer in bounds.range(0) {
            let mut level = bounds.start[1];
            while level < bounds.end[1] {
                let levels = together.min(bounds.end[1] - level);
                for row in bounds.range(2) {
                    let mut counts = [outer, level, row, bounds.start[LAST]];
                    let row = &frame.row(counts, false);
                    if const { CONTIGUOUS } {
                        Self::wholes::<L, 4>(lanes, frame, row, &mut counts, levels, end);
                        if const { Self::abreast::<L>() > 2 } {
                            Self::wholes::<L, 2>(lanes, frame, row, &mut counts, levels, end);
                        }
                    }
                    while counts[LAST] < end {
                        let active = whole.min(end - counts[LAST]) as usize;
                        if const { CONTIGUOUS } {
                            Self::columns::<L, PARTIAL, 1>(
                                lanes, frame, row, counts, levels, active,
                            );
                        } else {
                            Self::columns::<L, SCATTERED, 1>(
                                lanes, frame, row, counts, levels, active,
                            );
                        }
                        counts[LAST] += whole;
                    }
                }
                level += levels;
            }
        }
    }

    /// Moves along a row for as long as there are whole vectors to go abreast.
    #[inline(always)]
    fn wholes<L: Lanes, const MOST: usize>(
        lanes: L,
        frame: &Frame<'_, P, U>,
        row: &[*mut u8; P],
        counts: &mut [isize; RANK],
        levels: isize,
        end: isize,
    ) {
        let points = (const { Self::abreast::<L>() }.min(MOST) * L::COUNT) as isize;
        while counts[LAST] <= end - points {
            Self::columns::<L, FULL, MOST>(lanes, frame, row, *counts, levels, L::COUNT);
            counts[LAST] += points;
        }
    }

    /// Takes as many vectors as go abreast, but no more than `MOST`, through some levels.
    #[inline(always)]
    fn columns<L: Lanes, const MODE: u8, const MOST: usize>(
        lanes: L,
        frame: &Frame<'_, P, U>,
        row: &[*mut u8; P],
        mut counts: [isize; RANK],
        levels: isize,
        active: usize,
    ) {
        let mut first = *row;
        if const { CONTIGUOUS } {
            first = frame.along(row, counts[LAST], B::SIZES, false);
        } else {
            frame.advance(&mut first, LAST, counts[LAST]);
        }
        // Written out, because the optimiser does not unroll loops of this size.
        macro_rules! abreast {
            (|$vector:ident, $at:ident| $body:expr) => { abreast!($vector, $at, $body; 0 1 2 3) };
            ($vector:ident, $at:ident, $body:expr; $($number:literal)*) => {$(
                if const { $number < MOST && $number < Self::abreast::<L>() } {
                    let ($vector, x) = ($number as usize, $number * L::COUNT as isize);
                    let pointers = &frame.along(&first, x, B::SIZES, false);
                    let $at = At::<L, P, U, false, MODE> { lanes, frame, counts, pointers: Some(pointers), shift: [0, 0, 0, x], active };
                    $body;
                }
            )*};
        }
        let mut carried = [[L::Reg::zeroed(); C]; 4];
        abreast!(|vector, at| carried[vector] = B::enter(at));
        for _ in 0..levels {
            abreast!(|vector, at| {
                if const { MODE != SCATTERED }
                    && (vector * size_of::<L::Reg>()).is_multiple_of(LINE)
                    && let Some(pointers) = at.pointers
                {
                    Self::prefetch(frame, pointers);
                }
                B::store(at, B::compute::<_, false>(at, &mut carried[vector]))
            });
            frame.advance(&mut first, 1, 1);
            counts[1] += 1;
        }
    }

    /// It fetches an output long before its value is there. What comes from memory it asks for a
    /// level ahead, since each level is in another page, where the hardware starts afresh.
    #[inline(always)]
    fn prefetch(frame: &Frame<'_, P, U>, pointers: &[*mut u8; P]) {
        for (port, pointer) in pointers.iter().enumerate() {
            if B::IN_FIELD[port] {
                let ahead = isize::from(frame.is_far) * frame.streams[port].advances[1];
                prefetch(pointer.wrapping_offset(ahead));
            }
        }
    }
}
