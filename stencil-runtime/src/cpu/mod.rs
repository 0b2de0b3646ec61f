//! Runs calls on this machine's cores.

mod bands;
mod chunk;
mod clipped;
mod copy;
mod executor;
mod explain;
mod lists;
mod part;
mod scratch;
mod staging;
mod stint;
mod swap;
mod tally;
mod walk;
mod worker;

pub(crate) use explain::explain;
pub(crate) use stint::run;
