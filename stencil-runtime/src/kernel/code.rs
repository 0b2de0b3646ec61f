//! A kernel's compiled stages.

use super::cuda::CudaCode;
use super::cursor::Cursor;
use super::schedule::Axes;
use super::tile::Tile;
use super::{columns, entries, rows};
use crate::bounds::RANK;
use crate::element::{Element, Kind};

/// The per-point part of a stage. Its *ports* are the buffers that it loads from or stores to.
///
/// # Safety
/// Invariant 5.
pub unsafe trait Body<
    const PORTS: usize,
    const UNIFORMS: usize,
    const OUTPUTS: usize,
    const CARRIED: usize,
>
{
    /// Bytes in the widest type.
    const LANE: usize;
    /// How many planes and rows to compute at once: at most four in all.
    const BLOCK: [usize; 2];
    /// For each value that a row hands from vector to vector, its place in the row before it in the
    /// block, if that has it too.
    const SHARED: &'static [Option<usize>];
    /// A rough count of the cycles that a vector takes.
    const CYCLES: usize;
    /// Each port's buffer.
    const BUFFERS: [usize; PORTS];
    /// Bytes in an element of each port.
    const SIZES: [usize; PORTS];
    /// Whether each port is a field's, and so in the grid's own memory.
    const IN_FIELD: [bool; PORTS];
    /// The axes that each port lacks.
    const LACKS: [Axes; PORTS];
    /// For each port, the first of the same argument, which usually has the same strides.
    const KIN: [usize; PORTS];
    /// Whether `compute` can store the outputs too.
    const CAN_STORE_EARLY: bool;
    /// The port whose stores should be aligned.
    const ALIGNED: Option<usize>;
    /// The uniforms that are computed only when needed.
    const DEFERRED: &'static [usize];
    /// The tests whose outcome far from all edges is known, and those outcomes, as bits.
    const INTERIOR: [u64; 2];

    /// What goes from level to level in a sweep, or else from vector to vector in a row, as it is
    /// before the first.
    fn enter<C: Cursor>(at: C) -> [C::Reg; CARRIED];

    /// Loads and computes, but stores nothing, so that the rows of a block can share their work.
    /// If it `STORES`, each output leaves its register as soon as nothing is left to load.
    fn compute<C: Cursor, const STORES: bool>(
        at: C,
        carried: &mut [C::Reg; CARRIED],
    ) -> [C::Reg; OUTPUTS];

    /// Asks for what `compute` will be the first to load, so many `bytes` further along the rows.
    fn look_ahead<C: Cursor>(at: C, bytes: usize);

    /// Stores what `compute` returned.
    fn store<C: Cursor>(at: C, values: [C::Reg; OUTPUTS]);
}

/// The greatest of `sizes`, for [`Body::LANE`].
pub const fn widest(sizes: &[usize]) -> usize {
    let (mut most, mut rest) = (1, sizes);
    while let [size, others @ ..] = rest {
        most = if *size > most { *size } else { most };
        rest = others;
    }
    most
}

/// For [`Code::kinds`].
pub const fn kind_of<T: Element>() -> Kind {
    T::KIND
}

/// A compiled kernel.
#[derive(Clone, Copy)]
pub struct Code {
    /// One for each stage.
    pub nests: &'static [Nest],
    /// The element type of each buffer.
    pub kinds: &'static [Kind],
    /// The same stages for a GPU.
    pub cuda: Option<&'static CudaCode>,
}

/// A stage's body in its loops.
pub struct Nest {
    /// Needs invariants 4 to 7 for the tile.
    pub(crate) run: unsafe fn(&Tile<'_>),
    pub(crate) lane: usize,
    pub(crate) block: [usize; RANK],
    pub(crate) cycles: usize,
    pub(crate) defers: bool,
    /// Whether its second loop is that of the innermost sweep around it.
    pub(crate) sweeps: bool,
}

impl Nest {
    /// For a body whose points do not depend on each other.
    pub const fn of_rows<
        B: Body<P, U, O, C>,
        const P: usize,
        const U: usize,
        const O: usize,
        const C: usize,
    >() -> Self {
        assert!(B::BLOCK[0] * B::BLOCK[1] <= 4);
        Self::new::<B, P, U, O, C>(B::rows, false)
    }

    /// For a body that is all there is in a sweep.
    pub const fn of_columns<
        B: Body<P, U, O, C>,
        const P: usize,
        const U: usize,
        const O: usize,
        const C: usize,
    >() -> Self {
        Self::new::<B, P, U, O, C>(B::columns, true)
    }

    /// For the body of a kernel over a point list.
    pub const fn of_entries<
        B: Body<P, U, O, C>,
        const P: usize,
        const U: usize,
        const O: usize,
        const C: usize,
    >() -> Self {
        Self::new::<B, P, U, O, C>(B::entries, false)
    }

    const fn new<
        B: Body<P, U, O, C>,
        const P: usize,
        const U: usize,
        const O: usize,
        const C: usize,
    >(
        run: unsafe fn(&Tile<'_>),
        sweeps: bool,
    ) -> Self {
        Self {
            run,
            lane: B::LANE,
            block: [1, B::BLOCK[0], B::BLOCK[1], 1],
            cycles: B::CYCLES,
            defers: !B::DEFERRED.is_empty(),
            sweeps,
        }
    }
}

/// The loops as methods of their body. So rustc compiles them with the kernel's module, on a core of its
/// own; as functions, those of all kernels would be one unit of work.
trait Looped<const P: usize, const U: usize, const O: usize, const C: usize>:
    Body<P, U, O, C> + Sized
{
    unsafe fn rows(tile: &Tile<'_>) {
        // SAFETY: the caller's promise, as for `Nest::run`.
        unsafe { rows::run::<Self, P, U, O, C>(tile) }
    }

    unsafe fn columns(tile: &Tile<'_>) {
        // SAFETY: as above.
        unsafe { columns::run::<Self, P, U, O, C>(tile) }
    }

    unsafe fn entries(tile: &Tile<'_>) {
        // SAFETY: as above.
        unsafe { entries::run::<Self, P, U, O, C>(tile) }
    }
}

impl<B: Body<P, U, O, C>, const P: usize, const U: usize, const O: usize, const C: usize>
    Looped<P, U, O, C> for B
{
}
