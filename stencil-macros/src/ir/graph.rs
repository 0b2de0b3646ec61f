//! Nodes, each stored once, and each after its operands.

use std::collections::{BTreeSet, HashMap};
use std::ops::Index;

use super::{Axes, BufferId, Offset, Scale, Scales, TypeId, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub operands: Vec<NodeId>,
    pub ty: TypeId,
}

impl Node {
    /// The slot of a uniform that is computed only if some point needs it.
    pub fn deferred_slot(&self) -> Option<usize> {
        match self.op {
            Op::Uniform(slot) if !self.operands.is_empty() => Some(slot),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Load(Version, Offset),
    /// Where the first operand holds, a load whose indices along some axes are the other operands.
    /// The text names the field.
    Lookup(Version, Offset, Axes, usize),
    /// A load at the scaled index of the point at this offset.
    Scaled(Version, Offset, Scales),
    /// Where the first operand holds, the entry of the table at the second, whose index is the third.
    Entry,
    /// The operand, which the text names, at another point. None is left after fusing.
    Shift(Offset, usize),
    /// The first operand, which is also what the second was at the point before this in its row.
    /// Those with one number are the same value at their offsets.
    Rolled(usize, Offset),
    /// Whether one of the kernel's tests holds.
    Test(usize),
    /// A loop, by its number and that of its variables. The operands are their first values, their
    /// next values, and the body's effects. The first variable says whether a point goes on.
    Loop(usize, usize),
    /// In the loop with this number, one of its variables.
    Variable(usize, usize),
    /// The last value of a variable of the operand, which is a loop.
    Outcome(usize),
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
    /// The first operand, and a bad index into what the text names wherever the second holds.
    Indexed(usize),
    /// Where the first operand holds, the function that the second points to, of the others.
    Plain,
    /// A fault with this text, wherever the operand holds.
    Assert(usize),
    /// Prints this text and the second operand, wherever the first holds.
    Show(usize),
    /// The operand, with a note on reading it at an offset. None is left after simplifying.
    Mark(Mark),
}

impl Op {
    /// What it reads, at which offset, and along which axes at another index.
    pub fn access(self) -> Option<(Version, Offset, Axes)> {
        match self {
            Self::Load(version, offset) => Some((version, offset, super::NO_AXES)),
            Self::Lookup(version, offset, anywhere, _) => Some((version, offset, anywhere)),
            Self::Scaled(version, offset, scales) => {
                Some((version, offset, scales.map(|scale| scale != Scale::SAME)))
            }
            _ => None,
        }
    }

    /// The same access to another version, at another offset.
    pub fn redirected(self, version: Version, offset: Offset) -> Self {
        match self {
            Self::Lookup(_, _, anywhere, name) => {
                Self::Lookup(version, super::without(offset, anywhere), anywhere, name)
            }
            Self::Scaled(_, _, scales) => Self::Scaled(version, offset, scales),
            _ => Self::Load(version, offset),
        }
    }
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

/// The numbers are those of branches, and those marks matter only until their branch ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    /// Whether this point takes the branch.
    Guard(usize),
    /// A `let` under a condition on field values.
    Declared(usize),
    /// An outer variable as only some points have changed it. If it had a value before, further
    /// operands say which points those are, and give that value.
    Assigned(usize),
    /// A field after the kernel has written it. The second operand is right at all points, also at
    /// those that are not in this branch.
    Stored(BufferId),
    /// A field that a run-time loop may be changing.
    Looped(BufferId),
    /// A buffer that the current sweep may be changing.
    Swept(BufferId),
    /// The same, at another level.
    Neighbour(BufferId),
    /// A `let` in a sweep.
    Named,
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

    /// `roots` and all that they need, operands first.
    pub fn needed(&self, roots: impl IntoIterator<Item = NodeId>) -> BTreeSet<NodeId> {
        self.reachable(roots, |_| false)
    }

    /// `roots` and all that they need, operands first, not looking into nodes that are `opaque`.
    pub fn reachable(
        &self,
        roots: impl IntoIterator<Item = NodeId>,
        opaque: impl Fn(&Node) -> bool,
    ) -> BTreeSet<NodeId> {
        self.through(roots, |node, _| !opaque(node))
    }

    /// `roots` and what they need through the operands, given by their place, that are `followed`.
    pub fn through(
        &self,
        roots: impl IntoIterator<Item = NodeId>,
        followed: impl Fn(&Node, usize) -> bool,
    ) -> BTreeSet<NodeId> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(roots));
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                let operands = self[id].operands.iter().enumerate();
                pending.extend(
                    operands.filter(|(place, _)| followed(&self[id], *place)).map(|(_, id)| id),
                );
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
