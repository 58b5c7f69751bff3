//! Arrays in a device's memory, and transfers to and from the host.

use std::any::Any;
use std::fmt::{self, Debug};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Device;
use crate::copy::problem::{CopyNest, DST, SRC, check_shapes, copy_nest};
use crate::dtype::Untyped;
use crate::error::Result;
use crate::layout::{AxisIndex, Geometry, Order, Place, View, ViewMut, permutation};

/// A handle on an array in a device's memory. Clones and [permuted](Self::permuted) handles share that memory.
pub struct Array<T> {
    pub(super) memory: Arc<Memory>,
    /// The address of the element at index zero.
    pub(super) origin: u64,
    pub(super) item_size: usize,
    /// Its strides count bytes.
    pub(super) geometry: Geometry,
    element: PhantomData<fn() -> T>,
}

pub(super) struct Memory {
    pub device: Device,
    pub owner: Owner,
}

pub(super) enum Owner {
    /// `lent` says that other streams may have work queued on it.
    Us {
        address: u64,
        lent: AtomicBool,
    },
    Other(#[expect(dead_code, reason = "it is only dropped")] Box<dyn Any + Send + Sync>),
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Owner::Us { address, lent } = &mut self.owner {
            // SAFETY: this was the last handle on the allocation.
            unsafe { self.device.gpu.free(*address, *lent.get_mut()) }
        }
    }
}

impl Device {
    /// Copies an array from the host. The result is in C order.
    pub fn upload<'a, T: 'a>(&self, src: impl Into<View<'a, T>>) -> Result<Array<T>> {
        let src = src.into().place;
        // SAFETY: it is filled below.
        let array = unsafe { Array::allocate(self, src.geometry.shape(), src.item_size, Order::C) }?;
        let packed;
        let start =
            match src.geometry.is_plain() && copy_nest(&src.geometry, &array.geometry, src.item_size)?.is_one_piece() {
                true => src.origin.cast_const(),
                false => {
                    // SAFETY: a view's elements are readable, and any bytes are valid.
                    packed = unsafe { crate::copy::collect::<u8>(&src, Order::C, src.item_size) }?;
                    packed.as_ptr()
                }
            };
        // SAFETY: both sides hold the array without gaps.
        unsafe { self.gpu.upload(start, array.origin, array.geometry.span(array.item_size)) }?;
        Ok(array)
    }
}

impl Array<Untyped> {
    /// A handle on memory that another library owns, which lives until `owner` is dropped.
    ///
    /// Since that library cannot know what we have queued, a copy to or from this array is complete when it returns.
    ///
    /// # Safety
    /// `origin` is the address of the element at index zero. Every element lies in memory that `device` can reach
    /// from its primary context, and earlier work on it is ordered before the legacy default stream.
    pub unsafe fn from_raw_parts(
        device: &Device,
        origin: u64,
        item_size: usize,
        shape: &[usize],
        byte_strides: &[isize],
        owner: impl Any + Send + Sync,
    ) -> Result<Self> {
        let geometry = Geometry::strided(shape, byte_strides, item_size)?;
        let memory = Arc::new(Memory { device: device.clone(), owner: Owner::Other(Box::new(owner)) });
        Ok(Self { memory, origin, item_size, geometry, element: PhantomData })
    }
}

impl<T> Array<T> {
    /// # Safety
    /// Every element is written before the array reaches a caller.
    pub(super) unsafe fn allocate(device: &Device, shape: &[usize], item_size: usize, order: Order) -> Result<Self> {
        let geometry = Geometry::contiguous(shape, order, item_size)?;
        let origin = device.gpu.allocate(geometry.span(item_size))?;
        let memory = Arc::new(Memory {
            device: device.clone(),
            owner: Owner::Us { address: origin, lent: AtomicBool::new(false) },
        });
        Ok(Self { memory, origin, item_size, geometry, element: PhantomData })
    }

    /// Where it lives.
    pub fn device(&self) -> &Device {
        &self.memory.device
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.geometry.shape()
    }

    /// Renumbers the axes and moves nothing: axis `i` of the result is axis `axes[i]` of `self`.
    pub fn permuted(&self, axes: &[impl AxisIndex]) -> Result<Self> {
        Ok(Self { geometry: self.geometry.permuted(&permutation(axes, self.shape())?), ..self.clone() })
    }

    /// A copy in new memory on the same device, without gaps and in the given order.
    pub fn to_contiguous(&self, order: Order) -> Result<Self> {
        // SAFETY: the copy fills it.
        let fresh = unsafe { Self::allocate(self.device(), self.shape(), self.item_size, order) }?;
        super::copy(self, &fresh).map(|()| fresh)
    }

    /// Copies the array to the host, into a view of the same shape.
    pub fn download<'a>(&self, dst: impl Into<ViewMut<'a, T>>) -> Result<()>
    where
        T: 'a,
    {
        let dst = dst.into().place;
        crate::copy::check_item_sizes(self.item_size, dst.item_size)?;
        check_shapes(&self.geometry, &dst.geometry, self.item_size)?;
        let nest =
            dst.geometry.is_plain().then(|| copy_nest(&self.geometry, &dst.geometry, self.item_size)).transpose()?;
        if let Some(nest) = nest.filter(CopyNest::is_one_piece) {
            // SAFETY: both sides hold the same one range, and the elements on the device are valid values of `T`.
            return unsafe {
                self.device().gpu.download(
                    self.address_at(&nest, SRC),
                    dst.origin.wrapping_offset(nest.start[DST]),
                    nest.len(),
                )
            };
        }
        let geometry = Geometry::contiguous(self.shape(), Order::C, self.item_size)?;
        let packed = if self.geometry == geometry { self.clone() } else { self.to_contiguous(Order::C)? };
        let len = geometry.span(self.item_size);
        let mut bytes = crate::memory::reserve::<u8>(len)?;
        let on_host = Place::new(bytes.as_mut_ptr(), self.item_size, geometry);
        // SAFETY: the vector has room for the packed array, which fills it before it is read.
        unsafe {
            self.device().gpu.download(packed.origin, on_host.origin, len)?;
            crate::copy::copy_places(&on_host, &dst)
        }
    }

    /// Lends the array to another library: gives the address of the element at index zero and the strides in bytes,
    /// which stay valid while a handle lives. `stream`, if any, is made to wait for the work queued so far.
    ///
    /// # Safety
    /// `stream` is a live `CUstream`. Whatever is written to the array is a valid value of `T`.
    pub unsafe fn lend(&self, stream: Option<usize>) -> Result<(u64, &[isize])> {
        if let Owner::Us { lent, .. } = &self.memory.owner {
            lent.store(true, Ordering::Relaxed);
        }
        // SAFETY: the caller's promise.
        stream.map_or(Ok(()), |stream| unsafe { self.device().gpu.make_wait(stream) })?;
        Ok((self.origin, self.geometry.strides()))
    }

    /// The address at which a nest starts, if this array is its operand `side`.
    pub(super) fn address_at(&self, nest: &CopyNest, side: usize) -> u64 {
        self.origin.wrapping_add_signed(nest.start[side] as i64)
    }

    /// From the lowest address to the end of the highest element.
    pub(super) fn bounds(&self) -> Range<u64> {
        let start = self.origin.wrapping_sub(self.geometry.origin() as u64);
        start..start.wrapping_add(self.geometry.span(self.item_size) as u64)
    }
}

impl<T> Clone for Array<T> {
    fn clone(&self) -> Self {
        Self { memory: Arc::clone(&self.memory), geometry: self.geometry.clone(), ..*self }
    }
}

impl<T> Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({:?} on {})", self.shape(), self.device())
    }
}
