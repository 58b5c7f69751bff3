//! Queues copies on a device.
//!
//! Every function here needs its regions to have one shape, to lie in the device's memory, and not to overlap.

use super::arguments::GpuPlan;
use crate::cache::cached;
use crate::convert::{ConversionSteps, Factor};
use crate::copy::problem::CopyNest;
use crate::driver::{Device, DeviceMemory, Launch};
use crate::error::{Result, error};
use crate::nest::{DST, SRC};
use crate::region::RawRegion;

/// A copy is planned for the alignment of its operands up to this.
const ALIGNMENT: u64 = 32;

/// The nest, the alignments, and any conversion.
type CacheKey = (CopyNest, [usize; 2], Option<ConversionSteps>);

pub(crate) unsafe fn copy_region(device: &Device, src: &RawRegion, dst: &RawRegion) -> Result<()> {
    if dst.bytes() == 0 {
        return Ok(());
    }
    let nest = CopyNest::between(src, dst);
    let starts = [(dst, DST), (src, SRC)].map(|(region, side)| region.address().wrapping_add(nest.start[side] as u64));
    // SAFETY: the caller's promise.
    unsafe {
        match nest.is_contiguous() {
            true => device.backend().copy_bytes(starts[SRC], starts[DST], nest.len()),
            false => launch(device, (nest, [dst, src].map(alignment), None), &Factor::default(), starts),
        }
    }
}

/// The kernel is planned as if both sides had the wider element, and scales the other's offsets down.
pub(crate) unsafe fn convert_region(
    device: &Device,
    src: &RawRegion,
    dst: &RawRegion,
    conversion: ConversionSteps,
    factor: &Factor,
) -> Result<()> {
    if dst.len() == 0 {
        return Ok(());
    }
    let item_size = src.item_size.max(dst.item_size);
    let widened = |region: &RawRegion| {
        let (size, mut wide) = (region.item_size, RawRegion { item_size, ..region.clone() });
        wide.strides.iter_mut().zip(&region.shape).for_each(|(stride, &extent)| *stride *= isize::from(extent > 1));
        if !wide.strides.iter().fold(region.origin.addr(), |bits, &stride| bits | stride as usize).is_multiple_of(size)
        {
            return Err(error!(
                Value,
                "to be converted on a device, elements of {size} bytes must lie at multiples of that"
            ));
        }
        wide.strides.iter_mut().for_each(|stride| *stride *= (item_size / size) as isize);
        Ok(RawRegion { origin: wide.origin.map_addr(|address| address.wrapping_mul(item_size / size)), ..wide })
    };
    let (from, to) = (widened(src)?, widened(dst)?);
    let nest = CopyNest::between(&from, &to);
    let start = |region: &RawRegion, side: usize| nest.start[side] / (item_size / region.item_size) as isize;
    let starts =
        [(dst, DST), (src, SRC)].map(|(region, side)| region.address().wrapping_add(start(region, side) as u64));
    // SAFETY: the caller's promise.
    unsafe { launch(device, (nest, [&to, &from].map(alignment), Some(conversion)), factor, starts) }
}

/// All zeros is an element.
pub(crate) unsafe fn clear_region(device: &Device, dst: &RawRegion) -> Result<()> {
    if dst.bytes() == 0 {
        return Ok(());
    } else if dst.is_dense() {
        // SAFETY: the range is just the region's elements.
        return unsafe { device.backend().clear_bytes(dst.address(), dst.bytes()) };
    }
    let (_memory, origin) = DeviceMemory::allocate(device, dst.item_size)?;
    let zeros = RawRegion { origin, strides: dst.strides.iter().map(|_| 0).collect(), ..dst.clone() };
    // SAFETY: every element of the source is the one new zero, which is freed only after the queued work.
    unsafe {
        device.backend().clear_bytes(zeros.address(), dst.item_size)?;
        copy_region(device, &zeros, dst)
    }
}

unsafe fn launch(device: &Device, key: CacheKey, factor: &Factor, starts: [u64; 2]) -> Result<()> {
    let plan = cached(&key, |(nest, addresses, steps)| GpuPlan::new(nest, *addresses, *steps))?;
    let (pointers, arguments) = ([starts[SRC], starts[DST]], plan.arguments(factor));
    let launch =
        Launch { kernel: &*plan, blocks: plan.blocks, pointers: &pointers, arguments: bytemuck::bytes_of(&arguments) };
    // SAFETY: these are the parameters of `copy.h`, and the plan is for the nest of the regions, at their alignments.
    unsafe { device.backend().launch(&launch) }
}

fn alignment(region: &RawRegion) -> usize {
    (region.address() % ALIGNMENT) as usize
}
