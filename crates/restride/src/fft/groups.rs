//! Groups the sequences of an array. A *SIMD batch* is as many as fill a vector, and shares one buffer. A *group* of batches
//! is gathered and scattered together.

use smallvec::SmallVec;

use super::packet::Packet;
use crate::isa::LINE;
use crate::machine::padded_pitch;
use crate::nest::{DST, SRC};
use crate::nest::{Loop, Nest};
use crate::region::RawRegion;
use crate::sorting::SortAxes;

/// The most sequences in a vector.
pub(super) const MAX_BATCH: usize = 8;
/// A group of neighbouring sequences is this wide, unless its buffers would then leave the cache.
const RUN_BYTES: usize = 512;

/// The sequences that share a buffer.
#[derive(Clone, Copy)]
pub(super) struct SimdBatch {
    /// Where each starts in the array. The last is repeated to fill the vector.
    pub starts: [*mut u8; MAX_BATCH],
    pub count: usize,
    pub buffer: *mut u8,
}

impl SimdBatch {
    /// The members to move one by one. A gather fills `all`, since a scatter may write a repeated sequence from any of its places in the vector.
    #[inline(always)]
    pub fn members(&self, is_gather: bool, all: usize) -> &[*mut u8] {
        &self.starts[..if is_gather { all } else { self.count }]
    }
}

/// Full batches in which each sequence starts one element after the one before.
pub(super) struct ContiguousBatches {
    pub start: *mut u8,
    pub buffer: *mut u8,
    pub batches: usize,
}

/// A group in one array.
#[derive(Default)]
pub(super) struct Group {
    pub batches: SmallVec<[SimdBatch; 16]>,
    /// The same batches: those that are contiguous, and the rest.
    pub contiguous: SmallVec<[ContiguousBatches; 4]>,
    pub scattered: SmallVec<[SimdBatch; 4]>,
    /// From one batch's buffer to the next.
    pub pitch: usize,
}

/// How the sequences of a destination and a source are cut into groups.
pub(super) struct Groups<'a> {
    nest: Nest<2>,
    sides: [&'a RawRegion; 2],
    /// The sequences in a group, and how many fewer the first has, so that the others start on cache lines.
    width: usize,
    skew: usize,
    pitch: usize,
}

impl<'a> Groups<'a> {
    /// `across` is a side whose sequences have gaps, if either has, and whether it is out of the cache. A batch's buffer
    /// needs `workspace` bytes, and those of a group should not exceed `most_bytes`.
    pub fn new<L: Packet>(
        sides: [&'a RawRegion; 2],
        axis: usize,
        across: Option<(usize, bool)>,
        [workspace, most_bytes]: [usize; 2],
    ) -> Self {
        let others = (0..sides[DST].shape.len()).filter(|&other| other != axis);
        let mut nest = Nest::reduced(
            others.map(|at| Loop { extent: sides[DST].shape[at], strides: sides.map(|side| side.strides[at]) }),
        );
        let (pitch, mut width, mut skew) = (padded_pitch(workspace), L::COUNT, 0);
        if let Some((side, is_out_of_cache)) = across {
            nest.loops.sort_axes_by_key(|each| each.strides[side].unsigned_abs());
            let RawRegion { origin, item_size, .. } = *sides[side];
            let batches = (RUN_BYTES / (L::COUNT * item_size)).min(most_bytes / workspace);
            width *= 1 << batches.min(nest.len().div_ceil(L::COUNT)).max(1).ilog2();
            if is_out_of_cache && width * item_size >= LINE {
                skew = origin.wrapping_offset(nest.start[side]).addr() % LINE / item_size;
            }
        }
        Self { nest, sides, width, skew, pitch }
    }

    pub fn count(&self) -> usize {
        (self.nest.len() + self.skew).div_ceil(self.width)
    }

    /// The bytes in the buffers of one.
    pub fn bytes<L: Packet>(&self) -> usize {
        self.width / L::COUNT * self.pitch
    }

    /// Lists a group in both arrays. Past the last, it is empty.
    pub fn enumerate<L: Packet>(&self, number: usize, buffers: *mut u8, both: &mut [Group; 2]) {
        let end = ((number + 1) * self.width - self.skew).min(self.nest.len());
        let mut sequences = self.nest.offsets_in((number * self.width).saturating_sub(self.skew).min(end)..end);
        for group in both.iter_mut() {
            group.batches.clear();
            group.contiguous.clear();
            group.scattered.clear();
            group.pitch = self.pitch;
        }
        let mut buffer = buffers;
        while let Some(first) = sequences.next() {
            let (mut offsets, count) = ([first; MAX_BATCH], L::COUNT.min(1 + sequences.size_hint().0));
            for member in 1..L::COUNT {
                offsets[member] = sequences.next().unwrap_or(offsets[member - 1]);
            }
            for side in [DST, SRC] {
                let RawRegion { origin, item_size, .. } = *self.sides[side];
                let batch = SimdBatch { starts: offsets.map(|at| origin.wrapping_offset(at[side])), count, buffer };
                both[side].add::<L>(batch, item_size);
            }
            buffer = buffer.wrapping_add(self.pitch);
        }
    }
}

impl Group {
    #[inline(always)]
    fn add<L: Packet>(&mut self, batch: SimdBatch, item_size: usize) {
        let SimdBatch { starts, buffer, .. } = batch;
        self.batches.push(batch);
        if L::COUNT == 1 || (1..L::COUNT).any(|member| starts[member] != starts[0].wrapping_add(member * item_size)) {
            return self.scattered.push(batch);
        }
        let after = |run: &ContiguousBatches| {
            (
                run.start.wrapping_add(run.batches * L::COUNT * item_size),
                run.buffer.wrapping_add(run.batches * self.pitch),
            )
        };
        match self.contiguous.last_mut() {
            Some(run) if after(run) == (starts[0], buffer) => run.batches += 1,
            _ => self.contiguous.push(ContiguousBatches { start: starts[0], buffer, batches: 1 }),
        }
    }
}
