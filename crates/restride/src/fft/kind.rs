//! The kinds of transform, and how each is scaled.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::error::{Error, Result, error};

/// The transform along one axis. The cosine and sine transforms are those of `scipy.fft`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Kind {
    #[default]
    Fourier,
    Dct1,
    Dct2,
    Dct3,
    Dct4,
    Dst1,
    Dst2,
    Dst3,
    Dst4,
}

use Kind::{Dct1, Dct2, Dct3, Dct4, Dst1, Dst2, Dst3, Dst4, Fourier};

impl Kind {
    /// The transform that undoes this one, but for scale, if it is not a Fourier transform.
    pub(super) fn inverse(self) -> Self {
        match self {
            Dct2 => Dct3,
            Dct3 => Dct2,
            Dst2 => Dst3,
            Dst3 => Dst2,
            other => other,
        }
    }

    /// What a sequence of `len` points is multiplied by when it is taken there and back without scaling.
    pub(super) fn gain(self, len: usize) -> f64 {
        match self {
            Fourier => len as f64,
            Dct1 => 2.0 * (len as f64 - 1.0),
            Dst1 => 2.0 * (len as f64 + 1.0),
            _ => 2.0 * len as f64,
        }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let all = [Fourier, Dct1, Dct2, Dct3, Dct4, Dst1, Dst2, Dst3, Dst4];
        let found = all.into_iter().find(|kind| kind.to_string().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| error!(Value, "the kind must be fourier, dct1 to dct4 or dst1 to dst4, not {text:?}"))
    }
}

/// In which direction a transform is scaled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum Norm {
    /// Backward alone, as in NumPy.
    #[default]
    Backward,
    /// Both alike, so that the transform is orthogonal.
    Ortho,
    /// Forward alone.
    Forward,
    /// Neither, as in FFTW.
    None,
}

/// How the first and the last point of a cosine or sine transform are weighted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ends {
    /// As in FFTW.
    Plain,
    /// So that the transform is orthogonal but for its scale, as with SciPy's `orthogonalize`.
    Orthogonal,
}

/// From spectrum to signal, or the reverse.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Backward,
}

impl Norm {
    pub(super) fn scale(self, direction: Direction, gain: f64) -> f64 {
        match (self, direction) {
            (Self::Ortho, _) => 1.0 / gain.sqrt(),
            (Self::Backward, Direction::Backward) | (Self::Forward, Direction::Forward) => 1.0 / gain,
            _ => 1.0,
        }
    }
}

impl FromStr for Norm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let all = [Self::Backward, Self::Ortho, Self::Forward, Self::None];
        let found = all.into_iter().find(|norm| format!("{norm:?}").eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| error!(Value, "the norm must be backward, ortho, forward or none, not {text:?}"))
    }
}
