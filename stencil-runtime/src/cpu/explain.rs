//! What the executor would do with a launch, in words.

use super::batch::Batch;
use super::executor::{BATCH, Executor};
use super::machine::Machine;
use super::walk;
use crate::bounds::RANK;
use crate::kernel::{UniformCode, Walk};
use crate::program::{Launch, Tiling, UNCUT};

pub(crate) fn explain(
    launch: &Launch<'_>,
    uniform_code: &UniformCode<'_>,
    uniforms: usize,
    steps: usize,
    machine: &Machine,
) -> String {
    let info = launch.info;
    let (walk, bounds) = walk::choose(launch);
    let points = product(&launch.coverage.counts[RANK - info.rank..]);
    let mut lines = vec![format!("{}: {points} points, {steps} step(s)", info.name)];
    if steps == 0 || bounds.is_empty() {
        return lines.concat();
    }
    let batch = Batch::new(launch, &walk, uniform_code, uniforms, 1);
    let mut executor = Executor::new(launch, &walk, &batch, machine);
    let tiling = executor.plan(bounds, steps.min(BATCH), machine);
    let (isa, code) = (executor.isa, &batch.code);

    let loads: usize = info
        .fields
        .iter()
        .filter(|field| field.access.reads())
        .map(|field| field.points.len())
        .sum();
    lines.push(
        "passes: 1, with every `let` in registers, and computed again where it is read at an \
         offset"
            .into(),
    );
    lines.push(format!(
        "each point: {} operations, {loads} loads, {} bytes in all buffers",
        info.operations,
        launch.bytes_per_point()
    ));
    let rows = if walk.dense && isa.is_tuned() { code.block.iter().product() } else { 1 };
    lines.push(format!(
        "vectors: {}, {} points each, {rows} row(s) at once",
        isa.name(),
        isa.width() / code.lane
    ));
    lines.push(format!("threads: {}", tiling.threads));
    lines.extend(tiles(&tiling, &walk, info.rank));
    if executor.streaming {
        lines.push("stores: past the caches".into());
    }

    let mut slower = |reason: String| lines.push(format!("slower, because {reason}"));
    if let Some(obstacle) = launch.obstacle_to_tiling().filter(|_| steps > 1) {
        slower(format!("{obstacle}: tiles take one step at a time"));
    }
    if !walk.dense {
        slower(
            "points are skipped, or the output is not in row-major order: rows share no loads"
                .into(),
        );
    }
    for &field in executor.staging.iter().flat_map(|staging| &staging.strided) {
        slower(format!(
            "`{}` is not contiguous along the vectors: it is copied a box at a time",
            info.fields[field].name
        ));
    }
    for &(field, _) in &launch.supplied {
        slower(format!(
            "`{}` has no halo: its edges are copied a box at a time",
            info.fields[field].name
        ));
    }
    lines.join("\n  ")
}

fn tiles(tiling: &Tiling, walk: &Walk, rank: usize) -> Vec<String> {
    let by_axis =
        |sizes: [usize; RANK]| product(&walk.loops.map(|level| sizes[level])[RANK - rank..]);
    let mut lines = vec![format!(
        "tiles: {} step(s) deep, in {} piece(s)",
        tiling.depth,
        by_axis(tiling.pieces)
    )];
    for (block, cache) in
        tiling.blocks.iter().zip(["second", "first"]).filter(|(block, _)| **block != [UNCUT; RANK])
    {
        let size = by_axis(std::array::from_fn(|level| block[level].min(tiling.bounds.len(level))));
        lines.push(format!("blocks for the {cache}-level cache: {size}"));
    }
    lines
}

fn product(factors: &[usize]) -> String {
    factors.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ")
}
