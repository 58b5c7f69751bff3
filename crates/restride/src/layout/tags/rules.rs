//! From tags to strides. The rules are written once, for numbers and for the formulas in generated kernels.

use super::tag::{Level, Spacing, Tag};
use crate::layout::PerAxis;
use crate::sorting::SortAxes;

/// A size that the rules can work with.
pub(crate) trait Quantity: Clone {
    fn constant(value: isize) -> Self;
    fn times(&self, other: &Self) -> Self;
    /// How many groups of `size` cover `self`, which is not negative.
    fn groups(&self, size: usize) -> Self;
}

/// `None` is a number that has overflowed.
impl Quantity for Option<isize> {
    fn constant(value: isize) -> Self {
        Some(value)
    }

    fn times(&self, other: &Self) -> Self {
        (*self)?.checked_mul((*other)?)
    }

    fn groups(&self, size: usize) -> Self {
        Some((*self)?.unsigned_abs().div_ceil(size) as isize)
    }
}

/// Where the rules put one axis. A `sep` axis has stride 0, and a vector of 3 is one block of 4.
#[derive(Clone)]
pub(crate) struct Placed<Q> {
    pub block: usize,
    pub inner: Q,
    pub stride: Q,
}

/// Places each axis, and gives the running stride after the outermost. `vector` is the extent of the `vec` axis, if any.
pub(crate) fn arrange<Q: Quantity>(tags: &[Tag], extents: &[Q], vector: usize) -> (Vec<Placed<Q>>, Q) {
    let number = |value: usize| Q::constant(value as isize);
    let mut placed = vec![Placed { block: 1, inner: number(0), stride: number(0) }; tags.len()];
    let mut running = number(1);
    if let Some(axis) = tags.iter().position(|&tag| tag == Tag::Vector) {
        placed[axis] = Placed { block: if vector == 3 { 4 } else { 1 }, inner: number(1), stride: number(1) };
        running = number(if vector == 3 { 4 } else { vector });
    }
    for (tag, placed) in tags.iter().zip(&mut placed).rev() {
        if let Tag::Stride(stride) = *tag {
            placed.stride = Q::constant(stride);
        } else if tag.block() > 1 {
            (placed.block, placed.inner) = (tag.block(), running.clone());
            running = running.times(&number(tag.block()));
        }
    }
    for axis in nesting(tags) {
        placed[axis].stride = running.clone();
        if let Tag::Nested(_, Spacing::Stride(stride)) = tags[axis] {
            placed[axis].stride = Q::constant(stride);
            running = Q::constant(stride).times(&Q::constant(stride.signum()));
        }
        running = running.times(&extents[axis].groups(tags[axis].block()));
        if let Tag::Nested(_, Spacing::Pad(multiple)) = tags[axis] {
            running = running.groups(multiple).times(&number(multiple));
        }
    }
    (placed, running)
}

/// The axes that have a level, from the fastest to the slowest.
pub(crate) fn nesting(tags: &[Tag]) -> PerAxis<usize> {
    let level = |axis: usize| match tags[axis] {
        Tag::Nested(Level::Inside, _) => Some(-(axis as i64)),
        Tag::Nested(Level::Outside, _) => Some(axis as i64),
        Tag::Nested(Level::Numbered(number), _) => Some(number),
        _ => None,
    };
    let mut axes: PerAxis<usize> = (0..tags.len()).filter(|&axis| level(axis).is_some()).collect();
    axes.sort_axes_by_key(|&axis| level(axis));
    axes
}
