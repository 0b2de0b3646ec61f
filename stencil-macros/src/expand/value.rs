//! What an expression comes to.

use proc_macro2::TokenStream;

use super::constant::Known;
use crate::ir::NodeId;

#[derive(Clone)]
pub(super) enum Value {
    /// Rust for the uniform code, valid until the next statement.
    Uniform(TokenStream, Known),
    Node(NodeId),
    /// An array or a tuple.
    Group(Vec<Value>),
}

impl Value {
    pub const UNIT: Self = Self::Group(Vec::new());

    /// Its nodes, in order.
    pub fn leaves(&self) -> Vec<NodeId> {
        match self {
            Self::Node(node) => vec![*node],
            Self::Group(values) => values.iter().flat_map(Self::leaves).collect(),
            Self::Uniform(..) => Vec::new(),
        }
    }

    /// The same shape with other nodes.
    pub fn refilled(&self, nodes: &mut impl Iterator<Item = NodeId>) -> Self {
        match self {
            Self::Group(values) => {
                Self::Group(values.iter().map(|own| own.refilled(nodes)).collect())
            }
            _ => nodes.next().map_or(Self::UNIT, Self::Node),
        }
    }

    /// Its shape, for a message.
    pub fn describe(&self) -> String {
        match self {
            Self::Group(values) if values.is_empty() => "`()`".into(),
            Self::Group(values) => format!("an array or tuple of {}", values.len()),
            _ => "a single value".into(),
        }
    }
}
