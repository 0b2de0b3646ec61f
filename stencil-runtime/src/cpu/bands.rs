//! Runs a batch of steps: groups its acts, plans tiles for each group, and shares them out.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;
use std::{array, mem};

use smallvec::SmallVec;

use super::clipped::Clipped;
use super::executor::{Executor, Task};
use super::swap::Swap;
use super::tally::Tally;
use crate::bounds::{Bounds, LAST, RANK};
use crate::plan::{Barrier, Chain, Clip, Course, Job, Launch, Piece, Share, Tiling, Work};
use crate::threads;

/// Tasks that run in the same tiles.
pub(super) struct Group {
    pub tasks: Range<usize>,
    pub tiling: Tiling,
    courses: SmallVec<Course, 1>,
    /// By loop. The tiling has one point along them.
    uncut: [bool; RANK],
    cycles: f64,
    footprint: usize,
    /// Why it cannot share tiles with the next group, or with its own next step. With none, sharing
    /// would not pay.
    pub barrier: Option<Barrier>,
}

#[inline]
pub(super) fn tasks<'a>(
    executors: &'a [Executor<'a>],
    share: Option<&Share>,
    tasks: &mut SmallVec<Task<'a>, 1>,
) {
    for executor in executors.iter().filter(|own| own.is_ever_needed()) {
        let mut windows =
            share.map(|share| (share.windows[executor.launch.number].iter(), share.steps.start));
        executor.launch.for_each_job(|job| {
            let mut task = Task::new(executor, job);
            task.windows = windows.as_mut().and_then(|(all, first)| {
                Some(Box::new(Clipped::new(&task.act, all.next()?, *first)))
            });
            if task.windows.as_ref().is_none_or(|own| !own.frame.is_empty()) {
                tasks.push(task);
            }
        });
    }
}

/// Runs all points of some steps, or a rank's `share` of them.
pub(super) fn run(
    executors: &[Executor<'_>],
    (Range { start, end }, share): (Range<usize>, Option<&Share>),
    tally: &mut Tally,
    mut progress: Option<&mut dyn FnMut(usize)>,
) {
    let (mut tasks, steps) = (SmallVec::new(), end - start);
    self::tasks(executors, share, &mut tasks);
    // Planning would take longer than such a batch.
    let cycles = tasks.iter().map(Task::cycles).sum::<f64>() * steps as f64;
    let groups = if cycles > (executors[0].machine.costs.wake / 2) as f64 {
        plan(&mut tasks, steps)
    } else {
        Vec::new()
    };
    if groups.iter().all(|group| group.tiling.is_whole()) {
        for step in start..end {
            for task in &tasks {
                if task.executor.batch.follows_fault(step) {
                    return;
                }
                timed(task, step, &task.counts, tally);
            }
            progress.iter_mut().for_each(|report| report(step + 1));
        }
        return;
    }

    // Only a lone group is more than a step deep.
    let (depth, calls, is_timed) =
        (groups[0].tiling.depth, executors.len(), !tally.busy.is_empty());
    let phases = groups
        .iter()
        .flat_map(|group| group.tiling.phases().into_iter().map(move |pieces| (group, pieces)));
    let phases: SmallVec<(&Group, Vec<Piece>), 4> = phases.collect();
    debug_assert!(
        phases.iter().all(|(group, pieces)| group.keeps_apart(pieces, &tasks)),
        "tiles that run at the same time meet where a pass works in place"
    );
    let all = Mutex::new(tally);
    threads::run(
        groups.iter().map(|group| group.tiling.threads).max().unwrap_or(1),
        steps.div_ceil(depth) * phases.len(),
        &|round| phases[round % phases.len()].1.len(),
        &|round, index| {
            let (first, (group, pieces)) =
                (start + round / phases.len() * depth, &phases[round % phases.len()]);
            // A band with a fault is finished, so that the first fault is among those found.
            if executors[0].batch.follows_fault(first) {
                return;
            }
            let (tasks, mut own) =
                (&tasks[group.tasks.clone()], Tally::new(first, calls, is_timed));
            let has_columns = group.uncut != [false; RANK];
            group.tiling.walk(
                &pieces[index],
                depth.min(end - first),
                &group.courses,
                |step, task, counts| {
                    let task = &tasks[task];
                    let counts = if has_columns {
                        &counts.with_all(group.uncut, &task.counts)
                    } else {
                        counts
                    };
                    timed(task, first + step, counts, &mut own);
                },
            );
            if own.has_findings() {
                all.lock().unwrap_or_else(PoisonError::into_inner).merge(own);
            }
        },
        &|| executors.iter().any(|executor| executor.batch.is_forcing()),
        &mut |rounds| {
            progress
                .iter_mut()
                .for_each(|report| report(end.min(start + rounds / phases.len() * depth)))
        },
    );
}

#[inline]
fn timed(task: &Task<'_>, step: usize, counts: &Bounds, tally: &mut Tally) {
    let clock = (!tally.busy.is_empty()).then(Instant::now);
    // SAFETY: the launch gives invariants 4 to 6, and the tiling 7.
    let run = |counts: &Bounds, tally: &mut Tally| unsafe { task.run(step, counts, tally) };
    match &task.windows {
        None => run(counts, tally),
        Some(windows) => windows.for_each_part(step, counts, |Clip { bounds, is_own }| {
            tally.is_muted = !is_own;
            run(&bounds, tally);
        }),
    }
    if let Some(clock) = clock {
        tally.busy[task.act.launch.number] += clock.elapsed();
    }
}

/// Groups the tasks, and fits each to its tiles.
pub(super) fn plan(tasks: &mut [Task<'_>], steps: usize) -> Vec<Group> {
    let Some(first) = tasks.first() else { return Vec::new() };
    let (mut groups, mut chain, mut start) = (Vec::new(), Chain::of(first.act), 0);
    for end in 1..tasks.len() {
        if let Err(barrier) = chain.push(tasks[end].act) {
            let chain = mem::replace(&mut chain, Chain::of(tasks[end].act));
            add_groups(
                &chain,
                tasks,
                mem::replace(&mut start, end),
                (steps, Some(barrier)),
                &mut groups,
            );
        }
    }
    let barrier = groups.last().and_then(|group: &Group| group.barrier);
    let barrier = barrier.or_else(|| if steps > 1 { chain.barrier_between_steps() } else { None });
    add_groups(&chain, tasks, start, (steps, barrier), &mut groups);
    for group in &groups {
        let is_alone = group.tasks.len() == 1 && group.tiling.depth == 1;
        tasks[group.tasks.clone()].iter_mut().for_each(|task| task.fit(group.footprint, is_alone));
    }
    groups
}

/// One group for the chain, or one for each of its acts if that is faster.
fn add_groups(
    chain: &Chain<'_>,
    tasks: &[Task<'_>],
    start: usize,
    (steps, barrier): (usize, Option<Barrier>),
    groups: &mut Vec<Group>,
) {
    let own = start..start + chain.acts().len();
    let fused = Group {
        barrier,
        ..Group::new(chain, tasks, own.clone(), steps, barrier.is_none() && steps > 1)
    };
    let alone = |index: usize| {
        Group::new(&Chain::of(tasks[index].act), tasks, index..index + 1, steps, false)
    };
    let mut apart: Vec<Group> = own.clone().filter(|_| own.len() > 1).map(alone).collect();
    if let Some(last) = apart.last_mut() {
        last.barrier = barrier;
    }
    if !apart.is_empty() && apart.iter().map(|group| group.cycles).sum::<f64>() < fused.cycles {
        groups.append(&mut apart);
    } else {
        groups.push(fused);
    }
}

impl Group {
    /// Whether invariant 7 holds among `pieces` for the acts that work in place. No result would
    /// show a breach, since the cells that a tile reads are written again with the same values.
    fn keeps_apart(&self, pieces: &[Piece], all: &[Task<'_>]) -> bool {
        let tasks = all[self.tasks.clone()].iter().zip(&self.courses);
        tasks.filter(|(task, _)| task.act.is_in_place()).all(|(task, course)| {
            self.tiling.keeps_apart(pieces, course, task.act.reach_in_place())
        })
    }

    /// To the planner, a whole column along the uncut axes is one point.
    fn new(
        chain: &Chain<'_>,
        all: &[Task<'_>],
        own: Range<usize>,
        steps: usize,
        repeats: bool,
    ) -> Self {
        let tasks = &all[own.clone()];
        let (act, costs) = (tasks[0].act, &tasks[0].executor.machine.costs);
        let uncut = act.order.map(|axis| chain.uncut[axis]);
        let mut grain = tasks.iter().fold([1; RANK], |most, task| {
            let own = task.grain(uncut);
            array::from_fn(|level| own[level].max(most[level]))
        });
        // Along the last axis sides lean by whole cache lines, so that vectors stay aligned.
        let skew = chain
            .skew(array::from_fn(|level| if level == LAST { grain[LAST] } else { 1 }), repeats);
        // An act that works in place reads only the halo beyond a seam.
        let may_wrap =
            |level: usize| skew.slope[level] > 0 || (skew.spread[level] > 0 && tasks.len() > 1);
        let periods = act.order.map(|axis| act.launch.edges.periods[axis]);
        // A rank's windows go on beyond a seam as if there were none, unless their ends come to meet.
        let frame = tasks.iter().fold(Bounds::EMPTY, |hull, task| hull.hull(&task.frame()));
        let is_framed: [bool; RANK] = array::from_fn(|level| {
            tasks[0].windows.as_ref().is_some_and(|own| match own.seams[level] as usize {
                0 => periods[level] == 0,
                period => frame.len(level) + skew.margin(level) <= period,
            })
        });
        let extent = |task: &Task<'_>| {
            task.counts
                .with_all(array::from_fn(|level| is_framed[level] && !uncut[level]), &task.frame())
        };
        let periodic: [bool; RANK] =
            array::from_fn(|level| periods[level] > 0 && may_wrap(level) && !is_framed[level]);
        let bounds = tasks.iter().fold(Bounds::EMPTY, |hull, task| hull.hull(&extent(task)));
        let bounds = (0..RANK)
            .filter(|&level| periodic[level])
            .fold(bounds, |own, level| own.with(level, 0..periods[level]));
        let flat = bounds.flattened(uncut);
        let column = bounds.volume() / flat.volume();
        (0..RANK).filter(|&level| uncut[level]).for_each(|level| grain[level] = 1);

        let passes =
            tasks.iter().filter(|task| matches!(task.act.job, Job::Pass(_) | Job::Carry(_)));
        let launches: SmallVec<&Launch<'_>, 4> = passes.map(|task| task.act.launch).collect();
        let saved: usize = tasks[0].executor.swaps.iter().map(Swap::saved).sum();
        let work = Work {
            bounds: flat,
            steps,
            depth_limit: if repeats { steps } else { 1 },
            // No two points of a swapped field read the same cell.
            reach: if saved > 0 { [0; RANK] } else { skew.reach },
            slope: skew.slope,
            spread: skew.spread,
            is_fused: tasks.len() > 1,
            is_nimble: !launches.is_empty() && tasks.iter().all(Task::is_nimble),
            periodic,
            in_place: chain.acts().any(|act| act.is_in_place()),
            has_columns: column > 1,
            bytes: (Launch::bytes_per_point(&launches) - saved) * column,
            cycles: tasks.iter().map(Task::cycles).sum::<f64>() / flat.volume() as f64,
            grain,
        };
        let course = |(task, lag): (&Task<'_>, _)| Course {
            lag,
            bounds: extent(task).with_all(uncut, &flat),
        };
        let courses = tasks.iter().zip(skew.lags).map(course).collect();
        let (tiling, cycles) = work.plan(costs, rayon::current_num_threads);
        Self {
            tasks: own,
            tiling,
            courses,
            uncut,
            cycles,
            footprint: work.footprint(),
            barrier: None,
        }
    }
}
