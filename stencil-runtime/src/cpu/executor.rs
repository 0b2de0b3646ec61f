//! Runs a batch of steps: plans the tiles of each pass, and shares them out.

use std::array;
use std::sync::{Mutex, PoisonError};

use smallvec::SmallVec;

use super::batch::{Batch, StageOf};
use super::machine::Machine;
use super::steps::Totals;
use super::worker::Worker;
use super::{chunk, team};
use crate::bounds::{Bounds, LAST, RANK};
use crate::field::LINE;
use crate::kernel::schedule::{Home, Pass};
use crate::kernel::{Tile, Walk};
use crate::program::{Launch, Supply, Tiling, UNCUT, Work};
use crate::reduce::Total;
use crate::simd::Available;

pub(super) struct Executor<'a> {
    pub launch: &'a Launch<'a>,
    pub batch: &'a Batch<'a>,
    /// Tiles are in its counts.
    pub walk: &'a Walk,
    pub machine: &'a Machine,
    pub isa: Available,
    /// Whether the dense loops can use every field where it is.
    pub in_place: bool,
    /// Whether some output has a halo that follows its interior.
    pub has_images: bool,
    /// The step whose reductions are wanted, and their totals so far.
    pub reduced_step: Option<usize>,
    pub totals: Mutex<Vec<Total>>,
}

/// How one pass runs.
pub(super) struct Plan {
    pub pass: &'static Pass,
    pub tiling: Tiling,
    /// The counts that all its stages take before they go on to the next.
    pub chunk: [usize; RANK],
    /// How many points ahead a sweep asks for the fields: a box, if they come from afar.
    pub ahead: isize,
    /// Whether stages that only overwrite fields store past the caches.
    pub streaming: bool,
}

impl<'a> Executor<'a> {
    #[inline]
    pub fn new(batch: &'a Batch<'a>, walk: &'a Walk, machine: &'a Machine) -> Self {
        let launch = batch.launch;
        let buffers = launch.schedule.buffers.iter().zip(batch.homes(0)).zip(batch.code().kinds);
        let is_contiguous = buffers.into_iter().all(|((buffer, home), kind)| {
            !matches!(buffer.home, Home::Field { .. })
                || buffer.lacks[LAST]
                || home.strides[LAST] == kind.size() as isize
        });
        let is_whole = launch.supplied.iter().all(|(_, supply)| matches!(supply, Supply::Copy(_)));
        let has_images = |index: usize| {
            launch.info.fields[index].access.writes()
                && launch.field(index, 0).field.is_some_and(|field| !field.images.is_empty())
        };
        Self {
            launch,
            batch,
            walk,
            machine,
            isa: Available::up_to(machine.instruction_set),
            in_place: walk.dense && is_contiguous && is_whole,
            has_images: (0..launch.info.fields.len()).any(has_images),
            reduced_step: None,
            totals: Mutex::default(),
        }
    }

    /// Runs `steps` steps, and returns the last one's reductions if they are `wanted`.
    pub fn run(mut self, bounds: Bounds, steps: usize, wanted: bool) -> Totals {
        let schedule = self.launch.schedule;
        if wanted && schedule.reductions().next().is_some() {
            (self.reduced_step, self.totals) = (Some(steps - 1), Mutex::new(self.blank_totals()));
        }
        if !bounds.is_empty() {
            match schedule.passes {
                [only] => self.run_plans(&[self.plan(only, bounds, steps)], steps),
                passes => {
                    let plans = passes.iter().map(|pass| self.plan(pass, bounds, steps));
                    self.run_plans(&plans.collect::<Vec<_>>(), steps);
                }
            }
        }
        let totals = self.totals.into_inner().unwrap_or_else(PoisonError::into_inner);
        totals.iter().map(Total::value).collect()
    }

    pub fn blank_totals(&self) -> Vec<Total> {
        let (reductions, kinds) = (self.launch.schedule.reductions(), self.batch.code().kinds);
        reductions.map(|(buffer, reducer)| Total::new(reducer, kinds[buffer])).collect()
    }

    #[inline]
    pub fn plan(&self, pass: &'static Pass, bounds: Bounds, steps: usize) -> Plan {
        // All passes go by the same count, so that they share the grid out alike.
        let (nests, costs) = (self.batch.code().nests, &self.machine.costs);
        let cycles = nests.iter().map(|nest| nest.cycles * nest.lane).sum::<usize>();
        let cycles = cycles as f64 / self.isa.width() as f64;
        let uncut = self.walk.axes.map(|axis| pass.uncut[axis]);
        let tiling = Tiling::whole(bounds.flattened(uncut));
        let mut plan = Plan { pass, tiling, chunk: [UNCUT; RANK], ahead: 0, streaming: false };
        // Planning would take longer than such a call.
        if cycles * bounds.volume() as f64 * steps as f64 > (costs.wake / 2) as f64 {
            let work = self.work(pass, bounds, steps, cycles);
            plan.tiling = work.plan(costs, rayon::current_num_threads);
            let is_far = work.footprint() / plan.tiling.threads > 2 * costs.l2;
            plan.chunk = chunk::choose(self, pass, &bounds, is_far);
            plan.ahead = if is_far { plan.chunk[LAST].min(bounds.len(LAST)) as isize } else { 0 };
            // Streaming saves reading what is about to be overwritten, unless that is in cache anyway.
            plan.streaming = plan.tiling.depth == 1 && work.footprint() > costs.shared;
        }
        plan
    }

    /// To the planner, a whole column along the uncut axes is one point.
    fn work(&self, pass: &Pass, bounds: Bounds, steps: usize, cycles: f64) -> Work {
        let Self { launch, walk, batch, .. } = self;
        let nests = &batch.code().nests[pass.stages.clone()];
        let flat = bounds.flattened(walk.axes.map(|axis| pass.uncut[axis]));
        let (column, reach) = (bounds.volume() / flat.volume(), launch.radius(|_| true));
        let dependence = if pass.in_place { reach } else { launch.dependence() };
        let mut grain = if walk.dense { nests[nests.len() - 1].block } else { [1; RANK] };
        let across = (0..RANK).rfind(|&level| !pass.uncut[walk.axes[level]]).unwrap_or(LAST);
        grain[across] = LINE / nests.iter().map(|nest| nest.lane).min().unwrap_or(1);
        Work {
            bounds: flat,
            steps,
            depth_limit: if launch.obstacle_to_tiling().is_none() { steps } else { 1 },
            reach: walk.axes.map(|axis| if pass.uncut[axis] { 0 } else { reach[axis] }),
            dependence: walk.axes.map(|axis| dependence[axis]),
            periodic: walk.axes.map(|axis| walk.periods[axis] > 0 && !pass.in_place),
            in_place: pass.in_place,
            has_columns: column > 1,
            bytes: launch.bytes_per_point() * column,
            cycles: cycles * column as f64,
            grain,
        }
    }

    /// Only a kernel of one pass has tiles that are more than a step deep.
    fn run_plans(&self, plans: &[Plan], steps: usize) {
        if plans.iter().all(|plan| plan.tiling.is_whole()) {
            for step in (0..steps).take_while(|&step| !self.batch.failed_before(step)) {
                for plan in plans {
                    self.tile(plan, step, &plan.tiling.bounds);
                    self.end_pass(plan.pass, step);
                }
            }
            return;
        }
        // A round with no pieces ends a pass.
        let mut rounds = SmallVec::<[_; 4]>::new();
        for plan in plans {
            rounds.extend(plan.tiling.phases().into_iter().map(|pieces| (plan, pieces)));
            rounds.extend((plan.pass.in_place && self.has_images).then_some((plan, Vec::new())));
        }
        let depth = plans[0].tiling.depth;
        team::run(
            plans.iter().map(|plan| plan.tiling.threads).max().unwrap_or(1),
            steps.div_ceil(depth) * rounds.len(),
            &|round| rounds[round % rounds.len()].1.len().max(1),
            &|round, index| {
                // A band with a fault is finished, so that the first fault is among those found.
                let (first, (plan, pieces)) =
                    (round / rounds.len() * depth, &rounds[round % rounds.len()]);
                match pieces.get(index) {
                    _ if self.batch.failed_before(first) => {}
                    Some(piece) => {
                        plan.tiling.walk(piece, depth.min(steps - first), &mut |step, counts| {
                            self.tile(plan, first + step, counts);
                        })
                    }
                    None => self.end_pass(plan.pass, first),
                }
            },
        );
    }

    /// A pass that works in place reads the old halo to its end.
    fn end_pass(&self, pass: &Pass, step: usize) {
        for stage in pass.stages.clone().filter(|_| pass.in_place) {
            // SAFETY: invariant 7: no tile is running.
            unsafe { self.spread(stage, step, &self.launch.demand.stages[stage]) }
        }
    }

    /// Computes one box, and its images in the outputs' halos.
    #[inline]
    fn tile(&self, plan: &Plan, step: usize, counts: &Bounds) {
        let (Self { launch, walk, batch, isa, .. }, pass) = (self, plan.pass);
        let index = pass.stages.start;
        let stage = &launch.schedule.stages[index];
        let is_plain = self.in_place
            && launch.schedule.stages.len() == 1
            && (stage.tests, pass.uncut, pass.in_place) == (0, [false; RANK], false)
            && launch.schedule.reductions().next().is_none();
        if !is_plain {
            // SAFETY: the launch gives invariants 4 to 6, and the tiling 7.
            return unsafe { Worker::new(self, plan, step).run(counts) };
        }
        let tile = Tile {
            bounds: *counts,
            walk,
            streams: batch.homes(step),
            homes: batch.homes(step),
            cells: &batch.cells,
            outcomes: 0,
            is_lone: false,
            uniforms: batch.uniforms(step),
            step: &StageOf { batch, step, stage: index },
            isa: *isa,
            ahead: 0,
            streaming: plan.streaming && self.only_overwrites(index),
        };
        // SAFETY: as above.
        unsafe {
            (batch.code().nests[index].run)(&tile);
            self.spread(index, step, counts);
        }
    }

    /// Whether a stage writes fields, and only ones whose memory the kernel does not read.
    pub fn only_overwrites(&self, stage: usize) -> bool {
        let (schedule, homes) = (self.launch.schedule, self.batch.homes(0));
        let is_field =
            |buffer: &&usize| matches!(schedule.buffers[**buffer].home, Home::Field { .. });
        let mut fields = schedule.stages[stage].writes.iter().filter(is_field).peekable();
        fields.peek().is_some()
            && fields.all(|&buffer| {
                let mut reads = schedule.stages.iter().flat_map(|stage| stage.reads);
                reads.all(|read| homes[read.buffer].origin != homes[buffer].origin)
            })
    }

    /// Writes the images, in the halos, of what a stage has written in `bounds`.
    ///
    /// # Safety
    /// Invariant 7 for that box: whoever reads an image is no further from its source.
    #[inline]
    pub unsafe fn spread(&self, stage: usize, step: usize, bounds: &Bounds) {
        if !self.has_images || bounds.is_empty() {
            return;
        }
        for &buffer in self.launch.schedule.stages[stage].writes {
            let buffer = &self.launch.schedule.buffers[buffer];
            if let Home::Field { field, component } = buffer.home
                && let Some(field) = self.launch.field(field, step).field
            {
                let written = bounds.without(buffer.lacks);
                // SAFETY: invariant 4 and the caller's promise.
                unsafe { field.images.spread(&field.view.component(component), &written) }
            }
        }
    }

    /// The part of the grid that belongs to some counts, with all of the uncut axes.
    pub fn indices(&self, pass: &Pass, counts: &Bounds) -> Bounds {
        let (all, start, end) = (
            self.launch.coverage.hull(),
            self.walk.point(counts.start),
            self.walk.point(counts.end),
        );
        Bounds {
            start: array::from_fn(
                |axis| if pass.uncut[axis] { all.start[axis] } else { start[axis] },
            ),
            end: array::from_fn(|axis| if pass.uncut[axis] { all.end[axis] } else { end[axis] }),
        }
    }
}
