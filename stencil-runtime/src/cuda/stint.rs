//! Queues the steps of a stint, and waits at the end only if the host needs something of them.

use std::iter;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use super::call::Call;
use super::memory::Homes;
use super::plan::Kernel;
use super::queue::Queue;
use super::status::Status;
use crate::batch::{Batch, Ending, Machine, Stint, Watch};
use crate::device::Gpu;
use crate::error::Error;
use crate::plan::Launch;
use crate::reduce::Total;
use crate::split::{self, Split};

/// The points that keep a GPU busy even if each thread takes several. Tests lower it with the cost
/// of waking a CPU's thread.
pub(super) fn busy(machine: &Machine) -> usize {
    40 * machine.costs.wake
}

/// Gives the first fault.
pub(crate) fn run(
    ordinal: usize,
    stint: &Stint<'_>,
    launches: &mut [Launch<'_>],
    watch: &mut Watch<'_>,
) -> Result<Option<Error>, Error> {
    launches.iter_mut().for_each(Launch::begin);
    let alarm = &AtomicUsize::new(usize::MAX);
    let batches =
        &Vec::from_iter(launches.iter().map(|own| Batch::new(stint, own, iter::empty(), alarm)));
    let kernels = batches.iter().map(Kernel::new).collect::<Result<Vec<_>, _>>()?;
    let gpu = Gpu::open(ordinal)?;
    let (mut homes, status) = (Homes::new(gpu), Status::new(gpu, batches)?);
    let mut outcome = Ok(());
    for launch in &*launches {
        launch.for_each_field(|field, _| {
            outcome = outcome.clone().and_then(|()| field.to_gpu(gpu, false).map(drop))
        });
    }
    outcome?;
    let call = |own: Option<_>| {
        own.map(|kernel| Call::new(kernel, busy(stint.all.machine), &mut homes, &status))
            .transpose()
    };
    let calls = &kernels.into_iter().map(call).collect::<Result<Vec<_>, _>>()?;

    let times = vec![Duration::ZERO; watch.meters.len()];
    let mut queue = Queue { batches, calls, homes, status, launched: Vec::new(), times };
    let mut progress =
        |steps| watch.progress.iter_mut().for_each(|report| report(stint.done + steps));
    let fault = match stint.session {
        Some(session) => {
            let mut split = Split::new(stint, batches.iter())?;
            // SAFETY: invariant 4, and the launches keep to their windows.
            unsafe {
                split.run((stint, session), &mut |share, _| queue.share(share), &mut progress)
            }?
        }
        None => {
            queue.steps(&mut progress)?;
            queue.settle()?;
            stint.first_fault(batches.iter())
        }
    };
    launches.iter().for_each(Launch::finish);
    if fault.is_some() {
        return Ok(fault);
    }
    let Queue { status, times, .. } = queue;
    let wanted = Vec::from_iter(
        batches.iter().flat_map(|batch| batch.wanted.clone().map(move |step| (batch, step))),
    );
    let words = match status.has_totals() && !wanted.is_empty() {
        true => status.words()?,
        false => vec![0; status.memory.bytes / size_of::<u64>()],
    };
    let mut totals =
        Vec::from_iter(wanted.iter().map(|&(batch, step)| status.found(&words, batch, step)));
    if let Some(session) = stint.session {
        split::add_up(session, &mut Vec::from_iter(totals.iter_mut().flatten()))?;
    }
    for ((batch, step), totals) in wanted.into_iter().zip(totals) {
        watch.endings.push(Ending::new(batch, step, totals.iter().map(Total::value).collect()));
    }
    watch
        .meters
        .iter_mut()
        .zip(batches)
        .zip(times)
        .for_each(|((meter, batch), time)| meter.add(batch, time));
    Ok(None)
}
