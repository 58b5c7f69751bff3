//! The planner: chooses the blocks, the route and a strategy for each shape of block.

use std::fmt::{self, Display};

use super::blocks::{Aims, Blocks};
use super::isa::{AnyIsa, Isa, LINE, with_isa};
use super::lines::Lines;
use super::prefetch::SourceLines;
use super::problem::{CopyNest, DST};
use super::slices::{Slice, Slicing};
use super::tile::{Strategy, Tile, strategies};
use crate::knob;
use crate::nest::Nest;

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

/// The choices that a schedule follows. Every combination is correct; tests force those that the planner would not pick.
#[derive(Clone, Copy)]
pub(super) struct Tuning {
    pub isa: AnyIsa,
    pub route: Route,
    pub prefetch: bool,
    pub aims: Aims,
    /// The strategies before this one in the table are passed over.
    pub first_strategy: usize,
}

impl Tuning {
    pub fn for_copy(copy: &CopyNest) -> Self {
        let bytes = copy.len();
        let large = bytes >= knob("STREAM", 8 << 20);
        let route = if large && copy.dense_in(DST).1 >= 4 * LINE { Route::Streamed } else if knob("STAGED", 0) == 1 { Route::Staged } else { Route::Direct };
        let aims = Aims { src_run: knob("SRUN", LINE), dst_run: knob("DRUN", 512), block: knob("BLOCK", 8192), slice: knob("SLICE", 99999), open_runs: knob("OPEN", 1024) };
        Self { isa: AnyIsa::best(), route, prefetch: bytes >= knob("PREF", 8 << 20), aims, first_strategy: 0 }
    }
}

/// Everything about one shape of block.
pub(super) struct Shape {
    strategy: &'static str,
    pub tile: Box<dyn Tile>,
    pub slices: Vec<Slice>,
    pub lines: Option<SourceLines>,
}

/// A planned copy. It holds offsets and no pointers.
pub(super) struct Schedule {
    pub isa: AnyIsa,
    isa_name: &'static str,
    pub route: Route,
    pub prefetches: bool,
    /// Takes the place of the blocks wherever it suits the destination's address.
    pub lines: Option<Lines>,
    pub blocks: Blocks,
    pub shapes: Vec<Shape>,
    /// The stage that the largest shape takes: whole lines.
    pub stage_bytes: usize,
    block_bytes: usize,
    pub distance: usize,
}

impl Schedule {
    /// Plans a copy of at least one byte.
    pub fn new(copy: &CopyNest, tuning: Tuning) -> Self {
        with_isa!(tuning.isa, |isa| Self::with(isa, copy, tuning))
    }

    fn with<I: Isa>(isa: I, copy: &CopyNest, tuning: Tuning) -> Self {
        let blocks = Blocks::new(copy, tuning.aims);
        // The staged route is for arrays that are in the cache already.
        let prefetches = tuning.prefetch && tuning.route != Route::Staged;
        let (mut stage_bytes, mut block_bytes) = (0, 0);
        let shapes = blocks.shapes().map(|extents| {
            let block = Nest::reduced(copy.boxed(&extents));
            let lines = prefetches.then(|| SourceLines::new(&block, blocks.descends()));
            // Crowded rows do not stay in the cache from one slice to the next.
            let slice_bytes = if lines.as_ref().is_none_or(|lines| lines.crowded) { block.len() } else { tuning.aims.slice };
            let staged = if tuning.route == Route::Direct { None } else { Slicing::staged(&block, slice_bytes) };
            let slicing = staged.unwrap_or_else(|| Slicing::unstaged(&block));
            let suits = |&(name, build): &Strategy<I>| Some((name, build(isa, &slicing.fill)?));
            let (strategy, tile) = strategies()[tuning.first_strategy..].iter().find_map(suits).expect("the last suits any nest");
            stage_bytes = stage_bytes.max(slicing.stage_bytes);
            block_bytes = block_bytes.max(block.len());
            Shape {
                strategy,
                tile,
slices: slicing.slices, lines,
            }
        });
        let shapes = shapes.collect();
        let lines = (tuning.route == Route::Streamed && tuning.first_strategy == 0 && knob("LN", 1) == 1).then(|| Lines::new(copy, tuning.aims.open_runs)).flatten();
        Self { isa: tuning.isa, isa_name: I::NAME, route: tuning.route, prefetches, lines, blocks, shapes, stage_bytes, block_bytes, distance: knob("DIST", 2) }
    }
}

impl Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(lines) = &self.lines {
            return write!(f, "line transpose ({}), streamed, in blocks {}", self.isa_name, lines.describe());
        }
        let route = match self.route {
            Route::Direct => "direct",
            Route::Staged => "staged",
            Route::Streamed => "streamed",
        };
        write!(f, "{} ({}), {route}, in blocks of {} bytes", self.shapes[0].strategy, self.isa_name, self.block_bytes)?;
        write!(f, " {:?} o{} s{}", self.blocks.shapes().next().unwrap(), self.blocks.open_runs, self.shapes[0].slices.len())
    }
}
