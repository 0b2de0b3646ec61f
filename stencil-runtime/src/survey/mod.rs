//! Sources and receivers between the cells of a grid, as kernels over point lists.

mod receivers;
mod sources;
mod weights;

pub use receivers::Receivers;
pub use sources::Sources;
pub use weights::Interpolation;
