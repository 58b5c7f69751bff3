//! How every collective call begins: the agreement, and keeping what is read apart from what is written.

use std::ops::{Deref, DerefMut};
use std::sync::MutexGuard;

use super::link::Link;
use super::team::Claim;
use super::{Comm, Wire};
use crate::copy::{Cold, copy_region};
use crate::device::{self, Device};
use crate::error::{Error, Result, error};
use crate::layout::{Order, Region};
use crate::memory::Scratch;

/// What one rank is about to do.
#[derive(Default)]
pub(crate) struct Intent<'a> {
    /// All that the ranks must agree on, for people to read.
    pub arguments: String,
    /// What it reads, unless that is what it writes and the call is safe in place.
    pub src: Option<&'a Region>,
    /// Where that lies, unless it is on the host.
    pub src_device: Option<&'a Device>,
    /// Whether the source may serve as scratch.
    pub overwrites_src: bool,
    pub dst: Option<&'a Region>,
    /// Room for the operands of a fold.
    pub tray_bytes: usize,
}

impl From<String> for Intent<'_> {
    fn from(arguments: String) -> Self {
        Self { arguments, ..Self::default() }
    }
}

/// A call on which all ranks have agreed. It has the communicator to itself.
pub(crate) struct Call<'a> {
    link: MutexGuard<'a, Link>,
    /// The source, or a copy of it. No other rank writes to it.
    pub src: Option<Region>,
    src_device: Option<Device>,
    copy: Scratch,
    device_copy: Option<device::Array<u8>>,
}

impl Comm {
    /// Begins a call that has no operands.
    pub(crate) fn begin(&self, name: &str, arguments: Result<String>) -> Result<Call<'_>> {
        // SAFETY: there is no source.
        unsafe { self.begin_with(name, arguments.map(Intent::from)) }
    }

    /// Takes this rank's part in a call that it refuses, and gives the error that all ranks get.
    pub(crate) fn refuse(&self, name: &str, refusal: Error) -> Error {
        self.begin(name, Err(refusal.clone())).err().unwrap_or(refusal)
    }

    /// # Safety
    /// The elements of the source are readable.
    pub(crate) unsafe fn begin_with(&self, name: &str, intent: Result<Intent<'_>>) -> Result<Call<'_>> {
        let mut call =
            Call { link: self.lock(), src: None, src_device: None, copy: Scratch::default(), device_copy: None };
        call.broken.clone().map_or_else(|| call.transport().check(), Err)?;

        call.calls += 1;

        let intent = intent.and_then(|intent| {
            call.reserve_stage()?;
            call.tray.reserve(intent.tray_bytes)?;
            (call.src, call.src_device) = (intent.src.cloned(), intent.src_device.cloned());
            if intent.src.zip(intent.dst).is_some_and(|(src, dst)| src.may_overlap(dst)) {
                // SAFETY: the caller's promise.
                unsafe { call.copy_source() }?;
            }
            Ok(intent)
        });
        // Handles on a device's memory are shared freely, even in Rust.
        let claims = (call.settings.may_share_memory || call.src_device.is_some()) && call.size > 1;
        if let (Wire::Seat(seat), Ok(intent), true) = (&call.wire, &intent, claims) {
            seat.claim(Claim { dst: intent.dst.cloned(), scratch: call.src.clone().filter(|_| intent.overwrites_src) });
        }
        call.agree(name, intent.as_ref().map(|intent| intent.arguments.as_str()))?;

        if let (Wire::Seat(seat), true) = (&call.wire, claims) {
            let meets = |claimed: &Option<Region>, own: &Region| claimed.as_ref().is_some_and(|it| it.may_overlap(own));
            let rival = intent?.dst.and_then(|dst| seat.claimant(|claim| meets(&claim.dst, dst)));
            let writer = call
                .src
                .as_ref()
                .and_then(|src| seat.claimant(|claim| meets(&claim.dst, src) || meets(&claim.scratch, src)));
            let separated = match (rival, writer) {
                (Some(rival), _) => Err(error!(Value, "its destination may overlap that of rank {rival}")),
                // SAFETY: the caller's promise, and no rank writes before the next round.
                (None, Some(_)) => unsafe { call.copy_source() },
                (None, None) => Ok(()),
            };
            call.confirm(name, separated)?;
        }
        Ok(call)
    }
}

impl Call<'_> {
    /// # Safety
    /// The elements of the source are readable.
    unsafe fn copy_source(&mut self) -> Result<()> {
        let Some(src) = &mut self.src else { return Ok(()) };
        let like_src = |start| Region::ordered(start, src.item_size, &src.shape, src.memory_order().into_iter());
        // SAFETY: the caller's promise, and the copy is new. An earlier one is dropped only after it has been read.
        unsafe {
            if let Some(device) = &self.src_device {
                let copy = device::Array::allocate(device, &[src.bytes()], 1, Order::C)?;
                let to = like_src(copy.region.origin);
                device.copy_region(src, &to)?;
                (*src, self.device_copy) = (to, Some(copy));
            } else {
                let mut copy = Scratch::default();
                copy.reserve(src.bytes())?;
                let to = like_src(copy.start());
                copy_region(src, &to, Cold::default());
                (*src, self.copy) = (to, copy);
            }
        }
        Ok(())
    }
}

impl Deref for Call<'_> {
    type Target = Link;

    fn deref(&self) -> &Link {
        &self.link
    }
}

impl DerefMut for Call<'_> {
    fn deref_mut(&mut self) -> &mut Link {
        &mut self.link
    }
}
