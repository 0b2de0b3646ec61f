//! Memory for temporaries and staged copies, which each thread keeps from one use to the next.

use std::cell::RefCell;
use std::ops::Range;

use crate::bounds::{Bounds, LAST, RANK};
use crate::field::{LINE, Storage};
use crate::kernel::Stream;

/// A thread keeps no more than this many pieces, of no more than this many bytes.
const MOST_KEPT: usize = 8;
const LARGEST_KEPT: usize = 8 << 20;

thread_local! {
    static KEPT: RefCell<Vec<(Storage, usize)>> = const { RefCell::new(Vec::new()) };
}

/// Bytes that start on a cache line, and hold whatever their last user left.
pub(super) struct Scratch(Option<(Storage, usize)>);

impl Scratch {
    pub const NONE: Self = Self(None);

    /// `None` if the system refuses.
    pub fn new(bytes: usize) -> Option<Self> {
        let kept = KEPT.try_with(|kept| {
            let mut kept = kept.borrow_mut();
            let place = kept.iter().rposition(|(_, size)| *size >= bytes)?;
            Some(kept.remove(place))
        });
        let size = if bytes <= LARGEST_KEPT { bytes.next_power_of_two() } else { bytes };
        let piece = kept.ok().flatten().or_else(|| Some((Storage::zeroed(size)?, size)))?;
        Some(Self(Some(piece)))
    }

    /// The same for a whole grid, of which this rank uses a part: mostly the `dense` bytes.
    pub fn sparse(bytes: usize, dense: Range<usize>) -> Option<Self> {
        match bytes <= LARGEST_KEPT {
            true => Self::new(bytes),
            false => Some(Self(Some((Storage::sparse(bytes, 1, dense)?, bytes)))),
        }
    }

    /// Makes sure of `bytes` bytes, and returns their start. That is little beside the fields, so
    /// it panics if the system refuses.
    pub fn reserve(&mut self, bytes: usize) -> *mut u8 {
        if self.0.as_ref().is_none_or(|(_, size)| *size < bytes) {
            *self = Self::new(bytes).unwrap_or_else(|| panic!("cannot allocate {bytes} bytes"));
        }
        self.0.as_ref().map_or(std::ptr::null_mut(), |(storage, _)| storage.start())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(piece) = self.0.take().filter(|(_, size)| *size <= LARGEST_KEPT) {
            // A thread that is ending keeps nothing.
            let _ = KEPT.try_with(|kept| {
                let mut kept = kept.borrow_mut();
                if kept.len() == MOST_KEPT {
                    kept.remove(0);
                }
                kept.push(piece);
            });
        }
    }
}

/// Where the cells of a temporary lie in its memory.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    cells: Bounds,
    strides: [isize; RANK],
    /// Bytes before the first cell, so that the rows are aligned as those of fields are.
    lead: usize,
    pub bytes: usize,
}

impl Layout {
    /// `order` has the contiguous axis last.
    #[inline]
    pub fn new(cells: Bounds, lacks: [bool; RANK], order: [usize; RANK], size: usize) -> Self {
        let lead = cells.start[order[LAST]].wrapping_mul(size as isize) as usize % LINE;
        let (mut strides, mut bytes) = ([0; RANK], size);
        for axis in order.into_iter().rev().filter(|&axis| !lacks[axis]) {
            strides[axis] = bytes as isize;
            bytes = bytes.saturating_mul(cells.len(axis)).min(isize::MAX as usize);
            if bytes > LINE {
                // An odd number of lines, since rows a power of two apart crowd a few cache sets.
                bytes = bytes.next_multiple_of(LINE) | LINE;
            }
        }
        Self { cells, strides, lead, bytes: (lead + bytes).next_multiple_of(LINE) }
    }

    /// The temporary in the `bytes` from `start` on.
    #[inline]
    pub fn at(&self, start: *mut u8) -> Stream {
        let first = Stream::dense(start.wrapping_add(self.lead), self.strides);
        let origin = first.address(self.cells.start.map(isize::wrapping_neg));
        Stream::dense(origin, self.strides).limited_to(|| self.cells)
    }
}
