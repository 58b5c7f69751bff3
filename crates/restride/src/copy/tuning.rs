//! The rules of thumb that decide how a copy is carried out. They affect speed alone.
//!
//! The figures were measured on AMD Zen 3; `docs/architecture.md` gives the findings behind them.

use super::blocks::{Aims, block_extents};
use super::problem::{CopyNest, DST, SRC};
use super::regions::Cold;
use super::tile::{GENERAL_STRIDES, Pace};
use crate::isa::{AnyIsa, LANE, LINE, WAYS, most_in_a_set};
use crate::nest::Nest;

/// A larger destination would not stay in the cache, so it is streamed past it.
pub(super) const CACHED_BYTES: usize = 6 << 20;

/// A line of each source row, and runs long enough to stream at full speed whatever the strides.
const USUAL: Aims =
    Aims { src_run: LINE, dst_run: 512, block: 8 << 10, slice: usize::MAX, swept: 4096, open_runs: 512 };

/// A block of no more rows than this can read several lines of each, and still be small.
const FEW_ROWS: usize = 160;

/// For cached arrays whose source rows spread over the cache.
const ROOMY: Aims = Aims { dst_run: 2048, block: 64 << 10, ..USUAL };

/// How blocks reach the destination.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// Kernels write to it.
    Direct,
    /// Through the stage, with plain stores.
    Staged,
    /// Through the stage, in whole lines that bypass the cache.
    Streamed,
}

/// The choices that a plan follows. Every combination is correct; tests force those that would not be picked.
#[derive(Clone, Copy)]
pub(super) struct Tuning {
    pub isa: AnyIsa,
    pub route: Route,
    /// How many blocks ahead to prefetch, if at all.
    pub prefetch: Option<usize>,
    /// The kernels' pace when they have no errands.
    pub pace: Pace,
    pub aims: Aims,
    /// The strategies before this one in the table are passed over.
    pub first_strategy: usize,
    /// Whether to stream without a stage where alignment allows.
    pub shortcuts: bool,
    /// The most columns in a sweep of the line transpose.
    pub line_columns: usize,
    /// The most of each row in a sweep of the skewed transpose. Two panels read it, and the second must find it in the cache.
    pub skewed_bytes: usize,
}

impl Tuning {
    fn plain() -> Self {
        Self {
            isa: AnyIsa::best(),
            route: Route::Direct,
            prefetch: None,
            pace: Pace::ByRows,
            aims: USUAL,
            first_strategy: 0,
            shortcuts: false,
            line_columns: 2048,
            skewed_bytes: 12 << 10,
        }
    }

    pub fn for_copy(copy: &CopyNest) -> Self {
        if copy.len() <= CACHED_BYTES { Self::for_cached(copy) } else { Self::for_large(copy) }
    }

    /// For a copy that is a part of a larger job, with at least one side cold.
    pub fn for_part(copy: &CopyNest, cold: Cold) -> Self {
        match cold.dst {
            true => Self::for_large(copy),
            false if copy.pieces().0 >= LINE => {
                Self { route: Route::Direct, shortcuts: false, ..Self::for_large(copy) }
            }
            false => Self::for_copy(copy),
        }
    }

    fn for_cached(copy: &CopyNest) -> Self {
        let (piece, mut tuning) = (copy.pieces().0, Self::plain());
        // Columns that share a set would evict each other's half-written lines.
        if crowding(copy, DST, LINE / piece, 0) > WAYS {
            tuning.route = Route::Staged;
        } else if piece >= LINE || (piece >= 4 && crowding(copy, SRC, ROOMY.dst_run / piece, 0) <= WAYS) {
            (tuning.pace, tuning.aims) = (Pace::ByColumns, ROOMY);
            // An element that fills a lane gains nothing from vectors.
            tuning.first_strategy = if piece == LANE { GENERAL_STRIDES } else { 0 };
        }
        tuning
    }

    fn for_large(copy: &CopyNest) -> Self {
        let (piece, mut tuning) = (copy.pieces().0, Self { prefetch: Some(3), ..Self::plain() });
        if copy.dense_in(DST).1 >= 4 * LINE {
            (tuning.route, tuning.shortcuts) = (Route::Streamed, true);
        }
        let rows_in_a_set = |level: usize| crowding(copy, SRC, USUAL.dst_run / piece, level);
        let block = Nest::reduced(copy.boxed(&block_extents(copy, USUAL)));
        let rows = block.len() / block.dense_in(SRC).1;
        if rows <= 4 {
            // The source is read almost in order. Larger blocks let several of its pages be fetched at once.
            (tuning.aims.block, tuning.aims.slice, tuning.prefetch) = (32 << 10, 4 << 10, Some(1));
        } else if piece == 1 && crowding(copy, SRC, 2 * LANE, 0) > WAYS {
            // The gathered transpose comes back to no line, so it can read further along.
            (tuning.aims, tuning.prefetch) = (Aims { src_run: 256, dst_run: 256, ..USUAL }, Some(1));
        } else if rows_in_a_set(1) > 8 * WAYS || (piece == 4 && rows_in_a_set(0) > 2 * WAYS) {
            // So few rows stay cached from one block to the next that it is better to read a long way along each.
            tuning.aims = Aims { src_run: (128 * piece).min(512), open_runs: 2 * USUAL.open_runs, ..USUAL };
            tuning.prefetch = Some(1);
        } else if rows <= FEW_ROWS {
            let src_run = if 2 * rows <= FEW_ROWS { 512 } else { 256 };
            (tuning.aims, tuning.prefetch) = (Aims { src_run, open_runs: 2 * USUAL.open_runs, ..USUAL }, Some(1));
        }
        tuning
    }

    /// The variant for streaming contiguous runs without a stage. Nothing joins the ends of its runs, so they are long.
    pub fn for_runs(mut self) -> Self {
        (self.aims.src_run, self.aims.dst_run) = (8 * self.aims.src_run.min(LINE), 4 * self.aims.dst_run);
        Self { route: Route::Direct, prefetch: Some(1), ..self }
    }

    /// For a tile that is read from memory into a buffer in the cache, a few whole rows at a time.
    pub fn for_fetching() -> Self {
        Self { prefetch: Some(1), aims: Aims { src_run: 2048, dst_run: LINE, ..USUAL }, ..Self::plain() }
    }

    /// For a nest that counts elements, of `sizes` on the two sides. The aims count elements too.
    pub fn for_relay(elements: &CopyNest, sizes: [usize; 2], src_is_separate: bool) -> Self {
        let (size, largest) = (sizes[SRC], sizes[SRC].max(sizes[DST]));
        let mut tuning = Self::plain();
        if elements.len().saturating_mul(largest) > CACHED_BYTES {
            // Several passes share the errands, so blocks are larger than a single kernel's and read further along.
            let aims = Aims { src_run: 1024, dst_run: 256, block: 16 << 10, open_runs: 1024, ..USUAL };
            let route = if elements.dense_in(DST).1 * sizes[DST] >= 4 * LINE { Route::Streamed } else { Route::Direct };
            tuning = Self { route, prefetch: Some(1), aims, ..tuning };
        }
        let aims = &mut tuning.aims;
        // Each buffer takes a pass of its own, which must be worth starting.
        aims.src_run = aims.src_run.max(if src_is_separate { 512 } else { 0 }) / size;
        (aims.dst_run, aims.block, aims.swept) = (aims.dst_run / sizes[DST], aims.block / largest, aims.swept / size);
        tuning
    }

    /// How many blocks ahead to prefetch, if prefetching and streaming are to overlap with the kernels.
    pub fn overlap(&self) -> Option<usize> {
        match self.route {
            Route::Direct => self.prefetch,
            Route::Staged => None,
            Route::Streamed => self.prefetch.or(Some(0)),
        }
    }

    /// The kernels' pace, errands or not.
    pub fn paced(&self) -> Pace {
        if self.overlap().is_some() { Pace::ShortSteps } else { self.pace }
    }
}

/// Of the first `count` pieces in the other side's order, the most that take different lines of one set on `side`.
fn crowding(copy: &CopyNest, side: usize, count: usize, level: usize) -> usize {
    let pieces = Nest::ordered(copy.pieces().1.iter().copied());
    let walk = Nest::ordered(pieces.order_in(DST + SRC - side).into_iter().map(|index| pieces.loops[index]));
    most_in_a_set(walk.offsets().take(count).map(|at| at[side]), level)
}
