//! Reading and writing fields, and indexing everything else.

use quote::ToTokens;
use syn::Expr;
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;

use super::constant::LONGEST;
use super::index::Position;
use super::limits::VISIT;
use super::scope::State;
use super::{Expander, Outcome, Stop, Value};
use crate::ir::{
    Argument, BufferId, HERE, Home, Level, NO_AXES, NodeId, RANK, TypeId, UNSCALED, axes,
};
use crate::syntax::{Shorten, bare, error_at, name_of};

#[derive(Clone, Copy)]
pub(super) struct FieldPlace {
    pub argument: usize,
    pub position: Position,
    pub component: Option<usize>,
}

impl Expander<'_> {
    pub(super) fn declare_fields(&mut self) {
        let signature = self.signature;
        for (argument, (parameter, field)) in signature.fields().enumerate() {
            let components = field.components.clone().map(|mut count| {
                Shorten(&signature.options.uses).visit_expr_mut(&mut count);
                let known = self.known(&count).integer();
                known.filter(|count| (1..=LONGEST as i128).contains(count)).ok_or_else(|| {
                    self.unmarked_constant(&count).unwrap_or_else(|| {
                        error_at(
                            count,
                            format!(
                                "a point has from 1 to {LONGEST} components; give such a number"
                            ),
                        )
                    })
                })
            });
            let components = components.transpose().map_err(|error| self.errors.push(error));
            let state = if components.is_ok() { State::Field(argument) } else { State::Failed };
            self.declare(&parameter.name, false, state);
            let name = self.kernel.text(parameter.name.unraw().to_string());
            self.kernel.arguments.push(Argument {
                name,
                components: components.unwrap_or(None).map(|count| count as usize),
                lacks: (field.rank == signature.rank).then_some(NO_AXES),
                lookups: [0; RANK],
                limited: [0; RANK],
            });
        }
    }

    /// `None` unless `expr` is a field, with or without indices and a constant component.
    pub(super) fn field_place(&mut self, expr: &Expr) -> Outcome<Option<FieldPlace>> {
        match bare(expr) {
            Expr::Unary(syn::ExprUnary { expr, op: syn::UnOp::Deref(_), .. }) => {
                self.field_place(expr)
            }
            Expr::Index(index) => match self.field_place(&index.expr)? {
                Some(place) => self.indexed_place(place, index),
                None => Ok(None),
            },
            Expr::MethodCall(call) if call.method == "at" => {
                match self.field_place(&call.receiver)? {
                    Some(place) => {
                        self.check_has_cells(place, call)?;
                        self.at(place, call).map(Some)
                    }
                    None => Ok(None),
                }
            }
            other => Ok(match name_of(other).and_then(|name| self.state(name)) {
                Some(&State::Field(argument)) => {
                    Some(FieldPlace { argument, position: Position::HERE, component: None })
                }
                _ => None,
            }),
        }
    }

    fn check_has_cells(&mut self, place: FieldPlace, index: impl ToTokens) -> Outcome<()> {
        let (parameter, field) = self.signature.field(place.argument);
        if !field.is_per_entry {
            return Ok(());
        }
        let name = &parameter.name;
        self.fail(error_at(
            index,
            format!("`{name}` is this entry's own number; leave out the index"),
        ))
    }

    fn indexed_place(
        &mut self,
        mut place: FieldPlace,
        index: &syn::ExprIndex,
    ) -> Outcome<Option<FieldPlace>> {
        self.check_has_cells(place, index)?;
        let (parameter, field) = self.signature.field(place.argument);
        let name = &parameter.name;
        if let (Some(count), None) =
            (self.kernel.arguments[place.argument].components, place.component)
            && !self.is_spatial(&index.index)
        {
            let Some(component) = self.known(&index.index).integer() else { return Ok(None) };
            if !(0..count as i128).contains(&component) {
                let message =
                    format!("`{name}` has components 0 to {}, not {component}", count - 1);
                return self.fail(error_at(index, message));
            }
            return Ok(Some(FieldPlace { component: Some(component as usize), ..place }));
        }
        place.position = self.follow(place.position, &index.index)?;
        match place.position.time {
            Some(_) if !field.has_time => self.fail(error_at(
                index,
                format!("`{name}` has no time levels; make it a `TimeField`"),
            )),
            Some(1..) if self.kernel.is_over_list => self.fail(error_at(
                index,
                format!(
                    "a point list does not advance a time field; use `{name}`, its newest level"
                ),
            )),
            Some(2..) => self.fail(error_at(
                &index.index,
                "a call takes one step, so the latest level is `t + 1`",
            )),
            _ => Ok(Some(place)),
        }
    }

    /// The buffer of each component that a place stands for, and whether they make an array.
    fn buffers(&mut self, place: FieldPlace, source: &Expr) -> Outcome<(Vec<BufferId>, bool)> {
        self.check_axes(place, source)?;
        let components = self.kernel.arguments[place.argument].components;
        self.spend(components.filter(|_| place.component.is_none()).unwrap_or(0) * VISIT, source)?;
        let level = Level { argument: place.argument, time: place.position.time.unwrap_or(0) };
        Ok(match place.component {
            Some(component) => (vec![self.field_buffer(level, component)], false),
            None => (
                self.level_buffers(level),
                self.kernel.arguments[place.argument].components.is_some(),
            ),
        })
    }

    /// The first use of a field of lower rank says which axes it has.
    fn check_axes(
        &mut self,
        FieldPlace { argument, position, .. }: FieldPlace,
        source: &Expr,
    ) -> Outcome<()> {
        let ((parameter, field), rank) = (self.signature.field(argument), self.signature.rank);
        if field.rank == rank {
            return Ok(());
        }
        let own = RANK - rank..RANK;
        let lacks = axes(|axis| own.contains(&axis) && !position.named[axis]);
        let known = self.kernel.arguments[argument].lacks;
        let is_complete = position.named.iter().filter(|named| **named).count() == field.rank;
        if is_complete && known.is_none_or(|known| known == lacks) {
            self.kernel.arguments[argument].lacks = Some(lacks);
            for buffer in &mut self.kernel.buffers {
                if matches!(buffer.home, Home::Field(level, _) if level.argument == argument) {
                    buffer.lacks = lacks;
                }
            }
            return Ok(());
        }
        let has = |&axis: &usize| known.map_or(axis >= RANK - field.rank, |lacks| !lacks[axis]);
        let names: Vec<_> = own.filter(has).map(|axis| self.axis_name(axis).to_string()).collect();
        let index =
            if field.rank == 1 { names.concat() } else { format!("[{}]", names.join(", ")) };
        let (name, like) = (&parameter.name, if known.is_some() { "as before:" } else { "as in" });
        self.fail(error_at(
            source,
            format!(
                "`{name}` has {} of the kernel's {rank} axes, and each use names just those, {like} \
                 `{name}[{index}]`",
                field.rank
            ),
        ))
    }

    pub(super) fn read_field(&mut self, mut place: FieldPlace, source: &Expr) -> Outcome<Value> {
        let (buffers, is_array) = self.buffers(place, source)?;
        self.check_where_reached(&mut place.position);
        let mut values = Vec::new();
        for buffer in buffers {
            // The entries of a list see the values from before the call.
            let here =
                if self.kernel.is_over_list { self.initial(buffer) } else { self.read(buffer) };
            values.push(Value::Node(if place.position.indices == [None; RANK] {
                self.at_position(here, place.position, source)?
            } else if place.position.scales == UNSCALED {
                self.look_up(here, place, source)?
            } else {
                let problem = "an index cannot be both scaled and known only at run time; use `.at` for each axis";
                return self.fail(error_at(source, problem));
            }));
        }
        Ok(if is_array { Value::Group(values) } else { values.swap_remove(0) })
    }

    /// The value of a node at a position that is made of constants.
    fn at_position(&mut self, node: NodeId, position: Position, source: &Expr) -> Outcome<NodeId> {
        match position.scales {
            UNSCALED => self.shifted(node, position.offset, source),
            scales => self.rescaled(node, (scales, position.offset), source),
        }
    }

    pub(super) fn write_field(
        &mut self,
        target: FieldPlace,
        place: &Expr,
        value: Outcome<Value>,
        source: &Expr,
    ) -> Outcome<()> {
        self.check_writable(target, place)?;
        let Position { offset, indices, scales, .. } = target.position;
        if (offset, indices, scales) != (HERE, [None; RANK], UNSCALED) {
            return self.fail(elsewhere(place, &self.signature.field(target.argument).0.name));
        }
        let parts = self.parts_of_write(target, place, value, source, false)?;
        parts.into_iter().try_for_each(|(buffer, node)| self.write(buffer, node, place))
    }

    pub(super) fn check_writable(&mut self, target: FieldPlace, place: &Expr) -> Outcome<()> {
        let (parameter, field) = self.signature.field(target.argument);
        let name = &parameter.name;
        if !field.writable {
            return self
                .fail(error_at(place, format!("`{name}` is read-only; declare it with `&mut`")));
        }
        if target.position.time.is_some_and(|time| time < 0) {
            let next = if self.kernel.is_over_list { "" } else { &format!("`{name}[t + 1]` or ") };
            return self
                .fail(error_at(place, format!("the past is read-only; write {next}`{name}`")));
        }
        Ok(())
    }

    /// Each component that is written, and its value. The type of an operand is left to its operator.
    pub(super) fn parts_of_write(
        &mut self,
        target: FieldPlace,
        place: &Expr,
        value: Outcome<Value>,
        source: &Expr,
        is_operand: bool,
    ) -> Outcome<Vec<(BufferId, NodeId)>> {
        let (buffers, is_array) = self.buffers(target, place)?;
        let values = match value? {
            Value::Group(values) if is_array && values.len() == buffers.len() => values,
            other if is_array => {
                let (count, found) = (buffers.len(), other.describe());
                let name = &self.signature.field(target.argument).0.name;
                let message =
                    format!("expected {count} components, found {found}; or write `{name}[q]`");
                return self.fail(error_at(source, message));
            }
            single => vec![single],
        };
        let part = |(buffer, value)| {
            let node = self.number(value, source)?;
            if !is_operand {
                self.expect_node(TypeId::of_field(target.argument), node, source);
            }
            Ok((buffer, node))
        };
        buffers.into_iter().zip(values).map(part).collect()
    }

    /// Indexing anything but a field: an entry of an array or a table, or a `let` at an offset.
    pub(super) fn index(&mut self, index: &syn::ExprIndex) -> Outcome<Value> {
        if let Some(cell) = self.cell_of_table(index) {
            return cell;
        }
        let base = self.value(&index.expr)?;
        let whole = Expr::Index(index.clone());
        if let (Value::Group(_), Some(at)) = (&base, self.known(&index.index).integer()) {
            return self.element(base, at, &whole);
        }
        let is_table = match &base {
            Value::Group(_) => !self.is_spatial(&index.index),
            Value::Uniform(_, known) => self.is_table(known, index),
            Value::Node(_) => false,
        };
        if is_table {
            return self.pick(base, index);
        }
        match self.follow(Position::HERE, &index.index)? {
            Position { time: Some(_), .. } => {
                self.fail(error_at(index, "only a `TimeField` has time levels"))
            }
            position @ Position { indices: [None, None, None, None], .. } => {
                let base = self.lift(base, &index.expr)?;
                self.map_nodes(base, &|this, node| this.at_position(node, position, &whole))
            }
            _ => Err(self.not_a_field(&index.expr)),
        }
    }

    pub(super) fn not_a_field(&mut self, place: &Expr) -> Stop {
        let problem = "only a field can be read at an index that is known only at run time";
        self.errors.push(error_at(place, format!("{problem}; write this to a field first")));
        Stop::Failed
    }
}

/// The error for writing at an offset.
pub(super) fn elsewhere(place: &Expr, name: impl ToTokens) -> syn::Error {
    let name = name.to_token_stream();
    error_at(
        place,
        format!(
            "a kernel writes only its own point; write `{name}` here, and move the offset to the \
             reads"
        ),
    )
}
