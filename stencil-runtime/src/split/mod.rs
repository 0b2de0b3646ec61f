//! Runs a stint on several ranks: cuts it into *bands* with an exchange before each, and tells an
//! executor what to compute in them.
//!
//! In a band a rank computes its own points, and also those of others that its own come to depend on.
//! So its *windows* shrink from step to step, and it needs ghosts only at the start.

mod bands;
mod calls;
mod explain;
mod needs;
mod overlap;
mod results;
mod windows;

use std::ptr;

pub(crate) use self::calls::{partition, ranks_of, subject};
pub(crate) use self::explain::explain;
pub(crate) use self::results::add_up;

use self::bands::Band;
use crate::batch::{Batch, Stint};
use crate::bounds::Bounds;
use crate::device::Device;
use crate::error::Error;
use crate::field::{Stock, fetch};
use crate::kernel::Walk;
use crate::plan::{Act, Cells, Share};
use crate::ranks::{Partition, Session};

/// One call of a stint.
struct Call<'a> {
    batch: &'a Batch<'a>,
    /// Who computes each point.
    partition: Partition,
    acts: Vec<Act<'a>>,
}

/// The calls of a stint, and all the memory that they use.
pub(crate) struct Split<'a> {
    rank: usize,
    steps: usize,
    calls: Vec<Call<'a>>,
    stocks: Vec<Stock<'a>>,
    /// For each stock.
    is_written: Vec<bool>,
    /// Whether it runs on a GPU, which takes one call at a time.
    is_stepwise: bool,
    progress: Progress,
}

#[derive(PartialEq)]
enum Progress {
    Planned,
    Started,
    Finished,
}

/// Computes a share. It gets a function that lets messages move, to call now and then.
type Compute<'c> = dyn FnMut(&Share, &mut dyn FnMut()) -> Result<(), Error> + 'c;

impl<'a> Split<'a> {
    pub fn new(
        stint: &Stint<'_>,
        batches: impl Iterator<Item = &'a Batch<'a>>,
    ) -> Result<Self, Error> {
        let (ranks, is_stepwise) = (stint.ranks, stint.all.machine.device != Device::Cpu);
        let (calls, stocks, is_written) = Default::default();
        let mut split = Self {
            rank: ranks.rank(),
            steps: stint.steps.len(),
            calls,
            stocks,
            is_written,
            is_stepwise,
            progress: Progress::Planned,
        };
        for batch in batches {
            let (launch, mut acts) = (batch.launch, Vec::new());
            launch.for_each_job(|job| acts.push(Act { launch, job, order: Walk::IN_ORDER }));
            split.calls.push(Call { batch, partition: partition(launch, ranks)?, acts });
            for (index, field) in launch.info.fields.iter().enumerate() {
                match launch.argument(index).levels() {
                    Some(levels) => levels
                        .buffers()
                        .iter()
                        .for_each(|own| split.add(Cells::of(own), field.access.writes())),
                    None => split.add(launch.field(index, 0), field.access.writes()),
                }
            }
        }
        Ok(split)
    }

    fn add(&mut self, cells: Cells<'a>, is_written: bool) {
        match self.stocks.iter().position(|own| ptr::eq(own.view, cells.view)) {
            Some(known) => self.is_written[known] |= is_written,
            None => {
                self.stocks.push(
                    cells
                        .field
                        .map_or_else(|| Stock::of_array(cells.view, *cells.shape), Stock::of_field),
                );
                self.is_written.push(is_written);
            }
        }
    }

    fn stock(&self, cells: Cells<'_>) -> usize {
        self.stocks
            .iter()
            .position(|own| ptr::eq(own.view, cells.view))
            .expect("each argument is a stock")
    }

    /// Gives the first fault of all ranks. `progress` is told how many steps are done.
    ///
    /// # Safety
    /// No one else uses the arguments, and `compute` runs just the share that it is given.
    pub unsafe fn run(
        &mut self,
        (stint, session): (&Stint<'_>, &Session<'_>),
        compute: &mut Compute<'_>,
        progress: &mut dyn FnMut(usize),
    ) -> Result<Option<Error>, Error> {
        let mut is_stopped = false;
        self.progress = Progress::Started;
        for band in self.bands() {
            // SAFETY: the caller's promise.
            is_stopped = unsafe { self.run_band(session, &band, compute) }?;
            if is_stopped {
                break;
            }
            if band.calls.end == self.calls.len() {
                progress(band.steps.end);
            }
        }
        // SAFETY: the caller's promise.
        if is_stopped || unsafe { self.finish(session) }? {
            return results::first_fault(stint, session, self.calls.iter().map(|own| own.batch))
                .map(Some);
        }
        self.progress = Progress::Finished;
        Ok(None)
    }

    /// Unless some rank has found a fault before, which it then says.
    unsafe fn run_band(
        &mut self,
        session: &Session<'_>,
        band: &Band,
        compute: &mut Compute<'_>,
    ) -> Result<bool, Error> {
        let (windows, missing) = self.plan(band);
        let ((early, late), mut outcome) = (self.shares(band, &windows, &missing), Ok(()));
        let meanwhile = |nudge: &mut dyn FnMut()| {
            outcome = early.map_or(Ok(()), |share| compute(&share, nudge))
        };
        let (point, has_fault) = ((&band.steps, &band.calls), self.has_fault());
        // SAFETY: the caller's promise, and the early share uses only what is up to date.
        if unsafe { fetch((session, point), has_fault, (&mut self.stocks, &missing), meanwhile) }? {
            return Ok(true);
        }
        outcome?;
        late.iter().try_for_each(|share| compute(share, &mut || ()))?;
        for call in band.calls.clone() {
            band.steps.clone().for_each(|step| self.record_writes(call, step));
            // SAFETY: the caller's promise.
            unsafe { results::merge_entries(session, &self.calls[call], band.steps.clone()) }?;
        }
        Ok(false)
    }

    fn has_fault(&self) -> bool {
        self.calls.iter().any(|call| call.batch.failure().is_some())
    }

    /// What a call has written is up to date only where it was computed for good.
    fn record_writes(&mut self, call: usize, step: usize) {
        for (stock, owners) in self.outputs(call, step) {
            let stock = &mut self.stocks[stock];
            (stock.owners, stock.valid) =
                (Some(owners), vec![owners.part(self.rank, &stock.cells)]);
        }
    }

    /// Gives each rank its part of the split fields, and all of the others. Says whether some rank has
    /// found a fault.
    unsafe fn finish(&mut self, session: &Session<'_>) -> Result<bool, Error> {
        let home = |stock: &Stock<'_>| {
            stock.missing(&[stock.field.map_or(stock.cells, |own| own.own(&stock.cells))])
        };
        let (missing, has_fault) = (Vec::from_iter(self.stocks.iter().map(home)), self.has_fault());
        // SAFETY: the promise of `run`'s caller.
        unsafe { fetch((session, "going home"), has_fault, (&mut self.stocks, &missing), |_| ()) }
    }
}

/// Fields remember their ghosts. After a failure, those of the outputs may be anything.
impl Drop for Split<'_> {
    fn drop(&mut self) {
        if self.progress == Progress::Planned {
            return;
        }
        let is_broken = self.progress == Progress::Started;
        for (stock, &is_written) in self.stocks.iter().zip(&self.is_written) {
            let valid: &[Bounds] = if is_written && is_broken { &[] } else { &stock.valid };
            stock.field.iter().for_each(|field| field.keep(valid, is_written));
        }
    }
}
