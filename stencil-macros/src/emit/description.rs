//! `HALO` and `INFO`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;

use super::{Compiled, by_version};
use crate::analysis::FieldUse;
use crate::ir::{Op, RANK};

pub fn constants(versions: &[Compiled<'_>], runtime: &TokenStream) -> TokenStream {
    let rank = versions[0].signature.rank;
    let (halo, info) =
        (by_version(versions, halo), by_version(versions, |version| info(version, runtime)));
    quote! {
        /// The halo that is enough for every argument, as `[axis][low, high]`.
        pub const HALO: [[usize; 2]; #rank] = #halo;

        /// How the kernel uses each of its fields.
        pub const INFO: #runtime::KernelInfo = #info;
    }
}

fn halo(Compiled { signature, uses, .. }: &Compiled<'_>) -> TokenStream {
    let axes = (RANK - signature.rank..RANK).map(|axis| {
        let sides =
            [0, 1].map(|side| uses.iter().map(|field| field.halo(axis)[side]).max().unwrap_or(0));
        quote!([#(#sides),*])
    });
    quote!([#(#axes),*])
}

fn info(compiled: &Compiled<'_>, runtime: &TokenStream) -> TokenStream {
    let Compiled { signature, kernel, uses, .. } = compiled;
    let (name, rank, fast_math) =
        (signature.name.unraw().to_string(), signature.rank, signature.options.fast_math);
    let axes = signature.options.axes.iter().map(|axis| axis.unraw().to_string());
    let operations = kernel
        .graph
        .iter()
        .filter(|(_, node)| matches!(node.op, Op::Apply(_) | Op::Select | Op::Cast))
        .count();
    let fields = uses.iter().map(|field| field_info(compiled, field, runtime));
    quote! {
        #runtime::KernelInfo {
            name: #name,
            rank: #rank,
            axes: &[#(#axes),*],
            fast_math: #fast_math,
            operations: #operations,
            fields: &[#(#fields),*],
        }
    }
}

fn field_info(compiled: &Compiled<'_>, field: &FieldUse, runtime: &TokenStream) -> TokenStream {
    let (argument, time) = (field.level.argument, field.level.time);
    let (parameter, declared) = compiled.signature.field(argument);
    let name = parameter.name.unraw().to_string();
    let level = if declared.has_time { quote!(Some(#time)) } else { quote!(None) };
    let access = match (field.reads, field.writes) {
        (false, false) => quote!(Unused),
        (true, false) => quote!(Read),
        (false, true) => quote!(Write),
        (true, true) => quote!(ReadWrite),
    };
    let axes = RANK - compiled.signature.rank..RANK;
    let points =
        field.points.iter().map(|point| &point[axes.clone()]).map(|point| quote!(&[#(#point),*]));
    let extent = axes.clone().map(|axis| field.extent(axis)).map(|sides| quote!([#(#sides),*]));
    let halo = axes.clone().map(|axis| field.halo(axis)).map(|sides| quote!([#(#sides),*]));
    quote! {
        #runtime::FieldInfo {
            name: #name,
            argument: #argument,
            level: ::core::option::Option::#level,
            access: #runtime::Access::#access,
            points: &[#(#points),*],
            extent: &[#(#extent),*],
            halo: &[#(#halo),*],
        }
    }
}
