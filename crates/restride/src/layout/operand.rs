//! A region with its element type, as ranks describe it to each other.

use std::any::{TypeId, type_name};
use std::fmt::{self, Display};
use std::sync::Arc;

use super::{Geometry, Place, Region};
use crate::dtype::{ByteOrder, DType, Encoding, Untyped};
use crate::error::{Result, Tuple, error};

/// An element type, known at run time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub(crate) size: usize,
    pub(crate) encoding: Option<Encoding>,
    /// NumPy's name for a type that is not a number.
    pub(crate) descr: Option<Arc<str>>,
    /// Names a type for which not all bytes may be a value, so that it receives only from its like.
    rust_name: Option<(&'static str, TypeId)>,
}

impl Item {
    /// One of the numeric types.
    pub fn number(dtype: DType, byte_order: ByteOrder) -> Self {
        Self { size: dtype.size(), encoding: Some(Encoding::new(dtype, byte_order)), descr: None, rust_name: None }
    }

    /// Any other of NumPy's types. To be saved, `descr` must be the Python literal of a `.npy` header.
    pub fn described(descr: &str, size: usize) -> Self {
        Self { size, encoding: None, descr: Some(descr.into()), rust_name: None }
    }

    pub(crate) fn of<T: 'static>() -> Self {
        let dtype = DType::of::<T>();
        Self {
            size: size_of::<T>(),
            encoding: dtype.map(|dtype| Encoding::new(dtype, ByteOrder::NATIVE)),
            descr: None,
            rust_name: dtype.is_none_or(|dtype| dtype == DType::Bool).then(|| (type_name::<T>(), TypeId::of::<T>())),
        }
    }

    pub(crate) fn numeric(&self) -> Result<Encoding> {
        self.encoding.ok_or_else(|| error!(Type, "elements of {self} are not numbers that can be computed with"))
    }
}

impl Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // Rust's own bool differs from untyped bytes that are said to be bools, of which any may be invalid.
            Self { rust_name: Some(_), encoding: Some(encoding), .. } => write!(f, "{encoding} (Rust's)"),
            // Two types may have one name. Ranks from different builds then disagree, as their layouts of it may.
            Self { rust_name: Some((name, id)), .. } => write!(f, "{name} ({id:?})"),
            Self { encoding: Some(encoding), .. } => write!(f, "{encoding}"),
            Self { descr: Some(descr), size, .. } => write!(f, "{descr} of size {size}"),
            Self { size, .. } => write!(f, "{size} untyped bytes"),
        }
    }
}

/// An array in memory that nothing borrows. Whoever passes one to a call answers for its memory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Operand {
    pub(crate) region: Region,
    pub(crate) item: Item,
}

impl Operand {
    /// `origin` is the address of the element at index zero.
    pub fn new(origin: *mut u8, item: Item, shape: &[usize], byte_strides: &[isize]) -> Result<Self> {
        let place = Place::new(origin, item.size, Geometry::strided(shape, byte_strides, item.size)?);
        Ok(Self { region: Region::of(&place)?, item })
    }

    /// The place of a view of `T`.
    pub(crate) fn of<T: 'static>(place: &Place) -> Result<Self> {
        let item = match TypeId::of::<T>() == TypeId::of::<Untyped>() {
            true => Item { size: place.item_size, encoding: place.encoding::<T>().ok(), descr: None, rust_name: None },
            false => Item::of::<T>(),
        };
        Ok(Self { region: Region::of(place)?, item })
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.region.shape
    }

    /// Refuses to be the destination of elements of another type or shape, or with its own overlapping.
    pub(crate) fn check_takes(&self, item: &Item, shape: &[usize]) -> Result<()> {
        if self.item != *item {
            return Err(error!(Type, "the result has elements of {item}, but out has {}", self.item));
        } else if self.shape() != shape {
            return Err(error!(Value, "the result has shape {}, but out has {}", Tuple(shape), Tuple(self.shape())));
        }
        self.region.place().geometry.check_no_overlap(self.item.size)
    }
}
