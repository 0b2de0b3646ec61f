//! Arrays as pictures.

use anyhow::Result;
use colorous::Gradient;
use image::RgbImage;
use ndarray::ArrayRef2;

/// Draws each value as a square of `zoom` pixels a side, in `colours` from least to greatest.
pub fn draw(values: &ArrayRef2<f64>, colours: Gradient, zoom: usize) -> Result<RgbImage> {
    let least = values.fold(f64::INFINITY, |least, &value| least.min(value));
    let span = values.fold(f64::MIN_POSITIVE, |most, &value| most.max(value - least));
    let (width, height) = (zoom * values.ncols(), zoom * values.nrows());
    Ok(RgbImage::from_fn(width.try_into()?, height.try_into()?, |x, y| {
        let value = values[[y as usize / zoom, x as usize / zoom]];
        colours.eval_continuous((value - least) / span).into_array().into()
    }))
}
