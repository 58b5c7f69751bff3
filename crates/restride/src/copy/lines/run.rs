//! Runs the panels of a [`Lines`] plan.

use std::ops::Range;

use super::{CUT, Columns, LANES_PER_LINE, Lines, MAX_WIDTH};
use crate::copy::isa::{Isa, LANE, LINE, Vector};
use crate::copy::problem::{DST, SRC};
use crate::copy::tile::transposed;
use crate::nest::Offsets;

/// How many bands are known at once. A power of two, above the prefetch distance in tiles.
const RING: usize = 32;

/// Neighbouring panels of one sweep.
#[derive(Clone, Copy)]
struct Band<'a> {
    /// For each panel, where the first row of each lane starts.
    lanes: [[*const u8; LANES_PER_LINE]; MAX_WIDTH],
    panels: usize,
    /// The line of the first panel, for a column at offset zero.
    dst: *mut u8,
    columns: &'a Columns,
    strips: &'a [isize],
    /// The source of the sweep, if this band wraps round.
    wraps: Option<*const u8>,
}

impl Lines {
    /// Whether the plan can write to `dst`.
    pub fn suits(&self, dst: *mut u8) -> bool {
        dst.addr().is_multiple_of(LANE)
    }

    /// Moves the given panels, and fences.
    ///
    /// # Safety
    /// The source bytes of the planned nest are readable from `src`, which is at the nest's start. The destination bytes of
    /// the panels are writable from `dst`, which [suits](Self::suits) the plan.
    pub unsafe fn run<I: Isa>(&self, isa: I, src: *const u8, dst: *mut u8, panels: Range<usize>) {
        macro_rules! for_sizes {
            ($($size:literal)+) => {
                match self.item_size {
                    // SAFETY: the caller's promise.
                    $($size => isa.enable(#[inline(always)] move || unsafe { self.run_sized::<I, $size, { LANE / $size }>(isa, src, dst, panels) }),)+
                    _ => unreachable!("`new` takes only sizes that divide a lane"),
                }
            };
        }
        for_sizes!(1 2 4 8 16);
        isa.fence();
    }

    #[inline(always)]
    unsafe fn run_sized<'a, I: Isa, const SIZE: usize, const SIDE: usize>(&'a self, isa: I, src: *const u8, dst: *mut u8, panels: Range<usize>) {
        let mut bands = Bands::new(self, src, dst, panels);
        let empty = Band { lanes: [[src; LANES_PER_LINE]; MAX_WIDTH], panels: 0, dst, columns: &self.columns[0], strips: &[], wraps: None };
        let mut ring = [empty; RING];
        // Prefetching runs `distance` tiles ahead, where a tile is a line of each row of a band.
        let (mut done, mut ahead, mut ahead_byte) = (0, 0, 0);
        bands.fill(&mut ring[0]);
        let mut advance = always_inline(#[inline(always)] |ring: &mut [Band<'a>; RING], ahead: &mut usize, ahead_byte: &mut usize| {
            *ahead_byte += LINE;
            if *ahead_byte >= ring[*ahead % RING].columns.row_bytes {
                (*ahead, *ahead_byte) = (*ahead + 1, 0);
                let band = &mut ring[*ahead % RING];
                bands.fill(band);
                // Tiles ask for the line in which they end, so the first line of each row is still missing.
                if self.row_stride.unsigned_abs() > band.columns.row_bytes {
                    for lane in band.lanes[..band.panels].as_flattened() {
                        request::<SIDE>(isa, lane.wrapping_offset(band.columns.strips[0]), self.row_stride);
                    }
                }
            }
        });
        for _ in 0..self.distance {
            advance(&mut ring, &mut ahead, &mut ahead_byte);
        }
        while ring[done % RING].panels > 0 {
            let Band { columns, strips, .. } = ring[done % RING];
            let (tiles, per_tile) = (columns.row_bytes.div_ceil(LINE), LANES_PER_LINE * (SIDE + 1));
            for tile in 0..tiles {
                let (band, coming) = (&ring[done % RING], &ring[ahead % RING]);
                let end = if tile + 1 == tiles { strips.len() } else { strips.len().min((tile + 1) * per_tile) };
                let strips = &strips[end.min(tile * per_tile)..end];
                let coming_byte = coming.columns.strips[0] + ((ahead_byte + LINE).min(coming.columns.row_bytes) - 1) as isize;
                for panel in 0..band.panels.max(coming.panels) {
                    let strips = if panel < band.panels { strips } else { &[] };
                    let coming = &coming.lanes[panel.min(coming.panels.max(1) - 1)];
let seq = [0,1,2,3].map(|q| coming[0].wrapping_add((ahead_byte * 4 + q*LINE) * SIDE));
let coming = match self.linear { 0 => (coming, coming_byte, self.row_stride), 1 => (coming, (ahead_byte * SIDE + 63) as isize, LINE as isize), _ => (&seq, 63, LINE as isize) };
                    // SAFETY: the caller's promise; `Bands` gives lanes of the nest, and lines that start on a line.
                    unsafe { self.move_tile::<I, SIZE, SIDE>(isa, &band.lanes[panel], band.dst.wrapping_add(panel * LINE), strips, coming) };
                }
                advance(&mut ring, &mut ahead, &mut ahead_byte);
            }
            let band = &ring[done % RING];
            if let Some(sweep) = band.wraps {
                // SAFETY: as above.
                unsafe { self.move_loose::<I, SIZE, SIDE>(band, sweep, dst.addr().wrapping_neg() % LINE / LANE) };
            }
            done += 1;
        }
    }

    /// Moves some strips of a panel, and requests a line of each row of a coming one.
    #[inline(always)]
    unsafe fn move_tile<I: Isa, const SIZE: usize, const SIDE: usize>(&self, isa: I, lanes: &[*const u8; LANES_PER_LINE], dst: *mut u8, strips: &[isize], (coming, byte, step): (&[*const u8; LANES_PER_LINE], isize, isize)) {
        let (lanes, stride) = (*lanes, self.row_stride);
        let mut coming = coming.iter();
        for strip in strips.chunks_exact(SIDE + 1) {
            if let Some(lane) = coming.next() {
                request::<SIDE>(isa, lane.wrapping_offset(byte), step);
            }
            // SAFETY: a strip is `SIDE` columns of each row, and has one line of the panel for each column.
            unsafe {
                let mut squares = [[I::Wide::load_lanes(lanes[0].offset(strip[0]), lanes[0].offset(strip[0])); SIDE]; LANES_PER_LINE];
                let squares = &mut squares[..LINE / I::Wide::BYTES];
                for (square, lanes) in squares.iter_mut().zip(lanes.chunks_exact(I::Wide::LANES)) {
                    for (k, row) in square.iter_mut().enumerate() {
                        let at = strip[0] + k as isize * stride;
                        *row = I::Wide::load_lanes(lanes[0].offset(at), lanes[I::Wide::LANES - 1].offset(at));
                    }
                    *square = transposed::<I::Wide, SIZE, SIDE>(*square);
                }
                for (k, &column) in strip[1..].iter().enumerate() {
                    for (part, square) in squares.iter().enumerate() {
                        square[k].stream(dst.offset(column).add(part * I::Wide::BYTES));
                    }
                }
            }
        }
        for lane in coming {
            request::<SIDE>(isa, lane.wrapping_offset(byte), step);
        }
    }

    /// Moves the lanes at the ends of a sweep's runs that share their line with no other run of the sweep.
    #[inline(always)]
    unsafe fn move_loose<I: Isa, const SIZE: usize, const SIDE: usize>(&self, band: &Band<'_>, sweep: *const u8, skew: usize) {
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
                        transposed::<I::Narrow, SIZE, SIDE>(square)[column.index].stream(line.offset(column.dst).add(lane * LANE));
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn request<const SIDE: usize>(isa: impl Isa, first_row: *const u8, stride: isize) {
    for k in 0..SIDE {
        isa.prefetch(first_row.wrapping_offset(k as isize * stride));
    }
}

/// Lists the bands that hold a range of panels.
struct Bands<'a> {
    plan: &'a Lines,
    src: *const u8,
    dst: *mut u8,
    /// How many lanes of each run come before its first whole line.
    skew: usize,
    lanes: Offsets<'a, 3>,
    /// The next panel's number within its sweep.
    line: usize,
    left: usize,
}

impl<'a> Bands<'a> {
    fn new(plan: &'a Lines, src: *const u8, dst: *mut u8, panels: Range<usize>) -> Self {
        let skew = dst.addr().wrapping_neg() % LINE / LANE;
        let lanes = plan.lanes.offsets_in(panels.start * LANES_PER_LINE + skew..plan.lanes.len());
        Self { plan, src, dst, skew, lanes, line: panels.start % plan.lines_per_run, left: panels.len() }
    }

    /// Makes `band` the next one, in place, or one of no panels at the end.
    #[inline(always)]
    fn fill(&mut self, band: &mut Band<'a>) {
        let plan = self.plan;
        let whole_lines = plan.lines_per_run - usize::from(self.skew > 0);
        let wraps = self.line == whole_lines;
        band.panels = self.left.min(if wraps { 1 } else { plan.width.min(whole_lines - self.line) });
        for (index, lane) in band.lanes[..band.panels].as_flattened_mut().iter_mut().enumerate() {
            // Only lanes past the last sweep are missing, and those are replaced below.
            let Some(at) = self.lanes.next() else { break };
            *lane = self.src.wrapping_offset(at[SRC]);
            if index == 0 {
                band.dst = self.dst.wrapping_offset(at[DST]);
                band.columns = &plan.columns[usize::from(at[CUT] == plan.last_cut)];
            }
        }
        (band.strips, band.wraps) = (&band.columns.strips, None);
        if wraps {
            let sweep = band.lanes[0][0].wrapping_offset(-plan.end_lanes[1][self.skew]);
            for (lane, offset) in band.lanes[0][LANES_PER_LINE - self.skew..].iter_mut().zip(plan.end_lanes[0]) {
                *lane = sweep.wrapping_offset(offset + plan.successor);
            }
            (band.strips, band.wraps) = (&band.columns.wrapping_strips, Some(sweep));
        }
        self.left -= band.panels;
        self.line += band.panels;
        if self.line == plan.lines_per_run {
            self.line = 0;
        }
    }
}
fn always_inline<F>(f:F)->F{f}
