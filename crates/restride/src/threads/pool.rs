//! The threads that help a caller.

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// A forked child has none of its parent's threads, and may inherit a held lock, so each process makes its own.
struct ProcessPool {
    process: u32,
    pool: Mutex<Option<Arc<ThreadPool>>>,
}

fn process_pool() -> &'static ProcessPool {
    static CURRENT: AtomicPtr<ProcessPool> = AtomicPtr::new(std::ptr::null_mut());
    let process = std::process::id();
    loop {
        let seen = CURRENT.load(Ordering::Acquire);
        // SAFETY: `CURRENT` holds null or a leaked box, which is never freed.
        if let Some(current) = unsafe { seen.as_ref() }.filter(|current| current.process == process) {
            return current;
        }
        let fresh = Box::leak(Box::new(ProcessPool { process, pool: Mutex::new(None) }));
        _ = CURRENT.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire);
    }
}

pub(super) fn helpers(count: usize) -> Option<Arc<ThreadPool>> {
    let mut pool = process_pool().pool.lock().unwrap_or_else(PoisonError::into_inner);
    if pool.as_ref().is_none_or(|pool| pool.current_num_threads() != count) {
        let builder = ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("restride-{index}"));
        *pool = builder.build().ok().map(Arc::new);
    }
    pool.clone()
}
