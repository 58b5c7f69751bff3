//! Views of `ndarray` arrays, and the reverse.

use ndarray::{
    ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Axis, Data, DataMut, Dimension, IxDyn, RawArrayViewMut, ShapeBuilder,
};

use super::{Geometry, Place, Region, View, ViewMut};
use crate::dtype::Element;

/// `ndarray` has checked the span. It allows more axes, and a larger broadcast size, than we do; a copy refuses those.
fn place<T>(origin: *const T, shape: &[usize], strides: &[isize]) -> Place {
    let item_size = size_of::<T>();
    // Only the stride of an axis that is never stepped along can wrap.
    let strides = strides.iter().map(|stride| stride.wrapping_mul(item_size as isize)).collect();
    Place::new(origin.cast_mut().cast(), item_size, Geometry::unchecked(shape, strides))
}

impl Region {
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

impl<'a, T: Element, D: Dimension> From<ArrayView<'a, T, D>> for View<'a, T> {
    fn from(array: ArrayView<'a, T, D>) -> Self {
        // SAFETY: the array view borrows its elements for `'a`.
        unsafe { Self::at(place(array.as_ptr(), array.shape(), array.strides())) }
    }
}

impl<'a, T: Element, D: Dimension> From<ArrayViewMut<'a, T, D>> for ViewMut<'a, T> {
    fn from(mut array: ArrayViewMut<'a, T, D>) -> Self {
        let origin = array.as_mut_ptr();
        // SAFETY: the array view borrows its elements exclusively for `'a`, and `ndarray` never lets them overlap.
        unsafe { Self::at(place(origin, array.shape(), array.strides())) }
    }
}

impl<'a, T: Element, S: Data<Elem = T>, D: Dimension> From<&'a ArrayBase<S, D>> for View<'a, T> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        array.view().into()
    }
}

impl<'a, T: Element, S: DataMut<Elem = T>, D: Dimension> From<&'a mut ArrayBase<S, D>> for ViewMut<'a, T> {
    fn from(array: &'a mut ArrayBase<S, D>) -> Self {
        array.view_mut().into()
    }
}

impl<'a, T: Element, D: Dimension> From<&'a ArrayRef<T, D>> for View<'a, T> {
    fn from(array: &'a ArrayRef<T, D>) -> Self {
        array.view().into()
    }
}

impl<'a, T: Element, D: Dimension> From<&'a mut ArrayRef<T, D>> for ViewMut<'a, T> {
    fn from(array: &'a mut ArrayRef<T, D>) -> Self {
        array.view_mut().into()
    }
}
