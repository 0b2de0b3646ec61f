//! Small contiguous copies of what the loops cannot use in place: the edges of a plain array with a
//! boundary, and anything whose elements do not follow each other along the vectors.

use std::array;

use smallvec::SmallVec;

use super::copy::{BoxCopy, Port};
use super::executor::Executor;
use super::scratch::Scratch;
use crate::bounds::{Bounds, LAST, RANK};
use crate::field::{LINE, View};
use crate::kernel::schedule::{self, Home};
use crate::kernel::{Nest, Stream, Tile};
use crate::plan::{Launch, Supply};

/// A staged box takes at most this fraction of the cache, so that its copies fit there too.
const STAGED_SHARE: usize = 4;
/// Up to this many bytes, copying a whole row is cheaper than treating its ends apart.
const SHORT_ROW: usize = 8 * LINE;

pub(super) struct Staging<'a> {
    ports: SmallVec<Port<'a>, 4>,
    /// The counts at which no port reads beyond its array.
    inland: Bounds,
    /// The points that fit in the second-level cache.
    capacity: usize,
}

impl<'a> Staging<'a> {
    pub fn needed(
        executor: &'a Executor<'a>,
        stage: &schedule::Stage,
        tile: &Tile<'_>,
    ) -> Option<Self> {
        let (launch, walk) = (executor.launch, tile.walk);
        let mut ports = SmallVec::<Port<'a>, 4>::new();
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
        // They are too large to move about on the stack.
        let mut copies = Vec::with_capacity(self.ports.len());
        ports.for_each(|port| copies.push(BoxCopy::new(port, walk, bounds)));

        let mut scratch = Scratch::NONE;
        let mut free = scratch.reserve(copies.iter().map(|copy| copy.bytes).sum());
        let mut streams = SmallVec::<Stream, 4>::from(tile.streams);
        for copy in &mut copies {
            streams[copy.port.buffer] = copy.place(free, bounds);
            free = free.wrapping_add(copy.bytes);
        }

        // SAFETY: the caller's promise, and each copy has its own part of the scratch memory.
        unsafe {
            copies.iter().filter(|copy| copy.port.reads).for_each(|copy| copy.gather(tile.isa));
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
