//! The one exchange. Transposes, halos and collectives are all lists of regions to send and to receive.

use super::Wire;
use super::link::Link;
use crate::copy::{Cold, copy_region};
use crate::error::Result;
use crate::layout::{PerAxis, Region};
use crate::reduce::Fold;

/// Regions, each with its peer, which may be this rank.
///
/// The regions that one rank sends to another pair up, in order, with those that the other receives from it. A pair has
/// one shape, and travels in C order.
#[derive(Default)]
pub(crate) struct Exchange<'a> {
    pub sends: Vec<(usize, Region)>,
    pub receives: Vec<(usize, Region)>,
    /// The memory order of the side that is not in C order, if all ranks know it. Chunks keep long runs of it.
    pub other_order: PerAxis<usize>,
    /// Folds what arrives onto what is there: this rank's own regions first, then those of the ranks below it in turn.
    pub fold: Option<&'a Fold>,
    pub cold: Cold,
}

impl Exchange<'_> {
    /// Sorts the lists, and takes out the sources and destinations that stay on this rank.
    pub(super) fn take_own(&mut self, rank: usize, size: usize) -> Vec<(Region, Region)> {
        // Each rank sends to the one above it while it receives from the one below, then two above, and so on.
        self.sends.retain(|(_, region)| region.bytes() > 0);
        self.receives.retain(|(_, region)| region.bytes() > 0);
        self.sends.sort_by_key(|&(peer, _)| (peer + size - rank) % size);
        self.receives.sort_by_key(|&(peer, _)| (rank + size - peer) % size);
        let kept = self.sends.partition_point(|&(peer, _)| peer == rank);
        let own = self.sends.drain(..kept).zip(self.receives.drain(..kept));
        own.map(|((_, from), (_, to))| (from, to)).collect()
    }

    /// # Safety
    /// `from` is readable, and `to` is one of the regions to receive, or part of one.
    pub(super) unsafe fn land(&self, from: &Region, to: &Region, cold: Cold) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.fold {
                Some(fold) => fold.onto(to, from),
                None => copy_region(from, to, cold),
            }
        }
    }
}

impl Link {
    /// Ranks that share no data need not call it together.
    ///
    /// # Safety
    /// The regions to send are readable. Those to receive are writable, and overlap no region that any rank sends.
    pub unsafe fn exchange(&mut self, mut exchange: Exchange<'_>) -> Result<()> {
        let own = exchange.take_own(self.rank, self.size);
        // SAFETY: the caller's promise, and a peer's region is on loan.
        let land = |from: &Region, to: &Region| unsafe { exchange.land(from, to, exchange.cold) };
        let own_work = || own.iter().for_each(|(from, to)| land(from, to));
        let exchanged = match &mut self.wire {
            _ if exchange.sends.is_empty() && exchange.receives.is_empty() => {
                own_work();
                Ok(())
            }
            // SAFETY: the caller's promise.
            Wire::Seat(seat) if !self.settings.packs => unsafe {
                seat.trade(&exchange.sends, &exchange.receives, own_work, land)
            },
            // SAFETY: the caller's promise.
            _ => unsafe { self.exchange_packed(&exchange, own) },
        };
        self.watch(exchanged)
    }
}
