//! Files that have no name until they are given one. Only Linux has them, on most of its local file systems.

#![cfg_attr(not(target_os = "linux"), allow(unused_variables))]

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// An empty file on the file system of `folder`, open for writing.
pub(super) fn create(folder: &Path) -> Option<File> {
    #[cfg(target_os = "linux")]
    {
        use std::os::unix::fs::OpenOptionsExt;
        let file = File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder).ok()?;
        // Without /proc, it could never be given a name.
        identity(&path_of(&file)).map(|_| file)
    }
    #[cfg(not(target_os = "linux"))]
    None
}

/// Gives the file a name, unless that is taken.
pub(super) fn link(file: &File, name: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, linkat};
        Ok(linkat(CWD, path_of(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
    #[cfg(not(target_os = "linux"))]
    Err(io::ErrorKind::Unsupported.into())
}

/// The path by which this process, and others of the same user on this machine, can open the file again.
pub(super) fn path_of(file: &File) -> PathBuf {
    #[cfg(target_os = "linux")]
    {
        // A container's own process numbers need not be those of its /proc.
        let process = Path::new("/proc").join(Path::new("/proc/self").read_link().unwrap_or_default());
        process.join(format!("fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)))
    }
    #[cfg(not(target_os = "linux"))]
    PathBuf::new()
}

/// Tells the file at `path` from every other, on this machine or any. Elsewhere the same path may lead to another file.
pub(super) fn identity(path: &Path) -> Option<String> {
    #[cfg(target_os = "linux")]
    {
        use std::os::unix::fs::MetadataExt;
        let (file, machine) = (path.metadata().ok()?, std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?);
        Some(format!("{} {} {}", machine.trim(), file.dev(), file.ino()))
    }
    #[cfg(not(target_os = "linux"))]
    None
}
