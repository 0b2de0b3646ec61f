//! What the loops keep at hand for a whole tile.

use std::ptr;

use super::schedule::{Axes, Targets};
use super::tile::{Stream, Tile, Walk};
use crate::bounds::{LAST, RANK};

/// With more ports than this, their addresses do not fit the registers, and the optimiser no longer
/// unrolls loops over them. Each access then works its address out, and leaves the rest to it.
pub(super) const FEW: usize = 8;

/// What stays the same over a tile, copied so that the optimiser knows that no store changes it.
pub(super) struct Frame<'a, const PORTS: usize, const UNIFORMS: usize> {
    pub tile: &'a Tile<'a>,
    pub walk: Walk,
    pub streams: &'a [Stream; PORTS],
    lacks: &'static [Axes; PORTS],
    kin: &'static [usize; PORTS],
    pub outcomes: u64,
    pub live: Targets,
    /// Hidden from the optimiser. Unlike with `opaque`, equal uses of it are still seen to be equal.
    pub zero: i32,
    pub is_far: bool,
    pub is_large: bool,
    pub uniforms: [u64; UNIFORMS],
    pub ready: [bool; UNIFORMS],
}

/// The streams of these buffers, for a [`Frame`].
#[inline(always)]
pub(super) fn streams<const PORTS: usize>(
    tile: &Tile<'_>,
    buffers: &[usize; PORTS],
) -> [Stream; PORTS] {
    std::array::from_fn(
        #[inline(always)]
        |port| tile.streams[buffers[port]],
    )
}

impl<'a, const PORTS: usize, const UNIFORMS: usize> Frame<'a, PORTS, UNIFORMS> {
    #[inline(always)]
    pub fn new(
        tile: &'a Tile<'a>,
        streams: &'a [Stream; PORTS],
        lacks: &'static [Axes; PORTS],
        kin: &'static [usize; PORTS],
        deferred: &[usize],
    ) -> Self {
        let mut frame = Self {
            tile,
            walk: *tile.walk,
            streams,
            lacks,
            kin,
            outcomes: tile.outcomes,
            is_far: tile.is_far,
            is_large: tile.is_large,
            live: tile.live,
            zero: std::hint::black_box(0),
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
        for (pointer, stream) in pointers.iter_mut().zip(self.streams) {
            *pointer = opaque(pointer.wrapping_offset(count * stream.advances[level]));
        }
    }

    /// One port's address, if its elements of this `size` follow each other along the vectors.
    #[inline(always)]
    pub fn address(&self, port: usize, counts: [isize; RANK], size: usize, dense: bool) -> *mut u8 {
        let hidden = |own: isize| opaque(ptr::without_provenance_mut(own as usize)).addr() as isize;
        let step = if self.is_level(port, dense) { 0 } else { size as isize };
        if dense && PORTS > FEW {
            // All components share this sum, which leaves nothing to work out for each row.
            let [w, z, y, _] = self.strides(port, dense);
            let bytes = counts[0] * w + counts[1] * z + counts[2] * y + counts[LAST] * step;
            return self.streams[port].origin.wrapping_offset(hidden(bytes));
        }
        self.streams[port].row(counts, dense).wrapping_offset(hidden(counts[LAST]) * step)
    }

    /// The tuned loop runs on many ports only if their kin have the same.
    #[inline(always)]
    pub fn strides(&self, port: usize, dense: bool) -> [isize; RANK] {
        self.streams[if dense && PORTS > FEW { self.kin[port] } else { port }].strides
    }

    /// Each port's address at the start of a row.
    #[inline(always)]
    pub fn row(&self, counts: [isize; RANK], dense: bool) -> [*mut u8; PORTS] {
        let mut pointers = [ptr::null_mut(); PORTS];
        for (pointer, stream) in pointers.iter_mut().zip(self.streams) {
            *pointer = stream.row(counts, dense);
        }
        pointers
    }
}

/// `pointer`, hidden from the optimiser. It would otherwise give each neighbouring row a pointer of
/// its own in each loop, and spend more on updating those than on a short row's arithmetic.
#[inline(always)]
#[allow(unused_mut, clippy::pointers_in_nomem_asm_block)]
pub(crate) fn opaque(mut pointer: *mut u8) -> *mut u8 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    pointer
}
