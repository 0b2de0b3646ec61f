//! The seam between generated code and the runtime.
//!
//! A kernel is a [`KernelInfo`], a [`Schedule`](schedule::Schedule), a function that computes a
//! step's uniforms into a [`Hoist`], and for each stage a [`Body`] that computes one vector of
//! points. A [`Nest`] wraps a body in loops over a box.

mod argument;
mod at;
mod code;
mod columns;
mod cuda;
mod cursor;
mod entries;
mod frame;
mod from_array;
mod hoist;
mod info;
mod operand;
mod rows;
pub mod schedule;
mod tile;
mod typing;

pub use argument::{Argument, Handle, Key, Uniform, Variable};
pub use code::{Body, Code, Nest, kind_of, widest};
pub use cuda::{Check, CudaBody, CudaCode};
pub use cursor::Cursor;
pub use hoist::{Axis, Hoist};
pub use info::{Access, FieldInfo, KernelInfo};
pub use operand::{Input, Lent, Operand, Output, PerEntry};
pub use typing::{
    Integer, confirm, holds, integer, is_single, real, require_sync, retype, same, unknown,
};

pub(crate) use argument::Binding;
pub(crate) use frame::opaque;
pub(crate) use hoist::{Returns, Tables, UniformCode, Variables};
pub(crate) use operand::Source;
pub(crate) use tile::{Step, Stream, Tile, Walk};
