//! Transforms every line along one axis of an array, a bunch at a time.

use std::cell::Cell;
use std::ops::Range;

use super::ahead::Wishes;
use super::bunches::{Bunch, Bunches};
use super::ferry::{GATHER, SCATTER, Shore, Span};
use super::lanes::Lanes;
use super::line::Line;
use crate::copy::Cold;
use crate::copy::problem::{DST, SRC};
use crate::error::Result;
use crate::isa::{Arithmetic, Isa, LINE};
use crate::layout::Region;
use crate::memory::Scratch;
use crate::threads::{Shares, try_on_threads};

thread_local!(static BUFFERS: Cell<Scratch> = Cell::default());

/// The lines of two arrays that differ in at most the extent of `axis`.
pub(super) struct Lines<'a> {
    pub src: &'a Region,
    pub dst: &'a Region,
    pub axis: usize,
    /// The points that are read, and those that are written.
    pub spans: [&'a [Span]; 2],
    /// A point of the transform that is written as zero.
    pub dropped: Option<usize>,
    pub cold: Cold,
}

/// A planned transform of lines.
pub(super) trait Sweep: Send + Sync {
    /// # Safety
    /// The elements of `src` are readable, and those of `dst` writable. A line of one overlaps at most the same line of the
    /// other. They have the types that the job takes and gives, and the spans lie within the lines and the transform.
    unsafe fn run(&self, lines: &Lines<'_>, threads: usize) -> Result<()>;
}

pub(super) struct Sweeper<L: Lanes> {
    pub isa: L::Isa,
    pub line: Box<dyn Line<L>>,
    /// The reals that the transform takes.
    pub taken: usize,
}

impl<L: Lanes<Isa: Isa<Wide: Arithmetic>>> Sweep for Sweeper<L> {
    unsafe fn run(&self, lines: &Lines<'_>, threads: usize) -> Result<()> {
        let ([room, spare], shores) = (self.line.room().map(|reals| reals * size_of::<L>()), self.shores(lines));
        let across = [DST, SRC].into_iter().find(|&side| !shores[side].is_along::<L>());
        let bunches = Bunches::new::<L>(
            [lines.dst, lines.src],
            lines.axis,
            across.map(|side| (side, shores[side].is_cold)),
            room,
        );
        let threads = threads.min(bunches.count()).max(1);
        let shares = Shares::new(bunches.count(), threads);
        try_on_threads(threads, &|| {
            Scratch::lend(&BUFFERS, bunches.bytes::<L>() + spare, |buffers| {
                // SAFETY: the caller's promise, and each bunch goes to one thread.
                shares
                    .take_all()
                    .for_each(|share| unsafe { self.run_bunches(lines, &shores, &bunches, share, buffers) });
                self.isa.fence();
                Ok(())
            })
        })
    }
}

impl<L: Lanes<Isa: Isa<Wide: Arithmetic>>> Sweeper<L> {
    fn shores<'a>(&'a self, &Lines { src, dst, axis, spans, cold, .. }: &Lines<'a>) -> [Shore<'a>; 2] {
        let [going_in, coming_out] = self.line.seating();
        let shore = |region: &Region, spans, seating, is_cold| {
            let parts = region.item_size / size_of::<L::Real>();
            // Only a line of one point can have any stride.
            let stride = if region.shape[axis] > 1 { region.strides[axis] } else { region.item_size as isize };
            Shore { spans, seating, stride, parts, is_cold, streams: false }
        };
        let mut shores = [shore(dst, spans[1], coming_out, cold.dst), shore(src, spans[0], going_in, cold.src)];
        // In place, the lines are in the cache already. Rows that start anywhere in a line would stream parts of lines.
        shores[DST].streams = cold.dst
            && shores[DST].stride % LINE as isize == 0
            && src.origin != dst.origin
            && !shores[DST].is_along::<L>();
        shores
    }

    /// `buffers` is initialised, and has room for a bunch and the spare buffer.
    unsafe fn run_bunches(
        &self,
        lines: &Lines<'_>,
        [dst, src]: &[Shore<'_>; 2],
        bunches: &Bunches<'_>,
        share: Range<usize>,
        buffers: *mut u8,
    ) {
        let (isa, [room, spare_room], spare) = (self.isa, self.line.room(), buffers.wrapping_add(bunches.bytes::<L>()));
        let has_zeros = src.spans.iter().map(|(points, _)| points.len() * src.parts).sum::<usize>() < self.taken;
        let (mut wishes, mut both) = (Wishes::default(), <[[Bunch; 2]; 2]>::default());
        let [mut present, mut coming] = both.each_mut();
        bunches.muster::<L>(share.start, buffers, present);
        for number in share {
            bunches.muster::<L>(number + 1, buffers, coming);
            wishes.clear();
            if L::COUNT > 1 && dst.is_cold && !dst.streams && lines.src.origin != lines.dst.origin {
                dst.wish_for::<L>(&present[DST], &mut wishes);
            }
            if L::COUNT > 1 && src.is_cold {
                src.wish_for::<L>(&coming[SRC], &mut wishes);
            }
            let crews = &present[SRC].crews;
            // SAFETY: the caller's promise.
            unsafe {
                crews.iter().filter(|_| has_zeros).for_each(|crew| crew.buffer.cast::<L>().write_bytes(0, room));
                src.carry::<L, GATHER>(isa, &present[SRC]);
                for (index, crew) in crews.iter().enumerate() {
                    let line = std::slice::from_raw_parts_mut(crew.buffer.cast::<L>(), room);
                    let spare = std::slice::from_raw_parts_mut(spare.cast(), spare_room);
                    self.line.run(isa, line, spare, wishes.share(index, crews.len()));
                    lines.dropped.inspect(|point| line[2 * point..][..2].as_mut_ptr().write_bytes(0, 2));
                }
                dst.carry::<L, SCATTER>(isa, &present[DST]);
            }
            (present, coming) = (coming, present);
        }
    }
}
