//! Saves that do not come to their end. Each runs in a process of its own.

#![cfg(unix)]

use std::path::Path;
use std::process::{Command, Output};
use std::{env, fs};

use stencil_runtime::Error;
use stencil_runtime::prelude::*;

use crate::names;

#[stencil]
fn count(u: &mut TimeField<u64, 1>) {
    u[t + 1] = u + 1;
}

fn run(folder: &Path, steps: usize) -> Result<TimeField<u64, 1>, Error> {
    let (path, mut u) = (folder.join("run"), TimeField::zeros(&Grid::new([20_000]), 1)?);
    let mut program = Program::new();
    program.add(count::call(&mut u));
    program.checkpoint(&path, 1);
    if path.exists() {
        program.resume(&path);
    }
    program.run(steps).map(|_| u)
}

#[test]
#[ignore = "the tests beside it start it"]
fn child() {
    if let Some(folder) = env::var_os("STENCIL_TEST_FOLDER").map(std::path::PathBuf::from) {
        eprintln!("{}", run(&folder, 9).unwrap_err());
        eprintln!(
            "{}",
            Field::<u64, 1>::zeros(&Grid::new([20_000]))
                .unwrap()
                .save_npy(folder.join("u.npy"))
                .unwrap_err()
        );
    }
}

/// Its files can have only 100 blocks. The system kills it in the write that goes beyond, or with the
/// signal ignored fails that write as a full disk does.
fn with_little_room(folder: &Path, setup: &str) -> Output {
    let script = format!(
        "ulimit -c 0; ulimit -f 100; {setup} exec \"$0\" --ignored --nocapture interrupted::child"
    );
    Command::new("sh")
        .args(["-c", &script])
        .arg(env::current_exe().unwrap())
        .env("STENCIL_TEST_FOLDER", folder)
        .output()
        .unwrap()
}

#[test]
fn a_process_that_is_killed_in_a_save_leaves_the_last_checkpoint() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), 3)?;
    let before = fs::read(folder.path().join("run")).unwrap();
    assert_eq!(with_little_room(folder.path(), "").status.code(), None);
    assert!(
        names(folder.path()).len() == 2 && fs::read(folder.path().join("run")).unwrap() == before
    );
    assert!(run(folder.path(), 5)?.now().view().iter().all(|&own| own == 5));
    assert_eq!(names(folder.path()), ["run"]);
    Ok(())
}

#[test]
fn a_full_disk_leaves_the_last_files() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), 3)?.now().save_npy(folder.path().join("u.npy"))?;
    let contents = || ["run", "u.npy"].map(|name| fs::read(folder.path().join(name)).unwrap());
    let (before, output) = (contents(), with_little_room(folder.path(), "trap '' XFSZ;"));
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert_eq!(complaints.matches("cannot write").count(), 2, "{complaints}");
    assert!(contents() == before);
    assert_eq!(names(folder.path()), ["run", "u.npy"]);
    Ok(())
}
