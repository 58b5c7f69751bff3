//! A nest with its method, and the cache behind one-off copies.

use std::cell::Cell;
use std::convert::Infallible;
use std::fmt::{self, Display};

use super::method::Method;
use super::problem::CopyNest;
use super::tile::copy_unplanned;
use super::tuning::Tuning;
use crate::recent::Recent;
use crate::threads::threads_for;

/// Up to this many bytes, even looking a plan up costs more than it saves.
const UNPLANNED_BYTES: usize = 256;

thread_local!(static PLANS: Cell<Recent<CopyNest, Planned>> = Cell::default());

pub(super) struct Planned {
    nest: CopyNest,
    /// Without one, the nest is a plain loop.
    method: Option<Method>,
}

impl Planned {
    pub fn new(nest: CopyNest) -> Self {
        let method = (nest.len() > UNPLANNED_BYTES).then(|| Method::new(&nest, Tuning::for_copy(&nest)));
        Self { nest, method }
    }

    pub fn tuned(tuning: Tuning, nest: CopyNest) -> Self {
        Self { method: Some(Method::new(&nest, tuning)), nest }
    }

    /// Spends no time or memory on planning.
    pub fn plain_loop(nest: CopyNest) -> Self {
        Self { nest, method: None }
    }

    /// # Safety
    /// As for [`run_nest`].
    pub unsafe fn run(&self, src: *const u8, dst: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { self.run_on(threads_for(self.nest.len()), src, dst) }
    }

    /// The same on this thread alone.
    pub unsafe fn run_alone(&self, src: *const u8, dst: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { self.run_on(1, src, dst) }
    }

    unsafe fn run_on(&self, threads: usize, src: *const u8, dst: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.method {
                None => copy_unplanned(&self.nest, src, dst),
                Some(method) => method.run(src, dst, threads),
            }
        }
    }
}

impl Display for Planned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.method {
            Some(method) => write!(f, "{method}"),
            None => f.write_str("a plain loop"),
        }
    }
}

/// Copies a nest, planning it unless this thread has done so lately.
///
/// # Safety
/// The nest's source bytes are readable from `src`. Its destination bytes are writable from `dst`, and overlap neither
/// each other nor the source.
pub(crate) unsafe fn run_nest(nest: &CopyNest, src: *const u8, dst: *mut u8) {
    if nest.len() <= UNPLANNED_BYTES {
        // SAFETY: the caller's promise.
        return unsafe { copy_unplanned(nest, src, dst) };
    }
    let Ok(planned) = Recent::get_or_make(&PLANS, nest, |nest| Ok::<_, Infallible>(Planned::new(nest.clone())));
    // SAFETY: the caller's promise.
    unsafe { planned.run(src, dst) }
}
