//! A copy as a sequence of blocks, with a kernel for each shape of block.

use std::fmt::{self, Display};

use super::blocks::Blocks;
use super::prefetch::SourceLines;
use super::problem::CopyNest;
use super::slices::{Slice, Slicing};
use super::tile::{self, Strategy, Tile};
use super::tuning::{Route, Tuning};
use crate::isa::{AnyIsa, Isa, with_isa};
use crate::nest::Nest;

/// Everything about one shape of block.
pub(super) struct Shape {
    strategy: &'static str,
    bytes: usize,
    /// Moves one slice.
    pub tile: Box<dyn Tile>,
    pub slices: Vec<Slice>,
    pub stage_bytes: usize,
    pub lines: Option<SourceLines>,
}

pub(super) struct Schedule {
    route: Route,
    pub blocks: Blocks,
    pub shapes: Vec<Shape>,
    /// The stage that any slice fits in: whole lines.
    pub stage_bytes: usize,
    /// How many blocks ahead to prefetch, if prefetching and streaming are to overlap with the kernels.
    pub overlap: Option<usize>,
}

impl Schedule {
    /// Takes the first strategy in the table that suits each shape.
    pub fn new(copy: &CopyNest, tuning: Tuning) -> Self {
        with_isa!(tuning.isa, |isa| Self::with(isa, copy, tuning, &tile::strategies()[tuning.first_strategy..]))
    }

    /// Streams contiguous runs without a stage, if they are whole lanes. The destination must start on a lane.
    pub fn of_runs(copy: &CopyNest, tuning: Tuning) -> Option<Self> {
        let tuning = tuning.for_runs();
        tile::stream::suits(copy).then(|| {
            with_isa!(tuning.isa, |isa| Self::with(isa, copy, tuning, &[("streamed runs", tile::stream::build)]))
        })
    }

    /// The last of `strategies` suits every block.
    fn with<I: Isa>(isa: I, copy: &CopyNest, tuning: Tuning, strategies: &[Strategy<I>]) -> Self {
        let blocks = Blocks::new(copy, tuning.aims);
        let overlap = tuning.overlap();
        let shape = |extents: Vec<usize>| {
            let block = Nest::reduced(copy.boxed(&extents));
            let staged = (tuning.route != Route::Direct).then(|| Slicing::staged(&block, tuning.aims.slice));
            let Slicing { fill, slices, stage_bytes } = staged.flatten().unwrap_or_else(|| Slicing::unstaged(&block));
            let (strategy, tile) = tile::best(isa, &fill, tuning.paced(), strategies);
            let lines = overlap.and(tuning.prefetch).map(|_| SourceLines::new(&block, blocks.descends()));
            Shape { strategy, bytes: block.len(), tile, slices, stage_bytes, lines }
        };
        let shapes: Vec<Shape> = blocks.shapes().map(shape).collect();
        let stage_bytes = shapes.iter().map(|shape| shape.stage_bytes).max().unwrap_or(0);
        Self { route: tuning.route, blocks, shapes, stage_bytes, overlap }
    }
}

impl Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let route = match self.route {
            Route::Direct => "direct",
            Route::Staged => "staged",
            Route::Streamed => "staged and streamed",
        };
        write!(f, "{}, {route}, in blocks of {} bytes", self.shapes[0].strategy, self.shapes[0].bytes)
    }
}
