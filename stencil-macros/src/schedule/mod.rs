//! Choices that change how a kernel is computed, and, without `fast_math`, never what.

mod block;
mod simplify;

pub use block::block;
pub use simplify::simplify;
