//! What a driver must supply. Everything else is written once, over this.

use super::Api;
use super::kernel::Launch;
use crate::copy::convert::Factor;
use crate::error::Result;

pub(super) struct Driver {
    pub api: Api,
    /// How many devices there are, or why the driver cannot be used.
    pub count: fn() -> Result<usize>,
    /// Takes an ordinal below the count.
    pub open: fn(usize) -> Result<Box<dyn Backend>>,
}

/// One device, with one queue whose work is done in order. Addresses on it equal none on the host or on another device.
///
/// The methods that move bytes need their ranges to be valid, not empty, and apart.
pub(super) trait Backend: Send + Sync {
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
    /// The operands hold the nest that was planned, at addresses that it was planned for, and do not overlap.
    unsafe fn launch(&self, launch: &Launch, factor: &Factor, src: u64, dst: u64) -> Result<()>;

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
