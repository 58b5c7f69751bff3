//! Tells what an argument is, and where its elements live.

use numpy::PyUntypedArray;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;

use crate::array;
use crate::device::DeviceArray;
use crate::dlpack::{Borrowed, Location};

/// Making one may run any Python code, so an array's type and flags are read only once all operands are made.
pub enum Operand<'py> {
    Host(Bound<'py, PyUntypedArray>),
    Device(Bound<'py, DeviceArray>),
}

impl<'py> Operand<'py> {
    /// Takes an array, a tensor through DLPack, or anything else that `numpy.asarray` takes.
    pub fn source(given: &Bound<'py, PyAny>) -> PyResult<Self> {
        let converted = || Ok(Self::Host(given.py().import("numpy")?.call_method1("asarray", (given,))?.cast_into()?));
        match Self::shared_with(given) {
            Ok(Some(operand)) => Ok(operand),
            Ok(None) => converted(),
            // Some libraries lend only part of their types, but convert them all.
            Err(refusal) if Location::of(given).is_ok_and(|location| location != Location::Host) => Err(refusal),
            Err(refusal) if given.hasattr("__array__")? => converted().map_err(|_: PyErr| refusal),
            Err(refusal) => Err(refusal),
        }
    }

    /// Takes only what can be written in place. `name` is the argument's.
    pub fn destination(given: &Bound<'py, PyAny>, name: &str) -> PyResult<Self> {
        Self::shared_with(given)?.ok_or_else(|| {
            let kind = given.get_type().name().map_or_else(|_| String::new(), |kind| kind.to_string());
            PyTypeError::new_err(format!("{name} must be an array or a tensor with DLPack, not {kind}"))
        })
    }

    #[inline]
    fn shared_with(given: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        Ok(Some(if let Ok(array) = given.cast::<PyUntypedArray>() {
            Self::Host(array.clone())
        } else if let Ok(array) = given.cast::<DeviceArray>() {
            Self::Device(array.clone())
        } else if given.hasattr(intern!(given.py(), "__dlpack__"))? {
            match Location::of(given)? {
                Location::Host => Self::Host(array::wrap(Borrowed::new(given, Location::Host)?)?),
                Location::Cuda(ordinal) => Self::Device(DeviceArray::borrow(given, ordinal)?),
            }
        } else {
            return Ok(None);
        }))
    }

    /// For a function that has no kernel on a device. `name` is the function's.
    pub fn on_host(self, name: &str) -> PyResult<Bound<'py, PyUntypedArray>> {
        match self {
            Self::Host(array) => Ok(array),
            Self::Device(array) => Err(PyTypeError::new_err(format!(
                "{name} takes arrays on the host, not on {}",
                array.get().array.device()
            ))),
        }
    }

    /// The error for a copy from `self` to an operand that lives elsewhere.
    pub fn elsewhere_than(&self, dst: &Self) -> PyErr {
        let [from, to] = [self, dst].map(|operand| match operand {
            Self::Host(_) => "the host".to_owned(),
            Self::Device(array) => array.get().array.device().to_string(),
        });
        PyValueError::new_err(format!(
            "the source is on {from} but the destination on {to}; move one with Device.asarray or Array.numpy"
        ))
    }
}
