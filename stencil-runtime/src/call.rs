//! A call with options.

use std::marker::PhantomData;

use crate::bounds::{RANK, padded};
use crate::cpu::{self, Machine};
use crate::element::Element;
use crate::error::{Error, Side};
use crate::field::{Boundary, Rules};
use crate::kernel::{Code, Hoist, KernelInfo, Operand, UniformCode};
use crate::program::{Cover, Launch, Request, Selection};

/// A kernel with its arguments, as `kernel::call(..)` returns it. Set options, then [`run`](Self::run).
///
/// `T` is the element type of boundary values, `N` the number of axes, and `K` the kernel.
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
pub struct Call<T, const N: usize, K> {
    kernel: K,
    options: Options,
    element: PhantomData<T>,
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

/// A kernel with its arguments, whose type only the `#[stencil]` macro knows.
pub trait Kernel {
    #[doc(hidden)]
    fn parts<R>(&mut self, run: impl FnOnce(Parts<'_, '_>) -> R) -> R;
}

/// A [`Kernel`] with no type of its own. Only [`Bound`] makes one.
pub struct Parts<'r, 'a> {
    info: &'static KernelInfo,
    operands: &'r mut [Operand<'a>],
    uniforms: usize,
    uniform_code: &'r UniformCode<'r>,
}

/// The one [`Kernel`].
pub struct Bound<'a, const ARGUMENTS: usize, U> {
    info: &'static KernelInfo,
    operands: [Operand<'a>; ARGUMENTS],
    uniforms: usize,
    uniform_code: U,
}

/// Stands in for a kernel whose signature has a compile error.
pub type Unbuilt = Bound<'static, 0, fn(&Hoist<'_>) -> Code>;

impl<'a, const ARGUMENTS: usize, U: Fn(&Hoist<'_>) -> Code> Bound<'a, ARGUMENTS, U> {
    /// # Safety
    /// Invariants 4, 5 and 9 hold for these operands and for the code that `uniform_code` returns.
    #[inline]
    pub unsafe fn call<T, const N: usize>(
        info: &'static KernelInfo,
        operands: [Operand<'a>; ARGUMENTS],
        uniforms: usize,
        uniform_code: U,
    ) -> Call<T, N, Self> {
        let options = Options { steps: 1, ..Options::default() };
        Call {
            kernel: Self { info, operands, uniforms, uniform_code },
            options,
            element: PhantomData,
        }
    }
}

impl<const ARGUMENTS: usize, U: Fn(&Hoist<'_>) -> Code> Kernel for Bound<'_, ARGUMENTS, U> {
    #[inline]
    fn parts<R>(&mut self, run: impl FnOnce(Parts<'_, '_>) -> R) -> R {
        let Self { info, operands, uniforms, uniform_code } = self;
        run(Parts { info, operands, uniforms: *uniforms, uniform_code })
    }
}

impl<T: Element, const N: usize, K: Kernel> Call<T, N, K> {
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
    /// grid, because each tile takes many steps while it is in cache.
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

    /// Says, for a person, how the call would run here: its tiles, vectors and threads, and why it
    /// misses a faster path if it does. It evaluates the uniforms once, and writes nothing.
    ///
    /// # Errors
    /// If the arguments do not fit the kernel or each other.
    pub fn explain(&mut self) -> Result<String, Error> {
        let options = &self.options;
        self.kernel.parts(|parts| {
            let (uniform_code, uniforms) = (parts.uniform_code, parts.uniforms);
            let (launch, machine) = check(parts, options)?;
            Ok(cpu::explain(&launch, uniform_code, uniforms, options.steps, &machine))
        })
    }

    /// Runs the call, on the current rayon pool if it is large enough.
    ///
    /// # Errors
    /// If the arguments do not fit the kernel or each other; then nothing has been written. Also
    /// [`Error::Fault`], if an operation fails on the data.
    #[inline]
    pub fn run(mut self) -> Result<(), Error> {
        self.kernel.parts(|parts| run(parts, &self.options))
    }
}

/// Not generic, so that it is compiled once and users' builds stay short.
fn run(parts: Parts<'_, '_>, options: &Options) -> Result<(), Error> {
    let (uniform_code, uniforms) = (parts.uniform_code, parts.uniforms);
    let (mut launch, machine) = check(parts, options)?;
    if options.steps == 0 {
        return Ok(());
    }
    cpu::run(&mut launch, uniform_code, uniforms, options.steps, &machine)
}

#[inline]
fn check<'a>(parts: Parts<'a, '_>, options: &'a Options) -> Result<(Launch<'a>, Machine), Error> {
    let Parts { info, operands, .. } = parts;
    let refused = |problem| Error::Option { kernel: info.name, problem };
    if let Some(axis) = options.missing_axis {
        return Err(refused(format!(
            "`.boundary_at` names axis {axis}, but there are only {}",
            info.rank
        )));
    }
    let machine = options.machine.map_or_else(Machine::detect, Ok).map_err(refused)?;
    let (cover, boundary, steps) = (&options.cover, options.boundary.as_deref(), options.steps);
    Ok((Launch::new(Request { info, operands, cover, boundary, steps })?, machine))
}
