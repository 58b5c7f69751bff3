//! Runs the library's calls so that other Python threads go on meanwhile, and Ctrl-C is answered.

use std::cell::Cell;

use pyo3::prelude::*;
use restride::unstable::interruptible;

use crate::errors::OrRaise;

/// Smaller jobs take less time than getting the interpreter back might.
const DETACHED_BYTES: usize = 64 << 10;

// What a signal's handler has raised during the current call.
thread_local!(static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) });

/// Does a job on `bytes` of arrays, which a signal's exception ends early.
///
/// The job is one call of the library's that fills an array. It is neither collective nor a permute in place.
#[inline]
pub fn detached(py: Python<'_>, bytes: usize, job: impl FnOnce() -> restride::Result<()> + Send) -> PyResult<()> {
    if bytes < DETACHED_BYTES {
        return job().or_raise();
    }
    // SAFETY: the job is one such call, and any bytes are valid in a NumPy array without references.
    let outcome = py.detach(|| unsafe { interruptible(has_raised, job) });
    outcome.or_raise().map_err(|error| RAISED.take().unwrap_or(error))
}

/// The same for a job that would lose data if it were cut short. Signals wait until it is done.
pub fn uninterrupted<T: Send>(
    py: Python<'_>,
    bytes: usize,
    job: impl FnOnce() -> restride::Result<T> + Send,
) -> PyResult<T> {
    if bytes < DETACHED_BYTES { job() } else { py.detach(job) }.or_raise()
}

fn has_raised() -> bool {
    // Only the main thread gets signals. `dist.run` passes Ctrl-C on to its ranks, who get it when they next run bytecode.
    let outcome = Python::try_attach(|py| py.check_signals().and_then(|()| py.run(c"pass", None, None)));
    outcome.and_then(Result::err).map(|raised| RAISED.set(Some(raised))).is_some()
}
