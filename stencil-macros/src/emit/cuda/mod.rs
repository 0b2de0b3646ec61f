//! A kernel's `CudaCode`: each stage as CUDA C for one point. The runtime adds the types, which only
//! rustc knows, and the threads.

mod statement;

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use self::statement::Writer;
use super::body::type_name;
use super::{Compiled, array, option};
use crate::ir::{BufferId, Node, Op, TypeId};

/// One way in which a stage may fail.
#[derive(PartialEq)]
struct Check {
    stage: usize,
    /// The runtime's fault, and its text.
    fault: (&'static str, Option<usize>),
    /// For a division, which cannot fail if this turns out to be a float.
    divides: Option<TypeId>,
}

pub fn code(
    compiled: &Compiled<'_>,
    buffers: &[BufferId],
    types: &BTreeSet<TypeId>,
    runtime: &TokenStream,
) -> TokenStream {
    let (Compiled { kernel, analysis, .. }, mut checks) = (compiled, Vec::new());
    let nodes = |stage: usize| analysis.needs[stage].nodes.keys().map(|&id| &kernel.graph[id]);
    let bodies = array((0..kernel.stages.len()).map(|stage| {
        let text = Writer::new(compiled, buffers, stage, &mut checks).body();
        let is_straight = nodes(stage).all(is_straight);
        let defers = nodes(stage).any(|node| node.deferred_slot().is_some());
        quote!(__stencil::CudaBody { text: #text, is_straight: #is_straight, defers: #defers })
    }));
    let kind = |ty: TypeId| {
        let name = type_name(ty);
        quote!(__stencil::kind_of::<#name>())
    };
    let numbered = |(number, ty): (usize, TypeId)| {
        let kind = kind(ty);
        quote!((#number, #kind))
    };
    let checks = array(checks.iter().map(|Check { stage, fault: (name, text), divides }| {
        let (name, text) = (format_ident!("{name}"), text.iter().map(|&own| &kernel.texts[own]));
        let (fault, divides) =
            (quote!(#runtime::Fault::#name #((#text))*), option(divides.map(kind)));
        quote!(__stencil::Check { stage: #stage, fault: #fault, divides: #divides })
    }));
    // Both a table and a function are the second operand.
    let slots_of = |op: Op| {
        let own = (0..kernel.stages.len()).flat_map(nodes).filter(move |node| node.op == op);
        own.filter_map(|node| match kernel.graph[node.operands[1]].op {
            Op::Uniform(slot) => Some((slot, node.ty)),
            _ => None,
        })
    };
    let tables = array(BTreeSet::from_iter(slots_of(Op::Entry)).into_iter().map(numbered));
    let plain = option(slots_of(Op::Plain).find_map(|(slot, _)| kernel.plain.get(&slot)));
    let types = array(types.iter().map(|&ty| numbered((ty.0, ty))));
    quote! {
        &__stencil::CudaCode {
            bodies: &#bodies, types: &#types, checks: &#checks, tables: &#tables, plain: #plain,
        }
    }
}

/// Whether it takes a fixed time, and reads only at constant offsets.
fn is_straight(node: &Node) -> bool {
    node.deferred_slot().is_none()
        && !matches!(
            node.op,
            Op::Lookup(..) | Op::Scaled(..) | Op::Entry | Op::Loop(..) | Op::Show(_)
        )
}
