//! Collecting all mistakes of one build.

use std::fmt::Display;

use proc_macro2::TokenStream;
use quote::ToTokens;

#[derive(Default)]
pub struct Errors(Vec<syn::Error>);

impl Errors {
    /// An unrolled loop makes the same mistake many times; it is kept once.
    pub fn push(&mut self, error: syn::Error) {
        let key = |error: &syn::Error| (format!("{:?}", error.span()), error.to_string());
        if !self.0.iter().any(|known| key(known) == key(&error)) {
            self.0.push(error);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.0.iter().map(syn::Error::to_compile_error));
    }
}

pub fn error_at(place: impl ToTokens, message: impl Display) -> syn::Error {
    syn::Error::new_spanned(place, message)
}
