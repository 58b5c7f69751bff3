//! The transform along one axis: which points it takes and gives, and which kernel does it.

use std::sync::{Arc, OnceLock};

use smallvec::{SmallVec, smallvec};

use super::chirp::Chirp;
use super::ferry::Span;
use super::kind::Way;
use super::lanes::{Pack, Real};
use super::line::{Form, Fourier, Job, Line, single};
use super::radix::{Radix, radices};
use super::scratch::PlanScratch;
use super::sweep::{LONG_POINTS, Lines, Sweep, Sweeper};
use super::tables::TableBytes;
use crate::copy::Cold;
use crate::error::Result;
use crate::isa::{AnyIsa, Arithmetic, Isa, Portable, with_isa};
use crate::layout::Region;
use crate::memory::reserve;
use crate::threads::interrupt;

/// With fewer lines, most lanes would be idle. With longer ones, a vector's buffer would leave the cache.
const LEAST_LINES: usize = 4;
/// Short lines are packed even alone, since the twiddles of `rustfft` are a little less exact.
const MOST_LONE_POINTS: usize = 64;
const MOST_POINTS: usize = 1 << 15;
const MOST_CHIRPED_POINTS: usize = 1 << 12;

pub(super) struct Pass {
    /// Counted from the end, so that an array may have more axes in front.
    from_end: usize,
    job: Job,
    way: Way,
    /// The modes that the spectrum keeps, before halving.
    modes: usize,
    is_double: bool,
    isa: AnyIsa,
    /// For single lines, and for vectors of them. They are planned when they are first needed.
    sweeps: Arc<[OnceLock<Box<dyn Sweep>>; 2]>,
    /// The buffers of long lines.
    pub scratch: PlanScratch,
}

impl Pass {
    pub fn new(from_end: usize, job: Job, way: Way, modes: usize, is_double: bool, isa: AnyIsa) -> Self {
        Self { from_end, job, way, modes, is_double, isa, sweeps: Arc::default(), scratch: PlanScratch::default() }
    }

    pub fn axis(&self, ndim: usize) -> usize {
        ndim - self.from_end
    }

    /// The bytes in a point that it gives, for one of `item_size` that it takes.
    pub fn item_size(&self, item_size: usize) -> usize {
        match self.job.form {
            Form::Halve => 2 * item_size,
            Form::Restore => item_size / 2,
            _ => item_size,
        }
    }

    /// The points that it gives.
    pub fn extent(&self) -> usize {
        match (self.way, self.job.form) {
            (Way::Backward, _) => self.job.len,
            (Way::Forward, Form::Halve) => self.modes / 2 + 1,
            (Way::Forward, _) => self.modes,
        }
    }

    /// The spectrum's points, but for a Nyquist mode that a truncation drops, which is given apart.
    fn spectrum(&self) -> (SmallVec<[Span; 2]>, Option<usize>) {
        let (Job { form, len, .. }, modes) = (self.job, self.modes);
        let (low, high) = (modes.div_ceil(2), (modes - 1) / 2);
        let nyquist = (modes < len && modes.is_multiple_of(2)).then_some(low);
        match form {
            Form::Cosines(..) => (smallvec![(0..modes, 0)], None),
            Form::Complex if modes == len => (smallvec![(0..len, 0)], None),
            Form::Complex => (smallvec![(0..low, 0), (modes - high..modes, len - high)], nyquist),
            _ => (smallvec![(0..modes / 2 + usize::from(nyquist.is_none()), 0)], nyquist),
        }
    }

    /// `lines` counts those of the whole array, of which this may be a part. It alone picks the kernel, so that neither the
    /// layout nor the threads change a bit.
    ///
    /// # Safety
    /// As for [`Sweep::run`]. `dst` has the pass's extent along its axis, and `src` any.
    pub unsafe fn run(&self, src: &Region, dst: &Region, lines: usize, cold: Cold, threads: usize) -> Result<()> {
        let (axis, (mut spectrum, nyquist)) = (self.axis(src.shape.len()), self.spectrum());
        let mut signal: SmallVec<[Span; 2]> = smallvec![(0..self.job.len, 0)];
        let dropped = nyquist.filter(|_| self.way == Way::Forward);
        spectrum[0].0.end += usize::from(dropped.is_some());
        let (taken, given) = if self.way == Way::Forward { (&mut signal, &spectrum) } else { (&mut spectrum, &signal) };
        // A shorter source is padded with zeros.
        taken
            .iter_mut()
            .for_each(|(points, _)| *points = points.start.min(src.shape[axis])..points.end.min(src.shape[axis]));

        // The two parts of complex numbers are lines of their own in a cosine transform.
        let real_size = if self.is_double { 8 } else { 4 };
        let is_parted = matches!(self.job.form, Form::Cosines(..)) && src.item_size > real_size;
        let parted = is_parted.then(|| [src, dst].map(|region| region.clone().in_parts(real_size)));
        let [src, dst] = parted.as_ref().map_or([src, dst], |[src, dst]| [src, dst]);
        let sweep = self.sweep(lines)?;
        // SAFETY: the caller's promise.
        unsafe { sweep.run(&Lines { src, dst, axis, spans: [taken, given], dropped, cold }, &self.scratch, threads) }
    }

    /// At least the bytes in the tables that have been planned so far.
    pub fn table_bytes(&self) -> usize {
        let planned = self.sweeps.iter().filter(|slot| slot.get().is_some());
        planned.map(|_| TableBytes::of(&self.job, self.is_double).kept).sum()
    }

    fn sweep(&self, lines: usize) -> Result<&dyn Sweep> {
        let may_pack = self.job.len <= if lines < LEAST_LINES { MOST_LONE_POINTS } else { MOST_POINTS };
        let slot = usize::from(may_pack);
        if self.sweeps[slot].get().is_none() {
            let (&Self { job, is_double, isa, .. }, sweeps) = (self, Arc::clone(&self.sweeps));
            let fill_slot = move || {
                // The planners abort if their tables find no memory.
                reserve::<u8>(TableBytes::of(&job, is_double).peak)?;
                let plan = if is_double { plan::<f64> } else { plan::<f32> };
                sweeps[slot].get_or_init(|| plan(job, isa, may_pack));
                Ok(())
            };
            if job.len >= LONG_POINTS { interrupt::abandonable(Arc::new(fill_slot)) } else { fill_slot() }?;
        }
        Ok(self.sweeps[slot].wait().as_ref())
    }
}

fn plan<T: Real>(job: Job, isa: AnyIsa, may_pack: bool) -> Box<dyn Sweep> {
    fn packed<I: Isa<Wide: Arithmetic>, T: Real>(isa: I, job: Job, len: usize) -> Box<dyn Sweep> {
        let line: Arc<dyn Line<Pack<I, T>>> = match radices(len) {
            Some(radices) => Arc::new(Fourier::new(job, Radix::new(&radices))),
            None => Arc::new(Fourier::new(job, Chirp::new(len))),
        };
        Box::new(Sweeper { isa, line, job })
    }
    match job.core_len().filter(|&len| may_pack && (len <= MOST_CHIRPED_POINTS || radices(len).is_some())) {
        Some(len) => with_isa!(isa, |isa| packed::<_, T>(isa, job, len)),
        None => Box::new(Sweeper { isa: Portable, line: single::<T>(job).into(), job }),
    }
}
