//! The steps between two callbacks: the calls with their handles resolved, as one loop or several.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;

use super::kept::Kept;
use super::pause::State;
use crate::batch::{Loop, Machine, Meter, Watch};
use crate::call::{Erased, Kernel, Operands, Options, Parts, no_last_step};
use crate::device::Device;
use crate::error::Error;
use crate::kernel::{Binding, Hoist, Source};
use crate::plan::Request;

/// A call, and the variable for its result.
pub(super) struct Statement<'a> {
    pub kernel: Kept<dyn AnyKernel + 'a>,
    pub options: Options,
    pub result: usize,
}

pub(super) type Borrowed<'s, 'a> = (&'s mut (dyn AnyKernel + 'a), &'s Options, usize);

impl<'a> Statement<'a> {
    pub fn borrow(&mut self) -> Borrowed<'_, 'a> {
        (self.kernel.get_mut(), &self.options, self.result)
    }
}

/// Works out a result from the reductions.
type Finish<'a> = Box<dyn Fn(&Hoist<'_>) -> Option<Box<dyn Any + Send>> + 'a>;

/// A kernel with any result.
pub(super) trait AnyKernel {
    fn parts<'s>(&'s mut self, operands: &mut Operands<'s>) -> (Erased<'s>, Finish<'s>, bool);
}

pub(super) struct Typed<K, R>(pub K, pub PhantomData<R>);

impl<K: Kernel<R>, R: Send + 'static> AnyKernel for Typed<K, R> {
    /// Also says whether it returns anything.
    fn parts<'s>(&'s mut self, operands: &mut Operands<'s>) -> (Erased<'s>, Finish<'s>, bool) {
        let Parts { erased, code, nothing } = self.0.parts(operands);
        let finish =
            move |hoist: &Hoist<'_>| Some(Box::new(nothing().or_else(|| code.result(hoist))?) as _);
        (erased, Box::new(finish), nothing().is_none())
    }
}

struct Line<'s> {
    kernel: Erased<'s>,
    finish: Finish<'s>,
    options: &'s Options,
    /// The place of each operand among the sources.
    places: Vec<usize>,
    result: usize,
    /// Whether its result is needed in every step, and not only in the last.
    is_watched: bool,
    /// Why it cannot be in one loop with the call before it.
    barrier: Option<String>,
}

pub(super) struct Stretch<'s> {
    lines: Vec<Line<'s>>,
    pub sources: Operands<'s>,
    /// The places of those that callbacks can change.
    writable: Vec<usize>,
    pub state: &'s mut State,
    machine: Machine,
}

impl<'s> Stretch<'s> {
    pub fn new(
        statements: &'s mut [Borrowed<'_, '_>],
        state: &'s mut State,
        machine: Machine,
    ) -> Result<Self, Error> {
        let mut bound = vec![None; state.fields.len()];
        let mut stretch = Self {
            lines: Vec::new(),
            sources: Operands::default(),
            writable: Vec::new(),
            state,
            machine,
        };
        for (kernel, options, result) in statements {
            let first = stretch.sources.0.len();
            let (kernel, finish, has_result) = kernel.parts(&mut stretch.sources);
            if has_result && options.steps == 0 {
                return Err(no_last_step(kernel.info));
            }
            let places = stretch.resolve(kernel, first, &mut bound)?;
            let is_watched = stretch.state.has_history(*result);
            stretch.lines.push(Line {
                kernel,
                finish,
                options,
                places,
                result: *result,
                is_watched,
                barrier: None,
            });
        }
        stretch.writable.extend(
            bound.iter().flatten().filter(|(_, own)| own.is_writable).map(|(place, _)| place),
        );
        stretch.machine = machine.with_device_of(&stretch.sources.0)?;
        stretch.find_barriers();
        Ok(stretch)
    }

    /// Borrows what the handles among a kernel's operands stand for, once for the whole program.
    fn resolve(
        &mut self,
        kernel: Erased<'_>,
        first: usize,
        bound: &mut [Option<(usize, Binding)>],
    ) -> Result<Vec<usize>, Error> {
        let (info, mut places) = (kernel.info, Vec::from_iter(first..self.sources.0.len()));
        if kernel.variables.iter().flatten().any(|key| key.program != self.state.program) {
            return Err(Error::Option {
                kernel: info.name,
                problem: "a uniform is a variable of another program".into(),
            });
        }
        let fields_of =
            |argument: usize| info.fields.iter().filter(move |field| field.argument == argument);
        let name = |argument: usize| fields_of(argument).next().map_or("", |field| field.name);
        for argument in 0..places.len() {
            let Source::Handle(binding) = self.sources.0[first + argument] else { continue };
            let refused = |problem: String| {
                Err(Error::Argument { kernel: info.name, argument: name(argument), problem })
            };
            if binding.key.program != self.state.program {
                return refused("is a handle of another program".into());
            }
            let (place, known) = *bound[binding.key.index].get_or_insert_with(|| {
                // SAFETY: invariant 11; this is the one borrow until the stretch ends.
                self.sources.0[first + argument] =
                    unsafe { (binding.borrow)(self.state.fields[binding.key.index]) };
                (first + argument, binding)
            });
            if known.seen_as != binding.seen_as {
                return refused(
                    "is a handle that an earlier call takes for a field of another type or rank"
                        .into(),
                );
            }
            let writes = |argument: usize| fields_of(argument).any(|field| field.access.writes());
            if let Some(other) = (0..argument)
                .find(|&other| places[other] == place && (writes(other) || writes(argument)))
            {
                return refused(format!(
                    "is the same handle as `{}`, and one of them is written; pass two fields, or use one parameter",
                    name(other)
                ));
            }
            places[argument] = place;
        }
        Ok(places)
    }

    fn find_barriers(&mut self) {
        let mut start = 0;
        for index in 0..self.lines.len() {
            let (earlier, [line, ..]) = self.lines.split_at_mut(index) else { continue };
            let mut cause = (index == 0 && self.state.has_history_of_history())
                .then(|| "a history has a history".into());
            for key in line.kernel.variables.iter().flatten() {
                let variable = self.state.origin(key.index).unwrap_or(key.index);
                if let Some(place) = earlier.iter().position(|own| own.result == variable) {
                    earlier[place].is_watched = true;
                    let names = [line.kernel.info.name, earlier[place].kernel.info.name];
                    cause = cause.or((place >= start)
                        .then(|| format!("`{}` takes the result of `{}`", names[0], names[1])));
                } else if variable != key.index {
                    cause = cause.or(Some(format!("`{}` takes a history", line.kernel.info.name)));
                }
            }
            let cause = cause.or_else(|| {
                (index.saturating_sub(1)..=index).find_map(|own| self.runs_alone(&self.lines[own]))
            });
            start = if cause.is_some() { index } else { start };
            self.lines[index].barrier = cause;
        }
    }

    /// Why a call must be a loop of its own, if it must.
    fn runs_alone(&self, Line { kernel, options, places, .. }: &Line<'_>) -> Option<String> {
        let name = kernel.info.name;
        if options.steps != 1 {
            return Some(format!("`{name}` has `.steps` of its own"));
        }
        let is_written_elsewhere = |place: usize| {
            let users = self.lines.iter().filter(|line| line.places.contains(&place));
            let writes = |line: &Line<'_>| {
                line.kernel
                    .info
                    .fields
                    .iter()
                    .any(|field| line.places[field.argument] == place && field.access.writes())
            };
            users.clone().count() > 1 && users.into_iter().any(writes)
        };
        let copied =
            kernel.info.fields.iter().zip(kernel.schedule.fields).find(|(field, usage)| {
                let place = places[field.argument];
                options.boundary.is_some()
                    && (usage.needs_cells || self.machine.device != Device::Cpu)
                    && matches!(self.sources.0[place], Source::Array(..))
                    && is_written_elsewhere(place)
            });
        copied.map(|(field, _)| {
            format!("`{name}` works on a copy of the plain array `{}`, which changes", field.name)
        })
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.lines.iter().map(|line| line.kernel.info.name).collect()
    }

    /// The sources that calls or callbacks can change, each with the name that it has in its first call.
    #[cfg(feature = "checkpoint")]
    pub fn changing_sources(&self) -> Vec<(usize, String)> {
        let uses = self.lines.iter().enumerate().flat_map(|(number, line)| {
            line.kernel
                .info
                .fields
                .iter()
                .map(move |field| (number, line, field, line.places[field.argument]))
        });
        let mut named = std::collections::BTreeMap::new();
        for (number, line, field, place) in uses {
            if field.access.writes()
                || self.writable.contains(&place)
                || matches!(self.sources.0[place], Source::Rows(..))
            {
                named.entry(place).or_insert_with(|| {
                    format!("`{}` of call {number}, `{}`", field.name, line.kernel.info.name)
                });
            }
        }
        named.into_iter().collect()
    }

    /// The length of the list in the first call that has some source.
    #[cfg(feature = "checkpoint")]
    pub fn entries_beside(&self, place: usize) -> usize {
        let list = self
            .lines
            .iter()
            .find(|line| line.places.contains(&place))
            .and_then(|line| line.places.last());
        match list.map(|&list| &self.sources.0[list]) {
            Some(Source::Points(list)) => list.cells.len(),
            _ => 0,
        }
    }

    /// Uniforms and histories. A result is worked out again before anything can see it.
    #[cfg(feature = "checkpoint")]
    pub fn lasting_variables(&self) -> Vec<usize> {
        (0..self.state.variables.len())
            .filter(|&index| self.lines.iter().all(|line| line.result != index))
            .collect()
    }

    /// The calls of each loop, or `None` if the whole stretch is one loop.
    fn groups(&self) -> Option<Vec<Range<usize>>> {
        let starts = (0..self.lines.len())
            .filter(|&index| index == 0 || self.lines[index].barrier.is_some());
        let starts: Vec<usize> = starts.chain([self.lines.len()]).collect();
        self.lines
            .iter()
            .any(|line| line.barrier.is_some())
            .then(|| starts.windows(2).map(|ends| ends[0]..ends[1]).collect())
    }

    /// Hands `action` some calls as a loop. The results of its last step are wanted if it `is_last`.
    fn as_loop<A>(
        &mut self,
        calls: Range<usize>,
        (first_step, steps, is_last): (usize, usize, bool),
        action: impl FnOnce(&Loop<'_>, &mut [Source<'s>]) -> Result<A, Error>,
    ) -> Result<A, Error> {
        let lines = &self.lines[calls];
        let requests =
            lines.iter().map(|line| line.options.request(line.kernel, &line.places, &self.machine));
        let calls: &Vec<Request<'_>> = &requests.collect::<Result<_, _>>()?;
        let wanted = |line: &Line<'_>| match (line.is_watched, is_last) {
            (true, _) if line.options.steps == 1 => 0..steps,
            (false, false) => 0..0,
            _ => steps.saturating_sub(1)..steps,
        };
        let codes: &Vec<_> = &lines.iter().map(|line| (line.kernel.code, wanted(line))).collect();
        let (variables, machine) = (&self.state.variables, &self.machine);
        let own = Loop { calls, codes, variables, steps, first_step, machine, is_lazy: true };
        action(&own, &mut self.sources.0)
    }

    /// All results of the last step are worked out if that `is_seen`.
    pub fn run(
        &mut self,
        (steps, is_seen): (Range<usize>, bool),
        mut progress: Option<&mut dyn FnMut(usize)>,
        meters: &mut [Meter],
    ) -> Result<(), Error> {
        let all = 0..self.lines.len();
        let Some(groups) = self.groups() else {
            let mut progress = progress.map(|report| |done: usize| report(steps.start + done));
            let mut watch = Watch {
                progress: progress.as_mut().map(|report| report as _),
                meters,
                ..Watch::default()
            };
            self.run_loop(all, (steps.start, steps.len(), is_seen), &mut watch)?;
            self.record_others(steps.len());
            return Ok(());
        };
        self.run_loop(all, (steps.start, 0, false), &mut Watch::default())?;
        for step in steps.clone() {
            for group in &groups {
                let mut watch = Watch {
                    meters: meters.get_mut(group.clone()).unwrap_or_default(),
                    ..Watch::default()
                };
                let outcome = self.run_loop(
                    group.clone(),
                    (step, self.lines[group.start].options.steps, is_seen && step + 1 == steps.end),
                    &mut watch,
                );
                // A call's own steps are not the program's.
                outcome.map_err(|error| match error {
                    Error::Fault { kernel, fault, point, .. } => {
                        Error::Fault { kernel, fault, point, step }
                    }
                    other => other,
                })?;
            }
            self.record_others(1);
            progress.iter_mut().for_each(|report| report(step + 1));
        }
        Ok(())
    }

    fn run_loop(
        &mut self,
        calls: Range<usize>,
        steps: (usize, usize, bool),
        watch: &mut Watch<'_>,
    ) -> Result<(), Error> {
        if !calls.is_empty() {
            self.as_loop(calls.clone(), steps, |own, sources| own.run(sources, watch))?;
        }
        for ending in &watch.endings {
            let line = &self.lines[calls.start + ending.call];
            self.state.variables[line.result] =
                ending.afterwards(&self.state.variables, &line.finish);
            self.state.record(|variable| variable == line.result);
        }
        Ok(())
    }

    /// Adds to the histories of the variables that are no results.
    fn record_others(&mut self, steps: usize) {
        let is_other = |variable: usize| self.lines.iter().all(|line| line.result != variable);
        (0..steps).for_each(|_| self.state.record(is_other));
    }

    pub fn explain(&mut self, steps: usize) -> Result<String, Error> {
        let all = 0..self.lines.len();
        let Some(groups) = self.groups() else {
            return self.as_loop(all, (0, steps, true), |own, sources| own.explain(sources));
        };
        self.run_loop(all, (0, 0, false), &mut Watch::default())?;
        let mut parts = Vec::new();
        for group in groups {
            let lines = &self.lines[group.clone()];
            parts.extend(
                lines[0]
                    .barrier
                    .iter()
                    .map(|cause| format!("barrier in each step, because {cause}")),
            );
            // Without a result that it takes, a call's uniforms cannot be worked out.
            let mut variables = lines.iter().flat_map(|line| line.kernel.variables).flatten();
            parts.push(match variables.all(|key| self.state.variables[key.index].is_some()) {
                true => {
                    self.as_loop(group, (0, lines[0].options.steps, true), |own, sources| {
                        own.explain(sources)
                    })?
                }
                false => format!("planned in each step: `{}`", self.names()[group].join("`, `")),
            });
        }
        Ok(parts.join("\n"))
    }
}
