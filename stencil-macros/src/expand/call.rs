//! Calls of functions and macros.

use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Token};

use super::constant::Known;
use super::scope::State;
use super::{Expander, Outcome, Value, hoist, witness};
use crate::ir::{Literal, NodeId, Op, TypeId};
use crate::syntax::{bare, error_at, last_name, same_path, spelling};

impl Expander<'_> {
    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Outcome<Value> {
        let function = &call.func;
        if let Expr::Path(syn::ExprPath { path, .. }) = bare(function) {
            if self.imports.plain.iter().any(|plain| same_path(plain, path)) {
                return self.plain(call).map(Value::Node);
            }
            let known = match path.segments.iter().collect::<Vec<_>>()[..] {
                [only] => self.named_call(only, call),
                [owner, last] => self.associated_call(owner, &last.ident, call),
                _ => None,
            };
            if let Some(value) = known {
                return value;
            }
        }
        self.each(&call.args, Self::value)?;
        let name = spelling(function);
        let remedies = format!(
            "to inline it, mark it with `#[stencil(helper)]` and add `uses({name})`; to call it a \
             point at a time, add `plain({name})`"
        );
        self.fail(error_at(function, format!("`{name}` cannot take per-point values: {remedies}")))
    }

    /// A helper, or a function of the language.
    fn named_call(
        &mut self,
        callee: &syn::PathSegment,
        call: &syn::ExprCall,
    ) -> Option<Outcome<Value>> {
        if let Some(&State::Helper(index)) = self.state(&callee.ident) {
            return Some(self.inline(index, callee, call));
        }
        Some(match callee.ident.to_string().as_str() {
            "laplace" | "d1" | "d2" | "d_plus" | "d_minus" => {
                self.derivative(callee, call).map(Value::Node)
            }
            "dot" => self.dot(call).map(Value::Node),
            "len" => self.fail(error_at(
                call,
                "`len` takes the name of an axis, as given in `#[stencil(axes(..))]`",
            )),
            _ if self.reduction(call).is_some() => self.fail(self.misplaced_reduction(callee)),
            _ => return None,
        })
    }

    /// The uniform code hands the loops a pointer to the function, which rustc thereby checks.
    fn plain(&mut self, call: &syn::ExprCall) -> Outcome<NodeId> {
        let mut operands = self.each(&call.args, Self::single)?;
        let (function, ty, slot, hoist) =
            (&call.func, self.kernel.types.fresh(call.span()), self.new_slot(), hoist());
        let witnesses: Vec<_> = operands
            .iter()
            .zip(&call.args)
            .map(|(&node, place)| self.witness(node, place))
            .collect();
        let (result, holes) = (witness(ty, call.span()), operands.iter().map(|_| quote!(_)));
        // The closure's parameters hide the witnesses, so it captures nothing.
        let names: Vec<_> = (0..operands.len())
            .zip(&call.args)
            .map(|(at, place)| {
                syn::Ident::new(&format!("argument{at}"), witness(ty, place.span()).span())
            })
            .collect();
        self.code.extend(quote!({
            let __pointer: fn(#(#holes),*) -> _ = |#(#names),*| #function(#(#names),*);
            if false { __stencil::same(#result, __pointer(#(#witnesses),*)); }
            #hoist.set(#slot, 0, (__pointer as *const ()).expose_provenance());
        }));
        self.kernel.plain.insert(slot, spelling(function));
        operands.insert(0, self.uniform_node(slot, TypeId::ISIZE));
        operands.insert(0, self.reached());
        Ok(self.add(Op::Plain, &operands, ty))
    }

    /// Holds at the points that get here.
    pub(super) fn reached(&mut self) -> NodeId {
        self.guard().unwrap_or_else(|| self.truth(true))
    }

    /// The sum of products, from left to right. Constant zeros are left out, and ones are signs.
    fn dot(&mut self, call: &syn::ExprCall) -> Outcome<NodeId> {
        let sides = self.each(&call.args, Self::sequence)?;
        let (Ok([left, right]), [first, second]) =
            (<[_; 2]>::try_from(sides), &call.args.iter().collect::<Vec<_>>()[..])
        else {
            return self.fail(error_at(call, "expected two arrays, as in `dot(E[q], v)`"));
        };
        if left.len() != right.len() || left.is_empty() {
            return self.fail(error_at(
                call,
                format!(
                    "expected two arrays of one length, found {} and {}",
                    left.len(),
                    right.len()
                ),
            ));
        }
        let (mut total, mut ty) = (None, TypeId::I32);
        for pair in left.into_iter().zip(right) {
            let (is_negative, term) = match pair {
                (Value::Uniform(_, Known::Integer(factor)), value)
                | (value, Value::Uniform(_, Known::Integer(factor))) => {
                    let node = self.number(value, call)?;
                    ty = self.type_of(node);
                    let size = self.add(
                        Op::Literal(Literal::Integer(factor.unsigned_abs() as i64)),
                        &[],
                        ty,
                    );
                    match factor.unsigned_abs() {
                        0 => continue,
                        1 => (factor < 0, node),
                        _ => (factor < 0, self.apply("mul", &[size, node])),
                    }
                }
                (Value::Uniform(_, Known::Float(_, 0.0)), value)
                | (value, Value::Uniform(_, Known::Float(_, 0.0))) => {
                    let node = self.number(value, call)?;
                    ty = self.type_of(node);
                    continue;
                }
                (a, b) => {
                    let (a, b) = (self.number(a, first)?, self.number(b, second)?);
                    (
                        false,
                        self.binary(
                            syn::BinOp::Mul(Token![*](call.span())),
                            (a, first),
                            (b, second),
                        ),
                    )
                }
            };
            total = Some(match total {
                Some(sum) if is_negative => self.binary(
                    syn::BinOp::Sub(Token![-](call.span())),
                    (sum, first),
                    (term, second),
                ),
                Some(sum) => self.binary(
                    syn::BinOp::Add(Token![+](call.span())),
                    (sum, first),
                    (term, second),
                ),
                None if is_negative => self.apply("neg", &[term]),
                None => term,
            });
        }
        Ok(total.unwrap_or_else(|| self.add(Op::Literal(Literal::Integer(0)), &[], ty)))
    }

    /// `assert!` and `dbg!`, which name the point.
    pub(super) fn macro_call(&mut self, call: &syn::Macro) -> Outcome<Value> {
        let arguments = call
            .parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
            .unwrap_or_default();
        let source = |expr: &Expr| expr.to_token_stream().to_string();
        let (value, effect) = match (
            last_name(&call.path).to_string().as_str(),
            &arguments.iter().collect::<Vec<_>>()[..],
        ) {
            ("assert", [condition, message @ ..]) => {
                let text = match message {
                    [] => source(condition),
                    [Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. })]
                        if !text.value().contains(['{', '}']) =>
                    {
                        text.value()
                    }
                    _ => {
                        return self.fail(error_at(
                            quote!(#(#message)*),
                            "the message of a per-point `assert!` is plain text; the error adds \
                             the point",
                        ));
                    }
                };
                let holds = self.single(condition)?;
                self.expect_node(TypeId::BOOL, holds, condition);
                let (fails, reached, text) =
                    (self.apply("not", &[holds]), self.reached(), self.kernel.text(text));
                let failed = self.apply("and", &[fails, reached]);
                (Value::UNIT, self.add(Op::Assert(text), &[failed], TypeId::BOOL))
            }
            ("dbg", [shown]) => {
                let (node, reached) = (self.single(shown)?, self.reached());
                let place = call.path.span();
                let text = self.kernel.text(format!(
                    "[{}:{}] {}",
                    place.file(),
                    place.start().line,
                    source(shown)
                ));
                (Value::Node(node), self.add(Op::Show(text), &[reached, node], TypeId::BOOL))
            }
            _ => {
                return self.fail(error_at(
                    &call.path,
                    "of all macros, only `assert!(condition)` and `dbg!(value)` take per-point \
                     values",
                ));
            }
        };
        self.storage.effects.push(effect);
        Ok(value)
    }
}
