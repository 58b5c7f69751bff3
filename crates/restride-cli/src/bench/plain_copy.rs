//! The yardstick: the plain copies that a permute is compared with. The fastest of them counts.

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

/// Copies between slices of equal length.
pub type PlainCopy = fn(&[u8], &mut [u8]);

/// The C library's `memcpy` streams only above a size of its own choosing, so a loop that always streams stands beside it.
pub const PLAIN_COPIES: [PlainCopy; 2] = [|src, dst| dst.copy_from_slice(src), streaming_copy];

/// The threads beside the caller's.
pub fn helpers_for(threads: usize) -> Result<Option<ThreadPool>, ThreadPoolBuildError> {
    (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads - 1).build()).transpose()
}

/// Shares a copy evenly among `helpers`, if any, and the calling thread.
pub fn copy_on_threads(copy: PlainCopy, helpers: Option<&ThreadPool>, src: &[u8], dst: &mut [u8]) {
    let Some(helpers) = helpers else { return copy(src, dst) };
    let share = src.len().div_ceil(helpers.current_num_threads() + 1).next_multiple_of(64);
    helpers.in_place_scope(|scope| {
        let mut shares = src.chunks(share).zip(dst.chunks_mut(share));
        let own = shares.next();
        shares.for_each(|(src, dst)| scope.spawn(move |_| copy(src, dst)));
        own.into_iter().for_each(|(src, dst)| copy(src, dst));
    });
}

fn streaming_copy(src: &[u8], dst: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the CPU has AVX.
        return unsafe { streaming_copy_avx(src, dst) };
    }
    dst.copy_from_slice(src);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
fn streaming_copy_avx(src: &[u8], dst: &mut [u8]) {
    use std::arch::x86_64::{_mm_sfence, _mm256_loadu_si256, _mm256_stream_si256};

    let start = dst.as_ptr().align_offset(64).min(dst.len());
    let end = dst.len() - (dst.len() - start) % 64;
    for (from, to) in src[start..end].chunks_exact(32).zip(dst[start..end].chunks_exact_mut(32)) {
        // SAFETY: both chunks are 32 bytes long, `to` is aligned, and the fence follows.
        unsafe { _mm256_stream_si256(to.as_mut_ptr().cast(), _mm256_loadu_si256(from.as_ptr().cast())) }
    }
    _mm_sfence();
    dst[..start].copy_from_slice(&src[..start]);
    dst[end..].copy_from_slice(&src[end..]);
}
