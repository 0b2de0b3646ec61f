//! Runs a launch on this machine's cores.

mod batch;
mod chunk;
mod executor;
mod explain;
mod machine;
mod part;
mod scratch;
mod staging;
mod steps;
mod team;
mod walk;
mod worker;

pub use machine::Machine;

pub(crate) use explain::explain;
pub(crate) use steps::{Totals, run};
