//! A strided part of an array, cheap to cut up.

use std::ops::Range;

use super::{Geometry, PerAxis, Place, check_size};
use crate::error::{Result, error};

/// A range of indices along each axis.
pub(crate) type Ranges = PerAxis<Range<usize>>;

/// The extents of a box.
pub(crate) fn extents(ranges: &[Range<usize>]) -> PerAxis<usize> {
    ranges.iter().map(Range::len).collect()
}

/// Elements with strides alone. Every region cut from it lies within it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Region {
    /// The address of the element at index zero.
    pub origin: *mut u8,
    pub item_size: usize,
    pub shape: PerAxis<usize>,
    pub strides: PerAxis<isize>,
}

// SAFETY: it only works out addresses. Whoever uses one answers for that.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    pub fn of(place: &Place) -> Result<Self> {
        let Place { origin, item_size, ref geometry, .. } = *place;
        check_size(geometry.shape(), item_size)?;
        if !geometry.is_plain() {
            return Err(error!(Value, "this call takes layouts with strides alone, not sep, padded vec or block axes"));
        }
        Ok(Self { origin, item_size, shape: geometry.shape().into(), strides: geometry.strides().into() })
    }

    /// In C order, without gaps. The size has been checked.
    pub fn dense(origin: *mut u8, item_size: usize, shape: &[usize]) -> Self {
        Self::ordered(origin, item_size, shape, 0..shape.len())
    }

    /// Without gaps, with the axes from slowest to fastest in `order`. The size has been checked.
    pub fn ordered(
        origin: *mut u8,
        item_size: usize,
        shape: &[usize],
        order: impl DoubleEndedIterator<Item = usize>,
    ) -> Self {
        let (mut strides, mut running) = (PerAxis::from_elem(0, shape.len()), item_size as isize);
        for axis in order.rev() {
            strides[axis] = running;
            running *= shape[axis].max(1) as isize;
        }
        Self { origin, item_size, shape: shape.into(), strides }
    }

    pub fn place(&self) -> Place {
        Place::new(self.origin, self.item_size, Geometry::unchecked(&self.shape, self.strides.clone()))
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The bytes in all elements.
    pub fn bytes(&self) -> usize {
        self.len() * self.item_size
    }

    /// Whether it is one range of memory, in C order.
    pub fn is_dense(&self) -> bool {
        let mut running = self.item_size as isize;
        self.shape.iter().zip(&self.strides).rev().all(|(&extent, &stride)| {
            let follows = extent == 1 || stride == running;
            running *= extent as isize;
            follows
        })
    }

    /// The axes from slowest to fastest in memory.
    pub fn memory_order(&self) -> PerAxis<usize> {
        let mut order: PerAxis<usize> = (0..self.shape.len()).collect();
        order.sort_by_key(|&axis| std::cmp::Reverse(self.strides[axis].unsigned_abs()));
        order
    }

    #[must_use]
    pub fn narrowed(mut self, axis: usize, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.shape[axis], "a cut stays within its region");
        self.origin = self.origin.wrapping_offset(self.strides[axis].wrapping_mul(range.start as isize));
        self.shape[axis] = range.len();
        self
    }

    /// A box of the last axes, with any before them whole.
    pub fn cut(&self, ranges: &[Range<usize>]) -> Self {
        let axes = self.shape.len() - ranges.len()..;
        axes.zip(ranges).fold(self.clone(), |region, (axis, range)| region.narrowed(axis, range.clone()))
    }

    /// One index of the first axis, without that axis.
    pub fn entry(&self, index: usize) -> Self {
        let mut entry = self.clone().narrowed(0, index..index + 1);
        entry.shape.remove(0);
        entry.strides.remove(0);
        entry
    }

    /// `axes` is a permutation.
    pub fn permuted(&self, axes: &[usize]) -> Self {
        let (shape, strides) = axes.iter().map(|&axis| (self.shape[axis], self.strides[axis])).unzip();
        Self { shape, strides, ..*self }
    }

    /// The same memory, with the parts of an element, each of `item_size` bytes, as one more axis.
    #[must_use]
    pub fn in_parts(mut self, item_size: usize) -> Self {
        self.shape.push(self.item_size / item_size);
        self.strides.push(item_size as isize);
        Self { item_size, ..self }
    }
}
