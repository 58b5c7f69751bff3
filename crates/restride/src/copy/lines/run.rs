//! Runs the panels of a [`Lines`] plan.

use std::ops::Range;

use super::bands::{Band, Bands};
use super::{LANES_PER_LINE, Lines, MAX_WIDTH};
use crate::copy::isa::{Isa, LANE, LINE, Vector};
use crate::copy::method::Operands;
use crate::copy::tile::transposed;

/// Lines to prefetch: for each lane of a panel, as many as it has rows.
struct Wanted {
    starts: [*const u8; LANES_PER_LINE],
    step: isize,
}

impl Lines {
    /// Moves the given panels, and fences.
    ///
    /// # Safety
    /// The source bytes of the planned nest are readable. The destination starts on a lane, and the bytes of the panels
    /// are writable.
    pub unsafe fn run<I: Isa>(&self, isa: I, operands: Operands, panels: Range<usize>) {
        let bands = &mut Bands::new(self, operands, panels);
        macro_rules! for_sizes {
            ($($size:literal)+) => {
                match self.item_size {
                    // SAFETY: the caller's promise.
                    $($size => isa.enable(#[inline(always)] move || unsafe { self.run_sized::<I, $size, { LANE / $size }>(isa, bands) }),)+
                    _ => unreachable!("`new` takes only sizes that divide a lane"),
                }
            };
        }
        for_sizes!(1 2 4 8 16);
        isa.fence();
    }

    /// `SIDE` elements of `SIZE` bytes fill a lane.
    #[inline(always)]
    unsafe fn run_sized<I: Isa, const SIZE: usize, const SIDE: usize>(&self, isa: I, bands: &mut Bands<'_>) {
        for _ in 0..self.lookahead {
            self.look_further::<SIDE>(isa, bands);
        }
        while bands.current().panels > 0 {
            let Band { columns, strips, .. } = *bands.current();
            let (tiles, per_tile) = (columns.row_bytes.div_ceil(LINE), LANES_PER_LINE * (SIDE + 1));
            for tile in 0..tiles {
                let band = bands.current();
                let end = if tile + 1 == tiles { strips.len() } else { strips.len().min((tile + 1) * per_tile) };
                let strips = &strips[end.min(tile * per_tile)..end];
                // SAFETY: the caller's promise; `Bands` gives lanes of the nest, and lines that are aligned.
                unsafe {
                    if band.panels == MAX_WIDTH {
                        self.move_strips::<I, SIZE, SIDE, MAX_WIDTH>(isa, bands, strips);
                    } else {
                        self.move_strips::<I, SIZE, SIDE, 1>(isa, bands, strips);
                    }
                }
                self.look_further::<SIDE>(isa, bands);
            }
            if let Some(sweep) = bands.current().wraps {
                // SAFETY: as above.
                unsafe { self.move_loose::<I, SIZE, SIDE>(bands.current(), sweep, bands.skew) };
            }
            bands.finish_current();
        }
    }

    #[inline(always)]
    fn look_further<const SIDE: usize>(&self, isa: impl Isa, bands: &mut Bands<'_>) {
        // A tile asks for the lines in which it ends, which leaves out the first of each row.
        if bands.look_further() && self.row_stride.unsigned_abs() > bands.coming().columns.row_bytes {
            let band = bands.coming();
            for lane in band.lanes[..band.panels].as_flattened() {
                request::<SIDE>(isa, lane.wrapping_offset(band.columns.strips[0]), self.row_stride);
            }
        }
    }

    /// A tile's share of a panel of the coming band.
    #[inline(always)]
    fn wanted<const SIDE: usize>(&self, bands: &Bands<'_>, panel: usize) -> Wanted {
        let Band { lanes, panels, columns, .. } = bands.coming();
        let lanes = lanes[panel.min(panels.saturating_sub(1))].map(|lane| lane.wrapping_offset(columns.strips[0]));
        if self.packed_rows {
            let first = lanes[0].wrapping_add(bands.coming_byte * LANES_PER_LINE * SIDE + LINE - 1);
            Wanted { starts: std::array::from_fn(|lane| first.wrapping_add(lane * SIDE * LINE)), step: LINE as isize }
        } else {
            let tile_end = columns.row_bytes.min(bands.coming_byte + LINE) - 1;
            Wanted { starts: lanes.map(|lane| lane.wrapping_add(tile_end)), step: self.row_stride }
        }
    }

    /// Moves some strips of the current band, whose `WIDTH` panels take turns, with a tile's prefetches spread between.
    #[inline(always)]
    unsafe fn move_strips<I: Isa, const SIZE: usize, const SIDE: usize, const WIDTH: usize>(
        &self,
        isa: I,
        bands: &Bands<'_>,
        strips: &[isize],
    ) {
        let (band, stride) = (bands.current(), self.row_stride);
        let (lanes, dst): ([_; WIDTH], _) = (std::array::from_fn(|panel| band.lanes[panel]), band.dst);
        let wanted: [Wanted; WIDTH] = std::array::from_fn(|panel| self.wanted::<SIDE>(bands, panel));
        let mut requested = 0;
        for strip in strips.chunks_exact(SIDE + 1) {
            for panel in 0..WIDTH {
                if let Some(&start) = wanted[panel].starts.get(requested) {
                    request::<SIDE>(isa, start, wanted[panel].step);
                }
                // SAFETY: a strip is `SIDE` columns of each row, and has one line of each panel for each column.
                unsafe {
                    move_strip::<I::Wide, SIZE, SIDE>(&lanes[panel], stride, strip, dst.wrapping_add(panel * LINE))
                };
            }
            requested += 1;
        }
        if requested < LANES_PER_LINE || bands.coming().panels > WIDTH {
            for panel in 0..bands.coming().panels {
                let Wanted { starts, step } = self.wanted::<SIDE>(bands, panel);
                for &start in starts.iter().skip(if panel < WIDTH { requested } else { 0 }) {
                    request::<SIDE>(isa, start, step);
                }
            }
        }
    }

    /// Moves the lanes at the ends of a sweep's runs that share their line with no other run of the sweep.
    #[inline(always)]
    unsafe fn move_loose<I: Isa, const SIZE: usize, const SIDE: usize>(
        &self,
        band: &Band<'_>,
        sweep: *const u8,
        skew: usize,
    ) {
        let run_bytes = self.lines_per_run * LINE;
        let last_line = band.dst.wrapping_sub(skew * LANE);
        let ends = [(0..skew, last_line.wrapping_sub(run_bytes - LINE)), (skew..LANES_PER_LINE, last_line)];
        for (end, (lanes, line)) in ends.into_iter().enumerate() {
            for column in &band.columns.loose[end] {
                for lane in lanes.clone() {
                    // SAFETY: the strip is `SIDE` columns of the sweep, and the lane is part of its column's run.
                    unsafe {
                        let from = sweep.offset(self.end_lanes[end][lane] + column.strip_src);
                        let mut square = [I::Narrow::load(from); SIDE];
                        for (k, row) in square.iter_mut().enumerate() {
                            *row = I::Narrow::load(from.offset(k as isize * self.row_stride));
                        }
                        transposed::<I::Narrow, SIZE, SIDE>(square)[column.index]
                            .stream(line.offset(column.dst).add(lane * LANE));
                    }
                }
            }
        }
    }
}

/// Streams one line to each column of a strip. The rows of each lane lie `stride` apart.
#[inline(always)]
unsafe fn move_strip<V: Vector, const SIZE: usize, const SIDE: usize>(
    lanes: &[*const u8; LANES_PER_LINE],
    stride: isize,
    strip: &[isize],
    dst: *mut u8,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let mut squares = [[V::load_lanes(lanes[0].offset(strip[0]), lanes[0].offset(strip[0])); SIDE]; LANES_PER_LINE];
        let squares = &mut squares[..LINE / V::BYTES];
        for (square, lanes) in squares.iter_mut().zip(lanes.chunks_exact(V::LANES)) {
            for (k, row) in square.iter_mut().enumerate() {
                let at = strip[0] + k as isize * stride;
                *row = V::load_lanes(lanes[0].offset(at), lanes[V::LANES - 1].offset(at));
            }
            *square = transposed::<V, SIZE, SIDE>(*square);
        }
        for (k, &column) in strip[1..].iter().enumerate() {
            V::stream_line(
                dst.wrapping_offset(column),
                #[inline(always)]
                |part| squares[part][k],
            );
        }
    }
}

#[inline(always)]
fn request<const SIDE: usize>(isa: impl Isa, first_row: *const u8, stride: isize) {
    for k in 0..SIDE {
        isa.prefetch(first_row.wrapping_offset(k as isize * stride));
    }
}
