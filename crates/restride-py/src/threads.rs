//! The thread count, for users and for `threadpoolctl`.

use pyo3::prelude::*;
use restride::unstable;

use crate::arguments;
use crate::errors::OrRaise;

/// Set how many threads later calls may use, from 1 to 4096. Results do not depend on it.
///
/// >>> restride.set_num_threads(2)
#[pyfunction]
pub fn set_num_threads(n: i64) -> PyResult<()> {
    restride::set_num_threads(arguments::count("the thread count", n)?).or_raise()
}

/// Return how many threads a call may use.
///
/// Until it is set, that is RESTRIDE_NUM_THREADS, else OMP_NUM_THREADS, else the cores that the process may use,
/// which are shared among the ranks that run on them.
///
/// >>> restride.get_num_threads() >= 1
/// True
#[pyfunction]
pub fn get_num_threads() -> usize {
    restride::num_threads()
}

/// Calls `job`, whose calls on this thread use at most `most` threads.
#[pyfunction]
pub fn with_thread_limit<'py>(most: usize, job: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    unstable::with_thread_limit(most, || job.call0())
}

/// `threadpoolctl` tells this library from others of the same file name by this symbol.
// SAFETY: no other symbol has the name.
#[unsafe(no_mangle)]
extern "C" fn restride_override_num_threads(count: std::ffi::c_int) {
    unstable::override_num_threads(count.try_into().unwrap_or(0));
}
