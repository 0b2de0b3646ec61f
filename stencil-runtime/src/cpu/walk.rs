//! The order of the loops.

use std::array;
use std::cmp::Reverse;

use crate::bounds::{Bounds, LAST, RANK};
use crate::kernel::Walk;
use crate::kernel::schedule::Stage;
use crate::plan::Launch;

/// The walk that tiles are planned for. Unless it skips points, its counts are indices.
#[inline]
pub(super) fn of_launch(launch: &Launch<'_>) -> Walk {
    let (coverage, periods) = (&launch.coverage, launch.edges.periods);
    let axes = if launch.list.is_some() { Walk::IN_ORDER } else { memory_order(launch) };
    match (axes == Walk::IN_ORDER, coverage.is_dense()) {
        (true, true) => Walk::dense(periods),
        (_, true) => Walk::new(axes, [0; RANK], coverage.steps, periods),
        _ => Walk::new(axes, coverage.first, coverage.steps, periods),
    }
}

/// The axes as the output has them in memory, such as backwards for a Fortran-order array.
fn memory_order(launch: &Launch<'_>) -> [usize; RANK] {
    let (mut axes, leader) = (Walk::IN_ORDER, launch.field(launch.leader, 0));
    let is_field = |index: usize| {
        launch.info.fields[index].access.writes() && launch.field(index, 0).field.is_some()
    };
    let (view, shape) = (leader.view, leader.shape);
    if leader.field.is_none()
        && !(view.strides[LAST] == view.kind.size() as isize && shape[LAST] > 1)
        && !(0..launch.info.fields.len()).any(is_field)
    {
        axes.sort_by_key(|&axis| (shape[axis] > 1, Reverse(view.strides[axis].unsigned_abs())));
    }
    axes
}

/// The walk of a stage through a box, and its counts. If it `sweeps`, its second loop does.
#[inline]
pub(super) fn of_stage(
    launch: &Launch<'_>,
    usual: &Walk,
    stage: &Stage,
    sweeps: bool,
    bounds: &Bounds,
) -> (Walk, Bounds) {
    let sweep = stage.sweeps.last().map(|&sweep| &launch.schedule.sweeps[sweep]);
    let is_thin = sweep.is_some() && bounds.len(usual.axes[LAST]) == 1;
    if usual.dense && !sweeps && !is_thin {
        return (*usual, *bounds);
    }
    let mut steps: [isize; RANK] =
        array::from_fn(|axis| if stage.strided[axis] { usual.steps[axis] } else { 1 });
    let counts: [usize; RANK] = array::from_fn(|axis| match steps[axis] {
        1 => bounds.len(axis),
        step => bounds.len(axis).div_ceil(step as usize),
    });
    let (mut axes, mut first) = (usual.axes, bounds.start);
    if is_thin {
        axes.sort_by_key(|&axis| counts[axis] > 1);
    }
    if let Some(sweep) = sweep.filter(|_| sweeps) {
        let mut others = axes.into_iter().filter(|&axis| axis != sweep.axis);
        axes = array::from_fn(
            |level| if level == 1 { sweep.axis } else { others.next().unwrap_or(0) },
        );
        if sweep.backward {
            (first[sweep.axis], steps[sweep.axis]) =
                (bounds.end[sweep.axis] - 1, -steps[sweep.axis]);
        }
    }
    (Walk::new(axes, first, steps, usual.periods), Bounds::of_shape(axes.map(|axis| counts[axis])))
}
