//! Groups the lines of an array: a *crew* shares a buffer, and a *bunch* of crews is gathered and scattered together.

use smallvec::SmallVec;

use super::lanes::Lanes;
use crate::copy::problem::{DST, SRC};
use crate::isa::LINE;
use crate::layout::Region;
use crate::nest::{Loop, Nest};

/// The most lines in a vector.
pub(super) const MAX_LANES: usize = 8;
/// A bunch of neighbouring lines is this wide, unless its buffers would then be larger than this.
const RUN_BYTES: usize = 512;
const BUNCH_BYTES: usize = 2 << 20;

/// The lines that share a buffer.
#[derive(Clone, Copy)]
pub(super) struct Crew {
    /// Where each starts in the array. The last is repeated to fill the vector.
    pub starts: [*mut u8; MAX_LANES],
    pub count: usize,
    pub buffer: *mut u8,
}

impl Crew {
    /// The lanes to carry one by one. A gather fills `all`, since a scatter may write a repeated line from any of its lanes.
    #[inline(always)]
    pub fn lanes(&self, is_gather: bool, all: usize) -> &[*mut u8] {
        &self.starts[..if is_gather { all } else { self.count }]
    }
}

/// Full crews in which each line starts one element after the one before.
pub(super) struct Rank {
    pub start: *mut u8,
    pub buffer: *mut u8,
    pub crews: usize,
}

/// A bunch in one array.
#[derive(Default)]
pub(super) struct Bunch {
    pub crews: SmallVec<[Crew; 16]>,
    /// The same crews: those that are in ranks, and the rest.
    pub ranks: SmallVec<[Rank; 4]>,
    pub loose: SmallVec<[Crew; 4]>,
    /// From one crew's buffer to the next.
    pub pitch: usize,
}

/// How the lines of a destination and a source are cut into bunches.
pub(super) struct Bunches<'a> {
    nest: Nest<2>,
    sides: [&'a Region; 2],
    /// The lines in a bunch, and how many fewer the first has, so that the others start on lines of the cache.
    width: usize,
    skew: usize,
    pitch: usize,
}

impl<'a> Bunches<'a> {
    /// `across` is a side whose lines have gaps, if either has, and whether it is cold. A crew's buffer needs `room` bytes.
    pub fn new<L: Lanes>(sides: [&'a Region; 2], axis: usize, across: Option<(usize, bool)>, room: usize) -> Self {
        let others = (0..sides[DST].shape.len()).filter(|&other| other != axis);
        let mut nest = Nest::reduced(
            others.map(|at| Loop { extent: sides[DST].shape[at], strides: sides.map(|side| side.strides[at]) }),
        );
        // An odd number of lines spreads the buffers over the cache.
        let (pitch, mut width, mut skew) = ((room.div_ceil(LINE) | 1) * LINE, L::COUNT, 0);
        if let Some((side, is_cold)) = across {
            nest.loops.sort_by_key(|each| each.strides[side].unsigned_abs());
            let Region { origin, item_size, .. } = *sides[side];
            let crews = (RUN_BYTES / (L::COUNT * item_size)).min(BUNCH_BYTES / room);
            width *= 1 << crews.min(nest.len().div_ceil(L::COUNT)).max(1).ilog2();
            if is_cold && width * item_size >= LINE {
                skew = origin.wrapping_offset(nest.start[side]).addr() % LINE / item_size;
            }
        }
        Self { nest, sides, width, skew, pitch }
    }

    pub fn count(&self) -> usize {
        (self.nest.len() + self.skew).div_ceil(self.width)
    }

    /// The bytes in the buffers of one.
    pub fn bytes<L: Lanes>(&self) -> usize {
        self.width / L::COUNT * self.pitch
    }

    /// Lists a bunch in both arrays. Past the last, it is empty.
    pub fn muster<L: Lanes>(&self, number: usize, buffers: *mut u8, both: &mut [Bunch; 2]) {
        let end = ((number + 1) * self.width - self.skew).min(self.nest.len());
        let mut lines = self.nest.offsets_in((number * self.width).saturating_sub(self.skew).min(end)..end);
        for bunch in both.iter_mut() {
            bunch.crews.clear();
            bunch.ranks.clear();
            bunch.loose.clear();
            bunch.pitch = self.pitch;
        }
        let mut buffer = buffers;
        while let Some(first) = lines.next() {
            let (mut offsets, count) = ([first; MAX_LANES], L::COUNT.min(1 + lines.size_hint().0));
            for lane in 1..L::COUNT {
                offsets[lane] = lines.next().unwrap_or(offsets[lane - 1]);
            }
            for side in [DST, SRC] {
                let Region { origin, item_size, .. } = *self.sides[side];
                let crew = Crew { starts: offsets.map(|at| origin.wrapping_offset(at[side])), count, buffer };
                both[side].add::<L>(crew, item_size);
            }
            buffer = buffer.wrapping_add(self.pitch);
        }
    }
}

impl Bunch {
    #[inline(always)]
    fn add<L: Lanes>(&mut self, crew: Crew, item_size: usize) {
        let Crew { starts, buffer, .. } = crew;
        self.crews.push(crew);
        if L::COUNT == 1 || (1..L::COUNT).any(|lane| starts[lane] != starts[0].wrapping_add(lane * item_size)) {
            return self.loose.push(crew);
        }
        let after = |rank: &Rank| {
            (
                rank.start.wrapping_add(rank.crews * L::COUNT * item_size),
                rank.buffer.wrapping_add(rank.crews * self.pitch),
            )
        };
        match self.ranks.last_mut() {
            Some(rank) if after(rank) == (starts[0], buffer) => rank.crews += 1,
            _ => self.ranks.push(Rank { start: starts[0], buffer, crews: 1 }),
        }
    }
}
