//! Moves fields and lists to a GPU and back. A copy there has the layout that the host has.

use std::ops::Range;
use std::slice;

use bytemuck::{cast_slice, pod_collect_to_vec};

use super::halo::Image;
use super::points::RawPoints;
use super::raw::RawField;
use super::view::Map;
use crate::bounds::{Bounds, RANK};
use crate::device::{Device, Gpu, Mirror};
use crate::element::{Number, bits, with_kind};
use crate::error::Error;

/// In bytes. Copying a shorter gap along takes less time than starting another copy.
const LEAST_GAP: usize = 256 << 10;

/// A field's addresses on a GPU.
#[derive(Clone, Copy)]
pub(crate) struct Resident {
    /// Its first byte, and how many it has.
    pub storage: (u64, usize),
    /// Its first interior cell.
    pub origin: u64,
    /// An `Image` of `rim.cuh` for each halo cell of each axis, or 0.
    pub images: u64,
}

pub(super) fn reserve(device: Device, bytes: usize) -> Result<Box<Mirror<2>>, Error> {
    let mut mirror = Box::<Mirror<2>>::default();
    if let Device::Cuda(ordinal) = device {
        mirror.reserve(Gpu::open(ordinal)?, bytes)?;
    }
    Ok(mirror)
}

impl RawField {
    /// Before the host reads it, or writes it under an exclusive borrow.
    #[inline]
    pub fn to_host(&self, is_written: bool) {
        // SAFETY: invariant 14.
        let outcome = unsafe { self.mirror.download(self.storage.start(), is_written) };
        outcome.unwrap_or_else(|error| panic!("{error}"));
    }

    /// Runs `work` on the host, which reads some `cells`, or `changes` them and their images. Only those
    /// go to and from a GPU.
    ///
    /// # Safety
    /// No one else uses what changes.
    pub unsafe fn stage(
        &self,
        cells: &Bounds,
        changes: bool,
        work: impl FnOnce(),
    ) -> Result<(), Error> {
        let (host, mut spans) = (self.storage.start(), Vec::<Range<usize>>::new());
        let boxes = if changes { self.images.with_images(cells) } else { vec![*cells] };
        for (own, view) in boxes
            .iter()
            .flat_map(|own| (0..self.view.components).map(move |q| (own, self.view.component(q))))
        {
            for (w, z) in own.range(0).flat_map(|w| own.range(1).map(move |z| (w, z))) {
                let offset = |y: isize, x: isize| view.address([w, z, y, x]).addr() - host.addr();
                let span = offset(own.start[2], own.start[3])..offset(own.end[2] - 1, own.end[3]);
                match spans.last_mut() {
                    Some(last) if (last.end..last.end + LEAST_GAP).contains(&span.start) => {
                        last.end = span.end
                    }
                    _ => spans.push(span),
                }
            }
        }
        // SAFETY: invariant 14, and the caller's promise.
        unsafe { self.mirror.stage(host, &spans, changes, work) }
    }

    /// As [`Self::to_host`] for a GPU, which also gets its halo up to date.
    pub fn to_gpu(&self, gpu: &'static Gpu, is_written: bool) -> Result<Resident, Error> {
        let (host, size) = (self.storage.start(), self.storage.size);
        let Some([start, images]) = self.mirror.addresses(gpu, is_written) else {
            // SAFETY: invariant 14.
            unsafe { self.mirror.download(host, false) }?;
            self.refresh();
            // SAFETY: invariants 1 and 3.
            let cells = unsafe { slice::from_raw_parts(host, size) };
            self.mirror
                .upload(gpu, [cells.into(), pod_collect_to_vec(&self.image_table()).into()])?;
            return self.to_gpu(gpu, is_written);
        };
        let origin = start + (self.view.origin.addr() - host.addr()) as u64;
        Ok(Resident { storage: (start, size), origin, images })
    }

    fn image_table(&self) -> Vec<[u64; 3]> {
        const NEGATE: u64 = 1;
        const SHIFT: u64 = 2;
        const CONSTANT: u64 = 4;
        let bits = |value: Number| with_kind!(self.view.kind, T => bits(value.get::<T>()));
        let mut table = Vec::new();
        for axis in (0..RANK).filter(|_| !self.images.is_empty()) {
            let (first, len) = (table.len(), self.grid.shape[axis] as isize);
            let [low, high] = self.grid.halo[axis].map(usize::cast_signed);
            table.extend((-low..0).chain(len..len + high).map(|cell| [cell as u64, 0, 0]));
            for &Image { cell, source, map } in &self.images.each[axis] {
                let (how, value) = match map {
                    Map::Constant(value) => (CONSTANT, Some(value)),
                    Map::Linear { negate, shift } => {
                        (NEGATE * u64::from(negate) + SHIFT * u64::from(shift.is_some()), shift)
                    }
                };
                let place = low + if cell < 0 { cell } else { cell - len };
                table[first + place as usize] = [source as u64, how, value.map_or(0, bits)];
            }
        }
        table
    }
}

impl RawPoints {
    /// The addresses of its cells, places and data.
    pub fn to_gpu(&self, gpu: &'static Gpu) -> Result<[u64; 3], Error> {
        let Some(addresses) = self.mirror.addresses(gpu, false) else {
            let parts = [cast_slice(&self.cells), cast_slice(&self.places), cast_slice(&self.data)];
            return self.mirror.upload(gpu, parts.map(Into::into)).and_then(|()| self.to_gpu(gpu));
        };
        Ok(addresses)
    }
}
