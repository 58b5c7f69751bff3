//! Regions as `ndarray` views.

use ndarray::{Axis, IxDyn, RawArrayViewMut, ShapeBuilder};

use super::raw::RawRegion;

impl RawRegion {
    /// # Safety
    /// It holds values of `T` in one allocation, as a typed view or a part of one does.
    pub(crate) unsafe fn to_ndarray<T>(&self) -> RawArrayViewMut<T, IxDyn> {
        if self.len() == 0 || self.item_size == 0 {
            // SAFETY: no step leaves the address.
            return unsafe { RawArrayViewMut::from_shape_ptr(IxDyn(&self.shape), std::ptr::dangling_mut()) };
        }
        // `ndarray` starts from the lowest element, and takes no negative strides.
        let strides: Vec<usize> = self.strides.iter().map(|stride| stride.unsigned_abs() / self.item_size).collect();
        let lowest = self.origin.wrapping_sub(self.place().geometry.origin());
        // SAFETY: the caller's promise.
        let mut view =
            unsafe { RawArrayViewMut::from_shape_ptr(IxDyn(&self.shape).strides(IxDyn(&strides)), lowest.cast()) };
        (0..strides.len()).filter(|&axis| self.strides[axis] < 0).for_each(|axis| view.invert_axis(Axis(axis)));
        view
    }
}
