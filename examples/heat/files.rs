//! Temperatures from and to `.npy` arrays and pictures.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use ndarray::Array2;
use stencil_runtime::prelude::*;
use stencil_runtime::{Style, colorous};

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(wanted))
}

pub fn load(path: &Path) -> Result<Array2<f64>> {
    let field = match has_extension(path, "npy") {
        true => Field::<f64, 2>::convert_npy(path, |grid| grid)?,
        false => Field::load_image(path, |grid| grid)?,
    };
    let (values, name) = (field.view(), path.display());
    ensure!(!values.is_empty(), "{name} has shape {:?}, and so no points", values.shape());
    if let Some((index, value)) = values.indexed_iter().find(|(_, value)| !value.is_finite()) {
        bail!("{name} has {value} at {index:?}, which would spread over the whole plate");
    }
    Ok(values.to_owned())
}

/// Finds the likeliest mistakes before the run.
pub fn check_output(path: &Path) -> Result<()> {
    let (name, folder) = (path.display(), std::path::absolute(path)?.with_file_name(""));
    ensure!(
        has_extension(path, "npy") || has_extension(path, "png"),
        "{name} must end in .npy or .png"
    );
    ensure!(folder.is_dir(), "cannot write {name}: there is no such folder");
    Ok(())
}

pub fn save(path: &Path, u: &Field<f64, 2>) -> Result<()> {
    match has_extension(path, "npy") {
        true => u.save_npy(path)?,
        false => Style::new(colorous::INFERNO).save_png(path, &u.view())?,
    }
    Ok(())
}
