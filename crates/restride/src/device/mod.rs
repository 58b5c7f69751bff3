//! Arrays on NVIDIA GPUs, and copies between their layouts.
//!
//! The driver and NVRTC are loaded at run time, so a program builds and starts without either. Work is queued on the
//! device's legacy default stream, and calls may return before it is done.
//!
//! ```
//! use restride::{Layout, Order, View, ViewMut, device};
//! for name in device::available() {
//!     let matrix = View::new(&[1, 2, 3, 4, 5, 6], &Layout::contiguous(&[2, 3], Order::C)?)?;
//!     let on_gpu = device::Device::open(&name)?.upload(matrix)?;
//!     let turned = on_gpu.permuted(&[1, 0])?.to_contiguous(Order::C)?;
//!
//!     let mut out = [0; 6];
//!     turned.download(ViewMut::new(&mut out, &Layout::contiguous(&[3, 2], Order::C)?)?)?;
//!     assert_eq!(out, [1, 4, 2, 5, 3, 6]);
//! }
//! # Ok::<(), restride::Error>(())
//! ```

mod array;
mod copies;
mod cuda;
mod kernel;

use std::fmt::{self, Debug, Display};
use std::sync::{Mutex, PoisonError};

pub use array::Array;
pub use copies::copy;

use crate::error::{Result, error};
use cuda::Gpu;

/// The names of the devices that can be opened, such as `cuda:0`. Without a driver there are none.
pub fn available() -> Vec<String> {
    (0..cuda::count().unwrap_or(0)).map(|ordinal| format!("cuda:{ordinal}")).collect()
}

/// An open device. It prints as its name.
#[derive(Clone)]
pub struct Device {
    gpu: &'static Gpu,
}

impl Device {
    /// Opens one of the [`available`] devices. `cuda` alone means `cuda:0`.
    pub fn open(name: &str) -> Result<Self> {
        static OPEN: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
        let (kind, ordinal) = name.split_once(':').unwrap_or((name, "0"));
        let Some(ordinal) = ordinal.trim().parse().ok().filter(|_| kind.trim().eq_ignore_ascii_case("cuda")) else {
            return Err(error!(Value, "unknown device {name:?}; names look like cuda:0"));
        };
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gpu) = open.iter().find(|gpu| gpu.ordinal == ordinal) {
            return Ok(Self { gpu });
        }
        let opened = cuda::count().and_then(|count| match ordinal < count {
            true => Gpu::open(ordinal),
            false => Err(error!(Value, "the devices are {}", available().join(", "))),
        });
        let gpu = Box::leak(Box::new(opened.map_err(|cause| cause.about(format_args!("cannot open cuda:{ordinal}")))?));
        open.push(gpu);
        Ok(Self { gpu })
    }

    /// The number after the colon in its name.
    pub fn ordinal(&self) -> usize {
        self.gpu.ordinal
    }

    /// Waits until the work queued so far is done.
    pub fn synchronize(&self) -> Result<()> {
        self.gpu.synchronize()
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.gpu, other.gpu)
    }
}

impl Eq for Device {}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.gpu.ordinal.hash(state);
    }
}

impl Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cuda:{}", self.gpu.ordinal)
    }
}

impl Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
