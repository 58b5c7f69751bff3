//! Boxes of an array, and how a shape is cut into boxes of bounded size.

use std::ops::Range;

use super::PerAxis;

/// A range of indices along each axis.
pub(crate) type Ranges = PerAxis<Range<usize>>;

/// The extents of a box.
pub(crate) fn extents(ranges: &[Range<usize>]) -> PerAxis<usize> {
    ranges.iter().map(Range::len).collect()
}

/// Equal boxes, but for those at the far ends, numbered in C order. They depend on the arguments alone, so ranks that
/// agree on those cut alike.
#[derive(Debug, Clone)]
pub(crate) struct Tiles {
    shape: PerAxis<usize>,
    tile: PerAxis<usize>,
}

impl Tiles {
    /// Each has at most `most` elements, or one, and is a range of the array in C order.
    pub fn new(shape: &[usize], most: usize) -> Self {
        Self::across(shape, most, &[], 1)
    }

    /// Each also holds runs of up to `run` elements of another memory order, which lists the slowest axis first.
    pub fn across(shape: &[usize], most: usize, other_order: &[usize], run: usize) -> Self {
        let mut tile = PerAxis::from_elem(1, shape.len());
        let mut widen = |order: &mut dyn Iterator<Item = usize>, most: usize| {
            for axis in order {
                let others = tile.iter().product::<usize>() / tile[axis];
                tile[axis] = (most / others).min(shape[axis]).max(tile[axis]);
                if tile[axis] < shape[axis] {
                    break;
                }
            }
        };
        widen(&mut other_order.iter().rev().copied(), run.min(most.isqrt()));
        widen(&mut (0..shape.len()).rev(), most);
        Self { shape: shape.into(), tile }
    }

    /// Boxes with the given extents, none of which is zero.
    #[cfg(feature = "product")]
    pub fn of(shape: PerAxis<usize>, tile: PerAxis<usize>) -> Self {
        Self { shape, tile }
    }

    pub fn count(&self) -> usize {
        self.shape.iter().zip(&self.tile).map(|(extent, &tile)| extent.div_ceil(tile)).product()
    }

    /// The elements in the largest.
    pub fn largest(&self) -> usize {
        self.tile.iter().product()
    }

    /// `number` is below [`Self::count`].
    pub fn get(&self, mut number: usize) -> Ranges {
        let mut ranges = Ranges::from_elem(0..0, self.shape.len());
        for ((range, &extent), &tile) in ranges.iter_mut().zip(&self.shape).zip(&self.tile).rev() {
            let count = extent.div_ceil(tile);
            let start = number % count * tile;
            (*range, number) = (start..extent.min(start + tile), number / count);
        }
        ranges
    }

    pub fn all(self) -> impl Iterator<Item = Ranges> {
        (0..self.count()).map(move |number| self.get(number))
    }
}
