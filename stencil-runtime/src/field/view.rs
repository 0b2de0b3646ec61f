//! Strided cells of any element type, and the one routine that copies them.

use std::array;

use ndarray::{ArrayRef, Dimension};

use crate::bounds::{Bounds, LAST, RANK, distance, padded};
use crate::element::{Element, Kind, Number, Primitive, Value, plus, times, with_kind};

/// A row of no more cells than this is not worth a loop of its own.
const FEW: usize = 4;
/// The order of the loops for such rows.
const COLUMNS: [usize; RANK] = [0, 1, LAST, 2];

/// An address for every index. Whoever holds a view knows which indices are valid.
#[derive(Clone, Copy, Debug)]
pub(crate) struct View {
    /// The address of index 0, which need not be valid itself.
    pub origin: *mut u8,
    /// In bytes.
    pub strides: [isize; RANK],
    pub kind: Kind,
    /// How many elements each cell has: 1 for a plain field.
    pub components: usize,
    /// The bytes from one component to the next.
    pub plane: isize,
}

// SAFETY: a view is only an address; invariants 3, 4 and 7 govern each use of it.
unsafe impl Send for View {}
// SAFETY: as for `Send`.
unsafe impl Sync for View {}

/// How a copied value is changed: a halo cell as a function of the cell that it reflects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Map {
    /// `sign * value + shift`, leaving out what is not there so as to keep signed zeros.
    Linear {
        negate: bool,
        shift: Option<Number>,
    },
    Constant(Number),
}

impl Map {
    pub const SAME: Self = Self::Linear { negate: false, shift: None };

    #[inline]
    fn apply<T: Element>(self, value: T) -> T {
        match self {
            Self::Constant(constant) => constant.get(),
            Self::Linear { negate, shift } => {
                let value = if negate { times(value, -1) } else { value };
                shift.map_or(value, |shift| plus(value, shift.get()))
            }
        }
    }

    /// `self`, and then `outer`.
    pub fn then(self, outer: Self, kind: Kind) -> Self {
        let through = |n: Number| with_kind!(kind, T => Number::new(outer.apply(n.get::<T>())));
        match (self, outer) {
            (_, Self::Constant(_)) => outer,
            (Self::Constant(constant), _) => Self::Constant(through(constant)),
            (Self::Linear { negate, shift }, Self::Linear { negate: again, shift: last }) => {
                Self::Linear { negate: negate != again, shift: shift.map(through).or(last) }
            }
        }
    }
}

impl View {
    /// The view and shape of the first `rank` axes of `array`. The components lie along the next
    /// axis if there is one, and otherwise inside the array's elements.
    ///
    /// `first` is the array's own pointer, which the caller took for reading or for writing.
    pub fn of_array<A: Value, D: Dimension>(
        first: *const A,
        array: &ArrayRef<A, D>,
        rank: usize,
    ) -> (Self, [usize; RANK]) {
        let (shape, strides, kind) = (array.shape(), array.strides(), A::Scalar::KIND);
        // The stride of an axis with one point or none is arbitrary, and never used.
        let in_bytes = |stride: isize| stride.wrapping_mul(size_of::<A>() as isize);
        let (components, plane) = match shape.get(rank) {
            Some(&len) => (len, in_bytes(strides[rank])),
            None => (A::COMPONENTS, kind.size() as isize),
        };
        let (origin, strides) =
            (first.cast_mut().cast(), padded(&strides[..rank], 0).map(in_bytes));
        (Self { origin, strides, kind, components, plane }, padded(&shape[..rank], 1))
    }

    /// The view of component `q` alone.
    #[inline]
    pub fn component(&self, q: usize) -> Self {
        debug_assert!(q < self.components);
        let origin = self.origin.wrapping_offset((q as isize).wrapping_mul(self.plane));
        Self { origin, components: 1, ..*self }
    }

    /// The address of the first component.
    #[inline]
    pub fn address(&self, index: [isize; RANK]) -> *mut u8 {
        self.origin.wrapping_offset(distance(index, self.strides))
    }

    /// The view whose index 0 is this one's `index`.
    #[inline]
    pub fn starting_at(&self, index: [isize; RANK]) -> Self {
        Self { origin: self.address(index), ..*self }
    }

    /// Copies the cells in `bounds` from `source`.
    ///
    /// # Safety
    /// As for [`Self::fill_from`].
    #[inline]
    pub unsafe fn copy_from(&self, source: &Self, bounds: &Bounds) {
        let (target, source) = (self.starting_at(bounds.start), source.starting_at(bounds.start));
        // SAFETY: the caller's promise.
        unsafe { target.fill_from(&source, bounds.shape(), Map::SAME) }
    }

    /// The same, quicker for a box that is thin along the last axis.
    ///
    /// # Safety
    /// As for [`Self::fill_from`].
    #[inline(always)]
    pub unsafe fn copy_columns_from(&self, source: &Self, bounds: &Bounds) {
        let (target, source) = (self.starting_at(bounds.start), source.starting_at(bounds.start));
        // SAFETY: the caller's promise.
        unsafe { target.fill_in_order(&source, bounds.shape(), COLUMNS, Map::SAME) }
    }

    /// Sets each cell below `shape` to `map` of the same cell of `source`, in all components.
    ///
    /// # Safety
    /// Both views have the same kind and components. Those cells of `source` may be read and those
    /// of `self` written, and they are either the very same cells or disjoint.
    pub unsafe fn fill_from(&self, source: &Self, shape: [usize; RANK], map: Map) {
        debug_assert_eq!(self.components, source.components);
        let size = self.kind.size() as isize;
        let has_rows = self.strides[LAST] == size && source.strides[LAST] == size;
        // SAFETY: the caller's promise.
        unsafe {
            // The inner loop follows memory, but columns are not copied as rows of a few cells.
            if has_rows
                && shape[LAST] > FEW
                && matches!(map, Map::Linear { negate: false, shift: None })
            {
                let bytes = shape[LAST] * size as usize;
                for_each_row(self, source, shape, [0, 1, 2], |to, from| to.copy_from(from, bytes));
            } else if shape[LAST] <= FEW
                && (has_rows || shape[2] > FEW && self.strides[LAST] == size)
            {
                self.fill_in_order(source, shape, COLUMNS, map);
            } else {
                let is_long = |&axis: &usize| shape[axis] > FEW;
                let inner = (0..RANK)
                    .rev()
                    .filter(is_long)
                    .min_by_key(|&axis| self.strides[axis].unsigned_abs());
                let mut order: [usize; RANK] = array::from_fn(|axis| axis);
                order[inner.unwrap_or(LAST)..].rotate_left(1);
                self.fill_in_order(source, shape, order, map);
            }
        }
    }

    /// # Safety
    /// As for [`Self::fill_from`].
    #[inline(always)]
    unsafe fn fill_in_order(
        &self,
        source: &Self,
        shape: [usize; RANK],
        order: [usize; RANK],
        map: Map,
    ) {
        // SAFETY: the caller's promise, and invariant 2.
        unsafe {
            with_kind!(self.kind, T => match map {
                Map::Linear { negate: false, shift: None } => copy::<T>(self, source, shape, order, |value| value),
                _ => copy::<T>(self, source, shape, order, |value| map.apply(value)),
            })
        }
    }
}

/// # Safety
/// As for [`View::fill_from`], with `T` as the kind.
#[inline(always)]
unsafe fn copy<T: Element>(
    to: &View,
    from: &View,
    shape: [usize; RANK],
    [a, b, c, inner]: [usize; RANK],
    map: impl Fn(T) -> T,
) {
    let (to_stride, from_stride, len) =
        (to.strides[inner], from.strides[inner], shape[inner] as isize);
    for_each_row(to, from, shape, [a, b, c], |to, from| {
        for cell in 0..len {
            // SAFETY: the caller's promise.
            unsafe {
                let value = from.offset(cell * from_stride).cast::<T>().read();
                to.offset(cell * to_stride).cast::<T>().write(map(value));
            }
        }
    });
}

/// Visits the first cell of each row along the axis that is not among `outer`.
#[inline(always)]
fn for_each_row(
    to: &View,
    from: &View,
    shape: [usize; RANK],
    outer: [usize; 3],
    visit: impl Fn(*mut u8, *mut u8),
) {
    let [blocks, planes, rows] = outer.map(|axis| shape[axis] as isize);
    let address = |view: &View, q: isize, block: isize, plane: isize, row: isize| {
        let strides =
            [view.plane, view.strides[outer[0]], view.strides[outer[1]], view.strides[outer[2]]];
        view.origin.wrapping_offset(distance([q, block, plane, row], strides))
    };
    for q in 0..to.components as isize {
        for block in 0..blocks {
            for plane in 0..planes {
                for row in 0..rows {
                    visit(address(to, q, block, plane, row), address(from, q, block, plane, row));
                }
            }
        }
    }
}
