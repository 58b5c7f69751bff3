//! Writes a file so that it appears whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tempfile::{Builder, NamedTempFile, TempPath};

use super::unnamed;

static ON_HIDDEN_NAME: OnceLock<fn(&Path)> = OnceLock::new();

/// Has `notify` called with each hidden file just before it is made, so that a program can remove it on a signal.
pub fn on_hidden_name(notify: fn(&Path)) {
    _ = ON_HIDDEN_NAME.set(notify);
}

/// What a draft is called until it is finished.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Naming {
    /// Nothing, where the file system allows that, so that even a kill leaves nothing behind.
    Unnamed,
    /// A hidden name, by which other machines can find it.
    Hidden,
}

/// A file beside a path. It takes that path's place when it is finished, and is otherwise removed.
pub(crate) struct Draft {
    /// It is open only for writing. NFS would otherwise read whole pages in, and write other ranks' parts of them back.
    pub file: File,
    hidden: Option<TempPath>,
    /// The path as it was given, with its links followed, and the same from the root.
    given: PathBuf,
    target: PathBuf,
    replaces: bool,
}

impl Draft {
    pub fn new(path: &Path, naming: Naming) -> io::Result<Self> {
        let (given, existing) = resolve(path)?;
        let target = std::path::absolute(&given)?;
        let (file, hidden) = match (naming == Naming::Unnamed).then(|| unnamed::create(folder_of(&target))).flatten() {
            Some(file) => (file, None),
            None => {
                let (file, name) =
                    hidden_beside(&target, |name| File::options().write(true).create_new(true).open(name))?;
                (file, Some(name))
            }
        };
        existing.iter().try_for_each(|existing| copy_owner_and_mode(existing, &file))?;
        Ok(Self { file, hidden, given, target, replaces: existing.is_some() })
    }

    /// The path by which another process can open a draft that has a name. It is relative if the given one was, since
    /// machines may mount a folder in different places.
    pub fn hidden_path(&self) -> Option<PathBuf> {
        Some(self.given.with_file_name(self.hidden.as_ref()?.file_name()?))
    }

    /// Whether finishing has to wait for the disk. A crash must not leave an old file gone and the new one unwritten. And
    /// network file systems, which have no unnamed files, report a failed write for certain only to a flush.
    pub fn needs_flush(&self) -> bool {
        self.replaces || self.hidden.is_some()
    }

    /// Gives the file its name, and leaves the flush to the system if that is safe.
    pub fn finish(self) -> io::Result<()> {
        if !self.needs_flush() {
            close(self.file.try_clone()?)?;
            // This fails if a file has appeared there meanwhile.
            if unnamed::link(&self.file, &self.target).is_ok() {
                return Ok(());
            }
        }
        self.flush_and_finish()
    }

    pub fn flush_and_finish(self) -> io::Result<()> {
        self.file.sync_all()?;
        // Only a rename replaces a file in one step, and that needs a name to start from.
        let hidden = match self.hidden {
            Some(hidden) => hidden,
            None => hidden_beside(&self.target, |name| unnamed::link(&self.file, name))?.1,
        };
        close(self.file)?;
        hidden.persist(&self.target)?;
        // The new name outlasts a crash only once its folder is on the disk. Not every system can flush one.
        _ = File::open(folder_of(&self.target)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

/// Closes a file and checks the result, which dropping it does not. A quota may be reported no sooner.
pub(super) fn close(file: File) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is the file's own, and nothing uses it again.
    if unsafe { libc::close(std::os::fd::IntoRawFd::into_raw_fd(file)) } != 0 {
        return Err(io::Error::last_os_error());
    }
    #[cfg(not(target_os = "linux"))]
    drop(file);
    Ok(())
}

fn folder_of(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}

/// Has `make` create a file under a new hidden name.
fn hidden_beside<T>(target: &Path, make: impl Fn(&Path) -> io::Result<T>) -> io::Result<(T, TempPath)> {
    let announced = |name: &Path| {
        ON_HIDDEN_NAME.get().inspect(|notify| notify(name));
        make(name)
    };
    Builder::new().prefix(".restride-").make_in(folder_of(target), announced).map(NamedTempFile::into_parts)
}

fn copy_owner_and_mode(existing: &Metadata, file: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, but any member of its group may keep that.
        _ = fchown(file, Some(existing.uid()), Some(existing.gid()))
            .or_else(|_| fchown(file, None, Some(existing.gid())));
    }
    file.set_permissions(existing.permissions())
}

/// The path that a new file must be renamed to, and what is there now.
fn resolve(path: &Path) -> io::Result<(PathBuf, Option<Metadata>)> {
    // These stand for an open stream, which a rename would take a file away from.
    if path == Path::new("-")
        || ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|stream| path.starts_with(stream))
    {
        return Err(io::Error::other("the output must be a regular file, not a stream"));
    }
    let existing = match fs::metadata(path) {
        Ok(existing) if !existing.is_file() => return Err(io::Error::other("the output must be a regular file")),
        Ok(existing) => Some(existing),
        Err(missing)
            if missing.kind() == ErrorKind::NotFound && !path.as_os_str().as_encoded_bytes().ends_with(b"/") =>
        {
            None
        }
        Err(other) => return Err(other),
    };
    // Renaming would replace a link instead of its target, and would get past a file's write protection.
    if let Ok(target) = path.read_link() {
        return resolve(&path.with_file_name("").join(target));
    } else if existing.is_some() {
        File::options().append(true).open(path)?;
    }
    Ok((path.to_owned(), existing))
}
