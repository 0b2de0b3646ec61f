//! Choosing a [`Tiling`] from the sizes of the caches, by a rough model of what each would cost.

use std::array;

use super::tiling::{Tiling, UNCUT};
use crate::bounds::{Bounds, LAST, RANK};
use crate::field::LINE;

/// What the planner knows of a machine.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// Bytes in each core's first-level data cache.
    pub l1: usize,
    /// Bytes in each core's second-level cache.
    pub l2: usize,
    /// Bytes in the last-level cache.
    pub shared: usize,
    /// Cycles that it takes to get another thread going.
    pub wake: usize,
}

/// Bytes that a core moves in a cycle from beyond its second-level cache.
const BANDWIDTH: f64 = 5.0;
/// What a broken row costs, in cache lines, while the hardware's prefetcher finds the new stream.
const PREFETCH_LINES: usize = 32;
/// Rows of fewer cache lines than this are not cut: each costs a little to start.
const SHORTEST_ROW: usize = 8;
const DEPTHS: [usize; 14] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128];

/// What the planner knows of some steps of a kernel. All is by loop, with the vectors' loop last.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    pub bounds: Bounds,
    pub steps: usize,
    /// The most steps that a tile may hold.
    pub depth_limit: usize,
    /// How far a point reads, in anything and in what the step before wrote.
    pub reach: [usize; RANK],
    pub dependence: [usize; RANK],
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
    pub fn plan(&self, costs: &Costs, threads: impl FnOnce() -> usize) -> Tiling {
        let cycles = self.bounds.volume() as f64 * self.cycles * self.steps as f64;
        let worth = (cycles / costs.wake.max(1) as f64) as usize;
        let threads = if worth < 2 { 1 } else { worth.min(threads()) };
        let footprint = self.footprint();
        if threads == 1 && footprint <= if self.depth_limit > 1 { costs.l1 } else { costs.l2 } {
            return Tiling::whole(self.bounds);
        }
        let planner =
            Planner { work: self, costs, threads, cached: footprint / threads <= costs.l2 };
        let mut best = (f64::INFINITY, Tiling::whole(self.bounds));
        for depth in DEPTHS {
            // Bands of equal depth, so that the last is not a shallow one.
            let depth = self.steps.div_ceil(self.steps.div_ceil(depth.min(self.depth_limit)));
            for row in planner.rows() {
                if let Some(tiling) = planner.candidate(depth, row) {
                    let cost = planner.cost(&tiling);
                    best = if cost < best.0 { (cost, tiling) } else { best };
                }
            }
            if depth >= self.steps.min(self.depth_limit) {
                break;
            }
        }
        best.1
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

    /// Along the last axis sides lean by whole cache lines, so that vectors stay aligned.
    fn slope(&self, axis: usize, depth: usize) -> usize {
        let unit = if axis == LAST { self.work.grain[LAST] } else { 1 };
        let leans = depth > 1 || self.work.in_place;
        if leans { self.work.dependence[axis].next_multiple_of(unit) } else { 0 }
    }

    /// The lengths to try for the rows of outer blocks.
    fn rows(&self) -> impl Iterator<Item = usize> {
        let grain = self.work.grain[LAST];
        let shortest = (SHORTEST_ROW * grain).min(self.costs.l1 / LINE);
        let halves = (1..usize::BITS).map(move |halvings| self.len(LAST) >> halvings);
        let halves = halves.take_while(move |&row| !self.cached && row >= shortest.max(1));
        [UNCUT].into_iter().chain(halves.map(move |row| row.next_multiple_of(grain)))
    }

    fn candidate(&self, depth: usize, row: usize) -> Option<Tiling> {
        let work = self.work;
        let front = (0..LAST).find(|&axis| self.len(axis) > 1).unwrap_or(LAST);
        let mut tiling = Tiling {
            depth,
            front,
            grain: work.grain,
            threads: self.threads,
            ..Tiling::whole(work.bounds)
        };
        tiling.slope = array::from_fn(|axis| self.slope(axis, depth));
        tiling.blocks[1] = self.inner_block(&tiling);
        if !self.cached && !work.has_columns {
            tiling.blocks[0] = self.outer_block(&tiling, row)?;
        }
        self.split(&mut tiling)?;
        Some(tiling)
    }

    /// A block that stays in the first-level cache from step to step. With three axes to lean
    /// along, too much of it would be new in each step.
    fn inner_block(&self, tiling: &Tiling) -> [usize; RANK] {
        let work = self.work;
        let mut block = [UNCUT; RANK];
        if tiling.depth == 1 || (0..LAST).filter(|&axis| self.len(axis) > 1).count() > 1 {
            return block;
        }
        let mut points = self.costs.l1 * 3 / 4 / work.bytes;
        if tiling.front < LAST {
            let (front, reach) = (tiling.front, work.reach[tiling.front]);
            let row = self.len(LAST).min(2 * SHORTEST_ROW * work.grain[LAST]);
            let rows = (points / row).saturating_sub(2 * reach);
            block[front] = round_down(rows, work.grain[front]);
            points = if rows < 4 * reach { UNCUT } else { row };
        }
        if points < self.len(LAST) {
            block[LAST] = round_down(points, work.grain[LAST]);
        }
        block
    }

    /// The widest block whose front, over all steps of a band, stays in the second-level cache.
    fn outer_block(&self, tiling: &Tiling, row: usize) -> Option<[usize; RANK]> {
        let (work, front) = (self.work, tiling.front);
        let mut block = [UNCUT; RANK];
        if front == LAST {
            return Some(block);
        }
        let [thickness, inner_row] = [front, LAST].map(|axis| tiling.blocks[1][axis]);
        block[front] = if thickness == UNCUT { work.grain[front] } else { thickness };
        block[LAST] =
            if row == UNCUT || inner_row == UNCUT { row } else { row.next_multiple_of(inner_row) };

        let live = block[front] + tiling.slope[front] * (tiling.depth - 1) + 2 * work.reach[front];
        let row_bytes = block[LAST].min(self.len(LAST)) * work.bytes;
        let mut room = self.costs.l2 / (live.min(self.len(front)) * row_bytes);
        for axis in (front + 1..LAST).rev() {
            if room < self.len(axis) {
                block[axis] = round_down(room.saturating_sub(work.reach[axis]), work.grain[axis]);
            }
            room /= block[axis].min(self.len(axis));
        }
        // A single step can do no better than the smallest block, so that is never refused.
        let smallest = tiling.depth == 1 && row <= 2 * SHORTEST_ROW * work.grain[LAST];
        if tiling.depth == 1 {
            block[front] = UNCUT;
        }
        (room > 0 || smallest || (tiling.depth == 1 && self.rows().count() == 1)).then_some(block)
    }

    /// Cuts pieces for the threads, along the outermost axes that have room.
    fn split(&self, tiling: &mut Tiling) -> Option<()> {
        let work = self.work;
        // Spare pieces even out threads that run at different speeds, but move data between caches.
        let is_near = work.footprint() / self.threads <= 2 * self.costs.l2;
        let spare = if is_near || self.threads == 1 || tiling.depth > 1 { 1 } else { 4 };
        let mut wanted = self.threads * spare;
        for axis in 0..RANK {
            let (slope, grain) = (tiling.slope[axis], work.grain[axis]);
            let narrowest = (slope * (tiling.depth - 1).max(1)).max(1).next_multiple_of(grain);
            let phases = if slope > 0 { 2 } else { 1 };
            let room = self.len(axis) / narrowest / phases;
            let shares = wanted.min(room).max(1);
            // Pieces that meet at a corner would not take turns.
            wanted = if work.in_place && shares > 1 { 1 } else { wanted.div_ceil(shares) };
            if shares == 1 && tiling.blocks.iter().all(|block| block[axis] == UNCUT) {
                tiling.slope[axis] = 0;
                continue;
            }
            tiling.wraps[axis] = slope > 0 && work.periodic[axis];
            if shares > 1 || tiling.wraps[axis] {
                tiling.pieces[axis] = (room > 0).then_some(shares * phases)?;
            }
        }
        Some(())
    }

    /// Cycles for each point and step.
    fn cost(&self, tiling: &Tiling) -> f64 {
        let (work, depth) = (self.work, tiling.depth);
        let (mut traffic, mut shares, mut phases) = (work.bytes as f64 / depth as f64, 1, 1);
        let (mut row, mut cycles) = (self.len(LAST), work.cycles);
        for axis in 0..RANK {
            let split = tiling.pieces[axis] > 1;
            let gaps = usize::from(split && tiling.slope[axis] > 0);
            shares *= tiling.pieces[axis] >> gaps;
            phases += gaps;
            // Along the front, the next block finds the overlap still in cache.
            let block = if axis == tiling.front { UNCUT } else { tiling.blocks[0][axis] };
            row = block.min(self.len(axis) / tiling.pieces[axis]).max(1);
            if row < self.len(axis) {
                let overlap = tiling.slope[axis] * (depth - 1) + 2 * work.reach[axis];
                let restart = if axis == LAST { PREFETCH_LINES * work.grain[LAST] } else { 0 };
                traffic *= 1.0 + (overlap + restart) as f64 / row as f64;
            }
            // Leaning sides leave rows over that do not fill a block.
            if gaps > 0 && axis < LAST {
                cycles *=
                    1.0 + work.grain[axis] as f64 / (self.len(axis) / tiling.pieces[axis]) as f64;
            }
        }
        let memory = if self.cached { 0.0 } else { traffic / BANDWIDTH };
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
