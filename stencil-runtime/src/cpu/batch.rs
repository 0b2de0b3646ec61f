//! The uniforms and addresses of several steps, worked out before their tiles are interleaved.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use smallvec::SmallVec;

use super::walk;
use crate::bounds::RANK;
use crate::error::Fault;
use crate::kernel::{Code, Hoist, Step, Stream, UniformCode, Walk};
use crate::program::Launch;

/// A fault with its step and point, ordered so that the first is the least.
pub(super) type Failure = (usize, [isize; RANK], Fault);

pub(super) struct Batch<'a> {
    pub code: Code,
    launch: &'a Launch<'a>,
    uniform_code: &'a UniformCode<'a>,
    /// The number of uniforms in a step.
    width: usize,
    uniforms: SmallVec<[u64; 16]>,
    streams: SmallVec<[Stream; 4]>,
    deferred: Vec<OnceLock<u64>>,
    /// Held while the uniform code runs again.
    forcing: Mutex<()>,
    failure: Mutex<Option<Failure>>,
    failed_step: AtomicUsize,
}

// SAFETY: invariant 9 for `uniform_code`; all else is `Sync`.
unsafe impl Sync for Batch<'_> {}

impl<'a> Batch<'a> {
    /// Prepares the next `steps` steps, of which there is at least one.
    #[inline]
    pub fn new(
        launch: &'a Launch<'a>,
        walk: &Walk,
        uniform_code: &'a UniformCode<'a>,
        width: usize,
        steps: usize,
    ) -> Self {
        let mut uniforms = SmallVec::from_elem(0, width * steps);
        let mut streams = SmallVec::with_capacity(launch.info.fields.len() * steps);
        let mut code = None;
        for step in 0..steps {
            code = Some(hoist(
                launch,
                uniform_code,
                step,
                None,
                &mut uniforms[step * width..][..width],
            ));
            for field in launch.info.fields {
                streams.push(walk::stream(walk, launch.buffer(field, step)));
            }
        }
        let code = code.expect("a batch has a step");
        let deferred = vec![OnceLock::new(); if code.defers { width * steps } else { 0 }];
        let (failure, failed_step) = (Mutex::new(None), AtomicUsize::new(usize::MAX));
        Self {
            code,
            launch,
            uniform_code,
            width,
            uniforms,
            streams,
            deferred,
            forcing: Mutex::new(()),
            failure,
            failed_step,
        }
    }

    #[inline]
    pub fn uniforms(&self, step: usize) -> &[u64] {
        &self.uniforms[step * self.width..]
    }

    #[inline]
    pub fn streams(&self, step: usize) -> &[Stream] {
        let fields = self.launch.info.fields.len();
        &self.streams[step * fields..][..fields]
    }

    pub fn failed_before(&self, step: usize) -> bool {
        self.failed_step.load(Ordering::Relaxed) < step
    }

    pub fn failure(&mut self) -> Option<Failure> {
        *self.failure.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

fn hoist(
    launch: &Launch<'_>,
    code: &UniformCode<'_>,
    step: usize,
    wanted: Option<usize>,
    values: &mut [u64],
) -> Code {
    let values = Cell::from_mut(values).as_slice_of_cells();
    code(&Hoist { values, wanted, time: launch.time + step * launch.pace(), shape: launch.shape })
}

/// One step of a batch.
pub(super) struct StepOf<'a>(pub &'a Batch<'a>, pub usize);

impl Step for StepOf<'_> {
    fn ready(&self, slot: usize) -> Option<u64> {
        let Self(batch, step) = *self;
        batch.deferred[step * batch.width + slot].get().copied()
    }

    fn force(&self, slot: usize) -> u64 {
        let Self(batch, step) = *self;
        let deferred = &batch.deferred[step * batch.width..][..batch.width];
        let _turn = batch.forcing.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&bits) = deferred[slot].get() {
            return bits;
        }
        // The whole branch keeps the values of this one run, and all else must come out as before.
        let mut values = vec![Hoist::UNSET; batch.width];
        hoist(batch.launch, batch.uniform_code, step, Some(slot), &mut values);
        let slots = batch.uniforms(step).iter().zip(deferred).zip(&values);
        for ((&first, kept), &again) in slots.filter(|(_, again)| **again != Hoist::UNSET) {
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
        let Self(batch, step) = *self;
        let mut first = batch.failure.lock().unwrap_or_else(PoisonError::into_inner);
        *first = Some(first.map_or((step, point, fault), |first| first.min((step, point, fault))));
        batch.failed_step.fetch_min(step, Ordering::Relaxed);
    }
}
