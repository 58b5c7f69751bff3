//! Scratch. A thread keeps the small buffers that all operations share, and a plan keeps its large ones.

use std::cell::RefCell;

use super::allocation::{HUGE_PAGE, zeroed};
use crate::error::Result;
use crate::isa::LINE;

/// Large arrays start just past a page. The string copies with which MPI fills them run at a fraction of their speed on AMD's
/// processors if the source starts just before that place in its own page.
const SKEW: usize = 17 * LINE;
/// A thread keeps a buffer of up to this size for good.
const MOST_KEPT_BYTES: usize = 8 << 20;

thread_local! {
    /// A stack, so that a call within a call gets the next buffer. Calls nest at most four deep.
    static KEPT: RefCell<Vec<Scratch>> = const { RefCell::new(Vec::new()) };
}

/// Memory that starts on a cache line. It holds zeros, or what its last user left in it.
#[derive(Default)]
pub(crate) struct Scratch {
    memory: Vec<u8>,
    skipped: usize,
    bytes: usize,
}

impl Scratch {
    /// Growing loses the contents.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        if self.bytes < bytes {
            *self = Self::default();
            // Huge pages spare the address translations, and MPI the pinning of each small page.
            let (unit, skew) = if bytes >= HUGE_PAGE / 2 { (HUGE_PAGE, SKEW) } else { (LINE, 0) };
            let memory =
                zeroed::<u8>(bytes.div_ceil(unit).saturating_add(1).saturating_mul(unit).saturating_add(skew))?;
            *self = Self { skipped: memory.as_ptr().addr().wrapping_neg() % unit + skew, memory, bytes };
        }
        Ok(())
    }

    /// Lends `work` one of this thread's buffers, of at least `bytes`.
    #[inline(always)]
    pub fn lend(bytes: usize, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut scratch = Self::take(bytes)?;
        let outcome = work(&mut scratch);
        scratch.give_back();
        outcome
    }

    fn take(bytes: usize) -> Result<Self> {
        // A thread that is shutting down has lost its buffers, and uses a fresh one.
        let mut scratch = KEPT.try_with(|kept| kept.borrow_mut().pop()).ok().flatten().unwrap_or_default();
        scratch.reserve(bytes.max(1)).map(|()| scratch)
    }

    fn give_back(self) {
        if self.bytes <= MOST_KEPT_BYTES {
            _ = KEPT.try_with(|kept| kept.borrow_mut().push(self));
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn start(&mut self) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(self.skipped)
    }

    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        &mut self.memory[self.skipped..][..self.bytes]
    }
}

/// Buffers that are too large for a thread to keep. They stay from run to run, and are freed with their plan.
///
/// No call waits for the lock, since a forked child may inherit it held. One that finds it taken allocates afresh.
#[cfg(feature = "fft")]
#[derive(Default)]
pub(crate) struct PlanScratch(std::sync::Mutex<Vec<Scratch>>);

#[cfg(feature = "fft")]
impl PlanScratch {
    /// Lends `work` at least `bytes`: from the thread's own buffers if they are few, and otherwise from the plan's.
    pub fn lend(&self, bytes: usize, work: impl FnOnce(&mut Scratch) -> Result<()>) -> Result<()> {
        if bytes <= MOST_KEPT_BYTES {
            return Scratch::lend(bytes, work);
        }
        let mut scratch = self.0.try_lock().ok().and_then(|mut idle| idle.pop()).unwrap_or_default();
        let outcome = scratch.reserve(bytes).and_then(|()| work(&mut scratch));
        _ = self.0.try_lock().map(|mut idle| idle.push(scratch));
        outcome
    }

    /// The bytes in the buffers that no run is using.
    pub fn bytes(&self) -> usize {
        self.0.try_lock().map_or(0, |idle| idle.iter().map(Scratch::bytes).sum())
    }

    pub fn free(&self) {
        _ = self.0.try_lock().map(|mut idle| std::mem::take(&mut *idle));
    }
}
