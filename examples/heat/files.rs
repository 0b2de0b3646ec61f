//! Temperatures from and to `.npy` arrays and `.png` pictures.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use image::{ImageFormat, ImageReader, RgbImage};
use ndarray::{Array2, ArrayRef2};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyExt, WriteNpyExt};
use tempfile::NamedTempFile;

#[derive(Clone, Copy)]
enum Format {
    Npy,
    Png,
}

impl Format {
    fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "npy" => Ok(Self::Npy),
            Some(extension) if extension == "png" => Ok(Self::Png),
            _ => bail!("the name must end in .npy or .png"),
        }
    }
}

pub fn load(path: &Path) -> Result<Array2<f64>> {
    let read = || {
        let values = match Format::of(path)? {
            Format::Npy => from_npy(&fs::read(path)?)?,
            Format::Png => from_png(path)?,
        };
        ensure!(!values.is_empty(), "its shape is {:?}, so it has no points", values.shape());
        if let Some((index, value)) = values.indexed_iter().find(|(_, value)| !value.is_finite()) {
            bail!("it has {value} at {index:?}, which would spread over the whole plate");
        }
        Ok(values)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn from_npy(file: &[u8]) -> Result<Array2<f64>> {
    let mut data = file;
    let Header { type_descriptor, shape, .. } = Header::from_reader(&mut data)?;
    ensure!(shape.len() == 2, "expected an array with 2 axes, found shape {shape:?}");
    macro_rules! as_f64 {
        ($ty:ty, $convert:expr) => {{
            // The library would first allocate whatever the header claims.
            let needed =
                (shape[0] as u128 * shape[1] as u128).saturating_mul(size_of::<$ty>() as u128);
            ensure!(
                needed <= data.len() as u128,
                "shape {shape:?} needs {needed} bytes of data, found {}",
                data.len()
            );
            Array2::<$ty>::read_npy(file)?.mapv($convert)
        }};
    }
    Ok(match type_descriptor.as_string().and_then(|code| code.get(1..)) {
        Some("f8") => as_f64!(f64, f64::from),
        Some("f4") => as_f64!(f32, f64::from),
        Some("i8") => as_f64!(i64, |value| value as f64),
        Some("i4") => as_f64!(i32, f64::from),
        Some("i2") => as_f64!(i16, f64::from),
        Some("i1") => as_f64!(i8, f64::from),
        Some("u8") => as_f64!(u64, |value| value as f64),
        Some("u4") => as_f64!(u32, f64::from),
        Some("u2") => as_f64!(u16, f64::from),
        Some("u1") => as_f64!(u8, f64::from),
        Some("b1") => as_f64!(bool, f64::from),
        _ => {
            bail!("expected float32, float64, integers or booleans, found dtype {type_descriptor}")
        }
    })
}

fn from_png(path: &Path) -> Result<Array2<f64>> {
    let grey = ImageReader::open(path)?.decode()?.into_luma16();
    let shape = [grey.height() as usize, grey.width() as usize];
    Ok(Array2::from_shape_vec(shape, grey.into_raw())?
        .mapv(|level| f64::from(level) / f64::from(u16::MAX)))
}

/// Where the result goes. It is checked before the run, and replaced only by a complete file.
pub struct Destination<'a> {
    path: &'a Path,
    format: Format,
}

impl<'a> Destination<'a> {
    pub fn new(path: &'a Path) -> Result<Self> {
        let checked = || {
            ensure!(!path.is_dir(), "it is a folder");
            let destination = Self { path, format: Format::of(path)? };
            destination.draft().map(|_| destination)
        };
        checked().with_context(|| format!("cannot write {}", path.display()))
    }

    fn draft(&self) -> Result<NamedTempFile> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        Ok(tempfile::Builder::new().make_in(folder, |draft| fs::File::create_new(draft))?)
    }

    pub fn save(&self, values: &ArrayRef2<f64>) -> Result<()> {
        let write = || -> Result<()> {
            let draft = self.draft()?;
            let mut writer = BufWriter::new(draft.as_file());
            match self.format {
                Format::Npy => values.view().write_npy(&mut writer)?,
                Format::Png => picture(values)?.write_to(&mut writer, ImageFormat::Png)?,
            }
            writer.flush()?;
            drop(writer);
            draft.persist(self.path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn picture(values: &ArrayRef2<f64>) -> Result<RgbImage> {
    let coldest = values.fold(f64::INFINITY, |least, &value| least.min(value));
    let span = values.fold(f64::MIN_POSITIVE, |most, &value| most.max(value - coldest));
    Ok(RgbImage::from_fn(values.ncols().try_into()?, values.nrows().try_into()?, |x, y| {
        colorous::INFERNO
            .eval_continuous((values[[y as usize, x as usize]] - coldest) / span)
            .into_array()
            .into()
    }))
}
