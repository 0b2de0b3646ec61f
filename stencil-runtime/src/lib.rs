//! Write a grid update as a short function, and get vectorised, threaded, time-tiled loops with the
//! bits of the plain loop.
//!
//! ```
//! use stencil_runtime::prelude::*;
//!
//! #[stencil]
//! fn heat(u: &mut TimeField<f64, 2>, alpha: f64) {
//!     u[t + 1] = u + alpha * laplace::<2>(&u);
//! }
//!
//! let grid = Grid::new([64, 64]).halo(heat::HALO);
//! let mut u = TimeField::from_fn(&grid, 1, |[y, x]| f64::from(y == 32 && x == 32))?;
//! heat::call(&mut u, 0.25).steps(2).run()?;
//! assert_eq!(u.now().view()[[32, 32]], 0.25);
//! # Ok::<(), stencil_runtime::Error>(())
//! ```
//!
//! [`stencil`] describes kernels, [`Grid`], [`Field`] and [`TimeField`] hold the data, and [`Call`]
//! has the options of a run. A [`Program`] runs several calls a step, among them kernels over
//! [`Points`], [`Sources`] and [`Receivers`]. With the feature `cuda`, a grid can be on a GPU:
//! see [`Device`]. With `mpi`, it can be split over several machines: see [`Ranks`].

#![warn(missing_docs)]

// Sources and receivers are kernels, and generated code names this crate.
extern crate self as stencil_runtime;

mod batch;
mod bounds;
mod call;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
mod element;
mod error;
mod field;
#[cfg(any(feature = "checkpoint", feature = "image", feature = "npy", feature = "vtk"))]
mod files;
mod kernel;
mod plan;
mod program;
mod ranks;
mod reduce;
mod safety;
#[allow(missing_docs, reason = "operations have the names and meanings of Rust's own")]
mod simd;
mod split;
mod steps;
mod survey;
mod threads;

pub use call::{Call, Kernel};
pub use device::Device;
pub use element::{Element, Real, Value};
pub use error::{ByteCount, Error, Fault, Side};
pub use field::{Boundary, EntryData, Field, Grid, HaloWidths, Points, Series, TimeField};
#[cfg(feature = "vtk")]
pub use files::{AnyField, VtkSeries};
#[cfg(feature = "image")]
pub use files::{Gif, Style, save_image};
pub use kernel::{
    Access, Argument, FieldInfo, Handle, Input, KernelInfo, Output, PerEntry, Uniform, Variable,
};
pub use plan::Selection;
pub use program::{Borrowed, KernelProfile, Pause, Profile, Program, Report};
pub use ranks::{Ranks, Traffic};
pub use simd::InstructionSet;
pub use stencil_macros::stencil;
pub use survey::{Interpolation, Receivers, Sources};

#[doc(no_inline)]
pub use {ndarray, rayon};

#[cfg(feature = "image")]
#[doc(no_inline)]
pub use colorous;
#[cfg(feature = "mpi")]
#[doc(no_inline)]
pub use mpi;

/// What most programs need.
pub mod prelude {
    #[doc(no_inline)]
    pub use crate::{
        Boundary, Device, Field, Grid, Interpolation, Points, Program, Ranks, Real, Receivers,
        Series, Side, Sources, TimeField, ndarray, ndarray::Axis, ndarray::s, stencil,
    };
}

/// For generated code and this project's tests. It changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use num_traits::{Float, NumCast, One, Zero};
    pub use stencil_macros::resume;

    pub use crate::batch::Machine;
    pub use crate::call::{Bound, Unbuilt};
    pub use crate::kernel::{
        Axis, Body, Check, Code, CudaBody, CudaCode, Cursor, Hoist, Integer, Nest, Operand,
        confirm, holds, integer, is_single, kind_of, real, require_sync, retype, same, schedule,
        unknown, widest,
    };
    pub use crate::plan::Costs;
    pub use crate::reduce::Reducer;
    pub use crate::simd::{Elementary, Lanes, Methods};
}
