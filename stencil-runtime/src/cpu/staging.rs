//! Small contiguous copies of what the loops cannot use in place: the edges of a plain array with a
//! boundary, and anything whose elements do not follow each other along the vectors.

use std::array;

use smallvec::SmallVec;

use super::executor::Executor;
use super::scratch::Scratch;
use crate::bounds::{Bounds, LAST, RANK};
use crate::field::{Image, Images, LINE, Map, View};
use crate::kernel::schedule::{self, Home};
use crate::kernel::{Nest, Stream, Tile, Walk};
use crate::plan::{Launch, Supply, for_each_index};

/// A staged box takes at most this fraction of the cache, so that its copies fit there too.
const STAGED_SHARE: usize = 4;
/// Up to this many bytes, copying a whole row is cheaper than treating its ends apart.
const SHORT_ROW: usize = 8 * LINE;

pub(super) struct Staging<'a> {
    ports: SmallVec<[Port<'a>; 4]>,
    /// The counts at which no port reads beyond its array.
    inland: Bounds,
    /// The points that fit in the second-level cache.
    capacity: usize,
}

/// A buffer that has to be copied, everywhere or at the edges.
struct Port<'a> {
    buffer: usize,
    view: View,
    extent: [[isize; 2]; RANK],
    reads: bool,
    writes: bool,
    is_strided: bool,
    /// What lies beyond the array, and its shape.
    beyond: Option<(&'a Images, &'a [usize; RANK])>,
}

impl<'a> Staging<'a> {
    pub fn needed(
        executor: &'a Executor<'a>,
        stage: &schedule::Stage,
        tile: &Tile<'_>,
    ) -> Option<Self> {
        let (launch, walk) = (executor.launch, tile.walk);
        let mut ports = SmallVec::<[Port<'a>; 4]>::new();
        let mut inland = tile.bounds;
        for (buffer, own) in launch.schedule.buffers.iter().enumerate() {
            let kind = executor.batch.code().kinds[buffer];
            let is_strided = tile.streams[buffer].advances[LAST] != kind.size() as isize
                && !own.lacks[walk.axes[LAST]];
            let beyond = match own.home {
                Home::Field { field, .. }
                    if let Some(Supply::Images(images)) = launch.supply_of(field) =>
                {
                    Some((images, launch.field(field, 0).shape))
                }
                _ => None,
            };
            if !is_strided && beyond.is_none() {
                continue;
            }
            // Lookups go to the buffer itself.
            let reads = stage.reads.iter().filter(|read| {
                (read.buffer, read.anywhere) == (buffer, [false; RANK])
                    && read.targets & tile.live != 0
                    && launch.edges.is_in(read.region, tile.outcomes)
            });
            let is_live = match own.home {
                Home::Field { field, .. } => launch.target_of(field) & tile.live != 0,
                _ => true,
            };
            let writes = is_live && stage.writes.contains(&buffer);
            let extents =
                reads.clone().map(|read| read.extent).chain(writes.then_some([[0; 2]; RANK]));
            let Some(extent) = extents.reduce(|a, b| {
                array::from_fn(|axis| [a[axis][0].min(b[axis][0]), a[axis][1].max(b[axis][1])])
            }) else {
                continue;
            };
            if let Some((_, shape)) = beyond {
                let count_from = |axis: usize, index: isize| {
                    -(walk.first[axis] - index).div_euclid(walk.steps[axis])
                };
                inland = inland.intersection(&Bounds {
                    start: walk.axes.map(|axis| count_from(axis, -extent[axis][0])),
                    end: walk
                        .axes
                        .map(|axis| count_from(axis, shape[axis] as isize - extent[axis][1])),
                });
            }
            let Stream { origin, strides, .. } = tile.homes[buffer];
            let view = View { origin, strides, kind, components: 1, plane: 0 };
            let reads = reads.count() > 0;
            ports.push(Port { buffer, view, extent, reads, writes, is_strided, beyond });
        }
        let capacity =
            (executor.machine.costs.l2 / Launch::bytes_per_point(&[launch])).max(STAGED_SHARE);
        (!ports.is_empty()).then_some(Self { ports, inland, capacity })
    }

    /// # Safety
    /// Invariants 4 to 7 hold for the tile, which is the one that this was made for or a part of it.
    pub unsafe fn run(&self, nest: &Nest, tile: Tile<'_>) {
        let bounds = tile.bounds;
        let inland = bounds.intersection(&self.inland);
        let part = |bounds| Tile { bounds, ..tile };
        let is_contiguous = self.ports.iter().all(|port| !port.is_strided);
        let has_coast_only =
            is_contiguous && !inland.is_empty() && bounds.len(LAST) * nest.lane > SHORT_ROW;
        // SAFETY: the caller's promise covers each part. Streams are used in place only if they are
        // contiguous, and only inland.
        unsafe {
            if inland == bounds && is_contiguous {
                (nest.run)(&tile);
            } else if has_coast_only && bounds.volume() <= self.capacity {
                (nest.run)(&part(inland));
                bounds.for_each_outside(&inland, |coast| self.run(nest, part(coast)));
            } else if bounds.volume() <= self.capacity / STAGED_SHARE {
                self.run_staged(nest, tile);
            } else {
                halves(&bounds, nest).into_iter().for_each(|half| self.run(nest, part(half)));
            }
        }
    }

    /// # Safety
    /// As for [`Self::run`].
    unsafe fn run_staged(&self, nest: &Nest, tile: Tile<'_>) {
        let (walk, bounds) = (tile.walk, &tile.bounds);
        let at_coast = !self.inland.contains(bounds);
        let ports = self.ports.iter().filter(|port| port.is_strided || at_coast);
        let mut copies: SmallVec<[BoxCopy<'_>; 4]> =
            ports.map(|port| BoxCopy::new(port, walk, bounds)).collect();

        let mut scratch = Scratch::NONE;
        let mut free = scratch.reserve(copies.iter().map(|copy| copy.bytes).sum());
        let mut streams = SmallVec::<[Stream; 4]>::from_slice(tile.streams);
        for copy in &mut copies {
            copy.view.origin = free;
            free = free.wrapping_add(copy.bytes);
            streams[copy.port.buffer] = copy.stream(walk, bounds);
        }

        // SAFETY: the caller's promise, and each copy has its own part of the scratch memory.
        unsafe {
            copies.iter().filter(|copy| copy.port.reads).for_each(|copy| copy.gather());
            (nest.run)(&Tile { streams: &streams, streaming: false, ..tile });
            for Port { buffer, view, .. } in
                copies.iter().map(|copy| copy.port).filter(|p| p.writes)
            {
                let [to, from] = [tile.streams[*buffer], streams[*buffer]].map(|stream| View {
                    origin: stream.origin,
                    strides: stream.advances,
                    ..*view
                });
                to.copy_from(&from, bounds);
            }
        }
    }
}

/// Cuts a box of more than one point in two, keeping rows long and blocks whole where it can.
fn halves(bounds: &Bounds, nest: &Nest) -> [Bounds; 2] {
    let worth =
        |axis: usize| if axis == LAST { bounds.len(axis).div_ceil(64) } else { bounds.len(axis) };
    let axis = (0..RANK)
        .rev()
        .filter(|&axis| bounds.len(axis) > 1)
        .max_by_key(|&axis| worth(axis))
        .unwrap_or(LAST);
    let (half, grain) = (bounds.len(axis) / 2, if axis == LAST { LINE } else { nest.block[axis] });
    let middle =
        bounds.start[axis] + if half > grain { half / grain * grain } else { half } as isize;
    [bounds.with(axis, bounds.start[axis]..middle), bounds.with(axis, middle..bounds.end[axis])]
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
struct BoxCopy<'a> {
    port: &'a Port<'a>,
    steps: [isize; RANK],
    runs: [SmallVec<[Run; 3]>; RANK],
    view: View,
    shape: [usize; RANK],
    bytes: usize,
}

impl<'a> BoxCopy<'a> {
    fn new(port: &'a Port<'a>, walk: &Walk, bounds: &Bounds) -> Self {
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
        Self {
            port,
            steps: walk.steps,
            runs,
            view: copy,
            shape,
            bytes: bytes.next_multiple_of(LINE),
        }
    }

    fn stream(&self, walk: &Walk, bounds: &Bounds) -> Stream {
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
    unsafe fn gather(&self) {
        let source = &self.port.view;
        let strides = array::from_fn(|axis| source.strides[axis] * self.steps[axis]);
        for_each_index(self.runs.each_ref().map(SmallVec::len), Walk::IN_ORDER, |index| {
            let runs: [&Run; RANK] = array::from_fn(|axis| &self.runs[axis][index[axis]]);
            let from = View { strides, ..source.starting_at(runs.map(|run| run.source)) };
            let to = self.view.starting_at(runs.map(|run| run.place));
            // SAFETY: the caller's promise.
            unsafe { to.fill_from(&from, runs.map(|run| run.len), Map::SAME) }
        });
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

/// Appends `run` to `runs`, with a run of its own for each cell that is outside `0..len`.
fn split_at_edges<'a>(
    mut run: Run,
    step: isize,
    len: isize,
    image: impl Fn(isize) -> Option<&'a Image>,
    runs: &mut SmallVec<[Run; 3]>,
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
