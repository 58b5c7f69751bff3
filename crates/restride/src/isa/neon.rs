//! Primitives for 64-bit Arm.
//!
//! `stream` is a plain store: Arm cores notice runs of whole-line writes and stop fetching those lines by themselves.

use std::arch::aarch64::*;

use super::{Isa, Vector};

#[derive(Clone, Copy)]
pub(crate) struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        std::arch::is_aarch64_feature_detected!("neon").then_some(Self(()))
    }
}

impl Isa for Neon {
    const NAME: &'static str = "NEON";
    type Wide = uint8x16_t;
    type Narrow = uint8x16_t;

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        // SAFETY: a prefetch changes no register or memory, and never faults.
        unsafe { std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) }
    }
}

impl Vector for uint8x16_t {
    const LANES: usize = 1;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the caller's promise.
        unsafe { vld1q_u8(from) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { vst1q_u8(to, self) }
    }

    #[inline(always)]
    unsafe fn interleave<const SIZE: usize>(self, other: Self) -> (Self, Self) {
        macro_rules! interleave_as {
            ($cast:ident, $low:ident, $high:ident, $back:ident) => {
                ($back($low($cast(self), $cast(other))), $back($high($cast(self), $cast(other))))
            };
        }
        // SAFETY: the caller has checked for NEON.
        unsafe {
            match SIZE {
                1 => (vzip1q_u8(self, other), vzip2q_u8(self, other)),
                2 => interleave_as!(vreinterpretq_u16_u8, vzip1q_u16, vzip2q_u16, vreinterpretq_u8_u16),
                4 => interleave_as!(vreinterpretq_u32_u8, vzip1q_u32, vzip2q_u32, vreinterpretq_u8_u32),
                _ => interleave_as!(vreinterpretq_u64_u8, vzip1q_u64, vzip2q_u64, vreinterpretq_u8_u64),
            }
        }
    }

    #[inline(always)]
    unsafe fn shuffle(self, indices: Self) -> Self {
        // SAFETY: the caller has checked for NEON.
        unsafe { vqtbl1q_u8(self, indices) }
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        // SAFETY: the caller has checked for NEON.
        unsafe { vorrq_u8(self, other) }
    }

    #[inline(always)]
    unsafe fn select(self, set: Self, clear: Self) -> Self {
        // SAFETY: the caller has checked for NEON.
        unsafe { vbslq_u8(self, set, clear) }
    }
}
