//! Reading at another resolution: `(a * x + b) / c`.

use std::collections::HashMap;

use syn::{BinOp, Expr, UnOp};

use super::limits::VISIT;
use super::{Expander, Outcome};
use crate::ir::{HERE, Mark, NodeId, Offset, Op, Scale, Scales, UNSCALED, Version, sum};
use crate::syntax::{bare, error_at};

/// The greatest factor or divisor.
const STEEPEST: isize = 1024;

type Copies = HashMap<(NodeId, Offset), NodeId>;

impl Expander<'_> {
    /// The axis and the scale of an index that is made of one axis and constants.
    pub(super) fn scale(&self, expr: &Expr) -> Option<(usize, Scale)> {
        let constant = |expr: &Expr| i32::try_from(self.known(expr).integer()?).ok();
        let times = |(axis, own): (usize, Scale), by: isize| {
            // A factor outside a division would round differently.
            (own.over == 1)
                .then_some((axis, Scale { times: own.times * by, plus: own.plus * by, over: 1 }))
        };
        let (axis, scale) = match bare(expr) {
            Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => {
                times(self.scale(expr)?, -1)?
            }
            Expr::Binary(syn::ExprBinary { left, op, right, .. }) => {
                let (inner, by, is_first) = match constant(right) {
                    Some(by) => (left, by as isize, true),
                    None => (right, constant(left)? as isize, false),
                };
                let (axis, own) = self.scale(inner)?;
                match op {
                    BinOp::Add(_) => (axis, own.then(by)),
                    BinOp::Sub(_) if is_first => (axis, own.then(-by)),
                    BinOp::Sub(_) => (axis, times((axis, own), -1)?.1.then(by)),
                    BinOp::Mul(_) => times((axis, own), by)?,
                    BinOp::Div(_) if is_first => (axis, Scale { over: own.over * by, ..own }),
                    _ => return None,
                }
            }
            name => (self.axis(name)?, Scale::SAME),
        };
        let is_within =
            [scale.times.abs(), scale.over].iter().all(|by| (1..=STEEPEST).contains(by))
                && scale.plus.abs() <= STEEPEST * scale.over.max(scale.times.abs());
        is_within.then_some((axis, scale))
    }

    /// The value that a node has at the scaled index, and then `offset` further on.
    pub(super) fn rescaled(
        &mut self,
        root: NodeId,
        (scales, offset): (Scales, Offset),
        place: &Expr,
    ) -> Outcome<NodeId> {
        self.copy_scaled(root, (scales, offset), &mut Copies::new(), place)
    }

    fn copy_scaled(
        &mut self,
        root: NodeId,
        (scales, by): (Scales, Offset),
        copies: &mut Copies,
        place: &Expr,
    ) -> Outcome<NodeId> {
        let open = self.open_branches();
        let is_pinned = |op: Op| matches!(op, Op::Mark(Mark::Guard(id)) if open.contains(&id));
        let needed = self.kernel.graph.reachable([root], |node| {
            is_pinned(node.op)
                || matches!(node.op, Op::Shift(..) | Op::Mark(Mark::Stored(_) | Mark::Swept(_)))
        });
        self.spend(needed.len() * VISIT, place)?;
        for id in needed {
            if copies.contains_key(&(id, by)) {
                continue;
            }
            let node = self.kernel.graph[id].clone();
            let is_bound = match node.op {
                Op::Mark(Mark::Declared(branch) | Mark::Assigned(branch)) => open.contains(&branch),
                Op::Index { .. }
                | Op::Lookup(..)
                | Op::Scaled(..)
                | Op::Mark(Mark::Neighbour(_) | Mark::Looped(_)) => true,
                Op::Variable(..) => self.is_looped(id),
                _ => false,
            };
            if is_bound {
                let problem = "only a field, or a `let` of fields at constant offsets that every \
                               point has, can be read at a scaled index; write this to a field first";
                return self.fail(error_at(place, problem));
            }
            let copy = match node.op {
                op if is_pinned(op) => id,
                Op::Shift(more, _) => {
                    self.copy_scaled(node.operands[0], (scales, sum(by, more)), copies, place)?
                }
                Op::Load(version, offset) => {
                    self.load_scaled(version, scales, sum(by, offset), place)?
                }
                Op::Mark(Mark::Stored(buffer)) => {
                    let version = self.commit(buffer, node.operands[1]);
                    self.load_scaled(version, scales, by, place)?
                }
                Op::Mark(Mark::Swept(buffer)) => {
                    let version = self.look_up_in_sweep(buffer, place);
                    self.load_scaled(version, scales, by, place)?
                }
                op => {
                    let operands: Vec<_> =
                        node.operands.iter().map(|&own| copies[&(own, by)]).collect();
                    self.add(op, &operands, node.ty)
                }
            };
            copies.insert((id, by), copy);
        }
        Ok(copies[&(root, by)])
    }

    fn load_scaled(
        &mut self,
        version: Version,
        mut scales: Scales,
        offset: Offset,
        place: &Expr,
    ) -> Outcome<NodeId> {
        let (buffer, mut by) = (self.kernel.buffer(version.buffer), HERE);
        for (axis, scale) in scales.iter_mut().enumerate() {
            (*scale, by[axis]) = if buffer.lacks[axis] {
                (Scale::SAME, 0)
            } else {
                scale.then(offset[axis]).split()
            };
        }
        if scales == UNSCALED {
            return Ok(self.kernel.load(version, by));
        }
        // Where a sweep must run, and so what it reads, is worked out only for offsets.
        if self.kernel.is_temporary(version.buffer) {
            let problem = "a variable that a sweep assigns cannot be read at a scaled index; write \
                           it to a field first";
            return self.fail(error_at(place, problem));
        }
        let load = self.add(Op::Scaled(version, HERE, scales), &[], buffer.ty);
        let name = self.kernel.text(super::shift::name(place));
        Ok(self.wrap(load, by, name))
    }
}
