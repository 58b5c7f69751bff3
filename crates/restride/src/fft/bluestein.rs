//! Bluestein's method for several sequences at once: a transform of any length, as a convolution of a length that factors.

use num_complex::Complex64;

use super::packet::{Packet, Pair, Real, root};
use super::prefetch::Prefetches;
use super::radix::{Radix, radices};
use super::sequence::ComplexKernel;
use crate::isa::Isa;
use crate::machine::Machine;

pub(super) struct Bluestein<L: Packet> {
    inner: Radix<L>,
    /// `exp(-pi i k^2 / len)`
    chirp: Vec<[L::Real; 2]>,
    /// The scaled spectrum of its conjugate, wrapped round.
    filter: Vec<[L::Real; 2]>,
    /// Points go in in order. Giving that order says that the sign of the exponent is left to the caller.
    input_order: Vec<u32>,
}

impl<L: Packet> Bluestein<L> {
    pub fn new(len: usize, machine: &Machine) -> Self {
        let sizes = [8, 9, 10, 12, 15].map(|odd| odd * (2 * len - 1).div_ceil(odd).next_power_of_two());
        let size = sizes.into_iter().fold(usize::MAX, usize::min);
        let chirp = |k: usize| root::<f64>(k * k, 2 * len);
        let mut filter = vec![Complex64::ZERO; size];
        for (k, [re, im]) in (0..len).map(chirp).enumerate() {
            filter[k] = Complex64::new(re, -im) / size as f64;
            filter[(size - k) % size] = filter[k];
        }
        super::library::forward(size).process(&mut filter);
        Self {
            inner: Radix::new(&radices(size, L::Isa::IS_SIMD).expect("the size has only small factors"), machine),
            chirp: (0..len).map(|k| chirp(k).map(L::Real::of)).collect(),
            filter: filter.iter().map(|point| [point.re, point.im].map(L::Real::of)).collect(),
            input_order: (0..len as u32).collect(),
        }
    }
}

impl<L: Packet> ComplexKernel<L> for Bluestein<L> {
    fn input_order(&self) -> Option<&[u32]> {
        Some(&self.input_order)
    }

    fn spare_pairs(&self) -> usize {
        2 * self.filter.len()
    }

    fn run(&self, isa: L::Isa, points: &mut [Pair<L>], spare: &mut [Pair<L>], ahead: Prefetches<'_>) {
        let (there, back) = spare[..self.spare_pairs()].split_at_mut(self.filter.len());
        isa.enable(
            #[inline(always)]
            || {
                let (used, unused) = self.inner.input_order.split_at(points.len());
                for ((&position, &point), &chirp) in used.iter().zip(&*points).zip(&self.chirp) {
                    there[position as usize] = point * Pair::splat(isa, chirp);
                }
                for &position in unused {
                    there[position as usize] = Pair::splat(isa, [L::Real::of(0.0); 2]);
                }
                self.inner.run(isa, there, ahead);
                // Exchanging the parts before and after makes a forward transform a backward one.
                for ((&position, &point), &filter) in self.inner.input_order.iter().zip(&*there).zip(&self.filter) {
                    back[position as usize] = (point * Pair::splat(isa, filter)).swapped();
                }
                self.inner.run(isa, back, Prefetches::default());
                for ((point, &convolved), &chirp) in points.iter_mut().zip(&*back).zip(&self.chirp) {
                    *point = convolved.swapped() * Pair::splat(isa, chirp);
                }
            },
        );
    }
}
