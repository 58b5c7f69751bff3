//! What a driver must supply. Everything else is written once, over this.

use std::ffi::CStr;
use std::fmt::{self, Display};

use crate::error::Result;

/// How a device is driven. It prints as the start of the device's name.
///
/// ```
/// assert_eq!(restride::device::Api::OpenCl.to_string(), "opencl");
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Api {
    /// Work goes to the legacy default stream of the primary context.
    Cuda,
    /// Version 1.2 or later.
    OpenCl,
}

impl Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
        })
    }
}

/// A kernel that is compiled when it is first launched on a device.
pub(crate) trait DeviceKernel {
    /// Tells it from every kernel with another source.
    fn key(&self) -> &str;
    /// The name of the function to launch.
    fn entry(&self) -> &'static CStr;
    fn source(&self, api: Api) -> String;
}

/// One run of a kernel, in blocks of [`THREADS`](super::gpu::THREADS).
///
/// In CUDA the kernel's parameters are the pointers, then the arguments as one structure. In OpenCL they are the pointers'
/// buffers, a buffer with the arguments, and each pointer's offset in its buffer as a `ulong`.
pub(crate) struct Launch<'a> {
    pub kernel: &'a dyn DeviceKernel,
    pub blocks: u32,
    pub pointers: &'a [u64],
    pub arguments: &'a [u8],
}

pub(super) struct Driver {
    pub api: Api,
    /// How many devices there are, or why the driver cannot be used.
    pub count: fn() -> Result<usize>,
    /// Takes an ordinal below the count.
    pub open: fn(usize) -> Result<Box<dyn Backend>>,
}

/// One device, with one stream whose work is done in order. Addresses on it equal none on the host or on another device.
///
/// The methods that move bytes need their ranges to be valid, not empty, and apart.
pub(crate) trait Backend: Send + Sync {
    fn has_doubles(&self) -> bool;

    /// At least one byte, at a multiple of 128.
    fn allocate(&self, bytes: usize) -> Result<u64>;

    /// Frees memory once the work queued so far is done: ours, or with `shared` that of every library.
    ///
    /// # Safety
    /// `address` came from [`Self::allocate`], and is not used again.
    unsafe fn free(&self, address: u64, shared: bool);

    /// At least one byte on the host, which the device reaches at full speed.
    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8>;

    /// # Safety
    /// `start` came from [`Self::allocate_pinned`], and is not used again.
    unsafe fn free_pinned(&self, start: *mut u8);

    /// Returns once it has read the source.
    unsafe fn upload(&self, src: *const u8, dst: u64, bytes: usize) -> Result<()>;

    /// Returns once the copy is complete.
    unsafe fn download(&self, src: u64, dst: *mut u8, bytes: usize) -> Result<()>;

    unsafe fn copy_bytes(&self, src: u64, dst: u64, bytes: usize) -> Result<()>;

    unsafe fn clear_bytes(&self, dst: u64, bytes: usize) -> Result<()>;

    /// # Safety
    /// The kernel has the launch's parameters, and with these values it stays within the allocations that they point into.
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()>;

    fn synchronize(&self) -> Result<()>;

    /// Calls `work` with this as the thread's current device, where the driver has such a thing.
    fn make_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        work();
        Ok(())
    }

    /// Prepares for another library to use our memory. Its stream, if it names one, waits for the work queued so far.
    ///
    /// # Safety
    /// `stream` is a live `CUstream`.
    unsafe fn lend(&self, _stream: Option<usize>) -> Result<()> {
        self.synchronize()
    }
}
