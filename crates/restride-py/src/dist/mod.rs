//! What `restride.dist` is written over: ranks and distributions, with NumPy arrays as their operands.

mod boxes;
pub mod drafts;
mod mpi4py;
mod ranks;
mod transforms;

use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyString;
use restride::unstable::{Item, Operand};

pub use boxes::{Boxes, PencilBoxes, describe_file, saved_descr};
pub use ranks::{Ranks, Team};
pub use transforms::BoxTransform;

use crate::array::{Array, numeric};
use crate::errors::{OrRaise, exception};

type NdArray<'py> = Bound<'py, PyUntypedArray>;

/// An argument as a NumPy array over the same memory, where it has any. `name` is the function's.
#[pyfunction]
pub fn host_array<'py>(given: &Bound<'py, PyAny>, name: &str) -> PyResult<NdArray<'py>> {
    Ok(Array::new(crate::operand::Operand::source(given)?.on_host(name)?)?.object)
}

/// The same for the argument called `name`, which must have memory of its own.
#[pyfunction]
pub fn shared_array<'py>(given: &Bound<'py, PyAny>, name: &str) -> PyResult<NdArray<'py>> {
    Ok(Array::new(crate::operand::Operand::destination(given, name)?.on_host("restride.dist")?)?.object)
}

/// The same for a block, which may also be on a device.
#[pyfunction]
pub fn shared_block<'py>(given: &Bound<'py, PyAny>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    match crate::operand::Operand::destination(given, name)? {
        crate::operand::Operand::Host(array) => {
            Array::new(array)?.object.call_method1("view", (given.py().get_type::<PyUntypedArray>(),))
        }
        crate::operand::Operand::Device(array) => Ok(array.into_any()),
    }
}

/// An array to read. NumPy keeps its memory for as long as the caller holds it.
fn source(array: &NdArray<'_>) -> PyResult<Operand> {
    // Several of `ml_dtypes` have one description in a file, but their names differ.
    described(array, |dtype| dtype.str())
}

/// `describe` names a type that is not a number.
fn described<'py>(
    array: &NdArray<'py>,
    describe: impl FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyString>>,
) -> PyResult<Operand> {
    let array = Array::new(array.clone())?;
    Operand::new(array.origin(), item(&array.dtype, describe)?, array.object.shape(), array.object.strides()).or_raise()
}

fn item<'py>(
    dtype: &Bound<'py, PyArrayDescr>,
    describe: impl FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyString>>,
) -> PyResult<Item> {
    Ok(match numeric(dtype) {
        Some((dtype, byte_order)) => Item::number(dtype, byte_order),
        None => Item::described(&describe(dtype)?.to_cow()?, dtype.itemsize()),
    })
}

/// An array to write, which is the argument called `name`.
fn destination(array: &NdArray<'_>, name: &str) -> PyResult<Operand> {
    let checked = Array::new(array.clone())?;
    checked.check_writable(name)?;
    checked.check_has_whole_records()?;
    source(array)
}

/// Makes a collective call of the library's, and marks its error as one that every rank has got.
fn together<T: Send>(py: Python<'_>, call: impl FnOnce() -> restride::Result<T> + Send) -> PyResult<T> {
    py.detach(call).map_err(|error| {
        let raised = exception(error);
        raised.value(py).setattr("_is_on_all_ranks", true).err().unwrap_or(raised)
    })
}
