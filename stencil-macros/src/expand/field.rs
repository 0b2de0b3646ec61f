//! Indices, and reading and writing at them.

use std::collections::HashMap;

use quote::ToTokens;
use syn::{BinOp, Expr};

use super::constant::Known;
use super::scope::State;
use super::{Expander, Outcome, Stop, Value};
use crate::ir::{HERE, Level, Mark, Node, NodeId, Offset, Op, RANK, TypeId};
use crate::syntax::{bare, error_at, name_of, not_yet};

/// The greatest offset, in space or time.
const FURTHEST: isize = 1024;

#[derive(Clone, Copy)]
pub(super) struct FieldPlace {
    level: Level,
    offset: Offset,
}

/// One entry of an index: `2`, `x + 2` or `t + 2`.
#[derive(Clone, Copy)]
enum Entry {
    Constant(i128),
    Axis(usize, i128),
    Time(i128),
}

impl Expander<'_> {
    /// `None` unless `expr` is a field, with or without indices.
    pub(super) fn field_place(&mut self, expr: &Expr) -> Outcome<Option<FieldPlace>> {
        match bare(expr) {
            Expr::Unary(syn::ExprUnary { expr, op: syn::UnOp::Deref(_), .. }) => {
                self.field_place(expr)
            }
            Expr::Index(index) => {
                let Some(mut place) = self.field_place(&index.expr)? else { return Ok(None) };
                let (time, offset) = self.offset(&index.index)?;
                let (parameter, field) = self.signature.field(place.level.argument);
                if time.is_some() && !field.has_time {
                    return self.fail(error_at(
                        index,
                        format!("`{}` has no time levels; make it a `TimeField`", parameter.name),
                    ));
                }
                place.level.time += time.unwrap_or(0);
                place.offset = sum(place.offset, offset);
                if place.level.time > 1 {
                    return self.fail(error_at(
                        &index.index,
                        "a call takes one step, so the latest level is `t + 1`",
                    ));
                }
                Ok(Some(place))
            }
            other => Ok(match name_of(other).and_then(|name| self.state(name)) {
                Some(&State::Field(argument)) => {
                    Some(FieldPlace { level: Level { argument, time: 0 }, offset: HERE })
                }
                _ => None,
            }),
        }
    }

    /// What a field holds here before the kernel writes it: `u[t + 1]` starts as `u[t]`.
    pub(super) fn initial(&mut self, level: Level) -> NodeId {
        self.add(
            Op::Load(Level { time: level.time.min(0), ..level }, HERE),
            &[],
            TypeId::of_field(level.argument),
        )
    }

    pub(super) fn read_field(
        &mut self,
        FieldPlace { level, offset }: FieldPlace,
        place: &Expr,
    ) -> Outcome<NodeId> {
        let here = match self.kernel.stores.get(&level) {
            Some(&stored) => self.add(Op::Mark(Mark::Stored), &[stored], self.type_of(stored)),
            None => self.initial(level),
        };
        self.shifted(here, offset, place)
    }

    pub(super) fn write_field(
        &mut self,
        target: FieldPlace,
        place: &Expr,
        value: Outcome<Value>,
        source: &Expr,
    ) -> Outcome<()> {
        let (parameter, field) = self.signature.field(target.level.argument);
        let name = &parameter.name;
        if !field.writable {
            return self
                .fail(error_at(place, format!("`{name}` is read-only; declare it with `&mut`")));
        }
        if target.offset != HERE {
            return self.fail(error_at(
                place,
                format!(
                    "a kernel writes only its own point; write `{name}` here, and move the offset \
                     to the reads"
                ),
            ));
        }
        if target.level.time < 0 {
            return self.fail(error_at(
                place,
                format!("the past is read-only; write `{name}[t + 1]` or `{name}`"),
            ));
        }
        let node = self.number(value?, source)?;
        self.expect_node(TypeId::of_field(target.level.argument), node, source);
        self.kernel.stores.insert(target.level, node);
        Ok(())
    }

    /// Indexing anything but a field: an entry of a local array, or a `let` at an offset.
    pub(super) fn index(&mut self, index: &syn::ExprIndex) -> Outcome<Value> {
        let base = self.value(&index.expr)?;
        let whole = Expr::Index(index.clone());
        if let (Value::Group(_), Some(at)) = (&base, self.known(&index.index).integer()) {
            return self.element(base, at, &whole);
        }
        let is_parameter = name_of(&index.expr).is_some_and(|name| {
            self.find(name).is_none_or(|found| {
                self.signature
                    .parameters
                    .iter()
                    .any(|parameter| parameter.name == self.variables[found].name)
            })
        });
        let is_table = match &base {
            Value::Group(_) => true,
            Value::Uniform(_, known) => {
                known.items().is_some() || is_parameter || name_of(&index.expr).is_none()
            }
            Value::Node(_) => false,
        };
        let is_offset = matches!(bare(&index.index), Expr::Array(_))
            || self.known(&index.index).items().is_some();
        if is_table && !is_offset {
            return self.fail(not_yet(
                &index.index,
                "picking from an array or table at run time",
                "use a constant index, or `match`",
            ));
        }
        match self.offset(&index.index)? {
            (None, offset) => {
                let base = self.lift(base, &index.expr)?;
                self.map_nodes(base, &|this, node| this.shifted(node, offset, &whole))
            }
            (Some(_), _) => self.fail(error_at(index, "only a `TimeField` has time levels")),
        }
    }

    /// The time level and the offset that an index names.
    fn offset(&mut self, index: &Expr) -> Outcome<(Option<isize>, Offset)> {
        let rank = self.signature.rank;
        let entries: Vec<Entry> = match (bare(index), self.known(index)) {
            (Expr::Array(array), _) => self.each(&array.elems, Self::entry)?,
            (_, Known::Array(items) | Known::Borrowed(items))
                if let Some(constants) =
                    items.iter().map(Known::integer).collect::<Option<Vec<_>>>() =>
            {
                constants.into_iter().map(Entry::Constant).collect()
            }
            (_, Known::Integer(_)) => {
                let example = format!(
                    "[[{}{}]]",
                    "0, ".repeat(rank - 1),
                    index.to_token_stream().to_string().replace(' ', "")
                );
                return self.fail(error_at(
                    index,
                    format!(
                        "an offset has an entry for each axis, in double brackets, as in \
                         `{example}`"
                    ),
                ));
            }
            _ => vec![self.entry(index)?],
        };
        let constants = entries.iter().filter(|entry| matches!(entry, Entry::Constant(_))).count();
        if constants > 0 && constants < entries.len() {
            return self.fail(error_at(
                index,
                "an index has names or bare constants, not both; leave out the axes whose offset \
                 is 0",
            ));
        }
        if constants == entries.len() && constants != rank {
            return self.fail(error_at(
                index,
                format!("an offset has an entry for each axis: expected {rank}, found {constants}"),
            ));
        }
        // The place after the axes is that of time.
        let mut named = [None; RANK + 1];
        for (position, entry) in entries.into_iter().enumerate() {
            let (place, amount) = match entry {
                Entry::Constant(amount) => (RANK - rank + position, amount),
                Entry::Axis(axis, amount) => (axis, amount),
                Entry::Time(amount) => (RANK, amount),
            };
            if amount.unsigned_abs() > FURTHEST as u128 {
                return self.fail(error_at(
                    index,
                    format!("the offset {amount} is beyond the limit of {FURTHEST}"),
                ));
            }
            if named[place].replace(amount as isize).is_some() {
                return self.fail(error_at(index, "this index names an axis twice"));
            }
            if place < RANK && named[place + 1..RANK].iter().any(Option::is_some) {
                return self.fail(error_at(
                    index,
                    "name the axes in their own order: an index cannot transpose",
                ));
            }
        }
        Ok((named[RANK], std::array::from_fn(|axis| named[axis].unwrap_or(0))))
    }

    fn entry(&mut self, expr: &Expr) -> Outcome<Entry> {
        if let Some(entry) = self.linear(expr) {
            return Ok(entry);
        }
        let names = crate::syntax::identifiers(expr.to_token_stream());
        if names.iter().any(|name| matches!(self.state(name), Some(State::Failed))) {
            return Err(Stop::Failed);
        }
        let is_outside = |name: &&syn::Ident| {
            self.find(name).is_none()
                && !["as", "isize", "usize", "i32", "i64", "len"].iter().any(|word| *name == word)
        };
        self.fail(match names.iter().find(is_outside) {
            Some(name) if name == "t" => {
                error_at(name, "`t` is a time level only in a kernel with a `TimeField`")
            }
            Some(name) if name.to_string().starts_with(char::is_lowercase) => error_at(
                name,
                format!("`{name}` is not an axis; name the axes with `#[stencil(axes(..))]`"),
            ),
            Some(name) => error_at(
                name,
                format!(
                    "the value of `{name}` is not known here; mark it with `#[stencil(helper)]` \
                     and add `uses({name})`"
                ),
            ),
            None => not_yet(
                expr,
                "an index that is scaled, or known only at run time",
                "write an axis plus or minus a constant",
            ),
        })
    }

    fn linear(&self, expr: &Expr) -> Option<Entry> {
        if let Some(constant) = self.known(expr).integer() {
            return Some(Entry::Constant(constant));
        }
        let Expr::Binary(binary) = bare(expr) else {
            return match self.state(name_of(expr)?)? {
                &State::Axis(axis) => Some(Entry::Axis(axis, 0)),
                State::Time => Some(Entry::Time(0)),
                _ => None,
            };
        };
        let (named, more) =
            match (self.linear(&binary.left)?, binary.op, self.linear(&binary.right)?) {
                (named, BinOp::Add(_), Entry::Constant(more))
                | (Entry::Constant(more), BinOp::Add(_), named) => (named, more),
                (named, BinOp::Sub(_), Entry::Constant(less)) => (named, less.saturating_neg()),
                _ => return None,
            };
        Some(match named {
            Entry::Constant(amount) => Entry::Constant(amount.saturating_add(more)),
            Entry::Axis(axis, amount) => Entry::Axis(axis, amount.saturating_add(more)),
            Entry::Time(amount) => Entry::Time(amount.saturating_add(more)),
        })
    }

    /// The value that `root` has at another point: its expression again, with all reads moved.
    pub(super) fn shifted(
        &mut self,
        root: NodeId,
        offset: Offset,
        place: &Expr,
    ) -> Outcome<NodeId> {
        if offset == HERE {
            return Ok(root);
        }
        if let Some(axis) = (0..RANK).find(|&axis| {
            offset[axis] != 0 && self.branches.iter().any(|branch| branch.bounded_axes[axis])
        }) {
            let name = &self.signature.options.axes[axis + self.signature.rank - RANK];
            let what = format!("reading along `{name}` under a condition on `{name}`");
            return self.fail(not_yet(
                place,
                what,
                "read it before the `if`, which needs the whole halo, or use `.over(..)`",
            ));
        }
        let open: Vec<usize> = self.branches.iter().map(|branch| branch.id).collect();
        // Whether to compute something is still decided at this point.
        let stays = |node: &Node| matches!(node.op, Op::Mark(Mark::Guard(branch)) if open.contains(&branch));
        let needed = self.kernel.graph.reachable([root], stays);
        self.spend(needed.len(), place)?;
        let mut moved = HashMap::new();
        for id in needed {
            let node = self.kernel.graph[id].clone();
            if stays(&node) {
                moved.insert(id, id);
                continue;
            }
            let op = self.moved_op(node.op, offset, &open, place)?;
            let operands: Vec<NodeId> =
                node.operands.iter().map(|operand| moved[operand]).collect();
            moved.insert(id, self.add(op, &operands, node.ty));
        }
        Ok(moved[&root])
    }

    fn moved_op(
        &mut self,
        op: Op,
        by: Offset,
        open_branches: &[usize],
        place: &Expr,
    ) -> Outcome<Op> {
        match op {
            Op::Load(level, offset) => {
                self.kernel.offset_reads.entry(level).or_insert_with(|| place.to_token_stream());
                Ok(Op::Load(level, sum(offset, by)))
            }
            Op::Index { axis, offset } => Ok(Op::Index { axis, offset: offset + by[axis] }),
            Op::Mark(Mark::Stored) => self.fail(not_yet(
                place,
                "reading at an offset what the kernel has written to a field",
                "keep the value in a `let`, or use two kernels",
            )),
            Op::Mark(Mark::Declared(branch)) if open_branches.contains(&branch) => {
                self.fail(error_at(
                    place,
                    "a `let` under a condition on field values has no value at other points; \
                     declare it before the `if`",
                ))
            }
            Op::Mark(Mark::Assigned(branch)) if open_branches.contains(&branch) => {
                self.fail(not_yet(
                    place,
                    "reading at an offset what this branch has assigned",
                    "read it after the `if`",
                ))
            }
            _ => Ok(op),
        }
    }
}

fn sum(a: Offset, b: Offset) -> Offset {
    std::array::from_fn(|axis| a[axis] + b[axis])
}
