//! A call whose arguments have been checked, and the buffers that each of its steps uses.

use std::slice;

use smallvec::SmallVec;

use super::arguments::Argument;
use super::coverage::{Cover, Coverage};
use super::demand::Demand;
use super::edges::{self, Edges};
use super::reach::Supply;
use super::shapes::Targeted;
use crate::bounds::{Bounds, LAST, RANK, product, spread_out};
use crate::error::Error;
use crate::field::{Boundary, RawField, RawPoints, RawTimeField, Rules, View};
use crate::kernel::schedule::{Home, Schedule};
use crate::kernel::{Access, KernelInfo, Source, Stream};

/// Keeps scaled indices and counts of bytes from overflowing. No memory holds as many, but a
/// broadcast view and the grid of a list need none.
const MOST_POINTS: u64 = 1 << 48;

/// A call as the user built it.
pub(crate) struct Request<'a> {
    pub info: &'static KernelInfo,
    pub schedule: &'static Schedule,
    /// For each operand, its place among the sources.
    pub places: &'a [usize],
    pub cover: &'a Cover,
    /// The boundaries of plain arrays.
    pub boundary: Option<&'a Rules>,
    /// Whether what lies beyond any plain array must be cells in memory.
    pub needs_cells: bool,
}

/// A checked call. Once it has been [`fit`](Self::fit), it is proof of invariant 6.
pub(crate) struct Launch<'a> {
    pub info: &'static KernelInfo,
    pub schedule: &'static Schedule,
    /// Its place among the calls of a step.
    pub number: usize,
    pub list: Option<&'a RawPoints>,
    /// How far from an entry the cell may be that owns one of its writes.
    pub write_reach: [usize; RANK],
    pub coverage: Coverage,
    pub targets: Targeted,
    /// The field that `.over` goes by: the first output with all axes, or else input.
    pub leader: usize,
    /// The cells that `len` goes by.
    pub shape: [usize; RANK],
    pub edges: Edges,
    /// What the whole call needs.
    pub demand: Demand,
    /// For each field that reads beyond a plain array, what it finds there.
    pub supplied: Vec<(usize, Supply)>,
    pub(super) cover: &'a Cover,
    pub(super) boundary: Option<&'a Rules>,
    pub(super) needs_cells: bool,
    /// Whether some argument has another shape than the leader.
    pub(super) is_uneven: bool,
    pub(super) arguments: Vec<Argument<'a>>,
    pub(super) steps_done: usize,
}

// SAFETY: shared access only reads fields and lists, which are `Sync`, and the addresses of arrays.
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
    /// It covers nothing until it has been [`check`](Self::check)ed.
    #[inline(always)]
    pub(super) fn new(
        request: &Request<'a>,
        number: usize,
        arguments: Vec<Argument<'a>>,
        steps_done: usize,
    ) -> Self {
        let &Request { info, schedule, cover, boundary, needs_cells, .. } = request;
        Self {
            info,
            schedule,
            number,
            list: arguments.last().and_then(|last| {
                if let Source::Points(list) = last.source { Some(*list) } else { None }
            }),
            write_reach: [0; RANK],
            coverage: Coverage::of(&Bounds::EMPTY),
            targets: Targeted::default(),
            leader: 0,
            shape: [0; RANK],
            edges: Edges::new(schedule, SmallVec::new(), [0; RANK]),
            demand: Demand::default(),
            supplied: Vec::new(),
            cover,
            boundary,
            needs_cells,
            is_uneven: false,
            arguments,
            steps_done,
        }
    }

    /// Checks everything that the arguments decide. If the schedule has moving edges, the caller
    /// must still [`fit`](Self::fit) them.
    pub(super) fn check(&mut self) -> Result<(), Error> {
        if let Some(index) =
            (0..self.info.fields.len()).find(|&own| self.argument(own).newest.is_none())
        {
            return Err(self.refusal(index, "is a program's handle; add the call to that program"));
        }
        self.check_sizes()?;
        self.find_coverage()?;
        if let Some(rules) = self.boundary {
            if self.gridded().all(|index| self.newest(index).field.is_some()) {
                let problem = "`.boundary` is for plain arrays, and there is none; a field has `with_boundary`";
                return Err(Error::Option { kernel: self.info.name, problem: problem.into() });
            }
            self.wrap(rules.map(|sides| sides.contains(&Boundary::Periodic)));
        }
        for index in 0..self.info.fields.len() {
            self.check_argument(index)?;
        }
        self.find_targets()?;
        if !self.schedule.writes.is_empty() {
            self.check_writes()?;
            self.write_reach = self.find_write_reach();
        }
        if !self.schedule.has_moving_edges() {
            self.fit(edges::evaluate(self.schedule, &self.shape, &[]))?;
        }
        Ok(())
    }

    #[inline]
    fn check_sizes(&self) -> Result<(), Error> {
        let check = |argument: &'static str, rank: usize, shape: &[usize; RANK]| {
            // An empty axis excuses no other.
            let points = shape.iter().map(|&len| len.max(1) as u64).fold(1, u64::saturating_mul);
            if points <= MOST_POINTS {
                return Ok(());
            }
            let shape = &shape[RANK - rank..];
            let problem =
                format!("has shape {shape:?}, but a call takes at most {MOST_POINTS} points");
            Err(Error::Argument { kernel: self.info.name, argument, problem })
        };
        if let (Some(list), Some(name)) = (self.list, self.schedule.list) {
            check(name, list.grid.rank, &list.grid.shape)?;
        }
        self.gridded().try_for_each(|index| {
            let field = &self.info.fields[index];
            let rank = if field.axes.is_empty() { self.info.rank } else { field.axes.len() };
            check(field.name, rank, self.newest(index).shape)
        })
    }

    fn wrap(&mut self, periodic: [bool; RANK]) {
        for axis in (0..RANK).filter(|&axis| periodic[axis]) {
            self.edges.periods[axis] = self.shape[axis] as isize;
        }
    }

    fn check_argument(&mut self, index: usize) -> Result<(), Error> {
        let (field, usage) = (&self.info.fields[index], &self.schedule.fields[index]);
        let (kernel, argument) = (self.info.name, field.name);
        if let Some(levels) = self.argument(index).levels().filter(|_| field.level.is_some()) {
            let (needed, available) = ((1 - field.time_offset()) as usize, levels.known().len());
            if needed > available {
                return Err(Error::TooFewLevels { kernel, argument, needed, available });
            }
            if !levels.is_consistent() {
                return Err(self.refusal(
                    index,
                    "has a level that was replaced by a field of another grid or boundary",
                ));
            }
        }
        let cells = self.newest(index);
        if cells.view.components != usage.components {
            let (found, wanted) = (cells.view.components, usage.components);
            return Err(self.refusal(
                index,
                format!("has {found} components on its last axis, but needs {wanted}"),
            ));
        }
        if let Some(list) = self.list.filter(|_| usage.is_per_entry) {
            let (found, wanted) = (cells.shape[LAST], list.cells.len());
            return match found == wanted {
                true => Ok(()),
                false => Err(self.refusal(
                    index,
                    format!("has room for {found} entries, but the list has {wanted}"),
                )),
            };
        }
        // Which axes a field of lower rank has is known only if it is used.
        if field.axes.is_empty() {
            return Ok(());
        }
        self.check_shape(index)?;
        if let Some(raw) = cells.field {
            if let Some(problem) = &raw.problem {
                return Err(self.refusal(index, problem));
            }
            if raw.grid.periodic != [false; RANK] {
                self.wrap(spread_out(raw.grid.periodic, usage.lacks, false));
            }
        }
        Ok(())
    }

    pub(super) fn refusal(&self, index: usize, problem: impl Into<String>) -> Error {
        Error::Argument {
            kernel: self.info.name,
            argument: self.info.fields[index].name,
            problem: problem.into(),
        }
    }

    /// The fields that have a value at each cell.
    #[inline]
    pub fn gridded(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        let usages = self.schedule.fields;
        (0..usages.len()).filter(|&index| !usages[index].is_per_entry)
    }

    #[inline]
    pub fn argument(&self, field: usize) -> &Argument<'a> {
        &self.arguments[self.info.fields[field].argument]
    }

    /// The argument behind a field, and not a copy of it.
    #[inline]
    pub(super) fn newest(&self, field: usize) -> Cells<'a> {
        self.argument(field).newest()
    }

    /// What the field `index` is, `step` steps from now.
    #[inline]
    pub fn field(&self, index: usize, step: usize) -> Cells<'_> {
        self.level(index, self.info.fields[index].time_offset(), step)
    }

    /// The same for the level `t + level` of its argument.
    #[inline]
    pub fn level(&self, index: usize, level: isize, step: usize) -> Cells<'_> {
        let argument = self.argument(index);
        let Some(levels) = argument.levels() else {
            return match self.supply_of(index) {
                Some(Supply::Copy(copy)) => Cells::of(copy),
                _ => argument.newest(),
            };
        };
        let age = match argument.pace.ring as isize {
            0 => -level,
            ring => (-level - argument.turn(step)).rem_euclid(ring),
        };
        // A call that takes no step has no buffer for its next level.
        Cells::of(&levels.buffers()[age.max(0) as usize])
    }

    #[inline]
    pub fn supply_of(&self, field: usize) -> Option<&Supply> {
        self.supplied.iter().find(|(own, _)| *own == field).map(|(_, supply)| supply)
    }

    /// Where a buffer is, `step` steps from now, if it is an argument's.
    #[inline]
    pub fn home(&self, buffer: usize, step: usize) -> Stream {
        let buffer = &self.schedule.buffers[buffer];
        match (buffer.home, self.list) {
            (Home::Data(column), Some(list)) => {
                let first = list.data.as_ptr().wrapping_add(column).cast_mut().cast();
                Stream::per_entry(
                    first,
                    [list.width * size_of::<u64>(), 0, 0].map(usize::cast_signed),
                )
            }
            (Home::Field { field, .. }, Some(_)) if self.schedule.fields[field].is_per_entry => {
                let view = self.newest(field).view;
                let row = view.address([0, 0, self.argument(field).turn(step), 0]);
                Stream::per_entry(row, [0, view.strides[LAST], 0])
            }
            (Home::Field { field, component }, _) => {
                let cells = self.field(field, step);
                let view = cells.view.component(component);
                let has_all_axes = buffer.lacks == [false; RANK];
                let strides = if has_all_axes {
                    view.strides
                } else {
                    spread_out(view.strides, buffer.lacks, 0)
                };
                Stream::dense(view.origin, strides).limited_to(|| cells.all(buffer.lacks))
            }
            _ => Stream::NONE,
        }
    }

    /// The cells of an argument, and so of each copy of it, in which a lookup may land.
    pub fn cells(&self, buffer: usize) -> Bounds {
        let buffer = &self.schedule.buffers[buffer];
        match buffer.home {
            Home::Field { field, .. } => match self.list.and(self.supply_of(field)) {
                Some(Supply::Copy(copy)) => Cells::of(copy).all(buffer.lacks),
                _ => self.newest(field).all(buffer.lacks),
            },
            Home::Temporary { copy_of: Some(original), .. } => self.cells(original),
            _ => Bounds::EMPTY,
        }
    }

    /// How far from a covered point any field is read, but for lookups.
    pub fn radius(&self) -> [usize; RANK] {
        let widest = |radius: [usize; RANK], reach: [usize; RANK]| {
            std::array::from_fn(|axis| radius[axis].max(reach[axis]))
        };
        self.schedule.fields.iter().map(|usage| usage.reach).fold([0; RANK], widest)
    }

    /// Each field with all axes, and the bytes that a point has in it.
    fn sizes(&self) -> impl Iterator<Item = (usize, usize)> {
        let whole =
            self.gridded().filter(|&index| self.info.fields[index].axes.len() == self.info.rank);
        whole
            .map(|index| (index, self.newest(index).view))
            .map(|(index, view)| (index, view.components * view.kind.size()))
    }

    /// The bytes that each point has in all the buffers that the steps of some calls use.
    pub fn bytes_per_point(launches: &[&Self]) -> usize {
        let mut used = SmallVec::<_, 8>::new();
        for launch in launches {
            for (index, size) in launch
                .sizes()
                .filter(|&(index, _)| launch.info.fields[index].access != Access::Unused)
            {
                used.push(match launch.argument(index) {
                    Argument { place, pace, .. } if pace.ring > 0 => (*place, 0, pace.ring * size),
                    Argument { place, .. } => {
                        (*place, launch.info.fields[index].time_offset(), size)
                    }
                });
            }
        }
        used.sort_unstable();
        used.dedup();
        used.iter().map(|(_, _, bytes)| bytes).sum::<usize>().max(1)
    }

    /// The points or entries of a step, and the least bytes that they must read and write.
    pub fn work(&self) -> (usize, usize) {
        let points =
            self.list.map_or(self.coverage.counts.iter().product(), |list| list.cells.len());
        let bytes = |(index, size): (usize, usize)| {
            let access = self.info.fields[index].access;
            let own = self.newest(index).shape.iter().product();
            let cells =
                if self.schedule.fields[index].scales.is_some() { own } else { points.min(own) };
            cells * size * (usize::from(access.reads()) + usize::from(access.writes()))
        };
        (points, self.sizes().map(bytes).sum())
    }

    /// For a person: the kernel, and how much it has to do.
    pub fn heading(&self, steps: usize) -> String {
        let points = match self.list {
            Some(list) => format!("{} entries", list.cells.len()),
            None => format!("{} points", product(&self.coverage.counts[RANK - self.info.rank..])),
        };
        format!("{}: {points}, {steps} step(s)", self.info.name)
    }

    /// The value of `t` in the next step, and how much it grows in each.
    #[inline]
    pub fn clock(&self) -> (usize, usize) {
        let first = self
            .info
            .fields
            .iter()
            .position(|field| field.level.is_some())
            .map(|index| self.argument(index));
        first
            .and_then(|own| Some((own.levels()?.time + own.before, own.pace.turns)))
            .unwrap_or((0, 0))
    }

    /// Visits each field and level that the steps may use, and says whether they may write it.
    #[inline]
    pub fn for_each_field(&self, mut visit: impl FnMut(&RawField, bool)) {
        for (index, info) in self.info.fields.iter().enumerate() {
            let own = self.field(index, 0).field.map(slice::from_ref).unwrap_or_default();
            let fields = self.argument(index).levels().map_or(own, RawTimeField::buffers);
            fields.iter().for_each(|field| visit(field, info.access.writes()));
        }
    }

    /// Gets the buffers ready for the steps.
    #[inline]
    pub fn begin(&mut self) {
        self.arguments.iter().for_each(Argument::refresh);
        for (index, supply) in &mut self.supplied {
            if let Supply::Copy(copy) = supply {
                let array = self.arguments[self.info.fields[*index].argument].newest();
                // SAFETY: invariants 1 and 4; the copy has the array's shape and kind.
                unsafe { copy.view.copy_from(array.view, &copy.interior()) };
                copy.mark_stale();
                copy.refresh();
            }
        }
    }

    /// Makes the outputs' halos follow their interiors again, after a box was left half done.
    ///
    /// # Safety
    /// No tile is running.
    pub unsafe fn recover(&self) {
        for index in self.gridded().filter(|&index| self.info.fields[index].access.writes()) {
            let argument = self.argument(index);
            let alone = argument.newest().field.map(slice::from_ref).unwrap_or_default();
            for field in argument.levels().map_or(alone, RawTimeField::buffers) {
                // SAFETY: invariant 4, and the caller's promise.
                unsafe { field.write_images() }
            }
        }
    }

    /// Puts what the steps have written to copies in the arrays.
    #[inline]
    pub fn finish(&self) {
        for (index, supply) in &self.supplied {
            if let (Supply::Copy(copy), true) = (supply, self.info.fields[*index].access.writes()) {
                copy.to_host(false);
                // SAFETY: invariants 1 and 4; the copy has the array's shape and kind.
                unsafe { self.newest(*index).view.copy_from(&copy.view, &copy.interior()) };
            }
        }
    }
}

impl<'a> Cells<'a> {
    #[inline]
    pub fn of(field: &'a RawField) -> Self {
        Self { view: &field.view, shape: &field.grid.shape, field: Some(field) }
    }

    /// The interior and the halo, by the axes of a kernel.
    fn all(&self, lacks: [bool; RANK]) -> Bounds {
        self.field.map_or(Bounds::of_shape(*self.shape), RawField::with_halo).spread_out(lacks)
    }
}
