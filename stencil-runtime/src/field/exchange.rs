//! Brings a rank the cells that it lacks from those that have them.
//!
//! Each rank has addresses for a whole grid, and memory only where it touches them. So a *ghost*, which
//! is a copy of another rank's cell, lies at that cell's own index, however far away that is.

use std::array;
use std::collections::BTreeMap;
use std::hash::Hash;

use super::raw::RawField;
use super::view::View;
use crate::bounds::{Bounds, RANK};
use crate::error::Error;
use crate::ranks::{Letter, Partition, Session};

/// In a question: the number of a stock, and a box.
const REQUEST: usize = 1 + 2 * RANK;

/// A field or an array, and what this rank has of it.
pub(crate) struct Stock<'a> {
    pub view: &'a View,
    pub field: Option<&'a RawField>,
    /// The interior and the `Fixed` halo. The rest of the halo follows on each rank.
    pub cells: Bounds,
    /// Who has each cell, unless all have all.
    pub owners: Option<Partition>,
    /// Disjoint boxes that are up to date here.
    pub valid: Vec<Bounds>,
}

impl<'a> Stock<'a> {
    pub fn of_field(field: &'a RawField) -> Self {
        let (view, cells) = (&field.view, field.stored());
        Self {
            view,
            field: Some(field),
            cells,
            owners: field.grid.partition(),
            valid: field.valid(),
        }
    }

    pub fn of_array(view: &'a View, shape: [usize; RANK]) -> Self {
        let cells = Bounds::of_shape(shape);
        Self { view, field: None, cells, owners: None, valid: vec![cells] }
    }

    /// Disjoint boxes with all of `wanted` that is not up to date here.
    pub fn missing(&self, wanted: &[Bounds]) -> Vec<Bounds> {
        let mut missing = Vec::new();
        for own in wanted {
            let parts = own.intersection(&self.cells).outside(self.valid.iter().chain(&missing));
            missing.extend(parts);
        }
        missing
    }

    /// The parts of some boxes, each with the rank that has it.
    pub fn sources(&self, boxes: &[Bounds]) -> impl Iterator<Item = (usize, Bounds)> {
        boxes.iter().flat_map(|own| self.owners.iter().flat_map(|all| all.owners(own)))
    }

    pub fn bytes(&self, part: &Bounds) -> usize {
        part.volume() * self.view.components * self.view.kind.size()
    }

    fn words(&self, part: &Bounds) -> usize {
        self.bytes(part).div_ceil(size_of::<u64>())
    }

    /// The cells of `part` with no gaps, from `start` on.
    fn packed(&self, part: &Bounds, start: *mut u64) -> View {
        let (shape, size) = (part.shape(), self.view.kind.size());
        let strides =
            array::from_fn(|axis| (shape[axis + 1..].iter().product::<usize>() * size) as isize);
        let first = View {
            origin: start.cast(),
            strides,
            plane: (part.volume() * size) as isize,
            ..*self.view
        };
        first.starting_at(part.start.map(|index| -index))
    }
}

/// Fetches the `missing` boxes of each stock, and runs `meanwhile` while they are on their way. If some
/// rank `is_stopped`, it does neither, and says so.
///
/// # Safety
/// Invariant 15: no one uses those boxes or their images, `meanwhile` included.
pub(crate) unsafe fn fetch(
    (session, point): (&Session<'_>, impl Hash),
    is_stopped: bool,
    (stocks, missing): (&mut [Stock<'_>], &[Vec<Bounds>]),
    meanwhile: impl FnOnce(&mut dyn FnMut()),
) -> Result<bool, Error> {
    let mut questions = BTreeMap::<usize, Vec<u64>>::new();
    for (number, (stock, missing)) in stocks.iter().zip(missing).enumerate() {
        for (rank, part) in stock.sources(missing) {
            let corners = part.start.into_iter().chain(part.end).map(|index| index as u64);
            questions.entry(rank).or_default().extend([number as u64].into_iter().chain(corners));
        }
    }
    let layouts =
        stocks.iter().map(|own| (own.cells, own.view.kind, own.view.components, own.owners));
    match session.poll((point, Vec::from_iter(layouts)), [is_stopped, !questions.is_empty()])? {
        [true, _] => return Ok(true),
        [_, false] => {
            meanwhile(&mut || ());
            return Ok(false);
        }
        _ => {}
    }

    let room = |question: &Letter| {
        let words = requests(&question.words).map(|(own, part)| stocks[own].words(&part));
        Letter::with_room(question.rank, words.sum())
    };
    // The others wait for the answers, so a GPU's failure is told only after those.
    let mut outcome = Ok(());
    let answer = |question: &Letter| {
        let mut answer = room(question);
        let own = for_each_part(
            stocks,
            &question.words,
            (&mut answer.words, false),
            |stock, part, packed| {
                // SAFETY: invariant 1 for the stock; `room` has those cells too.
                unsafe { packed.copy_from(stock.view, part) }
            },
        );
        outcome = outcome.clone().and(own);
        answer
    };
    let questions =
        Vec::from_iter(questions.into_iter().map(|(rank, words)| Letter { rank, words }));
    let mut answers = Vec::from_iter(questions.iter().map(room));
    session.ask(&questions, answer, &mut answers, meanwhile);
    outcome?;
    for (question, mut answer) in questions.iter().zip(answers) {
        for_each_part(
            stocks,
            &question.words,
            (&mut answer.words, true),
            |stock, part, packed| {
                // SAFETY: the caller's promise; the meeting has shown that the sender has the same type.
                unsafe {
                    stock.view.copy_from(packed, part);
                    stock.field.iter().for_each(|field| field.images.spread(stock.view, part));
                }
            },
        )?;
    }
    stocks.iter_mut().zip(missing).for_each(|(stock, missing)| stock.valid.extend(missing));
    Ok(false)
}

fn requests(question: &[u64]) -> impl Iterator<Item = (usize, Bounds)> {
    question.as_chunks::<REQUEST>().0.iter().map(|words| {
        let corner = |first: usize| array::from_fn(|axis| words[first + axis] as isize);
        (words[0] as usize, Bounds { start: corner(1), end: corner(1 + RANK) })
    })
}

/// Visits each box of a question, and its place in the answer. If that `is_incoming`, the boxes change.
fn for_each_part(
    stocks: &[Stock<'_>],
    question: &[u64],
    (mut answer, is_incoming): (&mut [u64], bool),
    visit: impl Fn(&Stock<'_>, &Bounds, &View),
) -> Result<(), Error> {
    for (stock, part) in requests(question).map(|(number, part)| (&stocks[number], part)) {
        assert!(stock.cells.contains(&part), "a rank has asked for cells that do not exist");
        let own =
            answer.split_off_mut(..stock.words(&part)).expect("room for each box").as_mut_ptr();
        let work = || visit(stock, &part, &stock.packed(&part, own));
        match stock.field {
            // SAFETY: the promise of `fetch`'s caller.
            Some(field) => unsafe { field.stage(&part, is_incoming, work) }?,
            None => work(),
        }
    }
    Ok(())
}
