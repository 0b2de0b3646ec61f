//! Fields in files. Each format is a cargo feature. On a split grid, each rank reads and writes its own
//! part of one file.

#![cfg_attr(
    not(all(feature = "checkpoint", feature = "image", feature = "npy", feature = "vtk")),
    allow(dead_code, reason = "each format uses only some of what they share")
)]

mod block;
#[cfg(feature = "checkpoint")]
pub(crate) mod checkpoint;
#[cfg(feature = "image")]
mod image;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "image")]
mod picture;
mod replace;
#[cfg(feature = "vtk")]
mod vtk;

use std::path::Path;

#[cfg(feature = "vtk")]
pub use self::vtk::{AnyField, VtkSeries};
#[cfg(feature = "image")]
pub use self::{
    image::save_image,
    picture::{Gif, Style},
};

#[cfg(feature = "checkpoint")]
pub(crate) use self::{
    block::Block,
    replace::{check_writable, remove_drafts},
};

use crate::error::Error;
use crate::field::Grid;

/// What is wrong with a file, without its name.
pub(crate) type Problem = Box<dyn std::error::Error>;

/// Runs `work`, and names the file in what it complains of.
pub(crate) fn with_file<R>(
    action: &'static str,
    path: &Path,
    work: impl FnOnce() -> Result<R, Problem>,
) -> Result<R, Error> {
    work().map_err(|problem| match problem.downcast::<Error>() {
        Ok(own) => *own,
        Err(problem) => Error::File { action, path: path.into(), problem: problem.to_string() },
    })
}

/// What the user makes of a grid of the shape that a file has.
fn grid_for<const N: usize>(
    shape: [usize; N],
    make: impl FnOnce(Grid<N>) -> Grid<N>,
) -> Result<Grid<N>, Problem> {
    match make(Grid::new(shape)) {
        grid if grid.shape() == shape => Ok(grid),
        grid => Err(format!("expected shape {:?}, found {shape:?}", grid.shape()).into()),
    }
}
