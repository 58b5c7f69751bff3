//! Copies that take each block through several kernels in the cache, so that memory is still crossed only once.
//!
//! That is how conversions, separate buffers, padding and blocks that do not line up are done. The [`hops`] of a block
//! lead from the source through scratch arrays to the stage, and become the [`passes`] that [`run`] carries out.

mod hops;
mod passes;
mod run;
#[cfg(test)]
mod tests;

use std::fmt::{self, Display};

use super::blocks::{Blocks, grow_block};
use super::convert::Converter;
use super::parts::{Joint, Part};
use super::problem::{CopyNest, DST, SRC};
use super::transfer::Elements;
use super::tuning::{Route, Tuning};
use crate::isa::{AnyIsa, with_isa};
use crate::layout::{AxisMap, Geometry};
use crate::nest::{Loop, Nest};
use hops::Hops;
use passes::Shape;

/// Blocks shrink until they are no larger, unless their joints alone are.
const MAX_BLOCK_BYTES: usize = 64 << 10;

pub(super) struct Relay {
    isa: AnyIsa,
    converter: Option<Converter>,
    start: [isize; 2],
    /// The bytes in a step of the offsets of `blocks`.
    units: [isize; 2],
    blocks: Blocks,
    shapes: Vec<Shape>,
    hops: Hops,
    /// How many blocks ahead to prefetch, if prefetching and streaming are to overlap with the passes.
    overlap: Option<usize>,
    pub bytes: usize,
}

/// What the hops and the passes know of a part.
struct Axes {
    /// The loops that may be cut, in the destination's order, and then the joints.
    all: Vec<Joint>,
    free: usize,
    /// The bytes in an element: 1 if nothing is converted, as those of the real elements are then an axis.
    sizes: [usize; 2],
    pitches: [usize; 2],
    /// Whether the source's gaps may be read. Split axes come from a layout, and a view of one borrows whole buffers.
    src_is_borrowed_whole: bool,
}

impl Relay {
    pub fn new(part: &Part, sides: [&Geometry; 2], elements: Elements, retune: &dyn Fn(Tuning) -> Tuning) -> Self {
        let (free, sizes) = match elements {
            Elements::Moved(size) => (part.nest(size), [1; 2]),
            Elements::Converted(_) => (part.nest(1), elements.sizes()),
        };
        let as_joint =
            |each: &Loop<2>| Joint { maps: each.strides.map(AxisMap::linear), read: each.extent, written: each.extent };
        let all = free.loops.iter().map(as_joint).chain(part.joints.iter().copied()).collect();
        let pitches = sides.map(Geometry::pitch);
        let axes = Axes { all, free: free.loops.len(), sizes, pitches, src_is_borrowed_whole: !sides[SRC].is_plain() };

        let (nest, owners, units) = axes.outline();
        let mut tuning = retune(Tuning::for_relay(&nest, sizes, pitches[SRC] > 0));
        if units[DST] != sizes[DST] as isize {
            // The blocks would miscount the runs.
            tuning.route = Route::Direct;
        }
        let extents = loop {
            let joints =
                nest.loops.iter().zip(&owners).map(|(each, &axis)| if axis < axes.free { 1 } else { each.extent });
            let extents = grow_block(&nest, joints.collect(), tuning.aims);
            let aims = &mut tuning.aims;
            let bytes = extents.iter().product::<usize>() * sizes[DST].max(sizes[SRC]);
            if bytes <= MAX_BLOCK_BYTES || aims.dst_run == 1 {
                break extents;
            }
            (aims.src_run, aims.dst_run) = (aims.src_run.div_ceil(2), aims.dst_run.div_ceil(2));
        };
        let blocks = Blocks::of(&nest, extents, tuning.aims);
        let boxes: Vec<Vec<Joint>> = blocks.shapes().map(|extents| axes.boxed(&owners, &extents)).collect();

        let converter = match elements {
            Elements::Moved(_) => None,
            Elements::Converted(recipe) => Some(Converter::new(tuning.isa, &recipe)),
        };
        let hops = Hops::new(&axes, &boxes[0], converter.is_some(), tuning.route == Route::Streamed);
        let overlap = tuning.overlap();
        let builder =
            passes::Builder { axes: &axes, hops: &hops, tuning, converter: converter.as_ref(), blocks: &blocks };
        let shapes = boxes.iter().map(|own| with_isa!(tuning.isa, |isa| builder.shape(isa, own))).collect();
        let bytes = nest.len().saturating_mul(sizes[DST].max(sizes[SRC]));
        Self { isa: tuning.isa, converter, start: free.start, units, blocks, shapes, hops, overlap, bytes }
    }
}

impl Axes {
    /// The nest that the blocks are cut from, the axis of each of its loops, and the bytes in a step of its strides.
    ///
    /// It has the destination's digits. The source's strides along a joint are only a guide, but no joint is cut.
    fn outline(&self) -> (CopyNest, Vec<usize>, [isize; 2]) {
        let mut loops = Vec::new();
        for (axis, Joint { maps, written, .. }) in self.all.iter().enumerate() {
            let [inner, outer] = maps[DST].digits(*written);
            let is_one_block = *written <= maps[SRC].block || maps[DST].block == 1;
            // A guide only orders loops, and may lie past the source's end.
            let guide = |index: usize| {
                let limit = isize::MAX / 4 / *written.max(&index).max(&1) as isize;
                let AxisMap { block, inner, stride } = maps[SRC];
                AxisMap { block, inner: inner.clamp(-limit, limit), stride: stride.clamp(-limit, limit) }.offset(index)
            };
            let guides = [1, if is_one_block { 1 } else { maps[DST].block.max(maps[SRC].block) }].map(guide);
            for ((extent, stride), guide) in
                [inner, outer].into_iter().zip(guides).filter(|((extent, _), _)| *extent > 1)
            {
                loops.push((Loop { extent, strides: [stride, guide] }, axis));
            }
        }
        loops.sort_by_key(|(each, _)| each.strides[DST]);
        let unit = |side: usize| {
            loops.iter().fold(self.sizes[side] as isize, |unit, (each, _)| num_integer::gcd(unit, each.strides[side]))
        };
        let units = [DST, SRC].map(unit);
        let in_units = |(each, _): &(Loop<2>, usize)| Loop {
            strides: [DST, SRC].map(|side| each.strides[side] / units[side]),
            ..*each
        };
        (Nest::ordered(loops.iter().map(in_units)), loops.iter().map(|&(_, axis)| axis).collect(), units)
    }

    /// The axes cut down to a block, given its extents along the outline.
    fn boxed(&self, owners: &[usize], extents: &[usize]) -> Vec<Joint> {
        let mut axes = self.all.clone();
        for (&axis, &extent) in owners.iter().zip(extents).filter(|&(&axis, _)| axis < self.free) {
            (axes[axis].read, axes[axis].written) = (extent, extent);
        }
        axes
    }

    /// Whether a stride leads from one buffer of a side to another.
    fn separates(&self, side: usize, stride: isize) -> bool {
        self.pitches[side] > 0 && stride.unsigned_abs() >= self.pitches[side]
    }
}

impl Display for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shape { names, bytes, segments, .. } = &self.shapes[0];
        let route = if segments.is_empty() { "direct" } else { "staged and streamed" };
        write!(f, "{}: {}, {route}, in blocks of {bytes} bytes", self.isa.name(), names.join(" then "))
    }
}
