//! `restride info` and `restride permute`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use restride::Order;
use restride::npy::ArrayFile;

use crate::list::List;

/// What a raw file does not say about itself.
#[derive(Args)]
struct Raw {
    /// The shape of a raw input, in C order
    #[arg(long, allow_hyphen_values = true)]
    shape: Option<List<usize>>,
    /// The element type of a raw input, as NumPy spells it: float32, f4, '>f4'
    #[arg(long)]
    dtype: Option<String>,
}

impl Raw {
    fn open(&self, path: &Path) -> Result<ArrayFile> {
        match (&self.shape, &self.dtype) {
            (Some(List(shape)), Some(dtype)) => Ok(ArrayFile::open_raw(path, shape, dtype)?),
            (None, None) => Ok(ArrayFile::open(path)?),
            _ => bail!("--shape and --dtype go together: they describe a raw input, and neither casts nor reshapes"),
        }
    }
}

#[derive(Args)]
pub struct Info {
    /// A .npy file, or a raw one with --shape and --dtype
    file: PathBuf,
    #[command(flatten)]
    raw: Raw,
}

impl Info {
    pub fn run(self) -> Result<()> {
        let file = self.raw.open(&self.file)?;
        let bytes = file.shape().iter().product::<usize>() * file.item_size();
        let (shape, dtype, order) = (List(file.shape().to_vec()), file.describe_dtype(), file.order());
        Ok(writeln!(std::io::stdout(), "shape: {shape}\ndtype: {dtype}\norder: {order:?}\nbytes: {bytes}")?)
    }
}

#[derive(Args)]
pub struct Permute {
    /// A .npy file, or a raw one with --shape and --dtype
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write; it may be IN. A name ending in .npy, .raw or .bin picks the format, which is otherwise IN's
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Output axis i is input axis AXES[i], as in numpy.transpose: 2,0,1 [default: reversed]
    #[arg(long, allow_hyphen_values = true)]
    axes: Option<List<isize>>,
    /// The order of the output's elements
    #[arg(long, default_value = "c", value_name = "c|f")]
    order: Order,
    #[command(flatten)]
    raw: Raw,
}

impl Permute {
    pub fn run(self) -> Result<()> {
        let file = self.raw.open(&self.input)?;
        let axes = self.axes.unwrap_or_else(|| List::reversed_axes(file.shape().len()));
        Ok(file.write_permuted(&self.output, &axes.0, self.order)?)
    }
}
