//! The way between regions on a device and messages on the host.

use super::array::address;
use super::{Array, Device};
use crate::error::{Result, error};
use crate::layout::{Order, Region};

/// Each region starts at a multiple of this, which allows the widest accesses.
const ALIGNMENT: usize = 128;

/// Pinned memory on the host, and as much on a device. Regions lie in both alike, without gaps and in C order.
pub(crate) struct Stage {
    on_device: Array<u8>,
    on_host: *mut u8,
}

// SAFETY: it owns the pinned memory, which any thread may use and free.
unsafe impl Send for Stage {}

impl Stage {
    /// Makes `kept` a stage with room for `regions`, and gives their places on the host. Equal neighbours share one.
    pub fn reserve<'a>(
        kept: &mut Option<Self>,
        device: &Device,
        regions: impl Iterator<Item = &'a Region>,
    ) -> Result<Vec<Region>> {
        let (mut places, mut bytes, mut last) = (Vec::<Region>::new(), 0usize, None);
        for region in regions {
            if last.replace(region) == Some(region) {
                places.extend_from_within(places.len() - 1..);
                continue;
            }
            places.push(Region::dense(std::ptr::without_provenance_mut(bytes), region.item_size, &region.shape));
            let end = bytes.checked_add(region.bytes().next_multiple_of(ALIGNMENT));
            bytes = end.ok_or_else(|| error!(Memory, "the messages overflow the address space"))?;
        }
        let stage =
            match kept.take().filter(|stage| stage.on_device.device() == device && stage.on_device.shape()[0] >= bytes)
            {
                Some(stage) => kept.insert(stage),
                None => {
                    // SAFETY: only what has been written is read.
                    let on_device = unsafe { Array::allocate(device, &[bytes], 1, Order::C) }?;
                    let on_host = device.backend().allocate_pinned(bytes.max(1));
                    let on_host =
                        on_host.map_err(|cause| cause.about(format_args!("cannot pin {bytes} bytes for {device}")))?;
                    kept.insert(Self { on_device, on_host })
                }
            };
        places.iter_mut().for_each(|place| place.origin = stage.on_host.wrapping_add(place.origin.addr()));
        Ok(places)
    }

    /// Packs regions on the device, and brings them to the places that were reserved for them.
    ///
    /// # Safety
    /// The regions lie in the device's memory.
    pub unsafe fn pack(&self, regions: &[Region], places: &[Region]) -> Result<()> {
        let device = self.on_device.device();
        // SAFETY: the caller's promise, and the places lie in the stage.
        unsafe {
            let mut distinct = (0..places.len()).filter(|&index| index == 0 || places[index] != places[index - 1]);
            distinct.try_for_each(|index| device.copy_region(&regions[index], &self.twin(&places[index])))?;
            self.used(places)
                .map_or(Ok(()), |bytes| device.backend().download(address(&self.on_device.region), self.on_host, bytes))
        }
    }

    /// The reverse of [`Self::pack`].
    ///
    /// # Safety
    /// As there, and the places hold elements.
    pub unsafe fn unpack(&self, regions: &[Region], places: &[Region]) -> Result<()> {
        let device = self.on_device.device();
        // SAFETY: the caller's promise, and the places lie in the stage.
        unsafe {
            self.used(places).map_or(Ok(()), |bytes| {
                device.backend().upload(self.on_host, address(&self.on_device.region), bytes)
            })?;
            regions.iter().zip(places).try_for_each(|(region, place)| device.copy_region(&self.twin(place), region))
        }
    }

    /// The same place on the device.
    fn twin(&self, place: &Region) -> Region {
        Region {
            origin: self.on_device.region.origin.wrapping_add(place.origin.addr() - self.on_host.addr()),
            ..place.clone()
        }
    }

    fn used(&self, places: &[Region]) -> Option<usize> {
        places.last().map(|last| last.origin.addr() - self.on_host.addr() + last.bytes()).filter(|&bytes| bytes > 0)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // SAFETY: transfers block, so nothing uses it any more.
        unsafe { self.on_device.device().backend().free_pinned(self.on_host) }
    }
}
