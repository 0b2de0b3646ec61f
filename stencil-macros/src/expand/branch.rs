//! Conditions: each branch runs from the state before it, and selects join the results.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

use super::constant::Known;
use super::scope::{State, Variable};
use super::storage::Values;
use super::{Expander, Outcome, Stop, Value, Want, hoist};
use crate::ir::{BufferId, Literal, Mark, NodeId, Op, TypeId};
use crate::syntax::bare;

/// A branch that is being expanded.
pub(super) struct Branch {
    pub id: usize,
    pub condition: NodeId,
    /// Holds at the points that get here.
    guard: NodeId,
    /// What the buffers held before it.
    pub values: Values,
    /// False if all points agree, and the uniform code branches too.
    pub per_point: bool,
    pub depends_on_fields: bool,
    /// Whether its uniform code might fail.
    deferred: bool,
    /// Whether its uniform code might change a variable.
    fenced: bool,
}

impl Branch {
    pub fn before(&self, buffer: BufferId) -> (NodeId, Option<NodeId>) {
        (self.condition, self.values.get(&buffer).copied())
    }
}

/// A branch that has been expanded.
pub(super) struct Arm {
    condition: NodeId,
    /// Those that it can have changed, by their places.
    variables: Vec<(usize, Variable)>,
    stores: Values,
    value: Outcome<Value>,
    pub code: TokenStream,
}

/// The code of one branch.
pub(super) type Body<'b, 'a> = &'b dyn Fn(&mut Expander<'a>) -> Outcome<Value>;

impl<'a> Expander<'a> {
    pub(super) fn guard(&self) -> Option<NodeId> {
        self.branches.last().map(|branch| branch.guard)
    }

    /// The numbers of the branches around this place, outermost first.
    pub(super) fn open_branches(&self) -> Vec<usize> {
        self.branches.iter().map(|branch| branch.id).collect()
    }

    pub(super) fn is_open(&self, branch: usize) -> bool {
        self.branches.iter().any(|open| open.id == branch)
    }

    pub(super) fn point_depth(&self) -> usize {
        self.branches.iter().filter(|branch| branch.per_point).count()
    }

    /// Makes the innermost per-point branch's uniform code wait until a point takes it.
    pub(super) fn defer_branch(&mut self) {
        if let Some(branch) = self.branches.iter_mut().rfind(|branch| branch.per_point) {
            branch.deferred = true;
        }
    }

    /// Has rustc check that the innermost per-point branch changes nothing outside itself. That takes
    /// a closure, and nested ones are slow to build.
    pub(super) fn fence_branch(&mut self) {
        if let Some(branch) = self.branches.iter_mut().rfind(|branch| branch.per_point) {
            branch.fenced = true;
        }
    }

    pub(super) fn if_else(&mut self, choice: &syn::ExprIf, want: Want) -> Outcome<Value> {
        let want = if choice.else_branch.is_some() { want } else { Want::Effect };
        let then: Body<'_, 'a> = &|this| {
            this.declare_chain(&choice.cond);
            this.block(&choice.then_branch, want)
        };
        let otherwise: Body<'_, 'a> = &|this| match &choice.else_branch {
            Some((_, otherwise)) => this.arm_body(otherwise, want),
            None => Ok(Value::UNIT),
        };
        if let Expr::Let(test) = bare(&choice.cond) {
            return self.if_let(test, then, otherwise);
        }
        self.scoped(|this| this.two_way(&choice.cond, then, otherwise))
    }

    /// Declares what the `let`s in a uniform `a && let b = c` bind.
    fn declare_chain(&mut self, condition: &Expr) {
        if let Expr::Binary(syn::ExprBinary { left, op: syn::BinOp::And(_), right, .. }) = condition
        {
            for part in [left, right] {
                match &**part {
                    Expr::Let(test) => self.declare_uniform(&test.pat, Known::Unknown),
                    other => self.declare_chain(other),
                }
            }
        }
    }

    /// Runs a branch that need not be a block.
    pub(super) fn arm_body(&mut self, body: &Expr, want: Want) -> Outcome<Value> {
        if want == Want::Value {
            self.lifted(body)
        } else {
            self.effect(body).map(|()| Value::UNIT)
        }
    }

    /// `left && right`, or `left || right`: the right side cannot fail where it is not needed.
    pub(super) fn short_circuit(
        &mut self,
        left: &Expr,
        is_or: bool,
        right: &Expr,
    ) -> Outcome<Value> {
        let decided: Body<'_, 'a> = &|this| Ok(Value::Node(this.truth(is_or)));
        let open: Body<'_, 'a> = &|this| {
            let node = this.single(right)?;
            this.expect_node(TypeId::BOOL, node, right);
            Ok(Value::Node(node))
        };
        if is_or { self.two_way(left, decided, open) } else { self.two_way(left, open, decided) }
    }

    pub(super) fn truth(&mut self, value: bool) -> NodeId {
        self.add(Op::Literal(Literal::Integer(value.into())), &[], TypeId::BOOL)
    }

    pub(super) fn two_way(
        &mut self,
        condition: &Expr,
        then: Body<'_, 'a>,
        otherwise: Body<'_, 'a>,
    ) -> Outcome<Value> {
        let holds = match self.value(condition) {
            Ok(Value::Uniform(tokens, Known::Bool(holds))) => {
                self.code.extend(
                    quote_spanned!(condition.span()=> __stencil::confirm((#tokens) == #holds);),
                );
                return if holds { then(self) } else { otherwise(self) };
            }
            Ok(Value::Uniform(tokens, _)) => {
                let mut arms = [self.uniform_arm(then), self.uniform_arm(otherwise)];
                let [then, otherwise] = arms.each_ref().map(|arm| &arm.code);
                self.code.extend(quote!(if #tokens #then else #otherwise));
                return self.join(&mut arms, condition);
            }
            other => other.and_then(|value| self.number(value, condition)),
        };
        // The branches of a faulty condition may have mistakes of their own.
        let node = holds.as_ref().map_or_else(|_| self.truth(true), |&node| node);
        self.expect_node(TypeId::BOOL, node, condition);
        let value = self.per_point_choice(node, then, otherwise, condition);
        holds.and(value)
    }

    pub(super) fn per_point_choice(
        &mut self,
        holds: NodeId,
        then: Body<'_, 'a>,
        otherwise: Body<'_, 'a>,
        place: &(impl ToTokens + Spanned),
    ) -> Outcome<Value> {
        let fails = self.apply("not", &[holds]);
        let mut arms = [self.arm(holds, true, then), self.arm(fails, true, otherwise)];
        self.code.extend(arms.iter().map(|arm| arm.code.clone()));
        self.join(&mut arms, place)
    }

    /// A branch that the uniform code takes or not, and tells the loops so.
    pub(super) fn uniform_arm(&mut self, body: Body<'_, 'a>) -> Arm {
        let slot = self.new_slot();
        let taken = self.uniform_node(slot, TypeId::BOOL);
        // When a deferred branch runs, its slots do not start at zero.
        if self.point_depth() > 0 {
            self.fill_slot(slot, quote!(true, false), proc_macro2::Span::call_site());
        }
        // The uniform code's own `if` is one more level for rustc's parser.
        self.depth += 1;
        let arm = self.arm(taken, false, &|this| {
            this.fill_slot(slot, quote!(true, true), proc_macro2::Span::call_site());
            body(this)
        });
        self.depth -= 1;
        arm
    }

    fn arm(&mut self, condition: NodeId, per_point: bool, body: Body<'_, 'a>) -> Arm {
        self.serial += 1;
        let (id, first_slot) = (self.serial, self.kernel.uniforms);
        let guard = self.guard().map_or(condition, |outer| self.apply("and", &[condition, outer]));
        let guard = self.add(Op::Mark(Mark::Guard(id)), &[guard], TypeId::BOOL);
        let depends_on_fields = self.ancestry(condition).reads_fields;
        self.branches.push(Branch {
            id,
            condition,
            guard,
            values: self.storage.values.clone(),
            per_point,
            depends_on_fields,
            deferred: false,
            fenced: false,
        });
        let all = self.variables.iter().enumerate();
        let open = all.filter(|(_, own)| own.is_mut || !matches!(own.state, State::Point(_)));
        let mut variables: Vec<_> = open.map(|(index, own)| (index, own.clone())).collect();

        let (value, mut code) = self.apart(TokenStream::new(), |this| this.scoped(body));

        let (hoist, end_slot) = (hoist(), self.kernel.uniforms);
        let branch = self.branches.pop().expect("it was pushed above");
        if branch.deferred {
            self.kernel.deferred.extend(first_slot..end_slot);
            // With one type for all, nested calls do not meet rustc's limit on recursion.
            let closure = quote!(::core::convert::identity::<&dyn ::core::ops::Fn()>(&|| #code));
            code = quote!(#hoist.defer(#first_slot..#end_slot, #closure););
        } else if branch.fenced {
            code = quote!(#hoist.branch(|| #code););
        }
        variables
            .iter_mut()
            .for_each(|(index, own)| std::mem::swap(&mut self.variables[*index], own));
        Arm {
            condition,
            variables,
            stores: std::mem::replace(&mut self.storage.values, branch.values),
            value,
            code,
        }
    }

    /// Sets the state to that of the one arm whose condition holds, or else of the last. The arms'
    /// uniform code comes before this.
    pub(super) fn join(
        &mut self,
        arms: &mut [Arm],
        place: &(impl ToTokens + Spanned),
    ) -> Outcome<Value> {
        for (entry, &(index, _)) in arms.iter().take(1).flat_map(|arm| &arm.variables).enumerate() {
            let joined = self.joined_state(arms, entry, place).unwrap_or(State::Failed);
            self.variables[index].state = match joined {
                // Points outside the branches around this one must not go by its condition.
                State::Point(new)
                    if self.is_partly_assigned(index)
                        && !self.is_flag(index)
                        && !self.holds(index, &new) =>
                {
                    let old = self.old_value(index, place);
                    State::Point(self.as_assigned(index, new, old))
                }
                other => other,
            };
        }
        let written: BTreeSet<BufferId> =
            arms.iter().flat_map(|arm| arm.stores.keys().copied()).collect();
        for buffer in written {
            let own = |arm: &Arm| arm.stores.get(&buffer).copied();
            let values = arms.iter().map(|arm| own(arm).unwrap_or_else(|| self.initial(buffer)));
            let mut values = Vec::from_iter(values);
            if self.is_carried_past(buffer, arms[0].condition) {
                values.drain(..values.len() - 1);
            }
            // A later arm may have had to store what an earlier one still holds.
            let as_loaded = |&value: &NodeId| {
                let loaded = self.loaded(buffer, value).filter(|load| values.contains(load));
                Value::Node(loaded.unwrap_or(value))
            };
            let values = values.iter().map(as_loaded).collect();
            if let Value::Node(node) = self.select(arms, values, place)? {
                self.storage.values.insert(buffer, node);
            }
        }
        let values = arms
            .iter_mut()
            .map(|arm| std::mem::replace(&mut arm.value, Err(Stop::Failed)))
            .collect::<Outcome<_>>()?;
        self.select(arms, values, place)
    }

    fn holds(&self, index: usize, value: &Value) -> bool {
        matches!(&self.variables[index].state, State::Point(own) if own.leaves() == value.leaves())
    }

    fn joined_state(
        &mut self,
        arms: &[Arm],
        entry: usize,
        place: &(impl ToTokens + Spanned),
    ) -> Outcome<State> {
        let count = |test: fn(&State) -> bool| {
            arms.iter().filter(|arm| test(&arm.variables[entry].1.state)).count()
        };
        if count(|state| matches!(state, State::Failed)) > 0 {
            return Err(Stop::Failed);
        }
        let points = count(|state| matches!(state, State::Point(_)));
        let unset = count(|state| matches!(state, State::Unset(_)));
        if count(|state| matches!(state, State::PartlySet)) > 0 || (points > 0 && unset > 0) {
            return Ok(State::PartlySet);
        }
        if points == 0 {
            let states = arms.iter().map(|arm| arm.variables[entry].1.state.clone());
            let agreed = states.reduce(|a, b| match (a, b) {
                (State::Uniform(a), State::Uniform(b)) if a != b => State::Uniform(a.shape()),
                (a, _) => a,
            });
            return agreed.ok_or(Stop::Failed);
        }
        let mut values = Vec::new();
        for arm in arms {
            let Variable { name, state, .. } = arm.variables[entry].1.clone();
            values.push(match state {
                State::Point(value) => value,
                // If this arm was taken, the uniform code's variable now has the value that it left.
                State::Uniform(known) => self.lift(Value::Uniform(quote!(#name), known), place)?,
                _ => return Err(Stop::Failed),
            });
        }
        self.select(arms, values, place).map(State::Point)
    }

    fn select(
        &mut self,
        arms: &[Arm],
        mut values: Vec<Value>,
        place: &(impl ToTokens + Spanned),
    ) -> Outcome<Value> {
        let mut result = values.pop().unwrap_or(Value::UNIT);
        for (arm, value) in arms.iter().zip(values).rev() {
            result = self.zip_nodes(value, result, place, &|this, then, otherwise| {
                this.choice(arm.condition, then, otherwise)
            })?;
        }
        Ok(result)
    }

    pub(super) fn choice(&mut self, condition: NodeId, then: NodeId, otherwise: NodeId) -> NodeId {
        if then == otherwise {
            return then;
        }
        if [then, otherwise] == [self.truth(true), self.truth(false)] {
            return condition;
        }
        self.add(Op::Select, &[condition, then, otherwise], self.type_of(then))
    }
}
