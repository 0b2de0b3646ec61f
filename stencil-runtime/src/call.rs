//! A call with options.

use std::cell::Cell;
use std::marker::PhantomData;

use crate::bounds::{RANK, padded};
use crate::cpu::{self, Machine, Totals};
use crate::element::Element;
use crate::error::{Error, Side};
use crate::field::{Boundary, Rules};
use crate::kernel::schedule::Schedule;
use crate::kernel::{Code, Hoist, KernelInfo, Operand, Tables, UniformCode};
use crate::program::{Cover, Launch, Request, Selection};

/// A kernel with its arguments, as `kernel::call(..)` returns it. Set options, then [`run`](Self::run).
///
/// `T` is the element type of boundary values, `N` the number of axes, `K` the kernel, and `R`
/// what it returns.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// #[stencil]
/// fn difference(u: &Field<i32, 1>, out: &mut Field<i32, 1>) {
///     out = u[[1]] - u;
/// }
///
/// let u = ndarray::arr1(&[1, 4, 9, 16]);
/// let mut out = ndarray::Array1::zeros(4);
/// difference::call(&u, &mut out).inner().run()?;
/// assert_eq!(out.to_vec(), [3, 5, 7, 0]);
/// difference::call(&u, &mut out).boundary(Boundary::Periodic).over(s![3..]).run()?;
/// assert_eq!(out.to_vec(), [3, 5, 7, -15]);
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
#[must_use = "a call does nothing until `.run()`"]
pub struct Call<T, const N: usize, K, R = ()> {
    kernel: K,
    options: Options,
    types: PhantomData<(T, R)>,
}

#[derive(Default)]
struct Options {
    cover: Cover,
    boundary: Option<Box<Rules>>,
    /// An axis that was given a boundary and does not exist.
    missing_axis: Option<usize>,
    steps: usize,
    machine: Option<Machine>,
}

/// A kernel with its arguments, whose type only the `#[stencil]` macro knows. It returns an `R`.
pub trait Kernel<R = ()> {
    #[doc(hidden)]
    fn parts<A>(&mut self, run: impl FnOnce(Parts<'_, '_>) -> A) -> A;

    /// What the kernel returns, given a way to run its uniform code after the last step.
    #[doc(hidden)]
    fn result(&self, afterwards: impl FnOnce(&mut dyn FnMut(&Hoist<'_>))) -> Option<R>;
}

/// A [`Kernel`] with no type of its own. Only [`Bound`] makes one.
pub struct Parts<'r, 'a> {
    info: &'static KernelInfo,
    schedule: &'static Schedule,
    operands: &'r mut [Operand<'a>],
    uniform_code: &'r UniformCode<'r>,
}

/// The one [`Kernel`].
pub struct Bound<'a, const ARGUMENTS: usize, U, R> {
    info: &'static KernelInfo,
    schedule: &'static Schedule,
    operands: [Operand<'a>; ARGUMENTS],
    uniform_code: U,
    /// Makes the result of a kernel that returns nothing.
    nothing: fn() -> Option<R>,
}

/// Stands in for a kernel whose signature has a compile error.
pub type Unbuilt<R> = Bound<'static, 0, fn(&Hoist<'_>) -> (Code, Option<R>), R>;

impl<'a, const ARGUMENTS: usize, U, R> Bound<'a, ARGUMENTS, U, R>
where
    U: Fn(&Hoist<'_>) -> (Code, Option<R>),
{
    /// # Safety
    /// Invariants 4, 5, 9 and 10 hold for these operands and for the code that `uniform_code`
    /// returns.
    #[inline]
    pub unsafe fn call<T, const N: usize>(
        info: &'static KernelInfo,
        schedule: &'static Schedule,
        operands: [Operand<'a>; ARGUMENTS],
        uniform_code: U,
        nothing: fn() -> Option<R>,
    ) -> Call<T, N, Self, R> {
        Call {
            kernel: Self { info, schedule, operands, uniform_code, nothing },
            options: Options { steps: 1, ..Options::default() },
            types: PhantomData,
        }
    }
}

impl<const ARGUMENTS: usize, U, R> Kernel<R> for Bound<'_, ARGUMENTS, U, R>
where
    U: Fn(&Hoist<'_>) -> (Code, Option<R>),
{
    #[inline]
    fn parts<A>(&mut self, run: impl FnOnce(Parts<'_, '_>) -> A) -> A {
        let Self { info, schedule, operands, uniform_code, .. } = self;
        run(Parts { info, schedule, operands, uniform_code: &|hoist| uniform_code(hoist).0 })
    }

    #[inline]
    fn result(&self, afterwards: impl FnOnce(&mut dyn FnMut(&Hoist<'_>))) -> Option<R> {
        let mut result = (self.nothing)();
        if result.is_none() {
            afterwards(&mut |hoist| result = (self.uniform_code)(hoist).1);
        }
        result
    }
}

impl<T: Element, const N: usize, K: Kernel<R>, R> Call<T, N, K, R> {
    /// Covers only these points; the others keep their values.
    ///
    /// Indices mean what they mean to ndarray, for the first field that the kernel writes. The
    /// arguments may then differ in shape, as long as every access fits.
    pub fn over(mut self, points: impl Selection<N>) -> Self {
        self.options.cover.over = Some(padded(&points.along_each_axis(), (..).into()));
        self
    }

    /// Covers only the points that are at least the kernel's `HALO` away from the edges, so that no
    /// argument needs a halo. With [`over`](Self::over), covers the points that both select.
    pub fn inner(mut self) -> Self {
        self.options.cover.inner = true;
        self
    }

    /// Says what lies beyond the edges of the arguments that are plain arrays. Fields keep their own.
    pub fn boundary(mut self, boundary: Boundary<T>) -> Self {
        self.options.boundary.get_or_insert_default()[RANK - N..].fill([boundary.erased(); 2]);
        self
    }

    /// As [`boundary`](Self::boundary), for one side of one axis.
    pub fn boundary_at(mut self, axis: usize, side: Side, boundary: Boundary<T>) -> Self {
        match self.options.boundary.get_or_insert_default()[RANK - N..].get_mut(axis) {
            Some(sides) => sides[side as usize] = boundary.erased(),
            None => self.options.missing_axis = Some(axis),
        }
        self
    }

    /// Runs the kernel `steps` times. It means exactly that loop, but is much faster on a large
    /// grid, because each tile takes many steps while it is in cache. A kernel that returns a
    /// value returns that of the last step.
    pub fn steps(mut self, steps: usize) -> Self {
        self.options.steps = steps;
        self
    }

    /// Plans for another machine. For tests: it cannot change a result.
    #[doc(hidden)]
    pub fn machine(mut self, machine: Machine) -> Self {
        self.options.machine = Some(machine);
        self
    }

    /// Says, for a person, how the call would run here: its passes, what is fused and what is
    /// buffered, its tiles, vectors and threads, and why it misses a faster path if it does. It evaluates the uniforms once, and writes nothing.
    ///
    /// # Errors
    /// If the arguments do not fit the kernel or each other.
    pub fn explain(&mut self) -> Result<String, Error> {
        let options = &self.options;
        self.kernel.parts(|parts| {
            let uniform_code = parts.uniform_code;
            let (mut launch, machine) = check(parts, options)?;
            cpu::explain(&mut launch, uniform_code, options.steps, &machine)
        })
    }

    /// Runs the call, on the current rayon pool if it is large enough.
    ///
    /// # Errors
    /// If the arguments do not fit the kernel or each other; then nothing has been written. Also
    /// [`Error::Fault`], if an operation fails on the data.
    #[inline]
    pub fn run(mut self) -> Result<R, Error> {
        let ending = self.kernel.parts(|parts| run(parts, &self.options))?;
        self.kernel.result(|code| ending.afterwards(code)).ok_or_else(|| Error::Option {
            kernel: ending.kernel,
            problem: "`.steps(0)` has no last step whose result it could return".into(),
        })
    }
}

/// What the uniform code needs to work out a call's result.
struct Ending {
    kernel: &'static str,
    /// `None` if there was no step.
    totals: Option<Totals>,
    uniforms: usize,
    time: usize,
    shape: [usize; RANK],
}

impl Ending {
    fn afterwards(&self, code: &mut dyn FnMut(&Hoist<'_>)) {
        if let Self { totals: Some(totals), uniforms, time, shape, .. } = self {
            let (values, tables) = (&vec![Cell::new(0); *uniforms], &Tables::default());
            code(&Hoist {
                values,
                wanted: None,
                time: *time,
                shape: *shape,
                tables,
                totals: Some(totals),
            });
        }
    }
}

/// Not generic, so that it is compiled once and users' builds stay short.
fn run(parts: Parts<'_, '_>, options: &Options) -> Result<Ending, Error> {
    let uniform_code = parts.uniform_code;
    let (mut launch, machine) = check(parts, options)?;
    let totals = cpu::run(&mut launch, uniform_code, options.steps, &machine)?;
    Ok(Ending {
        kernel: launch.info.name,
        totals: (options.steps > 0).then_some(totals),
        uniforms: launch.schedule.uniforms,
        time: launch.time.saturating_sub(launch.pace()),
        shape: launch.shape,
    })
}

#[inline]
fn check<'a>(parts: Parts<'a, '_>, options: &'a Options) -> Result<(Launch<'a>, Machine), Error> {
    let Parts { info, schedule, operands, .. } = parts;
    let refused = |problem| Error::Option { kernel: info.name, problem };
    if let Some(axis) = options.missing_axis {
        return Err(refused(format!(
            "`.boundary_at` names axis {axis}, but there are only {}",
            info.rank
        )));
    }
    let machine = options.machine.map_or_else(Machine::detect, Ok).map_err(refused)?;
    let (cover, boundary, steps) = (&options.cover, options.boundary.as_deref(), options.steps);
    Ok((Launch::new(Request { info, schedule, operands, cover, boundary, steps })?, machine))
}
