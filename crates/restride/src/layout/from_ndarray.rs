//! Views of `ndarray` arrays.

use ndarray::{ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Data, DataMut, Dimension};

use super::{Geometry, Place, View, ViewMut};
use crate::dtype::Element;

/// `ndarray` has checked the span. It allows more axes, and a larger broadcast size, than we do; a copy refuses those.
fn place<T>(origin: *const T, shape: &[usize], strides: &[isize]) -> Place {
    let item_size = size_of::<T>();
    // Only the stride of an axis that is never stepped along can wrap.
    let strides = strides.iter().map(|stride| stride.wrapping_mul(item_size as isize)).collect();
    Place::new(origin.cast_mut().cast(), item_size, Geometry::unchecked(shape, strides))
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
