//! What to measure: a built-in suite, a file of cases, or one case from the command line.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use restride::{DType, Layout, Order};
use serde::{Deserialize, Serialize};

use crate::list::List;

#[derive(Args)]
pub struct Selection {
    /// A built-in set of cases
    #[arg(long, value_enum, ignore_case = true, default_value_t = Suite::Large, conflicts_with_all = ["cases", "shape"])]
    suite: Suite,
    /// A JSON file such as {"cases": [{"shape": [96, 75, 96], "axes": [2, 0, 1], "dtype": "f4"}]}
    #[arg(long, value_name = "FILE", conflicts_with = "shape")]
    cases: Option<PathBuf>,
    /// One case of this shape
    #[arg(long)]
    shape: Option<List<usize>>,
    /// Its permutation [default: reversed]
    #[arg(long, requires = "shape", allow_hyphen_values = true)]
    axes: Option<List<isize>>,
    /// Its element type [default: float32]
    #[arg(long, requires = "shape")]
    dtype: Option<DType>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    /// float32 arrays of 2 to 6 axes, 100 MiB and more
    Large,
    /// Odd and power-of-two extents, all element sizes, images, axes of 2, sliced sources; 64 MiB and more
    Awkward,
    /// 32 KiB to 4 MiB
    Cached,
    /// Under 1 KiB
    Tiny,
}

#[derive(Deserialize)]
struct CaseFile {
    cases: Vec<Case>,
}

/// A source of `shape`, taken with `steps` from the corner of a C-ordered array of shape `within`, and permuted.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub shape: Vec<usize>,
    pub axes: Vec<isize>,
    #[serde(default = "default_dtype")]
    pub dtype: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<isize>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within: Option<Vec<usize>>,
}

fn default_dtype() -> String {
    DType::F32.to_string()
}

impl Selection {
    pub fn load(self) -> Result<Vec<Case>> {
        if let Some(List(shape)) = self.shape {
            let axes = self.axes.unwrap_or_else(|| List::reversed_axes(shape.len())).0;
            let dtype = self.dtype.map_or_else(default_dtype, |dtype| dtype.to_string());
            return Ok(vec![Case { shape, axes, dtype, steps: None, within: None }]);
        }
        let Some(path) = self.cases else {
            return parse(match self.suite {
                Suite::Large => include_str!("suites/large.json"),
                Suite::Awkward => include_str!("suites/awkward.json"),
                Suite::Cached => include_str!("suites/cached.json"),
                Suite::Tiny => include_str!("suites/tiny.json"),
            });
        };
        let read = || parse(&std::fs::read_to_string(&path)?);
        read().with_context(|| path.display().to_string())
    }
}

fn parse(json: &str) -> Result<Vec<Case>> {
    let CaseFile { cases } = serde_json::from_str(json)?;
    ensure!(!cases.is_empty(), "there are no cases");
    Ok(cases)
}

impl Case {
    pub fn is_sliced(&self) -> bool {
        self.steps.is_some() || self.within.is_some()
    }

    pub fn item_size(&self) -> Result<usize> {
        Ok(self.dtype.parse::<DType>()?.size())
    }

    /// The source before it is permuted.
    pub fn source(&self) -> Result<Layout> {
        let (shape, ndim) = (List(self.shape.clone()), self.shape.len());
        ensure!(!self.shape.contains(&0), "shape {shape} has no elements to time");
        let steps = self.steps.clone().unwrap_or(vec![1; ndim]);
        let spanned: Vec<usize> =
            self.shape.iter().zip(&steps).map(|(extent, step)| extent.saturating_mul(step.unsigned_abs())).collect();
        let within = self.within.as_ref().unwrap_or(&spanned);
        ensure!(
            steps.len() == ndim && within.len() == ndim,
            "shape {shape} needs {ndim} values in `steps` and `within`"
        );
        ensure!(
            !steps.contains(&0) && spanned.iter().zip(within).all(|(spanned, whole)| spanned <= whole),
            "shape {shape} with its `steps` does not fit `within`"
        );
        let whole = Layout::contiguous(within, Order::C)?;
        let strides: Vec<isize> = (0..ndim).filter_map(|axis| Some(whole.stride(axis)? * steps[axis])).collect();
        Ok(Layout::strided(&self.shape, &strides)?)
    }

    /// The permuted source and the destination.
    pub fn layouts(&self) -> Result<(Layout, Layout)> {
        let src = self.source()?.permuted(&self.axes)?;
        let dst = Layout::contiguous(src.shape(), Order::C)?;
        Ok((src, dst))
    }
}
