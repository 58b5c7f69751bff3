//! Element types.

mod casting;

use std::any::TypeId;
use std::fmt::{self, Display};
use std::str::FromStr;

use num_complex::Complex;

pub use casting::Casting;
pub(crate) use casting::Kind;

use crate::error::{Error, Result, error};

/// A type that can be moved as plain bytes, and for which all zeros is a value: every [`bytemuck::Pod`] type, and `bool`.
///
/// ```
/// let mut pixels = [[0u8; 3]; 2];
/// restride::copy(&[[1u8, 2, 3], [4, 5, 6]], &mut pixels)?;
/// assert_eq!(pixels[1], [4, 5, 6]);
/// # Ok::<(), restride::Error>(())
/// ```
pub trait Element: bytemuck::NoUninit + bytemuck::Zeroable + Send + Sync {}

impl<T: bytemuck::NoUninit + bytemuck::Zeroable + Send + Sync> Element for T {}

/// Stands for the element type of a view whose element size is known only at run time.
///
/// ```
/// use restride::{Layout, Untyped, View};
/// let words: View<'_, Untyped> = View::from_bytes(b"onetwo", 3, &Layout::new(&[2], "c")?)?;
/// assert_eq!(words.shape(), [2]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum Untyped {}

/// An element type that can be converted: one of the types of [`DType`], or [`Untyped`] once a view has a dtype.
///
/// The 16-bit floats are those of `half` 2, and complex numbers those of `num-complex` 0.4.
///
/// ```
/// fn widened<T: restride::Numeric + restride::Element>(number: T) -> restride::Result<f64> {
///     let mut out = [0.0];
///     restride::convert(&[number], &mut out, restride::Conversion::new()).map(|()| out[0])
/// }
/// assert_eq!((widened(true)?, widened(half::f16::PI)?), (1.0, 3.140625));
/// # Ok::<(), restride::Error>(())
/// ```
pub trait Numeric: sealed::Sealed + 'static {}

mod sealed {
    pub trait Sealed {}
}

impl sealed::Sealed for Untyped {}
impl Numeric for Untyped {}

macro_rules! numeric_types {
    ($($variant:ident: $type:ty),+) => {
        $(impl sealed::Sealed for $type {}
        impl Numeric for $type {})+

        impl DType {
            /// The numeric type that `T` is, if any.
            pub fn of<T: 'static>() -> Option<Self> {
                None$(.or((TypeId::of::<T>() == TypeId::of::<$type>()).then_some(Self::$variant)))+
            }
        }
    };
}
numeric_types!(
    Bool: bool, I8: i8, I16: i16, I32: i32, I64: i64, U8: u8, U16: u16, U32: u32, U64: u64, F16: half::f16,
    BF16: half::bf16, F32: f32, F64: f64, Complex64: Complex<f32>, Complex128: Complex<f64>
);

/// The order of the bytes in a number.
///
/// ```
/// use restride::ByteOrder;
/// assert_eq!(ByteOrder::NATIVE == ByteOrder::Little, 1u16.to_ne_bytes() == [1, 0]);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ByteOrder {
    /// The least significant comes first.
    Little,
    /// The most significant comes first.
    Big,
}

impl ByteOrder {
    /// This machine's.
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };
}

/// A numeric type as it lies in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Encoding {
    pub dtype: DType,
    /// Whether its bytes are not in this machine's order.
    pub swapped: bool,
}

impl Encoding {
    pub fn new(dtype: DType, byte_order: ByteOrder) -> Self {
        Self { dtype, swapped: byte_order != ByteOrder::NATIVE && dtype.size() > 1 }
    }
}

impl Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.swapped { "byte-swapped " } else { "" }, self.dtype)
    }
}

/// A numeric element type.
///
/// It parses from NumPy's spellings in this machine's byte order. Codes count bytes, so `i8` is [`DType::I64`]. Letter case
/// matters only where it does to NumPy.
///
/// ```
/// use restride::DType;
/// assert_eq!("c16".parse(), Ok(DType::Complex128));
/// assert_eq!("Float32".parse::<DType>()?.size(), 4);
/// assert_eq!("=d".parse().ok(), DType::of::<f64>());
/// assert!("U8".parse::<DType>().is_err());
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
    Complex64,
    Complex128,
}

/// Each type with its size and its spellings: NumPy's name, its code in a `.npy` header, then aliases.
const TYPES: [(DType, usize, &[&str]); 15] = [
    (DType::Bool, 1, &["bool", "b1", "?", "bool_"]),
    (DType::I8, 1, &["int8", "i1", "byte"]),
    (DType::I16, 2, &["int16", "i2", "short"]),
    (DType::I32, 4, &["int32", "i4", "intc"]),
    (DType::I64, 8, &["int64", "i8", "int", "longlong"]),
    (DType::U8, 1, &["uint8", "u1", "ubyte"]),
    (DType::U16, 2, &["uint16", "u2", "ushort"]),
    (DType::U32, 4, &["uint32", "u4", "uintc"]),
    (DType::U64, 8, &["uint64", "u8", "uint", "ulonglong"]),
    (DType::F16, 2, &["float16", "f2", "half"]),
    (DType::BF16, 2, &["bfloat16", "V2", "bf16"]),
    (DType::F32, 4, &["float32", "f4", "single"]),
    (DType::F64, 8, &["float64", "f8", "double", "float"]),
    (DType::Complex64, 8, &["complex64", "c8", "csingle"]),
    (DType::Complex128, 16, &["complex128", "c16", "cdouble", "complex"]),
];

/// NumPy's one-letter codes, in which case matters.
const LETTERS: [(&str, DType); 15] = [
    ("b", DType::I8),
    ("B", DType::U8),
    ("h", DType::I16),
    ("H", DType::U16),
    ("i", DType::I32),
    ("I", DType::U32),
    ("l", DType::I64),
    ("L", DType::U64),
    ("q", DType::I64),
    ("Q", DType::U64),
    ("e", DType::F16),
    ("f", DType::F32),
    ("d", DType::F64),
    ("F", DType::Complex64),
    ("D", DType::Complex128),
];

impl DType {
    /// The bytes in one element.
    pub fn size(self) -> usize {
        TYPES[self as usize].1
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        TYPES.iter().map(|row| row.0)
    }

    /// The type's code in a `.npy` header, without a byte order. NumPy saves bfloat16 as two opaque bytes.
    pub(crate) fn code(self) -> &'static str {
        TYPES[self as usize].2[1]
    }
}

impl Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(TYPES[*self as usize].2[0])
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let native = if ByteOrder::NATIVE == ByteOrder::Big { '>' } else { '<' };
        let bare = text.trim().strip_prefix([native, '=', '|']).unwrap_or(text.trim());
        let is_string = bare.strip_prefix('U').is_some_and(|length| length.parse::<usize>().is_ok());
        let spelling = bare.to_ascii_lowercase();
        let named = TYPES.iter().find(|(.., spellings)| !is_string && spellings.contains(&spelling.as_str()));
        let lettered = LETTERS.iter().find(|(letter, _)| *letter == bare);
        named.map(|row| row.0).or(lettered.map(|row| row.1)).ok_or_else(|| {
            error!(Type, "unknown element type {text:?}; use a name or code with a size, such as float32, f4, uint8 or complex128")
        })
    }
}
