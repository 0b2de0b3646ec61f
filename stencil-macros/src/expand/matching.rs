//! `match` and `if let`.

use quote::{ToTokens, quote};
use syn::{Expr, Pat, RangeLimits};

use super::branch::Body;
use super::constant::Known;
use super::limits::EXPRESSION;
use super::scope::{State, parts};
use super::{Expander, Outcome, Value, Want};
use crate::ir::{NodeId, Op, TypeId};
use crate::syntax::error_at;

/// One arm: its pattern, its guard, and what it does.
#[derive(Clone, Copy)]
struct Case<'b, 'a> {
    pattern: &'b Pat,
    guard: Option<&'b Expr>,
    body: Body<'b, 'a>,
}

impl<'a> Expander<'a> {
    pub(super) fn match_arms(&mut self, choice: &syn::ExprMatch, want: Want) -> Outcome<Value> {
        let bodies: Vec<_> = choice
            .arms
            .iter()
            .map(|arm| move |this: &mut Self| this.arm_body(&arm.body, want))
            .collect();
        let cases = choice.arms.iter().zip(&bodies).map(|(arm, body)| match &arm.pat {
            Pat::Guard(guarded) => {
                Case { pattern: &guarded.pat, guard: Some(&guarded.guard), body }
            }
            pattern => Case { pattern, guard: None, body },
        });
        let cases: Vec<_> = cases.collect();
        self.choose(&choice.expr, &cases)
    }

    pub(super) fn if_let(
        &mut self,
        test: &syn::ExprLet,
        then: Body<'_, 'a>,
        otherwise: Body<'_, 'a>,
    ) -> Outcome<Value> {
        let anything = syn::parse_quote!(_);
        self.choose(
            &test.expr,
            &[
                Case { pattern: &test.pat, guard: None, body: then },
                Case { pattern: &anything, guard: None, body: otherwise },
            ],
        )
    }

    fn choose(&mut self, subject: &Expr, cases: &[Case<'_, 'a>]) -> Outcome<Value> {
        match self.value(subject)? {
            Value::Uniform(tokens, known) if self.guards_are_uniform(cases) => {
                self.choose_uniformly(&tokens, &known, cases, subject)
            }
            value => {
                let value = self.lift(value, subject)?;
                // rustc checks that the patterns have the right types, and cover everything.
                let arms = cases.iter().map(|Case { pattern, guard, .. }| {
                    let guard = guard.map(|_| quote!(if false));
                    quote!(#pattern #guard => {})
                });
                let witnesses = self.witnesses(
                    &value,
                    cases.iter().map(|case| case.pattern).collect(),
                    subject,
                );
                self.type_check(quote!(match #witnesses { #(#arms)* }));
                self.choose_per_point(&value, cases)
            }
        }
    }

    fn guards_are_uniform(&mut self, cases: &[Case<'_, 'a>]) -> bool {
        cases.iter().all(|case| {
            let variables = self.variables.len();
            self.declare_all(case.pattern, &State::Uniform(Known::Unknown));
            let is_uniform = case.guard.is_none_or(|guard| self.is_uniform(guard));
            self.variables.truncate(variables);
            is_uniform
        })
    }

    /// The uniform code does the matching, so any Rust pattern works.
    fn choose_uniformly(
        &mut self,
        tokens: &impl ToTokens,
        known: &Known,
        cases: &[Case<'_, 'a>],
        place: &Expr,
    ) -> Outcome<Value> {
        let enter = |this: &mut Self, case: &Case<'_, 'a>| {
            this.declare_uniform(case.pattern, known.clone());
            case.guard.map(|guard| this.uniform(guard));
            (case.body)(this)
        };
        // With a constant subject, only the arm that is taken may shape the kernel.
        let is_taken = |case: &Case<'_, 'a>| {
            let fits = self.matches(case.pattern, known)?;
            match case.guard.filter(|_| fits).map(|guard| self.known(guard)) {
                None => Some(fits),
                Some(Known::Bool(holds)) => Some(holds),
                Some(_) => None,
            }
        };
        let first_open = cases.iter().find(|case| is_taken(case) != Some(false));
        if let Some(case @ Case { pattern, guard, .. }) =
            first_open.filter(|case| is_taken(case).is_some())
        {
            let (value, code) = self.apart(quote!(), |this| this.scoped(|this| enter(this, case)));
            let guard = guard.map(|guard| quote!(if #guard));
            self.code.extend(
                quote!(match #tokens { #pattern #guard => #code _ => __stencil::confirm(false) }),
            );
            return value;
        }
        let mut arms: Vec<_> =
            cases.iter().map(|case| self.uniform_arm(&|this| enter(this, case))).collect();
        let written = cases.iter().zip(&arms).map(|(Case { pattern, guard, .. }, arm)| {
            let (guard, code) = (guard.map(|guard| quote!(if #guard)), &arm.code);
            quote!(#pattern #guard => #code)
        });
        self.code.extend(quote!(match #tokens { #(#written)* }));
        self.join(&mut arms, place)
    }

    /// Whether a constant fits a pattern, if that can be told.
    fn matches(&self, pattern: &Pat, known: &Known) -> Option<bool> {
        match (pattern, known) {
            (Pat::Wild(_), _) => Some(true),
            (Pat::Paren(inner), _) => self.matches(&inner.pat, known),
            (Pat::Or(either), _) => either
                .cases
                .iter()
                .try_fold(false, |any, case| Some(any | self.matches(case, known)?)),
            (Pat::Lit(literal), Known::Integer(_) | Known::Bool(_)) => {
                Some(self.known(&Expr::Lit(literal.clone())) == *known)
            }
            (Pat::Range(range), &Known::Integer(value)) => {
                let bound = |bound: &Option<Box<Expr>>, open| {
                    bound.as_ref().map_or(Some(open), |bound| self.known(bound).integer())
                };
                let (start, end) = (bound(&range.start, i128::MIN)?, bound(&range.end, i128::MAX)?);
                Some(
                    start <= value
                        && (value < end
                            || value == end && matches!(range.limits, RangeLimits::Closed(_))),
                )
            }
            _ => {
                let items = known.items()?;
                let mut pairs = parts(pattern, items.len())?.into_iter().zip(items);
                pairs.try_fold(true, |all, (part, item)| {
                    Some(all & part.map_or(Some(true), |part| self.matches(part, item))?)
                })
            }
        }
    }

    /// A scalar value of the subject's type. Only the patterns tell an array from a tuple.
    fn witnesses(
        &self,
        value: &Value,
        patterns: Vec<&Pat>,
        place: &Expr,
    ) -> proc_macro2::TokenStream {
        match value {
            Value::Group(values) => {
                let patterns: Vec<&Pat> = patterns.into_iter().flat_map(alternatives).collect();
                let inner = |at: usize| {
                    patterns
                        .iter()
                        .filter_map(|pattern| parts(pattern, values.len())?[at])
                        .collect()
                };
                let items = values
                    .iter()
                    .enumerate()
                    .map(|(at, value)| self.witnesses(value, inner(at), place));
                if patterns.iter().any(|pattern| matches!(pattern, Pat::Slice(_))) {
                    quote!([#(#items),*])
                } else {
                    quote!((#(#items,)*))
                }
            }
            &Value::Node(node) => self.witness(node, place).into_token_stream(),
            Value::Uniform(tokens, _) => tokens.clone(),
        }
    }

    fn choose_per_point(&mut self, subject: &Value, cases: &[Case<'_, 'a>]) -> Outcome<Value> {
        let Some((case, rest)) = cases.split_first() else { return Ok(Value::UNIT) };
        self.depth += 1;
        let value = self.spend(EXPRESSION, case.pattern).and_then(|()| {
            let mut bound = Vec::new();
            let mut fits = self.test(case.pattern, subject, &mut bound)?;
            let enter = |this: &mut Self| {
                bound.iter().try_for_each(|(name, value)| this.bind(name, Ok(value.clone())))
            };
            let body: Body<'_, 'a> = &|this| enter(this).and_then(|()| (case.body)(this));
            if rest.is_empty() {
                return self.scoped(body);
            }
            if let Some(guard) = case.guard {
                let passes: Body<'_, 'a> = &|this| enter(this).and_then(|()| this.lifted(guard));
                let both = self.per_point_choice(
                    fits,
                    passes,
                    &|this| Ok(Value::Node(this.truth(false))),
                    guard,
                )?;
                fits = self.number(both, guard)?;
            }
            self.per_point_choice(
                fits,
                body,
                &|this| this.choose_per_point(subject, rest),
                case.pattern,
            )
        });
        self.depth -= 1;
        value
    }

    /// Where `subject` fits `pattern`. The names that it binds go to `bound`.
    fn test(
        &mut self,
        pattern: &Pat,
        subject: &Value,
        bound: &mut Vec<(Pat, Value)>,
    ) -> Outcome<NodeId> {
        let mut tests = Vec::new();
        match (pattern, subject) {
            (Pat::Wild(_), _) => {}
            (Pat::Paren(inner), _) => return self.test(&inner.pat, subject, bound),
            (Pat::Ident(binding), _) if !self.names_constant(&binding.ident) => {
                // This fails to compile if the name is really that of a constant.
                let name = &binding.ident;
                self.type_check(quote!(let #name = ();));
                bound.push((
                    Pat::Ident(syn::PatIdent { subpat: None, ..binding.clone() }),
                    subject.clone(),
                ));
                if let Some((_, inner)) = &binding.subpat {
                    return self.test(inner, subject, bound);
                }
            }
            (Pat::Or(either), _) => {
                let before = bound.len();
                let cases = either
                    .cases
                    .iter()
                    .map(|case| self.test(case, subject, bound))
                    .collect::<Outcome<Vec<_>>>()?;
                if bound.len() > before {
                    return self.fail(error_at(
                        pattern,
                        "alternatives cannot bind names to per-point values; write an arm for each",
                    ));
                }
                tests.extend(cases.into_iter().reduce(|a, b| self.apply("or", &[a, b])));
            }
            (Pat::Lit(_) | Pat::Path(_) | Pat::Ident(_) | Pat::Const(_), &Value::Node(node)) => {
                let constant =
                    syn::parse2(pattern.to_token_stream()).or_else(|error| self.fail(error))?;
                tests.push(self.compare("eq", node, &constant)?);
            }
            (Pat::Range(range), &Value::Node(node)) => tests.push(self.is_in_range(range, node)?),
            (_, Value::Group(values)) if let Some(parts) = parts(pattern, values.len()) => {
                for (part, value) in parts.into_iter().zip(values) {
                    tests.extend(part.map(|part| self.test(part, value, bound)).transpose()?);
                }
            }
            _ => {
                return self.fail(error_at(
                    pattern,
                    format!(
                        "this pattern cannot be matched against {} at each point",
                        subject.describe()
                    ),
                ));
            }
        }
        Ok(self.conjunction(tests))
    }

    /// Whether a name in a pattern is a constant to compare with. If it is from outside the kernel,
    /// its capital decides, and rustc refuses a wrong guess.
    fn names_constant(&self, name: &syn::Ident) -> bool {
        if self.find(name).is_some() {
            self.is_constant(name)
        } else {
            name.to_string().starts_with(char::is_uppercase)
        }
    }

    pub(super) fn is_in_range(&mut self, range: &syn::ExprRange, node: NodeId) -> Outcome<NodeId> {
        let below = if let RangeLimits::Closed(_) = range.limits { "le" } else { "lt" };
        let mut tests = Vec::new();
        for (name, bound) in [("ge", &range.start), (below, &range.end)] {
            tests.extend(bound.as_ref().map(|bound| self.compare(name, node, bound)).transpose()?);
        }
        Ok(self.conjunction(tests))
    }

    fn conjunction(&mut self, tests: Vec<NodeId>) -> NodeId {
        let all = tests.into_iter().reduce(|a, b| self.apply("and", &[a, b]));
        all.unwrap_or_else(|| self.truth(true))
    }

    fn compare(&mut self, name: &'static str, node: NodeId, constant: &Expr) -> Outcome<NodeId> {
        let other = self.single(constant)?;
        self.expect_node(self.type_of(node), other, constant);
        Ok(self.add(Op::Apply(name), &[node, other], TypeId::BOOL))
    }
}

fn alternatives(pattern: &Pat) -> Vec<&Pat> {
    match pattern {
        Pat::Or(either) => either.cases.iter().flat_map(alternatives).collect(),
        Pat::Paren(inner) => alternatives(&inner.pat),
        _ => vec![pattern],
    }
}
