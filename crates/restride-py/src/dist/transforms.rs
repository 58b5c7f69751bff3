//! Distributed transforms.

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use restride::dist::Fft;

use super::boxes::Boxes;
use super::{NdArray, together};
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
    fn facts(&self) -> (Boxes, String, Vec<usize>) {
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
        padded: NdArray<'_>,
        out_boxes: &Boxes,
        out: NdArray<'_>,
        overwrite: bool,
    ) -> PyResult<()> {
        let src = if overwrite { boxes.to_write(&padded, "the array") } else { boxes.to_read(&padded) }?;
        let dst = out_boxes.to_write(&out, "out")?;
        // SAFETY: as for `Boxes`.
        together(out.py(), || unsafe { src.transform(&self.0, forward, &dst, overwrite) })
    }
}
