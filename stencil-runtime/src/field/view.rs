//! Strided cells of any element type, and the one routine that copies them.

use std::array;

use ndarray::{ArrayRef, Dimension};

use crate::bounds::{Bounds, LAST, RANK, distance, padded};
use crate::element::{Element, Kind, Number, Primitive, Value, plus, times, with_kind};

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
    pub unsafe fn copy_from(&self, source: &Self, bounds: &Bounds) {
        let (target, source) = (self.starting_at(bounds.start), source.starting_at(bounds.start));
        // SAFETY: the caller's promise.
        unsafe { target.fill_from(&source, bounds.shape(), Map::SAME) }
    }

    /// Sets each cell below `shape` to `map` of the same cell of `source`, in all components.
    ///
    /// # Safety
    /// Both views have the same kind and components. Those cells of `source` may be read and those
    /// of `self` written, and they are either the very same cells or disjoint.
    pub unsafe fn fill_from(&self, source: &Self, shape: [usize; RANK], map: Map) {
        debug_assert_eq!(self.components, source.components);
        // The inner loop follows memory, but columns are not copied as rows of a few cells.
        let is_long = |&axis: &usize| shape[axis] > 4;
        let inner =
            (0..RANK).rev().filter(is_long).min_by_key(|&axis| self.strides[axis].unsigned_abs());
        let inner = inner.unwrap_or(LAST);
        let mut order: [usize; RANK] = array::from_fn(|axis| axis);
        order[inner..].rotate_left(1);
        let reorder = |view: &Self| Self { strides: order.map(|axis| view.strides[axis]), ..*view };
        let (to, from, shape) = (reorder(self), reorder(source), order.map(|axis| shape[axis]));
        let size = self.kind.size();
        // SAFETY: the caller's promise, and invariant 2.
        unsafe {
            if map == Map::SAME && [to.strides[LAST], from.strides[LAST]] == [size as isize; 2] {
                let bytes = shape[LAST] * size;
                return for_each_row(&to, &from, shape, |to, from| to.copy_from(from, bytes));
            }
            with_kind!(self.kind, T => if map == Map::SAME {
                copy::<T>(&to, &from, shape, |value| value)
            } else {
                copy::<T>(&to, &from, shape, |value| map.apply(value))
            })
        }
    }
}

/// # Safety
/// As for [`View::fill_from`], with `T` as the kind.
unsafe fn copy<T: Element>(to: &View, from: &View, shape: [usize; RANK], map: impl Fn(T) -> T) {
    let (to_stride, from_stride) = (to.strides[LAST], from.strides[LAST]);
    for_each_row(to, from, shape, |to, from| {
        for cell in 0..shape[LAST] as isize {
            // SAFETY: the caller's promise.
            unsafe {
                let value = from.offset(cell * from_stride).cast::<T>().read();
                to.offset(cell * to_stride).cast::<T>().write(map(value));
            }
        }
    });
}

#[inline(always)]
fn for_each_row(to: &View, from: &View, shape: [usize; RANK], visit: impl Fn(*mut u8, *mut u8)) {
    let [blocks, planes, rows, _] = shape.map(|len| len as isize);
    for q in 0..to.components {
        let (to, from) = (to.component(q), from.component(q));
        for block in 0..blocks {
            for plane in 0..planes {
                for index in (0..rows).map(|row| [block, plane, row, 0]) {
                    visit(to.address(index), from.address(index));
                }
            }
        }
    }
}
