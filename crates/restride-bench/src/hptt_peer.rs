//! HPTT, through the `hptt` crate. Its one-call interface plans in every call.

use hptt::MemoryOrder;

use crate::Job;

/// Says whether it took the job: HPTT moves only floats, from sources without gaps.
///
/// # Safety
/// As for [`Job::axes`]. Both arrays are aligned for their elements, which are real floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hptt(job: &Job) -> bool {
    // SAFETY: the caller's promise.
    let (shape, strides) = unsafe { job.axes() };
    let mut slowest_first: Vec<usize> = (0..shape.len()).collect();
    slowest_first.sort_by_key(|&axis| -strides[axis]);
    let src_shape: Vec<usize> = slowest_first.iter().map(|&axis| shape[axis]).collect();
    let dense =
        |(level, &axis): (usize, &usize)| strides[axis] == src_shape[level + 1..].iter().product::<usize>() as isize;
    if !slowest_first.iter().enumerate().all(dense) {
        return false;
    }
    let mut axes: Vec<usize> = (0..shape.len()).collect();
    axes.sort_by_key(|&level| slowest_first[level]);
    let len = shape.iter().product();
    macro_rules! transpose {
        ($function:ident) => {{
            // SAFETY: both arrays are `len` floats without gaps.
            let (src, dst) = unsafe {
                (std::slice::from_raw_parts(job.src.cast(), len), std::slice::from_raw_parts_mut(job.dst.cast(), len))
            };
            hptt::$function(&axes, 1.0, src, &src_shape, 0.0, dst, job.threads, MemoryOrder::RowMajor).is_ok()
        }};
    }
    match job.item_size {
        4 => transpose!(transpose_f32),
        8 => transpose!(transpose_f64),
        _ => false,
    }
}
