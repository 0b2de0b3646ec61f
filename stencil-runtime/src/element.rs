//! The types that a field can hold, and their type-erased forms.

use std::fmt::{self, Debug, Display};
use std::slice;

use ndarray::Dimension;

/// A type that fields hold and kernels compute with: a float, an integer of up to 64 bits, or
/// `bool`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot hold a `{Self}` at each point",
    label = "not a float, an integer or a `bool`"
)]
pub trait Element: Primitive + Copy + Default + PartialOrd + Debug + Send + Sync + 'static {}

/// `f32` or `f64`, for kernels that are generic over their precision.
///
/// Inside such a kernel, float literals take the type `T` as they would take `f32` or `f64`.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// #[stencil]
/// fn halve<T: Real>(u: &mut Field<T, 1>) {
///     u *= 0.5;
/// }
///
/// let mut single = ndarray::arr1(&[3.0_f32]);
/// let mut double = ndarray::arr1(&[3.0_f64]);
/// halve(&mut single)?;
/// halve(&mut double)?;
/// assert_eq!((single[0], double[0]), (1.5, 1.5));
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "expected `f32` or `f64`, found `{Self}`",
    label = "convert it with `as`"
)]
pub trait Real: Element + ndarray::NdFloat {
    /// The nearest value to `value`.
    fn from_f64(value: f64) -> Self {
        value.convert()
    }
}

impl Real for f32 {}
impl Real for f64 {}

/// What a field holds at each point: an [`Element`] `T`, or `[T; Q]` for `Q` components.
///
/// There is at least one component:
///
/// ```compile_fail,E0080
/// # use stencil_runtime::prelude::*;
/// let nothing = Field::<[f32; 0], 1>::zeros(&Grid::new([4]));
/// ```
#[diagnostic::on_unimplemented(
    message = "a field cannot hold a `{Self}` at each point",
    label = "not a float, an integer, a `bool` or an array of those"
)]
pub trait Value: Sealed + Copy + Debug + Send + Sync + 'static {
    /// The type of one component.
    type Scalar: Element;
    /// The axes of a view of points that have the axes `D`. Components add a trailing one.
    type Axes<D: Dimension>: Dimension;
    /// The number of components, which is 1 for an [`Element`].
    const COMPONENTS: usize;

    #[doc(hidden)]
    fn scalars(&self) -> &[Self::Scalar];

    #[doc(hidden)]
    fn from_scalars(scalar: impl Fn(usize) -> Self::Scalar) -> Self;
}

/// Other crates cannot name it, which seals [`Value`].
pub trait Sealed {}

impl<T: Element> Sealed for T {}
impl<T: Element, const Q: usize> Sealed for [T; Q] {}

impl<T: Element> Value for T {
    type Scalar = T;
    type Axes<D: Dimension> = D;
    const COMPONENTS: usize = 1;

    fn scalars(&self) -> &[T] {
        slice::from_ref(self)
    }

    fn from_scalars(scalar: impl Fn(usize) -> T) -> T {
        scalar(0)
    }
}

impl<T: Element, const Q: usize> Value for [T; Q] {
    type Scalar = T;
    type Axes<D: Dimension> = D::Larger;
    const COMPONENTS: usize = {
        assert!(Q >= 1, "a field has at least one component");
        Q
    };

    fn scalars(&self) -> &[T] {
        self
    }

    fn from_scalars(scalar: impl Fn(usize) -> T) -> Self {
        std::array::from_fn(scalar)
    }
}

/// An element type as a value, so that most of the runtime is compiled only once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
}

/// Evaluates `$body` with `$T` naming the type of `$kind`.
macro_rules! with_kind {
    ($kind:expr, $T:ident => $body:expr) => {
        $crate::element::with_kind!(@ $kind, $T, $body;
            Bool bool, I8 i8, I16 i16, I32 i32, I64 i64,
            U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64)
    };
    (@ $kind:expr, $T:ident, $body:expr; $($variant:ident $ty:ty),*) => {
        match $kind {
            $($crate::element::Kind::$variant => {
                type $T = $ty;
                $body
            })*
        }
    };
}
pub(crate) use with_kind;

impl Kind {
    pub(crate) const fn size(self) -> usize {
        with_kind!(self, T => size_of::<T>())
    }

    pub(crate) fn name(self) -> &'static str {
        with_kind!(self, T => std::any::type_name::<T>())
    }

    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// What the runtime needs of an element. Other crates cannot name it, which seals [`Element`].
pub trait Primitive: Sized {
    #[doc(hidden)]
    const KIND: Kind;
    /// The same type, except that `bool` is `u8`: every bit pattern is valid.
    #[doc(hidden)]
    type Plain: Element + bytemuck::Pod;

    /// `self as U`, also to and from `bool`.
    #[doc(hidden)]
    fn convert<U: Primitive>(self) -> U;
    #[doc(hidden)]
    fn of_f32(value: f32) -> Self;
    #[doc(hidden)]
    fn of_f64(value: f64) -> Self;
    #[doc(hidden)]
    fn of_i64(value: i64) -> Self;
    #[doc(hidden)]
    fn of_u64(value: u64) -> Self;
}

macro_rules! numbers {
    ($($ty:ty: $kind:expr, $via:ident;)*) => {$(
        impl Element for $ty {}

        impl Primitive for $ty {
            const KIND: Kind = $kind;
            type Plain = Self;

            #[inline(always)]
            fn convert<U: Primitive>(self) -> U { U::$via(self as _) }
            #[inline(always)]
            fn of_f32(value: f32) -> Self { value as _ }
            #[inline(always)]
            fn of_f64(value: f64) -> Self { value as _ }
            #[inline(always)]
            fn of_i64(value: i64) -> Self { value as _ }
            #[inline(always)]
            fn of_u64(value: u64) -> Self { value as _ }
        }
    )*};
}

numbers! {
    i8: Kind::I8, of_i64;
    i16: Kind::I16, of_i64;
    i32: Kind::I32, of_i64;
    i64: Kind::I64, of_i64;
    isize: if isize::BITS == 64 { Kind::I64 } else { Kind::I32 }, of_i64;
    u8: Kind::U8, of_u64;
    u16: Kind::U16, of_u64;
    u32: Kind::U32, of_u64;
    u64: Kind::U64, of_u64;
    usize: if usize::BITS == 64 { Kind::U64 } else { Kind::U32 }, of_u64;
    f32: Kind::F32, of_f32;
    f64: Kind::F64, of_f64;
}

impl Element for bool {}

impl Primitive for bool {
    const KIND: Kind = Kind::Bool;
    type Plain = u8;

    #[inline(always)]
    fn convert<U: Primitive>(self) -> U {
        U::of_u64(self.into())
    }
    #[inline(always)]
    fn of_f32(value: f32) -> Self {
        value != 0.0
    }
    #[inline(always)]
    fn of_f64(value: f64) -> Self {
        value != 0.0
    }
    #[inline(always)]
    fn of_i64(value: i64) -> Self {
        value != 0
    }
    #[inline(always)]
    fn of_u64(value: u64) -> Self {
        value != 0
    }
}

/// An element of any type, held without loss.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Float(f64),
    Integer(i128),
}

impl Number {
    pub fn new<T: Element>(value: T) -> Self {
        match T::KIND {
            Kind::F32 | Kind::F64 => Self::Float(value.convert()),
            Kind::U64 => Self::Integer(value.convert::<u64>().into()),
            _ => Self::Integer(value.convert::<i64>().into()),
        }
    }

    /// The value `as T`.
    #[inline]
    pub fn get<T: Element>(self) -> T {
        match self {
            Self::Float(value) => T::of_f64(value),
            Self::Integer(value) if value < 0 => T::of_i64(value as i64),
            Self::Integer(value) => T::of_u64(value as u64),
        }
    }

    /// The value as an element of `kind`. Floats round; other types must hold it exactly.
    pub fn to_kind(self, kind: Kind) -> Option<Self> {
        let converted = with_kind!(kind, T => Self::new(self.get::<T>()));
        let exact = match (self, converted) {
            (_, Self::Float(_)) => true,
            (Self::Float(wanted), Self::Integer(held)) => wanted == held as f64,
            (Self::Integer(wanted), Self::Integer(held)) => wanted == held,
        };
        exact.then_some(converted)
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Integer(a), Self::Integer(b)) => a == b,
            _ => false,
        }
    }
}

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(value) => Debug::fmt(value, f),
            Self::Integer(value) => Display::fmt(value, f),
        }
    }
}

/// A value as one word: the bits of a float, or an integer's lowest.
#[inline]
pub(crate) fn bits<T: Element>(value: T) -> u64 {
    match T::KIND {
        Kind::F32 => value.convert::<f32>().to_bits().into(),
        Kind::F64 => value.convert::<f64>().to_bits(),
        _ => value.convert(),
    }
}

/// `a + b` in the arithmetic of `T`, where integers wrap.
#[inline]
pub(crate) fn plus<T: Element>(a: T, b: T) -> T {
    match T::KIND {
        Kind::F32 => T::of_f32(a.convert::<f32>() + b.convert::<f32>()),
        Kind::F64 => T::of_f64(a.convert::<f64>() + b.convert::<f64>()),
        _ => T::of_u64(a.convert::<u64>().wrapping_add(b.convert())),
    }
}

/// `a * factor` in the arithmetic of `T`, where integers wrap.
#[inline]
pub(crate) fn times<T: Element>(a: T, factor: i64) -> T {
    match T::KIND {
        Kind::F32 => T::of_f32(a.convert::<f32>() * factor as f32),
        Kind::F64 => T::of_f64(a.convert::<f64>() * factor as f64),
        _ => T::of_i64(a.convert::<i64>().wrapping_mul(factor)),
    }
}
