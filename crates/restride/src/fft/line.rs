//! The transform of one line in a buffer, or of as many as fill a vector.

use std::sync::Arc;

use num_complex::Complex;
use rustfft::{Fft, FftDirection, FftPlanner};

use super::ahead::Ahead;
use super::cosines::Cosines;
use super::kind::Kind;
use super::lanes::{Lanes, Pair, Real, root};
use super::radix::Radix;
use crate::isa::Isa;

/// What is done to a line.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Job {
    pub form: Form,
    pub len: usize,
    /// Whether the exponent is positive.
    pub is_positive: bool,
    pub scale: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Form {
    Complex,
    /// From real points to the first half of their spectrum.
    Halve,
    /// The reverse.
    Restore,
    /// From real to real, and whether the ends are weighted to make it orthogonal.
    Cosines(Kind, bool),
}

impl Job {
    /// The reals that go in, and that come out.
    pub fn reals(&self) -> [usize; 2] {
        let half = 2 * (self.len / 2 + 1);
        match self.form {
            Form::Complex => [2 * self.len; 2],
            Form::Halve => [self.len, half],
            Form::Restore => [half, self.len],
            Form::Cosines(..) => [self.len; 2],
        }
    }

    /// The length of the complex transform that does the work, if one does.
    pub fn core_len(&self) -> Option<usize> {
        match self.form {
            Form::Cosines(..) => None,
            Form::Halve | Form::Restore if self.len.is_multiple_of(2) => Some(self.len / 2),
            _ => Some(self.len),
        }
    }
}

/// Where the reals of a line lie in its buffer.
#[derive(Clone, Copy, Default)]
pub(super) struct Seating<'a> {
    /// The place of each pair of reals, unless they are in order.
    pub slots: Option<&'a [u32]>,
    /// 1 if the two of a pair change places, which turns a forward transform into a backward one, and otherwise 0.
    pub swap: usize,
}

impl Seating<'_> {
    #[inline(always)]
    pub fn of(self, real: usize) -> usize {
        self.slots.map_or(real, |slots| 2 * slots[real / 2] as usize + real % 2) ^ self.swap
    }
}

/// A job on a buffer of reals, of which a complex number takes two.
pub(super) trait Line<L: Lanes>: Send + Sync {
    /// The reals in the buffer, and in the spare one.
    fn room(&self) -> [usize; 2];
    /// How the reals go in, and how they come out.
    fn seating(&self) -> [Seating<'_>; 2];
    fn run(&self, isa: L::Isa, line: &mut [L], spare: &mut [L], ahead: Ahead<'_>);
}

/// A complex transform in place.
pub(super) trait Core<L: Lanes>: Send + Sync {
    /// Where its points go in, unless they are in order. Only a core with slots may ignore the sign of the exponent.
    fn slots(&self) -> Option<&[u32]>;
    fn spare_pairs(&self) -> usize;
    fn run(&self, isa: L::Isa, points: &mut [Pair<L>], spare: &mut [Pair<L>], ahead: Ahead<'_>);
}

impl<L: Lanes> Core<L> for Radix<L> {
    fn slots(&self) -> Option<&[u32]> {
        Some(&self.slots)
    }

    fn spare_pairs(&self) -> usize {
        0
    }

    fn run(&self, isa: L::Isa, points: &mut [Pair<L>], _: &mut [Pair<L>], ahead: Ahead<'_>) {
        self.run(isa, points, ahead);
    }
}

impl<T: Real> Core<T> for Arc<dyn Fft<T>> {
    fn slots(&self) -> Option<&[u32]> {
        None
    }

    fn spare_pairs(&self) -> usize {
        self.get_inplace_scratch_len()
    }

    fn run(&self, _: <T as Lanes>::Isa, points: &mut [Pair<T>], spare: &mut [Pair<T>], _: Ahead<'_>) {
        // SAFETY: both types are two values of `T`, the real one first.
        let [points, spare] = [points, spare].map(|pairs| unsafe { &mut *(&raw mut *pairs as *mut [Complex<T>]) });
        self.process_with_scratch(points, spare);
    }
}

/// For one line at a time, of any length.
pub(super) fn single<T: Real>(job: Job) -> Box<dyn Line<T>> {
    match (job.form, job.core_len().unwrap_or(job.len)) {
        (Form::Cosines(kind, is_orthogonal), len) => Box::new(Cosines::new(kind, len, is_orthogonal, job.scale)),
        (_, len) => {
            let direction = if job.is_core_positive() { FftDirection::Inverse } else { FftDirection::Forward };
            Box::new(Fourier::new(job, FftPlanner::<T>::new().plan_fft(len, direction)))
        }
    }
}

impl Job {
    /// A real transform with the unusual sign conjugates its spectrum instead.
    fn is_core_positive(&self) -> bool {
        if self.form == Form::Complex { self.is_positive } else { self.form == Form::Restore }
    }
}

pub(super) struct Fourier<L: Lanes, C> {
    job: Job,
    core: C,
    /// The pairs in the core.
    len: usize,
    /// For a real line that is packed into half as many complex points: one for each point below the middle.
    twiddles: Vec<[L::Real; 2]>,
}

impl<L: Lanes, C: Core<L>> Fourier<L, C> {
    pub fn new(job: Job, core: C) -> Self {
        let len = job.core_len().unwrap_or(job.len);
        let twiddles = (0..len.div_ceil(2)).take_while(|_| len < job.len).map(|k| root(k, job.len)).collect();
        Self { job, core, len, twiddles }
    }

    fn core_seating(&self) -> Seating<'_> {
        let slots = self.core.slots();
        Seating { slots, swap: usize::from(slots.is_some() && self.job.is_core_positive()) }
    }

    /// The factors of the two parts of a real line's spectrum.
    #[inline(always)]
    fn factors(&self, isa: L::Isa, times: f64) -> Pair<L> {
        let sign = if self.job.is_positive == self.job.is_core_positive() { 1.0 } else { -1.0 };
        Pair::splat(isa, [times, sign * times].map(L::Real::of))
    }

    /// Turns the transform of the even points plus `i` times the odd ones into the spectrum.
    #[inline(always)]
    fn unpack_spectrum(&self, isa: L::Isa, points: &mut [Pair<L>]) {
        let (zero, scale) = (L::splat(isa, L::Real::of(0.0)), L::splat(isa, L::Real::of(self.job.scale)));
        let half = L::splat(isa, L::Real::of(self.job.scale / 2.0));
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
        if self.job.is_positive {
            for point in &mut points[1..self.len] {
                point.im = zero - point.im;
            }
        }
    }

    /// The reverse, or for an odd length the whole spectrum, as the core takes it. The ends' imaginary parts are ignored.
    #[inline(always)]
    fn pack_spectrum(&self, isa: L::Isa, spectrum: &mut [Pair<L>], points: &mut [Pair<L>]) {
        let (factors, zero, seating) =
            (self.factors(isa, self.job.scale), L::splat(isa, L::Real::of(0.0)), self.core_seating());
        let mut put = |k: usize, re: L, im: L| {
            points[seating.slots.map_or(k, |slots| slots[k] as usize)] =
                if seating.swap == 1 { Pair { re: im, im: re } } else { Pair { re, im } };
        };
        if self.len == self.job.len {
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
    fn run_enabled(&self, isa: L::Isa, line: &mut [L], spare: &mut [L], ahead: Ahead<'_>) {
        let (Job { form, len, scale, .. }, seating) = (self.job, self.core_seating());
        let (is_odd, taken) = (self.len == len, self.job.reals()[0]);
        if form == Form::Restore {
            spare[..taken].copy_from_slice(&line[..taken]);
            self.pack_spectrum(isa, pairs(&mut spare[..taken]), pairs(line));
        } else if form == Form::Halve && is_odd {
            spare[..taken].copy_from_slice(&line[..taken]);
            for (k, &re) in spare[..taken].iter().enumerate() {
                pairs(line)[seating.of(2 * k) / 2] = Pair { re, im: L::splat(isa, L::Real::of(0.0)) };
            }
        }
        self.core.run(isa, &mut pairs(line)[..self.len], pairs(spare), ahead);
        match form {
            Form::Halve if !is_odd => self.unpack_spectrum(isa, pairs(line)),
            Form::Halve => {
                let factors = self.factors(isa, scale);
                for point in &mut pairs(line)[..=len / 2] {
                    *point = Pair { re: point.re * factors.re, im: point.im * factors.im };
                }
                line[1] = L::splat(isa, L::Real::of(0.0));
            }
            Form::Restore if is_odd => (0..len).for_each(|k| line[k] = line[2 * k + seating.swap]),
            Form::Complex if scale != 1.0 => {
                let scale = L::splat(isa, L::Real::of(scale));
                for real in &mut line[..2 * len] {
                    *real = *real * scale;
                }
            }
            _ => {}
        }
    }
}

impl<L: Lanes, C: Core<L>> Line<L> for Fourier<L, C> {
    fn room(&self) -> [usize; 2] {
        let copied = if self.job.form == Form::Complex { 0 } else { self.job.len + 2 };
        [2 * self.len + 2, copied.max(2 * self.core.spare_pairs())]
    }

    fn seating(&self) -> [Seating<'_>; 2] {
        let (going_in, in_order) = (self.core_seating(), Seating::default());
        let coming_out = Seating { slots: None, ..going_in };
        match (self.job.form, self.len < self.job.len) {
            (Form::Complex, _) => [going_in, coming_out],
            (Form::Halve, true) => [going_in, in_order],
            (Form::Restore, true) => [in_order, coming_out],
            _ => [in_order; 2],
        }
    }

    fn run(&self, isa: L::Isa, line: &mut [L], spare: &mut [L], ahead: Ahead<'_>) {
        isa.enable(
            #[inline(always)]
            || self.run_enabled(isa, line, spare, ahead),
        );
    }
}

#[inline(always)]
fn pairs<L>(reals: &mut [L]) -> &mut [Pair<L>] {
    // SAFETY: a pair is two values of `L`.
    unsafe { std::slice::from_raw_parts_mut(reals.as_mut_ptr().cast(), reals.len() / 2) }
}
