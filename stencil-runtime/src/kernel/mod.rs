//! The seam between generated code and the runtime.
//!
//! A kernel is a [`KernelInfo`], a function that computes a step's uniforms into a [`Hoist`], and
//! a [`Pass`] that computes one vector of points. [`Code`] wraps the pass in loops over a box.

mod cursor;
mod hoist;
mod info;
mod loops;
mod operand;
mod tile;

pub use cursor::Cursor;
pub use hoist::{
    Axis, Hoist, confirm, holds, is_single, real, require_sync, retype, same, unknown,
};
pub use info::{Access, FieldInfo, KernelInfo};
pub use loops::{Code, Pass, widest};
pub use operand::{Argument, Input, Operand, Output};

pub(crate) use hoist::UniformCode;
pub(crate) use operand::Source;
pub(crate) use tile::{Step, Stream, Tile, Walk};
