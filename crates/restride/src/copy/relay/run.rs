//! Carries a relay out.

use std::ops::Range;

use super::Relay;
use super::hops::Spot;
use super::passes::{Batch, Pass, Work};
use crate::copy::blocks::Block;
use crate::copy::convert::Factor;
use crate::copy::errands::Errands;
use crate::copy::pipeline::{Workspace, looking_ahead};
use crate::copy::problem::{DST, SRC};
use crate::copy::segment::Segment;
use crate::copy::slices::Slice;
use crate::isa::{AnyIsa, Isa, with_isa};
use crate::layout::Buffers;
use crate::threads::{Shares, on_threads};

/// One thread's view of a run.
struct Runner<'a, I> {
    relay: &'a Relay,
    isa: I,
    buffers: [Buffers<'a>; 2],
    factor: &'a Factor,
    scratch: *mut u8,
    /// How far the stage that is being filled lies beyond the first: 0, or the distance to its twin.
    stage_shift: usize,
}

impl Relay {
    /// # Safety
    /// As for [`Transfer::run`](crate::copy::transfer::Transfer::run).
    pub unsafe fn run(&self, buffers: [Buffers<'_>; 2], factor: &Factor, threads: usize) {
        buffers[DST].expose();
        let shares = Shares::new(self.blocks.places(), threads).interruptible(self.bytes);
        on_threads(threads, &|| {
            // SAFETY: the caller's promise; each place goes to one thread.
            with_isa!(self.isa, |isa| unsafe { self.run_places(isa, buffers, factor, shares.take_all()) })
        });
    }

    unsafe fn run_places<I: Isa>(
        &self,
        isa: I,
        buffers: [Buffers<'_>; 2],
        factor: &Factor,
        shares: impl Iterator<Item = Range<usize>>,
    ) {
        Workspace::lend(self.hops.scratch_bytes, |scratch| {
            let start = scratch.start();
            let mut runner = Runner { relay: self, isa, buffers, factor, scratch: start, stage_shift: 0 };
            let blocks = shares.flat_map(|share| self.blocks.at(share));
            isa.enable(
                #[inline(always)]
                // SAFETY: the caller's promise, and the scratch has the size that the hops need.
                || unsafe {
                    if self.hops.zeroed {
                        start.write_bytes(0, self.hops.scratch_bytes);
                    }
                    match self.overlap {
                        Some(distance) => runner.overlapped(blocks, distance, scratch),
                        None => runner.in_turn(blocks),
                    }
                },
            );
        });
    }
}

impl<I: Isa> Runner<'_, I> {
    /// Where a block starts in the geometry of one side.
    #[inline(always)]
    fn offset(&self, side: usize, block: &Block) -> isize {
        self.relay.start[side] + if side == SRC { block.src } else { block.dst } * self.relay.units[side]
    }

    /// The address of an offset within a block.
    #[inline(always)]
    fn in_block(&self, side: usize, block: &Block, offset: isize) -> *mut u8 {
        self.buffers[side].at(self.offset(side, block) + offset)
    }

    /// How far that address is from the block's start.
    #[inline(always)]
    fn distance(&self, side: usize, block: &Block, offset: isize) -> isize {
        self.in_block(side, block, offset).addr().wrapping_sub(self.in_block(side, block, 0).addr()) as isize
    }

    /// Where a pass writes and reads.
    #[inline(always)]
    fn ends(&self, block: &Block, pass: &Pass) -> (*mut u8, *const u8) {
        let end = |side: usize| match pass.ends[side] {
            (Spot::Side(_), offset) => self.in_block(side, block, offset),
            (Spot::Workspace(start), offset) => {
                let shift = if start == self.relay.hops.stage.0 { self.stage_shift } else { 0 };
                self.scratch.wrapping_add(start + shift).wrapping_offset(offset)
            }
        };
        (end(DST), end(SRC))
    }

    #[inline(always)]
    unsafe fn convert(&self, src: *const u8, dst: *mut u8, batch: &Batch) {
        if let Some(converter) = &self.relay.converter {
            // SAFETY: the caller's promise that the batch lies within its pass's arrays, which do not overlap.
            unsafe { converter.run(src.offset(batch.src), dst.offset(batch.dst), batch.count, self.factor) }
        }
    }

    /// Finishes each block before the next, which is enough within the cache.
    #[inline(always)]
    unsafe fn in_turn(&self, blocks: impl Iterator<Item = Block>) {
        for block in blocks {
            for pass in &self.relay.shapes[block.shape].passes {
                let (dst, src) = self.ends(&block, pass);
                // SAFETY: a pass stays within its block's elements in one buffer, or within a scratch array.
                unsafe {
                    match &pass.work {
                        Work::Move(tile) => tile.run(src, dst),
                        Work::Convert(batches) => batches.iter().for_each(|batch| self.convert(src, dst, batch)),
                    }
                }
            }
        }
    }

    /// Shares out among a block's passes the prefetching of a coming block, and the streaming of the one before.
    #[inline(always)]
    unsafe fn overlapped(&mut self, blocks: impl Iterator<Item = Block>, distance: usize, scratch: &mut Workspace) {
        let relay = self.relay;
        let (stage, twin) = relay.hops.stage;
        let runs = match relay.hops.streams {
            true => scratch.seams.begin(relay.blocks.open_runs, relay.blocks.successor),
            false => scratch.seams.begin(0, 0),
        };
        // The errands' own staging is not used: each pass is one slice, which is written where it is told.
        let unstaged = [Slice { src: 0, segments: Vec::new() }];
        let (mut waiting, mut waiting_dst, mut waiting_runs): (&[Segment], _, _) = (&[], self.scratch, runs);
        // Offsets into separate buffers become true distances here.
        let (resolved_lines, resolved_segments) = (&raw mut scratch.prefetches, &raw mut scratch.segments);
        let mut resolved_for = None;
        let mut errands = Errands::new(self.scratch, self.scratch, self.scratch, 0, runs);
        errands.slices = &unstaged;
        looking_ahead(
            blocks,
            distance,
            #[inline(always)]
            |block, ahead| {
                let (shape, coming) = (&relay.shapes[block.shape], &relay.shapes[ahead[0].shape]);
                let waiting_stage = self.scratch.wrapping_add(stage + twin - self.stage_shift);
                errands.lines = &[];
                if let Some(lines) = &coming.lines {
                    errands.aim_at(
                        lines,
                        ahead,
                        #[inline(always)]
                        |block| self.in_block(SRC, block, 0).cast_const(),
                    );
                }
                let mut lines = errands.lines;
                if self.buffers[SRC].are_separate() {
                    // SAFETY: the lines that were in it have all been requested.
                    let resolved = unsafe { &mut *resolved_lines };
                    let buffer = self.buffers[SRC].index(self.offset(SRC, &ahead[0]));
                    if resolved_for.replace((lines.as_ptr(), buffer)) != Some((lines.as_ptr(), buffer)) {
                        resolved.clear();
                        resolved
                            .extend(lines.iter().map(|group| group.map(|line| self.distance(SRC, &ahead[0], line))));
                    }
                    lines = resolved;
                }
                for pass in &shape.passes {
                    errands.lines = pass.errands.of(lines);
                    (errands.dst, errands.src) = self.ends(block, pass);
                    let share = &mut errands.waiting;
                    (share.segments, share.stage) = (pass.errands.of(waiting), waiting_stage);
                    (share.dst, share.runs) = (waiting_dst, waiting_runs);
                    // SAFETY: as in `in_turn`. The other stage holds the block before, and `Blocks` keeps the numbers of
                    // runs below `open_runs`.
                    unsafe {
                        match &pass.work {
                            Work::Move(tile) => tile.run_with(&mut errands),
                            Work::Convert(batches) => {
                                errands.run_between(
                                    self.isa,
                                    batches,
                                    #[inline(always)]
                                    |src, dst, batch| self.convert(src, dst, batch),
                                );
                            }
                        }
                    }
                }
                (waiting, waiting_dst, waiting_runs.first) =
                    (&shape.segments, self.in_block(DST, block, 0), block.first_run);
                if self.buffers[DST].are_separate() {
                    // SAFETY: the segments that were in it have all been written out.
                    let resolved = unsafe { &mut *resolved_segments };
                    resolved.clear();
                    resolved
                        .extend(waiting.iter().map(|own| Segment { dst: self.distance(DST, block, own.dst), ..*own }));
                    waiting = resolved;
                }
                self.stage_shift = twin - self.stage_shift;
            },
        );
        // SAFETY: the other stage holds the last block, and the destination is still this thread's to write.
        unsafe {
            for segment in waiting {
                segment.stream(self.isa, self.scratch.add(stage + twin - self.stage_shift), waiting_dst, waiting_runs);
            }
            scratch.seams.finish(self.isa);
        }
    }
}
