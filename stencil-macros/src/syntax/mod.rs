//! The attribute's options and the function's signature, checked.

mod errors;
mod options;
mod signature;

pub use errors::{Errors, error_at, not_yet};
pub use options::Options;
pub use signature::{Parameter, Signature, rank_of};

use proc_macro2::TokenStream;
use syn::{Expr, Ident, Type};

/// What to emit for an item that is no function: the error, and the item, so that it stays usable.
pub fn not_a_function(
    options: TokenStream,
    item: TokenStream,
    parse_error: syn::Error,
) -> TokenStream {
    let Ok(other) = syn::parse2::<syn::Item>(item) else {
        return parse_error.into_compile_error();
    };
    let mut errors = Errors::default();
    Options::parse(options, &mut errors);
    if errors.is_empty() {
        errors.push(error_at(&other, "`#[stencil]` goes on a function with a body"));
    }
    quote::quote!(#errors #other)
}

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

/// Every identifier in `tokens`, in order.
pub fn identifiers(tokens: TokenStream) -> Vec<Ident> {
    let of_tree = |tree| match tree {
        proc_macro2::TokenTree::Ident(ident) => vec![ident],
        proc_macro2::TokenTree::Group(group) => identifiers(group.stream()),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(of_tree).collect()
}
