//! Cuts a copy between files into windows that fit in memory, and finds the long runs that hold each.

use std::ops::Range;

use crate::error::Result;
use crate::layout::{AxisMap, Geometry, PerAxis};
use crate::nest::{DST, SRC};
use crate::nest::{Loop, Nest};
use crate::sorting::SortAxes;

/// A gap up to this size costs less to read or write than to skip.
const SMALL_GAP: usize = 4096;
/// Longer runs are no faster, and smaller windows stay in the cache.
const LONG_RUN: usize = 2 << 20;
/// A window is read in parts of at most this size, which leaves nearly all memory to the destination.
const READ_BYTES: usize = 4 << 20;
/// Each such part should fill this many neighbouring bytes of the window, or its copy would crawl.
const COPIED_RUN: usize = 256;
/// Starting a write costs more than starting a read, so written runs are made this many times as long.
const WRITE_COST: usize = 4;
/// The bytes of a larger element are one more axis, so that it can be cut.
const LARGE_ITEM: usize = 1024;

pub(super) type Window = PerAxis<Range<usize>>;

pub(super) struct Windows {
    /// The files' geometries, less the axes of extent 1.
    sides: [Geometry; 2],
    pub item_size: usize,
    /// The most indices of each axis in a window, and in a part of it that is read at once. The first are whole blocks of
    /// the destination, or less than one.
    lens: [PerAxis<usize>; 2],
}

/// One side of a window, in its file and in memory.
pub(super) struct Image {
    /// Where each run starts in the file's data, and in memory.
    pub runs: Nest<2>,
    pub run_bytes: usize,
    /// The geometry in memory, which holds only for the window's indices, and where index zero would be.
    pub maps: PerAxis<AxisMap>,
    pub origin: isize,
    /// The bytes of elements in the file's fastest digits, up to the first that is not whole, and that one's axis.
    leading: (usize, Option<usize>),
}

/// An axis, or the blocks of one, or the indices within them.
struct Digit {
    axis: usize,
    is_inner: bool,
    first: usize,
    count: usize,
    is_whole: bool,
    stride: isize,
}

impl Image {
    pub fn bytes(&self) -> usize {
        self.runs.len().saturating_mul(self.run_bytes)
    }
}

impl Windows {
    /// Both sides of a window take at most `budget` bytes together. The array is not empty.
    pub fn new(sides: [&Geometry; 2], item_size: usize, budget: usize) -> Result<Self> {
        let (bytes, item_size) = if item_size > LARGE_ITEM { (item_size, 1) } else { (1, item_size) };
        let long = |side: &Geometry| {
            let axes = side.shape().iter().enumerate().map(|(axis, &extent)| (extent, side.map(axis)));
            let (shape, maps): (Vec<_>, Vec<_>) =
                axes.chain([(bytes, AxisMap::linear(1))]).filter(|axis| axis.0 > 1).unzip();
            Geometry::from_maps(&shape, &maps, 0, item_size)
        };
        let sides = [long(sides[DST])?, long(sides[SRC])?];
        let ones = PerAxis::from_elem(1, sides[DST].shape().len());
        let mut windows = Self { lens: [ones.clone(), ones], sides, item_size };
        let read_bytes = READ_BYTES.min(budget / 4);
        windows.grow(budget - read_bytes);
        windows.shrink_reads(read_bytes);
        Ok(windows)
    }

    /// Lengthens the runs that cost more, in ever finer steps, as far as the destination's side fits in `budget`.
    fn grow(&mut self, budget: usize) {
        for divisor in [1, 4, 16] {
            let mut open = vec![DST, SRC];
            loop {
                let runs = open.iter().map(|&side| (side, self.largest(side).leading));
                let weighed =
                    |&(side, (bytes, _)): &(usize, (usize, _))| if side == DST { bytes / WRITE_COST } else { bytes };
                let Some((side, (bytes, axis))) = runs.min_by_key(weighed) else { break };
                if !axis.is_some_and(|axis| bytes < LONG_RUN && self.lengthen(axis, divisor, budget)) {
                    open.retain(|&other| other != side);
                }
            }
        }
    }

    fn lengthen(&mut self, axis: usize, divisor: usize, budget: usize) -> bool {
        let (before, block) = (self.lens[DST][axis], self.sides[DST].map(axis).block);
        let wanted = self.shape()[axis].min(before + before.div_ceil(divisor));
        self.lens[DST][axis] = if wanted < block { wanted } else { wanted.next_multiple_of(block) };
        let grew = self.lens[DST][axis] > before && self.buffer_bytes(DST) <= budget;
        if !grew {
            self.lens[DST][axis] = before;
        }
        self.lens[SRC][axis] = self.lens[DST][axis];
        grew
    }

    /// Halves the source's slowest axes until a read fits in `budget`, but last those that the destination's runs need.
    fn shrink_reads(&mut self, budget: usize) {
        while self.buffer_bytes(SRC) > budget {
            let reach = |&axis: &usize| {
                let half = self.lens[SRC][axis].min(self.shape()[axis]) / 2;
                let [dst, src] = self.sides.each_ref().map(|side| side.map(axis).offset(half).unsigned_abs());
                (dst >= COPIED_RUN, src)
            };
            let Some(axis) = (0..self.shape().len()).filter(|&axis| self.lens[SRC][axis] > 1).max_by_key(reach) else {
                break;
            };
            self.lens[SRC][axis] = self.lens[SRC][axis].next_power_of_two() / 2;
        }
    }

    pub fn shape(&self) -> &[usize] {
        self.sides[DST].shape()
    }

    /// The memory that holds a side of any window.
    pub fn buffer_bytes(&self, side: usize) -> usize {
        self.largest(side).bytes()
    }

    fn largest(&self, side: usize) -> Image {
        let widest = |(axis, (&len, &extent)): (usize, (&usize, &usize))| {
            // A read may start within a block, and so reach into one more.
            let block = self.sides[side].map(axis).block;
            0..extent.min(if side == SRC && block > 1 && self.keeps_blocks(side, axis) { len + block } else { len })
        };
        self.image(side, &self.lens[side].iter().zip(self.shape()).enumerate().map(widest).collect())
    }

    /// Whether a side is read or written in whole blocks along an axis. Otherwise each window lies within one.
    fn keeps_blocks(&self, side: usize, axis: usize) -> bool {
        let AxisMap { block, inner, .. } = self.sides[side].map(axis);
        let filled = block.min(self.shape()[axis]);
        self.lens[side][axis] >= filled && (block - filled) * inner as usize <= SMALL_GAP
    }

    /// The number of windows along each axis, in the destination's order.
    fn grid(&self) -> impl Iterator<Item = (usize, usize)> {
        let mut axes: PerAxis<usize> = (0..self.shape().len()).collect();
        axes.sort_axes_by_key(|&axis| self.sides[DST].strides()[axis].unsigned_abs());
        axes.into_iter().map(|axis| {
            let (extent, len, period) = (self.shape()[axis], self.lens[DST][axis], self.period(axis));
            (axis, extent / period * period.div_ceil(len) + (extent % period).div_ceil(len))
        })
    }

    /// Windows start afresh after this many indices.
    fn period(&self, axis: usize) -> usize {
        self.lens[DST][axis].max(self.sides[DST].map(axis).block)
    }

    pub fn count(&self) -> usize {
        self.grid().map(|(_, count)| count).product()
    }

    /// The window with a number below [`Self::count`]. No two write the same byte of the destination.
    pub fn window(&self, mut number: usize) -> Window {
        let mut window = Window::from_elem(0..0, self.shape().len());
        for (axis, count) in self.grid() {
            let (len, period) = (self.lens[DST][axis], self.period(axis));
            let (whole, within) = num_integer::div_rem(number % count, period.div_ceil(len));
            let start = whole * period + within * len;
            window[axis] = start..(start + len).min((whole + 1) * period).min(self.shape()[axis]);
            number /= count;
        }
        window
    }

    /// The parts of a window that are each read at once. They are also cut where one large block gives way to the next.
    pub fn reads(&self, window: &Window) -> impl Iterator<Item = Window> + use<> {
        let cuts = |(axis, &Range { start, end }): (usize, &Range<usize>)| {
            let block = if self.keeps_blocks(SRC, axis) { usize::MAX } else { self.sides[SRC].map(axis).block };
            let from = |start: usize| {
                (start < end)
                    .then(|| start..end.min(start + self.lens[SRC][axis]).min((start + 1).next_multiple_of(block)))
            };
            std::iter::successors(from(start), |last| from(last.end)).collect()
        };
        let axes: Vec<Vec<Range<usize>>> = window.iter().enumerate().map(cuts).collect();
        (0..axes.iter().map(Vec::len).product()).map(move |mut number: usize| {
            let range = |ranges: &Vec<Range<usize>>| {
                let index;
                (number, index) = num_integer::div_rem(number, ranges.len());
                ranges[index].clone()
            };
            axes.iter().map(range).collect()
        })
    }

    pub fn image(&self, side: usize, window: &Window) -> Image {
        let mut digits = self.digits(side, window);
        digits.retain(|digit| digit.stride != 0);
        digits.sort_axes_by_key(|digit| digit.stride.unsigned_abs());
        let cut = digits.iter().position(|digit| !digit.is_whole);
        let leading = digits
            .iter()
            .take(cut.map_or(usize::MAX, |cut| cut + 1))
            .fold(self.item_size, |bytes, digit| bytes.saturating_mul(digit.count));

        let file = &self.sides[side];
        let lowest =
            |digit: &Digit| if digit.stride < 0 { digit.first + digit.count - 1 } else { digit.first } as isize;
        let first_byte =
            file.origin() as isize + digits.iter().map(|digit| lowest(digit) * digit.stride).sum::<isize>();
        let mut maps: PerAxis<AxisMap> = window.iter().map(|_| AxisMap::linear(0)).collect();
        let (mut runs, mut run_bytes, mut bytes, mut origin) =
            (Nest::ordered([]), self.item_size, self.item_size, 0isize);
        let mut is_in_run = true;
        for digit in &digits {
            let step = digit.stride.unsigned_abs();
            // Elements that overlap in the file do not in memory, so that a larger window never takes less of it.
            is_in_run &= digit.count == 1 || (run_bytes..=run_bytes.saturating_add(SMALL_GAP)).contains(&step);
            let own = if is_in_run { step } else { bytes };
            bytes = bytes.saturating_add(own.saturating_mul(digit.count - 1));
            if is_in_run {
                run_bytes = bytes;
            } else if digit.count > 1 {
                runs.loops.push(Loop { extent: digit.count, strides: [step as isize, own as isize] });
            }
            // Beyond a digit that is cut, the gaps hold other windows.
            is_in_run &= digit.is_whole;
            let (own, map) = (own as isize * digit.stride.signum(), &mut maps[digit.axis]);
            origin = origin.wrapping_sub(lowest(digit).wrapping_mul(own));
            match (self.keeps_blocks(side, digit.axis), digit.is_inner) {
                (true, true) => (map.block, map.inner) = (digit.count, own),
                (true, false) => map.stride = own,
                (false, true) => {
                    // The window's indices count on from those of earlier blocks.
                    map.stride = own;
                    origin = origin.wrapping_sub(((window[digit.axis].start - digit.first) as isize).wrapping_mul(own));
                }
                (false, false) => origin = origin.wrapping_add(lowest(digit).wrapping_mul(own)),
            }
        }
        runs.start = [first_byte, 0];
        Image { runs, run_bytes, maps, origin, leading: (leading, cut.map(|cut| digits[cut].axis)) }
    }

    fn digits(&self, side: usize, window: &Window) -> Vec<Digit> {
        let mut digits = Vec::new();
        for (axis, range) in window.iter().enumerate() {
            let (AxisMap { block, inner, stride }, extent) = (self.sides[side].map(axis), self.shape()[axis]);
            let (first, end) = (range.start / block, range.end.div_ceil(block));
            let is_whole = end - first == extent.div_ceil(block);
            digits.push(Digit { axis, is_inner: false, first, count: end - first, is_whole, stride });
            let (first, count) =
                if self.keeps_blocks(side, axis) { (0, block) } else { (range.start % block, range.len()) };
            digits.push(Digit {
                axis,
                is_inner: true,
                first,
                count,
                is_whole: count >= block.min(extent),
                stride: inner,
            });
        }
        digits
    }
}
