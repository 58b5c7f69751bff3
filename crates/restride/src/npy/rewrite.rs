//! Copies an array from one file to another, a window at a time.

use std::fmt::{self, Debug};
use std::fs::File;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use positioned_io::{ReadAt, WriteAt};

use super::windows::{Image, Window, Windows};
use super::{budget, draft, hints, io_error};
use crate::copy::copy_ranges;
use crate::error::{Result, error};
use crate::layout::{Geometry, Place};
use crate::memory::zeroed;
use crate::nest::{DST, SRC};
use crate::threads::num_threads;

/// A smaller budget would only cost time; the program itself is larger.
const LEAST_MEMORY: usize = 1 << 20;

/// How a file is written.
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
/// use restride::npy::{ArrayFile, WriteOptions};
/// use restride::{Layout, Order};
/// let (folder, written) = (tempfile::tempdir()?, AtomicU64::new(0));
/// let path = folder.path().join("matrix.raw");
/// std::fs::write(&path, [0; 24])?;
///
/// let report = |done, _total| written.store(done, Relaxed);
/// let options = WriteOptions::new().memory(64 << 20).progress(&report);
/// ArrayFile::open_raw(&path, &Layout::new(&[2, 3], "c,c")?, "f4")?.write_permuted(&path, &[1, 0], Order::C, options)?;
/// assert_eq!(written.into_inner(), 24);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Default)]
pub struct WriteOptions<'a> {
    memory: Option<usize>,
    progress: Option<&'a (dyn Fn(u64, u64) + Sync)>,
}

impl<'a> WriteOptions<'a> {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Limits the buffers to this many bytes, or to 1 MiB if that is more.
    ///
    /// The default is a quarter of the memory that is available, up to 1 GiB.
    #[must_use]
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// Has `report` called from time to time, on any thread, with the bytes of elements written so far and in all.
    #[must_use]
    pub fn progress(self, report: &'a (dyn Fn(u64, u64) + Sync)) -> Self {
        Self { progress: Some(report), ..self }
    }

    pub(super) fn budget(&self) -> usize {
        self.memory.unwrap_or_else(budget::default_bytes).max(LEAST_MEMORY)
    }
}

impl Debug for WriteOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteOptions").field("memory", &self.memory).finish_non_exhaustive()
    }
}

/// An array in an open file.
pub(super) struct Stored<'a> {
    pub file: &'a File,
    pub path: &'a Path,
    /// Where its data starts.
    pub start: u64,
    pub geometry: Geometry,
}

/// Writes the elements of `src` into `dst`, which has their shape and holds zeros.
pub(super) struct Job<'a> {
    pub src: Stored<'a>,
    pub dst: Stored<'a>,
    pub item_size: usize,
    /// Whether a flush follows, which is then best started early.
    pub flushes: bool,
}

impl Job<'_> {
    pub fn run(&self, budget: usize, options: &WriteOptions<'_>) -> Result<()> {
        let Self { ref src, ref dst, item_size, .. } = *self;
        if src.geometry.is_empty() || item_size == 0 {
            return Ok(());
        }
        // One worker reads and copies while the other writes. More would queue for the file.
        let workers = num_threads().min(2);
        let windows = Windows::new([&dst.geometry, &src.geometry], item_size, budget / workers)?;
        let (count, total) = (windows.count(), (src.geometry.shape().iter().product::<usize>() * item_size) as u64);
        let (taken, done) = (AtomicUsize::new(0), Mutex::new(0));
        let work = || {
            let mut worker = Worker {
                job: self,
                output: dst.file.try_clone().map_err(|cause| io_error("write", dst.path, cause))?,
                windows: &windows,
                buffers: [zeroed(windows.buffer_bytes(DST))?, zeroed(windows.buffer_bytes(SRC))?],
            };
            loop {
                let number = taken.fetch_add(1, Ordering::Relaxed);
                if number >= count {
                    return draft::close(worker.output).map_err(|cause| io_error("write", dst.path, cause));
                }
                let bytes = worker.move_window(&windows.window(number))?;
                if let (Some(report), Ok(mut done)) = (options.progress, done.lock()) {
                    *done += bytes as u64;
                    report(*done, total);
                }
            }
        };
        let work = || work().inspect_err(|_| taken.store(count, Ordering::Relaxed));
        // The second is not one of the pool's threads, which the copies need.
        std::thread::scope(|scope| {
            let second =
                (workers.min(count) > 1).then(|| std::thread::Builder::new().spawn_scoped(scope, work).ok()).flatten();
            let own = work();
            second
                .map_or(Ok(()), |second| second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .and(own)
        })
    }
}

struct Worker<'a> {
    job: &'a Job<'a>,
    /// A handle of its own on the destination.
    output: File,
    windows: &'a Windows,
    buffers: [Vec<u8>; 2],
}

impl Worker<'_> {
    /// Gives the bytes of the window's elements.
    fn move_window(&mut self, window: &Window) -> Result<usize> {
        let Self { job: Job { src, dst, flushes, .. }, output, windows, buffers: [to, from] } = self;
        let place = |image: &Image, buffer: &mut [u8]| -> Result<Place> {
            let geometry = Geometry::from_maps(windows.shape(), &image.maps, 0, windows.item_size)?;
            Ok(Place::new(
                buffer[..image.bytes()].as_mut_ptr().wrapping_offset(image.origin),
                windows.item_size,
                geometry,
            ))
        };
        let written = windows.image(DST, window);
        let bytes = window.iter().map(ExactSizeIterator::len).product::<usize>() * windows.item_size;
        if written.bytes() > bytes {
            to[..written.bytes()].fill(0);
        }
        for part in windows.reads(window) {
            let read = windows.image(SRC, &part);
            for start in read.runs.offsets().map(|[in_file, _]| src.start + in_file as u64) {
                hints::start_reading(src.file, start..start + read.run_bytes as u64);
            }
            for [in_file, in_memory] in read.runs.offsets() {
                let run = &mut from[in_memory as usize..][..read.run_bytes];
                src.file.read_exact_at(src.start + in_file as u64, run).map_err(|cause| match cause.kind() {
                    std::io::ErrorKind::UnexpectedEof => error!(Io, "{} shrank while it was read", src.path.display()),
                    _ => io_error("read", src.path, cause),
                })?;
            }
            // SAFETY: an image's maps lead its window's indices, and the padding of whole blocks, to its own bytes.
            unsafe { copy_ranges(&place(&read, from)?, &place(&written, to)?, &part) }?;
        }
        for [in_file, in_memory] in written.runs.offsets() {
            let run = &to[in_memory as usize..][..written.run_bytes];
            output.write_all_at(dst.start + in_file as u64, run).map_err(|cause| io_error("write", dst.path, cause))?;
        }
        if *flushes {
            // Windows go in the destination's order, so what lies before this one is complete, or nearly.
            hints::start_flushing(output, dst.start + written.runs.start[0] as u64);
        }
        Ok(bytes)
    }
}
