//! What can go wrong at run time.

use std::fmt::{self, Display};

/// One end of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Before index 0.
    Low,
    /// After the last index.
    High,
}

impl Side {
    pub(crate) const BOTH: [Self; 2] = [Self::Low, Self::High];
}

impl Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Low => "low",
            Self::High => "high",
        })
    }
}

/// An operation that failed on the data at some point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// An integer division or remainder by zero.
    #[error("integer division by zero")]
    DivisionByZero,
    /// `clamp` with its bounds in the wrong order, or with a bound that is NaN.
    #[error("`clamp` with a minimum above the maximum, or NaN")]
    ClampBounds,
    /// An integer square root or logarithm of a number that has none.
    #[error("integer root or logarithm outside its domain")]
    Domain,
    /// A run-time index that is outside the named field and its halo, table or array.
    #[error("an index is outside `{0}`")]
    Index(&'static str),
    /// An entry of a point list that writes outside the named field and its `Fixed` halo.
    #[error("a write is outside `{0}` and its fixed halo")]
    Write(&'static str),
    /// An `assert!` in the kernel, with its condition or its message.
    #[error("assertion failed: {0}")]
    Assertion(&'static str),
}

/// Why a field or a list could not be made, or a call or a program could not run.
///
/// After any error but [`Error::Fault`] or a failure of a GPU or a rank, nothing has been written.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// There is not enough memory, or the size does not fit the address space.
    #[error(
        "cannot allocate a field of shape {shape:?} with halo {halo:?}: it needs {bytes} bytes"
    )]
    Allocation { shape: Vec<usize>, halo: Vec<[usize; 2]>, bytes: ByteCount },

    /// An array does not have the shape of the grid that it should fill.
    #[error("an array of shape {array:?} cannot fill a grid of shape {grid:?}")]
    ArrayShape { array: Vec<usize>, grid: Vec<usize> },

    /// A time field was asked for with no levels, or with absurdly many.
    #[error("a time field has from 1 to {most} levels, not {levels}")]
    LevelCount { levels: usize, most: usize },

    /// A cell of a point list, or the position of a source or a receiver, is not in the grid.
    #[error("entry {entry} is at {position}, which is outside a grid of shape {shape:?}")]
    PointOutside { entry: usize, position: String, shape: Vec<usize> },

    /// A point list has too many entries, or one with too great an index.
    #[error("a point list counts its entries and their indices up to {}, not {size}", u32::MAX)]
    ListSize { size: usize },

    /// The signals do not have a column for each source.
    #[error("{sources} source(s) need signals of shape [steps, {sources}], not {signals:?}")]
    SignalShape { sources: usize, signals: [usize; 2] },

    /// Two arguments differ in shape.
    #[error("{kernel}: `{argument}` has shape {shape:?}, but `{other}` has shape {other_shape:?}")]
    ShapeMismatch {
        kernel: &'static str,
        argument: &'static str,
        shape: Vec<usize>,
        other: &'static str,
        other_shape: Vec<usize>,
    },

    /// The kernel would read beyond an argument's halo.
    #[error(
        "{kernel}: `{argument}` needs a halo of {needed} on the {side} side of axis {axis}, but \
         has {available}; give its grid `.halo({kernel}::HALO)`, give a plain array \
         `.boundary(..)`, or cover fewer points with `.inner()`"
    )]
    HaloTooNarrow {
        kernel: &'static str,
        argument: &'static str,
        axis: usize,
        side: Side,
        needed: usize,
        available: usize,
    },

    /// A range given to `.over` does not lie in an argument.
    #[error("{kernel}: `{range}` is outside `{argument}`, whose axis {axis} has length {len}")]
    RangeOutside {
        kernel: &'static str,
        argument: &'static str,
        axis: usize,
        range: String,
        len: usize,
    },

    /// The kernel reads further back in time than a time field remembers.
    #[error("{kernel}: `{argument}` needs {needed} time levels, but has {available}")]
    TooFewLevels { kernel: &'static str, argument: &'static str, needed: usize, available: usize },

    /// An argument cannot be used as it stands, for example with a boundary that its type cannot
    /// have.
    #[error("{kernel}: `{argument}` {problem}")]
    Argument { kernel: &'static str, argument: &'static str, problem: String },

    /// An option of the call or the program, or an environment variable, makes no sense.
    #[error("{kernel}: {problem}")]
    Option { kernel: &'static str, problem: String },

    /// A GPU cannot be used: there is no driver, no such device or too little memory on it, or a
    /// kernel cannot run there. If it failed in the middle of a run, the outputs are unspecified.
    #[error("{problem}")]
    Device { problem: String },

    /// A file cannot be read or written, or does not hold what is expected. A file that was there before
    /// a failed write is unchanged.
    #[error("cannot {action} {}: {problem}", path.display())]
    File { action: &'static str, path: std::path::PathBuf, problem: String },

    /// Ranks cannot work together: one has failed, panicked or ended, they are not doing the same, or a
    /// kernel cannot be split. If that was in the middle of a run, the outputs are unspecified.
    #[error("{problem}")]
    Ranks { problem: String },

    /// An operation failed on the data. This is the first such point of the first such step,
    /// counted from 0, and the call's outputs are unspecified.
    #[error("{kernel}: {fault} at point {point:?} in step {step}")]
    Fault { kernel: &'static str, fault: Fault, point: Vec<usize>, step: usize },
}

/// `unwrap`, and `?` in `main`, print this form, so it is the message too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// A size in bytes, or `None` for one that no address space can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteCount(pub Option<usize>);

impl Display for ByteCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(bytes) => write!(f, "{bytes}"),
            None => write!(f, "more than {}", isize::MAX),
        }
    }
}
