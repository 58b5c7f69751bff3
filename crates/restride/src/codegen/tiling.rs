//! How a generated GPU kernel shares its loops among groups of threads, and among the threads of a group.

use super::kernel::Kernel;
use crate::driver::gpu::{BANKS_BYTES, MAX_TILE_BYTES, THREADS, WIDEST, bank_turns};
use crate::nest::{DST, SRC};
use crate::sorting::SortAxes;

const MAX_TILE_ELEMENTS: usize = 32 * THREADS;
/// A tile takes no more of an extent that it does not know, which may turn out small.
const UNKNOWN_EXTENT: usize = 64;
/// Both sides can be reached directly if they run the same way for so many bytes.
const COALESCED_BYTES: usize = 64;

/// Its lists have an entry for each of the kernel's loops.
pub(super) struct Tiling {
    /// The extents of a tile.
    pub sizes: Vec<usize>,
    /// For writing the destination, and for reading the source.
    pub sweeps: [Sweep; 2],
    /// The strides and the length of the tile in local memory. Without one, the first sweep also reads.
    pub staged: Option<(Vec<usize>, usize)>,
}

/// How the threads go over a tile.
pub(super) struct Sweep {
    /// The loops along which the tile has more than one element, the fastest first.
    pub order: Vec<usize>,
    /// How many threads lie along each loop.
    pub threads: Vec<usize>,
    /// How many elements a thread takes at once, along the fastest.
    pub width: usize,
}

impl Tiling {
    pub fn new(kernel: &Kernel<'_>, item_size: usize) -> Self {
        let mut orders = [DST, SRC].map(|side| {
            let mut order: Vec<usize> = (0..kernel.loops.len()).rev().collect();
            order.sort_axes_by(|&a, &b| kernel.loops[a].steps[side].total_cmp(&kernel.loops[b].steps[side]));
            order
        });
        let sizes = tile_sizes(kernel, &orders, (MAX_TILE_BYTES / item_size).clamp(1, MAX_TILE_ELEMENTS));
        orders.iter_mut().for_each(|order| order.retain(|&index| sizes[index] > 1));
        let alike = orders[DST].iter().zip(&orders[SRC]).take_while(|(a, b)| a == b);
        let together: usize = alike.map(|(&index, _)| sizes[index]).product();
        let is_staged = orders[DST] != orders[SRC] && together * item_size < COALESCED_BYTES;

        let sweeps = [DST, SRC].map(|side| {
            let sides = if is_staged { &[side][..] } else { &[DST, SRC] };
            let suits = |&width: &usize| {
                orders[side].first().is_some_and(|&first| {
                    sizes[first].is_multiple_of(width)
                        && sides.iter().all(|&side| kernel.has_vectors(side, first, width))
                })
            };
            let mut widths =
                [16, 8, 4, 2].into_iter().filter(|width| item_size.is_power_of_two() && width * item_size <= WIDEST);
            let width = widths.find(suits).unwrap_or(1);
            // Vectors that span more than the banks would meet in them.
            Sweep::new(
                &orders[side],
                &sizes,
                width,
                if is_staged && width > 1 { BANKS_BYTES / (width * item_size) } else { THREADS },
            )
        });
        let staged = is_staged.then(|| padded_strides(&sizes, &sweeps, item_size));
        Self { sizes, sweeps, staged }
    }
}

/// Doubles the runs on each side in turn while the tile has at most `room` elements. Narrow axes are taken whole.
fn tile_sizes(kernel: &Kernel<'_>, orders: &[Vec<usize>; 2], room: usize) -> Vec<usize> {
    let mut sizes = vec![1; kernel.loops.len()];
    for wanted in (1..=room.ilog2()).map(|power| 1usize << power) {
        for order in orders {
            let (mut grown, mut held) = (sizes.clone(), 1);
            for (place, &index) in order.iter().enumerate() {
                let unknown = if place + 1 == order.len() { room } else { UNKNOWN_EXTENT };
                let extent = kernel.loops[index].extent.value().map_or(unknown, |extent| extent as usize);
                let needed = wanted.div_ceil(held).next_power_of_two();
                grown[index] = grown[index].max(if extent <= needed + needed / 2 { extent } else { needed });
                held *= grown[index];
                if held >= wanted {
                    break;
                }
            }
            if grown.iter().product::<usize>() <= room {
                sizes = grown;
            }
        }
    }
    sizes
}

impl Sweep {
    /// At most `abreast` threads lie along the fastest loop, if the others can take the rest.
    fn new(order: &[usize], sizes: &[usize], width: usize, abreast: usize) -> Self {
        let (mut sweep, mut left) = (Self { order: order.to_vec(), threads: vec![1; sizes.len()], width }, THREADS);
        let mut most = abreast.max(THREADS / order.iter().skip(1).map(|&index| sizes[index]).product::<usize>());
        for &index in order {
            let steps = sizes[index] / sweep.width_along(index);
            sweep.threads[index] = steps.div_ceil(steps.div_ceil(most));
            left /= sweep.threads[index];
            most = left;
        }
        sweep
    }

    pub fn width_along(&self, index: usize) -> usize {
        if self.order.first() == Some(&index) { self.width } else { 1 }
    }

    /// The most turns that the first threads take at one bank, for a tile with these strides.
    fn conflicts(&self, strides: &[usize], item_size: usize) -> usize {
        let bank = (1 << item_size.trailing_zeros()).clamp(4, WIDEST);
        let word = |mut thread: usize| {
            let mut element = 0;
            for &index in &self.order {
                element += thread % self.threads[index] * self.width_along(index) * strides[index];
                thread /= self.threads[index];
            }
            element * item_size / bank
        };
        bank_turns((0..BANKS_BYTES / bank).map(word), BANKS_BYTES / bank)
    }
}

/// Lays the tile out in the source's order, with the gaps that give the fewest bank conflicts. Also gives its length.
fn padded_strides(sizes: &[usize], sweeps: &[Sweep; 2], item_size: usize) -> (Vec<usize>, usize) {
    let laid = |gaps: &[usize]| {
        let (mut strides, mut len) = (vec![0; sizes.len()], 1);
        for &index in &sweeps[SRC].order {
            strides[index] = len + gaps[index];
            len = strides[index] * sizes[index];
        }
        (strides, len)
    };
    let (mut gaps, room) = (vec![0; sizes.len()], sizes.iter().product::<usize>() * 3 / 2);
    for &index in &sweeps[SRC].order[1..] {
        let conflicts = |gap: &usize| {
            gaps[index] = *gap;
            let (strides, len) = laid(&gaps);
            (len > room, sweeps.iter().map(|sweep| sweep.conflicts(&strides, item_size)).sum::<usize>())
        };
        gaps[index] = (0..32).min_by_key(conflicts).unwrap_or(0);
    }
    laid(&gaps)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Extents, Layout};

    #[test]
    fn a_transpose_meets_no_bank_conflicts() {
        let [rows, columns] = ["c,c", "f,f"].map(|tags| Layout::new(&[1024, 1024], tags).unwrap());
        for item_size in [1, 2, 4, 8, 16] {
            for extents in [Extents::Dynamic, Extents::Fixed] {
                let tiling = Tiling::new(&Kernel::new([&columns, &rows], item_size, extents), item_size);
                let (strides, _) = tiling.staged.unwrap();
                // Vectors of elements that are smaller than a bank may meet in pairs.
                let most = if item_size < 4 && extents == Extents::Fixed { 2 } else { 1 };
                for sweep in tiling.sweeps {
                    assert!(
                        sweep.conflicts(&strides, item_size) <= most,
                        "{item_size} bytes, {extents:?}, {strides:?}"
                    );
                    assert_eq!(sweep.width * item_size == WIDEST, extents == Extents::Fixed || item_size == WIDEST);
                }
            }
        }
    }
}
