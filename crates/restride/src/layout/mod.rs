//! Where the elements of an array live.

mod axes;
#[cfg(feature = "ndarray")]
mod from_ndarray;
mod view;

use smallvec::SmallVec;

use axes::permutation;
pub use axes::{AxisIndex, innermost_axes};
pub(crate) use view::Place;
pub use view::{View, ViewMut};

use crate::error::{Result, Tuple, error};

pub(crate) const MAX_AXES: usize = 64;

/// One value per axis, on the stack for the usual ranks.
pub(crate) type PerAxis<T> = SmallVec<[T; 6]>;

/// Which end of a shape varies fastest in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum Order {
    /// The last axis is fastest.
    #[default]
    C,
    /// The first axis is fastest, as in Fortran.
    F,
}

impl std::str::FromStr for Order {
    type Err = crate::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "C" | "c" => Ok(Self::C),
            "F" | "f" => Ok(Self::F),
            _ => Err(error!(Value, "the order must be C or F, not {text:?}")),
        }
    }
}

/// A shape, and the place of each of its elements in a flat buffer.
///
/// The buffer starts at the lowest address, also when a stride is negative.
///
/// ```
/// use restride::{Layout, Order};
/// let padded = Layout::strided(&[3, 5], &[8, 1])?;
/// assert_eq!(padded.buffer_len(), 21);
/// assert_eq!(Layout::contiguous(&[3, 5], Order::F)?.stride(1), Some(3));
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Layout {
    // The constructors ensure that the product of the non-zero extents, and the buffer's length, fit in `isize`.
    shape: PerAxis<usize>,
    strides: PerAxis<isize>,
}

impl Layout {
    /// A layout without gaps.
    pub fn contiguous(shape: &[usize], order: Order) -> Result<Self> {
        check_size(shape, 1)?;
        let mut strides = PerAxis::from_elem(0, shape.len());
        let mut running = 1;
        for level in 0..shape.len() {
            let axis = if order == Order::F { level } else { shape.len() - 1 - level };
            strides[axis] = running;
            running *= shape[axis].max(1) as isize;
        }
        Ok(Self { shape: PerAxis::from_slice(shape), strides })
    }

    /// A layout with the given strides, in elements. They may be negative, and in a source also zero or overlapping.
    pub fn strided(shape: &[usize], strides: &[isize]) -> Result<Self> {
        Self::in_bytes(shape, strides, 1)
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The distance in elements between neighbours along `axis`, or `None` if there is no such axis or distance.
    pub fn stride(&self, axis: usize) -> Option<isize> {
        self.strides.get(axis).copied()
    }

    /// How many elements a buffer needs, gaps included.
    pub fn buffer_len(&self) -> usize {
        self.span(1)
    }

    /// The same memory with its axes renumbered: axis `i` of the result is axis `axes[i]` of `self`.
    pub fn permuted(&self, axes: &[impl AxisIndex]) -> Result<Self> {
        let axes = permutation(axes, &self.shape)?;
        Ok(Self {
            shape: axes.iter().map(|&axis| self.shape[axis]).collect(),
            strides: axes.iter().map(|&axis| self.strides[axis]).collect(),
        })
    }

    /// A layout whose strides count bytes, as the layout inside a view does.
    pub(crate) fn in_bytes(shape: &[usize], strides: &[isize], item_size: usize) -> Result<Self> {
        check_size(shape, item_size)?;
        if shape.len() != strides.len() {
            return Err(error!(Value, "shape {} needs {} strides, not {}", Tuple(shape), shape.len(), Tuple(strides)));
        }
        let span = shape.iter().zip(strides).try_fold(item_size, |span, (extent, stride)| {
            span.checked_add(stride.unsigned_abs().checked_mul(extent.saturating_sub(1))?)
        });
        if span.is_none_or(|span| span > isize::MAX as usize) {
            return Err(error!(
                Value,
                "shape {} with strides {} overflows the address space",
                Tuple(shape),
                Tuple(strides)
            ));
        }
        Ok(Self { shape: PerAxis::from_slice(shape), strides: PerAxis::from_slice(strides) })
    }

    /// The same layout with strides that count bytes.
    pub(crate) fn to_bytes(&self, item_size: usize) -> Result<Self> {
        // A stride that saturates is either unused or refused by `in_bytes`.
        let scale = isize::try_from(item_size).unwrap_or(isize::MAX);
        let strides: PerAxis<isize> = self.strides.iter().map(|stride| stride.saturating_mul(scale)).collect();
        Self::in_bytes(&self.shape, &strides, item_size)
    }

    pub(crate) fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The distance from the start of the lowest element to the end of the highest.
    pub(crate) fn span(&self, item_size: usize) -> usize {
        if self.is_empty() {
            return 0;
        }
        item_size + self.long_axes().map(|(extent, stride)| (extent - 1) * stride.unsigned_abs()).sum::<usize>()
    }

    /// Where the element at index zero lies in the buffer.
    pub(crate) fn origin(&self) -> usize {
        if self.is_empty() {
            return 0;
        }
        self.long_axes().map(|(extent, stride)| (extent - 1) * stride.min(0).unsigned_abs()).sum()
    }

    /// Refuses a destination unless each stride steps over everything that the smaller ones reach.
    pub(crate) fn check_no_overlap(&self, item_size: usize) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let mut axes: PerAxis<_> = self.long_axes().map(|(extent, stride)| (stride.unsigned_abs(), extent)).collect();
        axes.sort_unstable();
        let mut reach = item_size;
        for (stride, extent) in axes {
            if stride < reach {
                let (shape, strides) = (Tuple(&self.shape), Tuple(&self.strides));
                return Err(error!(
                    Value,
                    "the destination's elements may overlap: shape {shape}, byte strides {strides}, element size {item_size}"
                ));
            }
            reach += stride * (extent - 1);
        }
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    fn long_axes(&self) -> impl Iterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied()).filter(|&(extent, _)| extent > 1)
    }
}

pub(crate) fn check_size(shape: &[usize], item_size: usize) -> Result<()> {
    axes::check_rank(shape.len())?;
    let size = shape.iter().try_fold(item_size.max(1), |size, &extent| size.checked_mul(extent.max(1)));
    if size.is_none_or(|size| size > isize::MAX as usize) {
        return Err(error!(Value, "the size of an array of shape {} overflows the address space", Tuple(shape)));
    }
    Ok(())
}
