//! Large transposes whose columns start anywhere in a cache line, as with odd extents.
//!
//! Each column starts a *run* of the destination, which is cut into *words* of 4, 8 or 16 bytes. A *panel* writes one whole
//! line to every column of a *sweep*, gathering it word by word from the rows that the column's own skew calls for. So nothing
//! is staged or joined. A line belongs to the run in which it starts, and takes its last words from the next column's.

use std::ops::Range;

use super::method::Operands;
use super::problem::{CopyNest, DST, SRC};
use crate::isa::{Isa, LANE, LINE, Line, Vector, WAYS, banks, most_in_a_set};
use crate::nest::{Loop, Nest};

const LEAST_WORD: usize = 4;
const MOST_WORDS: usize = LINE / LEAST_WORD;
/// Shorter rows do not pay for a panel's tables.
const LEAST_ROW_BYTES: usize = 8 * LINE;
/// A partial line costs as much as three whole ones, and a run's last line twice as much.
const LEAST_RUN_BYTES: usize = 8 * LINE;
/// How far along the rows to prefetch.
const LEAD_BYTES: usize = 6 * LINE;

/// The operand, after `DST` and `SRC`, that gives a sweep's first column.
const FIRST: usize = 2;

/// A planned transpose.
pub(super) struct Skewed {
    word: usize,
    piece: usize,
    /// Where each word of a run lies in the source.
    run: Nest<1>,
    columns: Loop<2>,
    /// Whether each column's run follows that of the column before.
    is_dense: bool,
    /// The columns in a sweep.
    width: usize,
    sweeps: Nest<3>,
}

impl Skewed {
    /// `None` unless the copy suits this route. A sweep reads at most `row_bytes` of each row.
    pub fn new(copy: &CopyNest, row_bytes: usize) -> Option<Self> {
        let (piece, loops) = copy.pieces();
        let word =
            1 << loops.iter().fold(piece | LANE, |bits, each| bits | each.strides[DST] as usize).trailing_zeros();
        let along = (1..loops.len()).min_by_key(|&index| loops[index].strides[SRC].unsigned_abs().wrapping_sub(1))?;
        let (columns, step) = (loops[along], loops[along].strides[SRC].unsigned_abs());
        let mut run = Nest::ordered([Loop { extent: piece / word, strides: [word as isize] }]);
        let mut outer = Vec::new();
        for (index, &Loop { extent, strides: [dst, src] }) in loops.iter().enumerate() {
            if index < along && dst as usize == run.len() * word {
                run.loops.push(Loop { extent, strides: [src] });
            } else if index != along {
                outer.push(Loop { extent, strides: [dst, src, 0] });
            }
        }
        // Where single words of 4 bytes lie side by side, squares in registers are as fast.
        let suits = word >= LEAST_WORD
            && (LEAST_WORD + 1..LINE).contains(&step.max(piece))
            && (piece..=2 * piece).contains(&step)
            && columns.extent * step >= LEAST_ROW_BYTES
            && run.len() * word >= LEAST_RUN_BYTES
            && banks((0..16).map(|column| columns.strides[DST].wrapping_mul(column))) >= 4
            && most_in_a_set(run.offsets().take(2 * LINE / word).map(|[row]| row), 0) <= WAYS;
        if !suits {
            return None;
        }
        let count = (columns.extent * step).div_ceil(row_bytes);
        let width = columns.extent.div_ceil(count);
        let [dst, src] = columns.strides.map(|stride| stride.wrapping_mul(width as isize));
        outer.push(Loop { extent: columns.extent.div_ceil(width), strides: [dst, src, width as isize] });
        outer.sort_by_key(|each| each.strides[SRC].unsigned_abs());
        let is_dense = columns.strides[DST] as usize == run.len() * word;
        Some(Self { word, piece, run, columns, is_dense, width, sweeps: Nest::ordered(outer) })
    }

    /// Whether a line is only four loads, which beats transposing squares.
    pub fn moves_lanes(&self) -> bool {
        self.word == LANE
    }

    pub fn panels(&self) -> usize {
        self.sweeps.len() * self.panels_in_a_sweep()
    }

    fn panels_in_a_sweep(&self) -> usize {
        (self.run.len() * self.word).div_ceil(LINE)
    }

    /// Moves the given panels, and fences.
    ///
    /// # Safety
    /// The source bytes of the planned nest are readable. The destination starts on a lane, and the bytes of the panels
    /// are writable.
    pub unsafe fn run<I: Isa>(&self, isa: I, operands: Operands, panels: Range<usize>) {
        let per_sweep = self.panels_in_a_sweep();
        for number in panels.start / per_sweep..panels.end.div_ceil(per_sweep) {
            let (at, first) = (self.sweeps.at(number), number * per_sweep);
            let sweep = Sweep {
                plan: self,
                src: operands.src.wrapping_offset(at[SRC]),
                dst: operands.dst.wrapping_offset(at[DST]),
                columns: at[FIRST] as usize..self.columns.extent.min(at[FIRST] as usize + self.width),
            };
            let own = panels.start.saturating_sub(first)..per_sweep.min(panels.end - first);
            macro_rules! for_words {
                ($($word:ty),+) => {
                    $(if self.word == size_of::<$word>() {
                        // SAFETY: the caller's promise. Every stride of the destination is whole words.
                        isa.enable(#[inline(always)] || unsafe { sweep.run::<I, $word>(isa, own.clone()) });
                    })+
                };
            }
            for_words!(u32, u64, [u8; LANE]);
        }
        isa.fence();
    }
}

struct Sweep<'a> {
    plan: &'a Skewed,
    /// Both are at its first column.
    src: *const u8,
    dst: *mut u8,
    columns: Range<usize>,
}

impl Sweep<'_> {
    /// # Safety
    /// As for [`Skewed::run`], with words of `W`.
    #[inline(always)]
    unsafe fn run<I: Isa, W: Copy>(&self, isa: I, panels: Range<usize>) {
        let Skewed { piece, ref run, columns: Loop { strides: [pitch, step], .. }, .. } = *self.plan;
        let (words, len, width) = (LINE / size_of::<W>(), run.len(), self.columns.len());
        let following = run.offsets().map(|[row]| row + step).chain(std::iter::repeat(0));
        let mut coming = run.offsets_in(panels.start * words..len).map(|[row]| row).chain(following);
        // The rows of this panel are the first two lines' worth, and the third are those that the next adds.
        let (mut rows, mut wanted) = ([0; 3 * MOST_WORDS], [0; 2 * MOST_WORDS]);
        let (lead, lines) = ((LEAD_BYTES / step.unsigned_abs()).min(width), step.unsigned_abs().div_ceil(piece));
        let (line, mut part) = (LINE as isize * step.signum(), panels.start * words % (piece / size_of::<W>()));
        let mut advance = |rows: &mut [isize; 3 * MOST_WORDS], wanted: &mut [isize; 2 * MOST_WORDS]| {
            for k in 0..words {
                let row = coming.next().unwrap_or(0);
                (rows[k], rows[words + k], rows[2 * words + k]) = (rows[words + k], rows[2 * words + k], row);
                // The words of a piece take turns at its row's lines.
                (wanted[k], wanted[words + k]) = (wanted[words + k], row + (part * lines) as isize * line);
                part = if (part + 1) * size_of::<W>() == piece { 0 } else { part + 1 };
            }
        };
        for _ in 0..2 {
            advance(&mut rows, &mut wanted);
        }
        for panel in panels {
            advance(&mut rows, &mut wanted);
            let first = panel * words;
            if first == 0 || first + 2 * words > len + 1 {
                // SAFETY: the caller's promise.
                unsafe { self.move_ends::<I, W>(first, &rows) };
                continue;
            }
            let (mut src, mut dst) = (self.src, self.dst.wrapping_add(first * size_of::<W>()));
            for (count, wanted, ahead) in [
                (width - lead, &wanted[..words], lead as isize),
                (lead, &wanted[words..], lead as isize - width as isize),
            ] {
                for column in 0..count {
                    let request = src.wrapping_offset(ahead * step + wanted[column % words]);
                    isa.prefetch(request);
                    if lines > 1 {
                        isa.prefetch(request.wrapping_offset(line));
                    }
                    let skew = dst.addr().wrapping_neg() % LINE;
                    // SAFETY: the caller's promise. The line ends within the run, and its words' rows are in the table.
                    unsafe { stream_words::<I, W>(src, rows.as_ptr().add(skew / size_of::<W>()), dst.add(skew)) };
                    (src, dst) = (src.wrapping_offset(step), dst.wrapping_offset(pitch));
                }
            }
        }
    }

    /// Moves a panel that may reach an end of its runs. It starts at word `first`, whose row is the first of `rows`.
    #[inline(always)]
    unsafe fn move_ends<I: Isa, W: Copy>(&self, first: usize, rows: &[isize]) {
        let Skewed { ref run, columns: Loop { extent, strides: [pitch, step] }, is_dense, .. } = *self.plan;
        let (words, left) = (LINE / size_of::<W>(), run.len() - first);
        let (mut src, mut dst) = (self.src, self.dst.cast::<W>().wrapping_add(first));
        for column in self.columns.clone() {
            let skew = dst.addr().wrapping_neg() % LINE / size_of::<W>();
            // SAFETY: the caller's promise. Each word is of this run, or of the next if that follows it.
            unsafe {
                let copy =
                    |word: usize| dst.add(word).write_unaligned(src.offset(rows[word]).cast::<W>().read_unaligned());
                if first == 0 && !(is_dense && column > 0) {
                    (0..skew).for_each(copy);
                }
                if skew + words <= left || (skew < left && is_dense && column + 1 < extent) {
                    stream_words::<I, W>(src, rows[skew..].as_ptr(), dst.add(skew).cast());
                } else {
                    (skew..left).for_each(copy);
                }
            }
            (src, dst) = (src.wrapping_offset(step), dst.wrapping_byte_offset(pitch));
        }
    }
}

/// # Safety
/// There is one of `rows` for each word of a line, at which a word is readable from `src`. `dst` starts a line that is
/// writable, and a fence follows.
#[inline(always)]
unsafe fn stream_words<I: Isa, W: Copy>(src: *const u8, rows: *const isize, dst: *mut u8) {
    let mut line = Line([0; LINE]);
    // SAFETY: the caller's promise. The compiler keeps the line in registers.
    unsafe {
        for word in 0..LINE / size_of::<W>() {
            line.0.as_mut_ptr().cast::<W>().add(word).write(src.offset(*rows.add(word)).cast::<W>().read_unaligned());
        }
        I::Wide::stream_line(
            dst,
            #[inline(always)]
            |part| I::Wide::load(line.0.as_ptr().add(part * I::Wide::BYTES)),
        );
    }
}
