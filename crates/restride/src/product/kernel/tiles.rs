//! Matrix products, large and tiny: a tile of C stays in registers while the depth goes by.

use super::number::{Lanes, Number, repeated};
use super::outflow::{OUTFLOW_BYTES, Outflow};
use super::{A, B, Block, C, Sizes, Trio, closure, stepped};
use crate::isa::{Isa, LINE, Partial, Vector};

/// With two vectors of B and one of A, the tile's twelve fill AVX2's registers.
pub(super) const ROWS: usize = 6;
pub(super) const VECTORS: usize = 2;
/// So much of B stays in the second-level cache while the rows go by.
pub(in crate::product) const STRIP_BYTES: usize = 192 << 10;
/// A shorter sum is over before a prefetch of its tile could help.
const DEEP: usize = 24;
/// Small matrices are taken in groups of so many bytes, which stay in the first-level cache from one of their tiles to the next.
pub(in crate::product) const GROUP_BYTES: usize = OUTFLOW_BYTES;

/// A line of like tiles.
pub(super) struct Sweep {
    at: Trio,
    count: usize,
    step: [isize; 3],
    /// The bytes of a row's last vector that are read from B, and those that C has.
    edge: [usize; 2],
    ahead: Ahead,
    next_group: NextGroup,
}

/// What is prefetched: an address for each step along the depth.
#[derive(Clone, Copy)]
struct Ahead {
    from: *const u8,
    per_step: isize,
    per_tile: isize,
}

/// What is prefetched of the next group of small matrices: in each operand, so many addresses for each tile.
#[derive(Clone, Copy)]
struct NextGroup {
    from: Trio,
    step: [isize; 3],
    per_tile: usize,
}

type Sweeper<I> = unsafe fn(I, &Block, &Sweep);

pub(super) struct Table<I> {
    whole: Sweeper<I>,
    /// By the rows and the vectors in a tile. The last vector may be short.
    ragged: [[Sweeper<I>; VECTORS]; ROWS],
}

pub(super) const fn table<I: Isa<Wide: Lanes>, T: Number>() -> Table<I> {
    macro_rules! with_rows {
        ($($rows:literal)+) => { [$([sweep::<I, T, $rows, 1, false> as Sweeper<I>, sweep::<I, T, $rows, 2, false>]),+] };
    }
    match T::PARTS {
        1 => Table { whole: sweep::<I, T, 6, 2, true>, ragged: with_rows!(1 2 3 4 5 6) },
        _ => Table { whole: sweep::<I, T, 3, 2, true>, ragged: with_rows!(1 2 3 3 3 3) },
    }
}

/// # Safety
/// As for [`Kernels::run`](super::Kernels::run). The table is for these sizes.
pub(super) unsafe fn run<I: Isa>(isa: I, sizes: Sizes, table: &Table<I>, block: &Block) {
    let Block { columns, rows, repeats, depth, .. } = *block;
    let (width, height) = (sizes.tile_columns(), sizes.tile_rows());
    let tile_bytes = (width * sizes.item) as isize;
    let across = [tile_bytes, 0, block.panel.unwrap_or(tile_bytes)];
    let (panels, vector_bytes) = (columns.extent.div_ceil(width), sizes.vector * sizes.item);
    let last_bytes = (columns.extent - (panels - 1) * width) * sizes.item;
    let last_vectors = last_bytes.div_ceil(vector_bytes);
    let kept = last_bytes - (last_vectors - 1) * vector_bytes;
    let elements = [rows.extent * columns.extent, rows.extent * depth.extent, depth.extent * columns.extent];
    let group = GROUP_BYTES / sizes.item / elements.iter().sum::<usize>();
    let is_grouped = group > 1 && repeats.extent > 1;
    let dense = [columns.extent, elements[C]].map(|count| (count * sizes.item) as isize);
    let flows_out = is_grouped
        && block.streams
        && !block.adds
        && block.below_diagonal.is_none()
        && [rows.strides[C], repeats.strides[C]] == dense;
    // If a matrix is one tile, rows are stored in order, and each may spill into the next.
    let spills = flows_out && panels == 1 && rows.extent <= height;
    let last_edge = [block.panel.is_some(), spills].map(|is_whole| if is_whole { vector_bytes } else { kept });
    let whole_panels = columns.extent / width;
    let sweep = |tile_rows: usize, is_ragged: bool, at, count, step, ahead, next_group| {
        let (sweeper, edge) = match is_ragged {
            true => (table.ragged[tile_rows - 1][last_vectors - 1], last_edge),
            false if tile_rows == height => (table.whole, [vector_bytes; 2]),
            false => (table.ragged[tile_rows - 1][VECTORS - 1], [vector_bytes; 2]),
        };
        // SAFETY: the caller's promise; the loops below name each tile of the block once.
        unsafe { sweeper(isa, block, &Sweep { at, count, step, edge, ahead, next_group }) }
    };
    // The rows that come next, spread over the tiles of a sweep.
    let next_rows = |at: Trio, tiles: usize| {
        let from = stepped(at, rows.strides, height)[A].cast_const();
        match rows.strides[A].unsigned_abs() <= depth.extent * sizes.item + 2 * LINE {
            true => {
                let per_step = (height * sizes.item).div_ceil(tiles) as isize;
                Ahead { from, per_step, per_tile: per_step * depth.extent as isize }
            }
            false => Ahead { from, per_step: depth.strides[A], per_tile: rows.strides[A] },
        }
    };
    let idle = Ahead { from: block.at[B], per_step: 0, per_tile: 0 };

    // One or two rows alone would wait for their own sums, so the last two tiles share what is left.
    let left_over = rows.extent % height;
    let shared = if (1..height.div_ceil(2) + 1).contains(&left_over) && rows.extent > height {
        height + left_over
    } else {
        left_over
    };
    let tall_tiles = (rows.extent - shared) / height;
    let short = if shared > height { [shared.div_ceil(2), shared / 2] } else { [shared, 0] };
    let heights = |tall: usize| std::iter::repeat_n(height, tall).chain(short).take_while(|&tile_rows| tile_rows > 0);

    if is_grouped {
        let tiles = heights(tall_tiles).count() * panels;
        let per_tile = (elements[C].max(elements[A]).max(elements[B]) * sizes.item).div_ceil(tiles * LINE);
        let mut step = repeats.strides.map(|stride| stride / (tiles * per_tile) as isize);
        step[C] = if flows_out { 0 } else { step[C] };
        let mut outflow = Outflow::new(isa, block.at[C]);
        for first in (0..repeats.extent).step_by(group) {
            let (mut at, count) = (stepped(block.at, repeats.strides, first), group.min(repeats.extent - first));
            let mut from = stepped(at, repeats.strides, count);
            if flows_out {
                (at[C], from[C]) = (outflow.room(), outflow.room());
            }
            for tile_rows in heights(tall_tiles) {
                for panel in 0..panels {
                    let next_group = NextGroup { from, step, per_tile };
                    sweep(
                        tile_rows,
                        panel >= whole_panels,
                        stepped(at, across, panel),
                        count,
                        repeats.strides,
                        idle,
                        next_group,
                    );
                    from = stepped(from, step, count * per_tile);
                }
                at = stepped(at, rows.strides, tile_rows);
            }
            if flows_out {
                // SAFETY: the tiles have filled the room with the group's part of C.
                unsafe { outflow.pass_on(count * elements[C] * sizes.item) };
            }
        }
        return outflow.finish();
    }

    let sweep = |tile_rows, is_ragged, at, count, step, ahead| {
        sweep(tile_rows, is_ragged, at, count, step, ahead, NextGroup { from: at, step, per_tile: 0 });
    };
    let strips = (panels * width * depth.extent * sizes.item).div_ceil(STRIP_BYTES);
    let strip_panels = panels.div_ceil(strips);
    for repeat in 0..repeats.extent {
        let mut first_panel = 0;
        while first_panel < panels {
            let end_panel = panels.min(first_panel + strip_panels);
            let mut at = stepped(stepped(block.at, repeats.strides, repeat), across, first_panel);
            let (mut tall, mut end_row) = (tall_tiles, 0);
            if panels == 1 && tall > 0 {
                let down = rows.strides.map(|stride| stride.wrapping_mul(height as isize));
                sweep(height, whole_panels == 0, at, tall, down, Ahead { per_tile: down[A], ..next_rows(at, 1) });
                (at, end_row, tall) = (stepped(at, down, tall), tall * height, 0);
            }
            for tile_rows in heights(tall) {
                end_row += tile_rows;
                let wanted = |below: isize| (end_row.saturating_add_signed(below)).div_ceil(width);
                let end_panel = block.below_diagonal.map_or(end_panel, wanted).clamp(first_panel, end_panel);
                let whole = end_panel.min(whole_panels) - first_panel;
                if whole > 0 {
                    let ahead = if depth.extent >= DEEP { next_rows(at, whole) } else { idle };
                    sweep(tile_rows, false, at, whole, across, ahead);
                }
                if first_panel + whole < end_panel {
                    sweep(tile_rows, true, stepped(at, across, whole), 1, across, idle);
                }
                at = stepped(at, rows.strides, tile_rows);
            }
            first_panel = end_panel;
        }
    }
}

/// # Safety
/// The tiles lie in the block, for which [`Kernels::run`](super::Kernels::run)'s promise holds.
unsafe fn sweep<I: Isa<Wide: Lanes>, T: Number, const HEIGHT: usize, const WIDTH: usize, const WHOLE: bool>(
    isa: I,
    block: &Block,
    sweep: &Sweep,
) {
    isa.enable(
        #[inline(always)]
        move || {
            let (down, depth, adds, bytes) = (block.rows.strides, block.depth, block.adds, I::Wide::BYTES);
            let Sweep { mut at, count, step, edge: [read, kept], mut ahead, mut next_group } = *sweep;
            for _ in 0..count {
                for _ in 0..next_group.per_tile {
                    for operand in [C, A, B] {
                        isa.prefetch_far(next_group.from[operand]);
                    }
                    next_group.from = stepped(next_group.from, next_group.step, 1);
                }
                let [c, mut a, mut b] = at;
                // SAFETY: the caller's promise; `edge` keeps the last vector within the columns, or within B's panel.
                unsafe {
                    if WHOLE && depth.extent >= DEEP {
                        for row in 0..HEIGHT as isize {
                            isa.prefetch(c.offset(row * down[C]).add(WIDTH * bytes - 1));
                        }
                    }
                    let zero = repeated::<I::Wide, u8>(0);
                    let mut sums = [[[zero; 2]; WIDTH]; HEIGHT];
                    let mut coming = ahead.from;
                    let mut advance = closure(
                        #[inline(always)]
                        || {
                            let mut others = [zero; WIDTH];
                            for vector in 0..WIDTH {
                                others[vector] = match WHOLE || vector + 1 < WIDTH {
                                    true => Vector::load(b.add(vector * bytes)),
                                    false => Partial::load_first::<T>(b.add(vector * bytes), read),
                                };
                            }
                            for row in 0..HEIGHT {
                                for part in 0..T::PARTS {
                                    let share = T::spread(a.offset(row as isize * down[A]), part);
                                    for vector in 0..WIDTH {
                                        let sum = &mut sums[row][vector][part];
                                        *sum = T::step(*sum, share, others[vector], part);
                                    }
                                }
                            }
                            (a, b) = (a.wrapping_offset(depth.strides[A]), b.wrapping_offset(depth.strides[B]));
                        },
                    );
                    let mut left = depth.extent;
                    while WHOLE && left >= 2 {
                        isa.prefetch_far(coming);
                        coming = coming.wrapping_offset(2 * ahead.per_step);
                        advance();
                        advance();
                        left -= 2;
                    }
                    for _ in 0..left {
                        advance();
                    }
                    for row in 0..HEIGHT {
                        for vector in 0..WIDTH {
                            let (to, sum) = (
                                c.offset(row as isize * down[C]).add(vector * bytes),
                                T::join(sums[row][vector], false),
                            );
                            match (WHOLE || vector + 1 < WIDTH, adds) {
                                (true, false) => sum.store(to),
                                (true, true) => T::add(Vector::load(to), sum).store(to),
                                (false, false) => sum.store_first::<T>(to, kept),
                                (false, true) => {
                                    T::add(Partial::load_first::<T>(to, kept), sum).store_first::<T>(to, kept)
                                }
                            }
                        }
                    }
                }
                at = stepped(at, step, 1);
                ahead.from = ahead.from.wrapping_offset(ahead.per_tile);
            }
        },
    );
}
