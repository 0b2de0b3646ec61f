//! Sums of slices, in forms that vectorise.

use bytemuck::{Pod, cast_slice};
use wide::i64x2;

use super::fixed::{FRACTION, Fixed, decompose, exponent};
use crate::element::{Element, Kind, Real, plus};
use crate::simd::{Isa, Lanes, Vector};

/// Values that share their levels. Each adds at most 2^52 to the `i64` of a level or a bin.
const CHUNK: usize = 1024;
/// Remainders that are skipped together if all are zero.
const GROUP: usize = 16;
/// The highest position at which a level's bias plus a value cannot overflow.
const HIGHEST: u32 = exponent(f64::MAX) - 2;

/// Running sums that take turns, since each addition waits for the one before it.
const ABREAST: usize = 2;
/// A lane of a running sum takes up to two to this power of values.
const RUN_BITS: u32 = 7;
/// By how many positions values may outgrow those that the guess comes from.
const MARGIN: u32 = 2;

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

/// An exact sum of floats.
#[derive(Clone)]
pub(super) struct Exact {
    pub sum: Fixed,
    /// The position that suited the last values. It decides only how fast the next are added.
    guess: Option<u32>,
}

impl Exact {
    pub const ZERO: Self = Self { sum: Fixed::ZERO, guess: None };

    #[inline(always)]
    pub fn add<T: Real, I: Isa>(&mut self, isa: I, values: &[T]) {
        let lanes = Vector::<I, 8>(isa);
        for run in values.chunks((ABREAST * Vector::<I, 8>::COUNT) << RUN_BITS) {
            let guess = self.guess;
            if let Some(position) = guess
                && add_at_guess(lanes, &mut self.sum, run, position)
            {
                continue;
            }
            for chunk in run.chunks(CHUNK) {
                let position = exponent(greatest_magnitude(chunk)) + 1;
                let is_narrow = if position <= HIGHEST {
                    extract(&mut self.sum, chunk, position)
                } else {
                    chunk.iter().for_each(|value| self.sum.add(value.convert()));
                    false
                };
                // Values that have beaten one guess may well beat the next.
                let next = position + RUN_BITS + MARGIN;
                self.guess = (is_narrow && guess.is_none() && next <= HIGHEST).then_some(next);
            }
        }
    }
}

/// Adds the values to two biased running sums, the second for what the first rounds off. False, with
/// nothing added, if the first outgrows its bias or the second rounds too.
#[inline(always)]
fn add_at_guess<T: Real, L: Lanes>(lanes: L, sum: &mut Fixed, run: &[T], position: u32) -> bool {
    let levels = [position, position.saturating_sub(FRACTION - RUN_BITS - 1)].map(Level::new);
    let (isa, biases) = (lanes.isa(), [lanes.splat(levels[0].bias), lanes.splat(levels[1].bias)]);
    let (mut sums, mut changed, mut lost) =
        ([biases; ABREAST], lanes.splat(0_u64), lanes.splat(0_u64));
    macro_rules! take {
        ($sums:expr, $values:expr) => {{
            let ([high, low], value) = ($sums, $values);
            let new_high = isa.add::<f64>(high, value);
            let rest = isa.sub::<f64>(value, isa.sub::<f64>(new_high, high));
            let new_low = isa.add::<f64>(low, rest);
            changed = isa.or(changed, isa.xor(new_high, biases[0]));
            lost = isa.or(lost, isa.xor(isa.sub::<f64>(new_low, low), rest));
            $sums = [new_high, new_low];
        }};
    }
    let mut groups = run.chunks_exact(ABREAST * L::COUNT);
    for group in &mut groups {
        for turn in 0..ABREAST {
            take!(
                sums[turn],
                L::build(
                    L::COUNT,
                    #[inline(always)]
                    |lane| group[turn * L::COUNT + lane].convert::<f64>()
                )
            );
        }
    }
    let mut rest = groups.remainder().chunks(L::COUNT);
    for own in &mut sums {
        if let Some(values) = rest.next() {
            take!(*own, L::build(values.len(), |lane| values[lane].convert::<f64>()));
        }
    }
    let flaws = isa.or(
        isa.and(changed, lanes.splat(u64::MAX << FRACTION)),
        isa.and(lost, lanes.splat(i64::MAX)),
    );
    if isa.sign_bits(lanes.ne::<u64>(flaws, lanes.splat(0_u64))) != 0 {
        return false;
    }
    for (number, mut level) in levels.into_iter().enumerate() {
        let mut bits = sums[0][number];
        for own in &sums[1..] {
            bits = isa.add::<u64>(bits, own[number]);
        }
        level.biased_bits =
            (0..L::COUNT).map(|lane| L::lane(&bits, lane)).fold(0, u64::wrapping_add);
        level.finish(sum, ABREAST * L::COUNT);
    }
    true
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
/// Says whether there were no others.
#[inline(always)]
fn extract<T: Real>(sum: &mut Fixed, chunk: &[T], position: u32) -> bool {
    let (mut high, mut low) = (Level::new(position), Level::new(position.saturating_sub(FRACTION)));
    let mut left = 0;
    for value in chunk {
        left |= low.take(high.take(value.convert())).abs().to_bits();
    }
    high.finish(sum, chunk.len());
    low.finish(sum, chunk.len());
    if left == 0 {
        return true;
    }
    // Remainders are rare, so it is cheaper to compute them again than always to store them.
    let mut remainders = [0.0; CHUNK];
    for (remainder, value) in remainders.iter_mut().zip(chunk) {
        *remainder = low.take(high.take(value.convert()));
    }
    scatter(sum, &remainders.as_chunks().0[..chunk.len().div_ceil(GROUP)]);
    false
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
