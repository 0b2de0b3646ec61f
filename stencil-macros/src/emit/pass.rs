//! The per-point code for the CPU: straight-line operations on vectors.
//!
//! It has none of the user's tokens, and is generic over every type that rustc has to infer.

use std::collections::BTreeSet;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::Ident;

use super::Compiled;
use crate::expand::witness;
use crate::ir::{Level, Literal, Node, NodeId, Op, RANK, TypeId};

/// An expression for the kernel's `Code`, for the end of its uniform code.
pub fn code(compiled: &Compiled<'_>, runtime: &TokenStream) -> TokenStream {
    let Compiled { kernel, uses, cycles, block, .. } = compiled;
    let in_fields = uses
        .iter()
        .filter(|field| field.reads || field.writes)
        .map(|field| TypeId::of_field(field.level.argument));
    let used: BTreeSet<TypeId> =
        kernel.graph.iter().map(|(_, node)| node.ty).chain(in_fields).collect();
    let inferred: Vec<TypeId> =
        used.iter().copied().filter(|ty| ty.fixed_name().is_none()).collect();
    let parameters: Vec<_> = inferred.iter().map(|&ty| type_name(ty)).collect();
    let witnesses = inferred.iter().map(|&ty| witness(ty, Span::call_site()));
    let sizes = used.iter().map(|&ty| type_name(ty));

    let nodes = kernel.graph.iter().map(|(id, node)| {
        let (name, value) = (value_name(id), operation(compiled, node, runtime));
        quote!(let #name = #value;)
    });
    let results = kernel.stores.values().map(|&value| value_name(value));
    let outputs: Vec<_> = kernel.stores.keys().map(|&level| field(compiled, level)).collect();
    let stores = outputs
        .iter()
        .enumerate()
        .map(|(output, (field, ty))| quote!(__at.store::<#ty>(#field, __values[#output]);));
    let aligned = outputs[0].0;
    let elements = uses
        .iter()
        .map(|field| {
            if field.points.is_empty() {
                TypeId::BOOL
            } else {
                TypeId::of_field(field.level.argument)
            }
        })
        .map(type_name);
    let deferred = kernel.graph.iter().filter_map(|(_, node)| {
        if let (Op::Uniform(slot), [_]) = (node.op, &node.operands[..]) { Some(slot) } else { None }
    });
    let deferred: BTreeSet<usize> = deferred.collect();
    let (fields, uniforms, outputs) = (uses.len(), kernel.uniforms, outputs.len());
    let inline = quote!(#[cfg_attr(not(debug_assertions), inline(always))]);

    quote! {{
        use __stencil::{Lanes as _, Methods as _};

        struct __Pass<#(#parameters),*>(#(#parameters),*);

        // Invariant 5 holds because the description was made from this same graph.
        unsafe impl<#(#parameters: #runtime::Element),*>
            __stencil::Pass<#fields, #uniforms, #outputs> for __Pass<#(#parameters),*>
        {
            const LANE: usize = __stencil::widest(&[#(::core::mem::size_of::<#sizes>()),*]);
            const BLOCK: [usize; 2] = [#(#block),*];
            const CYCLES: usize = #cycles;
            const SIZES: [usize; #fields] = [#(::core::mem::size_of::<#elements>()),*];
            const ALIGNED: usize = #aligned;
            const DEFERRED: &'static [usize] = &[#(#deferred),*];

            #inline
            fn compute<__C: __stencil::Cursor>(__at: __C) -> [__C::Reg; #outputs] {
                let __lanes = __at.lanes();
                unsafe { #(#nodes)* [#(#results),*] }
            }

            #inline
            fn store<__C: __stencil::Cursor>(__at: __C, __values: [__C::Reg; #outputs]) {
                unsafe { #(#stores)* }
            }
        }

        __stencil::Code::of::<_, #fields, #uniforms, #outputs>(__Pass(#(#witnesses),*))
    }}
}

fn operation(compiled: &Compiled<'_>, node: &Node, runtime: &TokenStream) -> TokenStream {
    let ty = type_name(node.ty);
    let operands: Vec<Ident> = node.operands.iter().map(|&operand| value_name(operand)).collect();
    let operand_type = || type_name(compiled.kernel.graph[node.operands[0]].ty);
    match node.op {
        Op::Load(level, offset) => {
            let (field, ty) = field(compiled, level);
            let [least, most] = compiled.uses[field].extent(RANK - 1);
            let reach = if least > 0 || most < 0 {
                0
            } else if offset[RANK - 1] < 0 {
                least
            } else {
                most
            }
            .unsigned_abs();
            quote!(__at.load::<#ty>(#field, [#(#offset),*], #reach))
        }
        Op::Literal(Literal::Integer(value)) => quote!(__lanes.integer::<#ty>(#value)),
        Op::Literal(Literal::Float(single, double)) => {
            quote!(__lanes.float::<#ty>(f32::from_bits(#single), f64::from_bits(#double)))
        }
        Op::Uniform(slot) if operands.is_empty() => quote!(__at.uniform::<#ty>(#slot)),
        Op::Uniform(slot) => quote!(__at.deferred::<#ty>(#slot, #(#operands)*)),
        Op::Index { axis, offset } => quote!(__at.index(#axis, #offset)),
        Op::Apply(name) => {
            let (name, ty) = (format_ident!("{name}"), operand_type());
            quote!(__lanes.#name::<#ty>(#(#operands),*))
        }
        Op::Select => quote!(__lanes.select::<#ty>(#(#operands),*)),
        Op::Cast => {
            let from = operand_type();
            quote!(__lanes.cast::<#from, #ty>(#(#operands)*))
        }
        Op::Checked(fault) => {
            let (fault, value, failed) = (format_ident!("{fault}"), &operands[0], &operands[1]);
            quote!({ __at.check(#failed, #runtime::Fault::#fault); #value })
        }
        Op::Plain => {
            let (reached, pointer, arguments) = (&operands[0], &operands[1], &operands[2..]);
            let types: Vec<_> = node.operands[2..]
                .iter()
                .map(|&argument| type_name(compiled.kernel.graph[argument].ty))
                .collect();
            // The uniform code put a function of just these types in the slot.
            quote!(__at.at_each::<#ty>(#reached, |__lane| {
                let __address = __lanes.get::<usize>(#pointer, __lane);
                let __pointer = ::core::ptr::with_exposed_provenance::<()>(__address);
                let __function: fn(#(#types),*) -> #ty = ::core::mem::transmute(__pointer);
                __function(#(__lanes.get::<#types>(#arguments, __lane)),*)
            }))
        }
        Op::Assert(text) => {
            let text = &compiled.kernel.texts[text];
            quote!(__at.check(#(#operands)*, #runtime::Fault::Assertion(#text)))
        }
        Op::Show(text) => {
            let (text, rank) = (&compiled.kernel.texts[text], compiled.signature.rank);
            let ty = type_name(compiled.kernel.graph[node.operands[1]].ty);
            quote!(__at.show::<#ty>(#text, #rank, #(#operands),*))
        }
        Op::Mark(_) => operands[0].to_token_stream(),
    }
}

/// A level's place in the description, and its declared type, whatever that was unified with.
fn field(compiled: &Compiled<'_>, level: Level) -> (usize, Ident) {
    let place = compiled
        .uses
        .iter()
        .position(|field| field.level == level)
        .expect("each level that is used is described");
    (place, type_name(TypeId::of_field(level.argument)))
}

fn type_name(ty: TypeId) -> Ident {
    ty.fixed_name().map_or_else(|| format_ident!("__T{}", ty.0), |name| format_ident!("{name}"))
}

fn value_name(id: NodeId) -> Ident {
    format_ident!("__v{}", id.0)
}
