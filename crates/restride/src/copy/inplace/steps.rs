//! Factorises any permutation into three steps that need little scratch.
//!
//! A *chunk* of a side is its fastest axes, the last of them cut short. The indices that lie in the chunks of both sides
//! make a *piece*. The first step gathers the pieces within each chunk of the source, the second moves whole pieces, and
//! the third spreads them within each chunk of the destination.
//!
//! What a cut leaves over is the *rim*. It waits in a buffer while the first step closes its gaps and the third opens them.

use super::chunks::Chunks;
use super::cycles::Cycles;
use super::{Budget, Crew};
use crate::copy::planned::run_nest;
use crate::copy::problem::{CopyNest, DST, SRC};
use crate::nest::{Loop, Nest};

/// With smaller pieces the marks of the cycles would exceed their share of the scratch.
const SMALLEST_PIECE: usize = 64;
/// Starting on a chunk or a piece costs as much as moving this many bytes.
const START_BYTES: f64 = 400.0;
/// Larger chunks leave the second-level cache.
const CACHED_CHUNK: f64 = (128 << 10) as f64;

pub(super) struct Steps {
    /// Boxes, with their offsets in the array after and before.
    rims: Vec<CopyNest>,
    gather: Option<Chunks>,
    cycles: Option<Cycles>,
    spread: Option<Chunks>,
}

/// A side's chunk holds the loops faster than `stride`, and `len` indices of the one at that stride.
#[derive(Clone, Copy)]
struct Cut {
    stride: isize,
    len: usize,
}

/// A loop, or one of the two that a cut makes of it.
#[derive(Clone, Copy)]
struct Digit {
    along: Loop<2>,
    in_chunk: [bool; 2],
    /// Its strides after the second step and after the first.
    between: [isize; 2],
}

impl Steps {
    /// The cheapest factorisation, or several in a row if short, odd axes leave no single one with large pieces.
    pub fn for_nest(nest: &CopyNest, budget: Budget) -> Vec<Self> {
        let (element, loops) = nest.pieces();
        let limits = std::iter::successors(Some(budget.buffer().max(element)), |&limit| {
            (limit > element).then(|| element.max(limit / 2))
        });
        let cuts =
            [DST, SRC].map(|side| limits.clone().map(|limit| Cut::new(nest, side, limit, budget)).collect::<Vec<_>>());
        let pairs = cuts[DST].iter().flat_map(|&dst| cuts[SRC].iter().map(move |&src| [dst, src]));
        let candidates = pairs.flat_map(|cuts| [DST, SRC].map(|piece_order| Self::new(nest, cuts, piece_order)));
        let best =
            candidates.min_by(|a, b| a.cost(budget).total_cmp(&b.cost(budget))).expect("there is at least one limit");

        // The slowest loops may be a batch, which stays where it is.
        let batch = loops.iter().rev().take_while(|each| each.strides[DST] == each.strides[SRC]).count();
        let moving = loops.len() - batch;
        if moving <= 2 || best.cycles.as_ref().is_none_or(|cycles| cycles.piece >= SMALLEST_PIECE) {
            return vec![best];
        }
        // Put the destination's slowest moving axis in its place first. That is a transpose with long axes.
        let slowest = loops[moving - 1];
        let halfway = |each: &Loop<2>| match each.strides[SRC] {
            _ if *each == slowest => slowest.strides[DST],
            stride if stride > slowest.strides[SRC] && each.strides[DST] < slowest.strides[DST] => {
                stride / slowest.extent as isize
            }
            stride => stride,
        };
        let first =
            Nest::reduced(nest.loops.iter().map(|each| Loop { strides: [halfway(each), each.strides[SRC]], ..*each }));
        let second =
            Nest::reduced(nest.loops.iter().map(|each| Loop { strides: [each.strides[DST], halfway(each)], ..*each }));
        [first, second].iter().flat_map(|nest| Self::for_nest(nest, budget)).collect()
    }

    /// A piece keeps the order of the side `piece_order`.
    fn new(nest: &CopyNest, cuts: [Cut; 2], piece_order: usize) -> Self {
        let (mut digits, mut rims, mut core) = (Vec::new(), Vec::new(), nest.clone());
        for (index, &each) in nest.loops.iter().enumerate() {
            let is_cut = [DST, SRC].map(|side| each.strides[side] == cuts[side].stride);
            let len = [DST, SRC]
                .iter()
                .filter(|&&side| is_cut[side])
                .map(|&side| cuts[side].len)
                .min()
                .unwrap_or(each.extent);
            let is_faster = [DST, SRC].map(|side| each.strides[side] < cuts[side].stride);
            let outer = Loop { extent: each.extent / len, strides: each.strides.map(|stride| stride * len as isize) };
            let in_chunk = [DST, SRC].map(|side| is_faster[side] || is_cut[side]);
            digits.push(Digit { along: Loop { extent: len, ..each }, in_chunk, between: [0; 2] });
            digits.push(Digit { along: outer, in_chunk: is_faster, between: [0; 2] });
            if each.extent % len != 0 {
                let mut rim =
                    Nest { start: outer.strides.map(|stride| stride * outer.extent as isize), ..core.clone() };
                (rim.loops[index].extent, core.loops[index].extent) = (each.extent % len, outer.extent * len);
                rims.push(rim);
            }
        }
        digits.retain(|digit| digit.along.extent > 1);
        let in_piece = |digit: &Digit| digit.in_chunk == [true; 2];
        let piece: usize = digits.iter().filter(|digit| in_piece(digit)).map(|digit| digit.along.extent).product();

        let [spread, gather] = [DST, SRC].map(|side| {
            digits.sort_by_key(|digit| {
                (!in_piece(digit), digit.along.strides[if in_piece(digit) { piece_order } else { side }])
            });
            let mut running = 1;
            for digit in &mut digits {
                digit.between[side] = running;
                running *= digit.along.extent as isize;
            }
            let step = |digit: &Digit| {
                let mut strides = [digit.between[side]; 2];
                strides[side] = digit.along.strides[side];
                Loop { strides, ..digit.along }
            };
            let part =
                |inside: bool| Nest::reduced(digits.iter().filter(|digit| digit.in_chunk[side] == inside).map(step));
            let mut chunks = Chunks { places: part(false), within: part(true) };
            if side == DST {
                // Opening gaps moves chunks up, so the last goes first.
                (0..chunks.places.loops.len()).for_each(|index| chunks.places.reverse(index));
            }
            Some(chunks).filter(|chunks| !chunks.changes_nothing())
        });
        let outside = digits.iter().filter(|digit| !in_piece(digit));
        let places = Nest::reduced(
            outside.map(|digit| Loop { strides: digit.between.map(|stride| stride / piece as isize), ..digit.along }),
        );
        Self { rims, gather, cycles: Some(Cycles { piece, places }).filter(|cycles| !cycles.changes_nothing()), spread }
    }

    /// In passes over the array. Threads share out each piece.
    fn cost(&self, budget: Budget) -> f64 {
        let of_chunks = |chunks: &Chunks| {
            let bytes = chunks.buffer_bytes() as f64;
            1.0 + START_BYTES / bytes + 0.1 * (bytes / CACHED_CHUNK).log2().max(0.0)
        };
        let of_cycles =
            self.cycles.as_ref().map_or(0.0, |cycles| 0.8 + START_BYTES * budget.threads as f64 / cycles.piece as f64);
        self.gather.iter().chain(&self.spread).map(of_chunks).sum::<f64>() + of_cycles + 0.02 * self.rims.len() as f64
    }

    pub fn rim_bytes(&self) -> usize {
        self.rims.iter().map(Nest::len).sum()
    }

    /// What each thread needs.
    pub fn buffer_bytes(&self) -> usize {
        let of_chunks = self.gather.iter().chain(&self.spread).map(Chunks::buffer_bytes);
        of_chunks.chain(self.cycles.iter().map(Cycles::buffer_bytes)).max().unwrap_or(0)
    }

    /// # Safety
    /// The crew's array is that of the nest, its buffers hold [`Self::buffer_bytes`], and `stash` [`Self::rim_bytes`].
    pub unsafe fn run(&self, crew: &Crew, stash: *mut u8) {
        // The rims lie in the stash one after another, each without gaps.
        let stashed = |side: usize| {
            let mut used = 0;
            self.rims.iter().map(move |rim| {
                let Nest { loops, mut start } = rim.clone().packed(side);
                (start[side], used) = (used, used + rim.len() as isize);
                Nest { start, ..Nest::reduced(loops) }
            })
        };
        // SAFETY: the caller's promise.
        unsafe {
            stashed(DST).for_each(|nest| run_nest(&nest, crew.data, stash));
            self.gather.iter().for_each(|chunks| chunks.run(crew));
            self.cycles.iter().for_each(|cycles| cycles.run(crew));
            self.spread.iter().for_each(|chunks| chunks.run(crew));
            stashed(SRC).for_each(|nest| run_nest(&nest, stash, crew.data));
        }
    }
}

impl Cut {
    /// A chunk of at most `limit` bytes, which hold at least an element, with a rim within the budget.
    fn new(nest: &CopyNest, side: usize, limit: usize, budget: Budget) -> Self {
        let fitting = nest.pieces().1.iter().filter(|each| each.strides[side] as usize <= limit);
        let &Loop { extent, strides } = fitting.max_by_key(|each| each.strides[side]).expect("an element fits");
        let most = extent.min(limit / strides[side] as usize);
        let spare = budget.rim / (nest.len() / extent);
        let mut lens = (1..=most).rev();
        // An exact cut may save a whole step.
        let exact = lens.clone().take(most.div_ceil(2).min(1024)).find(|len| extent % len == 0);
        Self { stride: strides[side], len: exact.or_else(|| lens.find(|len| extent % len <= spare)).unwrap_or(1) }
    }
}
