//! Indices at another resolution.

use super::RANK;

/// The index `(times * x + plus) / over`, rounded down. `times` is not 0, and `over` is positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scale {
    pub times: isize,
    pub plus: isize,
    pub over: isize,
}

pub type Scales = [Scale; RANK];

pub const UNSCALED: Scales = [Scale::SAME; RANK];

impl Scale {
    pub const SAME: Self = Self { times: 1, plus: 0, over: 1 };

    pub fn changes_resolution(self) -> bool {
        (self.times, self.over) != (1, 1)
    }

    pub fn of(self, index: i128) -> i128 {
        (self.times as i128 * index + self.plus as i128).div_euclid(self.over as i128)
    }

    /// The index that lies `offset` cells further on in what is read.
    pub fn then(self, offset: isize) -> Self {
        Self { plus: self.plus + self.over * offset, ..self }
    }

    /// The same index as one with the least `plus`, at a point some offset further on. So
    /// `2 * x` and `2 * x + 2` are seen to be one value at two points.
    pub fn split(self) -> (Self, isize) {
        (Self { plus: self.plus.rem_euclid(self.times), ..self }, self.plus.div_euclid(self.times))
    }
}
