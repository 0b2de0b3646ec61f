//! Runs all stages of a pass on one tile: their temporaries, sweeps, regions and reductions.

use std::ops::Range;
use std::sync::PoisonError;
use std::{array, slice};

use smallvec::SmallVec;

use super::batch::StageOf;
use super::executor::{Executor, Plan};
use super::scratch::{Layout, Scratch};
use super::staging::Staging;
use super::walk;
use crate::bounds::{Bounds, RANK};
use crate::kernel::schedule::{Home, Schedule, Stage};
use crate::kernel::{Stream, Tile, Walk};
use crate::program::{Demand, for_each_block};
use crate::reduce::Total;

pub(super) struct Worker<'a> {
    executor: &'a Executor<'a>,
    schedule: &'static Schedule,
    plan: &'a Plan,
    step: usize,
    demand: Demand,
    /// Each buffer as the dense walk sees it.
    homes: SmallVec<[Stream; 8]>,
    /// Each buffer as the current stage's walk sees it.
    streams: SmallVec<[Stream; 8]>,
    temporaries: Scratch,
    operands: Scratch,
    /// Empty unless this step's reductions are wanted.
    totals: Vec<Total>,
}

impl<'a> Worker<'a> {
    pub fn new(executor: &'a Executor<'a>, plan: &'a Plan, step: usize) -> Self {
        let is_reduced = executor.reduced_step == Some(step);
        Self {
            executor,
            schedule: executor.launch.schedule,
            plan,
            step,
            demand: Demand::default(),
            homes: executor.batch.homes(step).into(),
            streams: executor.batch.homes(step).into(),
            temporaries: Scratch::NONE,
            operands: Scratch::NONE,
            totals: if is_reduced { executor.blank_totals() } else { Vec::new() },
        }
    }

    /// # Safety
    /// Invariants 4 to 7 hold for these counts. All the private methods need the same.
    pub unsafe fn run(mut self, counts: &Bounds) {
        let (executor, pass) = (self.executor, self.plan.pass);
        for_each_block(counts, self.plan.chunk, Walk::IN_ORDER, |chunk| {
            self.demand.of_tile(
                executor.launch,
                pass.stages.clone(),
                &executor.indices(pass, &chunk),
            );
            self.place_temporaries();
            // SAFETY: the caller's promise covers each part.
            unsafe { self.stages(pass.stages.clone(), &mut SmallVec::new()) }
        });
        if !self.totals.is_empty() {
            let mut all = executor.totals.lock().unwrap_or_else(PoisonError::into_inner);
            all.iter_mut().zip(&self.totals).for_each(|(all, own)| all.merge(own));
        }
    }

    fn place_temporaries(&mut self) {
        let Executor { launch, walk, batch, .. } = self.executor;
        let mut layouts = SmallVec::<[(usize, Layout); 4]>::new();
        for (index, buffer) in self.schedule.buffers.iter().enumerate() {
            if buffer.is_local() {
                let cells = self.demand.cells(launch, self.plan.pass.stages.clone(), index);
                let size = batch.code().kinds[index].size();
                layouts.push((index, Layout::new(cells, buffer.lacks, walk.axes, size)));
            }
        }
        if !layouts.is_empty() {
            let mut free = self.temporaries.reserve(layouts.iter().map(|(_, own)| own.bytes).sum());
            for (index, layout) in &layouts {
                self.homes[*index] = layout.at(free);
                free = free.wrapping_add(layout.bytes);
            }
        }
    }

    /// Runs stages that lie in as many sweeps as there are `levels`, which say where those are.
    unsafe fn stages(&mut self, mut stages: Range<usize>, levels: &mut SmallVec<[isize; RANK]>) {
        let (executor, schedule) = (self.executor, self.schedule);
        while !stages.is_empty() {
            let (index, stage) = (stages.start, &schedule.stages[stages.start]);
            let mut bounds = self.demand.stages[index];
            for (&sweep, &level) in stage.sweeps.iter().zip(&*levels) {
                bounds = bounds.with(schedule.sweeps[sweep].axis, level..level + 1);
            }
            let sweep = stage.sweeps.get(levels.len()).map(|&sweep| &schedule.sweeps[sweep]);
            let own = sweep.map_or(index..index + 1, |sweep| sweep.stages.clone());
            let is_compiled =
                executor.batch.code().nests[index].sweeps && stage.sweeps.len() == levels.len() + 1;
            // SAFETY: the caller's promise.
            unsafe {
                match sweep.filter(|_| !is_compiled) {
                    None => self.stage(index, bounds),
                    Some(sweep) => {
                        // All stages of a sweep have the same levels.
                        let step = executor.launch.coverage.steps[sweep.axis] as usize;
                        let mut all = bounds.range(sweep.axis).step_by(step);
                        while let Some(level) =
                            if sweep.backward { all.next_back() } else { all.next() }
                        {
                            levels.push(level);
                            self.stages(own.clone(), levels);
                            levels.pop();
                        }
                    }
                }
                // Halos keep their values until the outermost sweep ends.
                for index in own.clone().filter(|_| levels.is_empty() && !self.plan.pass.in_place) {
                    executor.spread(index, self.step, &self.demand.stages[index]);
                }
            }
            stages.start = own.end;
        }
    }

    unsafe fn stage(&mut self, index: usize, bounds: Bounds) {
        let (launch, schedule) = (self.executor.launch, self.schedule);
        let stage = &schedule.stages[index];
        // A buffer is written once for each of its own points.
        let mut lacks =
            stage.writes.first().map_or([false; RANK], |&own| schedule.buffers[own].lacks);
        stage.sweeps.iter().for_each(|&sweep| lacks[schedule.sweeps[sweep].axis] = false);
        let innermost = stage.sweeps.last().map(|&sweep| &schedule.sweeps[sweep]);
        let backward = innermost.filter(|sweep| sweep.backward).map(|sweep| sweep.axis);
        let overwritten = self.overwritten(stage, &bounds);
        bounds.flattened(lacks).for_each_outside(&overwritten, |part| {
            launch.edges.split(stage.tests, part, backward, &mut |part, outcomes| {
                let part = launch.coverage.trim(part, stage.strided);
                if !part.is_empty() && launch.edges.is_in(stage.region, outcomes) {
                    // SAFETY: the caller's promise.
                    unsafe { self.part(index, &part, outcomes) }
                }
            });
        });
    }

    /// The part of a stage's box in which a later sweep makes its work needless.
    fn overwritten(&self, stage: &Stage, bounds: &Bounds) -> Bounds {
        let launch = self.executor.launch;
        // The sweep may read, in a halo, the image of a value that it overwrites.
        let is_seen = |&buffer: &usize| {
            matches!(self.schedule.buffers[buffer].home, Home::Field { .. })
                && self.executor.has_images
                && !launch.coverage.hull().contains(&launch.demand.reads[buffer])
        };
        match stage.overwritten_by.map(|sweep| &self.schedule.sweeps[sweep]) {
            Some(sweep) if launch.coverage.is_dense() && !stage.writes.iter().any(is_seen) => {
                bounds.with(sweep.axis, launch.demand.stages[sweep.stages.start].range(sweep.axis))
            }
            _ => Bounds::EMPTY,
        }
    }

    /// Runs a stage on a box in which its tests have these `outcomes`.
    unsafe fn part(&mut self, index: usize, bounds: &Bounds, outcomes: u64) {
        let (executor, stage) = (self.executor, &self.schedule.stages[index]);
        let Executor { launch, batch, isa, .. } = *executor;
        let nest = &batch.code().nests[index];
        let (walk, counts) = &walk::of_stage(launch, executor.walk, stage, nest.sweeps, bounds);
        for buffer in stage.buffers() {
            let home = &self.homes[buffer];
            self.streams[buffer] = if walk.dense { *home } else { home.along(walk) };
        }
        let operands = self.place_operands(stage, counts);
        let is_swept =
            |axis: usize| stage.sweeps.iter().any(|&s| self.schedule.sweeps[s].axis == axis);
        let tile = Tile {
            bounds: *counts,
            walk,
            streams: &self.streams,
            homes: &self.homes,
            outcomes,
            is_lone: nest.sweeps
                && (0..RANK).all(|a| launch.coverage.counts[a] == 1 || is_swept(a)),
            uniforms: batch.uniforms(self.step),
            step: &StageOf { batch, step: self.step, stage: index },
            isa,
            streaming: self.plan.streaming && executor.only_overwrites(index),
        };
        let may_need_copies = !(nest.sweeps || (executor.in_place && walk.dense));
        // SAFETY: the caller's promise. What the loops cannot use in place is staged; the loops of
        // a sweep can use anything that is in memory.
        unsafe {
            match may_need_copies.then(|| Staging::needed(executor, stage, &tile)).flatten() {
                None => (nest.run)(&tile),
                Some(staging) => staging.run(nest, tile),
            }
        }
        for (reduction, start, bytes) in operands {
            if let Some(total) = self.totals.get_mut(reduction) {
                // SAFETY: the stage has just stored all of these.
                total.add(unsafe { slice::from_raw_parts(start, bytes) }, isa);
            }
        }
    }

    /// Gives each reduction's operand memory with no gaps, and returns its number, start and size.
    fn place_operands(
        &mut self,
        stage: &Stage,
        counts: &Bounds,
    ) -> SmallVec<[(usize, *mut u8, usize); 2]> {
        let mut operands = SmallVec::new();
        for &buffer in stage.writes {
            let Home::Reduced(reduction, _) = self.schedule.buffers[buffer].home else { continue };
            let size = self.executor.batch.code().kinds[buffer].size();
            let room = (counts.volume() * size_of::<u64>()).next_multiple_of(crate::field::LINE);
            let start = self.operands.reserve(stage.writes.len() * room);
            let start = start.wrapping_add(operands.len() * room);
            let strides = array::from_fn(|level| {
                (level + 1..RANK).map(|inner| counts.len(inner) as isize).product::<isize>()
                    * size as isize
            });
            let origin = Stream::dense(start, strides).address(counts.start.map(|count| -count));
            self.streams[buffer] = Stream::dense(origin, strides).limited_to(|| *counts);
            operands.push((reduction, start, counts.volume() * size));
        }
        operands
    }
}
