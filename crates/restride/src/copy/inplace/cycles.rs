//! Permutes equal runs by following the cycles of their permutation.

use super::workers::Workers;
use crate::copy::problem::CopyNest;
use crate::isa::{AnyIsa, Isa, LINE, with_isa};
use crate::nest::{DST, SRC};

/// Threads share a run in slices of at least this size.
const SHORTEST_SLICE: usize = 512;
const LONGEST_SLICE: usize = 64 << 10;
/// How far ahead to prefetch, in bytes.
const LOOKAHEAD: usize = 2048;
/// Prefetching and copying take turns of this many bytes.
const TURN: usize = 512;

pub(super) struct Cycles {
    pub run: usize,
    /// Its strides count runs, and it goes through the destination in order.
    pub places: CopyNest,
}

impl Cycles {
    pub fn changes_nothing(&self) -> bool {
        self.places.loops.iter().all(|each| each.strides[DST] == each.strides[SRC])
    }

    /// Room for a slice, and a mark for each run.
    pub fn buffer_bytes(&self) -> usize {
        self.run.min(LONGEST_SLICE) + self.places.len().div_ceil(8)
    }

    /// # Safety
    /// The workers' array holds the runs, and its buffers hold [`Self::buffer_bytes`].
    pub unsafe fn run(&self, workers: &Workers) {
        let slices = workers.threads.min(self.run / SHORTEST_SLICE).max(self.run.div_ceil(LONGEST_SLICE));
        let slice = self.run.div_ceil(slices).next_multiple_of(LINE);
        workers.share(self.run.div_ceil(slice), |data, buffer, job| {
            let len = slice.min(self.run - job * slice);
            // SAFETY: the caller's promise; each job has its own bytes of every run.
            with_isa!(AnyIsa::best(), |isa| unsafe { self.follow(isa, data.add(job * slice), len, buffer) });
        });
    }

    /// Moves the `len` bytes of each run that start at `data` in the first.
    unsafe fn follow(&self, isa: impl Isa, data: *mut u8, len: usize, buffer: *mut u8) {
        let count = self.places.len();
        // SAFETY: the buffer has room for the marks after the slice.
        let marks = unsafe {
            buffer.add(len).write_bytes(0, count.div_ceil(8));
            std::slice::from_raw_parts_mut(buffer.add(len), count.div_ceil(8))
        };
        let source_of = |place: usize| self.places.at(place)[SRC] as usize;
        let address = |place: usize| data.wrapping_add(place * self.run);
        for first in 0..count {
            if marks[first / 8] >> (first % 8) & 1 == 1 || source_of(first) == first {
                continue;
            }
            let (mut hole, mut next) = (first, source_of(first));
            let mut ahead = (0..LOOKAHEAD.div_ceil(len).min(8)).fold(next, |place, _| source_of(place));
            // SAFETY: the places are different runs of the array, and the buffer holds one slice.
            unsafe {
                buffer.copy_from_nonoverlapping(address(first), len);
                while next != first {
                    for start in (0..len).step_by(TURN) {
                        let end = len.min(start + TURN);
                        (start..end).step_by(LINE).for_each(|byte| isa.prefetch(address(ahead).add(byte)));
                        address(hole).add(start).copy_from_nonoverlapping(address(next).add(start), end - start);
                    }
                    isa.prefetch(address(ahead).add(len - 1));
                    marks[next / 8] |= 1 << (next % 8);
                    (hole, next, ahead) = (next, source_of(next), source_of(ahead));
                }
                address(hole).copy_from_nonoverlapping(buffer, len);
            }
        }
    }
}
