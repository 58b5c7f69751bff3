//! Carries out a permutation that is its own inverse, by swapping each tile with its mirror image.
//!
//! The tile is permuted into a buffer, whose rows are then swapped with the image's, and the buffer is permuted back.

use std::ptr::swap_nonoverlapping;

use super::workers::{Budget, Workers};
use crate::copy::problem::CopyNest;
use crate::copy::solvers::NestPlan;
use crate::isa::{AnyIsa, Isa, LINE, Vector, with_isa};
use crate::machine::{Machine, OutOfCache};
use crate::nest::{DST, Loop, Nest, SRC};
use crate::solver::Planner;

/// How far ahead the rows of an image are prefetched.
const LOOKAHEAD: usize = 2048;

// The operands of the nest over tiles after `DST` and `SRC`, which give the position along each cut loop.
const CUTS: [usize; 2] = [2, 3];

pub(super) struct Swaps {
    /// Where each tile lands and where it starts.
    tiles: Nest<4>,
    /// The position of the last tile along each cut loop.
    last: [isize; 2],
    /// Bit `k` of a shape's index marks the end of cut `k`.
    shapes: Vec<TileShape>,
    tile_bytes: usize,
}

struct TileShape {
    /// From the tile to the buffer, and back.
    inward: NestPlan,
    outward: NestPlan,
    /// Where the image's rows start. In the buffer they follow each other.
    rows: Vec<isize>,
    row_bytes: usize,
}

impl Swaps {
    /// `None` unless the permutation only exchanges axes of equal extent, and its elements are small.
    pub fn new(nest: &CopyNest, budget: Budget) -> Option<Self> {
        let partners = nest.loops.iter().map(|each| nest.loops.iter().position(|other| *other == mirror(each)));
        let partners: Vec<usize> = partners.collect::<Option<_>>()?;
        let with_runs_of = |bytes: usize| {
            let mut extents = vec![1; nest.loops.len()];
            nest.widen(&mut extents, &nest.order_in(DST), bytes, |_, needed| needed);
            (0..extents.len()).map(|index| extents[index].max(extents[partners[index]])).collect::<Vec<_>>()
        };
        // A tile, its image and the buffer should stay in the second-level cache.
        let limit = (Machine::detected().l2.even_bytes() / 2).min(budget.buffer());
        let runs = std::iter::successors(Some(limit), |&bytes| (bytes > nest.contiguous_run().0).then_some(bytes / 2));
        let mut boxes = runs.map(|bytes| with_runs_of(bytes.next_power_of_two()));
        let extents = boxes
            .find(|extents| extents.iter().product::<usize>() <= limit)
            .filter(|_| nest.contiguous_run().0 * 16 <= limit)?;

        let cut: Vec<usize> =
            (0..extents.len()).filter(|&index| !nest.loops[index].extent.is_multiple_of(extents[index])).collect();
        let tiles = nest.loops.iter().zip(&extents).enumerate().map(|(index, (each, &extent))| {
            let [dst, src] = each.strides.map(|stride| stride * extent as isize);
            let [first, second] = [0, 1].map(|k| isize::from(cut.get(k) == Some(&index)));
            Loop { extent: each.extent.div_ceil(extent), strides: [dst, src, first, second] }
        });
        let last = [0, 1].map(|k| cut.get(k).map_or(-1, |&index| (nest.loops[index].extent / extents[index]) as isize));
        let shape = |shape: usize| {
            let mut own = extents.clone();
            for (_, &index) in cut.iter().enumerate().filter(|(bit, _)| shape >> bit & 1 == 1) {
                own[index] = nest.loops[index].extent % extents[index];
            }
            TileShape::new(nest, &own)
        };
        let tile_bytes = extents.iter().product::<usize>().next_multiple_of(LINE);
        Some(Self { tiles: Nest::ordered(tiles), last, shapes: (0..1 << cut.len()).map(shape).collect(), tile_bytes })
    }

    pub fn buffer_bytes(&self) -> usize {
        self.tile_bytes
    }

    /// # Safety
    /// The workers' array is that of the nest, and its buffers hold [`Self::buffer_bytes`].
    pub unsafe fn run(&self, workers: &Workers) {
        workers.share(self.tiles.len(), |data, buffer, tile| {
            let at = self.tiles.at(tile);
            let shape =
                &self.shapes[usize::from(at[CUTS[0]] == self.last[0]) + 2 * usize::from(at[CUTS[1]] == self.last[1])];
            if at[SRC] > at[DST] {
                return;
            }
            // SAFETY: the caller's promise. The image is where the tile lands, and only this job has either.
            unsafe {
                shape.inward.run_on(1, data.offset(at[SRC]), buffer);
                with_isa!(AnyIsa::best(), |isa| shape.swap_rows(isa, data.offset(at[DST]), buffer));
                if at[SRC] < at[DST] {
                    shape.outward.run_on(1, buffer, data.offset(at[SRC]));
                }
            }
        });
    }
}

impl TileShape {
    fn new(nest: &CopyNest, extents: &[usize]) -> Self {
        let packed = Nest::ordered(nest.boxed(extents)).packed(DST);
        let inward = Nest::reduced(packed.loops.iter().copied());
        let outward = Nest::reduced(packed.loops.iter().map(mirror));
        let (row_bytes, rows) =
            Nest::reduced(nest.boxed(extents).map(|each| Loop { extent: each.extent, strides: [each.strides[DST]] }))
                .split_run([1]);
        let rows = rows.offsets().map(|[start]| start).collect();
        let planner = Planner::current();
        Self {
            inward: NestPlan::fetching(&inward, &planner),
            outward: NestPlan::new(&outward, OutOfCache::default(), &planner),
            rows,
            row_bytes,
        }
    }

    /// # Safety
    /// The image and the buffer each hold the rows, and do not overlap.
    unsafe fn swap_rows<I: Isa>(&self, isa: I, image: *mut u8, buffer: *mut u8) {
        let (len, ahead) = (self.row_bytes, LOOKAHEAD.div_ceil(self.row_bytes));
        isa.enable(
            #[inline(always)]
            move || {
                for (index, &row) in self.rows.iter().enumerate() {
                    let coming = image.wrapping_offset(*self.rows.get(index + ahead).unwrap_or(&row));
                    // SAFETY: the caller's promise.
                    unsafe {
                        let (own, other) = (image.offset(row), buffer.add(index * len));
                        for line in (0..len / LINE).map(|line| line * LINE) {
                            isa.prefetch(coming.add(line));
                            for at in (0..LINE).step_by(I::Wide::BYTES).map(|part| line + part) {
                                let (first, second) = (I::Wide::load(own.add(at)), I::Wide::load(other.add(at)));
                                second.store(own.add(at));
                                first.store(other.add(at));
                            }
                        }
                        isa.prefetch(coming.add(len - 1));
                        swap_nonoverlapping(own.add(len / LINE * LINE), other.add(len / LINE * LINE), len % LINE);
                    }
                }
            },
        );
    }
}

fn mirror(each: &Loop<2>) -> Loop<2> {
    Loop { strides: [each.strides[SRC], each.strides[DST]], ..*each }
}
