//! Expressions: the dispatch, and operators.

use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Ident, UnOp};

use super::constant::{Known, LONGEST};
use super::limits::EXPRESSION;
use super::method::DIVISION;
use super::scope::State;
use super::{Expander, Outcome, Stop, Value, Want};
use crate::ir::{Literal, NodeId, Op, TypeId};
use crate::syntax::{bare, error_at, name_of};

impl Expander<'_> {
    pub(super) fn value(&mut self, expr: &Expr) -> Outcome<Value> {
        self.run(expr, Want::Value)
    }

    /// The value of `expr`, in nodes only.
    pub(super) fn lifted(&mut self, expr: &Expr) -> Outcome<Value> {
        let value = self.operand(expr)?;
        self.lift(value, expr)
    }

    /// The node of an expression that must be a single number.
    pub(super) fn single(&mut self, expr: &Expr) -> Outcome<NodeId> {
        let value = self.operand(expr)?;
        self.number(value, expr)
    }

    /// A value that is about to be lifted. Under a per-point condition, arithmetic on uniforms is
    /// done in the loops, where it can fail only at points that get there and need not be deferred.
    fn operand(&mut self, expr: &Expr) -> Outcome<Value> {
        let is_arithmetic = match bare(expr) {
            Expr::Binary(binary) => !super::assignment::is_compound(binary.op),
            Expr::Unary(unary) => matches!(unary.op, UnOp::Neg(_)),
            _ => false,
        };
        let must_split = is_arithmetic
            && self.point_depth() > 0
            && self.is_uniform(expr)
            && self.is_pure_arithmetic(expr);
        if must_split { self.nested(expr, Want::Value) } else { self.value(expr) }
    }

    /// Each of `exprs`, also those after one that fails.
    pub(super) fn each<'e, T>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        mut evaluate: impl FnMut(&mut Self, &Expr) -> Outcome<T>,
    ) -> Outcome<Vec<T>> {
        let outcomes: Vec<_> = exprs.into_iter().map(|expr| evaluate(self, expr)).collect();
        outcomes.into_iter().collect()
    }

    pub(super) fn run(&mut self, expr: &Expr, want: Want) -> Outcome<Value> {
        self.spend(EXPRESSION, expr)?;
        if let Some(uniform) = self.uniform(expr) {
            return Ok(uniform);
        }
        self.nested(expr, want)
    }

    fn nested(&mut self, expr: &Expr, want: Want) -> Outcome<Value> {
        self.depth += 1;
        let value = match bare(expr) {
            // By far the most often nested, so it stays clear of the large frame below.
            Expr::Binary(binary) if !super::assignment::is_compound(binary.op) => {
                self.operator(binary)
            }
            other => self.per_point(other, want),
        };
        self.depth -= 1;
        value
    }

    fn per_point(&mut self, expr: &Expr, want: Want) -> Outcome<Value> {
        if let Some(assigned) = self.assignment(expr) {
            return assigned.map(|()| Value::UNIT);
        }
        if let Some(place) = self.field_place(expr)? {
            return self.read_field(place, expr);
        }
        if let Some(part) = self.part_of_row(expr) {
            return part;
        }
        match expr {
            Expr::Path(_) if let Some(name) = name_of(expr) => self.variable(name),
            Expr::Reference(reference) if reference.mutability.is_none() => {
                self.value(&reference.expr)
            }
            Expr::Unary(unary) => self.unary(unary),
            Expr::Cast(cast) => {
                let operand = self.single(&cast.expr)?;
                let (witness, syn::ExprCast { as_token, ty, .. }) =
                    (self.witness(operand, &cast.expr), cast);
                Ok(Value::Node(self.convert(Op::Cast, operand, quote!(#witness #as_token #ty))))
            }
            Expr::Array(array) => self.group(&array.elems, true),
            Expr::Tuple(tuple) => self.group(&tuple.elems, false),
            Expr::Repeat(repeat) => {
                let value = self.lifted(&repeat.expr)?;
                match self
                    .known(&repeat.len)
                    .integer()
                    .filter(|len| (0..=LONGEST as i128).contains(len))
                {
                    Some(len) => (0..len)
                        .map(|_| self.lift(value.clone(), expr))
                        .collect::<Outcome<_>>()
                        .map(Value::Group),
                    None => self.fail(error_at(
                        &repeat.len,
                        format!(
                            "the length must be a constant up to {LONGEST}: a literal, or a \
                             `const` that is inside the kernel, a helper, or listed"
                        ),
                    )),
                }
            }
            Expr::Index(index) => self.index(index),
            Expr::Field(syn::ExprField { base, member: syn::Member::Unnamed(member), .. }) => {
                let whole = self.value(base)?;
                self.element(whole, member.index.into(), expr)
            }
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Call(call) => self.call(call),
            Expr::Macro(call) => self.macro_call(&call.mac),
            Expr::Block(block) if block.label.is_none() => self.block(&block.block, want),
            Expr::If(choice) => self.if_else(choice, want),
            Expr::Match(choice) => self.match_arms(choice, want),
            Expr::ForLoop(each) => self.for_loop(each).map(|()| Value::UNIT),
            Expr::While(syn::ExprWhile { cond, body, .. }) => {
                self.while_loop(expr, Some(cond), body).map(|()| Value::UNIT)
            }
            Expr::Loop(endless) => self.while_loop(expr, None, &endless.body).map(|()| Value::UNIT),
            Expr::Break(syn::ExprBreak { label: None, expr: None, .. }) => self.jump(true, expr),
            Expr::Continue(syn::ExprContinue { label: None, .. }) => self.jump(false, expr),
            _ => self.fail(refusal(expr)),
        }
    }

    pub(super) fn variable(&mut self, name: &Ident) -> Outcome<Value> {
        match self.state(name).cloned() {
            Some(State::Point(value)) => {
                self.count_steps(value.leaves().len());
                Ok(value)
            }
            Some(State::Swept(places)) => self
                .map_nodes(places, &|this, place| this.buffer_at(place).map(|own| this.read(own))),
            Some(State::Late) => self.fail(error_at(name, super::reduction::TOO_EARLY)),
            Some(State::Uniform(known)) => Ok(Value::Uniform(name.to_token_stream(), known)),
            Some(State::Axis(axis)) => {
                Ok(Value::Node(self.add(Op::Index { axis, offset: 0 }, &[], TypeId::ISIZE)))
            }
            Some(State::Helper(_)) => {
                self.fail(error_at(name, format!("`{name}` is a helper, and can only be called")))
            }
            Some(State::Unset(_)) => {
                self.fail(error_at(name, format!("`{name}` is read before it is assigned")))
            }
            Some(State::PartlySet) => self.fail(error_at(
                name,
                format!(
                    "`{name}` is not assigned in every branch; give it a value first, or add an \
                     `else`"
                ),
            )),
            _ => Err(Stop::Failed),
        }
    }

    /// An array or a tuple. Its uniform parts stay uniform, so that they can still shape offsets.
    fn group<'e>(
        &mut self,
        items: impl IntoIterator<Item = &'e Expr> + Copy,
        is_array: bool,
    ) -> Outcome<Value> {
        let values = self.each(items, |this, item| match this.value(item)? {
            Value::Uniform(tokens, known) => {
                Ok(Value::Uniform(this.temporary(tokens).into_token_stream(), known))
            }
            other => Ok(other),
        })?;
        // An array's entries have one type, which literals among them must learn.
        if is_array
            && let Some(&Value::Node(first)) =
                values.iter().find(|value| matches!(value, Value::Node(_)))
        {
            for (value, item) in values.iter().zip(items) {
                match value {
                    Value::Node(node) => self.expect_node(self.type_of(first), *node, item),
                    Value::Uniform(tokens, _) => {
                        let witness = self.witness(first, item);
                        self.type_check(quote!(__stencil::holds(#witness, #tokens);));
                    }
                    Value::Group(_) => {
                        return self.fail(error_at(
                            item,
                            "expected a single value, like the array's others",
                        ));
                    }
                }
            }
        }
        Ok(Value::Group(values))
    }

    pub(super) fn element(&mut self, whole: Value, at: i128, place: &Expr) -> Outcome<Value> {
        let found = whole.describe();
        match whole {
            Value::Group(mut values) if (0..values.len() as i128).contains(&at) => {
                Ok(values.swap_remove(at as usize))
            }
            _ => self.fail(error_at(place, format!("index {at} is outside {found}"))),
        }
    }

    /// A node whose type is whatever rustc finds for `scalar`, the same operation on witnesses.
    pub(super) fn convert(
        &mut self,
        op: Op,
        operand: NodeId,
        scalar: proc_macro2::TokenStream,
    ) -> NodeId {
        let span = scalar.span();
        let ty = self.kernel.types.fresh(span);
        let witness = super::witness(ty, span);
        self.type_check(
            quote::quote_spanned!(witness.span()=> __stencil::same(#witness, #scalar);),
        );
        self.add(op, &[operand], ty)
    }

    fn unary(&mut self, unary: &syn::ExprUnary) -> Outcome<Value> {
        let name = match unary.op {
            UnOp::Neg(_) => "neg",
            UnOp::Not(_) => "not",
            _ => return self.value(&unary.expr),
        };
        let operand = self.single(&unary.expr)?;
        let (op, witness) = (unary.op, self.witness(operand, &unary.expr));
        self.type_check(quote!(let _ = #op #witness;));
        Ok(Value::Node(self.apply(name, &[operand])))
    }

    fn operator(&mut self, binary: &syn::ExprBinary) -> Outcome<Value> {
        let syn::ExprBinary { left, op, right, .. } = binary;
        if let Expr::Let(_) = bare(left) {
            return self.fail(refusal(bare(left)));
        }
        if let BinOp::And(_) | BinOp::Or(_) = op {
            return self.short_circuit(left, matches!(op, BinOp::Or(_)), right);
        }
        let (a, b) = (self.single(left), self.single(right));
        Ok(Value::Node(self.binary(*op, (a?, left), (b?, right))))
    }

    pub(super) fn binary(
        &mut self,
        op: BinOp,
        (a, left): (NodeId, &Expr),
        (b, right): (NodeId, &Expr),
    ) -> NodeId {
        // The operator's own span is enough for messages, and cheap to get in a long sum.
        let (first, second) = (
            self.witness(a, if is_short(left) { left as &dyn ToTokens } else { &op }),
            self.witness(b, right),
        );
        self.type_check(quote!(let _ = #first #op #second;));
        let name = match op {
            BinOp::Shl(_) => return self.shift_bits("shl", a, b),
            BinOp::Shr(_) => return self.shift_bits("shr", a, b),
            BinOp::Add(_) => "add",
            BinOp::Sub(_) => "sub",
            BinOp::Mul(_) => "mul",
            BinOp::Div(_) => "div",
            BinOp::Rem(_) => "rem",
            BinOp::BitAnd(_) => "and",
            BinOp::BitOr(_) => "or",
            BinOp::BitXor(_) => "xor",
            BinOp::Eq(_) => "eq",
            BinOp::Ne(_) => "ne",
            BinOp::Lt(_) => "lt",
            BinOp::Le(_) => "le",
            BinOp::Gt(_) => "gt",
            _ => "ge",
        };
        self.unify(a, b);
        match name {
            "eq" | "ne" | "lt" | "le" | "gt" | "ge" => {
                self.add(Op::Apply(name), &[a, b], TypeId::BOOL)
            }
            "div" | "rem" if !self.is_nonzero_literal(b) => {
                let quotient = self.apply(name, &[a, b]);
                self.checked(quotient, &[a, b], DIVISION)
            }
            _ => self.apply(name, &[a, b]),
        }
    }

    fn is_nonzero_literal(&self, node: NodeId) -> bool {
        matches!(self.kernel.graph[node].op, Op::Literal(literal) if literal != Literal::Integer(0))
    }

    /// The amount may have any integer type. As a literal, it should not widen the kernel's lanes.
    pub(super) fn shift_bits(
        &mut self,
        name: &'static str,
        value: NodeId,
        amount: NodeId,
    ) -> NodeId {
        let amount = match self.kernel.graph[amount].op {
            literal @ Op::Literal(_) => self.add(literal, &[], self.type_of(value)),
            _ => self.add(Op::Cast, &[amount], self.type_of(value)),
        };
        self.apply(name, &[value, amount])
    }

    /// The length of a local array, which is a constant though its entries are not.
    pub(super) fn length(len: usize) -> Value {
        Value::Uniform(quote!(#len), Known::Integer(len as i128))
    }
}

fn is_short(expr: &Expr) -> bool {
    !matches!(expr, Expr::Binary(_))
}

/// Why an expression with per-point values cannot be compiled.
fn refusal(expr: &Expr) -> syn::Error {
    match expr {
        Expr::Return(_) | Expr::Try(_) => {
            error_at(expr, "a kernel cannot leave early; put the rest under an `if`")
        }
        Expr::Break(_) | Expr::Continue(_) | Expr::Block(_) => error_at(
            expr,
            "labels, and `break` with a value, cannot be used with per-point values; set a \
             variable, and test it after the loop",
        ),
        Expr::Closure(_) => error_at(
            expr,
            "a closure cannot use per-point values; use `let`, or a `for` over a constant range",
        ),
        Expr::Let(_) => error_at(
            expr,
            "`let` cannot be part of a per-point condition; nest the `if`s, or use `match`",
        ),
        Expr::Reference(_) => {
            error_at(expr, "a per-point value cannot be borrowed mutably; assign to it")
        }
        Expr::Struct(_) | Expr::Field(_) => error_at(
            expr,
            "per-point values have no named fields; use a tuple, or separate variables",
        ),
        _ => error_at(
            expr,
            "this kind of expression cannot use per-point values; keep them in numbers, tuples and \
             arrays, or move this to a function and add it to `plain(..)`",
        ),
    }
}
