//! Arrays in a device's memory.

use std::any::Any;
use std::fmt::{self, Debug};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use crate::copy::Context;
use crate::driver::{Api, Device, DeviceMemory};
use crate::dtype::{ByteOrder, DType, Element, Encoding, Untyped};
use crate::error::{Result, Tuple, error};
use crate::layout::{AxisIndex, Geometry, Order, Place, distinct_axes, permutation};
use crate::region::RawRegion;
use crate::region::RegionMut;

/// A handle on an array in a device's memory. Its clones, and the handles that it gives on its parts, share that memory.
///
/// ```
/// use restride::{ByteOrder, DType, device};
/// # restride::unstable::assert_has_a_device();
/// for name in device::available() {
///     let gpu = device::Device::open(&name)?;
///     let matrix = device::Array::zeroed(&gpu, 4, &[4, 2])?.with_dtype(DType::I32, ByteOrder::NATIVE)?;
///     assert!(matrix.item_size() == 4 && matrix.typed::<f32>().is_err());
///     let every_other_row = matrix.typed::<i32>()?.sliced(0, 0..4, 2)?;
///     device::copy(&gpu.upload(&[5, 6])?.broadcast(every_other_row.shape())?, &every_other_row)?;
///
///     let mut column = [0; 4];
///     matrix.typed()?.indexed(1, 0)?.download(&mut column)?;
///     assert_eq!(column, [5, 0, 5, 0]);
/// }
/// # Ok::<(), restride::Error>(())
/// ```
pub struct Array<T> {
    pub(super) memory: Arc<DeviceMemory>,
    /// Its origin is an address on the device, which the host never follows.
    pub(crate) region: RawRegion,
    /// What an untyped array has been told about its elements.
    pub(super) encoding: Option<Encoding>,
    pub(super) element: PhantomData<fn() -> T>,
}

impl Device {
    /// A new array of zeros, in C order.
    pub fn zeros<T: Element>(&self, shape: &[usize]) -> Result<Array<T>> {
        Array::zeroed(self, size_of::<T>(), shape).map(|array| array.retyped())
    }
}

impl Array<Untyped> {
    /// A new array in C order, all of whose bytes are zero.
    pub fn zeroed(device: &Device, item_size: usize, shape: &[usize]) -> Result<Self> {
        // SAFETY: it is cleared at once, and until then no other handle has it.
        unsafe {
            let array = Self::allocate(device, shape, item_size, Order::C)?;
            let context = Context::new(&array.region.space);
            context.clear(&mut RegionMut::new(array.region.clone()));
            context.check().map(|()| array)
        }
    }

    /// A handle on memory of a CUDA device that another library owns, which lives until `owner` is dropped.
    ///
    /// Since that library cannot know what we have queued, a copy to or from this array is complete when it returns.
    ///
    /// # Safety
    /// `origin` is the address of the element at index zero. Every element lies in memory that `device` can reach
    /// from its primary context, and earlier work on it is ordered before the legacy default stream. If it is not
    /// writable, the array is never a destination.
    pub unsafe fn from_raw_parts(
        device: &Device,
        origin: u64,
        item_size: usize,
        shape: &[usize],
        byte_strides: &[isize],
        owner: impl Any + Send + Sync,
    ) -> Result<Self> {
        check_has_addresses(device)?;
        let geometry = Geometry::strided(shape, byte_strides, item_size)?;
        Self::over(
            DeviceMemory::foreign(device, owner),
            std::ptr::without_provenance_mut(origin as usize),
            item_size,
            geometry,
        )
    }

    /// Says which numbers the elements are, for [`convert`](super::convert). The sizes must agree.
    pub fn with_dtype(self, dtype: DType, byte_order: ByteOrder) -> Result<Self> {
        let encoding = self.region.place().with_dtype(dtype, byte_order)?.encoding::<Untyped>()?;
        Ok(Self { encoding: Some(encoding), ..self })
    }

    /// A handle that takes the elements as values of `T`, which has their size, and is their type if they were given one.
    pub fn typed<T: bytemuck::Pod>(&self) -> Result<Array<T>> {
        if let Some(known) = self.encoding.filter(|&known| DType::of::<T>() != Some(known.dtype) || known.swapped) {
            return Err(error!(Type, "the elements are {known}, not {}", std::any::type_name::<T>()));
        }
        crate::copy::check_item_sizes(self.region.item_size, size_of::<T>()).map(|()| self.retyped())
    }
}

fn check_has_addresses(device: &Device) -> Result<()> {
    match device.api() {
        Api::Cuda => Ok(()),
        Api::OpenCl => Err(error!(Value, "memory on {device} cannot be shared with other libraries; only CUDA's can")),
    }
}

impl<T> Array<T> {
    /// # Safety
    /// Every element is written before the array reaches a caller.
    pub(crate) unsafe fn allocate(device: &Device, shape: &[usize], item_size: usize, order: Order) -> Result<Self> {
        let geometry = Geometry::contiguous(shape, order, item_size)?;
        let (memory, origin) = DeviceMemory::allocate(device, geometry.span(item_size))?;
        Self::over(memory, origin, item_size, geometry)
    }

    fn over(memory: DeviceMemory, origin: *mut u8, item_size: usize, geometry: Geometry) -> Result<Self> {
        let region = RawRegion::of(&Place::new(origin, item_size, geometry))?.in_space(Some(memory.device().clone()));
        Ok(Self { memory: Arc::new(memory), region, encoding: None, element: PhantomData })
    }

    /// `region` lies within this array's memory.
    pub(crate) fn part(&self, region: RawRegion) -> Self {
        Self { memory: Arc::clone(&self.memory), region, ..*self }
    }

    /// The elements are values of `U`.
    pub(crate) fn retyped<U>(&self) -> Array<U> {
        Array { memory: Arc::clone(&self.memory), region: self.region.clone(), encoding: None, element: PhantomData }
    }

    pub(super) fn encoding(&self) -> Result<Encoding>
    where
        T: 'static,
    {
        self.encoding.map_or_else(|| self.region.place().encoding::<T>(), Ok)
    }

    /// Whether another library may use it, on a stream of its own.
    pub(super) fn is_shared(&self) -> bool {
        self.memory.is_shared()
    }

    /// Where it lives.
    pub fn device(&self) -> &Device {
        self.memory.device()
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.region.shape
    }

    /// The bytes in one element.
    pub fn item_size(&self) -> usize {
        self.region.item_size
    }

    /// Renumbers the axes and moves nothing: axis `i` of the result is axis `axes[i]` of `self`.
    pub fn permuted(&self, axes: &[impl AxisIndex]) -> Result<Self> {
        Ok(self.part(self.region.permuted(&permutation(axes, self.shape())?)))
    }

    /// Repeats the array to fill `shape`, as [`View::broadcast`](crate::View::broadcast) does.
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let RawRegion { origin, item_size, .. } = self.region;
        let geometry = self.region.place().geometry.broadcast(shape, item_size)?;
        Ok(self.part(RawRegion::of(&Place::new(origin, item_size, geometry))?.in_space(self.region.space.clone())))
    }

    /// Every `step`th index of a range of one axis. A negative step starts from the range's last index.
    pub fn sliced(&self, axis: impl AxisIndex, range: Range<usize>, step: isize) -> Result<Self> {
        let axis = distinct_axes(&[axis], self.shape().len())?[0];
        if range.start > range.end || range.end > self.shape()[axis] || step == 0 {
            let shape = Tuple(self.shape());
            return Err(error!(Value, "cannot take {range:?} in steps of {step} from axis {axis} of shape {shape}"));
        }
        let first = if step < 0 { range.end.saturating_sub(1) } else { range.start };
        let mut region = self.region.clone().narrowed(axis, first..first);
        region.shape[axis] = range.len().div_ceil(step.unsigned_abs());
        region.strides[axis] *= if region.shape[axis] > 1 { step } else { 1 };
        Ok(self.part(region))
    }

    /// One index of an axis, without that axis.
    pub fn indexed(&self, axis: impl AxisIndex, index: usize) -> Result<Self> {
        let axis = distinct_axes(&[axis], self.shape().len())?[0];
        let mut entry = self.sliced(axis, index..index.wrapping_add(1), 1)?;
        entry.region.shape.remove(axis);
        entry.region.strides.remove(axis);
        Ok(entry)
    }

    /// A copy in new memory on the same device, without gaps and in the given order.
    pub fn to_contiguous(&self, order: Order) -> Result<Self> {
        // SAFETY: the copy fills it.
        let fresh = unsafe { Self::allocate(self.device(), self.shape(), self.region.item_size, order) }?;
        super::copy(self, &fresh).map(|()| Self { encoding: self.encoding, ..fresh })
    }

    /// Lends an array on a CUDA device to another library: gives the address of the element at index zero and the strides in
    /// bytes, which stay valid while a handle lives. `stream`, if any, is made to wait for the work queued so far. Later
    /// copies to or from the array are complete when they return.
    ///
    /// # Safety
    /// `stream` is a live `CUstream`. Whatever is written to the array is a valid value of `T`.
    ///
    /// ```
    /// use restride::device::{Array, Device};
    /// if let Ok(gpu) = Device::open("cuda") {
    ///     let (ours, mut out) = (gpu.upload(&[1, 2])?, [0; 2]);
    ///     // SAFETY: the borrower keeps a handle, and writes nothing.
    ///     let theirs = unsafe {
    ///         let (origin, strides) = ours.lend(None)?;
    ///         Array::from_raw_parts(&gpu, origin, 4, &[2], strides, ours.clone())?
    ///     };
    ///     theirs.typed()?.download(&mut out)?;
    ///     assert_eq!(out, [1, 2]);
    /// }
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub unsafe fn lend(&self, stream: Option<usize>) -> Result<(u64, &[isize])> {
        check_has_addresses(self.device())?;
        self.memory.mark_lent();
        // SAFETY: the caller's promise.
        unsafe { self.device().backend().lend(stream) }?;
        Ok((self.region.address(), &self.region.strides))
    }
}

impl<T> Clone for Array<T> {
    fn clone(&self) -> Self {
        self.part(self.region.clone())
    }
}

impl<T> Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({:?} on {})", self.shape(), self.device())
    }
}
