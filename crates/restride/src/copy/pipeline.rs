//! Runs a schedule.
//!
//! Three blocks are in hand at once: one is prefetched, one is moved into a stage, and one is written out of the other.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::blocks::Block;
use super::errands::{Errands, Waiting};
use super::isa::{AnyIsa, Isa, LINE, with_isa};
use super::lines::Lines;
use super::prefetch::STAGGER;
use super::schedule::{Route, Schedule};
use super::seams::{Line, Seams};
use super::slices::Slice;
use crate::threads::on_threads;

/// Blocks are listed this many at a time, which keeps the listing out of the way of the streaming stores.
const QUEUE: usize = 256;

#[derive(Default)]
struct Scratch {
    stages: Vec<Line>,
    seams: Seams,
}

thread_local!(static SCRATCH: Cell<Scratch> = Cell::default());

/// The start of both operands.
#[derive(Clone, Copy)]
struct Operands {
    src: *const u8,
    dst: *mut u8,
}

// SAFETY: the threads of a copy only read the source, and each block of the destination goes to one of them.
unsafe impl Sync for Operands {}

impl Schedule {
    /// # Safety
    /// The source bytes of the planned nest are readable from `src`, which is at the nest's start. Its destination
    /// bytes are writable from `dst`, and overlap neither each other nor the source.
    pub unsafe fn run(&self, src: *const u8, dst: *mut u8, threads: usize) {
        let operands = &Operands { src, dst };
        let lines = self.lines.as_ref().filter(|lines| lines.suits(dst));
        let places = lines.map_or(self.blocks.places(), Lines::places);
        let taken = AtomicUsize::new(0);
        // Shares shrink as the work runs out: the long ones keep sweeps whole, and the short ones even out the finish.
        let share_from = |start: usize| if threads == 1 { places } else { ((places - start) / (2 * threads)).max(places / (32 * threads)).max(1) };
        on_threads(threads, &|| {
            let shares = std::iter::from_fn(|| {
                let end_from = |start: usize| places.min(start + share_from(start));
                let claim = |start: usize| (start < places).then(|| end_from(start));
                taken.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).ok().map(|start| start..end_from(start))
            });
            if let Some(lines) = lines {
                let &Operands { src, dst } = { operands };
                // SAFETY: the caller's promise; `taken` gives each place to one thread.
                return shares.for_each(|share| with_isa!(self.isa, |isa| unsafe { lines.run(isa, src, dst, share) }));
            }
            // A thread that is shutting down has lost its scratch, and uses a fresh one.
            let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
            // SAFETY: the caller's promise; `taken` gives each place to one thread.
            with_isa!(self.isa, |isa| isa.enable(#[inline(always)] || unsafe { self.run_shares(isa, *operands, shares, &mut scratch) }));
            _ = SCRATCH.try_with(|kept| kept.set(scratch));
        });
    }

    #[inline(always)]
    unsafe fn run_shares<I: Isa>(&self, isa: I, operands: Operands, shares: impl Iterator<Item = Range<usize>>, scratch: &mut Scratch) {
        // Two stages, with a line to spare at each end.
        let lines = 2 * self.stage_bytes / LINE + 2;
        if scratch.stages.len() < lines {
            scratch.stages.resize(lines, Line([0; LINE]));
        }
        // SAFETY: as for `run`; `isa` proves that the CPU has its vectors.
        unsafe {
            if self.prefetches || self.route == Route::Streamed {
                self.run_overlapped(isa, operands, shares.flat_map(|share| self.blocks.at(share)), scratch);
            } else {
                for share in shares {
                    self.run_in_turn::<I>(operands, self.blocks.at(share), scratch);
                }
            }
        }
    }

    /// Finishes each block before the next, which is enough within the cache.
    #[inline(always)]
    unsafe fn run_in_turn<I: Isa>(&self, Operands { src, dst }: Operands, blocks: impl Iterator<Item = Block>, scratch: &mut Scratch) {
        let stage = scratch.stages.as_mut_ptr().cast::<u8>();
        for block in blocks {
            let shape = &self.shapes[block.shape];
            // SAFETY: a block is part of the nest, and its shape's tile writes that block or else the stage, which
            // `run_shares` made room for.
            unsafe {
                let to = dst.offset(block.dst);
                for Slice { src: start, segments } in &shape.slices {
                    shape.tile.run(src.offset(block.src + start), if segments.is_empty() { to } else { stage });
                    for segment in segments {
                        segment.store::<I::Wide>(stage, to);
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn run_overlapped<I: Isa>(&self, isa: I, Operands { src, dst }: Operands, mut blocks: impl Iterator<Item = Block>, scratch: &mut Scratch) {
        let stage = scratch.stages.as_mut_ptr().cast::<u8>().wrapping_add(LINE);
        let runs = scratch.seams.begin(self.blocks.open_runs, self.blocks.successor);
        let waiting = Waiting { segments: &[], stage: stage.wrapping_add(self.stage_bytes), dst, runs };
        let mut errands = Errands { slices: &[], src, dst, runs, lines: &[], sources: [src; STAGGER], stage, waiting };
        let mut queue = [Block::default(); QUEUE];
        let mut queued = 0;
        loop {
            for (place, block) in queue[queued..].iter_mut().zip(&mut blocks) {
                *place = block;
                queued += 1;
            }
            // Unless they are the very last, the blocks at the end wait until those that they prefetch are known.
            let ready = if queued == QUEUE { QUEUE - self.distance - STAGGER } else { queued };
            for (index, block) in queue[..ready].iter().enumerate() {
                let ahead = |count: usize| &queue[(index + self.distance + count).min(queued - 1)];
                if let Some(lines) = &self.shapes[ahead(0).shape].lines {
                    errands.lines = lines.groups(ahead(0).starts_row);
                    for (k, source) in errands.sources.iter_mut().enumerate() {
                        *source = src.wrapping_offset(ahead(if lines.crowded { k } else { 0 }).src);
                    }
                }
                let shape = &self.shapes[block.shape];
                errands.slices = &shape.slices;
                errands.runs.first = block.first_run;
                // SAFETY: as in `run_in_turn`. The other stage holds the waiting slice, and `Blocks` keeps the numbers
                // of runs below `open_runs`.
                unsafe {
                    (errands.src, errands.dst) = (src.offset(block.src), dst.offset(block.dst));
                    shape.tile.run_with(&mut errands);
                }
            }
            if queued < QUEUE {
                break;
            }
            queue.copy_within(ready.., 0);
            queued -= ready;
        }
        let Waiting { segments, stage, dst, runs } = errands.waiting;
        // SAFETY: the stage holds the last slice, and the destination is still this thread's to write.
        unsafe {
            for segment in segments {
                segment.stream(isa, stage, dst, runs);
            }
            scratch.seams.finish(isa);
        }
    }
}
