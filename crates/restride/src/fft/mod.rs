//! Fourier, cosine and sine transforms of any length, along any axes of arrays with any strides.
//!
//! An [`FftPlan`] transforms local arrays, and a [`dist::Fft`](crate::dist::Fft) distributed ones.
//!
//! ```
//! use restride::DType;
//! use restride::fft::{Ends, FftOptions, FftPlan, Kind, Norm};
//! // SciPy's `dct(x, type=2)`, of which only the two lowest modes are kept.
//! let options = FftOptions::new().axes(&[-1]).kind(-1, Kind::Dct2).ends(Ends::Plain).modes(&[2]).norm(Norm::Backward);
//! let mut modes = [0.0f64; 2];
//! FftPlan::new(&[4], DType::F64, options)?.forward(&[1.0f64; 4], &mut modes)?;
//! assert!((modes[0] - 8.0).abs() + modes[1].abs() < 1e-14);
//! # Ok::<(), restride::Error>(())
//! ```

mod ahead;
mod bunches;
mod butterflies;
mod chain;
mod chirp;
mod cosines;
mod ferry;
mod kind;
mod lanes;
mod line;
mod pass;
mod plan;
mod radix;
mod recipe;
mod scratch;
mod shifts;
mod sweep;
mod tables;
#[cfg(test)]
mod tests;

pub(crate) use chain::{Chain, Form};
pub(crate) use kind::Way;
pub use kind::{Ends, Kind, Norm};
pub use plan::FftPlan;
pub(crate) use plan::unstable;
pub use recipe::FftOptions;
pub(crate) use recipe::Recipe;
pub(crate) use shifts::mode;
pub use shifts::{fftfreq, fftshift, ifftshift, rfftfreq};
