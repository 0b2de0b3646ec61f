//! The value that a node has at another point.

use std::collections::{HashMap, HashSet};

use quote::ToTokens;
use syn::Expr;

use super::limits::VISIT;
use super::{Expander, Outcome};
use crate::ir::{BufferId, HERE, Mark, Node, NodeId, Offset, Op, sum};
use crate::syntax::{bare, error_at};

impl Expander<'_> {
    /// `place` is the whole read, for messages.
    pub(super) fn shifted(
        &mut self,
        root: NodeId,
        offset: Offset,
        place: &Expr,
    ) -> Outcome<NodeId> {
        if offset == HERE {
            return Ok(root);
        }
        if let Op::Mark(Mark::Swept(buffer)) = self.kernel.graph[root].op {
            return self.read_in_sweep(buffer, offset, place);
        }
        let open = self.open_branches();
        let ancestry = self.ancestry(root);
        if ancestry.has_changes || (ancestry.has_branches && !open.is_empty()) {
            return self.moved(root, offset, &open, place);
        }
        let name = self.kernel.text(name(place));
        Ok(self.wrap(root, offset, name))
    }

    /// Whether to compute something is still decided at this point for the `fixed` branches, so what
    /// has their guards in it is copied. The rest is only wrapped, and may yet be buffered.
    fn moved(
        &mut self,
        root: NodeId,
        by: Offset,
        fixed: &[usize],
        place: &Expr,
    ) -> Outcome<NodeId> {
        let is_pinned = |node: &Node| matches!(node.op, Op::Mark(Mark::Guard(id) | Mark::Assigned(id)) if fixed.contains(&id));
        let needed = self.kernel.graph.reachable([root], |node| {
            is_pinned(node) || matches!(node.op, Op::Shift(..) | Op::Mark(Mark::Stored(_)))
        });
        self.spend(needed.len() * VISIT, place)?;
        let name = self.kernel.text(name(place));
        // The pinned nodes at the other point, and the others at this one.
        let (mut new, mut pinned) = (HashMap::new(), HashSet::new());
        for id in needed {
            let node = self.kernel.graph[id].clone();
            self.check_movable(id, fixed, place)?;
            let value = match node.op {
                Op::Mark(Mark::Assigned(branch)) if is_pinned(&node) => {
                    let outer = fixed.split(|&id| id == branch).next().unwrap_or_default();
                    match node.operands[..] {
                        // The old value is for points outside the branch, whose guards fail.
                        [new, condition, old] => {
                            let new = self.moved(new, by, outer, place)?;
                            let condition = self.moved(condition, by, outer, place)?;
                            let old = self.moved(old, by, fixed, place)?;
                            self.choice(condition, new, old)
                        }
                        _ => self.moved(id, by, outer, place)?,
                    }
                }
                Op::Mark(Mark::Stored(buffer)) => self.load_stored(buffer, &node),
                _ if is_pinned(&node) || matches!(node.op, Op::Shift(..)) => id,
                _ => {
                    let is_copied = node.operands.iter().any(|operand| pinned.contains(operand));
                    let mut operands = Vec::new();
                    for operand in &node.operands {
                        let is_behind = is_copied && !pinned.contains(operand);
                        operands.push(if is_behind {
                            self.wrap(new[operand], by, name)
                        } else {
                            new[operand]
                        });
                    }
                    pinned.extend(is_copied.then_some(id));
                    self.rebuilt(&node, &operands, if is_copied { by } else { HERE })
                }
            };
            pinned.extend(is_pinned(&node).then_some(id));
            new.insert(id, value);
        }
        Ok(if pinned.contains(&root) { new[&root] } else { self.wrap(new[&root], by, name) })
    }

    /// A node that is right at all points, also at those that the call does not cover and at those
    /// that do not take the branches around this place.
    pub(super) fn at_all_points(&mut self, root: NodeId, place: &impl ToTokens) -> Outcome<NodeId> {
        let is_whole = |node: &Node| matches!(node.op, Op::Shift(..) | Op::Mark(Mark::Stored(_)));
        let (needed, mut new) = (self.kernel.graph.reachable([root], is_whole), HashMap::new());
        self.spend(needed.len() * VISIT, place)?;
        for id in needed {
            let node = self.kernel.graph[id].clone();
            let value = match node.op {
                Op::Mark(Mark::Stored(buffer)) => self.load_stored(buffer, &node),
                Op::Shift(..) => id,
                _ => self.rebuilt(
                    &node,
                    &Vec::from_iter(node.operands.iter().map(|own| new[own])),
                    HERE,
                ),
            };
            new.insert(id, value);
        }
        Ok(new[&root])
    }

    fn load_stored(&mut self, buffer: BufferId, mark: &Node) -> NodeId {
        let version = self.commit(buffer, mark.operands[1]);
        self.kernel.load(version, HERE)
    }

    fn rebuilt(&mut self, node: &Node, operands: &[NodeId], by: Offset) -> NodeId {
        match (node.op, operands) {
            (Op::Mark(Mark::Assigned(branch)), &[new, condition, old]) if self.is_open(branch) => {
                self.choice(condition, new, old)
            }
            (op, _) if let Some((version, offset, _)) = op.access() => {
                self.add(op.redirected(version, sum(offset, by)), operands, node.ty)
            }
            (op, _) => self.add(op, operands, node.ty),
        }
    }

    pub(super) fn wrap(&mut self, node: NodeId, by: Offset, name: usize) -> NodeId {
        self.add(Op::Shift(by, name), &[node], self.kernel.graph[node].ty)
    }

    fn check_movable(&mut self, id: NodeId, fixed: &[usize], place: &Expr) -> Outcome<()> {
        const LOOPED: &str = "a loop runs at each point on its own, so what it assigns cannot be \
                              read at an offset inside it; read it after the loop";
        let node = &self.kernel.graph[id];
        let problem = match node.op {
            Op::Mark(Mark::Declared(branch)) if fixed.contains(&branch) => {
                "a `let` under a condition on field values has no value at other points; declare \
                 it before the `if`"
            }
            Op::Mark(Mark::Assigned(branch))
                if self.is_open(branch) && node.operands.len() == 1 =>
            {
                "this has no value at the points that do not take this branch; give it one before \
                 the `if`"
            }
            Op::Mark(Mark::Swept(buffer) | Mark::Neighbour(buffer)) => {
                self.sweeping.read_through_let(buffer, place);
                return Ok(());
            }
            Op::Variable(..) if self.is_looped(id) => LOOPED,
            Op::Mark(Mark::Looped(_)) if !self.loops.is_empty() => LOOPED,
            Op::Mark(Mark::Looped(buffer)) if self.storage.assigned.contains(&buffer) => {
                "this depends on a field that a loop writes only at the covered points, so it has no \
                 value at others; write it to a field first"
            }
            _ => return Ok(()),
        };
        self.fail(error_at(place, problem))
    }

    /// Whether a node depends on the variables of a loop that has not ended.
    pub(super) fn is_looped(&self, node: NodeId) -> bool {
        let graph = &self.kernel.graph;
        let is_open = |id: &NodeId| matches!(graph[*id].op, Op::Variable(own, _) if self.loops.contains(&own));
        !self.loops.is_empty() && graph.needed([node]).iter().any(is_open)
    }
}

/// What to call the thing that `place` reads: `lap` for `lap[x + 1]` and for `d1::<2>(&lap, x)`.
pub(super) fn name(place: &Expr) -> String {
    match bare(place) {
        Expr::Index(syn::ExprIndex { expr, .. })
        | Expr::Reference(syn::ExprReference { expr, .. }) => name(expr),
        Expr::Call(call) if let Some(first) = call.args.first() => name(first),
        other => other.to_token_stream().to_string(),
    }
}
