//! Sums of slices, in forms that vectorise.

use bytemuck::{Pod, cast_slice};
use wide::i64x2;

use super::fixed::{FRACTION, Fixed, decompose, exponent};
use crate::element::{Element, Kind, Real, plus};

/// Values that share their levels. Each adds at most 2^52 to the `i64` of a level or a bin.
const CHUNK: usize = 1024;
/// Remainders that are skipped together if all are zero.
const GROUP: usize = 16;
/// The highest position at which a level's bias plus a value cannot overflow.
const HIGHEST: u32 = exponent(f64::MAX) - 2;

#[inline(always)]
pub(super) fn integers(kind: Kind, bytes: &[u8]) -> i64 {
    match kind {
        Kind::Bool => count(bytes),
        Kind::I8 => wrapping::<i8, i32>(bytes),
        Kind::U8 => wrapping::<u8, i32>(bytes),
        Kind::I16 => wrapping::<i16, i32>(bytes),
        Kind::U16 => wrapping::<u16, i32>(bytes),
        Kind::I32 => wrapping::<i32, i64>(bytes),
        Kind::U32 => wrapping::<u32, i64>(bytes),
        Kind::I64 | Kind::U64 => wrapping::<i64, i64>(bytes),
        Kind::F32 | Kind::F64 => unreachable!("floats are summed exactly"),
    }
}

/// Sums the `bool`s eight at a time, in runs too short for one byte to carry into the next.
#[inline(always)]
fn count(bools: &[u8]) -> i64 {
    let (words, rest) = bools.as_chunks();
    let mut count = wrapping::<u8, i32>(rest);
    for run in words.chunks(128) {
        let counts: u64 = run.iter().map(|&word| u64::from_ne_bytes(word)).sum();
        count += wrapping::<u8, i32>(&counts.to_ne_bytes());
    }
    count
}

/// `Part` holds the sum of 2^15 values. The narrower it is, the more lanes a vector has.
#[inline(always)]
fn wrapping<T: Element + Pod, Part: Element>(bytes: &[u8]) -> i64 {
    let mut sum = 0_i64;
    for chunk in cast_slice::<_, T>(bytes).chunks(1 << 15) {
        let mut part = Part::default();
        for value in chunk {
            part = plus(part, value.convert());
        }
        sum = sum.wrapping_add(part.convert());
    }
    sum
}

/// Adds `values` to `sum` exactly.
#[inline(always)]
pub(super) fn floats<T: Real>(sum: &mut Fixed, values: &[T]) {
    for chunk in values.chunks(CHUNK) {
        let position = exponent(greatest_magnitude(chunk)) + 1;
        if position <= HIGHEST {
            extract(sum, chunk, position);
        } else {
            chunk.iter().for_each(|value| sum.add(value.convert()));
        }
    }
}

/// Only its exponent is exact. A NaN has that of infinity.
#[inline(always)]
fn greatest_magnitude<T: Real>(values: &[T]) -> f64 {
    // Only the leading 32 bits are compared, since few instruction sets have a wider maximum.
    let single = T::KIND == Kind::F32;
    let mut most = 0;
    for value in values {
        let bits = match single {
            true => value.convert::<f32>().to_bits(),
            false => (value.convert::<f64>().to_bits() >> 32) as u32,
        };
        most = most.max(bits.cast_signed() & i32::MAX);
    }
    if single { f32::from_bits(most as u32).into() } else { f64::from_bits((most as u64) << 32) }
}

/// Sums the bits within 104 positions of the greatest value in registers, and others one by one.
#[inline(always)]
fn extract<T: Real>(sum: &mut Fixed, chunk: &[T], position: u32) {
    let (mut high, mut low) = (Level::new(position), Level::new(position.saturating_sub(FRACTION)));
    let mut left = 0;
    for value in chunk {
        left |= low.take(high.take(value.convert())).abs().to_bits();
    }
    high.finish(sum, chunk.len());
    low.finish(sum, chunk.len());
    if left == 0 {
        return;
    }
    // Remainders are rare, so it is cheaper to compute them again than always to store them.
    let mut remainders = [0.0; CHUNK];
    for (remainder, value) in remainders.iter_mut().zip(chunk) {
        *remainder = low.take(high.take(value.convert()));
    }
    scatter(sum, &remainders.as_chunks().0[..chunk.len().div_ceil(GROUP)]);
}

/// Adds up to a chunk of finite values of any size, through bins that are 32 positions apart.
///
/// So few values cannot overflow a bin, which leaves one plain addition that is not vectorised.
#[inline(always)]
fn scatter(sum: &mut Fixed, groups: &[[f64; GROUP]]) {
    let mut bins = [i64x2::ZERO; 64];
    for group in groups {
        if group.iter().fold(0, |any, value| any | value.abs().to_bits()) == 0 {
            continue;
        }
        let (mut places, mut halves) = ([0; GROUP], [[0; 2]; GROUP]);
        for index in 0..GROUP {
            let (position, count) = decompose(group[index]);
            let shift = position % 32;
            places[index] = position / 32;
            halves[index] = [(count << shift) & 0xffff_ffff, count >> (32 - shift)];
        }
        for (&place, &halves) in places.iter().zip(&halves) {
            bins[place as usize] += i64x2::from_array(halves);
        }
    }
    for (place, bin) in (0..).zip(bins) {
        let [low, high] = bin.to_array();
        if low | high != 0 {
            sum.add_at(32 * place, low);
            sum.add_at(32 * (place + 1), high);
        }
    }
}

/// Sums the parts of values that are multiples of the bit at `position`.
///
/// Adding `bias` rounds a value to such a multiple, and moves the bias's bits by just that count.
#[derive(Clone, Copy)]
struct Level {
    position: u32,
    bias: f64,
    biased_bits: u64,
}

impl Level {
    #[inline(always)]
    fn new(position: u32) -> Self {
        let bias = 1.5 * f64::from_bits(u64::from(position + 1) << FRACTION);
        Self { position, bias, biased_bits: 0 }
    }

    /// Takes from a value of at most 2^51 times the bit, and returns the exact remainder.
    #[inline(always)]
    fn take(&mut self, value: f64) -> f64 {
        let biased = self.bias + value;
        self.biased_bits = self.biased_bits.wrapping_add(biased.to_bits());
        value - (biased - self.bias)
    }

    #[inline(always)]
    fn finish(self, sum: &mut Fixed, taken: usize) {
        let biases = self.bias.to_bits().wrapping_mul(taken as u64);
        sum.add_at(self.position, self.biased_bits.wrapping_sub(biases).cast_signed());
    }
}
