//! Computes the middle of a part while its ghosts are on their way.
//!
//! The middle shrinks as a tile's piece does, and so needs nothing from outside. The sides then grow
//! into the gaps, and the corners come last.

use std::array;

use super::Split;
use super::bands::Band;
use super::needs;
use super::windows::{self, Schedule};
use crate::bounds::{Bounds, RANK};
use crate::plan::Share;

const FAR: isize = isize::MAX / 4;

impl Split<'_> {
    /// The share of a band that needs nothing that is `missing`, if there is one; and the others in order.
    pub(super) fn shares(
        &self,
        band: &Band,
        windows: &Schedule,
        missing: &[Vec<Bounds>],
    ) -> (Option<Share>, Vec<Share>) {
        let share = |own: &Schedule| own.share(&self.calls, band, self.rank);
        let waits = !self.is_stepwise && missing.iter().any(|own| !own.is_empty());
        match waits.then(|| self.pieces(band, windows)).flatten() {
            Some(pieces) if self.is_at_hand(&pieces[0]) => {
                (Some(share(&pieces[0])), pieces[1..].iter().map(share).collect())
            }
            _ => (None, vec![share(windows)]),
        }
    }

    /// The middle first. `None` if it would be less than half of the part along some axis.
    fn pieces(&self, band: &Band, windows: &Schedule) -> Option<Vec<Schedule>> {
        let calls = &self.calls[band.calls.clone()];
        let (partition, act) =
            (calls[0].partition, calls.iter().flat_map(|call| &call.acts).next()?);
        let skew = self.chain(band.calls.clone())?.skew([1; RANK], band.steps.len() > 1);
        let (all, periods) = (Bounds::of_shape(partition.cells), act.launch.edges.periods);
        let (home, frame) = (
            partition.part(self.rank, &all),
            windows.iter().fold(Bounds::EMPTY, |hull, (_, own)| hull.hull(&own)),
        );
        let cut = Vec::from_iter((0..RANK).filter(|&axis| partition.parts[axis] > 1));
        let inset = |axis: usize, step: usize, lag: usize| {
            (skew.reach[axis] + skew.slope[axis] * step + lag) as isize
        };
        let is_roomy = |&axis: &usize| {
            4 * inset(axis, band.steps.len() - 1, skew.spread[axis]) < home.len(axis) as isize
                && (periods[axis] == 0
                    || frame.len(axis) + skew.margin(axis) <= periods[axis] as usize)
        };
        (act.seams() == periods && !act.is_strided() && cut.iter().all(is_roomy)).then_some(())?;

        // For each axis: the low side, the middle or the high side.
        let mut places = cut.iter().fold(vec![[1; RANK]], |places, &axis| {
            let sides = [(0, home.start[axis] > 0), (1, true), (2, home.end[axis] < all.end[axis])];
            let sides = sides.into_iter().filter(|&(_, is_there)| is_there || periods[axis] > 0);
            let with = |side| {
                places.iter().map(move |own| {
                    array::from_fn(|other| if other == axis { side } else { own[other] })
                })
            };
            sides.flat_map(|(side, _)| with(side)).collect()
        });
        places.sort_by_key(|place| place.iter().filter(|&&side| side != 1).count());
        let piece = |place: &[usize; RANK]| {
            let mut piece = windows.clone();
            for ([call, job, step], window) in windows.iter() {
                let before: usize =
                    self.calls[band.calls.start..call].iter().map(|own| own.acts.len()).sum();
                let own = cut.iter().fold(window, |own, &axis| {
                    let inset = inset(axis, step - band.steps.start, skew.lags[before + job][axis]);
                    let wraps = periods[axis] > 0;
                    let low =
                        if wraps || home.start[axis] > 0 { home.start[axis] + inset } else { -FAR };
                    let high = if wraps || home.end[axis] < all.end[axis] {
                        home.end[axis] - inset
                    } else {
                        FAR
                    };
                    let cuts = [-FAR, low, high, FAR];
                    own.intersection(&own.with(axis, cuts[place[axis]]..cuts[place[axis] + 1]))
                });
                piece.set(call, job, step, if own.is_empty() { Bounds::EMPTY } else { own });
            }
            piece
        };
        Some(places.iter().map(piece).collect())
    }

    /// Whether all that these windows read or write is up to date.
    fn is_at_hand(&self, windows: &Schedule) -> bool {
        windows.iter().all(|([call, job, step], window)| {
            let (call, mut is_at_hand) = (&self.calls[call], true);
            let (act, launch) = (&call.acts[job], call.batch.launch);
            let mut check = |memory, cells: Bounds| {
                let stock = self.stock_of(launch, memory, step);
                is_at_hand &= stock.is_none_or(|own| self.stocks[own].missing(&[cells]).is_empty());
            };
            self.for_each_read(call, act, step, &window, &mut check);
            for memory in needs::outputs(act) {
                let needs::Memory::Field(index) = memory else { continue };
                let lacks = launch.schedule.fields[index].lacks;
                windows::parts(act, &window)
                    .iter()
                    .for_each(|part| check(memory, part.without(lacks)));
            }
            is_at_hand
        })
    }
}
