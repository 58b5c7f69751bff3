//! An array in memory, without its lifetime or its Rust type.

use std::sync::Arc;

use super::{AxisIndex, Geometry, Layout, permutation};
use crate::dtype::{ByteOrder, DType, Encoding};
use crate::error::{Result, Tuple, error};

/// What both kinds of view hold.
#[derive(Debug, Clone)]
pub(crate) struct Place {
    /// The address of the element at index zero.
    pub origin: *mut u8,
    /// The like for every buffer, if there are several.
    origins: Option<Arc<[*mut u8]>>,
    pub item_size: usize,
    /// What an untyped view has been told about its elements.
    encoding: Option<Encoding>,
    pub geometry: Geometry,
}

impl Place {
    /// An array in one buffer.
    #[inline]
    pub fn new(origin: *mut u8, item_size: usize, geometry: Geometry) -> Self {
        Self { origin, origins: None, item_size, encoding: None, geometry }
    }

    /// The elements of a slice.
    pub(super) fn flat(origin: *mut u8, item_size: usize, len: usize) -> Self {
        Self::new(origin, item_size, Geometry::unchecked(&[len], [item_size as isize][..].into()))
    }

    /// Checks that buffers, each a start and a size in bytes, hold `layout`.
    pub(crate) fn in_buffers(
        buffers: impl Iterator<Item = (*mut u8, usize)>,
        item_size: usize,
        layout: &Layout,
    ) -> Result<Self> {
        let (geometry, needed) = (layout.in_bytes(item_size)?, layout.buffer_bytes(item_size)?);
        let mut origins = Origins::new();
        for (start, bytes) in buffers {
            if bytes < needed {
                let (shape, needed, held) = (Tuple(layout.shape()), layout.buffer_len(), bytes / item_size);
                return Err(error!(
                    Value,
                    "shape {shape} with tags {layout} needs {needed} elements, but a buffer holds {held}"
                ));
            }
            origins.push(start.wrapping_add(geometry.origin()));
        }
        if origins.len() != layout.buffer_count() {
            let (shape, needed, given) = (Tuple(layout.shape()), layout.buffer_count(), origins.len());
            return Err(error!(Value, "shape {shape} with tags {layout} needs {needed} buffers, but got {given}"));
        }
        let place = Self::new(origins.first().copied().unwrap_or(std::ptr::dangling_mut()), item_size, geometry);
        Ok(Self { origins: (origins.len() > 1).then(|| origins[..].into()), ..place })
    }

    /// Which numbers the elements are, in a view of `T`.
    pub fn encoding<T: 'static>(&self) -> Result<Encoding> {
        let own = DType::of::<T>().map(|dtype| Encoding::new(dtype, ByteOrder::NATIVE));
        own.or(self.encoding)
            .ok_or_else(|| error!(Type, "an untyped view needs `with_dtype` before its elements can be numbers"))
    }

    pub fn buffers(&self) -> Buffers<'_> {
        Buffers::new(self.origins.as_deref().unwrap_or(std::slice::from_ref(&self.origin)), self.geometry.pitch())
    }

    #[inline]
    pub(super) fn permuted(&self, axes: &[impl AxisIndex]) -> Result<Self> {
        Ok(self.with_geometry(self.geometry.permuted(&permutation(axes, self.geometry.shape())?)))
    }

    #[inline]
    pub(super) fn with_geometry(&self, geometry: Geometry) -> Self {
        Self { geometry, origins: self.origins.clone(), ..*self }
    }

    pub(crate) fn with_dtype(self, dtype: DType, byte_order: ByteOrder) -> Result<Self> {
        if dtype.size() != self.item_size {
            return Err(error!(Type, "elements of {} bytes are not {dtype}", self.item_size));
        }
        Ok(Self { encoding: Some(Encoding::new(dtype, byte_order)), ..self })
    }
}

/// The address of index zero in each buffer, on the stack for the usual counts.
pub(crate) type Origins = smallvec::SmallVec<[*mut u8; 16]>;

/// Turns the offsets of a [`Geometry`] into addresses.
#[derive(Clone, Copy)]
pub(crate) struct Buffers<'a> {
    origins: &'a [*mut u8],
    pitch: usize,
}

// SAFETY: it only works out addresses. Whoever uses one answers for that.
unsafe impl Sync for Buffers<'_> {}

impl<'a> Buffers<'a> {
    pub fn new(origins: &'a [*mut u8], pitch: usize) -> Self {
        Self { origins, pitch }
    }

    /// An offset beyond the buffers gives some address that must not be used.
    #[inline(always)]
    pub fn at(self, offset: isize) -> *mut u8 {
        if self.pitch == 0 {
            return self.origins[0].wrapping_offset(offset);
        }
        let buffer = self.index(offset);
        self.origins[buffer.min(self.origins.len() - 1)].wrapping_offset(offset).wrapping_sub(buffer * self.pitch)
    }

    /// Which of several buffers an offset is in. Its own lie less than half a pitch to either side of its origin.
    #[inline(always)]
    pub fn index(self, offset: isize) -> usize {
        (offset as usize).wrapping_add(self.pitch / 2) >> self.pitch.trailing_zeros()
    }

    pub fn are_separate(self) -> bool {
        self.pitch > 0
    }

    /// Allows addresses in any of the buffers to be reached from one another.
    pub fn expose(self) {
        self.origins.iter().for_each(|origin| _ = origin.expose_provenance());
    }
}
