//! The words in which a GPU leaves the reductions of one step; `source/totals.cuh` writes them.

use std::ops::Range;

use crate::element::{Element, Kind, Primitive, with_kind};
use crate::kernel::schedule::Schedule;
use crate::reduce::{Reducer, Total};
use crate::simd::Available;

/// The words, 32 bits apart, that hold any sum of floats.
pub(super) const DIGITS: usize = 66;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    ExactSum,
    WrappingSum,
    Minimum,
    Maximum,
}

pub(super) struct Reduction {
    pub buffer: usize,
    pub way: Way,
    pub words: Range<usize>,
    reducer: Reducer,
    kind: Kind,
}

pub(super) fn all(schedule: &Schedule, kinds: &[Kind]) -> impl Iterator<Item = Reduction> {
    schedule.reductions().scan(0, |end, (buffer, reducer)| {
        let way = match reducer {
            Reducer::Sum if kinds[buffer].is_float() => Way::ExactSum,
            Reducer::Sum | Reducer::Count => Way::WrappingSum,
            Reducer::Min | Reducer::All => Way::Minimum,
            Reducer::Max | Reducer::Any => Way::Maximum,
        };
        let start = *end;
        *end += if way == Way::ExactSum { DIGITS + 3 } else { 1 };
        Some(Reduction { buffer, way, words: start..*end, reducer, kind: kinds[buffer] })
    })
}

impl Way {
    pub fn name(self) -> &'static str {
        match self {
            Self::ExactSum => "EXACT_SUM",
            Self::WrappingSum => "WRAPPING_SUM",
            Self::Minimum => "MINIMUM",
            Self::Maximum => "MAXIMUM",
        }
    }
}

impl Reduction {
    /// `words` are those of the whole step.
    pub fn total(&self, words: &[u64]) -> Total {
        let (mut total, words) = (Total::new(self.reducer, self.kind), &words[self.words.clone()]);
        match (self.way, words[0]) {
            (Way::WrappingSum, sum) => total.import(&mut &[sum][..], &mut &[][..]),
            (Way::ExactSum, _) => {
                total.add_digits(bytemuck::cast_slice(&words[..DIGITS]));
                let others =
                    [f64::INFINITY, f64::NEG_INFINITY, f64::NAN].into_iter().zip(&words[DIGITS..]);
                for (value, _) in others.filter(|(_, count)| **count > 0) {
                    with_kind!(self.kind, T => add(&mut total, T::of_f64(value)));
                }
            }
            (_, 0) => {}
            (way, key) => {
                let rank = if way == Way::Minimum { !key } else { key };
                with_kind!(self.kind, T => add(&mut total, ranked::<T>(rank)));
            }
        }
        total
    }
}

/// The least and the greatest rank of a float are those of NaNs.
fn ranked<T: Element>(rank: u64) -> T {
    const SIGN: u64 = 1 << 63;
    match T::KIND {
        Kind::F32 | Kind::F64 => {
            T::of_f64(f64::from_bits(if rank < SIGN { !rank } else { rank ^ SIGN }))
        }
        Kind::I8 | Kind::I16 | Kind::I32 | Kind::I64 => T::of_u64(rank ^ SIGN),
        _ => T::of_u64(rank),
    }
}

fn add<T: Element>(total: &mut Total, value: T) {
    total.add(bytemuck::bytes_of(&value.convert::<T::Plain>()), Available::Portable);
}
