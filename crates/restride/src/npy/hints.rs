//! Keeps the disk busy while windows are copied. These affect speed alone, and only Linux gets them.

use std::fs::File;
use std::ops::Range;

/// Starts to read some bytes into the system's cache.
#[allow(unused_variables)]
pub(super) fn start_reading(file: &File, bytes: Range<u64>) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and the call touches no memory of ours.
    unsafe {
        use std::os::fd::AsRawFd;
        libc::posix_fadvise(
            file.as_raw_fd(),
            bytes.start as _,
            (bytes.end - bytes.start) as _,
            libc::POSIX_FADV_WILLNEED,
        );
    }
}

/// Starts to write the bytes before `end` to the disk, which leaves less for the flush at the end.
#[allow(unused_variables)]
pub(super) fn start_flushing(file: &File, end: u64) {
    // A length of zero would mean the whole file.
    #[cfg(target_os = "linux")]
    if end > 0 {
        use std::os::fd::AsRawFd;
        // SAFETY: the descriptor is open, and the call touches no memory of ours. The final flush reports any failure.
        unsafe { libc::sync_file_range(file.as_raw_fd(), 0, end as _, libc::SYNC_FILE_RANGE_WRITE) };
    }
}
