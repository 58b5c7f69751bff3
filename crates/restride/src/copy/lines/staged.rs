//! Moves the panels of a band together, for columns whose lines would crowd the banks of the cache.
//!
//! A strip of every panel goes to a small stage, and is streamed out column by column while the next strip is staged.

use super::bands::Bands;
use super::run::request;
use super::{LANES_PER_LINE, Lines, MAX_WIDTH};
use crate::copy::segment::stream_while;
use crate::copy::tile::transposed_lanes;
use crate::isa::{Isa, LINE, Line, Vector};

/// Room for two strips of a band.
pub(super) type Room<const SIDE: usize> = [[[Line; MAX_WIDTH]; SIDE]; 2];

/// The two halves of a [`Room`], and the strip that waits in one of them.
pub(super) struct Stage<'a> {
    filling: *mut u8,
    filled: *mut u8,
    dst: *mut u8,
    strip: &'a [isize],
    panels: usize,
}

impl<'a> Stage<'a> {
    /// `strip` may be any, since nothing waits yet.
    pub fn new<const SIDE: usize>([filling, filled]: &'a mut Room<SIDE>, strip: &'a [isize]) -> Self {
        Self {
            filling: filling.as_mut_ptr().cast(),
            filled: filled.as_mut_ptr().cast(),
            dst: std::ptr::null_mut(),
            strip,
            panels: 0,
        }
    }

    /// Streams the lines of one of the waiting strip's columns.
    ///
    /// # Safety
    /// The CPU has `V`, those lines are writable, and a fence follows.
    #[inline(always)]
    pub unsafe fn write_column<V: Vector>(&self, column: usize) {
        // SAFETY: the caller's promise; the column is one of the strip's, and has a row of the room.
        unsafe {
            let mut from = self.filled.add(column * MAX_WIDTH * LINE).cast_const();
            let (mut to, mut left) =
                (self.dst.wrapping_offset(*self.strip.get_unchecked(1 + column)), self.panels * LINE);
            stream_while::<V, { MAX_WIDTH * LINE }>(&mut from, &mut to, &mut left);
            stream_while::<V, LINE>(&mut from, &mut to, &mut left);
        }
    }
}

impl Lines {
    /// Stages some strips of the current band, with a tile's prefetches spread between.
    ///
    /// # Safety
    /// As for [`Self::run`]. The stage's room is for strips of `SIDE` columns.
    #[inline(always)]
    pub(super) unsafe fn stage_strips<'a, I: Isa, const SIZE: usize, const SIDE: usize>(
        &self,
        isa: I,
        bands: &Bands<'_>,
        strips: &'a [isize],
        stage: &mut Stage<'a>,
    ) {
        let (band, coming) = (bands.current(), bands.coming());
        let mut strips = strips.chunks_exact(SIDE + 1);
        for turn in 0..strips.len().max(LANES_PER_LINE) {
            let wanted = self.wanted::<SIDE>(bands, turn % LANES_PER_LINE);
            let mut panel = 0;
            if let Some(strip) = strips.next() {
                for column in 0..SIDE {
                    while panel < (column + 1) * band.panels / SIDE {
                        // SAFETY: a band has at most `MAX_WIDTH` panels, and the room a line for each in each column.
                        unsafe {
                            request::<SIDE>(isa, wanted.start_in(coming.lanes.get_unchecked(panel)), wanted.step);
                            for (part, lanes) in
                                band.lanes.get_unchecked(panel).chunks_exact(I::Wide::LANES).enumerate()
                            {
                                for (row, vector) in
                                    transposed_lanes::<I::Wide, SIZE, SIDE>(lanes, strip[0], self.row_stride)
                                        .iter()
                                        .enumerate()
                                {
                                    vector.store(
                                        stage.filling.add((row * MAX_WIDTH + panel) * LINE + part * I::Wide::BYTES),
                                    );
                                }
                            }
                        }
                        panel += 1;
                    }
                    // SAFETY: the caller's promise.
                    unsafe { stage.write_column::<I::Wide>(column) };
                }
                (stage.filled, stage.filling) = (stage.filling, stage.filled);
                (stage.dst, stage.strip, stage.panels) = (band.dst, strip, band.panels);
            }
            for lanes in coming.lanes.iter().take(coming.panels).skip(panel) {
                request::<SIDE>(isa, wanted.start_in(lanes), wanted.step);
            }
        }
    }
}
