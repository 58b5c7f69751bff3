//! Writes a file so that it appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

/// Starts a file beside `path` that takes its place, and its permissions, when it is committed.
///
/// On Linux the file has no name until then, so even a kill leaves nothing behind.
pub(super) fn begin_replacing(path: &Path) -> io::Result<AtomicWriteFile> {
    // These stand for an open stream, which a rename would take a file away from.
    if path == Path::new("-")
        || ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|stream| path.starts_with(stream))
    {
        return Err(io::Error::other("the output must be a regular file, not a stream"));
    }
    match fs::metadata(path) {
        Ok(existing) if !existing.is_file() => Err(io::Error::other("the output must be a regular file")),
        Ok(_) => {
            // Renaming would get past a file's write protection, and would replace a link instead of its target.
            File::options().append(true).open(path)?;
            AtomicWriteFile::open(path.canonicalize()?)
        }
        Err(missing) if missing.kind() == ErrorKind::NotFound => match path.read_link() {
            Ok(target) => begin_replacing(&path.with_file_name("").join(target)),
            Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => Err(missing),
            Err(_) => AtomicWriteFile::open(path),
        },
        Err(other) => Err(other),
    }
}
