//! Sobel's edge filter on each colour of a picture, which the kernel takes as it lies in memory.
//!
//! ```text
//! cargo run --release --example sobel -- photo.jpg --output edges.png
//! ```

mod common;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;
use ndarray::{Array3, ArrayView3};
use stencil_runtime::prelude::*;

#[stencil(axes(y, x))]
fn sobel(picture: &Field<[u8; 3], 2>, edges: &mut Field<[u8; 3], 2>) {
    for colour in 0..3 {
        let level = picture[colour] as f32;
        let smooth_y = level[y - 1] + 2.0 * level + level[y + 1];
        let smooth_x = level[x - 1] + 2.0 * level + level[x + 1];
        let (gx, gy) = (smooth_y[x + 1] - smooth_y[x - 1], smooth_x[y + 1] - smooth_x[y - 1]);
        edges[colour] = (gx * gx + gy * gy).sqrt() as u8;
    }
}

fn plain(picture: ArrayView3<u8>) -> Array3<u8> {
    const WEIGHTS: [[i32; 3]; 3] = [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]];
    let (ny, nx, _) = picture.dim();
    Array3::from_shape_fn(picture.dim(), |(y, x, colour)| {
        let (mut gx, mut gy) = (0, 0);
        for (dy, dx) in ndarray::indices([3, 3]) {
            let nearest = [(y + dy).clamp(1, ny) - 1, (x + dx).clamp(1, nx) - 1, colour];
            gx += WEIGHTS[dy][dx] * i32::from(picture[nearest]);
            gy += WEIGHTS[dx][dy] * i32::from(picture[nearest]);
        }
        ((gx * gx + gy * gy) as f32).sqrt() as u8
    })
}

#[derive(Parser)]
#[command(about = "Finds the edges in a picture")]
struct Arguments {
    /// A PNG or JPEG picture; without one, a pattern of rings
    input: Option<PathBuf>,
    #[arg(long, value_name = "FILE", default_value = "edges.png")]
    output: PathBuf,
}

fn main() -> Result<()> {
    run(&Arguments::parse())
}

fn run(Arguments { input, output }: &Arguments) -> Result<()> {
    let picture = match input {
        Some(path) => load(path)?,
        None => Array3::from_shape_fn([1200, 1600, 3], |(y, x, colour)| {
            let ring =
                (x.abs_diff(500 + 300 * colour).pow(2) + y.abs_diff(600).pow(2)).isqrt() / 90;
            200 * (ring % 2) as u8
        }),
    };
    let mut edges = Array3::zeros(picture.dim());

    let (outcome, seconds) =
        common::timed(|| sobel::call(&picture, &mut edges).boundary(Boundary::Nearest).run());
    outcome?;
    let (expected, plain_seconds) = common::timed(|| plain(picture.view()));
    common::compare((&edges, seconds), (&expected, plain_seconds))?;

    stencil_runtime::save_image(output, &edges)?;
    println!("wrote {}", output.display());
    Ok(())
}

fn load(path: &Path) -> Result<Array3<u8>> {
    Ok(Field::<[u8; 3], 2>::load_image(path, |grid| grid)?.view().as_standard_layout().into_owned())
}

#[test]
fn a_step_in_one_colour_is_an_edge_in_that_colour() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (input, output) = (folder.path().join("in.png"), folder.path().join("out.png"));
    image::RgbImage::from_fn(70, 9, |x, y| [if x < 30 { 0 } else { 10 }, 7, (x * y) as u8].into())
        .save(&input)?;
    run(&Arguments { input: Some(input), output: output.clone() })?;
    let edges = load(&output)?;
    assert_eq!([28, 29, 30, 31].map(|x| edges[[4, x, 0]]), [0, 40, 40, 0]);
    assert!(edges.slice(s![.., .., 1]).iter().all(|&green| green == 0));
    Ok(())
}
