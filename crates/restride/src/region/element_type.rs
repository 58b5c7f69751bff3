//! Element types that are known only at run time, as ranks describe them to each other.

use std::any::{TypeId, type_name};
use std::fmt::{self, Display};
use std::sync::Arc;

use crate::dtype::{ByteOrder, DType, Encoding};
use crate::error::{Result, error};

/// An element type that is known only at run time: a number, or any other type of NumPy's that holds no references.
///
/// ```
/// use restride::dist::dynamic::ElementType;
/// use restride::{ByteOrder, DType};
/// let (reals, dates) = (ElementType::number(DType::F32, ByteOrder::Big), ElementType::described("'<M8[s]'", 8));
/// assert_eq!((reals.size(), reals.dtype(), reals.byte_order()), (4, Some(DType::F32), Some(ByteOrder::Big)));
/// assert_eq!((dates.size(), dates.dtype(), dates.descr()), (8, None, Some("'<M8[s]'")));
/// assert_eq!(ElementType::from(DType::U8).to_string(), "uint8");
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ElementType {
    pub(crate) size: usize,
    pub(crate) encoding: Option<Encoding>,
    pub(crate) descr: Option<Arc<str>>,
    /// Names a type for which not all bytes may be a value, so that it receives only from its like.
    rust_name: Option<(&'static str, TypeId)>,
}

impl ElementType {
    /// One of the numeric types.
    pub fn number(dtype: DType, byte_order: ByteOrder) -> Self {
        Self { encoding: Some(Encoding::new(dtype, byte_order)), ..Self::bytes(dtype.size()) }
    }

    /// Any other type, for which all bytes are a value. Ranks agree on it if they give the same `descr` and `size`.
    ///
    /// For an array that is saved, `descr` is the Python literal that a `.npy` header has for the type, such as `'<U3'` with
    /// its quotes.
    pub fn described(descr: &str, size: usize) -> Self {
        Self { descr: Some(descr.into()), ..Self::bytes(size) }
    }

    pub(crate) fn bytes(size: usize) -> Self {
        Self { size, encoding: None, descr: None, rust_name: None }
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

    /// The bytes in an element.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Which number it is, if it is one.
    pub fn dtype(&self) -> Option<DType> {
        self.encoding.map(|encoding| encoding.dtype)
    }

    /// The byte order of a number.
    pub fn byte_order(&self) -> Option<ByteOrder> {
        let is_big = |encoding: Encoding| encoding.swapped != (ByteOrder::NATIVE == ByteOrder::Big);
        self.encoding.map(|encoding| if is_big(encoding) { ByteOrder::Big } else { ByteOrder::Little })
    }

    /// What a type that is not a number was [described](Self::described) as.
    pub fn descr(&self) -> Option<&str> {
        self.descr.as_deref()
    }

    /// Whether any bytes are a value.
    pub(crate) fn takes_any_bytes(&self) -> bool {
        self.rust_name.is_none()
    }

    pub(crate) fn numeric(&self) -> Result<Encoding> {
        self.encoding.ok_or_else(|| error!(Type, "elements of {self} are not numbers that can be computed with"))
    }
}

/// In this machine's byte order.
impl From<DType> for ElementType {
    fn from(dtype: DType) -> Self {
        Self::number(dtype, ByteOrder::NATIVE)
    }
}

/// For people; not a stable format.
impl Display for ElementType {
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
