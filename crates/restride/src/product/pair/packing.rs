//! Where a block of an operand lies in scratch, and its way there and back through the copy engine.

use super::blocking::{Blocking, COLUMNS, K, ROWS};
use crate::copy::convert_region;
use crate::error::Result;
use crate::isa::LINE;
use crate::layout::PerAxis;
use crate::machine::OutOfCache;
use crate::machine::padded_pitch;
use crate::product::kernel::{B, C, Kernel};
use crate::region::RawRegion;
use crate::sorting::SortAxes;

/// The dimensions of a packed block, the fastest first. Its batch comes after them.
pub(super) const PACKING_ORDER: [usize; 3] = [COLUMNS, K, ROWS];

/// One block of one operand.
pub(super) struct Packing {
    /// For each of the product's loops.
    pub strides: PerAxis<isize>,
    /// If the first loop of the columns is cut into panels as wide as a tile, the bytes from one to the next.
    pub panel: Option<isize>,
}

/// Short rows spread over the cache as they are.
fn padded(row_bytes: usize) -> usize {
    if row_bytes < 8 * LINE { row_bytes } else { padded_pitch(row_bytes) }
}

impl Blocking {
    /// The bytes that any block of an operand needs.
    pub fn packed_bytes(&self, operand: usize) -> usize {
        if !self.packed[operand] {
            return 0;
        }
        let dimensions = PACKING_ORDER.into_iter().filter(|&dimension| self.varies_along(operand, dimension));
        let mut extents = dimensions.map(|dimension| self.extent(self.fused(dimension)));
        let row = extents.next().unwrap_or(1);
        let row = if self.wants_panels(operand, row) { row.next_multiple_of(self.sizes.tile_columns()) } else { row };
        let batch = self.batch().filter(|&index| self.problem.loops[index].strides[operand] != 0);
        extents.chain(batch.map(|index| self.block[index])).fold(padded(row * self.sizes.item), usize::saturating_mul)
    }

    fn wants_panels(&self, operand: usize, columns: usize) -> bool {
        (self.kernel, operand) == (Kernel::Tiles, B) && columns > 2 * self.sizes.tile_columns()
    }
}

impl Packing {
    /// For a block with the given extents.
    pub fn new(blocking: &Blocking, operand: usize, extents: &[usize]) -> Self {
        let (item, width) = (blocking.sizes.item, blocking.sizes.tile_columns());
        let mut packing = Self { strides: PerAxis::from_elem(0, extents.len()), panel: None };
        let mut lay = |loops: &[usize], mut running: usize| {
            for &index in loops {
                packing.strides[index] = running as isize;
                running *= extents[index];
            }
            running
        };
        let (mut running, mut panel) = (item, None);
        let columns: usize = blocking.fused(COLUMNS).iter().map(|&index| extents[index]).product();
        match *blocking.fused(COLUMNS) {
            [lead, ref others @ ..]
                if blocking.wants_panels(operand, columns)
                    && (extents[lead] == columns || extents[lead].is_multiple_of(width)) =>
            {
                lay(&[lead], item);
                let k = if blocking.varies_along(B, K) { blocking.fused(K) } else { &[] };
                let step = lay(k, width * item);
                (running, panel) = (lay(others, step * extents[lead].div_ceil(width)), Some(step as isize));
            }
            _ => {
                let dimensions =
                    PACKING_ORDER.into_iter().filter(|&dimension| blocking.varies_along(operand, dimension));
                for (place, dimension) in dimensions.enumerate() {
                    running = lay(blocking.fused(dimension), running);
                    running = if place == 0 { padded(running) } else { running };
                }
            }
        }
        for index in blocking.batch().filter(|&index| blocking.problem.loops[index].strides[operand] != 0) {
            running = lay(&[index], running);
        }
        Self { panel, ..packing }
    }

    /// Copies the block between the operand, where it starts at `origin`, and its packed copy at `workspace`.
    ///
    /// # Safety
    /// The block's elements are readable, and writable if it goes `back`. `workspace` has [`Blocking::packed_bytes`] of its own.
    pub unsafe fn copy(
        &self,
        blocking: &Blocking,
        operand: usize,
        extents: &[usize],
        [origin, workspace]: [*mut u8; 2],
        (back, out_of_cache): (bool, OutOfCache),
    ) -> Result<()> {
        let (problem, work) = (&blocking.problem, blocking.problem.work());
        let side = problem.sides[operand];
        let mut axes: PerAxis<usize> = (0..extents.len()).filter(|&index| self.strides[index] != 0).collect();
        axes.sort_axes_by_key(|&index| std::cmp::Reverse(self.strides[index]));
        let region = |origin, item_size, stride: &dyn Fn(usize) -> isize| {
            RawRegion::strided(origin, item_size, axes.iter().map(|&index| (extents[index], stride(index))))
        };
        let outside = region(origin, side.size(), &|index| problem.loops[index].strides[operand]);
        let inside = region(workspace, blocking.sizes.item, &|index| self.strides[index]);
        // SAFETY: the caller's promise; the regions are parts of the block and of its packed copy.
        let copy = |outside: &RawRegion, inside: &RawRegion| unsafe {
            match back {
                true => convert_region(inside, outside, side.from(work), out_of_cache.out_of_buffer()),
                false => convert_region(outside, inside, side.to(work), out_of_cache.to_buffer()),
            }
        };
        debug_assert!(!back || operand == C);
        let Some(panel) = self.panel else { return copy(&outside, &inside) };
        let (lead, width) = (axes.len() - 1, blocking.sizes.tile_columns());
        let (columns, panels) = (outside.shape[lead], outside.shape[lead] / width);
        let in_panels = |region: &RawRegion, step: isize| {
            let mut region = region.clone().narrowed(lead, 0..width.min(columns));
            region.shape.insert(0, panels);
            region.strides.insert(0, step);
            region
        };
        copy(&in_panels(&outside, outside.strides[lead].wrapping_mul(width as isize)), &in_panels(&inside, panel))?;
        let last = RawRegion { origin: workspace.wrapping_offset(panel * panels as isize), ..inside };
        copy(&outside.narrowed(lead, panels * width..columns), &last.narrowed(lead, 0..columns % width))
    }
}
