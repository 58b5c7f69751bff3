//! The `strided-perm` crate.

use std::sync::OnceLock;

use strided_view::{StridedView, StridedViewMut};
use threadteam::{Exec, Pool};

use crate::Job;

/// Says whether it took the job.
///
/// # Safety
/// As for [`Job::axes`]. Both arrays are aligned for their elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn strided_perm(job: &Job) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        match job.item_size {
            1 => run::<u8>(job),
            2 => run::<u16>(job),
            4 => run::<f32>(job),
            8 => run::<f64>(job),
            16 => run::<[f64; 2]>(job),
            _ => None,
        }
    }
    .is_some()
}

unsafe fn run<T: Copy + Send + Sync + 'static>(job: &Job) -> Option<()> {
    static POOL: OnceLock<Pool> = OnceLock::new();
    let pool = POOL.get_or_init(|| Pool::builder().threads(job.threads).build().expect("threads can be started"));
    // SAFETY: the caller's promise.
    let (shape, strides) = unsafe { job.axes() };
    let reaches = || shape.iter().zip(strides).map(|(&extent, &stride)| (extent as isize - 1) * stride);
    let (below, span) =
        (-reaches().filter(|&reach| reach < 0).sum::<isize>(), reaches().map(isize::unsigned_abs).sum::<usize>() + 1);
    let dst_strides: Vec<isize> =
        (1..=shape.len()).map(|axis| shape[axis..].iter().product::<usize>() as isize).collect();
    // SAFETY: the slices span the two arrays exactly.
    let (src, dst) = unsafe {
        let src = std::slice::from_raw_parts(job.src.cast::<T>().offset(-below), span);
        (src, std::slice::from_raw_parts_mut(job.dst.cast::<T>(), shape.iter().product()))
    };
    let src = StridedView::new(src, shape, strides, below).ok()?;
    let mut dst = StridedViewMut::new(dst, shape, &dst_strides, 0).ok()?;
    strided_perm::copy_into(&mut dst, &src, Exec::new(pool, job.threads).ok()?).ok()
}
