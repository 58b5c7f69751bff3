//! Changes the spacing of small elements, as from RGB pixels to RGB0 and back, with one byte shuffle for each lane.
//!
//! Unlike the other kernels it touches the gaps between elements, so it is only for memory whose gaps are ours.

use std::array::from_fn;

use super::kernel::{BlockKernel, BlockProblem, MicroKernel, in_steps};
use crate::copy::problem::CopyNest;
use crate::isa::{Isa, LANE, NO_BYTE, Vector};
use crate::nest::Nest;
use crate::nest::{DST, SRC};

pub(in crate::copy) const NAME: &str = "respacing shuffle";

/// Whether the nest's fastest loop puts at least two elements in a lane on each side, in the same order.
pub(in crate::copy) fn suits(nest: &CopyNest) -> bool {
    let (size, loops) = nest.contiguous_run();
    let is_close = |stride: isize| (size as isize..=LANE as isize / 2).contains(&stride);
    loops.first().is_some_and(|row| row.extent >= 4 * LANE && row.strides.into_iter().all(is_close))
}

/// The kernel may read the gaps in a row of the source. It writes zeros in those of the destination, and up to a lane of
/// zeros beyond each row.
pub(super) fn build<I: Isa>(
    isa: I,
    &BlockProblem { ref nest, order, owns_gaps, .. }: &BlockProblem,
) -> Option<Box<dyn BlockKernel>> {
    if !owns_gaps || !suits(nest) {
        return None;
    }
    let (size, loops) = nest.contiguous_run();
    let (len, [dst_stride, src_stride]) = (loops[0].extent, loops[0].strides.map(|stride| stride as usize));
    let per_lane = LANE / dst_stride.max(src_stride);
    // The lanes that start at element `first`, in a window that has been moved back by `shift` bytes.
    let step = |at: [isize; 2], first: usize, pairs: usize, shift: usize| {
        let index = |byte: usize| match (byte / dst_stride, byte % dst_stride) {
            (element, within) if element < per_lane.min(len - first) && within < size => {
                (shift + element * src_stride + within) as u8
            }
            _ => NO_BYTE,
        };
        let (dst, src) = (at[DST] + (first * dst_stride) as isize, at[SRC] + (first * src_stride - shift) as isize);
        Step { dst, src, pairs, indices: [from_fn(index); 2] }
    };
    let row_bytes = (len - 1) * src_stride + size;
    let pairs = ((row_bytes - LANE) / (per_lane * src_stride) + 1).min(len / per_lane) / 2;
    let per_step = order.step_bytes() / (2 * LANE);
    let mut steps = Vec::new();
    for at in (Nest { start: nest.start, ..Nest::ordered(loops[1..].iter().copied()) }).offsets() {
        steps.extend(
            (0..pairs).step_by(per_step).map(|pair| step(at, 2 * pair * per_lane, per_step.min(pairs - pair), 0)),
        );
        let last_lanes = (2 * pairs * per_lane..len).step_by(per_lane);
        steps.extend(last_lanes.map(|first| step(at, first, 0, (first * src_stride + LANE).saturating_sub(row_bytes))));
    }
    Some(in_steps(isa, Respace { strides: [dst_stride, src_stride].map(|stride| stride * per_lane) }, steps))
}

/// Some pairs of lanes, or with none of those, a single lane.
struct Step {
    src: isize,
    dst: isize,
    pairs: usize,
    indices: [[u8; LANE]; 2],
}

struct Respace {
    /// From one lane to the next.
    strides: [usize; 2],
}

impl<I: Isa> MicroKernel<I> for Respace {
    type Step = Step;

    #[inline(always)]
    unsafe fn run_step(&self, src: *const u8, dst: *mut u8, step: &Step) {
        let ([dst_stride, src_stride], indices) = (self.strides, step.indices.as_ptr().cast());
        // SAFETY: `build` keeps each load inside its row. Lanes are stored in rising order, so each mends the zeros that
        // the one before spilled.
        unsafe {
            let (mut from, mut to, wide) = (src.offset(step.src), dst.offset(step.dst), I::Wide::load(indices));
            if step.pairs == 0 {
                I::Narrow::load(from).shuffle(I::Narrow::load(indices)).store(to);
            }
            for _ in 0..2 * step.pairs / I::Wide::LANES {
                let lanes = I::Wide::load_lanes(from, from.wrapping_add(src_stride)).shuffle(wide);
                lanes.store_lanes(to, to.wrapping_add(dst_stride));
                (from, to) =
                    (from.wrapping_add(I::Wide::LANES * src_stride), to.wrapping_add(I::Wide::LANES * dst_stride));
            }
        }
    }
}
