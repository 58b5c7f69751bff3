//! Lets the benchmarks force solvers, or leave them out.

use pyo3::prelude::*;
use restride::unstable::{self, Selection};

use crate::errors::OrRaise;

/// The operation and the name of every solver.
#[pyfunction]
pub fn solvers() -> Vec<(&'static str, &'static str)> {
    unstable::solvers()
}

/// Makes all later plans follow a selection. A plan that is held already stays as it is.
#[pyfunction]
pub fn select_solvers(forced: Vec<String>, left_out: Vec<String>) -> PyResult<()> {
    unstable::select_solvers(Selection { forced, left_out }).or_raise()
}
