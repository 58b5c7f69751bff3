//! Arrays in files: NumPy's `.npy` format, versions 1 to 3, and raw bytes.

mod boxes;
mod budget;
mod checkpoint;
mod descr;
mod draft;
mod header;
mod hints;
mod literal;
mod rewrite;
#[cfg(test)]
mod tests;
mod unnamed;
pub(crate) mod unstable;
mod windows;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

pub(crate) use checkpoint::{Address, Checkpoint};
pub(crate) use draft::{Draft, Naming};
pub use rewrite::WriteOptions;

use crate::copy::problem::check_shapes;
use crate::dtype::DType;
use crate::error::{Error, ErrorKind, Result, Tuple, error};
use crate::layout::{AxisIndex, Geometry, Layout, Order, permutation};
use descr::Descr;
use header::Header;
use rewrite::{Job, Stored};

/// An array in a file, of any element type with a fixed size.
///
/// It is read a window at a time, so it may be far larger than memory.
///
/// ```
/// use restride::npy::{ArrayFile, WriteOptions};
/// use restride::{Layout, Order};
/// let folder = tempfile::tempdir()?;
/// let (raw, turned) = (folder.path().join("in.raw"), folder.path().join("out.npy"));
/// std::fs::write(&raw, [1, 2, 3, 4, 5, 6])?;
///
/// let (rows, options) = (Layout::new(&[2, 3], "c,c")?, WriteOptions::new().memory(256 << 20));
/// ArrayFile::open_raw(&raw, &rows, "uint8")?.write_permuted(&turned, &[1, 0], Order::C, options)?;
/// assert_eq!(ArrayFile::open(&turned)?.shape(), [3, 2]);
/// assert!(std::fs::read(&turned)?.ends_with(&[1, 4, 2, 5, 3, 6]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct ArrayFile {
    pub(crate) path: PathBuf,
    file: File,
    descr: Descr,
    layout: Layout,
    /// Where the elements start, which is at zero only in a raw file, and how many bytes follow them.
    start: u64,
    trailing: u64,
}

impl ArrayFile {
    /// Opens a `.npy` file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path.as_ref(), |opening, len| {
            let (Header { descr, shape, order }, start) = Header::parse(opening)?;
            let layout = Layout::contiguous(&shape, order)?;
            let (needed, held) = (data_len(&layout, descr.item_size)?, len.saturating_sub(start as u64));
            if held < needed {
                let shape = Tuple(&shape);
                return Err(error!(
                    Format,
                    "the file is truncated: shape {shape} needs {needed} bytes of data, but there are {held}"
                ));
            }
            Ok((descr, layout, start as u64, held - needed))
        })
    }

    /// Opens a file that holds the buffers of `layout`, one after another, and nothing else.
    ///
    /// `dtype` is one of NumPy's spellings, such as `float32`, `f4`, `>f4` or `S10`.
    pub fn open_raw(path: impl AsRef<Path>, layout: &Layout, dtype: &str) -> Result<Self> {
        let descr = Descr::from_spelling(dtype)?;
        Self::open_with(path.as_ref(), |opening, held| {
            let needed = data_len(layout, descr.item_size)?;
            if opening.starts_with(header::MAGIC) && (held != needed || Header::parse(opening).is_ok()) {
                return Err(error!(Format, "this is a .npy file, which has its own shape and dtype"));
            }
            if held == needed {
                return Ok((descr, layout.clone(), 0, 0));
            }
            let (shape, dtype) = (Tuple(layout.shape()), descr.describe());
            Err(error!(
                Format,
                "shape {shape} of {dtype} needs {needed} bytes, but the file has {held}; the tags are {layout}"
            ))
        })
    }

    /// `locate` gets as much of the file as its header takes, and its length.
    fn open_with(path: &Path, locate: impl FnOnce(&[u8], u64) -> Result<(Descr, Layout, u64, u64)>) -> Result<Self> {
        let (file, opening, len) = read_opening(path).map_err(|cause| io_error("read", path, cause))?;
        let (descr, layout, start, trailing) =
            locate(&opening, len).map_err(|refusal| refusal.about(path.display()))?;
        Ok(Self { path: path.to_owned(), file, descr, layout, start, trailing })
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// Where the elements lie in the file, after any header.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The bytes in one element.
    pub fn item_size(&self) -> usize {
        self.descr.item_size
    }

    /// The element type, in either byte order, if it is a number. A file cannot say that it holds bfloat16.
    pub fn dtype(&self) -> Option<DType> {
        self.descr.encoding().map(|encoding| encoding.dtype)
    }

    /// The element type, in words for people.
    pub fn describe_dtype(&self) -> String {
        self.descr.describe()
    }

    /// Writes the array whose axis `i` is axis `axes[i]` of this one, with the same element type and byte order.
    ///
    /// The output is `.npy` if `path` ends so, raw if it ends in `.raw` or `.bin`, and otherwise like this file. It is
    /// written beside `path` and then renamed, so a failure leaves an existing file as it was. `path` may be this file,
    /// which then keeps its format.
    pub fn write_permuted(
        &self,
        path: impl AsRef<Path>,
        axes: &[impl AxisIndex],
        order: Order,
        options: WriteOptions<'_>,
    ) -> Result<()> {
        let path = path.as_ref();
        let src = self.layout.joined_in_bytes(self.item_size())?.permuted(&permutation(axes, self.shape())?);
        let is_npy = self.writes_npy_to(path, self.start > 0)?;
        let header = Header { descr: self.descr.clone(), shape: src.shape().to_vec(), order };
        let layout = Layout::contiguous(src.shape(), order)?;
        self.write(src, path, &if is_npy { header.to_bytes() } else { Vec::new() }, &layout, options)
    }

    /// Writes the buffers of `layout`, which has this array's shape, one after another as raw bytes. Padding and gaps
    /// are zeros.
    ///
    /// `path` is replaced as by [`Self::write_permuted`]. It may not be named `.npy`, or be this file if that is one.
    ///
    /// ```
    /// use restride::npy::{ArrayFile, WriteOptions};
    /// use restride::{DType, Layout};
    /// let folder = tempfile::tempdir()?;
    /// let path = folder.path().join("pixels.raw");
    /// std::fs::write(&path, [1, 2, 3, 4, 5, 6])?;
    ///
    /// let file = ArrayFile::open_raw(&path, &Layout::new(&[2, 3], "c,c")?, "u1")?;
    /// assert_eq!((file.dtype(), file.item_size(), file.layout().stride(0)), (Some(DType::U8), 1, Some(3)));
    /// println!("padding pixels of {}", file.describe_dtype());
    /// file.write_packed(&path, &Layout::new(&[2, 3], "c,vec")?, WriteOptions::new())?;
    /// assert_eq!(std::fs::read(&path)?, [1, 2, 3, 0, 4, 5, 6, 0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn write_packed(&self, path: impl AsRef<Path>, layout: &Layout, options: WriteOptions<'_>) -> Result<()> {
        let path = path.as_ref();
        if self.writes_npy_to(path, false)? {
            let path = path.display();
            return Err(error!(
                Value,
                "{path}: a layout's buffers are written as raw bytes, so they neither get the name .npy nor replace a .npy input"
            ));
        }
        self.write(self.layout.joined_in_bytes(self.item_size())?, path, &[], layout, options)
    }

    fn write(
        &self,
        src: Geometry,
        path: &Path,
        header: &[u8],
        layout: &Layout,
        options: WriteOptions<'_>,
    ) -> Result<()> {
        let (item_size, start) = (self.item_size(), header.len() as u64);
        let (geometry, len) = (layout.joined_in_bytes(item_size)?, data_len(layout, item_size)?);
        check_shapes(&src, &geometry, item_size)?;
        geometry.check_no_overlap(item_size)?;
        let failed = |cause| io_error("write", path, cause);
        let mut output = Draft::new(path, Naming::Unnamed).map_err(failed)?;
        output.file.write_all(header).and_then(|()| output.file.set_len(start + len)).map_err(failed)?;
        let src = Stored { file: &self.file, path: &self.path, start: self.start, geometry: src };
        let dst = Stored { file: &output.file, path, start, geometry };
        let job = Job { src, dst, item_size, flushes: output.needs_flush() };
        job.run(options.budget(), &options)?;
        output.finish().map_err(failed)
    }

    /// `usually` holds for a name that does not tell.
    fn writes_npy_to(&self, path: &Path, usually: bool) -> Result<bool> {
        let name = path.display();
        // The comparison opens the path, which for a pipe would wait for ever.
        if path.is_file() && same_file::is_same_file(&self.path, path).unwrap_or(false) {
            return match self.trailing {
                0 => Ok(self.start > 0),
                lost => {
                    Err(error!(Format, "{name}: replacing the file would lose the {lost} bytes that follow its array"))
                }
            };
        }
        match suffix_of(path).as_deref() {
            Some("npy") => Ok(true),
            Some("raw" | "bin") => Ok(false),
            Some(other @ ("npz" | "gz" | "zip" | "bz2" | "xz" | "zst")) => {
                Err(error!(Value, "{name}: only .npy and raw files are written, not .{other}"))
            }
            _ => Ok(usually),
        }
    }
}

/// What follows the last dot of a file's name, in lower case.
fn suffix_of(path: &Path) -> Option<String> {
    path.extension().map(|extension| extension.to_string_lossy().to_lowercase())
}

fn read_opening(path: &Path) -> io::Result<(File, Vec<u8>, u64)> {
    // Opening a pipe could wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("the input must be a regular file"));
    }
    let (file, mut opening) = (File::open(path)?, Vec::new());
    (&file).take(header::PREFIX_BYTES as u64).read_to_end(&mut opening)?;
    (&file).take(header::text_bytes_at_most(&opening) as u64).read_to_end(&mut opening)?;
    let len = file.metadata()?.len();
    Ok((file, opening, len))
}

fn data_len(layout: &Layout, item_size: usize) -> Result<u64> {
    Ok((layout.buffer_bytes(item_size)? * layout.buffer_count()) as u64)
}

fn io_error(verb: &str, path: &Path, cause: io::Error) -> Error {
    let kind = if cause.kind() == io::ErrorKind::NotFound { ErrorKind::NotFound } else { ErrorKind::Io };
    Error::new(kind, format_args!("cannot {verb} {}: {cause}", path.display()))
}
