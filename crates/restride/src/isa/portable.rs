//! Primitives in plain Rust, for any CPU.

use std::array::from_fn;

use super::{Isa, LANE, Vector};

#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Isa for Portable {
    const NAME: &'static str = "portable";
    const IS_SIMD: bool = false;
    type Wide = [u8; LANE];
    type Narrow = [u8; LANE];
}

impl Vector for [u8; LANE] {
    const LANES: usize = 1;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the caller's promise; an array of bytes needs no alignment.
        unsafe { from.cast::<Self>().read() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: as in `load`.
        unsafe { to.cast::<Self>().write(self) }
    }

    #[inline(always)]
    unsafe fn interleave<const SIZE: usize>(self, other: Self) -> (Self, Self) {
        let mut both = [0; 2 * LANE];
        for at in (0..LANE).step_by(SIZE) {
            both[2 * at..][..SIZE].copy_from_slice(&self[at..][..SIZE]);
            both[2 * at + SIZE..][..SIZE].copy_from_slice(&other[at..][..SIZE]);
        }
        let [low, high]: [Self; 2] = bytemuck::cast(both);
        (low, high)
    }

    #[inline(always)]
    unsafe fn shuffle(self, indices: Self) -> Self {
        indices.map(|index| self.get(usize::from(index)).copied().unwrap_or(0))
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        from_fn(|at| self[at] | other[at])
    }

    #[inline(always)]
    unsafe fn select(self, set: Self, clear: Self) -> Self {
        from_fn(|at| (self[at] & set[at]) | (!self[at] & clear[at]))
    }
}
