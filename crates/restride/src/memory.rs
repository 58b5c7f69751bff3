//! Allocation of arrays.

use crate::error::{Result, error};

/// An empty vector with room for `len` elements, on huge pages where the system allows. Nothing is zeroed.
pub(crate) fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut data = Vec::<T>::new();
    data.try_reserve_exact(len)
        .map_err(|_| error!(Memory, "cannot allocate {} bytes", len as u128 * size_of::<T>() as u128))?;
    #[cfg(target_os = "linux")]
    advise_huge_pages(data.as_mut_ptr().cast(), len * size_of::<T>());
    Ok(data)
}

#[cfg(target_os = "linux")]
fn advise_huge_pages(start: *mut u8, len: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    if len >= 2 * HUGE_PAGE {
        let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
        let advised = (len - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies inside the allocation, and this advice changes no contents. A refusal costs only speed.
        unsafe { libc::madvise(start.add(skipped).cast(), advised, libc::MADV_HUGEPAGE) };
    }
}
