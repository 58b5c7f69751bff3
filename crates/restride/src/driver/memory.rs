//! Owners of memory on a device, and of the host's memory that a device reaches at full speed.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};

use super::device::Device;
use crate::error::Result;

pub(crate) struct DeviceMemory {
    device: Device,
    owner: Owner,
}

enum Owner {
    /// `lent` says that other streams may have work queued on it.
    Us {
        address: u64,
        lent: AtomicBool,
    },
    Other(#[expect(dead_code, reason = "it is only dropped")] Box<dyn Any + Send + Sync>),
}

impl DeviceMemory {
    /// New memory with any contents, and its address, which the host must never follow.
    pub fn allocate(device: &Device, bytes: usize) -> Result<(Self, *mut u8)> {
        let address = device.backend().allocate(bytes.max(1));
        let address =
            address.map_err(|cause| cause.about(format_args!("cannot allocate {bytes} bytes on {device}")))?;
        let owner = Owner::Us { address, lent: AtomicBool::new(false) };
        Ok((Self { device: device.clone(), owner }, std::ptr::without_provenance_mut(address as usize)))
    }

    /// Another library's memory, which lives until `owner` is dropped.
    pub fn foreign(device: &Device, owner: impl Any + Send + Sync) -> Self {
        Self { device: device.clone(), owner: Owner::Other(Box::new(owner)) }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Notes that another library may use it from now on.
    pub fn mark_lent(&self) {
        if let Owner::Us { lent, .. } = &self.owner {
            lent.store(true, Ordering::Relaxed);
        }
    }

    /// Whether another library may use it, on a stream of its own.
    pub fn is_shared(&self) -> bool {
        !matches!(&self.owner, Owner::Us { lent, .. } if !lent.load(Ordering::Relaxed))
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        match &mut self.owner {
            // SAFETY: we allocated it, and this is its one owner.
            Owner::Us { address, lent } => unsafe { self.device.backend().free(*address, *lent.get_mut()) },
            // A call that failed may have left work queued on it.
            Owner::Other(_) => _ = self.device.synchronize(),
        }
    }
}

pub(crate) struct PinnedMemory {
    device: Device,
    start: *mut u8,
    bytes: usize,
}

// SAFETY: it owns the memory, which any thread may use and free.
unsafe impl Send for PinnedMemory {}

impl PinnedMemory {
    /// It starts as zeros.
    pub fn allocate(device: &Device, bytes: usize) -> Result<Self> {
        let start = device.backend().allocate_pinned(bytes.max(1));
        let start = start.map_err(|cause| cause.about(format_args!("cannot pin {bytes} bytes for {device}")))?;
        // SAFETY: the driver has just given us that many bytes.
        unsafe { start.write_bytes(0, bytes) };
        Ok(Self { device: device.clone(), start, bytes })
    }

    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: we own these bytes and have initialised them. Transfers block, so the device is not using them.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.bytes) }
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        // SAFETY: we allocated it, and transfers block, so nothing uses it any more.
        unsafe { self.device.backend().free_pinned(self.start) }
    }
}
