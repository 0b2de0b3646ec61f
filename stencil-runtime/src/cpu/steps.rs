//! The one path that every call takes: batches of steps, each with its uniforms and its regions.

use smallvec::SmallVec;

use super::batch::{Batch, Uniforms};
use super::executor::Executor;
use super::machine::Machine;
use super::scratch::{Layout, Scratch};
use super::walk;
use crate::bounds::RANK;
use crate::element::Number;
use crate::error::{ByteCount, Error};
use crate::kernel::{Code, Stream, UniformCode, Walk};
use crate::program::{self, Launch};

/// The most steps whose uniforms are held at once. Every usual depth of a tile divides it.
pub(super) const BATCH: usize = 1536;

/// The values of a kernel's reductions.
pub(crate) type Totals = SmallVec<[Number; 2]>;

/// Returns the reductions of the last step.
pub(crate) fn run(
    launch: &mut Launch<'_>,
    uniform_code: &UniformCode<'_>,
    steps: usize,
    machine: &Machine,
) -> Result<Totals, Error> {
    let (mut done, mut totals) = (0, Totals::new());
    let is_idle = launch.coverage.is_empty() && launch.schedule.reductions().next().is_none();
    while done < steps {
        let held = (steps - done).min(BATCH);
        let uniforms = (!is_idle).then(|| Uniforms::new(launch, uniform_code, held));
        let mut first = 0;
        while first < held {
            let Some(uniforms) = &uniforms else {
                let count = launch.begin(held - first);
                launch.finish(count);
                first += count;
                continue;
            };
            let alike = place_edges(launch, uniforms, first, held)?;
            let (walk, bounds) = walk::of_launch(launch);
            let shared = allocate_shared(launch, &uniforms.code, &walk)?;
            let count = launch.begin(alike);
            let homes = shared.iter().map(|&(buffer, home, _)| (buffer, home));
            let mut batch = Batch::new(launch, uniforms, first..first + count, homes);
            let is_last = done + first + count == steps;
            totals = Executor::new(&batch, &walk, machine).run(bounds, count, is_last);
            let failure = batch.failure();
            drop(batch);
            if let Some(failure) = failure {
                // A sweep may run on columns beyond the covered ones.
                let all = launch.coverage.hull();
                let index =
                    |axis: usize| failure.point[axis].clamp(all.start[axis], all.end[axis] - 1);
                let point =
                    (RANK - launch.info.rank..RANK).map(|axis| index(axis) as usize).collect();
                launch.finish(count);
                let (kernel, step) = (launch.info.name, done + first + failure.step);
                return Err(Error::Fault { kernel, fault: failure.fault, point, step });
            }
            launch.finish(count);
            first += count;
        }
        done += held;
    }
    Ok(totals)
}

/// Fits the launch to the step `first`, and says for how many steps before `end` that holds.
#[inline]
pub(super) fn place_edges(
    launch: &mut Launch<'_>,
    uniforms: &Uniforms<'_>,
    first: usize,
    end: usize,
) -> Result<usize, Error> {
    if !launch.schedule.has_moving_edges() {
        return Ok(end - first);
    }
    let edges = |step: usize| program::evaluate(launch.schedule, &launch.shape, uniforms.of(step));
    let now = edges(first);
    let alike = 1 + (first + 1..end).take_while(|&step| edges(step) == now).count();
    launch.fit(now).map(|()| alike)
}

/// Each temporary that lasts from pass to pass, with its place and its memory.
#[inline]
fn allocate_shared(
    launch: &Launch<'_>,
    code: &Code,
    walk: &Walk,
) -> Result<Vec<(usize, Stream, Scratch)>, Error> {
    let (schedule, mut shared) = (launch.schedule, Vec::new());
    for (index, buffer) in schedule.buffers.iter().enumerate().filter(|(_, b)| b.is_shared()) {
        let cells = launch.demand.cells(launch, 0..schedule.stages.len(), index);
        let layout = Layout::new(cells, buffer.lacks, walk.axes, code.kinds[index].size());
        let mut memory = Scratch::new(layout.bytes).ok_or_else(|| Error::Allocation {
            shape: cells.shape()[RANK - launch.info.rank..].to_vec(),
            halo: vec![[0; 2]; launch.info.rank],
            bytes: ByteCount(Some(layout.bytes)),
        })?;
        shared.push((index, layout.at(memory.reserve(layout.bytes)), memory));
    }
    Ok(shared)
}
