//! The functions that a call is launched as, and what a thread does in each.

use std::array;
use std::collections::BTreeMap;
use std::ops::Range;

use super::patch::{Fusion, Patch};
use crate::batch::Batch;
use crate::bounds::{Bounds, LAST, RANK};
use crate::element::Kind;
use crate::error::Error;
use crate::kernel::CudaCode;
use crate::kernel::schedule::{Axes, Home, Pass, Schedule, Stage};

/// Memory that a function has one pointer to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Place {
    /// The first of the fields that share it.
    Field(usize),
    /// A temporary, or what the entries of a list hold.
    Buffer(usize),
    /// The data of a list's entries.
    Data,
}

/// What one thread does.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Style {
    /// All the points along these axes, or with none just one point.
    Column(Axes),
    Patch(Patch),
    Fused(Fusion),
    /// The body for an entry of a list.
    Entry,
    /// Finds the cells that an entry writes.
    Link,
    /// Makes the writes to some cells, in list order.
    Apply,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Function {
    pub stages: Range<usize>,
    pub style: Style,
    /// Each with whether it is written.
    pub places: Vec<(Place, bool)>,
}

/// With the kernel, it decides the source. No size is part of it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Plan {
    /// Those of one step in order, and then perhaps one that takes several.
    pub functions: Vec<Function>,
    /// For each field.
    pub fields: Vec<Place>,
    /// The number of boxes that the outputs have, or 0 if all have the same.
    pub targets: usize,
    pub rank: usize,
}

/// One call, as the planning sees it.
#[derive(Clone, Copy)]
pub(super) struct Kernel<'a> {
    pub batch: &'a Batch<'a>,
    pub schedule: &'static Schedule,
    pub code: &'static CudaCode,
    pub kinds: &'static [Kind],
    /// If it is to run on only some of its points.
    pub window: Option<&'a Window>,
}

/// One of the boxes in which a rank runs a pass.
pub(super) struct Window {
    /// For each stage.
    pub points: Vec<Bounds>,
    /// Whether they count for reductions, and whether the halos are to follow them at once.
    pub is_own: bool,
    pub mends_halos: bool,
}

impl<'a> Kernel<'a> {
    /// `None` if it has no point to run on.
    pub fn new(batch: &'a Batch<'a>) -> Result<Option<Self>, Error> {
        let (launch, Some(code)) = (batch.launch, batch.code().cuda) else { return Ok(None) };
        if let Some(function) = code.plain {
            let problem = format!(
                "{}: `{function}` is a `plain` function, which a GPU cannot run; mark it with \
                 `#[stencil(helper)]` and list it in `uses(..)`, or keep this kernel's grids on the CPU",
                launch.info.name
            );
            return Err(Error::Device { problem });
        }
        let kernel = Self {
            batch,
            schedule: launch.schedule,
            code,
            kinds: batch.code().kinds,
            window: None,
        };
        Ok((!launch.coverage.is_empty()).then_some(kernel))
    }

    pub fn stages(&self, range: &Range<usize>) -> &'static [Stage] {
        &self.schedule.stages[range.clone()]
    }

    /// The points that a stage runs on.
    pub fn points(&self, stage: usize) -> Bounds {
        let (launch, lacks) =
            (self.batch.launch, self.schedule.lacked_by(&self.schedule.stages[stage]));
        match (launch.list, self.window) {
            (Some(_), Some(window)) => window.points[stage],
            (Some(list), None) => list.hull,
            (None, Some(window)) => window.points[stage].flattened(lacks),
            (None, None) => launch.demand.stages[stage].flattened(lacks),
        }
    }

    pub fn can_fail(&self, stages: &Range<usize>) -> bool {
        let mut checks = self.code.checks.iter().filter(|check| stages.contains(&check.stage));
        checks.any(|check| !check.divides.is_some_and(Kind::is_float))
    }

    pub fn defers(&self, stages: &Range<usize>) -> bool {
        self.code.bodies[stages.clone()].iter().any(|body| body.defers)
    }

    /// With a margin around each allocation, such a stage can also run a little beyond its rows.
    fn is_harmless(&self, stage: usize) -> bool {
        self.code.bodies[stage].is_straight && !self.can_fail(&(stage..stage + 1))
    }

    /// Whether each row of each field starts on a whole vector.
    fn has_vectors(&self) -> bool {
        let launch = self.batch.launch;
        launch.gridded().filter(|&index| !self.schedule.fields[index].lacks[LAST]).all(|index| {
            let cells = launch.field(index, 0);
            cells.shape[LAST] * cells.view.kind.size() > Patch::VECTOR / 2
        })
    }
}

impl Plan {
    /// With fewer points than `busy`, threads would be too few if each took several.
    pub fn new(kernel: Kernel<'_>, busy: usize) -> Self {
        let (launch, schedule) = (kernel.batch.launch, kernel.schedule);
        let first = |field: usize| (0..field).find(|&other| launch.share_memory(other, field));
        let fields =
            (0..schedule.fields.len()).map(|field| Place::Field(first(field).unwrap_or(field)));
        let (targets, rank) = (launch.targets.0.len(), launch.info.rank);
        let mut plan = Self { functions: Vec::new(), fields: fields.collect(), targets, rank };
        if launch.list.is_some() {
            let count = if schedule.writes.is_empty() { 1 } else { 3 };
            [Style::Entry, Style::Link, Style::Apply][..count]
                .iter()
                .for_each(|&style| plan.add(kernel, 0..1, style));
            return plan;
        }
        let is_wide = launch.coverage.is_dense()
            && launch.coverage.hull().volume() >= busy
            && kernel.has_vectors();
        for pass in schedule.passes {
            let units = pass.stages.clone().map(|stage| schedule.unit(stage));
            let mut units = Vec::from_iter(units);
            units.dedup();
            if plan.can_join(kernel, pass, &units) {
                units = vec![pass.stages.clone()];
            }
            for stages in units {
                let is_alone = kernel.stages(&stages).iter().all(|stage| stage.sweeps.is_empty());
                let style = match is_alone && is_wide && kernel.is_harmless(stages.start) {
                    true => Patch::new(kernel, stages.start).map(Style::Patch),
                    false => None,
                };
                let column = if is_alone { [false; RANK] } else { plan.column(kernel, &stages) };
                plan.add(kernel, stages, style.unwrap_or(Style::Column(column)));
            }
        }
        if let Some(fusion) =
            (is_wide && kernel.is_harmless(0)).then(|| Fusion::new(kernel)).flatten()
        {
            plan.add(kernel, 0..1, Style::Fused(fusion));
        }
        plan
    }

    /// `None` for the operand of a reduction.
    pub fn place(&self, kernel: Kernel<'_>, buffer: usize) -> Option<Place> {
        match kernel.schedule.buffers[buffer].home {
            Home::Field { field, .. } => Some(self.fields[field]),
            Home::Temporary { .. } | Home::Held => Some(Place::Buffer(buffer)),
            Home::Data(_) => Some(Place::Data),
            Home::Reduced(..) => None,
        }
    }

    fn add(&mut self, kernel: Kernel<'_>, stages: Range<usize>, style: Style) {
        let (mut places, writes) = (BTreeMap::<Place, bool>::new(), kernel.schedule.writes);
        let mut add = |place: Option<Place>, is_written: bool| {
            place.into_iter().for_each(|place| *places.entry(place).or_default() |= is_written);
        };
        match style {
            // Their writes go through addresses, and not through a pointer of the function's.
            Style::Link => writes.iter().for_each(|write| {
                let held = write.indices.into_iter().chain([write.taken, write.component.1]);
                held.flatten().for_each(|buffer| add(self.place(kernel, buffer), false));
                add(Some(self.fields[write.field]), true);
            }),
            Style::Apply => {
                writes.iter().for_each(|write| add(self.place(kernel, write.value), false))
            }
            _ => kernel.stages(&stages).iter().for_each(|stage| {
                stage.reads.iter().for_each(|read| add(self.place(kernel, read.buffer), false));
                stage.writes.iter().for_each(|&buffer| add(self.place(kernel, buffer), true));
            }),
        }
        self.functions.push(Function { stages, style, places: places.into_iter().collect() });
    }

    /// The axes along which one thread must have all points of these stages.
    fn column(&self, kernel: Kernel<'_>, stages: &Range<usize>) -> Axes {
        let (schedule, stages) = (kernel.schedule, kernel.stages(stages));
        let cells = |buffer: usize| match schedule.buffers[buffer].home {
            Home::Field { field, component } => (Some(self.fields[field]), component),
            _ => (None, buffer),
        };
        let written =
            Vec::from_iter(stages.iter().flat_map(|stage| stage.writes).map(|&own| cells(own)));
        let is_in_column = |stage: &Stage, axis: usize| {
            let mut reads = stage
                .reads
                .iter()
                .filter(|read| read.extent[axis] != [0; 2] || read.anywhere[axis]);
            stage.sweeps.iter().any(|&sweep| schedule.sweeps[sweep].axis == axis)
                || stage.writes.iter().any(|&buffer| schedule.buffers[buffer].lacks[axis])
                || reads.any(|read| written.contains(&cells(read.buffer)))
        };
        array::from_fn(|axis| stages.iter().any(|stage| is_in_column(stage, axis)))
    }

    /// Whether a thread can take its column through a whole pass, while that is in cache.
    fn can_join(&self, kernel: Kernel<'_>, pass: &Pass, units: &[Range<usize>]) -> bool {
        let (launch, all) = (kernel.batch.launch, self.column(kernel, &pass.stages));
        let mut sweeps = units
            .iter()
            .filter(|unit| !kernel.schedule.stages[unit.start].sweeps.is_empty())
            .peekable();
        sweeps.peek().is_some()
            && sweeps.all(|unit| self.column(kernel, unit) == all)
            && launch.coverage.is_dense()
            && !(launch.has_images()
                || kernel.can_fail(&pass.stages)
                || kernel.defers(&pass.stages))
    }
}

impl Function {
    /// The steps that one launch takes.
    pub fn depth(&self) -> usize {
        if let Style::Fused(fusion) = self.style { fusion.depth } else { 1 }
    }

    /// Whether only the host can tell if its faults count. A temporary is computed on a box, and a
    /// fault in a corner that no one reads is none.
    pub fn is_tentative(&self, kernel: Kernel<'_>) -> bool {
        kernel.can_fail(&self.stages)
            && !kernel.stages(&self.stages).iter().any(|stage| stage.anchored)
    }

    /// The buffers that it reduces.
    pub fn totals(&self, kernel: Kernel<'_>) -> impl Iterator<Item = usize> {
        let has_body = !matches!(self.style, Style::Link | Style::Apply);
        let written = kernel.stages(&self.stages).iter().flat_map(|stage| stage.writes).copied();
        let buffers = kernel.schedule.buffers;
        written.filter(move |&buffer| has_body && matches!(buffers[buffer].home, Home::Reduced(..)))
    }

    /// The fields in which it finds the cells of a list's writes.
    pub fn rooms(&self) -> impl Iterator<Item = usize> {
        self.places.iter().filter_map(|own| match (self.style, own) {
            (Style::Link, &(Place::Field(field), _)) => Some(field),
            _ => None,
        })
    }
}
