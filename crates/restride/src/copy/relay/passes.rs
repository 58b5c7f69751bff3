//! Turns the hops into kernels, for one shape of block.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Axes;
use super::hops::{Hop, Hops, Spot};
use crate::copy::blocks::Blocks;
use crate::copy::convert::Converter;
use crate::copy::parts::{Joint, Part, box_parts};
use crate::copy::prefetch::SourceLines;
use crate::copy::problem::{CopyNest, DST, SRC};
use crate::copy::segment::Segment;
use crate::copy::slices::segments;
use crate::copy::tile::{self, Tile};
use crate::copy::tuning::Tuning;
use crate::isa::Isa;
use crate::nest::{Loop, Nest};

pub(super) struct Shape {
    pub passes: Vec<Pass>,
    /// How to write the stage out. Empty if the passes reach the destination themselves.
    pub segments: Vec<Segment>,
    /// What to prefetch, at the offsets of the source's geometry.
    pub lines: Option<SourceLines>,
    pub names: Vec<&'static str>,
    pub bytes: usize,
}

/// One run of one kernel, within one buffer on each side.
pub(super) struct Pass {
    pub work: Work,
    /// Where it writes and reads, and how far into the block there.
    pub ends: [(Spot, isize); 2],
    /// Its share of the lines to prefetch and of the waiting segments.
    pub errands: Share,
}

#[derive(Clone)]
pub(super) enum Work {
    Move(Arc<dyn Tile>),
    Convert(Arc<[Batch]>),
}

/// Contiguous elements to convert.
pub(super) struct Batch {
    pub dst: isize,
    pub src: isize,
    pub count: usize,
}

/// A part of any list, in 65,536ths.
#[derive(Clone, Copy, Default)]
pub(super) struct Share(usize, usize);

impl Share {
    fn new(part: Range<usize>, whole: usize) -> Self {
        Self((part.start << 16) / whole, (part.end << 16) / whole)
    }

    #[inline(always)]
    pub fn of<T>(self, list: &[T]) -> &[T] {
        &list[(list.len() * self.0) >> 16..(list.len() * self.1) >> 16]
    }
}

pub(super) struct Builder<'a> {
    pub axes: &'a Axes,
    pub hops: &'a Hops,
    pub tuning: Tuning,
    pub converter: Option<&'a Converter>,
    pub blocks: &'a Blocks,
}

impl Builder<'_> {
    pub fn shape<I: Isa>(&self, isa: I, block: &[Joint]) -> Shape {
        let hops = &self.hops.hops;
        let segments = self.hops.streams.then(|| write_out(&hops[hops.len() - 1], block)).flatten();
        // The source's padding in the stage may break a run into more than the blocks have numbers for.
        let segments =
            segments.filter(|all| all.iter().all(|segment| (segment.run as usize) < self.blocks.runs_per_block));
        let hops = &hops[..hops.len() - usize::from(segments.is_some())];
        let bytes = block.iter().map(|axis| axis.written).product::<usize>() * self.axes.sizes[DST];
        let (mut passes, mut names, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for hop in hops {
            let parts = parts_of(hop, block);
            let is_one_part = parts.len() == 1;
            for (index, part) in parts.into_iter().enumerate() {
                let (within, buffers) = self.by_buffer(hop, part);
                let (name, work) = self.work(isa, hop, &within, is_one_part && buffers.len() == 1);
                names.extend((index == 0).then_some(name));
                let weight = within.nest(hop.from.item_size + hop.to.item_size).len();
                for [dst, src] in buffers.offsets() {
                    let ends = [(hop.to.spot, dst), (hop.from.spot, src)];
                    passes.push(Pass { work: work.clone(), ends, errands: Share::default() });
                    weights.push(weight);
                }
            }
        }
        let (mut done, total) = (0, weights.iter().sum());
        for (pass, weight) in passes.iter_mut().zip(weights) {
            pass.errands = Share::new(done..done + weight, total);
            done += weight;
        }
        let lines = self
            .tuning
            .prefetch
            .map(|_| SourceLines::new(&as_read(block, self.axes.sizes[SRC]), self.blocks.descends()));
        Shape { passes, segments: segments.unwrap_or_default(), lines, names, bytes }
    }

    /// `is_alone` says that the hop has no other pass, whose elements might lie in this one's gaps or just beyond.
    fn work<I: Isa>(&self, isa: I, hop: &Hop, part: &Part, is_alone: bool) -> (&'static str, Work) {
        if let Some(converter) = self.converter.filter(|_| hop.converts) {
            return ("conversion", Work::Convert(batches(&part.nest(1), converter)));
        }
        let (nest, pace) = (part.nest(hop.to.item_size), self.tuning.paced());
        let has_no_gaps = nest.pieces().1.first().is_some_and(|row| row.strides[SRC] == nest.pieces().0 as isize);
        let may_read_gaps = has_no_gaps || self.axes.src_is_borrowed_whole || hop.from.spot != Spot::Side(SRC);
        let regroups = is_alone && may_read_gaps && hop.to.spot != Spot::Side(DST);
        let (name, tile) = match regroups.then(|| tile::regroup::build(isa, &nest, pace)).flatten() {
            Some(tile) => ("regrouped pieces", tile),
            None => tile::best(isa, &nest, pace, &tile::strategies()[self.tuning.first_strategy..]),
        };
        (name, Work::Move(tile.into()))
    }

    /// The loops that stay within one buffer, and a nest over where they start.
    fn by_buffer(&self, hop: &Hop, part: Part) -> (Part, CopyNest) {
        let spots = [hop.to.spot, hop.from.spot];
        let (apart, loops): (SmallVec<_>, _) = part.loops.iter().copied().partition(|each| {
            [DST, SRC]
                .into_iter()
                .any(|side| spots[side] == Spot::Side(side) && self.axes.separates(side, each.strides[side]))
        });
        (Part { loops, ..Part::default() }, Nest { start: part.start, ..Nest::ordered(apart) })
    }
}

fn parts_of(hop: &Hop, block: &[Joint]) -> Vec<Part> {
    let maps = hop.to.maps.iter().zip(&hop.from.maps);
    box_parts(maps.zip(block).map(|((&to, &from), axis)| ([to, from], (hop.extent)(axis))))
}

/// A nest whose source covers what a block reads.
fn as_read(block: &[Joint], item_size: usize) -> CopyNest {
    let digits = block
        .iter()
        .flat_map(|axis| axis.maps[SRC].digits(axis.read).map(|(extent, stride)| (extent.min(axis.read), stride)));
    Nest::ordered(
        std::iter::once((item_size, 1)).chain(digits).map(|(extent, stride)| Loop { extent, strides: [0, stride] }),
    )
}

fn batches(nest: &CopyNest, converter: &Converter) -> Arc<[Batch]> {
    let sizes = [converter.to_size as isize, converter.from_size as isize];
    let (len, starts) = nest.split_run(sizes);
    let along = |at: [isize; 2]| {
        (0..len).step_by(converter.batch).map(move |first| Batch {
            dst: at[DST] + first as isize * sizes[DST],
            src: at[SRC] + first as isize * sizes[SRC],
            count: converter.batch.min(len - first),
        })
    };
    starts.offsets().flat_map(along).collect()
}

/// The last hop as segments, unless its runs are too short.
fn write_out(hop: &Hop, block: &[Joint]) -> Option<Vec<Segment>> {
    // A joint ends on a block of the destination, so the hop is one part.
    let nest = parts_of(hop, block).pop()?.nest(hop.to.item_size);
    let mut run_stride = 1;
    let numbered = nest.loops.iter().enumerate().map(|(index, each)| {
        let own = if index == 0 { 0 } else { run_stride };
        run_stride *= if index == 0 { 1 } else { each.extent as isize };
        Loop { extent: each.extent, strides: [each.strides[DST], each.strides[SRC], own] }
    });
    segments(Nest::ordered(numbered))
}
