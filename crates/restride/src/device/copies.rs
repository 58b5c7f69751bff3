//! Copies between arrays on one device.

use std::cell::Cell;

use super::array::address;
use super::kernel::{Launch, needs_doubles};
use super::{Array, Device};
use crate::copy::convert::{Conversion, Factor, Recipe};
use crate::copy::problem::{CopyNest, DST, SRC, check_shapes};
use crate::dtype::{Numeric, Untyped};
use crate::error::{Result, error};
use crate::layout::{Order, Region};
use crate::recent::Recent;

/// A launch is planned for a nest, and for the alignment of its operands up to this.
const ALIGNMENT: u64 = 32;

type Question = (CopyNest, [usize; 2], Option<Recipe>);

thread_local!(static LAUNCHES: Cell<Recent<Question, Launch>> = Cell::default());

/// Copies each element of `src` to the same index of `dst`, whatever their layouts.
///
/// Both are on one device and have one shape. If they may overlap, the copy goes through a temporary array. The first
/// copy of each kind compiles a kernel; a new shape alone does not.
///
/// ```
/// use restride::device;
/// # restride::unstable::assert_has_a_device();
/// for name in device::available() {
///     let (line, mut out) = (device::Device::open(&name)?.upload(&[1, 2, 3])?, [0; 3]);
///     device::copy(&line.sliced(0, 0..3, -1)?, &line)?;
///     line.download(&mut out)?;
///     assert_eq!(out, [3, 2, 1]);
/// }
/// # Ok::<(), restride::Error>(())
/// ```
pub fn copy<T>(src: &Array<T>, dst: &Array<T>) -> Result<()> {
    crate::copy::check_item_sizes(src.region.item_size, dst.region.item_size)?;
    // SAFETY: `checked` passes regions of the arrays that do not overlap.
    checked(src, dst, |from| unsafe { dst.device().copy_region(from, &dst.region) })
}

/// The same as [`copy`], with a cast, a scale or a conjugate in the same pass. The results are those of the
/// [host](crate::convert).
///
/// ```
/// use restride::{Conversion, device};
/// # restride::unstable::assert_has_a_device();
/// for name in device::available() {
///     let gpu = device::Device::open(&name)?;
///     let (bytes, floats, mut out) = (gpu.upload(&[2u8, 5])?, gpu.zeros::<f32>(&[2])?, [0.0; 2]);
///     device::convert(&bytes, &floats, Conversion::new().scale(0.5f32))?;
///     floats.download(&mut out)?;
///     assert_eq!(out, [1.0, 2.5]);
/// }
/// # Ok::<(), restride::Error>(())
/// ```
pub fn convert<S: Numeric, D: Numeric>(src: &Array<S>, dst: &Array<D>, conversion: Conversion) -> Result<()> {
    let (device, (recipe, factor)) = (dst.device(), conversion.prepare(src.encoding()?, dst.encoding()?)?);
    if recipe.is_a_move() {
        return copy::<Untyped>(&src.retyped(), &dst.retyped());
    } else if needs_doubles(&recipe) && !device.backend().has_doubles() {
        return Err(error!(
            Type,
            "{device} has no float64, which this conversion from {} to {} needs", recipe.from, recipe.to
        ));
    }
    // SAFETY: as in `copy`.
    checked(src, dst, |from| unsafe { device.convert_region(from, &dst.region, recipe, &factor) })
}

/// Calls `write` with the source, or with a copy of it that the destination does not overlap.
fn checked<S, D>(src: &Array<S>, dst: &Array<D>, write: impl FnOnce(&Region) -> Result<()>) -> Result<()> {
    let (device, to) = (dst.device(), dst.region.place());
    if src.device() != device {
        return Err(error!(Value, "the source is on {} but the destination on {device}", src.device()));
    }
    check_shapes(&src.region.place().geometry, &to.geometry, to.item_size.max(src.region.item_size))?;
    to.geometry.check_no_overlap(to.item_size)?;
    let apart = src.region.may_overlap(&dst.region).then(|| src.to_contiguous(Order::C)).transpose()?;
    write(&apart.as_ref().unwrap_or(src).region)?;
    if src.is_shared() || dst.is_shared() { device.synchronize() } else { Ok(()) }
}

/// All of these need their regions to have one shape, to lie in this device's memory, and not to overlap.
impl Device {
    pub(crate) unsafe fn copy_region(&self, src: &Region, dst: &Region) -> Result<()> {
        if dst.bytes() == 0 {
            return Ok(());
        }
        let nest = CopyNest::between(src, dst);
        let starts =
            [(dst, DST), (src, SRC)].map(|(region, side)| address(region).wrapping_add(nest.start[side] as u64));
        // SAFETY: the caller's promise.
        unsafe {
            match nest.is_one_piece() {
                true => self.backend().copy_bytes(starts[SRC], starts[DST], nest.len()),
                false => self.launch((nest, [dst, src].map(alignment), None), &Factor::default(), starts),
            }
        }
    }

    /// The kernel is planned as if both sides had the wider element, and scales the other's offsets down.
    unsafe fn convert_region(&self, src: &Region, dst: &Region, recipe: Recipe, factor: &Factor) -> Result<()> {
        if dst.len() == 0 {
            return Ok(());
        }
        let item_size = src.item_size.max(dst.item_size);
        let widened = |region: &Region| {
            let (size, mut wide) = (region.item_size, Region { item_size, ..region.clone() });
            wide.strides.iter_mut().zip(&region.shape).for_each(|(stride, &extent)| *stride *= isize::from(extent > 1));
            if !wide
                .strides
                .iter()
                .fold(region.origin.addr(), |bits, &stride| bits | stride as usize)
                .is_multiple_of(size)
            {
                return Err(error!(
                    Value,
                    "to be converted on a device, elements of {size} bytes must lie at multiples of that"
                ));
            }
            wide.strides.iter_mut().for_each(|stride| *stride *= (item_size / size) as isize);
            Ok(Region { origin: wide.origin.map_addr(|address| address.wrapping_mul(item_size / size)), ..wide })
        };
        let (from, to) = (widened(src)?, widened(dst)?);
        let nest = CopyNest::between(&from, &to);
        let start = |region: &Region, side: usize| nest.start[side] / (item_size / region.item_size) as isize;
        let starts =
            [(dst, DST), (src, SRC)].map(|(region, side)| address(region).wrapping_add(start(region, side) as u64));
        // SAFETY: the caller's promise.
        unsafe { self.launch((nest, [&to, &from].map(alignment), Some(recipe)), factor, starts) }
    }

    /// All zeros is an element.
    pub(crate) unsafe fn clear_region(&self, dst: &Region) -> Result<()> {
        // SAFETY: the caller's promise, and every element of the source is the one zero.
        unsafe {
            if dst.bytes() == 0 {
                Ok(())
            } else if dst.is_dense() {
                self.backend().clear_bytes(address(dst), dst.bytes())
            } else {
                let zero = Array::zeroed(self, dst.item_size, &[])?;
                self.copy_region(&zero.broadcast(&dst.shape)?.region, dst)
            }
        }
    }

    unsafe fn launch(&self, question: Question, factor: &Factor, starts: [u64; 2]) -> Result<()> {
        let launch = Recent::get_or_make(&LAUNCHES, &question, |(nest, addresses, recipe)| {
            Launch::new(nest, *addresses, *recipe)
        })?;
        // SAFETY: the caller's promise.
        unsafe { self.backend().launch(&launch, factor, starts[SRC], starts[DST]) }
    }
}

fn alignment(region: &Region) -> usize {
    (address(region) % ALIGNMENT) as usize
}
