//! Scratch whose size follows the array's.

use std::sync::Mutex;

use crate::error::Result;
use crate::memory::{Scratch, ThreadScratch};

/// A thread keeps a buffer of up to this size for good.
const MOST_THREAD_BYTES: usize = 8 << 20;

/// Large buffers, which are kept from run to run and freed with their plan.
///
/// No call waits for the lock, since a forked child may inherit it held. One that finds it taken allocates afresh.
#[derive(Default)]
pub(super) struct PlanScratch(Mutex<Vec<Scratch>>);

impl PlanScratch {
    /// Lends `work` at least `bytes`: from the thread's own scratch if they are few, and otherwise from the plan's.
    pub fn lend(
        &self,
        of_thread: &'static ThreadScratch,
        bytes: usize,
        work: impl FnOnce(&mut Scratch) -> Result<()>,
    ) -> Result<()> {
        if bytes <= MOST_THREAD_BYTES {
            return Scratch::lend(of_thread, bytes, work);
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
