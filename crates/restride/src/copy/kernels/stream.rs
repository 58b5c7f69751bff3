//! Streams contiguous runs straight from the source, a lane at a time and in the destination's order.
//!
//! The lanes of a line meet in the CPU's write-combining buffer, so only the ends of a block's runs are partial lines.

use super::kernel::{BlockKernel, BlockProblem, MicroKernel, in_steps};
use crate::copy::pipeline::segment::stream_lanes;
use crate::copy::pipeline::slices::step_ranges;
use crate::copy::pipeline::strategy::STEP_BYTES;
use crate::copy::problem::CopyNest;
use crate::isa::{Isa, LANE, LINE};
use crate::nest::{DST, SRC};
use crate::nest::{Loop, Nest};

/// Whether the nest is made of whole lanes of a destination that starts on a lane, and is best copied run by run.
pub(in crate::copy) fn suits(nest: &CopyNest) -> bool {
    let (size, loops) = nest.contiguous_run();
    size >= LINE && size.is_multiple_of(LANE) && loops.iter().all(|each| each.strides[DST] % LANE as isize == 0)
}

pub(super) fn build<I: Isa>(
    isa: I,
    BlockProblem { nest, may_stream, .. }: &BlockProblem,
) -> Option<Box<dyn BlockKernel>> {
    let (size, loops) = nest.contiguous_run();
    if !may_stream || !size.is_multiple_of(LANE) {
        return None;
    }
    let inner = loops.first().copied().unwrap_or(Loop { extent: 1, strides: [0; 2] });
    let outer = Nest { start: nest.start, ..Nest::ordered(loops.iter().skip(1).copied()) };
    let per_step = (STEP_BYTES / size).max(1);
    let mut steps = Vec::new();
    for offsets in outer.offsets() {
        for first in (0..inner.extent).step_by(per_step) {
            steps.extend(step_ranges(size).map(|part| {
                let [dst, src] =
                    [DST, SRC].map(|side| offsets[side] + first as isize * inner.strides[side] + part.start as isize);
                Step { src, dst, count: per_step.min(inner.extent - first) as u32, len: part.len() as u32 }
            }));
        }
    }
    Some(in_steps(isa, Stream { strides: inner.strides }, steps))
}

/// `count` elements of `len` bytes.
struct Step {
    src: isize,
    dst: isize,
    count: u32,
    len: u32,
}

struct Stream {
    strides: [isize; 2],
}

impl<I: Isa> MicroKernel<I> for Stream {
    type Step = Step;

    #[inline(always)]
    unsafe fn run_step(&self, src: *const u8, dst: *mut u8, step: &Step) {
        for element in 0..step.count as isize {
            // SAFETY: `build` made the step from whole lanes of the nest, which are aligned in the destination.
            unsafe {
                let (from, to) = (step.src + element * self.strides[SRC], step.dst + element * self.strides[DST]);
                stream_lanes::<I>(src.offset(from), dst.offset(to), step.len as usize);
            }
        }
    }
}
