//! `for` over an axis.
//!
//! Everything that a sweep changes is in a buffer: fields in their own, and outer variables in
//! temporaries.

use std::collections::{BTreeMap, BTreeSet};

use quote::quote;
use syn::{Expr, RangeLimits};

use super::constant::Known;
use super::jump::Kind;
use super::scope::State;
use super::storage::Values;
use super::{Expander, Outcome, Value, Want, hoist};
use crate::ir::{
    Axes, BufferId, Edge, HERE, Home, Level, Mark, Node, NodeId, Offset, Op, RANK, Stage, Sweep,
    Version,
};
use crate::syntax::{bare, error_at};

#[derive(Default)]
pub(super) struct Sweeping {
    /// The sweeps around this place, outermost first.
    pub open: Vec<usize>,
    /// The number of branches around the innermost.
    pub branches: usize,
    /// For the temporaries of sweeps that have ended, the axes along which they vary.
    pub variation: BTreeMap<BufferId, Axes>,
    /// Errors, if it turns out that the outermost sweep writes these buffers.
    doubts: Vec<(BufferId, syn::Error)>,
    /// Next levels that were first used in a sweep.
    next_levels: Vec<(BufferId, usize)>,
}

impl Sweeping {
    pub fn read_through_let(&mut self, buffer: BufferId, place: &Expr) {
        if !self.open.is_empty() {
            let problem = "this depends on what the sweep changes, so it has no value at other \
                           points; read the field or the variable itself at the offset, or declare \
                           this before the sweep and assign it level by level";
            self.doubts.push((buffer, error_at(place, problem)));
        }
    }
}

impl Expander<'_> {
    pub(super) fn swept_axes(&self) -> Axes {
        self.kernel.swept_axes(&self.sweeping.open)
    }

    pub(super) fn sweep(&mut self, each: &syn::ExprForLoop, axis: usize) -> Outcome<()> {
        if self.kernel.is_over_list {
            let problem =
                "a kernel over a list has no levels to sweep; give the loop variable another name";
            return self.fail(error_at(&each.pat, problem));
        }
        let sweep = self.header(each, axis)?;
        let assigned = self.assigned_in(&Expr::ForLoop(each.clone()));
        self.commit_earlier_values(&assigned.variables());
        let mut apart = self.buffers_of(&assigned);
        let variables = self.store_variables(&assigned, each);
        let temporaries: Vec<BufferId> =
            variables.iter().flat_map(|(_, places)| self.buffers_in(places)).collect();
        apart.extend(&temporaries);
        // Another branch may have changed the memory of a field that this one has not touched.
        for buffer in Vec::from_iter(self.storage.since.keys().copied()) {
            if matches!(self.kernel.buffer(buffer).home, Home::Field(..)) {
                let value = self.current(buffer);
                self.storage.values.insert(buffer, value);
            }
        }
        let stores = self.pending();
        apart.extend(self.temporaries_among(&stores));
        self.close_moment(stores, &apart);
        // What has just been stored needs a moment outside the sweep, or it would change with it.
        self.close_moment(Values::new(), &[]);

        let (values, since) = (self.storage.values.clone(), self.storage.since.clone());
        // What the body stores is in memory on the sweep's levels only.
        let stored = self.kernel.stored.clone();
        let (id, first_moment) = (self.kernel.sweeps.len(), self.moment());
        let writes = self.storage.assigned.len();
        let branches = std::mem::replace(&mut self.sweeping.branches, self.branches.len());
        self.sweeping.open.push(id);
        self.kernel.sweeps.push(sweep);
        let signature = self.signature;
        for (argument, _) in signature.fields().enumerate().filter(|(_, (_, field))| field.writable)
        {
            self.level_buffers(Level { argument, time: 0 })
                .into_iter()
                .for_each(|own| self.refresh(own));
        }
        for &buffer in values.keys() {
            if !matches!(self.kernel.buffer(buffer).home, Home::Reduced(_)) {
                self.refresh(buffer);
            }
        }
        // It runs in all columns, so the per-point conditions around it move inside.
        let around = self.branches[branches..].iter().filter(|_| self.point_depth() > 0);
        let around: Vec<NodeId> = around.map(|branch| branch.condition).collect();
        let condition = around.into_iter().reduce(|outer, own| self.apply("and", &[own, outer]));
        // Being `Fn`, the body's uniform code cannot change anything from level to level.
        let (body, code) = self.apart(quote!(), |this| {
            let body = |this: &mut Self| {
                this.in_loop(Kind::Sweep, |this| this.block(&each.body, Want::Effect))
            };
            match condition {
                Some(holds) => this.scoped(|this| {
                    this.per_point_choice(holds, &body, &|_| Ok(Value::UNIT), &each.pat)
                }),
                None => body(this),
            }
        });
        let hoist = hoist();
        self.code.extend(quote!(#hoist.branch(|| #code);));
        let (stores, has_inner) = (self.pending(), self.kernel.sweeps.len() > id + 1);
        let apart = if has_inner { self.temporaries_among(&stores) } else { Vec::new() };
        self.close_moment(stores, &apart);
        self.sweeping.open.pop();
        self.sweeping.branches = branches;

        (self.storage.values, self.storage.since, self.kernel.stored) = (values, since, stored);
        let written = self.storage.assigned[writes..].to_vec();
        let started =
            self.sweeping.next_levels.iter().filter(|(_, moment)| *moment >= first_moment);
        let started: Vec<BufferId> = started.map(|&(buffer, _)| buffer).collect();
        for &buffer in written.iter().chain(&started).chain(&temporaries) {
            self.refresh(buffer);
        }
        self.carry_past_branches(&written, axis);
        self.release_variables(variables, &temporaries, id)?;
        if self.sweeping.open.is_empty() {
            let doubts = std::mem::take(&mut self.sweeping.doubts).into_iter();
            doubts
                .filter(|(buffer, _)| written.contains(buffer))
                .for_each(|(_, error)| self.errors.push(error));
        }
        body.map(drop)
    }

    /// An inner sweep may read them beyond the covered points, where no field may be written.
    fn temporaries_among(&self, stores: &Values) -> Vec<BufferId> {
        stores.keys().copied().filter(|&buffer| self.kernel.is_temporary(buffer)).collect()
    }

    /// A variable or a condition may hold a value that a field had and that never reached memory.
    /// The sweep may need that at other points, and by then it is too late to store it. What a field
    /// still has is stored as the sweep begins, which is in time for all but the `assigned` variables.
    fn commit_earlier_values(&mut self, assigned: &BTreeSet<usize>) {
        let (mut early, mut late) = (Vec::new(), Vec::new());
        late.extend(self.branches.iter().map(|branch| branch.condition));
        for (index, variable) in self.variables.iter().enumerate() {
            if let State::Point(value) = &variable.state {
                if assigned.contains(&index) { &mut early } else { &mut late }
                    .extend(value.leaves());
            }
        }
        for (held, is_early) in [(early, true), (late, false)] {
            let is_stored = |node: &Node| matches!(node.op, Op::Mark(Mark::Stored(_)));
            for id in self.kernel.graph.reachable(held, is_stored) {
                if let Op::Mark(Mark::Stored(buffer)) = self.kernel.graph[id].op
                    && let value = self.kernel.graph[id].operands[1]
                    && (is_early || value != self.everywhere(buffer))
                {
                    self.commit(buffer, value);
                }
            }
        }
    }

    /// Makes a buffer mean what is in its memory from this moment on.
    fn refresh(&mut self, buffer: BufferId) {
        self.storage.since.insert(buffer, self.moment());
        let value = self.kernel.load(self.latest(buffer), HERE);
        self.storage.values.insert(buffer, value);
    }

    /// A next time level that is first used in a sweep must start as the newest before it.
    pub(super) fn touch(&mut self, buffer: BufferId) {
        let is_next =
            matches!(self.kernel.buffer(buffer).home, Home::Field(Level { time: 1, .. }, _));
        let Some(&outermost) = self.sweeping.open.first() else { return };
        if !is_next || self.storage.values.contains_key(&buffer) {
            return;
        }
        let moment = self.kernel.moments.iter().rposition(Vec::is_empty).unwrap_or(0);
        if self.sweeping.next_levels.iter().all(|&known| known != (buffer, moment + 1)) {
            let stores = Values::from([(buffer, self.initial(buffer))]);
            let mut inside = self.kernel.stages.iter();
            let place = inside.position(|stage| stage.sweeps.first() == Some(&outermost));
            let stage = Stage { moment, stores, ..Stage::default() };
            self.kernel.stages.insert(place.unwrap_or(self.kernel.stages.len()), stage);
            self.sweeping.next_levels.push((buffer, moment + 1));
        }
        self.refresh(buffer);
        let value = self.storage.values[&buffer];
        for branch in &mut self.branches[self.sweeping.branches..] {
            branch.values.insert(buffer, value);
        }
    }

    /// Starting a next level would advance a field that the kernel does not write.
    pub(super) fn check_next_levels(&mut self) {
        let level = |buffer: &BufferId| match self.kernel.buffer(*buffer).home {
            Home::Field(level, _) => Some(level),
            _ => None,
        };
        for started in self.sweeping.next_levels.iter().filter_map(|(buffer, _)| level(buffer)) {
            if self.errors.is_empty()
                && !self.storage.assigned.iter().any(|own| level(own) == Some(started))
            {
                let name = &self.signature.field(started.argument).0.name;
                let message =
                    format!("a sweep reads `{name}[t + 1]`, which is never written; read `{name}`");
                self.errors.push(error_at(name, message));
            }
        }
    }

    fn header(&mut self, each: &syn::ExprForLoop, axis: usize) -> Outcome<Sweep> {
        let name = self.axis_name(axis).clone();
        let (range, backward) = match bare(&each.expr) {
            Expr::MethodCall(call) if call.method == "rev" && call.args.is_empty() => {
                (bare(&call.receiver), true)
            }
            other => (other, false),
        };
        let is_constant = |bound: &Option<Box<Expr>>| {
            bound.as_ref().is_some_and(|bound| {
                self.known(bound).integer().is_some() || self.unmarked_constant(bound).is_some()
            })
        };
        let problem = match range {
            _ if self.swept_axes()[axis] => {
                format!("this is already inside a sweep along `{name}`; put one after the other")
            }
            _ if !self.loops.is_empty() => {
                "a sweep cannot be in a loop that each point runs on its own; repeat the call, or \
                 use a constant range"
                    .into()
            }
            Expr::Range(range) if is_constant(&range.start) && is_constant(&range.end) => format!(
                "`{name}` is an axis, so this would be a sweep over fixed levels; for a loop at each \
                 point give the variable another name, and for a sweep leave a bound open or use \
                 `len({name})`"
            ),
            Expr::Range(range) => {
                let start = range.start.as_ref().map(|start| self.edge(start)).transpose();
                let mut end = range.end.as_ref().map(|end| self.edge(end)).transpose()?;
                if let (Some(end), RangeLimits::Closed(_)) = (&mut end, range.limits) {
                    end.constant += 1;
                }
                // An open end takes in the last face of a staggered field.
                let range = [start?.unwrap_or_default(), end.unwrap_or(Edge::length(axis, 1))];
                let when =
                    self.branches.last().filter(|_| self.point_depth() == 0).and_then(|branch| {
                        match self.kernel.graph[branch.condition].op {
                            Op::Uniform(slot) => Some(slot),
                            _ => None,
                        }
                    });
                let (keyword, variable) = (each.for_token, &each.pat);
                return Ok(Sweep {
                    axis,
                    backward,
                    range,
                    when,
                    place: quote!(#keyword #variable),
                });
            }
            _ => format!(
                "`{name}` is an axis, and a sweep takes a range such as `1..` or `(..len({name}) - \
                 1).rev()`; for a loop at each point, give the variable another name"
            ),
        };
        self.fail(error_at(&each.expr, problem))
    }

    fn edge(&mut self, bound: &Expr) -> Outcome<Edge> {
        let Value::Uniform(tokens, known) = self.value(bound)? else {
            return self.fail(error_at(
                bound,
                "the bounds of a sweep are the same for all columns; sweep further, and test the \
                 level with `if`",
            ));
        };
        let (slot, hoist) = (self.new_slot(), hoist());
        self.code.extend(quote!(#hoist.bound(#slot, #tokens);));
        Ok(match known {
            Known::Integer(level) if let Ok(level) = i32::try_from(level) => {
                Edge::constant(level.into())
            }
            Known::Length(axis, more) => Edge::length(axis, more.into()),
            _ if self.point_depth() > 0 => {
                return self.fail(error_at(
                    bound,
                    "under a per-point condition, the bounds of a sweep are constants or `len`; put \
                     the condition inside the sweep",
                ));
            }
            _ => Edge::slot(slot),
        })
    }

    pub(super) fn read_in_sweep(
        &mut self,
        buffer: BufferId,
        offset: Offset,
        place: &Expr,
    ) -> Outcome<NodeId> {
        let (swept, lacks) = (self.swept_axes(), self.kernel.buffer(buffer).lacks);
        let mut moved = (0..RANK).filter(|&axis| offset[axis] != 0);
        if let Some(axis) =
            moved.clone().find(|&axis| lacks[axis] && self.kernel.is_temporary(buffer))
        {
            let message = format!(
                "this is carried along `{0}`, and has only its latest value; for one at each level, \
                 declare it before the sweep along `{0}` and assign it with the index `[{0}]`",
                self.axis_name(axis)
            );
            return self.fail(error_at(place, message));
        }
        if let Some(axis) = moved.find(|&axis| !swept[axis] && !lacks[axis]) {
            let message = format!(
                "a sweep changes this, so inside it this can be read at an offset only along swept \
                 axes; sweep `{}` too, or read it after the sweep",
                self.axis_name(axis)
            );
            self.sweeping.doubts.push((buffer, error_at(place, message)));
        }
        if crate::ir::without(offset, lacks) == HERE {
            return Ok(self.read(buffer));
        }
        let load = self.kernel.load(self.latest(buffer), offset);
        Ok(self.add(Op::Mark(Mark::Neighbour(buffer)), &[load], self.type_of(load)))
    }

    pub(super) fn look_up_in_sweep(&mut self, buffer: BufferId, place: &Expr) -> Version {
        let problem = "a sweep cannot look up, at a run-time index, a field that it writes; use a \
                       constant offset, or carry the value in a variable";
        self.sweeping.doubts.push((buffer, error_at(place, problem)));
        self.latest(buffer)
    }
}
