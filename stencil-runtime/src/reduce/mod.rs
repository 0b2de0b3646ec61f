//! The accumulators behind reductions.
//!
//! None of them rounds before the end, so a result depends only on which values went in: not on
//! their order, on how they were shared among threads, or on the instruction set.

mod extreme;
mod fixed;
mod sum;
#[cfg(test)]
mod tests;

use bytemuck::cast_slice;

use self::extreme::Extreme;
use self::sum::Exact;
use crate::element::{Kind, Number};
use crate::simd::{Available, Isa, Vectorised};

/// How the values at all points become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reducer {
    /// For floats, the exact sum, rounded once; a sum of zero is `+0.0`. Integers wrap as `i64`.
    Sum,
    /// The least value, or NaN if there is one; `-0.0` is less than `+0.0`. Of no values, it is
    /// infinity or the type's greatest value.
    Min,
    /// The greatest value, or NaN if there is one; `+0.0` is greater than `-0.0`. Of no values, it
    /// is minus infinity or the type's least value.
    Max,
    /// Whether any value is `true`.
    Any,
    /// Whether every value is `true`.
    All,
    /// How many values are `true`.
    Count,
}

/// A reduction of the values seen so far.
#[derive(Clone)]
pub(crate) struct Total {
    kind: Kind,
    state: State,
}

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a small call has no time to allocate")]
enum State {
    Exact(Exact),
    Wrapping(i64),
    Extreme(Extreme),
}

impl Total {
    pub fn new(reducer: Reducer, kind: Kind) -> Self {
        let state = match reducer {
            Reducer::Sum if kind.is_float() => State::Exact(Exact::ZERO),
            Reducer::Sum | Reducer::Count => State::Wrapping(0),
            Reducer::Min | Reducer::All => State::Extreme(Extreme::LEAST),
            Reducer::Max | Reducer::Any => State::Extreme(Extreme::GREATEST),
        };
        Self { kind, state }
    }

    /// `bytes` holds whole, aligned elements; a `bool` is a byte that is 0 or 1.
    pub fn add(&mut self, bytes: &[u8], isa: Available) {
        // An empty slice need not be aligned.
        if !bytes.is_empty() {
            isa.run(Add(self, bytes));
        }
    }

    /// Adds to a sum of floats a number whose digits are 32 bits apart, from the least subnormal up.
    #[cfg(feature = "cuda")]
    pub fn add_digits(&mut self, digits: &[i64]) {
        let State::Exact(Exact { sum, .. }) = &mut self.state else {
            unreachable!("no sum of floats")
        };
        (0..).zip(digits).for_each(|(place, &digit)| sum.add_at(32 * place, digit));
    }

    /// Takes in the values of `other`, which has the same reducer and kind.
    pub fn merge(&mut self, other: &Self) {
        debug_assert_eq!(self.kind, other.kind);
        match (&mut self.state, &other.state) {
            (State::Exact(own), State::Exact(other)) => own.sum.merge(&other.sum),
            (State::Wrapping(own), State::Wrapping(other)) => *own = own.wrapping_add(*other),
            (State::Extreme(own), State::Extreme(other)) => own.merge(other),
            _ => unreachable!("totals of different reducers"),
        }
    }

    /// Appends words that ranks can add up, and words of which they can take the greatest.
    pub fn export(&self, sums: &mut Vec<u64>, peaks: &mut Vec<u64>) {
        match &self.state {
            State::Exact(exact) => exact.sum.export(sums),
            State::Wrapping(sum) => sums.push(sum.cast_unsigned()),
            State::Extreme(extreme) => peaks.extend(extreme.export(self.kind)),
        }
    }

    /// Becomes what the first of such words stand for, and takes those off.
    pub fn import(&mut self, sums: &mut &[u64], peaks: &mut &[u64]) {
        let next =
            |words: &mut &[u64]| *words.split_off_first().expect("as many words as were exported");
        match &mut self.state {
            State::Exact(exact) => exact.sum.import(|| next(sums)),
            State::Wrapping(sum) => *sum = next(sums).cast_signed(),
            State::Extreme(extreme) => extreme.import(self.kind, [next(peaks), next(peaks)]),
        }
    }

    pub fn value(&self) -> Number {
        match &self.state {
            State::Exact(Exact { sum, .. }) if self.kind == Kind::F32 => {
                float(sum.round::<f32>().into())
            }
            State::Exact(Exact { sum, .. }) => float(sum.round()),
            State::Wrapping(sum) => Number::new(*sum),
            State::Extreme(extreme) => extreme.value(self.kind),
        }
    }
}

/// Makes all NaNs alike, since their bits depend on the order of the values and on the CPU.
fn float(value: f64) -> Number {
    Number::Float(if value.is_nan() { f64::NAN } else { value })
}

/// Most of its loops accumulate only integers, so the optimiser may reorder and vectorise them.
struct Add<'a>(&'a mut Total, &'a [u8]);

impl Vectorised for Add<'_> {
    #[inline(always)]
    fn run<I: Isa>(self, isa: I) {
        let Self(Total { kind, state }, bytes) = self;
        match state {
            State::Exact(sum) if *kind == Kind::F32 => sum.add::<f32, _>(isa, cast_slice(bytes)),
            State::Exact(sum) => sum.add::<f64, _>(isa, cast_slice(bytes)),
            State::Wrapping(sum) => *sum = sum.wrapping_add(sum::integers(*kind, bytes)),
            State::Extreme(extreme) => extreme.add(*kind, bytes),
        }
    }
}
