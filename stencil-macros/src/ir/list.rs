//! What a kernel over a point list does to fields.
//!
//! Its one stage changes no field. It leaves each write's value, and whatever else is known only
//! at run time, in buffers with a number for each entry. The runtime applies them afterwards.

use super::{BufferId, Offset, RANK};

/// Further than any offset.
pub const ANYWHERE: usize = 1 << 30;

/// How far from a point something lies, along each axis.
pub type Reach = [usize; RANK];

pub struct Write {
    /// The field's place among the field parameters.
    pub argument: usize,
    /// The runtime's operator that combines the old value with the new.
    pub operator: &'static str,
    pub value: BufferId,
    /// Whether an entry makes this write, unless all do.
    pub taken: Option<BufferId>,
    /// The buffers add to the constants, and stand for the entry's own index.
    pub component: (usize, Option<BufferId>),
    pub offset: Offset,
    pub indices: [Option<BufferId>; RANK],
    pub reach: Reach,
}
