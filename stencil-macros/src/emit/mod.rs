//! Rust for a compiled kernel.

mod description;
mod helper;
mod pass;
mod uniforms;
mod wrapper;

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

pub use helper::{collect, helper};
pub use wrapper::{kernel, stub};

use crate::analysis::FieldUse;
use crate::ir::Kernel;
use crate::syntax::{Constant, Signature};

/// All that the earlier stages found for one version of a kernel.
pub struct Compiled<'a> {
    pub signature: &'a Signature,
    pub constants: Vec<Constant>,
    pub kernel: Kernel,
    pub uses: Vec<FieldUse>,
    /// A rough count for one vector.
    pub cycles: usize,
    /// The planes and rows to compute at once.
    pub block: [usize; 2],
    pub uniform_code: TokenStream,
}

/// The path of the runtime, which the user's manifest may have renamed.
fn runtime() -> TokenStream {
    let name = match crate_name("stencil-runtime") {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        _ => format_ident!("stencil_runtime"),
    };
    quote!(::#name)
}

/// An expression that is `value` of the version whose constants the kernel has been given.
fn by_version(
    versions: &[Compiled<'_>],
    value: impl Fn(&Compiled<'_>) -> TokenStream,
) -> TokenStream {
    let first = &versions[0];
    if first.constants.is_empty() {
        return value(first);
    }
    let arms = versions.iter().map(|version| {
        let tests =
            version.constants.iter().map(|Constant { name, value, .. }| quote!(#name == #value));
        let value = value(version);
        quote!(if const { #(#tests)&&* } { #value } else)
    });
    let lists = first.signature.options.listed.iter().map(|(name, values)| {
        format!(
            "{name} in [{}]",
            values.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
        )
    });
    let message = format!(
        "`{}` is compiled only for {}",
        first.signature.name,
        lists.collect::<Vec<_>>().join(", ")
    );
    quote!(#(#arms)* { ::core::panic!(#message) })
}
