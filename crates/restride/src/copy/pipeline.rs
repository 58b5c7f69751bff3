//! Runs a schedule on one thread.

use std::cell::Cell;
use std::ops::Range;

use super::blocks::Block;
use super::errands::{Errands, Waiting};
use super::method::Operands;
use super::prefetch::STAGGER;
use super::schedule::Schedule;
use super::seams::Seams;
use super::segment::Segment;
use super::slices::Slice;
use crate::isa::{Isa, LINE, Line};

/// Blocks are listed this many at a time, which keeps the listing out of the way of the streaming stores.
const QUEUE: usize = 256;

/// What a thread keeps from one copy to the next.
#[derive(Default)]
pub(super) struct Workspace {
    lines: Vec<Line>,
    pub seams: Seams,
    pub segments: Vec<Segment>,
    pub prefetches: Vec<[isize; STAGGER]>,
}

thread_local!(static SCRATCH: Cell<Workspace> = Cell::default());

impl Workspace {
    /// Lends this thread's scratch, with at least `bytes` from its [start](Self::start).
    #[inline(always)]
    pub fn lend(bytes: usize, work: impl FnOnce(&mut Self)) {
        // A thread that is shutting down has lost its scratch, and uses a fresh one.
        let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
        if scratch.lines.len() * LINE < bytes {
            scratch.lines.resize(bytes.div_ceil(LINE), Line([0; LINE]));
        }
        work(&mut scratch);
        _ = SCRATCH.try_with(|kept| kept.set(scratch));
    }

    pub fn start(&mut self) -> *mut u8 {
        self.lines.as_mut_ptr().cast()
    }
}

/// Calls `each` with every block, and with some that come from `distance` later on, or else with the last.
#[inline(always)]
pub(super) fn looking_ahead(
    mut blocks: impl Iterator<Item = Block>,
    distance: usize,
    mut each: impl FnMut(&Block, &[Block]),
) {
    let mut queue = [Block::default(); QUEUE];
    let mut queued = 0;
    loop {
        for (place, block) in queue[queued..].iter_mut().zip(&mut blocks) {
            *place = block;
            queued += 1;
        }
        // Unless they are the very last, the blocks at the end wait until those that they prefetch are known.
        let ready = if queued == QUEUE { QUEUE - distance - STAGGER } else { queued };
        for (index, block) in queue[..ready].iter().enumerate() {
            each(block, &queue[(index + distance).min(queued - 1)..queued]);
        }
        if queued < QUEUE {
            return;
        }
        queue.copy_within(ready.., 0);
        queued -= ready;
    }
}

impl Schedule {
    /// Moves the blocks at the given places.
    ///
    /// # Safety
    /// The source bytes of the planned nest are readable, and the destination bytes of those blocks are writable.
    pub unsafe fn run<I: Isa>(&self, isa: I, operands: Operands, shares: impl Iterator<Item = Range<usize>>) {
        let blocks = shares.flat_map(|share| self.blocks.at(share));
        // Two stages, with a line to spare at each end.
        Workspace::lend(2 * self.stage_bytes + 2 * LINE, |scratch| {
            isa.enable(
                #[inline(always)]
                // SAFETY: the caller's promise; `isa` proves that the CPU has its vectors.
                || unsafe {
                    match self.overlap {
                        Some(distance) => self.run_overlapped(isa, operands, blocks, distance, scratch),
                        None => self.run_in_turn::<I>(operands, blocks, scratch),
                    }
                },
            );
        });
    }

    /// Finishes each block before the next, which is enough within the cache.
    #[inline(always)]
    unsafe fn run_in_turn<I: Isa>(
        &self,
        Operands { src, dst }: Operands,
        blocks: impl Iterator<Item = Block>,
        scratch: &mut Workspace,
    ) {
        let stage = scratch.start();
        for block in blocks {
            let shape = &self.shapes[block.shape];
            // SAFETY: a block is part of the nest, and its shape's tile writes that block or else the stage, which
            // `run` made room for.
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

    /// Has three things in hand at once: a block to prefetch, a slice to stage, and a slice to write out.
    #[inline(always)]
    unsafe fn run_overlapped<I: Isa>(
        &self,
        isa: I,
        Operands { src, dst }: Operands,
        blocks: impl Iterator<Item = Block>,
        distance: usize,
        scratch: &mut Workspace,
    ) {
        let stage = scratch.start().wrapping_add(LINE);
        // Without a stage there are no seams, and a destination with gaps may have a run for every element.
        let runs = match self.stage_bytes {
            0 => scratch.seams.begin(0, 0),
            _ => scratch.seams.begin(self.blocks.open_runs, self.blocks.successor),
        };
        let mut errands = Errands::new(src, dst, stage, self.stage_bytes, runs);
        looking_ahead(
            blocks,
            distance,
            #[inline(always)]
            |block, ahead| {
                if let Some(lines) = &self.shapes[ahead[0].shape].lines {
                    errands.aim_at(lines, ahead, |block| src.wrapping_offset(block.src));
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
            },
        );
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
