//! The outer variables that a sweep assigns, which live in temporaries while it runs.
//!
//! That of a carried variable lacks the swept axis, so each level finds the last one's value there.

use std::collections::HashSet;

use syn::Ident;

use super::scope::State;
use super::uniformity::Assigned;
use super::{Expander, Outcome, Stop, Value};
use crate::ir::{
    Axes, BufferId, Gaps, HERE, Home, Level, Mark, Node, NodeId, Op, RANK, Version, axes,
};
use crate::syntax::error_at;

impl Expander<'_> {
    /// Moves the outer variables that a sweep assigns to temporaries.
    pub(super) fn store_variables(
        &mut self,
        assigned: &Assigned,
        each: &syn::ExprForLoop,
    ) -> Vec<(usize, Value)> {
        let (mut stored, outer) = (Vec::new(), self.swept_axes());
        for index in assigned.variables() {
            match self.store_variable(index, assigned, outer, each) {
                Ok(places) => stored.extend(places.map(|places| (index, places))),
                // The body may have mistakes of its own.
                Err(_) => self.variables[index].state = State::Failed,
            }
        }
        stored
    }

    fn store_variable(
        &mut self,
        index: usize,
        assigned: &Assigned,
        outer: Axes,
        each: &syn::ExprForLoop,
    ) -> Outcome<Option<Value>> {
        let Some(first) = self.first_value(index, &each.pat)? else { return Ok(None) };
        let first = self.map_nodes(first, &|this, node| this.at_all_points(node, &each.pat))?;
        let name = self.variables[index].name.clone();
        let forms = || assigned.forms.iter().filter(|form| form.variable == index);
        let carried = axes(|axis| forms().any(|form| form.swept[axis] && !form.named[axis]));
        for axis in (0..RANK).filter(|&axis| carried[axis] && !outer[axis]) {
            let along = self.axis_name(axis).clone();
            let Some(bare) = forms().find(|form| form.swept[axis] && !form.named[axis]) else {
                continue;
            };
            let problem = if forms().any(|form| form.swept[axis] && form.named[axis]) {
                format!(
                    "this sweep assigns both `{name}[{along}]`, a value for each level, and `{name}`, \
                     which is carried from level to level; use two variables"
                )
            } else if self.variation(first.leaves())[axis] {
                format!(
                    "`{name}` is carried along `{along}`, so its first value cannot vary along \
                     `{along}`; for a value at each level, assign `{name}[{along}]`"
                )
            } else {
                continue;
            };
            return self.fail(error_at(&bare.place, problem));
        }
        let (lacks, text) =
            (axes(|axis| carried[axis] || outer[axis]), self.kernel.text(name.to_string()));
        let places = self.map_nodes(first, &|this, first| {
            let home = Home::Temporary { name: text, copy_of: None };
            let buffer = this.kernel.add_buffer(home, lacks, this.type_of(first));
            this.storage.values.insert(buffer, first);
            this.note_gaps(buffer, first, &name);
            // It means nothing in the branches that are not taken.
            this.branches.iter_mut().for_each(|branch| _ = branch.values.insert(buffer, first));
            Ok(this.kernel.load(Version { buffer, moment: 0 }, HERE))
        })?;
        self.variables[index].state = State::Swept(places.clone());
        Ok(Some(places))
    }

    /// Notes what a first value has in it that exists only where the branch around it is taken.
    fn note_gaps(&mut self, buffer: BufferId, first: NodeId, name: &Ident) {
        let Some(guard) = self.guard().filter(|_| self.point_depth() > 0) else { return };
        let (graph, mut guarded, mut ops) = (&self.kernel.graph, HashSet::new(), Vec::new());
        for id in graph.needed([first]) {
            let Node { op, operands, .. } = &graph[id];
            let is_guard = matches!(*op, Op::Mark(Mark::Guard(own)) if self.is_open(own));
            if is_guard || operands.iter().any(|operand| guarded.contains(operand)) {
                guarded.insert(id);
                ops.extend(operands.first().filter(|own| guarded.contains(own)).map(|_| *op));
            }
        }
        let (along, name) = (self.variation([guard]), name.clone());
        self.kernel.gaps.push(Gaps { buffer, name, ops, along });
    }

    /// What an inner sweep has carried along `axis` is one value for the points of all branches.
    pub(super) fn carry_past_branches(&mut self, written: &[BufferId], axis: usize) {
        for &buffer in written.iter().filter(|_| !self.sweeping.open.is_empty()) {
            if self.kernel.buffer(buffer).lacks[axis] {
                let value = self.storage.values[&buffer];
                for branch in &mut self.branches[self.sweeping.branches..] {
                    branch.values.insert(buffer, value);
                }
            }
        }
    }

    /// Whether a buffer is such a value, and `condition` tells points apart that share it.
    pub(super) fn is_carried_past(&self, buffer: BufferId, condition: NodeId) -> bool {
        let (lacks, swept) = (self.kernel.buffer(buffer).lacks, self.swept_axes());
        let mut shared = (0..RANK).filter(|&axis| lacks[axis] && !swept[axis]);
        self.kernel.is_temporary(buffer) && shared.any(|axis| self.variation([condition])[axis])
    }

    /// Makes plain variables again of those in `temporaries`, which `sweep` wrote.
    pub(super) fn release_variables(
        &mut self,
        variables: Vec<(usize, Value)>,
        temporaries: &[BufferId],
        sweep: usize,
    ) -> Outcome<()> {
        for (index, places) in variables {
            let value = self.map_nodes(places, &|this, place| {
                let buffer = this.buffer_at(place)?;
                Ok(if this.sweeping.open.is_empty() {
                    this.current(buffer)
                } else {
                    this.read(buffer)
                })
            })?;
            self.variables[index].state = State::Point(value);
        }
        // Together they vary with their levels, and with what else went into them.
        let inside = &self.kernel.stages[self.kernel.stages_in(sweep)];
        let swept = self
            .kernel
            .swept_axes(&inside.iter().flat_map(|stage| stage.sweeps.clone()).collect::<Vec<_>>());
        self.sweeping.variation.extend(temporaries.iter().map(|&buffer| (buffer, [false; RANK])));
        let stores = self.kernel.stages.iter().flat_map(|stage| &stage.stores);
        let varies = self.variation(
            stores.filter(|(own, _)| temporaries.contains(own)).map(|(_, &value)| value),
        );
        for buffer in temporaries {
            let lacks = self.kernel.buffer(*buffer).lacks;
            self.sweeping.variation.insert(*buffer, axes(|a| (varies[a] || swept[a]) && !lacks[a]));
            self.storage.values.remove(buffer);
            self.branches.iter_mut().for_each(|branch| _ = branch.values.remove(buffer));
        }
        Ok(())
    }

    /// The buffer behind one node of a [`State::Swept`].
    pub(super) fn buffer_at(&self, place: NodeId) -> Outcome<BufferId> {
        self.kernel.graph[place].op.access().map(|(version, ..)| version.buffer).ok_or(Stop::Failed)
    }

    pub(super) fn buffers_in(&self, places: &Value) -> Vec<BufferId> {
        places.leaves().into_iter().filter_map(|place| self.buffer_at(place).ok()).collect()
    }

    /// The buffers that a loop may write, which are not new to it.
    pub(super) fn buffers_of(&mut self, assigned: &Assigned) -> Vec<BufferId> {
        let mut buffers = Vec::new();
        for form in &assigned.forms {
            match self.variables[form.variable].state.clone() {
                State::Swept(places) => buffers.extend(self.buffers_in(&places)),
                State::Field(argument) => {
                    let field = self.signature.field(argument).1;
                    if field.writable && (field.has_time || !form.is_next) {
                        buffers.extend(
                            self.level_buffers(Level { argument, time: form.is_next.into() }),
                        );
                    }
                }
                _ => {}
            }
        }
        buffers.sort();
        buffers.dedup();
        buffers
    }
}
