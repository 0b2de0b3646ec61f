//! From what the body means to stages that can run as they stand. Without `fast_math`, none of
//! this changes a result.

mod colours;
mod columns;
mod fusion;
mod regions;
mod rolling;
mod simplify;
mod snapshots;

pub use columns::sweep_apart;

use crate::ir::{Kernel, MOST_NODES};
use crate::syntax::{Errors, Signature, error_at};

pub fn lower(mut kernel: Kernel, signature: &Signature, errors: &mut Errors) -> Kernel {
    if errors.is_empty() {
        simplify::drop_marks(&mut kernel);
        if fusion::fuse(&mut kernel).is_none() {
            errors.push(error_at(
                &signature.name,
                format!(
                    "the kernel is too large: with what it computes again at offsets, it has over \
                     {MOST_NODES} operations; write loops and `plain` calls to a field first"
                ),
            ));
        }
    }
    // What is left of a faulty kernel only has to be described.
    if !errors.is_empty() {
        kernel.stages.clear();
    }
    simplify::drop_dead_stores(&mut kernel);
    // The entries of a list have no neighbours to overwrite, split from or share with.
    if !kernel.is_over_list {
        snapshots::keep_old_values(&mut kernel);
        regions::find_tests(&mut kernel);
    }
    if signature.options.fast_math {
        simplify::relax(&mut kernel);
    }
    if !kernel.is_over_list {
        rolling::roll(&mut kernel);
    }
    simplify::prune(&mut kernel);
    kernel
}
