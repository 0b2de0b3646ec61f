//! Copies of the host's data on GPUs, and which of them are up to date.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{array, ptr, slice};

use super::driver::{Gpu, Memory};
use crate::error::Error;

/// For data in `PARTS` pieces, of which kernels change only the first.
#[derive(Default)]
pub(crate) struct Mirror<const PARTS: usize> {
    copies: Mutex<Vec<Replica<PARTS>>>,
    /// Spares the data that no GPU has seen the lock.
    is_used: AtomicBool,
}

struct Replica<const PARTS: usize> {
    gpu: &'static Gpu,
    parts: [Option<Memory>; PARTS],
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Behind,
    Level,
    Ahead,
}

impl<const PARTS: usize> Mirror<PARTS> {
    fn copies(&self) -> MutexGuard<'_, Vec<Replica<PARTS>>> {
        self.copies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Allocates the first part, so that too little memory is reported early.
    pub fn reserve(&mut self, gpu: &'static Gpu, bytes: usize) -> Result<(), Error> {
        let mut first = Some(gpu.allocate(bytes)?);
        self.copies().push(Replica {
            gpu,
            parts: array::from_fn(|_| first.take()),
            state: State::Behind,
        });
        Ok(())
    }

    /// Where the parts are on `gpu`, if they are up to date there.
    pub fn addresses(&self, gpu: &Gpu, is_written: bool) -> Option<[u64; PARTS]> {
        let mut copies = self.copies();
        let own =
            copies.iter().position(|own| ptr::eq(own.gpu, gpu) && own.state != State::Behind)?;
        if is_written {
            copies.iter_mut().for_each(|copy| copy.state = State::Behind);
            copies[own].state = State::Ahead;
        }
        Some(copies[own].parts.each_ref().map(|part| part.as_ref().map_or(0, |own| own.start)))
    }

    /// Brings the copy on `gpu` up to date with the host's `parts`.
    pub fn upload(&self, gpu: &'static Gpu, parts: [Cow<'_, [u8]>; PARTS]) -> Result<(), Error> {
        let mut copies = self.copies();
        let own = copies.iter().position(|own| ptr::eq(own.gpu, gpu)).unwrap_or_else(|| {
            copies.push(Replica { gpu, parts: array::from_fn(|_| None), state: State::Behind });
            copies.len() - 1
        });
        // Another thread may have been first, and its kernels be using the copy.
        if copies[own].state == State::Behind {
            for (memory, bytes) in copies[own].parts.iter_mut().zip(parts) {
                match memory {
                    _ if bytes.is_empty() => *memory = None,
                    Some(memory) if memory.bytes == bytes.len() => memory.upload(0, &bytes)?,
                    _ => *memory = Some(Memory::of(gpu, &bytes)?),
                }
            }
            copies[own].state = State::Level;
            self.is_used.store(true, Ordering::Release);
        }
        Ok(())
    }

    /// Brings the host's first part up to date. If that `is_written` next, the copies fall behind.
    ///
    /// # Safety
    /// It starts at `host`, and nothing uses it while a copy is ahead.
    #[inline]
    pub unsafe fn download(&self, host: *mut u8, is_written: bool) -> Result<(), Error> {
        if !self.is_used.load(Ordering::Acquire) {
            return Ok(());
        }
        for copy in self.copies().iter_mut() {
            if let (State::Ahead, Some(first)) = (copy.state, &copy.parts[0]) {
                // SAFETY: the caller's promise, and other threads wait for the lock.
                first.download(0, unsafe { slice::from_raw_parts_mut(host, first.bytes) })?;
                copy.state = State::Level;
            }
            if is_written {
                copy.state = State::Behind;
            }
        }
        Ok(())
    }

    /// Lets the host use some `spans` of the first part, and hands on to the copies what it `changes` there.
    ///
    /// # Safety
    /// As for [`Self::download`], and no one else uses what changes.
    pub unsafe fn stage(
        &self,
        host: *mut u8,
        spans: &[Range<usize>],
        changes: bool,
        work: impl FnOnce(),
    ) -> Result<(), Error> {
        let copies = self.copies();
        let firsts = |wanted: fn(State) -> bool| {
            let firsts =
                copies.iter().filter(move |own| wanted(own.state)).flat_map(|own| &own.parts[0]);
            firsts.flat_map(|first| {
                spans
                    .iter()
                    .map(move |span| (first, span.start, host.wrapping_add(span.start), span.len()))
            })
        };
        for (first, offset, start, len) in firsts(|state| state == State::Ahead) {
            // SAFETY: the caller's promise.
            first.download(offset, unsafe { slice::from_raw_parts_mut(start, len) })?;
        }
        work();
        for (first, offset, start, len) in
            firsts(|state| state != State::Behind).filter(|_| changes)
        {
            // SAFETY: as above.
            first.upload(offset, unsafe { slice::from_raw_parts(start, len) })?;
        }
        Ok(())
    }
}

/// A clone of the data has no copies yet.
impl<const PARTS: usize> Clone for Mirror<PARTS> {
    fn clone(&self) -> Self {
        Self::default()
    }
}
