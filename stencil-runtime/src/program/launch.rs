//! A call whose arguments have been checked, and the buffers that each of its steps uses.

use smallvec::SmallVec;

use super::coverage::{Cover, Coverage};
use super::demand::Demand;
use super::edges::{self, Edges};
use super::reach::Supply;
use crate::bounds::{Bounds, RANK, gathered, spread_out};
use crate::error::Error;
use crate::field::{Boundary, RawField, RawTimeField, Rules, View};
use crate::kernel::schedule::{Home, Schedule};
use crate::kernel::{Access, FieldInfo, KernelInfo, Operand, Source, Stream};

/// A call as the user built it.
pub(crate) struct Request<'r, 'a> {
    pub info: &'static KernelInfo,
    pub schedule: &'static Schedule,
    pub operands: &'r mut [Operand<'a>],
    pub cover: &'r Cover,
    /// The boundaries of plain arrays.
    pub boundary: Option<&'r Rules>,
    pub steps: usize,
}

/// A checked call. Once it has been [`fit`](Self::fit), it is proof of invariant 6.
pub(crate) struct Launch<'a> {
    pub info: &'static KernelInfo,
    pub schedule: &'static Schedule,
    pub coverage: Coverage,
    /// The field that `.over` and `len` go by: the first output with all axes, or else input.
    pub leader: usize,
    pub shape: [usize; RANK],
    /// The value of `t` in the next step.
    pub time: usize,
    pub edges: Edges,
    /// What the whole call needs.
    pub demand: Demand,
    /// For each field that reads beyond a plain array, what it finds there.
    pub supplied: Vec<(usize, Supply)>,
    pub(super) boundary: Option<&'a Rules>,
    /// Whether the arguments may differ in shape.
    pub(super) any_shape: bool,
    pub(super) sources: Vec<Source<'a>>,
    /// For each argument, the number of buffers that its levels rotate through, or 0.
    rings: SmallVec<[usize; 8]>,
    steps_done: usize,
}

// SAFETY: shared access only reads fields, which are `Sync`, and the addresses of arrays.
unsafe impl Sync for Launch<'_> {}

/// The cells behind one of a kernel's fields in one step, by the field's own axes.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    pub view: &'a View,
    pub shape: &'a [usize; RANK],
    /// `None` for a plain array.
    pub field: Option<&'a RawField>,
}

impl<'a> Launch<'a> {
    /// Checks everything that the arguments decide, and allocates what the steps will need. If the
    /// schedule has moving edges, the caller must still [`fit`](Self::fit) them.
    pub fn new(request: Request<'a, '_>) -> Result<Self, Error> {
        let Request { info, schedule, operands, cover, boundary, steps } = request;
        let standing = |field: &FieldInfo| (field.axes.len() < info.rank, !field.access.writes());
        let leader = (0..info.fields.len()).min_by_key(|&index| standing(&info.fields[index]));
        let leader = leader.expect("a kernel has a field");
        let shape = *newest(&operands[info.fields[leader].argument].0).shape;
        let mut launch = Self {
            info,
            schedule,
            coverage: cover.resolve(info, &schedule.halo, info.fields[leader].name, shape)?,
            leader,
            shape,
            time: operands
                .iter()
                .find_map(|operand| levels(&operand.0))
                .map_or(0, |field| field.time),
            edges: Edges::new(schedule, SmallVec::new(), [0; RANK]),
            demand: Demand::default(),
            supplied: Vec::new(),
            boundary,
            any_shape: cover.over.is_some(),
            rings: SmallVec::from_elem(0, operands.len()),
            sources: operands.iter_mut().map(Operand::reborrow).collect(),
            steps_done: 0,
        };
        if let Some(rules) = boundary {
            if launch.sources.iter().all(|source| newest(source).field.is_some()) {
                let problem = "`.boundary` is for plain arrays, and there is none; a field has `with_boundary`";
                return Err(Error::Option { kernel: info.name, problem: problem.into() });
            }
            launch.wrap(rules.map(|sides| sides.contains(&Boundary::Periodic)));
        }
        for index in 0..info.fields.len() {
            launch.check_argument(index)?;
        }
        if !schedule.has_moving_edges() {
            launch.fit(edges::evaluate(schedule, &shape, &[]))?;
        }
        for field in info.fields.iter().filter(|field| field.level == Some(1) && steps > 0) {
            launch.make_ring(field.argument)?;
        }
        Ok(launch)
    }

    fn wrap(&mut self, periodic: [bool; RANK]) {
        for axis in (0..RANK).filter(|&axis| periodic[axis]) {
            self.edges.periods[axis] = self.shape[axis] as isize;
        }
    }

    fn check_argument(&mut self, index: usize) -> Result<(), Error> {
        let (field, usage) = (&self.info.fields[index], &self.schedule.fields[index]);
        let (kernel, argument) = (self.info.name, field.name);
        let source = &self.sources[field.argument];
        if let Some(levels) = levels(source) {
            let (needed, available) = ((1 - field.time_offset()) as usize, levels.known().len());
            if needed > available {
                return Err(Error::TooFewLevels { kernel, argument, needed, available });
            }
            if !levels.is_consistent() {
                let problem =
                    "has a level that was replaced by a field of another grid or boundary".into();
                return Err(Error::Argument { kernel, argument, problem });
            }
        }
        let cells = newest(source);
        if cells.view.components != usage.components {
            let (found, wanted) = (cells.view.components, usage.components);
            let problem = format!("has {found} components on its last axis, but needs {wanted}");
            return Err(Error::Argument { kernel, argument, problem });
        }
        // Which axes a field of lower rank has is known only if it is used.
        if field.axes.is_empty() {
            return Ok(());
        }
        if !self.any_shape && *cells.shape != gathered(self.shape, usage.lacks, 1) {
            return Err(Error::ShapeMismatch {
                kernel,
                argument,
                shape: cells.shape[RANK - field.axes.len()..].to_vec(),
                other: self.info.fields[self.leader].name,
                other_shape: self.shape[RANK - self.info.rank..].to_vec(),
            });
        }
        if let Some(raw) = cells.field {
            if let Some(problem) = &raw.problem {
                return Err(Error::Argument { kernel, argument, problem: problem.clone() });
            }
            if raw.grid.periodic != [false; RANK] {
                self.wrap(spread_out(raw.grid.periodic, usage.lacks, false));
            }
        }
        Ok(())
    }

    /// The new level overwrites the oldest if each point needs that only for itself.
    fn make_ring(&mut self, argument: usize) -> Result<(), Error> {
        let Source::LevelsMut(levels) = &mut self.sources[argument] else {
            unreachable!("only a `&mut TimeField` has its next level written");
        };
        let known = levels.known().len();
        let is_oldest = |field: &FieldInfo| {
            field.argument == argument && field.level == Some(1 - known as isize)
        };
        let oldest = self.info.fields.iter().position(is_oldest);
        let in_place =
            self.coverage.is_dense() && oldest.is_none_or(|old| self.schedule.fields[old].expires);
        if !in_place {
            levels.reserve_spare()?;
        }
        self.rings[argument] = known + usize::from(!in_place);
        Ok(())
    }

    /// What the field `index` is, `step` steps from now.
    #[inline]
    pub fn field(&self, index: usize, step: usize) -> Cells<'_> {
        let field = &self.info.fields[index];
        let source = &self.sources[field.argument];
        let Some(levels) = levels(source) else {
            return match self.supply_of(index) {
                Some(Supply::Copy(copy)) => Cells::of(copy),
                _ => newest(source),
            };
        };
        let age = match self.rings[field.argument] as isize {
            0 => -field.time_offset(),
            ring => (-field.time_offset() - step as isize).rem_euclid(ring),
        };
        Cells::of(&levels.buffers()[age as usize])
    }

    #[inline]
    pub fn supply_of(&self, field: usize) -> Option<&Supply> {
        self.supplied.iter().find(|(own, _)| *own == field).map(|(_, supply)| supply)
    }

    /// Where a buffer is, `step` steps from now, if it is a field's.
    #[inline]
    pub fn home(&self, buffer: usize, step: usize) -> Stream {
        let buffer = &self.schedule.buffers[buffer];
        let Home::Field { field, component } = buffer.home else { return Stream::NONE };
        let cells = self.field(field, step);
        let view = cells.view.component(component);
        let has_all_axes = buffer.lacks == [false; RANK];
        let strides =
            if has_all_axes { view.strides } else { spread_out(view.strides, buffer.lacks, 0) };
        Stream::dense(view.origin, strides).limited_to(|| cells.all(buffer.lacks))
    }

    /// The cells of an argument, and so of each copy of it, in which a lookup may land.
    pub fn cells(&self, buffer: usize) -> Bounds {
        let buffer = &self.schedule.buffers[buffer];
        match buffer.home {
            Home::Field { field, .. } => {
                newest(&self.sources[self.info.fields[field].argument]).all(buffer.lacks)
            }
            Home::Temporary { copy_of: Some(original), .. } => self.cells(original),
            _ => Bounds::EMPTY,
        }
    }

    /// Along each axis, how far away a point may depend on what the step before it wrote.
    pub fn dependence(&self) -> [usize; RANK] {
        self.radius(|field| self.rings[field.argument] > 0)
    }

    pub fn radius(&self, counted: impl Fn(&FieldInfo) -> bool) -> [usize; RANK] {
        let fields = self.info.fields.iter().zip(self.schedule.fields);
        fields.filter(|(field, _)| counted(field)).fold([0; RANK], |radius, (_, usage)| {
            std::array::from_fn(|axis| radius[axis].max(usage.reach[axis]))
        })
    }

    /// Why a tile cannot take several steps at once, if it cannot.
    pub fn obstacle_to_tiling(&self) -> Option<&'static str> {
        let (dependence, schedule) = (self.dependence(), self.schedule);
        let is_open_ring = |axis: usize| {
            self.edges.periods[axis] > 0
                && dependence[axis] > 0
                && self.coverage.counts[axis] != self.shape[axis]
        };
        let fields = || self.info.fields.iter().zip(schedule.fields);
        let mut reads = schedule.stages.iter().flat_map(|stage| stage.reads);
        let may_change = |buffer: usize| match schedule.buffers[buffer].home {
            Home::Field { field, .. } => self.rings[self.info.fields[field].argument] > 0,
            _ => true,
        };
        if schedule.passes.len() > 1 {
            Some("the kernel has several passes")
        } else if schedule.passes[0].uncut != [false; RANK] {
            Some("the kernel sweeps, or writes a field of lower rank")
        } else if schedule.passes[0].in_place {
            Some("the kernel works in place")
        } else if reads.any(|read| read.anywhere != [false; RANK] && may_change(read.buffer)) {
            Some("a field that changes is read at a run-time index")
        } else if !self.coverage.is_dense() {
            Some("`.over` has a step")
        } else if (0..RANK).any(is_open_ring) {
            Some("the call covers only part of a periodic axis")
        } else if fields().any(|(field, usage)| {
            *newest(&self.sources[field.argument]).shape != gathered(self.shape, usage.lacks, 1)
        }) {
            Some("the arguments differ in shape")
        } else {
            None
        }
    }

    /// The bytes that each point has in all the buffers that the steps use.
    pub fn bytes_per_point(&self) -> usize {
        let bytes = |field: &FieldInfo| {
            let buffers = match self.rings[field.argument] {
                0 => usize::from(field.access != Access::Unused),
                ring => ring * usize::from(field.level == Some(1)),
            };
            let view = newest(&self.sources[field.argument]).view;
            buffers * view.components * view.kind.size()
        };
        let is_whole = |field: &&FieldInfo| field.axes.len() == self.info.rank;
        self.info.fields.iter().filter(is_whole).map(bytes).sum::<usize>().max(1)
    }

    /// Gets the buffers ready, and says how many of `wanted` steps can now run without a pause.
    pub fn begin(&mut self, wanted: usize) -> usize {
        let mut steps = wanted;
        let covered = if self.coverage.is_dense() { self.coverage.hull() } else { Bounds::EMPTY };
        for (argument, (source, &ring)) in self.sources.iter_mut().zip(&self.rings).enumerate() {
            // A new level starts as the one before it, which matters where the call does not write.
            // Once each buffer has had its turn, they all agree there.
            if let Source::LevelsMut(levels) = source
                && let [newest, .., next] = &mut levels.buffers_mut()[..ring]
                && self.steps_done + 1 < ring
                && let Some(field) = self.info.fields.iter().position(|f| f.argument == argument)
                && let covered = covered.without(self.schedule.fields[field].lacks)
                && covered != newest.interior()
            {
                next.assign_outside(&covered, newest);
                steps = 1;
            }
            match source {
                Source::Array(..) => {}
                Source::Field(field) => field.refresh(),
                Source::Levels(levels) => levels.known().iter().for_each(RawField::refresh),
                Source::LevelsMut(levels) => levels.buffers().iter().for_each(RawField::refresh),
            }
        }
        for (index, supply) in &mut self.supplied {
            if let Supply::Copy(copy) = supply {
                let array = newest(&self.sources[self.info.fields[*index].argument]);
                // SAFETY: invariants 1 and 4; the copy has the array's shape and kind.
                unsafe { copy.view.copy_from(array.view, &copy.interior()) };
                copy.mark_stale();
                copy.refresh();
            }
        }
        steps
    }

    /// Records that `steps` steps have run.
    pub fn finish(&mut self, steps: usize) {
        for (index, supply) in &self.supplied {
            let field = &self.info.fields[*index];
            if let (Supply::Copy(copy), true) = (supply, field.access.writes()) {
                let array = newest(&self.sources[field.argument]);
                // SAFETY: invariants 1 and 4; the copy has the array's shape and kind.
                unsafe { array.view.copy_from(&copy.view, &copy.interior()) };
            }
        }
        for (source, &ring) in self.sources.iter_mut().zip(&self.rings) {
            if let Source::LevelsMut(levels) = source
                && ring > 0
            {
                levels.advance(ring, steps);
            }
        }
        self.time += steps * self.pace();
        self.steps_done += steps;
    }

    /// How much `t` grows in a step: it stands still unless the first time field advances.
    pub fn pace(&self) -> usize {
        let first = self.info.fields.iter().find(|field| field.level.is_some());
        usize::from(first.is_some_and(|field| self.rings[field.argument] > 0))
    }
}

impl<'a> Cells<'a> {
    #[inline]
    fn of(field: &'a RawField) -> Self {
        Self { view: &field.view, shape: &field.grid.shape, field: Some(field) }
    }

    /// The interior and the halo, by the axes of a kernel.
    fn all(&self, lacks: [bool; RANK]) -> Bounds {
        let own = self.field.map_or(Bounds::of_shape(*self.shape), RawField::with_halo);
        Bounds { start: spread_out(own.start, lacks, 0), end: spread_out(own.end, lacks, 1) }
    }
}

#[inline]
pub(super) fn newest<'a>(source: &'a Source<'_>) -> Cells<'a> {
    match source {
        Source::Array(view, shape) => Cells { view, shape, field: None },
        Source::Field(field) => Cells::of(field),
        Source::Levels(levels) => Cells::of(&levels.known()[0]),
        Source::LevelsMut(levels) => Cells::of(&levels.known()[0]),
    }
}

#[inline]
fn levels<'a>(source: &'a Source<'_>) -> Option<&'a RawTimeField> {
    match source {
        Source::Levels(levels) => Some(levels),
        Source::LevelsMut(levels) => Some(levels),
        Source::Array(..) | Source::Field(_) => None,
    }
}
