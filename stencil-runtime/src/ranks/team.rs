//! Work that all ranks take part in, and that ends for all if it ends for one.
//!
//! Ranks wait for each other only in a *meeting*, or just after one in which all said that they are
//! doing the same. One that has failed, panicked or ended goes to the next meeting instead, whatever
//! that is about, and says so. So no rank waits for a message that will not come.

#![cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "nothing makes a team"))]

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::{Letter, Ranks};
use crate::error::Error;

/// What a rank has been sent, from [`Ranks::traffic`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The messages with cells.
    pub messages: u64,
    /// The bytes of those cells.
    pub bytes: u64,
}

/// How the words of all ranks become one.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Fold {
    Sum,
    Greatest,
    Or,
}

/// What ranks need of a network. All of them call each method together.
pub(crate) trait Link: Send + Sync {
    /// The greatest of each word.
    fn meet(&self, own: Word) -> Word;
    fn fold(&self, words: &mut [u64], how: Fold);
    fn broadcast(&self, root: usize, bytes: &mut Vec<u8>);
    /// Delivers letters that their receivers do not expect, at most one to each.
    fn post(&self, outgoing: &[Letter]) -> Vec<Letter>;
    /// Delivers letters whose lengths both sides know. `meanwhile` gets a function that helps them
    /// along, and must not panic.
    fn swap(
        &self,
        outgoing: &[Letter],
        incoming: &mut [Letter],
        meanwhile: &mut dyn FnMut(&mut dyn FnMut()),
    );
}

/// What a rank says in a meeting. Each is 0 if it does not apply.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Word {
    /// A hash of what it is doing, and its complement.
    topic: [u64; 2],
    /// If it has failed or ended: the lower its rank, the greater.
    excuse: u64,
    is_alive: u64,
    flags: [u64; 2],
    /// The numbers that it has given out.
    numbers: u64,
}

// SAFETY: it has only `u64`s, in order.
unsafe impl bytemuck::Zeroable for Word {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Word {}

/// Whether some team is at work, or MPI has ended. It takes calls from only one thread at a time.
pub(super) static IS_BUSY: AtomicBool = AtomicBool::new(false);

pub(super) struct Team {
    link: Box<dyn Link>,
    pub rank: usize,
    pub size: usize,
    /// The meetings that have ended in a failure.
    failures: AtomicU64,
    numbers: AtomicU64,
    received: [AtomicU64; 2],
}

impl Team {
    pub fn new(link: Box<dyn Link>, rank: usize, size: usize) -> Self {
        let (failures, numbers, received) = Default::default();
        Self { link, rank, size, failures, numbers, received }
    }

    pub fn traffic(&self) -> Traffic {
        let [messages, bytes] = self.received.each_ref().map(|count| count.load(Ordering::Relaxed));
        Traffic { messages, bytes }
    }

    /// What it says in each meeting once its program has ended.
    pub fn farewell(&self) -> Word {
        Word { excuse: (self.size - self.rank) as u64, ..Word::default() }
    }

    /// Follows such a meeting up, and says whether all have ended.
    pub fn take_leave(&self, heard: Word) -> bool {
        if heard.is_alive != 0 {
            self.hear_excuse(heard, "has ended, and so cannot take part");
        }
        heard.is_alive == 0
    }

    /// Ranks that have done different things count alike again afterwards.
    fn meet(&self, own: Word) -> Word {
        let heard = self.link.meet(Word { numbers: self.numbers.load(Ordering::Relaxed), ..own });
        self.numbers.store(heard.numbers, Ordering::Relaxed);
        heard
    }

    /// The first rank that has an excuse tells it to all.
    fn hear_excuse(&self, heard: Word, own: &str) -> Option<String> {
        let (rank, mut text) =
            ((heard.excuse > 0).then(|| self.size - heard.excuse as usize)?, own.into());
        self.link.broadcast(rank, &mut text);
        Some(format!("rank {rank} {}", String::from_utf8_lossy(&text)))
    }
}

/// This rank's part in one piece of work.
pub(crate) struct Session<'a> {
    pub ranks: Ranks,
    /// For a person.
    name: &'a str,
    topic: u64,
    /// Whether all know that it has failed.
    is_over: Cell<bool>,
}

impl Ranks {
    /// Runs `work`, which all ranks must be doing to the same `subject`. If it fails or panics on one,
    /// it fails on the others.
    pub(crate) fn together<R>(
        self,
        name: &str,
        subject: impl Hash,
        work: impl FnOnce(&Session<'_>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let session =
            Session { ranks: self, name, topic: hash((name, subject)), is_over: Cell::new(false) };
        let Some(team) = self.0 else { return work(&session) };
        if IS_BUSY.swap(true, Ordering::SeqCst) {
            let problem = format!(
                "{name}: this rank is in another call on a split grid, or MPI has ended; it can make only one at a time"
            );
            return Err(Error::Ranks { problem });
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            work(&session).and_then(|result| session.meet("the end").map(|()| result))
        }));
        let excuse = match &outcome {
            Ok(result) => result.as_ref().err().map(|error| format!("has failed: {error}")),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                Some(format!(
                    "has panicked: {}",
                    text.or(panic.downcast_ref().copied()).unwrap_or("?")
                ))
            }
        };
        if let Some(excuse) = excuse.filter(|_| !session.is_over.get()) {
            team.hear_excuse(team.meet(Word { is_alive: 1, ..team.farewell() }), &excuse);
            team.failures.fetch_add(1, Ordering::Relaxed);
        }
        IS_BUSY.store(false, Ordering::SeqCst);
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// The same for the user's code, which may itself do things together.
    pub(crate) fn each(
        self,
        name: &str,
        work: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let before = self.failures();
        let outcome = catch_unwind(AssertUnwindSafe(work));
        let is_known = !matches!(outcome, Ok(Ok(()))) && self.failures() > before;
        let pass_on = || outcome.unwrap_or_else(|panic| resume_unwind(panic));
        if is_known { pass_on() } else { self.together(name, (), |_| pass_on()) }
    }

    /// How often their work has failed. It is the same on all.
    pub(crate) fn failures(self) -> u64 {
        self.0.map_or(0, |team| team.failures.load(Ordering::Relaxed))
    }

    /// A number that is new, and the same on all ranks that have asked equally often.
    pub(crate) fn next_number(self) -> u64 {
        self.0.map_or(0, |team| team.numbers.fetch_add(1, Ordering::Relaxed))
    }
}

impl Session<'_> {
    /// Waits until all have come to the same `point`.
    pub fn meet(&self, point: impl Hash) -> Result<(), Error> {
        self.poll(point, [false; 2]).map(drop)
    }

    /// The same, and says whether each flag holds on some rank.
    pub fn poll(&self, point: impl Hash, flags: [bool; 2]) -> Result<[bool; 2], Error> {
        let Some(team) = self.ranks.0 else { return Ok(flags) };
        let (topic, flags) = (hash((self.topic, point)), flags.map(u64::from));
        let heard =
            team.meet(Word { topic: [topic, !topic], excuse: 0, is_alive: 1, flags, numbers: 0 });
        let problem = match team.hear_excuse(heard, "") {
            Some(excuse) => excuse,
            None if heard.topic[0] == !heard.topic[1] => {
                return Ok(heard.flags.map(|flag| flag > 0));
            }
            None => {
                "another rank is doing something else; all ranks must make the same calls, and \
                     take the same whole views, in the same order"
                    .into()
            }
        };
        self.is_over.set(true);
        team.failures.fetch_add(1, Ordering::Relaxed);
        Err(Error::Ranks { problem: format!("{}: {problem}", self.name) })
    }

    pub fn fold(&self, words: &mut [u64], how: Fold) -> Result<(), Error> {
        self.meet((words.len(), how))?;
        self.ranks.0.iter().for_each(|team| team.link.fold(words, how));
        Ok(())
    }

    pub fn broadcast(&self, root: usize, bytes: &mut Vec<u8>) -> Result<(), Error> {
        self.meet(root)?;
        self.ranks.0.iter().for_each(|team| team.link.broadcast(root, bytes));
        Ok(())
    }

    /// Sends each question to its rank, which `answer`s it, and fills `answers`, which have the right
    /// lengths. It must directly follow a meeting. `meanwhile` gets a function to call now and then.
    pub fn ask(
        &self,
        questions: &[Letter],
        answer: impl FnMut(&Letter) -> Letter,
        answers: &mut [Letter],
        meanwhile: impl FnOnce(&mut dyn FnMut()),
    ) {
        let Some(Team { link, received, .. }) = self.ranks.0 else { return meanwhile(&mut || ()) };
        let outgoing = Vec::from_iter(link.post(questions).iter().map(answer));
        let (mut meanwhile, mut outcome) = (Some(meanwhile), Ok(()));
        link.swap(&outgoing, answers, &mut |nudge| {
            outcome =
                catch_unwind(AssertUnwindSafe(|| meanwhile.take().map_or((), |own| own(nudge))));
        });
        let bytes = answers.iter().map(|own| size_of_val(&own.words[..]) as u64).sum();
        received[0].fetch_add(answers.len() as u64, Ordering::Relaxed);
        received[1].fetch_add(bytes, Ordering::Relaxed);
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
