//! The copy engine.
//!
//! [`problem`] reduces a copy to a nest over bytes, and [`tuning`] decides how to carry it out. A [`schedule`] cuts it
//! into [`blocks`] and gives each shape of block a [`tile`] kernel, which [`pipeline`] runs. For large arrays the kernel
//! does [`errands`] on the way: it [`prefetch`]es coming blocks, and streams out staged [`slices`], joined at their
//! [`seams`]. Aligned transposes take the shortcut in [`lines`].

mod blocks;
mod errands;
mod isa;
mod lines;
mod method;
mod pipeline;
mod plan;
mod prefetch;
pub(crate) mod problem;
#[cfg(test)]
pub(crate) mod random_cases;
mod schedule;
mod seams;
mod segment;
mod slices;
#[cfg(test)]
mod tests;
mod tile;
mod tuning;

pub use plan::CopyPlan;

use crate::error::{Result, error};
use crate::layout::{Layout, Order, Place, View, ViewMut};

/// Copies each element of `src` to the same index of `dst`, whatever their layouts.
///
/// The shapes must be equal. Each thread remembers its latest plans, so a repeated copy is planned once.
///
/// ```
/// use restride::{Layout, Order, View, ViewMut};
/// let (matrix, mut turned) = ([1, 2, 3, 4, 5, 6], [0; 6]);
/// let src = View::new(&matrix, &Layout::contiguous(&[2, 3], Order::C)?)?;
/// let dst = ViewMut::new(&mut turned, &Layout::contiguous(&[3, 2], Order::C)?)?;
/// restride::copy(src.permuted(&[1, 0])?, dst)?;
/// assert_eq!(turned, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn copy<'s, 'd, T: 's + 'd>(src: impl Into<View<'s, T>>, dst: impl Into<ViewMut<'d, T>>) -> Result<()> {
    // SAFETY: the views' constructors checked bounds and overlap, and their borrows keep the two apart.
    unsafe { copy_places(&src.into().place, &dst.into().place) }
}

/// # Safety
/// The elements of `src` are readable. Those of `dst` are writable, and overlap neither each other nor `src`.
pub(crate) unsafe fn copy_places(src: &Place, dst: &Place) -> Result<()> {
    check_item_sizes(src.item_size, dst.item_size)?;
    let nest = problem::copy_nest(&src.layout, &dst.layout, dst.item_size)?;
    // SAFETY: the nest visits the bytes of those elements.
    unsafe { plan::run_nest(&nest, src.origin, dst.origin) };
    Ok(())
}

pub(crate) fn check_item_sizes(src: usize, dst: usize) -> Result<()> {
    if src != dst {
        return Err(error!(Type, "cannot copy elements of {src} bytes into elements of {dst}"));
    }
    Ok(())
}

/// The elements of `src` in a new vector, without gaps and in the given order, each as `per_item` values of `T`.
///
/// # Safety
/// The elements of `src` are readable, and each is `per_item` valid values of `T`.
pub(crate) unsafe fn collect<T>(src: &Place, order: Order, per_item: usize) -> Result<Vec<T>> {
    let layout = Layout::contiguous(src.layout.shape(), order)?;
    let in_bytes = layout.to_bytes(src.item_size)?;
    let len = layout.buffer_len() * per_item;
    let mut data = crate::memory::reserve::<T>(len)?;
    // SAFETY: the new vector has room for the layout, which has no gaps, so the copy initialises all of it.
    unsafe {
        copy_places(src, &Place { origin: data.as_mut_ptr().cast(), item_size: src.item_size, layout: in_bytes })?;
        data.set_len(len);
    }
    Ok(data)
}

/// The bytes of an array, without gaps and in the given order.
pub(crate) fn to_bytes(src: &View<'_, crate::Untyped>, order: Order) -> Result<Vec<u8>> {
    // SAFETY: a view's elements are readable, and any bytes are valid.
    unsafe { collect(&src.place, order, src.place.item_size) }
}

/// A new array in C order whose axis `i` is axis `axes[i]` of `array`, as in `numpy.transpose`.
///
/// To fill an existing array instead, pass a [permuted](View::permuted) view to [`copy`].
///
/// ```
/// let matrix = ndarray::array![[1, 2, 3], [4, 5, 6]];
/// let turned = restride::permute(&matrix, &[1, 0])?;
/// assert_eq!(turned.as_slice(), Some(&[1, 4, 2, 5, 3, 6][..]));
/// # Ok::<(), restride::Error>(())
/// ```
#[cfg(feature = "ndarray")]
pub fn permute<T: crate::Element, D: ndarray::Dimension>(
    array: &ndarray::ArrayRef<T, D>,
    axes: &[impl crate::AxisIndex],
) -> Result<ndarray::Array<T, D>> {
    let src = View::from(array).permuted(axes)?;
    let mut shape = array.raw_dim();
    shape.slice_mut().copy_from_slice(src.shape());
    // SAFETY: the view's elements are readable values of `T`.
    let data = unsafe { collect(&src.place, Order::C, 1) }?;
    ndarray::Array::from_shape_vec(shape, data).map_err(|cause| error!(Value, "{cause}"))
}
