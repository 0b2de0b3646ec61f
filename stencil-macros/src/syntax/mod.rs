//! The attribute's options and the function's signature, checked.

mod errors;
mod fragments;
mod helper;
mod nesting;
mod options;
mod parameter;
mod request;
mod signature;

pub use errors::{Errors, error_at};
pub use helper::{
    HOME, Helper, Imports, Shorten, last_name, portable, refuse_recursion, same_path,
};
pub use options::Options;
pub use parameter::{FieldParameter, Parameter, Role, rank_of};
pub use request::Request;
pub use signature::{Constant, NumCasts, Signature, result_type};

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Expr, Ident, Type};

/// An expression without the parentheses, visible or from a `macro_rules!`, around it.
pub fn bare(mut expr: &Expr) -> &Expr {
    while let Expr::Paren(syn::ExprParen { expr: inner, .. })
    | Expr::Group(syn::ExprGroup { expr: inner, .. }) = expr
    {
        expr = inner;
    }
    expr
}

/// As [`bare`], for a type.
pub fn bare_type(mut ty: &Type) -> &Type {
    while let Type::Paren(syn::TypeParen { elem, .. }) | Type::Group(syn::TypeGroup { elem, .. }) =
        ty
    {
        ty = elem;
    }
    ty
}

/// The name that an expression consists of.
pub fn name_of(expr: &Expr) -> Option<&Ident> {
    match bare(expr) {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

/// Whether this is the name of a type of number, or `bool`.
pub fn is_primitive(name: &Ident) -> bool {
    const ALL: &str = "bool f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";
    ALL.split(' ').any(|primitive| name == primitive)
}

/// Whether two names come from the same `macro_rules!`, or both from none.
pub fn same_hygiene(a: &Ident, b: &Ident) -> bool {
    // Spans cannot be compared, but their debug form shows their hygiene.
    format!("{:?}", a.span().resolved_at(b.span())) == format!("{:?}", a.span())
}

/// Tokens as one word, for a message.
pub fn spelling(tokens: impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(' ', "")
}

/// Every identifier in `tokens`, in order.
pub fn identifiers(tokens: TokenStream) -> Vec<Ident> {
    let of_tree = |tree| match tree {
        proc_macro2::TokenTree::Ident(ident) => vec![ident],
        proc_macro2::TokenTree::Group(group) => identifiers(group.stream()),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(of_tree).collect()
}

/// The name of a type or constant parameter.
pub fn generic_name(param: &syn::GenericParam) -> Option<&Ident> {
    match param {
        syn::GenericParam::Type(ty) => Some(&ty.ident),
        syn::GenericParam::Const(constant) => Some(&constant.ident),
        syn::GenericParam::Lifetime(_) => None,
    }
}
