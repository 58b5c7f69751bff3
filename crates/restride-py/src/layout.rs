//! The `Layout` class.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PyString, PyTuple};
use restride::Tags;

use crate::arguments::{Shape, integer, items};
use crate::errors::OrRaise;

/// A shape, and the place of each of its elements in one or more flat buffers.
///
/// `tags` has one tag per axis: in a string with commas, in a list, or in a dict keyed by the axes' `names`.
///
/// - `c`, `f`: inside, or outside, every earlier such axis. `N0`, `N1`, ...: at that level; the lowest is fastest.
/// - `stride:8`, `N1:stride:8`: at that stride. `stride:auto` takes it from `strides`.
/// - `c(pad=8)`: padded to a multiple of 8. `c(block=8)`: in blocks of 8, whose elements go innermost.
/// - `vec`: innermost, with an extent of 3 stored as 4. `sep`: spread over separate buffers.
///
/// A tag that ends in `?` is dropped if there are too many. Numbers may be expressions in the names of `params`.
///
/// >>> layout = restride.Layout((2, 3, 5), "sep, c, c(pad=2*n)", params={"n": 2})
/// >>> layout.shape, layout.tags, layout.strides, layout.buffer_count, layout.buffer_len
/// ((2, 3, 5), 'sep,c,c(pad=4)', (None, 8, 1), 2, 24)
#[pyclass(module = "restride", frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct Layout(pub restride::Layout);

#[pymethods]
impl Layout {
    #[new]
    #[pyo3(signature = (shape, tags, *, names = None, params = None, strides = None))]
    fn new(
        shape: Shape,
        tags: &Bound<'_, PyAny>,
        names: Option<Bound<'_, PyAny>>,
        params: Option<Bound<'_, PyMapping>>,
        strides: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let mut tags = if tags.is_instance_of::<PyString>() {
            Tags::from(text(tags, "tags")?)
        } else if let Ok(by_name) = tags.cast::<PyMapping>() {
            Tags::named(entries(by_name, "an axis's name", |tag, _| text(tag, "a tag"))?)
        } else if tags.len().is_err() {
            return Err(PyTypeError::new_err(format!("tags must be a string, a list or a dict, not {tags:?}")));
        } else {
            Tags::list(texts(tags, "tags", "a tag")?)
        };
        if let Some(names) = names {
            tags = tags.names(texts(&names, "names", "an axis's name")?);
        }
        if let Some(params) = params {
            let values = entries(&params, "a parameter's name", |value, name| {
                integer(value, &format!("the parameter {name:?}"))
            })?;
            tags = values.into_iter().fold(tags, |tags, (name, value)| tags.param(name, value));
        }
        if let Some(strides) = strides {
            let stride = |given: &Bound<'_, PyAny>| {
                (!given.is_none()).then(|| Ok(integer(given, "a stride")? as isize)).transpose()
            };
            tags = tags.strides(items(&strides, "strides")?.iter().map(stride).collect::<PyResult<Vec<_>>>()?);
        }
        restride::Layout::new(&shape.0, tags).map(Self).or_raise()
    }

    /// The extent of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    /// The tags as one string, with every number worked out.
    #[getter]
    fn tags(&self) -> String {
        self.0.to_string()
    }

    /// The stride of each axis in elements: None for a `sep` axis, and from block to block for a blocked one.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, (0..self.0.shape().len()).map(|axis| self.0.stride(axis)))
    }

    /// How many flat buffers there are: one for each combination of `sep` indices, in C order.
    #[getter]
    fn buffer_count(&self) -> usize {
        self.0.buffer_count()
    }

    /// The elements in each buffer, padding and gaps included.
    #[getter]
    fn buffer_len(&self) -> usize {
        self.0.buffer_len()
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyTuple>, String)> {
        Ok((self.shape(py)?, self.tags()))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        (py.get_type::<Self>(), self.__getnewargs__(py)?).into_pyobject(py)
    }

    fn __str__(&self) -> String {
        self.tags()
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

fn text(given: &Bound<'_, PyAny>, name: &str) -> PyResult<String> {
    let text = given
        .cast::<PyString>()
        .map_err(|_| PyTypeError::new_err(format!("{name} must be a string, not {given:?}")))?;
    Ok(text.to_string_lossy().into_owned())
}

fn texts(given: &Bound<'_, PyAny>, name: &str, item_name: &str) -> PyResult<Vec<String>> {
    items(given, name)?.iter().map(|item| text(item, item_name)).collect()
}

fn entries<T>(
    mapping: &Bound<'_, PyMapping>,
    key_name: &str,
    value_of: impl Fn(&Bound<'_, PyAny>, &str) -> PyResult<T>,
) -> PyResult<Vec<(String, T)>> {
    let entry = |key: Bound<'_, PyAny>| {
        let name = text(&key, key_name)?;
        value_of(&mapping.get_item(key)?, &name).map(|value| (name, value))
    };
    mapping.keys()?.iter().map(entry).collect()
}
