//! Rearranges an array one contiguous chunk at a time, through a buffer.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::workers::Workers;
use crate::copy::problem::CopyNest;
use crate::copy::solvers::NestPlan;
use crate::machine::OutOfCache;
use crate::nest::{DST, SRC};
use crate::solver::Planner;

/// Chunks may also shift, as long as each lands only on itself and on those before it.
pub(super) struct Chunks {
    /// Where each lands and where it starts, in the order in which they are moved.
    pub places: CopyNest,
    /// The copy of one.
    pub within: CopyNest,
}

impl Chunks {
    pub fn changes_nothing(&self) -> bool {
        !self.shift() && self.within.loops.iter().all(|each| each.strides[DST] == each.strides[SRC])
    }

    /// From the first byte of a chunk's source to the last.
    pub fn buffer_bytes(&self) -> usize {
        1 + self.within.loops.iter().map(|each| (each.extent - 1) * each.strides[SRC] as usize).sum::<usize>()
    }

    fn shift(&self) -> bool {
        self.places.loops.iter().any(|each| each.strides[DST] != each.strides[SRC])
    }

    /// # Safety
    /// The workers' array holds both sides of every chunk, and its buffers hold [`Self::buffer_bytes`].
    pub unsafe fn run(&self, workers: &Workers) {
        let (within, bytes, shift) = (
            NestPlan::new(&self.within, OutOfCache::default(), &Planner::current()),
            self.buffer_bytes(),
            self.shift(),
        );
        let picked_up = AtomicUsize::new(0);
        workers.share(self.places.len(), |data, buffer, chunk| {
            let at = self.places.at(chunk);
            // SAFETY: the caller's promise. Only later chunks land here, and they wait below.
            unsafe { buffer.copy_from_nonoverlapping(data.offset(at[SRC]), bytes) };
            if shift {
                // Earlier chunks are in the hands of running threads, so the wait is short.
                while picked_up.load(Ordering::Acquire) != chunk {
                    std::thread::yield_now();
                }
                picked_up.store(chunk + 1, Ordering::Release);
            }
            // SAFETY: every chunk that it lands on has been picked up.
            unsafe { within.run_on(1, buffer, data.offset(at[DST])) };
        });
    }
}
