//! Transposes bytes whose rows would evict each other from the cache.
//!
//! A square of bytes reads a lane from each of 32 rows, and so comes back to a line four times. Here each line is read once,
//! into a small buffer, and the squares are taken from there.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::kernel::{BlockKernel, BlockProblem, MicroKernel, in_steps, window_starts};
use super::matrices::Matrices;
use super::transpose::Transpose;
use crate::isa::{CacheLine, Isa, LANE, LINE, Vector};
use crate::nest::{DST, SRC};

type Bytes<V> = Transpose<V, 1, LANE, 1>;

pub(super) fn build<I: Isa>(isa: I, BlockProblem { nest, l1, .. }: &BlockProblem) -> Option<Box<dyn BlockKernel>> {
    let height = Bytes::<I::Wide>::HEIGHT;
    let Matrices { rows, columns, stack } =
        (nest.contiguous_run().0 == 1).then(|| Matrices::find(nest, [height; 3]))??;
    if columns.len() < LINE || l1.set_conflicts(&mut rows[..height].iter().copied()) <= l1.ways {
        return None;
    }
    let mut steps = Vec::new();
    for at in stack.offsets() {
        for row in window_starts(rows.len(), height) {
            let step = |column| Step { src: at[SRC] + column as isize, dst: at[DST] + row as isize, row, column };
            steps.extend(window_starts(columns.len(), LINE).map(step));
        }
    }
    Some(in_steps(isa, Gathered::<I::Wide> { rows, columns, vector: PhantomData }, steps))
}

/// A line's worth of each row of a square.
struct Step {
    src: isize,
    dst: isize,
    row: usize,
    column: usize,
}

struct Gathered<V> {
    rows: Vec<isize>,
    columns: Vec<isize>,
    vector: PhantomData<fn(V)>,
}

impl<I, V: Vector> MicroKernel<I> for Gathered<V> {
    type Step = Step;

    #[inline(always)]
    unsafe fn run_step(&self, src: *const u8, dst: *mut u8, step: &Step) {
        let mut buffer = MaybeUninit::<[CacheLine; 2 * LANE]>::uninit();
        let (rows, columns) = (&self.rows[step.row..][..Bytes::<V>::HEIGHT], &self.columns[step.column..][..LINE]);
        // SAFETY: `build` keeps the step inside its matrix. A vector has at most two lanes, so the buffer has a line for each
        // row, and those are written before they are read.
        unsafe {
            let (src, dst, buffer) = (src.offset(step.src), dst.offset(step.dst), buffer.as_mut_ptr().cast::<u8>());
            for (k, &row) in rows.iter().enumerate() {
                for part in 0..LINE / V::BYTES {
                    V::load(src.offset(row).add(part * V::BYTES)).store(buffer.add(k * LINE + part * V::BYTES));
                }
            }
            // Otherwise the compiler does away with the buffer.
            let buffer = std::hint::black_box(buffer);
            for (strip, columns) in columns.as_chunks().0.iter().enumerate() {
                Bytes::<V>::move_strip(buffer.add(strip * LANE), |k| (k * LINE) as isize, dst, columns);
            }
        }
    }
}
