use std::fs;
use std::path::Path;

use ndarray::{Array2, ShapeBuilder};
use stencil_runtime::Error;
use stencil_runtime::prelude::*;

use crate::{assert_complains, names, sample};

#[stencil]
fn wave(u: &mut TimeField<f64, 2>, speed: &Field<f32, 2>, gain: f64) -> f64 {
    let new = 2.0 * u - u[t - 1] + gain * speed as f64 * laplace::<2>(&u) + 1e-3 * t as f64;
    u[t + 1] = new;
    sum(new * new)
}

#[stencil]
fn track(u: &Field<f64, 2>, peaks: &mut Field<[f64; 2], 2>, was_high: &mut Field<bool, 2>) {
    peaks = [peaks[0].min(u), peaks[1].max(u)];
    was_high |= u > 0.5;
}

#[stencil]
fn wall(p: &Points<(), 2>, u: &mut Field<f64, 2>, seen: &mut [f64]) {
    seen = u;
    u[[-1, 0]] += 0.01 * u;
}

/// Has each kind of state, and describes all of it at the end. The stored sample is of this program.
fn simulate(from: Option<&Path>, to: Option<&Path>, steps: usize) -> Result<String, Error> {
    let grid = Grid::new([6, 7]).halo(1).periodic([false, true]);
    let mut u = TimeField::from_fn(&grid, 2, |[y, x]| (y * x) as f64 / 30.0)?;
    let mut speed = Field::from_fn(&grid, |_| 0.2)?;
    let (mut peaks, mut was_high) = (Field::zeros(&grid)?, Array2::from_elem([6, 7].f(), false));
    let (walls, mut seen) = (Points::new(&grid, [([0, 3], ())])?, Series::new());
    let signal = Array2::from_shape_fn([30, 1], |(step, _)| step as f64 / 64.0);
    let mut source = Sources::new(&grid, &[[2.5, 6.5]], Interpolation::Linear, &signal)?;
    let mut receivers = Receivers::new(&grid, &[[1.0, 1.5], [4.25, 2.0]], Interpolation::Linear)?;

    let mut program = Program::new();
    let (field, medium, gain) =
        (program.field(&mut u), program.field(&mut speed), program.uniform(1.0));
    let energy = program.add(wave::call(field, medium, gain));
    program.add(source.inject(field));
    program.add(wall::call(&walls, field, &mut seen));
    program.add(track::call(field, &mut peaks, &mut was_high));
    program.add(receivers.record(field));
    let energies = program.history(energy);
    program.every(3, |now| {
        now[gain] *= 0.9;
        now[medium].view_mut()[[2, 2]] += 0.01;
    });
    from.iter().for_each(|path| program.resume(path));
    to.iter().for_each(|path| program.checkpoint(path, 5));
    let report = program.run(steps)?;
    let levels = [0, 1].map(|age| Vec::from_iter(u.level(age).view_with_halo()));
    let arrays = (
        peaks.view().to_owned(),
        was_high,
        speed.view().to_owned(),
        seen.view(),
        receivers.traces(),
    );
    Ok(format!(
        "{:#?}",
        (report.steps(), u.time(), &report[energies], report[gain], levels, arrays)
    ))
}

#[test]
fn a_resumed_run_has_the_bits_of_an_unbroken_one() -> Result<(), Error> {
    let (folder, expected) = (tempfile::tempdir().unwrap(), simulate(None, None, 23)?);
    let path = &folder.path().join("run.checkpoint");
    for stop in [1, 5, 6, 22, 23] {
        simulate(None, Some(path), stop)?;
        assert_eq!(simulate(Some(path), Some(path), 23)?, expected, "{stop}");
    }
    assert_eq!(names(folder.path()), ["run.checkpoint"]);
    Ok(())
}

/// Later releases must open it. It was saved after 11 steps.
#[test]
fn the_sample_of_version_1_opens() -> Result<(), Error> {
    assert_eq!(
        simulate(Some(&sample("version_1.checkpoint")), None, 23)?,
        simulate(None, None, 23)?
    );
    Ok(())
}

#[test]
fn a_file_that_does_not_fit_changes_nothing() -> Result<(), Error> {
    let (folder, whole) =
        (tempfile::tempdir().unwrap(), fs::read(sample("version_1.checkpoint")).unwrap());
    let path = &folder.path().join("run.checkpoint");
    let resume = |bytes: &[u8], steps| {
        fs::write(path, bytes).map(|()| simulate(Some(path), None, steps)).unwrap()
    };
    assert_complains(resume(&whole, 10), "it is at step 11, but the run is to end at step 10");
    assert_complains(
        resume(&whole[..whole.len() - 1], 20),
        &format!("should have {} bytes, but has {}", whole.len(), whole.len() - 1),
    );
    (0..whole.len())
        .step_by(97)
        .for_each(|len| assert_complains(resume(&whole[..len], 20), "cannot resume from"));
    assert_complains(simulate(Some(&sample("f8.npy")), None, 20), "it is no checkpoint");
    let (mut later, key) = (whole.clone(), br#"version":"1"#);
    later[whole.windows(key.len()).position(|own| own == key).unwrap() + key.len() - 1] = b'2';
    assert_complains(resume(&later, 20), "it has format version 2, but this release reads up to 1");

    for (shape, cause) in [
        ([6, 8], "has shape [8, 8] in the program, halo included, but [8, 7]"),
        ([6, 7], "but the program does not"),
    ] {
        let grid = Grid::new(shape).halo(1).periodic([false, true]);
        let (mut u, speed) = (TimeField::zeros(&grid, 2)?, Field::zeros(&grid)?);
        let mut program = Program::new();
        let gain = program.uniform(1.0);
        program.add(wave::call(&mut u, &speed, gain));
        program.resume(sample("version_1.checkpoint"));
        assert_complains(program.run(20), cause);
        assert_eq!((u.time(), u.now().view().sum()), (0, 0.0));
    }
    Ok(())
}

#[test]
fn what_cannot_be_saved_is_found_before_the_run() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    assert_complains(
        simulate(None, Some(&folder.path().join("absent/run")), usize::MAX),
        "its folder cannot be used",
    );
    let mut program = Program::new();
    program.uniform("a text");
    program.checkpoint(folder.path().join("run"), 1);
    assert_complains(program.run(1), "variable 0 of the program is not a number");
    Ok(())
}

#[test]
fn the_error_of_a_callback_ends_the_run() {
    let (folder, u) =
        (tempfile::tempdir().unwrap(), Field::<f32, 1>::zeros(&Grid::new([1])).unwrap());
    let mut program = Program::new();
    program.try_every(2, |_| u.save_npy(folder.path()));
    assert_complains(program.run(usize::MAX), "it is a folder");
}

#[test]
fn a_series_of_another_list_is_refused_before_anything_changes() -> Result<(), Error> {
    let (folder, grid) = (tempfile::tempdir().unwrap(), Grid::new([3, 3]).halo(1));
    for entries in [1, 2] {
        let (mut u, mut seen) = (Field::from_fn(&grid, |_| entries as f64)?, Series::new());
        let walls = Points::new(&grid, vec![([1, 1], ()); entries])?;
        let mut program = Program::new();
        program.add(wall::call(&walls, &mut u, &mut seen));
        program.checkpoint(folder.path().join("run"), 1);
        if entries == 1 {
            program.run(1)?;
        } else {
            program.resume(folder.path().join("run"));
            assert_complains(program.run(2), "has another number of entries");
            assert_eq!(u.view().sum(), 18.0);
        }
    }
    Ok(())
}
