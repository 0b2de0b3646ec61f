//! Where a field's cells lie in its storage.

use super::grid::RawGrid;
use crate::bounds::{LAST, RANK};

/// Bytes in a cache line, and in the widest vector.
pub(crate) const LINE: usize = 64;

/// Rows or planes that lie a multiple of this apart crowd into a few cache sets.
const CROWDED: usize = 8 * LINE;

/// In lines: the sets of a large second-level cache, after which addresses compete again.
const SETS: usize = 2048;

/// In lines. Its first 9, 19 or 27 multiples lie well apart modulo each power of two from 64 to
/// [`SETS`].
const STAGGER: usize = 493;

/// All in bytes.
pub(super) struct Layout {
    pub strides: [usize; RANK],
    /// Where the first interior cell is.
    pub origin: usize,
    /// From one component to the next.
    pub plane: usize,
    pub size: usize,
}

impl Layout {
    /// Starts each row's interior on a cache line. One gap holds both the high halo of a row and
    /// the low halo of the next. `None` if the size overflows.
    pub fn new(grid: &RawGrid, element: usize, components: usize) -> Option<Self> {
        let with_halo = |axis: usize| {
            let [low, high] = grid.halo[axis];
            let cells = grid.shape[axis].checked_add(low)?.checked_add(high)?;
            Some(cells.max(1))
        };
        let mut strides = [element; RANK];
        let mut size = with_halo(LAST)?.checked_mul(element)?;
        let lead = (grid.halo[LAST][0] * element).checked_next_multiple_of(LINE)?;
        let mut origin = lead;
        for axis in (0..LAST).rev() {
            strides[axis] = pitch(size)?;
            size = strides[axis].checked_mul(with_halo(axis)?)?;
            origin = origin.checked_add(grid.halo[axis][0] * strides[axis])?;
        }
        let size = size.checked_add(lead)?;
        let plane = if components == 1 { size } else { staggered(size)? };
        let size = plane.checked_mul(components).filter(|&size| isize::try_from(size).is_ok())?;
        Some(Self { strides, origin, plane, size })
    }
}

/// The distance between components of `bytes` each. A kernel streams through all of them at once,
/// so equal points must fall into different cache sets.
fn staggered(bytes: usize) -> Option<usize> {
    let lines = bytes.div_ceil(LINE);
    // A shorter period keeps the padding of a small field down; the distance is still odd.
    let period = (lines / 32).next_power_of_two().clamp(2, SETS);
    (lines + STAGGER.wrapping_sub(lines) % period).checked_mul(LINE)
}

/// The distance between rows or planes of `bytes` each.
fn pitch(bytes: usize) -> Option<usize> {
    // Padding a very short row to a whole line would multiply the field's size.
    if bytes < LINE {
        return Some(bytes.next_power_of_two());
    }
    let lines = bytes.checked_next_multiple_of(LINE)?;
    if lines <= CROWDED || !lines.is_multiple_of(CROWDED) {
        return Some(lines);
    }
    // A long row can afford to move the next one further, clear of the part that a tile uses.
    lines.checked_add(if lines < 32 * CROWDED { LINE } else { 9 * LINE })
}
