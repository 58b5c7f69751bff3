//! Finds a good cut: for each route and each choice of stages, grows the block while the estimate falls.

use super::cost::{FAR_BYTES, NEAR_BYTES};
use super::cut::{COLUMNS, Cut, DEPTH, ROWS};
use super::problem::{Form, Problem};
use super::routes::{ROUTES, Route};
use crate::product::kernel::{A, B, C, Kernel, LIBRARY_DEPTH, Sizes};

/// A job that takes less than this is not worth looking further for.
const SMALL_CYCLES: f64 = 10_000.0;
/// A thread is woken only for this much work or more.
const CYCLES_PER_THREAD: f64 = 150_000.0;
/// A tile's rows of A stay in the first-level cache if they are no longer than this.
const DEEPEST_BYTES: usize = 4096;
/// The library allocates room for a copy of a block's factor in each call.
const WIDEST: usize = 960;
/// Which of C, A and B are staged, the fewest first.
const STAGINGS: [u8; 8] = [0b000, 0b100, 0b010, 0b001, 0b110, 0b101, 0b011, 0b111];

pub(super) struct Choice {
    #[cfg_attr(not(test), allow(dead_code))]
    pub route: &'static Route,
    /// Whether the cut's factors are the product's, exchanged.
    pub is_swapped: bool,
    pub cut: Cut,
    pub cycles: f64,
}

/// Every way to carry out a product, with the smallest blocks. There is always one.
pub(super) fn choices(problem: &Problem, sizes: Sizes) -> impl Iterator<Item = Choice> {
    let (extents, swapped) = (problem.extents(), problem.swapped());
    let ways = STAGINGS.into_iter().flat_map(move |staging| {
        let routes = ROUTES.iter().filter(move |route| (route.suits)(problem.form, extents));
        routes.flat_map(move |route| [(staging, route, false), (staging, route, true)])
    });
    ways.filter_map(move |(staging, route, is_swapped)| {
        if is_swapped && !matches!(route.kernel, Kernel::Tiles | Kernel::Lanes) {
            return None;
        }
        let staged = [C, A, B].map(|operand| staging >> operand & 1 == 1);
        let cut = Cut::new(if is_swapped { &swapped } else { problem }, route.kernel, sizes, staged)?;
        Some(Choice { route, is_swapped, cycles: cut.cycles(), cut })
    })
}

/// It does not depend on the threads.
pub(super) fn best(problem: &Problem, sizes: Sizes) -> Choice {
    let mut best: Option<Choice> = None;
    for mut choice in choices(problem, sizes) {
        for room in [NEAR_BYTES, FAR_BYTES] {
            let is_cramped = choice.grow(room);
            let evened = choice.evened();
            if best.as_ref().is_none_or(|best| evened.cycles < best.cycles) {
                best = Some(evened);
            }
            if !is_cramped {
                break;
            }
        }
        if best.as_ref().is_some_and(|best| best.cycles < SMALL_CYCLES) {
            break;
        }
    }
    best.expect("with every operand staged, each route takes any strides")
}

impl Choice {
    /// Keeps the stages within `room`, and says whether that stopped it.
    pub fn grow(&mut self, room: usize) -> bool {
        let cut = &mut self.cut;
        loop {
            let (mut best, mut is_cramped, mut tried) = (None, false, 0u128);
            // A step is judged by what it saves; one that saves next to nothing only wastes the cache.
            let mut least = self.cycles * 0.999;
            for list in 0..7 {
                let loops = cut.wishes.iter().chain(&cut.orders).chain([&cut.kept]).nth(list);
                let next = loops.and_then(|loops| loops.iter().copied().find(|&index| !cut.is_whole(index)));
                let Some(index) = next.filter(|&index| tried >> index & 1 == 0) else { continue };
                tried |= 1 << index;
                let (each, before) = (cut.problem.loops[index], cut.block[index]);
                // The first steps are long ones, which saves time and steps over small rises in the estimate.
                let doubled = before.saturating_mul(if before == 1 { 4 } else { 2 });
                cut.block[index] =
                    if each.extent <= doubled.saturating_add(doubled / 4) { each.extent } else { doubled };
                let depth = cut.chain(DEPTH);
                let deepest = match cut.kernel {
                    Kernel::Tiles => DEEPEST_BYTES / cut.sizes.item,
                    Kernel::Library => LIBRARY_DEPTH,
                    _ => usize::MAX,
                };
                let is_allowed = match each.strides[C] {
                    0 => depth.contains(&index) && cut.extent(depth) <= deepest,
                    _ => cut.kernel != Kernel::Library || cut.block[index] <= WIDEST,
                };
                let fits = [C, A, B].iter().try_fold(room, |left, &operand| left.checked_sub(cut.stage_bytes(operand)));
                is_cramped |= is_allowed && fits.is_none();
                if is_allowed && fits.is_some() {
                    let cycles = cut.cycles();
                    if cycles < least {
                        (least, best) = (cycles, Some((index, cut.block[index])));
                    }
                }
                cut.block[index] = before;
            }
            let Some((index, extent)) = best else { return is_cramped };
            (cut.block[index], self.cycles) = (extent, least);
        }
    }

    /// With as many blocks, but none much smaller than the others.
    pub fn evened(&self) -> Self {
        let mut cut = self.cut.clone();
        for index in 0..cut.block.len() {
            cut.split(index, cut.problem.loops[index].extent.div_ceil(cut.block[index]));
        }
        Self { cycles: cut.cycles(), cut, ..*self }
    }

    /// Cuts the result further until each thread that the job is worth has its share, and says how many those are. The
    /// sums stay as they are.
    pub fn share_among(&mut self, most: usize) -> usize {
        let threads = most.min((self.cycles / CYCLES_PER_THREAD) as usize).max(1);
        // Half of a symmetric product's blocks have little or no work.
        let enough = threads * if self.cut.problem.form == Form::Symmetric && threads > 1 { 4 } else { 1 };
        let is_plenty = |cut: &Cut| threads == 1 || cut.count(false) >= 8 * threads;
        let is_even = |cut: &Cut| cut.count(false).next_multiple_of(threads) - cut.count(false) <= cut.count(false) / 7;
        while self.cut.count(false) < enough || !is_even(&self.cut) {
            let Some(finer) = self.cut.finer(threads) else { return threads.min(self.cut.count(false)) };
            self.cut = finer;
        }
        // Cores differ in speed from moment to moment, so more blocks finish sooner if they cost little.
        let (affordable, mut cut) = (self.cut.cycles() * 1.02, self.cut.clone());
        while !is_plenty(&cut)
            && let Some(finer) = cut.finer(1).filter(|finer| finer.cycles() < affordable)
        {
            cut = finer;
            if is_even(&cut) {
                self.cut = cut.clone();
            }
        }
        threads
    }
}

impl Cut {
    /// The cheapest way, on so many threads, to cut the result once more.
    fn finer(&self, threads: usize) -> Option<Self> {
        // Only a chain's last loop can be cut without taking the others out of it.
        let chains =
            [COLUMNS, ROWS].map(|chain| self.chain(chain).iter().copied().rfind(|&index| self.block[index] > 1));
        let chains = chains.into_iter().flatten().filter(|_| self.kernel != Kernel::Cross);
        let ways = chains.chain(self.repeats()).filter_map(|index| {
            let (mut finer, extent, granule) = (self.clone(), self.problem.loops[index].extent, self.granule(index));
            let mut shorter = (1..self.block[index].div_ceil(granule)).rev().map(|granules| granules * granule);
            shorter.find(|&shorter| {
                finer.split(index, extent.div_ceil(shorter));
                finer.block[index] < self.block[index]
            })?;
            let blocks = finer.count(false);
            Some((finer.cycles() * blocks.next_multiple_of(threads) as f64 / blocks as f64, finer))
        });
        ways.min_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, finer)| finer)
    }
}
