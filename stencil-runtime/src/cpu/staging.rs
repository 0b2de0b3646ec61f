//! Small contiguous copies of what the loops cannot use in place: the edges of a plain array with a
//! boundary, and anything whose elements do not follow each other along the vectors.

use std::array;
use std::cell::Cell;

use smallvec::SmallVec;

use crate::bounds::{Bounds, LAST, RANK, padded};
use crate::field::{Image, Images, LINE, Map, View};
use crate::kernel::{Access, Code, Stream, Tile, Walk};
use crate::program::{Launch, for_each_index};

/// A staged box takes at most this fraction of the cache, so that its copies fit there too.
const STAGED_SHARE: usize = 4;
/// Up to this many bytes, copying a whole row is cheaper than treating its ends apart.
const SHORT_ROW: usize = 8 * LINE;

thread_local! {
    static SCRATCH: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

pub(super) struct Staging<'a> {
    launch: &'a Launch<'a>,
    walk: &'a Walk,
    /// The fields that are staged everywhere.
    pub strided: SmallVec<[usize; 4]>,
    /// The counts at which no field reads beyond its array.
    inland: Bounds,
    /// The points that fit in the second-level cache.
    capacity: usize,
}

impl<'a> Staging<'a> {
    #[inline]
    pub fn needed(
        launch: &'a Launch<'a>,
        walk: &'a Walk,
        streams: &[Stream],
        cache: usize,
    ) -> Option<Self> {
        let fields = launch.info.fields;
        let is_strided = |&index: &usize| {
            let size = launch.buffer(&fields[index], 0).view.kind.size();
            streams[index].advances[LAST] != size as isize && fields[index].access != Access::Unused
        };
        if launch.supplied.is_empty() && !(0..fields.len()).any(|index| is_strided(&index)) {
            return None;
        }
        let strided = (0..fields.len()).filter(is_strided).collect();
        let mut inland = Bounds { start: [0; RANK], end: [isize::MAX; RANK] };
        for field in launch.supplied.iter().map(|&(index, _)| &fields[index]) {
            let (shape, extent) = (launch.buffer(field, 0).shape, padded(field.extent, [0; 2]));
            let count_from = |axis: usize, index: isize| {
                ((index - walk.first[axis]).max(0) as usize).div_ceil(walk.steps[axis] as usize)
                    as isize
            };
            inland = inland.intersection(&Bounds {
                start: walk.axes.map(|axis| count_from(axis, -extent[axis][0])),
                end: walk.axes.map(|axis| count_from(axis, shape[axis] as isize - extent[axis][1])),
            });
        }
        Some(Self {
            launch,
            walk,
            strided,
            inland,
            capacity: (cache / launch.bytes_per_point()).max(STAGED_SHARE),
        })
    }

    /// # Safety
    /// Invariants 4 to 7 hold for the tile, which belongs to `step`.
    pub unsafe fn run(&self, code: &Code, step: usize, tile: Tile<'_>) {
        let bounds = tile.bounds;
        let inland = bounds.intersection(&self.inland);
        let part = |bounds| Tile { bounds, ..tile };
        let has_coast_only = self.strided.is_empty()
            && !inland.is_empty()
            && bounds.len(LAST) * code.lane > SHORT_ROW;
        // SAFETY: the caller's promise covers each part. Streams are used in place only if they are
        // contiguous, and only inland.
        unsafe {
            if inland == bounds && self.strided.is_empty() {
                (code.run)(&tile);
            } else if has_coast_only && bounds.volume() <= self.capacity {
                (code.run)(&part(inland));
                bounds.for_each_outside(&inland, |coast| self.run(code, step, part(coast)));
            } else if bounds.volume() <= self.capacity / STAGED_SHARE {
                self.run_staged(code, step, tile);
            } else {
                halves(&bounds, code).into_iter().for_each(|half| self.run(code, step, part(half)));
            }
        }
    }

    /// # Safety
    /// As for [`Self::run`].
    unsafe fn run_staged(&self, code: &Code, step: usize, tile: Tile<'_>) {
        let launch = self.launch;
        let at_coast = tile.bounds.intersection(&self.inland) != tile.bounds;
        let mut stages = SmallVec::<[Stage<'_>; 4]>::new();
        for (index, field) in launch.info.fields.iter().enumerate() {
            let images = launch
                .supplied
                .iter()
                .find(|(own, _)| *own == index && at_coast)
                .map(|(_, images)| images);
            if images.is_some() || self.strided.contains(&index) {
                let buffer = launch.buffer(field, step);
                let beyond = images.map(|images| (images, buffer.shape));
                stages.push(Stage::new(
                    index,
                    buffer.view,
                    beyond,
                    padded(field.extent, [0; 2]),
                    self.walk,
                    &tile.bounds,
                ));
            }
        }

        let mut scratch = SCRATCH.take();
        let words =
            (stages.iter().map(|stage| stage.bytes).sum::<usize>() + LINE) / size_of::<u64>();
        scratch.resize(words.max(scratch.len()), 0);
        let mut free = scratch.as_mut_ptr().cast::<u8>();
        free = free.wrapping_add(free.addr().wrapping_neg() % LINE);
        let mut streams = SmallVec::<[Stream; 4]>::from_slice(tile.streams);
        for stage in &mut stages {
            stage.copy.origin = free;
            free = free.wrapping_add(stage.bytes);
            streams[stage.field] = stage.stream(self.walk, &tile.bounds);
        }

        let access = |stage: &Stage<'_>| launch.info.fields[stage.field].access;
        // SAFETY: the caller's promise, and each stage has its own part of the scratch memory.
        unsafe {
            stages.iter().filter(|stage| access(stage).reads()).for_each(|stage| stage.gather());
            (code.run)(&Tile { streams: &streams, streaming: false, ..tile });
            stages.iter().filter(|stage| access(stage).writes()).for_each(|stage| stage.scatter());
        }
        SCRATCH.set(scratch);
    }
}

/// Cuts a box of more than one point in two, keeping rows long and blocks whole where it can.
fn halves(bounds: &Bounds, code: &Code) -> [Bounds; 2] {
    let worth =
        |axis: usize| if axis == LAST { bounds.len(axis).div_ceil(64) } else { bounds.len(axis) };
    let axis = (0..RANK)
        .rev()
        .filter(|&axis| bounds.len(axis) > 1)
        .max_by_key(|&axis| worth(axis))
        .unwrap_or(LAST);
    let (half, grain) = (bounds.len(axis) / 2, if axis == LAST { LINE } else { code.block[axis] });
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

/// The copy of one field for one box. Along an axis with a step, it holds all the points for one
/// offset, then all for the next, so that the points follow each other.
struct Stage<'a> {
    field: usize,
    source: &'a View,
    steps: [isize; RANK],
    runs: [SmallVec<[Run; 3]>; RANK],
    copy: View,
    shape: [usize; RANK],
    bytes: usize,
    least_offset: [isize; RANK],
}

impl<'a> Stage<'a> {
    fn new(
        field: usize,
        source: &'a View,
        beyond: Option<(&Images, &[usize; RANK])>,
        extent: [[isize; 2]; RANK],
        walk: &Walk,
        bounds: &Bounds,
    ) -> Self {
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
        let least_offset = extent.map(|[least, _]| least);
        Self {
            field,
            source,
            steps: walk.steps,
            runs,
            copy,
            shape,
            bytes: bytes.next_multiple_of(LINE),
            least_offset,
        }
    }

    fn stream(&self, walk: &Walk, bounds: &Bounds) -> Stream {
        let per_offset = |axis: usize| {
            if walk.steps[axis] == 1 { 1 } else { bounds.len(walk.loops[axis]) as isize }
        };
        let origin = array::from_fn(|axis| {
            -bounds.start[walk.loops[axis]] - self.least_offset[axis] * per_offset(axis)
        });
        Stream {
            origin: self.copy.address(origin),
            advances: walk.axes.map(|axis| self.copy.strides[axis]),
            strides: array::from_fn(|axis| self.copy.strides[axis] * per_offset(axis)),
            limits: [[0; RANK], self.shape.map(|len| len as isize - 1)]
                .map(|corner| self.copy.address(corner).addr()),
        }
    }

    /// Visits each box of the copy with the cells that it comes from.
    fn for_each_box(&self, mut visit: impl FnMut(View, View, [usize; RANK])) {
        let strides = array::from_fn(|axis| self.source.strides[axis] * self.steps[axis]);
        for_each_index(self.runs.each_ref().map(SmallVec::len), [0, 1, 2, 3], |index| {
            let runs: [&Run; RANK] = array::from_fn(|axis| &self.runs[axis][index[axis]]);
            let source = View { strides, ..self.source.starting_at(runs.map(|run| run.source)) };
            visit(
                self.copy.starting_at(runs.map(|run| run.place)),
                source,
                runs.map(|run| run.len),
            );
        });
    }

    /// # Safety
    /// The source's cells may be read, and the copy has its memory.
    unsafe fn gather(&self) {
        // SAFETY: the caller's promise.
        self.for_each_box(|copy, source, shape| unsafe {
            copy.fill_from(&source, shape, Map::SAME)
        });
        for (axis, runs) in self.runs.iter().enumerate() {
            for run in runs.iter().filter(|run| run.map != Map::SAME) {
                let slab = Bounds::of_shape(self.shape).with(axis, run.place..run.place + 1);
                let cells = self.copy.starting_at(slab.start);
                // SAFETY: the caller's promise; these cells of the copy have just been filled.
                unsafe { cells.fill_from(&cells, slab.shape(), run.map) }
            }
        }
    }

    /// # Safety
    /// The source's cells may be written, and the copy has been filled.
    unsafe fn scatter(&self) {
        // SAFETY: the caller's promise.
        self.for_each_box(|copy, source, shape| unsafe {
            source.fill_from(&copy, shape, Map::SAME)
        });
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
