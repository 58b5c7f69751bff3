//! Transforms every line along one axis of an array, a bunch at a time.

use std::cell::Cell;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::ahead::{Ahead, Wishes};
use super::bunches::{Bunch, Bunches};
use super::chain::WORK_PER_BYTE;
use super::ferry::{GATHER, SCATTER, Shore, Span};
use super::lanes::Lanes;
use super::line::{Job, Line};
use super::scratch::PlanScratch;
use crate::copy::Cold;
use crate::copy::problem::{DST, SRC};
use crate::error::Result;
use crate::isa::{Arithmetic, Isa, LINE};
use crate::layout::Region;
use crate::memory::Scratch;
use crate::threads::{Shares, interrupt, try_on_threads};

/// Planning or transforming one line of this length may take a good part of a second.
pub(super) const LONG_POINTS: usize = 1 << 20;

thread_local!(static BUFFERS: Cell<Scratch> = Cell::default());

/// The lines of two arrays that differ in at most the extent of `axis`.
pub(super) struct Lines<'a> {
    pub src: &'a Region,
    pub dst: &'a Region,
    pub axis: usize,
    /// The points that are read, and those that are written.
    pub spans: [&'a [Span]; 2],
    /// A point of the transform that is written as zero.
    pub dropped: Option<usize>,
    pub cold: Cold,
}

/// A planned transform of lines.
pub(super) trait Sweep: Send + Sync {
    /// # Safety
    /// The elements of `src` are readable, and those of `dst` writable. A line of one overlaps at most the same line of the
    /// other. They have the types that the job takes and gives, and the spans lie within the lines and the transform.
    unsafe fn run(&self, lines: &Lines<'_>, scratch: &PlanScratch, threads: usize) -> Result<()>;
}

pub(super) struct Sweeper<L: Lanes> {
    pub isa: L::Isa,
    pub line: Arc<dyn Line<L>>,
    pub job: Job,
}

impl<L: Lanes<Isa: Isa<Wide: Arithmetic>>> Sweep for Sweeper<L> {
    unsafe fn run(&self, lines: &Lines<'_>, scratch: &PlanScratch, threads: usize) -> Result<()> {
        let ([room, spare], shores) = (self.line.room().map(|reals| reals * size_of::<L>()), self.shores(lines));
        let across = [DST, SRC].into_iter().find(|&side| !shores[side].is_along::<L>());
        let bunches = Bunches::new::<L>(
            [lines.dst, lines.src],
            lines.axis,
            across.map(|side| (side, shores[side].is_cold)),
            room,
        );
        let threads = threads.min(bunches.count()).max(1);
        let work = bunches.count().saturating_mul(bunches.bytes::<L>() * WORK_PER_BYTE);
        let shares = Shares::new(bunches.count(), threads).interruptible(work);
        try_on_threads(threads, &|| {
            scratch.lend(&BUFFERS, bunches.bytes::<L>() + spare, |scratch| {
                // SAFETY: the caller's promise, and each bunch goes to one thread.
                let outcome = shares
                    .take_all()
                    .try_for_each(|share| unsafe { self.run_bunches(lines, &shores, &bunches, share, scratch) });
                self.isa.fence();
                outcome
            })
        })
    }
}

impl<L: Lanes<Isa: Isa<Wide: Arithmetic>>> Sweeper<L> {
    fn shores<'a>(&'a self, &Lines { src, dst, axis, spans, cold, .. }: &Lines<'a>) -> [Shore<'a>; 2] {
        let [going_in, coming_out] = self.line.seating();
        let shore = |region: &Region, spans, seating, is_cold| {
            let parts = region.item_size / size_of::<L::Real>();
            // Only a line of one point can have any stride.
            let stride = if region.shape[axis] > 1 { region.strides[axis] } else { region.item_size as isize };
            Shore { spans, seating, stride, parts, is_cold, streams: false }
        };
        let mut shores = [shore(dst, spans[1], coming_out, cold.dst), shore(src, spans[0], going_in, cold.src)];
        // In place, the lines are in the cache already. Rows that start anywhere in a line would stream parts of lines.
        shores[DST].streams = cold.dst
            && shores[DST].stride % LINE as isize == 0
            && src.origin != dst.origin
            && !shores[DST].is_along::<L>();
        shores
    }

    /// `scratch` has room for a bunch and the spare buffer.
    unsafe fn run_bunches(
        &self,
        lines: &Lines<'_>,
        [dst, src]: &[Shore<'_>; 2],
        bunches: &Bunches<'_>,
        share: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let buffers = scratch.start();
        let (isa, [room, spare_room], spare) = (self.isa, self.line.room(), buffers.wrapping_add(bunches.bytes::<L>()));
        let has_zeros =
            src.spans.iter().map(|(points, _)| points.len() * src.parts).sum::<usize>() < self.job.reals()[0];
        let (mut wishes, mut both) = (Wishes::default(), <[[Bunch; 2]; 2]>::default());
        let [mut present, mut coming] = both.each_mut();
        bunches.muster::<L>(share.start, buffers, present);
        for number in share {
            bunches.muster::<L>(number + 1, buffers, coming);
            wishes.clear();
            if L::COUNT > 1 && dst.is_cold && !dst.streams && lines.src.origin != lines.dst.origin {
                dst.wish_for::<L>(&present[DST], &mut wishes);
            }
            if L::COUNT > 1 && src.is_cold {
                src.wish_for::<L>(&coming[SRC], &mut wishes);
            }
            let crews = &present[SRC].crews;
            // SAFETY: the caller's promise.
            unsafe {
                crews.iter().filter(|_| has_zeros).for_each(|crew| crew.buffer.cast::<L>().write_bytes(0, room));
                src.carry::<L, GATHER>(isa, &present[SRC]);
                for (index, crew) in crews.iter().enumerate() {
                    if L::COUNT == 1 && self.job.len >= LONG_POINTS {
                        self.run_long(scratch, [crew.buffer, spare].map(|start| start.offset_from_unsigned(buffers)))?;
                    } else {
                        let line = std::slice::from_raw_parts_mut(crew.buffer.cast::<L>(), room);
                        let spare = std::slice::from_raw_parts_mut(spare.cast(), spare_room);
                        self.line.run(isa, line, spare, wishes.share(index, crews.len()));
                    }
                    lines.dropped.inspect(|point| crew.buffer.cast::<L>().add(2 * point).write_bytes(0, 2));
                }
                dst.carry::<L, SCATTER>(isa, &present[DST]);
            }
            (present, coming) = (coming, present);
        }
        Ok(())
    }

    /// Transforms a long line. If the call is interrupted meanwhile, the transform keeps the scratch until it ends.
    ///
    /// # Safety
    /// The line's buffer and the spare one lie apart in `scratch`, at these offsets.
    unsafe fn run_long(&self, scratch: &mut Scratch, offsets: [usize; 2]) -> Result<()> {
        let shared = Arc::new(Mutex::new(std::mem::take(scratch)));
        let (isa, line, owned) = (self.isa, Arc::clone(&self.line), Arc::clone(&shared));
        interrupt::abandonable(Arc::new(move || {
            let start = owned.lock().unwrap_or_else(PoisonError::into_inner).start();
            // SAFETY: the caller's promise, and `owned` keeps the memory alive.
            let [points, spare] = [0, 1].map(|buffer| unsafe {
                std::slice::from_raw_parts_mut(start.add(offsets[buffer]).cast(), line.room()[buffer])
            });
            line.run(isa, points, spare, Ahead::default());
            Ok(())
        }))?;
        *scratch = std::mem::take(&mut shared.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(())
    }
}
