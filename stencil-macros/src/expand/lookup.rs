//! Indices that are known only at run time: into fields, tables and local arrays. All are checked.

use proc_macro2::Span;
use quote::{ToTokens, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Type};

use super::constant::Known;
use super::field::FieldPlace;
use super::{Expander, Outcome, Value, hoist, witness};
use crate::ir::{Literal, Mark, NodeId, Op, RANK, TypeId};
use crate::syntax::{bare_type, error_at, name_of};

/// From a uniform array of more numbers than this, a point loads its entry and does not select it.
const FEW: usize = 4;

/// A table, as the loops have it.
#[derive(Clone, Copy)]
pub(super) struct Table {
    address: NodeId,
    pub len: NodeId,
    ty: TypeId,
}

pub(super) fn is_slice(ty: &Type) -> bool {
    matches!(bare_type(ty), Type::Reference(reference)
        if matches!(bare_type(&reference.elem), Type::Slice(_) | Type::Array(_)))
}

impl Expander<'_> {
    /// An integer of any type, as an `isize`.
    pub(super) fn integer(&mut self, expr: &Expr) -> Outcome<NodeId> {
        let node = self.single(expr)?;
        let witness = self.witness(node, expr);
        self.type_check(quote_spanned!(witness.span()=> __stencil::integer(#witness);));
        Ok(self.cast(node, TypeId::ISIZE))
    }

    pub(super) fn cast(&mut self, node: NodeId, ty: TypeId) -> NodeId {
        if self.type_of(node) == ty { node } else { self.add(Op::Cast, &[node], ty) }
    }

    pub(super) fn whole_number(&mut self, value: i64, ty: TypeId) -> NodeId {
        self.add(Op::Literal(Literal::Integer(value)), &[], ty)
    }

    /// `u.at(z, level)`.
    pub(super) fn at(
        &mut self,
        mut place: FieldPlace,
        call: &syn::ExprMethodCall,
    ) -> Outcome<FieldPlace> {
        let arguments: Vec<_> = call.args.iter().collect();
        let (Some(axis), [_, level]) =
            (arguments.first().and_then(|a| self.axis(a)), &arguments[..])
        else {
            return self.fail(error_at(
                call,
                "expected the name of an axis and an index, as in `u.at(z, 0)`",
            ));
        };
        let position = &mut place.position;
        (position.indices[axis], position.offset[axis]) = (Some(self.integer(level)?), 0);
        position.named[axis] = true;
        Ok(place)
    }

    /// `here` is the field's value at this point.
    pub(super) fn look_up(
        &mut self,
        here: NodeId,
        place: FieldPlace,
        source: &Expr,
    ) -> Outcome<NodeId> {
        let node = self.kernel.graph[here].clone();
        let version = match node.op {
            Op::Load(version, _) => version,
            Op::Mark(Mark::Swept(buffer)) => self.look_up_in_sweep(buffer, source),
            Op::Mark(Mark::Stored(buffer)) if !self.is_looped(here) => {
                self.commit(buffer, node.operands[1])
            }
            _ => {
                return self.fail(error_at(
                    source,
                    "a loop runs at each point on its own, so a field that it writes cannot be \
                     looked up inside it; work on a variable, and write that afterwards",
                ));
            }
        };
        let (mut operands, mut offset) = (vec![self.reached()], place.position.offset);
        for axis in 0..RANK {
            if let Some(index) = place.position.indices[axis] {
                let amount =
                    self.whole_number(std::mem::take(&mut offset[axis]) as i64, TypeId::ISIZE);
                operands.push(self.apply("add", &[index, amount]));
            }
        }
        let name = self.kernel.arguments[place.argument].name;
        let anywhere = place.position.indices.map(|index| index.is_some());
        Ok(self.add(Op::Lookup(version, offset, anywhere, name), &operands, node.ty))
    }

    /// An entry of a table or of an array.
    pub(super) fn pick(&mut self, base: Value, index: &syn::ExprIndex) -> Outcome<Value> {
        let is_long = |known: &Known| {
            known.items().is_none_or(|items| items.len() > FEW && items[0].items().is_none())
        };
        if let Value::Uniform(tokens, known) = &base
            && is_long(known)
        {
            let table = self.table(tokens, &index.expr);
            let (at, inside, failed) = self.checked_index(index, table.len)?;
            let entry = self.entry_of(table, at, inside);
            return Ok(Value::Node(self.indexed(entry, failed, index)));
        }
        let (Value::Group(entries), place) = (self.lift(base, &index.expr)?, &index.expr) else {
            return self.fail(error_at(&index.expr, "expected an array or a table"));
        };
        let len = self.whole_number(entries.len() as i64, TypeId::USIZE);
        let (at, _, failed) = self.checked_index(index, len)?;
        let mut entries = entries.into_iter().enumerate();
        let Some((_, mut picked)) = entries.next() else {
            return self.fail(error_at(place, "this is empty"));
        };
        for (count, entry) in entries {
            let is_it = self.is_index(at, count);
            picked =
                self.zip_nodes(entry, picked, place, &|this, a, b| this.choice(is_it, a, b))?;
        }
        self.map_nodes(picked, &|this, node| Ok(this.indexed(node, failed, index)))
    }

    /// An array with the entry at a run-time index replaced.
    pub(super) fn replace(
        &mut self,
        array: Value,
        index: &syn::ExprIndex,
        new: &Value,
    ) -> Outcome<Value> {
        let Value::Group(entries) = array else {
            return self.fail(error_at(&index.expr, "expected an array"));
        };
        let len = self.whole_number(entries.len() as i64, TypeId::USIZE);
        let (at, _, failed) = self.checked_index(index, len)?;
        let entry = |(count, old)| {
            let is_it = self.is_index(at, count);
            self.zip_nodes(old, new.clone(), index, &|this, old, new| {
                let value = this.choice(is_it, new, old);
                this.indexed(value, failed, index)
            })
        };
        entries.into_iter().enumerate().map(entry).collect::<Outcome<_>>().map(Value::Group)
    }

    fn is_index(&mut self, at: NodeId, count: usize) -> NodeId {
        let count = self.whole_number(count as i64, TypeId::USIZE);
        self.add(Op::Apply("eq"), &[at, count], TypeId::BOOL)
    }

    /// The index as a `usize`, and the points that get here with it inside and outside `0..len`.
    fn checked_index(
        &mut self,
        index: &syn::ExprIndex,
        len: NodeId,
    ) -> Outcome<(NodeId, NodeId, NodeId)> {
        let at = self.integer(&index.index)?;
        let (at, reached) = (self.cast(at, TypeId::USIZE), self.reached());
        let [inside, outside] = ["lt", "ge"].map(|test| {
            let holds = self.add(Op::Apply(test), &[at, len], TypeId::BOOL);
            self.apply("and", &[holds, reached])
        });
        Ok((at, inside, outside))
    }

    fn indexed(&mut self, value: NodeId, failed: NodeId, index: &syn::ExprIndex) -> NodeId {
        let name = self.kernel.text(index.expr.to_token_stream().to_string().replace(' ', ""));
        self.add(Op::Indexed(name), &[value, failed], self.type_of(value))
    }

    /// Hands the loops a slice, an array or a `Vec`.
    pub(super) fn table(&mut self, tokens: &impl ToTokens, place: &Expr) -> Table {
        let (ty, slots, hoist) =
            (self.kernel.types.fresh(), [self.new_slot(), self.new_slot()], hoist());
        let variable = name_of(place).and_then(|name| self.find(name));
        let is_lent = variable.is_some_and(|variable| self.storage.lent.contains(&variable));
        let (span, first) = (Span::mixed_site().located_at(place.span()), slots[0]);
        let (how, witness) =
            (syn::Ident::new(if is_lent { "lend" } else { "copy" }, span), witness(ty, span));
        self.code.extend(quote_spanned!(span=> #hoist.#how(#first, #witness, &(#tokens)[..]);));
        let [address, len] = slots.map(|slot| self.uniform_node(slot, TypeId::USIZE));
        Table { address, len, ty }
    }

    /// `inside` holds only where the index is below the table's length.
    pub(super) fn entry_of(&mut self, table: Table, at: NodeId, inside: NodeId) -> NodeId {
        self.add(Op::Entry, &[inside, table.address, at], table.ty)
    }
}
