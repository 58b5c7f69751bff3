//! Cuts a block into slices, which pass through the buffer one at a time.
//!
//! In the buffer, a slice is put in the destination's order before it is written out. The buffer must stay in
//! the first-level cache: a store that misses holds up every streaming store behind it.

use std::ops::Range;

use super::segment::Segment;
use super::strategy::STEP_BYTES;
use crate::copy::problem::CopyNest;
use crate::isa::{LANE, LINE};
use crate::machine::padded_pitch;
use crate::nest::{DST, Loop, Nest, SRC};

// The operands of a nest from the buffer to the destination, after `DST`.
const BUFFER: usize = 1;
const RUN: usize = 2;

/// A box within a block.
pub(in crate::copy) struct Slice {
    /// Where its source starts within the block.
    pub src: isize,
    /// How to write it out of the buffer. Empty if it is not buffered.
    pub segments: Vec<Segment>,
}

/// The slices of one shape of block.
pub(in crate::copy) struct Slicing {
    /// The copy of any slice from the source to the buffer, or to the destination if it is not buffered.
    pub fill: CopyNest,
    pub slices: Vec<Slice>,
    /// The bytes of buffer that a slice takes: whole lines.
    pub buffer_bytes: usize,
}

impl Slicing {
    /// The whole block, straight to the destination.
    pub fn unbuffered(block: &CopyNest) -> Self {
        Self { fill: block.clone(), slices: vec![Slice { src: 0, segments: Vec::new() }], buffer_bytes: 0 }
    }

    /// Slices of about `bytes`, or `None` if their runs in the destination would be shorter than a line.
    pub fn buffered(block: &CopyNest, bytes: usize) -> Option<Self> {
        let extents = slice_extents(block, bytes);
        let inside_block_run = block.dense_in(DST).0.len();
        let mut fill = Vec::new();
        let mut write_out = Vec::new();
        let (mut buffer_stride, mut run_stride, mut dense) = (1, 1, true);
        for (index, (each, &extent)) in block.loops.iter().zip(&extents).enumerate() {
            if dense && each.strides[DST] != buffer_stride as isize {
                (buffer_stride, dense) = (padded_pitch(buffer_stride), false);
            }
            let opens_runs = index >= inside_block_run;
            fill.push(Loop { extent, strides: [buffer_stride as isize, each.strides[SRC]] });
            write_out.push(Loop {
                extent,
                strides: [each.strides[DST], buffer_stride as isize, if opens_runs { run_stride } else { 0 }],
            });
            buffer_stride *= extent;
            run_stride *= if opens_runs { each.extent as isize } else { 1 };
        }

        // Every slice fills the buffer with a box of the same size, and writes out only the part that is its own.
        let counts: Vec<usize> =
            block.loops.iter().zip(&extents).map(|(each, &extent)| each.extent.div_ceil(extent)).collect();
        let slice = |mut number: usize| {
            let (mut src, mut start, mut own) = (0, [0; 3], write_out.clone());
            for ((each, own), &count) in block.loops.iter().zip(&mut own).zip(&counts) {
                let [first, end] = [0, 1].map(|next| (number % count + next) * each.extent / count);
                let filled_from = first.min(each.extent - own.extent);
                src += filled_from as isize * each.strides[SRC];
                start[DST] += first as isize * own.strides[DST];
                start[RUN] += first as isize * own.strides[RUN];
                start[BUFFER] += (first - filled_from) as isize * own.strides[BUFFER];
                own.extent = end - first;
                number /= count;
            }
            Some(Slice { src, segments: segments(Nest { start, ..Nest::reduced(own) })? })
        };
        let slices = (0..counts.iter().product()).map(slice).collect::<Option<_>>()?;
        Some(Self { fill: Nest::reduced(fill), slices, buffer_bytes: buffer_stride.next_multiple_of(LINE) })
    }
}

/// A lane of the source, and as much of the destination's order as makes up `bytes`.
fn slice_extents(block: &CopyNest, bytes: usize) -> Vec<usize> {
    let mut extents = vec![1; block.loops.len()];
    let cut = |whole: usize, needed: usize| {
        let even = whole.div_ceil(whole.div_ceil(needed));
        if needed <= LANE { needed } else { even.next_multiple_of(LANE) }
    };
    let size = block.contiguous_run().0;
    // The padded transpose takes eight elements of a row.
    let row = if size < LANE / 2 && !size.is_power_of_two() { 8 * size } else { LANE };
    block.widen(&mut extents, &block.order_in(SRC), row, cut);
    for (index, each) in block.loops.iter().enumerate() {
        let others = extents.iter().product::<usize>() / extents[index];
        let needed = (bytes.min(block.len()) / others).max(1);
        extents[index] =
            extents[index].max(if each.extent <= needed + needed / 2 { each.extent } else { cut(each.extent, needed) });
        if extents[index] < each.extent {
            break;
        }
    }
    extents
}

/// The runs of a nest from the buffer to the destination, in parts about as long as a kernel's step.
pub(in crate::copy) fn segments(mut runs: Nest<3>) -> Option<Vec<Segment>> {
    let run_bytes = runs.loops.first().filter(|run| run.strides == [1, 1, 0] && run.extent >= LINE)?.extent;
    runs.loops.remove(0);
    let segments = runs.offsets().flat_map(|at| {
        step_ranges(run_bytes).map(move |part| Segment {
            dst: at[DST] + part.start as isize,
            buffer: (at[BUFFER] as usize + part.start) as u32,
            len: part.len() as u32,
            run: at[RUN] as u32,
            starts_run: part.start == 0,
            ends_run: part.end == run_bytes,
        })
    });
    Some(segments.collect())
}

/// Cuts a run of `len` bytes into parts of about a step, at multiples of a line.
pub(in crate::copy) fn step_ranges(len: usize) -> impl Iterator<Item = Range<usize>> {
    let parts = (len / STEP_BYTES).max(1);
    let boundary = move |part: usize| if part == parts { len } else { part * len / parts / LINE * LINE };
    (0..parts).map(move |part| boundary(part)..boundary(part + 1))
}
