//! The loops around the body of a sweep. The second loop is the sweep, and vectors run across it.

use std::marker::PhantomData;

use super::code::Body;
use super::cursor::{At, FULL, Frame, PARTIAL, SCATTERED};
use super::tile::Tile;
use crate::bounds::{LAST, RANK};
use crate::simd::{Available, Isa, Lanes, Vectorised, prefetch, with_lanes};

/// The levels that a vector of columns takes before the next has its turn. Each waits for the one
/// before it, and the processor overlaps several vectors only if their runs are short.
const LEVELS: isize = 4;

/// # Safety
/// Invariants 4 to 7.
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
    #[inline(always)]
    fn planes<L: Lanes>(self, lanes: L) {
        let (tile, bounds) = (self.0, self.0.bounds);
        let frame = &Frame::<P, U>::new(tile, B::BUFFERS, B::LACKS, B::DEFERRED);
        // Registers hold the levels just before this one, which a strided sweep has not computed.
        let together = match tile.walk.steps[tile.walk.axes[1]].abs() {
            1 if CONTIGUOUS => LEVELS,
            1 => bounds.len(1) as isize,
            _ => 1,
        };
        let (end, whole, ahead) = (bounds.end[LAST], L::COUNT as isize, tile.ahead);
        for outer in bounds.range(0) {
            let mut level = bounds.start[1];
            while level < bounds.end[1] {
                let levels = together.min(bounds.end[1] - level);
                for row in bounds.range(2) {
                    let mut counts = [outer, level, row, bounds.start[LAST]];
                    if const { CONTIGUOUS } {
                        while counts[LAST] <= end - whole {
                            Self::column::<L, FULL>(lanes, frame, counts, levels, L::COUNT, ahead);
                            counts[LAST] += whole;
                        }
                    }
                    while counts[LAST] < end {
                        let active = whole.min(end - counts[LAST]) as usize;
                        if const { CONTIGUOUS } {
                            Self::column::<L, PARTIAL>(lanes, frame, counts, levels, active, None);
                        } else {
                            Self::column::<L, SCATTERED>(
                                lanes, frame, counts, levels, active, None,
                            );
                        }
                        counts[LAST] += whole;
                    }
                }
                level += levels;
            }
        }
    }

    #[inline(always)]
    fn column<L: Lanes, const MODE: u8>(
        lanes: L,
        frame: &Frame<'_, P, U>,
        mut counts: [isize; RANK],
        levels: isize,
        active: usize,
        ahead: Option<isize>,
    ) {
        let (mut pointers, shift) = (frame.row(counts, false), [0; RANK]);
        frame.advance(&mut pointers, LAST, counts[LAST]);
        let mut carried = B::enter(At::<L, P, U, false, MODE> {
            lanes,
            frame,
            counts,
            pointers: &pointers,
            shift,
            active,
        });
        for _ in 0..levels {
            // A box has too many short streams for the hardware's prefetcher.
            if let Some(ahead) = ahead {
                for (port, pointer) in pointers.iter().enumerate() {
                    if B::IN_FIELD[port] {
                        prefetch(pointer.wrapping_offset(ahead * B::SIZES[port] as isize));
                    }
                }
            }
            let at = At::<L, P, U, false, MODE> {
                lanes,
                frame,
                counts,
                pointers: &pointers,
                shift,
                active,
            };
            B::store(at, B::compute(at, &mut carried));
            frame.advance(&mut pointers, 1, 1);
            counts[1] += 1;
        }
    }
}
