//! Views of a device array by integers, slices and an ellipsis.

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::slice::PySliceIndices;
use pyo3::types::{PyBool, PyEllipsis, PySlice, PyTuple};
use restride::Untyped;
use restride::device::Array;

use crate::errors::OrRaise;

pub fn view(array: &Array<Untyped>, index: &Bound<'_, PyAny>) -> PyResult<Array<Untyped>> {
    let parts: Vec<_> = index.cast::<PyTuple>().map_or_else(|_| vec![index.clone()], |parts| parts.iter().collect());
    let ellipses = parts.iter().filter(|part| part.is_instance_of::<PyEllipsis>()).count();
    let Some(skipped) = array.shape().len().checked_sub(parts.len() - ellipses).filter(|_| ellipses < 2) else {
        return Err(PyIndexError::new_err(format!(
            "{index:?} has more than one ellipsis, or more indices than {} axes",
            array.shape().len()
        )));
    };
    let (mut view, mut axis) = (array.clone(), 0);
    for part in &parts {
        if part.is_instance_of::<PyEllipsis>() {
            axis += skipped;
            continue;
        }
        let extent = view.shape()[axis] as isize;
        if let Ok(slice) = part.cast::<PySlice>() {
            let PySliceIndices { start, step, slicelength, .. } = slice.indices(extent)?;
            let last = start + step * slicelength.saturating_sub(1) as isize;
            let range = if slicelength == 0 { 0..0 } else { start.min(last) as usize..start.max(last) as usize + 1 };
            (view, axis) = (view.sliced(axis, range, step).or_raise()?, axis + 1);
            continue;
        }
        view = match part.extract::<isize>().ok().filter(|_| !part.is_instance_of::<PyBool>()) {
            Some(at) if (-extent..extent).contains(&at) => {
                view.indexed(axis, at.rem_euclid(extent) as usize).or_raise()
            }
            Some(at) => Err(PyIndexError::new_err(format!("index {at} is out of bounds for an extent of {extent}"))),
            None => Err(PyIndexError::new_err(format!("a device array takes integers, slices and ..., not {part:?}"))),
        }?;
    }
    Ok(view)
}
