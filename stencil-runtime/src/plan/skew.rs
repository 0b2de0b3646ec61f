//! Which acts can share tiles, and how far each must lag behind those before it.

use std::array;

use smallvec::SmallVec;

use super::act::{Act, Touch};
use crate::bounds::{Bounds, RANK};
use crate::kernel::schedule::{ANYWHERE, Axes};

/// Each act is compared with all before it, and so many leave nothing in cache anyway.
const LONGEST: usize = 64;

/// Why all tiles must wait for each other. Each names a kernel first.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Barrier {
    #[error("`.over` has a step in `{0}`")]
    Strided(&'static str),
    #[error("`{0}` and `{1}` run on different grids, or in different orders")]
    Grids(&'static str, &'static str),
    #[error("`{0}` sweeps or gathers along every axis that is left to cut")]
    Uncut(&'static str),
    #[error("`{0}` uses `{1}`, which changes, at a run-time or scaled index, or with other axes")]
    Anywhere(&'static str, &'static str),
    #[error("`{0}` comes after {LONGEST} passes")]
    Long(&'static str),
}

/// Acts that follow each other with no barrier.
#[derive(Default)]
pub(crate) struct Chain<'a> {
    links: SmallVec<Link<'a>, 1>,
    /// The axes along which a box must hold all points.
    pub uncut: Axes,
}

struct Link<'a> {
    act: Act<'a>,
    touches: SmallVec<Touch, 4>,
}

/// By loop: the boxes of step `s` of an act lie `s * slope + lag` behind those of the first.
pub(crate) struct Skew {
    pub slope: [usize; RANK],
    pub lags: SmallVec<[usize; RANK], 1>,
    /// The greatest lag, and room for an act that works in place.
    pub spread: [usize; RANK],
    /// How far a point reads.
    pub reach: [usize; RANK],
}

/// A later act must not come nearer than `distance` to where an earlier one is, `steps` steps before.
struct Conflict {
    steps: usize,
    distance: [usize; RANK],
    /// The kernel and the memory that account for it.
    cause: (&'static str, &'static str),
}

impl<'a> Chain<'a> {
    pub fn of(act: Act<'a>) -> Self {
        Self { links: [Link { act, touches: act.touches() }].into(), uncut: act.uncut() }
    }

    pub fn acts(&self) -> impl ExactSizeIterator<Item = &Act<'a>> + Clone {
        self.links.iter().map(|link| &link.act)
    }

    /// Adds an act, unless a barrier must come before it.
    pub fn push(&mut self, act: Act<'a>) -> Result<(), Barrier> {
        let (link, own, name) =
            (Link { act, touches: act.touches() }, act.uncut(), act.launch.info.name);
        let uncut: Axes = array::from_fn(|axis| self.uncut[axis] || own[axis]);
        if self.links.len() == LONGEST {
            return Err(Barrier::Long(name));
        }
        self.links.iter().try_for_each(|earlier| earlier.allows(&link, 0, uncut))?;
        if own != self.uncut && leaves_nothing(&act, uncut) {
            let first = self.acts().find(|act| act.uncut() == uncut);
            return Err(Barrier::Uncut(first.map_or(name, |act| act.launch.info.name)));
        }
        self.links.push(link);
        self.uncut = uncut;
        Ok(())
    }

    /// Why a tile cannot go on from the last act to the next step's first, if it cannot.
    pub fn barrier_between_steps(&self) -> Option<Barrier> {
        let first = &self.links[0].act;
        if leaves_nothing(first, self.uncut) {
            return Some(Barrier::Uncut(first.launch.info.name));
        }
        let mut pairs = self
            .links
            .iter()
            .flat_map(|earlier| self.links.iter().map(move |later| (earlier, later)));
        pairs.find_map(|(earlier, later)| earlier.allows(later, 1, self.uncut).err())
    }

    /// Along each loop, all distances are multiples of its `unit`. The slope is 0 unless the chain
    /// `repeats` with no barrier.
    pub fn skew(&self, unit: [usize; RANK], repeats: bool) -> Skew {
        let order = self.links[0].act.order;
        let by_loop = |distance: [usize; RANK]| -> [usize; RANK] {
            array::from_fn(|level| match order[level] {
                axis if self.uncut[axis] => 0,
                axis => distance[axis].next_multiple_of(unit[level]),
            })
        };
        let raise = |most: &mut [usize; RANK], new: &dyn Fn(usize) -> usize| {
            *most = array::from_fn(|level| most[level].max(new(level)))
        };
        let mut skew =
            Skew { slope: [0; RANK], lags: SmallVec::new(), spread: [0; RANK], reach: [0; RANK] };
        for (index, later) in self.links.iter().enumerate() {
            let mut reach = [0; RANK];
            for touch in &later.touches {
                raise(&mut reach, &|axis| {
                    if touch.reach[axis] < ANYWHERE { touch.reach[axis] } else { 0 }
                });
            }
            // Tiles that run at one time must not meet where an act reads beside what it writes.
            let margin = if later.act.is_in_place() { by_loop(reach) } else { [0; RANK] };
            let mut lag = margin;
            for (earlier, before) in self.links[..index].iter().zip(&skew.lags) {
                for conflict in earlier.conflicts(later, 0).filter(|conflict| conflict.steps == 0) {
                    raise(&mut lag, &|level| before[level] + by_loop(conflict.distance)[level]);
                }
            }
            raise(&mut skew.spread, &|level| lag[level] + margin[level]);
            raise(&mut skew.reach, &|level| {
                if self.uncut[order[level]] { 0 } else { reach[order[level]] }
            });
            skew.lags.push(lag);
        }
        for (earlier, before) in self.links.iter().zip(&skew.lags).filter(|_| repeats) {
            for (later, lag) in self.links.iter().zip(&skew.lags) {
                for Conflict { steps, distance, .. } in earlier.conflicts(later, 1) {
                    let needed = |level: usize| {
                        (before[level] + by_loop(distance)[level]).saturating_sub(lag[level])
                    };
                    raise(&mut skew.slope, &|level| {
                        needed(level).div_ceil(steps).next_multiple_of(unit[level])
                    });
                }
            }
        }
        skew
    }
}

fn leaves_nothing(act: &Act<'_>, uncut: Axes) -> bool {
    uncut != [false; RANK] && (0..RANK).all(|axis| uncut[axis] || act.launch.shape[axis] <= 1)
}

impl Link<'_> {
    /// Whether `later` can run in this act's tiles, `steps` or more steps on.
    fn allows(&self, later: &Self, steps: usize, uncut: Axes) -> Result<(), Barrier> {
        let acts = [&self.act, &later.act];
        if let Some(act) = acts.iter().find(|act| act.is_strided()) {
            return Err(Barrier::Strided(act.launch.info.name));
        }
        let grid = |act: &Act<'_>| (act.order, act.launch.shape, act.launch.edges.periods);
        if grid(acts[0]) != grid(acts[1]) || acts.into_iter().any(outruns_period) {
            return Err(Barrier::Grids(acts[0].launch.info.name, acts[1].launch.info.name));
        }
        let is_open = |conflict: &Conflict| {
            (steps > 0 || conflict.steps == 0)
                && (0..RANK).any(|axis| conflict.distance[axis] >= ANYWHERE && !uncut[axis])
        };
        self.conflicts(later, steps)
            .find(is_open)
            .map_or(Ok(()), |Conflict { cause, .. }| Err(Barrier::Anywhere(cause.0, cause.1)))
    }

    /// For each pair of touches, their first conflict that is at least `steps` steps apart.
    fn conflicts(&self, later: &Self, steps: usize) -> impl Iterator<Item = Conflict> {
        let pairs = self
            .touches
            .iter()
            .flat_map(|first| later.touches.iter().map(move |second| (first, second)));
        let shared = pairs.filter(|(first, second)| {
            first.memory == second.memory && (first.writes || second.writes)
        });
        shared.filter_map(move |(first, second)| {
            let steps = match (first.level, second.level, first.pace.ring) {
                (Some(a), Some(b), 0) => (a == b).then_some(steps)?,
                // Two levels are in one buffer if they are a whole number of rings apart.
                (Some(a), Some(b), ring) => (steps..steps + ring).find(|steps| {
                    (b + (steps * first.pace.turns) as isize - a) % ring as isize == 0
                })?,
                _ => steps,
            };
            let distance = array::from_fn(|axis| match first.naming == second.naming {
                true if first.moves_halo || second.moves_halo => {
                    first.reach[axis]
                        + second.reach[axis]
                        + 2 * (first.overhang[axis] + second.overhang[axis])
                }
                true => first.reach[axis] + second.reach[axis],
                false => ANYWHERE,
            });
            let (link, touch) =
                if first.reach > second.reach { (self, first) } else { (later, second) };
            Some(Conflict { steps, distance, cause: (link.act.launch.info.name, touch.name) })
        })
    }
}

impl Skew {
    /// By loop: points that are this far apart in a band cannot meet in the same step.
    pub fn margin(&self, level: usize) -> usize {
        2 * (self.reach[level] + self.slope[level] + self.spread[level])
    }
}

/// Whether it has points beyond a periodic axis, as it may on fields that are not all periodic.
fn outruns_period(act: &Act<'_>) -> bool {
    let Bounds { end, .. } = act.counts();
    (0..RANK).any(|level| (1..end[level]).contains(&act.launch.edges.periods[act.order[level]]))
}
