//! What is to run, whatever runs it: checked arguments, covered points, and tiles in space and time.

mod coverage;
mod demand;
mod edges;
mod launch;
mod plan;
mod reach;
mod tiling;

pub use coverage::Selection;
pub use plan::Costs;

pub(crate) use coverage::Cover;
pub(crate) use demand::Demand;
pub(crate) use edges::evaluate;
pub(crate) use launch::{Launch, Request};
pub(crate) use plan::Work;
pub(crate) use reach::Supply;
pub(crate) use tiling::{Tiling, UNCUT, for_each_block, for_each_index};
