//! How many planes and rows to compute at once, so that they share loads in registers.

use crate::analysis::Needs;

/// Above these numbers of cycles, the rows of four and then of two copies of a kernel crowd the
/// registers and the first-level cache by more than they share. Planes lie further apart than rows.
const SMALL_FOR_PLANES: usize = 20;
const SMALL_FOR_ROWS: usize = 48;
const MEDIUM: usize = 96;

const PLANES: usize = 1;
const ROWS: usize = 2;

pub fn block(cycles: usize, needs: &Needs) -> [usize; 2] {
    let shares = |axis: usize| {
        needs.reads.values().any(|points| {
            points.iter().any(|&point| {
                let mut next = point;
                next[axis] += 1;
                points.contains(&next)
            })
        })
    };
    let copies = |small: usize| match cycles {
        _ if cycles <= small => 4,
        _ if cycles <= MEDIUM => 2,
        _ => 1,
    };
    // Sharing between planes comes first: their loads come from a slower cache than those of rows.
    match (shares(PLANES), shares(ROWS)) {
        (true, _) => [copies(SMALL_FOR_PLANES), 1],
        (false, true) => [1, copies(SMALL_FOR_ROWS)],
        (false, false) => [1, 1],
    }
}
