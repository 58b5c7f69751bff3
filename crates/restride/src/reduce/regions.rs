//! Cuts the reduction of whole regions into batches, and shares them among threads.

use super::reduction::{Reduction, Run};
use crate::nest::{DST, SRC};
use crate::nest::{Loop, Nest};
use crate::region::RawRegion;
use crate::region::{Region, RegionMut};
use crate::threads::{Shares, on_threads, threads_for};

impl Reduction {
    /// Reduces the first axis of `stacked`, which has at least two entries, into `out`.
    pub fn stacked(&self, stacked: &Region<'_>, out: &mut RegionMut<'_>) {
        assert!(stacked.shape[0] >= 2, "there is something to reduce");
        // SAFETY: both are borrowed, so they are valid and apart.
        unsafe { self.stacked_raw(stacked, out) }
    }

    /// Reduces `so_far` and then `next`, into `so_far`.
    pub fn onto(&self, so_far: &mut RegionMut<'_>, next: &Region<'_>) {
        // SAFETY: as above.
        unsafe { self.onto_raw(so_far, next) }
    }

    /// Reduces the first axis of `stacked`, which has at least two entries, into `out`.
    ///
    /// # Safety
    /// The elements of `stacked` are readable. Those of `out` are writable, and overlap neither each other nor `stacked`.
    pub(super) unsafe fn stacked_raw(&self, stacked: &RawRegion, out: &RawRegion) {
        let rank_stride = stacked.strides[0];
        let operand_of = |rank: usize, first: Run, _| Run {
            start: first.start.wrapping_offset(rank as isize * rank_stride),
            stride: first.stride,
        };
        // SAFETY: the caller's promise.
        unsafe { self.in_batches(stacked.shape[0], &stacked.entry(0), out, &operand_of) }
    }

    /// Reduces `so_far` and then `next`, into `so_far`.
    ///
    /// # Safety
    /// As for [`Self::stacked_raw`], and `so_far` is readable too.
    pub unsafe fn onto_raw(&self, so_far: &RawRegion, next: &RawRegion) {
        // SAFETY: the caller's promise.
        unsafe { self.in_batches(2, next, so_far, &|rank, next, so_far| if rank == 0 { so_far } else { next }) }
    }

    /// `operand_of` gives a rank's part of a batch, from the batch's places in `src` and in `out`.
    unsafe fn in_batches(
        &self,
        ranks: usize,
        src: &RawRegion,
        out: &RawRegion,
        operand_of: &(impl Fn(usize, Run, Run) -> Run + Sync),
    ) {
        assert!(src.shape == out.shape && src.item_size == out.item_size, "a reduction is of like regions");
        assert!(
            out.item_size == self.item_size && src.space.is_none() && out.space.is_none(),
            "they hold its numbers, on the host"
        );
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
                unsafe { self.run(ranks, |rank| operand_of(rank, runs[SRC], runs[DST]), runs[DST], count) };
            }
        });
    }
}
