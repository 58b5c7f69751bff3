//! Times and checks permutes in the host's memory.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use memmap2::MmapMut;
use rayon::ThreadPool;
use restride::{CopyPlan, View, ViewMut};

use super::cases::Case;
use super::plain_copy::{PLAIN_COPIES, copy_on_threads, helpers_for};
use super::{Measurement, Planning};

/// Large NumPy arrays start this far into a cache line, so ours do too.
const MISALIGNMENT: usize = 16;
/// Small cases are repeated until about this many bytes have moved, so that the clock can time them.
const BYTES_PER_TIMING: usize = 16 << 20;
/// How many elements of each result are checked.
const CHECKED: usize = 1 << 17;

pub struct HostBench {
    src: MmapMut,
    dst: MmapMut,
    helpers: Option<ThreadPool>,
}

impl HostBench {
    /// Refuses bad cases before anything is timed.
    pub fn new(cases: &[Case], threads: usize) -> Result<Self> {
        let mut largest = [0; 2];
        for case in cases {
            let (src, dst) = case.layouts()?;
            for (bytes, layout) in largest.iter_mut().zip([src, dst]) {
                *bytes = layout.buffer_len().saturating_mul(case.item_size()?).max(*bytes);
            }
        }
        let (mut src, dst) = (buffer(largest[0])?, buffer(largest[1])?);
        fastrand::Rng::with_seed(0).fill(&mut src);
        Ok(Self { src, dst, helpers: helpers_for(threads)? })
    }

    pub fn measure(&mut self, case: Case, repeats: u32) -> Result<Measurement> {
        let ((from, to), item_size) = (case.layouts()?, case.item_size()?);
        let bytes = to.buffer_len() * item_size;
        let (src, dst) = (&self.src[MISALIGNMENT..], &mut self.dst[MISALIGNMENT..][..bytes]);
        let calls = (BYTES_PER_TIMING / bytes).clamp(1, 10_000);

        let (mut seconds, mut copy_seconds) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..repeats {
            for copy in PLAIN_COPIES {
                // Threads only slow a small copy down.
                let alone = (self.helpers.is_some() && bytes < BYTES_PER_TIMING).then_some(None);
                for helpers in alone.into_iter().chain([self.helpers.as_ref()]) {
                    let plain = || {
                        copy_on_threads(copy, helpers, &src[..bytes], std::hint::black_box(&mut *dst));
                        Ok(())
                    };
                    copy_seconds = copy_seconds.min(seconds_per_call(calls, plain)?);
                }
            }
            let permute = || {
                Ok(restride::copy(View::from_bytes(src, item_size, &from)?, ViewMut::from_bytes(dst, item_size, &to)?)?)
            };
            seconds = seconds.min(seconds_per_call(calls, permute)?);
        }
        check(&case, src, dst)?;

        let started = Instant::now();
        let plan = CopyPlan::with_item_size(&from, &to, item_size)?;
        let planning_seconds = started.elapsed().as_secs_f64();
        Ok(Measurement {
            case,
            bytes,
            seconds,
            copy_seconds,
            of_a_copy: copy_seconds / seconds,
            planning: Some(Planning { planning_seconds, plan: plan.to_string() }),
        })
    }
}

pub fn buffer(len: usize) -> Result<MmapMut> {
    let buffer =
        MmapMut::map_anon(len.saturating_add(MISALIGNMENT)).with_context(|| format!("cannot allocate {len} bytes"))?;
    // NumPy asks for huge pages too. Where they are refused, they are refused to every contender.
    #[cfg(target_os = "linux")]
    drop(buffer.advise(memmap2::Advice::HugePage));
    Ok(buffer)
}

fn seconds_per_call(calls: usize, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    (0..calls).try_for_each(|_| call())?;
    Ok(started.elapsed().as_secs_f64() / calls as f64)
}

/// Compares the first, the last and many random elements with the source, by plain index arithmetic.
pub fn check(case: &Case, src: &[u8], dst: &[u8]) -> Result<()> {
    let (source, size, ndim) = (case.source()?, case.item_size()?, case.shape.len());
    let count = dst.len() / size;
    let mut rng = fastrand::Rng::with_seed(1);
    for flat in [0, count - 1].into_iter().chain((0..CHECKED).map(|_| rng.usize(..count))) {
        let (mut rest, mut offset) = (flat, 0);
        for axis in case.axes.iter().rev().map(|axis| axis.rem_euclid(ndim as isize) as usize) {
            let (extent, stride) = (case.shape[axis], source.stride(axis).unwrap_or(0));
            let index = rest % extent;
            rest /= extent;
            offset += stride.unsigned_abs() * if stride < 0 { extent - 1 - index } else { index };
        }
        ensure!(
            dst[flat * size..][..size] == src[offset * size..][..size],
            "element {flat} of the result is wrong for shape {:?}",
            case.shape
        );
    }
    Ok(())
}
