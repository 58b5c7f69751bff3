//! The classes of `restride.device`.

mod indexing;

use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyString, PyTuple};
use restride::{Order, Untyped, device, unstable};

use crate::arguments::{Axes, Counts};
use crate::array::Array;
use crate::dlpack::{self, Borrowed, Location, Terms};
use crate::errors::OrRaise;
use crate::operand::Operand;

/// Return the names of the devices that can be opened, such as "cuda:0" and "opencl:0". Without a driver there are none.
#[pyfunction]
pub fn available() -> Vec<String> {
    device::available()
}

/// Open one of the `available()` devices, by its name. One that is open already is returned.
#[pyfunction(name = "open")]
pub fn open_given(name: &Bound<'_, PyAny>) -> PyResult<Device> {
    if let Ok(device) = name.cast::<Device>() {
        return Ok(Device(device.get().0.clone()));
    }
    let text = name.cast::<PyString>();
    let text =
        text.map_err(|_| PyTypeError::new_err(format!("device must be a device.Device or its name, not {name:?}")))?;
    open(name.py(), &text.to_cow()?)
}

fn open(py: Python<'_>, name: &str) -> PyResult<Device> {
    let device = device::Device::open(name).or_raise()?;
    if device.api() == device::Api::Cuda {
        static HAS_LOOKED: PyOnceLock<()> = PyOnceLock::new();
        let folders = || py.import("restride._nvrtc")?.call_method0("folders")?.extract();
        HAS_LOOKED.get_or_try_init(py, || folders().map(unstable::set_nvrtc_folders))?;
    }
    Ok(Device(device))
}

/// A library exports a tensor from the current GPU's stream, and PyTorch refuses one that is on another GPU.
fn borrow_while_current<'py>(
    tensor: &Bound<'py, PyAny>,
    device: &device::Device,
    ordinal: i32,
) -> PyResult<Borrowed<'py>> {
    // PyTorch keeps a note of the current GPU, which may outrank the driver's.
    let torch = tensor.py().import("sys")?.getattr("modules")?.call_method1("get", ("torch",))?;
    let is_torch = torch.getattr_opt("Tensor")?.map_or(Ok(false), |class| tensor.is_instance(&class))?;
    let guard = is_torch.then(|| torch.getattr("cuda")?.call_method1("device", (ordinal,))).transpose()?;
    guard.iter().try_for_each(|guard| guard.call_method0("__enter__").map(drop))?;
    let mut borrowed = None;
    let entered =
        unstable::with_current_device(device, &mut || borrowed = Some(Borrowed::new(tensor, Location::Cuda(ordinal))));
    guard
        .iter()
        .try_for_each(|guard| guard.call_method1("__exit__", (None::<()>, None::<()>, None::<()>)).map(drop))?;
    entered.or_raise().and_then(|()| borrowed.expect("the work is done unless there is an error"))
}

/// An open device.
#[pyclass(frozen, eq, hash, module = "restride.device")]
#[derive(PartialEq, Hash)]
pub struct Device(pub device::Device);

#[pymethods]
impl Device {
    /// Its name, such as "cuda:0".
    #[getter]
    fn name(&self) -> String {
        self.0.to_string()
    }

    /// Copy a host array to the device, in C order. A tensor that is there already is shared, not copied.
    pub fn asarray<'py>(&self, a: &Bound<'py, PyAny>) -> PyResult<Bound<'py, DeviceArray>> {
        match Operand::source(a)? {
            Operand::Device(array) => match array.get().array.device() {
                own if *own == self.0 => Ok(array),
                other => Err(PyValueError::new_err(format!("the array is on {other}, not on {} or the host", self.0))),
            },
            Operand::Host(object) => {
                let src = Array::new(object)?;
                let view = src.view()?;
                DeviceArray::new(a.py().detach(|| self.0.upload(view)).or_raise()?, &src.dtype, true)
            }
        }
    }

    /// Return a new array of zeros, in C order.
    #[pyo3(signature = (shape, dtype = None))]
    fn zeros<'py>(
        &self,
        py: Python<'py>,
        shape: Counts,
        dtype: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, DeviceArray>> {
        // An empty array on the host settles the type as NumPy would, and refuses objects.
        let Array { dtype, object } = Array::new(py.import("numpy")?.call_method1("zeros", (0, dtype))?.cast_into()?)?;
        let shape = [&shape.0[..], &object.shape()[1..]].concat();
        DeviceArray::new(device::Array::zeroed(&self.0, dtype.itemsize(), &shape).or_raise()?, &dtype, true)
    }

    /// Wait until the work queued on the device is done.
    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.synchronize()).or_raise()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        Ok((py.import("restride.device")?.getattr("open")?, (self.name(),)))
    }

    fn __repr__(&self) -> String {
        format!("<restride device {}>", self.0)
    }
}

/// An array on a device. Other libraries take it, without a copy, through their `from_dlpack`.
#[pyclass(frozen, name = "Array", module = "restride.device")]
pub struct DeviceArray {
    pub array: device::Array<Untyped>,
    pub dtype: Py<PyArrayDescr>,
    pub writable: bool,
}

impl DeviceArray {
    pub fn new<'py>(
        array: device::Array<Untyped>,
        dtype: &Bound<'py, PyArrayDescr>,
        writable: bool,
    ) -> PyResult<Bound<'py, Self>> {
        Bound::new(dtype.py(), Self { array, dtype: dtype.clone().unbind(), writable })
    }

    fn not_on_the_host(&self) -> PyErr {
        PyTypeError::new_err(format!(
            "the array is on {}; call its numpy() to copy it to the host",
            self.array.device()
        ))
    }

    /// Shares the memory of a tensor on a CUDA device.
    pub fn borrow<'py>(tensor: &Bound<'py, PyAny>, ordinal: i32) -> PyResult<Bound<'py, Self>> {
        let Device(device) = open(tensor.py(), &format!("cuda:{ordinal}"))?;
        let Borrowed { origin, dtype, shape, byte_strides, writable, loan } =
            borrow_while_current(tensor, &device, ordinal)?;
        // SAFETY: the producer vouches for the memory while the loan lasts, and has ordered its work before our stream.
        let array = unsafe {
            device::Array::from_raw_parts(&device, origin as u64, dtype.itemsize(), &shape, &byte_strides, loan)
        };
        Self::new(array.or_raise()?, &dtype, writable)
    }
}

#[pymethods]
impl DeviceArray {
    /// The extent of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.array.shape())
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.array.shape().len()
    }

    /// The element type, as NumPy's.
    #[getter]
    fn dtype(&self) -> &Py<PyArrayDescr> {
        &self.dtype
    }

    /// Where it lives.
    #[getter]
    pub fn device(&self) -> Device {
        Device(self.array.device().clone())
    }

    /// Return a view with its axes renumbered, as `numpy.transpose` does. It moves nothing; `restride.permute` does.
    #[pyo3(signature = (*axes))]
    fn transpose<'py>(&self, py: Python<'py>, axes: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, Self>> {
        let given: Option<Axes> = if axes.len() > 1 {
            Some(axes.extract()?)
        } else {
            axes.iter().next().map_or(Ok(None), |one| one.extract())?
        };
        let axes = given.unwrap_or_else(|| Axes::reversed(self.ndim()));
        Self::new(self.array.permuted(&axes.0).or_raise()?, self.dtype.bind(py), self.writable)
    }

    fn __getitem__<'py>(&self, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        Self::new(indexing::view(&self.array, index)?, self.dtype.bind(index.py()), self.writable)
    }

    fn __setitem__(&self, index: &Bound<'_, PyAny>, values: &Bound<'_, PyAny>) -> PyResult<()> {
        crate::copies::copyto(self.__getitem__(index)?.as_any(), values, "same_kind", None, false)
    }

    /// Copy it to a new NumPy array, in C order.
    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyUntypedArray>> {
        let fresh = Array::empty(self.array.shape(), self.dtype.bind(py), Order::C)?;
        // SAFETY: a new array is writable and overlaps nothing.
        let view = unsafe { fresh.view_mut() }?;
        py.detach(|| self.array.download(view)).or_raise()?;
        Ok(fresh.object)
    }

    #[pyo3(signature = (*_arguments, **_options))]
    fn __array__(&self, _arguments: &Bound<'_, PyAny>, _options: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        Err(self.not_on_the_host())
    }

    fn __copy__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Self>> {
        Self::new(py.detach(|| self.array.to_contiguous(Order::C)).or_raise()?, self.dtype.bind(py), true)
    }

    fn __deepcopy__<'py>(&self, memo: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        self.__copy__(memo.py())
    }

    fn __len__(&self) -> PyResult<usize> {
        self.array.shape().first().copied().ok_or_else(|| PyTypeError::new_err("an array without axes has no length"))
    }

    // Python's own answers to these would be wrong.
    fn __bool__(&self) -> PyResult<bool> {
        Err(self.not_on_the_host())
    }

    fn __eq__(&self, _other: &Bound<'_, PyAny>) -> PyResult<bool> {
        Err(self.not_on_the_host())
    }

    fn __iter__(&self) -> PyResult<()> {
        Err(self.not_on_the_host())
    }

    fn __dlpack_device__(&self) -> PyResult<(i32, usize)> {
        match self.array.device() {
            device if device.api() == device::Api::Cuda => Ok((dlpack::CUDA, device.ordinal())),
            device => Err(PyBufferError::new_err(format!("the array is on {device}, but only CUDA's go by DLPack"))),
        }
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, usize)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let own = self.__dlpack_device__()?;
        if dl_device.is_some_and(|wanted| wanted != own) {
            return Err(PyBufferError::new_err(format!(
                "the array is on {}, and is lent only there",
                self.array.device()
            )));
        }
        let stream = match stream {
            // Our own stream, or a consumer that wants no waiting.
            None | Some(1 | -1) => None,
            Some(handle @ 2..) => Some(handle as usize),
            Some(other) => return Err(PyValueError::new_err(format!("DLPack has no CUDA stream {other}"))),
        };
        let copied = copy == Some(true);
        let array = if copied { self.array.to_contiguous(Order::C).or_raise()? } else { self.array.clone() };
        let terms = Terms {
            stream,
            versioned: max_version.is_some_and(|version| version.0 >= 1),
            writable: self.writable || copied,
            copied,
        };
        // SAFETY: the protocol has the consumer pass a stream of its own.
        unsafe { dlpack::export(array, self.dtype.bind(py), terms) }
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!(
            "<restride array of shape {} and dtype {} on {}>",
            self.shape(py)?,
            self.dtype.bind(py),
            self.array.device()
        ))
    }
}
