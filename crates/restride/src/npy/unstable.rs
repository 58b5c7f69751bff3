//! What the command and the Python package ask of files beyond the API.

use std::path::Path;

use super::descr::Descr;
pub use super::draft::on_hidden_name;
use super::{ArrayFile, suffix_of};
use crate::dtype::DType;
use crate::error::{Result, error};
use crate::region::ElementType;

/// The endings that promise a format other than `.npy` or raw bytes.
const OTHER_FORMATS: &str = "arrow avif bmp bp bz2 cdf csv dcm exr feather fit fits gif grib grib2 gz h5 hdf hdf5 he5 \
    joblib jpeg jpg json mat mha mrc nc nc4 nii npz nrrd onnx parquet pgm pickle pkl png ppm pt pth rds safetensors tar tif \
    tiff tsv txt vti vtk vtu wav webp xdmf xls xlsx xmf xml xz zarr zip zst";

/// A file's element type, as a Python literal.
pub fn descr_of(file: &ArrayFile) -> String {
    file.descr.text()
}

/// The element type that a checkpoint of such elements records, as a Python literal.
pub fn saved_descr(element_type: &ElementType) -> Result<String> {
    Descr::of(element_type).map(|descr| descr.text())
}

/// Whether [`ArrayFile::write_permuted`] writes `.npy` to this path, and not raw bytes.
pub fn permutes_to_npy(file: &ArrayFile, path: &Path) -> Result<bool> {
    file.writes_npy_to(path, file.start > 0)
}

/// Refuses a path to which a `.npy` made from `file` would not be written by [`ArrayFile::write_permuted`]'s rules.
pub fn check_takes_npy(file: &ArrayFile, path: &Path) -> Result<()> {
    let refusal = || error!(Value, "{}: the result is written as .npy, not as raw bytes", path.display());
    file.writes_npy_to(path, true)?.then_some(()).ok_or_else(refusal)
}

/// A warning, if the name promises another format than the one that is written: `.npy`, or else raw bytes.
pub fn misleading_name(path: &Path, is_npy: bool) -> Option<String> {
    let suffix = suffix_of(path)?;
    let is_other = OTHER_FORMATS.split(' ').any(|other| other == suffix);
    let is_misleading = is_other || (is_npy && suffix == "raw");
    let written = if is_npy { "NumPy's .npy format" } else { "raw bytes" };
    is_misleading.then(|| format!("{} is written as {written}, although its name ends in .{suffix}", path.display()))
}

/// Reads one of NumPy's spellings of a type. Gives the [`DType`], if it is one in this machine's byte order, and the size.
pub fn parse_dtype(spelling: &str) -> Result<(Option<DType>, usize)> {
    let descr = Descr::from_spelling(spelling)?;
    let is_it = |dtype: &DType| Descr::from_spelling(&dtype.to_string()).is_ok_and(|own| own.literal == descr.literal);
    // A bfloat16 has the code of any two bytes.
    let dtype = DType::all().find(is_it).filter(|&dtype| dtype != DType::BF16 || spelling.parse() == Ok(dtype));
    Ok((dtype, descr.item_size))
}
