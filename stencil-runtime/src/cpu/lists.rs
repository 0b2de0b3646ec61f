//! Kernels over point lists: the entries in a box compute, and the writes that a box owns take effect.

use smallvec::SmallVec;

use super::executor::Executor;
use super::tally::Tally;
use crate::batch::StageOf;
use crate::bounds::{Bounds, RANK, gathered};
use crate::element::{Element, with_kind};
use crate::error::Fault;
use crate::field::{RawField, RawPoints, View};
use crate::kernel::schedule::{ANYWHERE, Axes, Operator, Write};
use crate::kernel::{Step, Stream, Tile};
use crate::plan::{Cells, Room};
use crate::simd::{Lanes, Methods, Portable, Vector};

/// Entries that compute before their reductions' operands are added up.
const CHUNK: usize = 1024;

/// # Safety
/// Invariants 4 to 7 hold for the entries in `bounds`.
#[inline]
pub(super) unsafe fn gather(
    executor: &Executor<'_>,
    step: usize,
    bounds: &Bounds,
    tally: &mut Tally,
) {
    let (Executor { launch, batch, .. }, Some(list)) = (executor, executor.launch.list) else {
        return;
    };
    tally.slots.clear();
    list.choose(bounds, &mut tally.slots);
    if tally.slots.is_empty() {
        return;
    }
    let (slots, own) = (std::mem::take(&mut tally.slots), &StageOf { batch, step, stage: 0 });
    let mut streams = SmallVec::<Stream, 8>::from(batch.homes(step));
    for slots in slots.chunks(CHUNK) {
        // An entry's number in the tile is its third count.
        let counts = Bounds::of_shape([1, 1, slots.len(), 1]);
        // SAFETY: the caller's promise; the loop stores for each entry.
        unsafe {
            tally.reduce(
                (executor, step),
                (&launch.schedule.stages[0], &counts),
                &mut streams,
                |streams| {
                    (batch.code().nests[0].run)(&Tile {
                        entries: Some((list, slots)),
                        ..executor.tile(own, counts, streams)
                    });
                },
            );
        }
    }
    tally.slots = slots;
}

/// Applies, in list order, the writes to the cells in `owned` and to the halo cells nearest them.
///
/// # Safety
/// Invariants 4 to 7 hold for those cells, and every entry within reach has computed.
pub(super) unsafe fn scatter(
    executor: &Executor<'_>,
    step: usize,
    owned: &Bounds,
    slots: &mut Vec<u32>,
) {
    let (launch, Some(list)) = (executor.launch, executor.launch.list) else { return };
    let reach = launch.write_reach;
    slots.clear();
    let near = owned.widened(&reach.map(|by| [-(by as isize), by as isize]));
    let entries = near.with_all(reach.map(|by| by == ANYWHERE), &list.hull);
    choose_around(list, entries, launch.edges.periods, slots);
    if slots.is_empty() {
        return;
    }
    if reach != [0; RANK] {
        slots.sort_unstable_by_key(|&slot| list.places[slot as usize]);
    }
    let writer = |write| Writer::new(executor, step, write);
    let writers: SmallVec<Writer<'_>, 2> = launch.schedule.writes.iter().map(writer).collect();
    for &slot in &*slots {
        // SAFETY: the caller's promise.
        writers.iter().for_each(|writer| unsafe { writer.apply(slot, list.cell(slot), owned) });
    }
}

/// Chooses each entry once from a box that may reach across the seams of periodic axes.
fn choose_around(
    list: &RawPoints,
    bounds: Bounds,
    mut periods: [isize; RANK],
    slots: &mut Vec<u32>,
) {
    let crosses = |&axis: &usize| {
        periods[axis] > 0 && (bounds.start[axis] < 0 || bounds.end[axis] > periods[axis])
    };
    let Some(axis) = (0..RANK).find(crosses) else { return list.choose(&bounds, slots) };
    let period = std::mem::take(&mut periods[axis]);
    if bounds.len(axis) >= period as usize {
        return choose_around(list, bounds.with(axis, list.hull.range(axis)), periods, slots);
    }
    let [start, end] = [bounds.start[axis], bounds.end[axis]].map(|index| index.rem_euclid(period));
    for part in [0..end, start..list.hull.end[axis]] {
        choose_around(list, bounds.with(axis, part), periods, slots);
    }
}

/// One write in one step.
struct Writer<'a> {
    stage: StageOf<'a>,
    write: &'a Write,
    room: Room<'a>,
    lacks: Axes,
    homes: &'a [Stream],
    cells: Cells<'a>,
    /// The other levels that share its `Fixed` halo.
    others: SmallVec<&'a RawField, 2>,
}

impl<'a> Writer<'a> {
    fn new(
        Executor { launch, batch, .. }: &'a Executor<'a>,
        step: usize,
        write: &'a Write,
    ) -> Self {
        let (room, cells) = (launch.room(write.field), launch.field(write.field, step));
        Self {
            stage: StageOf { batch, step, stage: 0 },
            write,
            others: cells.field.into_iter().flat_map(|own| room.sharers(own)).collect(),
            room,
            lacks: launch.schedule.fields[write.field].lacks,
            homes: batch.homes(step),
            cells,
        }
    }

    /// # Safety
    /// The entry has computed, and `buffer` is one of those that it holds, of type `T`.
    #[inline]
    unsafe fn held<T: Element>(&self, buffer: usize, slot: u32) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.homes[buffer].origin.cast::<T>().add(slot as usize).read() }
    }

    /// # Safety
    /// As for [`scatter`].
    #[inline]
    unsafe fn apply(&self, slot: u32, entry: [isize; RANK], owned: &Bounds) {
        let Self { write, room, lacks, cells, .. } = self;
        // SAFETY: the caller's promise, and invariant 5 for the types.
        let number = |buffer: usize| unsafe { self.held::<isize>(buffer, slot) };
        // SAFETY: as above.
        if write.taken.is_some_and(|taken| !unsafe { self.held::<bool>(taken, slot) }) {
            return;
        }
        let (mut cell, mut is_inside) = ([0; RANK], true);
        for axis in 0..RANK {
            let (own, len) =
                (write.indices[axis].map_or(entry[axis], number), room.interior.end[axis]);
            cell[axis] = if lacks[axis] { 0 } else { own.saturating_add(write.offset[axis]) };
            let mut owner = cell[axis];
            if !(0..len).contains(&owner) && room.wraps[axis] {
                (cell[axis], owner) = (owner.rem_euclid(len), owner.rem_euclid(len));
            } else if !(0..len).contains(&owner) {
                (owner, is_inside) = (owner.min(len - 1).max(0), false);
            }
            if !owned.range(axis).contains(&owner) {
                return;
            }
        }
        if !is_inside && !room.cells.has(cell) {
            let name = self.stage.batch.launch.info.fields[write.field].name;
            return self.stage.fault(Fault::Write(name), entry);
        }
        // An index that is out of range has been reported.
        let component = write.component.1.map_or(write.component.0, |own| number(own) as usize);
        if component >= cells.view.components {
            return;
        }
        let cell = if *lacks == [false; RANK] { cell } else { gathered(cell, *lacks, 0) };
        let levels = if is_inside { &[] } else { &self.others[..] }.iter();
        // SAFETY: the caller's promise; the cell has been checked, and the value has the field's type.
        unsafe {
            with_kind!(cells.view.kind, T => {
                let old = cells.view.component(component).address(cell).cast::<T>().read();
                let new = combine(write.operator, old, self.held::<T>(write.value, slot));
                set(cells.view, cells.field, (component, cell), new);
                levels.for_each(|level| set(&level.view, Some(level), (component, cell), new));
            });
        }
    }
}

/// # Safety
/// That cell of `view`, which is that of `field`, may be written, and its images too.
#[inline]
unsafe fn set<T: Element>(
    view: &View,
    field: Option<&RawField>,
    (component, cell): (usize, [isize; RANK]),
    value: T,
) {
    let view = view.component(component);
    // SAFETY: the caller's promise.
    unsafe {
        view.address(cell).cast::<T>().write(value);
        if let Some(field) = field.filter(|field| !field.images.is_empty()) {
            field.images.spread(&view, &Bounds::of_point(cell));
        }
    }
}

/// With the operations of the loops, so that it means the same.
#[inline]
fn combine<T: Element>(operator: Operator, old: T, new: T) -> T {
    let lanes = Vector::<_, 8>(Portable);
    let (a, b) = (lanes.splat(old), lanes.splat(new));
    let result = match operator {
        Operator::Set => return new,
        Operator::Add => lanes.add::<T>(a, b),
        Operator::Sub => lanes.sub::<T>(a, b),
        Operator::Mul => lanes.mul::<T>(a, b),
        Operator::Div => lanes.div::<T>(a, b),
        Operator::Rem => lanes.rem::<T>(a, b),
        Operator::And => lanes.and::<T>(a, b),
        Operator::Or => lanes.or::<T>(a, b),
        Operator::Xor => lanes.xor::<T>(a, b),
        Operator::Shl => lanes.shl::<T>(a, b),
        Operator::Shr => lanes.shr::<T>(a, b),
    };
    lanes.get(result, 0)
}
