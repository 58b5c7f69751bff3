//! Large transposes streamed straight from registers, a whole cache line at a time.
//!
//! This is the fastest solver, but needs every column to start at the same place in a line.
//!
//! *Columns* are elements that are contiguous in the source. Each starts a *run* of the destination, which is cut into
//! lanes. A *panel* is the four lanes that make one line, across all columns: it reads a few long rows and writes one
//! line to each column. Where the destination is not aligned, the last panel of a *sweep* wraps round, and finishes each
//! run with the first lanes of the run that follows it.

mod bands;
mod buffered;
mod columns;
mod plan;
mod run;

pub(super) use plan::LineTranspose;
