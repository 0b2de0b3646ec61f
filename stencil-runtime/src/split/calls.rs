//! Which ranks run some calls, and which of them computes each point of one.

use std::array;
use std::hash::Hash;

use crate::batch::Loop;
use crate::bounds::RANK;
use crate::error::Error;
use crate::field::{RawField, RawGrid};
use crate::kernel::Source;
use crate::kernel::Walk;
use crate::kernel::schedule::{ANYWHERE, Home};
use crate::plan::{Act, Launch};
use crate::ranks::{Partition, Ranks};

/// Those that the arguments' grids are split over.
#[inline]
pub(crate) fn ranks_of(sources: &[Source<'_>]) -> Result<Ranks, Error> {
    let mut all = sources
        .iter()
        .filter_map(Source::grid)
        .map(|grid| grid.ranks)
        .filter(|&own| own != Ranks::ONE);
    let first = all.next().unwrap_or(Ranks::ONE);
    match all.all(|own| own == first) {
        true => Ok(first),
        false => Err(Error::Ranks {
            problem: "a call or a program runs on one set of ranks, but has grids that are split over two".into(),
        }),
    }
}

/// What must be the same on all ranks that run a loop.
pub(crate) fn subject(all: &Loop<'_>, sources: &[Source<'_>]) -> impl Hash + use<> {
    let fields = sources.iter().flat_map(|source| match source {
        Source::Field(field) => std::slice::from_ref(*field),
        Source::Levels(levels) => levels.known(),
        Source::LevelsMut(levels) => levels.known(),
        _ => &[],
    });
    let calls = all
        .calls
        .iter()
        .map(|call| (call.info.name, call.places.to_vec(), call.cover.over, call.cover.inner));
    (Vec::from_iter(calls), Vec::from_iter(fields.map(RawField::number)), all.steps, all.first_step)
}

/// That of its grids, unless that cuts an axis that the call needs whole.
pub(crate) fn partition(launch: &Launch<'_>, ranks: Ranks) -> Result<Partition, Error> {
    let (cells, needs) = (launch.shape, needs_whole(launch));
    let grid_of = |index: usize| launch.field(index, 0).field.map(|field| &field.grid);
    let grids = [launch.leader].into_iter().chain(launch.gridded()).filter_map(grid_of);
    let is_split = |grid: &&RawGrid| grid.ranks != Ranks::ONE && grid.rank == launch.info.rank;
    let own = grids.chain(launch.list.map(|list| &list.grid)).find(is_split);
    if let Some(&RawGrid { parts, .. }) = own
        && (0..RANK).all(|axis| parts[axis] == 1 || needs[axis].is_none())
    {
        return Ok(Partition { parts, cells });
    }
    let given = array::from_fn(|axis| usize::from(needs[axis].is_some() || cells[axis] <= 1));
    match (Partition::choose(ranks.size(), cells, given), own) {
        (Some(other), _) => Ok(other),
        // Tests split all grids, also those that no user would.
        (None, Some(_)) if ranks != Ranks::usual() => {
            let causes = (0..RANK).filter_map(|axis| {
                (axis + launch.info.rank).checked_sub(RANK).zip(needs[axis].as_ref())
            });
            let causes =
                Vec::from_iter(causes.map(|(axis, cause)| format!("{cause} along axis {axis}")));
            let problem = format!(
                "{}: it {}, which leaves no axis to split over {} ranks; keep those fields on a grid that is not split",
                launch.info.name,
                causes.join(", and "),
                ranks.size()
            );
            Err(Error::Ranks { problem })
        }
        (None, _) => Ok(Partition { parts: [1; RANK], cells }),
    }
}

/// For each axis, why one rank must have all of it, if it must.
fn needs_whole(launch: &Launch<'_>) -> [Option<String>; RANK] {
    let (schedule, mut causes) = (launch.schedule, [const { None }; RANK]);
    launch.for_each_job(|job| {
        let uncut = Act { launch, job, order: Walk::IN_ORDER }.uncut();
        for axis in (0..RANK).filter(|&axis| uncut[axis]) {
            let is_swept = schedule.sweeps.iter().any(|sweep| sweep.axis == axis);
            causes[axis] = Some(
                if is_swept { "sweeps" } else { "has a write that may come from anywhere" }.into(),
            );
        }
    });
    for read in
        schedule.stages.iter().flat_map(|stage| stage.reads).filter(|read| read.scales.is_none())
    {
        let mut buffer = &schedule.buffers[read.buffer];
        while let Home::Temporary { copy_of: Some(original), .. } = buffer.home {
            buffer = &schedule.buffers[original];
        }
        // A field of lower rank is small enough to fetch.
        if let (Home::Field { field, .. }, [false, false, false, false]) =
            (buffer.home, buffer.lacks)
            && launch.field(field, 0).field.is_some_and(|own| own.grid.ranks != Ranks::ONE)
        {
            for axis in
                (0..RANK).filter(|&axis| read.anywhere[axis] && read.reach[axis] >= ANYWHERE)
            {
                causes[axis] =
                    Some(format!("reads `{}` at a run-time index", launch.info.fields[field].name));
            }
        }
    }
    causes
}
