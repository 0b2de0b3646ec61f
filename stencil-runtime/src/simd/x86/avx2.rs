use std::arch::asm;
use std::arch::x86_64::*;

use bytemuck::must_cast as cast;
use pulp::x86::V3;

use crate::element::{Element, Kind};
use crate::simd::isa::{Isa, instructions, store_bytes};

impl Isa for V3 {
    type Reg = __m256i;
    const TUNED: bool = true;

    #[inline(always)]
    fn enabled<R>(self, code: impl FnOnce() -> R) -> R {
        self.vectorize(code)
    }

    instructions! {
        add(a, b) {
            F32 => _mm256_add_ps(a, b),
            F64 => _mm256_add_pd(a, b),
            I8 | U8 => _mm256_add_epi8(a, b),
            I16 | U16 => _mm256_add_epi16(a, b),
            I32 | U32 => _mm256_add_epi32(a, b),
            I64 | U64 => _mm256_add_epi64(a, b),
        }
        sub(a, b) {
            F32 => _mm256_sub_ps(a, b),
            F64 => _mm256_sub_pd(a, b),
            I8 | U8 => _mm256_sub_epi8(a, b),
            I16 | U16 => _mm256_sub_epi16(a, b),
            I32 | U32 => _mm256_sub_epi32(a, b),
            I64 | U64 => _mm256_sub_epi64(a, b),
        }
        mul(a, b) {
            F32 => _mm256_mul_ps(a, b),
            F64 => _mm256_mul_pd(a, b),
            I16 | U16 => _mm256_mullo_epi16(a, b),
            I32 | U32 => _mm256_mullo_epi32(a, b),
        }
        div(a, b) {
            F32 => _mm256_div_ps(a, b),
            F64 => _mm256_div_pd(a, b),
        }
        sqrt(a) {
            F32 => _mm256_sqrt_ps(a),
            F64 => _mm256_sqrt_pd(a),
        }
        eq(a, b) {
            F32 => _mm256_cmp_ps::<_CMP_EQ_OQ>(a, b),
            F64 => _mm256_cmp_pd::<_CMP_EQ_OQ>(a, b),
            I8 | U8 => _mm256_cmpeq_epi8(a, b),
            I16 | U16 => _mm256_cmpeq_epi16(a, b),
            I32 | U32 => _mm256_cmpeq_epi32(a, b),
            I64 | U64 => _mm256_cmpeq_epi64(a, b),
        }
        lt(a, b) {
            F32 => _mm256_cmp_ps::<_CMP_LT_OQ>(a, b),
            F64 => _mm256_cmp_pd::<_CMP_LT_OQ>(a, b),
            I8 | U8 => _mm256_cmpgt_epi8(b, a),
            I16 | U16 => _mm256_cmpgt_epi16(b, a),
            I32 | U32 => _mm256_cmpgt_epi32(b, a),
            I64 | U64 => _mm256_cmpgt_epi64(b, a),
        }
        le(a, b) {
            F32 => _mm256_cmp_ps::<_CMP_LE_OQ>(a, b),
            F64 => _mm256_cmp_pd::<_CMP_LE_OQ>(a, b),
        }
    }

    #[inline(always)]
    fn fused<T: Element>(self, a: __m256i, b: __m256i, c: __m256i) -> Option<__m256i> {
        Some(match T::KIND {
            Kind::F32 => cast(self.fma._mm256_fmadd_ps(cast(a), cast(b), cast(c))),
            _ => cast(self.fma._mm256_fmadd_pd(cast(a), cast(b), cast(c))),
        })
    }

    #[inline(always)]
    fn and(self, a: __m256i, b: __m256i) -> __m256i {
        self.avx2._mm256_and_si256(a, b)
    }

    #[inline(always)]
    fn or(self, a: __m256i, b: __m256i) -> __m256i {
        self.avx2._mm256_or_si256(a, b)
    }

    #[inline(always)]
    fn xor(self, a: __m256i, b: __m256i) -> __m256i {
        self.avx2._mm256_xor_si256(a, b)
    }

    #[inline(always)]
    fn sign_bits(self, a: __m256i) -> u64 {
        self.avx2._mm256_movemask_epi8(a).cast_unsigned().into()
    }

    #[inline(always)]
    fn opaque(self, a: __m256i) -> __m256i {
        #[inline]
        #[target_feature(enable = "avx")]
        fn hide(mut a: __m256i) -> __m256i {
            // SAFETY: there is no instruction.
            unsafe {
                asm!("/* {} */", inout(ymm_reg) a, options(pure, nomem, nostack, preserves_flags))
            };
            a
        }
        // SAFETY: invariant 8.
        unsafe { hide(a) }
    }

    #[inline(always)]
    unsafe fn load_first<T: Element>(self, from: *const T, count: usize) -> __m256i {
        let bytes = count * size_of::<T>();
        // SAFETY: invariant 8 and the caller's promise; masked lanes are not accessed.
        unsafe {
            let words = _mm256_maskload_epi32(from.cast(), first_words(self, bytes / 4));
            if const { size_of::<T>() >= 4 } || bytes.is_multiple_of(4) {
                return words;
            }
            let rest = from.cast::<u8>().add(bytes / 4 * 4);
            let byte = |place: usize| i32::from(rest.add(place).read()) << (8 * place);
            let last = byte(0) | byte(bytes % 4 / 2) | byte(bytes % 4 - 1);
            let is_last = self.eq::<i32>(cast(WORDS), cast([bytes as i32 / 4; 8]));
            self.or(words, self.and(is_last, cast([last; 8])))
        }
    }

    #[inline(always)]
    fn roll<T: Element>(self, before: __m256i, a: __m256i) -> Option<__m256i> {
        // SAFETY: invariant 8.
        Some(unsafe {
            let halves = _mm256_permute2x128_si256::<0x21>(before, a);
            match size_of::<T>() {
                4 => _mm256_alignr_epi8::<12>(a, halves),
                _ => _mm256_alignr_epi8::<8>(a, halves),
            }
        })
    }

    #[inline(always)]
    unsafe fn store_first<T: Element>(self, to: *mut T, count: usize, a: __m256i) {
        let bytes = count * size_of::<T>();
        // SAFETY: invariant 8 and the caller's promise. A masked store would take AMD's CPUs as long as
        // a dozen whole ones.
        unsafe {
            match bytes {
                16.. => store_ends::<4>(self, to.cast(), bytes / 4, a),
                _ if const { size_of::<T>() == 8 } => store_bytes(to.cast(), 8, a),
                8.. => store_ends::<2>(self, to.cast(), bytes / 4, a),
                4.. => store_bytes(to.cast(), 4, a),
                _ => {}
            }
            if const { size_of::<T>() < 4 } && !bytes.is_multiple_of(4) {
                let rest = to.cast::<u8>().add(bytes / 4 * 4);
                let last = _mm256_cvtsi256_si32(words_from(self, a, bytes / 4));
                for place in [0, bytes % 4 / 2, bytes % 4 - 1] {
                    rest.add(place).write((last >> (8 * place)) as u8);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn stream(self, to: *mut __m256i, a: __m256i) {
        // SAFETY: invariant 8 and the caller's promise.
        unsafe { _mm256_stream_si256(to, a) }
    }

    #[inline(always)]
    fn fence(self) {
        // SAFETY: invariant 8.
        unsafe { _mm_sfence() }
    }
}

const WORDS: [i32; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

#[inline(always)]
fn first_words(isa: V3, count: usize) -> __m256i {
    isa.lt::<i32>(cast(WORDS), cast([count as i32; 8]))
}

#[inline(always)]
fn words_from(isa: V3, a: __m256i, first: usize) -> __m256i {
    let places = isa.add::<i32>(cast(WORDS), cast([first as i32; 8]));
    isa.avx2._mm256_permutevar8x32_epi32(a, places)
}

/// Stores the first `N` and the last `N` of `count` words.
///
/// # Safety
/// There are at least `N`, and they may be written.
#[inline(always)]
unsafe fn store_ends<const N: usize>(isa: V3, to: *mut i32, count: usize, a: __m256i) {
    // SAFETY: the caller's promise.
    unsafe {
        store_bytes(to.cast(), 4 * N, a);
        store_bytes(to.add(count - N).cast(), 4 * N, words_from(isa, a, count - N));
    }
}
