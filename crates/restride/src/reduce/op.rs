//! The operations, and the types that each takes.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::dtype::{DType, Kind};
use crate::error::{Error, Result, error};

/// How the values of several ranks become one. They are reduced from left to right, in rank order.
///
/// | Type | `Sum`, `Product` | `Min`, `Max` | `And`, `Or`, `Xor` |
/// |---|---|---|---|
/// | Integers | Wrap | Yes | Bitwise |
/// | Bool | Or, and | And, or | Logical |
/// | `f32`, `f64` | Yes | Any NaN gives NaN; a tie keeps the lower rank's value | Refused |
/// | `f16`, `bf16` | In `f32`, rounded once | As `f32` | Refused |
/// | Complex | The textbook product, without FMA | Refused | Refused |
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Op {
    #[default]
    Sum,
    Product,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// Each operation's name, then other spellings.
const NAMES: [(Op, &[&str]); 7] = [
    (Op::Sum, &["sum"]),
    (Op::Product, &["product", "prod"]),
    (Op::Min, &["min"]),
    (Op::Max, &["max"]),
    (Op::And, &["and"]),
    (Op::Or, &["or"]),
    (Op::Xor, &["xor"]),
];

impl Op {
    /// Refuses a type that the operation does not take.
    ///
    /// ```
    /// use restride::{DType, Op};
    /// assert!(Op::Max.check(DType::BF16).is_ok() && Op::Max.check(DType::Complex64).is_err());
    /// ```
    pub fn check(self, dtype: DType) -> Result<()> {
        let highest = match self {
            Self::Sum | Self::Product => Kind::Complex,
            Self::Min | Self::Max => Kind::Real,
            Self::And | Self::Or | Self::Xor => Kind::Signed,
        };
        if dtype.kind() > highest {
            return Err(error!(Type, "the operation '{self}' does not take elements of {dtype}"));
        }
        Ok(())
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES[*self as usize].1[0])
    }
}

impl FromStr for Op {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = NAMES.iter().find(|(_, names)| names.iter().any(|name| text.trim().eq_ignore_ascii_case(name)));
        found
            .map(|row| row.0)
            .ok_or_else(|| error!(Value, "the operation must be sum, product, min, max, and, or or xor, not {text:?}"))
    }
}
