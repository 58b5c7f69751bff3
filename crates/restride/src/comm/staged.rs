//! An exchange whose regions lie on a device that the transport cannot reach. They are staged through the host.

use super::agreement::digest;
use super::call::Call;
use super::exchange::{Exchange, Move};
use crate::copy::Context;
use crate::driver::PinnedMemory;
use crate::error::{Result, error};
use crate::machine::OutOfCache;
use crate::region::{RawRegion, RegionMut, SpaceBuffer};

/// Each region starts at a multiple of this, which allows the widest accesses.
const ALIGNMENT: usize = 128;

/// Pinned memory on the host, and as much on a device. Regions lie in both alike, without gaps and in C order.
#[derive(Default)]
pub(super) struct Staging {
    on_device: SpaceBuffer,
    on_host: Option<PinnedMemory>,
    /// How much of each the present exchange uses.
    bytes: usize,
}

impl Staging {
    /// Replaces the list's regions on a device by places on the host. Gives those regions, each with its place on the device.
    fn reserve(&mut self, context: &Context, list: &mut [(usize, RawRegion)]) -> Result<Vec<Move>> {
        let (mut moves, mut offsets) = (Vec::<Move>::new(), Vec::new());
        let mut on_device: Vec<_> =
            list.iter_mut().map(|(_, region)| region).filter(|region| region.space.is_some()).collect();
        self.bytes = 0;
        for (index, region) in on_device.iter().enumerate() {
            // A region that goes to several ranks is staged once.
            if index > 0 && *region == on_device[index - 1] {
                offsets.push(offsets[index - 1]);
                continue;
            }
            offsets.push(self.bytes);
            let end = self.bytes.checked_add(region.bytes().next_multiple_of(ALIGNMENT));
            self.bytes = end.ok_or_else(|| error!(Memory, "the messages overflow the address space"))?;
        }
        let Some(device) = context.space().as_ref().filter(|_| !on_device.is_empty()) else { return Ok(moves) };
        if self.on_device.bytes().space != *context.space()
            || self.on_device.bytes().len() < self.bytes
            || self.on_host.is_none()
        {
            self.on_host = None;
            self.on_device.reserve(context.space(), self.bytes)?;
            self.on_host = Some(PinnedMemory::allocate(device, self.on_device.bytes().len())?);
        }
        let [device_start, host_start] = self.used().map(|bytes| bytes.origin);
        for (region, &offset) in on_device.iter_mut().zip(&offsets) {
            let at = |start: *mut u8| RawRegion::dense(start.wrapping_add(offset), region.item_size, &region.shape);
            let (on_host, place) = (at(host_start), at(device_start).in_space(region.space.clone()));
            let region = std::mem::replace(*region, on_host);
            if moves.last().is_none_or(|(previous, _)| *previous != region) {
                moves.push((region, place));
            }
        }
        Ok(moves)
    }

    /// The bytes that are in use, on the device and on the host.
    fn used(&mut self) -> [RegionMut<'_>; 2] {
        let on_host = self.on_host.as_mut().map_or(&mut [][..], PinnedMemory::as_mut_slice);
        [self.on_device.bytes().narrowed(0, 0..self.bytes), RegionMut::dense(on_host, 1, &[self.bytes])]
    }
}

impl Call<'_> {
    /// Collective. Whether all regions of all ranks lie on one device, and the transport takes them as they are.
    pub(super) fn can_copy_on_device(&mut self, exchange: &Exchange<'_>) -> Result<bool> {
        if !self.capabilities.takes_device_pointers {
            return Ok(false);
        }
        let has_host_regions =
            exchange.sends.iter().chain(&exchange.receives).any(|(_, region)| region.space.is_none());
        let device = self.context.space().as_ref().filter(|_| !has_host_regions);
        let own = device.map_or(0, |device| digest(&[device.to_string().as_bytes()]));
        Ok(self.gather_words(&[own])?.iter().all(|&other| other == own && other != 0))
    }

    /// Collective. Failures of the device are left in the context.
    pub(super) fn exchange_staged(&mut self, mut exchange: Exchange<'_>) -> Result<()> {
        let (state, context) = (&mut *self.state, &self.context);
        let stays_on_device = exchange.sends.iter().chain(&exchange.receives).all(|(_, region)| region.space.is_some());
        let own = if stays_on_device { exchange.take_own(state.rank, state.size) } else { Vec::new() };
        // SAFETY: each region is borrowed by the exchange or is a place in a staging buffer, and the two of a move differ.
        let copy = |context: &Context, from: &RawRegion, to: &RawRegion| unsafe {
            context.copy_raw(from, to, OutOfCache::default())
        };

        let [outgoing, incoming] = &mut state.stagings;
        let reserved = outgoing.reserve(context, &mut exchange.sends).and_then(|sent| {
            sent.iter().for_each(|(region, place)| copy(context, region, place));
            let [on_device, mut on_host] = outgoing.used();
            context.copy(&on_device.into_region(), &mut on_host, OutOfCache::default());
            context.check()?;
            incoming.reserve(context, &mut exchange.receives)
        });
        let received = self.confirm(reserved)?;

        let (state, context) = (&mut *self.state, &self.context);
        own.iter().for_each(|(from, to)| copy(context, from, to));
        exchange.other_order.clear();
        state.exchange(context, exchange)?;
        let [mut on_device, on_host] = state.stagings[1].used();
        context.copy(&on_host.into_region(), &mut on_device, OutOfCache::default());
        received.iter().for_each(|(region, place)| copy(context, place, region));
        Ok(())
    }
}
