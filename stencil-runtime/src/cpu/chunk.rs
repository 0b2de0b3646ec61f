//! The size of the boxes on which all stages of a pass take their turns, so that what one leaves
//! for the next stays in cache.

use std::array;

use super::executor::Executor;
use crate::bounds::{Bounds, LAST, RANK};
use crate::field::LINE;
use crate::kernel::schedule::{Home, Pass};
use crate::plan::UNCUT;

/// What starting a row costs, in cache lines, while the hardware's prefetcher finds its streams.
const ROW_LINES: usize = 16;
/// What starting a box costs, in points.
const BOX_POINTS: usize = 64;
/// The least cache lines in a row of a sweep's box: enough to hide the wait for each level, or for the
/// hardware's prefetcher to get going.
const SWEPT_LINES: usize = 8;
const FAR_SWEPT_LINES: usize = 64;
/// The share of wasted work that is worth it for staying in the first-level cache.
const TOLERATED: f64 = 0.15;

/// `counts` are those of the whole call. It `is_far` if its fields come from memory.
pub(super) fn choose(
    executor: &Executor<'_>,
    pass: &Pass,
    counts: &Bounds,
    is_far: bool,
) -> [usize; RANK] {
    let Executor { launch, walk, batch, machine, .. } = executor;
    let (schedule, code) = (launch.schedule, batch.code());
    let stages = &schedule.stages[pass.stages.clone()];
    let is_kept = |&buffer: &usize| {
        stages.len() > 1 || !matches!(schedule.buffers[buffer].home, Home::Field { .. })
    };
    let is_written = |buffer: &usize| stages.iter().any(|stage| stage.writes.contains(buffer));
    let kept = (0..schedule.buffers.len()).filter(is_written).filter(is_kept);
    let bytes: usize = kept.map(|buffer| code.kinds[buffer].size()).sum();
    let is_cut = |level: usize| !pass.uncut[walk.axes[level]];
    if bytes == 0 && (0..RANK).all(is_cut) {
        return [UNCUT; RANK];
    }

    // By how much the stages overlap their neighbours.
    let (all, across) = (launch.coverage.hull(), (0..RANK).rfind(|&level| is_cut(level)));
    let lanes = LINE / code.nests[pass.stages.start].lane;
    let sweeps = code.nests[pass.stages.clone()].iter().any(|nest| nest.sweeps);
    let overlap: [usize; RANK] = array::from_fn(|level| {
        let axis = walk.axes[level];
        let boxes = &launch.demand.stages[pass.stages.clone()];
        let beyond = boxes.iter().map(|bounds| bounds.len(axis).saturating_sub(all.len(axis)));
        beyond.sum::<usize>().div_ceil(boxes.len())
            + if level == LAST && !sweeps { ROW_LINES * lanes } else { 0 }
    });
    let mut size: [usize; RANK] = array::from_fn(|level| match level {
        _ if !is_cut(level) => counts.len(level),
        LAST if sweeps && is_far => FAR_SWEPT_LINES * lanes,
        LAST if sweeps => SWEPT_LINES * lanes,
        // Short rows follow each other in memory.
        2 if sweeps && is_far && is_cut(LAST) => {
            (FAR_SWEPT_LINES * lanes / counts.len(LAST).max(1)).max(1)
        }
        _ if Some(level) == across => lanes,
        _ if walk.dense && !sweeps => code.nests[pass.stages.end - 1].block[level],
        _ => 1,
    });
    loop {
        let points = (0..RANK).map(|level| size[level].min(counts.len(level)));
        let points = points.fold(1, usize::saturating_mul);
        let open = (0..RANK).filter(|&level| size[level] < counts.len(level));
        let waste = |level: usize| overlap[level] as f64 / size[level] as f64;
        let wasted = open.clone().map(waste).sum::<f64>()
            + (BOX_POINTS * stages.len()) as f64 / points as f64;
        let room = if wasted < TOLERATED { machine.costs.l1 / 2 } else { machine.costs.l2 / 2 };
        // A lone stage keeps only operands, which are read once and in order.
        let is_lone = stages.len() == 1 && !sweeps;
        let room = if is_lone { machine.costs.l1 } else { room };
        let room = if sweeps && is_far { machine.costs.l1 / 2 } else { room };
        match open.max_by(|&a, &b| waste(a).total_cmp(&waste(b))) {
            Some(level) if points.saturating_mul(2 * bytes.max(1)) <= room => size[level] *= 2,
            _ => return size,
        }
    }
}
