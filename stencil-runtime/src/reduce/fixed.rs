//! A fixed-point number wide enough to hold any sum of floats exactly.
//!
//! The bit at *position* `p` is worth `2^(p - 1074)`, so position 0 is the least subnormal `f64`.

use crate::element::Real;

/// The stored bits of an `f64`'s significand.
pub(super) const FRACTION: u32 = f64::MANTISSA_DIGITS - 1;
/// Room for the 2,098 positions of `f64`, and for 2^64 values.
const LIMBS: usize = 34;
const NON_FINITE: [f64; 3] = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

#[derive(Clone)]
pub(super) struct Fixed {
    /// Limbs are 64 positions apart. Their upper halves keep the carries until the end.
    limbs: [i128; LIMBS],
    /// The sum of the infinities and NaNs.
    non_finite: f64,
}

impl Fixed {
    pub const ZERO: Self = Self { limbs: [0; LIMBS], non_finite: 0.0 };

    /// Adds `count` times the bit at `position`.
    #[inline(always)]
    pub fn add_at(&mut self, position: u32, count: i64) {
        let (limb, shifted) = (position as usize / 64, i128::from(count) << (position % 64));
        self.limbs[limb] += i128::from(shifted as u64);
        self.limbs[limb + 1] += shifted >> 64;
    }

    #[inline(always)]
    pub fn add(&mut self, value: f64) {
        if value.is_finite() {
            let (position, count) = decompose(value);
            self.add_at(position, count);
        } else {
            self.non_finite += value;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.limbs.iter_mut().zip(&other.limbs).for_each(|(own, other)| *own += other);
        self.non_finite += other.non_finite;
    }

    /// Words that leave room for the carries of 2^31 ranks, and then which of [`NON_FINITE`] it is.
    pub fn export(&self, words: &mut Vec<u64>) {
        let parts = |&limb: &i128| {
            [u64::from(limb as u32), u64::from((limb >> 32) as u32), (limb >> 64) as u64]
        };
        words.extend(self.limbs.iter().flat_map(parts));
        let is_own =
            |value: f64| value == self.non_finite || (value.is_nan() && self.non_finite.is_nan());
        words.extend(NON_FINITE.map(|value| u64::from(is_own(value))));
    }

    pub fn import(&mut self, mut next: impl FnMut() -> u64) {
        for limb in &mut self.limbs {
            *limb = i128::from(next())
                + (i128::from(next()) << 32)
                + (i128::from(next().cast_signed()) << 64);
        }
        self.non_finite =
            NON_FINITE.into_iter().filter(|_| next() > 0).fold(0.0, |sum, value| sum + value);
    }

    /// The nearest `T`, given that only values of that type were added.
    pub fn round<T: Real>(&self) -> T {
        if self.non_finite != 0.0 {
            return T::of_f64(self.non_finite);
        }
        let (negative, digits) = self.sign_and_magnitude();
        let Some(top) = digits.iter().rposition(|&digit| digit != 0) else { return T::zero() };
        let low = top.saturating_sub(1);
        let pair = u128::from(digits[low + 1]) << 64 | u128::from(digits[low]);
        let zeros = pair.leading_zeros();
        // The leading 64 bits round as the whole does, if the last of them tells of all the rest.
        let rest = (pair << zeros) as u64 != 0 || digits[..low].iter().any(|&digit| digit != 0);
        let rounded: f64 = T::of_u64((pair << zeros >> 64) as u64 | u64::from(rest)).convert();
        // A subnormal sum is exact, so scaling cannot round again. It may be too far for one step.
        let scale = 64 * (low as i32 + 1) - zeros as i32 - 1074;
        let magnitude = rounded * power_of_two(scale / 2) * power_of_two(scale - scale / 2);
        T::of_f64(if negative { -magnitude } else { magnitude })
    }

    fn sign_and_magnitude(&self) -> (bool, [u64; LIMBS]) {
        let negative = self.limbs.iter().fold(0, |carry, limb| (carry + limb) >> 64) < 0;
        let (mut digits, mut carry) = ([0; LIMBS], 0);
        for (digit, &limb) in digits.iter_mut().zip(&self.limbs) {
            carry += if negative { -limb } else { limb };
            *digit = carry as u64;
            carry >>= 64;
        }
        (negative, digits)
    }
}

/// A finite value as the position of its last bit, and how many times it holds that bit.
#[inline(always)]
pub(super) fn decompose(value: f64) -> (u32, i64) {
    let position = exponent(value).saturating_sub(1);
    let count = (value.abs().to_bits() - (u64::from(position) << FRACTION)).cast_signed();
    (position, if value.is_sign_negative() { -count } else { count })
}

/// The biased exponent. The last bit of a normal number is at the position one below it.
#[inline(always)]
pub(super) const fn exponent(value: f64) -> u32 {
    (value.abs().to_bits() >> FRACTION) as u32
}

fn power_of_two(power: i32) -> f64 {
    f64::from_bits(((power + 1023) as u64) << FRACTION)
}
