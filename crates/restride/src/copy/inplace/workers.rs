//! The threads of a permute in place, and the memory that they may use.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::threads::on_threads;

/// The bytes that may be spent. With the marks of the cycles, they stay under 2% of the array.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// On the buffers of all threads together.
    pub buffers: usize,
    /// On what is left over when an axis is cut, for each of two axes.
    pub remainder: usize,
    pub threads: usize,
}

impl Budget {
    pub fn new(bytes: usize, threads: usize) -> Self {
        Self { buffers: bytes / 128, remainder: bytes / 400, threads }
    }

    /// The largest buffer that leaves room for a second thread's.
    pub fn buffer(self) -> usize {
        self.buffers / self.threads.min(2)
    }
}

/// The array, and the threads that work on it.
pub(super) struct Workers {
    pub data: *mut u8,
    pub buffers: *mut u8,
    pub buffer_bytes: usize,
    pub threads: usize,
}

// SAFETY: each thread gets a buffer of its own, and the jobs keep the threads to different bytes of the array.
unsafe impl Sync for Workers {}

impl Workers {
    /// Calls `work` with the array, a thread's buffer and each number below `jobs`. Jobs start in rising order.
    pub fn share(&self, jobs: usize, work: impl Fn(*mut u8, *mut u8, usize) + Sync) {
        let (started, taken) = (AtomicUsize::new(0), AtomicUsize::new(0));
        on_threads(self.threads.min(jobs), &|| {
            let Self { data, buffers, buffer_bytes, .. } = *self;
            let buffer = buffers.wrapping_add(buffer_bytes * started.fetch_add(1, Ordering::Relaxed));
            let next = || Some(taken.fetch_add(1, Ordering::Relaxed)).filter(|&job| job < jobs);
            std::iter::from_fn(next).for_each(|job| work(data, buffer, job));
        });
    }
}
