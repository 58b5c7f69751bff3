//! What a thread needs while it copies blocks: scratch, tables, and a view of the blocks to come.

use std::cell::Cell;

use super::blocks::Block;
use super::prefetch::STAGGER;
use super::segment::Segment;
use super::write_combining::WriteCombiner;
use crate::memory::Scratch;

/// Blocks are listed this many at a time, which keeps the listing out of the way of the streaming stores.
const QUEUE: usize = 256;

/// The tables that a thread keeps from one large copy to the next.
#[derive(Default)]
pub(in crate::copy) struct Tables {
    pub combiner: WriteCombiner,
    pub segments: Vec<Segment>,
    pub prefetches: Vec<[isize; STAGGER]>,
}

thread_local!(static TABLES: Cell<Tables> = Cell::default());

#[inline(always)]
pub(in crate::copy) fn with_tables(work: impl FnOnce(&mut Tables)) {
    // A thread that is shutting down has lost its tables, and uses fresh ones.
    let mut tables = TABLES.try_with(Cell::take).unwrap_or_default();
    work(&mut tables);
    _ = TABLES.try_with(|kept| kept.set(tables));
}

/// Calls `work` with the start of at least `bytes` of scratch, which is the size of a few blocks.
pub(in crate::copy) fn with_scratch(bytes: usize, work: &mut dyn FnMut(*mut u8)) {
    let lent = Scratch::lend(bytes, |scratch| {
        work(scratch.start());
        Ok(())
    });
    // It is no larger than a plan's own tables, which have no way to fail either.
    lent.unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::new::<u8>()));
}

/// Calls `each` with every block, and with the blocks from `distance` after it. Near the end, that is the last block.
#[inline(always)]
pub(in crate::copy) fn looking_ahead(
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
