//! The one path that every call and every program takes: batches of steps, each with its uniforms
//! and its regions.

use std::ops::Range;

use smallvec::SmallVec;

use crate::batch::{Loop, Stint, Uniforms, Watch};
#[cfg(feature = "cuda")]
use crate::cuda;
use crate::device::Device;
use crate::error::Error;
use crate::kernel::Source;
use crate::plan::{self, Arguments, Launch};
use crate::ranks::{Ranks, Session};
use crate::{cpu, split};

/// The most steps whose uniforms are held at once. Every usual depth of a tile divides it.
const BATCH: usize = 1536;

impl<'a> Loop<'a> {
    /// With no step, it only checks the calls.
    pub fn run(&self, sources: &mut [Source<'_>], watch: &mut Watch<'_>) -> Result<(), Error> {
        match split::ranks_of(sources)? {
            ranks if ranks == Ranks::ONE => self.run_as(None, sources, watch),
            ranks => {
                ranks.together(self.calls[0].info.name, split::subject(self, sources), |session| {
                    self.run_as(Some(session), sources, watch)
                })
            }
        }
    }

    fn run_as(
        &self,
        session: Option<&Session<'_>>,
        sources: &mut [Source<'_>],
        watch: &mut Watch<'_>,
    ) -> Result<(), Error> {
        let (mut sources, mut done) = (Arguments::new(sources, self.calls, self.steps > 0)?, 0);
        // Between the calls of ranks, a GPU copies all the rows of a series that it has been handed.
        let most = if session.is_some() && self.machine.device != Device::Cpu { 1 } else { BATCH };
        loop {
            let held = done..done + sources.reserve((self.steps - done).min(most))?;
            let outcome = self.run_held(session, &mut sources, held.clone(), &mut done, watch);
            sources.commit(done - held.start);
            if outcome.is_err() || done == self.steps {
                return outcome;
            }
        }
    }

    /// Runs steps whose uniforms are worked out together.
    #[inline]
    fn run_held(
        &self,
        session: Option<&Session<'_>>,
        sources: &mut Arguments<'_, '_>,
        held: Range<usize>,
        done: &mut usize,
        watch: &mut Watch<'_>,
    ) -> Result<(), Error> {
        let mut uniforms = SmallVec::<Uniforms<'_>, 1>::new();
        loop {
            let mut launches = SmallVec::new();
            sources.launch(&mut launches)?;
            let ranks = session.map_or(Ranks::ONE, |session| session.ranks);
            if held.is_empty() {
                let mut launches = launches.iter().filter(|_| session.is_some());
                return launches.try_for_each(|launch| split::partition(launch, ranks).map(drop));
            }
            if uniforms.is_empty() {
                launches.iter().for_each(|launch| uniforms.push(self.uniforms(launch, held.len())));
            }
            let mut own = *done - held.start..held.len();
            for (launch, uniforms) in launches.iter_mut().zip(&uniforms) {
                own.end = own.start + alike_steps(launch, uniforms, own.clone())?;
            }
            let stint = &Stint {
                all: self,
                uniforms: &uniforms,
                steps: own.clone(),
                done: *done,
                ranks,
                session,
            };
            let fault = match self.machine.device {
                #[cfg(feature = "cuda")]
                Device::Cuda(ordinal) => cuda::run(ordinal, stint, &mut launches, watch),
                _ => cpu::run(stint, &mut launches, watch),
            }?;
            drop(launches);
            sources.advance(own.len());
            *done += own.len();
            if fault.is_some() || *done == held.end {
                return fault.map_or(Ok(()), Err);
            }
        }
    }

    pub fn explain(&self, sources: &mut [Source<'_>]) -> Result<String, Error> {
        let (steps, ranks) = (self.steps.min(BATCH), split::ranks_of(sources)?);
        let mut sources = Arguments::new(sources, self.calls, steps > 0)?;
        sources.reserve(0)?;
        // Of a long run, the first few steps are not typical.
        sources.pretend(steps.saturating_sub(1));
        let mut launches = SmallVec::new();
        sources.launch(&mut launches)?;
        let uniforms: &Vec<_> =
            &launches.iter().map(|launch| self.uniforms(launch, steps.min(1))).collect();
        for (launch, uniforms) in launches.iter_mut().zip(uniforms) {
            alike_steps(launch, uniforms, 0..1)?;
        }
        let stint = &Stint { all: self, uniforms, steps: 0..steps, done: 0, ranks, session: None };
        let text = match self.machine.device {
            #[cfg(feature = "cuda")]
            Device::Cuda(ordinal) => cuda::explain(ordinal, stint, &launches)?,
            _ => cpu::explain(stint, &launches),
        };
        match ranks == Ranks::ONE || launches.is_empty() {
            true => Ok(text),
            false => Ok(text + "\n" + &split::explain(stint, &launches)?),
        }
    }

    #[inline]
    fn uniforms(&self, launch: &Launch<'_>, steps: usize) -> Uniforms<'a> {
        let is_idle = launch.coverage.is_empty() && launch.schedule.reductions().next().is_none();
        Uniforms::new(
            launch,
            self.codes[launch.number].0,
            self.variables,
            if is_idle { 0 } else { steps },
        )
    }
}

/// Fits the launch to the first of `steps`, and says for how many of them that holds.
#[inline]
fn alike_steps(
    launch: &mut Launch<'_>,
    uniforms: &Uniforms<'_>,
    steps: Range<usize>,
) -> Result<usize, Error> {
    // Carrying takes tiles over the whole field, so it gets a batch of its own.
    let carried = (0..launch.info.fields.len()).map(|field| launch.steps_to_carry(field));
    let most = carried.filter(|&own| own > 0).fold(steps.len(), usize::min);
    if !launch.schedule.has_moving_edges() || uniforms.code.nests.is_empty() {
        return Ok(most);
    }
    let edges = |step: usize| plan::evaluate(launch.schedule, &launch.shape, uniforms.of(step));
    let now = edges(steps.start);
    let alike = 1 + steps.take(most).skip(1).take_while(|&step| edges(step) == now).count();
    launch.fit(now).map(|()| alike)
}
