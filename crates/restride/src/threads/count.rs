//! How many threads a call may use.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::with_value;
use crate::error::{Result, error};

pub(super) const MAX_THREADS: usize = 4096;

/// The count that the user chose: zero until it is set or first read, and [`NOT_CHOSEN`] if there is none.
static COUNT: AtomicUsize = AtomicUsize::new(0);
const NOT_CHOSEN: usize = usize::MAX;
/// A count that holds for a while in place of the usual one, or zero.
static OVERRIDE: AtomicUsize = AtomicUsize::new(0);
/// How many MPI ranks use this process's cores.
static PROCESSES: AtomicUsize = AtomicUsize::new(1);

thread_local! {
    /// How many in-process ranks run beside each other, if this thread is one of them.
    static RANKS: Cell<usize> = const { Cell::new(1) };
    /// The most threads that the current call may use.
    static LIMIT: Cell<usize> = const { Cell::new(MAX_THREADS) };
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
    OVERRIDE.store(0, Ordering::Relaxed);
    Ok(())
}

/// How many threads a call from this thread may use.
///
/// Until [`set_num_threads`] is called, that is `RESTRIDE_NUM_THREADS`, else `OMP_NUM_THREADS`, else the number of
/// cores that the process may use at that moment. A variable that does not hold a count from 1 to 4096 is passed over.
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
    process_count().min(LIMIT.get())
}

/// Sets a count that holds in place of the usual one, until this is called with zero or [`set_num_threads`] is.
pub fn override_num_threads(count: usize) {
    OVERRIDE.store(count.min(MAX_THREADS), Ordering::Relaxed);
}

/// Keeps the calls that `job` makes on this thread to at most `most` threads.
pub fn with_thread_limit<T>(most: usize, job: impl FnOnce() -> T) -> T {
    with_value(&LIMIT, most.max(1), job)
}

/// The count without the current call's limit.
pub(super) fn process_count() -> usize {
    match OVERRIDE.load(Ordering::Relaxed) {
        0 => usual_count(),
        count => count,
    }
}

fn usual_count() -> usize {
    if COUNT.load(Ordering::Relaxed) == 0 {
        // Failure means that another thread has set the count meanwhile.
        _ = COUNT.compare_exchange(0, count_from_variables(), Ordering::Relaxed, Ordering::Relaxed);
    }
    match COUNT.load(Ordering::Relaxed) {
        NOT_CHOSEN => (cores() / PROCESSES.load(Ordering::Relaxed) / RANKS.get()).max(1),
        chosen => chosen,
    }
}

fn count_from_variables() -> usize {
    let from_variable = |name: &str| {
        // OpenMP takes a list, with one count per level of nesting.
        let count = std::env::var(name).ok()?.split(',').next()?.trim().parse().ok()?;
        (1..=MAX_THREADS).contains(&count).then_some(count)
    };
    from_variable("RESTRIDE_NUM_THREADS").or_else(|| from_variable("OMP_NUM_THREADS")).unwrap_or(NOT_CHOSEN)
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

/// How many cores this thread may use now. A process can pin itself at any time, as forked workers often do.
pub(crate) fn cores() -> usize {
    thread_local! {
        /// The size of the affinity mask when the cores were last counted, and their count.
        static COUNTED: Cell<Option<(u32, usize)>> = const { Cell::new(None) };
    }
    #[cfg(target_os = "linux")]
    let allowed = rustix::thread::sched_getaffinity(None).map_or(0, |mask| mask.count());
    #[cfg(not(target_os = "linux"))]
    let allowed = 0;
    // The full count also reads a container's quota from files, which is too slow for every call.
    let count = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let cores = COUNTED.get().filter(|counted| counted.0 == allowed).map_or_else(count, |counted| counted.1);
    COUNTED.set(Some((allowed, cores)));
    cores
}
