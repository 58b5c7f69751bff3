//! The OpenCL driver, which is loaded when it is first needed.
//!
//! Its buffers have no addresses, so each is given a range of made-up ones.

use std::collections::{BTreeMap, HashMap};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use opencl3::command_queue::{self as queue, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::error_codes::{self as codes, ClError};
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::{self, Buffer, ClMem};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_device_id, cl_event, cl_int};

use super::backend::{Api, Backend, DeviceKernel, Driver, Launch};
use super::gpu::THREADS;
use crate::error::{Error, ErrorKind, Result, error};

pub(super) const DRIVER: Driver = Driver { api: Api::OpenCl, count: || Ok(devices()?.len()), open };

/// Where the made-up addresses of one buffer lie: above any real ones, and never where an earlier buffer's did.
static NEXT_ADDRESS: AtomicU64 = AtomicU64::new(1 << 60);

/// NVIDIA's driver is reported to hang on one fill of 2 GiB or more.
const MOST_FILLED_BYTES: usize = 1 << 30;

struct OpenCl {
    context: Context,
    queue: CommandQueue,
    has_doubles: bool,
    largest_buffer: u64,
    /// By their first address: a made-up one, or for pinned memory the host's.
    buffers: Mutex<BTreeMap<u64, Arc<Buffer<u8>>>>,
    /// The lock also keeps two threads from setting a kernel's arguments at once.
    kernels: Mutex<HashMap<String, Kernel>>,
}

/// Those of all platforms. One that does not answer has none.
fn devices() -> Result<Vec<cl_device_id>> {
    // While one thread starts PoCL, the others are told that it has no devices.
    static ASKING: Mutex<()> = Mutex::new(());
    let _alone = lock(&ASKING);
    let platforms = opencl3::platform::get_platforms().unwrap_or_default();
    let devices: Vec<_> =
        platforms.iter().flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default()).collect();
    if devices.is_empty() { Err(error!(Device, "no OpenCL driver with a device is installed")) } else { Ok(devices) }
}

fn open(ordinal: usize) -> Result<Box<dyn Backend>> {
    let device = Device::new(*devices()?.get(ordinal).ok_or_else(|| error!(Device, "the device has gone"))?);
    if device.max_work_group_size().map_err(failure)? < THREADS || !device.endian_little().map_err(failure)? {
        return Err(error!(Device, "the kernels need a little-endian device with work-groups of {THREADS}"));
    }
    let context = Context::from_device(&device).map_err(failure)?;
    Ok(Box::new(OpenCl {
        queue: CommandQueue::create_default(&context, 0).map_err(failure)?,
        context,
        has_doubles: device.extensions().map_err(failure)?.split(' ').any(|name| name == "cl_khr_fp64"),
        largest_buffer: device.max_mem_alloc_size().map_err(failure)?,
        buffers: Mutex::default(),
        kernels: Mutex::default(),
    }))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Releases the event of a command.
fn queued(outcome: Result<cl_event, cl_int>) -> Result<()> {
    outcome.map(|event| drop(Event::new(event))).map_err(|code| failure(ClError(code)))
}

impl OpenCl {
    fn create(&self, flags: memory::cl_mem_flags, bytes: usize) -> Result<Buffer<u8>> {
        if bytes as u64 > self.largest_buffer {
            return Err(error!(Memory, "its largest buffer has {} bytes", self.largest_buffer));
        }
        // SAFETY: none of the flags asks for a pointer.
        unsafe { Buffer::create(&self.context, memory::CL_MEM_READ_WRITE | flags, bytes, null_mut()) }.map_err(failure)
    }

    /// The buffer that an address lies in, and its offset there.
    fn find(&self, address: u64) -> (Arc<Buffer<u8>>, usize) {
        let buffers = lock(&self.buffers);
        let (start, buffer) = buffers.range(..=address).next_back().expect("the address is in a live buffer");
        (Arc::clone(buffer), (address - start) as usize)
    }

    fn compile(&self, kernel: &dyn DeviceKernel) -> Result<Kernel> {
        let program = Program::create_and_build_from_source(&self.context, &kernel.source(Api::OpenCl), "-w");
        let program = program.map_err(|log| error!(Device, "OpenCL: {}", log.replace(char::is_control, " ").trim()))?;
        Kernel::create(&program, &kernel.entry().to_string_lossy()).map_err(failure)
    }
}

// OpenCL keeps a released buffer until the commands that use it are done.
impl Backend for OpenCl {
    fn has_doubles(&self) -> bool {
        self.has_doubles
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let buffer = self.create(0, bytes)?;
        // Drivers find the memory only when a buffer is first used. This makes a lack of it show here.
        // SAFETY: the buffer is live, and the list has one entry.
        queued(unsafe {
            queue::enqueue_migrate_mem_object(
                self.queue.get(),
                1,
                &buffer.get(),
                memory::CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED,
                0,
                null(),
            )
        })?;
        let address = NEXT_ADDRESS.fetch_add((bytes as u64 + 1).next_multiple_of(128), Ordering::Relaxed);
        lock(&self.buffers).insert(address, Arc::new(buffer));
        Ok(address)
    }

    unsafe fn free(&self, address: u64, _: bool) {
        lock(&self.buffers).remove(&address);
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8> {
        let (buffer, mut start) = (self.create(memory::CL_MEM_ALLOC_HOST_PTR, bytes)?, null_mut());
        let access = memory::CL_MAP_READ | memory::CL_MAP_WRITE;
        // SAFETY: the range is the whole buffer, which stays mapped until it is freed.
        unsafe { self.queue.enqueue_map_buffer(&buffer, CL_BLOCKING, access, 0, bytes, &mut start, &[]) }
            .map_err(failure)?;
        lock(&self.buffers).insert(start.addr() as u64, Arc::new(buffer));
        Ok(start.cast())
    }

    unsafe fn free_pinned(&self, start: *mut u8) {
        if let Some(buffer) = lock(&self.buffers).remove(&(start.addr() as u64)) {
            // SAFETY: it was mapped there. A failure means that the context is lost, and the memory with it.
            _ = unsafe { self.queue.enqueue_unmap_mem_object(buffer.get(), start.cast(), &[]) };
        }
    }

    unsafe fn upload(&self, src: *const u8, dst: u64, bytes: usize) -> Result<()> {
        let (buffer, at) = self.find(dst);
        // SAFETY: the caller's promise, and the call blocks.
        queued(unsafe {
            queue::enqueue_write_buffer(self.queue.get(), buffer.get(), CL_BLOCKING, at, bytes, src.cast(), 0, null())
        })
    }

    unsafe fn download(&self, src: u64, dst: *mut u8, bytes: usize) -> Result<()> {
        let (buffer, at) = self.find(src);
        // SAFETY: the caller's promise, and the call blocks.
        queued(unsafe {
            queue::enqueue_read_buffer(self.queue.get(), buffer.get(), CL_BLOCKING, at, bytes, dst.cast(), 0, null())
        })
    }

    unsafe fn copy_bytes(&self, src: u64, dst: u64, bytes: usize) -> Result<()> {
        let ((src, from), (dst, to)) = (self.find(src), self.find(dst));
        // SAFETY: the caller's promise.
        queued(unsafe {
            queue::enqueue_copy_buffer(self.queue.get(), src.get(), dst.get(), from, to, bytes, 0, null())
        })
    }

    unsafe fn clear_bytes(&self, dst: u64, bytes: usize) -> Result<()> {
        let ((buffer, at), zeros) = (self.find(dst), [0u8; 16]);
        let pattern = 1 << (at | bytes | zeros.len()).trailing_zeros();
        let (queue, zeros, end) = (self.queue.get(), zeros.as_ptr().cast(), at + bytes);
        (at..end).step_by(MOST_FILLED_BYTES).try_for_each(|start| {
            let len = MOST_FILLED_BYTES.min(end - start);
            // SAFETY: the caller's promise. The driver copies the pattern before it returns.
            queued(unsafe { queue::enqueue_fill_buffer(queue, buffer.get(), zeros, pattern, start, len, 0, null()) })
        })
    }

    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let found: Vec<_> = launch.pointers.iter().map(|&pointer| self.find(pointer)).collect();
        let (mut kernels, key) = (lock(&self.kernels), launch.kernel.key());
        let is_new = !kernels.contains_key(key);
        if is_new {
            kernels.insert(key.to_owned(), self.compile(launch.kernel)?);
        }
        let (kernel, flags) = (&kernels[key], memory::CL_MEM_READ_ONLY | memory::CL_MEM_COPY_HOST_PTR);
        // SAFETY: the caller vouches for the parameters, and the driver only reads them, at once.
        unsafe {
            // A kernel's own parameters may be limited to 1 KiB.
            let (start, len) = (launch.arguments.as_ptr().cast_mut().cast(), launch.arguments.len());
            let arguments = Buffer::<u8>::create(&self.context, flags, len, start).map_err(failure)?;
            let buffers = found.iter().map(|(buffer, _)| buffer.get()).chain([arguments.get()]);
            buffers.zip(0..).try_for_each(|(buffer, place)| kernel.set_arg(place, &buffer)).map_err(failure)?;
            let mut offsets = found.iter().map(|&(_, offset)| offset as u64).zip(found.len() as u32 + 1..);
            offsets.try_for_each(|(offset, place)| kernel.set_arg(place, &offset)).map_err(failure)?;
            self.queue
                .enqueue_nd_range_kernel(kernel.get(), 1, null(), &(launch.blocks as usize * THREADS), &THREADS, &[])
                .map_err(failure)?;
        }
        // Some drivers finish compiling in a thread of their own, which crashes if the process exits meanwhile.
        if is_new { self.synchronize() } else { self.queue.flush().map_err(failure) }
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.finish().map_err(failure)
    }
}

fn failure(cause: ClError) -> Error {
    let lacks_memory = [codes::CL_MEM_OBJECT_ALLOCATION_FAILURE, codes::CL_OUT_OF_HOST_MEMORY].contains(&cause.0);
    Error::new(if lacks_memory { ErrorKind::Memory } else { ErrorKind::Device }, format_args!("OpenCL: {cause}"))
}
