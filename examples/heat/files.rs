//! Temperatures from and to `.npy` arrays and `.png` pictures.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use image::{ImageFormat, ImageReader};
use ndarray::{Array2, ArrayRef2};
use ndarray_npy::WriteNpyExt;
use tempfile::NamedTempFile;

use crate::common::{npy, picture};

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
            Format::Npy => npy::read(path)?,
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
                Format::Png => picture::draw(values, colorous::INFERNO, 1)?
                    .write_to(&mut writer, ImageFormat::Png)?,
            }
            writer.flush()?;
            drop(writer);
            draft.persist(self.path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}
