//! Choosing a [`Tiling`] from the sizes of the caches, by a rough model of what each would cost.

use super::tiling::{L1, L2, L3, Tiling, UNCUT};
use crate::bounds::{Bounds, LAST, RANK};
use crate::field::LINE;

/// What the planner knows of a machine.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// Bytes in each core's first-level data cache.
    pub l1: usize,
    /// Bytes in each core's second-level cache, or in its share of a third that is nearly as fast.
    pub l2: usize,
    /// Bytes in the last-level cache.
    pub shared: usize,
    /// Cycles that it takes to get another thread going.
    pub wake: usize,
}

/// Cycles for a byte that comes into the second-level cache, and more if that is from memory.
const FROM_SHARED: f64 = 0.08;
const FROM_MEMORY: f64 = 0.12;
/// What a broken row costs, in cache lines, while the hardware's prefetcher finds the new stream.
const PREFETCH_LINES: usize = 32;
/// Rows of fewer cache lines than this are not cut: each costs a little to start.
const SHORTEST_ROW: usize = 8;
const DEPTHS: [usize; 14] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128];
/// The numbers of stints to try in a band.
const STINTS: [usize; 5] = [1, 2, 3, 4, 6];

/// What the planner knows of some steps of a chain of acts. All is by loop, with the vectors' loop last.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    pub bounds: Bounds,
    pub steps: usize,
    /// The most steps that a tile may hold.
    pub depth_limit: usize,
    /// How far a point reads.
    pub reach: [usize; RANK],
    /// How far sides must lean from step to step, and within a step.
    pub slope: [usize; RANK],
    pub spread: [usize; RANK],
    /// Whether there are several acts, which should find in cache what the others have left.
    pub is_fused: bool,
    /// Whether starting a box costs so little that it may be as small as the first-level cache.
    pub is_nimble: bool,
    pub periodic: [bool; RANK],
    /// Whether tiles read what their neighbours write, so that those must take turns.
    pub in_place: bool,
    /// Whether a point is a whole column, and the stages cut their own boxes for the caches.
    pub has_columns: bool,
    /// Bytes and cycles for each point.
    pub bytes: usize,
    pub cycles: f64,
    /// Boxes should be multiples of this.
    pub grain: [usize; RANK],
}

impl Work {
    /// The best tiling, and the cycles that a step would take with it.
    pub fn plan(&self, costs: &Costs, threads: impl FnOnce() -> usize) -> (Tiling, f64) {
        let cycles = self.bounds.volume() as f64 * self.cycles * self.steps as f64;
        let worth = (cycles / costs.wake.max(1) as f64) as usize;
        let threads = if worth < 2 { 1 } else { worth.min(threads()) };
        let footprint = self.footprint();
        let planner =
            Planner { work: self, costs, threads, cached: footprint / threads <= costs.l2 };
        let (whole, points) = (Tiling::whole(self.bounds), self.bounds.volume() as f64);
        if threads == 1
            && footprint <= if self.depth_limit > 1 && self.is_nimble { costs.l1 } else { costs.l2 }
        {
            return (whole, planner.cost(&whole) * points);
        }
        let mut best = (f64::INFINITY, whole);
        let deepest = self.steps.min(self.depth_limit);
        // Bands of equal depth, so that the last is not a shallow one.
        let evened = |depth: usize| self.steps.div_ceil(self.steps.div_ceil(depth.min(deepest)));
        for stint in DEPTHS {
            for stints in STINTS.into_iter().take_while(|&stints| {
                stints == 1 || (planner.is_beyond_caches() && stint * stints <= deepest)
            }) {
                let depth = evened(stint * stints);
                for row in planner.rows() {
                    if let Some(tiling) = planner.candidate(depth, depth.div_ceil(stints), row) {
                        let cost = planner.cost(&tiling);
                        best = if cost < best.0 { (cost, tiling) } else { best };
                    }
                }
            }
            if stint >= deepest {
                break;
            }
        }
        (best.1, best.0 / threads as f64 * points)
    }

    pub fn footprint(&self) -> usize {
        self.bounds.volume().saturating_mul(self.bytes)
    }
}

struct Planner<'a> {
    work: &'a Work,
    costs: &'a Costs,
    threads: usize,
    /// Whether each thread's share of the grid stays in its second-level cache anyway.
    cached: bool,
}

impl Planner<'_> {
    fn len(&self, axis: usize) -> usize {
        self.work.bounds.len(axis)
    }

    /// Others use the shared cache too.
    fn is_beyond_caches(&self) -> bool {
        !self.cached && self.work.footprint() > self.costs.shared / 2
    }

    /// The lengths to try for the rows of outer blocks.
    fn rows(&self) -> impl Iterator<Item = usize> {
        let grain = self.work.grain[LAST];
        let shortest = (SHORTEST_ROW * grain).min(self.costs.l1 / LINE);
        let halves = (1..usize::BITS).map(move |halvings| self.len(LAST) >> halvings);
        let halves = halves.take_while(move |&row| !self.cached && row >= shortest.max(1));
        [UNCUT].into_iter().chain(halves.map(move |row| row.next_multiple_of(grain)))
    }

    fn candidate(&self, depth: usize, stint: usize, row: usize) -> Option<Tiling> {
        let work = self.work;
        let front = (0..LAST).find(|&axis| self.len(axis) > 1).unwrap_or(LAST);
        let mut tiling = Tiling {
            depth,
            stint,
            front,
            slope: if depth > 1 { work.slope } else { [0; RANK] },
            spread: work.spread,
            in_place: work.in_place,
            grain: work.grain,
            threads: self.threads,
            ..Tiling::whole(work.bounds)
        };
        tiling.blocks[L1] = self.inner_block(&tiling);
        if !self.cached && (self.reuses(&tiling) || !work.has_columns) {
            tiling.blocks[L2] = self.outer_block(&tiling, row)?;
        }
        if stint < depth {
            tiling.blocks[L3] = self.shared_block(&tiling)?;
        }
        self.split(&mut tiling)?;
        Some(tiling)
    }

    /// Whether a block is used more than once.
    fn reuses(&self, tiling: &Tiling) -> bool {
        tiling.stint > 1 || self.work.is_fused
    }

    /// A block that stays in the first-level cache from step to step. With three axes to lean
    /// along, too much of it would be new in each step.
    fn inner_block(&self, tiling: &Tiling) -> [usize; RANK] {
        let work = self.work;
        let mut block = [UNCUT; RANK];
        if tiling.stint == 1
            || !work.is_nimble
            || (0..LAST).filter(|&axis| self.len(axis) > 1).count() > 1
        {
            return block;
        }
        let mut points = self.costs.l1 * 3 / 4 / work.bytes;
        if tiling.front < LAST {
            let (front, reach) = (tiling.front, work.reach[tiling.front]);
            let row = self.len(LAST).min(2 * SHORTEST_ROW * work.grain[LAST]);
            let rows = (points / row).saturating_sub(2 * reach);
            if rows < 4 * reach.max(1) {
                return block;
            }
            (block[front], points) = (round_down(rows, work.grain[front]), row);
        }
        if points < self.len(LAST) {
            block[LAST] = round_down(points, work.grain[LAST]);
        }
        block
    }

    /// The widest block whose front, over all steps of a stint, stays in the second-level cache.
    fn outer_block(&self, tiling: &Tiling, row: usize) -> Option<[usize; RANK]> {
        let (work, front) = (self.work, tiling.front);
        let mut block = [UNCUT; RANK];
        // The points that are worth the start of a box.
        let least = self.costs.l2 / 16 / work.bytes;
        if front == LAST {
            if self.reuses(tiling) && tiling.blocks[L1][LAST] == UNCUT {
                block[LAST] = round_down(4 * least, work.grain[LAST]);
            }
            return Some(block);
        }
        let [thickness, inner_row] = [front, LAST].map(|axis| tiling.blocks[L1][axis]);
        let slab = (front + 1..LAST).map(|axis| self.len(axis)).product::<usize>()
            * row.min(self.len(LAST));
        let thinnest = round_down(
            if self.reuses(tiling) { (least / slab).max(2) } else { 0 },
            work.grain[front],
        );
        block[front] = if thickness == UNCUT { thinnest } else { thickness };
        block[LAST] =
            if row == UNCUT || inner_row == UNCUT { row } else { row.next_multiple_of(inner_row) };

        let live = block[front] + tiling.travel_in(tiling.stint, front) + 2 * work.reach[front];
        let row_bytes = block[LAST].min(self.len(LAST)) * work.bytes;
        let mut room = self.costs.l2 / (live.min(self.len(front)) * row_bytes);
        for axis in (front + 1..LAST).rev() {
            if room < self.len(axis) {
                block[axis] = round_down(room.saturating_sub(work.reach[axis]), work.grain[axis]);
            }
            room /= block[axis].min(self.len(axis));
        }
        // A single step can do no better than the smallest block, so that is never refused.
        if self.reuses(tiling) {
            return (room > 0).then_some(block);
        }
        block[front] = UNCUT;
        (room > 0 || row <= 2 * SHORTEST_ROW * work.grain[LAST] || self.rows().count() == 1)
            .then_some(block)
    }

    /// The widest block whose front, over all steps of a band, stays in a thread's part of the shared
    /// cache. It is thick enough for the smaller blocks to get going in each stint.
    fn shared_block(&self, tiling: &Tiling) -> Option<[usize; RANK]> {
        let (work, front, units) = (self.work, tiling.front, tiling.blocks[L2]);
        let mut block = [UNCUT; RANK];
        let overlap = |steps: usize| tiling.travel_in(steps, front) + 2 * work.reach[front];
        let unit = if units[front] == UNCUT { work.grain[front] } else { units[front] };
        block[front] = (3 * overlap(tiling.stint)).max(2 * unit).next_multiple_of(unit);
        let live = (block[front] + overlap(tiling.depth)).min(self.len(front));
        let row_bytes = self.len(LAST).saturating_mul(work.bytes);
        let mut room = self.costs.shared / self.threads / live.saturating_mul(row_bytes);
        for axis in (front + 1..LAST).rev() {
            if room < self.len(axis) {
                let unit = if units[axis] == UNCUT { work.grain[axis] } else { units[axis] };
                block[axis] = round_down(room.saturating_sub(2 * work.reach[axis]), unit);
            }
            room /= block[axis].min(self.len(axis));
        }
        (room > 0 && front < LAST).then_some(block)
    }

    /// Cuts pieces for the threads, along the outermost axes that have room.
    fn split(&self, tiling: &mut Tiling) -> Option<()> {
        let work = self.work;
        // Spare pieces even out threads that run at different speeds, but move data between caches.
        let is_near =
            work.footprint() / self.threads <= 2 * self.costs.l2 || !self.is_beyond_caches();
        let spare = if is_near || self.threads == 1 || tiling.depth > 1 { 1 } else { 4 };
        let mut wanted = self.threads * spare;
        for axis in 0..RANK {
            let travel = tiling.travel(axis);
            let narrowest = travel.max(1).next_multiple_of(work.grain[axis]);
            let phases = if travel > 0 { 2 } else { 1 };
            let room = self.len(axis) / narrowest / phases;
            let shares = wanted.min(room).max(1);
            wanted = wanted.div_ceil(shares);
            if shares == 1 && tiling.blocks.iter().all(|block| block[axis] == UNCUT) {
                (tiling.slope[axis], tiling.spread[axis]) = (0, 0);
                continue;
            }
            tiling.wraps[axis] = travel > 0 && work.periodic[axis];
            if shares > 1 || tiling.wraps[axis] {
                tiling.pieces[axis] = (room > 0).then_some(shares * phases)?;
            }
        }
        Some(())
    }

    /// Bytes for each point and step that come into a cache whose blocks take `steps` steps at once.
    fn traffic(&self, tiling: &Tiling, cache: usize, steps: usize) -> f64 {
        let work = self.work;
        let repeats = |axis: usize| {
            // Along the front, the next block finds the overlap still in cache.
            let blocks = tiling.blocks[cache + usize::from(axis == tiling.front)..].iter();
            let piece = self.len(axis) / tiling.pieces[axis];
            let size = blocks.map(|block| block[axis]).fold(piece, usize::min).max(1);
            let overlap = tiling.travel_in(steps, axis) + 2 * work.reach[axis];
            let restart = if axis == LAST { PREFETCH_LINES * work.grain[LAST] } else { 0 };
            1.0 + if size < self.len(axis) { (overlap + restart) as f64 / size as f64 } else { 0.0 }
        };
        (0..RANK).map(repeats).product::<f64>() * work.bytes as f64 / steps as f64
    }

    /// Cycles, on all threads together, for each point and step.
    fn cost(&self, tiling: &Tiling) -> f64 {
        let (work, depth) = (self.work, tiling.depth);
        let (mut cycles, mut shares, mut phases) = (work.cycles, 1, 1);
        for axis in 0..RANK {
            let gaps = usize::from(tiling.pieces[axis] > 1 && tiling.travel(axis) > 0);
            shares *= tiling.pieces[axis] >> gaps;
            phases += gaps;
            // Leaning sides leave rows over that do not fill a block.
            if gaps > 0 && axis < LAST {
                cycles *=
                    1.0 + work.grain[axis] as f64 / (self.len(axis) / tiling.pieces[axis]) as f64;
            }
        }
        let near = if self.cached { 0.0 } else { self.traffic(tiling, L2, tiling.stint) };
        let far = if tiling.stint < depth { self.traffic(tiling, L3, depth) } else { near };
        let memory =
            near * FROM_SHARED + if self.is_beyond_caches() { far * FROM_MEMORY } else { 0.0 };
        let block = if tiling.front == LAST { UNCUT } else { tiling.blocks[L2][LAST] };
        let row = block.min(self.len(LAST) / tiling.pieces[LAST]).max(1);
        let row_starts = 1.0 + 2.0 * work.grain[LAST] as f64 / row as f64;
        let idle = shares.next_multiple_of(self.threads) as f64 / shares as f64;
        let waits = (phases * self.threads * self.costs.wake / 8) as f64;
        (cycles + memory) * row_starts * idle + waits / (depth as f64 * work.bounds.volume() as f64)
    }
}

/// The greatest multiple of `grain` up to `size`, but at least `grain`.
fn round_down(size: usize, grain: usize) -> usize {
    (size / grain).max(1) * grain
}
