//! Division, shifts, and the methods of floats and integers, on vectors.

use super::accurate::Accurate;
use super::isa::Isa;
use super::lanes::{Lanes, with_signed};
use crate::element::{Element, Kind, Primitive};

/// Defines operations by what they do to one lane of each of the listed types. An operand with
/// `= 0` is the same in all lanes.
macro_rules! lane_by_lane {
    ($types:tt $($name:ident $operands:tt => $result:expr;)*) => {
        $(lane_by_lane!(@ $types $name $operands $operands $result);)*
    };
    (@ [$($kind:ident $ty:ty),*] $name:ident ($($operand:ident $(: $own:ty)? $(= $place:literal)?),*) $all:tt $result:expr) => {
        inlined! {
            #[allow(unused_comparisons, clippy::absurd_extreme_comparisons)]
            fn $name<T: Element>(self, $($operand: Self::Reg),*) -> Self::Reg {
                match T::KIND {
                    $(Kind::$kind => lane_by_lane!(@each self, $ty, $all, $result),)*
                    _ => unreachable!(),
                }
            }
        }
    };
    (@each $lanes:ident, $ty:ty, ($($operand:ident $(: $own:ty)? $(= $place:literal)?),*), $result:expr) => {
        $lanes.each(#[inline(always)] |lane| {
            $(let $operand = Self::lane::<lane_by_lane!(@type $($own,)? $ty)>(&$operand, [$($place,)? lane][0]);)*
            $result
        })
    };
    (@type $ty:ty $(, $otherwise:ty)?) => { $ty };
}

/// Defines operations that floats and integers each have in their own way.
macro_rules! by_family {
    ($($name:ident $operands:tt => $float:ident, $integer:ident;)*) => {
        $(by_family!(@ $name $operands $float $integer);)*
    };
    (@ $name:ident ($($operand:ident),*) $float:ident $integer:ident) => {
        inlined! {
            fn $name<T: Element>(self, $($operand: Self::Reg),*) -> Self::Reg {
                if const { T::KIND.is_float() } {
                    self.$float::<T>($($operand),*)
                } else {
                    self.$integer::<T>($($operand),*)
                }
            }
        }
    };
}

/// More operations in the manner of [`Lanes`]. The macro's table of methods refers to them by name.
pub trait Methods: Lanes {
    lane_by_lane! {
        [F32 f32, F64 f64]
        floor(a) => a.floor();
        ceil(a) => a.ceil();
        round(a) => a.round();
        round_ties_even(a) => a.round_ties_even();
        trunc(a) => a.trunc();
        fract(a) => a.fract();
        next_up(a) => a.next_up();
        next_down(a) => a.next_down();
        to_degrees(a) => a.to_degrees();
        to_radians(a) => a.to_radians();
        exp2(a) => a.exp2();
        exp_m1(a) => a.exp_m1();
        ln_1p(a) => a.ln_1p();
        log2(a) => a.log2();
        log10(a) => a.log10();
        log(a, b) => a.log(b);
        cbrt(a) => a.cbrt();
        hypot(a, b) => a.hypot(b);
        powf(a, b) => a.powf(b);
        powi(a, b: i32) => a.accurate_powi(b);
        scalar_sin(a) => a.sin();
        scalar_cos(a) => a.cos();
        tan(a) => a.tan();
        asin(a) => a.asin();
        acos(a) => a.acos();
        atan(a) => a.atan();
        atan2(a, b) => a.atan2(b);
        sinh(a) => a.sinh();
        cosh(a) => a.cosh();
        asinh(a) => a.accurate_asinh();
        acosh(a) => a.accurate_acosh();
        atanh(a) => a.accurate_atanh();
        scalar_mul_add(a, b, c) => a.mul_add(b, c);
        float_rem(a, b) => a % b;
        float_div_euclid(a, b) => a.div_euclid(b);
        float_rem_euclid(a, b) => a.rem_euclid(b);
        float_midpoint(a, b) => a.midpoint(b);
    }

    lane_by_lane! {
        [I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64]
        scalar_div(a, b) => if b == 0 { 0 } else { a.wrapping_div(b) };
        scalar_rem(a, b) => if b == 0 { 0 } else { a.wrapping_rem(b) };
        // The optimiser turns these into products and shifts.
        integer_div_by_literal(a, b = 0) => if b == 0 { 0 } else { a.wrapping_div(b) };
        integer_rem_by_literal(a, b = 0) => if b == 0 { 0 } else { a.wrapping_rem(b) };
        integer_div_euclid(a, b) => if b == 0 { 0 } else { a.wrapping_div_euclid(b) };
        integer_rem_euclid(a, b) => if b == 0 { 0 } else { a.wrapping_rem_euclid(b) };
        integer_midpoint(a, b) => a.midpoint(b);
        shl(a, b) => a.wrapping_shl(b as _);
        shr(a, b) => a.wrapping_shr(b as _);
        pow(a, b: u32) => a.wrapping_pow(b);
        rotate_left(a, b: u32) => a.rotate_left(b);
        rotate_right(a, b: u32) => a.rotate_right(b);
        saturating_add(a, b) => a.saturating_add(b);
        saturating_sub(a, b) => a.saturating_sub(b);
        saturating_mul(a, b) => a.saturating_mul(b);
        saturating_pow(a, b: u32) => a.saturating_pow(b);
        count_ones(a) => a.count_ones();
        count_zeros(a) => a.count_zeros();
        leading_zeros(a) => a.leading_zeros();
        leading_ones(a) => a.leading_ones();
        trailing_zeros(a) => a.trailing_zeros();
        trailing_ones(a) => a.trailing_ones();
        reverse_bits(a) => a.reverse_bits();
        swap_bytes(a) => a.swap_bytes();
        isqrt(a) => if a < 0 { 0 } else { a.isqrt() };
        ilog2(a) => a.checked_ilog2().unwrap_or(0);
        ilog10(a) => a.checked_ilog10().unwrap_or(0);
    }

    lane_by_lane! {
        [U8 u8, U16 u16, U32 u32, U64 u64]
        div_ceil(a, b) => if b == 0 { 0 } else { a.div_ceil(b) };
        next_power_of_two(a) => a.checked_next_power_of_two().unwrap_or(0);
    }

    by_family! {
        div(a, b) => float_div, integer_div;
        rem(a, b) => float_rem, integer_rem;
        div_by_literal(a, b) => float_div, integer_div_by_literal;
        rem_by_literal(a, b) => float_rem, integer_rem_by_literal;
        div_euclid(a, b) => float_div_euclid, integer_div_euclid;
        rem_euclid(a, b) => float_rem_euclid, integer_rem_euclid;
        midpoint(a, b) => float_midpoint, integer_midpoint;
        fast_div(a, b) => times_reciprocal, integer_div;
    }

    inlined! {
        fn float_div<T: Element>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg {
            self.isa().div::<T>(a, b)
        }

        /// Through floats with twice the bits, which is exact, because they divide in vectors.
        fn integer_div<T: Element>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg {
            if const { size_of::<T>() == 8 } {
                return self.scalar_div::<T>(a, b);
            }
            let b = self.select::<T>(self.bad_divisor::<T>(a, b), self.integer::<T>(1), b);
            // SAFETY: no divisor is zero, so each quotient is finite and fits the wider integer.
            self.each::<T>(
                #[inline(always)]
                |lane| unsafe {
                    let (a, b) = (Self::lane::<T>(&a, lane), Self::lane::<T>(&b, lane));
                    match size_of::<T>() {
                        4 => (a.convert::<f64>() / b.convert::<f64>())
                            .to_int_unchecked::<i64>()
                            .convert(),
                        _ => (a.convert::<f32>() / b.convert::<f32>())
                            .to_int_unchecked::<i32>()
                            .convert(),
                    }
                },
            )
        }

        fn integer_rem<T: Element>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg {
            if const { size_of::<T>() == 8 } {
                return self.scalar_rem::<T>(a, b);
            }
            self.sub::<T>(a, self.mul::<T>(self.integer_div::<T>(a, b), b))
        }

        fn recip<T: Element>(self, a: Self::Reg) -> Self::Reg {
            self.float_div::<T>(self.integer::<T>(1), a)
        }

        /// `a.powi(power)` for a negative power, from the `product` that is the positive one.
        fn inverse_power<T: Element>(self, product: Self::Reg, a: Self::Reg, power: Self::Reg) -> Self::Reg {
            if self.isa().sign_bits(self.is_infinite::<T>(product)) == 0 {
                return self.recip::<T>(product);
            }
            std::hint::cold_path();
            self.powi::<T>(a, power)
        }

        fn times_reciprocal<T: Element>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg {
            self.mul::<T>(a, self.recip::<T>(b))
        }

        fn sqrt<T: Element>(self, a: Self::Reg) -> Self::Reg {
            self.isa().sqrt::<T>(a)
        }

        fn mul_add<T: Element>(self, a: Self::Reg, b: Self::Reg, c: Self::Reg) -> Self::Reg {
            match self.isa().fused::<T>(a, b, c) {
                Some(fused) => fused,
                None => self.scalar_mul_add::<T>(a, b, c),
            }
        }

        /// `a * b + c`, fused if that is faster.
        fn fast_mul_add<T: Element>(self, a: Self::Reg, b: Self::Reg, c: Self::Reg) -> Self::Reg {
            if const { T::KIND.is_float() }
                && let Some(fused) = self.isa().fused::<T>(a, b, c)
            {
                return fused;
            }
            self.add::<T>(self.mul::<T>(a, b), c)
        }

        /// Zero in the place of a subnormal.
        fn flush<T: Element>(self, a: Self::Reg) -> Self::Reg {
            if const { !T::KIND.is_float() } {
                return a;
            }
            let exponent = self.and::<T>(a, self.float::<T>(f32::INFINITY, f64::INFINITY));
            let is_small =
                with_signed!(size_of::<T>(), Bits => self.isa().eq::<Bits>(exponent, self.splat(false)));
            self.and::<T>(a, self.not::<T>(is_small))
        }

        fn min<T: Element>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg {
            self.select::<T>(self.is_nan::<T>(b), a, self.select::<T>(self.lt::<T>(a, b), a, b))
        }

        fn max<T: Element>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg {
            self.select::<T>(self.is_nan::<T>(b), a, self.select::<T>(self.gt::<T>(a, b), a, b))
        }

        fn clamp<T: Element>(self, a: Self::Reg, least: Self::Reg, most: Self::Reg) -> Self::Reg {
            let raised = self.select::<T>(self.lt::<T>(a, least), least, a);
            self.select::<T>(self.gt::<T>(raised, most), most, raised)
        }

        fn abs<T: Element>(self, a: Self::Reg) -> Self::Reg {
            if const { T::KIND.is_float() } {
                self.and::<T>(a, self.not::<T>(self.sign_bit::<T>()))
            } else {
                self.select::<T>(self.is_negative::<T>(a), self.neg::<T>(a), a)
            }
        }

        fn abs_diff<T: Element>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg {
            self.sub::<T>(self.max::<T>(a, b), self.min::<T>(a, b))
        }

        fn saturating_neg<T: Element>(self, a: Self::Reg) -> Self::Reg {
            self.saturating_sub::<T>(self.integer::<T>(0), a)
        }

        fn saturating_abs<T: Element>(self, a: Self::Reg) -> Self::Reg {
            self.max::<T>(a, self.saturating_neg::<T>(a))
        }

        fn copysign<T: Element>(self, a: Self::Reg, sign: Self::Reg) -> Self::Reg {
            self.or::<T>(self.abs::<T>(a), self.and::<T>(sign, self.sign_bit::<T>()))
        }

        fn signum<T: Element>(self, a: Self::Reg) -> Self::Reg {
            if const { T::KIND.is_float() } {
                self.select::<T>(
                    self.is_nan::<T>(a),
                    a,
                    self.copysign::<T>(self.integer::<T>(1), a),
                )
            } else {
                self.clamp::<T>(a, self.integer::<T>(-1), self.integer::<T>(1))
            }
        }

        fn is_nan<T: Element>(self, a: Self::Reg) -> Self::Reg {
            if const { T::KIND.is_float() } { self.ne::<T>(a, a) } else { self.splat(false) }
        }

        fn is_infinite<T: Element>(self, a: Self::Reg) -> Self::Reg {
            self.eq::<T>(self.abs::<T>(a), self.float::<T>(f32::INFINITY, f64::INFINITY))
        }

        fn is_finite<T: Element>(self, a: Self::Reg) -> Self::Reg {
            self.lt::<T>(self.abs::<T>(a), self.float::<T>(f32::INFINITY, f64::INFINITY))
        }

        fn is_normal<T: Element>(self, a: Self::Reg) -> Self::Reg {
            let least = self.float::<T>(f32::MIN_POSITIVE, f64::MIN_POSITIVE);
            self.and::<bool>(self.is_finite::<T>(a), self.ge::<T>(self.abs::<T>(a), least))
        }

        fn is_subnormal<T: Element>(self, a: Self::Reg) -> Self::Reg {
            let (size, least) =
                (self.abs::<T>(a), self.float::<T>(f32::MIN_POSITIVE, f64::MIN_POSITIVE));
            self.and::<bool>(self.is_positive::<T>(size), self.lt::<T>(size, least))
        }

        fn is_sign_negative<T: Element>(self, a: Self::Reg) -> Self::Reg {
            self.is_negative::<T>(self.copysign::<T>(self.integer::<T>(1), a))
        }

        fn is_sign_positive<T: Element>(self, a: Self::Reg) -> Self::Reg {
            self.not::<bool>(self.is_sign_negative::<T>(a))
        }

        fn is_negative<T: Element>(self, a: Self::Reg) -> Self::Reg {
            self.lt::<T>(a, self.integer::<T>(0))
        }

        fn is_positive<T: Element>(self, a: Self::Reg) -> Self::Reg {
            self.gt::<T>(a, self.integer::<T>(0))
        }

        fn is_power_of_two<T: Element>(self, a: Self::Reg) -> Self::Reg {
            let rest = self.and::<T>(a, self.sub::<T>(a, self.integer::<T>(1)));
            self.and::<bool>(self.is_positive::<T>(a), self.eq::<T>(rest, self.integer::<T>(0)))
        }

        fn is_multiple_of<T: Element>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg {
            let zero = self.integer::<T>(0);
            self.eq::<T>(self.select::<T>(self.eq::<T>(b, zero), a, self.rem::<T>(a, b)), zero)
        }

        /// Where dividing by `b` fails.
        fn bad_divisor<T: Element>(self, _: Self::Reg, b: Self::Reg) -> Self::Reg {
            if const { T::KIND.is_float() } {
                self.splat(false)
            } else {
                self.eq::<T>(b, self.integer::<T>(0))
            }
        }

        /// Where `clamp` fails.
        fn bad_bounds<T: Element>(
            self,
            _: Self::Reg,
            least: Self::Reg,
            most: Self::Reg,
        ) -> Self::Reg {
            self.not::<bool>(self.le::<T>(least, most))
        }

        /// Where an integer logarithm fails.
        fn not_positive<T: Element>(self, a: Self::Reg) -> Self::Reg {
            self.not::<bool>(self.is_positive::<T>(a))
        }
    }
}

impl<L: Lanes> Methods for L {}
