//! Products with one column of C in each element of a vector: plain multiplies, and sums of rows.

use super::number::{Number, ProductVector, repeated};
use super::{A, B, C, KernelBlock, Operands, closure, stepped};
use crate::isa::{Isa, Vector};

/// So many independent sums hide the latency of each.
const VECTORS: usize = 4;

/// # Safety
/// As for [`Kernels::run`](super::Kernels::run). If A is `SPREAD`, the columns have no stride in it.
pub(super) unsafe fn run<I: Isa<Wide: ProductVector>, T: Number, const SPREAD: bool>(isa: I, block: &KernelBlock) {
    isa.enable(
        #[inline(always)]
        move || {
            let block = &{ *block };
            let (bytes, row_bytes) = (I::Wide::BYTES, block.columns.extent * size_of::<T>());
            let across = [1, isize::from(!SPREAD), 1];
            // SAFETY: the caller's promise; each group of vectors lies within a row.
            unsafe {
                let seed = repeated::<I::Wide, T>(block.seed());
                for entry in 0..block.batch.extent {
                    let mut row = stepped(block.at, block.batch.strides, entry);
                    for _ in 0..block.rows.extent {
                        let mut done = 0;
                        while done + VECTORS * bytes <= row_bytes {
                            group::<_, T, SPREAD, VECTORS>(block, stepped(row, across, done), seed, None);
                            done += VECTORS * bytes;
                        }
                        while done + bytes <= row_bytes {
                            group::<_, T, SPREAD, 1>(block, stepped(row, across, done), seed, None);
                            done += bytes;
                        }
                        if done < row_bytes {
                            group::<_, T, SPREAD, 1>(block, stepped(row, across, done), seed, Some(row_bytes - done));
                        }
                        row = stepped(row, block.rows.strides, 1);
                    }
                }
            }
        },
    );
}

/// Does `COUNT` vectors of columns, or the `first` bytes of one.
#[inline(always)]
unsafe fn group<V: ProductVector, T: Number, const SPREAD: bool, const COUNT: usize>(
    block: &KernelBlock,
    mut at: Operands,
    seed: V,
    first: Option<usize>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let load = closure(
            #[inline(always)]
            |from: *mut u8, vector: usize| match first {
                None => V::load(from.add(vector * V::BYTES)),
                Some(bytes) => V::load_first::<T>(from, bytes),
            },
        );
        let (c, mut sums, mut left) = (at[C], [[seed; 2]; COUNT], block.k.extent);
        loop {
            for vector in 0..COUNT {
                let other = load(at[B], vector);
                for part in 0..T::PARTS {
                    let share = if SPREAD { T::spread(at[A], part) } else { T::share(load(at[A], vector), part) };
                    sums[vector][part] = T::step(sums[vector][part], share, other, part);
                }
            }
            left -= 1;
            if left == 0 {
                break;
            }
            at = stepped(at, block.k.strides, 1);
        }
        for vector in 0..COUNT {
            let sum = T::join(sums[vector], false);
            let sum = if block.adds { T::add(load(c, vector), sum) } else { sum };
            match first {
                None => sum.store(c.add(vector * V::BYTES)),
                Some(bytes) => sum.store_first::<T>(c, bytes),
            }
        }
    }
}
