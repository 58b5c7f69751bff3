//! The thread count, the pool, and how a job is shared out.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use crate::error::{Result, error};

const MAX_THREADS: usize = 4096;

/// The count that the user chose: zero until it is set or first read, and [`NOT_CHOSEN`] if there is none.
static COUNT: AtomicUsize = AtomicUsize::new(0);
const NOT_CHOSEN: usize = usize::MAX;
/// How many MPI ranks use this process's cores.
static PROCESSES: AtomicUsize = AtomicUsize::new(1);

thread_local! {
    /// How many in-process ranks run beside each other, if this thread is one of them.
    static RANKS: Cell<usize> = const { Cell::new(1) };
    /// Whether this thread is doing its share of a job.
    static IS_SHARING: Cell<bool> = const { Cell::new(false) };
}

/// Sets how many threads later calls may use, the caller's included: 1 to 4096.
///
/// Calls made from inside a rayon pool use that pool and its thread count instead.
///
/// ```
/// restride::set_num_threads(2)?;
/// assert_eq!(restride::num_threads(), 2);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn set_num_threads(count: usize) -> Result<()> {
    if !(1..=MAX_THREADS).contains(&count) {
        return Err(error!(Value, "the thread count must be from 1 to {MAX_THREADS}, not {count}"));
    }
    COUNT.store(count, Ordering::Relaxed);
    Ok(())
}

/// How many threads a call from this thread may use.
///
/// Until [`set_num_threads`] is called, that is `RESTRIDE_NUM_THREADS`, else `OMP_NUM_THREADS`, else the number of
/// cores that the process may use. A variable that does not hold a count from 1 to 4096 is passed over.
///
/// A count that is set holds for each [rank](crate::dist). The cores are shared among the ranks that use them.
///
/// ```
/// let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
/// assert_eq!(pool.install(restride::num_threads), 3);
/// ```
pub fn num_threads() -> usize {
    if rayon::current_thread_index().is_some() {
        return rayon::current_num_threads();
    }
    if COUNT.load(Ordering::Relaxed) == 0 {
        // Failure means that another thread has set the count meanwhile.
        _ = COUNT.compare_exchange(0, count_from_variables(), Ordering::Relaxed, Ordering::Relaxed);
    }
    match COUNT.load(Ordering::Relaxed) {
        NOT_CHOSEN => (cores() / PROCESSES.load(Ordering::Relaxed) / RANKS.get()).max(1),
        chosen => chosen,
    }
}

/// How many in-process ranks share the cores with this thread, itself included.
pub(crate) fn ranks_in_process() -> usize {
    RANKS.get()
}

pub(crate) fn share_cores_with_threads(ranks: usize) {
    RANKS.set(ranks);
}

/// A communicator sees only its own ranks, so the largest count holds.
pub(crate) fn share_cores_with_processes(ranks: usize) {
    PROCESSES.fetch_max(ranks, Ordering::Relaxed);
}

pub(crate) fn cores() -> usize {
    static CORES: AtomicUsize = AtomicUsize::new(0);
    if CORES.load(Ordering::Relaxed) == 0 {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
        CORES.store(cores, Ordering::Relaxed);
    }
    CORES.load(Ordering::Relaxed)
}

fn count_from_variables() -> usize {
    let from_variable = |name: &str| {
        // OpenMP takes a list, with one count per level of nesting.
        let count = std::env::var(name).ok()?.split(',').next()?.trim().parse().ok()?;
        (1..=MAX_THREADS).contains(&count).then_some(count)
    };
    from_variable("RESTRIDE_NUM_THREADS").or_else(|| from_variable("OMP_NUM_THREADS")).unwrap_or(NOT_CHOSEN)
}

/// Calls `work` on up to `threads` threads at once, the caller's among them, and waits for all.
///
/// The calls must share the job out among themselves: if no thread can be started there is only one. Nor are there more
/// for a job within a job, which would wait for threads that are busy.
pub(crate) fn on_threads(threads: usize, work: &(dyn Fn() + Sync)) {
    fn share<'a>(scope: &Scope<'a>, threads: usize, work: &'a (dyn Fn() + Sync)) {
        for _ in 1..threads {
            scope.spawn(move |_| take_share(work));
        }
        take_share(work);
    }
    if threads <= 1 || IS_SHARING.get() {
        work();
    } else if rayon::current_thread_index().is_some() {
        rayon::in_place_scope(|scope| share(scope, threads, work));
    } else if let Some(pool) = helpers((num_threads().max(threads) - 1).saturating_mul(RANKS.get()).min(MAX_THREADS)) {
        pool.in_place_scope(|scope| share(scope, threads, work));
    } else {
        work();
    }
}

fn take_share(work: &dyn Fn()) {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_SHARING.set(self.0);
        }
    }

    let _restore = Restore(IS_SHARING.replace(true));
    work();
}

/// The same for work that may fail. Gives one of the errors.
#[cfg(any(feature = "fft", feature = "product"))]
pub(crate) fn try_on_threads(threads: usize, work: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
    let failure = std::sync::OnceLock::new();
    on_threads(threads, &|| _ = work().map_err(|error| failure.set(error)));
    failure.into_inner().map_or(Ok(()), Err)
}

/// A thread is woken only for this many bytes or more.
const BYTES_PER_THREAD: usize = 1 << 20;

/// How many threads a job of `bytes` is worth.
pub(crate) fn threads_for(bytes: usize) -> usize {
    let worthwhile = bytes / BYTES_PER_THREAD;
    if worthwhile > 1 { worthwhile.min(num_threads()) } else { 1 }
}

/// Hands out ranges of `0..count`, each once.
pub(crate) struct Shares {
    count: usize,
    threads: usize,
    taken: AtomicUsize,
}

impl Shares {
    pub fn new(count: usize, threads: usize) -> Self {
        Self { count, threads, taken: AtomicUsize::new(0) }
    }

    /// Shares shrink as the work runs out: the long ones keep sweeps whole, and the short ones even out the finish.
    pub fn take_all(&self) -> impl Iterator<Item = Range<usize>> {
        let Self { count, threads, ref taken } = *self;
        let end_from = move |start: usize| match threads {
            1 => count,
            _ => count.min(start + ((count - start) / (2 * threads)).max(count / (32 * threads)).max(1)),
        };
        std::iter::from_fn(move || {
            let start = taken
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |start| (start < count).then(|| end_from(start)));
            start.ok().map(|start| start..end_from(start))
        })
    }
}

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

fn helpers(count: usize) -> Option<Arc<ThreadPool>> {
    let mut pool = process_pool().pool.lock().unwrap_or_else(PoisonError::into_inner);
    if pool.as_ref().is_none_or(|pool| pool.current_num_threads() != count) {
        let builder = ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("restride-{index}"));
        *pool = builder.build().ok().map(Arc::new);
    }
    pool.clone()
}
