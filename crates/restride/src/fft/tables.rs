//! Estimates the memory in the tables of `rustfft` and `rustdct`, which neither crate reports.

use super::kind::Kind;
use super::line::{Form, Job};

/// Bounds from above for a long line. `tests/allocation.rs` holds them against what is really allocated.
pub(super) struct TableBytes {
    /// What stays with the plan.
    pub kept: usize,
    /// The most that is held while the plan is made.
    pub peak: usize,
}

impl TableBytes {
    pub fn of(job: &Job, is_double: bool) -> Self {
        // The length of the complex transform that does the work, and the twiddles that are applied round it.
        let (len, twiddles) = match job.form {
            Form::Cosines(kind @ (Kind::Dct1 | Kind::Dst1), _) => (kind.gain(job.len) as usize, 0),
            Form::Cosines(..) => (job.len, job.len),
            _ => job.core_len().filter(|&len| len < job.len).map_or((job.len, 0), |len| (len, len)),
        };
        // The large prime factors together become a convolution, of two to three times their product.
        let mut rough = len;
        for prime in [2, 3, 5, 7] {
            while rough.is_multiple_of(prime) {
                rough /= prime;
            }
        }
        let bytes = |per_point: f64, per_rough_point: f64| {
            let entries = per_point * len as f64 + per_rough_point * rough as f64 + twiddles as f64;
            (entries * if is_double { 16.0 } else { 8.0 }) as usize
        };
        Self { kept: bytes(1.1, 7.0), peak: bytes(3.1, 12.0) }
    }
}
