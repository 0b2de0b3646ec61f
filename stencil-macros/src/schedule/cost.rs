//! A rough count of a kernel's cycles, which decides how large a grid must be to share it out.

use crate::ir::{Kernel, Op};

/// The operations that call the maths library once for each lane.
const LIBRARY_CALLS: &str = "exp exp2 exp_m1 ln ln_1p log log2 log10 cbrt hypot powf powi sin cos \
                             tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh";

/// For one vector.
pub fn cycles(kernel: &Kernel) -> usize {
    let halves = kernel.graph.iter().map(|(_, node)| match node.op {
        Op::Literal(_) | Op::Uniform(_) | Op::Checked(_) => 0,
        Op::Apply(name) if LIBRARY_CALLS.split_whitespace().any(|call| call == name) => 400,
        Op::Plain => 400,
        Op::Apply("div" | "rem" | "recip" | "sqrt") => 24,
        _ => 1,
    });
    halves.sum::<usize>().div_ceil(2) + kernel.stores.len()
}
