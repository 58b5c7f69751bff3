//! Writes a file so that it appears whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

/// A file beside a path that takes its place, and its permissions, when it is finished.
///
/// On Linux it has no name until then, so even a kill leaves nothing behind.
pub(super) struct Replacement {
    pub file: AtomicWriteFile,
    /// The path, if no file has it yet.
    free_path: Option<PathBuf>,
}

impl Replacement {
    /// Whether finishing waits for the disk. A crash can then not leave an old file gone and the new one unwritten.
    pub fn flushes(&self) -> bool {
        self.free_path.is_none()
    }

    pub fn finish(self) -> io::Result<()> {
        match &self.free_path {
            #[cfg(target_os = "linux")]
            Some(path) if link(self.file.as_file(), path).is_ok() => self.file.discard(),
            _ => self.file.commit(),
        }
    }
}

/// Gives an open file a name, unless that is taken or the file system has no links.
#[cfg(target_os = "linux")]
fn link(file: &File, path: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, linkat};
    use std::os::fd::AsRawFd;
    Ok(linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

pub(super) fn begin_replacing(path: &Path) -> io::Result<Replacement> {
    let (target, existing) = resolve(path)?;
    Ok(Replacement { file: AtomicWriteFile::open(&target)?, free_path: existing.is_none().then_some(target) })
}

/// The absolute path that a new file must be renamed to, and what is there now.
pub(super) fn resolve(path: &Path) -> io::Result<(PathBuf, Option<Metadata>)> {
    // These stand for an open stream, which a rename would take a file away from.
    if path == Path::new("-")
        || ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|stream| path.starts_with(stream))
    {
        return Err(io::Error::other("the output must be a regular file, not a stream"));
    }
    match fs::metadata(path) {
        Ok(existing) if !existing.is_file() => Err(io::Error::other("the output must be a regular file")),
        Ok(existing) => {
            // Renaming would get past a file's write protection, and would replace a link instead of its target.
            File::options().append(true).open(path)?;
            Ok((path.canonicalize()?, Some(existing)))
        }
        Err(missing) if missing.kind() == ErrorKind::NotFound => match path.read_link() {
            Ok(target) => resolve(&path.with_file_name("").join(target)),
            Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => Err(missing),
            Err(_) => Ok((std::path::absolute(path)?, None)),
        },
        Err(other) => Err(other),
    }
}
