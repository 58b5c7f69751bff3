//! Moves sequences between an array and their buffers, in which each sequence has one element of every vector.
//!
//! The copy engine cannot do this: the points go to digit-reversed positions, and the two parts of a complex number go apart.

use std::ops::Range;

use super::groups::{ContiguousBatches, Group, MAX_BATCH, SimdBatch};
use super::packet::Packet;
use super::prefetch::PrefetchList;
use super::sequence::PointOrder;
use crate::copy::transposed;
use crate::isa::{Arithmetic, Isa, LANE, Vector};

/// How many rows ahead to prefetch across sequences. More would evict each other at strides of 4 KiB.
const LEAD: isize = 6;
/// How many points ahead a gather along a sequence prefetches its positions.
const POINTS_AHEAD: usize = 8;

/// Some points of an array's sequences, and the number in the transform of the first. Points in no span are zeros.
pub(super) type Span = (Range<usize>, usize);

/// One array, as its sequences see it.
#[derive(Clone, Copy)]
pub(super) struct StridedOperand<'a> {
    pub spans: &'a [Span],
    pub point_order: PointOrder<'a>,
    /// From point to point, in bytes.
    pub stride: isize,
    /// The reals in a point.
    pub parts: usize,
    /// Whether the array is too large for the cache, and whether it is written past it.
    pub is_out_of_cache: bool,
    pub streams: bool,
}

type Wide<L> = <<L as Packet>::Isa as Isa>::Wide;

/// The values of `IS_GATHER`.
pub(super) const GATHER: bool = true;
pub(super) const SCATTER: bool = false;

// For every method: the batches' points are readable, or to scatter writable, and their buffers have every position. A fence
// follows a scatter.
impl StridedOperand<'_> {
    /// Whether each sequence lies without gaps.
    pub fn is_along<L: Packet>(&self) -> bool {
        self.stride == (self.parts * size_of::<L::Real>()) as isize
    }

    /// Adds the memory of a group.
    pub fn add_prefetches<L: Packet>(&self, group: &Group, prefetches: &mut PrefetchList) {
        let item_size = self.parts * size_of::<L::Real>();
        for (points, _) in self.spans {
            let first = |start: *mut u8| start.wrapping_offset(points.start as isize * self.stride).cast_const();
            if self.is_along::<L>() {
                let starts = group.batches.iter().flat_map(|batch| &batch.starts[..batch.count]);
                starts.for_each(|&start| prefetches.add(first(start), points.len() * item_size, 1, 0));
            } else {
                for run in &group.contiguous {
                    prefetches.add(first(run.start), run.batches * L::COUNT * item_size, points.len(), self.stride);
                }
            }
        }
    }

    /// Moves all points of a group. It is not inlined, so that its loops have the registers to themselves.
    #[inline(never)]
    pub unsafe fn gather_or_scatter<L: Packet, const IS_GATHER: bool>(&self, isa: L::Isa, group: &Group)
    where
        Wide<L>: Arithmetic,
    {
        isa.enable(
            #[inline(always)]
            // SAFETY: the caller's promise.
            || unsafe {
                for span in self.spans {
                    match (self.is_along::<L>(), self.parts) {
                        (true, _) => group.batches.iter().for_each(
                            #[inline(always)]
                            |batch| self.move_along::<L, IS_GATHER>(isa, batch, span),
                        ),
                        (false, 1) => self.move_across::<L, IS_GATHER, 1>(isa, group, span),
                        (false, _) => self.move_across::<L, IS_GATHER, 2>(isa, group, span),
                    }
                }
            },
        );
    }

    /// Goes a point of every sequence at a time, which is best if the sequences are neighbours.
    #[inline(always)]
    unsafe fn move_across<L: Packet, const IS_GATHER: bool, const PARTS: usize>(
        &self,
        isa: L::Isa,
        group: &Group,
        (points, first): &Span,
    ) where
        Wide<L>: Arithmetic,
    {
        let (Self { point_order, stride, streams, .. }, size, pitch) = (*self, size_of::<L::Real>(), group.pitch);
        let positions_of = |number: usize| {
            let position = point_order.of(number * PARTS);
            [position, position ^ 1].map(|position| position * size_of::<L>())
        };
        for &ContiguousBatches { start, buffer, batches } in &group.contiguous {
            for (point, number) in points.clone().zip(*first..) {
                let (row, positions) = (start.wrapping_offset(point as isize * stride), positions_of(number));
                let streams = IS_GATHER == SCATTER && streams && row.addr().is_multiple_of(LANE);
                let (mut at, mut buffer, end) = (row, buffer, row.wrapping_add(batches * PARTS * size_of::<L>()));
                while at != end {
                    if !streams {
                        isa.prefetch(at.wrapping_offset(LEAD * stride).wrapping_add(PARTS * size_of::<L>() - 1));
                    }
                    // SAFETY: the caller's promise. Contiguous batches have their points side by side.
                    unsafe {
                        move_abreast::<Wide<L>, IS_GATHER>(
                            at,
                            positions.map(|position| buffer.wrapping_add(position)),
                            PARTS,
                            size,
                            streams,
                        )
                    };
                    (at, buffer) = (at.wrapping_add(PARTS * size_of::<L>()), buffer.wrapping_add(pitch));
                }
            }
        }
        for (point, number) in points.clone().zip(*first..).take_while(|_| !group.scattered.is_empty()) {
            let (offset, positions) = (point as isize * stride, positions_of(number));
            for batch in &group.scattered {
                isa.prefetch(batch.starts[0].wrapping_offset(offset + LEAD * stride));
                for (member, start) in batch.members(IS_GATHER, L::COUNT).iter().enumerate() {
                    for (part, position) in positions[..PARTS].iter().enumerate() {
                        // SAFETY: the caller's promise.
                        unsafe {
                            move_real::<L::Real, IS_GATHER>(
                                start.offset(offset).add(part * size),
                                batch.buffer.add(position + member * size),
                            )
                        };
                    }
                }
            }
        }
    }

    /// For sequences that lie [along](Self::is_along) the array.
    #[inline(always)]
    unsafe fn move_along<L: Packet, const IS_GATHER: bool>(
        &self,
        isa: L::Isa,
        batch: &SimdBatch,
        (points, first): &Span,
    ) where
        Wide<L>: Arithmetic,
    {
        let (size, reals, first) =
            (size_of::<L::Real>(), points.start * self.parts..points.end * self.parts, first * self.parts);
        // SAFETY: the caller's promise. A single sequence is in order in its buffer.
        unsafe {
            if L::COUNT == 1 {
                let (array, buffer) =
                    (batch.starts[0].wrapping_add(reals.start * size), batch.buffer.add(first * size));
                let (from, to) = if IS_GATHER == GATHER { (array, buffer) } else { (buffer, array) };
                return to.copy_from_nonoverlapping(from, reals.len() * size);
            }
            let starts = batch.starts.map(|start| start.wrapping_add(reals.start * size));
            let (PointOrder { input_order, swap }, pairs) =
                (self.point_order, first / 2..first / 2 + reals.len() * size / LANE * LANE / size / 2);
            let done = 2 * pairs.len();
            match input_order {
                Some(input_order) => {
                    // Stores that miss the first-level cache wait for each other, unless their cache lines were prefetched.
                    let (own, last) = (&input_order[pairs.clone()], pairs.len().wrapping_sub(1));
                    let input_order = (0..own.len()).map(|pair| {
                        let coming = own[last.min(pair + POINTS_AHEAD)] as usize;
                        isa.prefetch(batch.buffer.wrapping_add(coming * 2 * size_of::<L>()));
                        own[pair] as usize
                    });
                    move_squares::<L, IS_GATHER>(starts, batch.buffer, swap, input_order)
                }
                None => move_squares::<L, IS_GATHER>(starts, batch.buffer, swap, pairs),
            }
            for real in reals.start + done..reals.end {
                let position = batch.buffer.add(self.point_order.of(first + real - reals.start) * size_of::<L>());
                for (member, start) in batch.members(IS_GATHER, L::COUNT).iter().enumerate() {
                    move_real::<L::Real, IS_GATHER>(start.add(real * size), position.add(member * size));
                }
            }
        }
    }
}

/// Moves a lane's worth of every sequence at a time, for as long as `input_order` has positions for its pairs of reals.
#[inline(always)]
unsafe fn move_squares<L: Packet, const IS_GATHER: bool>(
    starts: [*mut u8; MAX_BATCH],
    buffer: *mut u8,
    swap: usize,
    mut input_order: impl Iterator<Item = usize>,
) {
    let parts = [swap, 1 - swap].map(|part| buffer.wrapping_add(part * size_of::<L>()));
    let mut positions =
        || input_order.next().map(|position| parts.map(|part| part.wrapping_add(position * 2 * size_of::<L>())));
    let mut offset = 0;
    while let Some([a, b]) = positions() {
        // SAFETY: the caller vouches for the sequences and the positions.
        unsafe {
            if size_of::<L::Real>() == 8 {
                move_square::<L, IS_GATHER, 8, 2>(&starts, offset, [a, b]);
            } else if let Some([c, d]) = positions() {
                move_square::<L, IS_GATHER, 4, 4>(&starts, offset, [a, b, c, d]);
            }
        }
        offset += LANE;
    }
}

/// Moves `SIDE` reals of `SIZE` bytes. A repeated sequence gets the same values twice, since its places in the vector were loaded alike.
#[inline(always)]
unsafe fn move_square<L: Packet, const IS_GATHER: bool, const SIZE: usize, const SIDE: usize>(
    starts: &[*mut u8],
    offset: usize,
    positions: [*mut u8; SIDE],
) {
    let second = L::COUNT - SIDE;
    // SAFETY: the caller vouches for the sequences and the positions.
    unsafe {
        let mut square = [Wide::<L>::load(positions[0]); SIDE];
        for (k, vector) in square.iter_mut().enumerate() {
            *vector = match IS_GATHER {
                GATHER => Wide::<L>::load_lanes(starts[k].add(offset), starts[second + k].add(offset)),
                SCATTER => Wide::<L>::load(positions[k]),
            };
        }
        for (k, vector) in transposed::<_, SIZE, SIDE>(square).iter().enumerate() {
            match IS_GATHER {
                GATHER => vector.store(positions[k]),
                SCATTER => vector.store_lanes(starts[k].add(offset), starts[second + k].add(offset)),
            }
        }
    }
}

#[inline(always)]
unsafe fn move_real<T, const IS_GATHER: bool>(in_array: *mut u8, in_buffer: *mut u8) {
    let (from, to) = if IS_GATHER == GATHER { (in_array, in_buffer) } else { (in_buffer, in_array) };
    // SAFETY: the caller vouches for both.
    unsafe { to.cast::<T>().write_unaligned(from.cast::<T>().read_unaligned()) }
}

/// Moves a point of each of a vector's sequences, which lie side by side from `at`. Its reals have `size` bytes.
#[inline(always)]
unsafe fn move_abreast<V: Arithmetic, const IS_GATHER: bool>(
    at: *mut u8,
    positions: [*mut u8; 2],
    parts: usize,
    size: usize,
    streams: bool,
) {
    // SAFETY: the caller vouches for both sides, and streams only to an address that starts on a lane.
    unsafe {
        match (IS_GATHER, parts) {
            (GATHER, 1) => V::load(at).store(positions[0]),
            (GATHER, _) => {
                let second = at.wrapping_add(2 * LANE);
                let (a, b) = (V::load_lanes(at, second), V::load_lanes(at.add(LANE), second.wrapping_add(LANE)));
                let (a, b) = if size == 4 { a.interleave::<4>(b) } else { (a, b) };
                let (re, im) = if size == 4 { a.interleave::<4>(b) } else { a.interleave::<8>(b) };
                re.store(positions[0]);
                im.store(positions[1]);
            }
            (SCATTER, 1) => put(V::load(positions[0]), at, streams),
            (SCATTER, _) => {
                let (re, im) = (V::load(positions[0]), V::load(positions[1]));
                let (a, b) = if size == 4 { re.interleave::<4>(im) } else { re.interleave::<8>(im) };
                let (a, b) = a.interleave_lanes(b);
                put(a, at, streams);
                put(b, at.add(V::BYTES), streams);
            }
        }
    }
}

#[inline(always)]
unsafe fn put<V: Arithmetic>(vector: V, to: *mut u8, streams: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        match streams {
            true if to.addr().is_multiple_of(V::BYTES) => vector.stream(to),
            true => vector.stream_lanes(to, to.wrapping_add(LANE)),
            false => vector.store(to),
        }
    }
}
