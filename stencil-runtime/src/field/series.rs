//! Outputs of a point list that keep a row from every call.

use ndarray::ArrayView2;

use crate::element::Element;

/// A number for each entry of a list, in a new row for each call.
///
/// It is handed rows for many calls at once, since tiles interleave their steps.
///
/// # Safety
/// The rows that it reserves hold valid numbers of one type, and stay where they are until it is
/// next called.
#[cfg_attr(not(feature = "checkpoint"), allow(dead_code))]
pub(crate) unsafe trait Rows {
    /// The length of its rows, if it has one yet.
    fn width(&self) -> Option<usize>;

    /// The start of the next `rows` rows of `width` numbers, with no gaps. `None` if there is not
    /// enough memory.
    fn reserve(&mut self, width: usize, rows: usize) -> Option<*mut u8>;

    /// Records that the first `rows` of those have been used.
    fn commit(&mut self, width: usize, rows: usize);

    /// What it remembers of its calls.
    fn kept(&mut self) -> Kept;

    /// Whether that could have this many numbers for each, with a list of so many `entries`.
    fn can_keep(&self, width: usize, entries: usize) -> bool;

    /// Makes room for that of other calls. `None` if there is not enough memory.
    fn keep(&mut self, calls: usize, width: usize) -> Option<()>;
}

/// `width` numbers for each call, with no gaps.
#[cfg_attr(not(feature = "checkpoint"), allow(dead_code))]
pub(crate) struct Kept {
    pub calls: usize,
    pub width: usize,
    pub first: *mut u8,
}

/// Makes `values` this long, with zeros at the end, and returns the address of number `first`.
pub(crate) fn resized<T: Element>(
    values: &mut Vec<T>,
    first: usize,
    len: usize,
) -> Option<*mut u8> {
    values.try_reserve(len.saturating_sub(values.len())).ok()?;
    values.resize(len, T::default());
    Some(values[first..].as_mut_ptr().cast())
}

/// What a kernel over a [`Points`](crate::Points) list puts out, from every call.
///
/// Pass it for a `&mut [T]`. Each call adds a row, which starts as zeros.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// #[stencil]
/// fn double(p: &Points<(), 1>, u: &mut Field<i32, 1>, seen: &mut [i32]) {
///     seen = u;
///     u *= 2;
/// }
///
/// let grid = Grid::new([9]);
/// let (mut u, mut seen) = (Field::from_fn(&grid, |[x]| x as i32)?, Series::new());
/// double::call(&Points::new(&grid, [([5], ()), ([1], ())])?, &mut u, &mut seen).steps(3).run()?;
/// assert_eq!(seen.view(), ndarray::arr2(&[[5, 1], [10, 2], [20, 4]]));
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Series<T> {
    values: Vec<T>,
    rows: usize,
    width: usize,
}

impl<T: Element> Series<T> {
    /// A series with no row.
    pub fn new() -> Self {
        Self::default()
    }

    /// The values, as `[call, entry]`.
    pub fn view(&self) -> ArrayView2<'_, T> {
        let values = &self.values[..self.rows * self.width];
        ArrayView2::from_shape([self.rows, self.width], values).expect("the rows are whole")
    }
}

// SAFETY: the rows hold `T`, and nothing else changes them.
unsafe impl<T: Element> Rows for Series<T> {
    fn width(&self) -> Option<usize> {
        (self.rows > 0).then_some(self.width)
    }

    fn reserve(&mut self, width: usize, rows: usize) -> Option<*mut u8> {
        let kept = self.rows * width;
        self.values.truncate(kept);
        resized(&mut self.values, kept, kept + rows * width)
    }

    fn commit(&mut self, width: usize, rows: usize) {
        (self.width, self.rows) = (width, self.rows + rows);
    }

    fn kept(&mut self) -> Kept {
        Kept { calls: self.rows, width: self.width, first: self.values.as_mut_ptr().cast() }
    }

    fn can_keep(&self, width: usize, entries: usize) -> bool {
        width == entries
    }

    fn keep(&mut self, calls: usize, width: usize) -> Option<()> {
        resized(&mut self.values, 0, calls.checked_mul(width)?)?;
        (self.rows, self.width) = (calls, width);
        Some(())
    }
}
