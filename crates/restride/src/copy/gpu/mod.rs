//! The copy kernel for devices: its source, and its arguments for a given nest.
//!
//! The kernel is written once, in `copy.h`, in words that a short header defines for each language.

mod arguments;
mod conversion;
mod run;
#[cfg(test)]
mod tests;
mod tiling;
mod variant;

pub(crate) use conversion::needs_doubles;
pub(crate) use run::{clear_region, convert_region, copy_region};
