//! `restride info`, `restride permute` and `restride relayout`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use restride::npy::ArrayFile;
use restride::{Layout, Order, unstable};

use crate::kernel::Params;
use crate::list::List;
use crate::messages::warn;
use crate::writing::Writing;

/// What a raw file does not say about itself.
#[derive(Args)]
pub struct Raw {
    /// The shape of a raw input
    #[arg(long, allow_hyphen_values = true)]
    shape: Option<List<usize>>,
    /// The element type of a raw input, as NumPy spells it: float32, f4, '>f4'
    #[arg(long)]
    dtype: Option<String>,
}

impl Raw {
    pub fn open(&self, path: &Path) -> Result<ArrayFile> {
        self.open_with(path, |shape| Ok(Layout::contiguous(shape, Order::C)?))
    }

    fn open_with(&self, path: &Path, layout: impl Fn(&[usize]) -> Result<Layout>) -> Result<ArrayFile> {
        match (&self.shape, &self.dtype) {
            (Some(List(shape)), Some(dtype)) => Ok(ArrayFile::open_raw(path, &layout(shape)?, dtype)?),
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
        let order = if *file.layout() == Layout::contiguous(file.shape(), Order::C)? { Order::C } else { Order::F };
        let (shape, dtype) = (List(file.shape().to_vec()), file.describe_dtype());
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
    #[command(flatten)]
    writing: Writing,
}

impl Permute {
    pub fn run(self) -> Result<()> {
        let file = self.raw.open(&self.input)?;
        let axes = self.axes.unwrap_or_else(|| List::reversed_axes(file.shape().len()));
        let is_npy = unstable::permutes_to_npy(&file, &self.output)?;
        self.writing.run(|options| file.write_permuted(&self.output, &axes.0, self.order, options))?;
        warn(unstable::misleading_name(&self.output, is_npy));
        Ok(())
    }
}

#[derive(Args)]
pub struct Relayout {
    /// A .npy file, or a raw one with --shape and --dtype
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the layout's buffers, one after another, as raw bytes
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// The output's layout, with one tag per axis: 'c,c(block=8),c,c'
    #[arg(long, value_name = "TAGS")]
    to: String,
    /// The layout of a raw input [default: C order]
    #[arg(long, value_name = "TAGS")]
    from: Option<String>,
    #[command(flatten)]
    params: Params,
    #[command(flatten)]
    raw: Raw,
    #[command(flatten)]
    writing: Writing,
}

impl Relayout {
    pub fn run(self) -> Result<()> {
        let from = |shape: &[usize]| self.params.layout(shape, "--from", self.from.as_deref());
        let file = self.raw.open_with(&self.input, from)?;
        if let Some(tags) = &self.from
            && from(file.shape())? != *file.layout()
        {
            bail!("--from says {tags:?}, but the .npy header of {} says \"{}\"", self.input.display(), file.layout());
        }
        let to = self.params.layout(file.shape(), "--to", Some(&self.to))?;
        self.writing.run(|options| file.write_packed(&self.output, &to, options))?;
        warn(unstable::misleading_name(&self.output, false));
        Ok(())
    }
}
