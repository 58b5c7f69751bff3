//! Chooses the box that one block of threads copies.

use super::variant::Variant;
use crate::convert::ConversionSteps;
use crate::copy::problem::CopyNest;
use crate::driver::gpu::{MAX_TILE_BYTES, WIDEST};
use crate::nest::{DST, SRC};
use crate::nest::{Loop, Nest};

/// Device memory moves in sectors of this many bytes.
const SECTOR: usize = 32;

/// A box, and the kernel that can copy it.
pub(super) struct Tiling {
    pub extents: Vec<usize>,
    /// `even` and `long_offsets` are not yet decided.
    pub variant: Variant,
}

impl Tiling {
    /// The cheapest tiling of a copy of at least one byte. Only the low bits of `addresses` matter.
    pub fn best(copy: &CopyNest, addresses: [usize; 2], steps: Option<ConversionSteps>) -> Self {
        let [dst_boxes, src_boxes] = [DST, SRC].map(|side| boxes_along(copy, side));
        let unions = dst_boxes
            .iter()
            .flat_map(|dst| src_boxes.iter().map(move |src| dst.iter().zip(src).map(|(a, b)| *a.max(b)).collect()));
        // A move may cut an element anywhere, and a conversion nowhere.
        let atom = steps.map_or(1, |steps| steps.from.dtype.size().max(steps.to.dtype.size()));
        let smallest = (0..copy.loops.len()).map(|index| if index == 0 { atom } else { 1 }).collect();
        let candidates = unions.chain([smallest]).filter_map(|extents| Self::priced(copy, addresses, extents));
        let cheapest = candidates.filter(|(tiling, _)| tiling.variant.unit >= atom).min_by(|a, b| a.1.total_cmp(&b.1));
        let (tiling, _) = cheapest.expect("the smallest tile always fits");
        Self { variant: Variant { steps, ..tiling.variant }, ..tiling }
    }

    /// A tiling with an estimate of its time per byte, or `None` if the box is too large.
    fn priced(copy: &CopyNest, addresses: [usize; 2], extents: Vec<usize>) -> Option<(Self, f64)> {
        let bytes = extents
            .iter()
            .try_fold(1usize, |bytes, &extent| bytes.checked_mul(extent))
            .filter(|&bytes| bytes <= MAX_TILE_BYTES)?;
        let tile = Nest::reduced(copy.boxed(&extents));
        let runs = [DST, SRC].map(|side| tile.dense_in(side).1);
        let alignments = [DST, SRC].map(|side| alignment(copy, &extents, side, addresses[side]));
        let [store, load] = alignments.map(|alignment| alignment.min(WIDEST));
        let run = tile.contiguous_run().0;
        let unit = load.min(store).min(1 << run.trailing_zeros());
        // Where both sides run the same way for long enough, threads that write together also read together.
        let same_way = tile.order_in(SRC).into_iter().enumerate().take_while(|(rank, index)| rank == index);
        let together: usize = same_way.map(|(_, index)| tile.loops[index].extent).product();
        let staged = together < (2 * SECTOR).min(bytes) || (unit < 4 && load.min(store) > unit);
        let (load, store) = if staged { (load, store) } else { (unit, unit) };
        let variant = Variant { load, store, unit, staged, even: false, long_offsets: false, steps: None };
        if bytes > variant.max_tile_bytes() {
            return None;
        }

        let repeated: f64 = copy
            .loops
            .iter()
            .zip(&extents)
            .map(|(each, &extent)| each.extent.next_multiple_of(extent) as f64 / each.extent as f64)
            .product();
        // Each run costs about a sector extra, and another if its ends are not aligned.
        let traffic =
            |side: usize| (if alignments[side] < SECTOR { 2 * SECTOR } else { SECTOR }) as f64 / runs[side] as f64;
        let instructions = 0.4 / load as f64 + 0.4 / store as f64;
        let idle = 0.06 * variant.max_tile_bytes() as f64 / bytes as f64;
        Some((Self { extents, variant }, repeated * (1.0 + (traffic(DST) + traffic(SRC)) / 2.0 + instructions + idle)))
    }
}

/// Boxes that follow one side's order, of sizes from a few bytes to a whole tile.
fn boxes_along(copy: &CopyNest, side: usize) -> Vec<Vec<usize>> {
    let order = copy.order_in(side);
    let sizes = (2..=MAX_TILE_BYTES.ilog2()).flat_map(|power| [3 << power >> 2, 1 << power]);
    let mut boxes = Vec::new();
    for size in sizes {
        for granule in [1, WIDEST, SECTOR] {
            let mut extents = vec![1; copy.loops.len()];
            let mut held = 1;
            for &index in &order {
                let (whole, room) = (copy.loops[index].extent, size / held);
                if whole > room {
                    // As few tiles as fit, as even as keeps the runs a multiple of the granule.
                    let step = granule >> held.trailing_zeros().min(granule.ilog2());
                    let room = (room / step * step).max(step);
                    extents[index] = whole.div_ceil(whole.div_ceil(room)).next_multiple_of(step).min(whole);
                    break;
                }
                extents[index] = whole;
                held *= whole;
            }
            boxes.push(extents);
        }
    }
    boxes.sort_unstable();
    boxes.dedup();
    boxes
}

/// The largest power of two that divides the address and the length of every tile's every run on one side.
fn alignment(copy: &CopyNest, extents: &[usize], side: usize, address: usize) -> usize {
    let on_side = |each: Loop<2>| Loop { extent: each.extent, strides: [each.strides[side]] };
    // A broadcast axis only repeats the runs.
    let mut runs = Nest::reduced(copy.boxed(extents).map(on_side).filter(|each| each.strides[0] != 0));
    let dense = runs.loops.first().is_some_and(|first| first.strides[0] == 1);
    let mut bits = if dense { runs.loops.remove(0).extent as isize } else { 1 };
    bits |= (address as isize).wrapping_add(copy.start[side] + runs.start[0]);
    bits = runs.loops.iter().fold(bits, |bits, each| bits | each.strides[0]);
    for (each, &extent) in copy.loops.iter().zip(extents).filter(|(each, extent)| each.extent > **extent) {
        bits |= (each.strides[side] * extent as isize) | (each.strides[side] * (each.extent - extent) as isize);
    }
    1 << bits.trailing_zeros()
}
