//! What the functions of a stint tell the host: faults, missing uniforms and reductions.

use std::ops::Range;

use super::plan::Kernel;
use super::totals;
use crate::batch::{Batch, StageOf};
use crate::bounds::{Bounds, RANK};
use crate::device::{Gpu, Memory};
use crate::error::{Error, Fault};
use crate::kernel::Step;
use crate::kernel::schedule::{Axes, Schedule, Stage};
use crate::reduce::Total;

/// The first words, as in `source/thread.cuh`. A least number is kept as its complement.
const FIRST_FAILED_LAUNCH: usize = 0;
const WANTED_SLOT: usize = 2;
const LOGGED: usize = 3;
const HEAD: usize = 4;
const WORD: usize = size_of::<u64>();

pub(super) struct Status {
    pub memory: Memory,
    /// For each call.
    shares: Vec<Share>,
}

/// In words.
struct Share {
    /// The first point at which each check has failed.
    records: Range<usize>,
    /// What the reductions of a step take. Those of the wanted steps follow the records.
    totals: usize,
}

/// What has happened so far.
pub(super) struct News {
    /// The number of the first launch with a fault.
    pub failed: Option<usize>,
    /// A deferred uniform that the last launch lacked.
    pub wanted: Option<usize>,
    /// The faults that it has put in its log.
    pub logged: usize,
}

impl Status {
    pub fn new(gpu: &'static Gpu, batches: &[Batch<'_>]) -> Result<Self, Error> {
        let mut end = HEAD;
        let share = |batch: &Batch<'_>| {
            let (schedule, code) = (batch.launch.schedule, batch.code());
            let records =
                end..end + code.cuda.map_or(0, |code| code.checks.len()) + schedule.writes.len();
            let totals = totals::all(schedule, code.kinds).last().map_or(0, |last| last.words.end);
            end = records.end + totals * batch.wanted.len();
            Share { records, totals }
        };
        let shares = batches.iter().map(share).collect();
        Ok(Self { shares, memory: gpu.zeros(end)? })
    }

    pub fn has_totals(&self) -> bool {
        self.shares.iter().any(|share| share.totals > 0)
    }

    pub fn records(&self, batch: &Batch<'_>) -> u64 {
        self.memory.start + (WORD * self.shares[batch.launch.number].records.start) as u64
    }

    fn words_of(&self, batch: &Batch<'_>, step: usize) -> usize {
        let Share { records, totals } = &self.shares[batch.launch.number];
        records.end + totals * (step - batch.wanted.start)
    }

    /// 0 for a step whose reductions no one wants.
    pub fn totals(&self, batch: &Batch<'_>, step: usize) -> u64 {
        if batch.wanted.contains(&step) {
            self.memory.start + (WORD * self.words_of(batch, step)) as u64
        } else {
            0
        }
    }

    /// Waits for the GPU.
    pub fn news(&self) -> Result<News, Error> {
        let news = News::of(&self.memory.words(HEAD)?);
        self.memory.clear(WORD * WANTED_SLOT..WORD * HEAD).map(|()| news)
    }

    /// Waits for the GPU.
    pub fn words(&self) -> Result<Vec<u64>, Error> {
        self.memory.words(self.memory.bytes / WORD)
    }

    pub fn found(&self, words: &[u64], batch: &Batch<'_>, step: usize) -> Vec<Total> {
        let reductions = totals::all(batch.launch.schedule, batch.code().kinds);
        reductions.map(|own| own.total(&words[self.words_of(batch, step)..])).collect()
    }

    /// The place of the first point of each check that has failed, and that check.
    pub fn faults(&self, words: &[u64], batch: &Batch<'_>) -> Vec<[u64; 2]> {
        let records = words[self.shares[batch.launch.number].records.clone()].iter().zip(0..);
        records
            .filter(|(record, _)| **record != 0)
            .map(|(record, check)| [!record, check])
            .collect()
    }
}

impl News {
    pub fn of(words: &[u64]) -> Self {
        let least = |word: usize| (words[word] != 0).then_some(!words[word] as usize);
        Self {
            failed: least(FIRST_FAILED_LAUNCH),
            wanted: least(WANTED_SLOT),
            logged: words[LOGGED] as usize,
        }
    }
}

/// The axes in the order in which the plain loops of a stage nest, and those that run backward.
pub(super) fn loops(schedule: &Schedule, stage: &Stage) -> ([usize; RANK], Axes) {
    let sweeps = || stage.sweeps.iter().map(|&sweep| &schedule.sweeps[sweep]);
    let mut axes = [0, 1, 2, 3];
    axes.sort_by_key(|&axis| sweeps().position(|sweep| sweep.axis == axis).unwrap_or(RANK));
    (axes, [0, 1, 2, 3].map(|axis| sweeps().any(|sweep| sweep.axis == axis && sweep.backward)))
}

/// Tells the batch that a check has failed at a place in `hull`. The batch finds out whether that counts.
pub(super) fn report(kernel: Kernel<'_>, step: usize, hull: &Bounds, [mut place, check]: [u64; 2]) {
    let (Kernel { batch, schedule, code, .. }, check) = (kernel, check as usize);
    let (stage, fault) = code.checks.get(check).map_or_else(
        || {
            (
                0,
                Fault::Write(
                    batch.launch.info.fields[schedule.writes[check - code.checks.len()].field].name,
                ),
            )
        },
        |own| (own.stage, own.fault),
    );
    let ((axes, backward), mut point) = (loops(schedule, &schedule.stages[stage]), [0; RANK]);
    for axis in axes.into_iter().rev() {
        let (len, passed) = (hull.len(axis) as u64, (place % hull.len(axis) as u64) as isize);
        point[axis] =
            if backward[axis] { hull.end[axis] - 1 - passed } else { hull.start[axis] + passed };
        place /= len;
    }
    StageOf { batch, step, stage }.fault(fault, point);
}
