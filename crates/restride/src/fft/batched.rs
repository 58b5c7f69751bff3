//! Transforms every sequence along one axis of an array, a group at a time.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::gather::{GATHER, SCATTER, Span, StridedOperand};
use super::groups::{Group, Groups};
use super::packet::Packet;
use super::prefetch::{PrefetchList, Prefetches};
use super::sequence::{SequencePlan, SequenceProblem};
use crate::error::Result;
use crate::isa::{Arithmetic, Isa, LINE};
use crate::machine::OutOfCache;
use crate::memory::{PlanScratch, Scratch};
use crate::nest::{DST, SRC};
use crate::region::RawRegion;
use crate::threads::{Shares, interrupt, try_on_threads};

/// A transform does about this many times the work of a copy.
pub(super) const WORK_PER_BYTE: usize = 4;
/// Planning or transforming one sequence of this length may take a good part of a second.
pub(super) const LONG_POINTS: usize = 1 << 20;

/// The sequences of two arrays that differ in at most the extent of `axis`.
pub(super) struct Sequences<'a> {
    pub src: &'a RawRegion,
    pub dst: &'a RawRegion,
    pub axis: usize,
    /// The points that are read, and those that are written.
    pub spans: [&'a [Span]; 2],
    /// A point of the transform that is written as zero.
    pub dropped: Option<usize>,
    pub out_of_cache: OutOfCache,
}

/// A planned transform of sequences.
pub(super) trait PassPlan: Send + Sync {
    /// # Safety
    /// The elements of `src` are readable, and those of `dst` writable. A sequence of one overlaps at most the same sequence of the
    /// other. They have the types that the problem takes and gives, and the spans lie within the sequences and the transform.
    unsafe fn run(&self, sequences: &Sequences<'_>, scratch: &PlanScratch, threads: usize) -> Result<()>;
}

pub(super) struct BatchedPass<L: Packet> {
    pub isa: L::Isa,
    pub sequence: Arc<dyn SequencePlan<L>>,
    pub problem: SequenceProblem,
    /// The most that the buffers of a group should take.
    pub most_group_bytes: usize,
}

impl<L: Packet<Isa: Isa<Wide: Arithmetic>>> PassPlan for BatchedPass<L> {
    unsafe fn run(&self, sequences: &Sequences<'_>, scratch: &PlanScratch, threads: usize) -> Result<()> {
        let ([workspace, spare], operands) =
            (self.sequence.workspace().map(|reals| reals * size_of::<L>()), self.operands(sequences));
        let across = [DST, SRC].into_iter().find(|&side| !operands[side].is_along::<L>());
        let groups = Groups::new::<L>(
            [sequences.dst, sequences.src],
            sequences.axis,
            across.map(|side| (side, operands[side].is_out_of_cache)),
            [workspace, self.most_group_bytes],
        );
        let threads = threads.min(groups.count()).max(1);
        let work = groups.count().saturating_mul(groups.bytes::<L>() * WORK_PER_BYTE);
        let shares = Shares::new(groups.count(), threads).interruptible(work);
        try_on_threads(threads, &|| {
            scratch.lend(groups.bytes::<L>() + spare, |scratch| {
                // SAFETY: the caller's promise, and each group goes to one thread.
                let outcome = shares
                    .take_all()
                    .try_for_each(|share| unsafe { self.run_groups(sequences, &operands, &groups, share, scratch) });
                self.isa.fence();
                outcome
            })
        })
    }
}

impl<L: Packet<Isa: Isa<Wide: Arithmetic>>> BatchedPass<L> {
    fn operands<'a>(
        &'a self,
        &Sequences { src, dst, axis, spans, out_of_cache, .. }: &Sequences<'a>,
    ) -> [StridedOperand<'a>; 2] {
        let [going_in, coming_out] = self.sequence.point_order();
        let operand = |region: &RawRegion, spans, point_order, is_out_of_cache| {
            let parts = region.item_size / size_of::<L::Real>();
            // Only a sequence of one point can have any stride.
            let stride = if region.shape[axis] > 1 { region.strides[axis] } else { region.item_size as isize };
            StridedOperand { spans, point_order, stride, parts, is_out_of_cache, streams: false }
        };
        let mut operands =
            [operand(dst, spans[1], coming_out, out_of_cache.dst), operand(src, spans[0], going_in, out_of_cache.src)];
        // In place, the sequences are in the cache already. Rows that start anywhere in a cache line would stream partial ones.
        operands[DST].streams = out_of_cache.dst
            && operands[DST].stride % LINE as isize == 0
            && src.origin != dst.origin
            && !operands[DST].is_along::<L>();
        operands
    }

    /// `scratch` has room for a group and the spare buffer.
    unsafe fn run_groups(
        &self,
        sequences: &Sequences<'_>,
        [dst, src]: &[StridedOperand<'_>; 2],
        groups: &Groups<'_>,
        share: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let buffers = scratch.start();
        let (isa, [workspace, spare_len], spare) =
            (self.isa, self.sequence.workspace(), buffers.wrapping_add(groups.bytes::<L>()));
        let has_zeros =
            src.spans.iter().map(|(points, _)| points.len() * src.parts).sum::<usize>() < self.problem.reals()[0];
        let (mut prefetches, mut both) = (PrefetchList::default(), <[[Group; 2]; 2]>::default());
        let [mut present, mut coming] = both.each_mut();
        groups.enumerate::<L>(share.start, buffers, present);
        for number in share {
            groups.enumerate::<L>(number + 1, buffers, coming);
            prefetches.clear();
            if L::COUNT > 1 && dst.is_out_of_cache && !dst.streams && sequences.src.origin != sequences.dst.origin {
                dst.add_prefetches::<L>(&present[DST], &mut prefetches);
            }
            if L::COUNT > 1 && src.is_out_of_cache {
                src.add_prefetches::<L>(&coming[SRC], &mut prefetches);
            }
            let batches = &present[SRC].batches;
            // SAFETY: the caller's promise.
            unsafe {
                batches
                    .iter()
                    .filter(|_| has_zeros)
                    .for_each(|batch| batch.buffer.cast::<L>().write_bytes(0, workspace));
                src.gather_or_scatter::<L, GATHER>(isa, &present[SRC]);
                for (index, batch) in batches.iter().enumerate() {
                    if L::COUNT == 1 && self.problem.len >= LONG_POINTS {
                        self.run_long(scratch, [batch.buffer, spare].map(|start| start.offset_from_unsigned(buffers)))?;
                    } else {
                        let sequence = std::slice::from_raw_parts_mut(batch.buffer.cast::<L>(), workspace);
                        let spare = std::slice::from_raw_parts_mut(spare.cast(), spare_len);
                        self.sequence.run(isa, sequence, spare, prefetches.share(index, batches.len()));
                    }
                    sequences.dropped.inspect(|point| batch.buffer.cast::<L>().add(2 * point).write_bytes(0, 2));
                }
                dst.gather_or_scatter::<L, SCATTER>(isa, &present[DST]);
            }
            (present, coming) = (coming, present);
        }
        Ok(())
    }

    /// Transforms a long sequence. If the call is interrupted meanwhile, the transform keeps the scratch until it ends.
    ///
    /// # Safety
    /// The sequence's buffer and the spare one lie apart in `scratch`, at these offsets.
    unsafe fn run_long(&self, scratch: &mut Scratch, offsets: [usize; 2]) -> Result<()> {
        let shared = Arc::new(Mutex::new(std::mem::take(scratch)));
        let (isa, sequence, owned) = (self.isa, Arc::clone(&self.sequence), Arc::clone(&shared));
        interrupt::abandonable(Arc::new(move || {
            let start = owned.lock().unwrap_or_else(PoisonError::into_inner).start();
            // SAFETY: the caller's promise, and `owned` keeps the memory alive.
            let [points, spare] = [0, 1].map(|buffer| unsafe {
                std::slice::from_raw_parts_mut(start.add(offsets[buffer]).cast(), sequence.workspace()[buffer])
            });
            sequence.run(isa, points, spare, Prefetches::default());
            Ok(())
        }))?;
        *scratch = std::mem::take(&mut shared.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(())
    }
}
