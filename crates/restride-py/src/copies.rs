//! `permute` and `copyto`.

use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use restride::{Order, Untyped, View};

use crate::arguments::Axes;
use crate::array::Array;
use crate::errors::OrRaise;

/// Smaller copies take less time than getting the interpreter back might.
const DETACHED_BYTES: usize = 64 << 10;

/// Move the data of `a` so that axis `i` of the result is axis `axes[i]` of `a`.
///
/// `axes` reads as in `numpy.transpose`, and `None` reverses the axes. The result is a new array in `order`, "C" or
/// "F". If `out` is given it is filled and returned instead, whatever its strides; it may overlap `a`.
///
/// >>> restride.permute([[1, 2, 3], [4, 5, 6]]).ravel(order="K")
/// array([1, 4, 2, 5, 3, 6])
#[pyfunction]
#[pyo3(signature = (a, axes = None, *, out = None, order = "C"))]
pub fn permute<'py>(
    a: &Bound<'py, PyAny>,
    axes: Option<Axes>,
    out: Option<Bound<'py, PyAny>>,
    order: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let order = order.parse().or_raise()?;
    let dst = out.as_ref().map(|out| Array::destination(out, "out")).transpose()?;
    let src = Array::source(a)?;
    let axes = axes.unwrap_or_else(|| Axes::reversed(src.object.ndim()));
    match out.zip(dst) {
        Some((out, dst)) => assign(&dst, &src, Some(&axes)).map(|()| out),
        None => Ok(copied(&src, view_of(&src, Some(&axes))?, order)?.object.into_any()),
    }
}

/// Copy `src` into `dst`, whatever their strides. They have the same shape and dtype, and may overlap.
///
/// >>> dst = numpy.zeros((2, 2), int, order="F")
/// >>> restride.copyto(dst, [[1, 2], [3, 4]])
/// >>> dst.ravel(order="K")
/// array([1, 3, 2, 4])
#[pyfunction]
pub fn copyto(dst: &Bound<'_, PyAny>, src: &Bound<'_, PyAny>) -> PyResult<()> {
    assign(&Array::destination(dst, "dst")?, &Array::source(src)?, None)
}

#[inline]
fn view_of<'a>(array: &'a Array<'_>, axes: Option<&Axes>) -> PyResult<View<'a, Untyped>> {
    let view = array.view()?;
    match axes {
        Some(Axes(axes)) => view.permuted(axes).or_raise(),
        None => Ok(view),
    }
}

/// A new array with the elements of `view`, which is a view of `src`.
fn copied<'py>(src: &Array<'py>, view: View<'_, Untyped>, order: Order) -> PyResult<Array<'py>> {
    let fresh = Array::empty(view.shape(), &src.dtype, order)?;
    // SAFETY: a new array is writable and overlaps nothing.
    unsafe { copy(view, &fresh) }?;
    Ok(fresh)
}

/// Copies `src`, permuted by any `axes`, into a writable array.
fn assign(dst: &Array<'_>, src: &Array<'_>, axes: Option<&Axes>) -> PyResult<()> {
    let view = view_of(src, axes)?;
    if !dst.dtype.is_equiv_to(&src.dtype) {
        return Err(PyTypeError::new_err(format!(
            "cannot copy elements of dtype {} into an array of dtype {}",
            src.dtype, dst.dtype
        )));
    }
    // A copy between different shapes is refused before it touches anything, so it needs no care here.
    if view.shape() == dst.object.shape() {
        if dst.may_overlap(src) {
            return assign(dst, &copied(src, view, Order::C)?, None);
        }
        if has_holes(&dst.dtype)? {
            return assign_fields(dst, src, axes);
        }
    }
    // SAFETY: `dst` is writable, and either does not overlap `src` or is not going to be written.
    unsafe { copy(view, dst) }
}

/// The bytes between the fields of a view such as `records[["x", "z"]]` belong to other fields, and must be kept.
fn assign_fields(dst: &Array<'_>, src: &Array<'_>, axes: Option<&Axes>) -> PyResult<()> {
    // SAFETY: the view is only made to refuse overlapping elements before the first field is written.
    unsafe { dst.view_mut() }?;
    let numpy = dst.object.py().import("numpy")?;
    let [to, mut from] = [dst, src].map(|array| numpy.call_method1("asarray", (&array.object,)));
    if let Some(Axes(axes)) = axes {
        from = from?.call_method1("transpose", (axes.to_vec(),));
    }
    let (to, from) = (to?, from?);
    dst.dtype.names().into_iter().flatten().try_for_each(|name| copyto(&to.get_item(&name)?, &from.get_item(&name)?))
}

fn has_holes(dtype: &Bound<'_, PyArrayDescr>) -> PyResult<bool> {
    if !dtype.has_fields() {
        return Ok(false);
    }
    let mut covered = 0;
    for name in dtype.names().into_iter().flatten() {
        let (field, offset) = dtype.get_field(&name)?;
        if offset != covered || has_holes(&field.base())? {
            return Ok(true);
        }
        covered += field.itemsize();
    }
    Ok(covered != dtype.itemsize())
}

/// # Safety
/// As for [`Array::view_mut`].
#[inline]
unsafe fn copy(src: View<'_, Untyped>, dst: &Array<'_>) -> PyResult<()> {
    // SAFETY: the caller's promise.
    let view = unsafe { dst.view_mut() }?;
    let run = move || restride::copy(src, view);
    if dst.size() < DETACHED_BYTES { run() } else { dst.object.py().detach(run) }.or_raise()
}
