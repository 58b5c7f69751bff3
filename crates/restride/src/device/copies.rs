//! Copies between arrays on one device.

use std::cell::Cell;

use super::array::{Array, Owner};
use super::kernel::Launch;
use crate::copy::problem::{CopyNest, DST, SRC, copy_nest};
use crate::error::{Result, error};
use crate::layout::Order;
use crate::recent::Recent;

/// A launch is planned for a nest, and for the alignment of its operands up to this.
const ALIGNMENT: u64 = 32;

thread_local!(static LAUNCHES: Cell<Recent<(CopyNest, [usize; 2]), Launch>> = Cell::default());

/// Copies each element of `src` to the same index of `dst`, whatever their layouts.
///
/// Both are on one device and have one shape. If they may overlap, the copy goes through a temporary array. The first
/// copy of each kind compiles a kernel; a new shape alone does not.
pub fn copy<T>(src: &Array<T>, dst: &Array<T>) -> Result<()> {
    let device = dst.device();
    if src.device() != device {
        return Err(error!(Value, "the source is on {} but the destination on {device}", src.device()));
    }
    crate::copy::check_item_sizes(src.item_size, dst.item_size)?;
    let nest = copy_nest(&src.geometry, &dst.geometry, dst.item_size)?;
    dst.geometry.check_no_overlap(dst.item_size)?;
    if nest.len() == 0 {
        return Ok(());
    }
    if src.bounds().start < dst.bounds().end && dst.bounds().start < src.bounds().end {
        return copy(&src.to_contiguous(Order::C)?, dst);
    }

    let (from, to) = (src.address_at(&nest, SRC), dst.address_at(&nest, DST));
    if nest.is_one_piece() {
        // SAFETY: both arrays are that one range, and they do not overlap.
        unsafe { device.gpu.copy_bytes(from, to, nest.len()) }?;
    } else {
        let key = (nest, [dst.origin, src.origin].map(|address| (address % ALIGNMENT) as usize));
        let launch = Recent::get_or_make(&LAUNCHES, &key, |(nest, addresses)| Launch::new(nest, *addresses))?;
        // SAFETY: the launch was planned for these arrays, which do not overlap.
        unsafe { device.gpu.launch(&launch, from, to) }?;
    }
    let is_foreign = |array: &Array<T>| matches!(array.memory.owner, Owner::Other(_));
    if is_foreign(src) || is_foreign(dst) { device.synchronize() } else { Ok(()) }
}
