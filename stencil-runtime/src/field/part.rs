//! What a rank has of a field whose grid is split.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::exchange::{Stock, fetch};
use super::raw::RawField;
use super::view::View;
use crate::bounds::Bounds;
use crate::error::Error;

/// Its own part is always up to date.
#[derive(Default)]
pub(super) struct Holding {
    ghosts: Mutex<Ghosts>,
    /// The same on all ranks. It has none until they have used it together.
    number: OnceLock<u64>,
}

#[derive(Default)]
struct Ghosts {
    boxes: Vec<Bounds>,
    /// If all ranks know that each has the whole field, their failures until then. A call that fails may
    /// have got further on some.
    are_all: Option<u64>,
}

impl Holding {
    fn ghosts(&self) -> MutexGuard<'_, Ghosts> {
        self.ghosts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RawField {
    /// The cells that follow from no others. With no interior, none does.
    pub fn stored(&self) -> Bounds {
        if self.interior().is_empty() { self.with_halo() } else { self.with_fixed_halo() }
    }

    /// Those of `cells` that are this rank's own.
    #[inline]
    pub fn own(&self, cells: &Bounds) -> Bounds {
        self.grid.partition().map_or(*cells, |all| all.part(self.grid.ranks.rank(), cells))
    }

    /// Disjoint boxes of the interior and the `Fixed` halo that are up to date on this rank.
    pub fn valid(&self) -> Vec<Bounds> {
        let ghosts =
            self.holding.as_ref().map(|own| own.ghosts().boxes.clone()).unwrap_or_default();
        [self.own(&self.stored())].into_iter().chain(ghosts).collect()
    }

    /// Records that just these boxes and its own part are up to date. Invariant 15 must hold.
    pub fn keep(&self, valid: &[Bounds], is_written: bool) {
        if let Some(holding) = &self.holding {
            let (own, mut ghosts) = (self.own(&self.stored()), holding.ghosts());
            ghosts.boxes = valid.iter().flat_map(|part| part.outside([&own])).collect();
            ghosts.are_all.take_if(|_| is_written);
        }
    }

    /// What tells it from other fields when ranks compare what they are doing.
    pub fn number(&self) -> Option<u64> {
        Some(*self.holding.as_ref()?.number.get_or_init(|| self.grid.ranks.next_number()))
    }

    /// Before the user changes it. A rank that did not would keep ghosts of the old values.
    ///
    /// # Panics
    /// Unless all ranks do this.
    pub fn begin_change(&mut self) {
        if let Some(number) = self.holding.as_ref().and_then(|own| own.number.get()) {
            let outcome = self.grid.ranks.together("changing a split field", number, |_| Ok(()));
            outcome.unwrap_or_else(|error| panic!("{error}"));
        }
        self.mark_stale();
    }

    /// Brings all its cells to each rank.
    ///
    /// # Panics
    /// Unless all ranks do this.
    #[inline]
    pub fn make_whole(&self) {
        let Some(holding) = self
            .holding
            .as_ref()
            .filter(|own| own.ghosts().are_all != Some(self.grid.ranks.failures()))
        else {
            return;
        };
        let outcome =
            self.grid.ranks.together("a view of a whole split field", self.number(), |session| {
                self.to_host(false);
                self.refresh();
                let mut stocks = [Stock::of_field(self)];
                let missing = [stocks[0].missing(&[stocks[0].cells])];
                // SAFETY: invariant 15.
                unsafe { fetch((session, ()), false, (&mut stocks, &missing), |_| ()) }?;
                self.keep(&stocks[0].valid, false);
                Ok(())
            });
        outcome.unwrap_or_else(|error| panic!("{error}"));
        holding.ghosts().are_all = Some(self.grid.ranks.failures());
    }

    /// Copies the interior to `target`, which one rank has.
    ///
    /// # Safety
    /// It has the field's shape, kind and components, and may be written.
    pub unsafe fn gather(&self, root: usize, target: Option<&View>) -> Result<(), Error> {
        self.grid.ranks.together("gathering a field", (root, self.number()), |session| {
            self.to_host(false);
            let (cells, own) = (self.interior(), self.own(&self.interior()));
            let (view, owners) = (target.unwrap_or(&self.view), self.grid.partition());
            let mut stocks = [Stock { view, field: None, cells, owners, valid: vec![own] }];
            let missing = [stocks[0].missing(target.map(|_| cells).as_slice())];
            // SAFETY: the caller's promise, and invariant 1. No one asks the root for anything.
            unsafe {
                target
                    .iter()
                    .filter(|_| !own.is_empty())
                    .for_each(|to| to.copy_from(&self.view, &own));
                fetch((session, ()), false, (&mut stocks, &missing), |_| ()).map(drop)
            }
        })
    }
}
