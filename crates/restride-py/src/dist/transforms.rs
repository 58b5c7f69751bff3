//! Distributed transforms.

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use restride::dist::Fft;

use super::arrays::Boxes;
use super::together;
use crate::errors::OrRaise;
use crate::transforms::{Choices, number, options};

/// A plan for distributed arrays.
#[pyclass(frozen, str = "{0:?}", module = "restride._native")]
pub struct BoxTransform(Fft);

#[pymethods]
impl BoxTransform {
    #[new]
    fn new(input: &Boxes, dtype: &Bound<'_, PyArrayDescr>, choices: Choices) -> PyResult<Self> {
        let (number, options) = (number(dtype)?.0, options(choices)?);
        together(dtype.py(), || Fft::new(&input.0, number, options)).map(Self)
    }

    /// The spectrum's distribution and type, and the transformed axes.
    fn properties(&self) -> (Boxes, String, Vec<usize>) {
        (Boxes(self.0.output().clone()), self.0.spectrum_dtype().to_string(), self.0.axes())
    }

    fn wavenumbers(&self, lengths: Option<Vec<f64>>) -> PyResult<Vec<Vec<f64>>> {
        self.0.wavenumbers(lengths.as_deref()).or_raise()
    }

    fn weights(&self) -> PyResult<Option<(usize, Vec<f64>)>> {
        self.0.weights().or_raise()
    }

    fn run(
        &self,
        forward: bool,
        boxes: &Boxes,
        padded: Bound<'_, PyAny>,
        out_boxes: &Boxes,
        out: Bound<'_, PyAny>,
        overwrite: bool,
    ) -> PyResult<()> {
        let mut src = boxes.array(&padded, overwrite.then_some("the array"))?;
        let mut dst = out_boxes.array(&out, Some("out"))?;
        together(out.py(), || match (forward, overwrite) {
            (true, false) => src.forward_into(&self.0, &mut dst),
            (true, true) => src.forward_overwriting_into(&self.0, &mut dst),
            (false, false) => src.backward_into(&self.0, &mut dst),
            (false, true) => src.backward_overwriting_into(&self.0, &mut dst),
        })
    }
}
