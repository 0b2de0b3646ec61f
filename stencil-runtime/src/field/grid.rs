//! The shape, halo and periodicity that fields share.

use std::array;
use std::ops::Range;

use crate::bounds::{Bounds, RANK, padded, unpadded};
use crate::device::Device;
use crate::error::Error;
use crate::ranks::{Partition, Ranks};

/// The points of a simulation: a shape, the halo around it, and which axes wrap around.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// let grid = Grid::new([64, 128]).halo(1).halo([[2, 0], [0, 0]]).periodic([false, true]);
/// assert_eq!(grid.halo_widths(), [[2, 1], [1, 1]]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid<const N: usize>(pub(super) RawGrid);

impl<const N: usize> Grid<N> {
    /// A grid with no halo and no periodic axis. The last axis is the contiguous one.
    pub fn new(shape: [usize; N]) -> Self {
        const { assert!(1 <= N && N <= RANK, "a grid has 1 to 4 axes") };
        Self(RawGrid::new(N, padded(&shape, 1))).split(Ranks::usual())
    }

    /// Widens the halo to at least `widths`: one number, one for each axis, or `[low, high]` for
    /// each axis, as in a kernel's `HALO`.
    #[must_use]
    pub fn halo(mut self, widths: impl HaloWidths<N>) -> Self {
        let wanted = padded(&widths.by_axis_and_side(), [0; 2]);
        for (own, wanted) in self.0.halo.as_flattened_mut().iter_mut().zip(wanted.as_flattened()) {
            *own = (*own).max(*wanted);
        }
        self
    }

    /// Says which axes wrap around.
    #[must_use]
    pub fn periodic(mut self, axes: [bool; N]) -> Self {
        let cells = self.0.cells();
        self.0.periodic = padded(&axes, false);
        self.with_cells(cells)
    }

    /// Puts its fields and point lists on a device. A call or a program that has one of them runs there.
    #[must_use]
    pub fn on(mut self, device: Device) -> Self {
        self.0.device = device;
        self
    }

    /// Gives each of `ranks` a box of its points. A field on it has memory only for this rank's
    /// [`part`](Self::part), and for the cells around it that calls need. Indices stay those of the whole.
    ///
    /// The boxes have the least surface, but rows are cut last.
    #[must_use]
    pub fn split(self, ranks: Ranks) -> Self {
        self.split_into(ranks, [0; N]).expect("any number of ranks has some split")
    }

    /// The same, with so many parts along each axis. Where that is 0, the runtime chooses.
    ///
    /// ```
    /// # use stencil_runtime::prelude::*;
    /// // Columns along the first axis stay whole, for a kernel that sweeps them.
    /// let grid = Grid::new([80, 512, 512]).split_into(Ranks::world()?, [1, 0, 0])?;
    /// assert_eq!(grid.part()[0], 0..80);
    /// # Ok::<(), stencil_runtime::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Ranks`] if that cannot make one part for each rank.
    pub fn split_into(mut self, ranks: Ranks, parts: [usize; N]) -> Result<Self, Error> {
        let size = ranks.size();
        let chosen = match size == 1 && parts == [0; N] {
            true => Some([1; RANK]),
            false => {
                Partition::choose(size, self.0.cells(), padded(&parts, 1)).map(|own| own.parts)
            }
        };
        self.0.ranks = ranks;
        self.0.parts = chosen.ok_or_else(|| Error::Ranks {
            problem: format!(
                "{parts:?} parts along the axes cannot make one for each of {size} rank(s)"
            ),
        })?;
        Ok(self)
    }

    /// The grid of this one's faces along `axis`. Face `i` lies below cell `i`, so there is one
    /// face more than there are cells, unless the axis is periodic.
    ///
    /// ```
    /// # use stencil_runtime::prelude::*;
    /// let cells = Grid::new([4, 6]).periodic([true, false]);
    /// assert_eq!(cells.staggered(1).shape(), [4, 7]);
    /// assert_eq!(cells.staggered(0).shape(), [4, 6]);
    /// ```
    ///
    /// # Panics
    /// If `axis` is not below `N`.
    #[must_use]
    pub fn staggered(mut self, axis: usize) -> Self {
        assert!(axis < N, "a grid of {N} axes has no axis {axis}");
        let cells = self.0.cells();
        self.0.staggered[RANK - N + axis] = true;
        self.with_cells(cells)
    }

    /// The grid with half as many cells along each axis, rounded down, and all else the same. An
    /// axis of one cell keeps it.
    #[must_use]
    pub fn coarsened(self) -> Self {
        self.with_cells(self.0.cells().map(|len| (len / 2).max(len.min(1))))
    }

    fn with_cells(mut self, cells: [usize; RANK]) -> Self {
        self.0.shape = array::from_fn(|axis| cells[axis].saturating_add(self.0.extra(axis)));
        self
    }

    /// The number of points along each axis, without the halo.
    pub fn shape(&self) -> [usize; N] {
        unpadded(self.0.shape)
    }

    /// The width of the halo, as `[axis][low, high]`.
    pub fn halo_widths(&self) -> [[usize; 2]; N] {
        unpadded(self.0.halo)
    }

    /// Which axes wrap around.
    pub fn periodic_axes(&self) -> [bool; N] {
        unpadded(self.0.periodic)
    }

    /// The ranks that share it.
    pub fn ranks(&self) -> Ranks {
        self.0.ranks
    }

    /// The indices that this rank has along each axis: all of them, unless the grid is split.
    pub fn part(&self) -> [Range<usize>; N] {
        let all = Bounds::of_shape(self.0.shape);
        let own = self.0.partition().map_or(all, |parts| parts.part(self.0.ranks.rank(), &all));
        array::from_fn(|axis| {
            own.start[RANK - N + axis] as usize..own.end[RANK - N + axis] as usize
        })
    }

    /// Where its fields live.
    pub fn device(&self) -> Device {
        self.0.device
    }
}

/// The ways to give a halo's widths to [`Grid::halo`].
pub trait HaloWidths<const N: usize> {
    /// The widths as `[axis][low, high]`.
    fn by_axis_and_side(self) -> [[usize; 2]; N];
}

impl<const N: usize> HaloWidths<N> for usize {
    fn by_axis_and_side(self) -> [[usize; 2]; N] {
        [[self; 2]; N]
    }
}

impl<const N: usize> HaloWidths<N> for [usize; N] {
    fn by_axis_and_side(self) -> [[usize; 2]; N] {
        self.map(|width| [width; 2])
    }
}

impl<const N: usize> HaloWidths<N> for [[usize; 2]; N] {
    fn by_axis_and_side(self) -> [[usize; 2]; N] {
        self
    }
}

/// A grid of any rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RawGrid {
    pub rank: usize,
    pub shape: [usize; RANK],
    pub halo: [[usize; 2]; RANK],
    pub periodic: [bool; RANK],
    pub staggered: [bool; RANK],
    /// The cells of the grid that this was made from, before any coarsening.
    pub finest: [usize; RANK],
    pub device: Device,
    pub ranks: Ranks,
    pub parts: [usize; RANK],
}

impl RawGrid {
    pub fn new(rank: usize, shape: [usize; RANK]) -> Self {
        let (halo, periodic, staggered) = ([[0; 2]; RANK], [false; RANK], [false; RANK]);
        let (device, ranks, parts) = (Device::Cpu, Ranks::ONE, [1; RANK]);
        Self { rank, shape, halo, periodic, staggered, finest: shape, device, ranks, parts }
    }

    /// `None` unless it is split.
    #[inline]
    pub fn partition(&self) -> Option<Partition> {
        (self.ranks != Ranks::ONE).then(|| Partition { parts: self.parts, cells: self.cells() })
    }

    /// The face beyond the last cell, if there is one.
    #[inline]
    fn extra(&self, axis: usize) -> usize {
        usize::from(self.staggered[axis] && !self.periodic[axis])
    }

    #[inline]
    pub fn cells(&self) -> [usize; RANK] {
        array::from_fn(|axis| self.shape[axis] - self.extra(axis))
    }
}
