//! A `.npy` file that many ranks write at once. They find it by its name, so unlike a [`replace`]ment it has one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use positioned_io::WriteAt;
use tempfile::NamedTempFile;

use super::boxes::each_tile;
use super::descr::Descr;
use super::header::Header;
use super::{io_error, replace};
use crate::copy::{Cold, copy_region};
use crate::error::{Result, error};
use crate::layout::{Item, Operand, Order, Region, check_size};

/// A `.npy` file in C order that is being written beside its path. Unless it is finished, it is removed.
pub(crate) struct Draft {
    file: NamedTempFile,
    target: PathBuf,
}

/// The header of a file of such elements.
fn header(item: &Item, shape: &[usize]) -> Result<Vec<u8>> {
    check_size(shape, item.size)?;
    Ok(Header { descr: Descr::of(item)?, shape: shape.to_vec(), order: Order::C }.to_bytes())
}

impl Draft {
    pub fn new(path: &Path, item: &Item, shape: &[usize]) -> Result<Self> {
        let header = header(item, shape)?;
        let create = || {
            let (target, existing) = replace::resolve(path)?;
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
            let mut file = builder.prefix(".restride-").tempfile_in(target.parent().unwrap_or(&target))?;
            existing.map_or(Ok(()), |existing| fs::set_permissions(file.path(), existing.permissions()))?;
            file.write_all(&header)?;
            file.as_file().set_len(header.len() as u64 + (shape.iter().product::<usize>() * item.size) as u64)?;
            // On a network file system, the others must not see the file shorter than it is.
            file.as_file().sync_all().map(|()| Self { file, target })
        };
        create().map_err(|cause| io_error("write", path, cause))
    }

    /// Its name, in the folder that [`Self::write_box`] finds.
    pub fn name(&self) -> String {
        self.file.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Writes a box of the last axes into the draft of `path` called `name`, and waits for the disk.
    ///
    /// # Safety
    /// `src` is readable, and has the box's shape.
    pub unsafe fn write_box(
        path: &Path,
        name: &str,
        shape: &[usize],
        ranges: &[Range<usize>],
        src: &Operand,
    ) -> Result<()> {
        let failed = |cause: io::Error| io_error("write", path, cause);
        let start = std::ptr::without_provenance_mut(header(&src.item, shape)?.len());
        let draft = replace::resolve(path).map_err(failed)?.0.with_file_name(name);
        let mut file = File::options().write(true).open(draft).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => error!(Io, "{} is not in the folder that rank 0 sees", path.display()),
            _ => failed(cause),
        })?;
        each_tile(&Region::dense(start, src.item.size, shape).cut(ranges), &src.region, |mut tile| {
            // SAFETY: the caller's promise, and the buffer holds the tile.
            unsafe { copy_region(&tile.in_memory.clone(), &tile.in_buffer(), Cold::default()) };
            tile.each_run(|at, run| file.write_all_at(at, run).map_err(failed))
        })?;
        file.sync_data().map_err(failed)
    }

    pub fn finish(self) -> Result<()> {
        self.file.persist(&self.target).map_err(|cause| io_error("write", &self.target, cause.error))?;
        // The new name outlasts a crash only once its folder is on the disk. Not every system can flush one.
        _ = self.target.parent().map(|folder| File::open(folder).and_then(|folder| folder.sync_all()));
        Ok(())
    }
}
