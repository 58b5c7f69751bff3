//! Memory that is requested a little at a time between butterflies, so that it arrives while the processor computes.

use crate::isa::{Isa, LINE};

/// The bytes that are requested at once.
const PIECE: usize = 4 * LINE;

/// Pieces of memory that will soon be needed. Any address is allowed.
#[derive(Default)]
pub(super) struct Wishes(Vec<*const u8>);

impl Wishes {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// `count` rows of `bytes`, which lie `stride` apart.
    #[inline]
    pub fn add(&mut self, first: *const u8, bytes: usize, count: usize, stride: isize) {
        let (first, pieces) = (first.wrapping_add((LINE - 1).min(bytes / 2)), bytes.div_ceil(PIECE));
        let start = self.0.len();
        self.0.resize(start + count * pieces, first);
        for (row, places) in self.0[start..].chunks_exact_mut(pieces.max(1)).enumerate() {
            let row = first.wrapping_offset(row as isize * stride);
            places.iter_mut().enumerate().for_each(|(piece, place)| *place = row.wrapping_add(piece * PIECE));
        }
    }

    /// One of `count` equal shares.
    pub fn share(&self, index: usize, count: usize) -> Ahead<'_> {
        Ahead {
            pieces: &self.0[index * self.0.len() / count..(index + 1) * self.0.len() / count],
            owed: 0,
            due: 0,
            turns: 0,
        }
    }
}

/// Deals pieces out evenly.
#[derive(Clone, Copy, Default)]
pub(super) struct Ahead<'a> {
    pieces: &'a [*const u8],
    /// Each turn owes what is due, and each piece pays the number of turns.
    owed: isize,
    due: isize,
    turns: isize,
}

impl Ahead<'_> {
    /// Readies it for its turns.
    pub fn over(self, turns: usize) -> Self {
        Self { due: self.pieces.len() as isize, turns: turns.max(1) as isize, ..self }
    }

    #[inline(always)]
    pub fn take_turn(&mut self, isa: impl Isa) {
        self.owed += self.due;
        while self.owed > 0 {
            self.owed -= self.turns;
            if let Some(piece) = self.pieces.split_off_first() {
                (0..PIECE).step_by(LINE).for_each(|at| isa.prefetch_far(piece.wrapping_add(at)));
            }
        }
    }
}
