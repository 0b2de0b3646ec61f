//! Which assignments need each node. Fields on staggered grids end at different points, so at some
//! points only part of a stage may run.

use std::collections::{BTreeMap, BTreeSet};

use super::{BufferId, Home, Kernel, NodeId, Op, Stage};

/// A bit for each field parameter, and the two below. The runtime has the same numbers.
pub type Targets = u64;

/// Reductions and effects, which go by the cells.
const CELLS: Targets = 1 << 63;
/// What is needed only where all targets are.
const ALL_AT_ONCE: Targets = 1 << 62;

impl Kernel {
    /// None for a temporary.
    pub fn target(&self, buffer: BufferId) -> Targets {
        match self.buffer(buffer).home {
            _ if self.is_over_list => CELLS,
            Home::Field(level, _) => 1 << level.argument.min(61),
            Home::Temporary { .. } => 0,
            _ => CELLS,
        }
    }

    pub fn targets(&self, stages: &[Stage]) -> Targets {
        let of_stage = |stage: &Stage| {
            let effects = if stage.effects.is_empty() { 0 } else { CELLS };
            stage.stores.keys().fold(effects, |all, &buffer| all | self.target(buffer))
        };
        stages.iter().map(of_stage).fold(0, |all, own| all | own)
    }

    /// The targets whose levels a sweep covers: those that it writes, or else the cells, and those
    /// that later read a variable to which it gives a value at each level.
    pub fn swept_for(&self, sweep: usize) -> Targets {
        let Some(first) = self.stages_in(sweep).next() else { return CELLS };
        let (unit, axis) = (self.unit(first), self.sweeps[sweep].axis);
        let (own, later) = (&self.stages[unit.clone()], &self.stages[unit.end..]);
        let has_levels =
            |&buffer: &BufferId| self.is_temporary(buffer) && !self.buffer(buffer).lacks[axis];
        let stored = own.iter().flat_map(|stage| stage.stores.keys().copied());
        let mut variables = BTreeSet::from_iter(stored.filter(has_levels));
        let (mut targets, mut known) = (self.targets(own), 0);
        if targets == 0 {
            targets = CELLS;
        }
        // In a later sweep, a stage may also serve those before it.
        while known < variables.len() {
            known = variables.len();
            for (&buffer, &value) in later.iter().flat_map(|stage| &stage.stores) {
                let mut reads = self.graph.needed([value]).into_iter();
                if reads.any(|id| {
                    self.graph[id]
                        .op
                        .access()
                        .is_some_and(|(own, ..)| variables.contains(&own.buffer))
                }) {
                    targets |= self.target(buffer);
                    variables.extend(Some(buffer).filter(has_levels));
                }
            }
        }
        targets
    }

    /// The targets at whose points a stage runs. Any may need a temporary.
    pub fn served_by(&self, stage: &Stage) -> Targets {
        match stage.stores.keys().any(|&buffer| self.is_temporary(buffer)) {
            true => self.targets(&self.stages),
            false => self.targets(std::slice::from_ref(stage)),
        }
    }

    /// For each node of a stage, the targets that need it.
    pub fn users(&self, stage: &Stage) -> BTreeMap<NodeId, Targets> {
        let (mut users, all) = (BTreeMap::<NodeId, Targets>::new(), self.served_by(stage));
        for (&buffer, &value) in &stage.stores {
            let own = if self.is_temporary(buffer) { all } else { self.target(buffer) };
            *users.entry(value).or_default() |= own;
        }
        stage.effects.iter().for_each(|&effect| *users.entry(effect).or_default() |= CELLS);
        for id in self.graph.needed(stage.roots()).into_iter().rev() {
            let (node, own) = (&self.graph[id], users[&id]);
            for (place, &operand) in node.operands.iter().enumerate() {
                let is_lead = matches!((node.op, place), (Op::Rolled(..), 1));
                *users.entry(operand).or_default() |= if is_lead { ALL_AT_ONCE } else { own };
            }
        }
        users
    }
}
