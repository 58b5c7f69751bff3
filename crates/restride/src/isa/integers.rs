//! Arithmetic on vectors of unsigned integers. It wraps.

use super::Vector;
use super::arithmetic::each;

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $join:expr, $avx2:ident;)+) => {
        /// Every method needs the CPU to have the vector's instruction set.
        pub(crate) trait Integers: Vector {
            $($(#[$doc])*
            #[inline(always)]
            unsafe fn $name(self, other: Self) -> Self {
                // SAFETY: the caller's promise.
                unsafe { each::<Self, $type>(self, other, $join) }
            })+
        }

        #[cfg(target_arch = "x86_64")]
        impl Integers for std::arch::x86_64::__m256i {
            $(#[inline(always)]
            unsafe fn $name(self, other: Self) -> Self {
                // SAFETY: the caller has checked for AVX2.
                unsafe { std::arch::x86_64::$avx2(self, other) }
            })+
        }
    };
}

operations! {
    min_8: u8 = u8::min, _mm256_min_epu8;
    max_8: u8 = u8::max, _mm256_max_epu8;
    add_16: u16 = u16::wrapping_add, _mm256_add_epi16;
    mul_16: u16 = u16::wrapping_mul, _mm256_mullo_epi16;
    add_32: u32 = u32::wrapping_add, _mm256_add_epi32;
    mul_32: u32 = u32::wrapping_mul, _mm256_mullo_epi32;
    add_64: u64 = u64::wrapping_add, _mm256_add_epi64;
    /// The whole products of the low halves of 64-bit elements.
    mul_low_halves: u64 = |a, b| u64::from(a as u32) * u64::from(b as u32), _mm256_mul_epu32;
}

impl Integers for [u8; super::LANE] {}

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
impl Integers for std::arch::aarch64::uint8x16_t {}
