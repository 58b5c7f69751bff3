//! Cuts the fold of whole regions into batches, and shares them among threads.

use super::fold::{Fold, Run};
use crate::copy::problem::{DST, SRC};
use crate::layout::Region;
use crate::nest::{Loop, Nest};
use crate::threads::{Shares, on_threads, threads_for};

impl Fold {
    /// Folds the first axis of `stacked`, which has at least two entries, into `out`.
    ///
    /// # Safety
    /// The elements of `stacked` are readable. Those of `out` are writable, and overlap neither each other nor `stacked`.
    pub unsafe fn stacked(&self, stacked: &Region, out: &Region) {
        let rank_stride = stacked.strides[0];
        let pick = |rank: usize, first: Run, _| Run {
            start: first.start.wrapping_offset(rank as isize * rank_stride),
            stride: first.stride,
        };
        // SAFETY: the caller's promise.
        unsafe { self.in_batches(stacked.shape[0], &stacked.entry(0), out, &pick) }
    }

    /// Folds `so_far` and then `next`, into `so_far`.
    ///
    /// # Safety
    /// As for [`Self::stacked`], and `so_far` is readable too.
    pub unsafe fn onto(&self, so_far: &Region, next: &Region) {
        // SAFETY: the caller's promise.
        unsafe { self.in_batches(2, next, so_far, &|rank, next, so_far| if rank == 0 { so_far } else { next }) }
    }

    /// `pick` gives a rank's part of a batch, from the batch's places in `src` and in `out`.
    unsafe fn in_batches(
        &self,
        ranks: usize,
        src: &Region,
        out: &Region,
        pick: &(impl Fn(usize, Run, Run) -> Run + Sync),
    ) {
        assert!(src.shape == out.shape && src.item_size == out.item_size, "a fold is of like regions");
        let axes = out.shape.iter().zip(&out.strides).zip(&src.strides);
        let mut rows = Nest::reduced(axes.map(|((&extent, &dst), &src)| Loop { extent, strides: [dst, src] }));
        // Batches follow the destination, unless its fastest loop is too short to fill a vector.
        let longest = (0..rows.loops.len()).rev().max_by_key(|&index| rows.loops[index].extent.min(32));
        let single = Loop { extent: 1, strides: [out.item_size as isize; 2] };
        let along = longest.map_or(single, |index| rows.loops.remove(index));
        let per_row = along.extent.div_ceil(self.batch);
        let (bytes, sides) = (ranks * out.bytes(), [out, src]);
        let threads = threads_for(bytes);
        let shares = Shares::new(rows.len() * per_row, threads).interruptible(bytes);
        on_threads(threads, &|| {
            for batch in shares.take_all().flatten() {
                let (row, first) = (rows.at(batch / per_row), batch % per_row * self.batch);
                let runs = [DST, SRC].map(|side| {
                    let stride = along.strides[side];
                    Run { start: sides[side].origin.wrapping_offset(row[side] + first as isize * stride), stride }
                });
                let count = self.batch.min(along.extent - first);
                // SAFETY: the caller's promise; each batch of `out` goes to one thread.
                unsafe { self.run(ranks, |rank| pick(rank, runs[SRC], runs[DST]), runs[DST], count) };
            }
        });
    }
}
