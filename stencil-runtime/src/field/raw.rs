//! A field of any element type and rank.

use std::array;
use std::sync::Once;

use super::RawGrid;
use super::boundary::{Boundary, Rules, unsuitable};
use super::halo::Images;
use super::layout::Layout;
use super::part::Holding;
use super::storage::Storage;
use super::view::View;
use crate::bounds::{Bounds, RANK};
use crate::element::{Kind, Number};
use crate::error::{ByteCount, Error, Side};

pub(crate) struct RawField {
    pub grid: RawGrid,
    pub view: View,
    // Boxed, because a time field moves its levels in each step.
    pub images: Box<Images>,
    pub rules: Box<Rules>,
    /// What is wrong with the boundaries. A call reports it, since setting one cannot fail.
    pub problem: Option<String>,
    /// Complete while the halo agrees with the interior.
    fresh: Once,
    pub(super) storage: Storage,
    /// If its grid is split.
    pub(super) holding: Option<Box<Holding>>,
    /// Of the storage and of the images.
    #[cfg(feature = "cuda")]
    pub(super) mirror: Box<crate::device::Mirror<2>>,
}

// SAFETY: invariant 3.
unsafe impl Sync for RawField {}

impl RawField {
    pub fn zeros(grid: RawGrid, kind: Kind, components: usize) -> Result<Self, Error> {
        grid.device.check()?;
        let refused = |bytes| Error::Allocation {
            shape: grid.shape[RANK - grid.rank..].to_vec(),
            halo: grid.halo[RANK - grid.rank..].to_vec(),
            bytes: ByteCount(bytes),
        };
        let layout = Layout::new(&grid, kind.size(), components).ok_or_else(|| refused(None))?;
        #[cfg(feature = "cuda")]
        let mirror = super::resident::reserve(grid.device, layout.size)?;
        let storage = match grid.partition() {
            Some(all) => Storage::sparse(
                layout.size,
                components,
                all.dense_bytes(grid.ranks.rank(), layout.plane),
            ),
            None => Storage::zeroed(layout.size),
        };
        let storage = storage.ok_or_else(|| refused(Some(layout.size)))?;
        let origin = storage.start().wrapping_add(layout.origin);
        let (strides, plane) =
            (layout.strides.map(|stride| stride as isize), layout.plane as isize);
        let rules =
            grid.periodic.map(|on| [if on { Boundary::Periodic } else { Boundary::Fixed }; 2]);
        Ok(Self {
            grid,
            view: View { origin, strides, kind, components, plane },
            images: Box::new(Images::new(grid.shape, grid.halo, &rules, kind)),
            rules: Box::new(rules),
            problem: None,
            fresh: Once::new(),
            storage,
            holding: grid.partition().map(|_| Box::default()),
            #[cfg(feature = "cuda")]
            mirror,
        })
    }

    /// A field with the same boundaries and the same cells outside `blank`, and zeros inside.
    fn copy_outside(&self, blank: &Bounds) -> Result<Self, Error> {
        let mut copy = Self::zeros(self.grid, self.view.kind, self.view.components)?;
        (copy.images, copy.rules) = (self.images.clone(), self.rules.clone());
        copy.problem.clone_from(&self.problem);
        copy.assign_outside(blank, self);
        Ok(copy)
    }

    pub fn try_clone(&self) -> Result<Self, Error> {
        self.copy_outside(&Bounds::of_shape([0; RANK]))
    }

    /// A field with the same boundaries and halo, and zeros in the interior.
    pub fn blank_copy(&self) -> Result<Self, Error> {
        self.copy_outside(&self.interior())
    }

    /// Copies from `source` all cells, of the interior and the halo, that are not in `kept`.
    fn assign_outside(&mut self, kept: &Bounds, source: &Self) {
        assert!(self.grid == source.grid && self.view.kind == source.view.kind);
        assert_eq!(self.view.components, source.view.components);
        source.to_host(false);
        source.refresh();
        self.begin_filling();
        // SAFETY: invariant 1 for both, which have one grid; the source's halo is fresh (3).
        let copy = |part| unsafe { self.view.copy_from(&source.view, &part) };
        self.own(&self.with_halo()).for_each_outside(kept, copy);
    }

    pub fn interior(&self) -> Bounds {
        Bounds::of_shape(self.grid.shape)
    }

    pub fn with_halo(&self) -> Bounds {
        self.with_halo_where(|_| true)
    }

    /// The cells that are no images of others.
    pub fn with_fixed_halo(&self) -> Bounds {
        self.with_halo_where(|rule| rule == Boundary::Fixed)
    }

    fn with_halo_where(&self, chosen: impl Fn(Boundary<Number>) -> bool) -> Bounds {
        let width = |axis: usize, side: usize| {
            if chosen(self.rules[axis][side]) { self.grid.halo[axis][side] as isize } else { 0 }
        };
        Bounds {
            start: array::from_fn(|axis| -width(axis, 0)),
            end: array::from_fn(|axis| self.grid.shape[axis] as isize + width(axis, 1)),
        }
    }

    /// Sets the boundary of one side, or of every side of the axes that are not periodic.
    pub fn set_boundary(&mut self, place: Option<(usize, Side)>, rule: Boundary<Number>) {
        let RawGrid { rank, shape, halo, periodic, .. } = self.grid;
        match place {
            Some((axis, side)) => {
                assert!(axis < rank, "a field of {rank} axes has no axis {axis}");
                self.rules[RANK - rank + axis][side as usize] = rule;
            }
            None => {
                for axis in (RANK - rank..RANK).filter(|&axis| !periodic[axis]) {
                    self.rules[axis] = [rule; 2];
                }
            }
        }
        self.problem = (0..rank).find_map(|axis| self.problem_along(axis));
        if self.problem.is_none() {
            *self.images = Images::new(shape, halo, &self.rules, self.view.kind);
        }
        self.mark_stale();
    }

    fn problem_along(&self, axis: usize) -> Option<String> {
        let padded = RANK - self.grid.rank + axis;
        self.rules[padded].into_iter().find_map(|rule| {
            match (self.grid.periodic[padded], rule == Boundary::Periodic) {
                (true, false) => Some(format!("has a boundary on axis {axis}, which is periodic")),
                (false, true) => Some(format!(
                    "has a `Periodic` boundary on axis {axis}; periodicity belongs to the grid, \
                     so use `Grid::periodic`"
                )),
                _ => unsuitable(rule, self.view.kind),
            }
        })
    }

    /// Before this thread writes cells all over it.
    pub fn begin_filling(&mut self) {
        // An empty axis has room for one cell, which nothing touches.
        if !self.interior().is_empty() {
            self.storage.distribute(self.view.components.max(1));
        }
        self.begin_change();
    }

    pub fn upload(&self) -> Result<(), Error> {
        #[cfg(feature = "cuda")]
        if let crate::device::Device::Cuda(ordinal) = self.grid.device {
            self.to_gpu(crate::device::Gpu::open(ordinal)?, false)?;
        }
        Ok(())
    }

    /// Without the feature, no GPU can have it.
    #[cfg(not(feature = "cuda"))]
    #[inline]
    pub fn to_host(&self, _is_written: bool) {}

    /// # Safety
    /// As with the feature.
    #[cfg(not(feature = "cuda"))]
    pub unsafe fn stage(
        &self,
        _: &Bounds,
        _changes: bool,
        work: impl FnOnce(),
    ) -> Result<(), Error> {
        work();
        Ok(())
    }

    /// Before the host changes it.
    pub fn mark_stale(&mut self) {
        self.to_host(true);
        self.keep(&[], true);
        self.fresh = Once::new();
    }

    /// Brings the halo up to date.
    pub fn refresh(&self) {
        // SAFETY: invariant 3.
        self.fresh.call_once(|| unsafe { self.write_images() });
    }

    /// # Safety
    /// No one else uses the halo, or writes the interior.
    pub unsafe fn write_images(&self) {
        // SAFETY: invariant 1, and the caller's promise.
        let spread = |cells: &Bounds| unsafe { self.images.spread(&self.view, cells) };
        match self.holding {
            Some(_) => self.valid().iter().filter(|own| !own.is_empty()).for_each(spread),
            None => spread(&self.with_fixed_halo()),
        }
    }
}
