//! Rust for a compiled kernel.

mod description;
mod pass;
mod uniforms;
mod wrapper;

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

pub use wrapper::{kernel, stub};

use crate::analysis::FieldUse;
use crate::ir::Kernel;
use crate::syntax::Signature;

/// All that the earlier stages found.
pub struct Compiled {
    pub signature: Signature,
    pub kernel: Kernel,
    pub uses: Vec<FieldUse>,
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
