//! The code of one node.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::{Body, type_name};
use crate::analysis::extent_of;
use crate::emit::schedule::scales;
use crate::emit::{array, option, place};
use crate::ir::{Literal, NO_AXES, NodeId, Op, RANK};

impl Body<'_> {
    pub(super) fn operation(&self, id: NodeId) -> TokenStream {
        let Self { kernel, runtime, .. } = self;
        let node = &kernel.graph[id];
        let ty = type_name(node.ty);
        let operands: Vec<TokenStream> =
            node.operands.iter().map(|&operand| self.value(operand)).collect();
        let operand_type = |place: usize| type_name(kernel.graph[node.operands[place]].ty);
        let checked = |fault: TokenStream| {
            let (value, failed) = (&operands[0], &operands[1]);
            quote!({ __at.check(#failed, #runtime::Fault::#fault); #value })
        };
        match node.op {
            Op::Load(version, offset) => {
                let mut registers = self.registers().iter();
                if let Some(place) =
                    registers.position(|own| (own.buffer, own.offset) == (version.buffer, offset))
                {
                    return quote!(__carried[#place]);
                }
                let read = (version.buffer, self.flow.computed[&id], NO_AXES);
                let [least, most] = extent_of(&self.needs.reads[&read])[RANK - 1];
                let side = if offset[RANK - 1] < 0 { least } else { most };
                self.load(
                    version.buffer,
                    offset,
                    if least > 0 || most < 0 { 0 } else { side.unsigned_abs() },
                )
            }
            Op::Lookup(version, offset, anywhere, name) => {
                let (buffer, ty) =
                    (place(self.buffers, version.buffer), self.element(version.buffer));
                let (reached, mut rest, name) =
                    (&operands[0], operands[1..].iter(), &kernel.texts[name]);
                let indices =
                    array(anywhere.map(|is_given| option(is_given.then(|| rest.next()).flatten())));
                let (offset, fault) = (array(offset), quote!(#runtime::Fault::Index(#name)));
                quote!(__at.look_up::<#ty>(#buffer, #offset, #indices, #reached, #fault))
            }
            Op::Scaled(version, offset, own) => {
                let (buffer, ty) =
                    (place(self.buffers, version.buffer), self.element(version.buffer));
                let (offset, scales) =
                    (array(offset), scales(own, &quote!(__stencil::schedule::Scale)));
                quote!(__at.load_scaled::<#ty>(#buffer, #offset, #scales))
            }
            Op::Rolled(..) => {
                match (self.rolled.iter().position(|&own| own == id), &operands[..]) {
                    (Some(place), [own, lead]) => {
                        let is_load = matches!(
                            self.kernel.graph[self.kernel.graph[id].operands[0]].op,
                            Op::Load(..)
                        );
                        quote!(if __ROLLING { __at.roll::<#ty, #is_load>(__carried[#place], #lead, #own) } else { #own })
                    }
                    _ => operands[0].clone(),
                }
            }
            Op::Entry => quote!(__at.entry::<#ty>(#(#operands),*)),
            Op::Test(test) => {
                let test = self.test(test);
                quote!(__lanes.splat(#test))
            }
            Op::Loop(number, count) => {
                let (state, (firsts, rest)) =
                    (format_ident!("__loop{number}"), operands.split_at(count));
                let (body, nexts) = (
                    self.nodes(node.operands[count..].iter().copied(), Some(number)),
                    &rest[..count],
                );
                quote!({
                    let (mut #state, mut __rounds) = ([#(#firsts),*], 0);
                    while __at.goes_on(#state[0], &mut __rounds) {
                        #body
                        #state = [#(#nexts),*];
                    }
                    #state
                })
            }
            Op::Variable(number, place) => {
                let state = format_ident!("__loop{number}");
                quote!(#state[#place])
            }
            Op::Outcome(place) => quote!(#(#operands)*[#place]),
            Op::Literal(Literal::Integer(value)) => quote!(__lanes.integer::<#ty>(#value)),
            Op::Literal(Literal::Float(single, double)) => {
                quote!(__lanes.float::<#ty>(f32::from_bits(#single), f64::from_bits(#double)))
            }
            Op::Uniform(slot) if operands.is_empty() => quote!(__at.uniform::<#ty>(#slot)),
            Op::Uniform(slot) => quote!(__at.deferred::<#ty>(#slot, #(#operands)*)),
            Op::Index { axis, offset } => quote!(__at.index(#axis, #offset)),
            Op::Apply(name @ ("div" | "fast_div" | "rem"))
                if let Op::Literal(Literal::Integer(_)) = kernel.graph[node.operands[1]].op =>
            {
                let name = format_ident!("{}_by_literal", name.trim_start_matches("fast_"));
                quote!(__lanes.#name::<#ty>(#(#operands),*))
            }
            Op::Apply(name) => {
                let (name, ty) = (format_ident!("{name}"), operand_type(0));
                quote!(__lanes.#name::<#ty>(#(#operands),*))
            }
            Op::Select => {
                let operands =
                    node.operands.iter().map(|&operand| match kernel.graph[operand].op {
                        Op::Literal(Literal::Float(0, 0)) => quote!(__at.zero()),
                        _ => self.value(operand),
                    });
                quote!(__lanes.select::<#ty>(#(#operands),*))
            }
            Op::Cast => {
                let from = operand_type(0);
                quote!(__lanes.cast::<#from, #ty>(#(#operands)*))
            }
            Op::Checked(fault) => {
                let fault = format_ident!("{fault}");
                checked(quote!(#fault))
            }
            Op::Indexed(name) => {
                let name = &kernel.texts[name];
                checked(quote!(Index(#name)))
            }
            Op::Plain => {
                let (reached, pointer, arguments) = (&operands[0], &operands[1], &operands[2..]);
                let types: Vec<_> = (2..operands.len()).map(operand_type).collect();
                // The uniform code put a function of just these types in the slot.
                quote!(__at.at_each::<#ty>(#reached, |__lane| {
                    let __address = __lanes.get::<usize>(#pointer, __lane);
                    let __pointer = ::core::ptr::with_exposed_provenance::<()>(__address);
                    let __function: fn(#(#types),*) -> #ty = ::core::mem::transmute(__pointer);
                    __function(#(__lanes.get::<#types>(#arguments, __lane)),*)
                }))
            }
            Op::Assert(text) => {
                let text = &kernel.texts[text];
                quote!(__at.check(#(#operands)*, #runtime::Fault::Assertion(#text)))
            }
            Op::Show(text) => {
                let (text, rank, ty) =
                    (&kernel.texts[text], self.compiled.signature.rank, operand_type(1));
                quote!(__at.show::<#ty>(#text, #rank, #(#operands),*))
            }
            Op::Mark(_) | Op::Shift(..) => unreachable!("lowering leaves none"),
        }
    }
}
