//! In-place permutes against an index loop, with budgets so small that small arrays take every way.

use fastrand::Rng;

use super::steps::Factorisation;
use super::swaps::Swaps;
use super::workers::Budget;
use super::{LARGE_BYTES, rearrange};
use crate::copy::problem::{CopyNest, copy_nest};
use crate::copy::random_cases::{case_count, until_covered};
use crate::layout::{Geometry, Order};

fn nest(shape: &[usize], axes: &[usize], item_size: usize) -> CopyNest {
    let before = Geometry::contiguous(shape, Order::C, item_size).unwrap().permuted(axes);
    copy_nest(&before, &Geometry::contiguous(before.shape(), Order::C, item_size).unwrap(), item_size).unwrap()
}

fn random_case(rng: &mut Rng, extents: &[usize], max_len: usize) -> (Vec<usize>, Vec<usize>) {
    let mut shape = Vec::new();
    for _ in 0..rng.usize(2..12) {
        let extent = extents[rng.usize(..extents.len())];
        let count = rng.usize(1..3);
        if shape.iter().product::<usize>() as u128 * (extent as u128).pow(count as u32) <= max_len as u128 {
            shape.extend(vec![extent; count]);
        }
    }
    rng.shuffle(&mut shape);
    let mut axes: Vec<usize> = (0..shape.len()).collect();
    if rng.u8(..3) > 0 {
        rng.shuffle(&mut axes);
        return (shape, axes);
    }
    for first in 0..shape.len() {
        let twin = (first + 1..shape.len()).find(|&other| axes[other] == other && shape[other] == shape[first]);
        if let Some(twin) = twin.filter(|_| axes[first] == first) {
            axes.swap(first, twin);
        }
    }
    (shape, axes)
}

#[test]
fn every_way_matches_the_index_loop() {
    let mut rng = Rng::with_seed(11);
    until_covered(1500, 4, |seen| {
        let item_size = [1, 1, 2, 4, 4, 8, 16, 3, 12, 200, 3000][rng.usize(..11)];
        let (shape, axes) = random_case(&mut rng, &[1, 2, 2, 3, 5, 7, 8, 13, 31, 32, 60, 97, 211], 150_000 / item_size);
        let mut data = vec![0; shape.iter().product::<usize>() * item_size];
        rng.fill(&mut data);
        let mut expected = Vec::new();
        for flat in 0..data.len() / item_size {
            let (mut rest, mut index) = (flat, vec![0; shape.len()]);
            for &axis in axes.iter().rev() {
                (index[axis], rest) = (rest % shape[axis], rest / shape[axis]);
            }
            let from = index.iter().zip(&shape).fold(0, |from, (index, extent)| from * extent + index);
            expected.extend_from_slice(&data[from * item_size..][..item_size]);
        }

        let nest = nest(&shape, &axes, item_size);
        let budget =
            Budget { buffers: 256 << rng.u8(..8), remainder: data.len() >> rng.u8(2..8), threads: rng.usize(1..4) };
        // SAFETY: the vector holds the array.
        unsafe { rearrange(data.as_mut_ptr(), &nest, budget) }.unwrap();
        assert!(data == expected, "{shape:?} by {axes:?}, {item_size} bytes each, buffers of {}", budget.buffers);
        if Swaps::new(&nest, budget).is_some() {
            seen.insert("swaps");
        } else if !nest.contiguous_run().1.is_empty() {
            let rounds = Factorisation::for_nest(&nest, budget);
            seen.insert(if rounds.len() > 1 {
                "several rounds"
            } else if rounds[0].remainder_bytes() > 0 {
                "a remainder"
            } else {
                "no remainder"
            });
        }
    });
}

#[test]
fn the_scratch_of_large_arrays_is_under_2_percent() {
    let mut rng = Rng::with_seed(12);
    let mut checked = 0;
    while checked < case_count(300) {
        let item_size = [1, 2, 4, 16][rng.usize(..4)];
        let max_len = 1 << rng.u8(26..36);
        let (shape, axes) =
            random_case(&mut rng, &[2, 3, 7, 43, 47, 59, 89, 97, 127, 256, 331, 4999, 1_000_003], max_len);
        let nest = nest(&shape, &axes, item_size);
        let budget = Budget::new(nest.len(), rng.usize(1..4));
        if nest.len() < LARGE_BYTES || nest.contiguous_run().1.is_empty() || Swaps::new(&nest, budget).is_some() {
            continue;
        }
        for steps in Factorisation::for_nest(&nest, budget) {
            let bytes = steps.buffer_bytes().max(budget.buffers) + steps.remainder_bytes();
            assert!(bytes < nest.len() / 50, "{bytes} bytes for {shape:?} by {axes:?}, {item_size} bytes each");
        }
        checked += 1;
    }
}
