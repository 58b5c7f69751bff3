//! Turns the library's errors into the exceptions that NumPy would raise.

use pyo3::exceptions::{PyFileNotFoundError, PyMemoryError, PyOSError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::ErrorKind;

pyo3::import_exception!(numpy.exceptions, AxisError);

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for restride::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

#[cold]
pub fn exception(error: restride::Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Axis => AxisError::new_err(message),
        ErrorKind::Type => PyTypeError::new_err(message),
        ErrorKind::Memory => PyMemoryError::new_err(message),
        ErrorKind::NotFound => PyFileNotFoundError::new_err(message),
        ErrorKind::Io => PyOSError::new_err(message),
        ErrorKind::Device | ErrorKind::Ranks => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// The reverse, for an exception that other ranks are to get.
pub fn kind_of(raised: &Bound<'_, PyAny>) -> ErrorKind {
    let kinds = [
        (raised.is_instance_of::<AxisError>(), ErrorKind::Axis),
        (raised.is_instance_of::<PyTypeError>(), ErrorKind::Type),
        (raised.is_instance_of::<PyMemoryError>(), ErrorKind::Memory),
        (raised.is_instance_of::<PyFileNotFoundError>(), ErrorKind::NotFound),
        (raised.is_instance_of::<PyOSError>(), ErrorKind::Io),
        (raised.is_instance_of::<PyRuntimeError>(), ErrorKind::Device),
    ];
    kinds.into_iter().find(|&(is_it, _)| is_it).map_or(ErrorKind::Value, |(_, kind)| kind)
}

/// Gives a `UserWarning` at the user's own line.
pub fn warn(py: Python<'_>, message: &str) -> PyResult<()> {
    py.import("restride._warnings")?.call_method1("warn", (message,)).map(drop)
}
