//! Indices that are known only at run time: into fields, tables and local arrays. All are checked.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprField, Ident, Member, Type, parse_quote_spanned};

use super::constant::Known;
use super::field::FieldPlace;
use super::{Expander, Outcome, Stop, Value, generated_at, hoist, witness};
use crate::ir::{ANYWHERE, Literal, Mark, NodeId, Op, TypeId};
use crate::syntax::{bare, bare_type, error_at, name_of, spelling};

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
        self.single(expr).map(|node| self.as_index(node, expr))
    }

    pub(super) fn expect_integer(&mut self, node: NodeId, place: &Expr) {
        let witness = self.witness(node, place);
        self.type_check(quote_spanned!(witness.span()=> __stencil::integer(#witness);));
    }

    pub(super) fn as_index(&mut self, node: NodeId, place: &Expr) -> NodeId {
        self.expect_integer(node, place);
        match self.type_of(node) {
            TypeId::ISIZE => node,
            _ => self.add(Op::Apply("as_index"), &[node], TypeId::ISIZE),
        }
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
        (position.named[axis], position.leeway[axis]) = (true, ANYWHERE);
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
            Op::Mark(Mark::Stored(buffer)) => self.commit(buffer, node.operands[1]),
            _ => {
                return self.fail(error_at(
                    source,
                    "a loop runs at each point on its own, so a field that it writes cannot be \
                     looked up inside it; work on a variable, and write that afterwards",
                ));
            }
        };
        let (mut operands, mut offset) = (vec![self.reached()], place.position.offset);
        for (index, amount) in place.position.indices.into_iter().zip(&mut offset) {
            if let Some(index) = index {
                let amount = self.whole_number(std::mem::take(amount) as i64, TypeId::ISIZE);
                operands.push(self.apply("add", &[index, amount]));
            }
        }
        let argument = &mut self.kernel.arguments[place.argument];
        let (name, reach) = (argument.name, place.position.reach());
        for (axis, reach) in reach.into_iter().enumerate() {
            argument.lookups[axis] = argument.lookups[axis].max(reach);
            if reach < ANYWHERE {
                argument.limited[axis] = argument.limited[axis].max(reach);
            }
        }
        let anywhere = place.position.indices.map(|index| index.is_some());
        Ok(self.add(Op::Lookup(version, offset, anywhere, name), &operands, node.ty))
    }

    /// `table[i].density` or `table[i][2]`, as an entry of a table of just that part of each row.
    pub(super) fn part_of_row(&mut self, expr: &Expr) -> Option<Outcome<Value>> {
        let (mut row, mut part) = (expr, TokenStream::new());
        let entry = loop {
            (row, part) = match bare(row) {
                Expr::Field(ExprField { base, member, .. }) => {
                    (base, quote_spanned!(generated_at(member)=> .#member #part))
                }
                Expr::Index(entry) if self.is_uniform(&entry.expr) => break entry,
                Expr::Index(syn::ExprIndex { expr: base, index, .. })
                    if self.is_uniform(index) && !self.is_spatial(index) =>
                {
                    (base, quote_spanned!(generated_at(index)=> [#index] #part))
                }
                _ => return None,
            };
        };
        let (rows, span) = (&entry.expr, generated_at(&entry.expr));
        let known = self.known(rows);
        // A short array is picked from whole, but a struct cannot be.
        let is_named =
            matches!(bare(expr), Expr::Field(ExprField { member: Member::Named(_), .. }));
        if part.is_empty()
            || !self.is_table(&known, entry)
            || (known.items().is_some() && !is_named)
        {
            return None;
        }
        let parts = quote_spanned!(span=> (#rows).iter().map(|__row| __row #part));
        let column = parse_quote_spanned!(span=> #parts.collect::<::std::vec::Vec<_>>());
        Some(self.value(&column).and_then(|column| self.pick(column, entry)))
    }

    /// `table[i][j]`, where the rows are arrays and both indices are known only at run time.
    pub(super) fn cell_of_table(&mut self, cell: &syn::ExprIndex) -> Option<Outcome<Value>> {
        let Expr::Index(row) = bare(&cell.expr) else { return None };
        let (rows, known) = (&row.expr, self.known(&row.expr));
        let applies = self.is_uniform(rows)
            && known.items().is_none()
            && self.is_table(&known, row)
            && !(self.is_uniform(&row.index) || self.is_spatial(&cell.index));
        applies.then(|| {
            let span = generated_at(rows);
            let cells = self.value(&parse_quote_spanned!(span=> (#rows).as_flattened()))?;
            let Value::Uniform(cells, _) = cells else { return Err(Stop::Failed) };
            let table = self.table(&cells, rows);
            let height = self.single(&parse_quote_spanned!(span=> (#rows).len()))?;
            let width = self
                .single(&parse_quote_spanned!(span=> (#rows).first().map_or(0, |row| row.len())))?;
            [height, width].into_iter().for_each(|len| self.expect_node(TypeId::USIZE, len, rows));
            let (down, below) = self.checked_index(row, height)?;
            let (across, beyond) = self.checked_index(cell, width)?;
            let start = self.apply("mul", &[down, width]);
            let (at, failed) =
                (self.apply("add", &[start, across]), self.apply("or", &[below, beyond]));
            let entry = self.entry_of(table, at);
            Ok(Value::Node(self.indexed(entry, failed, row)))
        })
    }

    /// Whether indexing a uniform picks an entry, and does not read a `let` at an offset.
    pub(super) fn is_table(&self, known: &Known, index: &syn::ExprIndex) -> bool {
        let is_own = name_of(&index.expr).is_some_and(|name| self.find(name).is_some());
        let is_list = known.items().is_some() || matches!(known, Known::Table | Known::Long);
        let is_scaled = self.scale(&index.index).is_some_and(|(_, own)| own.changes_resolution());
        !matches!(bare(&index.index), Expr::Array(_))
            && (!self.is_spatial(&index.index) || !is_own || is_list || is_scaled)
    }

    /// An entry of a table or of an array.
    pub(super) fn pick(&mut self, base: Value, index: &syn::ExprIndex) -> Outcome<Value> {
        let is_long = |known: &Known| {
            known.items().is_none_or(|items| items.len() > FEW && items[0].items().is_none())
        };
        if let Value::Uniform(tokens, known) = &base
            && is_long(known)
        {
            self.storage
                .magnitudes
                .extend(known.magnitude().map(|size| (self.kernel.uniforms, size)));
            let table = self.table(tokens, &index.expr);
            let (at, failed) = self.checked_index(index, table.len)?;
            let entry = self.entry_of(table, at);
            return Ok(Value::Node(self.indexed(entry, failed, index)));
        }
        let (array, place) = (self.lift(base, &index.expr)?, &index.expr);
        let entries = self.entries(array, place)?;
        let len = self.whole_number(entries.len() as i64, TypeId::USIZE);
        let (at, failed) = self.checked_index(index, len)?;
        let mut entries = entries.into_iter().enumerate();
        let Some((_, mut picked)) = entries.next() else {
            return self.fail(error_at(place, "this is empty, so every index would be outside it"));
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
        let entries = self.entries(array, &index.expr)?;
        let len = self.whole_number(entries.len() as i64, TypeId::USIZE);
        let (at, failed) = self.checked_index(index, len)?;
        let entry = |(count, old)| {
            let is_it = self.is_index(at, count);
            self.zip_nodes(old, new.clone(), index, &|this, old, new| {
                let value = this.choice(is_it, new, old);
                this.indexed(value, failed, index)
            })
        };
        entries.into_iter().enumerate().map(entry).collect::<Outcome<_>>().map(Value::Group)
    }

    fn entries(&mut self, array: Value, place: &Expr) -> Outcome<Vec<Value>> {
        let problem = "this is a single value, and has no entries; leave out the index";
        self.items(array).map_or_else(|| self.fail(error_at(place, problem)), Ok)
    }

    fn is_index(&mut self, at: NodeId, count: usize) -> NodeId {
        let count = self.whole_number(count as i64, TypeId::USIZE);
        self.add(Op::Apply("eq"), &[at, count], TypeId::BOOL)
    }

    /// The index as a `usize`, and the points that get here with it outside `0..len`.
    pub(super) fn checked_index(
        &mut self,
        index: &syn::ExprIndex,
        len: NodeId,
    ) -> Outcome<(NodeId, NodeId)> {
        let at = self.single(&index.index)?;
        self.expect_integer(at, &index.index);
        let at = self.cast(at, TypeId::USIZE);
        Ok((at, self.reached_with("ge", at, len)))
    }

    /// Holds at the points that get here, and at which a comparison holds.
    pub(super) fn reached_with(
        &mut self,
        test: &'static str,
        left: NodeId,
        right: NodeId,
    ) -> NodeId {
        let (holds, reached) =
            (self.add(Op::Apply(test), &[left, right], TypeId::BOOL), self.reached());
        self.apply("and", &[holds, reached])
    }

    pub(super) fn indexed(
        &mut self,
        value: NodeId,
        failed: NodeId,
        index: &syn::ExprIndex,
    ) -> NodeId {
        let name = self.kernel.text(spelling(&index.expr));
        self.add(Op::Indexed(name), &[value, failed], self.type_of(value))
    }

    /// Hands the loops a slice, an array or a `Vec`.
    pub(super) fn table(&mut self, tokens: &impl ToTokens, place: &Expr) -> Table {
        let (ty, slots, hoist) =
            (self.kernel.types.fresh(place.span()), [self.new_slot(), self.new_slot()], hoist());
        let name = syn::parse2::<Ident>(tokens.to_token_stream());
        let variable = name.ok().and_then(|name| self.find(&name));
        let is_lent = variable.is_some_and(|variable| self.storage.lent.contains(&variable));
        let (span, first) = (generated_at(place), slots[0]);
        let (how, witness) =
            (Ident::new(if is_lent { "lend" } else { "copy" }, span), witness(ty, span));
        self.code.extend(quote_spanned!(span=> #hoist.#how(#first, #witness, &(#tokens)[..]);));
        let [address, len] = slots.map(|slot| self.uniform_node(slot, TypeId::USIZE));
        Table { address, len, ty }
    }

    /// Reads nothing where the index is outside the table.
    pub(super) fn entry_of(&mut self, table: Table, at: NodeId) -> NodeId {
        let inside = self.reached_with("lt", at, table.len);
        self.add(Op::Entry, &[inside, table.address, at], table.ty)
    }
}
