//! `permute` and `copyto`.

use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::{Order, Untyped, View, device};

use crate::arguments::Axes;
use crate::array::Array;
use crate::device::DeviceArray;
use crate::errors::OrRaise;
use crate::operand::Operand;

/// Smaller copies take less time than getting the interpreter back might.
const DETACHED_BYTES: usize = 64 << 10;

/// Move the data of `a` so that axis `i` of the result is axis `axes[i]` of `a`.
///
/// `axes` reads as in `numpy.transpose`, and `None` reverses the axes. The result is a new array in `order`, "C" or
/// "F", where `a` lives. If `out` is given it is filled and returned instead, whatever its strides; it may overlap `a`.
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
    let (py, order) = (a.py(), order.parse().or_raise()?);
    let src = Operand::source(a)?;
    let axes = axes.unwrap_or_else(|| {
        Axes::reversed(match &src {
            Operand::Host(array) => array.ndim(),
            Operand::Device(array) => array.get().array.shape().len(),
        })
    });
    match (out, src) {
        (Some(out), src) => assign(Operand::destination(&out, "out")?, "out", src, Some(&axes)).map(|()| out),
        (None, Operand::Host(src)) => {
            let src = Array::new(src)?;
            Ok(copied(&src, view_of(&src, Some(&axes))?, order)?.object.into_any())
        }
        (None, Operand::Device(src)) => {
            let DeviceArray { array, dtype, .. } = src.get();
            let fresh = py.detach(|| array.permuted(&axes.0)?.to_contiguous(order)).or_raise()?;
            Ok(DeviceArray::new(fresh, dtype.bind(py), true)?.into_any())
        }
    }
}

/// Copy `src` into `dst`, whatever their strides. They have the same shape, dtype and device, and may overlap.
///
/// >>> dst = numpy.zeros((2, 2), int, order="F")
/// >>> restride.copyto(dst, [[1, 2], [3, 4]])
/// >>> dst.ravel(order="K")
/// array([1, 3, 2, 4])
#[pyfunction]
pub fn copyto(dst: &Bound<'_, PyAny>, src: &Bound<'_, PyAny>) -> PyResult<()> {
    assign(Operand::destination(dst, "dst")?, "dst", Operand::source(src)?, None)
}

/// Copies `src`, permuted by any `axes`, into the argument called `name`.
fn assign(dst: Operand<'_>, name: &str, src: Operand<'_>, axes: Option<&Axes>) -> PyResult<()> {
    match (dst, src) {
        (Operand::Host(dst), Operand::Host(src)) => {
            let (dst, src) = (Array::new(dst)?, Array::new(src)?);
            check_destination(name, dst.is_writable(), &dst.dtype, &src.dtype)?;
            // SAFETY: it is writable.
            unsafe { assign_on_host(&dst, &src, axes) }
        }
        (Operand::Device(dst), Operand::Device(src)) => {
            let (py, dst, src) = (dst.py(), dst.get(), src.get());
            check_destination(name, dst.writable, dst.dtype.bind(py), src.dtype.bind(py))?;
            let src = axes.map_or_else(|| Ok(src.array.clone()), |axes| src.array.permuted(&axes.0)).or_raise()?;
            py.detach(|| device::copy(&src, &dst.array)).or_raise()
        }
        (dst, src) => Err(src.elsewhere_than(&dst)),
    }
}

fn check_destination(
    name: &str,
    writable: bool,
    dtype: &Bound<'_, PyArrayDescr>,
    src_dtype: &Bound<'_, PyArrayDescr>,
) -> PyResult<()> {
    if !writable {
        return Err(PyValueError::new_err(format!("{name} is read-only")));
    }
    if !dtype.is_equiv_to(src_dtype) {
        return Err(PyTypeError::new_err(format!(
            "cannot copy elements of dtype {src_dtype} into an array of dtype {dtype}"
        )));
    }
    Ok(())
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

/// # Safety
/// `dst` is writable.
unsafe fn assign_on_host(dst: &Array<'_>, src: &Array<'_>, axes: Option<&Axes>) -> PyResult<()> {
    let view = view_of(src, axes)?;
    // A copy between different shapes is refused before it touches anything, so it needs no care here.
    let shapes_match = view.shape() == dst.object.shape();
    let separate;
    let (src, view, axes) = if shapes_match && dst.may_overlap(src) {
        separate = copied(src, view, Order::C)?;
        (&separate, separate.view()?, None)
    } else {
        (src, view, axes)
    };
    if shapes_match && has_holes(&dst.dtype)? {
        return assign_fields(dst, src, axes);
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
    if dtype.kind() != b'V' || !dtype.has_fields() {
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
