//! A device's arrays as operands of the dynamically typed calls, and the reverse.

use std::marker::PhantomData;
use std::sync::Arc;

use super::array::Array;
use crate::dtype::Untyped;
use crate::error::{Result, error};
use crate::region::{ElementType, LocalArray};

impl LocalArray<'_> {
    /// An array on a device, whose memory the result shares.
    ///
    /// ```
    /// use restride::dist::dynamic::LocalArray;
    /// # restride::unstable::assert_has_a_device();
    /// for name in restride::device::available() {
    ///     let (gpu, mut out) = (restride::device::Device::open(&name)?, [0; 2]);
    ///     let local = LocalArray::from_device_array(&gpu.upload(&[1, 2])?);
    ///     local.to_device_array()?.typed::<i32>()?.download(&mut out)?;
    ///     assert_eq!((local.device(), out), (Some(&gpu), [1, 2]));
    /// }
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn from_device_array<T: 'static>(array: &Array<T>) -> LocalArray<'static> {
        let element_type = LocalArray::type_of::<T>(array.item_size(), array.encoding);
        LocalArray::in_device_memory(Arc::clone(&array.memory), array.region.clone(), element_type)
    }

    /// A handle on an array that lives on a device. It is refused for the types that [keep theirs](Self::with_element_type).
    pub fn to_device_array(&self) -> Result<Array<Untyped>> {
        if !self.element_type().takes_any_bytes() {
            return Err(error!(Type, "elements of {} cannot be written as bytes", self.element_type()));
        }
        let array = self.handle().ok_or_else(|| error!(Value, "the array is on the host"))?;
        Ok(Array { encoding: self.element_type().encoding, ..array })
    }

    /// The elements are values of `T`.
    pub(crate) fn handle<T>(&self) -> Option<Array<T>> {
        Some(Array {
            memory: self.device_memory.clone()?,
            region: self.raw().clone(),
            encoding: None,
            element: PhantomData,
        })
    }

    /// A new array of zeros on a device. `order` lists the axes from slowest to fastest.
    pub(crate) fn zeros_on(
        device: &super::Device,
        element_type: ElementType,
        shape: &[usize],
        order: &[usize],
    ) -> Result<Self> {
        let stored: Vec<usize> = order.iter().map(|&axis| shape[axis]).collect();
        let Array { memory, region, .. } = Array::zeroed(device, element_type.size(), &stored)?;
        let mut inverse = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &axis)| inverse[axis] = place);
        Ok(Self::in_device_memory(memory, region.permuted(&inverse), element_type))
    }
}
