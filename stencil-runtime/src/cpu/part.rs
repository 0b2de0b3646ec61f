//! One run of a stage's loops, on a box in which each of its tests has one outcome.

use std::array;

use smallvec::SmallVec;

use super::executor::{Executor, Plan};
use super::staging::Staging;
use super::tally::Tally;
use super::walk;
use crate::batch::StageOf;
use crate::bounds::{Bounds, RANK};
use crate::kernel::schedule::{CELLS, Stage, Targets};
use crate::kernel::{Stream, Tile, Walk};

pub(super) struct Part {
    index: usize,
    stage: &'static Stage,
    walk: Walk,
    counts: Bounds,
    outcomes: u64,
    live: Targets,
    /// Each buffer that the stage uses, as the walk sees it.
    streams: SmallVec<Stream, 8>,
    is_lone: bool,
    is_large: bool,
    is_far: bool,
    streaming: bool,
    reduces: bool,
}

impl Part {
    #[inline]
    pub fn new(
        executor: &Executor<'_>,
        plan: &Plan,
        index: usize,
        bounds: &Bounds,
        (outcomes, live): (u64, Targets),
        homes: &[Stream],
    ) -> Self {
        let (launch, schedule) = (executor.launch, executor.launch.schedule);
        let (stage, sweeps) = (&schedule.stages[index], executor.batch.code().nests[index].sweeps);
        let (walk, counts) = walk::of_stage(launch, &executor.walk, stage, sweeps, bounds);
        let is_swept =
            |axis: usize| stage.sweeps.iter().any(|&own| schedule.sweeps[own].axis == axis);
        let is_first_user = |buffer: usize| {
            let mut earlier = schedule.stages[plan.pass.stages.start..index].iter();
            earlier.all(|other| {
                other.overwritten_by.is_some() || other.buffers().all(|own| own != buffer)
            })
        };
        Self {
            index,
            stage,
            walk,
            counts,
            outcomes,
            live,
            streams: homes
                .iter()
                .map(|home| if walk.dense { *home } else { home.along(&walk) })
                .collect(),
            is_lone: sweeps
                && (0..RANK).all(|axis| launch.coverage.counts[axis] == 1 || is_swept(axis)),
            is_large: plan.is_large,
            is_far: plan.is_far && stage.buffers().any(is_first_user),
            streaming: plan.streaming.contains(&index),
            reduces: live & CELLS != 0 && schedule.reduces(stage),
        }
    }

    /// `homes` are those at the new place.
    #[inline]
    pub fn move_by(&mut self, by: [isize; RANK], homes: &[Stream]) {
        if self.walk.dense {
            self.counts = self.counts.moved(by);
        } else {
            self.walk.first = array::from_fn(|axis| self.walk.first[axis] + by[axis]);
        }
        for (stream, home) in self.streams.iter_mut().zip(homes) {
            stream.origin =
                if self.walk.dense { home.origin } else { home.address(self.walk.first) };
        }
    }

    /// # Safety
    /// Invariants 4 to 7 hold for the box in this step.
    #[inline]
    pub unsafe fn run(
        &mut self,
        executor: &Executor<'_>,
        step: usize,
        homes: &[Stream],
        tally: &mut Tally,
    ) {
        let Self {
            index,
            stage,
            ref walk,
            counts,
            outcomes,
            live,
            is_lone,
            is_large,
            is_far,
            streaming,
            ..
        } = *self;
        let (nest, own) = (
            &executor.batch.code().nests[index],
            &StageOf { batch: &executor.batch, step, stage: index },
        );
        let run = |streams: &[Stream]| {
            let tile = Tile {
                walk,
                homes,
                outcomes,
                live,
                is_lone,
                is_large,
                is_far,
                streaming,
                ..executor.tile(own, counts, streams)
            };
            // SAFETY: the caller's promise. What the loops cannot use in place is staged; the loops
            // of a sweep can use anything that is in memory.
            unsafe {
                if !(nest.sweeps || (executor.in_place && walk.dense))
                    && let Some(staging) = Staging::needed(executor, stage, &tile)
                {
                    staging.run(nest, tile);
                } else {
                    (nest.run)(&tile);
                }
            }
        };
        if self.reduces {
            // SAFETY: the loops store at each point of their box that is a cell.
            unsafe { tally.reduce((executor, step), (stage, &counts), &mut self.streams, run) }
        } else {
            run(&self.streams);
        }
    }
}
