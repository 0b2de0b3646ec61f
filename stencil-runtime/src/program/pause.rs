//! What a program holds, and how callbacks see it.

use std::any::Any;
use std::fmt;
use std::ops::{Index, IndexMut};

use crate::kernel::{Handle, Key, Variable};

pub(super) struct State {
    pub program: u64,
    /// The address of what each handle stands for. See invariant 11.
    pub fields: Vec<*mut ()>,
    pub variables: Vec<Option<Box<dyn Any + Send>>>,
    histories: Vec<History>,
}

struct History {
    of: usize,
    into: usize,
    append: fn(&dyn Any, &mut dyn Any),
}

impl State {
    pub fn new(program: u64) -> Self {
        Self { program, fields: Vec::new(), variables: Vec::new(), histories: Vec::new() }
    }

    #[track_caller]
    fn place(&self, key: Key) -> usize {
        assert!(key.program == self.program, "this handle or variable belongs to another program");
        key.index
    }

    #[track_caller]
    pub fn keep_history<T: Clone + 'static>(&mut self, of: Key, into: Key) {
        let append = |value: &dyn Any, history: &mut dyn Any| {
            let history = history.downcast_mut::<Vec<T>>();
            history.into_iter().for_each(|history| history.extend(value.downcast_ref().cloned()));
        };
        self.histories.push(History { of: self.place(of), into: self.place(into), append });
    }

    pub fn has_history(&self, variable: usize) -> bool {
        self.histories.iter().any(|history| history.of == variable)
    }

    pub fn has_history_of_history(&self) -> bool {
        self.histories.iter().any(|history| self.has_history(history.into))
    }

    /// The variable whose history this one is.
    pub fn origin(&self, variable: usize) -> Option<usize> {
        self.histories.iter().find(|history| history.into == variable).map(|history| history.of)
    }

    /// Adds the values of the `chosen` variables to their histories.
    pub fn record(&mut self, chosen: impl Fn(usize) -> bool) {
        for History { of, into, append } in
            self.histories.iter().filter(|history| chosen(history.of))
        {
            if let Ok([Some(value), Some(history)]) = self.variables.get_disjoint_mut([*of, *into])
            {
                append(&**value, &mut **history);
            }
        }
    }

    #[track_caller]
    pub fn value<T: 'static>(&self, variable: Variable<T>) -> Option<&T> {
        self.variables[self.place(variable.0)].as_ref()?.downcast_ref()
    }
}

/// A [`Program`](crate::Program) between two steps, as [`every`](crate::Program::every) shows it.
///
/// Index it with a [`Handle`] for the field, or with a [`Variable`] for its value, to read or to
/// change. That panics if they belong to another program.
pub struct Pause<'a> {
    state: &'a mut State,
    steps: usize,
    is_stopped: &'a mut bool,
}

impl<'a> Pause<'a> {
    pub(super) fn new(state: &'a mut State, steps: usize, is_stopped: &'a mut bool) -> Self {
        Self { state, steps, is_stopped }
    }

    /// The number of steps that the program has taken.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// Ends the program when the callbacks that are due now have run.
    pub fn stop(&mut self) {
        *self.is_stopped = true;
    }
}

impl<F, const WRITABLE: bool> Index<Handle<F, WRITABLE>> for Pause<'_> {
    type Output = F;

    #[track_caller]
    fn index(&self, handle: Handle<F, WRITABLE>) -> &F {
        // SAFETY: invariant 11; no call has its operands during a pause.
        unsafe { &*self.state.fields[self.state.place(handle.0)].cast() }
    }
}

impl<F> IndexMut<Handle<F, true>> for Pause<'_> {
    #[track_caller]
    fn index_mut(&mut self, handle: Handle<F, true>) -> &mut F {
        // SAFETY: as above, and the program's borrow is exclusive.
        unsafe { &mut *self.state.fields[self.state.place(handle.0)].cast() }
    }
}

const AFTER_A_STEP: &str = "after a step, every variable has a value";

impl<T: 'static> Index<Variable<T>> for Pause<'_> {
    type Output = T;

    #[track_caller]
    fn index(&self, variable: Variable<T>) -> &T {
        self.state.value(variable).expect(AFTER_A_STEP)
    }
}

impl<T: 'static> IndexMut<Variable<T>> for Pause<'_> {
    #[track_caller]
    fn index_mut(&mut self, variable: Variable<T>) -> &mut T {
        let place = self.state.place(variable.0);
        self.state.variables[place]
            .as_mut()
            .and_then(|value| value.downcast_mut())
            .expect(AFTER_A_STEP)
    }
}

impl fmt::Debug for Pause<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a pause after {} step(s)", self.steps)
    }
}
