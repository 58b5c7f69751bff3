//! The public functions that copy in one call.

#[cfg(feature = "ndarray")]
use super::places::collect;
use super::places::{convert_places, copy_places};
use super::problem;
use crate::convert::Conversion;
use crate::dtype::{Element, Numeric};
use crate::error::Result;
#[cfg(feature = "ndarray")]
use crate::error::error;
use crate::layout::{Layout, View, ViewMut};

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
