//! Fourier, cosine and sine transforms of any length, along any axes of arrays with any strides.
//!
//! An [`FftPlan`] transforms local arrays, and a [`dist::Fft`](crate::dist::Fft) distributed ones.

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
mod shifts;
mod sweep;
#[cfg(test)]
mod tests;

pub(crate) use chain::{Chain, Form};
pub(crate) use kind::Way;
pub use kind::{Kind, Norm};
pub use plan::FftPlan;
pub use recipe::FftOptions;
pub(crate) use recipe::Recipe;
pub(crate) use shifts::mode;
pub use shifts::{fftfreq, fftshift, ifftshift, rfftfreq};
