//! NumPy's `.npy` files.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;

use ndarray_npy::WritableElement;
use ndarray_npy::npy::header::{Header, Layout};

use super::block::Block;
use super::replace::replace;
use super::{Problem, grid_for, with_file};
use crate::element::{Kind, Primitive, Value, with_kind};
use crate::error::Error;
use crate::field::{Field, Grid};

/// NumPy's own limit for a header, and a little more for what comes before it.
const LONGEST_HEADER: u64 = 10_012;
/// A plain array's header has two. The parser's time and stack grow fast with their nesting.
const MOST_BRACKETS: usize = 4;
const CODES: [(&str, Kind); 11] = [
    ("b1", Kind::Bool),
    ("i1", Kind::I8),
    ("i2", Kind::I16),
    ("i4", Kind::I32),
    ("i8", Kind::I64),
    ("u1", Kind::U8),
    ("u2", Kind::U16),
    ("u4", Kind::U32),
    ("u8", Kind::U64),
    ("f4", Kind::F32),
    ("f8", Kind::F64),
];

impl<T: Value, const N: usize> Field<T, N> {
    /// Reads a `.npy` file of this element type. It needs the cargo feature `npy`.
    ///
    /// `grid` is given a grid of the file's shape, and adds a halo, a split and so on. Components lie
    /// along one more axis, the last.
    ///
    /// ```
    /// # use stencil_runtime::prelude::*;
    /// # let path = std::env::temp_dir().join(format!("speed-{}.npy", std::process::id()));
    /// Field::from_fn(&Grid::new([2, 3]), |[y, x]| (10 * y + x) as f32)?.save_npy(&path)?;
    /// let speed = Field::<f32, 2>::load_npy(&path, |grid| grid.halo(1))?;
    /// assert_eq!(speed.view()[[1, 2]], 12.0);
    /// # std::fs::remove_file(path).unwrap();
    /// # Ok::<(), stencil_runtime::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be read, is cut off, or has another type, rank or shape. That is
    /// found before the field is allocated.
    pub fn load_npy(
        path: impl AsRef<Path>,
        grid: impl FnOnce(Grid<N>) -> Grid<N>,
    ) -> Result<Self, Error> {
        with_file("read", path.as_ref(), || Self::read_npy(path.as_ref(), grid, false))
    }

    /// The same for a file of any floats, integers or booleans, which it converts as `as` does.
    ///
    /// # Errors
    /// As for [`load_npy`](Self::load_npy).
    pub fn convert_npy(
        path: impl AsRef<Path>,
        grid: impl FnOnce(Grid<N>) -> Grid<N>,
    ) -> Result<Self, Error> {
        with_file("read", path.as_ref(), || Self::read_npy(path.as_ref(), grid, true))
    }

    fn read_npy(
        path: &Path,
        grid: impl FnOnce(Grid<N>) -> Grid<N>,
        converts: bool,
    ) -> Result<Self, Problem> {
        let file = File::open(path)?;
        let stored = Stored::read(&file)?;
        let (wanted, shape) = (T::Scalar::KIND, &stored.header.shape);
        if stored.kind != wanted && !converts {
            let names = [wanted.name(), stored.kind.name()];
            return Err(format!(
                "expected `{}`, found `{}`; `convert_npy` takes any type",
                names[0], names[1]
            )
            .into());
        }
        let points = match shape.split_first_chunk::<N>() {
            Some((points, [])) if T::COMPONENTS == 1 => *points,
            Some((points, [components])) if *components == T::COMPONENTS && has_axis::<T>() => {
                *points
            }
            _ if has_axis::<T>() => {
                return Err(format!(
                    "expected {N} axes and a last one of {} components, found shape {shape:?}",
                    T::COMPONENTS
                )
                .into());
            }
            _ => return Err(format!("expected {N} axes, found shape {shape:?}").into()),
        };
        let mut field = Self::zeros(&grid_for(points, grid)?)?;
        field.raw.begin_filling();
        let (raw, cells) = (&field.raw, field.raw.interior());
        let block = Block::new(&raw.view, N, &cells, &raw.own(&cells));
        let block = if stored.header.layout.is_fortran() { block.reversed() } else { block };
        // SAFETY: invariant 1, and no one else has the field.
        unsafe {
            block.read(&mut BufReader::new(file), stored.offset, stored.kind, stored.is_big_endian)
        }?;
        Ok(field)
    }

    /// Writes the interior as a `.npy` file, which takes the place of an old one only once it is whole.
    /// It needs the cargo feature `npy`. If the grid is split, all ranks call this together.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be written.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let (raw, ranks) = (&self.raw, self.raw.grid.ranks);
        let shape = Vec::from_iter(
            self.shape().into_iter().chain(has_axis::<T>().then_some(T::COMPONENTS)),
        );
        replace(ranks, (path.as_ref(), (raw.number(), shape.clone())), |file| {
            let mut type_descriptor = with_kind!(raw.view.kind, S => S::type_descriptor());
            if let Some(code) = type_descriptor.as_string().and_then(|code| code.strip_prefix('>'))
            {
                type_descriptor = format!("'<{code}'").parse()?;
            }
            let header = Header { type_descriptor, layout: Layout::Standard, shape }.to_bytes()?;
            if ranks.rank() == 0 {
                file.write_all(&header)?;
            }
            // SAFETY: invariants 1 and 15.
            Ok(unsafe { Block::to_save(raw, &raw.interior(), 0).write(file, header.len() as u64) }?)
        })
    }
}

/// Whether its arrays have an axis for the components, as they do also for just one.
fn has_axis<T: Value>() -> bool {
    <T::Axes<ndarray::Ix0> as ndarray::Dimension>::NDIM == Some(1)
}

/// What a file says of itself, checked against its length.
struct Stored {
    header: Header,
    kind: Kind,
    is_big_endian: bool,
    offset: u64,
}

impl Stored {
    fn read(file: &File) -> Result<Self, Problem> {
        let mut start = Vec::new();
        file.take(LONGEST_HEADER).read_to_end(&mut start)?;
        let (skipped, length) = match &start[..] {
            [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ..] => {
                (10, u32::from_le_bytes([*a, *b, 0, 0]))
            }
            [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d, ..] => {
                (12, u32::from_le_bytes([*a, *b, *c, *d]))
            }
            [b'P', b'K', ..] => {
                return Err("it is an archive, as from `numpy.savez`; use `numpy.save`".into());
            }
            _ => return Err("it does not start as a .npy file does".into()),
        };
        let Some(text) = start[skipped..].get(..length as usize) else {
            let found = start.len() - skipped;
            return Err(format!(
                "its header claims {length} bytes, but at most {found} can be read"
            )
            .into());
        };
        if text.iter().filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS {
            return Err("expected floats, integers or booleans, found a structured type".into());
        }
        let header = Header::from_reader(&mut &start[..])?;
        let code = header.type_descriptor.as_string().map_or("", String::as_str);
        let Some(&(_, kind)) = CODES
            .iter()
            .find(|(own, _)| code.strip_prefix(['<', '>', '|', '=']).unwrap_or(code) == *own)
        else {
            return Err(format!(
                "expected float32, float64, integers or booleans, found {}",
                header.type_descriptor
            )
            .into());
        };
        let offset = skipped as u64 + u64::from(length);
        let needed = header
            .shape
            .iter()
            .fold(kind.size() as u128, |bytes, &len| bytes.saturating_mul(len as u128));
        let found = file.metadata()?.len().saturating_sub(offset);
        if needed > found.into() {
            return Err(format!(
                "shape {:?} needs {needed} bytes of data, found {found}",
                header.shape
            )
            .into());
        }
        let is_big_endian =
            code.starts_with('>') || (cfg!(target_endian = "big") && !code.starts_with('<'));
        Ok(Self { header, kind, is_big_endian, offset })
    }
}
