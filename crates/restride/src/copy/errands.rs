//! The work that is slipped in between a kernel's steps: prefetching a coming block, and streaming out the last one.
//!
//! Memory is only kept busy when reads and writes are in flight together, so the three take turns of a few cache lines
//! each. The budget is about a dozen cycles a line, which is why all of this is inlined into every kernel.

use super::blocks::Block;
use super::prefetch::{STAGGER, SourceLines, request};
use super::seams::OpenRuns;
use super::segment::Segment;
use super::slices::Slice;
use crate::isa::Isa;

/// What a kernel needs for one block, and what it leaves for the next.
///
/// It is updated in place, field by field. Copying it whole would read those stores back in wider loads, each of which
/// waits for every streaming store in flight.
pub(super) struct Errands<'a> {
    pub slices: &'a [Slice],
    pub src: *const u8,
    pub dst: *mut u8,
    pub runs: OpenRuns,
    /// Groups of source lines to request, the `k`-th of each relative to `sources[k]`.
    pub lines: &'a [[isize; STAGGER]],
    pub sources: [*const u8; STAGGER],
    /// The stage to fill next.
    pub stage: *mut u8,
    pub waiting: Waiting<'a>,
}

/// The slice in the other stage.
pub(super) struct Waiting<'a> {
    pub segments: &'a [Segment],
    pub stage: *mut u8,
    pub dst: *mut u8,
    pub runs: OpenRuns,
}

impl<'a> Errands<'a> {
    /// Nothing is to be done yet. The stage's twin lies `stage_bytes` after it.
    #[inline(always)]
    pub fn new(src: *const u8, dst: *mut u8, stage: *mut u8, stage_bytes: usize, runs: OpenRuns) -> Self {
        let waiting = Waiting { segments: &[], stage: stage.wrapping_add(stage_bytes), dst, runs };
        Self { slices: &[], src, dst, runs, lines: &[], sources: [src; STAGGER], stage, waiting }
    }

    /// Sets out to prefetch the `lines` of the first of the blocks `ahead`, or of several if they are crowded.
    #[inline(always)]
    pub fn aim_at(&mut self, lines: &'a SourceLines, ahead: &[Block], start_of: impl Fn(&Block) -> *const u8) {
        self.lines = lines.groups(ahead[0].starts_row);
        if lines.crowded {
            for (k, source) in self.sources.iter_mut().enumerate() {
                *source = start_of(&ahead[k.min(ahead.len() - 1)]);
            }
        } else {
            self.sources = [start_of(&ahead[0]); STAGGER];
        }
    }

    /// Moves each slice by calling `run_step` on all of `steps`, each time with an even share of the errands.
    ///
    /// # Safety
    /// As for [`Segment::stream`], for the waiting segments and those of the slices. There is at least one step.
    #[inline(always)]
    pub unsafe fn run_between<I: Isa, S>(&mut self, isa: I, steps: &[S], run_step: impl Fn(*const u8, *mut u8, &S)) {
        let mut lines = Dealer::new(self.lines, self.slices.len() * steps.len());
        for slice in self.slices {
            let from = self.src.wrapping_offset(slice.src);
            let to = if slice.segments.is_empty() { self.dst } else { self.stage };
            let mut segments = Dealer::new(self.waiting.segments, steps.len());
            for step in steps {
                lines.deal(
                    #[inline(always)]
                    |group| request(isa, group, &self.sources),
                );
                run_step(from, to, step);
                // SAFETY: the caller's promise.
                segments.deal(
                    #[inline(always)]
                    |segment| unsafe { segment.stream(isa, self.waiting.stage, self.waiting.dst, self.waiting.runs) },
                );
            }
            (self.waiting.segments, self.waiting.dst, self.waiting.runs) = (&slice.segments, self.dst, self.runs);
            std::mem::swap(&mut self.stage, &mut self.waiting.stage);
        }
    }
}

/// Deals a slice out evenly over a number of turns.
struct Dealer<'a, T> {
    next: *const T,
    /// Each turn owes the length of the slice, and each item pays the number of turns.
    owed: isize,
    items: &'a [T],
    turns: isize,
}

impl<'a, T> Dealer<'a, T> {
    #[inline(always)]
    fn new(items: &'a [T], turns: usize) -> Self {
        Self { next: items.as_ptr(), owed: 0, items, turns: turns as isize }
    }

    /// Takes one turn. It is called `turns` times.
    #[inline(always)]
    fn deal(&mut self, mut take: impl FnMut(&T)) {
        self.owed += self.items.len() as isize;
        while self.owed > 0 {
            self.owed -= self.turns;
            // SAFETY: all turns together owe `len * turns`, which `len` items pay.
            unsafe {
                take(&*self.next);
                self.next = self.next.add(1);
            }
        }
    }
}
