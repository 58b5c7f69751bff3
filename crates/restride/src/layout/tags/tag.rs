//! One tag, with its expressions worked out.

use std::fmt::{self, Display};

/// Where an axis lives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tag {
    Separate,
    Vector,
    /// A bare stride, which takes no part in the nesting.
    Stride(isize),
    Nested(Level, Spacing),
}

/// An axis's place in the nesting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Level {
    /// `c`: inside all earlier ones.
    Inside,
    /// `f`: outside them.
    Outside,
    Numbered(i64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spacing {
    Tight,
    Pad(usize),
    Block(usize),
    Stride(isize),
}

impl Tag {
    /// The indices in one of the axis's blocks, 1 if it has none.
    pub fn block(self) -> usize {
        match self {
            Self::Nested(_, Spacing::Block(size)) => size,
            _ => 1,
        }
    }

    /// The stride that the tag spells out, if any.
    pub fn given_stride(&mut self) -> Option<&mut isize> {
        match self {
            Self::Stride(stride) | Self::Nested(_, Spacing::Stride(stride)) => Some(stride),
            _ => None,
        }
    }
}

impl Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (level, spacing) = match *self {
            Self::Separate => return f.write_str("sep"),
            Self::Vector => return f.write_str("vec"),
            Self::Stride(stride) => return write!(f, "stride:{stride}"),
            Self::Nested(level, spacing) => (level, spacing),
        };
        match level {
            Level::Inside => f.write_str("c")?,
            Level::Outside => f.write_str("f")?,
            Level::Numbered(number) => write!(f, "N{number}")?,
        }
        match spacing {
            Spacing::Tight => Ok(()),
            Spacing::Pad(multiple) => write!(f, "(pad={multiple})"),
            Spacing::Block(size) => write!(f, "(block={size})"),
            Spacing::Stride(stride) => write!(f, ":stride:{stride}"),
        }
    }
}
