//! Streams contiguous runs straight from the source, a lane at a time and in the destination's order.
//!
//! The lanes of a line meet in the CPU's write-combining buffer, so only the ends of a block's runs are partial lines.

use super::{Kernel, Pace, STEP_BYTES, Tile, step_ranges, tile};
use crate::copy::problem::{CopyNest, DST, SRC};
use crate::copy::segment::stream_lanes;
use crate::isa::{Isa, LANE, LINE};
use crate::nest::{Loop, Nest};

/// Whether the nest is made of whole lanes of a destination that starts on a lane, and is best copied run by run.
pub(in crate::copy) fn suits(nest: &CopyNest) -> bool {
    let (size, loops) = nest.pieces();
    size >= LINE && size.is_multiple_of(LANE) && loops.iter().all(|each| each.strides[DST] % LANE as isize == 0)
}

/// The tile must be given a destination that starts on a lane, and be followed by a fence.
pub(in crate::copy) fn build<I: Isa>(isa: I, nest: &CopyNest, _: Pace) -> Option<Box<dyn Tile>> {
    let (size, loops) = nest.pieces();
    assert!(size.is_multiple_of(LANE), "blocks cut runs at whole lanes");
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
    Some(tile(isa, Stream { strides: inner.strides }, steps))
}

/// `count` pieces of `len` bytes.
struct Step {
    src: isize,
    dst: isize,
    count: u32,
    len: u32,
}

struct Stream {
    strides: [isize; 2],
}

impl<I: Isa> Kernel<I> for Stream {
    type Step = Step;

    #[inline(always)]
    unsafe fn run_step(&self, src: *const u8, dst: *mut u8, step: &Step) {
        for piece in 0..step.count as isize {
            // SAFETY: `build` made the step from whole lanes of the nest, which are aligned in the destination.
            unsafe {
                let (from, to) = (step.src + piece * self.strides[SRC], step.dst + piece * self.strides[DST]);
                stream_lanes::<I>(src.offset(from), dst.offset(to), step.len as usize);
            }
        }
    }
}
