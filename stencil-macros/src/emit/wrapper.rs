//! What users call: the function, and the type of the same name with `call`, `HALO` and `INFO`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ItemFn;

use super::{Compiled, description, runtime, uniforms};
use crate::syntax::{Constant, Errors, Parameter, result_type};

/// With errors too, all items are there, so that one mistake gives one message.
pub fn kernel(function: &ItemFn, versions: &[Compiled<'_>], errors: Errors) -> TokenStream {
    let Compiled { signature, constants: listed, analysis, .. } = &versions[0];
    let (runtime, rank) = (runtime(), signature.rank);
    let ItemFn { attrs, vis, sig: syn::Signature { ident: name, generics, .. }, .. } = function;
    // The listed constants belong to the type, so that its `HALO` can depend on them.
    let listed_names: Vec<_> = listed.iter().map(|constant| &constant.name).collect();
    let listed = listed.iter().map(|Constant { name, ty, .. }| quote!(const #name: #ty));
    let (listed, own_type) = (quote!(<#(#listed),*>), quote!(#name::<#(#listed_names),*>));
    let mut call_generics = generics.clone();
    call_generics.params = uniforms::without(generics, &listed_names);
    let (where_clause, turbofish) = (&generics.where_clause, uniforms::turbofish(&call_generics));

    let parameters = |lifetime: TokenStream| -> Vec<_> {
        signature
            .parameters
            .iter()
            .map(|parameter| outer_parameter(parameter, &lifetime, &runtime))
            .collect()
    };
    // A `Call` holds all its fields for one lifetime, which must have a name to be captured.
    let (parameters, call_parameters) = (parameters(quote!()), parameters(quote!('call)));
    call_generics.params.insert(0, syn::parse_quote!('call));
    let names = signature.parameters.iter().map(|parameter| &parameter.name);
    let declared_types = signature.fields().map(|(parameter, _)| &parameter.ty);
    let operands = signature.fields().map(|(Parameter { name, .. }, field)| {
        let (element, rank) = (&field.value, field.rank);
        match (field.has_time, field.writable) {
            (true, true) => quote!(__stencil::Operand::levels_mut(#name)),
            (true, false) => quote!(__stencil::Operand::levels(#name)),
            (false, true) => quote!(#runtime::Output::<#element, #rank>::write(#name).erase()),
            (false, false) => quote!(#runtime::Input::<#element, #rank>::read(#name).erase()),
        }
    });
    // Boundary values have the type of the first field that needs a boundary.
    let with_halo =
        analysis.fields.iter().find(|field| field.demand.radius() != [0; crate::ir::RANK]);
    let boundary_type =
        &signature.field(with_halo.map_or(0, |field| field.level.argument)).1.element;

    let constants = description::constants(versions, &runtime);
    let result = result(function);
    let nothing = super::option(signature.result.is_none().then(|| quote!(())));
    let uniform_code = uniforms::closure(versions, generics, &errors, &runtime);
    let lint_levels = attrs.iter().filter(|attribute| attribute.path().is_ident("allow"));
    let (lints, about) =
        (lints(), format!("The options and the description of the kernel [`{name}()`]."));
    quote! {
        #(#attrs)*
        #lints
        #vis fn #name #generics(#(#parameters),*)
            -> ::core::result::Result<#result, #runtime::Error> #where_clause
        {
            #own_type::call #turbofish(#(#names),*).run()
        }

        #[doc = #about]
        #[derive(Clone, Copy, Debug)]
        #lints
        #vis struct #name #listed {}

        #(#lint_levels)*
        #lints
        impl #listed #own_type {
            #constants

            /// The kernel with these arguments, to run after setting options.
            pub fn call #call_generics(#(#call_parameters),*)
                -> #runtime::Call<#boundary_type, #rank, impl #runtime::Kernel<#result>, #result> #where_clause
            {
                use #runtime::__private as __stencil;
                #(let _: ::core::marker::PhantomData<#declared_types>;)*
                let (__operands, __uniform_code) = ([#(#operands),*], #uniform_code);
                // Invariant 4 holds by the operands' types, 5 and 10 by the compiler, and 9 by
                // `require_sync`.
                let (__info, __schedule) = const { (&Self::INFO, &Self::SCHEDULE) };
                unsafe { __stencil::Bound::call(__info, __schedule, __operands, __uniform_code, || #nothing) }
            }
        }
    }
}

fn result(function: &ItemFn) -> TokenStream {
    result_type(&function.sig).map_or(quote!(()), |ty| quote!(#ty))
}

/// A field parameter takes anything that can stand for the field, such as an ndarray view.
fn outer_parameter(
    Parameter { name, ty, field, .. }: &Parameter,
    lifetime: &TokenStream,
    runtime: &TokenStream,
) -> TokenStream {
    let Some(field) = field else { return quote!(#name: #ty) };
    let (element, rank) = (&field.value, field.rank);
    match (field.has_time, field.writable) {
        (true, true) => quote!(#name: &#lifetime mut #runtime::TimeField<#element, #rank>),
        (true, false) => quote!(#name: &#lifetime #runtime::TimeField<#element, #rank>),
        (false, true) => {
            quote!(#name: &#lifetime mut (impl #runtime::Output<#element, #rank> + ?::core::marker::Sized))
        }
        (false, false) => {
            quote!(#name: &#lifetime (impl #runtime::Input<#element, #rank> + ?::core::marker::Sized))
        }
    }
}

/// Unrolling and pruning make code that no one would write.
fn lints() -> TokenStream {
    quote! {
        #[allow(unused, unreachable_pub, nonstandard_style, irrefutable_let_patterns)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery)]
    }
}

/// For a kernel whose signature is faulty: items that take any arguments, so that uses of them do
/// not add errors of their own.
pub fn stub(function: &ItemFn, errors: Errors) -> TokenStream {
    let ItemFn { vis, sig: syn::Signature { ident: name, inputs, generics, .. }, .. } = function;
    if inputs.iter().any(|input| matches!(input, syn::FnArg::Receiver(_))) {
        return quote!(#errors);
    }
    let (parameters, lints): (Vec<_>, _) =
        (inputs.iter().map(|_| quote!(_: impl ::core::marker::Sized)).collect(), lints());
    let runtime = runtime();
    let rank = inputs.iter().filter_map(crate::syntax::rank_of).max().unwrap_or(1);
    // It may name a generic parameter, which the stub does not have.
    let result = if generics.params.is_empty() { result(function) } else { quote!(()) };
    quote! {
        #errors

        #lints
        #vis fn #name(#(#parameters),*) -> ::core::result::Result<#result, #runtime::Error> { loop {} }

        #lints
        #vis struct #name {}

        #lints
        impl #name {
            pub const HALO: [[usize; 2]; #rank] = [[0; 2]; #rank];
            pub const INFO: #runtime::KernelInfo = #runtime::KernelInfo {
                name: "", rank: #rank, axes: &[], fast_math: false, operations: 0, fields: &[],
            };
            pub fn call(#(#parameters),*) -> #runtime::Call<f64, #rank, #runtime::__private::Unbuilt<#result>, #result> {
                loop {}
            }
        }
    }
}
