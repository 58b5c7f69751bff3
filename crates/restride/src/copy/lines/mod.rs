//! Large transposes streamed straight from registers, a whole cache line at a time.
//!
//! This skips the stage, and is the fastest route, but needs every column to start at the same place in a line.
//!
//! *Columns* are elements that are contiguous in the source. Each starts a *run* of the destination, which is cut into
//! lanes. A *panel* is the four lanes that make one line, across all columns: it reads a few long rows and writes one
//! line to each column. Where the destination is not aligned, the last panel of a *sweep* wraps round, and finishes each
//! run with the first lanes of the run that follows it.

mod run;

use super::isa::{LANE, LINE, banks};
use super::problem::{CopyNest, DST, SRC};
use super::tile::window_starts;
use crate::knob;
use crate::nest::{Loop, Nest};

const LANES_PER_LINE: usize = LINE / LANE;
/// The most panels that are moved side by side.
const MAX_WIDTH: usize = 8;

/// The operand, after `DST` and `SRC`, that gives the position along the loop that sweeps share.
const CUT: usize = 2;

/// A planned transpose.
pub(super) struct Lines {
    pub item_size: usize,
    /// From one row of a lane to the next, in the source.
    row_stride: isize,
    /// Where each lane of a run starts in the source. The whole nest repeats that for every sweep.
    lanes: Nest<3>,
    lines_per_run: usize,
    /// The offsets of the first and the last four lanes of a run.
    end_lanes: [[isize; LANES_PER_LINE]; 2],
    /// The usual columns, and those of a sweep whose position along the cut is `last_cut`.
    columns: [Columns; 2],
    last_cut: isize,
    /// From a column to the one whose run follows its own, in the source.
    successor: isize,
    /// How many panels are moved side by side.
    width: usize,
    distance: usize, linear: usize,
}

/// The columns of one sweep. A *strip* is a lane's worth of them: its source offset, then each one's destination offset.
struct Columns {
    row_bytes: usize,
    strips: Vec<isize>,
    /// The strips of the panel that wraps round.
    wrapping_strips: Vec<isize>,
    /// The columns whose first lanes no panel covers, and those whose last lanes none does.
    loose: [Vec<Loose>; 2],
}

/// One column of a strip.
struct Loose {
    strip_src: isize,
    index: usize,
    dst: isize,
}

impl Lines {
    /// `None` unless the copy suits this route. A sweep takes at most `max_columns`.
    pub fn new(copy: &CopyNest, max_columns: usize) -> Option<Self> {
        let (item_size, loops) = copy.pieces();
        let side = (LANE % item_size == 0).then(|| LANE / item_size)?;
        let rows = loops.first().filter(|rows| rows.strides[DST] == item_size as isize && rows.extent % side == 0)?;
        let (in_columns, cut_extent) = choose_columns(loops, item_size, max_columns)?;
        let in_run = run_length(loops, &in_columns, item_size);
        let run_bytes = loops[in_run - 1].strides[DST] as usize * loops[in_run - 1].extent;
        if loops[in_run..].iter().any(|each| each.strides[DST] % LINE as isize != 0) || run_bytes % LINE != 0 {
            return None;
        }

        let cut = in_columns[in_columns.len() - 1];
        let sweeps = loops[cut].extent.div_ceil(cut_extent);
        let follows = in_columns.iter().position(|&index| loops[index].strides[DST] == run_bytes as isize);
        let columns_with = |extent: usize| {
            let columns = in_columns.iter().map(|&index| if index == cut { Loop { extent, ..loops[index] } } else { loops[index] });
            Columns::new(columns.collect(), follows, item_size)
        };
        let columns = [columns_with(cut_extent)?, columns_with(loops[cut].extent - (sweeps - 1) * cut_extent)?];

        // Lines that are streamed one after another must not all fall into one bank of the cache.
        let strips = columns[0].strips.chunks(side + 1);
        let spread = banks(strips.flat_map(|strip| &strip[1..]).copied().take(16));
        let width = if spread >= knob("W1", 8) { 1 } else if spread >= knob("W2", 2) { knob("W", 2) } else { return None };
        let lines_per_sweep = columns[0].row_bytes / item_size * run_bytes / LINE;
        if columns[0].loose[0].len() * 32 > lines_per_sweep {
            return None;
        }

        let with_cut = |each: &Loop<2>| Loop { extent: each.extent, strides: [each.strides[DST], each.strides[SRC], 0] };
        let lane = Loop { extent: rows.extent / side, strides: [LANE as isize, rows.strides[SRC] * side as isize, 0] };
        let mut lanes = Nest::ordered(std::iter::once(lane).chain(loops[1..in_run].iter().map(with_cut)));
        let end_lanes = [0, lanes.len() - LANES_PER_LINE].map(|first| {
            let mut offsets = lanes.offsets_in(first..first + LANES_PER_LINE);
            [(); LANES_PER_LINE].map(|()| offsets.next().map_or(0, |at| at[SRC]))
        });
        let mut outer: Vec<Loop<3>> = (in_run..loops.len()).filter(|index| !in_columns.contains(index)).map(|index| with_cut(&loops[index])).collect();
        if sweeps > 1 {
            let [dst, src] = loops[cut].strides.map(|stride| stride * cut_extent as isize);
            outer.push(Loop { extent: sweeps, strides: [dst, src, 1] });
        }
        outer.sort_by_key(|each| each.strides[knob("OUTER", SRC)].unsigned_abs());
        lanes.loops.extend(outer);
        let row_bytes = columns[0].row_bytes; let linear = if rows.strides[SRC] == row_bytes as isize && row_bytes <= knob("LR", 2048) { knob("LIN", 2) } else { 0 };
        Some(Self {
            item_size,
            row_stride: rows.strides[SRC],
            lanes,
            lines_per_run: run_bytes / LINE,
            end_lanes,
            columns,
            last_cut: sweeps as isize - 1,
            successor: follows.map_or(0, |level| loops[in_columns[level]].strides[SRC]),
            width: width.min(MAX_WIDTH),
            distance: if linear > 0 { row_bytes.div_ceil(64) * knob("LB", 1) + knob("LX",0) } else {knob("LD", 4)}, linear,
        })
    }

    /// The number of panels.
    pub fn places(&self) -> usize {
        self.lanes.len() / LANES_PER_LINE
    }
    pub fn describe(&self) -> String { format!("row {} run {} w{}", self.columns[0].row_bytes, self.lines_per_run, self.width) }
}

/// The loops that make the columns, fastest first, and how much of the last a sweep takes.
fn choose_columns(loops: &[Loop<2>], item_size: usize, max_columns: usize) -> Option<(Vec<usize>, usize)> {
    let (mut chosen, mut count, mut last_extent) = (Vec::new(), 1, 0);
    while let Some(index) = (1..loops.len()).find(|&index| loops[index].strides[SRC].unsigned_abs() == count * item_size) {
        let (whole, room) = (loops[index].extent, max_columns / count);
        if room < 2 || (count > 1 && loops[index].strides[SRC].signum() != loops[chosen[0] as usize].strides[SRC].signum()) {
            break;
        }
        let extent = whole.div_ceil(whole.div_ceil(room)).next_multiple_of(if count == 1 { LINE / item_size } else { 1 }).min(whole);
        // A loop that would also lengthen the runs is left to them, unless they stay long without it.
        let shortens_runs = chosen.iter().all(|&other| index < other);
        let stride = loops[index].strides[DST] as usize;
        if count > 1 && shortens_runs && (stride * extent < knob("KEEP", 16384) || stride % LINE != 0) {
            break;
        }
        chosen.push(index);
        (count, last_extent) = (count * extent, extent);
        if extent < whole {
            break;
        }
    }
    (count * item_size >= LINE).then_some((chosen, last_extent))
}

/// How many loops are contiguous in the destination and come before any column.
fn run_length(loops: &[Loop<2>], in_columns: &[usize], item_size: usize) -> usize {
    let mut bytes = item_size as isize;
    let in_run = |(index, each): &(usize, &Loop<2>)| {
        let continues = each.strides[DST] == bytes && !in_columns.contains(index);
        bytes = bytes.saturating_mul(each.extent as isize);
        continues
    };
    loops.iter().enumerate().take_while(in_run).count()
}

impl Columns {
    /// `follows` is the one of `loops` along which each run follows the last. `None` if there is not a lane of columns.
    fn new(loops: Vec<Loop<2>>, follows: Option<usize>, item_size: usize) -> Option<Self> {
        let side = LANE / item_size;
        let with_position = |(level, each): (usize, &Loop<2>)| {
            Loop { extent: each.extent, strides: [each.strides[DST], each.strides[SRC], isize::from(Some(level) == follows)] }
        };
        let mut columns: Vec<[isize; 3]> = Nest::ordered(loops.iter().enumerate().map(with_position)).offsets().collect();
        columns.sort_by_key(|column| column[SRC]);
        if columns.len() < side {
            return None;
        }
        let strips_of = |columns: &[[isize; 3]]| -> Vec<isize> {
            let strip = |first: usize| std::iter::once(columns[first][SRC]).chain(columns[first..][..side].iter().map(|column| column[DST]));
            window_starts(columns.len(), side).flat_map(strip).collect()
        };

        let last_position = follows.map_or(0, |level| loops[level].extent as isize - 1);
        let step = follows.map_or(0, |level| loops[level].strides[SRC] / item_size as isize);
        let mut wrapping_strips = Vec::new();
        let mut covered = [vec![false; columns.len()], vec![false; columns.len()]];
        let mut first = 0usize;
        for stretch in columns.chunk_by(|a, b| (a[2] < last_position) == (b[2] < last_position)) {
            if stretch[0][2] < last_position && stretch.len() >= side {
                wrapping_strips.extend(strips_of(stretch));
                covered[0][first.wrapping_add_signed(step)..][..stretch.len()].fill(true);
                covered[1][first..][..stretch.len()].fill(true);
            }
            first += stretch.len();
        }
        let loose = covered.map(|covered| {
            let loose = (0..columns.len()).filter(|&index| !covered[index]).map(|index| {
                let strip = index.min(columns.len() - side);
                Loose { strip_src: columns[strip][SRC], index: index - strip, dst: columns[index][DST] }
            });
            loose.collect()
        });
        Some(Self { row_bytes: columns.len() * item_size, strips: strips_of(&columns), wrapping_strips, loose })
    }
}
