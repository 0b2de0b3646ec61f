//! Turns comparisons of an index with something uniform into tests, at which loops are split.

use std::collections::HashMap;

use super::simplify::map_stage;
use crate::ir::{Edge, Kernel, Linear, Node, NodeId, Op, Test, TypeId};

/// The runtime has a bit for each. Further comparisons are made at each point.
const MOST_TESTS: usize = 64;

pub fn find_tests(kernel: &mut Kernel) {
    let forms = kernel.linear_forms();
    for index in 0..kernel.stages.len() {
        map_stage(kernel, index, |kernel, node, _| region(kernel, &forms, node));
    }
}

fn region(kernel: &mut Kernel, forms: &HashMap<NodeId, Linear>, node: &Node) -> Option<NodeId> {
    let Op::Apply(name @ ("eq" | "ne" | "lt" | "le" | "gt" | "ge")) = node.op else { return None };
    let difference = forms.get(&node.operands[0])?.plus(-1, forms.get(&node.operands[1])?)?;
    let [(&(axis, offset), &sign @ (-1 | 1))] = difference.indices.iter().collect::<Vec<_>>()[..]
    else {
        return None;
    };
    // The two sides are equal where the index is this.
    let level = Linear { edge: difference.edge, ..Linear::default() }.times(-sign)?.edge;
    let mut below = |more: i64| {
        let edge = Edge { constant: level.constant.checked_add(more)?, ..level.clone() };
        let test = Test { axis, offset, edge };
        let place = kernel.tests.iter().position(|known| *known == test).or_else(|| {
            (kernel.tests.len() < MOST_TESTS).then(|| kernel.tests.push(test))?;
            Some(kernel.tests.len() - 1)
        })?;
        Some(kernel.graph.add(Op::Test(place), &[], TypeId::BOOL))
    };
    let (test, holds) = match (name, sign) {
        ("lt", 1) | ("gt", -1) => (below(0)?, true),
        ("ge", 1) | ("le", -1) => (below(0)?, false),
        ("le", 1) | ("ge", -1) => (below(1)?, true),
        ("gt", 1) | ("lt", -1) => (below(1)?, false),
        _ => {
            let (before, up_to) = (below(0)?, below(1)?);
            let from = kernel.graph.add(Op::Apply("not"), &[before], TypeId::BOOL);
            (kernel.graph.add(Op::Apply("and"), &[from, up_to], TypeId::BOOL), name == "eq")
        }
    };
    Some(if holds { test } else { kernel.graph.add(Op::Apply("not"), &[test], TypeId::BOOL) })
}
