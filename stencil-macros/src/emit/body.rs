//! The per-point code of one stage for the CPU: operations on vectors, with none of the user's tokens.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

use super::schedule::scales;
use super::{Compiled, array, option, place};
use crate::analysis::{LONG, Needs, Region, extent_of};
use crate::ir::{
    BufferId, Home, Kernel, Literal, NO_AXES, NodeId, Offset, Op, RANK, Stage, Targets, TypeId,
};
use crate::schedule::{Register, Registers, block};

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
    /// Each node that is computed, and where.
    computed: BTreeMap<NodeId, Region>,
    /// For each node in a loop, the loops whose variables it depends on.
    loops: BTreeMap<NodeId, BTreeSet<usize>>,
    /// The targets that the stage serves, and those that need each node.
    targets: Targets,
    users: BTreeMap<NodeId, Targets>,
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
        let mut loops = BTreeMap::<NodeId, BTreeSet<usize>>::new();
        let all = kernel.graph.needed(stage.roots());
        for &id in &all {
            let node = &kernel.graph[id];
            let mut own: BTreeSet<usize> =
                node.operands.iter().filter_map(|id| loops.get(id)).flatten().copied().collect();
            match node.op {
                Op::Variable(number, _) => drop(own.insert(number)),
                Op::Loop(number, _) => drop(own.remove(&number)),
                _ => {}
            }
            loops.extend((!own.is_empty()).then_some((id, own)));
        }
        let ports = Vec::from_iter(compiled.buffers_of(index, false));
        let registers = Registers::of(kernel, analysis, index);
        // Rolling reads anywhere within the extents, and so cannot keep to regions.
        let own = kernel
            .graph
            .through(stage.roots(), |node, place| !matches!((node.op, place), (Op::Rolled(..), 1)));
        let (mut rolled, mut computed) = (Vec::new(), needs.nodes.clone());
        if own.iter().all(|id| computed.get(id) == Some(&Region::EVERYWHERE)) {
            rolled.extend(all.iter().filter(|&&id| matches!(kernel.graph[id].op, Op::Rolled(..))));
            computed.extend(all.iter().map(|&id| (id, Region::EVERYWHERE)));
        }
        Self {
            compiled,
            kernel,
            stage,
            needs,
            runtime,
            buffers,
            ports,
            registers,
            rolled,
            computed,
            loops,
            targets: kernel.served_by(stage),
            users: kernel.users(stage),
        }
    }

    /// Whether one of `users` has these points, unless that is always so.
    fn is_live(&self, users: Targets) -> Option<TokenStream> {
        (users & self.targets != self.targets).then(|| quote!(__at.is_live(#users)))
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
        let regions = self.regions();
        let entries = self.registers().iter().map(|register| {
            let regions = register.regions.iter().map(|&region| region_name(region));
            let load = self.load(register.buffer, register.offset, 0);
            // Outside its own field, it is read only for other targets.
            let is_read = |id: &NodeId| {
                matches!(self.kernel.graph[*id].op, Op::Load(version, offset)
                    if version.buffer == register.buffer && register.serves(offset))
            };
            let users =
                self.users.iter().filter(|(id, _)| is_read(id)).fold(0, |all, (_, own)| all | own);
            let live = self.is_live(users).into_iter();
            quote!(if (#(#regions)||*) #(&& #live)* { #load } else { __zero })
        });
        let firsts = self.rolled.iter().map(|&id| {
            let (value, ty) = (value_name(id), type_name(self.kernel.graph[id].ty));
            quote!(__lanes.splat(__lanes.get::<#ty>(#value, 0)))
        });
        let leads = self.rolled.iter().map(|&id| self.value(self.kernel.graph[id].operands[1]));
        let [nodes, entry_nodes] =
            [self.nodes(self.stage.roots(), None), self.nodes(self.rolled.clone(), None)];
        let handed_on =
            self.registers().iter().enumerate().map(|(place, register)| match register.is_newest {
                true => self.value(self.stage.stores[&register.buffer]),
                false => quote!(__carried[#place - 1]),
            });
        let results = self.stage.stores.values().map(|&value| self.value(value));
        let stores = self.stage.stores.keys().enumerate().map(|(output, &buffer)| {
            let (port, ty) = (place(&self.ports, buffer), self.element(buffer));
            let in_field = self.in_field(buffer);
            let store = quote!(__at.store::<#ty>(#port, __values[#output], #in_field););
            match self
                .is_live(self.kernel.target(buffer))
                .filter(|_| !self.kernel.is_temporary(buffer))
            {
                Some(live) => quote!(if #live { #store }),
                None => store,
            }
        });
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
            fn compute<__C: __stencil::Cursor>(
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
            fn store<__C: __stencil::Cursor>(__at: __C, __values: [__C::Reg; #outputs]) {
                unsafe { #(#stores)* }
            }
        }
    }

    fn constants(&self) -> TokenStream {
        let Self { kernel, stage, needs, ports, .. } = self;
        let nodes = || needs.nodes.keys().map(|&id| &kernel.graph[id]);
        let has_lanes =
            nodes().map(|node| node.ty).chain(ports.iter().map(|&port| kernel.buffer(port).ty));
        let lanes = has_lanes.collect::<BTreeSet<_>>().into_iter().map(type_name);
        let cycles = nodes().map(|node| node.op.half_cycles()).sum::<usize>().div_ceil(2)
            + stage.stores.len();
        let block = if stage.sweeps.is_empty() { block(cycles, needs) } else { [1, 1] };
        let rolled: Vec<Op> = self.rolled.iter().map(|&id| kernel.graph[id].op).collect();
        let shared = rolled.iter().map(|&op| {
            let Op::Rolled(value, mut at) = op else { return None };
            at[if block[0] > 1 { 1 } else { 2 }] += 1;
            rolled.iter().position(|&other| other == Op::Rolled(value, at))
        });
        let (block, shared) = (array(block), array(shared.map(option)));
        let buffers = array(ports.iter().map(|&port| place(self.buffers, port)));
        let sizes = ports.iter().map(|&port| self.element(port));
        let lacks = array(ports.iter().map(|&port| array(kernel.buffer(port).lacks)));
        let in_field = array(ports.iter().map(|&port| self.in_field(port)));
        let can_align = |port: &&BufferId| {
            let buffer = kernel.buffer(**port);
            buffer.lacks == NO_AXES && !matches!(buffer.home, Home::Reduced(_))
        };
        let aligned = option(
            stage.stores.keys().chain(ports).find(can_align).map(|&port| place(ports, port)),
        );
        let deferred = nodes().filter_map(|node| match (node.op, &node.operands[..]) {
            (Op::Uniform(slot), [_]) => Some(slot),
            _ => None,
        });
        let (deferred, count) = (array(deferred.collect::<BTreeSet<_>>()), ports.len());
        let bits = |wanted: &[Option<bool>]| -> u64 {
            let tests = tests(self.compiled, needs).into_iter();
            tests.filter(|&test| wanted.contains(&self.interior(test))).map(|test| 1 << test).sum()
        };
        let interior = array([bits(&[Some(false), Some(true)]), bits(&[Some(true)])]);
        quote! {
            const LANE: usize = __stencil::widest(&[#(::core::mem::size_of::<#lanes>()),*]);
            const BLOCK: [usize; 2] = #block;
            const SHARED: &'static [::core::option::Option<usize>] = &#shared;
            const CYCLES: usize = #cycles;
            const BUFFERS: [usize; #count] = #buffers;
            const SIZES: [usize; #count] = [#(::core::mem::size_of::<#sizes>()),*];
            const IN_FIELD: [bool; #count] = #in_field;
            const LACKS: [[bool; #RANK]; #count] = #lacks;
            const ALIGNED: ::core::option::Option<usize> = #aligned;
            const DEFERRED: &'static [usize] = &#deferred;
            const INTERIOR: [u64; 2] = #interior;
        }
    }

    /// The outcome of a test far from all edges, unless that depends on a uniform.
    fn interior(&self, test: usize) -> Option<bool> {
        self.kernel.tests[test].edge.at_length(LONG).map(|edge| LONG / 2 < edge)
    }

    fn test(&self, test: usize) -> TokenStream {
        let interior = option(self.interior(test));
        quote!(__at.test(#test, #interior))
    }

    /// A `bool` for each region, which says whether these points are in it.
    fn regions(&self) -> TokenStream {
        let regions = &self.compiled.analysis.regions;
        let forks = used_regions(self.compiled, self.needs).into_iter().filter_map(|region| {
            let fork = regions.fork(region)?;
            let (name, test, [fails, holds]) =
                (region_name(region), self.test(fork.test), fork.regions.map(region_name));
            Some(quote!(let #name = if #test { #holds } else { #fails };))
        });
        quote!(let (__in0, __in1) = (false, true); #(#forks)*)
    }

    /// Computes what `roots` need inside the loop `number` and no deeper, or outside all loops.
    fn nodes(&self, roots: impl IntoIterator<Item = NodeId>, number: Option<usize>) -> TokenStream {
        // Inner loops have greater numbers.
        let innermost = |id: &NodeId| self.loops.get(id).and_then(|loops| loops.last().copied());
        let inside = self.kernel.graph.through(roots, |node, place| {
            let operand = node.operands[place];
            let is_other_copy =
                matches!((node.op, number), (Op::Loop(own, _), Some(number)) if own == number);
            !is_other_copy && self.computed.contains_key(&operand) && innermost(&operand) >= number
        });
        let nodes = inside.into_iter().filter(|id| innermost(id) == number).filter_map(|id| {
            let (name, op, need) =
                (value_name(id), self.kernel.graph[id].op, *self.computed.get(&id)?);
            let value = self.operation(id);
            // Outside its region, it may not touch memory or fail, and should take no time.
            let is_free = matches!(
                op,
                Op::Literal(_) | Op::Test(_) | Op::Select | Op::Variable(..) | Op::Outcome(_)
            ) || (matches!(op, Op::Uniform(_))
                && self.kernel.graph[id].operands.is_empty())
                || (matches!(op, Op::Apply(_) | Op::Cast | Op::Index { .. })
                    && op.half_cycles() <= 1);
            let (region, idle) = (
                region_name(need),
                match op {
                    Op::Loop(_, count) => quote!([__zero; #count]),
                    Op::Assert(_) | Op::Show(_) => quote!(()),
                    _ => quote!(__zero),
                },
            );
            let region = (need != Region::EVERYWHERE).then(|| quote!(#region));
            let conditions =
                Vec::from_iter(region.into_iter().chain(self.is_live(self.users[&id])));
            Some(match is_free || conditions.is_empty() {
                true => quote!(let #name = #value;),
                false => quote!(let #name = if #(#conditions)&&* { #value } else { #idle };),
            })
        });
        nodes.collect()
    }

    fn value(&self, id: NodeId) -> TokenStream {
        let name = value_name(id);
        if self.computed.contains_key(&id) { quote!(#name) } else { quote!(__zero) }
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
        quote!(__at.load::<#ty>(#port, #offset, #reach))
    }

    fn operation(&self, id: NodeId) -> TokenStream {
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
                let read = (version.buffer, self.computed[&id], NO_AXES);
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
                        quote!(if __ROLLING { __at.roll::<#ty>(__carried[#place], #lead, #own) } else { #own })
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

/// The regions that a stage's code asks about, each after its parts.
fn used_regions(compiled: &Compiled<'_>, needs: &Needs) -> BTreeSet<Region> {
    let mut pending: Vec<Region> = needs.nodes.values().copied().chain([needs.region]).collect();
    let mut used = BTreeSet::new();
    while let Some(region) = pending.pop() {
        if used.insert(region) {
            pending.extend(
                compiled.analysis.regions.fork(region).into_iter().flat_map(|fork| fork.regions),
            );
        }
    }
    used
}

/// The tests that a stage depends on.
pub fn tests(compiled: &Compiled<'_>, needs: &Needs) -> BTreeSet<usize> {
    let ops = needs.nodes.keys().map(|&id| compiled.kernel.graph[id].op);
    let own = ops.filter_map(|op| if let Op::Test(test) = op { Some(test) } else { None });
    let forks = used_regions(compiled, needs)
        .into_iter()
        .filter_map(|own| compiled.analysis.regions.fork(own));
    own.chain(forks.map(|fork| fork.test)).collect()
}

pub fn type_name(ty: TypeId) -> Ident {
    ty.fixed_name().map_or_else(|| format_ident!("__T{}", ty.0), |name| format_ident!("{name}"))
}

fn value_name(id: NodeId) -> Ident {
    format_ident!("__v{}", id.0)
}

fn region_name(region: Region) -> Ident {
    format_ident!("__in{}", region.0)
}
