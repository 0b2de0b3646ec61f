//! A long body is handed to the optimiser in pieces. It joins them again once each is simplified,
//! which would take quadratic time for the whole.

use std::collections::{HashMap, HashSet};

use proc_macro2::TokenStream;
use quote::quote;

use super::{Body, value_name};
use crate::ir::{NodeId, Op};

/// In nodes.
const LONGEST_WHOLE: usize = 512;
const PIECE: usize = 64;

impl Body<'_> {
    /// Statements that give `roots` their values. `nodes` has the code of all that those need.
    pub(super) fn define(&self, nodes: &[(NodeId, TokenStream)], roots: &[NodeId]) -> TokenStream {
        if nodes.len() <= LONGEST_WHOLE {
            return lets(nodes);
        }
        let piece_of: HashMap<NodeId, usize> =
            nodes.iter().enumerate().map(|(place, &(id, _))| (id, place / PIECE)).collect();
        let mut handed_on = HashSet::<NodeId>::from_iter(roots.iter().copied());
        for user in self.flow.computed.keys() {
            let node = &self.kernel.graph[*user];
            let is_outside = |operand: &&NodeId| {
                piece_of.get(operand) != piece_of.get(user) || matches!(node.op, Op::Rolled(..))
            };
            handed_on.extend(node.operands.iter().filter(is_outside));
        }
        let piece = |nodes: &[(NodeId, TokenStream)]| {
            let names = nodes.iter().filter(|(id, _)| handed_on.contains(id));
            let (names, lets) = (Vec::from_iter(names.map(|&(id, _)| value_name(id))), lets(nodes));
            quote!(let (#(#names,)*) = __lanes.apart(#[inline(always)] || { #lets (#(#names,)*) });)
        };
        nodes.chunks(PIECE).flat_map(piece).collect()
    }
}

fn lets(nodes: &[(NodeId, TokenStream)]) -> TokenStream {
    nodes.iter().flat_map(|(_, statement)| statement.clone()).collect()
}
