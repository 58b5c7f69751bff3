//! Tells what an argument is, and where its elements live.

use numpy::PyUntypedArray;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;

use crate::array;
use crate::device::DeviceArray;
use crate::dlpack::{Borrowed, Location, UnreadableTensor};
use crate::errors::warn;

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
            // PyTorch's own conversion of such a tensor may give uninitialised memory.
            Err(refusal) if refusal.is_instance_of::<UnreadableTensor>(given.py()) => Err(refusal),
            // Some libraries lend only part of their types, but convert them all.
            Err(refusal) if Location::of(given).is_ok_and(|location| location != Location::Host) => Err(refusal),
            Err(refusal) if given.hasattr("__array__")? => {
                let operand = converted().map_err(|_: PyErr| refusal)?;
                warn_if_gathered(given).map(|()| operand)
            }
            Err(refusal) => Err(refusal),
        }
    }

    /// Takes only what can be written in place. `name` is the argument's.
    pub fn destination(given: &Bound<'py, PyAny>, name: &str) -> PyResult<Self> {
        let Some(operand) = Self::shared_with(given)? else {
            let kind = given.get_type().name()?;
            return Err(PyTypeError::new_err(format!("{name} must be an array or a tensor with DLPack, not {kind}")));
        };
        if !given.is_instance_of::<PyUntypedArray>() && is_from_jax(given) {
            let remedy = "JAX leaves the effect of writing to one undefined; pass a NumPy array, or use a new result";
            warn(given.py(), &format!("{name} is a JAX array, and {remedy}"))?;
        }
        Ok(operand)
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

fn is_from_jax(given: &Bound<'_, PyAny>) -> bool {
    given
        .get_type()
        .module()
        .is_ok_and(|module| matches!(module.to_string_lossy().split('.').next(), Some("jax" | "jaxlib")))
}

/// For a tensor that has been converted by NumPy, warns if that has fetched it from one device or several.
fn warn_if_gathered(given: &Bound<'_, PyAny>) -> PyResult<()> {
    let place = match given.call_method0("__dlpack_device__") {
        Ok(_) if Location::of(given).is_err() => "on a kind of device that restride cannot use",
        Err(_) if is_from_jax(given) => "sharded",
        _ => return Ok(()),
    };
    let remedy = "pass numpy.asarray(a) if that is what you want";
    warn(given.py(), &format!("the array is {place}, so all of it is gathered into the host's memory; {remedy}"))
}
