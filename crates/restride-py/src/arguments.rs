//! Arguments other than arrays.

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PySet, PyTuple};
use smallvec::SmallVec;

use crate::errors::AxisError;

/// One axis, or a sequence of them.
pub struct Axes(pub SmallVec<[isize; 8]>);

impl Axes {
    pub fn reversed(ndim: usize) -> Self {
        Self((0..ndim as isize).rev().collect())
    }
}

impl FromPyObject<'_, '_> for Axes {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let mut axes = SmallVec::new();
        if let Ok(tuple) = given.cast::<PyTuple>() {
            for item in tuple.iter_borrowed() {
                axes.push(axis(&item)?);
            }
        } else if let Ok(len) = given.len() {
            if len > 1 << 16 {
                return Err(PyValueError::new_err(format!("{len} axes are more than any array has")));
            }
            if given.is_instance_of::<PyDict>() || given.is_instance_of::<PySet>() {
                return Err(PyTypeError::new_err(format!("axes must be a sequence of integers, not {:?}", &*given)));
            }
            for item in given.try_iter()?.take(len) {
                axes.push(axis(&item?)?);
            }
        } else {
            axes.push(axis(&given)?);
        }
        Ok(Self(axes))
    }
}

fn axis(given: &Bound<'_, PyAny>) -> PyResult<isize> {
    match given.extract() {
        Ok(axis) if !given.is_exact_instance_of::<PyBool>() => Ok(axis),
        Err(huge) if huge.is_instance_of::<PyOverflowError>(given.py()) => {
            Err(AxisError::new_err(format!("axis {given} is out of bounds")))
        }
        _ => Err(PyTypeError::new_err(format!("axes must be a sequence of integers, but one is {given:?}"))),
    }
}

/// Refuses a negative number with a `ValueError`, where PyO3 would raise `OverflowError`.
pub fn count(name: &str, value: i64) -> PyResult<usize> {
    value.try_into().map_err(|_| PyValueError::new_err(format!("{name} cannot be negative, but is {value}")))
}
