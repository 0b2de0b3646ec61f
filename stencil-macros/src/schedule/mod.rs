//! Choices that change how a kernel is computed, and, without `fast_math`, never what.

mod block;
mod cost;
mod simplify;

pub use block::block;
pub use cost::cycles;
pub use simplify::simplify;
