//! One run of a stage's loops, on a box in which each of its tests has one outcome.

use std::sync::PoisonError;
use std::{array, slice};

use smallvec::SmallVec;

use super::batch::StageOf;
use super::executor::{Executor, Plan};
use super::scratch::Scratch;
use super::staging::Staging;
use super::walk;
use crate::bounds::{Bounds, RANK};
use crate::field::LINE;
use crate::kernel::schedule::{Home, Stage};
use crate::kernel::{Stream, Tile, Walk};
use crate::reduce::Total;

pub(super) struct Part {
    index: usize,
    stage: &'static Stage,
    walk: Walk,
    counts: Bounds,
    outcomes: u64,
    /// Each buffer that the stage uses, as the walk sees it.
    streams: SmallVec<[Stream; 8]>,
    is_lone: bool,
    ahead: isize,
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
        outcomes: u64,
        homes: &[Stream],
    ) -> Self {
        let (launch, schedule) = (executor.launch, executor.launch.schedule);
        let (stage, sweeps) = (&schedule.stages[index], executor.batch.code().nests[index].sweeps);
        let (walk, counts) = walk::of_stage(launch, executor.walk, stage, sweeps, bounds);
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
            streams: homes
                .iter()
                .map(|home| if walk.dense { *home } else { home.along(&walk) })
                .collect(),
            is_lone: sweeps
                && (0..RANK).all(|axis| launch.coverage.counts[axis] == 1 || is_swept(axis)),
            ahead: if plan.ahead > 0 && stage.buffers().any(is_first_user) {
                plan.ahead
            } else {
                0
            },
            streaming: plan.streaming && executor.only_overwrites(index),
            reduces: stage
                .writes
                .iter()
                .any(|&own| matches!(schedule.buffers[own].home, Home::Reduced(..))),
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
        sums: &mut Sums,
    ) {
        let (batch, nest) = (executor.batch, &executor.batch.code().nests[self.index]);
        let operands =
            if self.reduces { self.place_operands(executor, sums) } else { SmallVec::new() };
        let tile = Tile {
            bounds: self.counts,
            walk: &self.walk,
            streams: &self.streams,
            homes,
            cells: &batch.cells,
            outcomes: self.outcomes,
            is_lone: self.is_lone,
            uniforms: batch.uniforms(step),
            step: &StageOf { batch, step, stage: self.index },
            isa: executor.isa,
            ahead: self.ahead,
            streaming: self.streaming,
        };
        // SAFETY: the caller's promise. What the loops cannot use in place is staged; the loops of
        // a sweep can use anything that is in memory.
        unsafe {
            if !(nest.sweeps || (executor.in_place && self.walk.dense))
                && let Some(staging) = Staging::needed(executor, self.stage, &tile)
            {
                staging.run(nest, tile);
            } else {
                (nest.run)(&tile);
            }
        }
        for &(reduction, start, bytes) in &operands {
            if let Some(total) = sums.totals.get_mut(reduction) {
                // SAFETY: the stage has just stored all of these.
                total.add(unsafe { slice::from_raw_parts(start, bytes) }, executor.isa);
            }
        }
    }

    /// Gives each reduction's operand memory with no gaps, and returns its number, start and size.
    fn place_operands(
        &mut self,
        executor: &Executor<'_>,
        sums: &mut Sums,
    ) -> SmallVec<[(usize, *mut u8, usize); 2]> {
        let (counts, buffers) = (self.counts, executor.launch.schedule.buffers);
        let room = (counts.volume() * size_of::<u64>()).next_multiple_of(LINE);
        let mut operands = SmallVec::new();
        for &buffer in self.stage.writes {
            let Home::Reduced(reduction, _) = buffers[buffer].home else { continue };
            let size = executor.batch.code().kinds[buffer].size();
            let start = sums.operands.reserve(self.stage.writes.len() * room);
            let start = start.wrapping_add(operands.len() * room);
            let points =
                |level: usize| (level + 1..RANK).map(|inner| counts.len(inner)).product::<usize>();
            let strides = array::from_fn(|level| (points(level) * size) as isize);
            let origin = Stream::dense(start, strides).address(counts.start.map(|count| -count));
            self.streams[buffer] = Stream::dense(origin, strides).limited_to(|| counts);
            operands.push((reduction, start, counts.volume() * size));
        }
        operands
    }
}

/// One tile's share of the reductions.
pub(super) struct Sums {
    operands: Scratch,
    /// Empty unless this step's reductions are wanted.
    totals: Vec<Total>,
}

impl Sums {
    pub fn new(executor: &Executor<'_>, step: usize) -> Self {
        let totals =
            if executor.reduced_step == Some(step) { executor.blank_totals() } else { Vec::new() };
        Self { operands: Scratch::NONE, totals }
    }

    pub fn hand_in(&self, executor: &Executor<'_>) {
        if !self.totals.is_empty() {
            let mut all = executor.totals.lock().unwrap_or_else(PoisonError::into_inner);
            all.iter_mut().zip(&self.totals).for_each(|(all, own)| all.merge(own));
        }
    }
}
