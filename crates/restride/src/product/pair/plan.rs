//! Runs a cut: stages each block, and hands it to the kernel.

use std::cell::Cell;

use super::cut::{COLUMNS, Cut, DEPTH, ROWS};
use super::problem::Form;
use super::search::Choice;
use super::stage::Stage;
use crate::copy::{Cold, copy_region};
use crate::error::Result;
use crate::isa::LINE;
use crate::layout::{PerAxis, Region, Tiles};
use crate::memory::Scratch;
use crate::nest::{Loop, Nest};
use crate::product::kernel::{A, B, Block, C, Kernels, Trio, stepped};
use crate::threads::{Shares, interrupt, try_on_threads};

thread_local!(static STAGES: Cell<Scratch> = Cell::default());

const ONCE: Loop<3> = Loop { extent: 1, strides: [0; 3] };

/// It holds offsets and no pointers.
pub(super) struct Plan {
    choice: Choice,
    kernels: Box<dyn Kernels>,
    threads: usize,
    /// Whether the kernel writes to a result that is too large for the cache.
    pub streams: bool,
    /// The loops in the order of the blocks, the slowest first. Those that are summed over are the fastest.
    order: PerAxis<usize>,
    blocks: Tiles,
    /// How many blocks each part of the result is summed over.
    depths: usize,
    /// Where each operand's stage starts in the scratch, and where the last ends.
    rooms: [usize; 4],
}

struct Operands(Trio);

// SAFETY: the threads of a product only read its factors, and each block of the result goes to one of them.
unsafe impl Sync for Operands {}

/// What a stage holds: the block that starts at an address, and its extents in that operand.
type Held = Option<(*mut u8, PerAxis<usize>)>;

impl Plan {
    pub fn new(choice: Choice, kernels: Box<dyn Kernels>, threads: usize) -> Self {
        let (cut, loops) = (&choice.cut, &choice.cut.problem.loops);
        let summed = (0..loops.len()).filter(|&index| loops[index].strides[C] == 0);
        let order: PerAxis<usize> = summed.chain(cut.kept.iter().copied()).rev().collect();
        let (shape, block) = order.iter().map(|&index| (loops[index].extent, cut.block[index])).unzip();
        let mut rooms = [0; 4];
        for operand in [C, A, B] {
            rooms[operand + 1] = rooms[operand] + cut.stage_bytes(operand).next_multiple_of(LINE);
        }
        let streams = !cut.staged[C] && Cold::for_job(cut.problem.elements(C).saturating_mul(cut.sizes.item)).dst;
        Self {
            streams,
            order,
            blocks: Tiles::of(shape, block),
            depths: cut.count(true),
            rooms,
            choice,
            kernels,
            threads,
        }
    }

    /// # Safety
    /// `at` is where the product's loops start. Their elements of A and B are readable. Those of C are writable, overlap
    /// neither each other nor the factors, and are readable if it adds.
    pub unsafe fn run(&self, mut at: Trio) -> Result<()> {
        if self.choice.is_swapped {
            at.swap(A, B);
        }
        let (operands, shares) = (&Operands(at), Shares::new(self.blocks.count() / self.depths, self.threads));
        try_on_threads(self.threads, &|| {
            Scratch::lend(&STAGES, self.rooms[3], |scratch| {
                let mut held = [None, None, None];
                let mut numbers =
                    shares.take_all().flat_map(|share| share.start * self.depths..share.end * self.depths);
                numbers.try_for_each(|number| {
                    interrupt::check()?;
                    // SAFETY: the caller's promise. This thread alone has these parts of the result, and its scratch.
                    unsafe { self.run_block(operands.0, number, scratch.start(), &mut held) }
                })
            })
        })?;
        if self.choice.cut.problem.form == Form::Symmetric {
            // SAFETY: the caller's promise.
            unsafe { mirror(&self.choice.cut, at[C]) };
        }
        Ok(())
    }

    unsafe fn run_block(&self, mut at: Trio, number: usize, scratch: *mut u8, held: &mut [Held; 3]) -> Result<()> {
        let (cut, problem) = (&self.choice.cut, &self.choice.cut.problem);
        let (mut loops, mut starts) = (problem.loops.clone(), cut.block.clone());
        for (&index, range) in self.order.iter().zip(self.blocks.get(number)) {
            (starts[index], loops[index].extent) = (range.start, range.len());
            at = stepped(at, loops[index].strides, range.start);
        }
        let extents: PerAxis<usize> = loops.iter().map(|each| each.extent).collect();
        let below_diagonal = (problem.form == Form::Symmetric)
            .then(|| starts[cut.chain(ROWS)[0]] as isize - starts[cut.chain(COLUMNS)[0]] as isize);
        if below_diagonal.is_some_and(|below| below + extents[cut.chain(ROWS)[0]] as isize <= 0) {
            return Ok(());
        }
        let (is_first, is_last) = (number.is_multiple_of(self.depths), (number + 1).is_multiple_of(self.depths));
        let (origins, mut panel, mut result) = (at, None, None);
        for operand in [C, A, B].into_iter().filter(|&operand| cut.staged[operand]) {
            let stage = Stage::new(cut, operand, &extents);
            at[operand] = scratch.wrapping_add(self.rooms[operand]);
            loops.iter_mut().zip(&stage.strides).for_each(|(each, &stride)| each.strides[operand] = stride);
            let is_needed = match operand {
                C => is_first && problem.adds,
                _ => {
                    let has = |(&extent, &stride): (&usize, &isize)| if stride == 0 { 0 } else { extent };
                    let wanted = Some((origins[operand], extents.iter().zip(&stage.strides).map(has).collect()));
                    std::mem::replace(&mut held[operand], wanted) != held[operand]
                }
            };
            if is_needed {
                // SAFETY: the block is in the operand, and the room is this thread's.
                unsafe { stage.copy(cut, operand, &extents, [origins[operand], at[operand]], false) }?;
            }
            panel = stage.panel;
            result = result.or((operand == C).then_some(stage));
        }

        let chained = |chain: usize| {
            let chain = cut.chain(chain);
            let extent = chain.iter().map(|&index| extents[index]).product();
            chain.first().map_or(ONCE, |&lead| Loop { extent, ..loops[lead] })
        };
        let mut repeats = cut.repeats().map(|index| loops[index]);
        let mut block = Block {
            at,
            columns: chained(COLUMNS),
            rows: if cut.kernel.has_rows() { chained(ROWS) } else { repeats.next().unwrap_or(ONCE) },
            repeats: repeats.next().unwrap_or(ONCE),
            depth: chained(DEPTH),
            panel,
            below_diagonal,
            adds: problem.adds || !is_first,
            streams: self.streams,
            keeps_sign: problem.form == Form::Plain,
            conjugates: problem.sides[A].conjugate && !cut.staged[A],
        };
        for offsets in Nest::ordered(repeats).offsets() {
            block.at = stepped(at, offsets, 1);
            // SAFETY: the cut gave the kernel its strides, and the block lies in the operands or in their stages.
            unsafe { self.kernels.run(cut.kernel, &block) };
        }
        // SAFETY: as for the way in.
        result
            .filter(|_| is_last)
            .map_or(Ok(()), |stage| unsafe { stage.copy(cut, C, &extents, [origins[C], at[C]], true) })
    }
}

/// Fills in what the kernel skipped of a symmetric result: all above the squares, a tile wide, along the diagonal.
///
/// # Safety
/// The result starts at `origin`, and is readable and writable.
unsafe fn mirror(cut: &Cut, origin: *mut u8) {
    let (rows, columns) = (cut.chain(ROWS)[0], cut.chain(COLUMNS)[0]);
    let batch = cut.kept.iter().copied().filter(|&index| index != rows && index != columns);
    let axes = [rows, columns].into_iter().chain(batch).map(|index| cut.problem.loops[index]);
    let (shape, strides) = axes.map(|each| (each.extent, each.strides[C])).unzip();
    let result = Region { origin, item_size: cut.problem.sides[C].size(), shape, strides };
    let mut turned = result.clone();
    turned.strides.swap(0, 1);
    let (side, mut half) = (result.shape[0], cut.sizes.tile_columns());
    while half < side {
        for middle in (half..side).step_by(2 * half) {
            let part = |region: &Region| {
                region.clone().narrowed(0, middle - half..middle).narrowed(1, middle..side.min(middle + half))
            };
            // SAFETY: the caller's promise; one part is below the diagonal and the other above.
            unsafe { copy_region(&part(&turned), &part(&result), Cold::default()) };
        }
        half *= 2;
    }
}
