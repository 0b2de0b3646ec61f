//! A progress bar.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

/// Returns a function that shows how many of `steps` are done. The bar goes when that is dropped.
pub fn bar(steps: usize) -> Result<impl Fn(usize) + use<>> {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} steps, {eta} left")?;
    let bar = ProgressBar::new(steps as u64).with_style(style);
    Ok(move |done| bar.set_position(done as u64))
}
