//! `d1`, `d2`, `laplace`, `d_plus` and `d_minus`: central differences for unit spacing.
//!
//! Their order of operations is part of the language; see `docs/language.md`.

use quote::quote;
use syn::{Expr, GenericArgument, PathArguments};

use super::{Expander, Outcome};
use crate::ir::{HERE, Literal, NodeId, Op, RANK};
use crate::syntax::error_at;

type Fraction = num_rational::Ratio<i128>;

/// Up to here, the weights are exact fractions in `i128`.
const HIGHEST_ORDER: i128 = 64;
const HIGHEST_STAGGERED_ORDER: i128 = 32;

impl Expander<'_> {
    pub(super) fn derivative(
        &mut self,
        function: &syn::PathSegment,
        call: &syn::ExprCall,
    ) -> Outcome<NodeId> {
        let (name, place) = (&function.ident, Expr::Call(call.clone()));
        // A staggered derivative is centred between this point and the one above or below it.
        let (above, below) = (i128::from(name == "d_minus"), i128::from(name == "d_plus"));
        let is_staggered = above != below;
        let highest = if is_staggered { HIGHEST_STAGGERED_ORDER } else { HIGHEST_ORDER };
        let Some(radius) = self.order(function, highest).map(|order| order / 2) else {
            return self.fail(error_at(
                function,
                format!(
                    "`{name}` needs a constant even order from 2 to {highest}, as in \
                     `{name}::<4>`; a `const` must be inside the kernel, a helper, or listed as \
                     in `ORDER in [2, 4]`"
                ),
            ));
        };
        let (operand, axes) = match call.args.iter().collect::<Vec<_>>()[..] {
            [operand] if name == "laplace" => (operand, RANK - self.signature.rank..RANK),
            [operand, along]
                if name != "laplace"
                    && let Some(axis) = self.axis(along) =>
            {
                (operand, axis..axis + 1)
            }
            _ if name == "laplace" => {
                return self
                    .fail(error_at(call, "expected one argument, as in `laplace::<2>(&u)`"));
            }
            _ => {
                return self.fail(error_at(
                    call,
                    format!("expected a value and the name of an axis, as in `{name}::<2>(&u, x)`"),
                ));
            }
        };
        let centre = self.single(operand)?;
        let witness = self.witness(centre, operand);
        self.type_check(quote::quote_spanned!(witness.span()=> __stencil::real(#witness);));

        let is_first = name == "d1" || is_staggered;
        let mut total =
            (!is_first).then(|| self.weighted(centre, centre_weight(radius, axes.len())));
        for distance in 1..=radius {
            let mut ring = None;
            for axis in axes.clone() {
                let [below, above] = [below - distance, distance - above].map(|amount| {
                    let mut offset = HERE;
                    offset[axis] = amount as isize;
                    self.shifted(centre, offset, &place)
                });
                let pair = if is_first {
                    self.apply("sub", &[above?, below?])
                } else {
                    self.apply("add", &[below?, above?])
                };
                ring = Some(self.plus(ring, pair));
            }
            let weight = if is_staggered {
                staggered_weight(radius, distance)
            } else {
                weight(radius, distance, is_first)
            };
            let term = self.weighted(ring.unwrap_or(centre), weight);
            total = Some(self.plus(total, term));
        }
        Ok(total.unwrap_or(centre))
    }

    fn order(&self, function: &syn::PathSegment, highest: i128) -> Option<i128> {
        let PathArguments::AngleBracketed(list) = &function.arguments else { return None };
        let order = match list.args.iter().collect::<Vec<_>>()[..] {
            [GenericArgument::Const(expr)] => self.known(expr),
            // The name of a constant looks like that of a type.
            [GenericArgument::Type(name)] => self.known(&syn::parse2(quote!(#name)).ok()?),
            _ => return None,
        };
        order.integer().filter(|order| (2..=highest).contains(order) && order % 2 == 0)
    }

    fn plus(&mut self, sum: Option<NodeId>, term: NodeId) -> NodeId {
        sum.map_or(term, |sum| self.apply("add", &[sum, term]))
    }

    fn weighted(&mut self, node: NodeId, weight: Fraction) -> NodeId {
        let (above, below) = weight.into_raw();
        if above == below {
            return node;
        }
        let weight = above as f64 / below as f64;
        let weight =
            self.add(Op::Literal(Literal::float(weight as f32, weight)), &[], self.type_of(node));
        self.apply("mul", &[weight, node])
    }
}

/// With `m` the radius and `k` the distance: `(-1)^(k+1) m!² / (k (m-k)! (m+k)!)` for the first
/// derivative, and `2 / k` times that for the second.
fn weight(radius: i128, distance: i128, is_first: bool) -> Fraction {
    let factors = (1..=distance).map(|k| -Fraction::new(radius - k + 1, radius + k));
    let first = -factors.product::<Fraction>() / distance;
    if is_first { first } else { first * 2 / distance }
}

/// With `K = 2k - 1`, and `J` for each other distance likewise: `1 / K` times all `J² / (J² - K²)`.
fn staggered_weight(radius: i128, distance: i128) -> Fraction {
    let own = 2 * distance - 1;
    let others = (1..=radius).map(|other| 2 * other - 1).filter(|&other| other != own);
    let factors = others.map(|other| Fraction::new(other * other, other * other - own * own));
    factors.product::<Fraction>() / own
}

/// `-2 (1 + 1/4 + .. + 1/m²)` for each axis.
fn centre_weight(radius: i128, axes: usize) -> Fraction {
    (1..=radius).map(|k| Fraction::new(-2 * axes as i128, k * k)).sum()
}
