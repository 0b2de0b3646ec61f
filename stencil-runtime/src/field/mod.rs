//! Grids, and the fields that live on them.

mod boundary;
mod grid;
mod halo;
mod layout;
mod raw;
mod storage;
mod time;
mod typed;
mod view;

pub use boundary::Boundary;
pub use grid::{Grid, HaloWidths};
pub use time::TimeField;
pub use typed::Field;

pub(crate) use boundary::{Rules, unsuitable};
pub(crate) use grid::RawGrid;
pub(crate) use halo::{Image, Images};
pub(crate) use layout::LINE;
pub(crate) use raw::RawField;
pub(crate) use storage::Storage;
pub(crate) use time::RawTimeField;
pub(crate) use view::{Map, View};
