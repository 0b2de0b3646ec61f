//! Choices that change how a kernel is computed, and never what.

mod block;
mod passes;
mod sweeps;

pub use block::block;
pub use passes::Passes;
pub use sweeps::{Register, Registers, overwritten_by};
