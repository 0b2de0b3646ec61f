//! How a kernel uses each field: access, points, extent and halo.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::{HERE, Kernel, Level, Offset, Op};
use crate::syntax::{Errors, Signature, error_at, not_yet};

pub struct FieldUse {
    pub level: Level,
    pub reads: bool,
    pub writes: bool,
    pub points: BTreeSet<Offset>,
}

impl FieldUse {
    /// The least and the greatest offset along `axis`.
    pub fn extent(&self, axis: usize) -> [isize; 2] {
        let offsets = || self.points.iter().map(|point| point[axis]);
        [offsets().min().unwrap_or(0), offsets().max().unwrap_or(0)]
    }

    pub fn halo(&self, axis: usize) -> [usize; 2] {
        let [least, most] = self.extent(axis);
        [least.min(0).unsigned_abs(), most.max(0).unsigned_abs()]
    }
}

/// An entry for each level that is used, and at least one for each argument, in order.
pub fn field_uses(signature: &Signature, kernel: &Kernel, errors: &mut Errors) -> Vec<FieldUse> {
    let mut uses = BTreeMap::new();
    let mut note = |level: Level, point: Option<Offset>, is_store: bool| {
        let blank = FieldUse { level, reads: false, writes: false, points: BTreeSet::new() };
        let entry = uses.entry(level).or_insert(blank);
        entry.writes |= is_store;
        entry.reads |= !is_store && point.is_some();
        entry.points.extend(point);
    };
    for argument in 0..signature.fields().count() {
        note(Level { argument, time: 0 }, None, false);
    }
    for (_, node) in kernel.graph.iter() {
        if let Op::Load(level, offset) = node.op {
            note(level, Some(offset), false);
        }
    }
    for &level in kernel.stores.keys() {
        note(level, Some(HERE), true);
    }

    for racing in uses.values().filter(|field| field.writes && field.points.len() > 1) {
        let what = format!(
            "reading `{}` at an offset in a kernel that writes it",
            signature.field(racing.level.argument).0.name
        );
        let instead = "write to another field, or to `[t + 1]` of a `TimeField`";
        errors.push(not_yet(&kernel.offset_reads[&racing.level], what, instead));
    }
    if kernel.stores.is_empty() && errors.is_empty() {
        errors.push(error_at(
            &signature.name,
            "this kernel writes no field; assign to a `&mut` field, as in `out = ..;`",
        ));
    }
    uses.into_values().collect()
}
