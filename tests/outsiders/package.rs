//! A crate of its own that uses this project, and cargo to build it. Several tests use this.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A folder of the repository, as a string of TOML, which has JSON's escapes.
pub fn path_to(folder: &str) -> Value {
    repository().join(folder).to_str().into()
}

pub struct Package {
    folder: PathBuf,
    /// Another run of the same test would write the same files.
    _turn: File,
}

impl Package {
    /// `more` goes in the manifest, before any table.
    pub fn new(name: &str, more: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(folder.join("src")).unwrap();
        let turn = File::create(folder.join("turn")).unwrap();
        turn.lock().unwrap();
        // With one profile, all these crates share what they depend on.
        let manifest = format!(
            "workspace = {{}}\npackage = {{ name = {name:?}, edition = \"2024\" }}\n\
             profile.dev.debug = false\nprofile.dev.incremental = false\n{more}"
        );
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        fs::copy(repository().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        Self { folder, _turn: turn }
    }

    pub fn write(&self, file: &str, source: &str) {
        // A file that is left alone is not compiled again.
        let path = self.folder.join("src").join(file);
        if !fs::read(&path).is_ok_and(|old| old == source.as_bytes()) {
            fs::write(path, source).unwrap();
        }
    }

    pub fn cargo(&self, arguments: &[&str]) -> Output {
        Command::new(env!("CARGO"))
            .args(arguments)
            .arg("--offline")
            .env("CARGO_TARGET_DIR", self.folder.with_file_name("outsiders"))
            .current_dir(&self.folder)
            .output()
            .unwrap()
    }
}
