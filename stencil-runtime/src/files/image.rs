//! Fields from pictures.

use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageReader};

use super::{grid_for, with_file};
use crate::element::{Kind, Primitive, Value};
use crate::error::Error;
use crate::field::{Field, Grid};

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
        match S::KIND {
            Kind::F32 | Kind::F64 => S::of_f64(share),
            _ => S::of_f64((share * S::of_f64(f64::INFINITY).convert::<f64>()).round()),
        }
    }
}
