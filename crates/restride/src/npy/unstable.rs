//! What the command and the Python package ask of files beyond the API.

use std::path::Path;

use super::ArrayFile;
use super::descr::Descr;
use crate::dtype::DType;
use crate::error::{Result, error};

/// A file's element type, as a Python literal.
pub fn descr_of(file: &ArrayFile) -> String {
    file.descr.text()
}

/// Refuses a path to which a `.npy` made from `file` would not be written by [`ArrayFile::write_permuted`]'s rules.
pub fn check_takes_npy(file: &ArrayFile, path: &Path) -> Result<()> {
    let is_npy = file.writes_npy_to(path, true);
    let refusal = || error!(Value, "the result is written as .npy, not as raw bytes");
    is_npy.and_then(|is_npy| is_npy.then_some(()).ok_or_else(refusal)).map_err(|refusal| refusal.about(path.display()))
}

/// Reads one of NumPy's spellings of a type. Gives the [`DType`], if it is one in this machine's byte order, and the size.
pub fn parse_dtype(spelling: &str) -> Result<(Option<DType>, usize)> {
    let descr = Descr::from_spelling(spelling)?;
    let is_it = |dtype: &DType| Descr::from_spelling(&dtype.to_string()).is_ok_and(|own| own.literal == descr.literal);
    // A bfloat16 has the code of any two bytes.
    let dtype = DType::all().find(is_it).filter(|&dtype| dtype != DType::BF16 || spelling.parse() == Ok(dtype));
    Ok((dtype, descr.item_size))
}
