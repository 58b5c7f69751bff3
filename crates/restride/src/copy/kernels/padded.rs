//! Transposes elements of 3, 5, 6 or 7 bytes, such as RGB pixels, by padding them to 4 or 8 in registers.

use std::array::from_fn;

use super::kernel::{BlockKernel, BlockProblem, MicroKernel, in_steps, window_starts};
use super::matrices::Matrices;
use super::transpose::transposed;
use crate::copy::problem::CopyNest;
use crate::isa::{Isa, LANE, NO_BYTE, Vector};
use crate::nest::{DST, SRC};

pub(super) fn build<I: Isa>(isa: I, BlockProblem { nest, .. }: &BlockProblem) -> Option<Box<dyn BlockKernel>> {
    match nest.contiguous_run().0 {
        3 => Padded::<4, 4>::kernel(isa, nest),
        5..8 => Padded::<8, 2>::kernel(isa, nest),
        _ => None,
    }
}

/// Byte indices for [`Vector::shuffle`], the same for both lanes.
type Indices = [[u8; LANE]; 2];

/// Some rows of one matrix, across all columns.
struct Step {
    src: isize,
    dst: isize,
    row: usize,
    /// Whether later steps overwrite whatever a whole lane stores beyond the rows.
    may_spill: bool,
}

/// `SIDE` neighbouring columns, inside a window of one lane.
struct Strip<const SIDE: usize> {
    window: isize,
    pad: Indices,
    dst: [isize; SIDE],
}

/// `SIDE` elements fill a lane once they are padded to `PADDED` bytes.
struct Padded<const PADDED: usize, const SIDE: usize> {
    rows: Vec<isize>,
    strips: Vec<Strip<SIDE>>,
    unpad: Indices,
    /// The bytes of a lane once it is unpadded.
    filled: usize,
}

impl<const PADDED: usize, const SIDE: usize> Padded<PADDED, SIDE> {
    fn kernel<I: Isa>(isa: I, nest: &CopyNest) -> Option<Box<dyn BlockKernel>> {
        let (size, height) = (nest.contiguous_run().0, SIDE * I::Wide::LANES);
        let Matrices { rows, columns, stack } = Matrices::find(nest, [height.max(LANE.div_ceil(size)); 3])?;
        let indices = |index_of: &dyn Fn(usize) -> Option<usize>| {
            [from_fn(|byte| index_of(byte).map_or(NO_BYTE, |index| index as u8)); 2]
        };
        let strip = |first: usize| {
            let window = (first * size).min(columns.len() * size - LANE);
            let pad = indices(&|byte| {
                (byte % PADDED < size).then(|| (first + byte / PADDED) * size + byte % PADDED - window)
            });
            Strip { window: window as isize, pad, dst: from_fn(|k| columns[first + k]) }
        };
        let strips = window_starts(columns.len(), SIDE).map(strip).collect();
        let unpad = indices(&|byte| (byte < SIDE * size).then(|| byte / size * PADDED + byte % size));
        let mut steps = Vec::new();
        for offsets in stack.offsets() {
            steps.extend(window_starts(rows.len(), height).map(|row| {
                let may_spill = (row + height - SIDE) * size + LANE <= rows.len() * size;
                Step { src: offsets[SRC], dst: offsets[DST] + (row * size) as isize, row, may_spill }
            }));
        }
        Some(in_steps(isa, Self { rows, strips, unpad, filled: SIDE * size }, steps))
    }
}

impl<I: Isa, const PADDED: usize, const SIDE: usize> MicroKernel<I> for Padded<PADDED, SIDE> {
    type Step = Step;

    #[inline(always)]
    unsafe fn run_step(&self, src: *const u8, dst: *mut u8, step: &Step) {
        let rows = &self.rows[step.row..][..SIDE * I::Wide::LANES];
        let rows: [[isize; 2]; SIDE] = from_fn(|k| [rows[k], rows[rows.len() - SIDE + k]]);
        let (filled, may_spill) = (self.filled, step.may_spill);
        // SAFETY: `kernel` keeps each window inside its row. A whole lane is stored only where it ends inside its column.
        unsafe {
            let (src, dst) = (src.offset(step.src), dst.offset(step.dst));
            let unpad = I::Wide::load(self.unpad.as_ptr().cast());
            for strip in &self.strips {
                let (from, pad) = (src.offset(strip.window), I::Wide::load(strip.pad.as_ptr().cast()));
                let mut square = [pad; SIDE];
                for (vector, [first, second]) in square.iter_mut().zip(rows) {
                    *vector = I::Wide::load_lanes(from.offset(first), from.offset(second)).shuffle(pad);
                }
                for (vector, &column) in transposed::<I::Wide, PADDED, SIDE>(square).iter().zip(&strip.dst) {
                    let (lanes, to) = (vector.shuffle(unpad), dst.offset(column));
                    if may_spill {
                        lanes.store_lanes(to, to.add(filled));
                    } else {
                        let mut bytes = [[0u8; LANE]; 2];
                        lanes.store(bytes.as_mut_ptr().cast());
                        for (lane, bytes) in bytes.iter().enumerate().take(I::Wide::LANES) {
                            for half in [0, filled - LANE / 2] {
                                to.add(lane * filled + half)
                                    .copy_from_nonoverlapping(bytes.as_ptr().add(half), LANE / 2);
                            }
                        }
                    }
                }
            }
        }
    }
}
