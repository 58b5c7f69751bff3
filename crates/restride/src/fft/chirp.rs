//! Bluestein's method for several lines at once: a transform of any length, as a convolution of a length that factors.

use num_complex::Complex64;

use super::ahead::Ahead;
use super::lanes::{Lanes, Pair, Real, root};
use super::line::Core;
use super::radix::{Radix, radices};
use crate::isa::Isa;

pub(super) struct Chirp<L: Lanes> {
    inner: Radix<L>,
    /// `exp(-pi i k^2 / len)`
    chirp: Vec<[L::Real; 2]>,
    /// The scaled spectrum of its conjugate, wrapped round.
    filter: Vec<[L::Real; 2]>,
    /// Points go in in order. Having slots says that the sign of the exponent is left to the caller.
    slots: Vec<u32>,
}

impl<L: Lanes> Chirp<L> {
    pub fn new(len: usize) -> Self {
        let sizes = [8, 9, 10, 12, 15].map(|odd| odd * (2 * len - 1).div_ceil(odd).next_power_of_two());
        let size = sizes.into_iter().fold(usize::MAX, usize::min);
        let chirp = |k: usize| root::<f64>(k * k, 2 * len);
        let mut filter = vec![Complex64::ZERO; size];
        for (k, [re, im]) in (0..len).map(chirp).enumerate() {
            filter[k] = Complex64::new(re, -im) / size as f64;
            filter[(size - k) % size] = filter[k];
        }
        rustfft::FftPlanner::new().plan_fft_forward(size).process(&mut filter);
        Self {
            inner: Radix::new(&radices(size).expect("the size has only small factors")),
            chirp: (0..len).map(|k| chirp(k).map(L::Real::of)).collect(),
            filter: filter.iter().map(|point| [point.re, point.im].map(L::Real::of)).collect(),
            slots: (0..len as u32).collect(),
        }
    }
}

impl<L: Lanes> Core<L> for Chirp<L> {
    fn slots(&self) -> Option<&[u32]> {
        Some(&self.slots)
    }

    fn spare_pairs(&self) -> usize {
        2 * self.filter.len()
    }

    fn run(&self, isa: L::Isa, points: &mut [Pair<L>], spare: &mut [Pair<L>], ahead: Ahead<'_>) {
        let (there, back) = spare[..self.spare_pairs()].split_at_mut(self.filter.len());
        isa.enable(
            #[inline(always)]
            || {
                let (used, unused) = self.inner.slots.split_at(points.len());
                for ((&slot, &point), &chirp) in used.iter().zip(&*points).zip(&self.chirp) {
                    there[slot as usize] = point * Pair::splat(isa, chirp);
                }
                for &slot in unused {
                    there[slot as usize] = Pair::splat(isa, [L::Real::of(0.0); 2]);
                }
                self.inner.run(isa, there, ahead);
                // Exchanging the parts before and after makes a forward transform a backward one.
                for ((&slot, &point), &filter) in self.inner.slots.iter().zip(&*there).zip(&self.filter) {
                    back[slot as usize] = (point * Pair::splat(isa, filter)).swapped();
                }
                self.inner.run(isa, back, Ahead::default());
                for ((point, &convolved), &chirp) in points.iter_mut().zip(&*back).zip(&self.chirp) {
                    *point = convolved.swapped() * Pair::splat(isa, chirp);
                }
            },
        );
    }
}
