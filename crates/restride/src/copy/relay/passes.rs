//! Turns the hops into kernels, for one shape of block.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Axes;
use super::hops::{Hop, Hops, Spot};
use crate::copy::blocks::Blocks;
use crate::copy::convert::Converter;
use crate::copy::isa::Isa;
use crate::copy::parts::{Joint, Part, box_parts};
use crate::copy::prefetch::SourceLines;
use crate::copy::problem::{CopyNest, DST, SRC};
use crate::copy::segment::Segment;
use crate::copy::slices::segments;
use crate::copy::tile::{self, Tile};
use crate::copy::tuning::Tuning;
use crate::nest::{Loop, Nest};

pub(super) struct Shape {
    pub passes: Vec<Pass>,
    /// How to write the stage out. Empty if the passes reach the destination themselves.
    pub segments: Vec<Segment>,
    /// What to prefetch, from where in the block. There is one for each pass that reads the source.
    pub fetches: Vec<(isize, Arc<SourceLines>)>,
    pub names: Vec<&'static str>,
    pub bytes: usize,
}

/// One run of one kernel, within one buffer on each side.
pub(super) struct Pass {
    pub work: Work,
    /// Where it writes and reads, and how far into the block there.
    pub ends: [(Spot, isize); 2],
    /// The fetch that it works on, and its share of that.
    pub fetch: (usize, Share),
    /// Its share of the waiting segments.
    pub segments: Share,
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
    const ALL: Self = Self(0, 1 << 16);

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
        let mut shape = Shape {
            passes: Vec::new(),
            segments: segments.unwrap_or_default(),
            fetches: Vec::new(),
            names: Vec::new(),
            bytes,
        };
        let mut weights = Vec::new();
        for hop in hops {
            for (index, part) in parts_of(hop, block).into_iter().enumerate() {
                let (within, buffers) = self.by_buffer(hop, part);
                let (name, work) = match self.converter.filter(|_| hop.converts) {
                    Some(converter) => ("conversion", Work::Convert(batches(&within.nest(1), converter))),
                    None => {
                        let strategies = &tile::strategies()[self.tuning.first_strategy..];
                        let (name, tile) =
                            tile::best(isa, &within.nest(hop.to.item_size), self.tuning.paced(), strategies);
                        (name, Work::Move(tile.into()))
                    }
                };
                shape.names.extend((index == 0).then_some(name));
                let prefetches = hop.from.spot == Spot::Side(SRC) && self.tuning.prefetch.is_some();
                let lines = prefetches
                    .then(|| Arc::new(SourceLines::new(&as_read(&within, hop.from.item_size), self.blocks.descends())));
                for [dst, src] in buffers.offsets() {
                    let fetch = (if prefetches { shape.fetches.len() } else { usize::MAX }, Share::ALL);
                    shape.fetches.extend(lines.iter().map(|lines| (src, Arc::clone(lines))));
                    let ends = [(hop.to.spot, dst), (hop.from.spot, src)];
                    shape.passes.push(Pass { work: work.clone(), ends, fetch, segments: Share::default() });
                    weights.push(within.nest(hop.from.item_size + hop.to.item_size).len());
                }
            }
        }
        let (mut done, total) = (0, weights.iter().sum());
        for (pass, weight) in shape.passes.iter_mut().zip(weights) {
            pass.segments = Share::new(done..done + weight, total);
            if shape.fetches.len() == 1 {
                pass.fetch = (0, pass.segments);
            }
            done += weight;
        }
        shape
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

/// A nest whose source is the bytes that `part` reads.
fn as_read(part: &Part, item_size: usize) -> CopyNest {
    let bytes = Loop { extent: item_size, strides: [1, 1] };
    Nest::ordered(std::iter::once(bytes).chain(part.nest(1).loops))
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
