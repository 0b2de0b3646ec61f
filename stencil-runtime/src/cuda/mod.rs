//! Runs calls on an NVIDIA GPU.
//!
//! A call is planned as a few `__global__` functions (`plan.rs`, `patch.rs`), which are written around the
//! macro's bodies and compiled once (`source/`). Each step then queues them (`call.rs`) with their
//! threads (`geometry.rs`), their memory (`memory.rs`) and their `arguments.rs`.

mod arguments;
mod call;
mod explain;
mod geometry;
mod memory;
mod patch;
mod plan;
mod queue;
mod rim;
mod source;
mod status;
mod stint;
mod totals;

pub(crate) use explain::explain;
pub(crate) use stint::run;
