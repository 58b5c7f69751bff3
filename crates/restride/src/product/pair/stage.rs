//! Where a block of an operand lies in scratch, and its way there and back through the copy engine.

use super::cut::{COLUMNS, Cut, DEPTH, ROWS};
use crate::copy::{Cold, convert_region};
use crate::error::Result;
use crate::isa::LINE;
use crate::layout::{PerAxis, Region};
use crate::product::kernel::{B, C, Kernel};

/// The chains of a stage, the fastest first. Its repeats come after them.
pub(super) const STAGE_ORDER: [usize; 3] = [COLUMNS, DEPTH, ROWS];

/// One block of one operand.
pub(super) struct Stage {
    /// For each of the product's loops.
    pub strides: PerAxis<isize>,
    /// If the first loop of the columns is cut into panels as wide as a tile, the bytes from one to the next.
    pub panel: Option<isize>,
}

/// Long rows take an odd number of lines, so that they spread over the cache.
fn padded(row_bytes: usize) -> usize {
    if row_bytes < 8 * LINE { row_bytes } else { (row_bytes.div_ceil(LINE) | 1) * LINE }
}

impl Cut {
    /// The room that any block of an operand needs.
    pub fn stage_bytes(&self, operand: usize) -> usize {
        if !self.staged[operand] {
            return 0;
        }
        let chains = STAGE_ORDER.into_iter().filter(|&chain| self.varies_along(operand, chain));
        let mut extents = chains.map(|chain| self.extent(self.chain(chain)));
        let row = extents.next().unwrap_or(1);
        let row = if self.wants_panels(operand, row) { row.next_multiple_of(self.sizes.tile_columns()) } else { row };
        let repeats = self.repeats().filter(|&index| self.problem.loops[index].strides[operand] != 0);
        extents.chain(repeats.map(|index| self.block[index])).fold(padded(row * self.sizes.item), usize::saturating_mul)
    }

    fn wants_panels(&self, operand: usize, columns: usize) -> bool {
        (self.kernel, operand) == (Kernel::Tiles, B) && columns > 2 * self.sizes.tile_columns()
    }
}

impl Stage {
    /// For a block with the given extents.
    pub fn new(cut: &Cut, operand: usize, extents: &[usize]) -> Self {
        let (item, width) = (cut.sizes.item, cut.sizes.tile_columns());
        let mut stage = Self { strides: PerAxis::from_elem(0, extents.len()), panel: None };
        let mut lay = |loops: &[usize], mut running: usize| {
            for &index in loops {
                stage.strides[index] = running as isize;
                running *= extents[index];
            }
            running
        };
        let (mut running, mut panel) = (item, None);
        let columns: usize = cut.chain(COLUMNS).iter().map(|&index| extents[index]).product();
        match *cut.chain(COLUMNS) {
            [lead, ref others @ ..]
                if cut.wants_panels(operand, columns)
                    && (extents[lead] == columns || extents[lead].is_multiple_of(width)) =>
            {
                lay(&[lead], item);
                let depth = if cut.varies_along(B, DEPTH) { cut.chain(DEPTH) } else { &[] };
                let step = lay(depth, width * item);
                (running, panel) = (lay(others, step * extents[lead].div_ceil(width)), Some(step as isize));
            }
            _ => {
                let chains = STAGE_ORDER.into_iter().filter(|&chain| cut.varies_along(operand, chain));
                for (place, chain) in chains.enumerate() {
                    running = lay(cut.chain(chain), running);
                    running = if place == 0 { padded(running) } else { running };
                }
            }
        }
        for index in cut.repeats().filter(|&index| cut.problem.loops[index].strides[operand] != 0) {
            running = lay(&[index], running);
        }
        Self { panel, ..stage }
    }

    /// Copies the block between the operand, where it starts at `origin`, and the stage at `room`.
    ///
    /// # Safety
    /// The block's elements are readable, and writable if it goes `back`. `room` has [`Cut::stage_bytes`] of its own.
    pub unsafe fn copy(
        &self,
        cut: &Cut,
        operand: usize,
        extents: &[usize],
        [origin, room]: [*mut u8; 2],
        back: bool,
    ) -> Result<()> {
        let (problem, work) = (&cut.problem, cut.problem.work());
        let side = problem.sides[operand];
        let mut axes: PerAxis<usize> = (0..extents.len()).filter(|&index| self.strides[index] != 0).collect();
        axes.sort_by_key(|&index| std::cmp::Reverse(self.strides[index]));
        let region = |origin, item_size, stride: &dyn Fn(usize) -> isize| {
            let (shape, strides) = axes.iter().map(|&index| (extents[index], stride(index))).unzip();
            Region { origin, item_size, shape, strides }
        };
        let outside = region(origin, side.size(), &|index| problem.loops[index].strides[operand]);
        let inside = region(room, cut.sizes.item, &|index| self.strides[index]);
        let cold = Cold::for_job(problem.elements(operand).saturating_mul(side.size()));
        // SAFETY: the caller's promise; the regions are parts of the block and of the stage.
        let copy = |outside: &Region, inside: &Region| unsafe {
            match back {
                true => convert_region(inside, outside, side.from(work), cold.out_of_buffer()),
                false => convert_region(outside, inside, side.to(work), cold.to_buffer()),
            }
        };
        debug_assert!(!back || operand == C);
        let Some(panel) = self.panel else { return copy(&outside, &inside) };
        let (lead, width) = (axes.len() - 1, cut.sizes.tile_columns());
        let (columns, panels) = (outside.shape[lead], outside.shape[lead] / width);
        let in_panels = |region: &Region, step: isize| {
            let mut region = region.clone().narrowed(lead, 0..width.min(columns));
            region.shape.insert(0, panels);
            region.strides.insert(0, step);
            region
        };
        copy(&in_panels(&outside, outside.strides[lead].wrapping_mul(width as isize)), &in_panels(&inside, panel))?;
        let last = Region { origin: room.wrapping_offset(panel * panels as isize), ..inside };
        copy(&outside.narrowed(lead, panels * width..columns), &last.narrowed(lead, 0..columns % width))
    }
}
