//! What all ranks must end up with: the first fault, the totals, and the outputs of lists.

use std::ops::Range;

use super::Call;
use crate::batch::{Batch, Stint};
use crate::bounds::{LAST, RANK};
use crate::element::{Element, Primitive, with_kind};
use crate::error::{Error, Fault};
use crate::ranks::{Fold, Session};
use crate::reduce::Total;

/// Gives each total the values of all ranks.
pub(crate) fn add_up(session: &Session<'_>, totals: &mut [&mut Total]) -> Result<(), Error> {
    let (mut sums, mut peaks) = (Vec::new(), Vec::new());
    totals.iter().for_each(|total| total.export(&mut sums, &mut peaks));
    for (words, how) in [(&mut sums, Fold::Sum), (&mut peaks, Fold::Greatest)] {
        if !words.is_empty() {
            session.fold(words, how)?;
        }
    }
    let (mut sums, mut peaks) = (&sums[..], &peaks[..]);
    totals.iter_mut().for_each(|total| total.import(&mut sums, &mut peaks));
    Ok(())
}

/// Gives all ranks the outputs of each entry, from the one that has its cell.
///
/// # Safety
/// No one else uses those outputs.
pub(super) unsafe fn merge_entries(
    session: &Session<'_>,
    call: &Call<'_>,
    steps: Range<usize>,
) -> Result<(), Error> {
    let (launch, Some(list)) = (call.batch.launch, call.batch.launch.list) else { return Ok(()) };
    let own = call.partition.part(session.ranks.rank(), &list.hull);
    for (index, field) in launch.info.fields.iter().enumerate() {
        if !(launch.schedule.fields[index].is_per_entry && field.access.writes()) {
            continue;
        }
        let (argument, view) = (launch.argument(index), launch.field(index, 0).view);
        let entries = steps.clone().flat_map(|step| {
            let row = view.address([0, 0, argument.turn(step), 0]);
            let address =
                move |&place: &u32| row.wrapping_offset(place as isize * view.strides[LAST]);
            list.places.iter().map(address).zip(0..)
        });
        with_kind!(view.kind, T => {
            let mut words = vec![0; (steps.len() * list.places.len() * size_of::<T>()).div_ceil(8)];
            for ((address, slot), value) in entries.clone().zip(values::<T>(&mut words)) {
                if own.has(list.cell(slot)) {
                    // SAFETY: the caller's promise; those rows are reserved.
                    *value = unsafe { address.cast::<<T as Primitive>::Plain>().read() };
                }
            }
            session.fold(&mut words, Fold::Or)?;
            for ((address, _), value) in entries.zip(values::<T>(&mut words)) {
                // SAFETY: as above.
                unsafe { address.cast::<T>().write(value.convert()) }
            }
        });
    }
    Ok(())
}

fn values<T: Element>(words: &mut [u64]) -> &mut [T::Plain] {
    bytemuck::cast_slice_mut(words)
}

/// The one that a single rank would report. Some rank has one.
pub(super) fn first_fault<'a>(
    stint: &Stint<'a>,
    session: &Session<'_>,
    batches: impl Iterator<Item = &'a Batch<'a>> + Clone,
) -> Result<Error, Error> {
    let turns =
        batches.clone().filter_map(|batch| Some(batch.failure()?.order(batch.launch.number)));
    let (own, rank) = (turns.min(), session.ranks.rank());
    // Word by word, the ranks that are still level find the least.
    let (mut is_level, mut least) = (own.is_some(), Vec::new());
    for word in own.unwrap_or_default().into_iter().chain([rank as i64]) {
        let rising = |word: i64| word.cast_unsigned() ^ 1 << 63;
        let mut best = [if is_level { !rising(word) } else { 0 }];
        session.fold(&mut best, Fold::Greatest)?;
        is_level &= !best[0] == rising(word);
        least.push(rising((!best[0]).cast_signed()) as usize);
    }
    let (step, call, root) = (least[0], least[1], least[least.len() - 1]);
    let batch = batches.into_iter().nth(call).expect("all ranks have the same calls");
    let mut bytes =
        batch.failure().filter(|_| is_level).map_or_else(Vec::new, |own| encode(own.fault));
    session.broadcast(root, &mut bytes)?;
    let point = std::array::from_fn(|axis| least[least.len() - 1 - RANK + axis] as isize);
    Ok(stint.fault(batch.launch, step, point, decode(&bytes)))
}

fn encode(fault: Fault) -> Vec<u8> {
    let (kind, text) = match fault {
        Fault::DivisionByZero => (0, ""),
        Fault::ClampBounds => (1, ""),
        Fault::Domain => (2, ""),
        Fault::Index(text) => (3, text),
        Fault::Write(text) => (4, text),
        Fault::Assertion(text) => (5, text),
    };
    [&[kind], text.as_bytes()].concat()
}

/// A fault's text must last for good, so each costs those few bytes.
fn decode(bytes: &[u8]) -> Fault {
    let text = String::from_utf8_lossy(&bytes[1..]).into_owned().leak();
    match bytes[0] {
        0 => Fault::DivisionByZero,
        1 => Fault::ClampBounds,
        2 => Fault::Domain,
        3 => Fault::Index(text),
        4 => Fault::Write(text),
        _ => Fault::Assertion(text),
    }
}
