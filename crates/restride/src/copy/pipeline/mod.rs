//! The parts from which a copy in cache-sized blocks is put together.
//!
//! [`blocks`] cuts the copy up. A block may go through a buffer in [`slices`], which are written out in [`segment`]s. For
//! large arrays a kernel's steps [`overlap`] with the [`prefetch`] of a later block and the stores of an earlier one, whose
//! partial lines meet in a [`write_combining`] buffer. A [`strategy`] says which of these a copy uses.

pub(super) mod blocks;
pub(super) mod overlap;
pub(super) mod prefetch;
pub(super) mod segment;
pub(super) mod slices;
pub(super) mod strategy;
pub(super) mod workspace;
pub(super) mod write_combining;
