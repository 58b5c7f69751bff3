//! What a copy does to its elements.

use crate::convert::ConversionSteps;

#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) enum Elements {
    /// They have this many bytes, and stay as they are.
    Moved(usize),
    Converted(ConversionSteps),
}

impl Elements {
    /// The bytes in one element, on each side.
    pub fn sizes(self) -> [usize; 2] {
        match self {
            Self::Moved(size) => [size; 2],
            Self::Converted(steps) => [steps.to.dtype.size(), steps.from.dtype.size()],
        }
    }
}
