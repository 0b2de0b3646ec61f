//! What the ranks would do with some calls, in words.

use std::collections::BTreeSet;
use std::iter;
use std::sync::atomic::AtomicUsize;

use super::Split;
use crate::batch::{Batch, Stint};
use crate::bounds::{RANK, product};
use crate::error::Error;
use crate::plan::Launch;

/// It sends no message, so one rank may ask alone.
pub(crate) fn explain(stint: &Stint<'_>, launches: &[Launch<'_>]) -> Result<String, Error> {
    let alarm = &AtomicUsize::new(usize::MAX);
    let batches =
        Vec::from_iter(launches.iter().map(|own| Batch::new(stint, own, iter::empty(), alarm)));
    let split = Split::new(stint, batches.iter())?;
    let mut lines = vec![format!("ranks: {}", stint.ranks.size())];
    for call in &split.calls {
        let (launch, parts) = (call.batch.launch, call.partition.parts);
        let is_moved =
            launch.gridded().filter_map(|index| launch.field(index, 0).field).any(|field| {
                field.grid.rank == launch.info.rank
                    && field.grid.partition().is_some_and(|own| own.parts != parts)
            });
        let (name, parts) = (launch.info.name, product(&parts[RANK - launch.info.rank..]));
        let note = if is_moved {
            "; slower, because its fields are split otherwise, and must move"
        } else {
            ""
        };
        lines.push(format!("`{name}` runs in {parts} parts{note}"));
    }
    lines.push(split.depth().map_or("an exchange before each call".into(), |depth| {
        format!("an exchange every {depth} step(s)")
    }));
    if let Some(band) = split.bands().next() {
        let (windows, missing) = split.plan(&band);
        let (mut senders, mut bytes) = (BTreeSet::new(), 0);
        for (stock, missing) in split.stocks.iter().zip(&missing) {
            for (rank, part) in stock.sources(missing) {
                senders.insert(rank);
                bytes += stock.bytes(&part);
            }
        }
        let overlaps = split.shares(&band, &windows, &missing).0.is_some();
        let note = if overlaps { ", while it computes the middle of its part" } else { "" };
        lines.push(format!(
            "in the first, rank {} gets {bytes} bytes in {} message(s){note}",
            split.rank,
            senders.len()
        ));
    }
    Ok(lines.join("\n  "))
}
