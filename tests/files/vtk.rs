use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};
use stencil_runtime::prelude::*;
use stencil_runtime::{Error, VtkSeries};

use crate::{assert_complains, names};

const ODD: &str = "a<b> & \"ü\" </AppendedData>";

#[test]
#[ignore = "it needs a Python with `vtk`, which STENCIL_PYTHON names"]
fn the_real_library_reads_a_series() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let (path, grid) = (folder.path().join("r&d.pvd"), Grid::new([2, 1, 3]).halo(1));
    let series = VtkSeries::new(&path).origin([1.0, 2.0, 3.0]).spacing([0.5, 0.25, 1e-7]);
    let wind = Field::from_fn(&grid, |[z, _, x]| [z as i16, -(x as i16)])?;
    let mask = Field::from_fn(&grid, |[.., x]| x == 1)?;
    for time in [0.0, 1.5, 9.0, 0.5] {
        let u = TimeField::from_fn(&grid, 2, |[z, _, x]| time + (3 * z + x) as f64)?;
        series.write(time, &[("mask", &mask), (ODD, &u), ("wind", &wind)])?;
    }
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/read_vtk.py");
    let output =
        Command::new(env::var_os("STENCIL_PYTHON").unwrap()).args([script, path]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let frame = |time: f64| {
        json!({
            "time": time, "shape": [3, 1, 2], "origin": [3.0, 2.0, 1.0], "spacing": [1e-7, 0.25, 0.5],
            "mask": [0, 1, 0, 0, 1, 0],
            ODD: Vec::from_iter((0..6).map(|place| time + f64::from(place))),
            "wind": [[0, 0], [0, -1], [0, -2], [1, 0], [1, -1], [1, -2]],
        })
    };
    assert_eq!(
        serde_json::from_slice::<Value>(&output.stdout).unwrap(),
        json!([frame(0.0), frame(0.5)])
    );
    Ok(())
}

#[test]
fn mistakes_write_nothing() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let (path, [a, b]) = (
        folder.path().join("run.pvd"),
        [3, 4].map(|len| Field::<f32, 1>::zeros(&Grid::new([len])).unwrap()),
    );
    let series = VtkSeries::new(&path);
    assert_complains(series.write(0.0, &[]), "there is no field");
    assert_complains(series.write(f64::NAN, &[("a", &a)]), "the time is NaN");
    assert_complains(
        series.write(0.0, &[("a", &a), ("b", &b)]),
        r#""b" has shape [4], but "a" has [3]"#,
    );
    assert_complains(series.write(0.0, &[("a", &a), ("a", &a)]), "repeated");
    assert_complains(series.write(0.0, &[("a\n", &a)]), "control character");
    fs::write(&path, "notes").unwrap();
    assert_complains(series.write(0.0, &[("a", &a)]), "does not list this series");
    assert_eq!(names(folder.path()), ["run.pvd"]);
    Ok(())
}
