//! What lies beyond the edge of a field.

use crate::bounds::RANK;
use crate::element::{Element, Kind, Number};

/// What the halo holds on one side of an axis. The pictures show the low side of `a b c d`.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// let grid = Grid::new([3]).halo(2);
/// let u = Field::from_fn(&grid, |[x]| x as i32 + 1)?
///     .with_boundary(Boundary::Reflect)
///     .with_boundary_at(0, Side::High, Boundary::Constant(9));
/// assert_eq!(u.view_with_halo().to_vec(), [2, 1, 1, 2, 3, 9, 9]);
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Boundary<T = f64> {
    /// Whatever was put there, at first zero.
    #[default]
    Fixed,
    /// `v v v | a b c d`
    Constant(T),
    /// `a a a | a b c d`
    Nearest,
    /// `c b a | a b c d`
    Reflect,
    /// `d c b | a b c d`
    Mirror,
    /// `-c -b -a | a b c d`: zero on the cell face.
    ReflectOdd,
    /// `-d -c -b | a b c d`: odd about the edge cell.
    MirrorOdd,
    /// `2v-c 2v-b 2v-a | a b c d`: the value `v` on the cell face.
    Dirichlet(T),
    /// `c+5g b+3g a+g | a b c d`: the outward derivative `g` on the cell face, for unit spacing.
    Neumann(T),
    /// `b c d | a b c d`. For plain arrays; a field is periodic where its grid is.
    Periodic,
}

/// The boundaries of a field or of a call, as `[axis][side]`.
pub(crate) type Rules = [[Boundary<Number>; 2]; RANK];

impl<T: Copy> Boundary<T> {
    /// The same mode with its value, if it has one, converted.
    pub(crate) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Boundary<U> {
        match self {
            Self::Fixed => Boundary::Fixed,
            Self::Constant(value) => Boundary::Constant(convert(value)),
            Self::Nearest => Boundary::Nearest,
            Self::Reflect => Boundary::Reflect,
            Self::Mirror => Boundary::Mirror,
            Self::ReflectOdd => Boundary::ReflectOdd,
            Self::MirrorOdd => Boundary::MirrorOdd,
            Self::Dirichlet(value) => Boundary::Dirichlet(convert(value)),
            Self::Neumann(value) => Boundary::Neumann(convert(value)),
            Self::Periodic => Boundary::Periodic,
        }
    }
}

impl<T: Element> Boundary<T> {
    pub(crate) fn erased(self) -> Boundary<Number> {
        self.map(Number::new)
    }
}

/// Why elements of `kind` cannot follow `rule`, if they cannot.
pub(crate) fn unsuitable(rule: Boundary<Number>, kind: Kind) -> Option<String> {
    use Boundary::{Constant, Dirichlet, MirrorOdd, Neumann, ReflectOdd};
    match rule {
        ReflectOdd | MirrorOdd | Dirichlet(_) | Neumann(_) if kind == Kind::Bool => {
            Some("holds `bool`, which has no odd, Dirichlet or Neumann boundary".into())
        }
        Constant(value) | Dirichlet(value) | Neumann(value) if value.to_kind(kind).is_none() => {
            Some(format!("holds `{}`, which cannot hold the boundary value {value}", kind.name()))
        }
        _ => None,
    }
}
