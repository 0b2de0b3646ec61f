//! What the executor would do with a launch, in words.

use std::collections::BTreeSet;
use std::iter;

use super::batch::{Batch, Uniforms};
use super::executor::{Executor, Plan};
use super::machine::Machine;
use super::steps::{BATCH, place_edges};
use super::walk;
use crate::bounds::{LAST, RANK};
use crate::error::Error;
use crate::kernel::schedule::Home;
use crate::kernel::{UniformCode, Walk};
use crate::program::{Launch, Supply, UNCUT};

pub(crate) fn explain(
    launch: &mut Launch<'_>,
    uniform_code: &UniformCode<'_>,
    steps: usize,
    machine: &Machine,
) -> Result<String, Error> {
    let (info, schedule) = (launch.info, launch.schedule);
    let points = product(&launch.coverage.counts[RANK - info.rank..]);
    let mut lines = vec![format!("{}: {points} points, {steps} step(s)", info.name)];
    if steps == 0 || launch.coverage.is_empty() {
        return Ok(lines.concat());
    }
    let uniforms = Uniforms::new(launch, uniform_code, 1);
    place_edges(launch, &uniforms, 0, 1)?;
    let (walk, bounds) = walk::of_launch(launch);
    let batch = Batch::new(launch, &uniforms, 0..1, iter::empty());
    let executor = Executor::new(&batch, &walk, machine);

    let reads = schedule.stages.iter().flat_map(|stage| stage.reads);
    lines.push(format!(
        "each point: {} operations, {} loads, {} bytes in all fields",
        info.operations,
        reads.map(|read| read.points.len()).sum::<usize>(),
        launch.bytes_per_point()
    ));
    if !schedule.recomputed.is_empty() {
        let names = schedule.recomputed.join("`, `");
        lines.push(format!("fused, and computed again where read at an offset: `{names}`"));
    }
    lines.push(format!("passes: {}", schedule.passes.len()));
    for (number, pass) in schedule.passes.iter().enumerate() {
        let plan = executor.plan(pass, bounds, steps.min(BATCH));
        lines.push(format!(
            "pass {}{}:",
            number + 1,
            if pass.in_place { ", in place" } else { "" }
        ));
        let stages = pass.stages.clone().map(|index| stage(&executor, &plan, index));
        lines.extend(stages.chain(tiles(&plan, &walk, info.rank)).map(|line| format!("  {line}")));
    }
    lines.extend(
        obstacles(&executor, steps).iter().map(|reason| format!("slower, because {reason}")),
    );
    Ok(lines.join("\n  "))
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
    let streams = plan.streaming && executor.only_overwrites(index);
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
    }
}

/// Why the call misses a faster path.
fn obstacles(executor: &Executor<'_>, steps: usize) -> BTreeSet<String> {
    let Executor { launch, walk, batch, .. } = executor;
    let (mut reasons, across) = (BTreeSet::new(), walk.axes[LAST]);
    if let Some(obstacle) = launch.obstacle_to_tiling().filter(|_| steps > 1) {
        reasons.insert(format!("{obstacle}: tiles take one step at a time"));
    }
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

fn tiles(Plan { tiling, chunk, .. }: &Plan, walk: &Walk, rank: usize) -> Vec<String> {
    let by_axis =
        |sizes: [usize; RANK]| product(&walk.loops.map(|level| sizes[level])[RANK - rank..]);
    let mut lines = vec![format!(
        "threads: {}; tiles: {} step(s) deep, in {} piece(s)",
        tiling.threads,
        tiling.depth,
        by_axis(tiling.pieces)
    )];
    for (block, cache) in
        tiling.blocks.iter().zip(["second", "first"]).filter(|(block, _)| **block != [UNCUT; RANK])
    {
        let size = by_axis(std::array::from_fn(|level| block[level].min(tiling.bounds.len(level))));
        lines.push(format!("blocks for the {cache}-level cache: {size}"));
    }
    if *chunk != [UNCUT; RANK] {
        lines.push(format!("the stages take turns on boxes of up to {}", by_axis(*chunk)));
    }
    lines
}

fn product(factors: &[usize]) -> String {
    factors.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ")
}
