//! Removes an unfinished output when a signal ends the command.
//!
//! An output usually has no name until it is whole, and needs none of this. It has a hidden one on a network file system,
//! and when ranks on several machines write it.

use std::ffi::{CString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The latest hidden file. Its name is never freed, since a handler may be reading it.
static HIDDEN: AtomicPtr<c_char> = AtomicPtr::new(std::ptr::null_mut());

pub fn remove_on_signal(hidden: &Path) {
    let Ok(name) = CString::new(hidden.as_os_str().as_bytes()) else { return };
    HIDDEN.store(name.into_raw(), Ordering::Release);
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
        // SAFETY: all zeros is a valid `sigaction`, and the handler makes only calls that a handler may make.
        unsafe {
            let mut current: libc::sigaction = std::mem::zeroed();
            // A signal that is ignored, as under `nohup`, stays so.
            if libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_DFL {
                libc::signal(signal, remove_and_end as extern "C" fn(c_int) as libc::sighandler_t);
            }
        }
    }
}

extern "C" fn remove_and_end(signal: c_int) {
    // SAFETY: the name was stored before the handler was set, and POSIX allows all three calls in a handler.
    unsafe {
        libc::unlink(HIDDEN.load(Ordering::Acquire));
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
