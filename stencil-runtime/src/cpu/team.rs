//! Rounds of tasks on rayon's threads, in one parallel region.
//!
//! A fork and a join for each round would cost more than a small grid's step, and would move its
//! data from cache to cache. Here each thread prefers the same share of every round, and takes from
//! the others when it is through. Any one thread can do everything, so none waits for a thread that
//! has not arrived: a busy pool, or a call from inside a rayon task, cannot hang.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{hint, thread};

/// Spins before a waiting thread starts to yield its core.
const PATIENCE: usize = 200;

/// Runs `task(round, index)` for each index below `size(round)`, one round after the other.
/// Between its tasks, the calling thread tells `progress` how many rounds are done.
pub(super) fn run(
    threads: usize,
    rounds: usize,
    size: &(dyn Fn(usize) -> usize + Sync),
    task: &(dyn Fn(usize, usize) + Sync),
    progress: &mut dyn FnMut(usize),
) {
    if threads == 1 {
        return (0..rounds).for_each(|round| {
            (0..size(round)).for_each(|index| task(round, index));
            progress(round + 1);
        });
    }
    let claimed = (0..threads).map(|_| Counter::default()).collect();
    let team = &Team {
        rounds,
        size,
        task,
        claimed,
        done: Counter::default(),
        panicked: AtomicBool::new(false),
    };
    rayon::in_place_scope(|scope| {
        for member in 1..threads {
            // A task whose uniform code uses rayon may be handed this, and must not wait for itself.
            scope.spawn(move |_| {
                if !WORKING.get() {
                    team.work(member, &mut |_| ());
                }
            });
        }
        team.work(0, progress);
    });
}

thread_local! {
    static WORKING: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicUsize);

/// The counters run on from round to round, so they are never reset.
struct Team<'a> {
    rounds: usize,
    size: &'a (dyn Fn(usize) -> usize + Sync),
    task: &'a (dyn Fn(usize, usize) + Sync),
    /// For each member, how many tasks of its shares have been taken.
    claimed: Vec<Counter>,
    done: Counter,
    panicked: AtomicBool,
}

impl Team<'_> {
    fn work(&self, member: usize, progress: &mut dyn FnMut(usize)) {
        let _shift = Shift {
            was_working: WORKING.replace(true),
            was_unwinding: thread::panicking(),
            panicked: &self.panicked,
        };
        let members = self.claimed.len();
        let (mut limits, mut due) = (vec![0; members], 0);
        for round in 0..self.rounds {
            let size = (self.size)(round);
            let mut finished = 0;
            for owner in (member..members).chain(0..member) {
                let [start, end] = [owner, owner + 1].map(|cut| (cut * size).div_ceil(members));
                limits[owner] += end - start;
                let next = |claimed| (claimed < limits[owner]).then_some(claimed + 1);
                while let Ok(claim) =
                    self.claimed[owner].0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, next)
                {
                    (self.task)(round, end - (limits[owner] - claim));
                    finished += 1;
                }
            }
            due += size;
            self.done.0.fetch_add(finished, Ordering::Release);
            if !self.wait_for(due) {
                return;
            }
            progress(round + 1);
        }
    }

    /// False if a task panicked, which the scope then passes on.
    fn wait_for(&self, due: usize) -> bool {
        let mut spins = 0;
        while self.done.0.load(Ordering::Acquire) < due {
            if self.panicked.load(Ordering::Relaxed) {
                return false;
            }
            spins += 1;
            if spins < PATIENCE { hint::spin_loop() } else { thread::yield_now() }
        }
        true
    }
}

/// A member's time at work. If a panic ends it, the others are told to stop waiting.
struct Shift<'a> {
    was_working: bool,
    was_unwinding: bool,
    panicked: &'a AtomicBool,
}

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        WORKING.set(self.was_working);
        if thread::panicking() && !self.was_unwinding {
            self.panicked.store(true, Ordering::Relaxed);
        }
    }
}
