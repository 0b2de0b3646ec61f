//! Time steps in one buffer, for a field whose components only move: each is read at one offset, and
//! another at the opposite one, as in lattice Boltzmann (the "AA pattern" of Bailey and others, 2009).
//!
//! A point then owns the cells that it reads, and puts its results in them. So after every other
//! step a component lies in its partner's plane, moved by their offset, and after the next it is
//! back. That halves what a tile must keep in cache.

use std::array;

use crate::bounds::{Bounds, RANK};
use crate::field::{RawField, View};
use crate::kernel::Stream;
use crate::kernel::schedule::Home;
use crate::plan::Launch;

/// One time field of a call.
pub(super) struct Swap<'a> {
    pub name: &'static str,
    argument: usize,
    /// The steps of the batch that work this way. Their number is even.
    steps: usize,
    field: &'a RawField,
    /// The spare buffer, which keeps the `Fixed` halo meanwhile.
    spare: &'a RawField,
    /// For each component: where it is read, and its partner.
    moves: Vec<([isize; RANK], usize)>,
}

impl<'a> Swap<'a> {
    /// For a call that is alone in at least two steps.
    pub fn all(launch: &'a Launch<'a>, steps: usize) -> Vec<Self> {
        let (schedule, fields) = (launch.schedule, launch.info.fields);
        let applies =
            matches!(schedule.stages, [only] if only.sweeps.is_empty() && only.tests == 0);
        let next = (0..fields.len()).filter(|&index| applies && fields[index].level == Some(1));
        next.filter_map(|index| Self::new(launch, index, steps / 2 * 2)).collect()
    }

    fn new(launch: &'a Launch<'a>, next: usize, steps: usize) -> Option<Self> {
        let (schedule, fields) = (launch.schedule, launch.info.fields);
        let (argument, components) = (fields[next].argument, schedule.fields[next].components);
        let [field, spare] = launch.only_level_and_spare(next)?;
        let is_long =
            |axis: usize| field.grid.halo[axis].iter().all(|&width| width < field.grid.shape[axis]);
        let is_only_next = |own: &usize| {
            fields[*own].argument != argument || !fields[*own].access.writes() || *own == next
        };
        let applies = launch.targets.are_even()
            && schedule.fields[next].lacks == [false; RANK]
            && launch.written(next) == field.interior()
            && (0..RANK).all(is_long)
            && (0..fields.len()).all(|own| is_only_next(&own));

        let mut offsets = vec![None; components];
        for read in schedule.stages[0].reads {
            if let Home::Field { field, component } = schedule.buffers[read.buffer].home
                && fields[field].argument == argument
            {
                let (&[offset], [false, false, false, false]) = (read.points, read.anywhere) else {
                    return None;
                };
                (*offsets[component].get_or_insert(offset) == offset).then_some(())?;
            }
        }
        let offsets: Vec<_> = offsets.into_iter().map(Option::unwrap_or_default).collect();
        let offsets = &offsets;
        let at = |offset: [isize; RANK]| (0..components).filter(move |&own| offsets[own] == offset);
        let partner = |own: usize| {
            let place = at(offsets[own]).position(|other| other == own)?;
            Some((offsets[own], at(offsets[own].map(|by| -by)).nth(place)?))
        };
        let moves = (0..components).map(partner).collect::<Option<_>>()?;
        applies.then_some(Self { name: fields[next].name, argument, steps, field, spare, moves })
    }

    /// The component of `buffer` and the steps that its level is from the start, if it is swapped.
    fn locate(&self, launch: &Launch<'_>, buffer: usize, step: usize) -> Option<(usize, usize)> {
        let Home::Field { field, component } = launch.schedule.buffers[buffer].home else {
            return None;
        };
        let field = &launch.info.fields[field];
        (field.argument == self.argument && step < self.steps)
            .then(|| (component, step + usize::from(field.level == Some(1))))
    }

    /// Where a component is after some steps, and the cells that have memory there.
    fn view(&self, component: usize, steps: usize) -> (View, Bounds) {
        let (offset, plane) =
            if steps % 2 == 1 { self.moves[component] } else { ([0; RANK], component) };
        (
            self.field.view.component(plane).starting_at(offset.map(|by| -by)),
            self.field.with_halo().moved(offset),
        )
    }

    /// The bytes at each point that it saves.
    pub fn saved(&self) -> usize {
        self.moves.len() * self.field.view.kind.size()
    }

    pub fn home(&self, launch: &Launch<'_>, buffer: usize, step: usize) -> Option<Stream> {
        let (component, steps) = self.locate(launch, buffer, step)?;
        let (view, cells) = self.view(component, steps);
        Some(Stream::dense(view.origin, view.strides).limited_to(|| cells))
    }

    /// Gives the halo beside a box of a new level what the next step reads there, and after an even
    /// number of steps all that it has lost. False if `buffer` is not swapped in this step.
    ///
    /// # Safety
    /// Invariant 7 for that box. No point reads the cells of the old level that the halo of the new
    /// one lies in.
    pub unsafe fn settle(
        &self,
        launch: &Launch<'_>,
        buffer: usize,
        step: usize,
        bounds: &Bounds,
    ) -> bool {
        let Some((component, steps)) = self.locate(launch, buffer, step) else { return false };
        let (interior, offset) = (self.field.interior(), self.moves[component].0);
        let margins = array::from_fn(|axis| {
            let low = if bounds.start[axis] == 0 { offset[axis].min(0) } else { 0 };
            [low, if bounds.end[axis] == interior.end[axis] { offset[axis].max(0) } else { 0 }]
        });
        if margins == [[0; 2]; RANK] && self.field.images.is_empty() {
            return true;
        }
        let (view, cells) = self.view(component, steps);
        let (sources, fixed) = (
            bounds.widened(&margins).intersection(&self.field.with_fixed_halo()),
            self.spare.view.component(component),
        );
        // SAFETY: the caller's promise; the halo is as wide as the offset on both sides.
        unsafe {
            sources.for_each_outside(bounds, |part| view.copy_from(&fixed, &part));
            self.field.images.spread_within(&view, &sources, &cells);
        }
        true
    }
}
