//! Where a body's outputs go to memory. Many of them would crowd the registers if all waited for the last.

use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::quote;

use super::{Body, is_live};
use crate::emit::place;
use crate::ir::{BufferId, NodeId, Op};

/// So many outputs can wait in registers.
const FEW: usize = 4;

impl Body<'_> {
    pub(super) fn store(&self, buffer: BufferId, value: TokenStream) -> TokenStream {
        let (port, ty) = (place(&self.ports, buffer), self.element(buffer));
        let in_field = self.in_field(buffer);
        let store = quote!(__at.store::<#ty>(#port, #value, #in_field););
        match self.flow.stored_only_for(buffer).map(is_live) {
            Some(live) => quote!(if #live { #store }),
            None => store,
        }
    }

    pub(super) fn can_store_early(&self) -> bool {
        self.stage.stores.len() > FEW && !self.sweeps() && !self.flow.computed.is_empty()
    }

    /// The same statements, with each output stored once it is there. A store may overwrite what is
    /// loaded, so only the arithmetic after the last load moves: to the first output that needs it.
    pub(super) fn with_early_stores(
        &self,
        mut statements: Vec<(NodeId, TokenStream)>,
    ) -> Vec<(NodeId, TokenStream)> {
        if !self.can_store_early() {
            return statements;
        }
        let (graph, stores) = (&self.kernel.graph, &self.stage.stores);
        let must_stay = |(id, _): &(NodeId, TokenStream)| match graph[*id].op {
            Op::Uniform(_) => graph[*id].deferred_slot().is_some(),
            Op::Apply(_) | Op::Cast | Op::Select | Op::Literal(_) | Op::Index { .. } => false,
            _ => true,
        };
        let fixed = statements.iter().rposition(must_stay).unwrap_or(0) + 1;
        let mut first_user = HashMap::new();
        for (output, &value) in stores.values().enumerate() {
            let mut pending = vec![value];
            while let Some(id) = pending.pop() {
                first_user.entry(id).or_insert_with(|| {
                    pending.extend(&graph[id].operands);
                    output
                });
            }
        }
        let turn = |(id, _): &(NodeId, TokenStream)| *first_user.get(id).unwrap_or(&stores.len());
        statements[fixed..].sort_by_key(turn);
        for (output, (&buffer, &value)) in stores.iter().enumerate() {
            let last = fixed - 1 + statements[fixed..].partition_point(|own| turn(own) <= output);
            let store = self.store(buffer, self.value(value));
            statements[last].1.extend(quote!(if __STORES { #store }));
        }
        statements
    }
}
