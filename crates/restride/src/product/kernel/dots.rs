//! Sums along contiguous rows.

use super::number::{Number, ProductVector, repeated};
use super::{A, B, C, KernelBlock, Operands, closure, stepped};
use crate::isa::{Isa, LANE};

/// # Safety
/// As for [`Kernels::run`](super::Kernels::run).
pub(super) unsafe fn run<I: Isa<Wide: ProductVector>, T: Number>(isa: I, block: &KernelBlock) {
    isa.enable(
        #[inline(always)]
        move || {
            let block = &{ *block };
            let together = 4 / T::PARTS;
            for entry in 0..block.batch.extent {
                let (mut at, mut left) = (stepped(block.at, block.batch.strides, entry), block.rows.extent);
                while left > 0 {
                    let count = if left >= together { together } else { 1 };
                    // SAFETY: the caller's promise; those rows are in the block.
                    unsafe {
                        match count {
                            4 => rows::<I::Wide, T, 4>(block, at),
                            2 => rows::<I::Wide, T, 2>(block, at),
                            _ => rows::<I::Wide, T, 1>(block, at),
                        }
                    }
                    (at, left) = (stepped(at, block.rows.strides, count), left - count);
                }
            }
        },
    );
}

#[inline(always)]
unsafe fn rows<V: ProductVector, T: Number, const COUNT: usize>(block: &KernelBlock, first: Operands) {
    let row_bytes = block.k.extent * size_of::<T>();
    // SAFETY: the caller's promise; each load lies within a row.
    unsafe {
        // Each row has a sum of its even vectors and one of its odd ones.
        let mut sums = [[[repeated::<V, T>(T::zeroed()); 2]; 2]; COUNT];
        let mut take = closure(
            #[inline(always)]
            |parity: usize, done: usize, bytes: Option<usize>| {
                for row in 0..COUNT {
                    let at = stepped(first, block.rows.strides, row);
                    let (a, b) = match bytes {
                        None => (V::load(at[A].add(done)), V::load(at[B].add(done))),
                        Some(bytes) => {
                            (V::load_first::<T>(at[A].add(done), bytes), V::load_first::<T>(at[B].add(done), bytes))
                        }
                    };
                    for part in 0..T::PARTS {
                        let sum = &mut sums[row][parity][part];
                        *sum = T::step(*sum, T::share(a, part), b, part);
                    }
                }
            },
        );
        let mut done = 0;
        while done + 2 * V::BYTES <= row_bytes {
            take(0, done, None);
            take(1, done + V::BYTES, None);
            done += 2 * V::BYTES;
        }
        if done + V::BYTES <= row_bytes {
            take(0, done, None);
            done += V::BYTES;
        }
        if done < row_bytes {
            take(1, done, Some(row_bytes - done));
        }
        for row in 0..COUNT {
            let [even, odd] = sums[row];
            let sum: T = total(T::add(T::join(even, block.conjugates), T::join(odd, block.conjugates)));
            let to = stepped(first, block.rows.strides, row)[C].cast::<T>();
            to.write_unaligned(if block.adds { to.read_unaligned().plus(sum) } else { sum });
        }
    }
}

/// Adds up a vector's elements, by halves.
#[inline(always)]
unsafe fn total<V: ProductVector, T: Number>(vector: V) -> T {
    let mut values = [T::zeroed(); 2 * LANE];
    // SAFETY: no vector is longer than two lanes, and the caller has its instruction set.
    unsafe { vector.store(values.as_mut_ptr().cast()) };
    for half in [16, 8, 4, 2, 1] {
        if 2 * half * size_of::<T>() <= V::BYTES {
            for at in 0..half {
                values[at] = values[at].plus(values[at + half]);
            }
        }
    }
    values[0]
}
