//! What the runtime's loops know of a stage when they are compiled.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::quote;

use super::{Body, type_name};
use crate::emit::flow::tests;
use crate::emit::{array, option, place};
use crate::ir::{BufferId, Home, NO_AXES, Node, Op, RANK};
use crate::schedule::block;

impl Body<'_> {
    pub(super) fn constants(&self) -> TokenStream {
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
        let argument = |port: BufferId| match kernel.buffer(port).home {
            Home::Field(level, _) => Ok(level.argument),
            _ => Err(port),
        };
        let kin = |&port: &BufferId| ports.iter().position(|&own| argument(own) == argument(port));
        let (kin, stores_early) = (array(ports.iter().filter_map(kin)), self.can_store_early());
        let can_align = |port: &&BufferId| {
            let buffer = kernel.buffer(**port);
            buffer.lacks == NO_AXES && !matches!(buffer.home, Home::Reduced(_))
        };
        let aligned = option(
            stage.stores.keys().chain(ports).find(can_align).map(|&port| place(ports, port)),
        );
        let deferred = nodes().filter_map(Node::deferred_slot);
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
            const KIN: [usize; #count] = #kin;
            const CAN_STORE_EARLY: bool = #stores_early;
            const ALIGNED: ::core::option::Option<usize> = #aligned;
            const DEFERRED: &'static [usize] = &#deferred;
            const INTERIOR: [u64; 2] = #interior;
        }
    }
}
