//! Runs the steps of a stint, and gathers what they find.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::executor::Executor;
use super::scratch::{Layout, Scratch};
use super::tally::Tally;
use super::{bands, walk};
use crate::batch::{Batch, Ending, Stint, Watch};
use crate::bounds::RANK;
use crate::error::{ByteCount, Error};
use crate::kernel::schedule::Home;
use crate::kernel::{Code, Stream};
use crate::plan::{Launch, Share};
use crate::ranks::{Partition, Session};
use crate::split::{self, Split};

/// Gives the first fault.
#[inline]
pub(crate) fn run(
    stint: &Stint<'_>,
    launches: &mut [Launch<'_>],
    watch: &mut Watch<'_>,
) -> Result<Option<Error>, Error> {
    let (clock, mut memory) = ((!watch.meters.is_empty()).then(Instant::now), Vec::new());
    for (launch, uniforms) in launches.iter().zip(stint.uniforms) {
        let partition = stint.session.map(|_| split::partition(launch, stint.ranks)).transpose()?;
        allocate(
            launch,
            &uniforms.code,
            partition.map(|own| (own, stint.ranks.rank())),
            &mut memory,
        )?;
    }
    for launch in &mut *launches {
        launch.begin();
        launch.for_each_field(|field, is_written| field.to_host(is_written));
    }

    let (alarm, mut executors) = (AtomicUsize::new(usize::MAX), SmallVec::<Executor<'_>, 1>::new());
    for launch in &*launches {
        let own = memory.iter().filter(|own| own.call == launch.number);
        let batch = Batch::new(stint, launch, own.map(|own| (own.buffer, own.home)), &alarm);
        executors.push(Executor::new(batch, stint));
    }
    let mut tally = Tally::new(0, launches.len(), clock.is_some());
    let mut progress =
        watch.progress.as_mut().map(|report| move |steps: usize| report(stint.done + steps));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let progress = progress.as_mut().map(|report| report as _);
        match stint.session {
            Some(session) => run_split((stint, session), &executors, &mut tally, progress),
            None => {
                bands::run(&executors, (0..stint.steps.len(), None), &mut tally, progress);
                Ok(stint.first_fault(executors.iter().map(|own| &own.batch)))
            }
        }
    }));
    if !matches!(outcome, Ok(Ok(None))) {
        // SAFETY: all tiles have ended, even after a panic.
        executors.iter().for_each(|executor| unsafe { executor.recover() });
    }
    let fault = outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
    launches.iter().for_each(Launch::finish);
    if fault.is_some() {
        return Ok(fault);
    }
    for executor @ Executor { batch, .. } in &executors {
        for step in batch.wanted.clone() {
            watch.endings.push(Ending::new(batch, step, tally.values(executor, step)));
        }
    }
    // The calls share tiles, so the time is shared out by how long the threads spent in each.
    if let Some(time) = clock.map(|clock| clock.elapsed()) {
        let all = tally.busy.iter().sum::<Duration>().max(Duration::from_nanos(1));
        for ((meter, executor), busy) in watch.meters.iter_mut().zip(&executors).zip(&tally.busy) {
            meter.add(&executor.batch, time.mul_f64(busy.div_duration_f64(all)));
        }
    }
    Ok(None)
}

/// On one of several ranks.
fn run_split(
    (stint, session): (&Stint<'_>, &Session<'_>),
    executors: &[Executor<'_>],
    tally: &mut Tally,
    mut progress: Option<&mut dyn FnMut(usize)>,
) -> Result<Option<Error>, Error> {
    let mut compute = |share: &Share, nudge: &mut dyn FnMut()| {
        bands::run(executors, (share.steps.clone(), Some(share)), tally, Some(&mut |_| nudge()));
        Ok(())
    };
    let mut report = |steps| progress.iter_mut().for_each(|report| report(steps));
    let mut split = Split::new(stint, executors.iter().map(|own| &own.batch))?;
    // SAFETY: invariant 4, and the tasks keep to their windows.
    let fault = unsafe { split.run((stint, session), &mut compute, &mut report) }?;
    if fault.is_none() {
        split::add_up(session, &mut tally.wanted(executors))?;
    }
    Ok(fault)
}

/// A buffer that lasts from act to act.
struct Allocated {
    call: usize,
    buffer: usize,
    home: Stream,
    _memory: Scratch,
}

#[inline]
fn allocate(
    launch: &Launch<'_>,
    code: &Code,
    part: Option<(Partition, usize)>,
    all: &mut Vec<Allocated>,
) -> Result<(), Error> {
    let schedule = launch.schedule;
    for (buffer, (own, kind)) in schedule.buffers.iter().zip(code.kinds).enumerate() {
        let (shape, layout) = match (own.home, launch.list) {
            (Home::Held, Some(list)) => (vec![list.cells.len()], None),
            (Home::Temporary { shared: true, .. }, _) => {
                let cells = launch.demand.cells(launch, 0..schedule.stages.len(), buffer);
                let layout =
                    Layout::new(cells, own.lacks, walk::of_launch(launch).axes, kind.size());
                (cells.shape()[RANK - launch.info.rank..].to_vec(), Some(layout))
            }
            _ => continue,
        };
        let bytes = layout.map_or_else(|| shape[0] * kind.size(), |layout| layout.bytes);
        let halo = vec![[0; 2]; shape.len()];
        let memory = match part {
            Some((partition, rank)) => Scratch::sparse(bytes, partition.dense_bytes(rank, bytes)),
            None => Scratch::new(bytes),
        };
        let mut memory =
            memory.ok_or(Error::Allocation { shape, halo, bytes: ByteCount(Some(bytes)) })?;
        let start = memory.reserve(bytes);
        let home = layout
            .map_or(Stream::per_entry(start, [kind.size() as isize, 0, 0]), |layout| {
                layout.at(start)
            });
        all.push(Allocated { call: launch.number, buffer, home, _memory: memory });
    }
    Ok(())
}
