//! How much runs between two exchanges. All ranks must come to the same answer.

use std::ops::Range;

use super::Split;
use crate::bounds::RANK;
use crate::kernel::Source;
use crate::plan::{Chain, Skew};

/// What an exchange costs in waiting, in updates of a point.
const LATENCY: f64 = 50_000.0;
/// Progress is reported, and a failure found, only between bands.
const DEEPEST: usize = 128;

/// Whole steps, or one call of one step.
pub(super) struct Band {
    pub steps: Range<usize>,
    pub calls: Range<usize>,
}

impl Split<'_> {
    pub(super) fn bands(&self) -> impl Iterator<Item = Band> + use<> {
        let (steps, calls, depth) = (self.steps, self.calls.len(), self.depth());
        let (depth, width) = depth.map_or((1, 1), |depth| (depth, calls));
        (0..steps).step_by(depth).flat_map(move |step| {
            let steps = step..steps.min(step + depth);
            (0..calls)
                .step_by(width)
                .map(move |call| Band { steps: steps.clone(), calls: call..call + width })
        })
    }

    /// The steps in a band, unless each call needs its own.
    pub(super) fn depth(&self) -> Option<usize> {
        let partition = self.calls[0].partition;
        // The entries of an array are merged after each call.
        let has_entries = self.calls.iter().map(|call| call.batch.launch).any(|launch| {
            (0..launch.info.fields.len()).any(|index| {
                launch.schedule.fields[index].is_per_entry
                    && matches!(launch.argument(index).source, Source::Array(..))
            })
        });
        if self.is_stepwise
            || has_entries
            || self.calls.iter().any(|call| call.partition != partition)
        {
            return None;
        }
        let chain = self.chain(0..self.calls.len())?;
        if chain.barrier_between_steps().is_some() {
            return Some(1);
        }
        let (Skew { slope, .. }, sides) = (chain.skew([1; RANK], true), partition.sides());
        let cut = (0..RANK).filter(|&axis| partition.parts[axis] > 1 && slope[axis] > 0);
        // Each further step adds this share of a part to the ghosts that are computed, on average,
        // and each band costs about one more pass through memory.
        let growth: f64 =
            cut.clone().map(|axis| slope[axis] as f64 / sides[axis].max(1) as f64).sum();
        let points: f64 = sides.iter().map(|&side| side.max(1) as f64).product();
        let best = ((1.0 + LATENCY / points) / growth).sqrt() as usize;
        let depth =
            cut.map(|axis| sides[axis] / slope[axis]).fold(best.min(DEEPEST), usize::min).max(1);
        Some(self.steps.div_ceil(self.steps.div_ceil(depth).max(1)).max(1))
    }

    /// The acts of these calls, if they have some and need no barrier.
    pub(super) fn chain(&self, calls: Range<usize>) -> Option<Chain<'_>> {
        let mut acts = self.calls[calls].iter().flat_map(|call| &call.acts);
        let mut chain = Chain::of(*acts.next()?);
        acts.try_for_each(|&act| chain.push(act)).ok().map(|()| chain)
    }
}
