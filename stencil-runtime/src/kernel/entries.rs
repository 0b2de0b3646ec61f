//! The loop around the body of a kernel over a point list.

use bytemuck::Zeroable;

use super::at::{At, SCATTERED};
use super::code::Body;
use super::frame::{self, Frame};
use super::tile::Tile;
use crate::bounds::{RANK, distance};
use crate::simd::{Lanes, Portable, with_lanes};

/// Takes the entries one at a time: their cells lie anywhere, so vectors would gain little.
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
    with_lanes!(Portable, B::LANE, lanes => each::<_, B, P, U, O, C>(lanes, tile));
}

#[inline(always)]
fn each<
    L: Lanes,
    B: Body<P, U, O, C>,
    const P: usize,
    const U: usize,
    const O: usize,
    const C: usize,
>(
    lanes: L,
    tile: &Tile<'_>,
) {
    let Some((list, slots)) = tile.entries else { return };
    let streams = &frame::streams(tile, &B::BUFFERS);
    let frame = &Frame::<P, U>::new(tile, streams, &B::LACKS, &B::KIN, B::DEFERRED);
    for (number, &slot) in slots.iter().enumerate() {
        let counts = list.cell(slot);
        let entry = [slot as isize, list.places[slot as usize] as isize, number as isize, 0];
        let pointers = &std::array::from_fn(|port| match &streams[port] {
            field if B::IN_FIELD[port] => field.address(counts),
            own => own.origin.wrapping_offset(distance(entry, own.advances)),
        });
        let at = At::<L, P, U, false, SCATTERED> {
            lanes,
            frame,
            counts,
            pointers: Some(pointers),
            shift: [0; RANK],
            active: 1,
        };
        B::store(at, B::compute::<_, false>(at, &mut [L::Reg::zeroed(); C]));
    }
}
