//! Sets of points that are bounded by a kernel's tests, as a binary decision diagram.

use std::collections::HashMap;

/// Past this many forks, regions grow instead of getting more exact.
const MOST_FORKS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Region(pub usize);

impl Region {
    pub const NOWHERE: Self = Self(0);
    pub const EVERYWHERE: Self = Self(1);
}

/// One region where a test fails, and another where it holds. Those have only later tests.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fork {
    pub test: usize,
    pub regions: [Region; 2],
}

#[derive(Default)]
pub struct Regions {
    /// Region `n` is fork `n - 2`.
    pub forks: Vec<Fork>,
    known: HashMap<Fork, Region>,
    combined: HashMap<(Region, Region, bool), Region>,
}

impl Regions {
    pub fn fork(&self, region: Region) -> Option<Fork> {
        region.0.checked_sub(2).map(|fork| self.forks[fork])
    }

    /// Where a test has this outcome.
    pub fn of_test(&mut self, test: usize, holds: bool) -> Region {
        self.add(Fork { test, regions: [Region((!holds).into()), Region(holds.into())] })
    }

    /// A region that holds all points that are in both.
    pub fn both(&mut self, a: Region, b: Region) -> Region {
        self.combine(a, b, false).unwrap_or(a)
    }

    /// A region that holds all points that are in either.
    pub fn either(&mut self, a: Region, b: Region) -> Region {
        self.combine(a, b, true).unwrap_or(Region::EVERYWHERE)
    }

    fn add(&mut self, fork: Fork) -> Region {
        if fork.regions[0] == fork.regions[1] {
            return fork.regions[0];
        }
        *self.known.entry(fork).or_insert_with(|| {
            self.forks.push(fork);
            Region(self.forks.len() + 1)
        })
    }

    fn combine(&mut self, a: Region, b: Region, is_union: bool) -> Option<Region> {
        let (a, b) = (a.min(b), a.max(b));
        let (Some(first), Some(second)) = (self.fork(a), self.fork(b).filter(|_| a != b)) else {
            return Some(if (a == Region::NOWHERE) == is_union { b } else { a });
        };
        if let Some(&known) = self.combined.get(&(a, b, is_union)) {
            return Some(known);
        }
        if self.forks.len() >= MOST_FORKS {
            return None;
        }
        let test = first.test.min(second.test);
        let mut side = |side: usize| {
            let part =
                |fork: Fork, whole| if fork.test == test { fork.regions[side] } else { whole };
            self.combine(part(first, a), part(second, b), is_union)
        };
        let regions = [side(0)?, side(1)?];
        let region = self.add(Fork { test, regions });
        self.combined.insert((a, b, is_union), region);
        Some(region)
    }
}
