//! NumPy arrays as operands.

use std::ops::Range;
use std::ptr::null_mut;

use numpy::npyffi::{self, NPY_ARRAY_F_CONTIGUOUS, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use restride::{Order, Untyped, View, ViewMut};

use crate::dlpack::Borrowed;
use crate::errors::OrRaise;

/// A NumPy array whose elements are plain bytes.
pub struct Array<'py> {
    pub object: Bound<'py, PyUntypedArray>,
    pub dtype: Bound<'py, PyArrayDescr>,
}

impl<'py> Array<'py> {
    pub fn new(object: Bound<'py, PyUntypedArray>) -> PyResult<Self> {
        let dtype = object.dtype();
        if dtype.has_object() {
            return Err(PyTypeError::new_err(format!(
                "elements of dtype {dtype} hold references, not values, and cannot be moved"
            )));
        }
        Ok(Self { object, dtype })
    }

    /// A new array, uninitialised.
    pub fn empty(shape: &[usize], dtype: &Bound<'py, PyArrayDescr>, order: Order) -> PyResult<Self> {
        if dtype.itemsize() == 0 {
            // The C function would widen an empty string type to one character.
            let class = dtype.py().get_type::<PyUntypedArray>();
            return Self::new(class.call1((shape, dtype))?.cast_into()?);
        }
        // SAFETY: without data, NumPy allocates its own.
        Self::new(unsafe {
            create(dtype, shape, null_mut(), null_mut(), if order == Order::F { NPY_ARRAY_F_CONTIGUOUS } else { 0 })
        }?)
    }

    pub fn is_writable(&self) -> bool {
        // SAFETY: the object is an array, and is kept alive.
        unsafe { (*self.object.as_array_ptr()).fields.flags & NPY_ARRAY_WRITEABLE != 0 }
    }

    /// The bytes in all elements.
    pub fn size(&self) -> usize {
        self.object.len() * self.dtype.itemsize()
    }

    /// Whether the two might share memory, judged by their bounds.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let (own, others) = (self.bounds(), other.bounds());
        own.start < others.end && others.start < own.end && self.size() > 0 && other.size() > 0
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

/// A NumPy array over a tensor in the host's memory, which it keeps alive.
pub fn wrap(tensor: Borrowed<'_>) -> PyResult<Bound<'_, PyUntypedArray>> {
    let Borrowed { origin, dtype, shape, mut byte_strides, writable, loan } = tensor;
    let (py, flags) = (dtype.py(), if writable { NPY_ARRAY_WRITEABLE } else { 0 });
    let owner = PyCapsule::new_with_value(py, loan, c"restride.loan")?;
    // An empty tensor has no data, which NumPy would take as a request to allocate.
    let origin = if origin.is_null() { std::ptr::dangling_mut() } else { origin };
    // SAFETY: the producer vouches for the memory while the loan lasts. NumPy steals the reference to its owner.
    unsafe {
        let array = create(&dtype, &shape, byte_strides.as_mut_ptr(), origin, flags)?;
        match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_array_ptr(), owner.into_ptr()) {
            0 => Ok(array),
            _ => Err(PyErr::fetch(py)),
        }
    }
}

/// # Safety
/// `strides` and `data` are both null, or describe memory that outlives the array.
unsafe fn create<'py>(
    dtype: &Bound<'py, PyArrayDescr>,
    shape: &[usize],
    strides: *mut isize,
    data: *mut u8,
    flags: i32,
) -> PyResult<Bound<'py, PyUntypedArray>> {
    let py = dtype.py();
    // SAFETY: NumPy only reads `shape`, and refuses extents that are negative in its signed type. It steals the reference
    // to the type, and returns a new array or null with an exception set.
    unsafe {
        let (class, extents) = (npyffi::get_type_object(py, NpyTypes::PyArray_Type), shape.as_ptr().cast_mut().cast());
        let descr = dtype.clone().into_dtype_ptr();
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            class,
            descr,
            shape.len() as _,
            extents,
            strides,
            data.cast(),
            flags,
            null_mut(),
        );
        Ok(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked())
    }
}
