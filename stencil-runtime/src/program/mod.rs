//! Several calls a step, for many steps.

mod kept;
mod pause;
mod report;
#[cfg(feature = "checkpoint")]
mod restart;
mod stretch;

use std::any::Any;
use std::marker::PhantomData;
#[cfg(feature = "checkpoint")]
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{fmt, ptr};

pub use pause::Pause;
pub use report::{KernelProfile, Profile, Report};

use self::kept::Kept;
use self::pause::State;
#[cfg(feature = "checkpoint")]
use self::restart::Restart;
use self::stretch::{Statement, Stretch, Typed};
use crate::batch::{Machine, Meter};
use crate::call::{Call, Kernel, Options};
use crate::error::Error;
use crate::kernel::{Handle, Key, Variable};
use crate::split::ranks_of;

/// The most steps whose results wait to be worked out.
const LONGEST: usize = 16 * 1536;
/// The least time between two reports of progress.
const PATIENCE: Duration = Duration::from_millis(50);

/// A loop of calls. It gives the same bits as making the calls one by one, and is much faster on a
/// large grid, because a tile takes all calls of many steps while it is in cache.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// #[stencil]
/// fn smooth(u: &mut TimeField<f64, 1>) -> f64 {
///     let new = 0.5 * u + 0.25 * (u[[-1]] + u[[1]]);
///     u[t + 1] = new;
///     max((new - u).abs())
/// }
///
/// #[stencil]
/// fn warm(p: &Points<f64, 1>, u: &mut Field<f64, 1>) {
///     u = p;
/// }
///
/// let grid = Grid::new([9]).halo(1);
/// let (mut u, heater) = (TimeField::from_fn(&grid, 1, |_| 0.5)?, Points::new(&grid, [([4], 1.0)])?);
///
/// let mut program = Program::new();
/// let field = program.field(&mut u);
/// let change = program.add(smooth::call(field));
/// program.add(warm::call(&heater, field));
/// let changes = program.history(change);
/// program.every(100, |now| {
///     if (now[field].now().view()[0] - 0.2).abs() < 1e-9 {
///         now.stop();
///     }
/// });
/// let report = program.run(10_000)?;
/// assert_eq!((report.steps(), report[changes].len(), report[changes][0]), (200, 200, 0.125));
/// assert_eq!(u.time(), 200);
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
///
/// A program that is dropped and not [`run`](Self::run) forgets what its calls and callbacks own,
/// as `mem::forget` does. In return they may borrow variables that are declared after it.
#[must_use = "a program does nothing until `.run(steps)`"]
pub struct Program<'a> {
    state: State,
    statements: Vec<Statement<'a>>,
    callbacks: Vec<(usize, Kept<Callback<'a>>)>,
    progress: Option<Kept<dyn FnMut(usize) + 'a>>,
    is_profiled: bool,
    machine: Option<Machine>,
    #[cfg(feature = "checkpoint")]
    restart: Restart,
}

type Callback<'a> = dyn FnMut(&mut Pause<'_>) -> Result<(), Error> + 'a;

/// What [`Program::field`] takes: a `&` or a `&mut` to a field, an ndarray array, or an output of a
/// point list.
///
/// # Safety
/// Other crates are not to implement it.
pub unsafe trait Borrowed<'a> {
    /// What stands for it.
    type Handle;

    #[doc(hidden)]
    fn shelve(self, key: Key) -> (*mut (), Self::Handle);
}

// SAFETY: invariant 11.
unsafe impl<'a, F> Borrowed<'a> for &'a F {
    type Handle = Handle<F, false>;

    fn shelve(self, key: Key) -> (*mut (), Self::Handle) {
        (ptr::from_ref(self).cast_mut().cast(), Handle(key, PhantomData))
    }
}

// SAFETY: invariant 11.
unsafe impl<'a, F> Borrowed<'a> for &'a mut F {
    type Handle = Handle<F, true>;

    fn shelve(self, key: Key) -> (*mut (), Self::Handle) {
        (ptr::from_mut(self).cast(), Handle(key, PhantomData))
    }
}

impl<'a> Program<'a> {
    /// A program with no call.
    pub fn new() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let state = State::new(MADE.fetch_add(1, Ordering::Relaxed));
        Self {
            state,
            statements: Vec::new(),
            callbacks: Vec::new(),
            progress: None,
            is_profiled: false,
            machine: None,
            #[cfg(feature = "checkpoint")]
            restart: Restart::default(),
        }
    }

    /// Borrows a field or an array until the program has run, and gives a handle that any number of
    /// its calls can take. What only one call uses, or all only read, needs no handle.
    pub fn field<B: Borrowed<'a>>(&mut self, field: B) -> B::Handle {
        let (address, handle) =
            field.shelve(Key { program: self.state.program, index: self.state.fields.len() });
        self.state.fields.push(address);
        handle
    }

    /// A uniform that callbacks can set.
    pub fn uniform<T: Send + 'static>(&mut self, value: T) -> Variable<T> {
        self.variable(Some(Box::new(value)))
    }

    fn variable<T>(&mut self, value: Option<Box<dyn Any + Send>>) -> Variable<T> {
        self.state.variables.push(value);
        Variable(
            Key { program: self.state.program, index: self.state.variables.len() - 1 },
            PhantomData,
        )
    }

    /// Adds a call to each step, and gives a variable for its result.
    ///
    /// A later call can take that as a uniform; all tiles then wait for the result in each step. A
    /// call that does nothing but reduce runs only in the steps whose result can be seen.
    pub fn add<T, const N: usize, R: Send + 'static>(
        &mut self,
        call: Call<T, N, impl Kernel<R> + 'a, R>,
    ) -> Variable<R> {
        let result = self.variable(None);
        let kernel: Box<dyn stretch::AnyKernel + 'a> = Box::new(Typed(call.kernel, PhantomData));
        self.statements.push(Statement {
            kernel: Kept::new(kernel),
            options: call.options,
            result: result.0.index,
        });
        result
    }

    /// A variable that gains the value of `variable` after each step. That costs no barrier.
    ///
    /// # Panics
    /// If `variable` belongs to another program.
    pub fn history<T: Clone + Send + 'static>(
        &mut self,
        variable: Variable<T>,
    ) -> Variable<Vec<T>> {
        let history = self.uniform(Vec::<T>::new());
        self.state.keep_history::<T>(variable.0, history.0);
        history
    }

    /// Calls `callback` after each `steps` steps. It can read and change fields and variables, and
    /// stop the program. Tiles are then at most `steps` deep.
    pub fn every(&mut self, steps: usize, mut callback: impl FnMut(&mut Pause<'_>) + 'a) {
        self.try_every(steps, move |now| {
            callback(now);
            Ok(())
        });
    }

    /// The same for a callback that can fail, such as one that writes a file. [`run`](Self::run) then
    /// returns its error.
    pub fn try_every(
        &mut self,
        steps: usize,
        callback: impl FnMut(&mut Pause<'_>) -> Result<(), Error> + 'a,
    ) {
        let callback: Box<Callback<'a>> = Box::new(callback);
        self.callbacks.push((steps, Kept::new(callback)));
    }

    /// Saves the program's state after each `steps` steps and at its end, when the callbacks have run. It
    /// needs the cargo feature `checkpoint`.
    ///
    /// The state is the step count, each field and array that a call writes or that has a `&mut` handle,
    /// time levels, series, sources, receivers, uniforms and histories. What a callback keeps for itself is
    /// no part of it. The last checkpoint stays until the next is whole.
    ///
    /// ```
    /// # use stencil_runtime::prelude::*;
    /// #[stencil]
    /// fn grow(u: &mut TimeField<i64, 1>) {
    ///     u[t + 1] = 2 * u;
    /// }
    ///
    /// # let path = std::env::temp_dir().join(format!("grow-{}.checkpoint", std::process::id()));
    /// for steps in [4, 10] {
    ///     let mut u = TimeField::from_fn(&Grid::new([1]), 1, |_| 1)?;
    ///     let mut program = Program::new();
    ///     program.add(grow::call(&mut u));
    ///     program.checkpoint(&path, 100);
    ///     if path.exists() {
    ///         program.resume(&path); // the second run takes 6 steps
    ///     }
    ///     program.run(steps)?;
    ///     assert_eq!((u.time(), u.now().view()[0]), (steps, 1 << steps));
    /// }
    /// # std::fs::remove_file(path).unwrap();
    /// # Ok::<(), stencil_runtime::Error>(())
    /// ```
    #[cfg(feature = "checkpoint")]
    pub fn checkpoint(&mut self, path: impl AsRef<Path>, steps: usize) {
        self.restart.to = Some((path.as_ref().into(), steps));
    }

    /// Starts from a [`checkpoint`](Self::checkpoint) of a program with the same calls and variables, on any
    /// ranks or device. The steps that it has taken count for [`run`](Self::run) and for the callbacks.
    #[cfg(feature = "checkpoint")]
    pub fn resume(&mut self, path: impl AsRef<Path>) {
        self.restart.from = Some(path.as_ref().into());
    }

    /// Tells `callback` how many steps are done: at most 20 times a second, and at the end. It runs
    /// on the calling thread while the others work on, and so is no barrier.
    pub fn progress(&mut self, callback: impl FnMut(usize) + 'a) {
        let callback: Box<dyn FnMut(usize) + 'a> = Box::new(callback);
        self.progress.replace(Kept::new(callback)).map(Kept::into_box);
    }

    /// Takes the time of each call, for [`Report::profile`]. That reads the clock twice for each box.
    pub fn profile(&mut self) {
        self.is_profiled = true;
    }

    /// Plans for another machine. For tests: it cannot change a result.
    #[doc(hidden)]
    pub fn machine(&mut self, machine: Machine) {
        self.machine = Some(machine);
    }

    /// Those of its pauses.
    fn periods(&self) -> impl Iterator<Item = usize> {
        let periods = self.callbacks.iter().map(|(period, _)| *period);
        #[cfg(feature = "checkpoint")]
        let periods = periods.chain(self.restart.to.as_ref().map(|(_, period)| *period));
        periods
    }

    fn settings(&self) -> Result<Machine, Error> {
        let refused = |problem| Error::Option { kernel: "program", problem };
        if self.periods().any(|period| period == 0) {
            return Err(refused(
                "`every` needs a period of at least 1 step, not 0; so does `checkpoint`".into(),
            ));
        }
        self.machine.map_or_else(Machine::detect, Ok).map_err(refused)
    }

    /// Says, for a person, how `steps` steps would run here: what [`Call::explain`] says of each
    /// call, which calls share tiles, and the cause of each barrier. It writes nothing.
    ///
    /// # Errors
    /// If the arguments of a call do not fit the kernel or each other.
    pub fn explain(&mut self, steps: usize) -> Result<String, Error> {
        let machine = self.settings()?;
        let period = self.periods().filter(|&period| period < steps).min();
        let mut kernels: Vec<_> = self.statements.iter_mut().map(Statement::borrow).collect();
        let text = Stretch::new(&mut kernels, &mut self.state, machine)?
            .explain(period.unwrap_or(steps))?;
        Ok(text
            + &period.map_or(String::new(), |period| {
                format!("\nbarrier every {period} step(s), because of a callback")
            }))
    }

    /// Runs `steps` steps, or until a callback stops it.
    ///
    /// # Errors
    /// If the arguments of a call do not fit the kernel or each other, if a call has one handle as
    /// two arguments and writes it, or if it has another program's; then nothing has been written,
    /// unless a callback or a moving region caused it. Also [`Error::Fault`], after which all
    /// outputs are unspecified.
    pub fn run(self, steps: usize) -> Result<Report, Error> {
        let (machine, periods) = (self.settings(), Vec::from_iter(self.periods()));
        let Self { mut state, statements, callbacks, progress, is_profiled, .. } = self;
        let mut statements: Vec<_> = statements
            .into_iter()
            .map(|own| (own.kernel.into_box(), own.options, own.result))
            .collect();
        let mut callbacks: Vec<_> =
            callbacks.into_iter().map(|(period, own)| (period, own.into_box())).collect();
        let (mut progress, mut reported) = (progress.map(Kept::into_box), Instant::now());
        let (machine, mut meters) =
            (machine?, vec![Meter::default(); if is_profiled { statements.len() } else { 0 }]);
        let (mut done, mut is_stopped) = (0, false);
        #[cfg(feature = "checkpoint")]
        with_stretch(&mut statements, &mut state, machine, |stretch| {
            done = stretch.start(&self.restart, steps)?;
            Ok(())
        })?;
        let names = loop {
            let due = periods.iter().map(|period| period - done % period);
            let until_seen = due.fold(steps - done, usize::min);
            let count = until_seen.min(LONGEST);
            let mut throttled = progress.as_mut().map(|report| {
                |steps: usize| {
                    if reported.elapsed() >= PATIENCE {
                        report(steps);
                        reported = Instant::now();
                    }
                }
            });
            let (names, ranks) = with_stretch(&mut statements, &mut state, machine, |stretch| {
                let progress = throttled.as_mut().map(|report| report as _);
                stretch.run((done..done + count, count == until_seen), progress, &mut meters)?;
                Ok((stretch.names(), ranks_of(&stretch.sources.0)?))
            })?;
            done += count;
            for (_, callback) in
                callbacks.iter_mut().filter(|(period, _)| count > 0 && done % period == 0)
            {
                ranks.each("a callback", || {
                    callback(&mut Pause::new(&mut state, done, &mut is_stopped))
                })?;
            }
            #[cfg(feature = "checkpoint")]
            if let Some((path, period)) = &self.restart.to
                && count > 0
                && (done % period == 0 || done == steps || is_stopped)
            {
                with_stretch(&mut statements, &mut state, machine, |stretch| {
                    stretch.save(path, done)
                })?;
            }
            if done == steps || is_stopped {
                break names;
            }
        };
        progress.iter_mut().for_each(|report| report(done));
        Ok(Report::new(state, done, is_profiled.then(|| Profile::new(&names, &meters))))
    }
}

/// Borrows all that the calls use, for as long as `action` takes.
fn with_stretch<R>(
    statements: &mut [(Box<dyn stretch::AnyKernel + '_>, Options, usize)],
    state: &mut State,
    machine: Machine,
    action: impl FnOnce(&mut Stretch<'_>) -> Result<R, Error>,
) -> Result<R, Error> {
    let mut kernels: Vec<_> = statements
        .iter_mut()
        .map(|(kernel, options, result)| (&mut **kernel, &*options, *result))
        .collect();
    action(&mut Stretch::new(&mut kernels, state, machine)?)
}

impl Default for Program<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Program<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a program of {} call(s)", self.statements.len())
    }
}
