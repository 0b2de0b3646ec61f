//! Runs a launch on this machine's cores.

mod batch;
mod executor;
mod explain;
mod machine;
mod staging;
mod team;
mod walk;

pub use machine::Machine;

pub(crate) use executor::run;
pub(crate) use explain::explain;
