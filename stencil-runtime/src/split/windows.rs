//! A window is the box in which a rank runs an act in one step. Along a periodic axis it goes on
//! beyond the seam, so that it stays one box.

use std::array;

use super::Call;
use super::bands::Band;
use crate::bounds::Bounds;
use crate::plan::{Act, Clip, Share, Windows};
use crate::ranks::Partition;

/// The windows of a band, by call, job and step.
#[derive(Clone)]
pub(super) struct Schedule {
    first_step: usize,
    boxes: Vec<Vec<Vec<Bounds>>>,
}

impl Schedule {
    pub fn new(calls: &[Call<'_>], band: &Band) -> Self {
        let of_call = |(number, call): (usize, &Call<'_>)| {
            let steps = if band.calls.contains(&number) { band.steps.len() } else { 0 };
            vec![vec![Bounds::EMPTY; steps]; call.acts.len()]
        };
        Self {
            first_step: band.steps.start,
            boxes: calls.iter().enumerate().map(of_call).collect(),
        }
    }

    pub fn set(&mut self, call: usize, job: usize, step: usize, window: Bounds) {
        self.boxes[call][job][step - self.first_step] = window;
    }

    /// Each window with its call, its job and its step.
    pub fn iter(&self) -> impl Iterator<Item = ([usize; 3], Bounds)> {
        self.boxes.iter().enumerate().flat_map(move |(call, jobs)| {
            jobs.iter().enumerate().flat_map(move |(job, steps)| {
                steps
                    .iter()
                    .zip(self.first_step..)
                    .map(move |(&window, step)| ([call, job, step], window))
            })
        })
    }

    pub fn share(&self, calls: &[Call<'_>], band: &Band, rank: usize) -> Share {
        let of_act = |call: &Call<'_>, act: &Act<'_>, windows: &[Bounds]| {
            let own = call.partition.part(rank, &act.domain());
            let clips = |window: &Bounds| {
                let parts = parts(act, window);
                let inside = parts.iter().map(|part| (part.intersection(&own), true));
                let outside =
                    parts.iter().flat_map(|part| part.outside([&own])).map(|part| (part, false));
                let all = inside.chain(outside).filter(|(bounds, _)| !bounds.is_empty());
                match act.launch.schedule.reductions().next() {
                    Some(_) => all.map(|(bounds, is_own)| Clip { bounds, is_own }).collect(),
                    None => parts.iter().map(|&bounds| Clip { bounds, is_own: true }).collect(),
                }
            };
            let frame = windows.iter().fold(Bounds::EMPTY, |hull, window| hull.hull(window));
            Windows { frame, seams: act.seams(), clips: windows.iter().map(clips).collect() }
        };
        let of_call = |(call, jobs): (&Call<'_>, &Vec<Vec<Bounds>>)| {
            call.acts.iter().zip(jobs).map(|(act, windows)| of_act(call, act, windows)).collect()
        };
        Share {
            steps: band.steps.clone(),
            windows: calls.iter().zip(&self.boxes).map(of_call).collect(),
        }
    }
}

/// The least window with a rank's own points and the `wanted` ones.
pub(super) fn around(
    act: &Act<'_>,
    partition: &Partition,
    rank: usize,
    wanted: impl Iterator<Item = Bounds>,
) -> Bounds {
    let (domain, seams) = (act.domain(), act.seams());
    let home = partition.part(rank, &Bounds::of_shape(partition.cells));
    let nearest = |own: Bounds| {
        own.moved(array::from_fn(|axis| {
            let distance = |by: &isize| {
                (own.end[axis] + by).max(home.end[axis])
                    - (own.start[axis] + by).min(home.start[axis])
            };
            [0, -seams[axis], seams[axis]].into_iter().min_by_key(distance).unwrap_or(0)
        }))
    };
    let wanted = wanted.filter(|own| !own.is_empty()).map(nearest);
    let window = wanted.fold(partition.part(rank, &domain), |hull, own| hull.hull(&own));
    let is_whole = array::from_fn(|axis| {
        act.uncut()[axis] || (1..=window.len(axis) as isize).contains(&seams[axis])
    });
    if window.is_empty() { Bounds::EMPTY } else { window.with_all(is_whole, &domain) }
}

/// Disjoint boxes with an act's points in a window.
pub(super) fn parts(act: &Act<'_>, window: &Bounds) -> Vec<Bounds> {
    let (domain, mut parts) = (act.domain(), Vec::new());
    window.for_each_wrapped(act.seams(), &mut |part| parts.push(part.intersection(&domain)));
    parts.retain(|part| !part.is_empty());
    parts
}
