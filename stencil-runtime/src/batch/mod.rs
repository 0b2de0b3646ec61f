//! What an executor is given: some calls, and the uniforms of the steps that they take without a pause.

mod call;
mod machine;
mod uniforms;
mod watch;

use std::ops::Range;

pub use machine::Machine;

pub(crate) use self::call::{Batch, StageOf};
pub(crate) use self::uniforms::Uniforms;
pub(crate) use self::watch::{Ending, Meter, Totals, Watch};
use crate::bounds::RANK;
use crate::error::{Error, Fault};
use crate::kernel::{UniformCode, Variables};
use crate::plan::{Launch, Request};
use crate::ranks::{Ranks, Session};

/// Some calls that run one after the other, over and over.
pub(crate) struct Loop<'a> {
    pub calls: &'a [Request<'a>],
    /// For each call, its uniform code, and the steps whose results are wanted.
    pub codes: &'a [(&'a dyn UniformCode, Range<usize>)],
    pub variables: &'a Variables,
    pub steps: usize,
    /// What a fault calls the first step.
    pub first_step: usize,
    pub machine: &'a Machine,
    /// Whether a call that does nothing but reduce runs only in the steps that are wanted.
    pub is_lazy: bool,
}

/// The steps of a loop that run without a pause.
pub(crate) struct Stint<'a> {
    pub all: &'a Loop<'a>,
    /// One for each call.
    pub uniforms: &'a [Uniforms<'a>],
    /// Among the steps that have those uniforms.
    pub steps: Range<usize>,
    /// The loop's steps before these.
    pub done: usize,
    /// Those that share the work, and this one's part in it if they are several and it is to run.
    pub ranks: Ranks,
    pub session: Option<&'a Session<'a>>,
}

impl<'a> Stint<'a> {
    #[inline]
    pub fn first_fault(&self, batches: impl Iterator<Item = &'a Batch<'a>>) -> Option<Error> {
        let faults = batches.filter_map(|batch| Some((batch.failure()?, batch.launch)));
        let (failure, launch) = faults.min_by_key(|(failure, _)| failure.step)?;
        Some(self.fault(launch, failure.step, failure.point, failure.fault))
    }

    pub fn fault(
        &self,
        launch: &Launch<'_>,
        step: usize,
        point: [isize; RANK],
        fault: Fault,
    ) -> Error {
        // A sweep may run on columns beyond the covered ones.
        let all = launch.coverage.hull();
        let index = |axis: usize| point[axis].clamp(all.start[axis], all.end[axis] - 1);
        let point = (RANK - launch.info.rank..RANK).map(|axis| index(axis) as usize).collect();
        Error::Fault {
            kernel: launch.info.name,
            fault,
            point,
            step: self.all.first_step + self.done + step,
        }
    }
}
