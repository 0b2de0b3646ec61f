//! The per-point code of one stage for the CPU: operations on vectors, with none of the user's tokens.

mod constants;
mod operation;
mod pieces;
mod regions;
mod stores;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

use self::regions::region_name;
use super::flow::{Flow, Guarded};
use super::{Compiled, array, place};
use crate::analysis::{Needs, Region};
use crate::ir::{BufferId, Home, Kernel, NO_AXES, NodeId, Offset, Op, Stage, Targets, TypeId};
use crate::schedule::{Register, Registers};

pub struct Body<'a> {
    compiled: &'a Compiled<'a>,
    kernel: &'a Kernel,
    stage: &'a Stage,
    needs: &'a Needs,
    runtime: &'a TokenStream,
    /// Those of the whole kernel.
    buffers: &'a [BufferId],
    ports: Vec<BufferId>,
    registers: Option<Registers>,
    /// The nodes that the tuned loop takes from the vector before.
    rolled: Vec<NodeId>,
    flow: Flow<'a>,
}

impl<'a> Body<'a> {
    pub fn new(
        compiled: &'a Compiled<'a>,
        buffers: &'a [BufferId],
        index: usize,
        runtime: &'a TokenStream,
    ) -> Self {
        let Compiled { kernel, analysis, .. } = compiled;
        let (stage, needs) = (&kernel.stages[index], &analysis.needs[index]);
        let (all, mut flow) = (kernel.graph.needed(stage.roots()), Flow::new(compiled, index));
        let ports = Vec::from_iter(compiled.buffers_of(index, false));
        let registers = Registers::of(kernel, analysis, index);
        // Rolling reads anywhere within the extents, and so cannot keep to regions.
        let own = kernel
            .graph
            .through(stage.roots(), |node, place| !matches!((node.op, place), (Op::Rolled(..), 1)));
        let mut rolled = Vec::new();
        if own.iter().all(|id| flow.computed.get(id) == Some(&Region::EVERYWHERE)) {
            rolled.extend(all.iter().filter(|&&id| matches!(kernel.graph[id].op, Op::Rolled(..))));
            flow.computed.extend(all.iter().map(|&id| (id, Region::EVERYWHERE)));
        }
        Self { compiled, kernel, stage, needs, runtime, buffers, ports, registers, rolled, flow }
    }

    pub fn sweeps(&self) -> bool {
        self.registers.is_some()
    }

    fn registers(&self) -> &[Register] {
        self.registers.as_ref().map_or(&[], |registers| &registers.0)
    }

    /// Its ports, uniforms, outputs and registers.
    pub fn counts(&self) -> [usize; 4] {
        let registers = self.registers().len() + self.rolled.len();
        [self.ports.len(), self.kernel.uniforms, self.stage.stores.len(), registers]
    }

    /// What goes in its `impl Body`.
    pub fn items(&self) -> TokenStream {
        let ([_, _, outputs, carried], constants) = (self.counts(), self.constants());
        let (regions, prefetches) = (self.regions(), self.prefetches());
        let entries = self.registers().iter().map(|register| {
            let regions = register.regions.iter().map(|&region| region_name(region));
            let load = self.load(register.buffer, register.offset, 0);
            // Outside its own field, it is read only for other targets.
            let is_read = |id: &NodeId| {
                matches!(self.kernel.graph[*id].op, Op::Load(version, offset)
                    if version.buffer == register.buffer && register.serves(offset))
            };
            let users = self
                .flow
                .users
                .iter()
                .filter(|(id, _)| is_read(id))
                .fold(0, |all, (_, own)| all | own);
            let live = self.flow.only_for(users).map(is_live).into_iter();
            quote!(if (#(#regions)||*) #(&& #live)* { #load } else { __zero })
        });
        let firsts = self.rolled.iter().map(|&id| {
            let (value, ty) = (value_name(id), type_name(self.kernel.graph[id].ty));
            quote!(__lanes.splat(__lanes.get::<#ty>(#value, 0)))
        });
        let leads = self.rolled.iter().map(|&id| self.value(self.kernel.graph[id].operands[1]));
        let roots = Vec::from_iter(self.stage.roots());
        let nodes = self.define(&self.with_early_stores(self.statements(&roots, None)), &roots);
        let entry_nodes = self.nodes(self.rolled.clone(), None);
        let handed_on =
            self.registers().iter().enumerate().map(|(place, register)| match register.is_newest {
                true => self.value(self.stage.stores[&register.buffer]),
                false => quote!(__carried[#place - 1]),
            });
        let results = self.stage.stores.values().map(|&value| self.value(value));
        let stores = (self.stage.stores.keys().zip(0_usize..))
            .map(|(&buffer, output)| self.store(buffer, quote!(__values[#output])));
        let inline = quote!(#[cfg_attr(not(debug_assertions), inline(always))]);
        let start = quote!(let __lanes = __at.lanes(); let __zero = __lanes.splat(false); #regions);
        quote! {
            #constants

            #inline
            fn enter<__C: __stencil::Cursor>(__at: __C) -> [__C::Reg; #carried] {
                #start
                const __ROLLING: bool = false;
                let __carried = [__zero; #carried];
                unsafe { #entry_nodes [#(#entries,)* #(#firsts),*] }
            }

            #inline
            fn compute<__C: __stencil::Cursor, const __STORES: bool>(
                __at: __C,
                __carried: &mut [__C::Reg; #carried],
            ) -> [__C::Reg; #outputs] {
                #start
                const __ROLLING: bool = true;
                unsafe {
                    #nodes
                    *__carried = [#(#handed_on,)* #(#leads),*];
                    [#(#results),*]
                }
            }

            #inline
            fn look_ahead<__C: __stencil::Cursor>(__at: __C, __bytes: usize) {
                #prefetches
            }

            #inline
            fn store<__C: __stencil::Cursor>(__at: __C, __values: [__C::Reg; #outputs]) {
                unsafe { #(#stores)* }
            }
        }
    }

    /// Computes what `roots` need inside the loop `number` and no deeper, or outside all loops.
    fn nodes(&self, roots: impl IntoIterator<Item = NodeId>, number: Option<usize>) -> TokenStream {
        let roots = Vec::from_iter(roots);
        self.define(&self.statements(&roots, number), &roots)
    }

    /// A `let` for each of those nodes.
    fn statements(&self, roots: &[NodeId], number: Option<usize>) -> Vec<(NodeId, TokenStream)> {
        let statement = |Guarded { id, region, targets }| {
            let idle = match self.kernel.graph[id].op {
                Op::Loop(_, count) => quote!([__zero; #count]),
                Op::Assert(_) | Op::Show(_) => quote!(()),
                _ => quote!(__zero),
            };
            let (name, value) = (value_name(id), self.operation(id));
            let region = region.map(region_name).map(|own| quote!(#own));
            let value = match &Vec::from_iter(region.into_iter().chain(targets.map(is_live)))[..] {
                [] => value,
                conditions => quote!(if #(#conditions)&&* { #value } else { #idle }),
            };
            (id, quote!(let #name = #value;))
        };
        self.flow.nodes(roots, number).into_iter().map(statement).collect()
    }

    /// For each field that is read, a prefetch in the row that the loops come to first.
    fn prefetches(&self) -> TokenStream {
        let is_streamed =
            |&&port: &&BufferId| self.in_field(port) && self.kernel.buffer(port).lacks == NO_AXES;
        let prefetch = |&buffer: &BufferId| {
            let reads = self
                .needs
                .reads
                .iter()
                .filter(|((own, _, anywhere), _)| (*own, *anywhere) == (buffer, NO_AXES));
            let offset = array(reads.flat_map(|(_, points)| points).max()?);
            let (port, ty) = (place(&self.ports, buffer), self.element(buffer));
            Some(quote!(__at.look_ahead::<#ty>(#port, #offset, __bytes);))
        };
        self.ports.iter().filter(is_streamed).filter_map(prefetch).collect()
    }

    fn value(&self, id: NodeId) -> TokenStream {
        let name = value_name(id);
        if self.flow.computed.contains_key(&id) { quote!(#name) } else { quote!(__zero) }
    }

    fn in_field(&self, buffer: BufferId) -> bool {
        matches!(self.kernel.buffer(buffer).home, Home::Field(level, _)
            if !self.compiled.signature.field(level.argument).1.is_per_entry)
    }

    fn element(&self, buffer: BufferId) -> Ident {
        type_name(self.kernel.buffer(buffer).ty)
    }

    fn load(&self, buffer: BufferId, offset: Offset, reach: usize) -> TokenStream {
        let (port, ty, offset) = (place(&self.ports, buffer), self.element(buffer), array(offset));
        let has_all_axes = self.kernel.buffer(buffer).lacks == NO_AXES;
        quote!(__at.load::<#ty, #has_all_axes>(#port, #offset, #reach))
    }
}

fn is_live(targets: Targets) -> TokenStream {
    quote!(__at.is_live(#targets))
}

pub fn type_name(ty: TypeId) -> Ident {
    ty.fixed_name().map_or_else(|| format_ident!("__T{}", ty.0), |name| format_ident!("{name}"))
}

fn value_name(id: NodeId) -> Ident {
    format_ident!("__v{}", id.0)
}
