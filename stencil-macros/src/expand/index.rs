//! What stands in square brackets: a time level, an offset, or an index for a lookup.

use quote::ToTokens;
use syn::{BinOp, Expr, Ident};

use super::constant::Known;
use super::scope::State;
use super::{Expander, Outcome, Stop, Value};
use crate::ir::{
    Axes, HERE, NO_AXES, NodeId, Offset, Op, RANK, Reach, Scale, Scales, TypeId, UNSCALED,
};
use crate::syntax::{bare, error_at, identifiers, name_of, spelling};

/// The greatest offset, in space or time.
const FURTHEST: isize = 1024;

/// Where an index leads.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub time: Option<isize>,
    pub offset: Offset,
    /// The axes that it has named.
    pub named: Axes,
    /// Along each axis where it is known only at run time, the index in the whole grid.
    pub indices: [Option<NodeId>; RANK],
    /// How far those may be from the point itself.
    pub leeway: Reach,
    /// They come before the offset.
    pub scales: Scales,
}

impl Position {
    pub const HERE: Self = Self {
        time: None,
        offset: HERE,
        named: NO_AXES,
        indices: [None; RANK],
        leeway: [0; RANK],
        scales: UNSCALED,
    };
}

/// One entry of an index, such as `2`, `x + 2`, `t + 2` or `x + d`.
struct Entry {
    /// Its axis, if it names one. The place after the axes is that of time.
    place: Option<usize>,
    amount: i128,
    /// What else is added, at run time.
    more: Option<NodeId>,
    scale: Scale,
}

impl Entry {
    const ZERO: Self = Self { place: None, amount: 0, more: None, scale: Scale::SAME };
}

/// The terms of a sum, each with whether it is subtracted.
fn terms(expr: &Expr, is_negative: bool) -> Vec<(&Expr, bool)> {
    match bare(expr) {
        Expr::Binary(syn::ExprBinary {
            left,
            op: op @ (BinOp::Add(_) | BinOp::Sub(_)),
            right,
            ..
        }) => [terms(left, is_negative), terms(right, is_negative != matches!(op, BinOp::Sub(_)))]
            .concat(),
        term => vec![(term, is_negative)],
    }
}

fn no_brackets(index: &Expr, entries: &str) -> syn::Error {
    let rule = "an offset has an entry for each axis, in double brackets";
    error_at(index, format!("{rule}, as in `[[{entries}]]`"))
}

impl Expander<'_> {
    pub(super) fn axis(&self, expr: &Expr) -> Option<usize> {
        if let &State::Axis(axis) = self.state(name_of(expr)?)? { Some(axis) } else { None }
    }

    pub(super) fn axis_name(&self, axis: usize) -> &Ident {
        &self.signature.options.axes[axis + self.signature.rank - RANK]
    }

    fn place(&self, term: &Expr) -> Option<usize> {
        let is_time = || matches!(self.state(name_of(term)?)?, State::Time).then_some(RANK);
        self.axis(term).or_else(is_time)
    }

    /// Whether an index moves in space or time, and does not pick from an array.
    pub(super) fn is_spatial(&self, index: &Expr) -> bool {
        matches!(bare(index), Expr::Array(_))
            || self.known(index).items().is_some()
            || terms(index, false).iter().any(|(term, _)| self.place(term).is_some())
            || self.scale(index).is_some()
            || self.run_time_offset(index).is_some()
    }

    /// A whole offset that each point picks, as in `-E[q]`, and whether it is negated.
    fn run_time_offset<'e>(&self, index: &'e Expr) -> Option<(&'e Expr, bool)> {
        let is_offset = match bare(index) {
            Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. }) => {
                return self
                    .run_time_offset(expr)
                    .map(|(whole, is_negative)| (whole, !is_negative));
            }
            Expr::Index(row) if let Some(rows) = self.known(&row.expr).items() => {
                rows.first()?.items().is_some()
            }
            other => matches!(self.part_like(other)?, Value::Group(_)),
        };
        is_offset.then_some((index, false))
    }

    /// A value of the same form as this part of a variable.
    fn part_like(&self, expr: &Expr) -> Option<&Value> {
        let (whole, number) = match bare(expr) {
            Expr::Field(syn::ExprField { base, member: syn::Member::Unnamed(member), .. }) => {
                (base, member.index as usize)
            }
            Expr::Index(entry) if self.is_spatial(&entry.index) => {
                return self.part_like(&entry.expr);
            }
            Expr::Index(entry) => (&entry.expr, 0),
            other => {
                let State::Point(value) = self.state(name_of(other)?)? else { return None };
                return Some(value);
            }
        };
        if let Value::Group(parts) = self.part_like(whole)? { parts.get(number) } else { None }
    }

    /// Whether an index names a level after `t`.
    pub(super) fn is_next_level(&self, index: &Expr) -> bool {
        match bare(index) {
            Expr::Array(array) => array.elems.iter().any(|entry| self.is_next_level(entry)),
            sum => {
                let terms = terms(sum, false);
                terms.len() > 1 && terms.iter().any(|(term, _)| self.place(term) == Some(RANK))
            }
        }
    }

    /// The axes of an index that only names them, as in `v[k]` and `v[[y, x]]`.
    pub(super) fn bare_axes(&self, index: &Expr) -> Option<Vec<usize>> {
        match bare(index) {
            Expr::Array(array) => array.elems.iter().map(|entry| self.axis(entry)).collect(),
            entry => Some(vec![self.axis(entry)?]),
        }
    }

    /// Moves a position on by an index.
    pub(super) fn follow(&mut self, mut position: Position, index: &Expr) -> Outcome<Position> {
        let rank = self.signature.rank;
        let entries: Vec<Entry> = match (bare(index), self.known(index)) {
            (Expr::Array(array), _) => self.each(&array.elems, Self::entry)?,
            (_, Known::Array(items) | Known::Borrowed(items))
                if let Some(constants) =
                    items.iter().map(Known::integer).collect::<Option<Vec<_>>>() =>
            {
                constants.into_iter().map(|amount| Entry { amount, ..Entry::ZERO }).collect()
            }
            _ if let Some((whole, is_negative)) = self.run_time_offset(index) => {
                let whole = self.lifted(whole)?;
                let entry = |this: &mut Self, part| {
                    let node = this.number(part, index)?;
                    let node = this.as_index(node, index);
                    let more = if is_negative { this.apply("neg", &[node]) } else { node };
                    Ok(Entry { more: Some(more), ..Entry::ZERO })
                };
                let parts = self.items(whole).unwrap_or_default();
                parts.into_iter().map(|part| entry(self, part)).collect::<Outcome<_>>()?
            }
            (Expr::Tuple(tuple), _) => {
                let entries = Vec::from_iter(tuple.elems.iter().map(spelling)).join(", ");
                return self.fail(no_brackets(index, &entries));
            }
            (_, Known::Tuple(_)) => {
                return self.fail(error_at(index, "an offset is an array, but this is a tuple"));
            }
            _ => match self.entry(index)? {
                Entry { place: None, .. } => {
                    let entries = "0, ".repeat(rank - 1) + &spelling(index);
                    return self.fail(no_brackets(index, &entries));
                }
                entry => vec![entry],
            },
        };
        let unnamed = entries.iter().filter(|entry| entry.place.is_none()).count();
        if unnamed > 0 && unnamed < entries.len() {
            return self.fail(error_at(
                index,
                "an index has names or bare constants, not both; leave out the axes whose offset \
                 is 0",
            ));
        }
        if unnamed == entries.len() && unnamed != rank {
            return self.fail(error_at(
                index,
                format!("an offset has an entry for each axis: expected {rank}, found {unnamed}"),
            ));
        }
        let mut seen = [false; RANK + 1];
        for (count, Entry { place: named, amount, more, scale }) in entries.into_iter().enumerate()
        {
            let place = named.unwrap_or(RANK - rank + count);
            let problem = if amount.unsigned_abs() > FURTHEST as u128 {
                format!("the offset {amount} is beyond the limit of {FURTHEST}")
            } else if std::mem::replace(&mut seen[place], true) {
                "this index names an axis twice".into()
            } else if place < RANK && seen[place + 1..RANK].contains(&true) {
                "name the axes in their own order: an index cannot transpose".into()
            } else if place == RANK && more.is_some() {
                "a time level is `t` plus or minus a constant".into()
            } else if place == RANK {
                position.time = Some(position.time.unwrap_or(0) + amount as isize);
                continue;
            } else if position.scales[place] != Scale::SAME {
                "a scaled index cannot be indexed again; put the offset inside it".into()
            } else {
                position.scales[place] = scale;
                position.named[place] |= named.is_some();
                position.offset[place] += amount as isize;
                if let Some(more) = more {
                    let (more, most) = self.bounded(more, index);
                    position.leeway[place] += most;
                    let here = self.add(Op::Index { axis: place, offset: 0 }, &[], TypeId::ISIZE);
                    let from = position.indices[place].unwrap_or(here);
                    position.indices[place] = Some(self.apply("add", &[from, more]));
                }
                continue;
            };
            return self.fail(error_at(index, problem));
        }
        Ok(position)
    }

    fn entry(&mut self, expr: &Expr) -> Outcome<Entry> {
        if let Some((axis, scale)) = self.scale(expr).filter(|(_, own)| own.changes_resolution()) {
            return Ok(Entry { place: Some(axis), scale, ..Entry::ZERO });
        }
        let mut entry = Entry::ZERO;
        let whole = self.known(expr).integer().map(|_| vec![(expr, false)]);
        let terms = whole.unwrap_or_else(|| terms(expr, false));
        let is_named =
            terms.iter().any(|&(term, is_negative)| !is_negative && self.place(term).is_some());
        for (term, is_negative) in terms {
            if let Some(amount) = self.known(term).integer() {
                let amount = if is_negative { amount.saturating_neg() } else { amount };
                entry.amount = entry.amount.saturating_add(amount);
            } else if let (Some(place), None, false) = (self.place(term), entry.place, is_negative)
            {
                entry.place = Some(place);
            } else {
                self.check_run_time(term, is_named, expr)?;
                let node = self.integer(term)?;
                let node = if is_negative { self.apply("neg", &[node]) } else { node };
                entry.more = Some(entry.more.map_or(node, |more| self.apply("add", &[more, node])));
            }
        }
        Ok(entry)
    }

    /// Refuses a term that is more likely to be a slip than to be meant for run time.
    fn check_run_time(&mut self, term: &Expr, is_named: bool, entry: &Expr) -> Outcome<()> {
        let names = identifiers(term.to_token_stream());
        let states = || names.iter().filter_map(|name| self.state(name));
        if states().any(|state| matches!(state, State::Failed)) {
            return Err(Stop::Failed);
        }
        let is_axis = |state: &State| matches!(state, State::Axis(_));
        let is_scaled = states().any(is_axis)
            && (self.place(term).is_some() || !is_named)
            && !states().any(|state| matches!(state, State::Field(_) | State::Point(_)));
        self.fail(match (name_of(term), self.unmarked_constant(term)) {
            (Some(name), _) if name == "t" && self.find(name).is_none() => {
                error_at(name, "`t` is a time level only in a kernel with a `TimeField`")
            }
            (_, Some(error)) => error,
            (Some(name), _) if self.find(name).is_none() => error_at(
                name,
                format!("`{name}` is not an axis; name the axes with `#[stencil(axes(..))]`"),
            ),
            _ if is_scaled => error_at(
                entry,
                "an index is an axis plus or minus something, or `(a * x + b) / c` with constants up \
                 to 1024; look any other up with `.at(x, ..)`",
            ),
            _ => return Ok(()),
        })
    }

    /// The error for an expression that would be a constant, if the `const` in it were a helper.
    pub(super) fn unmarked_constant(&self, expr: &Expr) -> Option<syn::Error> {
        let names = identifiers(expr.to_token_stream());
        let is_constant = |name: &Ident| match self.state(name) {
            Some(State::Uniform(known)) => *known != Known::Unknown,
            other => other.is_none() && name != "len",
        };
        let is_unmarked = |name: &&Ident| {
            self.find(name).is_none() && name.to_string().starts_with(char::is_uppercase)
        };
        let name = names.iter().find(is_unmarked).filter(|_| names.iter().all(is_constant))?;
        let remedy = match self.signature.constants.contains(name) {
            true => format!("list its values, as in `#[stencil({name} in [2, 4])]`"),
            false => format!("mark it with `#[stencil(helper)]` and add `uses({name})`"),
        };
        Some(error_at(name, format!("the value of `{name}` is not known here; {remedy}")))
    }
}
