//! What every solver is given, and what its plan must supply.

use std::fmt::Display;
use std::ops::Range;

use crate::copy::problem::{Addresses, CopyNest};
use crate::isa::LINE;
use crate::machine::{Machine, OutOfCache};

/// The copy of one nest on the host.
#[derive(Clone)]
pub(super) struct NestProblem {
    pub nest: CopyNest,
    pub out_of_cache: OutOfCache,
    /// Whether the destination starts on a lane, as those from allocators do.
    pub is_aligned: bool,
}

impl NestProblem {
    /// The bytes that are contiguous on both sides.
    pub fn item_size(&self) -> usize {
        self.nest.contiguous_run().0
    }

    /// Whether the destination is best written past the cache: it is large, and has runs of several lines.
    pub fn should_stream(&self, machine: &Machine) -> bool {
        self.out_of_cache.dst && machine.streaming().is_some() && self.nest.dense_in(crate::nest::DST).1 >= 4 * LINE
    }
}

/// Ranges of task numbers, which one thread is to do.
pub(super) type Tasks<'a> = &'a mut dyn Iterator<Item = Range<usize>>;

/// A solver's plan. It holds offsets and no pointers, and prints what it adds to the solver's name.
pub(super) trait Executor: Display + Send + Sync {
    /// How many tasks the copy falls into. No two write the same byte.
    fn tasks(&self) -> usize;

    /// Whether it relies on [`NestProblem::is_aligned`].
    fn needs_alignment(&self) -> bool;

    /// Does some of the tasks, and fences if it has streamed.
    ///
    /// # Safety
    /// The addresses are those of the nest's start, and aligned if that is needed. All of the source is readable. The
    /// tasks' bytes of the destination are writable, overlap neither each other nor the source, and are this thread's.
    unsafe fn run(&self, at: Addresses, tasks: Tasks<'_>);
}
