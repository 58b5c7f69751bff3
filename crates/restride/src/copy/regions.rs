//! Copies of regions, which may be small parts of a large job.

use std::cell::Cell;
use std::convert::Infallible;

#[cfg(feature = "product")]
use super::convert::Recipe;
use super::planned::{Planned, run_nest};
use super::problem::CopyNest;
use super::tuning::{CACHED_BYTES, Tuning};
use crate::layout::Region;
use crate::recent::Recent;

/// Less than this gains nothing from prefetching or streaming.
const LEAST_COLD_BYTES: usize = 16 << 10;

thread_local!(static PLANS: Cell<Recent<(CopyNest, Cold), Planned>> = Cell::default());

/// Which sides of a copy lie in arrays too large for the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct Cold {
    pub src: bool,
    pub dst: bool,
}

impl Cold {
    /// For parts of a copy of `bytes` in all.
    pub fn for_job(bytes: usize) -> Self {
        Self { src: bytes > CACHED_BYTES, dst: bytes > CACHED_BYTES }
    }

    /// For a copy from the same source to a buffer in the cache.
    pub fn to_buffer(self) -> Self {
        Self { dst: false, ..self }
    }

    /// For a copy to the same destination from a buffer in the cache.
    pub fn out_of_buffer(self) -> Self {
        Self { src: false, ..self }
    }
}

/// # Safety
/// The elements of `src` are readable. Those of `dst` are writable, and overlap neither each other nor `src`.
pub(crate) unsafe fn copy_region(src: &Region, dst: &Region, cold: Cold) {
    let nest = CopyNest::between(src, dst);
    if cold == Cold::default() || nest.len() < LEAST_COLD_BYTES {
        // SAFETY: the caller's promise.
        return unsafe { run_nest(&nest, src.origin, dst.origin) };
    }
    let Ok(planned) = Recent::get_or_make(&PLANS, &(nest, cold), |(nest, cold)| {
        Ok::<_, Infallible>(Planned::tuned(Tuning::for_part(nest, *cold), nest.clone()))
    });
    // SAFETY: the caller's promise.
    unsafe { planned.run(src.origin, dst.origin) }
}

/// # Safety
/// As for [`copy_region`], with elements of the recipe's encodings. The recipe has no scale.
#[cfg(feature = "product")]
pub(crate) unsafe fn convert_region(src: &Region, dst: &Region, recipe: Recipe, cold: Cold) -> crate::Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        if recipe.is_a_move() {
            copy_region(src, dst, cold);
            return Ok(());
        }
        super::transfer(&src.place(), &dst.place(), super::Elements::Converted(recipe), &Default::default())
    }
}

/// # Safety
/// The elements of `dst` are writable, do not overlap, and may be all zeros.
pub(crate) unsafe fn clear_region(dst: &Region) {
    const ZEROS: [u8; 16] = [0; 16];
    let dst = if dst.item_size > ZEROS.len() { dst.clone().in_parts(1) } else { dst.clone() };
    let zeros = Region {
        origin: (&ZEROS as &'static [u8]).as_ptr().cast_mut(),
        strides: dst.strides.iter().map(|_| 0).collect(),
        ..dst.clone()
    };
    // SAFETY: the caller's promise, and every element of the source is within the constant.
    unsafe { copy_region(&zeros, &dst, Cold::default()) }
}
