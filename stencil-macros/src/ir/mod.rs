//! A kernel as a flat graph of per-point values, with literal offsets and no control flow.

mod graph;
mod types;

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenStream;

pub use graph::{Graph, Literal, Mark, Node, NodeId, Op};
pub use types::{TypeId, Types};

/// The most axes that a kernel can have. One with fewer uses the last ones, as the runtime does.
pub const RANK: usize = 4;

pub type Offset = [isize; RANK];

pub const HERE: Offset = [0; RANK];

/// A field, or one level of a time field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Level {
    /// The parameter's place among the field parameters.
    pub argument: usize,
    /// 1 for `t + 1`; always 0 for a plain field.
    pub time: isize,
}

pub struct Kernel {
    pub graph: Graph,
    pub types: Types,
    /// The last value that the body gives each field that it writes.
    pub stores: BTreeMap<Level, NodeId>,
    /// The texts of `assert!` and `dbg!`.
    pub texts: Vec<String>,
    /// Nodes that are computed for what they do, not for their value.
    pub effects: Vec<NodeId>,
    /// The number of uniform slots.
    pub uniforms: usize,
    /// The slots whose code might fail, and so runs only if a point takes its branch.
    pub deferred: BTreeSet<usize>,
    /// For messages: the first place where each field is read at an offset.
    pub offset_reads: BTreeMap<Level, TokenStream>,
}
