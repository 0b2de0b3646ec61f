//! Traces that are read from a field.

use either::Either;
use ndarray::ArrayView2;

use super::Interpolation;
use super::weights::RUN;
use crate::call::{Operands, Parts};
use crate::element::Real;
use crate::error::Error;
use crate::field::{Field, Grid, Kept, Points, Rows, resized};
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
    /// An entry for each cell, or for each run of them along a row, which is several times faster.
    points: Either<Points<T, N>, Points<[T; RUN], N>>,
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
        let around =
            positions.iter().enumerate().map(|(number, at)| interpolation.around(grid, at, number));
        let (around, mut counts) =
            (around.collect::<Result<Vec<_>, _>>()?, vec![0; positions.len()]);
        let around = around.into_iter().zip(&mut counts);
        let points = if interpolation == Interpolation::Sinc && grid.shape()[N - 1] >= RUN {
            Either::Right(Points::new(
                grid,
                around.flat_map(|(own, count)| own.runs().inspect(move |_| *count += 1)),
            )?)
        } else {
            Either::Left(Points::new(
                grid,
                around.flat_map(|(own, count)| own.cells().inspect(move |_| *count += 1)),
            )?)
        };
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
    ($($rank:tt: [$($outer:ident)*] $last:ident),*) => {$(
        impl<T: Real> Receivers<T, $rank> {
            /// A call that adds to each trace the value of `field`, or of its newest level.
            pub fn record<'a>(&'a mut self, field: impl Argument<'a, &'a Field<T, $rank>>) -> Call<T, $rank, impl Kernel> {
                #[stencil]
                fn record<T: Real>(receivers: &Points<T, $rank>, field: &Field<T, $rank>, term: &mut [T]) {
                    term = receivers * field;
                }

                #[stencil(axes($($outer,)* $last), uses(super::weights::RUN))]
                fn record_sinc<T: Real>(receivers: &Points<[T; RUN], $rank>, field: &Field<T, $rank>, term: &mut [T]) {
                    let mut terms = receivers;
                    for cell in 0..RUN {
                        // A cell with no weight may hold anything.
                        let product = terms[cell] * field[$last + cell];
                        terms[cell] = if terms[cell] == 0.0 { 0.0 } else { product };
                    }
                    term = terms.iter().sum();
                }

                match &self.points {
                    Either::Left(cells) => record::call(cells, field, &mut self.traces).map(Either::Left),
                    Either::Right(runs) => record_sinc::call(runs, field, &mut self.traces).map(Either::Right),
                }
            }
        }
    )*};
}

ranks!(1: [] x, 2: [y] x, 3: [z y] x, 4: [w z y] x);

impl<A: Kernel, B: Kernel> Kernel for Either<A, B> {
    fn parts<'a>(&'a mut self, operands: &mut Operands<'a>) -> Parts<'a, ()> {
        either::for_both!(self, kernel => kernel.parts(operands))
    }
}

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

    fn kept(&mut self) -> Kept {
        Kept { calls: self.rows, width: self.counts.len(), first: self.values.as_mut_ptr().cast() }
    }

    fn can_keep(&self, width: usize, _: usize) -> bool {
        width == self.counts.len()
    }

    fn keep(&mut self, calls: usize, width: usize) -> Option<()> {
        resized(&mut self.values, 0, calls.checked_mul(width)?)?;
        self.rows = calls;
        Some(())
    }
}
