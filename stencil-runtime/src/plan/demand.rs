//! Where each stage must run, and what it then reads, worked out backwards from the covered points.

use std::array;
use std::collections::BTreeSet;
use std::ops::Range;

use super::edges::FAR;
use super::launch::Launch;
use crate::bounds::{Bounds, RANK};
use crate::kernel::schedule::{Home, Pass, Stage};

#[derive(Default)]
pub(crate) struct Demand {
    /// The box of each stage.
    pub stages: Vec<Bounds>,
    /// The box of each buffer that the stages read.
    pub reads: Vec<Bounds>,
}

impl Demand {
    /// What the whole call needs.
    pub fn of_call(launch: &Launch<'_>) -> Self {
        let mut demand = Self::default();
        demand.work_out(launch, 0..launch.schedule.stages.len(), &launch.coverage.hull(), None);
        demand
    }

    /// What a pass needs for the covered points in a box, and their whole columns. `None` if there are none.
    pub fn of_points(launch: &Launch<'_>, pass: &Pass, points: &Bounds) -> Option<Self> {
        let (mut demand, tile) = (Self::default(), launch.coverage.tile(points));
        (!tile.is_empty()).then(|| {
            demand.of_tile(
                launch,
                pass.stages.clone(),
                &tile.with_all(pass.uncut, &launch.coverage.hull()),
            );
            demand
        })
    }

    /// Works out what some stages need for the covered points in `tile`.
    pub fn of_tile(&mut self, launch: &Launch<'_>, stages: Range<usize>, tile: &Bounds) {
        // Of a shared temporary, a tile at the edge also computes what lies beyond that edge.
        let all = launch.coverage.hull();
        let share = Bounds {
            start: array::from_fn(
                |a| if tile.start[a] > all.start[a] { tile.start[a] } else { -FAR },
            ),
            end: array::from_fn(|a| if tile.end[a] < all.end[a] { tile.end[a] } else { FAR }),
        };
        self.work_out(launch, stages, &tile.intersection(&all), Some(&share));
    }

    /// Whether a tile of the same shape, this much further on, needs just the same of these stages.
    pub fn can_move(&self, launch: &Launch<'_>, stages: Range<usize>, by: [isize; RANK]) -> bool {
        let schedule = launch.schedule;
        self.stages.iter().zip(schedule.stages).take(stages.end).skip(stages.start).all(
            |(bounds, stage)| {
                stage.writes.iter().all(|&buffer| !schedule.buffers[buffer].is_shared())
                    && launch.targets.are_even()
                    && (stage.tests == 0 || launch.edges.are_alike(stage.tests, bounds, by))
            },
        )
    }

    fn work_out(
        &mut self,
        launch: &Launch<'_>,
        mut stages: Range<usize>,
        covered: &Bounds,
        share: Option<&Bounds>,
    ) {
        let schedule = launch.schedule;
        self.stages.resize(schedule.stages.len(), Bounds::EMPTY);
        self.reads.clear();
        self.reads.resize(schedule.buffers.len(), Bounds::EMPTY);
        while !stages.is_empty() {
            let unit = schedule.unit(stages.end - 1);
            // In a sweep, a stage also serves those before it.
            for _ in 0..unit.len().min(2) {
                let mut wanted = Bounds::EMPTY;
                for index in unit.clone() {
                    wanted = wanted.hull(&self.wanted(launch, index, covered, share));
                }
                for index in unit.clone() {
                    let stage = &schedule.stages[index];
                    let mut bounds = if stage.anchored {
                        launch.targets.clip(stage.targets, covered)
                    } else {
                        wanted
                    };
                    for &sweep in stage.sweeps.iter().filter(|_| !wanted.is_empty()) {
                        let (axis, levels) =
                            (schedule.sweeps[sweep].axis, launch.edges.levels(sweep));
                        let Range { start, end } = launch
                            .targets
                            .clip(schedule.sweeps[sweep].targets, &launch.coverage.hull())
                            .range(axis);
                        bounds = bounds.with(axis, levels.start.max(start)..levels.end.min(end));
                    }
                    self.stages[index] = launch.coverage.trim(bounds, stage.strided);
                    self.add_reads(launch, stage, self.stages[index]);
                }
            }
            stages.end = unit.start;
        }
    }

    /// Where the results of a stage are wanted.
    fn wanted(
        &self,
        launch: &Launch<'_>,
        index: usize,
        covered: &Bounds,
        share: Option<&Bounds>,
    ) -> Bounds {
        let (stage, buffers) = (&launch.schedule.stages[index], launch.schedule.buffers);
        let of_buffer = |&buffer: &usize| match (buffers[buffer].home, share) {
            (Home::Temporary { shared: true, .. }, Some(share)) => {
                launch.demand.stages[index].intersection(share)
            }
            (Home::Temporary { .. }, _) => self.reads[buffer],
            _ => Bounds::EMPTY,
        };
        let own = if stage.anchored {
            launch.targets.clip(stage.targets, covered)
        } else {
            Bounds::EMPTY
        };
        stage.writes.iter().map(of_buffer).fold(own, |hull, part| hull.hull(&part))
    }

    fn add_reads(&mut self, launch: &Launch<'_>, stage: &Stage, bounds: Bounds) {
        for read in stage.reads.iter().filter(|_| !bounds.is_empty()) {
            let trimmed = |part| launch.coverage.trim(part, stage.strided);
            let bounds =
                if stage.anchored { launch.targets.clip(read.targets, &bounds) } else { bounds };
            let readers = match read.region {
                1 => bounds,
                region => launch.edges.hull(region, bounds, &trimmed),
            };
            if readers.is_empty() {
                continue;
            }
            let mut cells = readers.widened(&read.extent);
            for axis in (0..RANK).filter(|&axis| read.anywhere[axis]) {
                let scaled = read.scales.map(|scales| {
                    let [a, b] = [cells.start[axis], cells.end[axis] - 1]
                        .map(|index| scales[axis].of(index));
                    a.min(b)..a.max(b) + 1
                });
                cells = cells
                    .with(axis, scaled.unwrap_or_else(|| launch.cells(read.buffer).range(axis)));
            }
            self.reads[read.buffer] = self.reads[read.buffer].hull(&cells);
        }
    }

    /// The cells that a temporary needs memory for, if these stages are all that use it.
    pub fn cells(&self, launch: &Launch<'_>, stages: Range<usize>, buffer: usize) -> Bounds {
        let writers =
            stages.filter(|&index| launch.schedule.stages[index].writes.contains(&buffer));
        writers.fold(self.reads[buffer], |hull, index| hull.hull(&self.stages[index]))
    }

    /// The first sweep or covered point that uses `point` of the stage `first`, if any result
    /// depends on it. A temporary is computed on a box, and a fault in a corner that no one reads
    /// is none.
    pub fn first_user(
        &self,
        launch: &Launch<'_>,
        first: usize,
        point: [isize; RANK],
    ) -> Option<(usize, [isize; RANK])> {
        let (schedule, mut user) = (launch.schedule, None);
        let mut spoilt = vec![BTreeSet::<Bounds>::new(); schedule.buffers.len()];
        for (index, stage) in schedule.stages.iter().enumerate().skip(first) {
            let mut parts = BTreeSet::from_iter((index == first).then(|| Bounds::of_point(point)));
            for read in stage.reads {
                let trimmed = |part| launch.coverage.trim(part, stage.strided);
                for (cells, offset) in spoilt[read.buffer]
                    .iter()
                    .flat_map(|cells| read.points.iter().map(move |offset| (cells, offset)))
                {
                    let readers = cells.widened(&offset.map(|by| [-by; 2]));
                    let readers = readers.intersection(&self.stages[index]);
                    let targets = if stage.anchored { read.targets } else { 0 };
                    if !readers.is_empty() {
                        launch.targets.split(targets, readers, None, &mut |part, _| {
                            parts.insert(launch.edges.hull(read.region, part, &trimmed));
                        });
                    }
                }
            }
            parts.retain(|part| !part.is_empty());
            let Some(least) = parts.first() else { continue };
            let unit = &schedule.stages[schedule.unit(index)];
            if stage.anchored || !stage.sweeps.is_empty() {
                user.get_or_insert((index, least.start));
            }
            if unit.iter().any(|stage| stage.anchored) {
                return user;
            }
            // A sweep spoils whole columns of all its variables.
            let sweeps = || unit.iter().flat_map(|stage| stage.sweeps);
            let is_swept = |axis: usize| sweeps().any(|&own| schedule.sweeps[own].axis == axis);
            for &buffer in unit.iter().flat_map(|stage| stage.writes) {
                let along = (0..RANK).filter(|&a| is_swept(a) || schedule.buffers[buffer].lacks[a]);
                let column =
                    |&part: &Bounds| along.clone().fold(part, |own, a| own.with(a, -FAR..FAR));
                spoilt[buffer].extend(parts.iter().map(column));
            }
        }
        None
    }
}

impl Launch<'_> {
    /// The part of a stage's box in which a later sweep makes its work needless.
    pub fn overwritten(&self, stage: &Stage, bounds: &Bounds, has_images: bool) -> Bounds {
        // The sweep may read, in a halo, the image of a value that it overwrites.
        let is_seen = |&buffer: &usize| {
            matches!(self.schedule.buffers[buffer].home, Home::Field { .. })
                && has_images
                && !self.coverage.hull().contains(&self.demand.reads[buffer])
        };
        match stage.overwritten_by.map(|sweep| &self.schedule.sweeps[sweep]) {
            Some(sweep)
                if self.coverage.is_dense()
                    && self.targets.are_even()
                    && !stage.writes.iter().any(is_seen) =>
            {
                bounds.with(sweep.axis, self.demand.stages[sweep.stages.start].range(sweep.axis))
            }
            _ => Bounds::EMPTY,
        }
    }
}
