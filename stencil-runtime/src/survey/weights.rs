//! The cells around a position, and their weights.

use std::array;
use std::f64::consts::PI;

use crate::element::Real;
use crate::error::Error;
use crate::field::{Grid, Points};

/// The cells on each side of a position that the windowed sinc takes.
const RADIUS: isize = 4;
/// The Kaiser window's parameter for that radius and waves of four cells or more (Hicks 2002,
/// Geophysics 67, table 1).
const KAISER: f64 = 6.31;

/// How a position between cells is shared among them. A position on a cell takes only that cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// The two nearest cells along each axis.
    #[default]
    Linear,
    /// The eight nearest along each axis, by a sinc in a Kaiser window. For waves of four cells or
    /// more, its error along an axis is below 0.2%. Cells beyond an edge that does not wrap are
    /// left out.
    Sinc,
}

impl Interpolation {
    /// A list of the cells around each position, for a kernel of your own. An entry holds its
    /// weight, and the number of its position.
    ///
    /// A position is in units of cells: `[2.0, 0.5]` lies halfway between `[2, 0]` and `[2, 1]`.
    ///
    /// # Errors
    /// [`Error::PointOutside`] unless each coordinate is from 0 to the last index, or on a periodic
    /// axis to below the length.
    pub fn points<T: Real, const N: usize>(
        self,
        grid: &Grid<N>,
        positions: &[[f64; N]],
    ) -> Result<Points<(T, usize), N>, Error> {
        let (shape, periodic, mut entries) = (grid.shape(), grid.periodic_axes(), Vec::new());
        for (number, position) in positions.iter().enumerate() {
            let is_inside = |axis: usize| {
                let (at, len) = (position[axis], shape[axis] as f64);
                at >= 0.0 && if periodic[axis] { at < len } else { at <= len - 1.0 }
            };
            if !(0..N).all(is_inside) {
                return Err(Error::PointOutside {
                    entry: number,
                    position: format!("{position:?}"),
                    shape: shape.into(),
                });
            }
            let along: [_; N] =
                array::from_fn(|axis| self.along(position[axis], shape[axis], periodic[axis]));
            let mut cells = vec![([0; N], 1.0)];
            for (axis, along) in along.iter().enumerate() {
                let step = |(cell, weight): ([usize; N], f64)| {
                    along.iter().map(move |&(index, own)| {
                        (array::from_fn(|a| if a == axis { index } else { cell[a] }), weight * own)
                    })
                };
                cells = cells.into_iter().flat_map(step).collect();
            }
            entries.extend(
                cells.into_iter().map(|(cell, weight)| (cell, (T::from_f64(weight), number))),
            );
        }
        Points::new(grid, entries)
    }

    fn along(self, at: f64, len: usize, is_periodic: bool) -> Vec<(usize, f64)> {
        let (below, fraction) = (at as isize, at.fract());
        let weights = match self {
            _ if fraction == 0.0 => vec![(0, 1.0)],
            Self::Linear => vec![(0, 1.0 - fraction), (1, fraction)],
            Self::Sinc => (1 - RADIUS..=RADIUS)
                .map(|offset| (offset, windowed_sinc(offset as f64 - fraction)))
                .collect(),
        };
        let cell = |(offset, weight): (isize, f64)| {
            let index = if is_periodic {
                (below + offset).rem_euclid(len as isize)
            } else {
                below + offset
            };
            Some((usize::try_from(index).ok().filter(|&index| index < len)?, weight))
        };
        weights.into_iter().filter_map(cell).collect()
    }
}

fn windowed_sinc(distance: f64) -> f64 {
    let window =
        bessel_i0(KAISER * (1.0 - (distance / RADIUS as f64).powi(2)).sqrt()) / bessel_i0(KAISER);
    window * (PI * distance).sin() / (PI * distance)
}

/// By its power series, whose terms are below rounding by the 24th for arguments up to [`KAISER`].
fn bessel_i0(x: f64) -> f64 {
    (1..24).rev().fold(1.0, |rest, k| 1.0 + rest * (0.5 * x / f64::from(k)).powi(2))
}

impl<T, const N: usize> Points<(T, usize), N> {
    /// For each entry of a list from [`Interpolation::points`], the number of its position.
    pub(super) fn owners(&self) -> Vec<usize> {
        let mut owners = vec![0; self.len()];
        for (&place, data) in self.raw.places.iter().zip(self.raw.data.chunks(2)) {
            owners[place as usize] = bytemuck::cast_slice::<u64, usize>(&data[1..])[0];
        }
        owners
    }
}
