//! Copies piece by piece, where a piece is the bytes that are contiguous on both sides.

use super::{Kernel, Pace, Tile, tile, window_starts};
use crate::copy::problem::{CopyNest, DST, SRC};
use crate::isa::{Isa, LANE, LINE, WAYS};
use crate::nest::{Loop, Nest};

/// Evaluates `$body` with `$width` as the widest machine move that fits in a piece of `$size` bytes.
macro_rules! with_move_width {
    ($size:expr, |$width:ident| $body:expr) => {
        with_move_width!($size, $width, $body, 0..2 => 1, 2..4 => 2, 4..8 => 4, 8..16 => 8, 16..32 => 16, _ => 32)
    };
    ($size:expr, $width:ident, $body:expr, $($sizes:pat => $value:literal),+) => {
        match $size {
            $($sizes => {
                const $width: usize = $value;
                $body
            })+
        }
    };
}

pub(super) fn runs<I: Isa>(isa: I, nest: &CopyNest, pace: Pace) -> Option<Box<dyn Tile>> {
    if nest.pieces().0 > LANE { any(isa, nest, pace) } else { None }
}

pub(super) fn any<I: Isa>(isa: I, nest: &CopyNest, pace: Pace) -> Option<Box<dyn Tile>> {
    let (piece, inner, outer) = split(nest);
    let step_bytes = pace.step_bytes();
    // Long pieces are cut up too, to keep steps short.
    let size = if piece > 2 * step_bytes { piece.div_ceil(piece / step_bytes).next_multiple_of(32) } else { piece };
    let per_step = step_bytes.div_ceil(size);
    let mut steps = Vec::new();
    for offsets in outer.offsets() {
        for first in (0..inner.extent).step_by(per_step) {
            for byte in window_starts(piece, size) {
                let [dst, src] =
                    [DST, SRC].map(|side| offsets[side] + first as isize * inner.strides[side] + byte as isize);
                steps.push(Step { src, dst, count: per_step.min(inner.extent - first) });
            }
        }
    }
    let strides = inner.strides;
    with_move_width!(size, |WIDTH| Some(tile(isa, Pieces::<WIDTH> { size, strides }, steps)))
}

/// Copies a nest that is too small to be worth a plan.
///
/// # Safety
/// The nest's source bytes are readable from `src`, and its destination bytes writable from `dst`.
pub(in crate::copy) unsafe fn copy_unplanned(nest: &CopyNest, src: *const u8, dst: *mut u8) {
    let (size, inner, outer) = split(nest);
    with_move_width!(size, |WIDTH| for offsets in outer.offsets() {
        let (src, dst) = (src.wrapping_offset(offsets[SRC]), dst.wrapping_offset(offsets[DST]));
        // SAFETY: the pieces along `inner` at the offsets of `outer` are the nest's bytes.
        unsafe { move_pieces::<WIDTH>(src, dst, size, inner) }
    })
}

/// The size of a piece, the loop to run innermost, and the rest.
fn split(nest: &CopyNest) -> (usize, Loop<2>, CopyNest) {
    let (size, loops) = nest.pieces();
    // The destination's order is best, unless it starts with a loop too short to pay for entering it, or with one whose lines
    // evict each other before their next pieces are moved.
    let is_long = |each: &Loop<2>| each.extent >= 8 || each.extent * size >= 128;
    let reads_a_line = |each: &Loop<2>| each.strides[SRC] == size as isize && each.extent * size >= LINE;
    let crowds =
        |each: &Loop<2>| size < LINE && each.extent > WAYS && each.strides.iter().any(|stride| stride % 2048 == 0);
    let chosen = (loops.iter().position(|each| (is_long(each) || reads_a_line(each)) && !crowds(each)))
        .or_else(|| loops.iter().position(is_long))
        .or_else(|| (0..loops.len()).rev().max_by_key(|&index| loops[index].extent));
    let inner = chosen.map_or(Loop { extent: 1, strides: [0; 2] }, |index| loops[index]);
    let others = (0..loops.len()).filter(|&index| Some(index) != chosen).map(|index| loops[index]);
    (size, inner, Nest { start: nest.start, ..Nest::ordered(others) })
}

struct Step {
    src: isize,
    dst: isize,
    count: usize,
}

struct Pieces<const WIDTH: usize> {
    size: usize,
    strides: [isize; 2],
}

impl<I, const WIDTH: usize> Kernel<I> for Pieces<WIDTH> {
    type Step = Step;

    #[inline(always)]
    unsafe fn run_step(&self, src: *const u8, dst: *mut u8, step: &Step) {
        let along = Loop { extent: step.count, strides: self.strides };
        // SAFETY: `any` made each step from the nest's own pieces.
        unsafe { move_pieces::<WIDTH>(src.offset(step.src), dst.offset(step.dst), self.size, along) }
    }
}

/// # Safety
/// The pieces of `size` bytes at each offset of `along` are valid, and `WIDTH` comes from `with_move_width`.
#[inline(always)]
unsafe fn move_pieces<const WIDTH: usize>(src: *const u8, dst: *mut u8, size: usize, along: Loop<2>) {
    let move_at = |piece: usize, byte: usize| {
        // SAFETY: the loops below keep `piece` within `along`, and `byte + WIDTH` within `size`.
        unsafe {
            let from = src.offset(piece as isize * along.strides[SRC]).add(byte);
            let to = dst.offset(piece as isize * along.strides[DST]).add(byte);
            to.cast::<[u8; WIDTH]>().write(from.cast::<[u8; WIDTH]>().read());
        }
    };
    if size == WIDTH {
        for piece in 0..along.extent {
            move_at(piece, 0);
        }
    } else if WIDTH < 32 || size <= 2 * WIDTH {
        for piece in 0..along.extent {
            move_at(piece, 0);
            move_at(piece, size - WIDTH);
        }
    } else {
        for piece in 0..along.extent {
            let mut byte = 0;
            if size >= 8 * WIDTH {
                // Stores that straddle two lines take twice as long.
                move_at(piece, 0);
                byte = dst.wrapping_offset(piece as isize * along.strides[DST]).addr().wrapping_neg() % WIDTH;
            }
            loop {
                // The `min` also stops the compiler from turning this loop into a call of `memcpy`.
                let pair = byte.min(size - 2 * WIDTH);
                move_at(piece, pair);
                move_at(piece, pair + WIDTH);
                byte += 2 * WIDTH;
                if byte >= size {
                    break;
                }
            }
        }
    }
}
