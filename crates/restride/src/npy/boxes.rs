//! Reads and writes a box of the array in a `.npy` file, so that many ranks can share one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use positioned_io::{ReadAt, WriteAt};
use tempfile::NamedTempFile;

use super::descr::Descr;
use super::header::Header;
use super::{ArrayFile, io_error, replace};
use crate::copy::problem::copy_nest;
use crate::copy::{Cold, Conversion, convert_places, copy_region};
use crate::dtype::{ByteOrder, DType, Encoding};
use crate::error::{Result, error};
use crate::layout::{Item, Operand, Order, Place, Region, Tiles, check_size};
use crate::memory::zeroed;

/// A box goes through a buffer of this size, in tiles that keep runs of the array in memory too.
const BUFFER_BYTES: usize = 4 << 20;
const RUN_BYTES: usize = 256;

/// A tile of a box, in a buffer.
struct Tile<'a> {
    bytes: &'a mut [u8],
    in_memory: Region,
    /// Its addresses are offsets in the file.
    in_file: Region,
}

impl Tile<'_> {
    fn in_buffer(&mut self) -> Region {
        Region::dense(self.bytes.as_mut_ptr(), self.in_file.item_size, &self.in_file.shape)
    }

    /// Each range of the file, with its place in the buffer.
    fn each_run(&mut self, mut visit: impl FnMut(u64, &mut [u8]) -> Result<()>) -> Result<()> {
        let [buffer, file] = [self.in_buffer(), self.in_file.clone()].map(|region| region.place().geometry);
        let (len, runs) = copy_nest(&buffer, &file, self.in_file.item_size)?.split_run([1, 1]);
        runs.offsets().try_for_each(|[in_file, in_buffer]| {
            visit(self.in_file.origin.addr() as u64 + in_file as u64, &mut self.bytes[in_buffer as usize..][..len])
        })
    }
}

/// Goes through a box in the file's order.
fn each_tile(in_file: &Region, in_memory: &Region, mut visit: impl FnMut(Tile<'_>) -> Result<()>) -> Result<()> {
    let (order, size) = (in_file.memory_order(), in_file.item_size);
    let (in_file, in_memory) = (in_file.permuted(&order), in_memory.permuted(&order));
    if in_file.bytes() == 0 {
        return Ok(());
    }
    let tiles = Tiles::across(&in_file.shape, BUFFER_BYTES / size, &in_memory.memory_order(), RUN_BYTES / size);
    let mut buffer = zeroed(tiles.largest() * size)?;
    tiles.all().try_for_each(|tile| {
        let (in_file, in_memory) = (in_file.cut(&tile), in_memory.cut(&tile));
        visit(Tile { bytes: &mut buffer[..in_file.bytes()], in_memory, in_file })
    })
}

impl ArrayFile {
    /// The element type, as a Python literal.
    #[doc(hidden)]
    pub fn descr(&self) -> String {
        self.descr.text()
    }

    /// Refuses a type other than the file's, in either byte order. A type that is not a number is known by its size.
    pub(crate) fn check_holds(&self, item: &Item) -> Result<()> {
        let (stored, wanted) = (self.descr.encoding(), item.encoding);
        let is_same = match [stored, wanted].map(|encoding| encoding.map(|encoding| encoding.dtype)) {
            [None, None | Some(DType::BF16)] => self.item_size() == item.size,
            [stored, wanted] => stored == wanted,
        };
        if !is_same {
            return Err(error!(
                Type,
                "{} holds elements of {}, not {item}",
                self.path.display(),
                self.describe_dtype()
            ));
        }
        Ok(())
    }

    /// Reads a box of the last axes into `dst`. `are_values` checks the bytes of elements that are not numbers.
    ///
    /// # Safety
    /// `dst` is writable, and has the box's shape and a type that passes [`Self::check_holds`], unless both are numbers.
    pub(crate) unsafe fn read_box(
        &self,
        ranges: &[Range<usize>],
        dst: &Operand,
        are_values: fn(&[u8]) -> bool,
    ) -> Result<()> {
        let start = std::ptr::without_provenance_mut(self.start as usize);
        let whole = Place::new(start, self.item_size(), self.layout.in_bytes(self.item_size())?);
        each_tile(&Region::of(&whole)?.cut(ranges), &dst.region, |mut tile| {
            tile.each_run(|at, run| {
                self.file.read_exact_at(at, run).map_err(|cause| io_error("read", &self.path, cause))
            })?;
            // SAFETY: the caller's promise. The buffer holds the tile, and only valid values are written.
            unsafe {
                match dst.item.encoding {
                    Some(to) => {
                        let from = self.descr.encoding().unwrap_or(Encoding::new(to.dtype, ByteOrder::NATIVE));
                        convert_places(
                            (&tile.in_buffer().place(), from),
                            (&tile.in_memory.place(), to),
                            Conversion::new(),
                        )?;
                    }
                    None if are_values(tile.bytes) => copy_region(&tile.in_buffer(), &tile.in_memory, Cold::default()),
                    None => {
                        return Err(error!(Format, "{} holds bytes that are not {}", self.path.display(), dst.item));
                    }
                }
            }
            Ok(())
        })
    }
}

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
