//! The file of a checkpoint: named arrays and counts, laid out as safetensors.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;

use safetensors::tensor::{Dtype, Metadata, TensorInfo};

use super::Problem;
use super::block::Block;
use super::replace::replace;
use crate::element::Kind;
use crate::error::Error;
use crate::ranks::Ranks;

/// The key of the format's version among the counts. Each release must open all earlier ones.
const FORMAT: &str = "stencil checkpoint version";
const VERSION: usize = 1;
/// In bytes: safetensors' own limit.
const LONGEST_HEADER: u64 = 100_000_000;
const PREFIX: u64 = size_of::<u64>() as u64;

#[derive(Default)]
pub(crate) struct Contents {
    pub counts: BTreeMap<String, usize>,
    pub arrays: Vec<(String, Block)>,
}

impl Contents {
    /// All ranks must have the same names and shapes.
    ///
    /// # Safety
    /// The arrays may be read.
    pub unsafe fn save(mut self, ranks: Ranks, path: &Path) -> Result<(), Error> {
        self.counts.insert(FORMAT.into(), VERSION);
        // The widest first, so that each is aligned.
        self.arrays.sort_by_key(|(_, block)| std::cmp::Reverse(block.kind.size()));
        let subject = Vec::from_iter(
            self.arrays.iter().map(|(name, block)| (name, block.kind, block.shape())),
        );
        replace(ranks, (path, (&self.counts, subject)), |file| {
            let mut end = 0;
            let infos = Vec::from_iter(self.arrays.iter().map(|(name, block)| {
                let start = end;
                end += block.bytes() as usize;
                (
                    name.clone(),
                    TensorInfo {
                        dtype: dtype(block.kind),
                        shape: block.shape(),
                        data_offsets: (start, end),
                    },
                )
            }));
            let counts =
                self.counts.iter().map(|(name, count)| (name.clone(), count.to_string())).collect();
            let mut header = serde_json::to_vec(&Metadata::new(Some(counts), infos.clone())?)?;
            header.resize(header.len().next_multiple_of(PREFIX as usize), b' ');
            if ranks.rank() == 0 {
                file.write_all(&(header.len() as u64).to_le_bytes())?;
                file.write_all(&header)?;
            }
            for ((_, block), (_, info)) in self.arrays.iter().zip(infos) {
                // SAFETY: the caller's promise.
                unsafe { block.write(file, PREFIX + (header.len() + info.data_offsets.0) as u64) }?;
            }
            Ok(())
        })
    }
}

/// An open checkpoint, which is as long as its header says.
pub(crate) struct Saved {
    file: BufReader<File>,
    header: Metadata,
    counts: HashMap<String, String>,
    first: u64,
}

impl Saved {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let foreign = "it is no checkpoint, or its header is damaged";
        let (mut file, mut prefix) = (BufReader::new(File::open(path)?), [0; PREFIX as usize]);
        file.read_exact(&mut prefix).map_err(|_| foreign)?;
        let (length, found) = (u64::from_le_bytes(prefix), file.get_ref().metadata()?.len());
        (length <= LONGEST_HEADER).ok_or(foreign)?;
        let header: Metadata = serde_json::from_reader(file.by_ref().take(length))
            .map_err(|error| format!("{foreign}: {error}"))?;
        let (counts, first) = (header.metadata().clone().unwrap_or_default(), PREFIX + length);
        let version = counts.get(FORMAT).ok_or(foreign)?;
        if *version != VERSION.to_string() {
            return Err(format!(
                "it has format version {version}, but this release reads up to {VERSION}"
            )
            .into());
        }
        let needed = first.saturating_add(header.data_len() as u64);
        (needed == found)
            .ok_or_else(|| format!("it should have {needed} bytes, but has {found}"))?;
        Ok(Self { file, header, counts, first })
    }

    pub fn count(&self, name: &str) -> Result<usize, Problem> {
        let count: usize =
            self.counts.get(name).ok_or_else(|| format!("it has no count of {name}"))?.parse()?;
        (count <= isize::MAX as usize / 2)
            .ok_or_else(|| format!("its count of {name} is absurd: {count}"))?;
        Ok(count)
    }

    pub fn names(&self) -> Vec<String> {
        self.header.offset_keys()
    }

    /// That of an array of this kind.
    pub fn shape(&self, name: &str, kind: Kind) -> Result<&[usize], Problem> {
        let info = self.header.info(name).ok_or_else(|| {
            format!("the program has {name}, but it has only: {}", self.names().join("; "))
        })?;
        (info.dtype == dtype(kind)).ok_or_else(|| {
            format!("{name} holds {} in the program, but {} in it", dtype(kind), info.dtype)
        })?;
        Ok(&info.shape)
    }

    pub fn check(&self, name: &str, block: &Block) -> Result<(), Problem> {
        let (found, wanted) = (self.shape(name, block.kind)?, block.shape());
        Ok((found == wanted).ok_or_else(|| {
            format!(
                "{name} has shape {wanted:?} in the program, halo included, but {found:?} in it"
            )
        })?)
    }

    /// # Safety
    /// The block may be written.
    pub unsafe fn read(&mut self, name: &str, block: &Block) -> Result<(), Problem> {
        self.check(name, block)?;
        let offset =
            self.first + self.header.info(name).map_or(0, |info| info.data_offsets.0 as u64);
        // SAFETY: the caller's promise.
        Ok(unsafe { block.read(&mut self.file, offset, block.kind, false) }?)
    }
}

fn dtype(kind: Kind) -> Dtype {
    match kind {
        Kind::Bool => Dtype::BOOL,
        Kind::I8 => Dtype::I8,
        Kind::I16 => Dtype::I16,
        Kind::I32 => Dtype::I32,
        Kind::I64 => Dtype::I64,
        Kind::U8 => Dtype::U8,
        Kind::U16 => Dtype::U16,
        Kind::U32 => Dtype::U32,
        Kind::U64 => Dtype::U64,
        Kind::F32 => Dtype::F32,
        Kind::F64 => Dtype::F64,
    }
}
