//! Whole numbers that are sums of indices, lengths and uniforms, with constant factors.

use std::collections::{BTreeMap, HashMap};

use super::{Kernel, Literal, NodeId, Op, RANK};

/// Such a number with no index in it.
#[derive(Clone, Default, PartialEq)]
pub struct Edge {
    pub constant: i64,
    pub lengths: [i64; RANK],
    pub slots: BTreeMap<usize, i64>,
}

impl Edge {
    pub fn constant(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub fn length(axis: usize, constant: i64) -> Self {
        Self {
            lengths: std::array::from_fn(|own| (own == axis).into()),
            ..Self::constant(constant)
        }
    }

    pub fn slot(slot: usize) -> Self {
        Self { slots: [(slot, 1)].into(), ..Self::default() }
    }

    /// Its value if every axis has length `len`, unless that depends on a uniform.
    pub fn at_length(&self, len: i128) -> Option<i128> {
        let factor: i128 = self.lengths.iter().map(|&factor| i128::from(factor)).sum();
        self.slots.is_empty().then_some(i128::from(self.constant) + factor * len)
    }
}

#[derive(Clone, Default)]
pub struct Linear {
    /// The factor of each index, by its axis and its offset.
    pub indices: BTreeMap<(usize, isize), i64>,
    pub edge: Edge,
}

impl Linear {
    /// `self + factor * other`, unless that overflows.
    pub fn plus(&self, factor: i64, other: &Self) -> Option<Self> {
        fn add(to: &mut i64, factor: i64, more: i64) -> Option<()> {
            *to = to.checked_add(factor.checked_mul(more)?)?;
            Some(())
        }
        let mut sum = self.clone();
        add(&mut sum.edge.constant, factor, other.edge.constant)?;
        for (to, &more) in sum.edge.lengths.iter_mut().zip(&other.edge.lengths) {
            add(to, factor, more)?;
        }
        for (&slot, &more) in &other.edge.slots {
            add(sum.edge.slots.entry(slot).or_default(), factor, more)?;
        }
        for (&index, &more) in &other.indices {
            add(sum.indices.entry(index).or_default(), factor, more)?;
        }
        sum.indices.retain(|_, factor| *factor != 0);
        // Long sums of uniforms are not what regions are made of, and would take quadratic time.
        (sum.edge.slots.len() <= 16).then_some(sum)
    }

    pub fn times(&self, factor: i64) -> Option<Self> {
        Self::default().plus(factor, self)
    }
}

impl Kernel {
    /// The nodes that are linear, if they are integers. Those with an index in them are `isize`.
    pub fn linear_forms(&self) -> HashMap<NodeId, Linear> {
        let mut forms = HashMap::new();
        for (id, node) in self.graph.iter() {
            let form = || {
                let operand =
                    |place: usize| -> Option<&Linear> { forms.get(&node.operands[place]) };
                let scaled = |place: usize| match self.graph[node.operands[place]].op {
                    Op::Literal(Literal::Integer(factor)) => operand(1 - place)?.times(factor),
                    _ => None,
                };
                let edge = match node.op {
                    Op::Index { axis, offset } => {
                        return Some(Linear {
                            indices: [((axis, offset), 1)].into(),
                            ..Linear::default()
                        });
                    }
                    Op::Apply("add") => return operand(0)?.plus(1, operand(1)?),
                    Op::Apply("sub") => return operand(0)?.plus(-1, operand(1)?),
                    Op::Apply("neg") => return operand(0)?.times(-1),
                    Op::Apply("mul") => return scaled(0).or_else(|| scaled(1)),
                    Op::Literal(Literal::Integer(constant)) => Edge::constant(constant),
                    Op::Uniform(slot) if let Some(edge) = self.lengths.get(&slot) => edge.clone(),
                    Op::Uniform(slot) if !self.deferred.contains(&slot) => Edge::slot(slot),
                    _ => return None,
                };
                Some(Linear { edge, ..Linear::default() })
            };
            if let Some(form) = form() {
                forms.insert(id, form);
            }
        }
        forms
    }
}
