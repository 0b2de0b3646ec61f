//! What stands in `#[stencil(..)]`.

use proc_macro2::{TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Ident, Token};

use super::errors::{Errors, error_at, not_yet};

#[derive(Default)]
pub struct Options {
    pub axes: Vec<Ident>,
    pub fast_math: bool,
}

impl Options {
    pub fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let mut options = Self::default();
        let trees: Vec<TokenTree> = tokens.into_iter().collect();
        let is_comma =
            |tree: &TokenTree| matches!(tree, TokenTree::Punct(punct) if punct.as_char() == ',');
        for option in trees.split(is_comma).filter(|option| !option.is_empty()) {
            let parse = |input: ParseStream<'_>| options.parse_one(input);
            if let Err(error) = parse.parse2(option.iter().cloned().collect()) {
                errors.push(error);
            }
        }
        options
    }

    fn parse_one(&mut self, input: ParseStream<'_>) -> syn::Result<()> {
        let name: Ident = input.parse()?;
        match name.to_string().as_str() {
            "fast_math" => self.fast_math = true,
            "axes" => {
                let list;
                syn::parenthesized!(list in input);
                for axis in Punctuated::<Ident, Token![,]>::parse_terminated(&list)? {
                    if self.axes.contains(&axis) {
                        return Err(error_at(&axis, format!("two axes are named `{axis}`")));
                    }
                    self.axes.push(axis);
                }
            }
            "helper" | "uses" | "plain" => {
                return Err(not_yet(
                    &name,
                    format!("`{name}`"),
                    "write the code or the constant inside the kernel",
                ));
            }
            _ if input.peek(Token![in]) => {
                return Err(not_yet(
                    &name,
                    "a version for each of several constants",
                    "write a kernel for each",
                ));
            }
            _ => {
                return Err(error_at(
                    &name,
                    format!("unknown option `{name}`; expected `axes(..)` or `fast_math`"),
                ));
            }
        }
        Ok(())
    }
}
