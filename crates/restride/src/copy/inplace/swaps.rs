//! Carries out a permutation that is its own inverse, by swapping each tile with its mirror image.

use super::{Budget, Crew};
use crate::copy::isa::LINE;
use crate::copy::planned::Planned;
use crate::copy::problem::{CopyNest, DST, SRC};
use crate::copy::tuning::{Tuning, knob};
use crate::nest::{Loop, Nest};

/// Two tiles and their buffers should stay in the second-level cache.
const TILE_BYTES: usize = 64 << 10;

// The operands of the nest over tiles after `DST` and `SRC`, which give the position along each cut loop.
const CUTS: [usize; 2] = [2, 3];

pub(super) struct Swaps {
    /// Where each tile lands and where it starts.
    tiles: Nest<4>,
    /// The position of the last tile along each cut loop.
    last: [isize; 2],
    /// For each shape of tile, whose bit `k` marks the end of cut `k`: the copies into a buffer and out of it.
    shapes: Vec<[Planned; 2]>,
    tile_bytes: usize,
}

impl Swaps {
    /// `None` unless the permutation only exchanges axes of equal extent, and its elements are small.
    pub fn new(nest: &CopyNest, budget: Budget) -> Option<Self> {
        let mirror = |each: &Loop<2>| Loop { strides: [each.strides[SRC], each.strides[DST]], ..*each };
        let partners = nest.loops.iter().map(|each| nest.loops.iter().position(|other| *other == mirror(each)));
        let partners: Vec<usize> = partners.collect::<Option<_>>()?;
        let with_runs_of = |bytes: usize| {
            let mut extents = vec![1; nest.loops.len()];
            nest.widen(&mut extents, &nest.order_in(DST), bytes, |_, needed| needed);
            (0..extents.len()).map(|index| extents[index].max(extents[partners[index]])).collect::<Vec<_>>()
        };
        let limit = knob("TILE", TILE_BYTES).min(budget.buffer() / 2);
        let runs = std::iter::successors(Some(limit), |&bytes| (bytes > nest.pieces().0).then_some(bytes / 2));
        let mut boxes = runs.map(|bytes| with_runs_of(bytes.next_power_of_two()));
        let extents = boxes
            .find(|extents| extents.iter().product::<usize>() <= limit)
            .filter(|_| nest.pieces().0 * 16 <= limit)?;

        let cut: Vec<usize> =
            (0..extents.len()).filter(|&index| nest.loops[index].extent % extents[index] != 0).collect();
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
            copies(nest, &own)
        };
        let tile_bytes = extents.iter().product::<usize>().next_multiple_of(LINE);
        Some(Self { tiles: Nest::ordered(tiles), last, shapes: (0..1 << cut.len()).map(shape).collect(), tile_bytes })
    }

    pub fn buffer_bytes(&self) -> usize {
        2 * self.tile_bytes
    }

    /// # Safety
    /// The crew's array is that of the nest, and its buffers hold [`Self::buffer_bytes`].
    pub unsafe fn run(&self, crew: &Crew) {
        crew.share(self.tiles.len(), |data, buffer, tile| {
            let at = self.tiles.at(tile);
            let [first, second] = [0, 1].map(|k| usize::from(at[CUTS[k]] == self.last[k]));
            // Two cut loops are each other's partners, and one alone is its own.
            let shapes = [first + 2 * second, if self.shapes.len() == 4 { second + 2 * first } else { first }];
            let count = match at[SRC].cmp(&at[DST]) {
                std::cmp::Ordering::Less => return,
                std::cmp::Ordering::Equal => 1,
                std::cmp::Ordering::Greater => 2,
            };
            // SAFETY: the caller's promise. The mirror image starts where the tile lands, and only this job has either.
            unsafe {
                for k in 0..count {
                    self.shapes[shapes[k]][0].run_alone(data.offset(at[SRC - k]), buffer.add(k * self.tile_bytes));
                }
                for k in 0..count {
                    self.shapes[shapes[k]][1].run_alone(buffer.add(k * self.tile_bytes), data.offset(at[DST + k]));
                }
            }
        });
    }
}

/// The copy of a tile into a buffer, and from there to its new place.
fn copies(nest: &CopyNest, extents: &[usize]) -> [Planned; 2] {
    let mut strides = vec![0; extents.len()];
    let mut running = 1;
    for index in nest.order_in(knob("ORDER", DST)) {
        strides[index] = running;
        running *= extents[index] as isize;
    }
    let through = |side: usize| {
        Nest::reduced(nest.boxed(extents).zip(&strides).map(|(mut each, &stride)| {
            each.strides[side] = stride;
            each
        }))
    };
    let inward = through(DST);
    [Planned::tuned(Tuning::for_fetching(&inward), inward), Planned::new(through(SRC))]
}
