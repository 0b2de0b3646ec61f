//! Slices as pictures and films.

use std::fs::File;
use std::io::BufWriter;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use colorous::Gradient;
use image::{ImageFormat, RgbImage};
use ndarray::ArrayRef2;

use super::replace::{Draft, replace};
use super::{Problem, with_file};
use crate::element::Element;
use crate::error::Error;
use crate::ranks::Ranks;

/// The last colour of a palette, after those of the map.
const NAN: u8 = u8::MAX;
const MAGENTA: [u8; 3] = [255, 0, 255];
/// GIF's limit for a side, and one for the whole.
const LONGEST_SIDE: usize = u16::MAX as usize;
const MOST_PIXELS: usize = 1 << 28;

/// How a 2-D array or a slice of a field is drawn. It needs the cargo feature `image`.
///
/// The first row is at the top, and a NaN is magenta.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// use stencil_runtime::{Style, colorous};
/// # let path = std::env::temp_dir().join(format!("slice-{}.png", std::process::id()));
/// let u = Field::from_fn(&Grid::new([8, 20, 30]), |[z, y, x]| (z + y * x) as f32)?;
/// let style = Style::new(colorous::VIRIDIS).range(0.0..600.0).zoom(4);
/// style.save_png(&path, &u.view().slice(s![4, .., ..]))?;
/// # std::fs::remove_file(path).unwrap();
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Style {
    colours: Gradient,
    range: Option<Range<f64>>,
    zoom: usize,
}

impl Style {
    /// These colours, from the least to the greatest finite value of each picture.
    pub fn new(colours: Gradient) -> Self {
        Self { colours, range: None, zoom: 1 }
    }

    /// The values that get the first and the last colour, as do all beyond them. A film needs this for
    /// its frames to be comparable.
    pub fn range(self, range: Range<f64>) -> Self {
        Self { range: Some(range), ..self }
    }

    /// Draws each value as a square of so many pixels a side.
    pub fn zoom(self, zoom: usize) -> Self {
        Self { zoom, ..self }
    }

    /// Writes a PNG file, which takes the place of an old one only once it is whole.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be written, or would have no pixel, more than 65,535 along a side, or
    /// more than 2²⁸ in all.
    pub fn save_png<T: Element>(
        &self,
        path: impl AsRef<Path>,
        values: &ArrayRef2<T>,
    ) -> Result<(), Error> {
        replace(Ranks::ONE, (path.as_ref(), ()), |file| {
            let (([width, height], pixels), palette) = (self.draw(values)?, self.palette());
            let colours = pixels.into_iter().flat_map(|own| palette[usize::from(own)]).collect();
            let picture = RgbImage::from_raw(width.into(), height.into(), colours)
                .expect("a colour for each pixel");
            Ok(picture.write_to(file, ImageFormat::Png)?)
        })
    }

    /// Starts a GIF film that shows each frame for so long, to a hundredth of a second.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be written.
    pub fn gif(&self, path: impl AsRef<Path>, frame: Duration) -> Result<Gif, Error> {
        let (path, delay) =
            (path.as_ref().to_owned(), (frame.as_secs_f64() * 100.0).round() as u16);
        let draft = with_file("write", &path, || Draft::new(&path))?;
        Ok(Gif { style: self.clone(), path, delay, encoder: None, draft: Some(draft) })
    }

    fn palette(&self) -> [[u8; 3]; 256] {
        let colour = |own: usize| self.colours.eval_rational(own, NAN.into()).into_array();
        std::array::from_fn(|own| if own < NAN.into() { colour(own) } else { MAGENTA })
    }

    /// The width and the height, and each pixel's place in the palette.
    fn draw<T: Element>(&self, values: &ArrayRef2<T>) -> Result<([u16; 2], Vec<u8>), Problem> {
        let [width, height] =
            [values.ncols(), values.nrows()].map(|len| len.saturating_mul(self.zoom));
        if width.max(height) > LONGEST_SIDE || !(1..=MOST_PIXELS).contains(&(width * height)) {
            let limits =
                format!("from 1 to {LONGEST_SIDE} along each side, and {MOST_PIXELS} in all");
            return Err(
                format!("it would have {width} x {height} pixels, but can have {limits}").into()
            );
        }
        let finite =
            || values.iter().map(|value| value.convert::<f64>()).filter(|value| value.is_finite());
        let own =
            || finite().reduce(f64::min).unwrap_or(0.0)..finite().reduce(f64::max).unwrap_or(0.0);
        let Range { start, end } = self.range.clone().unwrap_or_else(own);
        // Halves cannot overflow, and a share of 0 / 0 becomes 0.
        let place = |value: f64| match value.is_nan() {
            true => NAN,
            false => (((value / 2.0 - start / 2.0) / (end / 2.0 - start / 2.0)).clamp(0.0, 1.0)
                * f64::from(NAN - 1))
            .round() as u8,
        };
        let pixel = |pixel: usize| {
            place(values[[pixel / width / self.zoom, pixel % width / self.zoom]].convert())
        };
        Ok(([width as u16, height as u16], (0..width * height).map(pixel).collect()))
    }
}

/// A film that is being written, from [`Style::gif`]. The file is there only after
/// [`finish`](Self::finish).
#[must_use = "a film is saved only by `.finish()`"]
pub struct Gif {
    style: Style,
    path: PathBuf,
    delay: u16,
    /// From the first frame on, with its size.
    encoder: Option<(gif::Encoder<BufWriter<File>>, [u16; 2])>,
    /// Until a write has failed.
    draft: Option<Draft>,
}

const BROKEN: &str = "an earlier frame could not be written";

impl Gif {
    /// Adds a frame.
    ///
    /// # Errors
    /// As for [`Style::save_png`], and if it has another shape than the first.
    pub fn push<T: Element>(&mut self, values: &ArrayRef2<T>) -> Result<(), Error> {
        with_file("write", &self.path, || {
            let (size @ [width, height], pixels) = self.style.draw(values)?;
            if let Some((_, first)) = self.encoder.as_ref().filter(|(_, first)| *first != size) {
                return Err(format!(
                    "a frame has {width} x {height} pixels, but the first has {} x {}",
                    first[0], first[1]
                )
                .into());
            }
            let draft = self.draft.take().ok_or(BROKEN)?;
            let (encoder, _) = match &mut self.encoder {
                Some(started) => started,
                none => {
                    let file = BufWriter::new(draft.file.as_file().try_clone()?);
                    let mut encoder = gif::Encoder::new(
                        file,
                        width,
                        height,
                        self.style.palette().as_flattened(),
                    )?;
                    encoder.set_repeat(gif::Repeat::Infinite)?;
                    none.insert((encoder, size))
                }
            };
            encoder.write_frame(&gif::Frame {
                delay: self.delay,
                width,
                height,
                buffer: pixels.into(),
                ..Default::default()
            })?;
            self.draft = Some(draft);
            Ok(())
        })
    }

    /// Puts the file in its place.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be written, or has no frame.
    pub fn finish(self) -> Result<(), Error> {
        with_file("write", &self.path, || {
            let (draft, (encoder, _)) =
                (self.draft.ok_or(BROKEN)?, self.encoder.ok_or("it has no frame")?);
            encoder.into_inner()?.into_inner().map_err(|error| error.into_error())?;
            draft.publish()
        })
    }
}

impl std::fmt::Debug for Gif {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a film for {}", self.path.display())
    }
}
