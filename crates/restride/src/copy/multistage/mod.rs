//! Copies that take each block through several kernels in the cache, so that memory is still crossed only once.
//!
//! That is how conversions, separate buffers, padding and blocks that do not line up are done. The [`stages`] of a block
//! lead from the source through scratch arrays to the destination, and become the kernel [`calls`] that [`run`] makes.

mod axes;
mod calls;
mod plan;
mod run;
mod stages;

pub(super) use plan::MultiStage;
