//! Nodes, each stored once, and each after its operands.

use std::collections::{BTreeSet, HashMap};
use std::ops::Index;

use super::{Level, Offset, TypeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub operands: Vec<NodeId>,
    pub ty: TypeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// What a field held when the call began.
    Load(Level, Offset),
    Literal(Literal),
    /// A slot that the uniform code fills. With an operand, it is needed only where that holds.
    Uniform(usize),
    /// The index along `axis` of the point `offset` further on.
    Index {
        axis: usize,
        offset: isize,
    },
    /// The runtime's operation of this name, at the type of the first operand.
    Apply(&'static str),
    /// A condition, and the values for true and for false.
    Select,
    /// `as`, from the operand's type to the node's.
    Cast,
    /// The first operand, and the runtime's fault of this name wherever the second holds.
    Checked(&'static str),
    /// Where the first operand holds, the function that the second points to, of the others.
    Plain,
    /// A fault with this text, wherever the operand holds.
    Assert(usize),
    /// Prints this text and the second operand, wherever the first holds.
    Show(usize),
    /// The operand, with a note on reading it at an offset. None is left after simplifying.
    Mark(Mark),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    /// Also a `bool`, and the low bits of a `u64`.
    Integer(i64),
    /// The bits of one decimal number at each precision. Floats are never folded or re-rounded.
    Float(u32, u64),
}

impl Literal {
    pub fn float(single: f32, double: f64) -> Self {
        Self::Float(single.to_bits(), double.to_bits())
    }
}

/// The numbers are those of branches, and these marks matter only until their branch ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    /// Whether this point takes the branch.
    Guard(usize),
    /// A `let` under a condition on field values.
    Declared(usize),
    /// An outer variable as only some points have changed it.
    Assigned(usize),
    /// A field after the kernel has written it.
    Stored,
}

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    known: HashMap<Node, NodeId>,
}

impl Graph {
    pub fn add(&mut self, op: Op, operands: &[NodeId], ty: TypeId) -> NodeId {
        *self.known.entry(Node { op, operands: operands.to_vec(), ty }).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            NodeId(self.nodes.len() - 1)
        })
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index), node))
    }

    /// `roots` and all that they need, operands first, not looking into nodes that are `opaque`.
    pub fn reachable(
        &self,
        roots: impl IntoIterator<Item = NodeId>,
        opaque: impl Fn(&Node) -> bool,
    ) -> BTreeSet<NodeId> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(roots));
        while let Some(id) = pending.pop() {
            if found.insert(id) && !opaque(&self[id]) {
                pending.extend(&self[id].operands);
            }
        }
        found
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}
