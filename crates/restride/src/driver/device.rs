//! Finds devices by name, and opens each once.

use std::fmt::{self, Debug, Display};
use std::sync::{Mutex, PoisonError};

use super::backend::{Api, Backend, Driver};
use crate::error::{Result, error};

#[cfg(all(any(feature = "cuda", feature = "opencl"), not(all(target_pointer_width = "64", target_endian = "little"))))]
compile_error!("devices need a 64-bit, little-endian host");

const DRIVERS: &[Driver] = &[
    #[cfg(feature = "cuda")]
    super::cuda::DRIVER,
    #[cfg(feature = "opencl")]
    super::opencl::DRIVER,
];

/// The names of the devices that can be opened, such as `cuda:0` and `opencl:0`. Without a driver there are none.
pub fn available() -> Vec<String> {
    let names =
        |driver: &'static Driver| (0..(driver.count)().unwrap_or(0)).map(|ordinal| format!("{}:{ordinal}", driver.api));
    DRIVERS.iter().flat_map(names).collect()
}

/// An open device. It prints as its name.
///
/// ```
/// use restride::device::{self, Device};
/// # restride::unstable::assert_has_a_device();
/// for name in device::available() {
///     let gpu = Device::open(&name)?;
///     assert_eq!(format!("{}:{}", gpu.api(), gpu.ordinal()), name);
///     assert_eq!(gpu.zeros::<f32>(&[2, 3])?.shape(), [2, 3]);
///     gpu.synchronize()?;
/// }
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(&'static Opened);

/// It is never closed.
struct Opened {
    api: Api,
    ordinal: usize,
    backend: Box<dyn Backend>,
}

impl Device {
    /// Opens one of the [`available`] devices. `cuda` alone means `cuda:0`, and `opencl` likewise.
    pub fn open(name: &str) -> Result<Self> {
        static OPEN: Mutex<Vec<Device>> = Mutex::new(Vec::new());
        let (api, ordinal) = name.split_once(':').unwrap_or((name, "0"));
        let api =
            [Api::Cuda, Api::OpenCl].into_iter().find(|known| api.trim().eq_ignore_ascii_case(&known.to_string()));
        let Some((api, ordinal)) = api.zip(ordinal.trim().parse().ok()) else {
            return Err(error!(Value, "unknown device {name:?}; names look like cuda:0 or opencl:0"));
        };
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(device) = open.iter().find(|device| (device.api(), device.ordinal()) == (api, ordinal)) {
            return Ok(device.clone());
        }
        let backend = match DRIVERS.iter().find(|driver| driver.api == api) {
            None => Err(error!(Device, "restride was built without its `{api}` feature")),
            Some(driver) => (driver.count)().and_then(|count| match ordinal < count {
                true => (driver.open)(ordinal),
                false => Err(error!(Value, "the devices are {}", available().join(", "))),
            }),
        };
        let backend = backend.map_err(|cause| cause.about(format_args!("cannot open {api}:{ordinal}")))?;
        let device = Self(Box::leak(Box::new(Opened { api, ordinal, backend })));
        open.push(device.clone());
        Ok(device)
    }

    /// What drives it.
    pub fn api(&self) -> Api {
        self.0.api
    }

    /// The number after the colon in its name.
    pub fn ordinal(&self) -> usize {
        self.0.ordinal
    }

    /// Waits until the work queued so far is done.
    pub fn synchronize(&self) -> Result<()> {
        self.backend().synchronize()
    }

    pub(crate) fn backend(&self) -> &'static dyn Backend {
        &*self.0.backend
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.api(), self.ordinal()).hash(state);
    }
}

impl Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.api(), self.ordinal())
    }
}

impl Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
