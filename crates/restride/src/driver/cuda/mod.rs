//! The CUDA driver, which is loaded when it is first needed.
//!
//! All work goes to the legacy default stream of the device's primary context, which CuPy, PyTorch and JAX share.

mod memory;
pub(crate) mod nvrtc;

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result};

use super::backend::{Api, Backend, DeviceKernel, Driver, Launch};
use super::gpu::THREADS;
use crate::error::{Error, ErrorKind, Result, error};
use memory::Allocator;
use nvrtc::Nvrtc;

pub(super) const DRIVER: Driver = Driver { api: Api::Cuda, count, open: |ordinal| Ok(Box::new(Gpu::open(ordinal)?)) };

/// The legacy default stream.
const STREAM: sys::CUstream = null_mut();

/// One GPU. It is opened once and never closed.
struct Gpu {
    capability: i32,
    context: sys::CUcontext,
    allocator: Allocator,
    /// It is looked for when the first kernel is needed, and again until it is found.
    compiler: OnceLock<Nvrtc>,
    kernels: Mutex<HashMap<String, sys::CUfunction>>,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Gpu {}

fn count() -> Result<usize> {
    static HAS_DRIVER: OnceLock<bool> = OnceLock::new();
    // SAFETY: loading NVIDIA's library runs only its own initialisers. `cudarc` would panic without it.
    if !HAS_DRIVER.get_or_init(|| unsafe { sys::is_culib_present() }) {
        return Err(error!(Device, "no CUDA driver is installed"));
    }
    // `cudarc` would panic at the first function that an older driver lacks.
    let version = driver_version()?;
    if version < 11020 {
        return Err(error!(
            Device,
            "the driver is for CUDA {}.{}, but 11.2 is needed",
            version / 1000,
            version % 1000 / 10
        ));
    }
    result::init().and_then(|()| result::device::get_count()).map(|count| count as usize).map_err(failure)
}

/// The newest CUDA that the driver runs, as in 12040 for 12.4.
fn driver_version() -> Result<i32> {
    let mut version = 0;
    // SAFETY: the pointer is to a live value.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().map(|()| version).map_err(failure)
}

impl Gpu {
    fn open(ordinal: usize) -> Result<Self> {
        // SAFETY: the driver is initialised, and the device is one of its own.
        let open = || unsafe {
            let device = result::device::get(ordinal as i32)?;
            let major = result::device::get_attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
            let minor = result::device::get_attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            let context = result::primary_ctx::retain(device)?;
            let (capability, allocator) = (10 * major + minor, Allocator::new(ordinal as i32)?);
            Ok(Self { capability, context, allocator, compiler: OnceLock::new(), kernels: Mutex::default() })
        };
        open().map_err(failure)
    }

    /// Makes the context current for `work` alone, so that the caller's own choice of device is undisturbed.
    fn enter<T>(&self, work: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        // SAFETY: the context is retained for ever.
        unsafe { sys::cuCtxPushCurrent_v2(self.context) }.result().map_err(failure)?;
        let outcome = work();
        // SAFETY: it was pushed above.
        unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) }.result().and(outcome).map_err(failure)
    }

    fn function(&self, kernel: &dyn DeviceKernel) -> Result<sys::CUfunction> {
        let mut kernels = self.kernels.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&function) = kernels.get(kernel.key()) {
            return Ok(function);
        }
        if self.compiler.get().is_none() {
            _ = self.compiler.set(Nvrtc::find(driver_version()? / 1000, self.capability)?);
        }
        let image = self.compiler.wait().compile(&kernel.source(Api::Cuda))?;
        // SAFETY: the image is machine code from NVRTC. The module is never unloaded; there are only so many kernels.
        let function = self.enter(|| unsafe {
            result::module::get_function(result::module::load_data(image.as_ptr().cast())?, kernel.entry().into())
        })?;
        kernels.insert(kernel.key().to_owned(), function);
        Ok(function)
    }
}

impl Backend for Gpu {
    fn has_doubles(&self) -> bool {
        true
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        self.enter(|| self.allocator.allocate(bytes))
    }

    unsafe fn free(&self, address: u64, shared: bool) {
        // SAFETY: the caller's promise. A failure means that the context is lost, and the memory with it.
        _ = self.enter(|| unsafe { self.allocator.free(address, shared) });
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8> {
        let mut start = null_mut();
        // SAFETY: the pointer is to a live value.
        self.enter(|| unsafe { sys::cuMemAllocHost_v2(&mut start, bytes) }.result()).map(|()| start.cast())
    }

    unsafe fn free_pinned(&self, start: *mut u8) {
        // SAFETY: as in `free`.
        _ = self.enter(|| unsafe { sys::cuMemFreeHost(start.cast()) }.result());
    }

    unsafe fn upload(&self, src: *const u8, dst: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise. The call returns once it has read the source.
        self.enter(|| unsafe { sys::cuMemcpyHtoD_v2(dst, src.cast(), bytes) }.result())
    }

    unsafe fn download(&self, src: u64, dst: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise. The call returns once the copy is complete.
        self.enter(|| unsafe { sys::cuMemcpyDtoH_v2(dst.cast(), src, bytes) }.result())
    }

    unsafe fn copy_bytes(&self, src: u64, dst: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.enter(|| unsafe { result::memcpy_dtod_async(dst, src, bytes, STREAM) })
    }

    unsafe fn clear_bytes(&self, dst: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.enter(|| unsafe { result::memset_d8_async(dst, 0, bytes, STREAM) })
    }

    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let function = self.function(launch.kernel)?;
        let pointers = launch.pointers.iter().map(|pointer| std::ptr::from_ref(pointer).cast::<c_void>());
        let mut parameters: Vec<_> =
            pointers.chain([launch.arguments.as_ptr().cast()]).map(<*const _>::cast_mut).collect();
        let (grid, block) = ((launch.blocks, 1, 1), (THREADS as u32, 1, 1));
        // SAFETY: the caller vouches for the parameters, and the driver copies them before it returns.
        self.enter(|| unsafe { result::launch_kernel(function, grid, block, 0, STREAM, &mut parameters) })
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the default stream always exists.
        self.enter(|| unsafe { result::stream::synchronize(STREAM) })
    }

    fn make_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        self.enter(|| {
            work();
            Ok(())
        })
    }

    unsafe fn lend(&self, stream: Option<usize>) -> Result<()> {
        self.make_current(&mut || self.allocator.open_to_peers())?;
        let Some(stream) = stream else { return Ok(()) };
        // SAFETY: the caller's promise. An event may be destroyed while it is still waited for.
        self.enter(|| unsafe {
            let event = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
            let wait = || {
                result::stream::wait_event(
                    stream as sys::CUstream,
                    event,
                    sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT,
                )
            };
            result::event::record(event, STREAM).and_then(|()| wait()).and(result::event::destroy(event))
        })
    }
}

fn failure(cause: DriverError) -> Error {
    if cause.0 == CUresult::CUDA_ERROR_STUB_LIBRARY {
        return error!(
            Device,
            "the libcuda.so that was loaded is a toolkit's stub, not the driver; take its stubs folder off the library path"
        );
    }
    let kind = if cause.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY { ErrorKind::Memory } else { ErrorKind::Device };
    // The code is looked up by the driver, since a newer one has codes that `cudarc` cannot name.
    Error::new(
        kind,
        format_args!("CUDA: {}", cause.error_string().map_or("unknown error".into(), |text| text.to_string_lossy())),
    )
}
