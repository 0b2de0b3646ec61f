use std::fs::{self, File};
use std::io::BufReader;
use std::time::Duration;

use image::AnimationDecoder;
use image::codecs::gif::GifDecoder;
use ndarray::{Array2, Array3, arr2};
use stencil_runtime::prelude::*;
use stencil_runtime::{Error, Style, colorous, save_image};

use crate::{assert_complains, names, sample};

fn grey() -> Array2<u8> {
    arr2(&[[0, 51, 102], [153, 204, 255]])
}

#[test]
fn each_kind_of_picture_loads() -> Result<(), Error> {
    for name in ["grey.png", "rgb.png", "palette.png", "palette.gif", "alpha.png"] {
        assert_eq!(Field::<u8, 2>::load_image(sample(name), |grid| grid)?.view(), grey(), "{name}");
        let colours = Field::<[f64; 3], 2>::load_image(sample(name), |grid| grid.halo(2))?;
        assert_eq!(colours.component(1), grey().mapv(|level| f64::from(level) / 255.0), "{name}");
    }
    let clear = Field::<[u8; 4], 2>::load_image(sample("alpha.png"), |grid| grid)?;
    assert_eq!(clear.component(3), grey().mapv(|level| 255 - level));
    assert_eq!(
        Field::<bool, 2>::load_image(sample("grey.png"), |grid| grid)?.view(),
        grey().mapv(|level| level > 127)
    );
    for name in ["deep.png", "deep.tif"] {
        let deep = Field::<u16, 2>::load_image(sample(name), |grid| grid)?;
        assert_eq!(deep.view(), grey().mapv(|level| 256 * u16::from(level) + 1), "{name}");
    }
    let turned = Field::<u8, 2>::load_image(sample("sideways.jpg"), |grid| grid)?;
    assert_eq!(turned.view().slice(s![4..;8, 4..;8]), grey());
    Ok(())
}

#[test]
fn components_are_saved_as_colours() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let saved = |name: &str| image::open(folder.path().join(name)).unwrap();
    let bytes = Array3::from_shape_fn([2, 3, 3], |(y, x, own)| (100 * y + 10 * x + own) as u8);
    save_image(folder.path().join("bytes.png"), &bytes)?;
    assert_eq!(saved("bytes.png").as_rgb8().unwrap()[(2, 1)].0, [120, 121, 122]);

    let shares = Field::from_fn(&Grid::new([2, 3]).halo(1), |[_, x]| [x as f32 - 0.5, 0.2])?;
    save_image(folder.path().join("shares.png"), &shares.view())?;
    let levels = [0, 1, 2].map(|x| saved("shares.png").as_luma_alpha16().unwrap()[(x, 1)].0);
    assert_eq!(levels, [[0, 13107], [32768, 13107], [65535, 13107]]);
    save_image(folder.path().join("shares.jpg"), &shares.view())?;
    assert_eq!(saved("shares.jpg").width(), 3);

    let save = |name, shape| save_image(folder.path().join(name), &Array3::<u8>::zeros(shape));
    assert_complains(save("bad.png", [2, 3, 5]), "1 to 4 components, found shape [2, 3, 5]");
    assert_complains(save("bad.png", [0, 3, 3]), "found shape [0, 3, 3]");
    assert_complains(save("bad.text", [2, 3, 3]), "text");
    assert!(!folder.path().join("bad.png").exists());
    Ok(())
}

#[test]
fn what_is_no_whole_picture_is_refused() {
    let (folder, whole) = (tempfile::tempdir().unwrap(), fs::read(sample("rgb.png")).unwrap());
    let path = folder.path().join("misnamed.jpg");
    let load = |bytes: &[u8]| {
        fs::write(&path, bytes).map(|()| Field::<u8, 2>::load_image(&path, |grid| grid)).unwrap()
    };
    assert_eq!(load(&whole).unwrap().view(), grey());
    assert_complains(load(&whole[..50]), "misnamed.jpg");
    assert_complains(
        Field::<u8, 2>::load_image(sample("grey.png"), |_| Grid::new([3, 2])),
        "expected shape [3, 2], found [2, 3]",
    );
}

#[test]
fn a_slice_gets_the_colours_of_its_map() -> Result<(), Error> {
    let (folder, map) = (tempfile::tempdir().unwrap(), colorous::VIRIDIS);
    let (path, values) =
        (folder.path().join("u.png"), arr2(&[[1.0, 2.0, 3.0], [f64::NAN, f64::INFINITY, 1.0]]));
    let colours = |style: Style| {
        style.zoom(2).save_png(&path, &values).unwrap();
        let picture = image::open(&path).unwrap().into_rgb8();
        assert_eq!(picture.dimensions(), (6, 4));
        [(1, 1), (2, 0), (5, 1), (0, 2), (3, 3)].map(|at| picture[at].0)
    };
    let [low, middle, high] = [0.0, 0.5, 1.0].map(|share| map.eval_continuous(share).into_array());
    assert_eq!(colours(Style::new(map)), [low, middle, high, [255, 0, 255], high]);
    assert_eq!(colours(Style::new(map).range(2.0..4.0)), [low, low, middle, [255, 0, 255], high]);
    assert_complains(
        Style::new(map).zoom(0).save_png(&path, &values),
        "it would have 0 x 0 pixels",
    );
    assert_complains(Style::new(map).zoom(usize::MAX).save_png(&path, &values), "pixels");
    Ok(())
}

#[test]
fn a_film_is_there_only_when_it_is_finished() -> Result<(), Error> {
    let (folder, map) = (tempfile::tempdir().unwrap(), colorous::GREYS);
    let path = folder.path().join("run.gif");
    let start = || Style::new(map).range(0.0..1.0).gif(&path, Duration::from_millis(40));
    assert_complains(start()?.finish(), "it has no frame");
    start()?.push(&arr2(&[[0]]))?;
    assert!(names(folder.path()).is_empty());

    let mut film = start()?;
    film.push(&arr2(&[[0, 1]]))?;
    assert_complains(
        film.push(&arr2(&[[0], [1]])),
        "a frame has 1 x 2 pixels, but the first has 2 x 1",
    );
    film.push(&arr2(&[[true, false]]))?;
    film.finish()?;
    let frames = GifDecoder::new(BufReader::new(File::open(&path).unwrap())).unwrap().into_frames();
    let firsts = frames
        .map(Result::unwrap)
        .map(|own| (own.buffer()[(0, 0)].0[0], Duration::from(own.delay()).as_millis()));
    assert_eq!(Vec::from_iter(firsts), [(255, 40), (0, 40)]);
    Ok(())
}
