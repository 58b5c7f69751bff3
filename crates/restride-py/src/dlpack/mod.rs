//! DLPack, the protocol by which array libraries lend each other memory. These types mirror `dlpack.h`, version 1.

mod export;
mod import;

use std::ffi::{CStr, c_void};

use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;

pub use export::{Terms, export};
pub use import::{Borrowed, Location, UnreadableTensor};

pub const CUDA: i32 = 2;
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;

/// The names of a capsule before and after a consumer has taken its tensor.
const VERSIONED: [&CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];
const LEGACY: [&CStr; 2] = [c"dltensor", c"used_dltensor"];

#[derive(Clone, Copy)]
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null means C order.
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

/// DLPack's code and bits for each type, its name, and the module that has it.
const TYPES: [(u8, u8, &str, &str); 17] = [
    (0, 8, "int8", "numpy"),
    (0, 16, "int16", "numpy"),
    (0, 32, "int32", "numpy"),
    (0, 64, "int64", "numpy"),
    (1, 8, "uint8", "numpy"),
    (1, 16, "uint16", "numpy"),
    (1, 32, "uint32", "numpy"),
    (1, 64, "uint64", "numpy"),
    (2, 16, "float16", "numpy"),
    (2, 32, "float32", "numpy"),
    (2, 64, "float64", "numpy"),
    (5, 64, "complex64", "numpy"),
    (5, 128, "complex128", "numpy"),
    (6, 8, "bool", "numpy"),
    (4, 16, "bfloat16", "ml_dtypes"),
    (10, 8, "float8_e4m3fn", "ml_dtypes"),
    (12, 8, "float8_e5m2", "ml_dtypes"),
];

fn dtype_of<'py>(py: Python<'py>, &Tensor { code, bits, lanes, .. }: &Tensor) -> PyResult<Bound<'py, PyArrayDescr>> {
    let Some(&(.., name, module)) = TYPES.iter().find(|row| (row.0, row.1, 1) == (code, bits, lanes)) else {
        return Err(PyTypeError::new_err(format!(
            "DLPack type {code} of {bits} bits and {lanes} lanes is not supported"
        )));
    };
    let missing = |_| PyTypeError::new_err(format!("{name} tensors need the {module} package"));
    PyArrayDescr::new(py, py.import(module).map_err(missing)?.getattr(name)?)
}

fn code_of(dtype: &Bound<'_, PyArrayDescr>) -> PyResult<(u8, u8)> {
    let name: String = dtype.getattr("name")?.extract()?;
    let found = TYPES.iter().find(|row| row.2 == name && dtype.is_native_byteorder() != Some(false));
    found
        .map(|row| (row.0, row.1))
        .ok_or_else(|| PyBufferError::new_err(format!("DLPack has no type for dtype {dtype}")))
}
