//! Signals that are added to a field.

use ndarray::{Array2, ArrayRef2};

use super::Interpolation;
use crate::element::Real;
use crate::error::Error;
use crate::field::{Field, Grid, Kept, Points, Rows, resized};
use crate::kernel::{Argument, Lent, PerEntry};
use crate::{Call, Kernel, stencil};

/// Signals at positions between the cells of a grid.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// let grid = Grid::new([6]);
/// let signals = ndarray::arr2(&[[4.0, 1.0], [4.0, 0.0]]);
/// let mut sources = Sources::new(&grid, &[[3.25], [4.0]], Interpolation::Linear, &signals)?;
/// let mut u = Field::<f64, 1>::zeros(&grid)?;
/// sources.inject(&mut u).steps(2).run()?;
/// assert_eq!(u.view().to_vec(), [0.0, 0.0, 0.0, 6.0, 3.0, 0.0]);
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sources<T, const N: usize> {
    points: Points<T, N>,
    samples: Samples<T>,
}

/// Gives each entry the next sample of its source.
#[derive(Clone, Debug)]
struct Samples<T> {
    signals: Array2<T>,
    played: usize,
    owners: Vec<usize>,
    rows: Vec<T>,
}

impl<T: Real, const N: usize> Sources<T, N> {
    /// A source at each position, in units of cells. `signals` is indexed `[step, source]`.
    ///
    /// # Errors
    /// [`Error::SignalShape`] unless each source has a signal, and as for [`Interpolation::points`].
    pub fn new(
        grid: &Grid<N>,
        positions: &[[f64; N]],
        interpolation: Interpolation,
        signals: &ArrayRef2<T>,
    ) -> Result<Self, Error> {
        if signals.ncols() != positions.len() {
            return Err(Error::SignalShape {
                sources: positions.len(),
                signals: signals.dim().into(),
            });
        }
        let (mut cells, mut owners) = (Vec::new(), Vec::new());
        for (number, position) in positions.iter().enumerate() {
            cells.extend(interpolation.around(grid, position, number)?.cells());
            owners.resize(cells.len(), number);
        }
        let points = Points::new(grid, cells)?;
        let samples = Samples { signals: signals.to_owned(), played: 0, owners, rows: Vec::new() };
        Ok(Self { points, samples })
    }
}

macro_rules! ranks {
    ($($rank:tt)*) => {$(
        impl<T: Real> Sources<T, $rank> {
            /// A call that adds the next sample of each signal to `field`, or to its newest level.
            /// After its last sample a signal is zero.
            pub fn inject<'a>(&'a mut self, field: impl Argument<'a, &'a mut Field<T, $rank>>) -> Call<T, $rank, impl Kernel> {
                #[stencil]
                fn inject<T: Real>(sources: &Points<T, $rank>, sample: &mut [T], field: &mut Field<T, $rank>) {
                    field += sources * sample;
                }
                inject::call(&self.points, &mut self.samples, field)
            }
        }
    )*};
}

ranks!(1 2 3 4);

impl<T: Real> PerEntry<T> for Samples<T> {
    fn entries(&mut self) -> Lent<'_, T, 1, true> {
        Lent::rows(self)
    }
}

// SAFETY: the rows hold `T`, and nothing else changes them.
unsafe impl<T: Real> Rows for Samples<T> {
    fn width(&self) -> Option<usize> {
        Some(self.owners.len())
    }

    fn reserve(&mut self, width: usize, rows: usize) -> Option<*mut u8> {
        self.rows.clear();
        resized(&mut self.rows, 0, width * rows)?;
        let samples = (self.played..self.signals.nrows()).map(|step| self.signals.row(step));
        for (row, samples) in self.rows.chunks_mut(width.max(1)).zip(samples) {
            row.iter_mut().zip(&self.owners).for_each(|(value, &owner)| *value = samples[owner]);
        }
        Some(self.rows.as_mut_ptr().cast())
    }

    fn commit(&mut self, _: usize, rows: usize) {
        self.played += rows;
    }

    fn kept(&mut self) -> Kept {
        Kept { calls: self.played, width: 0, first: self.rows.as_mut_ptr().cast() }
    }

    fn can_keep(&self, width: usize, _: usize) -> bool {
        width == 0
    }

    fn keep(&mut self, calls: usize, _: usize) -> Option<()> {
        self.played = calls;
        Some(())
    }
}
