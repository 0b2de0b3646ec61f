//! What the compiler found out about a kernel.

use std::fmt::{self, Display};

/// The description of a kernel: its `INFO`. It can be printed, and used in `const` context.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// #[stencil]
/// fn slope(u: &Field<f64, 1>, out: &mut Field<f64, 1>) {
///     out = u[[1]] - u[[-2]];
/// }
///
/// const POINTS: usize = slope::INFO.field("u").points.len();
/// assert_eq!(POINTS, 2);
/// assert_eq!(slope::INFO.field("u").to_string(), "u: read, 2 points [(-2) (1)], halo [2,1]");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelInfo {
    /// The function's name.
    pub name: &'static str,
    /// The number of axes.
    pub rank: usize,
    /// The names of the axes, or none.
    pub axes: &'static [&'static str],
    /// Whether it was compiled with `fast_math`.
    pub fast_math: bool,
    /// The operations at each point, not counting loads and stores.
    pub operations: usize,
    /// An entry for each field parameter, or for a time field one for each level that is used.
    pub fields: &'static [FieldInfo],
}

/// How a kernel uses one field, or one level of a time field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldInfo {
    /// The parameter's name.
    pub name: &'static str,
    /// The parameter's place among the field parameters.
    pub argument: usize,
    /// For a time field, the level: 1 for `t + 1`, -1 for `t - 1`.
    pub level: Option<isize>,
    /// Whether it is read or written.
    pub access: Access,
    /// Which of the kernel's axes it has. The lists below go by these.
    pub axes: &'static [usize],
    /// The offsets at which it is used, sorted.
    pub points: &'static [&'static [isize]],
    /// The least and the greatest offset along each axis.
    pub extent: &'static [[isize; 2]],
    /// The halo that it needs, as `[axis][low, high]`. Regions and sweeps can make that less than
    /// the extent.
    pub halo: &'static [[usize; 2]],
}

/// What a kernel does with a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Nothing.
    Unused,
    /// It only reads it.
    Read,
    /// It overwrites every covered point without looking.
    Write,
    /// It writes it, and reads or keeps old values.
    ReadWrite,
}

impl Access {
    /// Whether old values matter.
    pub const fn reads(self) -> bool {
        matches!(self, Self::Read | Self::ReadWrite)
    }

    /// Whether values change.
    pub const fn writes(self) -> bool {
        matches!(self, Self::Write | Self::ReadWrite)
    }
}

impl KernelInfo {
    /// The entry of the field `name`, or of level `t` of the time field `name`.
    ///
    /// # Panics
    /// If there is none.
    pub const fn field(&self, name: &str) -> &'static FieldInfo {
        self.level(name, 0)
    }

    /// The entry of level `t + level` of the time field `name`.
    ///
    /// # Panics
    /// If there is none.
    pub const fn level(&self, name: &str, level: isize) -> &'static FieldInfo {
        let mut rest = self.fields;
        while let [field, others @ ..] = rest {
            if field.time_offset() == level && equal(field.name.as_bytes(), name.as_bytes()) {
                return field;
            }
            rest = others;
        }
        panic!("the kernel has no such field, or does not use that time level")
    }
}

const fn equal(a: &[u8], b: &[u8]) -> bool {
    match (a, b) {
        ([a, rest @ ..], [b, others @ ..]) => *a == *b && equal(rest, others),
        _ => a.is_empty() && b.is_empty(),
    }
}

impl FieldInfo {
    pub(crate) const fn time_offset(&self) -> isize {
        match self.level {
            Some(level) => level,
            None => 0,
        }
    }
}

impl Display for KernelInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: rank {}", self.name, self.rank)?;
        if !self.axes.is_empty() {
            write!(f, ", axes ({})", self.axes.join(", "))?;
        }
        if self.fast_math {
            write!(f, ", fast_math")?;
        }
        self.fields.iter().try_for_each(|field| write!(f, "\n  {field}"))
    }
}

impl Display for FieldInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        match self.level {
            None => {}
            Some(0) => write!(f, "[t]")?,
            Some(level) => write!(f, "[t{level:+}]")?,
        }
        write!(f, ": {}", self.access)?;
        if self.access == Access::Unused {
            return Ok(());
        }
        let count = self.points.len();
        let points =
            joined(self.points, " ", |point| format!("({})", joined(point, ",", isize::to_string)));
        write!(f, ", {count} point{} [{points}]", if count == 1 { "" } else { "s" })?;
        write!(f, ", halo {}", joined(self.halo, "x", |[low, high]| format!("[{low},{high}]")))?;
        let halo = self.halo.iter().map(|&[low, high]| [-(low as isize), high as isize]);
        if !halo.eq(self.extent.iter().copied()) {
            write!(
                f,
                ", extent {}",
                joined(self.extent, "x", |[least, most]| format!("[{least},{most}]"))
            )?;
        }
        Ok(())
    }
}

fn joined<T>(items: &[T], separator: &str, show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(separator)
}

impl Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unused => "unused",
            Self::Read => "read",
            Self::Write => "write",
            Self::ReadWrite => "read-write",
        })
    }
}
