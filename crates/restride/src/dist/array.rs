//! A distributed array of a Rust type, and this rank's elements of it.

use std::fmt::{self, Debug};
use std::marker::PhantomData;

use super::Distribution;
use super::block::{Block, order_with_components};
use crate::device::{self, Device};
use crate::dtype::Element;
use crate::error::{Result, Tuple, error};
use crate::layout::{Item, Operand, PerAxis, Region, View, ViewMut, check_size};
use crate::memory::zeroed;

/// One rank's block of a distributed array. It owns its elements, or [borrows](Distribution::wrap) them for `'a`.
///
/// Any *components* come first. They are axes that are never split, such as the 3 of a vector field. A reference to an array
/// turns into a [`View`] or a [`ViewMut`] of its elements without the halo. `P` says where the blocks live: [`OnHost`] or
/// [`OnDevice`](super::OnDevice).
///
/// ```
/// # #[cfg(feature = "ndarray")]
/// restride::dist::run(2, |comm| {
///     use restride::dist::{Distribution, GridOptions};
///     let line = Distribution::new(&comm, &[4], GridOptions::new().halo(&[1]))?;
///     let mut u = line.zeros::<i32>(&[])?;
///     u.local_mut().fill(comm.rank() as i32 + 1);
///     u.fill_halo()?;
///     assert_eq!(u.as_slice().unwrap(), [[2, 1, 1, 2], [1, 2, 2, 1]][comm.rank()]);
///     assert_eq!(u.sum::<i64>()?, 6);
///     Ok::<(), restride::Error>(())
/// })?;
/// # Ok::<(), restride::Error>(())
/// ```
pub struct Array<'a, T, P = OnHost> {
    pub(super) block: Block,
    /// What the block points into, if it is not borrowed.
    _owned: Vec<T>,
    borrow: PhantomData<(&'a mut [T], P)>,
}

/// Says that the blocks of an [`Array`] are in the host's memory.
///
/// ```
/// use restride::dist::{Array, Distribution, GridOptions, OnHost};
/// restride::dist::run(1, |comm| {
///     let u: Array<'_, u8, OnHost> = Distribution::new(&comm, &[2], GridOptions::new())?.zeros(&[])?;
///     assert_eq!(u.as_slice().unwrap(), [0, 0]);
///     Ok::<(), restride::Error>(())
/// })?;
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Debug)]
pub enum OnHost {}

impl Distribution {
    /// A new array of zeros, stored in this distribution's order after its `components`.
    pub fn zeros<T: Element>(&self, components: &[usize]) -> Result<Array<'static, T>> {
        self.zeros_at(None, components)
    }

    /// `P` says whether there is a device.
    pub(super) fn zeros_at<T: Element, P>(
        &self,
        device: Option<&Device>,
        components: &[usize],
    ) -> Result<Array<'static, T, P>> {
        let shape: PerAxis<usize> = components.iter().copied().chain(self.padded_shape()).collect();
        check_size(&shape, size_of::<T>())?;
        let len = shape.iter().product();
        let on_device = device.map(|device| device::Array::zeroed(device, size_of::<T>(), &[len])).transpose()?;
        let mut data = zeroed::<T>(if on_device.is_some() { 0 } else { len })?;
        let origin = on_device.as_ref().map_or(data.as_mut_ptr().cast(), |array| array.region.origin);
        let region =
            Region::ordered(origin, size_of::<T>(), &shape, order_with_components(self, components.len()).into_iter());
        let block = Block { on_device, ..Block::new(self, Operand { region, item: Item::of::<T>() })? };
        Ok(Array { block, _owned: data, borrow: PhantomData })
    }

    /// An array over the caller's memory, which has any components, then the extents of this rank's box with its halo.
    ///
    /// Any strides will do, but exchanges are planned for this distribution's order.
    pub fn wrap<'a, T: Element>(&self, padded: impl Into<ViewMut<'a, T>>) -> Result<Array<'a, T>> {
        Ok(Array::over(Block::new(self, Operand::of::<T>(&padded.into().place)?)?))
    }
}

impl<T: Element, P> Array<'_, T, P> {
    pub(super) fn over(block: Block) -> Self {
        Self { block, _owned: Vec::new(), borrow: PhantomData }
    }

    /// How it is distributed.
    pub fn distribution(&self) -> &Distribution {
        &self.block.distribution
    }

    /// The extents of the leading axes that are never split.
    pub fn components(&self) -> &[usize] {
        self.block.components()
    }

    /// One index of the first axis of the components, over the same memory.
    ///
    /// ```
    /// use restride::dist::{Distribution, GridOptions};
    /// restride::dist::run(2, |comm| {
    ///     let line = Distribution::new(&comm, &[4], GridOptions::new())?;
    ///     let mut velocity = line.zeros::<f32>(&[3])?;
    ///     velocity.component_mut(1)?.as_slice_mut().unwrap().fill(1.0);
    ///     assert_eq!((velocity.distribution(), velocity.components()), (&line, &[3][..]));
    ///     assert_eq!(velocity.as_slice().unwrap(), [0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
    ///     Ok::<(), restride::Error>(())
    /// })?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn component_mut(&mut self, index: usize) -> Result<Array<'_, T, P>> {
        if self.components().first().is_none_or(|&count| index >= count) {
            return Err(error!(Value, "there is no component {index} among {}", Tuple(self.components())));
        }
        let padded = Operand { region: self.block.padded.region.entry(index), item: Item::of::<T>() };
        Ok(Array::over(Block { padded, ..self.block.clone() }))
    }
}

impl<T: Element> Array<'_, T> {
    /// The elements and the halo in the distribution's order, unless they are wrapped with other strides.
    pub fn as_slice(&self) -> Option<&[T]> {
        // SAFETY: they are this array's elements, which are borrowed.
        self.stored().map(|elements| unsafe { &*elements })
    }

    /// The same as [`Self::as_slice`], to write to.
    pub fn as_slice_mut(&mut self) -> Option<&mut [T]> {
        // SAFETY: they are this array's elements, which are borrowed exclusively.
        self.stored().map(|elements| unsafe { &mut *elements })
    }

    fn stored(&self) -> Option<*mut [T]> {
        let region = self.block.padded.region.permuted(&self.block.order());
        let origin = if region.len() == 0 { std::ptr::dangling_mut() } else { region.origin.cast() };
        (region.len() == 0 || region.is_dense()).then(|| std::ptr::slice_from_raw_parts_mut(origin, region.len()))
    }
}

/// The axes are in their global order, whatever the order in memory.
#[cfg(feature = "ndarray")]
impl<T: Element> Array<'_, T> {
    /// This rank's elements.
    pub fn local(&self) -> ndarray::ArrayViewD<'_, T> {
        // SAFETY: they are this array's elements, which are borrowed.
        unsafe { self.block.local().to_ndarray().deref_into_view() }
    }

    /// This rank's elements, to write to.
    pub fn local_mut(&mut self) -> ndarray::ArrayViewMutD<'_, T> {
        // SAFETY: they are this array's elements, which are borrowed exclusively and do not overlap.
        unsafe { self.block.local().to_ndarray().deref_into_view_mut() }
    }

    /// This rank's elements with their halo.
    pub fn padded(&self) -> ndarray::ArrayViewD<'_, T> {
        // SAFETY: as in `local`.
        unsafe { self.block.padded.region.to_ndarray().deref_into_view() }
    }

    /// This rank's elements with their halo, to write to.
    pub fn padded_mut(&mut self) -> ndarray::ArrayViewMutD<'_, T> {
        // SAFETY: as in `local_mut`.
        unsafe { self.block.padded.region.to_ndarray().deref_into_view_mut() }
    }
}

impl<'a, T: Element> From<&'a Array<'_, T>> for View<'a, T> {
    fn from(array: &'a Array<'_, T>) -> Self {
        // SAFETY: they are the array's elements, which are borrowed.
        unsafe { Self::at(array.block.local().place()) }
    }
}

impl<'a, T: Element> From<&'a mut Array<'_, T>> for ViewMut<'a, T> {
    fn from(array: &'a mut Array<'_, T>) -> Self {
        // SAFETY: they are the array's elements, which are borrowed exclusively and do not overlap.
        unsafe { Self::at(array.block.local().place()) }
    }
}

impl<T, P> Debug for Array<'_, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({})", self.block.describe())
    }
}
