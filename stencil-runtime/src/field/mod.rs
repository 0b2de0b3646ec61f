//! Grids, and the fields that live on them.

mod boundary;
mod exchange;
mod grid;
mod halo;
mod layout;
mod part;
mod points;
mod raw;
#[cfg(feature = "cuda")]
mod resident;
mod series;
mod storage;
mod time;
mod typed;
mod view;

pub use boundary::Boundary;
pub use grid::{Grid, HaloWidths};
pub use points::{EntryData, Points};
pub use series::Series;
pub use time::TimeField;
pub use typed::Field;

pub(crate) use boundary::{Rules, unsuitable};
pub(crate) use exchange::{Stock, fetch};
pub(crate) use grid::RawGrid;
pub(crate) use halo::{Image, Images};
pub(crate) use layout::LINE;
pub(crate) use points::RawPoints;
pub(crate) use raw::RawField;
pub(crate) use series::{Kept, Rows, resized};
pub(crate) use storage::Storage;
pub(crate) use time::RawTimeField;
pub(crate) use view::{Map, View};
