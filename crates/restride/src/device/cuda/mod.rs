//! The CUDA driver, which is loaded when it is first needed.
//!
//! All work goes to the legacy default stream of the device's primary context, which CuPy, PyTorch and JAX share.

pub(super) mod nvrtc;

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result};

use super::kernel::{Launch, THREADS, Variant};
use crate::error::{Error, ErrorKind, Result, error};

/// The legacy default stream.
const STREAM: sys::CUstream = null_mut();
/// How much freed memory stays with us for the next array, instead of going back to the driver.
const KEPT_BYTES: u64 = 1 << 30;

/// One GPU. It is opened once and never closed.
pub(super) struct Gpu {
    pub ordinal: usize,
    capability: i32,
    context: sys::CUcontext,
    pool: sys::CUmemoryPool,
    kernels: Mutex<HashMap<Variant, sys::CUfunction>>,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Gpu {}

/// How many GPUs there are, or why the driver cannot be used.
pub(super) fn count() -> Result<usize> {
    static HAS_DRIVER: OnceLock<bool> = OnceLock::new();
    // SAFETY: loading NVIDIA's library runs only its own initialisers. `cudarc` would panic without it.
    if !HAS_DRIVER.get_or_init(|| unsafe { sys::is_culib_present() }) {
        return Err(error!(Device, "no CUDA driver is installed"));
    }
    result::init().and_then(|()| result::device::get_count()).map(|count| count as usize).map_err(failure)
}

impl Gpu {
    /// `ordinal` is below [`count`].
    pub fn open(ordinal: usize) -> Result<Self> {
        // SAFETY: the driver is initialised, and each pointer is to a live value of the type that it documents. All
        // zeros is a valid `CUmemPoolProps`.
        let open = || unsafe {
            let device = result::device::get(ordinal as i32)?;
            let major = result::device::get_attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
            let minor = result::device::get_attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            let context = result::primary_ctx::retain(device)?;
            let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
            properties.location.id = ordinal as i32;
            let (pool, mut kept) = (result::mem_pool::create(&properties)?, KEPT_BYTES);
            result::mem_pool::set_attribute(
                pool,
                sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                (&raw mut kept).cast(),
            )?;
            Ok(Self { ordinal, capability: 10 * major + minor, context, pool, kernels: Mutex::default() })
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

    pub fn allocate(&self, bytes: usize) -> Result<u64> {
        // SAFETY: the pool lives for ever.
        let address = self.enter(|| unsafe { result::mem_pool::alloc_async(self.pool, bytes.max(1), STREAM) });
        address.map_err(|cause| cause.about(format_args!("cannot allocate {bytes} bytes on cuda:{}", self.ordinal)))
    }

    /// Frees memory once the work queued so far is done: ours, or with `shared` that of every stream.
    ///
    /// # Safety
    /// `address` came from [`Self::allocate`], and is not used again.
    pub unsafe fn free(&self, address: u64, shared: bool) {
        // SAFETY: the caller's promise. A failure means that the context is lost, and the memory with it.
        _ = self.enter(|| unsafe {
            if shared {
                sys::cuCtxSynchronize().result()?;
            }
            result::free_async(address, STREAM)
        });
    }

    /// # Safety
    /// `bytes` are readable from `src` on the host, and writable at `dst` on the device.
    pub unsafe fn upload(&self, src: *const u8, dst: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise. The call returns once it has read the source.
        self.enter(|| unsafe { sys::cuMemcpyHtoD_v2(dst, src.cast(), bytes) }.result())
    }

    /// # Safety
    /// `bytes` are readable from `src` on the device, and writable at `dst` on the host.
    pub unsafe fn download(&self, src: u64, dst: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise. The call returns once the copy is complete.
        self.enter(|| unsafe { sys::cuMemcpyDtoH_v2(dst.cast(), src, bytes) }.result())
    }

    /// # Safety
    /// Both ranges are device memory, and do not overlap.
    pub unsafe fn copy_bytes(&self, src: u64, dst: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.enter(|| unsafe { result::memcpy_dtod_async(dst, src, bytes, STREAM) })
    }

    /// # Safety
    /// The operands hold the nest that was planned, at addresses that it was planned for, and do not overlap.
    pub unsafe fn launch(&self, launch: &Launch, src: u64, dst: u64) -> Result<()> {
        let kernel = self.kernel(launch.variant)?;
        let parameters: [*const c_void; 3] =
            [(&raw const src).cast(), (&raw const dst).cast(), (&raw const launch.arguments).cast()];
        let (grid, block) = ((launch.blocks, 1, 1), (THREADS as u32, 1, 1));
        // SAFETY: the caller's promise. The parameters are the kernel's, and the driver copies them before it returns.
        self.enter(|| unsafe {
            result::launch_kernel(kernel, grid, block, 0, STREAM, &mut parameters.map(<*const _>::cast_mut))
        })
    }

    fn kernel(&self, variant: Variant) -> Result<sys::CUfunction> {
        let mut kernels = self.kernels.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&kernel) = kernels.get(&variant) {
            return Ok(kernel);
        }
        let image = nvrtc::compile(&variant.cuda_source(), self.capability)?;
        // SAFETY: the image is machine code from NVRTC. The module is never unloaded; there are only so many variants.
        let kernel = self.enter(|| unsafe {
            result::module::get_function(result::module::load_data(image.as_ptr().cast())?, c"copy_tiles".into())
        })?;
        kernels.insert(variant, kernel);
        Ok(kernel)
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the default stream always exists.
        self.enter(|| unsafe { result::stream::synchronize(STREAM) })
    }

    /// Makes `stream` wait for the work that we have queued so far.
    ///
    /// # Safety
    /// `stream` is a live `CUstream`.
    pub unsafe fn make_wait(&self, stream: usize) -> Result<()> {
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
    let kind = if cause.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY { ErrorKind::Memory } else { ErrorKind::Device };
    // The code is looked up by the driver, since a newer one has codes that `cudarc` cannot name.
    Error::new(
        kind,
        format_args!("CUDA: {}", cause.error_string().map_or("unknown error".into(), |text| text.to_string_lossy())),
    )
}
