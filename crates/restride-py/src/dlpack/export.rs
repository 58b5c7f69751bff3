//! Lends a device array to another library.

use std::ffi::c_void;

use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use restride::{Untyped, device};

use super::{CUDA, IS_COPIED, LEGACY, Legacy, READ_ONLY, Tensor, VERSIONED, Versioned, code_of};
use crate::errors::OrRaise;

/// What a lent tensor points into. It holds no Python object, so it can be dropped on any thread.
struct Context {
    _array: device::Array<Untyped>,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

/// How a consumer asked for a tensor, and what it gets.
pub struct Terms {
    /// The `CUstream` that is to wait for the array.
    pub stream: Option<usize>,
    pub versioned: bool,
    pub writable: bool,
    pub copied: bool,
}

/// A capsule that keeps `array` alive.
///
/// # Safety
/// `terms.stream` is a live stream.
pub unsafe fn export<'py>(
    array: device::Array<Untyped>,
    dtype: &Bound<'py, PyArrayDescr>,
    terms: Terms,
) -> PyResult<Bound<'py, PyAny>> {
    let (code, bits) = code_of(dtype)?;
    if !terms.writable && !terms.versioned {
        return Err(PyBufferError::new_err("a read-only array needs DLPack version 1"));
    }
    // SAFETY: the caller's promise; any bytes are valid in an untyped array.
    let (origin, byte_strides) = unsafe { array.lend(terms.stream) }.or_raise()?;
    let strides = byte_strides.iter().map(|&stride| stride as i64 / dtype.itemsize() as i64).collect();
    let (device_id, shape) =
        (array.device().ordinal() as i32, array.shape().iter().map(|&extent| extent as i64).collect());
    let context = Box::new(Context { _array: array, shape, strides });
    let tensor = Tensor {
        data: if context.shape.contains(&0) { 0 } else { origin } as *mut c_void,
        device_type: CUDA,
        device_id,
        ndim: context.shape.len() as i32,
        code,
        bits,
        lanes: 1,
        shape: context.shape.as_ptr(),
        strides: context.strides.as_ptr(),
        byte_offset: 0,
    };
    let context = Box::into_raw(context).cast();
    if terms.versioned {
        let flags = if terms.writable { 0 } else { READ_ONLY } | if terms.copied { IS_COPIED } else { 0 };
        capsule(dtype.py(), Versioned { version: [1, 1], context, deleter: Some(delete), flags, tensor })
    } else {
        capsule(dtype.py(), Legacy { tensor, context, deleter: Some(delete) })
    }
}

trait Managed {
    const NAME: &std::ffi::CStr;
    fn context(&self) -> *mut c_void;
}

impl Managed for Versioned {
    const NAME: &std::ffi::CStr = VERSIONED[0];
    fn context(&self) -> *mut c_void {
        self.context
    }
}

impl Managed for Legacy {
    const NAME: &std::ffi::CStr = LEGACY[0];
    fn context(&self) -> *mut c_void {
        self.context
    }
}

fn capsule<M: Managed>(py: Python<'_>, managed: M) -> PyResult<Bound<'_, PyAny>> {
    let managed = Box::into_raw(Box::new(managed));
    // SAFETY: the name is static. If there is no capsule, nothing else will delete the tensor.
    unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyCapsule_New(managed.cast(), M::NAME.as_ptr(), Some(delete_unused::<M>)))
            .inspect_err(|_| delete(managed))
    }
}

unsafe extern "C" fn delete<M: Managed>(managed: *mut M) {
    // SAFETY: both boxes were made by `export`, and the protocol calls this once.
    unsafe { drop(Box::from_raw(Box::from_raw(managed).context().cast::<Context>())) }
}

/// A consumer that takes the tensor renames the capsule, and deletes the tensor itself.
unsafe extern "C" fn delete_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the capsule that `capsule` made.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
            delete(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast::<M>());
        }
    }
}
