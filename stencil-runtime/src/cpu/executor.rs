//! The one path that every call takes: plan the tiles, run them, keep the halos fresh.

use std::array;

use super::batch::{Batch, StepOf};
use super::machine::Machine;
use super::staging::Staging;
use super::{team, walk};
use crate::bounds::{Bounds, LAST, RANK};
use crate::error::Error;
use crate::field::LINE;
use crate::kernel::{Tile, UniformCode, Walk};
use crate::program::{Launch, Tiling, Work};
use crate::simd::Available;

/// The most steps whose uniforms are held at once. Every usual depth of a tile divides it.
pub(super) const BATCH: usize = 1536;

pub(crate) fn run(
    launch: &mut Launch<'_>,
    uniform_code: &UniformCode<'_>,
    uniforms: usize,
    steps: usize,
    machine: &Machine,
) -> Result<(), Error> {
    let (walk, bounds) = walk::choose(launch);
    let mut done = 0;
    while done < steps {
        let steps = launch.begin((steps - done).min(BATCH));
        let mut failure = None;
        if !bounds.is_empty() {
            let mut batch = Batch::new(launch, &walk, uniform_code, uniforms, steps);
            Executor::new(launch, &walk, &batch, machine).run(bounds, steps, machine);
            failure = batch.failure();
        }
        launch.finish(steps);
        if let Some((step, point, fault)) = failure {
            let point =
                point[RANK - launch.info.rank..].iter().map(|&index| index as usize).collect();
            return Err(Error::Fault { kernel: launch.info.name, fault, point, step: done + step });
        }
        done += steps;
    }
    Ok(())
}

pub(super) struct Executor<'a> {
    launch: &'a Launch<'a>,
    walk: &'a Walk,
    batch: &'a Batch<'a>,
    pub staging: Option<Staging<'a>>,
    pub isa: Available,
    /// Whether some output has a halo that follows its interior.
    has_images: bool,
    pub streaming: bool,
}

impl<'a> Executor<'a> {
    pub fn new(
        launch: &'a Launch<'a>,
        walk: &'a Walk,
        batch: &'a Batch<'a>,
        machine: &Machine,
    ) -> Self {
        let mut outputs = launch.info.fields.iter().filter(|field| field.access.writes());
        Self {
            launch,
            walk,
            batch,
            staging: Staging::needed(launch, walk, batch.streams(0), machine.costs.l2),
            isa: Available::up_to(machine.instruction_set),
            has_images: outputs.any(|output| {
                launch.buffer(output, 0).field.is_some_and(|field| !field.images.is_empty())
            }),
            streaming: false,
        }
    }

    pub fn plan(&mut self, bounds: Bounds, steps: usize, machine: &Machine) -> Tiling {
        let code = &self.batch.code;
        let cycles = code.cycles as f64 * code.lane as f64 / self.isa.width() as f64;
        // Planning would take longer than such a call.
        if cycles * bounds.volume() as f64 * steps as f64 <= (machine.costs.wake / 2) as f64 {
            return Tiling::whole(bounds);
        }
        let work = self.work(bounds, steps, cycles);
        let tiling = work.plan(&machine.costs, rayon::current_num_threads);
        // Streaming saves reading what is about to be overwritten, unless that is in cache anyway.
        self.streaming =
            tiling.depth == 1 && work.footprint() > machine.costs.shared && self.only_overwrites();
        tiling
    }

    fn run(mut self, bounds: Bounds, steps: usize, machine: &Machine) {
        let tiling = self.plan(bounds, steps, machine);
        if tiling.is_whole() {
            (0..steps)
                .take_while(|&step| !self.batch.failed_before(step))
                .for_each(|step| self.tile(step, &bounds));
        } else {
            self.run_tiled(&tiling, steps);
        }
    }

    fn only_overwrites(&self) -> bool {
        let fields = self.launch.info.fields;
        let origins = || {
            fields
                .iter()
                .zip(self.batch.streams(0))
                .map(|(field, stream)| (field.access, stream.origin))
        };
        let is_read = |origin| origins().any(|(access, other)| access.reads() && other == origin);
        origins().all(|(access, origin)| !access.writes() || !is_read(origin))
    }

    fn work(&self, bounds: Bounds, steps: usize, cycles: f64) -> Work {
        let Self { launch, walk, batch, .. } = self;
        let code = &batch.code;
        let (dependence, reach) = (launch.dependence(), launch.radius(|_| true));
        let mut grain = if walk.dense { code.block } else { [1; RANK] };
        grain[LAST] = LINE / code.lane;
        Work {
            bounds,
            steps,
            depth_limit: if launch.obstacle_to_tiling().is_none() { steps } else { 1 },
            reach: walk.axes.map(|axis| reach[axis]),
            dependence: walk.axes.map(|axis| dependence[axis]),
            periodic: walk.axes.map(|axis| launch.periodic[axis]),
            bytes: launch.bytes_per_point(),
            cycles,
            grain,
        }
    }

    fn run_tiled(&self, tiling: &Tiling, steps: usize) {
        let phases = tiling.phases();
        let rounds = steps.div_ceil(tiling.depth) * phases.len();
        team::run(
            tiling.threads,
            rounds,
            &|round| phases[round % phases.len()].len(),
            &|round, index| {
                // A band with a fault is finished, so that the first fault is among those found.
                let first = round / phases.len() * tiling.depth;
                if !self.batch.failed_before(first) {
                    let (piece, steps) =
                        (&phases[round % phases.len()][index], tiling.depth.min(steps - first));
                    tiling.walk(piece, steps, &mut |step, bounds| self.tile(first + step, bounds));
                }
            },
        );
    }

    /// Computes one box, and its images in the outputs' halos.
    #[inline]
    fn tile(&self, step: usize, bounds: &Bounds) {
        let Self { launch, walk, batch, isa, streaming, .. } = *self;
        let tile = Tile {
            bounds: *bounds,
            walk,
            streams: batch.streams(step),
            uniforms: batch.uniforms(step),
            step: &StepOf(batch, step),
            isa,
            streaming,
        };
        // SAFETY: the launch gives invariants 4 to 6, and the tiling 7. What the loops cannot use
        // in place is staged.
        unsafe {
            match &self.staging {
                None => (batch.code.run)(&tile),
                Some(staging) => staging.run(&batch.code, step, tile),
            }
        }
        if self.has_images {
            let last = walk.point(bounds.end.map(|end| end - 1));
            let written = Bounds {
                start: walk.point(bounds.start),
                end: array::from_fn(|axis| last[axis] + 1),
            };
            let outputs = launch.info.fields.iter().filter(|field| field.access.writes());
            for field in outputs.filter_map(|output| launch.buffer(output, step).field) {
                // SAFETY: invariants 4 and 7: whoever reads an image is no further from its source.
                unsafe { field.images.spread(&field.view, &written) }
            }
        }
    }
}
