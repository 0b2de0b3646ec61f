//! The `Arguments` of `source/thread.cuh`, a word at a time.

use std::ops::{Deref, DerefMut};

use super::call::{Call, Turn};
use super::geometry::Geometry;
use super::memory::{Homes, Spot};
use super::plan::{Function, Kernel};
use super::status::Status;
use crate::batch::StageOf;
use crate::bounds::Bounds;
use crate::error::Error;
use crate::kernel::Step;

/// The place of the first block along x, y and z.
pub(super) const FIRST_BLOCK: usize = 13;

#[derive(Default)]
pub(super) struct Words(Vec<u64>);

impl Words {
    pub fn sizes(&mut self, sizes: impl IntoIterator<Item = usize>) {
        self.extend(sizes.into_iter().map(|size| size as u64));
    }

    pub fn signed(&mut self, numbers: impl IntoIterator<Item = isize>) {
        self.extend(numbers.into_iter().map(|number| number as u64));
    }

    pub fn bounds(&mut self, bounds: &Bounds) {
        self.signed(bounds.start.into_iter().chain(bounds.end));
    }

    /// An array whose items take `width` words, and that has room for one if it is empty.
    fn some<T>(
        &mut self,
        width: usize,
        items: impl IntoIterator<Item = T>,
        mut add: impl FnMut(&mut Self, T),
    ) {
        let least = self.len() + width;
        items.into_iter().for_each(|item| add(self, item));
        let len = self.len().max(least);
        self.resize(len, 0);
    }
}

impl Deref for Words {
    type Target = Vec<u64>;

    fn deref(&self) -> &Vec<u64> {
        &self.0
    }
}

impl DerefMut for Words {
    fn deref_mut(&mut self) -> &mut Vec<u64> {
        &mut self.0
    }
}

impl Call<'_> {
    /// `spots` has one for each of the function's places, and `log` is the address of its faults or 0.
    pub fn arguments(
        &self,
        (kernel, function, geometry): (Kernel<'_>, &Function, &Geometry),
        Turn { step, serial, .. }: Turn,
        (homes, spots): (&mut Homes, &[Spot]),
        (status, log): (&Status, u64),
    ) -> Result<Words, Error> {
        let (batch, launch) = (kernel.batch, kernel.batch.launch);
        let mut words = Words(Vec::with_capacity(160));
        words.bounds(&geometry.starts);
        words.sizes(geometry.spacing.into_iter().chain([geometry.planes(), 0, 0, 0]));
        words.signed(launch.coverage.steps.into_iter().chain(launch.edges.periods));
        words.bounds(&geometry.hull);
        words.extend([
            serial as u64,
            status.memory.start,
            status.records(batch),
            log,
            if kernel.window.is_none_or(|own| own.is_own) { status.totals(batch, step) } else { 0 },
        ]);
        words.extend(self.list);

        function.stages.clone().for_each(|stage| words.bounds(&kernel.points(stage)));
        for (stage, index) in kernel.stages(&function.stages).iter().zip(function.stages.clone()) {
            let has_images = stage.overwritten_by.is_some() && launch.has_images();
            words.bounds(&launch.overwritten(stage, &kernel.points(index), has_images));
        }
        words.some(13, spots.iter().zip(&function.places), |words, (spot, (place, _))| {
            words.signed(spot.strides.into_iter().chain([spot.plane]));
            words.bounds(self.cells.get(place).unwrap_or(&Bounds::EMPTY));
        });

        let (width, defers) = (launch.schedule.uniforms, kernel.defers(&function.stages));
        let (mut uniforms, mut ready) =
            (Vec::new(), vec![0; (width * function.depth()).div_ceil(64)]);
        (step..step + function.depth())
            .for_each(|step| uniforms.extend(&batch.uniforms(step)[..width]));
        for slot in (0..width).filter(|_| defers) {
            if let Some(bits) = (StageOf { batch, step, stage: 0 }).ready(slot) {
                (uniforms[slot], ready[slot / 64]) = (bits, ready[slot / 64] | 1 << (slot % 64));
            }
        }
        for &(slot, kind) in kernel.code.tables {
            // SAFETY: invariant 10; a table that is deferred and not ready is empty.
            uniforms[slot] =
                unsafe { homes.table(uniforms[slot], uniforms[slot + 1] as usize * kind.size()) }?;
        }
        words.some(1, uniforms, |words, bits| words.push(bits));
        words.some(1, ready, |words, bits| words.push(bits));
        words.some(1, launch.schedule.tests, |words, test| {
            words.signed([launch.edges.values[test.edge]])
        });
        words.some(9, &launch.targets.0, |words, (bit, points)| {
            words.push(*bit);
            words.bounds(points);
        });
        words.some(16, function.rooms().map(|field| launch.room(field)), |words, room| {
            words.signed(room.interior.end.into_iter().chain(room.wraps.map(isize::from)));
            words.bounds(&room.cells);
        });
        Ok(words)
    }
}
