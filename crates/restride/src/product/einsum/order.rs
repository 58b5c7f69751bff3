//! Picks the order in which to contract many operands, two at a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Up to this many operands, every order is considered.
const EXHAUSTIVE: usize = 9;
/// Writing an element and reading it again takes about as long as so many products.
const PER_ELEMENT: f64 = 8.0;

/// A set of labels, one to a bit.
pub(super) type Labels = u128;

pub(super) fn members(mut labels: Labels) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (labels != 0).then(|| labels.trailing_zeros() as usize)?;
        labels &= labels - 1;
        Some(lowest)
    })
}

/// The operands are numbered first, and then the result of each step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Step {
    pub first: usize,
    /// Without one, the first is only summed.
    pub second: Option<usize>,
    pub kept: Labels,
}

/// The last step gives `result`. There is at least one operand, and `extents` is by label.
pub(super) fn steps(operands: &[Labels], result: Labels, extents: &[usize]) -> Vec<Step> {
    let mut path =
        Path { tensors: operands.to_vec(), holders: [0; 128], result, extents, steps: Vec::new(), cost: 0.0 };
    operands.iter().flat_map(|&labels| members(labels)).for_each(|label| path.holders[label] += 1);
    // What one operand alone is summed over goes first.
    let summed = |number: usize| match path.kept(operands[number], 0) == operands[number] && operands.len() > 1 {
        true => number,
        false => path.take(number, None),
    };
    let left: Vec<usize> = (0..operands.len()).map(summed).collect();
    if left.len() <= EXHAUSTIVE {
        return path.cheapest(&left).steps;
    }
    let by_size: Score = |[first, second, _, kept]| kept - first - second;
    let by_ratio: Score = |[first, second, _, kept]| kept / (first + second);
    let by_work: Score = |[_, _, all, _]| all;
    let paths = [by_size, by_ratio, by_work].map(|score| path.clone().greedy(&left, score));
    paths.into_iter().min_by(|one, other| one.cost.total_cmp(&other.cost)).map_or_else(Vec::new, |path| path.steps)
}

/// Of the sizes of two tensors, of all their labels together, and of their product. The lowest goes first.
type Score = fn([f64; 4]) -> f64;

#[derive(Clone)]
struct Path<'a> {
    tensors: Vec<Labels>,
    /// How many of the tensors that are left have each label.
    holders: [usize; 128],
    result: Labels,
    extents: &'a [usize],
    steps: Vec<Step>,
    cost: f64,
}

impl Path<'_> {
    fn size(&self, labels: Labels) -> f64 {
        members(labels).map(|label| self.extents[label] as f64).product()
    }

    fn cost_of(&self, all: Labels, kept: Labels) -> f64 {
        self.size(all) + PER_ELEMENT * self.size(kept)
    }

    /// The labels of two tensors that the result or another tensor needs.
    fn kept(&self, first: Labels, second: Labels) -> Labels {
        let is_held_elsewhere = |&label: &usize| self.holders[label] > 1 + ((first & second) >> label & 1) as usize;
        members(first | second)
            .filter(is_held_elsewhere)
            .fold((first | second) & self.result, |kept, label| kept | 1 << label)
    }

    /// Adds a step, and gives the number of its result.
    fn take(&mut self, first: usize, second: Option<usize>) -> usize {
        let (own, others) = (self.tensors[first], second.map_or(0, |second| self.tensors[second]));
        let kept = self.kept(own, others);
        members(kept).for_each(|label| self.holders[label] += 1);
        members(own).chain(members(others)).for_each(|label| self.holders[label] -= 1);
        self.cost += self.cost_of(own | others, kept);
        self.steps.push(Step { first, second, kept });
        self.tensors.push(kept);
        self.tensors.len() - 1
    }

    /// Finds the best way to contract each subset, from the smallest up.
    fn cheapest(mut self, left: &[usize]) -> Self {
        let all = (1usize << left.len()) - 1;
        let mut held = vec![0; all + 1];
        for set in 1..=all {
            held[set] = held[set & (set - 1)] | self.tensors[left[set.trailing_zeros() as usize]];
        }
        let kept = |set: usize| held[set] & (held[all ^ set] | self.result);
        // The cost of each subset, and one of the two parts that it is the product of.
        let mut best = vec![(0.0, 0); all + 1];
        for set in (1..=all).filter(|set| !set.is_power_of_two()) {
            let parts = std::iter::successors(Some((set - 1) & set), |&part| Some((part - 1) & set));
            let ways = parts.take_while(|&part| part > set ^ part).map(|part| {
                (best[part].0 + best[set ^ part].0 + self.cost_of(kept(part) | kept(set ^ part), kept(set)), part)
            });
            best[set] = ways.min_by(|one: &(f64, usize), other| one.0.total_cmp(&other.0)).unwrap_or_default();
        }
        self.take_subset(all, left, &best);
        self
    }

    fn take_subset(&mut self, set: usize, left: &[usize], best: &[(f64, usize)]) -> usize {
        if set.is_power_of_two() {
            return left[set.trailing_zeros() as usize];
        }
        let [first, second] = [set ^ best[set].1, best[set].1].map(|part| self.take_subset(part, left, best));
        self.take(first, Some(second))
    }

    /// Always takes the pair with the lowest score, and those without a common label last.
    ///
    /// Each pair is scored once, and waits in a heap that belongs to its later tensor. A tensor that has been taken drops
    /// its whole heap, so that most pairs are never sorted, and the time grows with the square of the operands.
    fn greedy(mut self, first_left: &[usize], score: Score) -> Self {
        let mut left = Vec::<Waiting>::new();
        // They arrive in rising order, which keeps `left` sorted.
        let mut arriving = first_left.to_vec();
        arriving.sort_unstable_by_key(|&number| Reverse(number));
        let mut is_taken = vec![false; self.tensors.len() + first_left.len()];
        while let Some(number) = arriving.pop() {
            let (second, size) = (self.tensors[number], self.size(self.tensors[number]));
            let pair_with = |old: &Waiting| {
                let first = self.tensors[old.number];
                let score = score([old.size, size, self.size(first | second), self.size(self.kept(first, second))]);
                // The bits of a float, so changed, sort as it does.
                let rank = score.to_bits() as i64 ^ if score.is_sign_negative() { i64::MAX } else { 0 };
                Reverse((first & second == 0, rank, old.number as u32))
            };
            left.push(Waiting { number, size, pairs: left.iter().map(pair_with).collect() });
            if !arriving.is_empty() {
                continue;
            }
            let best_of = |tensor: &mut Waiting| {
                while tensor.pairs.peek().is_some_and(|Reverse((.., old))| is_taken[*old as usize]) {
                    tensor.pairs.pop();
                }
                Some((tensor.pairs.peek()?.0, tensor.number))
            };
            if let Some(((.., first), second)) = left.iter_mut().filter_map(best_of).min() {
                (is_taken[first as usize], is_taken[second]) = (true, true);
                left.retain(|tensor| !is_taken[tensor.number]);
                arriving.push(self.take(first as usize, Some(second)));
            }
        }
        self
    }
}

/// A tensor that has yet to be contracted.
struct Waiting {
    number: usize,
    size: f64,
    /// For each earlier tensor: whether the two have no common label, the rank of their score, and its number.
    pairs: BinaryHeap<Reverse<(bool, i64, u32)>>,
}
