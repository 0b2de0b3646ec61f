//! Time series for ParaView: a `.pvd` file that lists a `.vti` file for each time.

use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::{array, fs};

use quick_xml::events::{BytesStart, BytesText, Event};
use quick_xml::{Reader, Writer, XmlVersion};

use super::block::Block;
use super::replace::replace;
use super::{Problem, with_file};
use crate::element::{Kind, Value};
use crate::error::Error;
use crate::field::{Field, RawField, TimeField};
use crate::ranks::Ranks;

/// Each array follows its length, in so many bytes.
const PREFIX: u64 = size_of::<u64>() as u64;

/// A field of `N` axes and any type, or the newest level of a time field.
pub trait AnyField<const N: usize> {
    #[doc(hidden)]
    fn erased(&self) -> Erased<'_>;
}

/// Only this crate can make one.
pub struct Erased<'a>(&'a RawField);

impl<T: Value, const N: usize> AnyField<N> for Field<T, N> {
    fn erased(&self) -> Erased<'_> {
        Erased(&self.raw)
    }
}

impl<T: Value, const N: usize> AnyField<N> for TimeField<T, N> {
    fn erased(&self) -> Erased<'_> {
        Erased(&self.now().raw)
    }
}

/// Fields of up to three axes at several times, for ParaView. It needs the cargo feature `vtk`.
///
/// The last axis is VTK's x, and values are at points.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// # let folder = std::env::temp_dir().join(format!("series-{}", std::process::id()));
/// # std::fs::create_dir(&folder).unwrap();
/// let grid = Grid::new([20, 30]);
/// let (pressure, wind) = (Field::<f32, 2>::zeros(&grid)?, Field::<[f64; 3], 2>::zeros(&grid)?);
/// let series = stencil_runtime::VtkSeries::new(folder.join("run.pvd")).spacing([0.5, 0.1]);
/// series.write(0.0, &[("pressure", &pressure), ("wind", &wind)])?; // and run_000000.vti
/// # std::fs::remove_dir_all(folder).unwrap();
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct VtkSeries<const N: usize> {
    path: PathBuf,
    origin: [f64; N],
    spacing: [f64; N],
}

impl<const N: usize> VtkSeries<N> {
    /// A series in this `.pvd` file, and in files beside it.
    pub fn new(path: impl AsRef<Path>) -> Self {
        const { assert!(N <= 3, "VTK has at most 3 axes") };
        Self { path: path.as_ref().into(), origin: [0.0; N], spacing: [1.0; N] }
    }

    /// Where index 0 lies along each axis.
    pub fn origin(self, origin: [f64; N]) -> Self {
        Self { origin, ..self }
    }

    /// The distance between points along each axis.
    pub fn spacing(self, spacing: [f64; N]) -> Self {
        Self { spacing, ..self }
    }

    /// Adds these fields, under these names, at a time. What the series has from that time on is
    /// dropped, so a run that is resumed or repeated goes on where it should. If a grid is split, all its
    /// ranks call this together.
    ///
    /// # Errors
    /// [`Error::File`] if a file cannot be written, if the `.pvd` file is not this series', if the time is not
    /// finite, if the fields differ in shape, or if a name is empty, repeated or has a control character.
    pub fn write(&self, time: f64, fields: &[(&str, &dyn AnyField<N>)]) -> Result<(), Error> {
        let fields = Vec::from_iter(fields.iter().map(|(name, field)| (*name, field.erased().0)));
        let ranks = fields
            .iter()
            .map(|(_, own)| own.grid.ranks)
            .find(|&own| own != Ranks::ONE)
            .unwrap_or(Ranks::ONE);
        let mut times = Vec::new();
        ranks.each("saving a series", || {
            times = with_file("write", &self.path, || {
                check(time, &fields, ranks).and_then(|()| self.earlier_times())
            })?;
            Ok(())
        })?;
        let subject =
            (times.len(), Vec::from_iter(fields.iter().map(|(name, own)| (*name, own.number()))));
        times.retain(|&own| own < time);
        let frame = self.path.with_file_name(self.frame(times.len()));
        replace(ranks, (&frame, subject), |file| self.write_frame(file, &fields, ranks.rank()))?;
        times.push(time);
        replace(ranks, (&self.path, ()), |file| {
            if ranks.rank() == 0 { Ok(self.write_list(file, &times)?) } else { Ok(()) }
        })
    }

    fn frame(&self, number: usize) -> String {
        format!("{}_{number:06}.vti", self.path.file_stem().unwrap_or_default().display())
    }

    fn earlier_times(&self) -> Result<Vec<f64>, Problem> {
        let text = match fs::read_to_string(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            text => text?,
        };
        let foreign = "it is there, and does not list this series";
        let (mut reader, mut times) = (Reader::from_str(&text), Vec::new());
        loop {
            match reader.read_event().map_err(|_| foreign)? {
                Event::Empty(set) => {
                    let value = |name: &str| -> Result<String, Problem> {
                        Ok(set
                            .try_get_attribute(name)?
                            .ok_or(foreign)?
                            .normalized_value(XmlVersion::Explicit1_0)?
                            .into())
                    };
                    (value("file")? == self.frame(times.len())).ok_or(foreign)?;
                    times.push(value("timestep")?.parse()?);
                }
                Event::Eof => {
                    return if times.is_empty() && !text.is_empty() {
                        Err(foreign.into())
                    } else {
                        Ok(times)
                    };
                }
                _ => {}
            }
        }
    }

    fn write_list(&self, file: impl Write, times: &[f64]) -> io::Result<()> {
        let mut xml = Writer::new_with_indent(file, ' ', 2);
        xml.create_element("VTKFile").with_attribute(("type", "Collection")).write_inner_content(
            |xml| {
                xml.create_element("Collection").write_inner_content(|xml| {
                    times.iter().enumerate().try_for_each(|(number, time)| {
                        let attributes =
                            [("timestep", &*format!("{time:?}")), ("file", &self.frame(number))];
                        xml.create_element("DataSet")
                            .with_attributes(attributes)
                            .write_empty()
                            .map(drop)
                    })
                })?;
                Ok(())
            },
        )?;
        Ok(())
    }

    fn write_frame(
        &self,
        file: &mut (impl Write + Seek),
        fields: &[(&str, &RawField)],
        rank: usize,
    ) -> Result<(), Problem> {
        let blocks = Vec::from_iter(
            fields.iter().map(|(_, own)| Block::to_save(own, &own.interior(), rank)),
        );
        let offsets = Vec::from_iter(
            (0..=blocks.len())
                .map(|end| blocks[..end].iter().map(|own| PREFIX + own.bytes()).sum::<u64>()),
        );
        let head = self.head(fields, &offsets)?;
        let first = head.len() as u64;
        if rank == 0 {
            file.write_all(&head)?;
            for (block, offset) in blocks.iter().zip(&offsets) {
                file.seek(SeekFrom::Start(first + offset))?;
                file.write_all(&block.bytes().to_le_bytes())?;
            }
            file.seek(SeekFrom::Start(first + offsets[blocks.len()]))?;
            file.write_all(b"\n</AppendedData></VTKFile>\n")?;
        }
        // SAFETY: invariants 1 and 15.
        Ok(blocks
            .iter()
            .zip(&offsets)
            .try_for_each(|(own, offset)| unsafe { own.write(file, first + offset + PREFIX) })?)
    }

    /// All that comes before the raw numbers.
    fn head(&self, fields: &[(&str, &RawField)], offsets: &[u64]) -> io::Result<Vec<u8>> {
        let triple = |values: [f64; N], filler: f64| {
            array::from_fn::<_, 3, _>(|axis| {
                format!("{:?}", values.iter().rev().nth(axis).unwrap_or(&filler))
            })
            .join(" ")
        };
        let extent = Vec::from_iter(
            fields[0]
                .1
                .grid
                .shape
                .iter()
                .rev()
                .take(3)
                .map(|&len| format!("0 {}", len as isize - 1)),
        )
        .join(" ");
        let array = |xml: &mut Writer<Vec<u8>>,
                     (&(name, field), offset): (&(&str, &RawField), &u64)| {
            let (kind, components, offset) =
                (type_name(field.view.kind), field.view.components.to_string(), offset.to_string());
            let attributes = [
                ("type", &*kind),
                ("Name", name),
                ("NumberOfComponents", &components),
                ("format", "appended"),
                ("offset", &offset),
            ];
            xml.create_element("DataArray").with_attributes(attributes).write_empty().map(drop)
        };
        let mut xml = Writer::new(Vec::new());
        let about = [
            ("type", "ImageData"),
            ("version", "1.0"),
            ("byte_order", "LittleEndian"),
            ("header_type", "UInt64"),
        ];
        xml.write_event(Event::Start(BytesStart::new("VTKFile").with_attributes(about)))?;
        let geometry = [
            ("WholeExtent", &*extent),
            ("Origin", &triple(self.origin, 0.0)),
            ("Spacing", &triple(self.spacing, 1.0)),
        ];
        xml.create_element("ImageData").with_attributes(geometry).write_inner_content(|xml| {
            xml.create_element("Piece").with_attribute(("Extent", &*extent)).write_inner_content(
                |xml| {
                    let arrays = |xml: &mut Writer<_>| {
                        fields.iter().zip(offsets).try_for_each(|own| array(xml, own))
                    };
                    xml.create_element("PointData").write_inner_content(arrays).map(drop)
                },
            )?;
            Ok(())
        })?;
        xml.write_event(Event::Start(
            BytesStart::new("AppendedData").with_attributes([("encoding", "raw")]),
        ))?;
        xml.write_event(Event::Text(BytesText::new("_")))?;
        Ok(xml.into_inner())
    }
}

fn check(time: f64, fields: &[(&str, &RawField)], ranks: Ranks) -> Result<(), Problem> {
    let &(first, leader) = fields.first().ok_or("there is no field to write")?;
    time.is_finite().ok_or_else(|| format!("the time is {time}"))?;
    for (number, &(name, field)) in fields.iter().enumerate() {
        let is_foreign = |own: char| own.is_control() || matches!(own, '\u{fffe}' | '\u{ffff}');
        if name.is_empty()
            || name.contains(is_foreign)
            || fields[..number].iter().any(|(other, _)| *other == name)
        {
            return Err(
                format!("the name {name:?} is empty, repeated or has a control character").into()
            );
        }
        let [own, wanted] =
            [field, leader].map(|own| &own.grid.shape[own.grid.shape.len() - own.grid.rank..]);
        (own == wanted)
            .ok_or_else(|| format!("{name:?} has shape {own:?}, but {first:?} has {wanted:?}"))?;
        [Ranks::ONE, ranks]
            .contains(&field.grid.ranks)
            .ok_or("the fields are split over two sets of ranks")?;
    }
    Ok(())
}

fn type_name(kind: Kind) -> String {
    let family = match kind {
        Kind::F32 | Kind::F64 => "Float",
        Kind::I8 | Kind::I16 | Kind::I32 | Kind::I64 => "Int",
        _ => "UInt",
    };
    format!("{family}{}", 8 * kind.size())
}
