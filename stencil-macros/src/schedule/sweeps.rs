//! What a sweep keeps in registers, and which first values it makes needless.

use crate::analysis::{Analysis, Region};
use crate::ir::{BufferId, HERE, Kernel, NO_AXES, Offset, Sweep};

/// Levels further back than this are loaded again.
const MOST_LEVELS: isize = 4;

/// The innermost sweep around a stage, if it has no other.
fn sole_sweep(kernel: &Kernel, index: usize) -> Option<&Sweep> {
    let &sweep = kernel.stages[index].sweeps.last()?;
    (kernel.stages_in(sweep).len() == 1).then(|| &kernel.sweeps[sweep])
}

/// How many levels ago a sweep was at `offset`.
fn age(sweep: &Sweep, offset: Offset) -> isize {
    if sweep.backward { offset[sweep.axis] } else { -offset[sweep.axis] }
}

/// The values that go from level to level.
pub struct Registers(pub Vec<Register>);

pub struct Register {
    pub buffer: BufferId,
    pub offset: Offset,
    /// Whether it gets the value just stored. If not, it gets that of the register before it.
    pub is_newest: bool,
    /// Where it must be filled before the first level: in any of these.
    pub regions: Vec<Region>,
}

impl Register {
    /// Whether a load at `offset` gets what this holds, at this level or at a later one.
    pub fn serves(&self, offset: Offset) -> bool {
        self.offset
            .iter()
            .zip(offset)
            .all(|(&own, other)| own.signum() == other.signum() && own.abs() <= other.abs())
    }
}

impl Registers {
    /// `None` unless the stage's own loops are those of its sweep.
    pub fn of(kernel: &Kernel, analysis: &Analysis, index: usize) -> Option<Self> {
        let (sweep, mut registers) = (sole_sweep(kernel, index)?, Vec::new());
        for &buffer in kernel.stages[index].stores.keys() {
            let is_carried = kernel.buffer(buffer).lacks[sweep.axis];
            let ages = if is_carried { 0..=0 } else { 1..=MOST_LEVELS };
            let at = |age: isize| {
                let mut offset = HERE;
                offset[sweep.axis] = if sweep.backward { age } else { -age };
                offset
            };
            for age in ages.clone() {
                let reads =
                    analysis.needs[index].reads.iter().filter(|((own, _, anywhere), points)| {
                        (*own, *anywhere) == (buffer, NO_AXES)
                            && (age..=*ages.end()).any(|older| points.contains(&at(older)))
                    });
                let regions: Vec<Region> = reads.map(|(&(_, region, _), _)| region).collect();
                if !regions.is_empty() {
                    registers.push(Register {
                        buffer,
                        offset: at(age),
                        is_newest: age <= 1,
                        regions,
                    });
                }
            }
        }
        Some(Self(registers))
    }
}

/// The sweep that overwrites all that a stage stores, on its own levels, before anything reads it.
pub fn overwritten_by(kernel: &Kernel, analysis: &Analysis, index: usize) -> Option<usize> {
    let stage = &kernel.stages[index];
    let [&buffer] = stage.stores.keys().collect::<Vec<_>>()[..] else { return None };
    let reads = |user: usize| {
        analysis.needs[user].reads.iter().filter(move |((own, ..), _)| *own == buffer)
    };
    let writes = |user: usize| kernel.stages[user].stores.contains_key(&buffer);
    let next =
        (index + 1..kernel.stages.len()).find(|&user| writes(user) || reads(user).count() > 0)?;
    let (sweep, &[number]) = (sole_sweep(kernel, next)?, &kernel.stages[next].sweeps[..]) else {
        return None;
    };
    let is_blind = writes(next)
        && analysis.needs[next].region == Region::EVERYWHERE
        && !kernel.buffer(buffer).lacks[sweep.axis]
        && reads(next).flat_map(|(_, points)| points).all(|&offset| age(sweep, offset) > 0);
    (is_blind && stage.sweeps.is_empty() && stage.effects.is_empty()).then_some(number)
}
