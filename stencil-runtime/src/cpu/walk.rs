//! The order of the loops, and the fields as the loops see them.

use std::array;
use std::cmp::Reverse;

use crate::bounds::{Bounds, LAST, RANK};
use crate::kernel::{Stream, Walk};
use crate::program::{Buffer, Launch};

const IN_ORDER: [usize; RANK] = [0, 1, 2, 3];

/// The loops for a launch, and the counts that they run through.
pub(super) fn choose(launch: &Launch<'_>) -> (Walk, Bounds) {
    let (coverage, axes) = (&launch.coverage, memory_order(launch));
    let dense = axes == IN_ORDER && coverage.is_dense();
    let mut loops = IN_ORDER;
    for (level, axis) in axes.into_iter().enumerate() {
        loops[axis] = level;
    }
    let periods =
        array::from_fn(|axis| if launch.periodic[axis] { launch.shape[axis] as isize } else { 0 });
    let first = if dense { [0; RANK] } else { coverage.first };
    let bounds = if dense {
        coverage.hull()
    } else {
        Bounds::of_shape(axes.map(|axis| coverage.counts[axis]))
    };
    (Walk { axes, loops, first, steps: coverage.steps, periods, dense }, bounds)
}

/// The axes as the output has them in memory, such as backwards for a Fortran-order array.
fn memory_order(launch: &Launch<'_>) -> [usize; RANK] {
    let mut axes = IN_ORDER;
    let outputs = launch.info.fields.iter().filter(|field| field.access.writes());
    let mut outputs = outputs.map(|field| launch.buffer(field, 0));
    if let Some(Buffer { view, shape, field: None }) = outputs.next()
        && outputs.all(|output| output.field.is_none())
        && !(view.strides[LAST] == view.kind.size() as isize && shape[LAST] > 1)
    {
        axes.sort_by_key(|&axis| (shape[axis] > 1, Reverse(view.strides[axis].unsigned_abs())));
    }
    axes
}

/// A buffer as the loops would see it. They may use it only if it advances by single elements.
#[inline]
pub(super) fn stream(walk: &Walk, buffer: Buffer<'_>) -> Stream {
    let view = buffer.view;
    let mut limits = [0, usize::MAX];
    if cfg!(debug_assertions) {
        let cells = buffer.field.map_or(Bounds::of_shape(*buffer.shape), |field| field.with_halo());
        limits = [1, -1].map(|sign| {
            let rising = |axis: usize| view.strides[axis].signum() == sign;
            view.address(array::from_fn(|axis| {
                if rising(axis) { cells.start[axis] } else { cells.end[axis] - 1 }
            }))
            .addr()
        });
    }
    Stream {
        origin: view.address(walk.first),
        advances: walk.axes.map(|axis| view.strides[axis] * walk.steps[axis]),
        strides: view.strides,
        limits,
    }
}
