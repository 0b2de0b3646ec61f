//! Runs one box of one act.

use smallvec::SmallVec;

use super::clipped::Clipped;
use super::swap::Swap;
use super::tally::Tally;
use super::worker::Worker;
use super::{chunk, lists, walk};
use crate::batch::{Batch, Machine, StageOf, Stint};
use crate::bounds::{Bounds, LAST, RANK};
use crate::field::LINE;
use crate::kernel::schedule::{Home, Pass, Targets};
use crate::kernel::{Stream, Tile, Walk};
use crate::plan::{Act, Job, Launch, Supply, UNCUT, for_each_block};
use crate::ranks::Ranks;
use crate::simd::Available;

/// What an entry of a list costs beside its body, in cycles.
const ENTRY: f64 = 30.0;
/// What a copied cell costs.
const COPY: f64 = 0.1;
/// In bytes and in cycles.
const LONG_ROW: usize = 64 * LINE;
const SHORT_BODY: usize = 16;

/// One call in one batch.
pub(super) struct Executor<'a> {
    pub launch: &'a Launch<'a>,
    pub batch: Batch<'a>,
    /// Boxes are in its counts.
    pub walk: Walk,
    pub machine: &'a Machine,
    pub isa: Available,
    /// Whether the dense loops can use every field where it is.
    pub in_place: bool,
    pub has_images: bool,
    /// A box that no image follows from.
    inland: Bounds,
    pub swaps: Vec<Swap<'a>>,
}

/// An act, and how its boxes run.
pub(super) struct Task<'a> {
    pub executor: &'a Executor<'a>,
    pub act: Act<'a>,
    pub counts: Bounds,
    pub plan: Plan,
    /// On one of several ranks.
    pub windows: Option<Box<Clipped>>,
}

/// How the boxes of a pass run.
pub(super) struct Plan {
    pub pass: &'static Pass,
    /// Whether its one stage needs no more than its loops.
    is_plain: bool,
    reduces: bool,
    /// The counts that all its stages take before they go on to the next.
    pub chunk: [usize; RANK],
    /// Whether the fields are too large for the caches, and whether they come from memory in each step.
    pub is_large: bool,
    pub is_far: bool,
    /// The stages that store past the caches.
    pub streaming: Vec<usize>,
}

impl<'a> Task<'a> {
    #[inline]
    pub fn new(executor: &'a Executor<'a>, job: Job) -> Self {
        let (launch, schedule) = (executor.launch, executor.launch.schedule);
        let pass =
            if let Job::Pass(pass) | Job::Spread(pass) = job { pass } else { &schedule.passes[0] };
        let is_plain = executor.in_place
            && pass.stages.len() == 1
            && (schedule.stages[pass.stages.start].tests, pass.uncut, pass.in_place)
                == (0, [false; RANK], false)
            && schedule.stages[pass.stages.start].anchored;
        let reduces = schedule.reduces(&schedule.stages[pass.stages.start]);
        let order = if let Job::Carry(_) = job { Walk::IN_ORDER } else { executor.walk.axes };
        let act = Act { launch, job, order };
        let plan = Plan {
            pass,
            is_plain,
            reduces,
            chunk: [UNCUT; RANK],
            is_large: false,
            is_far: false,
            streaming: Vec::new(),
        };
        Self { executor, act, counts: act.counts(), plan, windows: None }
    }

    /// The counts that tiles must go through.
    #[inline]
    pub fn frame(&self) -> Bounds {
        self.windows.as_ref().map_or(self.counts, |windows| windows.frame)
    }

    /// A rough count for one step.
    #[inline]
    pub fn cycles(&self) -> f64 {
        let Executor { launch, batch, isa, .. } = self.executor;
        let (nests, entries) =
            (batch.code().nests, launch.list.map_or(0, |list| list.cells.len()) as f64);
        match self.act.job {
            Job::Pass(pass) => {
                let cycles = nests[pass.stages.clone()]
                    .iter()
                    .map(|nest| nest.cycles * nest.lane)
                    .sum::<usize>();
                cycles as f64 / isa.width() as f64 * self.frame().volume() as f64
            }
            Job::Gather => entries * (ENTRY + nests[0].cycles as f64),
            Job::Scatter => entries * ENTRY * launch.schedule.writes.len() as f64,
            Job::Carry(_) | Job::Spread(_) => COPY * self.frame().volume() as f64,
        }
    }

    /// What boxes should be multiples of, if these loops are not cut.
    pub fn grain(&self, uncut: [bool; RANK]) -> [usize; RANK] {
        let Job::Pass(pass) = self.act.job else { return [1; RANK] };
        let nests = &self.executor.batch.code().nests[pass.stages.clone()];
        let mut grain =
            if self.executor.walk.dense { nests[nests.len() - 1].block } else { [1; RANK] };
        let across = (0..RANK).rfind(|&level| !uncut[level]).unwrap_or(LAST);
        grain[across] = LINE / nests.iter().map(|nest| nest.lane).min().unwrap_or(1);
        grain
    }

    /// Whether starting a box costs next to nothing.
    pub fn is_nimble(&self) -> bool {
        (self.plan.is_plain && !self.plan.reduces) || !matches!(self.act.job, Job::Pass(_))
    }

    /// For tiles over `footprint` bytes. It `is_alone` in them if nothing else uses what it leaves
    /// in cache.
    pub fn fit(&mut self, footprint: usize, is_alone: bool) {
        if let Job::Pass(pass) = self.act.job {
            let (plan, costs) = (&mut self.plan, &self.executor.machine.costs);
            plan.is_large = footprint > costs.shared / 2;
            plan.is_far = is_alone && plan.is_large;
            plan.chunk = chunk::choose(self.executor, pass, &self.counts, plan.is_far);
            // Streaming saves reading what is about to be overwritten, unless that is in cache anyway.
            if is_alone && footprint > costs.shared && self.executor.swaps.is_empty() {
                plan.streaming =
                    pass.stages.clone().filter(|&own| self.executor.can_stream(own)).collect();
            }
        }
    }

    /// # Safety
    /// Invariants 4 to 7 hold for these counts, which are among the act's own.
    #[inline]
    pub unsafe fn run(&self, step: usize, counts: &Bounds, tally: &mut Tally) {
        let Self { executor, plan, .. } = self;
        // SAFETY: the caller's promise.
        unsafe {
            match self.act.job {
                _ if !executor.batch.is_needed(step) => {}
                Job::Pass(_) => executor.pass(plan, step, counts, tally),
                Job::Spread(pass) => {
                    let bounds = executor.indices(pass, counts);
                    for stage in pass.stages.clone() {
                        executor.spread(
                            stage,
                            step,
                            &bounds.intersection(&executor.launch.demand.stages[stage]),
                        );
                    }
                }
                Job::Carry(field) => executor.carry(field, step, counts),
                Job::Gather => lists::gather(executor, step, counts, tally),
                Job::Scatter => lists::scatter(executor, step, counts, &mut tally.slots),
            }
        }
    }
}

impl<'a> Executor<'a> {
    #[inline(always)]
    pub fn new(mut batch: Batch<'a>, stint: &Stint<'a>) -> Self {
        let machine = stint.all.machine;
        let (launch, walk) = (batch.launch, walk::of_launch(batch.launch));
        let buffers = launch.schedule.buffers.iter().zip(batch.homes(0)).zip(batch.code().kinds);
        let is_contiguous = buffers.into_iter().all(|((buffer, home), kind)| {
            !matches!(buffer.home, Home::Field { .. })
                || buffer.lacks[LAST]
                || home.strides[LAST] == kind.size() as isize
        });
        let is_whole = launch.supplied.iter().all(|(_, supply)| matches!(supply, Supply::Copy(_)));
        let has_images = launch.has_images();
        // In cache, a second buffer costs less than mending the halo.
        let is_large = || {
            launch.coverage.hull().volume().saturating_mul(Launch::bytes_per_point(&[launch]))
                > machine.costs.l2
        };
        let may_swap =
            batch.calls == 1 && batch.steps() > 1 && stint.ranks == Ranks::ONE && is_large();
        let swaps = if may_swap { Swap::all(launch, batch.steps()) } else { Vec::new() };
        swaps.iter().for_each(|swap| batch.rehouse(|buffer, step| swap.home(launch, buffer, step)));
        Self {
            launch,
            walk,
            machine,
            isa: Available::up_to(machine.instruction_set),
            in_place: walk.dense && is_contiguous && is_whole,
            has_images,
            inland: if has_images && swaps.is_empty() { launch.inland() } else { Bounds::EMPTY },
            swaps,
            batch,
        }
    }

    #[inline]
    pub fn is_ever_needed(&self) -> bool {
        self.batch.is_needed(self.batch.wanted.start)
    }

    /// Whether some halo must be written after each box.
    #[inline]
    pub fn mends_halos(&self) -> bool {
        self.has_images || !self.swaps.is_empty()
    }

    /// Mends the halos after a fault or a panic.
    ///
    /// # Safety
    /// No tile is running.
    pub unsafe fn recover(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            self.swaps.iter().for_each(|swap| swap.recover());
            self.launch.recover();
        }
    }

    /// One box of a stage in the dense walk, with nothing special about it.
    #[inline]
    pub fn tile<'t>(
        &'t self,
        stage: &'t StageOf<'t>,
        bounds: Bounds,
        streams: &'t [Stream],
    ) -> Tile<'t> {
        Tile {
            bounds,
            walk: &self.walk,
            streams,
            homes: self.batch.homes(stage.step),
            cells: &self.batch.cells,
            outcomes: 0,
            live: Targets::MAX,
            entries: None,
            is_lone: false,
            uniforms: self.batch.uniforms(stage.step),
            step: stage,
            isa: self.isa,
            is_large: false,
            is_far: false,
            streaming: false,
        }
    }

    /// Computes one box, and its images in the outputs' halos.
    ///
    /// # Safety
    /// Invariants 4 to 7 hold for these counts.
    #[inline]
    unsafe fn pass(&self, plan: &Plan, step: usize, counts: &Bounds, tally: &mut Tally) {
        let (Self { launch, batch, .. }, index) = (self, plan.pass.stages.start);
        let stage = &launch.schedule.stages[index];
        if !plan.is_plain {
            let counts = counts.flattened(self.walk.axes.map(|axis| plan.pass.uncut[axis]));
            // SAFETY: the caller's promise.
            return unsafe { Worker::new(self, plan, step, tally).run(&counts) };
        }
        let (nest, own) = (&batch.code().nests[index], &StageOf { batch, step, stage: index });
        let streaming = plan.streaming.contains(&index);
        // SAFETY: the caller's promise.
        let run = |bounds: Bounds, streams: &[Stream]| unsafe {
            (nest.run)(&Tile {
                streaming,
                is_large: plan.is_large,
                ..self.tile(own, bounds, streams)
            })
        };
        if !plan.reduces && launch.targets.are_even() {
            run(*counts, batch.homes(step));
            // SAFETY: the caller's promise.
            return unsafe { self.spread(index, step, counts) };
        }
        let (common, mut streams) = (
            launch.targets.common(stage.targets, counts),
            SmallVec::<Stream, 8>::from(batch.homes(step)),
        );
        // SAFETY: the caller's promise, and the loops store at each point of their box.
        unsafe {
            for_each_block(&common, plan.chunk, Walk::IN_ORDER, |chunk| {
                tally.reduce((self, step), (stage, &chunk), &mut streams, |streams| {
                    run(chunk, streams)
                });
            });
            self.spread(index, step, &common);
            counts.for_each_outside(&common, |rim| Worker::new(self, plan, step, tally).run(&rim));
        }
    }

    /// # Safety
    /// Invariant 7 for that box.
    unsafe fn carry(&self, index: usize, step: usize, bounds: &Bounds) {
        let launch = self.launch;
        let [newest, next] = [0, 1].map(|level| launch.level(index, level, step));
        bounds.without(launch.schedule.fields[index].lacks).for_each_outside(
            &launch.written(index),
            |part| {
                // SAFETY: invariants 1 and 4 for two levels of one grid, and the caller's promise.
                unsafe {
                    next.view.copy_from(newest.view, &part);
                    next.field.iter().for_each(|field| field.images.spread(next.view, &part));
                }
            },
        );
    }

    /// Whether a stage writes fields, and only ones whose memory the kernel does not read. Their rows
    /// must lie alike in their cache lines, since a line that is streamed in part is far slower; or be
    /// long, with a body that loses little by taking them one at a time.
    fn can_stream(&self, stage: usize) -> bool {
        let (schedule, homes) = (self.launch.schedule, self.batch.homes(0));
        let is_field =
            |buffer: &&usize| matches!(schedule.buffers[**buffer].home, Home::Field { .. });
        let mut fields = schedule.stages[stage].writes.iter().filter(is_field).peekable();
        let nest = &self.batch.code().nests[stage];
        let is_long = nest.cycles <= SHORT_BODY
            && self.launch.coverage.counts[self.walk.axes[LAST]] * nest.lane >= LONG_ROW;
        fields.peek().is_some()
            && fields.all(|&buffer| {
                let mut reads = schedule.stages.iter().flat_map(|stage| stage.reads);
                let is_alike = |axis: usize| {
                    self.launch.coverage.counts[axis] == 1
                        || homes[buffer].strides[axis] % LINE as isize == 0
                };
                reads.all(|read| homes[read.buffer].origin != homes[buffer].origin)
                    && (is_long || self.walk.axes[..LAST].iter().copied().all(is_alike))
            })
    }

    /// Writes the images, in the halos, of what a stage has written in `bounds`.
    ///
    /// # Safety
    /// Invariant 7 for that box: whoever reads an image is no further from its source.
    #[inline]
    pub unsafe fn spread(&self, stage: usize, step: usize, bounds: &Bounds) {
        if self.mends_halos() && !self.inland.contains(bounds) {
            // SAFETY: the caller's promise.
            unsafe { self.mend_halos(stage, step, bounds) }
        }
    }

    /// # Safety
    /// As for [`Self::spread`].
    unsafe fn mend_halos(&self, stage: usize, step: usize, bounds: &Bounds) {
        // SAFETY: the caller's promise.
        self.swaps.iter().for_each(|swap| unsafe { swap.settle(step, bounds) });
        let is_plain = |&&buffer: &&usize| {
            self.swaps.iter().all(|swap| !swap.holds(self.launch, buffer, step))
        };
        for &buffer in self.launch.schedule.stages[stage]
            .writes
            .iter()
            .filter(|_| self.has_images)
            .filter(is_plain)
        {
            let buffer = &self.launch.schedule.buffers[buffer];
            if let Home::Field { field, component } = buffer.home
                && let Some(field) = self.launch.field(field, step).field
                && let written = bounds.without(buffer.lacks).intersection(&field.interior())
                && !written.is_empty()
            {
                // SAFETY: invariant 4 and the caller's promise.
                unsafe { field.images.spread(&field.view.component(component), &written) }
            }
        }
    }

    /// The part of the grid that belongs to some counts, with all of the uncut axes.
    pub fn indices(&self, pass: &Pass, counts: &Bounds) -> Bounds {
        let bounds =
            Bounds { start: self.walk.point(counts.start), end: self.walk.point(counts.end) };
        bounds.with_all(pass.uncut, &self.launch.coverage.hull())
    }
}
