//! Words that go from rank to rank, in memory that is used again: fresh pages would cost more than the copy.

use std::mem;
use std::sync::{Mutex, PoisonError};

/// What is kept between exchanges, in words.
const MOST_KEPT: usize = 16 << 20;
const SHORTEST_KEPT: usize = 1 << 13;

static SPARE: Mutex<Vec<Vec<u64>>> = Mutex::new(Vec::new());

/// For, or from, a rank.
pub(crate) struct Letter {
    pub rank: usize,
    pub words: Vec<u64>,
}

impl Letter {
    /// Its words are whatever an earlier one left.
    pub fn with_room(rank: usize, len: usize) -> Self {
        let mut spare = SPARE.lock().unwrap_or_else(PoisonError::into_inner);
        let fits =
            (0..spare.len()).filter(|&own| len >= SHORTEST_KEPT && spare[own].capacity() >= len);
        let best = fits.min_by_key(|&own| spare[own].capacity());
        let mut words = best.map(|own| spare.remove(own)).unwrap_or_default();
        words.resize(len, 0);
        Self { rank, words }
    }
}

impl Drop for Letter {
    fn drop(&mut self) {
        if (SHORTEST_KEPT..=MOST_KEPT).contains(&self.words.capacity()) {
            let mut spare = SPARE.lock().unwrap_or_else(PoisonError::into_inner);
            spare.push(mem::take(&mut self.words));
            while spare.iter().map(Vec::capacity).sum::<usize>() > MOST_KEPT {
                spare.remove(0);
            }
        }
    }
}
