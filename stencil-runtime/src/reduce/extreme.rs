//! The least or greatest value, found by comparing integer ranks.

use std::convert::identity;

use bytemuck::{Pod, cast_slice};
use num_traits::PrimInt;

use super::float;
use crate::element::{Kind, Number, Primitive, with_kind};

/// How many NaNs there are of each sign.
const NANS_32: i32 = i32::MAX - f32::INFINITY.to_bits().cast_signed();
const NANS_64: i64 = i64::MAX - f64::INFINITY.to_bits().cast_signed();

#[derive(Clone)]
pub(super) struct Extreme {
    least: bool,
    /// The best so far, if any. An integer is its own rank.
    rank: Option<i128>,
}

impl Extreme {
    pub const LEAST: Self = Self { least: true, rank: None };
    pub const GREATEST: Self = Self { least: false, rank: None };

    #[inline(always)]
    pub fn add(&mut self, kind: Kind, bytes: &[u8]) {
        let (turn_32, turn_64) = self.turns();
        match kind {
            Kind::F32 => self.scan(bytes, |bits| total_order::<i32>(bits).wrapping_add(turn_32)),
            Kind::F64 => self.scan(bytes, |bits| total_order::<i64>(bits).wrapping_add(turn_64)),
            Kind::I8 => self.scan::<i8>(bytes, identity),
            Kind::I16 => self.scan::<i16>(bytes, identity),
            Kind::I32 => self.scan::<i32>(bytes, identity),
            Kind::I64 => self.scan::<i64>(bytes, identity),
            Kind::U8 | Kind::Bool => self.scan::<u8>(bytes, identity),
            Kind::U16 => self.scan::<u16>(bytes, identity),
            Kind::U32 => self.scan::<u32>(bytes, identity),
            Kind::U64 => self.scan::<u64>(bytes, identity),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        if let Some(rank) = other.rank {
            self.offer(rank);
        }
    }

    /// Whether it has a value, and a key that is the greater the better that is.
    pub fn export(&self, kind: Kind) -> [u64; 2] {
        self.rank.map_or([0; 2], |rank| [1, rank as u64 ^ self.key_mask(kind)])
    }

    pub fn import(&mut self, kind: Kind, [has_value, key]: [u64; 2]) {
        let bits = key ^ self.key_mask(kind);
        self.rank = (has_value > 0)
            .then(|| if kind == Kind::U64 { bits.into() } else { bits.cast_signed().into() });
    }

    fn key_mask(&self, kind: Kind) -> u64 {
        (u64::from(kind != Kind::U64) << 63) ^ if self.least { u64::MAX } else { 0 }
    }

    pub fn value(&self, kind: Kind) -> Number {
        let Some(rank) = self.rank else {
            let worst = if self.least { f64::INFINITY } else { f64::NEG_INFINITY };
            return match kind {
                Kind::Bool => Number::new(self.least),
                _ => with_kind!(kind, T => Number::new(T::of_f64(worst))),
            };
        };
        let (turn_32, turn_64) = self.turns();
        match kind {
            Kind::F32 => float(
                f32::from_bits(total_order((rank as i32).wrapping_sub(turn_32)) as u32).into(),
            ),
            Kind::F64 => {
                float(f64::from_bits(total_order((rank as i64).wrapping_sub(turn_64)) as u64))
            }
            _ => Number::Integer(rank),
        }
    }

    /// The total order has NaNs at both ends. Adding this wraps those that would lose round to the
    /// end that wins.
    #[inline(always)]
    fn turns(&self) -> (i32, i64) {
        if self.least { (NANS_32, NANS_64) } else { (-NANS_32, -NANS_64) }
    }

    #[inline(always)]
    fn scan<T: PrimInt + Pod + Into<i128>>(&mut self, bytes: &[u8], rank: impl Fn(T) -> T) {
        let (mut low, mut high) = (T::max_value(), T::min_value());
        // The optimiser makes a loop for each end.
        for &value in cast_slice(bytes) {
            if self.least { low = low.min(rank(value)) } else { high = high.max(rank(value)) }
        }
        self.offer(if self.least { low } else { high }.into());
    }

    fn offer(&mut self, rank: i128) {
        let best = self.rank.unwrap_or(rank);
        self.rank = Some(if self.least { best.min(rank) } else { best.max(rank) });
    }
}

/// Turns the bits of a float into a signed integer that sorts as `total_cmp` does, and back.
#[inline(always)]
fn total_order<T: PrimInt>(bits: T) -> T {
    if bits < T::zero() { bits ^ T::max_value() } else { bits }
}
