//! The transform of one sequence in a buffer, or of as many as fill a vector.

use std::sync::Arc;

use num_complex::Complex;
use rustfft::Fft;

use super::kind::Kind;
use super::packet::{Packet, Pair, Real, root};
use super::prefetch::Prefetches;
use super::radix::Radix;
use crate::isa::Isa;

/// What is done to a sequence.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct SequenceProblem {
    pub domains: Domains,
    pub len: usize,
    /// Whether the exponent is positive.
    pub is_positive: bool,
    pub scale: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Domains {
    /// Complex to complex.
    C2c,
    /// From real points to the first half of their spectrum.
    R2c,
    /// The reverse.
    C2r,
    /// From real to real, and whether the ends are weighted to make it orthogonal.
    R2r(Kind, bool),
}

impl SequenceProblem {
    /// The reals that go in, and that come out.
    pub fn reals(&self) -> [usize; 2] {
        let half = 2 * (self.len / 2 + 1);
        match self.domains {
            Domains::C2c => [2 * self.len; 2],
            Domains::R2c => [self.len, half],
            Domains::C2r => [half, self.len],
            Domains::R2r(..) => [self.len; 2],
        }
    }

    /// The length of the complex transform that does the work, if one does.
    pub fn kernel_len(&self) -> Option<usize> {
        match self.domains {
            Domains::R2r(..) => None,
            Domains::R2c | Domains::C2r if self.len.is_multiple_of(2) => Some(self.len / 2),
            _ => Some(self.len),
        }
    }
}

/// Where the reals of a sequence lie in its buffer.
#[derive(Clone, Copy, Default)]
pub(super) struct PointOrder<'a> {
    /// The place of each pair of reals, unless they are in order.
    pub input_order: Option<&'a [u32]>,
    /// 1 if the two of a pair change places, which turns a forward transform into a backward one, and otherwise 0.
    pub swap: usize,
}

impl PointOrder<'_> {
    #[inline(always)]
    pub fn of(self, real: usize) -> usize {
        self.input_order.map_or(real, |input_order| 2 * input_order[real / 2] as usize + real % 2) ^ self.swap
    }
}

/// A problem on a buffer of reals, of which a complex number takes two.
pub(super) trait SequencePlan<L: Packet>: Send + Sync {
    /// The reals in the buffer, and in the spare one.
    fn workspace(&self) -> [usize; 2];
    /// How the reals go in, and how they come out.
    fn point_order(&self) -> [PointOrder<'_>; 2];
    fn run(&self, isa: L::Isa, sequence: &mut [L], spare: &mut [L], ahead: Prefetches<'_>);
}

/// A complex transform in place.
pub(super) trait ComplexKernel<L: Packet>: Send + Sync {
    /// Where its points go in, unless they are in order. Only a kernel that gives an order may ignore the sign of the exponent.
    fn input_order(&self) -> Option<&[u32]>;
    fn spare_pairs(&self) -> usize;
    fn run(&self, isa: L::Isa, points: &mut [Pair<L>], spare: &mut [Pair<L>], ahead: Prefetches<'_>);
}

impl<L: Packet> ComplexKernel<L> for Radix<L> {
    fn input_order(&self) -> Option<&[u32]> {
        Some(&self.input_order)
    }

    fn spare_pairs(&self) -> usize {
        0
    }

    fn run(&self, isa: L::Isa, points: &mut [Pair<L>], _: &mut [Pair<L>], ahead: Prefetches<'_>) {
        self.run(isa, points, ahead);
    }
}

impl<T: Real> ComplexKernel<T> for Arc<dyn Fft<T>> {
    fn input_order(&self) -> Option<&[u32]> {
        None
    }

    fn spare_pairs(&self) -> usize {
        self.get_inplace_scratch_len()
    }

    fn run(&self, _: <T as Packet>::Isa, points: &mut [Pair<T>], spare: &mut [Pair<T>], _: Prefetches<'_>) {
        // SAFETY: both types are two values of `T`, the real one first.
        let [points, spare] = [points, spare].map(|pairs| unsafe { &mut *(&raw mut *pairs as *mut [Complex<T>]) });
        self.process_with_scratch(points, spare);
    }
}

impl SequenceProblem {
    /// A real transform with the unusual sign conjugates its spectrum instead.
    pub fn is_kernel_positive(&self) -> bool {
        if self.domains == Domains::C2c { self.is_positive } else { self.domains == Domains::C2r }
    }
}

pub(super) struct Fourier<L: Packet, C> {
    problem: SequenceProblem,
    kernel: C,
    /// The pairs in the kernel.
    len: usize,
    /// For a real sequence that is packed into half as many complex points: one for each point below the middle.
    twiddles: Vec<[L::Real; 2]>,
}

impl<L: Packet, C: ComplexKernel<L>> Fourier<L, C> {
    pub fn new(problem: SequenceProblem, kernel: C) -> Self {
        let len = problem.kernel_len().unwrap_or(problem.len);
        let twiddles = (0..len.div_ceil(2)).take_while(|_| len < problem.len).map(|k| root(k, problem.len)).collect();
        Self { problem, kernel, len, twiddles }
    }

    fn kernel_order(&self) -> PointOrder<'_> {
        let input_order = self.kernel.input_order();
        PointOrder { input_order, swap: usize::from(input_order.is_some() && self.problem.is_kernel_positive()) }
    }

    /// The factors of the two parts of a real sequence's spectrum.
    #[inline(always)]
    fn factors(&self, isa: L::Isa, times: f64) -> Pair<L> {
        let sign = if self.problem.is_positive == self.problem.is_kernel_positive() { 1.0 } else { -1.0 };
        Pair::splat(isa, [times, sign * times].map(L::Real::of))
    }

    /// Turns the transform of the even points plus `i` times the odd ones into the spectrum.
    #[inline(always)]
    fn unpack_spectrum(&self, isa: L::Isa, points: &mut [Pair<L>]) {
        let (zero, scale) = (L::splat(isa, L::Real::of(0.0)), L::splat(isa, L::Real::of(self.problem.scale)));
        let half = L::splat(isa, L::Real::of(self.problem.scale / 2.0));
        let Pair { re, im } = points[0];
        (points[0], points[self.len]) =
            (Pair { re: (re + im) * scale, im: zero }, Pair { re: (re - im) * scale, im: zero });
        if self.len.is_multiple_of(2) {
            // The middle point is its own partner. The general formula would turn an infinity there into NaN.
            let Pair { re, im } = points[self.len / 2].times(scale);
            points[self.len / 2] = Pair { re, im: zero - im };
        }
        for (k, &twiddle) in self.twiddles.iter().enumerate().skip(1) {
            // Halving first keeps the sums in range.
            let (a, b) = (points[k].times(half), points[self.len - k].times(half));
            let even = Pair { re: a.re + b.re, im: a.im - b.im };
            let odd = Pair { re: a.im + b.im, im: b.re - a.re } * Pair::splat(isa, twiddle);
            (points[k], points[self.len - k]) = (even + odd, Pair { re: even.re - odd.re, im: odd.im - even.im });
        }
        if self.problem.is_positive {
            for point in &mut points[1..self.len] {
                point.im = zero - point.im;
            }
        }
    }

    /// The reverse, or for an odd length the whole spectrum, as the kernel takes it. The ends' imaginary parts are ignored.
    #[inline(always)]
    fn pack_spectrum(&self, isa: L::Isa, spectrum: &mut [Pair<L>], points: &mut [Pair<L>]) {
        let (factors, zero, point_order) =
            (self.factors(isa, self.problem.scale), L::splat(isa, L::Real::of(0.0)), self.kernel_order());
        let mut put = |k: usize, re: L, im: L| {
            points[point_order.input_order.map_or(k, |input_order| input_order[k] as usize)] =
                if point_order.swap == 1 { Pair { re: im, im: re } } else { Pair { re, im } };
        };
        if self.len == self.problem.len {
            spectrum[0].im = zero;
            for (k, point) in spectrum.iter().enumerate() {
                put((self.len - k) % self.len, point.re * factors.re, zero - point.im * factors.im);
                put(k, point.re * factors.re, point.im * factors.im);
            }
            return;
        }
        // The ends and the middle need no twiddle, whose zero part would turn an infinity into NaN.
        let (first, last) = (spectrum[0].re, spectrum[self.len].re);
        put(0, (first + last) * factors.re, (first - last) * factors.re);
        if self.len.is_multiple_of(2) {
            let Pair { re, im } = spectrum[self.len / 2];
            put(self.len / 2, (re + re) * factors.re, zero - (im + im) * factors.im);
        }
        for (k, &[cos, sin]) in self.twiddles.iter().enumerate().skip(1) {
            let (a, b) = (spectrum[k], spectrum[self.len - k]);
            let even = Pair { re: (a.re + b.re) * factors.re, im: (a.im - b.im) * factors.im };
            let odd =
                Pair { re: (a.re - b.re) * factors.re, im: (a.im + b.im) * factors.im } * Pair::splat(isa, [cos, -sin]);
            put(self.len - k, even.re + odd.im, odd.re - even.im);
            put(k, even.re - odd.im, even.im + odd.re);
        }
    }

    #[inline(always)]
    fn run_enabled(&self, isa: L::Isa, sequence: &mut [L], spare: &mut [L], ahead: Prefetches<'_>) {
        let (SequenceProblem { domains, len, scale, .. }, point_order) = (self.problem, self.kernel_order());
        let (is_odd, taken) = (self.len == len, self.problem.reals()[0]);
        if domains == Domains::C2r {
            spare[..taken].copy_from_slice(&sequence[..taken]);
            self.pack_spectrum(isa, pairs(&mut spare[..taken]), pairs(sequence));
        } else if domains == Domains::R2c && is_odd {
            spare[..taken].copy_from_slice(&sequence[..taken]);
            for (k, &re) in spare[..taken].iter().enumerate() {
                pairs(sequence)[point_order.of(2 * k) / 2] = Pair { re, im: L::splat(isa, L::Real::of(0.0)) };
            }
        }
        self.kernel.run(isa, &mut pairs(sequence)[..self.len], pairs(spare), ahead);
        match domains {
            Domains::R2c if !is_odd => self.unpack_spectrum(isa, pairs(sequence)),
            Domains::R2c => {
                let factors = self.factors(isa, scale);
                for point in &mut pairs(sequence)[..=len / 2] {
                    *point = Pair { re: point.re * factors.re, im: point.im * factors.im };
                }
                sequence[1] = L::splat(isa, L::Real::of(0.0));
            }
            Domains::C2r if is_odd => (0..len).for_each(|k| sequence[k] = sequence[2 * k + point_order.swap]),
            Domains::C2c if scale != 1.0 => {
                let scale = L::splat(isa, L::Real::of(scale));
                for real in &mut sequence[..2 * len] {
                    *real = *real * scale;
                }
            }
            _ => {}
        }
    }
}

impl<L: Packet, C: ComplexKernel<L>> SequencePlan<L> for Fourier<L, C> {
    fn workspace(&self) -> [usize; 2] {
        let copied = if self.problem.domains == Domains::C2c { 0 } else { self.problem.len + 2 };
        [2 * self.len + 2, copied.max(2 * self.kernel.spare_pairs())]
    }

    fn point_order(&self) -> [PointOrder<'_>; 2] {
        let (going_in, in_order) = (self.kernel_order(), PointOrder::default());
        let coming_out = PointOrder { input_order: None, ..going_in };
        match (self.problem.domains, self.len < self.problem.len) {
            (Domains::C2c, _) => [going_in, coming_out],
            (Domains::R2c, true) => [going_in, in_order],
            (Domains::C2r, true) => [in_order, coming_out],
            _ => [in_order; 2],
        }
    }

    fn run(&self, isa: L::Isa, sequence: &mut [L], spare: &mut [L], ahead: Prefetches<'_>) {
        isa.enable(
            #[inline(always)]
            || self.run_enabled(isa, sequence, spare, ahead),
        );
    }
}

#[inline(always)]
fn pairs<L>(reals: &mut [L]) -> &mut [Pair<L>] {
    // SAFETY: a pair is two values of `L`.
    unsafe { std::slice::from_raw_parts_mut(reals.as_mut_ptr().cast(), reals.len() / 2) }
}
