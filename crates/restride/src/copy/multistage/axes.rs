//! The axes of a multistage copy, and the nest from which its blocks are cut.

use crate::copy::problem::CopyNest;
use crate::copy::subcopies::AxisRange;
use crate::layout::AxisMap;
use crate::nest::{DST, Loop, Nest, SRC};
use crate::sorting::SortAxes;

/// What the stages and the calls know of a subcopy.
pub(super) struct Axes {
    /// The loops that may be cut, in the destination's order, and then the remainders.
    pub all: Vec<AxisRange>,
    pub free: usize,
    /// The bytes in an element: 1 if nothing is converted, as those of the real elements are then an axis.
    pub sizes: [usize; 2],
    pub pitches: [usize; 2],
    /// Whether the source's gaps may be read. Split axes come from a layout, and a view of one borrows whole buffers.
    pub src_is_borrowed_whole: bool,
}

impl Axes {
    /// The nest that the blocks are cut from, the axis of each of its loops, and the bytes in a step of its strides.
    ///
    /// It has the destination's digits. The source's strides along a remainder are only a guide, but no remainder is cut.
    pub fn outline(&self) -> (CopyNest, Vec<usize>, [isize; 2]) {
        let mut loops = Vec::new();
        for (axis, AxisRange { maps, written, .. }) in self.all.iter().enumerate() {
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
        loops.sort_axes_by_key(|(each, _)| each.strides[DST]);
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
    pub fn boxed(&self, owners: &[usize], extents: &[usize]) -> Vec<AxisRange> {
        let mut axes = self.all.clone();
        for (&axis, &extent) in owners.iter().zip(extents).filter(|&(&axis, _)| axis < self.free) {
            (axes[axis].read, axes[axis].written) = (extent, extent);
        }
        axes
    }

    /// Whether a stride leads from one buffer of a side to another.
    pub fn separates(&self, side: usize, stride: isize) -> bool {
        self.pitches[side] > 0 && stride.unsigned_abs() >= self.pitches[side]
    }
}
