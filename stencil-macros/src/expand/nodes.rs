//! Making nodes out of values, with a type check for each.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident};

use super::constant::{Known, LONGEST};
use super::limits::{EXPRESSION, VISIT};
use super::{Expander, Outcome, Value, generated_at, hoist, witness};
use crate::ir::{Edge, Literal, Mark, NodeId, Op, TypeId};
use crate::syntax::{bare, error_at, name_of};

/// Each `let` opens a scope, and debug information for thousands of those overflows rustc's stack.
const NAMES_IN_A_LET: usize = 32;

impl Expander<'_> {
    pub(super) fn add(&mut self, op: Op, operands: &[NodeId], ty: TypeId) -> NodeId {
        self.kernel.graph.add(op, operands, ty)
    }

    pub(super) fn type_of(&self, node: NodeId) -> TypeId {
        self.kernel.types.find(self.kernel.graph[node].ty)
    }

    /// An operation whose result has the type of its first operand.
    pub(super) fn apply(&mut self, name: &'static str, operands: &[NodeId]) -> NodeId {
        self.add(Op::Apply(name), operands, self.type_of(operands[0]))
    }

    /// Records that two nodes have one type. The caller has rustc check that.
    pub(super) fn unify(&mut self, a: NodeId, b: NodeId) {
        self.kernel.types.unify(self.kernel.graph[a].ty, self.kernel.graph[b].ty);
    }

    /// A variable of the node's type, which messages place at the user's `place`.
    pub(super) fn witness(&self, node: NodeId, place: &(impl Spanned + ?Sized)) -> Ident {
        witness(self.type_of(node), place.span())
    }

    /// Declares the witnesses that only `inner` names just before its code. rustc goes through all
    /// open types at each operation, so declaring them at the start would take quadratic time.
    pub(super) fn with_witnesses<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        let known = self.kernel.types.all().len();
        let (result, code) = self.apart(TokenStream::new(), inner);
        let types = &self.kernel.types;
        let merged = (known..types.all().len()).map(TypeId).filter(|&ty| types.find(ty) != ty);
        let witnesses = self.declare_witnesses(Vec::from_iter(merged));
        self.code.extend([witnesses, code]);
        result
    }

    /// For those of `types` that have none.
    pub(super) fn declare_witnesses(
        &mut self,
        types: impl IntoIterator<Item = TypeId>,
    ) -> TokenStream {
        let new = types.into_iter().filter(|&ty| self.witnessed.insert(ty));
        let names = new.filter_map(|ty| Some(witness(ty, self.kernel.types.origin(ty)?)));
        let declare = |names: &[Ident]| {
            let values =
                names.iter().map(|name| quote_spanned!(name.span()=> __stencil::unknown()));
            quote!(let (#(#names,)*) = (#(#values,)*);)
        };
        Vec::from_iter(names).chunks(NAMES_IN_A_LET).flat_map(declare).collect()
    }

    /// Adds statements that rustc checks, and that never run.
    pub(super) fn type_check(&mut self, statements: TokenStream) {
        self.code.extend(quote!(if false { #statements }));
    }

    /// Has rustc check that `expr` has type `ty`.
    pub(super) fn expect_type(&mut self, ty: TypeId, expr: impl ToTokens, span: Span) {
        let expected = witness(self.kernel.types.find(ty), span);
        self.type_check(
            quote_spanned!(expected.span()=> let mut _checked = #expected; _checked = #expr;),
        );
    }

    /// Has rustc check that `node` has type `ty`.
    pub(super) fn expect_node(&mut self, ty: TypeId, node: NodeId, place: &impl Spanned) {
        let found = self.type_of(node);
        if found != self.kernel.types.find(ty) {
            self.expect_type(ty, self.witness(node, place), place.span());
            self.kernel.types.unify(ty, found);
        }
    }

    /// Evaluates uniform Rust now, under a name that nothing can change or shadow.
    pub(super) fn temporary(&mut self, tokens: impl ToTokens) -> Ident {
        self.serial += 1;
        let name = format_ident!("__temporary{}", self.serial, span = generated_at(&tokens));
        self.code.extend(quote!(let #name = #tokens;));
        name
    }

    /// The parts of an array or tuple of known length.
    pub(super) fn items(&mut self, value: Value) -> Option<Vec<Value>> {
        match value {
            Value::Group(values) => Some(values),
            Value::Uniform(tokens, known) => {
                let items = known.items()?;
                self.count_steps(items.len() * VISIT);
                let span = generated_at(&tokens);
                let whole = self.temporary(quote_spanned!(span=> &(#tokens)));
                let item = |(index, item): (usize, &Known)| {
                    let index = syn::Index { span, ..index.into() };
                    let tokens = if matches!(known, Known::Tuple(_)) {
                        quote_spanned!(span=> #whole.#index)
                    } else {
                        quote_spanned!(span=> #whole[#index])
                    };
                    Value::Uniform(tokens, item.clone())
                };
                Some(items.iter().enumerate().map(item).collect())
            }
            Value::Node(_) => None,
        }
    }

    /// The same value in nodes only.
    pub(super) fn lift(
        &mut self,
        value: Value,
        place: &(impl ToTokens + Spanned),
    ) -> Outcome<Value> {
        self.spend(if let Value::Uniform(..) = value { EXPRESSION } else { VISIT }, place)?;
        match value {
            Value::Node(_) => Ok(value),
            Value::Uniform(_, Known::Long) => self.fail(error_at(
                place,
                format!("an array of per-point values has at most {LONGEST} entries; use a field"),
            )),
            Value::Uniform(tokens, known) if known.items().is_none() => {
                Ok(Value::Node(self.lift_number(&tokens, &known)))
            }
            group => {
                let items = self.items(group).unwrap_or_default();
                items
                    .into_iter()
                    .map(|item| self.lift(item, place))
                    .collect::<Outcome<_>>()
                    .map(Value::Group)
            }
        }
    }

    fn lift_number(&mut self, tokens: &TokenStream, known: &Known) -> NodeId {
        let name = syn::parse2::<Ident>(tokens.clone()).ok();
        let variable =
            name.and_then(|name| self.find(&name)).filter(|&own| !self.variables[own].is_mut);
        if let Some(node) = variable.and_then(|own| self.variables[own].node) {
            return node;
        }
        let span = tokens.span();
        let ty = self.kernel.types.fresh(span);
        let witness = witness(ty, span);
        // Integers are folded without their type's width, so computed ones are left to Rust.
        let is_exact = match syn::parse2(tokens.clone()).as_ref().map(bare) {
            Ok(Expr::Unary(syn::ExprUnary { expr, .. })) => matches!(bare(expr), Expr::Lit(_)),
            Ok(other) => {
                matches!(other, Expr::Lit(_))
                    || name_of(other).is_some_and(|name| self.is_constant(name))
            }
            Err(_) => false,
        };
        let literal = match *known {
            Known::Integer(value) if is_exact => Literal::Integer(value as i64),
            Known::Bool(value) if is_exact => Literal::Integer(value.into()),
            Known::Float(single, double) => Literal::float(single, double),
            _ => {
                let slot = self.new_slot();
                if let Known::Length(axis, more) = *known {
                    self.kernel.lengths.insert(slot, Edge::length(axis, more.into()));
                }
                self.storage.magnitudes.extend(known.magnitude().map(|size| (slot, size)));
                self.fill_slot(slot, quote!(#witness, #tokens), span);
                let node = self.uniform_node(slot, ty);
                variable.into_iter().for_each(|own| self.variables[own].node = Some(node));
                return node;
            }
        };
        self.type_check(quote_spanned!(witness.span()=> __stencil::holds(#witness, #tokens);));
        self.add(Op::Literal(literal), &[], ty)
    }

    pub(super) fn new_slot(&mut self) -> usize {
        self.kernel.uniforms += 1;
        self.kernel.uniforms - 1
    }

    pub(super) fn fill_slot(&mut self, slot: usize, witness_and_value: TokenStream, span: Span) {
        let hoist = hoist();
        self.code
            .extend(quote_spanned!(generated_at(&span)=> #hoist.set(#slot, #witness_and_value);));
    }

    pub(super) fn uniform_node(&mut self, slot: usize, ty: TypeId) -> NodeId {
        let guard = self.guard();
        self.add(Op::Uniform(slot), guard.as_slice(), ty)
    }

    /// The node of a value that must be a single number.
    pub(super) fn number(
        &mut self,
        value: Value,
        place: &(impl ToTokens + Spanned),
    ) -> Outcome<NodeId> {
        match self.lift(value, place)? {
            Value::Node(node) => Ok(node),
            other => self.fail(error_at(
                place,
                format!("expected a single value, found {}", other.describe()),
            )),
        }
    }

    /// Changes each node of a lifted value.
    pub(super) fn map_nodes(
        &mut self,
        value: Value,
        change: &impl Fn(&mut Self, NodeId) -> Outcome<NodeId>,
    ) -> Outcome<Value> {
        match value {
            Value::Node(node) => change(self, node).map(Value::Node),
            Value::Group(values) => values
                .into_iter()
                .map(|value| self.map_nodes(value, change))
                .collect::<Outcome<_>>()
                .map(Value::Group),
            Value::Uniform(..) => Ok(value),
        }
    }

    pub(super) fn marked(&mut self, value: Value, mark: Mark) -> Value {
        let marked = self.map_nodes(value, &|this, node| {
            Ok(this.add(Op::Mark(mark), &[node], this.type_of(node)))
        });
        marked.unwrap_or(Value::UNIT)
    }

    /// Combines the nodes of two lifted values that must have one shape and one type.
    pub(super) fn zip_nodes(
        &mut self,
        a: Value,
        b: Value,
        place: &(impl ToTokens + Spanned),
        combine: &impl Fn(&mut Self, NodeId, NodeId) -> NodeId,
    ) -> Outcome<Value> {
        match (a, b) {
            (Value::Node(a), Value::Node(b)) => {
                self.expect_node(self.type_of(a), b, place);
                Ok(Value::Node(combine(self, a, b)))
            }
            (Value::Group(a), Value::Group(b)) if a.len() == b.len() => a
                .into_iter()
                .zip(b)
                .map(|(a, b)| self.zip_nodes(a, b, place, combine))
                .collect::<Outcome<_>>()
                .map(Value::Group),
            (a, b) => self.fail(error_at(
                place,
                format!("expected {}, found {}", a.describe(), b.describe()),
            )),
        }
    }

    /// `value`, and `fault` at the points that get here and for which `test` holds of `operands`.
    pub(super) fn checked(
        &mut self,
        value: NodeId,
        operands: &[NodeId],
        (test, fault): (&'static str, &'static str),
    ) -> NodeId {
        let mut failed = self.add(Op::Apply(test), operands, TypeId::BOOL);
        if let Some(guard) = self.guard() {
            failed = self.apply("and", &[failed, guard]);
        }
        self.add(Op::Checked(fault), &[value, failed], self.type_of(value))
    }
}
