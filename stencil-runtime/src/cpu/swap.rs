//! Time steps in one buffer, for a field whose components only move: each is read at one offset, and
//! another at the opposite one, as in lattice Boltzmann (the "AA pattern" of Bailey and others, 2009).
//!
//! A point then owns the cells that it reads, and puts its results in them. So after every other
//! step a component lies in its partner's plane, moved by their offset, and after the next it is
//! back. That halves what a tile must keep in cache.

use std::array;

use super::scratch::{Layout, Scratch};
use crate::bounds::{Bounds, LAST, RANK};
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
    /// For each component, room for the `Fixed` cells that it reads beyond the ends of rows.
    row_ends: Vec<Option<(View, Scratch)>>,
}

impl<'a> Swap<'a> {
    /// For a call that is alone in at least two steps.
    pub fn all(launch: &'a Launch<'a>, steps: usize) -> Vec<Self> {
        let (schedule, fields) = (launch.schedule, launch.info.fields);
        // A pass that works in place leaves the halos for later.
        let applies = !schedule.passes.iter().any(|pass| pass.in_place)
            && matches!(schedule.stages, [only] if only.sweeps.is_empty() && only.tests == 0);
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
        let moves = (0..components).map(partner).collect::<Option<_>>().filter(|_| applies)?;
        let row_ends = offsets.iter().map(|offset| room_at_row_ends(field, offset[LAST])).collect();
        Some(Self { name: fields[next].name, argument, steps, field, spare, moves, row_ends })
    }

    /// The component of `buffer` and the steps that its level is from the start, if it is swapped.
    #[inline]
    fn locate(&self, launch: &Launch<'_>, buffer: usize, step: usize) -> Option<(usize, usize)> {
        let Home::Field { field, component } = launch.schedule.buffers[buffer].home else {
            return None;
        };
        let field = &launch.info.fields[field];
        (field.argument == self.argument && step < self.steps)
            .then(|| (component, step + usize::from(field.level == Some(1))))
    }

    /// Where a component is after some steps, and the cells that have memory there.
    #[inline]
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

    /// Whether it holds `buffer` in this step.
    #[inline]
    pub fn holds(&self, launch: &Launch<'_>, buffer: usize, step: usize) -> bool {
        self.locate(launch, buffer, step).is_some()
    }

    /// Where to read some `Fixed` cells beside `axis`. Those at the ends of rows would each take a
    /// cache line, so the first step packs them.
    ///
    /// # Safety
    /// Invariant 7 for those cells.
    #[inline]
    unsafe fn fixed(&self, component: usize, axis: usize, step: usize, cells: &Bounds) -> View {
        let spare = self.spare.view.component(component);
        let Some((packed, _)) = self.row_ends[component].as_ref().filter(|_| axis == LAST) else {
            return spare;
        };
        if step == 0 {
            // SAFETY: the caller's promise; there is room for all such cells.
            unsafe { packed.copy_from(&spare, cells) };
        }
        *packed
    }

    /// Gives the halo beside a box of the new level what the next step reads there, and after an
    /// even number of steps all that it has lost.
    ///
    /// # Safety
    /// Invariant 7 for that box. No point reads the cells of the old level that the halo of the new
    /// one lies in.
    pub unsafe fn settle(&self, step: usize, bounds: &Bounds) {
        let (interior, fixed) = (self.field.interior(), self.field.with_fixed_halo());
        let has_images = !self.field.images.is_empty();
        // The box, with the `Fixed` cells beside it.
        let widest = Bounds {
            start: array::from_fn(|axis| {
                if bounds.start[axis] == 0 { fixed.start[axis] } else { bounds.start[axis] }
            }),
            end: array::from_fn(|axis| {
                if bounds.end[axis] == interior.end[axis] {
                    fixed.end[axis]
                } else {
                    bounds.end[axis]
                }
            }),
        };
        for (component, (offset, _)) in self.moves.iter().enumerate().filter(|_| step < self.steps)
        {
            let (mut sources, (view, cells)) = (*bounds, self.view(component, step + 1));
            for (axis, &by) in offset.iter().enumerate() {
                let beside = match by {
                    ..0 => widest.start[axis].max(bounds.start[axis] + by)..bounds.start[axis],
                    _ => bounds.end[axis]..widest.end[axis].min(bounds.end[axis] + by),
                };
                if !beside.is_empty() {
                    let part = sources.with(axis, beside);
                    // SAFETY: the caller's promise; the halo is as wide as the offset on both sides.
                    unsafe { view.copy_from(&self.fixed(component, axis, step, &part), &part) };
                    sources = sources.hull(&part);
                }
            }
            if has_images {
                // SAFETY: as above.
                unsafe { self.field.images.spread_within(&view, &sources, &cells) };
            }
        }
    }
}

/// For the halo cells that rows read at this offset, with the rows next to each other.
fn room_at_row_ends(field: &RawField, offset: isize) -> Option<(View, Scratch)> {
    let (all, len) = (field.with_fixed_halo(), field.interior().end[LAST]);
    let cells =
        all.with(LAST, if offset < 0 { offset..0 } else { len..len + offset }).intersection(&all);
    let layout = Layout::new(cells, [false; RANK], [LAST, 0, 1, 2], field.view.kind.size());
    let mut memory = Scratch::new(Some(layout.bytes).filter(|_| !cells.is_empty())?)?;
    let Stream { origin, strides, .. } = layout.at(memory.reserve(layout.bytes));
    Some((View { origin, strides, ..field.view.component(0) }, memory))
}
