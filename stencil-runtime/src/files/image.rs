//! Fields from pictures, and back.

use std::path::Path;

use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageFormat, ImageReader};
use ndarray::ArrayRef3;

use super::replace::replace;
use super::{grid_for, with_file};
use crate::element::{Element, Primitive, Value};
use crate::error::Error;
use crate::field::{Field, Grid};
use crate::ranks::Ranks;

impl<T: Value> Field<T, 2> {
    /// Reads a PNG, JPEG, GIF or TIFF picture as a viewer shows it, with its top row first. It needs the
    /// cargo feature `image`.
    ///
    /// One component is the brightness, two are that and the opacity, three are red, green and blue, and
    /// four are those and the opacity. They run from 0 to 1 for floats, and else to the type's greatest
    /// value; a `bool` holds from a half on. `grid` is given a grid of the picture's shape, and adds a halo
    /// and so on.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be read, would take more than 512 MiB, or has another shape than
    /// the grid.
    pub fn load_image(
        path: impl AsRef<Path>,
        grid: impl FnOnce(Grid<2>) -> Grid<2>,
    ) -> Result<Self, Error> {
        const { assert!(T::COMPONENTS <= 4, "a picture has at most 4 components") };
        with_file("read", path.as_ref(), || {
            let mut decoder = ImageReader::open(&path)?.with_guessed_format()?.into_decoder()?;
            image::Limits::default().reserve(decoder.total_bytes())?;
            let orientation = decoder.orientation()?;
            let mut picture = DynamicImage::from_decoder(decoder)?;
            picture.apply_orientation(orientation);
            let (height, width) = (picture.height() as usize, picture.width() as usize);
            let grid = grid_for([height, width], grid)?;
            let levels = Levels::of(picture, T::COMPONENTS);
            let pixel = |[y, x]: [usize; 2]| {
                T::from_scalars(|own| levels.get((y * width + x) * T::COMPONENTS + own))
            };
            Ok(Self::from_fn(&grid, pixel)?)
        })
    }
}

/// Writes a picture whose last axis has the components that [`Field::load_image`] describes, in the format
/// that its name says. It needs the cargo feature `image`.
///
/// A level has 8 bits if `T` has, and else 16 where the format allows. What is beyond its range is
/// clamped. To draw numbers with a colour map, there is [`Style`](crate::Style).
///
/// ```
/// # use stencil_runtime::prelude::*;
/// # let path = std::env::temp_dir().join(format!("red-{}.png", std::process::id()));
/// let red = Field::from_fn(&Grid::new([20, 30]), |_| [1.0_f32, 0.0, 0.0])?;
/// stencil_runtime::save_image(&path, &red.view())?;
/// # std::fs::remove_file(path).unwrap();
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
///
/// # Errors
/// [`Error::File`] if it cannot be written, has no pixel, or has not 1 to 4 components.
pub fn save_image<T: Element>(path: impl AsRef<Path>, pixels: &ArrayRef3<T>) -> Result<(), Error> {
    replace(Ranks::ONE, (path.as_ref(), ()), |file| {
        let (height, width, components) = pixels.dim();
        let (height, width) = (height.try_into()?, width.try_into()?);
        macro_rules! picture {
            ($level:ty: $($count:literal => $form:ident),*) => {{
                let level = |value: &T| (value.convert::<f64>() / brightest::<T>() * brightest::<$level>()).round();
                let levels = pixels.iter().map(|value| level(value) as $level).collect();
                match components {
                    $($count => ImageBuffer::from_raw(width, height, levels).map(DynamicImage::$form),)*
                    _ => None,
                }
            }};
        }
        let picture = match size_of::<T>() {
            1 => picture!(u8: 1 => ImageLuma8, 2 => ImageLumaA8, 3 => ImageRgb8, 4 => ImageRgba8),
            _ => {
                picture!(u16: 1 => ImageLuma16, 2 => ImageLumaA16, 3 => ImageRgb16, 4 => ImageRgba16)
            }
        };
        let picture = picture.filter(|_| !pixels.is_empty()).ok_or_else(|| {
            format!("expected some pixels of 1 to 4 components, found shape {:?}", pixels.shape())
        })?;
        Ok(picture.write_to(file, ImageFormat::from_path(&path)?)?)
    })
}

/// The value of a component at its fullest.
fn brightest<S: Primitive>() -> f64 {
    if S::KIND.is_float() { 1.0 } else { S::of_f64(f64::INFINITY).convert() }
}

/// Whole numbers stay exact, and floats keep their range.
enum Levels {
    Whole(Vec<u16>),
    Float(Vec<f32>),
}

impl Levels {
    fn of(picture: DynamicImage, components: usize) -> Self {
        match (
            matches!(picture, DynamicImage::ImageRgb32F(_) | DynamicImage::ImageRgba32F(_)),
            components,
        ) {
            (false, 1) => Self::Whole(picture.into_luma16().into_raw()),
            (false, 2) => Self::Whole(picture.into_luma_alpha16().into_raw()),
            (false, 3) => Self::Whole(picture.into_rgb16().into_raw()),
            (false, _) => Self::Whole(picture.into_rgba16().into_raw()),
            (true, 1) => Self::Float(picture.to_luma32f().into_raw()),
            (true, 2) => Self::Float(picture.to_luma_alpha32f().into_raw()),
            (true, 3) => Self::Float(picture.into_rgb32f().into_raw()),
            (true, _) => Self::Float(picture.into_rgba32f().into_raw()),
        }
    }

    fn get<S: Primitive>(&self, place: usize) -> S {
        let share = match self {
            Self::Whole(levels) => f64::from(levels[place]) / f64::from(u16::MAX),
            Self::Float(levels) => levels[place].into(),
        };
        S::of_f64(if S::KIND.is_float() { share } else { (share * brightest::<S>()).round() })
    }
}
