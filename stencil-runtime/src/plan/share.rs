//! What one rank computes between two exchanges.

use std::ops::Range;

use crate::bounds::{Bounds, RANK};

pub(crate) struct Share {
    pub steps: Range<usize>,
    /// By call, and then by job.
    pub windows: Vec<Vec<Windows>>,
}

/// Where one act runs, by index.
pub(crate) struct Windows {
    /// The box around those of all steps. It may reach across the seams.
    pub frame: Bounds,
    /// Along each axis, the period after which the frame's indices start again, or 0.
    pub seams: [isize; RANK],
    /// For each step, disjoint boxes.
    pub clips: Vec<Vec<Clip>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Clip {
    pub bounds: Bounds,
    /// If not, another rank computes these points too, and only that one adds them to reductions.
    pub is_own: bool,
}
