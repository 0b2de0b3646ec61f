//! What is to run, whatever runs it: checked arguments, covered points, and tiles in space and time.

mod coverage;
mod launch;
mod plan;
mod tiling;

pub use coverage::Selection;
pub use plan::Costs;

pub(crate) use coverage::Cover;
pub(crate) use launch::{Buffer, Launch, Request};
pub(crate) use plan::Work;
pub(crate) use tiling::{Tiling, UNCUT, for_each_index};
