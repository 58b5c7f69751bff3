//! Ranks on a grid: which indices each has, and which grid to pick.

use std::ops::Range;

use crate::layout::PerAxis;

/// One axis, cut among some ranks. The first `extent % parts` get one index more.
#[derive(Debug, Clone, Copy)]
pub(super) struct AxisSplit {
    pub extent: usize,
    pub parts: usize,
}

impl AxisSplit {
    pub fn part(self, number: usize) -> Range<usize> {
        let start = |number: usize| number * (self.extent / self.parts) + number.min(self.extent % self.parts);
        start(number)..start(number + 1)
    }

    /// `index` is below the extent.
    pub fn owner(self, index: usize) -> usize {
        let (short, longer) = (self.extent / self.parts, self.extent % self.parts);
        match index.checked_sub(longer * (short + 1)) {
            Some(beyond) => longer + beyond / short,
            None => index / (short + 1),
        }
    }
}

/// Fewer split axes mean fewer exchanges, which is worth a largest block that is up to an eighth larger.
fn is_about_as_even(largest: u128, best: u128) -> bool {
    largest * 8 <= best * 9
}

fn largest_block(shape: &[usize], grid: &[usize]) -> u128 {
    shape.iter().zip(grid).map(|(extent, &parts)| extent.div_ceil(parts) as u128).product()
}

/// A grid that keeps the last of several axes whole.
pub(crate) fn pick_grid(shape: &[usize], ranks: usize) -> PerAxis<usize> {
    let mut grid = PerAxis::from_elem(1, shape.len());
    let free = 0..shape.len().saturating_sub(1).max(1).min(shape.len());
    let slabs = free.clone().map(|axis| {
        let mut slabs = grid.clone();
        slabs[axis] = ranks;
        slabs
    });
    let slabs: Vec<_> = slabs.collect();
    for factor in prime_factors(ranks).into_iter().rev() {
        if let Some(longest) = free.clone().rev().max_by_key(|&axis| shape[axis].div_ceil(grid[axis])) {
            grid[longest] *= factor;
        }
    }
    let best = largest_block(shape, &grid);
    slabs.into_iter().find(|slabs| is_about_as_even(largest_block(shape, slabs), best)).unwrap_or(grid)
}

/// The grids of the X, Y and Z pencils.
pub(super) fn pencil_grids([a, b]: [usize; 2]) -> [[usize; 3]; 3] {
    [[a, b, 1], [a, 1, b], [1, a, b]]
}

/// A grid that is even in all three pencils: slabs if they will do, and otherwise the squarest.
pub(super) fn pick_pencil_grid(shape: &[usize; 3], ranks: usize) -> [usize; 2] {
    let largest = |grid: [usize; 2]| pencil_grids(grid).iter().map(|grid| largest_block(shape, grid)).sum::<u128>();
    let divisors = (1..=ranks.isqrt()).rev().filter(|&divisor| ranks.is_multiple_of(divisor));
    let grids = std::iter::once(1).chain(divisors).flat_map(|b| [[ranks / b, b], [b, ranks / b]]);
    let best = grids.clone().map(largest).min().unwrap_or(0);
    grids.into_iter().find(|&grid| is_about_as_even(largest(grid), best)).unwrap_or([ranks, 1])
}

/// In rising order.
fn prime_factors(mut number: usize) -> Vec<usize> {
    let (mut factors, mut factor) = (Vec::new(), 2);
    while factor * factor <= number {
        if number.is_multiple_of(factor) {
            factors.push(factor);
            number /= factor;
        } else {
            factor += 1;
        }
    }
    factors.extend((number > 1).then_some(number));
    factors
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slabs_are_picked_while_they_are_even() {
        assert_eq!(pick_grid(&[256, 256, 256], 12)[..], [12, 1, 1]);
        assert_eq!(pick_grid(&[1, 64, 64], 4)[..], [1, 4, 1]);
        assert_eq!(pick_grid(&[16, 16, 16], 64)[..], [8, 8, 1]);
        assert_eq!(pick_grid(&[2, 2, 2, 9], 8)[..], [2, 2, 2, 1]);
        assert_eq!(pick_grid(&[5], 7)[..], [7]);
        assert_eq!(pick_pencil_grid(&[256; 3], 8), [8, 1]);
        assert_eq!(pick_pencil_grid(&[1, 64, 64], 4), [1, 4]);
        assert_eq!(pick_pencil_grid(&[4096; 3], 65_536), [256, 256]);
    }
}
