//! Transposes squares of elements in registers.

use std::marker::PhantomData;

use super::kernel::{BlockKernel, BlockProblem, MicroKernel, in_steps, window_starts};
use super::matrices::Matrices;
use crate::copy::pipeline::strategy::LoopOrder;
use crate::copy::problem::CopyNest;
use crate::isa::{Isa, LANE, LINE, Vector};
use crate::nest::{DST, SRC};

pub(super) fn build<I: Isa>(
    isa: I,
    &BlockProblem { ref nest, order, .. }: &BlockProblem,
) -> Option<Box<dyn BlockKernel>> {
    match nest.contiguous_run().0 {
        1 => build_sized::<I, 1, 16, 1>(isa, nest, order),
        2 => build_sized::<I, 2, 8, 1>(isa, nest, order),
        4 => build_sized::<I, 4, 4, 1>(isa, nest, order),
        8 => build_sized::<I, 8, 2, 2>(isa, nest, order),
        16 => build_sized::<I, 16, 1, 4>(isa, nest, order),
        _ => None,
    }
}

/// `SIDE` elements of `SIZE` bytes fill a lane. A step stores `DEPTH` vectors to each column if there are enough rows.
fn build_sized<I: Isa, const SIZE: usize, const SIDE: usize, const DEPTH: usize>(
    isa: I,
    nest: &CopyNest,
    order: LoopOrder,
) -> Option<Box<dyn BlockKernel>> {
    let wide = SIDE * I::Wide::LANES;
    let matrix = Matrices::find(nest, [SIDE, wide, wide * DEPTH])?;
    // Tiny matrices do not pay for setting up their rows.
    if matrix.rows.len() * matrix.columns.len() * SIZE < 2 * LINE {
        return None;
    }
    Some(if matrix.rows.len() >= wide * DEPTH {
        Transpose::<I::Wide, SIZE, SIDE, DEPTH>::kernel(isa, matrix, order)
    } else if matrix.rows.len() >= wide {
        Transpose::<I::Wide, SIZE, SIDE, 1>::kernel(isa, matrix, order)
    } else {
        Transpose::<I::Narrow, SIZE, SIDE, 1>::kernel(isa, matrix, order)
    })
}

/// Some rows of one matrix, across some strips.
pub(super) struct Step {
    src: isize,
    dst: isize,
    row: u32,
    first_strip: u32,
    end_strip: u32,
}

/// `SIDE` neighbouring columns.
pub(super) struct Strip<const SIDE: usize> {
    src: isize,
    dst: [isize; SIDE],
}

pub(super) struct Transpose<V, const SIZE: usize, const SIDE: usize, const DEPTH: usize> {
    rows: Vec<isize>,
    strips: Vec<Strip<SIDE>>,
    vector: PhantomData<fn(V)>,
}

impl<V: Vector, const SIZE: usize, const SIDE: usize, const DEPTH: usize> Transpose<V, SIZE, SIDE, DEPTH> {
    pub const HEIGHT: usize = SIDE * V::LANES * DEPTH;

    fn kernel(isa: impl Isa, Matrices { rows, columns, stack }: Matrices, order: LoopOrder) -> Box<dyn BlockKernel> {
        let strip =
            |first: usize| Strip { src: (first * SIZE) as isize, dst: std::array::from_fn(|k| columns[first + k]) };
        let strips: Vec<_> = window_starts(columns.len(), SIDE).map(strip).collect();
        if order == LoopOrder::ByColumns && SIZE >= 4 {
            let moved = |at: [isize; 2], strip: &Strip<SIDE>| Strip {
                src: at[SRC] + strip.src,
                dst: strip.dst.map(|column| at[DST] + column),
            };
            let steps = stack.offsets().flat_map(|at| strips.iter().map(move |strip| moved(at, strip))).collect();
            return in_steps(isa, ByColumns(Self { rows, strips: Vec::new(), vector: PhantomData }), steps);
        }
        let parts = (strips.len() * Self::HEIGHT * LANE / order.step_bytes()).clamp(1, strips.len());
        let mut steps = Vec::new();
        for offsets in stack.offsets() {
            for row in window_starts(rows.len(), Self::HEIGHT) {
                steps.extend((0..parts).map(|part| Step {
                    src: offsets[SRC],
                    dst: offsets[DST] + (row * SIZE) as isize,
                    row: row as u32,
                    first_strip: (part * strips.len() / parts) as u32,
                    end_strip: ((part + 1) * strips.len() / parts) as u32,
                }));
            }
        }
        in_steps(isa, Self { rows, strips, vector: PhantomData }, steps)
    }

    /// Moves `HEIGHT` rows of a strip.
    ///
    /// # Safety
    /// The CPU has `V`. A lane is readable at each row's offset from `src`, and `HEIGHT` elements are writable at each
    /// column's offset from `dst`.
    #[inline(always)]
    pub unsafe fn move_strip(src: *const u8, row: impl Fn(usize) -> isize, dst: *mut u8, columns: &[isize; SIDE]) {
        for depth in 0..DEPTH {
            let (first, second) = (depth * V::LANES * SIDE, ((depth + 1) * V::LANES - 1) * SIDE);
            // SAFETY: the caller's promise.
            unsafe {
                let mut square = [V::load_lanes(src.offset(row(first)), src.offset(row(second))); SIDE];
                for (k, vector) in square.iter_mut().enumerate().skip(1) {
                    *vector = V::load_lanes(src.offset(row(first + k)), src.offset(row(second + k)));
                }
                for (vector, &column) in transposed::<V, SIZE, SIDE>(square).iter().zip(columns) {
                    vector.store(dst.offset(column).add(depth * V::BYTES));
                }
            }
        }
    }
}

impl<I, V: Vector, const SIZE: usize, const SIDE: usize, const DEPTH: usize> MicroKernel<I>
    for Transpose<V, SIZE, SIDE, DEPTH>
{
    type Step = Step;

    #[inline(always)]
    unsafe fn run_step(&self, src: *const u8, dst: *mut u8, step: &Step) {
        // SAFETY: `kernel` keeps `HEIGHT` rows from `step.row`, and the step's strips, inside their tables. Each load takes
        // `SIDE` columns of a row, and each store `SIDE * LANES` rows of a column.
        unsafe {
            let (src, dst) = (src.offset(step.src), dst.offset(step.dst));
            let rows = self.rows.get_unchecked(step.row as usize..).get_unchecked(..Self::HEIGHT);
            // Few rows stay in registers. Many are better read from their table than copied to the stack.
            let held: [isize; 8] = std::array::from_fn(|k| rows[k % Self::HEIGHT]);
            let row = |k: usize| if Self::HEIGHT <= held.len() { held[k] } else { rows[k] };
            for strip in self.strips.get_unchecked(step.first_strip as usize..step.end_strip as usize) {
                Self::move_strip(src.offset(strip.src), row, dst, &strip.dst);
            }
        }
    }
}

/// Takes each strip down all rows, so that it writes a few columns from end to end.
struct ByColumns<T>(T);

impl<I, V: Vector, const SIZE: usize, const SIDE: usize, const DEPTH: usize> MicroKernel<I>
    for ByColumns<Transpose<V, SIZE, SIDE, DEPTH>>
{
    type Step = Strip<SIDE>;

    #[inline(always)]
    unsafe fn run_step(&self, src: *const u8, dst: *mut u8, strip: &Strip<SIDE>) {
        let (rows, columns, height) = (&self.0.rows[..], strip.dst, Transpose::<V, SIZE, SIDE, DEPTH>::HEIGHT);
        let (mut next, last) = (0, rows.len() - height);
        while next < rows.len() {
            let first = next.min(last);
            // SAFETY: `height` rows from `first` lie inside the table, and the strip inside each of them.
            unsafe {
                let row = |k: usize| *rows.get_unchecked(first + k);
                Transpose::<V, SIZE, SIDE, DEPTH>::move_strip(
                    src.offset(strip.src),
                    row,
                    dst.add(first * SIZE),
                    &columns,
                );
            }
            next += height;
        }
    }
}

/// Transposes the square in each lane. A perfect shuffle rotates the bits of an element's index by one, so
/// log2(`SIDE`) of them swap row and column.
///
/// # Safety
/// The CPU has `V`.
#[inline(always)]
pub(crate) unsafe fn transposed<V: Vector, const SIZE: usize, const SIDE: usize>(mut square: [V; SIDE]) -> [V; SIDE] {
    for _ in 0..SIDE.ilog2() {
        let before = square;
        for k in 0..SIDE / 2 {
            // SAFETY: the caller's promise.
            (square[2 * k], square[2 * k + 1]) = unsafe { before[k].interleave::<SIZE>(before[k + SIDE / 2]) };
        }
    }
    square
}

/// A strip of the first `V::LANES` of `lanes`, as one vector for each column. The rows of a lane lie `stride` apart.
///
/// # Safety
/// The CPU has `V`, and a lane is readable at `strip` in each row.
#[inline(always)]
pub(crate) unsafe fn transposed_lanes<V: Vector, const SIZE: usize, const SIDE: usize>(
    lanes: &[*const u8],
    strip: isize,
    stride: isize,
) -> [V; SIDE] {
    let (first, second) = (lanes[0], lanes[V::LANES - 1]);
    // SAFETY: the caller's promise.
    unsafe {
        let mut square = [V::load_lanes(first.wrapping_offset(strip), second.wrapping_offset(strip)); SIDE];
        for (k, row) in square.iter_mut().enumerate().skip(1) {
            let at = strip + k as isize * stride;
            *row = V::load_lanes(first.wrapping_offset(at), second.wrapping_offset(at));
        }
        transposed::<V, SIZE, SIDE>(square)
    }
}
