//! The cells around a position, and their weights.

use std::array;
use std::f64::consts::PI;

use crate::element::Real;
use crate::error::Error;
use crate::field::{Grid, Points};
use crate::stencil;

/// The cells along one axis that the windowed sinc takes, and those on each side of a position.
#[stencil(helper)]
pub(super) const RUN: usize = 8;
const RADIUS: isize = RUN as isize / 2;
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
        let mut entries = Vec::new();
        for (number, position) in positions.iter().enumerate() {
            let cells = self.around(grid, position, number)?.cells();
            entries.extend(cells.map(|(cell, weight)| (cell, (weight, number))));
        }
        Points::new(grid, entries)
    }

    /// `number` is for the message.
    pub(super) fn around<const N: usize>(
        self,
        grid: &Grid<N>,
        position: &[f64; N],
        number: usize,
    ) -> Result<Around<N>, Error> {
        let (shape, periodic) = (grid.shape(), grid.periodic_axes());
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
        let along = |axis: usize| self.along(position[axis], shape[axis], periodic[axis]);
        let mut rows = vec![([0; N], 1.0)];
        for axis in 0..N - 1 {
            let along = along(axis);
            let step = |(row, weight): ([usize; N], f64)| {
                along.iter().map(move |&(index, own)| (moved(row, axis, index), weight * own))
            };
            rows = rows.into_iter().flat_map(step).collect();
        }
        Ok(Around { rows, columns: along(N - 1), len: shape[N - 1] })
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

/// The weights around one position: each is that of its row times that of its column.
pub(super) struct Around<const N: usize> {
    rows: Vec<([usize; N], f64)>,
    columns: Vec<(usize, f64)>,
    /// The length of a row.
    len: usize,
}

impl<const N: usize> Around<N> {
    pub fn cells<T: Real>(self) -> impl Iterator<Item = ([usize; N], T)> {
        self.rows.into_iter().flat_map(move |(row, weight)| {
            self.columns
                .clone()
                .into_iter()
                .map(move |(index, own)| (moved(row, N - 1, index), T::from_f64(weight * own)))
        })
    }

    /// The same weights, with zeros, in runs along the rows. Those have at least [`RUN`] cells.
    pub fn runs<T: Real>(self) -> impl Iterator<Item = ([usize; N], [T; RUN])> {
        let mut runs = Vec::<(usize, [f64; RUN])>::new();
        for (index, weight) in self.columns {
            match runs.last_mut() {
                Some((start, run)) if (*start..*start + RUN).contains(&index) => {
                    run[index - *start] = weight
                }
                _ => {
                    let start = index.min(self.len - RUN);
                    runs.push((
                        start,
                        array::from_fn(|place| if start + place == index { weight } else { 0.0 }),
                    ));
                }
            }
        }
        self.rows.into_iter().flat_map(move |(row, weight)| {
            runs.clone().into_iter().map(move |(start, run)| {
                (moved(row, N - 1, start), run.map(|own| T::from_f64(weight * own)))
            })
        })
    }
}

fn moved<const N: usize>(mut cell: [usize; N], axis: usize, index: usize) -> [usize; N] {
    cell[axis] = index;
    cell
}
