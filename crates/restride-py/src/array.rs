//! NumPy arrays as operands.

use std::ops::Range;
use std::ptr::null_mut;

use numpy::npyffi::{self, NPY_ARRAY_F_CONTIGUOUS, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use restride::{Order, Untyped, View, ViewMut};

use crate::errors::OrRaise;

/// A NumPy array whose elements are plain bytes.
pub struct Array<'py> {
    pub object: Bound<'py, PyUntypedArray>,
    pub dtype: Bound<'py, PyArrayDescr>,
}

impl<'py> Array<'py> {
    /// Takes an array, a CPU tensor through DLPack, or anything else that `numpy.asarray` takes.
    pub fn source(given: &Bound<'py, PyAny>) -> PyResult<Self> {
        match Self::shared_with(given)? {
            Some(array) => Ok(array),
            None => Self::new(call_numpy("asarray", given)?.cast_into()?),
        }
    }

    /// Takes only what can be written in place. `name` is the argument's.
    pub fn destination(given: &Bound<'py, PyAny>, name: &str) -> PyResult<Self> {
        let Some(array) = Self::shared_with(given)? else {
            let kind = given.get_type().name()?;
            return Err(PyTypeError::new_err(format!(
                "{name} must be a NumPy array or a tensor with DLPack, not {kind}"
            )));
        };
        // SAFETY: the object is an array, and is kept alive.
        if unsafe { (*array.object.as_array_ptr()).fields.flags } & NPY_ARRAY_WRITEABLE == 0 {
            return Err(PyValueError::new_err(format!("{name} is read-only")));
        }
        Ok(array)
    }

    /// A new array, uninitialised.
    pub fn empty(shape: &[usize], dtype: &Bound<'py, PyArrayDescr>, order: Order) -> PyResult<Self> {
        let py = dtype.py();
        let flags = if order == Order::F { NPY_ARRAY_F_CONTIGUOUS } else { 0 };
        // SAFETY: NumPy only reads `shape`, whose extents come from a view and so fit its signed type. It steals the
        // reference to the type, and returns a new array or null with an exception set.
        let object = unsafe {
            let (class, extents) =
                (npyffi::get_type_object(py, NpyTypes::PyArray_Type), shape.as_ptr().cast_mut().cast());
            let descr = dtype.clone().into_dtype_ptr();
            let array = PY_ARRAY_API.PyArray_NewFromDescr(
                py,
                class,
                descr,
                shape.len() as _,
                extents,
                null_mut(),
                null_mut(),
                flags,
                null_mut(),
            );
            Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked::<PyUntypedArray>()
        };
        Ok(Self { dtype: object.dtype(), object })
    }

    fn shared_with(given: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        if let Ok(array) = given.cast::<PyUntypedArray>() {
            Self::new(array.clone()).map(Some)
        } else if given.hasattr(intern!(given.py(), "__dlpack__"))? {
            Self::new(call_numpy("from_dlpack", given)?.cast_into()?).map(Some)
        } else {
            Ok(None)
        }
    }

    fn new(object: Bound<'py, PyUntypedArray>) -> PyResult<Self> {
        let dtype = object.dtype();
        if dtype.has_object() {
            return Err(PyTypeError::new_err(format!(
                "elements of dtype {dtype} hold references, not values, and cannot be moved"
            )));
        }
        Ok(Self { object, dtype })
    }

    /// The bytes in all elements.
    pub fn size(&self) -> usize {
        self.object.len() * self.dtype.itemsize()
    }

    /// Whether the two might share memory, judged by their bounds.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let (own, other) = (self.bounds(), other.bounds());
        own.start < other.end && other.start < own.end
    }

    fn bounds(&self) -> Range<usize> {
        let origin = self.origin().addr();
        let mut bounds = origin..origin.saturating_add(self.dtype.itemsize());
        for (&extent, &stride) in self.object.shape().iter().zip(self.object.strides()) {
            let reach = stride.unsigned_abs().saturating_mul(extent.saturating_sub(1));
            match stride {
                ..0 => bounds.start = bounds.start.saturating_sub(reach),
                _ => bounds.end = bounds.end.saturating_add(reach),
            }
        }
        bounds
    }

    fn origin(&self) -> *mut u8 {
        // SAFETY: the object is an array, and is kept alive.
        unsafe { (*self.object.as_array_ptr()).fields.data.cast() }
    }

    pub fn view(&self) -> PyResult<View<'_, Untyped>> {
        // SAFETY: NumPy keeps the elements alive with the array. As in NumPy's own functions, it is for the Python
        // program not to write to them from another thread meanwhile.
        unsafe {
            View::from_raw_parts(self.origin(), self.dtype.itemsize(), self.object.shape(), self.object.strides())
        }
        .or_raise()
    }

    /// # Safety
    /// The array is writable, and no view that [may overlap](Self::may_overlap) it is used while this one is.
    pub unsafe fn view_mut(&self) -> PyResult<ViewMut<'_, Untyped>> {
        // SAFETY: as in `view`, with the caller's promise.
        unsafe {
            ViewMut::from_raw_parts(self.origin(), self.dtype.itemsize(), self.object.shape(), self.object.strides())
        }
        .or_raise()
    }
}

fn call_numpy<'py>(function: &str, argument: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    argument.py().import("numpy")?.call_method1(function, (argument,))
}
