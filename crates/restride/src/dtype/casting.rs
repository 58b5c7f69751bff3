//! NumPy's rules for casting and promotion.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::{DType, Encoding};
use crate::error::{Error, Result, error};

/// Which casts are allowed, as in `numpy.can_cast`. Each rule allows all that the ones before it do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum Casting {
    /// None at all.
    No,
    /// Only changes of byte order.
    Equiv,
    /// Those that keep every value. As in NumPy, 64-bit integers count as fitting in `f64`.
    Safe,
    /// Also those to a smaller type, along the order bool, unsigned, signed, real, complex.
    #[default]
    SameKind,
    /// All.
    Unsafe,
}

const RULES: [(Casting, &str); 5] = [
    (Casting::No, "no"),
    (Casting::Equiv, "equiv"),
    (Casting::Safe, "safe"),
    (Casting::SameKind, "same_kind"),
    (Casting::Unsafe, "unsafe"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Bool,
    Unsigned,
    Signed,
    Real,
    Complex,
}

impl Casting {
    /// Whether the rule allows a cast between two types in one byte order.
    ///
    /// ```
    /// use restride::{Casting, DType};
    /// assert!(Casting::SameKind.allows(DType::F64, DType::F16));
    /// assert!(!Casting::Safe.allows(DType::I32, DType::F32));
    /// ```
    pub fn allows(self, from: DType, to: DType) -> bool {
        match self {
            Self::No | Self::Equiv => from == to,
            Self::Safe => from.fits_in(to),
            Self::SameKind => from.kind() <= to.kind(),
            Self::Unsafe => true,
        }
    }

    pub(crate) fn check(self, from: Encoding, to: Encoding) -> Result<()> {
        if !self.allows(from.dtype, to.dtype) || (self == Self::No && from != to) {
            return Err(error!(Type, "cannot cast elements of {from} to {to} under the rule '{self}'"));
        }
        Ok(())
    }
}

impl DType {
    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::Bool => Kind::Bool,
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Kind::Unsigned,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Kind::Signed,
            Self::F16 | Self::BF16 | Self::F32 | Self::F64 => Kind::Real,
            Self::Complex64 | Self::Complex128 => Kind::Complex,
        }
    }

    /// The bytes in a real number, or in either part of a complex one.
    pub(crate) fn part_size(self) -> usize {
        if self.kind() == Kind::Complex { self.size() / 2 } else { self.size() }
    }

    /// The smallest type that both fit in, as `numpy.promote_types` gives.
    pub(crate) fn promote(self, other: Self) -> Self {
        if self == other { self } else { Self::common(&[self, other]) }
    }

    /// The smallest type that all of `dtypes` fit in, as `numpy.result_type` gives.
    ///
    /// ```
    /// use restride::DType;
    /// assert_eq!(DType::common(&[DType::I8, DType::U8]), DType::I16);
    /// assert_eq!(DType::common(&[DType::I8, DType::U8, DType::F16]), DType::F16);
    /// ```
    pub fn common(dtypes: &[Self]) -> Self {
        let holders = Self::all().filter(|&holder| dtypes.iter().all(|dtype| dtype.fits_in(holder)));
        holders.min_by_key(|dtype| (dtype.kind(), dtype.size())).unwrap_or(Self::Complex128)
    }

    fn fits_in(self, other: Self) -> bool {
        let (own, others) = (self.part_size(), other.part_size());
        match (self.kind(), other.kind()) {
            (from, to) if from > to => false,
            (Kind::Bool, _) => true,
            (Kind::Real, Kind::Complex) => own <= others,
            (Kind::Unsigned | Kind::Signed, Kind::Real | Kind::Complex) => own < others || others == 8,
            _ => own < others || self == other,
        }
    }
}

impl Display for Casting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(RULES[*self as usize].1)
    }
}

impl FromStr for Casting {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = RULES.iter().find(|(_, name)| text.trim().eq_ignore_ascii_case(name));
        found
            .map(|row| row.0)
            .ok_or_else(|| error!(Value, "casting must be no, equiv, safe, same_kind or unsafe, not {text:?}"))
    }
}
