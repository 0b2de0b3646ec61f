//! What the executor would do with some calls, in words.

use std::collections::BTreeSet;
use std::iter;
use std::sync::atomic::AtomicUsize;

use smallvec::SmallVec;

use super::bands::{self, Group};
use super::executor::{Executor, Plan, Task};
use crate::batch::{Batch, Stint};
use crate::bounds::{LAST, RANK, product};
use crate::kernel::schedule::Home;
use crate::plan::{Job, Launch, Supply, UNCUT};

pub(crate) fn explain(stint: &Stint<'_>, launches: &[Launch<'_>]) -> String {
    let (steps, alarm) = (stint.steps.len(), &AtomicUsize::new(usize::MAX));
    let short = &Stint { steps: 0..steps.clamp(1, 2), ..*stint };
    let executor = |launch| Executor::new(Batch::new(short, launch, iter::empty(), alarm), stint);
    let executors: Vec<_> = launches.iter().map(executor).collect();
    let mut tasks = SmallVec::new();
    if steps > 0 {
        bands::tasks(&executors, None, &mut tasks);
    }
    let groups = bands::plan(&mut tasks, steps);

    let mut lines = Vec::new();
    for executor in &executors {
        let own = tasks.iter().filter(|task| task.act.launch.number == executor.launch.number);
        lines.push(call(executor, &own.collect::<Vec<_>>(), stint.all.steps));
    }
    for (number, group) in groups.iter().enumerate() {
        let tasks = &tasks[group.tasks.clone()];
        lines.push(tiles(group, tasks));
        if number + 1 < groups.len()
            || (group.tiling.depth == 1 && steps > 1 && !group.tiling.is_whole())
            || group.barrier.is_some() && steps > 1
        {
            lines.push(group.barrier.map_or(
                "barrier, because going on in the same tiles would be no faster".into(),
                |cause| format!("barrier, because {cause}"),
            ));
        }
    }
    lines.join("\n")
}

fn call(executor: &Executor<'_>, tasks: &[&Task<'_>], steps: usize) -> String {
    let (launch, info, schedule) =
        (executor.launch, executor.launch.info, executor.launch.schedule);
    let mut lines = vec![launch.heading(steps)];
    if tasks.is_empty() || launch.coverage.is_empty() {
        return lines.concat();
    }
    let reads = schedule.stages.iter().flat_map(|stage| stage.reads);
    lines.push(format!(
        "each point: {} operations, {} loads, {} bytes in all fields",
        info.operations,
        reads.map(|read| read.points.len()).sum::<usize>(),
        Launch::bytes_per_point(&[launch])
    ));
    if launch.list.is_some() {
        lines.push(format!(
            "each entry computes on its own, and has {} write(s) to fields",
            schedule.writes.len()
        ));
        return lines.join("\n  ");
    }
    if !schedule.recomputed.is_empty() {
        let names = schedule.recomputed.join("`, `");
        lines.push(format!("fused, and computed again where read at an offset: `{names}`"));
    }
    lines.extend(
        executor.swaps.iter().map(|swap| format!("`{}` takes its steps in one buffer", swap.name)),
    );
    lines.push(format!("passes: {}", schedule.passes.len()));
    let passes = tasks.iter().filter(|task| matches!(task.act.job, Job::Pass(_)));
    for (number, Task { plan, .. }) in passes.enumerate() {
        lines.push(format!(
            "pass {}{}:",
            number + 1,
            if plan.pass.in_place { ", in place" } else { "" }
        ));
        lines.extend(
            plan.pass.stages.clone().map(|index| format!("  {}", stage(executor, plan, index))),
        );
        if plan.chunk != [UNCUT; RANK] {
            lines.push(format!(
                "  the stages take turns on boxes of up to {}",
                by_axis(executor, plan.chunk)
            ));
        }
    }
    lines.extend(obstacles(executor).iter().map(|reason| format!("slower, because {reason}")));
    lines.join("\n  ")
}

fn stage(executor: &Executor<'_>, plan: &Plan, index: usize) -> String {
    let Executor { launch, walk, isa, .. } = executor;
    let (stage, nest) = (&launch.schedule.stages[index], &executor.batch.code().nests[index]);
    let mut written: Vec<String> = stage.writes.iter().map(|&own| buffer(launch, own)).collect();
    written.dedup();
    let mut parts = vec![format!("writes {}", written.join(" and "))];
    for sweep in stage.sweeps.iter().map(|&sweep| &launch.schedule.sweeps[sweep]) {
        let axis = launch.info.axes[sweep.axis + launch.info.rank - RANK];
        parts.push(format!("{} along {axis}", if sweep.backward { "backward" } else { "forward" }));
    }
    if stage.overwritten_by.is_some() {
        parts.push("only where a sweep does not".into());
    }
    if stage.tests != 0 {
        parts.push("split at its regions".into());
    }
    let streams = plan.streaming.contains(&index);
    parts.extend(streams.then(|| "past the caches".into()));
    let rows = if walk.dense && isa.is_tuned() { nest.block.iter().product() } else { 1 };
    let (name, lanes) = (isa.name(), isa.width() / nest.lane);
    format!("{}; vectors: {name}, {lanes} points each, {rows} row(s) at once", parts.join(", "))
}

fn buffer(launch: &Launch<'_>, buffer: usize) -> String {
    match launch.schedule.buffers[buffer].home {
        Home::Field { field, .. } => format!("`{}`", launch.info.fields[field].name),
        Home::Temporary { name, shared, copy_of } => {
            let what = if copy_of.is_some() { "the old " } else { "" };
            format!(
                "{what}`{name}` to {}",
                if shared { "a scratch grid" } else { "a buffer in cache" }
            )
        }
        Home::Reduced(_, reducer) => format!("into `{reducer:?}`").to_lowercase(),
        Home::Data(_) | Home::Held => "the list".into(),
    }
}

/// Why the call misses a faster path.
fn obstacles(executor: &Executor<'_>) -> BTreeSet<String> {
    let Executor { launch, walk, batch, .. } = executor;
    let (mut reasons, across) = (BTreeSet::new(), walk.axes[LAST]);
    if !walk.dense {
        let reason = "points are skipped, or the output is not in row-major order";
        reasons.insert(format!("{reason}: rows share no loads"));
    }
    if launch.schedule.sweeps.iter().any(|sweep| sweep.axis == across) {
        reasons.insert("a sweep runs along the contiguous axis: its vectors are gathered".into());
    }
    for (index, own) in launch.schedule.buffers.iter().enumerate() {
        let Home::Field { field, .. } = own.home else { continue };
        let (name, size) = (buffer(launch, index), batch.code().kinds[index].size() as isize);
        if !own.lacks[across] && batch.homes(0)[index].along(walk).advances[LAST] != size {
            let how = "it is copied a box at a time";
            reasons.insert(format!("{name} is not contiguous along the vectors: {how}"));
        }
        reasons.extend(launch.supply_of(field).map(|supply| match supply {
            Supply::Images(_) => {
                format!("{name} has no halo: its edges are copied a box at a time")
            }
            Supply::Copy(_) => format!("{name} has no halo: it is copied to a field that has one"),
        }));
    }
    reasons
}

fn tiles(Group { tiling, .. }: &Group, tasks: &[Task<'_>]) -> String {
    let names: Vec<String> = tasks.iter().map(name).collect();
    let executor = tasks[0].executor;
    let mut lines = vec![
        format!("in the same tiles: {}", names.join(", ")),
        format!(
            "threads: {}; tiles: {} step(s) deep, in {} piece(s), {} or more at a time",
            tiling.threads,
            tiling.depth,
            by_axis(executor, tiling.pieces),
            tiling.phases().iter().map(Vec::len).min().unwrap_or(0)
        ),
    ];
    for (block, cache) in tiling
        .blocks
        .iter()
        .zip(["first", "second", "third"])
        .rev()
        .filter(|(block, _)| **block != [UNCUT; RANK])
    {
        let size = by_axis(
            executor,
            std::array::from_fn(|level| block[level].min(tiling.bounds.len(level))),
        );
        lines.push(format!("blocks for the {cache}-level cache: {size}"));
    }
    if tiling.stint < tiling.depth {
        lines.push(format!("the smaller blocks take {} step(s) at once", tiling.stint));
    }
    lines.join("\n  ")
}

fn name(Task { act, .. }: &Task<'_>) -> String {
    let (kernel, passes) = (act.launch.info.name, act.launch.schedule.passes);
    match act.job {
        Job::Pass(own) if passes.len() > 1 => format!(
            "pass {} of `{kernel}`",
            passes.iter().take_while(|pass| pass.stages != own.stages).count() + 1
        ),
        Job::Pass(_) | Job::Gather => format!("`{kernel}`"),
        Job::Carry(field) => format!(
            "a copy of `{}` where `{kernel}` does not write it",
            act.launch.info.fields[field].name
        ),
        Job::Spread(_) => format!("the halos of `{kernel}`"),
        Job::Scatter => format!("the writes of `{kernel}`"),
    }
}

fn by_axis(executor: &Executor<'_>, sizes: [usize; RANK]) -> String {
    product(&executor.walk.loops.map(|level| sizes[level])[RANK - executor.launch.info.rank..])
}
