//! An exchange by messages: chunks are packed, passed and unpacked in a pipeline.
//!
//! A chunk's *turn* is its distance round the ring of ranks, then its number among the chunks between those two ranks.
//! Both ends work out the same turn, and every rank takes turns in rising order, some at a time. So the earliest chunk
//! that has not arrived is always started at both ends, and no pattern of peers can deadlock.

use std::iter::Peekable;

use super::Wire;
use super::exchange::Exchange;
use super::link::Link;
use super::transport::{Message, pass};
use crate::copy::{Cold, copy_region};
use crate::error::Result;
use crate::isa::LINE;
use crate::layout::{Region, Tiles};
use crate::threads::{Shares, num_threads, on_threads};

/// One step is sent and one received while the next is packed and the last unpacked.
const BUFFERS: usize = 4;
/// A step has a chunk for each thread, up to this many.
const MOST_THREADS: usize = 16;
/// The most turns in a step, however small their chunks.
const MOST_TURNS: usize = 64;
/// The runs that a chunk keeps of the memory order that it does not travel in.
const RUN_BYTES: usize = 2048;

type Turn = (usize, usize);

/// A source and a destination.
type Move = (Region, Region);

/// The chunks that go one way in a step.
#[derive(Default)]
struct Traffic {
    messages: Vec<Message>,
    /// Each chunk that cannot travel from or to where it lies, and its place in the stage.
    staged: Vec<Move>,
    bytes: usize,
}

impl Traffic {
    fn add(&mut self, (peer, chunk): (usize, Region), buffer: *mut u8, may_skip_stage: bool) {
        let len = chunk.bytes();
        let start = if may_skip_stage && chunk.is_dense() { chunk.origin } else { buffer.wrapping_add(self.bytes) };
        if start != chunk.origin {
            let staged = Region::dense(start, chunk.item_size, &chunk.shape);
            self.staged.push((chunk, staged));
        }
        self.messages.push(Message { peer, start, len });
        self.bytes += len.next_multiple_of(LINE);
    }
}

struct Steps<I: Iterator> {
    /// What is left to send, and to receive.
    chunks: [Peekable<I>; 2],
    stage: *mut u8,
    buffer_bytes: usize,
    taken: usize,
    folds: bool,
}

impl<I: Iterator<Item = (Turn, (usize, Region))>> Iterator for Steps<I> {
    type Item = [Traffic; 2];

    fn next(&mut self) -> Option<[Traffic; 2]> {
        let mut step = [Traffic::default(), Traffic::default()];
        for _ in 0..MOST_TURNS {
            let Some(turn) = self.chunks.iter_mut().filter_map(|chunks| Some(chunks.peek()?.0)).min() else { break };
            let mut due = self.chunks.iter_mut().map(|chunks| chunks.peek().filter(|chunk| chunk.0 == turn)).zip(&step);
            if due.any(|(due, so_far)| due.is_some_and(|(_, (_, due))| so_far.bytes + due.bytes() > self.buffer_bytes))
            {
                break;
            }
            for (way, (chunks, traffic)) in self.chunks.iter_mut().zip(&mut step).enumerate() {
                if let Some((_, chunk)) = chunks.next_if(|chunk| chunk.0 == turn) {
                    let buffer = self.stage.wrapping_add((self.taken % 2 * 2 + way) * self.buffer_bytes);
                    traffic.add(chunk, buffer, way == 0 || !self.folds);
                }
            }
        }
        self.taken += 1;
        step.iter().any(|traffic| traffic.bytes > 0).then_some(step)
    }
}

/// The chunks of a region. Both ends cut alike, since they have the same shape.
fn chunks_of(region: &Region, chunk_bytes: usize, other_order: &[usize]) -> impl Iterator<Item = Region> + use<> {
    let run = RUN_BYTES / region.item_size;
    let region = if region.item_size > chunk_bytes { region.clone().in_parts(1) } else { region.clone() };
    let most = chunk_bytes / region.item_size;
    // A plane that is worth a message goes alone, since it may lie without gaps and need no packing.
    let planes =
        region.shape.iter().rev().scan(1, |plane, extent| Some(*plane * extent).inspect(|&grown| *plane = grown));
    let alone = planes.take_while(|&plane| plane <= most).find(|&plane| plane >= most / 4);
    let is_permuted = !other_order.is_sorted();
    Tiles::across(&region.shape, alone.filter(|_| !is_permuted).unwrap_or(most), other_order, run)
        .all()
        .map(move |tile| region.cut(&tile))
}

/// Shares `count` jobs among threads, if they come to at least two chunks.
fn each_of(count: usize, chunks: usize, job: &(dyn Fn(usize) + Sync)) {
    let threads = if chunks > 1 { num_threads().min(chunks).min(count) } else { 1 };
    let shares = Shares::new(count, threads.max(1));
    on_threads(threads, &|| shares.take_all().flatten().for_each(job));
}

impl Link {
    /// Makes room before the agreement, so that no rank can run out after it.
    pub(super) fn reserve_stage(&mut self) -> Result<()> {
        if self.size == 1 || matches!(self.wire, Wire::Seat(_) if !self.settings.packs) {
            return Ok(());
        }
        self.stage.reserve(BUFFERS * self.settings.chunk_bytes() * num_threads().min(MOST_THREADS))
    }

    /// # Safety
    /// As for [`Self::exchange`], which has sorted the lists and taken this rank's `own` moves out of them.
    pub(super) unsafe fn exchange_packed(&mut self, exchange: &Exchange<'_>, own: Vec<Move>) -> Result<()> {
        let (Self { rank, size, .. }, Exchange { cold, fold, .. }) = (&*self, exchange);
        let (rank, size, chunk_bytes) = (*rank, *size, self.settings.chunk_bytes());
        let cut = |region: &Region| chunks_of(region, chunk_bytes, &exchange.other_order);
        let chunks = [(&exchange.sends, true), (&exchange.receives, false)].map(|(list, is_sent)| {
            let by_peer = list.chunk_by(|a, b| a.0 == b.0).flat_map(move |regions| {
                let peer = regions[0].0;
                let distance = if is_sent { peer + size - rank } else { rank + size - peer } % size;
                let chunks = regions.iter().flat_map(move |(_, region)| cut(region)).enumerate();
                chunks.map(move |(number, chunk)| ((distance, number), (peer, chunk)))
            });
            by_peer.peekable()
        });
        let buffer_bytes = self.stage.bytes() / BUFFERS / LINE * LINE;
        assert!(buffer_bytes >= chunk_bytes, "the call has reserved the stage");
        let mut steps = Steps { chunks, stage: self.stage.start(), buffer_bytes, taken: 0, folds: fold.is_some() };

        let in_chunks = |moves: &[Move]| moves.iter().map(|(from, _)| from.bytes()).sum::<usize>() / chunk_bytes;
        let pack = |[Traffic { staged, .. }, _]: &[Traffic; 2]| {
            // A large job streams its chunks: storing to lines that a peer has just read would wait for the peer's cache.
            // SAFETY: the caller's promise. Each staged chunk has its own part of a buffer that no message is using.
            each_of(staged.len(), in_chunks(staged), &|index| unsafe {
                copy_region(&staged[index].0, &staged[index].1, *cold);
            });
        };
        // Folds keep their order, and may land on the same elements.
        let land = |moves: &[Move], cold: Cold| {
            // SAFETY: as above.
            each_of(moves.len(), if fold.is_some() { 1 } else { in_chunks(moves) }, &|index| unsafe {
                exchange.land(&moves[index].0, &moves[index].1, cold);
            });
        };

        // The rank's own part is spread over the steps, where it hides their latency.
        let mut own = own.iter().flat_map(|(from, to)| cut(from).zip(cut(to)));
        let mut land_own = |chunks: usize| {
            let moves: Vec<Move> = own.by_ref().take(chunks).collect();
            land(&moves, *cold);
            !moves.is_empty()
        };
        while fold.is_some() && land_own(MOST_TURNS) {}
        let (mut arrived, mut coming) = (Vec::new(), steps.next().inspect(pack));
        while let Some([sent, received]) = coming.take() {
            let meanwhile = || {
                land(&arrived, cold.out_of_buffer());
                land_own(buffer_bytes / chunk_bytes);
                coming = steps.next().inspect(pack);
            };
            // SAFETY: the caller's promise, and the work meanwhile uses the other two buffers.
            unsafe { pass(self.transport(), &sent.messages, &received.messages, meanwhile) }?;
            arrived = received.staged.into_iter().map(|(chunk, staged)| (staged, chunk)).collect();
        }
        land(&arrived, cold.out_of_buffer());
        while land_own(MOST_TURNS) {}
        Ok(())
    }
}
