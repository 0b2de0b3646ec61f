//! One call in a stint: its compiled functions, its own memory, and one launch of a function.

use std::collections::BTreeMap;

use super::arguments::FIRST_BLOCK;
use super::geometry::Geometry;
use super::memory::{Homes, Spot};
use super::plan::{Function, Kernel, Place, Plan, Style, Window};
use super::status::{self, Status};
use super::{rim, source};
use crate::batch::StageOf;
use crate::bounds::Bounds;
use crate::device::{Entry, Gpu, Memory};
use crate::error::Error;
use crate::kernel::Step;
use crate::kernel::schedule::{Home, Write};

/// CUDA's limit for the parameters of a function.
const MOST_ARGUMENT_BYTES: usize = 32764;

pub(super) struct Call<'a> {
    pub kernel: Kernel<'a>,
    pub plan: Plan,
    /// For each function.
    pub geometries: Vec<Option<Geometry>>,
    entries: Vec<Entry>,
    /// Where a lookup may land.
    pub cells: BTreeMap<Place, Bounds>,
    /// The words of `Arguments` for a list.
    pub list: [u64; 6],
    /// The places that are no fields.
    spots: BTreeMap<Place, Spot>,
    memory: Vec<Memory>,
}

/// When a function is launched.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub step: usize,
    /// How often the time fields have changed buffers, which fused steps do less often.
    pub swaps: usize,
    /// It counts the launches of a stint.
    pub serial: usize,
}

impl<'a> Call<'a> {
    /// Does all that may fail for want of memory, or because a kernel is too large.
    pub fn new(
        kernel: Kernel<'a>,
        busy: usize,
        homes: &mut Homes,
        status: &Status,
    ) -> Result<Self, Error> {
        let (gpu, batch, plan) = (homes.gpu, kernel.batch, Plan::new(kernel, busy));
        let geometries = plan
            .functions
            .iter()
            .map(|own| Geometry::new(kernel, own, gpu.multiprocessors))
            .collect();
        let buffers = 0..kernel.schedule.buffers.len();
        let cells = buffers
            .filter_map(|own| Some((plan.place(kernel, own)?, batch.launch.cells(own))))
            .collect();
        let (entries, spots, memory) = (Vec::new(), BTreeMap::new(), Vec::new());
        let mut call =
            Self { kernel, plan, geometries, entries, cells, list: [0; 6], spots, memory };
        call.allocate(gpu)?;
        // Each step may have tables of its own, and uploading one waits for the GPU.
        let steps = if kernel.code.tables.is_empty() { 1 } else { batch.steps() };
        for (function, geometry) in call.plan.functions.iter().zip(&call.geometries) {
            let Some(geometry) = geometry else { continue };
            let spots = call.spots(function, 0, homes, false)?;
            for step in (0..steps).take(batch.steps() + 1 - function.depth()) {
                let turn = Turn { step, swaps: 0, serial: 0 };
                let words = call.arguments(
                    (kernel, function, geometry),
                    turn,
                    (homes, &spots),
                    (status, 0),
                )?;
                let bytes = size_of::<u64>() * (words.len() + spots.len());
                if bytes > MOST_ARGUMENT_BYTES {
                    let problem = format!(
                        "{}: its uniforms, fields and stages take {bytes} bytes of arguments, but a GPU has \
                         room for {MOST_ARGUMENT_BYTES}; split the kernel, or pass numbers in a table",
                        batch.launch.info.name
                    );
                    return Err(Error::Device { problem });
                }
            }
        }
        call.entries = source::compiled(gpu, kernel, &call.plan)?;
        Ok(call)
    }

    fn allocate(&mut self, gpu: &'static Gpu) -> Result<(), Error> {
        let (Kernel { schedule, kinds, .. }, launch) = (self.kernel, self.kernel.batch.launch);
        let entries = launch.list.map_or(0, |list| list.cells.len());
        for (index, (buffer, kind)) in schedule.buffers.iter().zip(kinds).enumerate() {
            let (spot, memory) = match buffer.home {
                Home::Temporary { .. } => {
                    let cells = launch.demand.cells(launch, 0..schedule.stages.len(), index);
                    Spot::temporary(gpu, cells, buffer.lacks, kind.size())?
                }
                Home::Held => {
                    let memory = gpu.allocate(entries * kind.size())?;
                    (Spot::per_entry(memory.start, kind.size(), entries), memory)
                }
                _ => continue,
            };
            self.spots.insert(Place::Buffer(index), spot);
            self.memory.push(memory);
        }
        if let Some(list) = launch.list {
            let ([cells, places, data], writes) =
                (list.to_gpu(gpu)?, entries * schedule.writes.len());
            self.spots
                .insert(Place::Data, Spot::per_entry(data, list.width * size_of::<u64>(), entries));
            // The heads of the chains; and for each write, from 1, the next and its address.
            let chains = gpu.zeros(3 * (writes + 1))?;
            let [heads, next, addresses] =
                [0, 1, 2].map(|part| chains.start + (part * chains.bytes / 3) as u64);
            self.list = [cells, places, heads, next, addresses, writes as u64];
            self.memory.push(chains);
        }
        Ok(())
    }

    fn spots(
        &self,
        function: &Function,
        swaps: usize,
        homes: &mut Homes,
        runs: bool,
    ) -> Result<Vec<Spot>, Error> {
        let spot = |&(place, is_written): &(Place, bool)| match place {
            Place::Field(field) => {
                homes.field(self.kernel.batch, (field, swaps), is_written && runs)
            }
            _ => Ok(self.spots[&place]),
        };
        function.places.iter().map(spot).collect()
    }

    pub fn can_fail(&self) -> bool {
        let is_uncertain =
            |write: &Write| write.taken.is_some() || write.indices.iter().any(Option::is_some);
        let schedule = self.kernel.schedule;
        self.kernel.can_fail(&(0..schedule.stages.len()))
            || schedule.writes.iter().any(is_uncertain)
    }

    /// Queues a function, and then the halos of what it writes.
    pub fn launch(
        &self,
        number: usize,
        (turn, window): (Turn, Option<&Window>),
        homes: &mut Homes,
        status: &Status,
    ) -> Result<(), Error> {
        let (gpu, kernel, function) =
            (homes.gpu, Kernel { window, ..self.kernel }, &self.plan.functions[number]);
        let Some(whole) = &self.geometries[number] else { return Ok(()) };
        // Faults are placed in the box around all points, whatever the window.
        let part = window.map(|_| {
            Geometry::new(kernel, function, gpu.multiprocessors)
                .map(|own| Geometry { hull: whole.hull, ..own })
        });
        let mend = || {
            if window.is_none_or(|own| own.mends_halos) {
                self.mend_halos(function, turn, gpu)
            } else {
                Ok(())
            }
        };
        let Some(geometry) = part.as_ref().map_or(Some(whole), Option::as_ref) else {
            return mend();
        };
        let spots = self.spots(function, turn.swaps, homes, true)?;
        let addresses = Vec::from_iter(spots.iter().map(|spot| spot.origin));
        let is_tentative = function.is_tentative(kernel);
        let log = is_tentative
            .then(|| gpu.allocate(geometry.threads() * size_of::<[u64; 2]>()))
            .transpose()?;
        let defers = kernel.defers(&function.stages)
            && !matches!(function.style, Style::Link | Style::Apply);
        let saved = if defers { self.save(function, &spots, gpu, status)? } else { Vec::new() };
        loop {
            let log_start = log.as_ref().map_or(0, |log| log.start);
            let mut words = self.arguments(
                (kernel, function, geometry),
                turn,
                (homes, &spots),
                (status, log_start),
            )?;
            for (first, blocks) in geometry.parts(gpu.most_blocks) {
                words[FIRST_BLOCK..][..3].copy_from_slice(&first.map(|block| block as u64));
                // SAFETY: the source and the arguments come from one plan; invariants 5, 6 and 13.
                unsafe { gpu.launch(self.entries[number], blocks, &words, &addresses) }?;
            }
            let Some(news) = (defers || is_tentative).then(|| status.news()).transpose()? else {
                break;
            };
            let Some(slot) = news.wanted else {
                let faults =
                    log.map(|log| log.words(2 * news.logged)).transpose()?.unwrap_or_default();
                let mut faults = faults.as_chunks::<2>().0.to_vec();
                faults.sort_unstable();
                faults
                    .into_iter()
                    .for_each(|fault| status::report(kernel, turn.step, &geometry.hull, fault));
                break;
            };
            // SAFETY: each is a copy of those bytes.
            saved.iter().try_for_each(|(start, copy)| unsafe { copy.copy_to(*start) })?;
            StageOf { batch: kernel.batch, step: turn.step, stage: 0 }.force(slot);
        }
        mend()
    }

    /// Copies of all that a function changes, so that it can start again once it has its uniforms.
    fn save(
        &self,
        function: &Function,
        spots: &[Spot],
        gpu: &'static Gpu,
        status: &Status,
    ) -> Result<Vec<(u64, Memory)>, Error> {
        let written = spots.iter().zip(&function.places).filter(|(_, (_, is_written))| *is_written);
        let all = written
            .map(|(spot, _)| spot.storage)
            .chain([(status.memory.start, status.memory.bytes)]);
        // SAFETY: invariant 13 for whole allocations.
        all.map(|(start, bytes)| Ok((start, unsafe { Memory::copy_of(gpu, start, bytes) }?)))
            .collect()
    }

    fn mend_halos(&self, function: &Function, turn: Turn, gpu: &'static Gpu) -> Result<(), Error> {
        let launch = self.kernel.batch.launch;
        // The writes of a list take effect in the function after the one that finds them.
        let writer = match function.style {
            Style::Link => return Ok(()),
            Style::Apply => &self.plan.functions[1],
            _ => function,
        };
        for &(place, is_written) in &writer.places {
            let (Place::Field(index), true) = (place, is_written) else { continue };
            let Some(field) = launch.field(index, turn.swaps).field else { continue };
            rim::spread(gpu, field)?;
            // All levels share the `Fixed` halo.
            let mut writes = launch
                .schedule
                .writes
                .iter()
                .filter(|write| self.plan.fields[write.field] == place);
            if writes.any(|write| launch.may_write_halo(write)) {
                for level in launch.room(index).sharers(field) {
                    rim::copy(gpu, [field, level], &field.with_fixed_halo(), &field.interior())?;
                }
            }
        }
        Ok(())
    }
}
