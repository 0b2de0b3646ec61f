//! Variables, and binding them by patterns.

use std::mem;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit::Visit;
use syn::{Ident, Pat, Type};

use super::constant::Known;
use super::{Expander, Outcome, Stop, Value};
use crate::ir::{Mark, NodeId};
use crate::syntax::{bare_type, error_at, identifiers, last_name, same_hygiene};

#[derive(Clone)]
pub(super) struct Variable {
    pub name: Ident,
    pub is_mut: bool,
    /// Whether it is a `const`.
    pub is_constant: bool,
    /// The number of per-point branches around its declaration.
    pub depth: usize,
    pub state: State,
    /// For a uniform that cannot change: its node, once it has one. Each takes a register.
    pub node: Option<NodeId>,
}

#[derive(Clone)]
pub(super) enum State {
    Field(usize),
    Axis(usize),
    Time,
    /// A function, by its place in the current imports.
    Helper(usize),
    /// It lives in the uniform code, under its own name.
    Uniform(Known),
    /// Nodes only.
    Point(Value),
    /// In a sweep that assigns it. Each node is a load from the temporary that holds that part.
    Swept(Value),
    /// It depends on a reduction.
    Late,
    /// Declared, perhaps with a type, and not assigned.
    Unset(Option<Box<Type>>),
    /// Assigned in some branches.
    PartlySet,
    /// Its definition has an error, so its uses are passed over.
    Failed,
}

/// The names that a pattern binds.
pub(super) fn bindings(pattern: &Pat) -> Vec<&syn::PatIdent> {
    struct Finder<'a>(Vec<&'a syn::PatIdent>);
    impl<'a> Visit<'a> for Finder<'a> {
        fn visit_pat_ident(&mut self, binding: &'a syn::PatIdent) {
            self.0.push(binding);
            syn::visit::visit_pat_ident(self, binding);
        }
        fn visit_expr(&mut self, _: &'a syn::Expr) {}
    }
    let mut finder = Finder(Vec::new());
    finder.visit_pat(pattern);
    finder.0
}

/// The parts of a tuple or array pattern for a value with `len` parts; `None` for those under `..`.
pub(super) fn parts(pattern: &Pat, len: usize) -> Option<Vec<Option<&Pat>>> {
    let listed = match pattern {
        Pat::Tuple(tuple) => &tuple.elems,
        Pat::Slice(slice) => &slice.elems,
        _ => return None,
    };
    let mut parts: Vec<_> = listed.iter().map(Some).collect();
    if let Some(rest) = listed.iter().position(|part| matches!(part, Pat::Rest(_))) {
        parts.splice(rest..=rest, vec![None; (len + 1).checked_sub(listed.len())?]);
    }
    (parts.len() == len).then_some(parts)
}

impl Expander<'_> {
    /// The innermost variable of this name; but first one from the same `macro_rules!`, as in Rust.
    pub(super) fn find(&self, name: &Ident) -> Option<usize> {
        let declared = self.names.get(&name.to_string())?.iter().rev().copied();
        let visible = declared.take_while(|&index| index >= self.first_visible);
        let is_alive =
            |&index: &usize| self.variables.get(index).is_some_and(|own| own.name == *name);
        let mut named = visible.filter(is_alive).peekable();
        let innermost = named.next()?;
        let is_akin = |&index: &usize| {
            self.variables[index].is_constant || same_hygiene(name, &self.variables[index].name)
        };
        if named.peek().is_none() || is_akin(&innermost) {
            Some(innermost)
        } else {
            named.find(is_akin).or(Some(innermost))
        }
    }

    fn add_variable(&mut self, variable: Variable) {
        let (places, index) =
            (self.names.entry(variable.name.to_string()).or_default(), self.variables.len());
        places.truncate(places.partition_point(|&ended| ended < index));
        places.push(index);
        self.variables.push(variable);
    }

    pub(super) fn is_constant(&self, name: &Ident) -> bool {
        self.find(name).is_some_and(|index| self.variables[index].is_constant)
    }

    pub(super) fn declare_constant(&mut self, name: &Ident, known: Known) {
        let (depth, state) = (self.point_depth(), State::Uniform(known));
        self.add_variable(Variable {
            name: name.clone(),
            is_mut: false,
            is_constant: true,
            depth,
            state,
            node: None,
        });
    }

    pub(super) fn state(&self, name: &Ident) -> Option<&State> {
        self.find(name).map(|index| &self.variables[index].state)
    }

    pub(super) fn declare(&mut self, name: &Ident, is_mut: bool, state: State) {
        self.add_variable(Variable {
            name: name.clone(),
            is_mut,
            is_constant: false,
            depth: self.point_depth(),
            state,
            node: None,
        });
    }

    /// A macro may hide a uniform with a `let` of its own. That has another node, and is not lent.
    pub(super) fn renew_after(&mut self, call: &syn::Macro) {
        const PLAIN: [&str; 6] =
            ["assert", "assert_eq", "assert_ne", "debug_assert", "println", "eprintln"];
        if PLAIN.iter().any(|plain| last_name(&call.path) == plain) {
            return;
        }
        for name in identifiers(call.tokens.clone()) {
            if let Some(old) = self.find(&name).map(|index| &self.variables[index])
                && !(old.is_mut || old.is_constant)
                && matches!(old.state, State::Uniform(_))
            {
                self.add_variable(Variable { node: None, ..old.clone() });
            }
        }
    }

    pub(super) fn declare_all(&mut self, pattern: &Pat, state: &State) {
        for binding in bindings(pattern) {
            self.declare(&binding.ident, binding.mutability.is_some(), state.clone());
        }
    }

    /// Runs `inner` with uniform code of its own, which it returns.
    pub(super) fn apart<T>(
        &mut self,
        code: TokenStream,
        inner: impl FnOnce(&mut Self) -> T,
    ) -> (T, TokenStream) {
        let outer = mem::replace(&mut self.code, code);
        let result = inner(self);
        (result, mem::replace(&mut self.code, outer))
    }

    /// Runs `inner` in a scope of its own.
    pub(super) fn scoped<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        let variables = self.variables.len();
        let (result, code) = self.apart(TokenStream::new(), inner);
        self.variables.truncate(variables);
        // A long `else if` would overflow the stack of rustc's parser with needless braces.
        let mut trees = code.clone().into_iter();
        let is_block = matches!((trees.next(), trees.next()),
            (Some(TokenTree::Group(only)), None) if only.delimiter() == Delimiter::Brace);
        self.code.extend(if is_block { code } else { quote!({ #code }) });
        result
    }

    /// Binds a pattern, as `let` does. After a failure, its names are passed over.
    pub(super) fn bind(&mut self, pattern: &Pat, value: Outcome<Value>) -> Outcome<()> {
        let bound = value.and_then(|value| self.destructure(pattern, value));
        if let Err(Stop::Failed) = bound {
            self.declare_all(pattern, &State::Failed);
        }
        bound
    }

    fn destructure(&mut self, pattern: &Pat, value: Value) -> Outcome<()> {
        match (pattern, value) {
            (_, Value::Uniform(tokens, known)) => {
                self.code.extend(quote!(let #pattern = #tokens;));
                self.declare_uniform(pattern, known);
            }
            (Pat::Wild(_), _) => {}
            (
                Pat::Paren(syn::PatParen { pat, .. })
                | Pat::Reference(syn::PatReference { pat, .. }),
                value,
            ) => {
                self.destructure(pat, value)?;
            }
            (Pat::Type(typed), value) => {
                let value = self.lift(value, pattern)?;
                self.ascribe(&value, &typed.ty)?;
                self.destructure(&typed.pat, value)?;
            }
            (Pat::Ident(binding), value)
                if binding.subpat.is_none()
                    && (binding.by_ref.is_none() || binding.mutability.is_none()) =>
            {
                let mut value = self.lift(value, pattern)?;
                if let Some(branch) = self.branches.iter().rfind(|branch| branch.depends_on_fields)
                {
                    value = self.marked(value, Mark::Declared(branch.id));
                }
                if !self.sweeping.open.is_empty() {
                    value = self.marked(value, Mark::Named);
                }
                self.declare(&binding.ident, binding.mutability.is_some(), State::Point(value));
            }
            (_, Value::Group(values)) if let Some(parts) = parts(pattern, values.len()) => {
                // All are evaluated before any name is bound, as in `let (a, b) = (b, a)`.
                for (part, value) in parts.into_iter().zip(values) {
                    part.map_or(Ok(()), |part| self.destructure(part, value))?;
                }
            }
            (_, value) => {
                return self.fail(error_at(
                    pattern,
                    format!("this pattern does not fit {}", value.describe()),
                ));
            }
        }
        Ok(())
    }

    /// Declares the names that the uniform code has just bound with `pattern`.
    pub(super) fn declare_uniform(&mut self, pattern: &Pat, known: Known) {
        match (pattern, known) {
            (
                Pat::Paren(syn::PatParen { pat, .. })
                | Pat::Reference(syn::PatReference { pat, .. }),
                known,
            ) => self.declare_uniform(pat, known),
            (Pat::Type(typed), Known::Unknown) => {
                self.declare_uniform(&typed.pat, self.shape_of_type(&typed.ty))
            }
            (Pat::Type(typed), known) => self.declare_uniform(&typed.pat, known),
            (Pat::Ident(binding), known)
                if binding.subpat.is_none() && binding.by_ref.is_none() =>
            {
                self.declare(&binding.ident, binding.mutability.is_some(), State::Uniform(known));
            }
            (_, Known::Array(items) | Known::Tuple(items) | Known::Borrowed(items))
                if let Some(parts) = parts(pattern, items.len()) =>
            {
                for (part, item) in parts.into_iter().zip(items) {
                    part.into_iter().for_each(|part| self.declare_uniform(part, item.clone()));
                }
            }
            _ => {
                // Through `ref mut`, any mutable variable may change unseen.
                if bindings(pattern).iter().any(|binding| binding.by_ref.is_some()) {
                    (0..self.variables.len()).for_each(|index| self.forget(index));
                }
                self.declare_all(pattern, &State::Uniform(Known::Unknown));
            }
        }
    }

    /// Stops relying on the value of a uniform variable, if it can change.
    pub(super) fn forget(&mut self, index: usize) {
        if let Variable { is_mut: true, state: State::Uniform(known), .. } =
            &mut self.variables[index]
        {
            *known = known.shape();
        }
    }

    /// Has rustc check a lifted value against a type annotation.
    pub(super) fn ascribe(&mut self, value: &Value, ty: &Type) -> Outcome<()> {
        match (value, bare_type(ty)) {
            (_, Type::Infer(_)) => {}
            (_, Type::Reference(reference)) => self.ascribe(value, &reference.elem)?,
            (Value::Group(values), Type::Array(array))
                if self
                    .known(&array.len)
                    .integer()
                    .is_none_or(|len| len == values.len() as i128) =>
            {
                values.iter().try_for_each(|value| self.ascribe(value, &array.elem))?;
            }
            (Value::Group(values), Type::Tuple(tuple)) if tuple.elems.len() == values.len() => {
                values
                    .iter()
                    .zip(&tuple.elems)
                    .try_for_each(|(value, ty)| self.ascribe(value, ty))?;
            }
            (&Value::Node(node), _) => {
                let witness = self.witness(node, ty);
                self.type_check(quote!(let _: #ty = #witness;));
            }
            _ => {
                return self.fail(error_at(
                    ty,
                    format!("`{}` does not fit {}", ty.to_token_stream(), value.describe()),
                ));
            }
        }
        Ok(())
    }
}
