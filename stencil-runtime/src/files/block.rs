//! An array that lies in a file with no gaps, and the part of it that this rank has in memory.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use crate::bounds::{Bounds, RANK};
use crate::element::{Element, Kind, Number, Primitive, with_kind};
use crate::field::{RawField, View};

/// The most numbers that are converted at once.
const CHUNK: usize = 1 << 14;

#[derive(Clone)]
struct Axis {
    len: usize,
    own: Range<usize>,
    /// In memory, in bytes.
    stride: isize,
}

pub(crate) struct Block {
    pub kind: Kind,
    /// The one that changes fastest in the file is last.
    axes: Vec<Axis>,
    /// The address of the file's first number, which need not be valid.
    first: *mut u8,
}

impl Block {
    /// The `cells` of a view of `rank` axes, of which this rank has its `own`. Components get an axis
    /// if there are several.
    pub fn new(view: &View, rank: usize, cells: &Bounds, own: &Bounds) -> Self {
        let axis = |axis: usize| {
            let start =
                if own.is_empty() { 0 } else { (own.start[axis] - cells.start[axis]) as usize };
            let len = if own.is_empty() { 0 } else { own.len(axis) };
            Axis { len: cells.len(axis), own: start..start + len, stride: view.strides[axis] }
        };
        let components = Axis { len: view.components, own: 0..view.components, stride: view.plane };
        let axes = (RANK - rank..RANK).map(axis).chain((view.components > 1).then_some(components));
        Self { kind: view.kind, axes: axes.collect(), first: view.address(cells.start) }
    }

    /// Some cells of a field, to save. One that is not split is for the first of the savers to write.
    pub fn to_save(field: &RawField, cells: &Bounds, saver: usize) -> Self {
        field.to_host(false);
        let is_theirs = field.grid.partition().is_none() && saver > 0;
        Self::new(
            &field.view,
            field.grid.rank,
            cells,
            &if is_theirs { Bounds::EMPTY } else { field.own(cells) },
        )
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    pub fn bytes(&self) -> u64 {
        self.axes.iter().map(|axis| axis.len as u64).product::<u64>() * self.kind.size() as u64
    }

    /// The same, in a file whose first axis changes fastest.
    pub fn reversed(mut self) -> Self {
        self.axes.reverse();
        self
    }

    /// Visits runs of this rank's numbers in the file's order: how many lie between each and the one
    /// before it, and their addresses.
    fn for_each_run(
        &self,
        mut visit: impl FnMut(u64, &mut dyn ExactSizeIterator<Item = *mut u8>) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some((last, outer)) = self.axes.split_last() else { return Ok(()) };
        let (rows, mut end) = (outer.iter().map(|axis| axis.own.len()).product::<usize>(), 0);
        for mut row in 0..if last.own.is_empty() { 0 } else { rows } {
            let (mut place, mut step, mut address) = (0, last.len, self.first);
            for axis in outer.iter().rev() {
                let index = axis.own.start + row % axis.own.len();
                address = address.wrapping_offset(index as isize * axis.stride);
                (place, step, row) = (place + index * step, step * axis.len, row / axis.own.len());
            }
            for start in last.own.clone().step_by(CHUNK) {
                let run = start..last.own.end.min(start + CHUNK);
                let gap = place + start - std::mem::replace(&mut end, place + run.end);
                visit(
                    gap as u64,
                    &mut run.map(|index| address.wrapping_offset(index as isize * last.stride)),
                )?;
            }
        }
        Ok(())
    }

    /// Writes this rank's part of the array that starts at `offset`, with the low bytes first.
    ///
    /// # Safety
    /// Those cells may be read.
    pub unsafe fn write(&self, file: &mut (impl Write + Seek), offset: u64) -> io::Result<()> {
        file.seek(SeekFrom::Start(offset))?;
        with_kind!(self.kind, T => {
            let mut numbers = Vec::<<T as Primitive>::Plain>::new();
            self.for_each_run(|gap, cells| {
                numbers.clear();
                // SAFETY: the caller's promise.
                numbers.extend(cells.map(|cell| unsafe { cell.cast::<<T as Primitive>::Plain>().read() }));
                let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut numbers);
                if cfg!(target_endian = "big") {
                    bytes.chunks_mut(size_of::<T>()).for_each(<[u8]>::reverse);
                }
                if gap > 0 {
                    file.seek_relative((gap * size_of::<T>() as u64) as i64)?;
                }
                file.write_all(bytes)
            })
        })
    }

    /// Reads this rank's part of such an array of `stored` numbers, which it converts as `as` does.
    ///
    /// # Safety
    /// Those cells may be written.
    pub unsafe fn read(
        &self,
        file: &mut (impl Read + Seek),
        offset: u64,
        stored: Kind,
        is_big_endian: bool,
    ) -> io::Result<()> {
        file.seek(SeekFrom::Start(offset))?;
        with_kind!(stored, S => {
            let mut numbers = Vec::<<S as Primitive>::Plain>::new();
            self.for_each_run(|gap, cells| {
                numbers.resize(cells.len(), Default::default());
                let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut numbers);
                file.seek_relative((gap * size_of::<S>() as u64) as i64)?;
                file.read_exact(bytes)?;
                if is_big_endian != cfg!(target_endian = "big") {
                    bytes.chunks_mut(size_of::<S>()).for_each(<[u8]>::reverse);
                }
                for (cell, &number) in cells.zip(&numbers) {
                    // SAFETY: the caller's promise. A `bool` comes by conversion, so it is 0 or 1.
                    unsafe {
                        match stored == self.kind && stored != Kind::Bool {
                            true => cell.cast::<<S as Primitive>::Plain>().write(number),
                            false => store(cell, self.kind, Number::new(number)),
                        }
                    }
                }
                Ok(())
            })
        })
    }
}

/// # Safety
/// `cell` holds a number of that kind, and may be written.
unsafe fn store(cell: *mut u8, kind: Kind, number: Number) {
    unsafe fn typed<T: Element>(cell: *mut u8, number: Number) {
        // SAFETY: the caller's promise.
        unsafe { cell.cast::<T>().write(number.get()) }
    }
    // SAFETY: the caller's promise.
    unsafe { with_kind!(kind, T => typed::<T>(cell, number)) }
}
