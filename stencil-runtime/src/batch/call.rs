//! One call in a batch: its addresses, its deferred uniforms and its first fault.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError, TryLockError};

use smallvec::SmallVec;

use super::Stint;
use super::uniforms::Uniforms;
use crate::bounds::{Bounds, RANK};
use crate::error::Fault;
use crate::kernel::{Code, Hoist, Step, Stream};
use crate::plan::Launch;

/// A fault, ordered so that the first is the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Failure {
    pub step: usize,
    /// The stage, or the first of its sweep.
    unit: usize,
    /// The point, with the axes of sweeps first and those of backward ones negated.
    turn: [isize; 2 * RANK],
    pub point: [isize; RANK],
    pub fault: Fault,
}

impl Failure {
    /// Numbers that sort as the failures of several calls do: the step and the `call` first, and the
    /// point last.
    pub fn order(&self, call: usize) -> [i64; 3 + 2 * RANK] {
        let head = [self.step, call, self.unit].map(|own| own as i64);
        std::array::from_fn(|word| {
            head.get(word).copied().unwrap_or_else(|| self.turn[word - 3] as i64)
        })
    }
}

/// Some steps of a call, which run without a pause. They are counted from the first that does.
pub(crate) struct Batch<'a> {
    pub launch: &'a Launch<'a>,
    uniforms: &'a Uniforms<'a>,
    first: usize,
    homes: SmallVec<Stream, 4>,
    /// Empty unless the kernel has lookups.
    pub cells: Vec<Bounds>,
    deferred: Vec<OnceLock<u64>>,
    /// Held while the uniform code runs again.
    forcing: Mutex<()>,
    failure: Mutex<Option<Failure>>,
    /// The number of calls in a step, and for all of them the first turn that has a fault.
    pub calls: usize,
    alarm: &'a AtomicUsize,
    /// The steps whose reductions are wanted.
    pub wanted: Range<usize>,
    /// Whether it is in a program, and does nothing but reduce.
    is_optional: bool,
}

// SAFETY: invariant 9 for the uniform code; all else is `Sync`.
unsafe impl Sync for Batch<'_> {}

impl<'a> Batch<'a> {
    /// `shared` has the place of each buffer that lasts from act to act.
    #[inline(always)]
    pub fn new(
        &Stint { all, uniforms, ref steps, done, .. }: &Stint<'a>,
        launch: &'a Launch<'a>,
        shared: impl Iterator<Item = (usize, Stream)> + Clone,
        alarm: &'a AtomicUsize,
    ) -> Self {
        let (uniforms, Range { start, end }) =
            (&uniforms[launch.number], &all.codes[launch.number].1);
        let buffers = launch.schedule.buffers.len();
        let mut homes = SmallVec::with_capacity(buffers * steps.len());
        for step in 0..steps.len() {
            (0..buffers).for_each(|buffer| homes.push(launch.home(buffer, step)));
            shared.clone().for_each(|(buffer, home)| homes[step * buffers + buffer] = home);
        }
        let looked_up = if launch.schedule.has_lookups() { buffers } else { 0 };
        let defers = uniforms.code.nests.iter().any(|nest| nest.defers);
        Self {
            launch,
            uniforms,
            first: steps.start,
            homes,
            cells: (0..looked_up).map(|buffer| launch.cells(buffer)).collect(),
            deferred: vec![OnceLock::new(); if defers { uniforms.width * steps.len() } else { 0 }],
            forcing: Mutex::new(()),
            failure: Mutex::new(None),
            calls: all.calls.len(),
            alarm,
            wanted: start.saturating_sub(done)..end.saturating_sub(done).min(steps.len()),
            is_optional: all.is_lazy
                && !launch.schedule.has_effects
                && !launch.info.fields.iter().any(|field| field.access.writes()),
        }
    }

    #[inline]
    pub fn is_needed(&self, step: usize) -> bool {
        !self.is_optional || self.wanted.contains(&step)
    }

    #[inline]
    pub fn code(&self) -> &Code {
        &self.uniforms.code
    }

    #[inline]
    pub fn uniforms(&self, step: usize) -> &[u64] {
        self.uniforms.of(self.first + step)
    }

    /// Each buffer as the dense walk sees it, but for those that last only for a box.
    #[inline]
    pub fn homes(&self, step: usize) -> &[Stream] {
        let buffers = self.launch.schedule.buffers.len();
        &self.homes[step * buffers..][..buffers]
    }

    pub fn steps(&self) -> usize {
        self.homes.len() / self.launch.schedule.buffers.len()
    }

    /// Puts some buffers elsewhere, by their number and the step.
    pub fn rehouse(&mut self, home: impl Fn(usize, usize) -> Option<Stream>) {
        let buffers = self.launch.schedule.buffers.len();
        for (place, own) in self.homes.iter_mut().enumerate() {
            *own = home(place % buffers, place / buffers).unwrap_or(*own);
        }
    }

    /// Whether some thread is running the uniform code again.
    pub fn is_forcing(&self) -> bool {
        !self.deferred.is_empty()
            && matches!(self.forcing.try_lock(), Err(TryLockError::WouldBlock))
    }

    /// Counts the calls of all steps.
    #[inline]
    fn turn(&self, step: usize) -> usize {
        step * self.calls + self.launch.number
    }

    /// Whether some call before this one's `step` has a fault.
    #[inline]
    pub fn follows_fault(&self, step: usize) -> bool {
        self.alarm.load(Ordering::Relaxed) < self.turn(step)
    }

    #[inline]
    pub fn failure(&self) -> Option<Failure> {
        let is_possible = self.alarm.load(Ordering::Relaxed) < usize::MAX;
        is_possible.then(|| *self.failure.lock().unwrap_or_else(PoisonError::into_inner))?
    }
}

/// One stage in one step of a batch.
#[derive(Clone, Copy)]
pub(crate) struct StageOf<'a> {
    pub batch: &'a Batch<'a>,
    pub step: usize,
    pub stage: usize,
}

impl Step for StageOf<'_> {
    fn ready(&self, slot: usize) -> Option<u64> {
        self.batch.deferred[self.step * self.batch.uniforms.width + slot].get().copied()
    }

    fn force(&self, slot: usize) -> u64 {
        let (Self { batch, step, .. }, width) = (*self, self.batch.uniforms.width);
        let deferred = &batch.deferred[step * width..][..width];
        let _turn = batch.forcing.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&bits) = deferred[slot].get() {
            return bits;
        }
        // The whole branch keeps the values of this one run, and all else must come out as before.
        let mut values = vec![Hoist::UNSET; width];
        batch.uniforms.evaluate(batch.launch, batch.first + step, Some(slot), &mut values);
        let slots = batch.uniforms(step).iter().zip(deferred).zip(&values);
        // A slot that only the first run set means another branch, which lacks the wanted value.
        let is_set = |&((&first, _), &again): &_| (first, again) != (0, Hoist::UNSET);
        for ((&first, kept), &again) in slots.filter(is_set) {
            // The first run left deferred slots at 0.
            let before = if first == 0 { *kept.get_or_init(|| again) } else { first };
            assert!(
                before == again,
                "{}: the uniform code ran again for a per-point branch, and gave other values; \
                 evaluate the calls in that branch before it",
                batch.launch.info.name
            );
        }
        *deferred[slot].get_or_init(|| values[slot])
    }

    fn fault(&self, fault: Fault, point: [isize; RANK]) {
        let (Self { batch, step, stage }, launch) = (*self, self.batch.launch);
        let schedule = launch.schedule;
        let mut first = batch.failure.lock().unwrap_or_else(PoisonError::into_inner);
        let failure_at = |(stage, point): (usize, [isize; RANK])| {
            let mut turn = [0; 2 * RANK];
            turn[RANK..].copy_from_slice(&point);
            for (turn, &sweep) in turn.iter_mut().zip(schedule.stages[stage].sweeps) {
                let sweep = &schedule.sweeps[sweep];
                *turn = if sweep.backward { -point[sweep.axis] } else { point[sweep.axis] };
            }
            Failure { step, unit: schedule.unit(stage).start, turn, point, fault }
        };
        let (own, mut failure) = (&schedule.stages[stage], failure_at((stage, point)));
        if !own.anchored {
            // Finding who needs a point is slow, and pointless if they come after the first fault.
            let reach = launch.radius();
            let earliest = std::array::from_fn(|axis| point[axis] - reach[axis] as isize);
            let is_late = |first: Failure| match own.sweeps {
                [] => (first.step, first.point) < (step, earliest),
                _ => first <= failure,
            };
            if first.is_some_and(is_late) {
                return;
            }
            let Some(user) = launch.demand.first_user(launch, stage, point) else { return };
            failure = failure_at(user);
        }
        // A later fault at the same point may only be a consequence.
        *first = first.filter(|&first| Failure { fault, ..first } <= failure).or(Some(failure));
        batch.alarm.fetch_min(batch.turn(step), Ordering::Relaxed);
    }

    fn has_failed(&self, point: [isize; RANK]) -> bool {
        let Self { batch, step, stage } = *self;
        let own = &batch.launch.schedule.stages[stage];
        let is_due = |first: Failure| {
            (first.step, first.unit, first.point) <= (step, stage, point)
                || !(own.anchored && own.sweeps.is_empty())
        };
        batch.follows_fault(step)
            || batch.failure().is_some_and(|first| first.step <= step && is_due(first))
    }
}
