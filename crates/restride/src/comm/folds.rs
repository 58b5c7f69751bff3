//! Folds across ranks. Each element is folded on one rank, in rank order, so its bits never depend on the method.

use super::exchange::Exchange;
use super::link::Link;
use crate::copy::{Cold, copy_region};
use crate::dtype::Encoding;
use crate::error::Result;
use crate::isa::{AnyIsa, LINE};
use crate::layout::{Ranges, Region, Tiles, extents};
use crate::reduce::{Fold, Op};

/// Up to this much from each rank, latency counts for more than traffic, so every rank gathers all and folds it.
const GATHERED_BYTES: usize = 2048;
/// The operands of one round take no more than this, unless they are single lines.
const MOST_TRAY_BYTES: usize = 32 << 20;

/// Which ranks get the result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Takers {
    All,
    Root(usize),
    /// Each rank gets the fold of its own entry of the first axis.
    Each,
}

/// A fold of one shape, cut into slices.
pub(crate) struct Folding {
    fold: Fold,
    takers: Takers,
    /// None if the whole is gathered.
    slices: Option<Tiles>,
    /// The room that the call must reserve.
    pub tray_bytes: usize,
}

impl Folding {
    /// `shape` is that of the result.
    pub fn new(
        op: Op,
        encoding: Encoding,
        shape: &[usize],
        takers: Takers,
        ranks: usize,
        chunk: usize,
    ) -> Result<Self> {
        let (fold, size) = (Fold::new(AnyIsa::best(), op, encoding, encoding)?, encoding.dtype.size());
        let bytes = shape.iter().product::<usize>() * size;
        let most = (MOST_TRAY_BYTES / ranks).max(LINE);
        if takers != Takers::Each && bytes <= GATHERED_BYTES.min(chunk).min(most) {
            return Ok(Self { fold, takers, slices: None, tray_bytes: ranks * bytes });
        }
        // A round should stay in the cache, yet keep every rank busy and its messages worth sending.
        let share = if takers == Takers::Each { bytes } else { bytes.div_ceil(ranks).max(GATHERED_BYTES) + size };
        let slices = Tiles::new(shape, (2 * chunk / ranks).max(chunk / 8).min(share).min(most) / size);
        let tray_bytes = if ranks > 1 { (ranks + 1) * slot_bytes(&slices, size) } else { 0 };
        Ok(Self { fold, takers, slices: Some(slices), tray_bytes })
    }

    /// # Safety
    /// `src` is readable. `dst`, which takers have, is writable, and overlaps no rank's source unless it is this one's.
    pub unsafe fn run(&self, link: &mut Link, src: &Region, dst: Option<&Region>) -> Result<()> {
        assert!(link.tray.bytes() >= self.tray_bytes, "the call has reserved the tray");
        // SAFETY: the caller's promise.
        unsafe {
            match (&self.slices, dst) {
                _ if src.bytes() == 0 => Ok(()),
                (_, Some(dst)) if link.size == 1 => {
                    let only = if self.takers == Takers::Each { src.entry(0) } else { src.clone() };
                    if only != *dst {
                        copy_region(&only, dst, Cold::default());
                    }
                    Ok(())
                }
                (None, _) => self.run_gathered(link, src, dst),
                (Some(slices), _) => self.run_sliced(link, slices, src, dst),
            }
        }
    }

    unsafe fn run_gathered(&self, link: &mut Link, src: &Region, dst: Option<&Region>) -> Result<()> {
        let stacked = stack(link.tray.start(), src, link.size, src.bytes());
        // SAFETY: the caller's promise. The tray holds the stack.
        unsafe {
            copy_region(src, &stacked.entry(0), Cold::default());
            link.gather_bytes(std::slice::from_raw_parts_mut(stacked.origin, stacked.bytes()))?;
            dst.inspect(|dst| self.fold.stacked(&stacked, dst));
        }
        Ok(())
    }

    /// In each round every rank folds one slice. A slice is read by all before any writes it, so this works in place.
    unsafe fn run_sliced(&self, link: &mut Link, slices: &Tiles, src: &Region, dst: Option<&Region>) -> Result<()> {
        let (Link { rank, size, .. }, item_size) = (&*link, src.item_size);
        let (rank, size, tray, slot) = (*rank, *size, link.tray.start(), slot_bytes(slices, item_size));
        let (is_scattered, cold) = (self.takers == Takers::Each, Cold::for_job(src.bytes()));
        for first in (0..slices.count()).step_by(if is_scattered { 1 } else { size }) {
            let round: Vec<Ranges> = match is_scattered {
                true => vec![slices.get(first); size],
                false => (first..slices.count().min(first + size)).map(|number| slices.get(number)).collect(),
            };
            let mut inward = Exchange { cold: cold.to_buffer(), ..Exchange::default() };
            for (peer, slice) in round.iter().enumerate() {
                inward.sends.push((peer, if is_scattered { src.entry(peer).cut(slice) } else { src.cut(slice) }));
            }
            let own = round.get(rank).map(|slice| {
                let folded = Region::dense(tray.wrapping_add(size * slot), item_size, &extents(slice));
                let stacked = stack(tray, &folded, size, slot);
                inward.receives.extend((0..size).map(|peer| (peer, stacked.entry(peer))));
                (stacked, dst.filter(|_| is_scattered).map_or(folded, |dst| dst.cut(slice)))
            });
            // SAFETY: the caller's promise, and the tray has a slot for each rank and one for the result.
            unsafe {
                link.exchange(inward)?;
                own.iter().for_each(|(stacked, folded)| self.fold.stacked(stacked, folded));
            }
            let takers = match self.takers {
                Takers::All => 0..size,
                Takers::Root(root) => root..root + 1,
                Takers::Each => continue,
            };
            let mut outward = Exchange { cold: cold.out_of_buffer(), ..Exchange::default() };
            if let Some((_, folded)) = own {
                outward.sends.extend(takers.map(|peer| (peer, folded.clone())));
            }
            if let Some(dst) = dst {
                outward.receives.extend(round.iter().map(|slice| dst.cut(slice)).enumerate());
            }
            // SAFETY: as above.
            unsafe { link.exchange(outward) }?;
        }
        Ok(())
    }
}

fn slot_bytes(slices: &Tiles, item_size: usize) -> usize {
    (slices.largest() * item_size).next_multiple_of(LINE)
}

/// An array like `each`, in C order, for every rank.
fn stack(start: *mut u8, each: &Region, ranks: usize, pitch: usize) -> Region {
    let mut stacked = Region::dense(start, each.item_size, &each.shape);
    stacked.shape.insert(0, ranks);
    stacked.strides.insert(0, pitch as isize);
    stacked
}
