//! Loops that each point runs on its own, for as long as it needs.
//!
//! A vector goes round until all its points are through; selects keep what the others have.

use std::mem;

use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Block, Expr, RangeLimits};

use super::branch::Body;
use super::jump::Kind;
use super::lookup::Table;
use super::scope::State;
use super::{Expander, Outcome, Stop, Value, Want};
use crate::ir::{NodeId, Op, TypeId};
use crate::syntax::{bare, error_at};

/// What a `for` goes through, by a count of type `isize`.
enum Items {
    From(NodeId),
    Table(Table),
    Counts,
    Pairs(Box<[Items; 2]>),
    /// Those at `first + step * count`.
    Some {
        of: Box<Items>,
        first: NodeId,
        step: NodeId,
    },
}

impl<'a> Expander<'a> {
    /// `while`, or with no condition `loop`.
    pub(super) fn while_loop(
        &mut self,
        whole: &Expr,
        condition: Option<&Expr>,
        body: &Block,
    ) -> Outcome<()> {
        self.repeat(whole, &|this, _| {
            let round: Body<'_, 'a> = &|this| this.round(body);
            match condition {
                Some(condition) => {
                    this.two_way(condition, round, &|this| Ok(Value::Node(this.truth(false))))
                }
                None => round(this),
            }
        })
    }

    /// `for`, over something whose length is known only at run time.
    pub(super) fn run_time_for(&mut self, each: &syn::ExprForLoop) -> Outcome<()> {
        let (items, len) = self.items_of(&each.expr)?;
        self.repeat(&Expr::ForLoop(each.clone()), &|this, count| {
            let has_more = this.add(Op::Apply("lt"), &[count, len], TypeId::BOOL);
            let round: Body<'_, 'a> = &|this| {
                let item = this.item(&items, count);
                this.bind(&each.pat, Ok(item))?;
                this.round(&each.body)
            };
            this.per_point_choice(
                has_more,
                round,
                &|this| Ok(Value::Node(this.truth(false))),
                &each.for_token,
            )
        })
    }

    /// Runs a body, and gives the points that go on.
    fn round(&mut self, body: &Block) -> Outcome<Value> {
        self.in_loop(Kind::RunTime, |this| {
            this.block(body, Want::Effect)?;
            Ok(Value::Node(this.next_round()))
        })
    }

    /// `round` gets the number of rounds so far, and gives the points that go on.
    fn repeat(
        &mut self,
        whole: &Expr,
        round: &dyn Fn(&mut Self, NodeId) -> Outcome<Value>,
    ) -> Outcome<()> {
        let (assigned, errors) = (self.assigned_in(whole), self.errors.len());
        let (mut variables, buffers) = (Vec::new(), self.buffers_of(&assigned));
        let mut firsts = vec![self.reached(), self.whole_number(0, TypeId::ISIZE)];
        for &index in &assigned.variables() {
            if let Some(first) = self.first_value(index, whole)? {
                firsts.extend(first.leaves());
                variables.push((index, first));
            }
        }
        let before = self.storage.values.clone();
        firsts.extend(
            buffers
                .iter()
                .map(|&buffer| {
                    self.touch(buffer);
                    self.current(buffer)
                })
                .collect::<Vec<_>>(),
        );

        self.serial += 1;
        let (id, count) = (self.serial, firsts.len());
        let types: Vec<TypeId> = firsts.iter().map(|&first| self.type_of(first)).collect();
        let own: Vec<NodeId> =
            (0..count).map(|at| self.add(Op::Variable(id, at), &[], types[at])).collect();
        let set = |this: &mut Self, nodes: &[NodeId]| {
            let mut nodes = nodes[2..].iter().copied();
            for (index, shape) in &variables {
                this.variables[*index].state = State::Point(shape.refilled(&mut nodes));
            }
            this.storage.values.extend(buffers.iter().copied().zip(nodes));
        };
        set(self, &own);
        self.loops.push(id);
        let (outer_effects, writes) =
            (mem::take(&mut self.storage.effects), self.storage.assigned.len());
        let stop: Body<'_, 'a> = &|this| Ok(Value::Node(this.truth(false)));
        let goes_on = self.per_point_choice(own[0], &|this| round(this, own[1]), stop, whole);
        let effects = mem::replace(&mut self.storage.effects, outer_effects);
        self.loops.pop();

        let one = self.whole_number(1, TypeId::ISIZE);
        let mut nexts = [goes_on?.leaves(), vec![self.apply("add", &[own[1], one])]].concat();
        for (index, _) in &variables {
            let State::Point(next) = &self.variables[*index].state else {
                return Err(Stop::Failed);
            };
            nexts.extend(next.leaves());
        }
        nexts.extend(buffers.iter().map(|buffer| self.storage.values[buffer]));
        let node =
            self.add(Op::Loop(id, count), &[&firsts[..], &nexts, &effects].concat(), TypeId::BOOL);
        self.storage.effects.extend((!effects.is_empty()).then_some(node));
        let lasts: Vec<NodeId> = (0..count)
            .map(|at| {
                if nexts[at] == own[at] {
                    firsts[at]
                } else {
                    self.add(Op::Outcome(at), &[node], types[at])
                }
            })
            .collect();
        set(self, &lasts);
        for (index, first) in variables {
            if let State::Point(last) = self.variables[index].state.clone() {
                self.variables[index].state =
                    State::Point(self.as_assigned(index, last, Some(first)));
            }
        }
        for buffer in buffers {
            if !before.contains_key(&buffer)
                && !self.storage.assigned[writes..].contains(&buffer)
                && self.sweeping.open.is_empty()
            {
                self.storage.values.remove(&buffer);
            }
        }
        if self.errors.len() > errors { Err(Stop::Failed) } else { Ok(()) }
    }

    /// What a variable holds as a loop or a sweep that assigns it begins, if it is one of its own.
    pub(super) fn first_value(
        &mut self,
        index: usize,
        place: &(impl ToTokens + Spanned),
    ) -> Outcome<Option<Value>> {
        let variable = self.variables[index].clone();
        match variable.state {
            State::Uniform(_) | State::Point(_) if variable.is_mut => {
                let value = self.variable(&variable.name)?;
                self.lift(value, place).map(Some)
            }
            State::Unset(_) | State::PartlySet => self.fail(error_at(
                &variable.name,
                format!(
                    "a loop assigns `{}`, which may run no round; give it a value first",
                    variable.name
                ),
            )),
            _ => Ok(None),
        }
    }

    /// What an expression goes through, and how many that is.
    fn items_of(&mut self, expr: &Expr) -> Outcome<(Items, NodeId)> {
        let [zero, one] = [0, 1].map(|value| self.whole_number(value, TypeId::ISIZE));
        let call = match bare(expr) {
            Expr::Range(range) => return self.run_time_range(range),
            Expr::Reference(reference) => return self.items_of(&reference.expr),
            Expr::MethodCall(call) if super::unroll::is_adapter(call) => call,
            _ => {
                let Value::Uniform(tokens, _) = self.value(expr)? else {
                    return self.fail(error_at(
                        expr,
                        "a loop whose length is known only at run time goes through a range or a \
                         table; loop over the indices",
                    ));
                };
                let table = self.table(&tokens, expr);
                return Ok((Items::Table(table), self.cast(table.len, TypeId::ISIZE)));
            }
        };
        let (items, len) = self.items_of(&call.receiver)?;
        let some = |items, first, step| Items::Some { of: Box::new(items), first, step };
        Ok(match (call.method.to_string().as_str(), call.args.first()) {
            ("rev", _) => {
                (some(items, self.apply("sub", &[len, one]), self.apply("neg", &[one])), len)
            }
            ("enumerate", _) => (Items::Pairs([Items::Counts, items].into()), len),
            ("zip", Some(other)) => {
                let (others, other_len) = self.items_of(other)?;
                (Items::Pairs([items, others].into()), self.apply("min", &[len, other_len]))
            }
            (method, Some(count)) => {
                let count = self
                    .single(count)
                    .inspect(|&node| self.expect_node(TypeId::USIZE, node, count))?;
                // With no more than there are, it fits an `isize`.
                let most = self.apply("max", &[len, one]);
                let most = self.cast(most, TypeId::USIZE);
                let count = self.apply("min", &[count, most]);
                let count = self.cast(count, TypeId::ISIZE);
                match method {
                    "take" => (items, self.apply("min", &[len, count])),
                    "skip" => (some(items, count, one), self.apply("sub", &[len, count])),
                    _ => {
                        let last = self.apply("sub", &[len, one]);
                        let steps = self.apply("div_euclid", &[last, count]);
                        let steps = self.checked(steps, &[last, count], super::method::DIVISION);
                        (some(items, zero, count), self.apply("add", &[steps, one]))
                    }
                }
            }
            _ => (items, len),
        })
    }

    fn run_time_range(&mut self, range: &syn::ExprRange) -> Outcome<(Items, NodeId)> {
        let Some(start) = &range.start else {
            return self.fail(error_at(
                range,
                "a range that is not along an axis needs a start, as in `0..n`",
            ));
        };
        let (first, most) = (self.single(start)?, self.whole_number(i64::MAX, TypeId::ISIZE));
        self.expect_integer(first, start);
        let Some(end) = &range.end else { return Ok((Items::From(first), most)) };
        let last = self.single(end)?;
        self.expect_node(self.type_of(first), last, end);
        let is_closed = matches!(range.limits, RangeLimits::Closed(_));
        let has_any =
            self.add(Op::Apply(if is_closed { "le" } else { "lt" }), &[first, last], TypeId::BOOL);
        // The distance always fits a `usize`; no loop gets through more than an `isize` of it.
        let [from, to, most] = [first, last, most].map(|node| self.cast(node, TypeId::USIZE));
        let [zero, closing] =
            [0, is_closed.into()].map(|value| self.whole_number(value, TypeId::USIZE));
        let distance = self.apply("sub", &[to, from]);
        let len = self.apply("saturating_add", &[distance, closing]);
        let len = self.apply("min", &[len, most]);
        let len = self.choice(has_any, len, zero);
        Ok((Items::From(first), self.cast(len, TypeId::ISIZE)))
    }

    fn item(&mut self, items: &Items, count: NodeId) -> Value {
        Value::Node(match items {
            Items::From(first) => {
                let count = self.cast(count, self.type_of(*first));
                self.apply("add", &[*first, count])
            }
            Items::Table(table) => {
                let at = self.cast(count, TypeId::USIZE);
                self.entry_of(*table, at)
            }
            Items::Counts => self.cast(count, TypeId::USIZE),
            Items::Pairs(pair) => {
                return Value::Group(pair.iter().map(|own| self.item(own, count)).collect());
            }
            Items::Some { of, first, step } => {
                let steps = self.apply("mul", &[*step, count]);
                let count = self.apply("add", &[*first, steps]);
                return self.item(of, count);
            }
        })
    }
}
