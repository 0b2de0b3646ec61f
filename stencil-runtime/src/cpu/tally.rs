//! What one thread gathers while it works: its share of the reductions, and its time.

use std::time::Duration;
use std::{array, slice};

use super::executor::Executor;
use super::scratch::Scratch;
use crate::batch::Totals;
use crate::bounds::{Bounds, LAST};
use crate::field::LINE;
use crate::kernel::Stream;
use crate::kernel::schedule::{Home, Stage};
use crate::reduce::Total;

pub(super) struct Tally {
    first_step: usize,
    calls: usize,
    /// By step and call; empty where nothing has been added.
    totals: Vec<Vec<Total>>,
    operands: Scratch,
    /// For each call, unless time is not taken.
    pub busy: Vec<Duration>,
    /// Room for the slots of a list that lie in one box.
    pub slots: Vec<u32>,
    /// While the points are another rank's to add up.
    pub is_muted: bool,
}

impl Tally {
    #[inline]
    pub fn new(first_step: usize, calls: usize, is_timed: bool) -> Self {
        let busy = vec![Duration::ZERO; if is_timed { calls } else { 0 }];
        Self {
            first_step,
            calls,
            totals: Vec::new(),
            operands: Scratch::NONE,
            busy,
            slots: Vec::new(),
            is_muted: false,
        }
    }

    fn totals(&mut self, place: usize) -> &mut Vec<Total> {
        if self.totals.len() <= place {
            self.totals.resize_with(place + 1, Vec::new);
        }
        &mut self.totals[place]
    }

    fn totals_of(&mut self, executor: &Executor<'_>, step: usize) -> &mut [Total] {
        let totals = self.totals((step - self.first_step) * self.calls + executor.launch.number);
        if totals.is_empty() {
            let (reductions, kinds) =
                (executor.launch.schedule.reductions(), executor.batch.code().kinds);
            totals.extend(reductions.map(|(buffer, reducer)| Total::new(reducer, kinds[buffer])));
        }
        totals
    }

    pub fn values(&mut self, executor: &Executor<'_>, step: usize) -> Totals {
        self.totals_of(executor, step).iter().map(Total::value).collect()
    }

    /// Those of all the steps that are wanted.
    pub fn wanted(&mut self, executors: &[Executor<'_>]) -> Vec<&mut Total> {
        for executor in executors {
            executor.batch.wanted.clone().for_each(|step| _ = self.totals_of(executor, step));
        }
        self.totals.iter_mut().flatten().collect()
    }

    pub fn has_findings(&self) -> bool {
        !(self.totals.is_empty() && self.busy.is_empty())
    }

    /// Takes in another, which starts no earlier.
    pub fn merge(&mut self, other: Self) {
        self.busy.iter_mut().zip(other.busy).for_each(|(own, other)| *own += other);
        let first = (other.first_step - self.first_step) * self.calls;
        for (place, theirs) in (first..).zip(other.totals).filter(|(_, theirs)| !theirs.is_empty())
        {
            match self.totals(place) {
                own if own.is_empty() => *own = theirs,
                own => own.iter_mut().zip(&theirs).for_each(|(own, theirs)| own.merge(theirs)),
            }
        }
    }

    /// Gives the operands of a stage's reductions memory with no gaps, for as long as `run` takes
    /// to fill it, and adds them up while they are in cache.
    ///
    /// # Safety
    /// `run` stores an operand for each of `counts`.
    #[inline]
    pub unsafe fn reduce(
        &mut self,
        (executor, step): (&Executor<'_>, usize),
        (stage, counts): (&Stage, &Bounds),
        streams: &mut [Stream],
        run: impl FnOnce(&[Stream]),
    ) {
        let (buffers, kinds) = (executor.launch.schedule.buffers, executor.batch.code().kinds);
        let operands = stage.writes.iter().filter_map(|&buffer| match buffers[buffer].home {
            Home::Reduced(reduction, _) => Some((reduction, buffer, kinds[buffer].size())),
            _ => None,
        });
        let count = operands.clone().count();
        if count == 0 {
            return run(streams);
        }
        let (points, shape) = (counts.volume(), counts.shape());
        let room = (points * size_of::<u64>()).next_multiple_of(LINE);
        let memory = self.operands.reserve(count.saturating_mul(room));
        let operands = operands.zip((0..).map(|number| memory.wrapping_add(number * room)));
        for ((_, buffer, size), start) in operands.clone() {
            // The entries of a list have other numbers in the place of the counts that stand still.
            let strides = array::from_fn(|level| match shape[level] {
                1 if level < LAST => 0,
                _ => (shape[level + 1..].iter().product::<usize>() * size) as isize,
            });
            let origin = Stream::dense(start, strides).address(counts.start.map(|count| -count));
            streams[buffer] = Stream::dense(origin, strides).limited_to(|| *counts);
        }
        run(streams);
        if executor.batch.wanted.contains(&step) && !self.is_muted {
            let totals = self.totals_of(executor, step);
            for ((reduction, _, size), start) in operands {
                // SAFETY: the caller's promise.
                totals[reduction]
                    .add(unsafe { slice::from_raw_parts(start, points * size) }, executor.isa);
            }
        }
    }
}
