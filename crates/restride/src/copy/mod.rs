//! The copy engine.
//!
//! [`problem`] reduces a copy to a nest over bytes, and [`tuning`] decides how to carry it out. A [`schedule`] cuts it
//! into [`blocks`] and gives each shape of block a [`tile`] kernel, which [`pipeline`] runs. For large arrays the kernel
//! does [`errands`] on the way: it [`prefetch`]es coming blocks, and streams out staged [`slices`], joined at their
//! [`seams`]. Many large transposes take a shortcut instead: [`lines`], [`shuttle`] or [`skewed`].
//!
//! A copy with split axes or a [conversion](mod@convert) is a [`transfer`]. It falls into [`parts`], each of which is such a nest
//! or else a [`relay`].

mod blocks;
pub(crate) mod convert;
mod errands;
mod inplace;
mod lines;
mod method;
mod parts;
mod pipeline;
mod plan;
pub(crate) mod planned;
mod prefetch;
pub(crate) mod problem;
#[cfg(test)]
pub(crate) mod random_cases;
mod regions;
mod relay;
mod schedule;
mod seams;
mod segment;
mod shuttle;
mod skewed;
mod slices;
pub(crate) mod source;
#[cfg(test)]
mod tests;
mod tile;
mod transfer;
mod tuning;

use std::cell::Cell;
use std::ops::Range;

pub use convert::{Conversion, Scale};
#[cfg(feature = "ndarray")]
pub use inplace::permute_inplace;
pub use plan::CopyPlan;
#[cfg(feature = "product")]
pub(crate) use regions::convert_region;
pub(crate) use regions::{Cold, clear_region, copy_region};
pub use source::{Extents, Target};
#[cfg(feature = "fft")]
pub(crate) use tile::transposed;

use crate::dtype::{Element, Encoding, Numeric};
use crate::error::{Result, error};
use crate::layout::{Layout, Place, View, ViewMut};
use crate::recent::Recent;
use convert::Factor;
use transfer::{Elements, Problem, Transfer};

thread_local!(static TRANSFERS: Cell<Recent<Problem, Transfer>> = Cell::default());

/// Copies each element of `src` to the same index of `dst`, whatever their layouts.
///
/// The shapes must be equal; [`View::broadcast`] can make them so. The padding of blocks and vectors in `dst` gets zeros,
/// and other gaps keep their contents. Each thread remembers its latest plans, so a repeated copy is planned once.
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

/// Copies as [`copy`] does, and in the same pass casts, scales and conjugates each element.
///
/// Casts give NumPy's results. A real number beyond an integer type's range saturates, and NaN gives 0.
///
/// ```
/// use restride::{Conversion, Layout, View, ViewMut};
/// let (pixels, mut planes) = ([0u8, 1, 2, 4, 5, 6], [0f32; 6]);
/// let src = View::new(&pixels, &Layout::new(&[2, 3], "c,c")?)?;
/// let dst = ViewMut::new(&mut planes, &Layout::new(&[2, 3], "f,f")?)?;
/// restride::convert(src, dst, Conversion::new().scale(0.5))?;
/// assert_eq!(planes, [0.0, 2.0, 0.5, 2.5, 1.0, 3.0]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn convert<'s, 'd, S: Numeric, D: Numeric>(
    src: impl Into<View<'s, S>>,
    dst: impl Into<ViewMut<'d, D>>,
    conversion: Conversion,
) -> Result<()> {
    let (src, dst) = (src.into().place, dst.into().place);
    // SAFETY: as in `copy`, and a conversion writes only valid values.
    unsafe { convert_places((&src, src.encoding::<S>()?), (&dst, dst.encoding::<D>()?), conversion) }
}

/// # Safety
/// As for [`copy_places`], with elements of the given encodings.
pub(crate) unsafe fn convert_places(
    (src, from): (&Place, Encoding),
    (dst, to): (&Place, Encoding),
    conversion: Conversion,
) -> Result<()> {
    let (recipe, factor) = conversion.prepare(from, to)?;
    // SAFETY: the caller's promise.
    unsafe {
        match recipe.is_a_move() {
            true => copy_places(src, dst),
            false => transfer(src, dst, Elements::Converted(recipe), &factor),
        }
    }
}

/// # Safety
/// The elements of `src` are readable. Those of `dst` are writable, and overlap neither each other nor `src`. The same
/// goes for their padding. Unless `src` is plain, the gaps between its elements are readable too.
pub(crate) unsafe fn copy_places(src: &Place, dst: &Place) -> Result<()> {
    check_item_sizes(src.item_size, dst.item_size)?;
    if !src.geometry.is_plain() || !dst.geometry.is_plain() {
        // SAFETY: the caller's promise.
        return unsafe { transfer(src, dst, Elements::Moved(dst.item_size), &Factor::default()) };
    }
    let nest = problem::copy_nest(&src.geometry, &dst.geometry, dst.item_size)?;
    // SAFETY: the nest visits the bytes of those elements.
    unsafe { planned::run_nest(&nest, src.origin, dst.origin) };
    Ok(())
}

/// Copies the indices in `ranges`, none of which is empty, and clears the padding of axes whose end they reach.
///
/// # Safety
/// As for [`copy_places`], for those indices and that padding. The element sizes are equal.
pub(crate) unsafe fn copy_ranges(src: &Place, dst: &Place, ranges: &[Range<usize>]) -> Result<()> {
    let problem =
        Problem { sides: [dst.geometry.clone(), src.geometry.clone()], elements: Elements::Moved(dst.item_size) };
    let transfer = Transfer::tuned(&problem, Some(ranges), &|tuning| tuning)?;
    // SAFETY: the caller's promise.
    unsafe { transfer.run([dst.buffers(), src.buffers()], &Factor::default()) };
    Ok(())
}

/// # Safety
/// As for [`copy_places`], with such elements.
unsafe fn transfer(src: &Place, dst: &Place, elements: Elements, factor: &Factor) -> Result<()> {
    let problem = Problem { sides: [dst.geometry.clone(), src.geometry.clone()], elements };
    let transfer = Recent::get_or_make(&TRANSFERS, &problem, Transfer::new)?;
    // SAFETY: the caller's promise.
    unsafe { transfer.run([dst.buffers(), src.buffers()], factor) };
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
pub(crate) unsafe fn collect<T>(src: &Place, order: crate::Order, per_item: usize) -> Result<Vec<T>> {
    let geometry = crate::layout::Geometry::contiguous(src.geometry.shape(), order, src.item_size)?;
    let len = geometry.shape().iter().product::<usize>() * per_item;
    let mut data = crate::memory::reserve::<T>(len)?;
    // SAFETY: the new vector has room for the layout, which has no gaps, so the copy initialises all of it.
    unsafe {
        copy_places(src, &Place::new(data.as_mut_ptr().cast(), src.item_size, geometry))?;
        data.set_len(len);
    }
    Ok(data)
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
pub fn permute<T: Element, D: ndarray::Dimension>(
    array: &ndarray::ArrayRef<T, D>,
    axes: &[impl crate::AxisIndex],
) -> Result<ndarray::Array<T, D>> {
    let src = View::from(array).permuted(axes)?;
    let mut shape = array.raw_dim();
    shape.slice_mut().copy_from_slice(src.shape());
    // SAFETY: the view's elements are readable values of `T`.
    let data = unsafe { collect(&src.place, crate::Order::C, 1) }?;
    ndarray::Array::from_shape_vec(shape, data).map_err(|cause| error!(Value, "{cause}"))
}

/// New buffers that hold `array` in `layout`, which has its shape. Their padding and gaps are zeros.
///
/// To fill existing buffers instead, pass [`ViewMut::from_buffers`] to [`copy`].
///
/// ```
/// use restride::{Layout, View};
/// let points = View::new(&[1, 2, 3, 4, 5, 6], &Layout::new(&[2, 3], "c,c")?)?;
/// assert_eq!(restride::pack(&points, &Layout::new(&[2, 3], "c,sep")?)?, [[1, 4], [2, 5], [3, 6]]);
/// assert_eq!(restride::pack(&points, &Layout::new(&[2, 3], "c,vec")?)?, [[1, 2, 3, 0, 4, 5, 6, 0]]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn pack<'a, T: Element>(array: impl Into<View<'a, T>>, layout: &Layout) -> Result<Vec<Vec<T>>> {
    let (src, geometry) = (array.into(), layout.in_bytes(size_of::<T>())?);
    problem::check_shapes(&src.place.geometry, &geometry, size_of::<T>())?;
    geometry.check_no_overlap(size_of::<T>())?;
    let buffers = (0..layout.buffer_count()).map(|_| crate::memory::zeroed(layout.buffer_len()));
    let mut buffers = buffers.collect::<Result<Vec<Vec<T>>>>()?;
    copy(src, ViewMut::from_buffers(&mut buffers, layout)?)?;
    Ok(buffers)
}

/// A new array in C order, with the elements that `buffers` hold in `layout`.
///
/// To fill an existing array instead, pass [`View::from_buffers`] to [`copy`].
///
/// ```
/// let layout = restride::Layout::new(&[2, 3], "c,sep")?;
/// let points = restride::unpack(&[[1, 4], [2, 5], [3, 6]], &layout)?;
/// assert_eq!(points, ndarray::array![[1, 2, 3], [4, 5, 6]].into_dyn());
/// # Ok::<(), restride::Error>(())
/// ```
#[cfg(feature = "ndarray")]
pub fn unpack<T: Element>(buffers: &[impl AsRef<[T]>], layout: &Layout) -> Result<ndarray::ArrayD<T>> {
    let src = View::from_buffers(buffers, layout)?;
    // SAFETY: the view's elements are readable values of `T`.
    let data = unsafe { collect(&src.place, crate::Order::C, 1) }?;
    ndarray::Array::from_shape_vec(layout.shape(), data).map_err(|cause| error!(Value, "{cause}"))
}
