//! Works backwards through a band: where each act must run, and which cells the first must find.

use std::array;
use std::collections::BTreeMap;

use super::bands::Band;
use super::windows::{self, Schedule};
use super::{Call, Split};
use crate::bounds::{Bounds, RANK};
use crate::kernel::Access;
use crate::kernel::schedule::{ANYWHERE, Home, Pass, Read};
use crate::plan::{Act, Cells, Demand, Job, Launch, Supply};
use crate::ranks::Partition;

/// What the acts of one call hand on to each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Memory {
    /// One of the kernel's fields, by its own axes. Two of them may be in one stock.
    Field(usize),
    /// The newest level of a time field whose next one this is.
    Newest(usize),
    /// A buffer that lasts from pass to pass.
    Temporary(usize),
    /// What the entries of a list hold for their writes, by their cells.
    Held,
}

/// Some boxes, of which none holds another.
#[derive(Clone, Default)]
struct Need(Vec<Bounds>);

impl Need {
    fn add(&mut self, new: Bounds) {
        if !new.is_empty() && !self.0.iter().any(|own| own.contains(&new)) {
            self.0.retain(|own| !new.contains(own));
            self.0.push(new);
        }
    }
}

impl Split<'_> {
    /// The windows of a band, and for each stock what must be fetched first.
    pub(super) fn plan(&self, band: &Band) -> (Schedule, Vec<Vec<Bounds>>) {
        let mut needs = vec![Need::default(); self.stocks.len()];
        let mut windows = Schedule::new(&self.calls, band);
        for step in band.steps.clone().rev() {
            for call in
                band.calls.clone().rev().filter(|&call| self.calls[call].batch.is_needed(step))
            {
                self.go_back(call, step, &mut needs, &mut windows);
            }
        }
        (
            windows,
            self.stocks.iter().zip(needs).map(|(stock, need)| stock.missing(&need.0)).collect(),
        )
    }

    /// Turns the `needs` after a call into those before it.
    fn go_back(&self, number: usize, step: usize, needs: &mut [Need], windows: &mut Schedule) {
        let call @ Call { batch, acts, .. } = &self.calls[number];
        let (launch, mut own) = (batch.launch, BTreeMap::<Memory, Need>::new());
        for (stock, owners) in self.outputs(number, step) {
            needs[stock].add(owners.part(self.rank, &self.stocks[stock].cells));
        }
        for index in launch.gridded().filter(|&index| launch.info.fields[index].access.writes()) {
            let mut need = Need::default();
            self.written(launch, index, step)
                .flat_map(|stock| &needs[stock].0)
                .for_each(|&part| need.add(part));
            needs[self.stock(launch.field(index, step))] = Need::default();
            own.insert(Memory::Field(index), need);
        }
        for (job, act) in acts.iter().enumerate().rev() {
            let wanted = outputs(act).flat_map(|memory| {
                own.get(&memory)
                    .into_iter()
                    .flat_map(|need| &need.0)
                    .map(move |cells| makers(act, memory, cells))
            });
            let window = windows::around(act, &call.partition, self.rank, wanted);
            windows.set(number, job, step, window);
            self.for_each_read(call, act, step, &window, &mut |memory, cells| {
                own.entry(memory).or_default().add(cells)
            });
        }
        for (memory, Need(boxes)) in own {
            let Some(stock) = self.stock_of(launch, memory, step) else { continue };
            let overwritten = match memory {
                Memory::Field(index)
                    if launch.info.fields[index].access == Access::Write
                        && launch.list.is_none() =>
                {
                    launch.written(index)
                }
                _ => Bounds::EMPTY,
            };
            boxes
                .iter()
                .flat_map(|own| own.outside([&overwritten]))
                .for_each(|part| needs[stock].add(part));
        }
        for index in (0..launch.info.fields.len())
            .filter(|&index| launch.schedule.fields[index].is_per_entry)
        {
            let stock = self.stock(launch.field(index, step));
            needs[stock].add(self.stocks[stock].cells);
        }
    }

    pub(super) fn stock_of(
        &self,
        launch: &Launch<'_>,
        memory: Memory,
        step: usize,
    ) -> Option<usize> {
        match memory {
            Memory::Field(index) => Some(self.stock(launch.field(index, step))),
            Memory::Newest(index) => Some(self.stock(launch.level(index, 0, step))),
            Memory::Temporary(_) | Memory::Held => None,
        }
    }

    /// The stocks that a call writes in a step, and who then has their cells.
    pub(super) fn outputs(&self, call: usize, step: usize) -> Vec<(usize, Partition)> {
        let (launch, partition) = (self.calls[call].batch.launch, self.calls[call].partition);
        let fields = launch.gridded().filter(|&index| launch.info.fields[index].access.writes());
        let stocks = fields.flat_map(|index| {
            let owners = partition.without(launch.schedule.fields[index].lacks);
            self.written(launch, index, step).map(move |stock| (stock, owners))
        });
        stocks.filter(|_| !self.calls[call].acts.is_empty()).collect()
    }

    /// What a write to a field may change: all levels share a `Fixed` halo.
    fn written<'s>(
        &'s self,
        launch: &'s Launch<'s>,
        index: usize,
        step: usize,
    ) -> impl Iterator<Item = usize> {
        let is_in_halo = launch
            .schedule
            .writes
            .iter()
            .any(|own| own.field == index && launch.may_write_halo(own));
        let levels = if is_in_halo { launch.room(index).levels } else { &[] };
        levels
            .iter()
            .map(Cells::of)
            .chain([launch.field(index, step)])
            .map(|cells| self.stock(cells))
    }

    /// Visits the cells that an act reads in a window, with the sources in the place of images.
    pub(super) fn for_each_read(
        &self,
        call: &Call<'_>,
        act: &Act<'_>,
        step: usize,
        window: &Bounds,
        visit: &mut dyn FnMut(Memory, Bounds),
    ) {
        let launch = act.launch;
        let mut read = |memory: Memory, cells: Bounds| {
            let (Memory::Field(index) | Memory::Newest(index)) = memory else {
                return visit(memory, cells);
            };
            let Some(stock) = self.stock_of(launch, memory, step).map(|own| &self.stocks[own])
            else {
                return;
            };
            let cells = cells.without(launch.schedule.fields[index].lacks);
            let images = match launch.supply_of(index) {
                Some(Supply::Images(images)) => Some(images),
                _ => stock.field.map(|field| &*field.images),
            };
            match images.filter(|_| !stock.cells.contains(&cells)) {
                Some(images) => images
                    .sources(&cells, &stock.cells)
                    .into_iter()
                    .for_each(|own| visit(memory, own)),
                None => visit(memory, cells.intersection(&stock.cells)),
            }
        };
        for part in windows::parts(act, window) {
            match act.job {
                Job::Pass(pass) => reads_of_pass(launch, pass, &call.partition, &part, &mut read),
                Job::Gather => reads_of_pass(
                    launch,
                    &launch.schedule.passes[0],
                    &call.partition,
                    &part,
                    &mut read,
                ),
                Job::Carry(field) => {
                    let written =
                        launch.written(field).spread_out(launch.schedule.fields[field].lacks);
                    part.outside([&written])
                        .into_iter()
                        .for_each(|own| read(Memory::Newest(field), own));
                }
                // The pass before it has the same window, and reads what it leaves alone.
                Job::Spread(_) => {}
                Job::Scatter => reads_of_writes(launch, &part, &mut read),
            }
        }
    }
}

/// What an act writes.
pub(super) fn outputs(act: &Act<'_>) -> impl Iterator<Item = Memory> + use<> {
    let schedule = act.launch.schedule;
    let outputs: Vec<Memory> = match act.job {
        Job::Pass(pass) | Job::Spread(pass) => {
            let buffers =
                schedule.stages[pass.stages.clone()].iter().flat_map(|stage| stage.writes);
            buffers.filter_map(|&buffer| memory_of(act.launch, buffer)).collect()
        }
        Job::Carry(field) => vec![Memory::Field(field)],
        Job::Gather => vec![Memory::Held],
        Job::Scatter => schedule.writes.iter().map(|write| Memory::Field(write.field)).collect(),
    };
    outputs.into_iter()
}

fn memory_of(launch: &Launch<'_>, buffer: usize) -> Option<Memory> {
    match launch.schedule.buffers[buffer].home {
        Home::Field { field, .. } if !launch.schedule.fields[field].is_per_entry => {
            Some(Memory::Field(field))
        }
        Home::Temporary { shared: true, .. } => Some(Memory::Temporary(buffer)),
        _ => None,
    }
}

/// The points of an act that give some cells their values.
fn makers(act: &Act<'_>, memory: Memory, cells: &Bounds) -> Bounds {
    let (launch, domain) = (act.launch, act.domain());
    let lacks = match memory {
        Memory::Field(index) | Memory::Newest(index) => launch.schedule.fields[index].lacks,
        Memory::Temporary(buffer) => launch.schedule.buffers[buffer].lacks,
        Memory::Held => [false; RANK],
    };
    let cells = if let Memory::Field(_) = memory { cells.spread_out(lacks) } else { *cells };
    let cells = cells.with_all(lacks, &domain);
    if !(matches!(memory, Memory::Temporary(_)) || matches!(act.job, Job::Scatter))
        || domain.is_empty()
    {
        return cells.intersection(&domain);
    }
    // What lies beyond the edge, or at a point that is skipped, belongs to the point before it.
    let nearest = |axis: usize, index: isize| {
        let index = index.clamp(domain.start[axis], domain.end[axis] - 1);
        index - (index - domain.start[axis]) % launch.coverage.steps[axis]
    };
    Bounds {
        start: array::from_fn(|axis| nearest(axis, cells.start[axis])),
        end: array::from_fn(|axis| nearest(axis, cells.end[axis] - 1) + 1),
    }
}

fn reads_of_pass(
    launch: &Launch<'_>,
    pass: &Pass,
    partition: &Partition,
    points: &Bounds,
    visit: &mut impl FnMut(Memory, Bounds),
) {
    let Some(demand) = Demand::of_points(launch, pass, points) else { return };
    for index in pass.stages.clone().filter(|&index| !demand.stages[index].is_empty()) {
        for read in launch.schedule.stages[index].reads {
            let Some(memory) = memory_of(launch, read.buffer) else { continue };
            for extent in extents(read, partition) {
                visit(
                    memory,
                    demand.stages[index].widened(&extent).intersection(&demand.reads[read.buffer]),
                );
            }
        }
    }
}

/// The extent of the offsets towards each neighbour, so that a star needs no corners.
fn extents(read: &Read, partition: &Partition) -> impl Iterator<Item = [[isize; 2]; RANK]> {
    let mut extents = BTreeMap::new();
    for offset in read.points {
        let towards: [isize; RANK] =
            array::from_fn(|axis| offset[axis].signum() * isize::from(partition.parts[axis] > 1));
        let extent: &mut [[isize; 2]; RANK] =
            extents.entry(towards).or_insert(offset.map(|by| [by; 2]));
        *extent = array::from_fn(|axis| match read.reach[axis] as isize {
            _ if !read.anywhere[axis] => {
                [extent[axis][0].min(offset[axis]), extent[axis][1].max(offset[axis])]
            }
            reach if reach < ANYWHERE as isize && read.scales.is_none() => [-reach, reach],
            _ => [-isize::MAX / 4, isize::MAX / 4],
        });
    }
    extents.into_values()
}

/// The writes to some cells need the old values, and the entries within reach.
fn reads_of_writes(launch: &Launch<'_>, cells: &Bounds, visit: &mut impl FnMut(Memory, Bounds)) {
    let (entries, reach, periods) =
        (launch.coverage.hull(), launch.write_reach, launch.edges.periods);
    let near = cells.widened(&reach.map(|by| [-(by as isize), by as isize]));
    let is_whole = array::from_fn(|axis| {
        reach[axis] == ANYWHERE || (1..entries.end[axis]).contains(&periods[axis])
    });
    let periods = array::from_fn(|axis| if is_whole[axis] { 0 } else { periods[axis] });
    near.with_all(is_whole, &entries)
        .for_each_wrapped(periods, &mut |own| visit(Memory::Held, *own));
    for write in launch.schedule.writes {
        // With the halo cells that are nearest to them.
        let (room, lacks) = (launch.room(write.field), launch.schedule.fields[write.field].lacks);
        let with_halo = Bounds {
            start: array::from_fn(|axis| {
                if cells.start[axis] > 0 { cells.start[axis] } else { room.cells.start[axis] }
            }),
            end: array::from_fn(|axis| {
                if cells.end[axis] < room.interior.end[axis] {
                    cells.end[axis]
                } else {
                    room.cells.end[axis]
                }
            }),
        };
        visit(
            Memory::Field(write.field),
            with_halo.with_all(lacks, &room.cells).intersection(&room.cells),
        );
    }
}
