//! Arrays in files: NumPy's `.npy` format, versions 1 to 3, and raw bytes.

mod descr;
mod header;
mod literal;
mod replace;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use memmap2::Mmap;

use crate::error::{Error, Result, Tuple, error};
use crate::layout::{AxisIndex, Layout, Order, View};
use descr::Descr;
use header::Header;

/// An array in a file, of any element type with a fixed size.
///
/// The file is mapped into memory, not read. No program may change it in place while this value lives; replacing it,
/// as [`Self::write_permuted`] does, is fine.
///
/// ```
/// use restride::{Order, npy::ArrayFile};
/// let folder = tempfile::tempdir()?;
/// let (raw, turned) = (folder.path().join("in.raw"), folder.path().join("out.npy"));
/// std::fs::write(&raw, [1, 2, 3, 4, 5, 6])?;
///
/// ArrayFile::open_raw(&raw, &[2, 3], "uint8")?.write_permuted(&turned, &[1, 0], Order::C)?;
/// assert_eq!(ArrayFile::open(&turned)?.shape(), [3, 2]);
/// assert!(std::fs::read(&turned)?.ends_with(&[1, 4, 2, 5, 3, 6]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct ArrayFile {
    path: PathBuf,
    map: Mmap,
    header: Header,
    /// Where the elements lie in the file. They start at zero only in a raw file.
    data: std::ops::Range<usize>,
}

impl ArrayFile {
    /// Opens a `.npy` file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path.as_ref(), |file| {
            let (header, start) = Header::parse(file)?;
            let (needed, held) = (data_len(&header)?, file.len() - start);
            if held < needed {
                let shape = Tuple(&header.shape);
                return Err(error!(
                    Format,
                    "the file is truncated: shape {shape} needs {needed} bytes of data, but there are {held}"
                ));
            }
            Ok((header, start..start + needed))
        })
    }

    /// Opens a file that holds elements in C order and nothing else.
    ///
    /// `dtype` is one of NumPy's spellings, such as `float32`, `f4`, `>f4` or `S10`.
    pub fn open_raw(path: impl AsRef<Path>, shape: &[usize], dtype: &str) -> Result<Self> {
        let header = Header { descr: Descr::from_spelling(dtype)?, shape: shape.to_vec(), order: Order::C };
        Self::open_with(path.as_ref(), |file| {
            let (needed, held) = (data_len(&header)?, file.len());
            if file.starts_with(header::MAGIC) && (held != needed || Header::parse(file).is_ok()) {
                return Err(error!(Format, "this is a .npy file, which has its own shape and dtype"));
            }
            if held == needed {
                return Ok((header, 0..needed));
            }
            let (shape, dtype) = (Tuple(shape), header.descr.describe());
            Err(error!(Format, "shape {shape} of {dtype} needs {needed} bytes, but the file has {held}"))
        })
    }

    fn open_with(path: &Path, locate: impl FnOnce(&[u8]) -> Result<(Header, std::ops::Range<usize>)>) -> Result<Self> {
        let map = map(path).map_err(|cause| io_error("read", path, cause))?;
        let (header, data) = locate(&map).map_err(|refusal| refusal.about(path.display()))?;
        Ok(Self { path: path.to_owned(), map, header, data })
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// The order of the elements in the file.
    pub fn order(&self) -> Order {
        self.header.order
    }

    /// The bytes in one element.
    pub fn item_size(&self) -> usize {
        self.header.descr.item_size
    }

    /// The element type, in words for people.
    pub fn describe_dtype(&self) -> String {
        self.header.descr.describe()
    }

    /// Writes the array whose axis `i` is axis `axes[i]` of this one, with the same element type and byte order.
    ///
    /// The output is `.npy` if `path` ends so, raw if it ends in `.raw` or `.bin`, and otherwise like this file. It is
    /// built in memory, written beside `path` and then renamed, so a failure leaves an existing file as it was. `path`
    /// may be this file, which then keeps its format.
    pub fn write_permuted(&self, path: impl AsRef<Path>, axes: &[impl AxisIndex], order: Order) -> Result<()> {
        let path = path.as_ref();
        let layout = Layout::contiguous(self.shape(), self.order())?;
        let permuted = View::from_bytes(&self.map[self.data.clone()], self.item_size(), &layout)?.permuted(axes)?;
        let is_npy = self.writes_npy_to(path).map_err(|refusal| refusal.about(path.display()))?;
        let header = Header { descr: self.header.descr.clone(), shape: permuted.shape().to_vec(), order };
        let header = if is_npy { header.to_bytes() } else { Vec::new() };

        let failed = |cause| io_error("write", path, cause);
        let mut file = replace::begin_replacing(path).map_err(failed)?;
        let data = crate::copy::to_bytes(&permuted, order)?;
        file.write_all(&header).and_then(|()| file.write_all(&data)).and_then(|()| file.commit()).map_err(failed)
    }

    fn writes_npy_to(&self, path: &Path) -> Result<bool> {
        let is_npy = self.data.start > 0;
        if same_file::is_same_file(&self.path, path).unwrap_or(false) {
            return match self.map.len() - self.data.end {
                0 => Ok(is_npy),
                trailing => {
                    Err(error!(Format, "replacing the file would lose the {trailing} bytes that follow its array"))
                }
            };
        }
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("npy") => Ok(true),
            Some("raw" | "bin") => Ok(false),
            Some(other @ ("npz" | "gz" | "zip" | "bz2" | "xz" | "zst")) => {
                Err(error!(Value, "only .npy and raw files are written, not .{other}"))
            }
            _ => Ok(is_npy),
        }
    }
}

fn map(path: &Path) -> io::Result<Mmap> {
    // Opening a pipe could wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("the input must be a regular file"));
    }
    // SAFETY: sound unless another program changes the file in place, which `ArrayFile` documents. We never do.
    unsafe { Mmap::map(&File::open(path)?) }
}

fn data_len(header: &Header) -> Result<usize> {
    let item_size = header.descr.item_size;
    Ok(Layout::contiguous(&header.shape, header.order)?.to_bytes(item_size)?.span(item_size))
}

fn io_error(verb: &str, path: &Path, cause: io::Error) -> Error {
    error!(Io, "cannot {verb} {}: {cause}", path.display())
}
