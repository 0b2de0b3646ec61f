//! Groups stages into passes, each of which goes through memory once.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::analysis::Analysis;
use crate::ir::{Axes, BufferId, Kernel, NO_AXES, RANK, axes};

pub struct Passes {
    pub all: Vec<Pass>,
    /// The temporaries that more than one pass uses, and that therefore take a whole grid.
    pub shared: BTreeSet<BufferId>,
}

#[derive(Clone)]
pub struct Pass {
    pub stages: Range<usize>,
    /// The axes along which a tile must hold all covered points.
    pub uncut: Axes,
    pub in_place: bool,
    /// Each with the axes along which it is read away from the covered point.
    reads: Vec<(BufferId, Axes)>,
    writes: BTreeSet<BufferId>,
}

impl Passes {
    pub fn new(kernel: &Kernel, analysis: &Analysis) -> Self {
        let (mut units, mut end) = (Vec::new(), kernel.stages.len());
        while end > 0 {
            units.push(Pass::of_unit(kernel, analysis, kernel.unit(end - 1)));
            end = kernel.unit(end - 1).start;
        }
        // A shared temporary is like a field, so each new one may split further passes.
        let mut shared = BTreeSet::new();
        loop {
            let is_global =
                |buffer: &BufferId| !kernel.is_temporary(*buffer) || shared.contains(buffer);
            // From the end, so that temporaries join the pass that reads them.
            let mut all: Vec<Pass> = Vec::new();
            for unit in &units {
                match all.last_mut().filter(|pass| pass.can_follow(unit, is_global)) {
                    Some(pass) => pass.prepend(unit),
                    None => all.push(unit.clone()),
                }
            }
            let known = shared.len();
            for unit in &units {
                let is_shared = |buffer: &BufferId| {
                    shared.contains(buffer)
                        || all.iter().filter(|pass| pass.uses(*buffer)).count() > 1
                };
                let temporaries =
                    || unit.writes.iter().filter(|&&buffer| kernel.is_temporary(buffer));
                if temporaries().any(is_shared) {
                    shared.extend(temporaries());
                }
            }
            if shared.len() == known {
                all.reverse();
                return Self { all, shared };
            }
        }
    }
}

impl Pass {
    /// For one stage, or for all those of a sweep.
    fn of_unit(kernel: &Kernel, analysis: &Analysis, stages: Range<usize>) -> Self {
        let (reads, writes) = (Vec::new(), BTreeSet::new());
        let mut pass =
            Self { stages: stages.clone(), uncut: NO_AXES, in_place: false, reads, writes };
        for index in stages {
            let stage = &kernel.stages[index];
            let swept = kernel.swept_axes(&stage.sweeps);
            let is_lacked =
                |axis: usize| stage.stores.keys().any(|&own| kernel.buffer(own).lacks[axis]);
            pass.uncut = axes(|axis| pass.uncut[axis] || swept[axis] || is_lacked(axis));
            pass.in_place |= stage.in_place;
            pass.writes.extend(stage.stores.keys());
            for (&(buffer, _, anywhere), points) in &analysis.needs[index].reads {
                let reach = analysis.reach(kernel, index, (buffer, anywhere), points);
                pass.reads.push((buffer, reach.map(|distance| distance > 0)));
            }
        }
        pass
    }

    fn uses(&self, buffer: BufferId) -> bool {
        self.writes.contains(&buffer) || self.reads.iter().any(|(own, _)| *own == buffer)
    }

    /// Whether a tile can run these stages right after `earlier`, with no wait for other tiles.
    fn can_follow(&self, earlier: &Self, is_global: impl Fn(&BufferId) -> bool) -> bool {
        let uncut = axes(|axis| self.uncut[axis] || earlier.uncut[axis]);
        let races = |reader: &Self, writer: &Self| {
            reader.reads.iter().any(|(buffer, moved)| {
                writer.writes.contains(buffer)
                    && is_global(buffer)
                    && (0..RANK).any(|axis| moved[axis] && !uncut[axis])
            })
        };
        // Leaving more axes uncut than either needs would leave the threads too little to share.
        (uncut == self.uncut || uncut == earlier.uncut)
            && !(self.in_place || earlier.in_place || races(self, earlier) || races(earlier, self))
    }

    fn prepend(&mut self, earlier: &Self) {
        self.stages.start = earlier.stages.start;
        self.uncut = axes(|axis| self.uncut[axis] || earlier.uncut[axis]);
        self.reads.extend(&earlier.reads);
        self.writes.extend(&earlier.writes);
    }
}
