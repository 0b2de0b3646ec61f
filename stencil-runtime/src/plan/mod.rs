//! What is to run, whatever runs it: checked arguments, covered points, and tiles in space and time.

mod act;
mod arguments;
mod coverage;
mod demand;
mod edges;
mod launch;
mod planner;
mod reach;
mod shapes;
mod share;
mod skew;
mod tiling;
mod writes;

pub use coverage::Selection;
pub use planner::Costs;

pub(crate) use act::{Act, Job};
pub(crate) use arguments::Arguments;
pub(crate) use coverage::Cover;
pub(crate) use demand::Demand;
pub(crate) use edges::evaluate;
pub(crate) use launch::{Cells, Launch, Request};
pub(crate) use planner::Work;
pub(crate) use reach::Supply;
pub(crate) use share::{Clip, Share, Windows};
pub(crate) use skew::{Barrier, Chain, Skew};
pub(crate) use tiling::{Course, Piece, Tiling, UNCUT, for_each_block};
pub(crate) use writes::Room;
