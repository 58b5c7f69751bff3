//! An exchange whose regions lie on devices.

use std::cell::OnceCell;

use super::exchange::Exchange;
use super::link::Link;
use super::{Wire, digest};
use crate::device::{Device, Stage};
use crate::error::Result;
use crate::layout::Region;

/// The device of the regions to send, and that of those to receive, unless they are on the host.
pub(crate) type Homes<'a> = [Option<&'a Device>; 2];

const SENDS: usize = 0;
const RECEIVES: usize = 1;

impl Link {
    /// If a device takes part, every rank makes the call, with regions on the host where the others' are. It then succeeds or
    /// fails on all, and the device's work is done when it returns.
    ///
    /// # Safety
    /// As for [`Self::exchange`]. Both homes are the same if they are devices, and then nothing is folded.
    pub unsafe fn exchange_between(&mut self, name: &str, homes: Homes<'_>, mut exchange: Exchange<'_>) -> Result<()> {
        let Some(device) = homes[SENDS].or(homes[RECEIVES]) else {
            // SAFETY: the caller's promise.
            return unsafe { self.exchange(exchange) };
        };
        let stays_on_device = homes[SENDS] == homes[RECEIVES];
        let own = if stays_on_device { exchange.take_own(self.rank, self.size) } else { Vec::new() };
        let failure = OnceCell::new();
        let note = |outcome: Result<()>| _ = outcome.map_err(|cause| failure.set(cause));
        let land = |from: &Region, to: &Region| {
            // SAFETY: the caller's promise, and a peer's region is on loan. The device's one queue keeps the order in which
            // lender and borrower add to it.
            note(unsafe { device.copy_region(from, to) });
        };
        let own_work = || own.iter().for_each(|(from, to)| land(from, to));
        if stays_on_device
            && self.all_are_on(device)?
            && let Wire::Seat(seat) = &mut self.wire
        {
            // SAFETY: the caller's promise.
            let traded = unsafe { seat.trade(&exchange.sends, &exchange.receives, own_work, land) };
            self.watch(traded)?;
        } else {
            // SAFETY: the caller's promise.
            let packed = unsafe { self.pack_for_the_host(homes, &mut exchange) };
            self.confirm(name, packed.as_ref().map(drop).map_err(Clone::clone))?;
            let (on_device, places) = packed?;
            own_work();
            // SAFETY: the caller's promise, and the stages are this rank's own.
            unsafe {
                self.exchange(Exchange { other_order: Default::default(), ..exchange })?;
                note(self.device_stages[RECEIVES].as_ref().map_or(Ok(()), |stage| stage.unpack(&on_device, &places)));
            }
        }
        note(device.synchronize());
        self.confirm(name, failure.into_inner().map_or(Ok(()), Err))
    }

    /// Whether the ranks are in one process and on one device, so that they can copy from each other's arrays.
    fn all_are_on(&mut self, device: &Device) -> Result<bool> {
        let is_direct = matches!(self.wire, Wire::Seat(_)) && !self.settings.packs;
        let own = digest(&[device.to_string().as_bytes()]);
        Ok(is_direct && self.gather_words(&[own])?.iter().all(|&other| other == own))
    }

    /// Puts places in the stages in the stead of the regions on a device, and fills those to send. Gives the regions to receive
    /// on a device, and their places.
    unsafe fn pack_for_the_host(&mut self, homes: Homes<'_>, exchange: &mut Exchange<'_>) -> Result<Staged> {
        let (on_device, places) = stage(&mut self.device_stages[SENDS], homes[SENDS], &mut exchange.sends)?;
        if let Some(stage) = &self.device_stages[SENDS] {
            // SAFETY: the caller's promise.
            unsafe { stage.pack(&on_device, &places) }?;
        }
        stage(&mut self.device_stages[RECEIVES], homes[RECEIVES], &mut exchange.receives)
    }
}

/// Regions on a device, and their places on the host.
type Staged = (Vec<Region>, Vec<Region>);

/// There are none if the list's home is the host.
fn stage(kept: &mut Option<Stage>, home: Option<&Device>, list: &mut [(usize, Region)]) -> Result<Staged> {
    let Some(device) = home else { return Ok(Staged::default()) };
    let places = Stage::reserve(kept, device, list.iter().map(|(_, region)| region))?;
    let entries = list.iter_mut().zip(&places);
    Ok((entries.map(|((_, region), place)| std::mem::replace(region, place.clone())).collect(), places))
}
