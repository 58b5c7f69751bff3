//! Whether two regions share a byte.

use num_integer::Integer;

use super::raw::RawRegion;
use crate::layout::PerAxis;
use crate::sorting::SortAxes;

/// The search gives up after this many steps. Boxes of one array take a few for each axis.
const MOST_STEPS: usize = 10_000;

/// A stride, and the most times that it can be taken.
type Term = (u128, u128);

impl RawRegion {
    /// False only if no byte is in both. Interleaved parts of one array, such as its columns, are told apart.
    pub fn may_overlap(&self, other: &Self) -> bool {
        if self.space != other.space || self.bytes() == 0 || other.bytes() == 0 {
            return false;
        }
        // They meet if steps up from the lowest byte of one and down from the highest of the other add up to the distance.
        let reach = |region: &Self| region.terms().map(|(stride, most)| stride * most).sum::<u128>();
        let distance = (other.lowest() + reach(other)).checked_sub(self.lowest());
        let Some(distance) = distance.filter(|&distance| distance <= reach(self) + reach(other)) else { return false };
        let mut terms: PerAxis<Term> = self.terms().chain(other.terms()).collect();
        terms.sort_axes_by(|a, b| b.cmp(a));
        terms.dedup_by(|later, kept| {
            kept.1 += if later.0 == kept.0 { later.1 } else { 0 };
            later.0 == kept.0
        });
        may_add_up(&terms, distance, &mut { MOST_STEPS })
    }

    fn terms(&self) -> impl Iterator<Item = Term> {
        let axes = self.strides.iter().map(|stride| stride.unsigned_abs()).zip(self.shape.iter().copied());
        let stepped = axes.chain([(1, self.item_size)]).filter(|&(stride, extent)| stride > 0 && extent > 1);
        stepped.map(|(stride, extent)| (stride as u128, extent as u128 - 1))
    }

    fn lowest(&self) -> u128 {
        (self.origin.addr() - self.place().geometry.origin()) as u128
    }
}

/// Whether multiples of the strides, which fall, can add up to `total`. It says yes once the steps are spent.
fn may_add_up(terms: &[Term], total: u128, steps: &mut usize) -> bool {
    let Some((&(stride, most), rest)) = terms.split_first() else { return total == 0 };
    let Some(left) = steps.checked_sub(1) else { return true };
    *steps = left;
    // Steps of one byte can make up only so much of a remainder.
    let divisor = rest.iter().filter(|term| term.0 > 1).fold(stride, |divisor, term| divisor.gcd(&term.0));
    if total % divisor > rest.last().filter(|term| term.0 == 1).map_or(0, |term| term.1) {
        return false;
    }
    let least = total.saturating_sub(rest.iter().map(|(stride, most)| stride * most).sum()).div_ceil(stride);
    (least..=most.min(total / stride)).any(|times| may_add_up(rest, total - times * stride, steps))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn regions_overlap_just_when_their_sets_of_bytes_do() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut seen = [0; 2];
        for _ in 0..3000 {
            let [a, b] = [(); 2].map(|()| {
                let (shape, strides) = (0..rng.usize(0..4)).map(|_| (rng.usize(1..5), rng.isize(-30..30))).unzip();
                let origin = std::ptr::without_provenance_mut(rng.usize(1000..1040));
                RawRegion { origin, space: None, item_size: rng.usize(1..4), shape, strides }
            });
            let bytes = |region: &RawRegion| {
                let mut all: Vec<isize> =
                    (0..region.item_size).map(|at| (region.origin.addr() + at) as isize).collect();
                for (&extent, &stride) in region.shape.iter().zip(&region.strides) {
                    all = all.iter().flat_map(|at| (0..extent as isize).map(move |i| at + i * stride)).collect();
                }
                all.into_iter().collect::<HashSet<_>>()
            };
            let meet = !bytes(&a).is_disjoint(&bytes(&b));
            assert_eq!(a.may_overlap(&b), meet, "{a:?} {b:?}");
            seen[usize::from(meet)] += 1;
        }
        assert!(seen.iter().all(|&count| count > 300), "{seen:?}");
    }
}
