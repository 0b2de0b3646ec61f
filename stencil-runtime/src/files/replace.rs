//! Writes a file so that it is never there in half.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{Problem, with_file};
use crate::error::Error;
use crate::ranks::Ranks;

/// A file that takes the place of another once it is whole, and is otherwise removed.
pub(super) struct Draft {
    pub file: NamedTempFile,
    target: PathBuf,
}

impl Draft {
    pub fn new(path: &Path) -> Result<Self, Problem> {
        // A link stays, and what it points to is replaced.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let old = fs::metadata(&target).ok();
        if let Some(old) = old.as_ref().filter(|old| !old.is_file() || old.permissions().readonly())
        {
            return Err(if old.is_file() {
                "it is read-only"
            } else {
                "it is a folder or a device"
            }
            .into());
        }
        let folder = target.parent().ok_or("it is a folder")?;
        fs::metadata(folder).map_err(|error| format!("its folder cannot be used: {error}"))?;
        let file = tempfile::Builder::new()
            .prefix(&prefix(&target))
            .make_in(folder, |own| File::create_new(own))?;
        old.map(|old| file.as_file().set_permissions(old.permissions())).transpose()?;
        Ok(Self { file, target })
    }

    pub fn publish(self) -> Result<(), Problem> {
        self.file.as_file().sync_all()?;
        self.file.persist(&self.target)?;
        // The new name lasts through a power cut only once the folder is written. Not all systems can.
        let _ = self.target.parent().map(|folder| File::open(folder)?.sync_all());
        Ok(())
    }
}

fn prefix(target: &Path) -> OsString {
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    format!(".{}.draft-", &name[..name.floor_char_boundary(200)]).into()
}

pub(crate) fn check_writable(path: &Path) -> Result<(), Error> {
    with_file("write", path, || Draft::new(path).map(drop))
}

/// Removes what killed processes have left of their drafts of a file.
pub(crate) fn remove_drafts(path: &Path) {
    let Ok(target) = fs::canonicalize(path) else { return };
    let (prefix, files) =
        (prefix(&target), target.parent().and_then(|folder| folder.read_dir().ok()));
    for file in files.into_iter().flatten().flatten() {
        if file.file_name().as_encoded_bytes().starts_with(prefix.as_encoded_bytes()) {
            let _ = fs::remove_file(file.path());
        }
    }
}

/// Each of `ranks` writes its share of one file. `subject` must be the same on all.
pub(super) fn replace(
    ranks: Ranks,
    (path, subject): (&Path, impl std::hash::Hash),
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<(), Problem>,
) -> Result<(), Error> {
    ranks.together("saving a file", (path, subject), |session| {
        with_file("write", path, || {
            let draft = (ranks.rank() == 0).then(|| Draft::new(path)).transpose()?;
            let name = draft.as_ref().and_then(|own| own.file.path().file_name());
            let mut name = name.unwrap_or_default().to_string_lossy().into_owned().into_bytes();
            session.broadcast(0, &mut name)?;
            let file = match &draft {
                Some(own) => own.file.as_file().try_clone()?,
                None => {
                    let beside = fs::canonicalize(path)
                        .unwrap_or(path.into())
                        .with_file_name(String::from_utf8(name)?);
                    let shared = File::options().write(true).open(beside);
                    shared
                        .map_err(|error| format!("all ranks must see the same folder: {error}"))?
                }
            };
            let mut writer = BufWriter::with_capacity(1 << 20, &file);
            write(&mut writer)?;
            writer.into_inner().map_err(|error| error.into_error())?.sync_all()?;
            session.meet("all is written")?;
            draft.map_or(Ok(()), Draft::publish)
        })
    })
}
