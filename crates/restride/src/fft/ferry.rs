//! Carries lines between an array and their buffers, in which each line has a lane of every vector.
//!
//! The copy engine cannot do this: the points go to scrambled seats, and the two parts of a complex number go apart.

use std::ops::Range;

use super::ahead::Wishes;
use super::bunches::{Bunch, Crew, MAX_LANES, Rank};
use super::lanes::Lanes;
use super::line::Seating;
use crate::copy::transposed;
use crate::isa::{Arithmetic, Isa, LANE, Vector};

/// How many rows ahead to prefetch across lines. More would evict each other at strides of 4 KiB.
const LEAD: isize = 6;
/// How many points ahead a gather along a line prefetches its seats.
const SLOTS_AHEAD: usize = 8;

/// Some points of an array's lines, and the number in the transform of the first. Points in no span are zeros.
pub(super) type Span = (Range<usize>, usize);

/// One array, as its lines see it.
#[derive(Clone, Copy)]
pub(super) struct Shore<'a> {
    pub spans: &'a [Span],
    pub seating: Seating<'a>,
    /// From point to point, in bytes.
    pub stride: isize,
    /// The reals in a point.
    pub parts: usize,
    /// Whether the array is too large for the cache, and whether it is written past it.
    pub is_cold: bool,
    pub streams: bool,
}

type Wide<L> = <<L as Lanes>::Isa as Isa>::Wide;

/// Which way a ferry goes.
pub(super) const GATHER: bool = true;
pub(super) const SCATTER: bool = false;

// For every method: the crews' points are readable, or to scatter writable, and their buffers have every seat. A fence
// follows a scatter.
impl Shore<'_> {
    /// Whether each line lies without gaps.
    pub fn is_along<L: Lanes>(&self) -> bool {
        self.stride == (self.parts * size_of::<L::Real>()) as isize
    }

    /// Adds the memory of a bunch.
    pub fn wish_for<L: Lanes>(&self, bunch: &Bunch, wishes: &mut Wishes) {
        let item_size = self.parts * size_of::<L::Real>();
        for (points, _) in self.spans {
            let first = |start: *mut u8| start.wrapping_offset(points.start as isize * self.stride).cast_const();
            if self.is_along::<L>() {
                let starts = bunch.crews.iter().flat_map(|crew| &crew.starts[..crew.count]);
                starts.for_each(|&start| wishes.add(first(start), points.len() * item_size, 1, 0));
            } else {
                for rank in &bunch.ranks {
                    wishes.add(first(rank.start), rank.crews * L::COUNT * item_size, points.len(), self.stride);
                }
            }
        }
    }

    /// Carries all points of a bunch. It stays out of line, so that its loops have the registers to themselves.
    #[inline(never)]
    pub unsafe fn carry<L: Lanes, const WAY: bool>(&self, isa: L::Isa, bunch: &Bunch)
    where
        Wide<L>: Arithmetic,
    {
        isa.enable(
            #[inline(always)]
            // SAFETY: the caller's promise.
            || unsafe {
                for span in self.spans {
                    match (self.is_along::<L>(), self.parts) {
                        (true, _) => bunch.crews.iter().for_each(
                            #[inline(always)]
                            |crew| self.carry_along::<L, WAY>(isa, crew, span),
                        ),
                        (false, 1) => self.carry_across::<L, WAY, 1>(isa, bunch, span),
                        (false, _) => self.carry_across::<L, WAY, 2>(isa, bunch, span),
                    }
                }
            },
        );
    }

    /// Goes a point of every line at a time, which is best if the lines are neighbours.
    #[inline(always)]
    unsafe fn carry_across<L: Lanes, const WAY: bool, const PARTS: usize>(
        &self,
        isa: L::Isa,
        bunch: &Bunch,
        (points, first): &Span,
    ) where
        Wide<L>: Arithmetic,
    {
        let (Self { seating, stride, streams, .. }, size, pitch) = (*self, size_of::<L::Real>(), bunch.pitch);
        let seats_of = |number: usize| {
            let seat = seating.of(number * PARTS);
            [seat, seat ^ 1].map(|seat| seat * size_of::<L>())
        };
        for &Rank { start, buffer, crews } in &bunch.ranks {
            for (point, number) in points.clone().zip(*first..) {
                let (row, seats) = (start.wrapping_offset(point as isize * stride), seats_of(number));
                let streams = WAY == SCATTER && streams && row.addr().is_multiple_of(LANE);
                let (mut at, mut buffer, end) = (row, buffer, row.wrapping_add(crews * PARTS * size_of::<L>()));
                while at != end {
                    if !streams {
                        isa.prefetch(at.wrapping_offset(LEAD * stride).wrapping_add(PARTS * size_of::<L>() - 1));
                    }
                    // SAFETY: the caller's promise. The lines of a rank have their points side by side.
                    unsafe {
                        carry_abreast::<Wide<L>, WAY>(
                            at,
                            seats.map(|seat| buffer.wrapping_add(seat)),
                            PARTS,
                            size,
                            streams,
                        )
                    };
                    (at, buffer) = (at.wrapping_add(PARTS * size_of::<L>()), buffer.wrapping_add(pitch));
                }
            }
        }
        for (point, number) in points.clone().zip(*first..).take_while(|_| !bunch.loose.is_empty()) {
            let (offset, seats) = (point as isize * stride, seats_of(number));
            for crew in &bunch.loose {
                isa.prefetch(crew.starts[0].wrapping_offset(offset + LEAD * stride));
                for (lane, start) in crew.lanes(WAY, L::COUNT).iter().enumerate() {
                    for (part, seat) in seats[..PARTS].iter().enumerate() {
                        // SAFETY: the caller's promise.
                        unsafe {
                            carry_real::<L::Real, WAY>(
                                start.offset(offset).add(part * size),
                                crew.buffer.add(seat + lane * size),
                            )
                        };
                    }
                }
            }
        }
    }

    /// For lines that lie [along](Self::is_along) the array.
    #[inline(always)]
    unsafe fn carry_along<L: Lanes, const WAY: bool>(&self, isa: L::Isa, crew: &Crew, (points, first): &Span)
    where
        Wide<L>: Arithmetic,
    {
        let (size, reals, first) =
            (size_of::<L::Real>(), points.start * self.parts..points.end * self.parts, first * self.parts);
        // SAFETY: the caller's promise. A single line is in order in its buffer.
        unsafe {
            if L::COUNT == 1 {
                let (array, buffer) = (crew.starts[0].wrapping_add(reals.start * size), crew.buffer.add(first * size));
                let (from, to) = if WAY == GATHER { (array, buffer) } else { (buffer, array) };
                return to.copy_from_nonoverlapping(from, reals.len() * size);
            }
            let starts = crew.starts.map(|start| start.wrapping_add(reals.start * size));
            let (Seating { slots, swap }, pairs) =
                (self.seating, first / 2..first / 2 + reals.len() * size / LANE * LANE / size / 2);
            let done = 2 * pairs.len();
            match slots {
                Some(slots) => {
                    // Stores that miss the first-level cache wait for each other, unless their lines were asked for.
                    let (own, last) = (&slots[pairs.clone()], pairs.len().wrapping_sub(1));
                    let slots = (0..own.len()).map(|pair| {
                        let coming = own[last.min(pair + SLOTS_AHEAD)] as usize;
                        isa.prefetch(crew.buffer.wrapping_add(coming * 2 * size_of::<L>()));
                        own[pair] as usize
                    });
                    carry_squares::<L, WAY>(starts, crew.buffer, swap, slots)
                }
                None => carry_squares::<L, WAY>(starts, crew.buffer, swap, pairs),
            }
            for real in reals.start + done..reals.end {
                let seat = crew.buffer.add(self.seating.of(first + real - reals.start) * size_of::<L>());
                for (lane, start) in crew.lanes(WAY, L::COUNT).iter().enumerate() {
                    carry_real::<L::Real, WAY>(start.add(real * size), seat.add(lane * size));
                }
            }
        }
    }
}

/// Carries a lane's worth of every line at a time, for as long as there are `slots` for its pairs of reals.
#[inline(always)]
unsafe fn carry_squares<L: Lanes, const WAY: bool>(
    starts: [*mut u8; MAX_LANES],
    buffer: *mut u8,
    swap: usize,
    mut slots: impl Iterator<Item = usize>,
) {
    let parts = [swap, 1 - swap].map(|part| buffer.wrapping_add(part * size_of::<L>()));
    let mut seats = || slots.next().map(|slot| parts.map(|part| part.wrapping_add(slot * 2 * size_of::<L>())));
    let mut offset = 0;
    while let Some([a, b]) = seats() {
        // SAFETY: the caller vouches for the lines and the seats.
        unsafe {
            if size_of::<L::Real>() == 8 {
                carry_square::<L, WAY, 8, 2>(&starts, offset, [a, b]);
            } else if let Some([c, d]) = seats() {
                carry_square::<L, WAY, 4, 4>(&starts, offset, [a, b, c, d]);
            }
        }
        offset += LANE;
    }
}

/// Carries `SIDE` reals of `SIZE` bytes. A repeated line gets the same values twice, since its lanes were loaded alike.
#[inline(always)]
unsafe fn carry_square<L: Lanes, const WAY: bool, const SIZE: usize, const SIDE: usize>(
    starts: &[*mut u8],
    offset: usize,
    seats: [*mut u8; SIDE],
) {
    let second = L::COUNT - SIDE;
    // SAFETY: the caller vouches for the lines and the seats.
    unsafe {
        let mut square = [Wide::<L>::load(seats[0]); SIDE];
        for (k, vector) in square.iter_mut().enumerate() {
            *vector = match WAY {
                GATHER => Wide::<L>::load_lanes(starts[k].add(offset), starts[second + k].add(offset)),
                SCATTER => Wide::<L>::load(seats[k]),
            };
        }
        for (k, vector) in transposed::<_, SIZE, SIDE>(square).iter().enumerate() {
            match WAY {
                GATHER => vector.store(seats[k]),
                SCATTER => vector.store_lanes(starts[k].add(offset), starts[second + k].add(offset)),
            }
        }
    }
}

#[inline(always)]
unsafe fn carry_real<T, const WAY: bool>(in_array: *mut u8, in_buffer: *mut u8) {
    let (from, to) = if WAY == GATHER { (in_array, in_buffer) } else { (in_buffer, in_array) };
    // SAFETY: the caller vouches for both.
    unsafe { to.cast::<T>().write_unaligned(from.cast::<T>().read_unaligned()) }
}

/// Carries a point of each of a vector's lines, which lie side by side from `at`. Its reals have `size` bytes.
#[inline(always)]
unsafe fn carry_abreast<V: Arithmetic, const WAY: bool>(
    at: *mut u8,
    seats: [*mut u8; 2],
    parts: usize,
    size: usize,
    streams: bool,
) {
    // SAFETY: the caller vouches for both sides, and streams only to an address that starts on a lane.
    unsafe {
        match (WAY, parts) {
            (GATHER, 1) => V::load(at).store(seats[0]),
            (GATHER, _) => {
                let second = at.wrapping_add(2 * LANE);
                let (a, b) = (V::load_lanes(at, second), V::load_lanes(at.add(LANE), second.wrapping_add(LANE)));
                let (a, b) = if size == 4 { a.zip::<4>(b) } else { (a, b) };
                let (re, im) = if size == 4 { a.zip::<4>(b) } else { a.zip::<8>(b) };
                re.store(seats[0]);
                im.store(seats[1]);
            }
            (SCATTER, 1) => put(V::load(seats[0]), at, streams),
            (SCATTER, _) => {
                let (re, im) = (V::load(seats[0]), V::load(seats[1]));
                let (a, b) = if size == 4 { re.zip::<4>(im) } else { re.zip::<8>(im) };
                let (a, b) = a.zip_lanes(b);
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
