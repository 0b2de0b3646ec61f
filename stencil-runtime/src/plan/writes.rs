//! Where the entries of a point list may write.

use std::{array, ptr};

use super::launch::Launch;
use crate::bounds::{Bounds, RANK, spread_out};
use crate::error::Error;
use crate::field::{Boundary, RawField};
use crate::kernel::schedule::{ANYWHERE, Axes, Write};

/// The cells of a field that a write may land in, by the kernel's axes.
pub(crate) struct Room<'a> {
    pub interior: Bounds,
    /// With the `Fixed` halo.
    pub cells: Bounds,
    pub wraps: Axes,
    /// Of a time field, all buffers: they share that halo.
    pub levels: &'a [RawField],
}

impl<'a> Room<'a> {
    /// The other levels that share the `Fixed` halo of `own`.
    pub fn sharers(&self, own: &RawField) -> impl Iterator<Item = &'a RawField> {
        self.levels.iter().filter(move |level| !ptr::eq(*level, own) && level.grid == own.grid)
    }
}

impl<'a> Launch<'a> {
    pub fn room(&self, field: usize) -> Room<'a> {
        let (own, lacks) = (self.newest(field), self.schedule.fields[field].lacks);
        let interior = Bounds::of_shape(*own.shape);
        let wraps = match (own.field, self.boundary) {
            (Some(field), _) => spread_out(field.grid.periodic, lacks, false),
            (None, Some(rules)) => {
                array::from_fn(|axis| rules[axis] == [Boundary::Periodic; 2] && !lacks[axis])
            }
            (None, None) => [false; RANK],
        };
        Room {
            interior: interior.spread_out(lacks),
            cells: own.field.map_or(interior, RawField::with_fixed_halo).spread_out(lacks),
            wraps: wraps.map(|wraps| wraps && !interior.is_empty()),
            levels: self.argument(field).levels().map_or(&[], |levels| levels.buffers()),
        }
    }

    pub fn may_write_halo(&self, write: &Write) -> bool {
        let cells =
            self.coverage.hull().widened(&write.reach.map(|by| [-(by as isize), by as isize]));
        let room = self.room(write.field);
        !room.interior.contains(&cells.intersection(&room.cells))
    }

    /// Checks the writes whose cells the list alone decides.
    pub(super) fn check_writes(&self) -> Result<(), Error> {
        let is_certain = |write: &&Write| write.taken.is_none() && !self.coverage.is_empty();
        for write in self.schedule.writes.iter().filter(is_certain) {
            let (room, cells) = (self.room(write.field), self.coverage.hull().moved(write.offset));
            for (own, axis) in self.info.fields[write.field]
                .axes
                .iter()
                .map(|axis| RANK - self.info.rank + axis)
                .enumerate()
            {
                let mut ends = [cells.start[axis], cells.end[axis] - 1].into_iter();
                if let Some(index) = ends.find(|index| !room.cells.range(axis).contains(index))
                    && write.indices[axis].is_none()
                    && !room.wraps[axis]
                {
                    let range = room.cells.range(axis);
                    let problem = format!(
                        "would be written at index {index} of axis {own}, but its interior and `Fixed` halo are {range:?} there"
                    );
                    return Err(self.refusal(write.field, problem));
                }
            }
        }
        Ok(())
    }

    /// A halo cell belongs to the nearest cell of the interior.
    pub(super) fn find_write_reach(&self) -> [usize; RANK] {
        let hull = self.coverage.hull();
        self.schedule.writes.iter().fold([0; RANK], |most, write| {
            let (room, lacks) = (self.room(write.field), self.schedule.fields[write.field].lacks);
            array::from_fn(|axis| {
                let (len, period) = (room.interior.end[axis], self.edges.periods[axis]);
                let beyond = (hull.end[axis] - len).max(0) as usize;
                let is_lost = lacks[axis] || (period > 0 && period != len);
                most[axis].max(if is_lost {
                    ANYWHERE
                } else {
                    (write.reach[axis] + beyond).min(ANYWHERE)
                })
            })
        })
    }

    /// The cells that may own a write.
    pub(super) fn owners(&self) -> Bounds {
        let interiors = self.schedule.writes.iter().map(|write| self.room(write.field).interior);
        let all = interiors.fold(Bounds::of_shape([1; RANK]), |hull, own| hull.hull(&own));
        let reach = self.write_reach;
        let is_whole = |axis: usize| {
            reach[axis] == ANYWHERE || (reach[axis] > 0 && self.edges.periods[axis] > 0)
        };
        let near = self
            .coverage
            .hull()
            .widened(&reach.map(|by| [-(by as isize), by as isize]))
            .intersection(&all);
        (0..RANK)
            .filter(|&axis| is_whole(axis))
            .fold(near, |near, axis| near.with(axis, all.range(axis)))
    }
}
