//! Launches the functions of the calls in their order.

use std::time::{Duration, Instant};
use std::{mem, ptr};

use super::call::{Call, Turn};
use super::memory::Homes;
use super::plan::{Style, Window};
use super::rim;
use super::status::{self, News, Status};
use crate::batch::Batch;
use crate::bounds::Bounds;
use crate::error::Error;
use crate::plan::{Clip, Demand, Job, Launch, Share, Windows};

pub(super) struct Queue<'a> {
    pub batches: &'a [Batch<'a>],
    /// `None` for one that has no point.
    pub calls: &'a [Option<Call<'a>>],
    pub homes: Homes,
    pub status: Status,
    /// By serial number: the call, the function and the step.
    pub launched: Vec<(&'a Call<'a>, usize, usize)>,
    /// For each call, if time is taken.
    pub times: Vec<Duration>,
}

impl<'a> Queue<'a> {
    /// `progress` is told how many steps are queued. The driver lets the host get only so far ahead.
    pub fn steps(&mut self, progress: &mut dyn FnMut(usize)) -> Result<(), Error> {
        let mut first = 0;
        if let [Some(call)] = self.calls
            && let Some(Style::Fused(fusion)) = call.plan.functions.last().map(|last| last.style)
        {
            for swaps in 0..fusion.launches(call.kernel) {
                self.timed(0, |queue| {
                    queue.launch(call, call.plan.functions.len() - 1, (first, swaps), None)
                })?;
                first += fusion.depth;
                progress(first);
            }
        }
        for step in first..self.batches[0].steps() {
            for (number, batch) in
                self.batches.iter().enumerate().filter(|(_, own)| own.is_needed(step))
            {
                self.timed(number, |queue| queue.step(number, step))?;
                if batch.failure().is_some() {
                    return Ok(());
                }
            }
            progress(step + 1);
        }
        Ok(())
    }

    fn step(&mut self, number: usize, step: usize) -> Result<(), Error> {
        let (batch, mut carried) = (&self.batches[number], Vec::new());
        batch.launch.for_each_job(|job| {
            carried.extend(if let Job::Carry(field) = job { Some(field) } else { None })
        });
        carried.into_iter().try_for_each(|field| self.carry(batch.launch, field, step, None))?;
        let Some(call) = &self.calls[number] else { return Ok(()) };
        for (function, own) in call.plan.functions.iter().enumerate() {
            if own.depth() == 1 && batch.failure().is_none() {
                self.launch(call, function, (step, step), None)?;
            }
        }
        Ok(())
    }

    /// Starts a next level as the newest where the call does not write it, perhaps only in one `part`.
    fn carry(
        &self,
        launch: &Launch<'_>,
        field: usize,
        step: usize,
        part: Option<Bounds>,
    ) -> Result<(), Error> {
        let [Some(newest), Some(next)] = [0, 1].map(|level| launch.level(field, level, step).field)
        else {
            return Ok(());
        };
        let cells =
            part.map_or(next.interior(), |own| own.without(launch.schedule.fields[field].lacks));
        rim::copy(self.homes.gpu, [newest, next], &cells, &launch.written(field))
    }

    /// What one rank computes between two exchanges: a step of one call.
    pub fn share(&mut self, share: &Share) -> Result<(), Error> {
        // An exchange may have changed the arrays.
        self.homes = Homes::new(self.homes.gpu);
        for (number, windows) in share.windows.iter().enumerate() {
            if windows.iter().any(|own| !own.frame.is_empty()) {
                self.timed(number, |queue| queue.step_in(number, share.steps.start, windows))?;
            }
        }
        self.settle()
    }

    fn step_in(&mut self, number: usize, step: usize, windows: &[Windows]) -> Result<(), Error> {
        let (launch, mut jobs) = (self.batches[number].launch, Vec::new());
        launch.for_each_job(|job| jobs.push(job));
        for (place, job) in jobs.into_iter().enumerate() {
            let clips = &windows[place].clips[0];
            match (job, &self.calls[number]) {
                (Job::Carry(field), _) => clips
                    .iter()
                    .try_for_each(|clip| self.carry(launch, field, step, Some(clip.bounds)))?,
                (Job::Pass(pass), Some(call)) => {
                    for (turn, &Clip { bounds, is_own }) in clips.iter().enumerate() {
                        let nowhere = || vec![Bounds::EMPTY; launch.schedule.stages.len()];
                        let points = Demand::of_points(launch, pass, &bounds)
                            .map_or_else(nowhere, |own| own.stages);
                        let mends_halos = !pass.in_place || turn + 1 == clips.len();
                        let window = &Window { points, is_own, mends_halos };
                        for (function, own) in call.plan.functions.iter().enumerate() {
                            if own.depth() == 1 && pass.stages.contains(&own.stages.start) {
                                self.launch(call, function, (step, step), Some(window))?;
                            }
                        }
                    }
                }
                // Each entry that has computed links its writes, and then all are made.
                (Job::Gather, Some(call)) => {
                    for function in 0..call.plan.functions.len().min(2) {
                        for &Clip { bounds, is_own } in clips {
                            let window =
                                &Window { points: vec![bounds], is_own, mends_halos: false };
                            self.launch(call, function, (step, step), Some(window))?;
                        }
                    }
                    if call.plan.functions.len() > 2 && !clips.is_empty() {
                        self.launch(call, 2, (step, step), None)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn launch(
        &mut self,
        call: &'a Call<'a>,
        function: usize,
        (step, swaps): (usize, usize),
        window: Option<&Window>,
    ) -> Result<(), Error> {
        // Faults are compared as those of one launch in all windows, and for a list's entries and their writes.
        let owner = if call.kernel.batch.launch.list.is_some() { 0 } else { function };
        let latest =
            self.launched.iter().rev().take_while(|own| ptr::eq(own.0, call) && own.2 == step);
        let known = { latest }.position(|own| own.1 == owner);
        let back = known.unwrap_or_else(|| {
            self.launched.push((call, owner, step));
            0
        });
        let turn = Turn { step, swaps, serial: self.launched.len() - 1 - back };
        call.launch(function, (turn, window), &mut self.homes, &self.status)
    }

    /// Waits if the host needs something of what is queued: the arrays, or the faults.
    pub fn settle(&mut self) -> Result<(), Error> {
        let has_news = self.homes.has_outputs()
            || self
                .batches
                .iter()
                .any(|own| own.launch.schedule.has_effects || !own.launch.supplied.is_empty())
            || self.calls.iter().flatten().any(Call::can_fail);
        if !has_news {
            return Ok(());
        }
        let (words, gpu) = (self.status.words()?, self.homes.gpu);
        mem::replace(&mut self.homes, Homes::new(gpu)).finish();
        if let Some(&(call, function, step)) =
            News::of(&words).failed.map(|serial| &self.launched[serial])
            && let Some(geometry) = &call.geometries[function]
        {
            let faults = self.status.faults(&words, call.kernel.batch).into_iter();
            faults.for_each(|fault| status::report(call.kernel, step, &geometry.hull, fault));
        }
        Ok(())
    }

    /// Taking the time means waiting for each call.
    fn timed(
        &mut self,
        call: usize,
        work: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.times.is_empty() {
            return work(self);
        }
        self.homes.gpu.wait()?;
        let clock = Instant::now();
        work(self).and_then(|()| self.homes.gpu.wait())?;
        self.times[call] += clock.elapsed();
        Ok(())
    }
}
