//! `=`, `+=` and the like, on fields and on variables.

use quote::{ToTokens, quote};
use syn::{BinOp, Expr, Ident, Token};

use super::constant::Known;
use super::field::elsewhere;
use super::scope::{State, Variable};
use super::uniformity::root;
use super::{Expander, Outcome, Stop, Value};
use crate::ir::{Mark, Op};
use crate::syntax::{bare, error_at};

pub(super) fn is_compound(op: BinOp) -> bool {
    without_assignment(op).is_some()
}

/// `+` for `+=`, and so on.
fn without_assignment(op: BinOp) -> Option<BinOp> {
    Some(match op {
        BinOp::AddAssign(token) => BinOp::Add(Token![+](token.spans[0])),
        BinOp::SubAssign(token) => BinOp::Sub(Token![-](token.spans[0])),
        BinOp::MulAssign(token) => BinOp::Mul(Token![*](token.spans[0])),
        BinOp::DivAssign(token) => BinOp::Div(Token![/](token.spans[0])),
        BinOp::RemAssign(token) => BinOp::Rem(Token![%](token.spans[0])),
        BinOp::BitAndAssign(token) => BinOp::BitAnd(Token![&](token.spans[0])),
        BinOp::BitOrAssign(token) => BinOp::BitOr(Token![|](token.spans[0])),
        BinOp::BitXorAssign(token) => BinOp::BitXor(Token![^](token.spans[0])),
        BinOp::ShlAssign(token) => BinOp::Shl(Token![<<](token.spans[0])),
        BinOp::ShrAssign(token) => BinOp::Shr(Token![>>](token.spans[0])),
        _ => return None,
    })
}

impl Expander<'_> {
    /// `None` if `expr` is no assignment.
    pub(super) fn assignment(&mut self, expr: &Expr) -> Option<Outcome<()>> {
        let (place, op, right) = match expr {
            Expr::Assign(assign) => (&*assign.left, None, &*assign.right),
            Expr::Binary(binary) => {
                (&*binary.left, Some(without_assignment(binary.op)?), &*binary.right)
            }
            _ => return None,
        };
        if self.is_uniform(expr) {
            let known = match op {
                Some(op) => {
                    self.known(place).binary(op, &self.known(right)).unwrap_or(Known::Unknown)
                }
                None => self.known(right),
            };
            let before = self
                .path(place)
                .map(|(index, path)| (index, path, self.variables[index].state.clone()));
            self.uniform(expr);
            self.code.extend(quote!(#expr;));
            // A constant has no effects, so only the part that was assigned has changed.
            if let Some((index, path, State::Uniform(mut whole))) = before
                && matches!(known, Known::Integer(_) | Known::Bool(_) | Known::Float(..))
                && let Some(part) = known_part(&mut whole, &path)
            {
                *part = known;
                self.variables[index].state = State::Uniform(whole);
            }
            return Some(Ok(()));
        }
        if self.is_listed_write(place) {
            let value = self.lifted(right);
            return Some(self.write_listed(place, op, value, right));
        }
        let value = self.lifted(right).and_then(|value| match op {
            None => Ok(value),
            Some(op) => {
                let (new, old) = (self.number(value, right)?, self.single(place)?);
                Ok(Value::Node(self.binary(op, (old, place), (new, right))))
            }
        });
        Some(self.assign(place, value, right))
    }

    /// Assigns a lifted value. After a failure, the place is still checked.
    fn assign(&mut self, place: &Expr, value: Outcome<Value>, source: &Expr) -> Outcome<()> {
        match (bare(place), value) {
            (Expr::Infer(_), value) => value.map(drop),
            (
                Expr::Tuple(syn::ExprTuple { elems, .. })
                | Expr::Array(syn::ExprArray { elems, .. }),
                value,
            ) => match value? {
                Value::Group(values) if values.len() == elems.len() => elems
                    .iter()
                    .zip(values)
                    .try_for_each(|(place, value)| self.assign(place, Ok(value), source)),
                other => {
                    self.fail(error_at(place, format!("this does not fit {}", other.describe())))
                }
            },
            (_, value) if self.is_listed_write(place) => {
                self.write_listed(place, None, value, source)
            }
            (_, value) => match self.field_place(place)? {
                Some(target) => self.write_field(target, place, value, source),
                None => self.assign_variable(place, value, source),
            },
        }
    }

    fn assign_variable(
        &mut self,
        place: &Expr,
        value: Outcome<Value>,
        source: &Expr,
    ) -> Outcome<()> {
        let Some((name, index)) = root(place).and_then(|name| Some((name, self.find(name)?)))
        else {
            return self.fail(error_at(
                place,
                "only fields and the kernel's own variables can be assigned",
            ));
        };
        if let Variable {
            state: State::Uniform(Known::Table | Known::Borrowed(_)),
            is_mut: false,
            ..
        } = self.variables[index]
        {
            let remedy = "write to a field, or to an array of the kernel's own";
            return self.fail(error_at(place, format!("`{name}` is read-only; {remedy}")));
        }
        let old = self.old_value(index, place);
        let assigned = value.and_then(|value| self.updated(index, place, value, source));
        if let State::Swept(places) = self.variables[index].state.clone() {
            for (own, value) in places.leaves().into_iter().zip(assigned?.leaves()) {
                let buffer = self.buffer_at(own)?;
                if value != self.read(buffer) {
                    self.write(buffer, value, place)?;
                }
            }
            return Ok(());
        }
        let assigned = assigned.map(|value| self.as_assigned(index, value, old));
        let variable = &mut self.variables[index];
        match (&variable.state, assigned) {
            (State::Axis(_) | State::Time, _) => {
                self.fail(error_at(place, format!("`{name}` is an index, and cannot be assigned")))
            }
            (State::Uniform(_) | State::Point(_) | State::PartlySet, _) if !variable.is_mut => self
                .fail(error_at(
                    place,
                    format!("cannot assign twice to `{name}`; declare it with `mut`"),
                )),
            (_, Ok(value)) => {
                variable.state = State::Point(value);
                Ok(())
            }
            (_, Err(stop)) => {
                variable.state = State::Failed;
                Err(stop)
            }
        }
    }

    /// Whether only some of the points that have a variable get here to change it.
    pub(super) fn is_partly_assigned(&self, index: usize) -> bool {
        self.variables[index].depth < self.point_depth()
    }

    /// What the others keep, if it has a value yet.
    pub(super) fn old_value(&mut self, index: usize, place: &impl ToTokens) -> Option<Value> {
        match self.variables[index].state {
            State::Point(_) | State::Uniform(_) if self.is_partly_assigned(index) => {
                self.first_value(index, place).unwrap_or(None)
            }
            _ => None,
        }
    }

    /// Marks the new value of a variable, if only some of the points that have it get here.
    pub(super) fn as_assigned(&mut self, index: usize, new: Value, old: Option<Value>) -> Value {
        let per_point = self.branches.iter().filter(|branch| branch.per_point);
        let inside: Vec<_> = per_point
            .skip(self.variables[index].depth)
            .map(|own| (own.id, own.condition))
            .collect();
        let mut conditions = inside.iter().map(|&(_, condition)| condition);
        let (Some(&(id, _)), Some(first)) = (inside.first(), conditions.next()) else {
            return if self.sweeping.open.is_empty() { new } else { self.marked(new, Mark::Named) };
        };
        let Some(old) = old else { return self.marked(new, Mark::Assigned(id)) };
        let condition = conditions.fold(first, |outer, own| self.apply("and", &[own, outer]));
        let marks: Vec<_> = new
            .leaves()
            .into_iter()
            .zip(old.leaves())
            .map(|(new, old)| match new == old {
                true => new,
                false => self.add(
                    Op::Mark(Mark::Assigned(id)),
                    &[new, condition, old],
                    self.type_of(new),
                ),
            })
            .collect();
        new.refilled(&mut marks.into_iter())
    }

    /// The whole variable, with `place` replaced by `value`.
    fn updated(
        &mut self,
        index: usize,
        place: &Expr,
        value: Value,
        source: &Expr,
    ) -> Outcome<Value> {
        let Some((_, path)) = self.path(place) else {
            return match bare(place) {
                Expr::Index(_) if matches!(self.variables[index].state, State::Field(_)) => {
                    let remedy = "loop over them, and pick with `if`";
                    self.fail(error_at(
                        place,
                        format!("a component is written by a constant index; {remedy}"),
                    ))
                }
                Expr::Index(entry) if self.is_spatial(&entry.index) => {
                    self.fail(elsewhere(place, &self.variables[index].name))
                }
                Expr::Index(entry)
                    if self.is_uniform(&entry.expr)
                        && self.known(&entry.expr).items().is_none() =>
                {
                    self.fail(unknown_length(place, &self.variables[index].name))
                }
                Expr::Index(entry) => {
                    let array = self.lifted(&entry.expr)?;
                    let array = self.replace(array, entry, &value)?;
                    self.updated(index, &entry.expr, array, source)
                }
                _ => self.fail(error_at(
                    place,
                    "per-point values can be assigned to variables, and to the entries of arrays \
                     and tuples; use a variable of its own",
                )),
            };
        };
        let variable = self.variables[index].clone();
        match variable.state {
            State::Unset(Some(ty)) if path.is_empty() => {
                return self.ascribe(&value, &ty).map(|()| value);
            }
            State::Unset(None) | State::PartlySet if path.is_empty() => return Ok(value),
            State::Axis(_) | State::Time => return Err(Stop::Failed),
            _ => {}
        }
        let whole = self.variable(root(place).unwrap_or(&variable.name))?;
        if matches!(&whole, Value::Uniform(_, Known::Unknown | Known::Table | Known::Borrowed(_)))
            && !path.is_empty()
        {
            return self.fail(unknown_length(place, &variable.name));
        }
        let mut whole = self.lift(whole, place)?;
        let mut part = &mut whole;
        for at in path {
            let found = part.describe();
            match part {
                Value::Group(values) if at < values.len() => part = &mut values[at],
                _ => return self.fail(error_at(place, format!("index {at} is outside {found}"))),
            }
        }
        *part = self.zip_nodes(part.clone(), value, source, &|_, _, new| new)?;
        Ok(whole)
    }

    /// The variable that `place` is in, and the constant indices that lead to it.
    fn path(&self, place: &Expr) -> Option<(usize, Vec<usize>)> {
        let (base, at) = match bare(place) {
            Expr::Index(index) if self.bare_axes(&index.index).is_some() => {
                return self.path(&index.expr);
            }
            Expr::Index(index) => {
                (&index.expr, self.known(&index.index).integer()?.try_into().ok()?)
            }
            Expr::Field(syn::ExprField { base, member: syn::Member::Unnamed(member), .. }) => {
                (base, member.index as usize)
            }
            Expr::Path(_) => return Some((self.find(root(place)?)?, Vec::new())),
            _ => return None,
        };
        let (variable, mut path) = self.path(base)?;
        path.push(at);
        Some((variable, path))
    }
}

fn unknown_length(place: &Expr, name: &Ident) -> syn::Error {
    let remedy = "make it an array of its own, with a type such as `[f64; 9]`";
    error_at(place, format!("the length of `{name}` is not known here; {remedy}"))
}

fn known_part<'a>(whole: &'a mut Known, path: &[usize]) -> Option<&'a mut Known> {
    path.iter().try_fold(whole, |known, &at| match known {
        Known::Array(items) | Known::Tuple(items) => items.get_mut(at),
        _ => None,
    })
}
