//! Drops what no store needs, and under `fast_math` fuses products and uses reciprocals.

use std::collections::HashMap;

use crate::ir::{Graph, Kernel, Node, NodeId, Op};

pub fn simplify(mut kernel: Kernel, fast_math: bool) -> Kernel {
    let deferred = kernel.deferred.clone();
    rewrite(&mut kernel, |graph, node, _| match node.op {
        Op::Mark(_) => Some(node.operands[0]),
        Op::Uniform(slot) if !deferred.contains(&slot) => Some(graph.add(node.op, &[], node.ty)),
        _ => None,
    });
    prune(&mut kernel);
    if fast_math {
        rewrite(&mut kernel, |graph, node, unshared| {
            fuse(graph, node, unshared).or_else(|| use_reciprocal(graph, node))
        });
        prune(&mut kernel);
    }
    kernel
}

fn prune(kernel: &mut Kernel) {
    rewrite(kernel, |_, _, _| None);
}

/// Builds the graph again from its stores. `replace` sees each node with its new operands, and
/// which of those have no other user.
fn rewrite(
    kernel: &mut Kernel,
    mut replace: impl FnMut(&mut Graph, &Node, &[bool]) -> Option<NodeId>,
) {
    let old = std::mem::take(&mut kernel.graph);
    let roots: Vec<&mut NodeId> = kernel.stores.values_mut().chain(&mut kernel.effects).collect();
    let live = old.reachable(roots.iter().map(|root| **root), |_| false);
    let mut users = vec![0_usize; old.len()];
    for used in
        live.iter().flat_map(|&id| &old[id].operands).chain(roots.iter().map(|root| &**root))
    {
        users[used.0] += 1;
    }
    let mut renamed = HashMap::new();
    for id in live {
        let Node { op, operands, ty } = &old[id];
        let unshared: Vec<bool> = operands.iter().map(|operand| users[operand.0] == 1).collect();
        let node = Node {
            op: *op,
            operands: operands.iter().map(|operand| renamed[operand]).collect(),
            ty: kernel.types.find(*ty),
        };
        let new = replace(&mut kernel.graph, &node, &unshared);
        renamed
            .insert(id, new.unwrap_or_else(|| kernel.graph.add(node.op, &node.operands, node.ty)));
    }
    roots.into_iter().for_each(|root| *root = renamed[root]);
}

/// `a * b + c`, in any order and with either sign, as one operation.
fn fuse(graph: &mut Graph, node: &Node, unshared: &[bool]) -> Option<NodeId> {
    let Op::Apply(name @ ("add" | "sub")) = node.op else { return None };
    let side = [1, 0]
        .into_iter()
        .find(|&side| unshared[side] && graph[node.operands[side]].op == Op::Apply("mul"))?;
    let factors = &graph[node.operands[side]].operands;
    let mut operands = [factors[0], factors[1], node.operands[1 - side]];
    if name == "sub" {
        let negated = &mut operands[if side == 1 { 0 } else { 2 }];
        *negated = graph.add(Op::Apply("neg"), &[*negated], node.ty);
    }
    Some(graph.add(Op::Apply("fast_mul_add"), &operands, node.ty))
}

/// The reciprocal of a uniform divisor moves out of the loop.
fn use_reciprocal(graph: &mut Graph, node: &Node) -> Option<NodeId> {
    let applies = node.op == Op::Apply("div")
        && matches!(graph[node.operands[1]].op, Op::Uniform(_) | Op::Literal(_));
    applies.then(|| graph.add(Op::Apply("fast_div"), &node.operands, node.ty))
}
