//! Each operator, cast and method gives what Rust gives, on awkward values.

use ndarray::{Array1, Array2};
use stencil_runtime::prelude::*;

use crate::settings::{CPU, assert_same, everywhere, noisy, on_each_cpu};

const FLOATS: [f64; 25] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -0.5,
    1.5,
    2.5,
    -2.5,
    0.1,
    3.75,
    -129.9,
    255.5,
    65535.9,
    2147483647.5,
    -2147483649.0,
    4294967296.0,
    1e19,
    -1e300,
    1e-40,
    5e-324,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
    16777217.0,
];
const INTEGERS: [i64; 21] = [
    0,
    1,
    -1,
    2,
    3,
    -7,
    8,
    33,
    64,
    100,
    127,
    -128,
    255,
    32767,
    -32768,
    65535,
    2147483647,
    -2147483648,
    16777217,
    i64::MAX,
    i64::MIN,
];

/// Runs each expression as a kernel and as plain Rust, on all pairs of the samples.
macro_rules! compare {
    ($everywhere:ident, $samples:expr, $ty:ty, |$a:ident, $b:ident| $($out:ty => [$($kernel:expr $(=> $plain:expr)?),* $(,)?]),* $(,)?) => {{
        let samples = $samples;
        let count = samples.len();
        let [first, second] = [count, 1].map(|period| Array1::from_shape_fn(count * count, |at| samples[at / period % count]));
        $($({
            #[stencil]
            fn kernel($a: &Field<$ty, 1>, $b: &Field<$ty, 1>, out: &mut Field<$out, 1>) {
                out = $kernel;
            }
            #[allow(unused_variables, clippy::all)]
            let plain = |(&$a, &$b): (&$ty, &$ty)| -> $out { compare!(@first $($plain,)? $kernel) };
            let expected: Array1<$out> = first.iter().zip(&second).map(plain).collect();
            $everywhere(|machine| {
                let mut out = Array1::default(expected.len());
                kernel::call(&first, &second, &mut out).machine(machine).run().unwrap();
                assert_same(&out, &expected, (stringify!($ty, $kernel), machine));
            });
        })*)*
    }};
    (@first $chosen:expr $(, $other:expr)?) => { $chosen };
}

macro_rules! floats {
    ($($name:ident: $ty:ident;)*) => {$(
        #[test]
        fn $name() {
            compare!(everywhere, FLOATS.map(|value| value as $ty), $ty, |a, b|
                $ty => [
                    (a + b) * a - b / a, -a % b, a.abs().sqrt().copysign(b), a.min(b) + 0.0, $ty::max(a, b) + 0.0,
                    a.clamp(-1.0, 2.5), a.signum(), a.floor() - b.ceil(), a.round() * b.trunc(), a.round_ties_even() + b.fract(),
                    a.mul_add(b, a), a.rem_euclid(b) + a.div_euclid(b), a.powi(5) - b.powi(-2) * a.powi(0),
                    a.powi((b as i32) % 9), a.recip().to_degrees(), a.to_radians().next_down(),
                    a.midpoint(b).next_up(), $ty::from_bits(a.to_bits() >> 1 & 0x0fff_ffff),
                ],
                u8 => [
                    (a < b) as u8 + 2 * (a <= b) as u8 + 4 * (a == b) as u8 + 8 * (a != b) as u8 + 16 * (a > b) as u8 + 32 * (a >= b) as u8,
                    u8::from(a.is_nan()) | u8::from(a.is_finite()) << 1 | u8::from(a.is_infinite()) << 2 | u8::from(a.is_normal()) << 3
                        | u8::from(a.is_subnormal()) << 4 | u8::from(a.is_sign_negative()) << 5,
                    a as u8,
                ],
                i16 => [a as i16], u16 => [a as u16], i32 => [a as i32], u32 => [a as u32], i64 => [a as i64, a as u64 as i64],
                f32 => [a as f32], f64 => [a as f64], bool => [a < b || b.is_sign_positive() && !(a > 1.0)],
            );
            // A GPU has a maths library of its own.
            compare!(on_each_cpu, FLOATS.map(|value| value as $ty), $ty, |a, b|
                $ty => [a.exp2() + b.log2(), a.tan() * b.sinh(), a.powf(b), a.atan2(b) + a.hypot(b)],
            );
        }
    )*};
}

floats! {
    single: f32;
    double: f64;
}

macro_rules! integers {
    ($($name:ident: $ty:ty;)*) => {$(
        #[test]
        fn $name() {
            compare!(everywhere, INTEGERS.map(|value| value as $ty), $ty, |a, b|
                $ty => [
                    a * b + a - b => a.wrapping_mul(b).wrapping_add(a).wrapping_sub(b),
                    if b == 0 { a } else { (a / b) ^ (a % b) } => if b == 0 { a } else { a.wrapping_div(b) ^ a.wrapping_rem(b) },
                    (a << b) | (a >> (b as u8)) => a.wrapping_shl(b as u32) | a.wrapping_shr(b as u32),
                    ((!a & b) >> 3) ^ (a / 9) ^ (b % 7) ^ (b / 16), a.min(b) ^ a.max(b).clamp(3, 100), a.saturating_add(b) ^ a.saturating_sub(b),
                    a.pow(3) ^ a.wrapping_pow(b as u32 % 4) => a.wrapping_pow(3) ^ a.wrapping_pow(b as u32 % 4),
                    a.abs_diff(b) as $ty ^ a.rotate_left(b.count_ones()),
                    a.saturating_mul(b) ^ a.midpoint(b).swap_bytes() ^ a.saturating_pow(b as u32 % 5).reverse_bits(),
                    if b == 0 || b == !0 { 0 } else { a.div_euclid(b) ^ a.rem_euclid(b).rotate_right(b as u32) },
                ],
                u8 => [(a < b) as u8 + 2 * (a <= b) as u8 + 4 * (a == b) as u8, a as u8],
                i16 => [a as i16], u32 => [
                    a as u32 ^ b.leading_zeros(),
                    a.count_zeros() | a.leading_ones() << 8 | b.trailing_zeros() << 16 | b.trailing_ones() << 24,
                    if a > 0 { a.ilog2() | a.ilog10() << 8 | (a.isqrt() as u32).rotate_left(12) } else { 0 },
                ], i64 => [a as i64], f32 => [a as f32], f64 => [a as f64],
            );
        }
    )*};
}

integers! {
    bytes: u8;
    shorts: i16;
    unsigned_shorts: u16;
    words: i32;
    unsigned_words: u32;
    longs: i64;
}

#[test]
fn signs() {
    compare!(everywhere, INTEGERS.map(|value| value as i16), i16, |a, b|
        i16 => [-a ^ b.abs() => a.wrapping_neg() ^ b.wrapping_abs(), a.signum() + b.saturating_abs() / 2,
            (a / -1) ^ (b % -1) ^ (a / -6) ^ (b % -4) => a.wrapping_neg() ^ (a / -6) ^ (b % -4)],
        u16 => [a.unsigned_abs()],
        bool => [a.is_negative() == b.is_positive()],
    );
}

#[test]
fn no_signs() {
    compare!(everywhere, INTEGERS.map(|value| value as u64), u64, |a, b|
        u64 => [a.div_ceil(b | 1) ^ (b / 2).next_power_of_two() ^ a.isqrt(), a.saturating_mul(b) ^ a.saturating_sub(b)],
        u8 => [u8::from(a.is_power_of_two()) + 2 * u8::from(a.is_multiple_of(b))],
    );
}

#[test]
fn truth() {
    compare!(everywhere, [false, true, true, false, true, false, false, true, true], bool, |a, b|
        bool => [a & b | !a ^ b, a < b, a >= b, a != b, if a { b } else { !b }],
        f64 => [if a && !b { 1.5 } else { f64::from(b) }],
        i16 => [a as i16 - b as i16],
    );
}

#[stencil(fast_math)]
fn loose<T: Real>(a: &Field<T, 1>, n: &mut Field<i32, 1>, out: &mut Field<T, 1>, by: T) {
    out = (a * a - 1.0) / by + (2.0 - a * 3.0) + a * 0.5;
    n = (7 - n * n) / 2 + n * 3;
}

#[test]
fn fast_math_stays_close_and_leaves_integers_exact() {
    let a = Array1::linspace(-3.0_f64, 3.0, 77);
    everywhere(|machine| {
        let (mut n, mut out) = (Array1::from_iter(0..77), Array1::zeros(77));
        loose::call(&a, &mut n, &mut out, 7.0).machine(machine).run().unwrap();
        assert!(
            out.iter()
                .zip(&a)
                .all(|(out, a)| (out - ((a * a - 1.0) / 7.0 + 2.0 - 2.5 * a)).abs() < 1e-14)
        );
        assert!(n.iter().copied().eq((0..77).map(|n| (7 - n * n) / 2 + n * 3)));
    });
}

macro_rules! decay {
    ($name:ident $(, $option:ident)?) => {
        #[stencil($($option)?)]
        fn $name<T: Real>(u: &mut Field<T, 1>, is_open: &Field<bool, 1>) {
            if is_open {
                u *= 0.25;
            }
        }
    };
}
decay!(exact_decay);
decay!(loose_decay, fast_math);

#[test]
fn only_fast_math_flushes_subnormals_and_only_where_it_computes() {
    fn check<T: Real + std::fmt::Debug + PartialEq>(least: f64) {
        let factors = [8.0, -4.0, 2.0, -1.0, 0.5, 0.0, f64::INFINITY];
        let start = Array1::from_shape_fn(70, |x| factors[x % 7] * least);
        let is_open = Array1::from_shape_fn(70, |x| x % 3 > 0);
        let expected = |least_kept: f64| {
            Array1::from_shape_fn(70, |x| match 0.25 * start[x] {
                _ if !is_open[x] => T::from_f64(start[x]),
                new => T::from_f64(if new.abs() < least_kept { 0.0 } else { new }),
            })
        };
        everywhere(|machine| {
            let [mut exact, mut loose] = [(); 2].map(|()| start.mapv(T::from_f64));
            exact_decay::call(&mut exact, &is_open).machine(machine).run().unwrap();
            loose_decay::call(&mut loose, &is_open).machine(machine).run().unwrap();
            assert_eq!((exact, loose), (expected(0.0), expected(least)));
        });
    }
    check::<f32>(f32::MIN_POSITIVE.into());
    check::<f64>(f64::MIN_POSITIVE);
}

#[test]
fn vectorised_functions_depend_on_nothing_but_their_argument() {
    #[stencil]
    fn all<T: Real>(a: &Field<T, 1>, out: &mut Field<[T; 5], 1>) {
        out = [a.exp(), a.ln(), a.sin(), a.cos(), a.tanh()];
    }
    fn check<T: Real + std::fmt::Debug + PartialEq>() {
        let a = Array1::from_iter(FLOATS.into_iter().chain(30.0 * noisy(200, 1)).map(T::from_f64));
        let mut expected = Array2::default([a.len(), 5]);
        for x in 0..a.len() {
            all::call(&a, &mut expected).over(s![x..=x]).machine(CPU).run().unwrap();
        }
        everywhere(|machine| {
            let mut out = Array2::default(expected.dim());
            all::call(&a, &mut out).machine(machine).run().unwrap();
            assert_same(&out, &expected, machine);
        });
    }
    check::<f32>();
    check::<f64>();
}
