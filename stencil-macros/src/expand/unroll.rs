//! `for` over a constant range or an array.

use proc_macro2::Literal;
use quote::{ToTokens, quote};
use syn::{Expr, Pat, RangeLimits};

use super::constant::{Known, LONGEST};
use super::scope::State;
use super::{Expander, Outcome, Stop, Value, Want};
use crate::syntax::{bare, error_at, not_yet};

const CONSTANTS: &str = "use literals, or `const`s that are inside the kernel or are helpers";

impl Expander<'_> {
    pub(super) fn unroll(&mut self, each: &syn::ExprForLoop) -> Outcome<()> {
        if let Pat::Ident(binding) = &*each.pat
            && let Some(State::Axis(_)) = self.state(&binding.ident)
        {
            let what = format!("a sweep along the axis `{}`", binding.ident);
            return self.fail(not_yet(
                binding,
                what,
                "for a loop at each point, give the variable another name",
            ));
        }
        self.scoped(|this| {
            let errors = this.errors.len();
            for item in this.sequence(&each.expr)? {
                let round = this.scoped(|this| {
                    this.bind(&each.pat, Ok(item))
                        .and_then(|()| this.block(&each.body, Want::Effect))
                });
                if matches!(round, Err(Stop::Break(_))) || this.errors.len() > errors {
                    break;
                }
            }
            Ok(())
        })
    }

    /// The items of a range, of an array, or of the usual iterators over them.
    pub(super) fn sequence(&mut self, expr: &Expr) -> Outcome<Vec<Value>> {
        let call = match bare(expr) {
            Expr::Range(range) => return self.range(range),
            Expr::Reference(reference) if reference.mutability.is_none() => {
                return self.sequence(&reference.expr).map(borrowed);
            }
            Expr::MethodCall(call) => call,
            _ => return self.array_items(expr),
        };
        let argument = call.args.first();
        let count = argument.and_then(|count| usize::try_from(self.count(count)?).ok());
        let method = call.method.to_string();
        if ![
            "into_iter",
            "iter",
            "copied",
            "cloned",
            "rev",
            "enumerate",
            "zip",
            "step_by",
            "skip",
            "take",
        ]
        .contains(&method.as_str())
        {
            return self.array_items(expr);
        }
        let items = self.sequence(&call.receiver)?.into_iter();
        Ok(match (method.as_str(), argument, count) {
            ("into_iter", None, _) => items.collect(),
            ("iter", None, _) if matches!(self.known(&call.receiver), Known::Borrowed(_)) => {
                items.collect()
            }
            ("iter", None, _) => borrowed(items.collect()),
            ("copied" | "cloned", None, _) => {
                items.map(|item| with_prefix(item, &quote!(*))).collect()
            }
            ("rev", None, _) => items.rev().collect(),
            ("enumerate", None, _) => items
                .enumerate()
                .map(|(at, item)| Value::Group(vec![Self::length(at), item]))
                .collect(),
            ("zip", Some(other), _) => {
                items.zip(self.sequence(other)?).map(|(a, b)| Value::Group(vec![a, b])).collect()
            }
            ("step_by", _, Some(step @ 1..)) => items.step_by(step).collect(),
            ("skip", _, Some(count)) => items.skip(count).collect(),
            ("take", _, Some(count)) => items.take(count).collect(),
            _ => {
                return self.fail(not_yet(
                    &call.args,
                    "a loop whose length is known only at run time",
                    CONSTANTS,
                ));
            }
        })
    }

    fn count(&self, expr: &Expr) -> Option<i128> {
        self.known(expr).integer()
    }

    fn array_items(&mut self, expr: &Expr) -> Outcome<Vec<Value>> {
        let value = self.value(expr)?;
        let is_borrowed = matches!(value, Value::Uniform(_, Known::Borrowed(_)));
        match self.items(value) {
            Some(items) => Ok(if is_borrowed { borrowed(items) } else { items }),
            None => self.fail(not_yet(
                expr,
                "a loop over something of unknown length",
                "use a constant range, or an array that is inside the kernel or is a helper",
            )),
        }
    }

    fn range(&mut self, range: &syn::ExprRange) -> Outcome<Vec<Value>> {
        let bound = |bound: &Option<Box<Expr>>| self.count(bound.as_ref()?);
        let (Some(start), Some(end), Some(first), Some(last)) =
            (bound(&range.start), bound(&range.end), &range.start, &range.end)
        else {
            return self.fail(not_yet(
                range,
                "a loop whose bounds are known only at run time",
                CONSTANTS,
            ));
        };
        let len = end
            .saturating_sub(start)
            .saturating_add(matches!(range.limits, RangeLimits::Closed(_)).into());
        if len > LONGEST as i128 {
            return self.fail(error_at(
                range,
                format!("this loop would be unrolled {len} times, and the limit is {LONGEST}"),
            ));
        }
        // Each item is written beside the start, so that it has the type of the bounds.
        let mut bounds = Vec::new();
        for bound in [first, last] {
            if let Value::Uniform(tokens, _) = self.value(bound)? {
                bounds.push(tokens);
            }
        }
        let typed = self.temporary(quote!([#(#bounds),*][0]));
        let item = |steps: i128| {
            let literal = Literal::i128_unsuffixed(start + steps);
            Value::Uniform(quote!([#typed, #literal][1]), Known::Integer(start + steps))
        };
        Ok((0..len).map(item).collect())
    }
}

/// Uniform items become references, as in Rust. For per-point values `&` means nothing.
fn borrowed(items: Vec<Value>) -> Vec<Value> {
    items.into_iter().map(|item| with_prefix(item, &quote!(&))).collect()
}

fn with_prefix(item: Value, prefix: &impl ToTokens) -> Value {
    match item {
        Value::Uniform(tokens, known) => Value::Uniform(quote!((#prefix #tokens)), known),
        other => other,
    }
}
