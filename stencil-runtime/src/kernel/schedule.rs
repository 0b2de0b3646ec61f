//! How the compiler has arranged a kernel: stages that read and write buffers, in passes.
//!
//! Every axis is counted as if there were four, and every index is into another list of the same
//! [`Schedule`].

#![allow(missing_docs, reason = "only generated code fills these in")]

use std::ops::Range;

use crate::bounds::RANK;
use crate::reduce::Reducer;

/// Whether each axis belongs to some set.
pub type Axes = [bool; RANK];

pub struct Schedule {
    /// One for each of the kernel's `FieldInfo`s.
    pub fields: &'static [Usage],
    pub buffers: &'static [Buffer],
    pub stages: &'static [Stage],
    pub passes: &'static [Pass],
    pub sweeps: &'static [Sweep],
    pub edges: &'static [Edge],
    pub tests: &'static [Test],
    /// Region `n` is fork `n - 2`: 0 is nowhere, and 1 is everywhere.
    pub forks: &'static [Fork],
    /// The kernel's `HALO`.
    pub halo: [[usize; 2]; RANK],
    /// The number of slots that the uniform code fills.
    pub uniforms: usize,
    /// For a person: each `let` that is computed again where it is read at an offset.
    pub recomputed: &'static [&'static str],
}

/// What the runtime needs to know of a field beyond its `FieldInfo`.
pub struct Usage {
    pub components: usize,
    pub lacks: Axes,
    /// How far from a covered point it is read.
    pub reach: [usize; RANK],
    /// Whether the next time level may take its memory.
    pub expires: bool,
    /// Whether its halo must be cells in memory, and not worked out a box at a time.
    pub needs_cells: bool,
}

/// A number at each point, or at each point of the axes that it does not lack.
pub struct Buffer {
    pub home: Home,
    pub lacks: Axes,
}

#[derive(Clone, Copy)]
pub enum Home {
    Field {
        field: usize,
        component: usize,
    },
    /// It lasts for one small box, unless it is `shared` between passes.
    Temporary {
        name: &'static str,
        shared: bool,
        /// The buffer whose earlier values it keeps.
        copy_of: Option<usize>,
    },
    /// The operand of the reduction with this number.
    Reduced(usize, Reducer),
}

/// One loop nest, which computes each point of a box on its own, or each column in a sweep.
pub struct Stage {
    pub reads: &'static [Read],
    pub writes: &'static [usize],
    /// Whether it runs on the covered points. If not, it runs where its temporaries are needed.
    pub anchored: bool,
    /// The axes along which it skips what a strided `.over` skips.
    pub strided: Axes,
    /// The sweeps around it, outermost first.
    pub sweeps: &'static [usize],
    /// A sweep that overwrites what this writes, without looking.
    pub overwritten_by: Option<usize>,
    /// Where it may change something.
    pub region: usize,
    /// A bit for each test that it depends on.
    pub tests: u64,
}

/// The loads from one buffer that a stage makes in one region.
pub struct Read {
    pub buffer: usize,
    pub region: usize,
    pub points: &'static [[isize; RANK]],
    pub extent: [[isize; 2]; RANK],
    /// The axes along which the index is known only at run time.
    pub anywhere: Axes,
}

/// Stages that run tile by tile. All tiles of a pass end before the next pass starts.
pub struct Pass {
    pub stages: Range<usize>,
    /// The axes along which a tile must hold all covered points.
    pub uncut: Axes,
    /// Whether it reads at an offset the field that it writes, at points that it leaves alone.
    pub in_place: bool,
}

pub struct Sweep {
    pub axis: usize,
    pub backward: bool,
    /// The edges at which its levels start and end.
    pub range: [usize; 2],
    /// An edge that is 0 if the sweep is in a branch that is not taken.
    pub when: Option<usize>,
    pub stages: Range<usize>,
}

/// A whole number that is the same at every point: a constant, plus multiples of others.
pub struct Edge {
    pub constant: i64,
    pub lengths: [i64; RANK],
    pub slots: &'static [(usize, i64)],
}

/// Holds where the index of the point `offset` further along `axis` is below an edge.
pub struct Test {
    pub axis: usize,
    pub offset: isize,
    pub edge: usize,
}

/// One region where a test fails, and another where it holds.
pub struct Fork {
    pub test: usize,
    pub regions: [usize; 2],
}

impl Schedule {
    /// Whether regions or sweeps depend on uniforms, and so may move from step to step.
    pub(crate) fn has_moving_edges(&self) -> bool {
        self.edges.iter().any(|edge| !edge.slots.is_empty())
    }

    pub(crate) fn has_lookups(&self) -> bool {
        self.stages.iter().flat_map(|stage| stage.reads).any(|read| read.anywhere != [false; RANK])
    }

    /// The stages that run as one with the stage `index`: those of the outermost sweep around it.
    pub(crate) fn unit(&self, index: usize) -> Range<usize> {
        let outermost = self.stages[index].sweeps.first();
        outermost.map_or(index..index + 1, |&sweep| self.sweeps[sweep].stages.clone())
    }

    pub(crate) fn reductions(&self) -> impl Iterator<Item = (usize, Reducer)> {
        self.buffers.iter().enumerate().filter_map(|(index, buffer)| match buffer.home {
            Home::Reduced(_, reducer) => Some((index, reducer)),
            _ => None,
        })
    }
}

impl Buffer {
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.home, Home::Temporary { shared: true, .. })
    }

    pub(crate) fn is_local(&self) -> bool {
        matches!(self.home, Home::Temporary { shared: false, .. })
    }
}

impl Stage {
    /// The buffers that it reads or writes, some perhaps more than once.
    pub(crate) fn buffers(&self) -> impl Iterator<Item = usize> {
        self.reads.iter().map(|read| read.buffer).chain(self.writes.iter().copied())
    }
}
