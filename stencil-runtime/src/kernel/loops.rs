//! The loops around a kernel: the only code that is compiled again for each one.

use std::marker::PhantomData;

use super::cursor::{At, Cursor, FULL, Frame, PARTIAL, STREAMING};
use super::tile::Tile;
use crate::bounds::{Bounds, LAST, RANK};
use crate::simd::{Isa, Lanes, Vector, Vectorised};

/// The per-point part of a kernel.
///
/// # Safety
/// Invariant 5.
pub unsafe trait Pass<const FIELDS: usize, const UNIFORMS: usize, const OUTPUTS: usize> {
    /// Bytes in the widest type.
    const LANE: usize;
    /// How many planes and rows to compute at once: at most four in all.
    const BLOCK: [usize; 2];
    /// A rough count of the cycles that a vector takes.
    const CYCLES: usize;
    /// Bytes in an element of each field.
    const SIZES: [usize; FIELDS];
    /// The field whose stores should be aligned.
    const ALIGNED: usize;
    /// The uniforms that are computed only when needed.
    const DEFERRED: &'static [usize];

    /// Loads and computes, but stores nothing, so that the rows of a block can share their work.
    fn compute<C: Cursor>(at: C) -> [C::Reg; OUTPUTS];

    /// Stores what `compute` returned.
    fn store<C: Cursor>(at: C, values: [C::Reg; OUTPUTS]);
}

/// The greatest of `sizes`, for [`Pass::LANE`].
pub const fn widest(sizes: &[usize]) -> usize {
    let (mut most, mut rest) = (1, sizes);
    while let [size, others @ ..] = rest {
        most = if *size > most { *size } else { most };
        rest = others;
    }
    most
}

/// A compiled kernel.
#[derive(Clone, Copy)]
pub struct Code {
    /// Needs invariants 4 to 7 for the tile.
    pub(crate) run: unsafe fn(&Tile<'_>),
    pub(crate) lane: usize,
    pub(crate) block: [usize; RANK],
    pub(crate) cycles: usize,
    pub(crate) defers: bool,
}

impl Code {
    /// The argument is there only for its type, which generated code cannot name.
    #[inline]
    pub fn of<P: Pass<F, U, O>, const F: usize, const U: usize, const O: usize>(_: P) -> Self {
        const { assert!(P::BLOCK[0] * P::BLOCK[1] <= 4) };
        Self {
            run: run::<P, F, U, O>,
            lane: P::LANE,
            block: [1, P::BLOCK[0], P::BLOCK[1], 1],
            cycles: P::CYCLES,
            defers: !P::DEFERRED.is_empty(),
        }
    }
}

/// Gives the whole blocks of a dense tile to the tuned loop, and all else to the general one.
///
/// # Safety
/// Invariants 4 to 7.
unsafe fn run<P: Pass<F, U, O>, const F: usize, const U: usize, const O: usize>(tile: &Tile<'_>) {
    let general =
        |bounds: Bounds| tile.isa.run(Loops::<P, F, U, O, false>(tile, &bounds, PhantomData));
    let all = tile.bounds;
    if !(tile.walk.dense && tile.isa.is_tuned()) {
        return general(all);
    }
    let whole = |axis: usize| all.end[axis] - (all.len(axis) % P::BLOCK[axis - 1]) as isize;
    let (planes, rows) = (whole(1), whole(2));
    let blocks = all.with(1, all.start[1]..planes).with(2, all.start[2]..rows);
    tile.isa.run(Loops::<P, F, U, O, true>(tile, &blocks, PhantomData));
    if rows < all.end[2] {
        general(blocks.with(2, rows..all.end[2]));
    }
    if planes < all.end[1] {
        general(all.with(1, planes..all.end[1]));
    }
}

/// Made only by [`run`], whose caller vouches for the tile.
struct Loops<'a, P, const F: usize, const U: usize, const O: usize, const DENSE: bool>(
    &'a Tile<'a>,
    &'a Bounds,
    PhantomData<P>,
);

impl<P: Pass<F, U, O>, const F: usize, const U: usize, const O: usize, const DENSE: bool> Vectorised
    for Loops<'_, P, F, U, O, DENSE>
{
    #[inline(always)]
    fn run<I: Isa>(self, isa: I) {
        if const { DENSE && !I::TUNED } {
            unreachable!();
        }
        match P::LANE {
            1 => self.rows(Vector::<I, 1>(isa)),
            2 => self.rows(Vector::<I, 2>(isa)),
            4 => self.rows(Vector::<I, 4>(isa)),
            _ => self.rows(Vector::<I, 8>(isa)),
        }
    }
}

impl<P: Pass<F, U, O>, const F: usize, const U: usize, const O: usize, const DENSE: bool>
    Loops<'_, P, F, U, O, DENSE>
{
    const BLOCK: [usize; 2] = if DENSE { P::BLOCK } else { [1, 1] };
    const ROWS: usize = Self::BLOCK[0] * Self::BLOCK[1];

    #[inline(always)]
    fn rows<L: Lanes>(self, lanes: L) {
        let Self(tile, &Bounds { start, end }, _) = self;
        let frame = &Frame::<F, U>::new(tile, P::DEFERRED);
        let streaming = tile.streaming;
        // A short row would lose more by an extra vector than it gains by alignment.
        let aligns = end[LAST] - start[LAST] > 4 * L::COUNT as isize;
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
        frame: &Frame<'_, F, U>,
        mut counts: [isize; RANK],
        end: isize,
        aligns: bool,
        streaming: bool,
    ) {
        let (row, whole) = (&frame.row(counts, DENSE), L::COUNT as isize);
        let mut partial = 0;
        if aligns {
            let first = Self::along(row, counts[LAST])[P::ALIGNED];
            partial = first.addr().wrapping_neg() / P::SIZES[P::ALIGNED] % L::COUNT;
        }
        loop {
            if partial == 0 {
                while counts[LAST] <= end - whole {
                    let pointers = &Self::along(row, counts[LAST]);
                    Self::block::<L, FULL>(
                        At { lanes, frame, counts, pointers, shift: [0; RANK], active: L::COUNT },
                        streaming,
                    );
                    counts[LAST] += whole;
                }
                partial = (end - counts[LAST]) as usize;
                if partial == 0 {
                    return;
                }
            }
            let pointers = &Self::along(row, counts[LAST]);
            Self::block::<L, PARTIAL>(
                At { lanes, frame, counts, pointers, shift: [0; RANK], active: partial },
                false,
            );
            counts[LAST] += partial as isize;
            partial = 0;
        }
    }

    /// Each field's address `x` points along a row.
    #[inline(always)]
    fn along(row: &[*mut u8; F], x: isize) -> [*mut u8; F] {
        let mut pointers = *row;
        for (pointer, size) in pointers.iter_mut().zip(&P::SIZES) {
            *pointer = opaque(pointer.wrapping_offset(x * *size as isize));
        }
        pointers
    }

    #[inline(always)]
    fn block<L: Lanes, const MODE: u8>(at: At<'_, L, F, U, DENSE, MODE>, streaming: bool) {
        // Written out, because the optimiser does not unroll loops of this size.
        macro_rules! rows {
            ($($row:literal $values:ident),*) => {
                $(let $values = if const { $row < Self::ROWS } {
                    Some(P::compute(Self::shifted(at, $row)))
                } else {
                    None
                };)*
                if const { MODE == FULL } && streaming {
                    $(if let Some(values) = $values {
                        P::store(Self::shifted(at, $row).in_mode::<STREAMING>(), values)
                    })*
                } else {
                    $(if let Some(values) = $values { P::store(Self::shifted(at, $row), values) })*
                }
            };
        }
        rows!(0 first, 1 second, 2 third, 3 fourth);
    }

    #[inline(always)]
    fn shifted<L: Lanes, const MODE: u8>(
        at: At<'_, L, F, U, DENSE, MODE>,
        row: usize,
    ) -> At<'_, L, F, U, DENSE, MODE> {
        let [plane, row] = [row / Self::BLOCK[1], row % Self::BLOCK[1]];
        At { shift: [0, plane as isize, row as isize, 0], ..at }
    }
}

/// `pointer`, hidden from the optimiser. It would otherwise give each neighbouring row a pointer of
/// its own in each loop, and spend more on updating those than on a short row's arithmetic.
#[inline(always)]
#[allow(unused_mut, clippy::pointers_in_nomem_asm_block)]
fn opaque(mut pointer: *mut u8) -> *mut u8 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    pointer
}
