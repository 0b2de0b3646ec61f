//! The code that finds out which regions a vector of points is in.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

use super::Body;
use crate::analysis::{LONG, Needs, Region};
use crate::emit::{Compiled, option};
use crate::ir::Op;

impl Body<'_> {
    /// The outcome of a test far from all edges, unless that depends on a uniform.
    pub(super) fn interior(&self, test: usize) -> Option<bool> {
        self.kernel.tests[test].edge.at_length(LONG).map(|edge| LONG / 2 < edge)
    }

    pub(super) fn test(&self, test: usize) -> TokenStream {
        let interior = option(self.interior(test));
        quote!(__at.test(#test, #interior))
    }

    /// A `bool` for each region, which says whether these points are in it.
    pub(super) fn regions(&self) -> TokenStream {
        let regions = &self.compiled.analysis.regions;
        let forks = used_regions(self.compiled, self.needs).into_iter().filter_map(|region| {
            let fork = regions.fork(region)?;
            let (name, test, [fails, holds]) =
                (region_name(region), self.test(fork.test), fork.regions.map(region_name));
            Some(quote!(let #name = if #test { #holds } else { #fails };))
        });
        quote!(let (__in0, __in1) = (false, true); #(#forks)*)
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

pub(super) fn region_name(region: Region) -> Ident {
    format_ident!("__in{}", region.0)
}
