//! Reductions, and what a kernel returns.
//!
//! The uniform code runs once more when the last step has ended. All that uses a reduction is
//! wrapped so that it runs only then.

use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Expr, Ident, Local};

use super::constant::Known;
use super::scope::{State, bindings};
use super::{Expander, Outcome, Stop, hoist, result};
use crate::ir::{Home, NO_AXES, TypeId};
use crate::syntax::{bare, error_at, identifiers, name_of};

/// Each reduction, and the runtime's reducer for it.
const REDUCERS: [(&str, &str); 6] = [
    ("sum", "Sum"),
    ("min", "Min"),
    ("max", "Max"),
    ("any", "Any"),
    ("all", "All"),
    ("count", "Count"),
];

pub(super) const TOO_EARLY: &str = "a reduction has its value only when the kernel ends, so it \
                                    cannot feed a write or a condition; return it, and pass it to \
                                    a second kernel as a uniform";

impl Expander<'_> {
    /// The reducer and the operand, if this is a reduction. With a uniform it is the user's function.
    pub(super) fn reduction<'e>(
        &self,
        call: &'e syn::ExprCall,
    ) -> Option<(&'static str, &'e Expr)> {
        let name = name_of(&call.func)?;
        let (_, reducer) = REDUCERS.into_iter().find(|(own, _)| name == own)?;
        let operand = call.args.first().filter(|_| call.args.len() == 1)?;
        let is_hidden = matches!(self.state(name), Some(State::Helper(_) | State::Uniform(_)));
        let varies = !self.is_uniform(operand) || matches!(bare(operand), Expr::Lit(_));
        (varies && !is_hidden).then_some((reducer, operand))
    }

    /// The error for a reduction anywhere but where the result is worked out.
    pub(super) fn misplaced_reduction(&self, place: impl ToTokens) -> syn::Error {
        error_at(
            place,
            "a reduction belongs in the value that the kernel returns, or in a `let` at the top \
             level of such a kernel, and cannot feed a write; to use it in one, pass it to a second \
             kernel as a uniform",
        )
    }

    fn late_variables(&self, expr: &Expr) -> Vec<(Ident, usize)> {
        let names = identifiers(expr.to_token_stream()).into_iter();
        let found = names.filter_map(|name| Some((self.find(&name)?, name)));
        let late = found.filter(|(index, _)| matches!(self.variables[*index].state, State::Late));
        let mut late: Vec<_> = late.map(|(index, name)| (name, index)).collect();
        late.sort_by_key(|(_, index)| *index);
        late.dedup_by_key(|(_, index)| *index);
        late
    }

    /// Whether an expression uses a reduction.
    pub(super) fn is_late(&self, expr: &Expr) -> bool {
        struct Finder<'s, 'a>(&'s Expander<'a>, bool);
        impl Visit<'_> for Finder<'_, '_> {
            fn visit_expr_call(&mut self, call: &syn::ExprCall) {
                self.1 |= self.0.reduction(call).is_some();
                syn::visit::visit_expr_call(self, call);
            }
        }
        let mut finder = Finder(self, !self.late_variables(expr).is_empty());
        finder.visit_expr(expr);
        finder.1
    }

    /// A `let` of something that uses a reduction. Its variables are `Option`s in the uniform code.
    pub(super) fn late_let(&mut self, local: &Local, init: &Expr) -> Outcome<()> {
        let value = self.late(init, TOO_EARLY);
        self.declare_all(&local.pat, if value.is_ok() { &State::Late } else { &State::Failed });
        let names: Vec<_> =
            bindings(&local.pat).into_iter().map(|binding| &binding.ident).collect();
        let (value, pattern, hoist) = (value?, &local.pat, hoist());
        let all =
            self.temporary(quote!(#hoist.afterwards(|| { let #pattern = #value; (#(#names,)*) })));
        for (place, name) in names.into_iter().enumerate() {
            let place = syn::Index::from(place);
            self.code.extend(quote!(let #name = #all.as_ref().map(|all| &all.#place);));
        }
        Ok(())
    }

    /// The last expression of a kernel that returns a value.
    pub(super) fn give_result(&mut self, tail: Option<&Expr>) -> Outcome<()> {
        const REMEDY: &str = "a kernel returns one value for all points; end it with a reduction, \
                              such as `sum(..)`, `min(..)`, `max(..)`, `any(..)`, `all(..)` or \
                              `count(..)`";
        let Some(tail) = tail else { return self.fail(error_at(&self.signature.result, REMEDY)) };
        let (value, hoist, result, ty) =
            (self.late(tail, REMEDY)?, hoist(), result(), &self.signature.result);
        self.code.extend(quote!(#result = #hoist.afterwards(|| -> #ty { #value });));
        Ok(())
    }

    /// Rust for an expression once the reductions are there. `problem` is for one that still varies.
    fn late(&mut self, expr: &Expr, problem: &str) -> Outcome<proc_macro2::TokenStream> {
        let (mut replaced, errors) = (expr.clone(), self.errors.len());
        let mut reducer = Replacer(self, Ok(()));
        reducer.visit_expr_mut(&mut replaced);
        reducer.1?;
        let variables = self.late_variables(&replaced);
        let set = |this: &mut Self, state: State| {
            variables.iter().for_each(|(_, index)| this.variables[*index].state = state.clone());
        };
        set(self, State::Uniform(Known::Unknown));
        let is_uniform = self.is_uniform(&replaced);
        set(self, State::Late);
        let has_failed = |name: &Ident| matches!(self.state(name), Some(State::Failed));
        if self.errors.len() > errors || identifiers(expr.to_token_stream()).iter().any(has_failed)
        {
            return Err(Stop::Failed);
        }
        if !is_uniform {
            return self.fail(error_at(expr, problem));
        }
        let names = variables.iter().map(|(name, _)| name);
        Ok(quote!({ #(let #names = #names.cloned().unwrap();)* #replaced }))
    }

    /// Records a reduction, and gives the name of its value.
    fn reduce(&mut self, reducer: &'static str, operand: &Expr) -> Outcome<Ident> {
        let node = self.single(operand)?;
        if matches!(reducer, "Any" | "All" | "Count") {
            self.expect_node(TypeId::BOOL, node, operand);
        }
        let number =
            self.kernel.buffers.iter().filter(|own| matches!(own.home, Home::Reduced(_))).count();
        let buffer = self.kernel.add_buffer(Home::Reduced(reducer), NO_AXES, self.type_of(node));
        self.write(buffer, node, operand)?;
        let (witness, hoist) = (self.witness(node, operand), hoist());
        let span = proc_macro2::Span::mixed_site().located_at(operand.span());
        Ok(self.temporary(match reducer {
            "Sum" => quote_spanned!(span=> #hoist.sum(#number, #witness)),
            "Count" => quote_spanned!(span=> #hoist.total(#number, 0_i64)),
            _ => quote_spanned!(span=> #hoist.total(#number, #witness)),
        }))
    }
}

/// Puts the name of its value in the place of each reduction.
struct Replacer<'s, 'a>(&'s mut Expander<'a>, Outcome<()>);

impl VisitMut for Replacer<'_, '_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let Expr::Call(call) = &*expr else { return syn::visit_mut::visit_expr_mut(self, expr) };
        match self.0.reduction(call).map(|(reducer, operand)| self.0.reduce(reducer, operand)) {
            Some(Ok(name)) => *expr = syn::parse_quote!(#name),
            Some(Err(stop)) => self.1 = Err(stop),
            None => syn::visit_mut::visit_expr_mut(self, expr),
        }
    }

    /// A reduction under a name that the expression binds itself would be taken for an outer one.
    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        if self.0.find(&binding.ident).is_some() {
            let message =
                "inside the kernel's result, a new variable cannot hide another; rename it";
            self.1 = self.0.fail(error_at(binding, message));
        }
    }
}
