//! Traces that are read from a field.

use ndarray::ArrayView2;

use super::Interpolation;
use crate::element::Real;
use crate::error::Error;
use crate::field::{Field, Grid, Points, Rows, resized};
use crate::kernel::{Argument, Lent, PerEntry};
use crate::{Call, Kernel, stencil};

/// Positions between the cells of a grid, and what has been recorded there.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// let grid = Grid::new([4]);
/// let u = Field::from_fn(&grid, |[x]| 10.0 * x as f64)?;
/// let mut receivers = Receivers::new(&grid, &[[0.25], [3.0]], Interpolation::Linear)?;
/// receivers.record(&u).run()?;
/// assert_eq!(receivers.traces(), ndarray::arr2(&[[2.5, 30.0]]));
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Receivers<T, const N: usize> {
    points: Points<(T, usize), N>,
    traces: Traces<T>,
}

/// Adds up the terms of each receiver, in list order.
#[derive(Clone, Debug)]
struct Traces<T> {
    /// For each receiver, the number of its entries.
    counts: Vec<usize>,
    terms: Vec<T>,
    values: Vec<T>,
    rows: usize,
}

impl<T: Real, const N: usize> Receivers<T, N> {
    /// A receiver at each position, in units of cells.
    ///
    /// # Errors
    /// As for [`Interpolation::points`].
    pub fn new(
        grid: &Grid<N>,
        positions: &[[f64; N]],
        interpolation: Interpolation,
    ) -> Result<Self, Error> {
        let (points, mut counts) =
            (interpolation.points(grid, positions)?, vec![0; positions.len()]);
        points.owners().into_iter().for_each(|owner| counts[owner] += 1);
        Ok(Self {
            points,
            traces: Traces { counts, terms: Vec::new(), values: Vec::new(), rows: 0 },
        })
    }

    /// All that has been recorded, as `[step, receiver]`.
    pub fn traces(&self) -> ArrayView2<'_, T> {
        let Traces { counts, values, rows, .. } = &self.traces;
        ArrayView2::from_shape([*rows, counts.len()], values).expect("the rows are whole")
    }
}

macro_rules! ranks {
    ($($rank:tt)*) => {$(
        impl<T: Real> Receivers<T, $rank> {
            /// A call that adds to each trace the value of `field`, or of its newest level.
            pub fn record<'a>(&'a mut self, field: impl Argument<'a, &'a Field<T, $rank>>) -> Call<T, $rank, impl Kernel> {
                #[stencil]
                fn record<T: Real>(receivers: &Points<(T, usize), $rank>, field: &Field<T, $rank>, term: &mut [T]) {
                    term = receivers.0 * field;
                }
                record::call(&self.points, field, &mut self.traces)
            }
        }
    )*};
}

ranks!(1 2 3 4);

impl<T: Real> PerEntry<T> for Traces<T> {
    fn entries(&mut self) -> Lent<'_, T, 1, true> {
        Lent::rows(self)
    }
}

// SAFETY: the rows hold `T`, and nothing else changes them.
unsafe impl<T: Real> Rows for Traces<T> {
    fn width(&self) -> Option<usize> {
        None
    }

    fn reserve(&mut self, width: usize, rows: usize) -> Option<*mut u8> {
        self.values.try_reserve(rows * self.counts.len()).ok()?;
        resized(&mut self.terms, 0, width * rows)
    }

    fn commit(&mut self, _: usize, rows: usize) {
        let mut terms = &self.terms[..];
        for &count in (0..rows).flat_map(|_| &self.counts) {
            let own;
            (own, terms) = terms.split_at(count);
            self.values
                .push(own.iter().copied().reduce(|sum, term| sum + term).unwrap_or_default());
        }
        self.rows += rows;
    }
}
