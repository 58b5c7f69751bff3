//! The compiled contenders of `benchmarks/permute.py`, which loads them with `ctypes` so that all share its arrays.

#[cfg(feature = "hptt")]
mod hptt_peer;
#[path = "../../restride-cli/src/bench/plain_copy.rs"]
mod plain_copy;
#[cfg(feature = "strided-perm")]
mod strided_peer;

use std::sync::OnceLock;

/// A permute from a strided source, already in the output's axis order, into a C-ordered array.
#[repr(C)]
pub struct Job {
    src: *const u8,
    dst: *mut u8,
    item_size: usize,
    ndim: usize,
    shape: *const usize,
    /// In elements.
    src_strides: *const isize,
    /// The same in every call of a process.
    threads: usize,
}

impl Job {
    /// # Safety
    /// The job describes two separate, live arrays.
    unsafe fn axes(&self) -> (&[usize], &[isize]) {
        // SAFETY: the caller's promise.
        unsafe {
            (std::slice::from_raw_parts(self.shape, self.ndim), std::slice::from_raw_parts(self.src_strides, self.ndim))
        }
    }
}

/// Copies as many bytes as the job moves, with `memcpy` (0) or a streaming loop (1).
///
/// # Safety
/// As for [`Job::axes`]. That many bytes are readable from `src`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plain_copy(job: &Job, variant: usize) {
    static HELPERS: OnceLock<Option<rayon::ThreadPool>> = OnceLock::new();
    let helpers = HELPERS.get_or_init(|| plain_copy::helpers_for(job.threads).expect("threads can be started"));
    // SAFETY: the caller's promise.
    let (src, dst) = unsafe {
        let len = job.axes().0.iter().product::<usize>() * job.item_size;
        (std::slice::from_raw_parts(job.src, len), std::slice::from_raw_parts_mut(job.dst, len))
    };
    plain_copy::copy_on_threads(plain_copy::PLAIN_COPIES[variant], helpers.as_ref(), src, dst);
}
