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
            note(unsafe { self.through_the_host(name, homes, exchange, own_work) }?);
        }
        note(device.synchronize());
        self.confirm(name, failure.into_inner().map_or(Ok(()), Err))
    }

    /// Whether the ranks are in one process and on one device, so that they can copy from each other's arrays.
    fn all_are_on(&mut self, device: &Device) -> Result<bool> {
        let is_direct = matches!(self.wire, Wire::Seat(_)) && !self.settings.packs;
        Ok(is_direct && self.gather_words(&[digest(device)])?.iter().all(|&other| other == digest(device)))
    }

    /// An error is on all ranks, and the one inside on this rank alone.
    unsafe fn through_the_host(
        &mut self,
        name: &str,
        homes: Homes<'_>,
        mut exchange: Exchange<'_>,
        own_work: impl FnOnce(),
    ) -> Result<Result<()>> {
        let (mut on_device, mut places) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
        let mut lists = [&mut exchange.sends, &mut exchange.receives];
        let packed = [SENDS, RECEIVES].into_iter().try_for_each(|way| {
            let Some(device) = homes[way] else { return Ok(()) };
            places[way] =
                Stage::reserve(&mut self.device_stages[way], device, lists[way].iter().map(|(_, region)| region))?;
            let entries = lists[way].iter_mut().zip(&places[way]);
            on_device[way] = entries.map(|((_, region), place)| std::mem::replace(region, place.clone())).collect();
            // SAFETY: the caller's promise.
            self.device_stages[way]
                .iter()
                .filter(|_| way == SENDS)
                .try_for_each(|stage| unsafe { stage.pack(&on_device[way], &places[way]) })
        });
        self.confirm(name, packed)?;
        own_work();
        // SAFETY: the caller's promise, and the stages are this rank's own.
        unsafe {
            self.exchange(Exchange { other_order: Default::default(), ..exchange })?;
            Ok(self.device_stages[RECEIVES]
                .iter()
                .try_for_each(|stage| stage.unpack(&on_device[RECEIVES], &places[RECEIVES])))
        }
    }
}
