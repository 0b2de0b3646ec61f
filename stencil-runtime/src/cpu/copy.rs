//! The contiguous copy of one buffer for one box, with what lies beyond its edges.

use std::array;

use smallvec::SmallVec;

use crate::bounds::{Bounds, LAST, RANK};
use crate::element::{Element, with_kind};
use crate::field::{Image, Images, LINE, Map, View};
use crate::kernel::{Stream, Walk, opaque};
use crate::simd::{Available, Isa, Vectorised};

/// A buffer that has to be copied, everywhere or at the edges.
pub(super) struct Port<'a> {
    pub buffer: usize,
    pub view: View,
    pub extent: [[isize; 2]; RANK],
    pub reads: bool,
    pub writes: bool,
    pub is_strided: bool,
    /// What lies beyond the array, and its shape.
    pub beyond: Option<(&'a Images, &'a [usize; RANK])>,
}

/// Along one axis, `len` cells of the copy from `place` on, which come from `source` on.
#[derive(Clone, Copy)]
struct Run {
    place: isize,
    source: isize,
    len: usize,
    map: Map,
}

/// The copy of one port for one box. Along an axis with a step, it holds all the points for one
/// offset, then all for the next, so that the points follow each other.
pub(super) struct BoxCopy<'a> {
    pub port: &'a Port<'a>,
    walk: &'a Walk,
    runs: [SmallVec<Run, 3>; RANK],
    view: View,
    shape: [usize; RANK],
    /// Bytes before the first cell, so that the box's own points start on a cache line.
    lead: usize,
    pub bytes: usize,
}

impl<'a> BoxCopy<'a> {
    pub fn new(port: &'a Port<'a>, walk: &'a Walk, bounds: &Bounds) -> Self {
        let Port { view: source, extent, beyond, .. } = port;
        let first = walk.point(bounds.start);
        let mut shape = [0; RANK];
        let runs = array::from_fn(|axis| {
            let ([least, most], step, count) =
                (extent[axis], walk.steps[axis], bounds.len(walk.loops[axis]));
            let (offsets, len) = if step == 1 {
                (least..=least, count + (most - least) as usize)
            } else {
                (least..=most, count)
            };
            let mut runs = SmallVec::new();
            for offset in offsets {
                let run = Run {
                    place: shape[axis] as isize,
                    source: first[axis] + offset,
                    len,
                    map: Map::SAME,
                };
                match beyond {
                    None => runs.push(run),
                    Some((images, lens)) => split_at_edges(
                        run,
                        step,
                        lens[axis] as isize,
                        |cell| images.of_cell(axis, cell),
                        &mut runs,
                    ),
                }
                shape[axis] += len;
            }
            runs
        });
        let mut copy = *source;
        let mut bytes = source.kind.size();
        for axis in walk.axes.into_iter().rev() {
            copy.strides[axis] = bytes as isize;
            bytes = if bytes * shape[axis] < LINE {
                bytes * shape[axis]
            } else {
                (bytes * shape[axis]).next_multiple_of(LINE)
            };
        }
        let before = extent[walk.axes[LAST]][0].wrapping_mul(source.kind.size() as isize);
        let lead = before as usize % LINE;
        Self {
            port,
            walk,
            runs,
            view: copy,
            shape,
            lead,
            bytes: (lead + bytes).next_multiple_of(LINE),
        }
    }

    /// Gives it the `bytes` from `start` on.
    pub fn place(&mut self, start: *mut u8, bounds: &Bounds) -> Stream {
        self.view.origin = start.wrapping_add(self.lead);
        let walk = self.walk;
        let per_offset = |axis: usize| {
            if walk.steps[axis] == 1 { 1 } else { bounds.len(walk.loops[axis]) as isize }
        };
        let origin = array::from_fn(|axis| {
            -bounds.start[walk.loops[axis]] - self.port.extent[axis][0] * per_offset(axis)
        });
        Stream {
            origin: self.view.address(origin),
            advances: walk.axes.map(|axis| self.view.strides[axis]),
            strides: array::from_fn(|axis| self.view.strides[axis] * per_offset(axis)),
            limits: [[0; RANK], self.shape.map(|len| len as isize - 1)]
                .map(|corner| self.view.address(corner).addr()),
        }
    }

    /// # Safety
    /// The source's cells may be read, and the copy has its memory.
    pub unsafe fn gather(&self, isa: Available) {
        isa.run(Gather(self));
        for (axis, runs) in self.runs.iter().enumerate() {
            for run in runs.iter().filter(|run| run.map != Map::SAME) {
                let slab = Bounds::of_shape(self.shape).with(axis, run.place..run.place + 1);
                let cells = self.view.starting_at(slab.start);
                // SAFETY: the caller's promise; these cells of the copy have just been filled.
                unsafe { cells.fill_from(&cells, slab.shape(), run.map) }
            }
        }
    }
}

/// Copies a row at a time, each with its ends while it is in cache. Made only by
/// [`BoxCopy::gather`], whose caller vouches for the memory.
struct Gather<'a>(&'a BoxCopy<'a>);

impl Vectorised for Gather<'_> {
    #[inline(always)]
    fn run<I: Isa>(self, _: I) {
        with_kind!(self.0.view.kind, T => self.rows::<T, I::Reg>());
    }
}

impl Gather<'_> {
    /// Visits each cell along an axis, with its addresses in the copy and in the source.
    #[inline(always)]
    fn cells(&self, axis: usize, [to, from]: [*mut u8; 2], mut visit: impl FnMut([*mut u8; 2])) {
        for run in &self.0.runs[axis] {
            let ([to_first, from_first], [to_step, from_step]) = self.distances(axis, run);
            let mut cell = [to.wrapping_offset(to_first), from.wrapping_offset(from_first)];
            for _ in 0..run.len {
                visit(cell);
                cell = [cell[0].wrapping_offset(to_step), cell[1].wrapping_offset(from_step)];
            }
        }
    }

    /// In the copy and in the source, the bytes up to a run's first cell, and from cell to cell.
    #[inline(always)]
    fn distances(&self, axis: usize, run: &Run) -> ([isize; 2], [isize; 2]) {
        let BoxCopy { port, walk, view, .. } = self.0;
        let (to, from) = (view.strides[axis], port.view.strides[axis]);
        ([run.place * to, run.source.wrapping_mul(from)], [to, walk.steps[axis].wrapping_mul(from)])
    }

    #[inline(always)]
    fn rows<T: Element, Reg>(&self) {
        let BoxCopy { port, walk, runs, view, .. } = self.0;
        let ([a, b, c, along], size) = (walk.axes, size_of::<T>() as isize);
        let (mut long, mut ends) = (SmallVec::<_, 2>::new(), SmallVec::<_, 8>::new());
        for run in &runs[along] {
            let (first @ [to, from], [_, stride]) = self.distances(along, run);
            match run.len * size_of::<T>() >= size_of::<Reg>() {
                true => long.push((first, stride, run.len)),
                false => ends.extend(
                    (0..run.len as isize).map(|cell| [to + cell * size, from + cell * stride]),
                ),
            }
        }
        let (long, ends) = (&long[..], &ends[..]);
        self.cells(
            a,
            [view.origin, port.view.origin],
            #[inline(always)]
            |block| {
                self.cells(
                    b,
                    block,
                    #[inline(always)]
                    |plane| {
                        // SAFETY: the promise to `gather`.
                        self.cells(
                            c,
                            plane,
                            #[inline(always)]
                            |row| unsafe { copy_row::<T, Reg>(row, long, ends) },
                        )
                    },
                )
            },
        );
    }
}

/// Copies runs of at least a vector, each from its first cells, with the source's stride and its length;
/// and then single cells.
///
/// # Safety
/// So far from these addresses, cells may be written and read.
#[inline(always)]
unsafe fn copy_row<T, Reg>(
    [to, from]: [*mut u8; 2],
    long: &[([isize; 2], isize, usize)],
    ends: &[[isize; 2]],
) {
    let size = size_of::<T>() as isize;
    // SAFETY: the caller's promise; the last vector of a run overlaps the one before.
    unsafe {
        for &(first, stride, len) in long {
            let (to, from) = (to.offset(first[0]), from.wrapping_offset(first[1]));
            if stride == size {
                let last = len * size_of::<T>() - size_of::<Reg>();
                let mut byte = 0;
                while byte < last {
                    // Or the optimiser would make it a call, which is slow on short rows.
                    copy_one::<Reg>(opaque(to.add(byte)), from.add(byte));
                    byte += size_of::<Reg>();
                }
                copy_one::<Reg>(to.add(last), from.add(last));
            } else {
                for cell in 0..len as isize {
                    copy_one::<T>(to.offset(cell * size), from.offset(cell * stride));
                }
            }
        }
        for end in ends {
            copy_one::<T>(to.offset(end[0]), from.wrapping_offset(end[1]));
        }
    }
}

/// # Safety
/// A `T` may be read at `from` and written at `to`.
#[inline(always)]
unsafe fn copy_one<T>(to: *mut u8, from: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<T>().write_unaligned(from.cast::<T>().read_unaligned()) }
}

/// Appends `run` to `runs`, with a run of its own for each cell that is outside `0..len`.
fn split_at_edges<'a>(
    mut run: Run,
    step: isize,
    len: isize,
    image: impl Fn(isize) -> Option<&'a Image>,
    runs: &mut SmallVec<Run, 3>,
) {
    while run.len > 0 {
        let part = if (0..len).contains(&run.source) {
            Run { len: run.len.min(((len - run.source) as usize).div_ceil(step as usize)), ..run }
        } else {
            let image = image(run.source).expect("the launch supplies each cell that is read");
            Run { source: image.source, len: 1, map: image.map, ..run }
        };
        runs.push(part);
        run.place += part.len as isize;
        run.source += part.len as isize * step;
        run.len -= part.len;
    }
}
