//! Permutes within an array's own memory.
//!
//! A permutation that is its own inverse, such as a square transpose, [`swaps`] pairs of tiles. Any other takes the
//! [`steps`] of a factorisation: [`chunks`] are rearranged one by one, and long runs of them go round their [`cycles`].

mod chunks;
mod cycles;
mod steps;
mod swaps;
#[cfg(test)]
mod tests;
mod workers;

use super::problem::{CopyNest, copy_nest};
use crate::error::{Result, Tuple, error};
use crate::isa::LINE;
use crate::layout::{AxisIndex, Geometry, Order, ViewMut};
use crate::threads::threads_for;
use steps::Factorisation;
use swaps::Swaps;
use workers::{Budget, Workers};

/// A smaller array is allowed as much scratch as one of this size.
const LARGE_BYTES: usize = 32 << 20;

impl<T> ViewMut<'_, T> {
    /// Moves the elements within their own memory, and returns a C-ordered view whose axis `i` is axis `axes[i]` of this
    /// one.
    ///
    /// The elements must fill their memory, with the axes in any order and none reversed. The scratch is under 2% of the
    /// array, or of 32 MiB if that is more.
    ///
    /// ```
    /// use restride::{Layout, ViewMut};
    /// let mut data = [1, 2, 3, 4, 5, 6];
    /// let turned = ViewMut::new(&mut data, &Layout::new(&[2, 3], "c,c")?)?.permute_inplace(&[1, 0])?;
    /// assert_eq!(turned.shape(), [3, 2]);
    /// assert_eq!(data, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn permute_inplace(self, axes: &[impl AxisIndex]) -> Result<Self> {
        let (before, item_size) = (&self.place.geometry, self.place.item_size);
        let packed = Geometry::contiguous(before.shape(), Order::C, item_size)?;
        let is_dense = before.is_empty()
            || item_size == 0
            || (before.is_plain() && before.origin() == 0 && before.span(item_size) == packed.span(item_size));
        if !is_dense {
            let (shape, strides) = (Tuple(before.shape()), Tuple(before.strides()));
            return Err(error!(
                Value,
                "only a contiguous array is permuted in place, not shape {shape} with byte strides {strides}"
            ));
        }
        let mut view = self.permuted(axes)?;
        let after = Geometry::contiguous(view.shape(), Order::C, item_size)?;
        if after.span(item_size) > 0 {
            let nest = copy_nest(&view.place.geometry, &after, item_size)?;
            // SAFETY: the view borrows its elements exclusively, and both sides of the nest are just those bytes.
            unsafe {
                rearrange(view.place.origin, &nest, Budget::new(nest.len().max(LARGE_BYTES), threads_for(nest.len())))
            }?;
        }
        view.place.geometry = after;
        Ok(view)
    }
}

/// Permutes an array within its own memory, and leaves it in C order with the permuted shape.
///
/// It must be contiguous; [`ViewMut::permute_inplace`] has the details.
///
/// ```
/// let mut matrix = ndarray::array![[1, 2, 3], [4, 5, 6]];
/// restride::permute_inplace(&mut matrix, &[1, 0])?;
/// assert_eq!((matrix.dim(), matrix.as_slice()), ((3, 2), Some(&[1, 4, 2, 5, 3, 6][..])));
/// # Ok::<(), restride::Error>(())
/// ```
#[cfg(feature = "ndarray")]
#[doc(alias = "permute_in_place")]
pub fn permute_inplace<T: crate::Element, D: ndarray::Dimension>(
    array: &mut ndarray::Array<T, D>,
    axes: &[impl AxisIndex],
) -> Result<()> {
    let mut shape = array.raw_dim();
    shape.slice_mut().copy_from_slice(ViewMut::from(&mut *array).permute_inplace(axes)?.shape());
    let stand_in = ndarray::Array::from_elem(D::zeros(shape.ndim()), T::zeroed());
    let (mut data, first) = std::mem::replace(array, stand_in).into_raw_vec_and_offset();
    // An array that was sliced in place owns more than its elements.
    data.drain(..first.unwrap_or(0));
    data.truncate(shape.size());
    *array = ndarray::Array::from_shape_vec(shape, data).map_err(|cause| error!(Value, "{cause}"))?;
    Ok(())
}

/// All memory is allocated before any element moves.
///
/// # Safety
/// Each side of the nest covers the bytes from `data` without gaps, and they are the caller's alone.
unsafe fn rearrange(data: *mut u8, nest: &CopyNest, budget: Budget) -> Result<()> {
    if nest.contiguous_run().1.is_empty() {
        return Ok(());
    }
    let swaps = Swaps::new(nest, budget);
    let rounds = if swaps.is_some() { Vec::new() } else { Factorisation::for_nest(nest, budget) };
    let remainder_bytes = rounds.iter().map(Factorisation::remainder_bytes).max().unwrap_or(0);
    let needs = rounds.iter().map(Factorisation::buffer_bytes).chain(swaps.iter().map(Swaps::buffer_bytes));
    let buffer_bytes = needs.max().unwrap_or(0).next_multiple_of(LINE).max(LINE);
    let threads = budget.threads.min((budget.buffers + 2 * LINE) / buffer_bytes).max(1);
    let mut memory = crate::memory::reserve::<u8>(LINE + threads * buffer_bytes + remainder_bytes)?;
    let buffers = memory.as_mut_ptr().wrapping_add(memory.as_ptr().addr().wrapping_neg() % LINE);
    let workers = Workers { data, buffers, buffer_bytes, threads };
    // SAFETY: the caller's promise, and the memory has a buffer for each thread, followed by room for the remainder.
    unsafe {
        swaps.iter().for_each(|swaps| swaps.run(&workers));
        rounds.iter().for_each(|steps| steps.run(&workers, buffers.add(threads * buffer_bytes)));
    }
    Ok(())
}
