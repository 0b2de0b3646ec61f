//! Keeps the boxes of a task to the windows of one rank.

use crate::bounds::{Bounds, RANK};
use crate::plan::{Act, Clip, Windows};

/// As [`Windows`], but in the counts of the loops.
pub(super) struct Clipped {
    pub frame: Bounds,
    pub seams: [isize; RANK],
    first_step: usize,
    clips: Vec<Vec<Clip>>,
}

impl Clipped {
    pub fn new(act: &Act<'_>, windows: &Windows, first_step: usize) -> Self {
        let counted = |own: &Clip| Clip { bounds: act.counts_in(&own.bounds), ..*own };
        Self {
            frame: act.counts_in(&windows.frame),
            seams: act.order.map(|axis| windows.seams[axis]),
            first_step,
            clips: windows.clips.iter().map(|clips| clips.iter().map(counted).collect()).collect(),
        }
    }

    /// Visits what is to run of a box, which may lie beyond the seams.
    #[inline]
    pub fn for_each_part(&self, step: usize, counts: &Bounds, mut visit: impl FnMut(Clip)) {
        counts.for_each_wrapped(self.seams, &mut |counts| {
            let clips = self.clips[step - self.first_step].iter();
            let parts = clips.map(|own| Clip { bounds: own.bounds.intersection(counts), ..*own });
            parts.filter(|part| !part.bounds.is_empty()).for_each(&mut visit);
        });
    }
}
