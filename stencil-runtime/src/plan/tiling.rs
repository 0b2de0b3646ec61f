//! The geometry of tiles in space and time. It upholds invariant 7.
//!
//! A band of `depth` steps is cut, along some axes, into pieces whose sides lean by the radius of
//! the stencil in each step. Even pieces shrink, so they need nothing from outside; odd ones grow
//! into the gaps, in a later phase:
//!
//! ```text
//! step 2  |0 0/1 1 1 1 1 1\2 2/3 3 3 3|
//! step 1  |0 0 0/1 1 1 1\2 2 2 2/3 3 3|
//! step 0  |0 0 0 0/1 1\2 2 2 2 2 2/3 3|
//! ```
//!
//! If a step has several acts, each lags behind the one before it as a step does.
//!
//! One thread walks through a piece in blocks that all lean backwards, at three sizes for three
//! caches. The largest take the whole band, and those inside them a stint of it. Nothing is computed
//! twice, and no further buffer is needed.

use std::array;
use std::ops::Range;

use smallvec::SmallVec;

use crate::bounds::{Bounds, RANK};

/// The size of a block along an axis that it does not cut.
pub(crate) const UNCUT: usize = isize::MAX as usize / 4;

pub(crate) const L1: usize = 0;
pub(crate) const L2: usize = 1;
pub(crate) const L3: usize = 2;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    pub bounds: Bounds,
    /// Steps in a band.
    pub depth: usize,
    /// Steps that the blocks for a core's own caches take at once.
    pub stint: usize,
    /// How far sides lean from step to step, and within a step. Both are 0 along axes that carry
    /// no dependence or are not cut.
    pub slope: [usize; RANK],
    pub spread: [usize; RANK],
    /// Whether pieces that meet at a corner must take turns.
    pub in_place: bool,
    /// Along a sloped axis 1 or even, and each at least as wide as its sides travel.
    pub pieces: [usize; RANK],
    /// Sloped axes whose first and last pieces meet. They have at least two, and start at 0.
    pub wraps: [bool; RANK],
    /// Cuts fall on multiples of this.
    pub grain: [usize; RANK],
    /// The sizes of the blocks, by [`L1`], [`L2`] and [`L3`].
    pub blocks: [[usize; RANK]; 3],
    /// The axis along which the two larger kinds of blocks follow each other first.
    pub front: usize,
    pub threads: usize,
}

/// A box whose sides move in or out with each step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    first: Bounds,
    motion: Bounds,
}

impl Piece {
    /// Where it is for an act with this lag.
    #[inline]
    fn at(&self, lag: [isize; RANK]) -> Bounds {
        let side = |first: &[isize; RANK], motion: &[isize; RANK]| {
            array::from_fn(|axis| first[axis] + motion[axis] * lag[axis])
        };
        Bounds {
            start: side(&self.first.start, &self.motion.start),
            end: side(&self.first.end, &self.motion.end),
        }
    }
}

/// One act in a tiling.
pub(crate) struct Course {
    /// How far its boxes lie behind those of the step as a whole.
    pub lag: [usize; RANK],
    pub bounds: Bounds,
}

impl Tiling {
    /// One thread, one step at a time, one box.
    pub fn whole(bounds: Bounds) -> Self {
        Self {
            bounds,
            depth: 1,
            stint: 1,
            slope: [0; RANK],
            spread: [0; RANK],
            in_place: false,
            pieces: [1; RANK],
            wraps: [false; RANK],
            grain: [1; RANK],
            blocks: [[UNCUT; RANK]; 3],
            front: 0,
            threads: 1,
        }
    }

    pub fn is_whole(&self) -> bool {
        self.depth == 1 && self.pieces == [1; RANK] && self.blocks == [[UNCUT; RANK]; 3]
    }

    /// How far sides move in a band.
    pub fn travel(&self, axis: usize) -> usize {
        self.travel_in(self.depth, axis)
    }

    pub fn travel_in(&self, steps: usize, axis: usize) -> usize {
        self.slope[axis] * (steps - 1) + self.spread[axis]
    }

    /// The pieces of a band, in groups that must run in order. Those of a group are independent.
    pub fn phases(&self) -> Vec<Vec<Piece>> {
        let mut phases = vec![Vec::new(); if self.in_place { 1 << RANK } else { RANK + 1 }];
        for_each_block(&Bounds::of_shape(self.pieces), [1; RANK], [0, 1, 2, 3], |piece| {
            let index = piece.start.map(isize::cast_unsigned);
            let gaps = (0..RANK).filter(|&axis| self.travel(axis) > 0 && index[axis] % 2 == 1);
            let gaps: usize = gaps.map(|axis| if self.in_place { 1 << axis } else { 1 }).sum();
            let [start, end] = [0, 1].map(|side| -> [_; RANK] {
                array::from_fn(|axis| self.cut(axis, index[axis] + side))
            });
            phases[gaps].push(Piece {
                first: Bounds { start: start.map(|cut| cut.0), end: end.map(|cut| cut.0) },
                motion: Bounds { start: start.map(|cut| cut.1), end: end.map(|cut| cut.1) },
            });
        });
        phases.retain(|phase| !phase.is_empty());
        phases
    }

    /// Whether no two of `pieces` come within `reach` of each other, for an act in any step.
    pub fn keeps_apart(&self, pieces: &[Piece], act: &Course, reach: [usize; RANK]) -> bool {
        let around = reach.map(|by| [-(by as isize), by as isize]);
        (0..self.depth).all(|step| {
            let lag = array::from_fn(|axis| {
                (self.slope[axis] * step + act.lag[axis].min(self.spread[axis])) as isize
            });
            let boxes = pieces.iter().map(|piece| piece.at(lag).intersection(&act.bounds));
            let boxes: Vec<_> = boxes.filter(|own| !own.is_empty()).collect();
            boxes.iter().enumerate().all(|(index, own)| {
                let read = own.widened(&around);
                boxes[..index].iter().all(|other| read.intersection(other).is_empty())
            })
        })
    }

    /// Where the cut before piece `index` lies in the first step, and which way it moves.
    fn cut(&self, axis: usize, index: usize) -> (isize, isize) {
        let (pieces, grain, len) = (self.pieces[axis], self.grain[axis], self.bounds.len(axis));
        let mean = if index == pieces {
            len
        } else {
            (index as u128 * len as u128 / pieces as u128) as usize / grain * grain
        };
        let mean = self.bounds.start[axis] + mean as isize;
        if (index == 0 || index == pieces) && !self.wraps[axis] {
            return (mean, 0);
        }
        let travel = self.travel(axis);
        let ahead = mean + (travel / 2 / grain * grain) as isize;
        if index % 2 == 1 { (ahead, -1) } else { (ahead - travel as isize, 1) }
    }

    /// Visits the boxes of the first `steps` steps of `piece`, by step and act, in an order that
    /// keeps dependences.
    #[inline]
    pub fn walk(
        &self,
        piece: &Piece,
        steps: usize,
        acts: &[Course],
        mut visit: impl FnMut(usize, usize, &Bounds),
    ) {
        // Moved forward by their lag, the leaning blocks are upright boxes.
        let last = array::from_fn(|axis| self.travel_in(steps, axis) as isize);
        let upright = Bounds { start: piece.first.start, end: piece.at(last).moved(last).end };
        let mut order = [0, 1, 2, 3];
        order[self.front..].rotate_left(1);
        for_each_block(&upright, self.blocks[L3], order, |far| {
            for first in (0..steps).step_by(self.stint) {
                let stint = first..steps.min(first + self.stint);
                for_each_block(&far, self.blocks[L2], order, |near| {
                    for_each_block(&near, self.blocks[L1], [0, 1, 2, 3], |block| {
                        self.walk_block(piece, &block, stint.clone(), acts, &mut visit);
                    });
                });
            }
        });
    }

    #[inline]
    fn walk_block(
        &self,
        piece: &Piece,
        block: &Bounds,
        steps: Range<usize>,
        acts: &[Course],
        visit: &mut impl FnMut(usize, usize, &Bounds),
    ) {
        // Most blocks meet no side, and many meet no list.
        let first = self.slope.map(|slope| (slope * steps.start) as isize);
        let last = array::from_fn(|axis| self.travel_in(steps.end, axis) as isize);
        let core = piece.at(first).intersection(&piece.at(last));
        let swept = block.widened(&array::from_fn(|axis| [-last[axis], -first[axis]]));
        let may_wrap = self.wraps != [false; RANK] && !self.bounds.contains(&swept);
        let mut present = SmallVec::<_, 4>::new();
        for (act, course) in acts.iter().enumerate() {
            if may_wrap || !course.bounds.intersection(&swept).is_empty() {
                let lag: [usize; RANK] =
                    array::from_fn(|axis| course.lag[axis].min(self.spread[axis]));
                present.push((act, lag, core.contains(&swept) && course.bounds.contains(&swept)));
            }
        }
        for step in steps {
            for &(act, lag, is_clear) in &present {
                let lag: [isize; RANK] =
                    array::from_fn(|axis| (self.slope[axis] * step + lag[axis]) as isize);
                let bounds = block.moved(lag.map(|lag| -lag));
                if is_clear {
                    visit(step, act, &bounds);
                    continue;
                }
                let mut own = |part: &Bounds| match part.intersection(&acts[act].bounds) {
                    part if part.is_empty() => {}
                    part => visit(step, act, &part),
                };
                match bounds.intersection(&piece.at(lag)) {
                    part if may_wrap && !self.bounds.contains(&part) => {
                        let period =
                            |axis: usize| if self.wraps[axis] { self.bounds.end[axis] } else { 0 };
                        part.for_each_wrapped(array::from_fn(period), &mut own)
                    }
                    part => own(&part),
                }
            }
        }
    }
}

/// The last axis in `order` changes fastest. It counts up and does not divide, which on some CPUs takes
/// longer than a small block's arithmetic.
#[inline]
pub(crate) fn for_each_block(
    bounds: &Bounds,
    size: [usize; RANK],
    order: [usize; RANK],
    mut visit: impl FnMut(Bounds),
) {
    if bounds.is_empty() {
        return;
    }
    let mut start = bounds.start;
    loop {
        let end = array::from_fn(|axis| bounds.end[axis].min(start[axis] + size[axis] as isize));
        visit(Bounds { start, end });
        let Some(level) = order.iter().rposition(|&axis| end[axis] < bounds.end[axis]) else {
            return;
        };
        start[order[level]] = end[order[level]];
        order[level + 1..].iter().for_each(|&axis| start[axis] = bounds.start[axis]);
    }
}
