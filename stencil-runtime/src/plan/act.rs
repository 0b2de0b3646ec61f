//! The parts of a step. Within an act, any box can run at any time; between acts, tiles must keep
//! the order of what they touch.

use std::array;

use smallvec::SmallVec;

use super::arguments::Pace;
use super::launch::Launch;
use crate::bounds::{Bounds, RANK, spread_out};
use crate::field::RawField;
use crate::kernel::schedule::{ANYWHERE, Axes, Home, Pass, Read};

#[derive(Clone, Copy)]
pub(crate) enum Job {
    /// Starts this field, a next time level, as the newest where the call does not write it.
    Carry(usize),
    Pass(&'static Pass),
    /// Writes the halo images of a pass that works in place, and so reads the old halo to its end.
    Spread(&'static Pass),
    /// Runs the body for the entries of a list.
    Gather,
    /// Applies their writes.
    Scatter,
}

#[derive(Clone, Copy)]
pub(crate) struct Act<'a> {
    pub launch: &'a Launch<'a>,
    pub job: Job,
    /// The axis that each loop moves along.
    pub order: [usize; RANK],
}

/// Memory that more than one act may use.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Memory {
    /// By its place among the sources.
    Argument(usize),
    /// A temporary that lasts from pass to pass, by its call and its buffer.
    Temporary(usize, usize),
    /// What the entries of a call keep for their writes.
    Held(usize),
}

/// How an act's points name the cells of some memory.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Naming {
    /// By the axes that it does not lack.
    Cells(Axes),
    /// By the entries of this call's list.
    Entries(usize),
}

/// One way in which an act uses some memory. A point writes only its own cell and its images.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub name: &'static str,
    pub memory: Memory,
    pub naming: Naming,
    /// Of a time field: the level, counted from the newest at the start of the step, or all.
    pub level: Option<isize>,
    pub pace: Pace,
    pub writes: bool,
    pub reach: [usize; RANK],
    /// How far the points lie beyond the interior, and so from the cells that their halo follows.
    pub overhang: [usize; RANK],
    /// Whether the halo changes with the interior.
    pub moves_halo: bool,
}

impl Launch<'_> {
    /// The jobs of the next steps, in order.
    #[inline]
    pub fn for_each_job(&self, mut visit: impl FnMut(Job)) {
        (0..self.info.fields.len())
            .filter(|&index| self.steps_to_carry(index) > 0)
            .for_each(|index| visit(Job::Carry(index)));
        if self.coverage.is_empty() {
            return;
        }
        if self.list.is_some() {
            visit(Job::Gather);
            return self.schedule.writes.iter().take(1).for_each(|_| visit(Job::Scatter));
        }
        for pass in self.schedule.passes {
            visit(Job::Pass(pass));
            if pass.in_place && self.has_images() {
                visit(Job::Spread(pass));
            }
        }
    }

    /// Whether some output has a halo that follows its interior.
    #[inline]
    pub fn has_images(&self) -> bool {
        self.gridded().any(|index| {
            self.info.fields[index].access.writes()
                && self.field(index, 0).field.is_some_and(|field| !field.images.is_empty())
        })
    }

    /// A box that has no images in the halo of any output.
    pub fn inland(&self) -> Bounds {
        let outputs = self.gridded().filter(|&index| self.info.fields[index].access.writes());
        outputs.fold(self.coverage.hull(), |inland, index| {
            let (lacks, field) = (self.schedule.fields[index].lacks, self.field(index, 0).field);
            let own = field
                .map_or(inland, |field| field.images.inland(field.interior()).spread_out(lacks));
            inland.intersection(&own.with_all(lacks, &inland))
        })
    }

    /// The buffers of a time field that knows one level and needs another for the next.
    pub fn only_level_and_spare(&self, field: usize) -> Option<&[RawField; 2]> {
        let (argument, levels) = (self.argument(field), self.argument(field).levels()?);
        levels
            .buffers()
            .first_chunk()
            .filter(|_| (levels.known().len(), argument.pace.ring) == (1, 2))
    }

    /// The cells of a field that the call is sure to write, by its own axes.
    pub fn written(&self, field: usize) -> Bounds {
        let all = if self.coverage.is_dense() { self.coverage.hull() } else { Bounds::EMPTY };
        self.targets.clip(self.target_of(field), &all).without(self.schedule.fields[field].lacks)
    }

    /// For how many more steps a field needs a [`Job::Carry`]. Once each buffer has had its turn
    /// they all agree, unless another call writes there.
    #[inline]
    pub fn steps_to_carry(&self, field: usize) -> usize {
        let Pace { ring, writers, .. } = self.argument(field).pace;
        let is_next =
            self.info.fields[field].level == Some(1) && ring > 1 && !self.cover.is_whole();
        let leaves_out = |all: Bounds| !all.is_empty() && self.written(field) != all;
        match is_next && leaves_out(Bounds::of_shape(*self.newest(field).shape)) {
            true if writers > 1 => usize::MAX,
            true => (ring - 1).saturating_sub(self.steps_done),
            false => 0,
        }
    }
}

impl Act<'_> {
    /// Whether its loops count the points of a strided `.over`, and not indices.
    #[inline]
    pub fn is_strided(&self) -> bool {
        !self.launch.coverage.is_dense() && !matches!(self.job, Job::Carry(_))
    }

    /// What its loops run through.
    #[inline]
    pub fn counts(&self) -> Bounds {
        match self.is_strided() {
            true => Bounds::of_shape(self.launch.coverage.counts).permuted(self.order),
            false => self.domain().permuted(self.order),
        }
    }

    /// The box around its points.
    #[inline]
    pub fn domain(&self) -> Bounds {
        let launch = self.launch;
        match self.job {
            Job::Carry(field) => Bounds::of_shape(*launch.newest(field).shape)
                .spread_out(launch.schedule.fields[field].lacks),
            Job::Scatter => launch.owners(),
            _ => launch.coverage.hull(),
        }
    }

    /// The counts of its points in a box.
    pub fn counts_in(&self, bounds: &Bounds) -> Bounds {
        match self.is_strided() {
            true => self.launch.coverage.counts_in(bounds).permuted(self.order),
            false => bounds.permuted(self.order),
        }
    }

    /// Along each axis that its indices wrap around, their period, and else 0.
    pub fn seams(&self) -> [isize; RANK] {
        let (periods, end) = (self.launch.edges.periods, self.domain().end);
        array::from_fn(|axis| {
            if self.is_strided() || end[axis] > periods[axis] { 0 } else { periods[axis] }
        })
    }

    /// The axes along which a box must hold all its points.
    #[inline]
    pub fn uncut(&self) -> Axes {
        match self.job {
            Job::Carry(field) => self.launch.schedule.fields[field].lacks,
            Job::Pass(pass) | Job::Spread(pass) => pass.uncut,
            Job::Gather => [false; RANK],
            Job::Scatter => self.launch.write_reach.map(|reach| reach == ANYWHERE),
        }
    }

    pub fn is_in_place(&self) -> bool {
        matches!(self.job, Job::Pass(pass) if pass.in_place)
    }

    /// By loop: how far from a point it reads what it writes itself, if it works in place.
    pub fn reach_in_place(&self) -> [usize; RANK] {
        let stages = match self.job {
            Job::Pass(pass) if pass.in_place => &self.launch.schedule.stages[pass.stages.clone()],
            _ => &[],
        };
        let is_in_field = |buffer: usize| !self.launch.schedule.buffers[buffer].is_local();
        let reads = stages.iter().flat_map(|stage| {
            let is_own =
                move |read: &&Read| stage.writes.contains(&read.buffer) && is_in_field(read.buffer);
            stage.reads.iter().filter(is_own)
        });
        self.order.map(|axis| {
            let offsets = reads.clone().flat_map(|read| read.extent[axis]);
            offsets.map(isize::unsigned_abs).max().unwrap_or(0)
        })
    }

    pub(super) fn touches(&self) -> SmallVec<Touch, 4> {
        let (launch, schedule) = (self.launch, self.launch.schedule);
        let mut touches = SmallVec::<Touch, 4>::new();
        let mut add = |new: Touch| {
            let key = |touch: &Touch| (touch.memory, touch.naming, touch.level, touch.writes);
            match touches.iter_mut().find(|known| key(known) == key(&new)) {
                Some(known) => {
                    known.reach = array::from_fn(|axis| known.reach[axis].max(new.reach[axis]))
                }
                None => touches.push(new),
            }
        };
        let mut of_stages = |pass: &Pass, reads: bool| {
            for stage in &schedule.stages[pass.stages.clone()] {
                let reads = stage
                    .reads
                    .iter()
                    .filter(|_| reads)
                    .map(|read| (read.buffer, false, read.reach));
                for (buffer, writes, reach) in
                    reads.chain(stage.writes.iter().map(|&own| (own, true, [0; RANK])))
                {
                    self.of_buffer(buffer, writes, reach).into_iter().for_each(&mut add);
                }
            }
        };
        match self.job {
            Job::Pass(pass) => of_stages(pass, true),
            Job::Spread(pass) => of_stages(pass, false),
            Job::Gather => of_stages(&schedule.passes[0], true),
            Job::Carry(field) => {
                let next = self.of_field(field, true, [0; RANK]);
                add(Touch { level: next.level.map(|level| level - 1), writes: false, ..next });
                add(next);
            }
            Job::Scatter => {
                add(self.of_own(
                    Memory::Held(launch.number),
                    "the list",
                    [false; RANK],
                    false,
                    launch.write_reach,
                ));
                for write in schedule.writes {
                    let (own, in_halo) =
                        (self.of_field(write.field, true, [0; RANK]), launch.may_write_halo(write));
                    add(if in_halo { Touch { level: None, moves_halo: true, ..own } } else { own });
                }
            }
        }
        touches
    }

    fn of_buffer(&self, index: usize, writes: bool, reach: [usize; RANK]) -> Option<Touch> {
        let (buffer, call) = (&self.launch.schedule.buffers[index], self.launch.number);
        match buffer.home {
            Home::Field { field, .. } => Some(self.of_field(field, writes, reach)),
            Home::Temporary { name, shared: true, .. } => {
                Some(self.of_own(Memory::Temporary(call, index), name, buffer.lacks, writes, reach))
            }
            Home::Held => {
                Some(self.of_own(Memory::Held(call), "the list", buffer.lacks, writes, reach))
            }
            _ => None,
        }
    }

    fn of_own(
        &self,
        memory: Memory,
        name: &'static str,
        lacks: Axes,
        writes: bool,
        reach: [usize; RANK],
    ) -> Touch {
        Touch {
            name,
            memory,
            naming: Naming::Cells(lacks),
            level: None,
            pace: Pace::default(),
            writes,
            reach: array::from_fn(|axis| if lacks[axis] { ANYWHERE } else { reach[axis] }),
            overhang: [0; RANK],
            moves_halo: false,
        }
    }

    fn of_field(&self, index: usize, writes: bool, reach: [usize; RANK]) -> Touch {
        let launch = self.launch;
        let (field, usage, argument) =
            (&launch.info.fields[index], &launch.schedule.fields[index], launch.argument(index));
        let own =
            self.of_own(Memory::Argument(argument.place), field.name, usage.lacks, writes, reach);
        if usage.is_per_entry {
            return Touch { naming: Naming::Entries(launch.number), reach: [0; RANK], ..own };
        }
        let (cells, periods) = (argument.newest(), launch.edges.periods);
        let (end, all) = (
            spread_out(*cells.shape, usage.lacks, 1).map(usize::cast_signed),
            launch.coverage.hull(),
        );
        Touch {
            level: Some(argument.turn(0) + field.time_offset()),
            pace: argument.pace,
            reach: array::from_fn(|axis| {
                if [0, end[axis]].contains(&periods[axis]) { own.reach[axis] } else { ANYWHERE }
            }),
            overhang: array::from_fn(|axis| {
                if writes { 0 } else { (all.end[axis] - end[axis]).max(0) as usize }
            }),
            moves_halo: cells
                .field
                .map_or(launch.boundary.is_some(), |field| !field.images.is_empty()),
            ..own
        }
    }
}
