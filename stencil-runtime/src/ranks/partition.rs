//! Which rank has which points.

use std::array;
use std::ops::Range;

use crate::bounds::{Bounds, LAST, RANK, gathered};

/// What a cell on the face of a part costs, in updates of a cell. Faces along the outermost axis are
/// contiguous, and a cut through the rows wastes pages and vectors.
const FACES: [f64; RANK] = [15.0, 16.0, 17.0, 1000.0];
/// In bytes. Huge pages would waste much of any shorter run of a part's memory.
const LONG_RUN: usize = 16 << 20;

/// Nearly equal boxes, in row-major order of their ranks. The outer ones also have all that lies
/// beyond the cells. Further ranks have nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Partition {
    pub parts: [usize; RANK],
    pub cells: [usize; RANK],
}

impl Partition {
    /// The best for so many ranks. `given` has the parts along each axis, or 0 where they are free.
    pub fn choose(ranks: usize, cells: [usize; RANK], given: [usize; RANK]) -> Option<Self> {
        let divisors = Vec::from_iter((1..=ranks).filter(|&own| ranks.is_multiple_of(own)));
        let mut all = vec![([1; RANK], ranks)];
        for (axis, given) in given.into_iter().enumerate() {
            let options = |(parts, left): ([usize; RANK], usize)| {
                let fits =
                    move |&&own: &&usize| left.is_multiple_of(own) && [0, own].contains(&given);
                divisors.iter().filter(fits).map(move |&own| {
                    (
                        array::from_fn(|other| if other == axis { own } else { parts[other] }),
                        left / own,
                    )
                })
            };
            all = all.into_iter().flat_map(options).collect();
        }
        let all =
            all.into_iter().filter(|&(_, left)| left == 1).map(|(parts, _)| Self { parts, cells });
        all.min_by(|a, b| a.cost().total_cmp(&b.cost()))
    }

    /// For the largest part.
    fn cost(&self) -> f64 {
        let sides = self.sides().map(|side| side.max(1) as f64);
        let faces = |axis: usize| (self.parts[axis] - 1).min(2) as f64 * FACES[axis] / sides[axis];
        let idle = |axis: usize| self.parts[axis].div_ceil(self.cells[axis].max(1)).pow(2) as f64;
        let volume: f64 = (0..RANK).map(|axis| sides[axis] * idle(axis)).product();
        volume * (1.0 + (0..RANK).map(faces).sum::<f64>())
    }

    /// Those of the largest part.
    pub fn sides(&self) -> [usize; RANK] {
        array::from_fn(|axis| self.cells[axis].div_ceil(self.parts[axis]))
    }

    /// By the own axes of a field that lacks some, along which this has one part.
    pub fn without(&self, lacks: [bool; RANK]) -> Self {
        Self { parts: gathered(self.parts, lacks, 1), cells: gathered(self.cells, lacks, 1) }
    }

    /// The place of a rank along each axis.
    pub fn place(&self, rank: usize) -> [usize; RANK] {
        array::from_fn(|axis| {
            rank / self.parts[axis + 1..].iter().product::<usize>() % self.parts[axis]
        })
    }

    fn along(&self, axis: usize, place: usize, all: &Bounds) -> Range<isize> {
        let (parts, cells) = (self.parts[axis], self.cells[axis] as u128);
        let cut = |place: usize| match place {
            0 => all.start[axis],
            _ if place == parts => all.end[axis],
            _ => ((place as u128 * cells).div_ceil(parts as u128) as isize)
                .max(all.start[axis])
                .min(all.end[axis]),
        };
        cut(place)..cut(place + 1)
    }

    /// The points among `all` that a rank has.
    pub fn part(&self, rank: usize, all: &Bounds) -> Bounds {
        let place = self.place(rank);
        match rank < self.parts.iter().product() {
            true => {
                (0..RANK).fold(*all, |own, axis| own.with(axis, self.along(axis, place[axis], all)))
            }
            false => Bounds::EMPTY,
        }
    }

    /// Each rank that has some of `all`, and those points.
    pub fn owners(&self, all: &Bounds) -> Vec<(usize, Bounds)> {
        (0..RANK).fold(vec![(0, *all)], |owners, axis| {
            let places = (0..self.parts[axis]).map(|place| (place, self.along(axis, place, all)));
            let places = Vec::from_iter(places.filter(|(_, range)| !range.is_empty()));
            let cut = |(rank, own): (usize, Bounds)| {
                let places = places.iter().cloned();
                places.map(move |(place, range)| {
                    (rank * self.parts[axis] + place, own.with(axis, range))
                })
            };
            owners.into_iter().flat_map(cut).collect()
        })
    }

    /// Among `bytes` for all cells, those around a rank's part, if it uses most of them.
    pub fn dense_bytes(&self, rank: usize, bytes: usize) -> Range<usize> {
        let outer = (0..LAST).find(|&axis| self.cells[axis] > 1).unwrap_or(LAST);
        let others: usize = self.parts[outer + 1..].iter().product();
        if others > 1 && (self.parts[LAST] > 1 || bytes / self.cells[outer] / others < LONG_RUN) {
            return 0..0;
        }
        let (share, place) = (bytes / self.parts[outer], self.place(rank)[outer]);
        (share * place).saturating_sub(share / 4)..bytes.min(share * (place + 1) + share / 4)
    }
}
