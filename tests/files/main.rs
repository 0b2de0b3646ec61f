//! Fields and programs in files. The samples are from NumPy and Pillow, by `make_samples.py`.

mod checkpoints;
mod interrupted;
mod npy;
mod pictures;
mod vtk;

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use stencil_runtime::Error;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/samples").join(name)
}

#[track_caller]
fn assert_complains<T: Debug>(outcome: Result<T, Error>, cause: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(cause), "{cause:?} is not in: {message}");
}

fn names(folder: &Path) -> Vec<String> {
    let mut names = Vec::from_iter(
        folder.read_dir().unwrap().map(|own| own.unwrap().file_name().into_string().unwrap()),
    );
    names.sort();
    names
}
