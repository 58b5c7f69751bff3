//! Times and checks a transform, forward and backward.

use std::f64::consts::TAU;

use anyhow::Result;
use clap::Args;
use num_complex::Complex64;
use restride::dist::{Array, Distribution, Fft, GridOptions};
use restride::fft::FftOptions;
use restride::{Casting, Conversion, DType, Element, Layout, Numeric, Order, View, ViewMut};

use super::ranks::{Contest, Options};
use crate::fft::with_signal_type;
use crate::list::List;

/// The signal is a sum of this many waves, so that its spectrum is known.
const WAVES: usize = 3;

#[derive(Args)]
pub struct Transform {
    /// The signal's global shape
    #[arg(long, default_value = "256,256,256")]
    shape: List<usize>,
    /// The signal's type: float32, float64, complex64 or complex128
    #[arg(long, default_value = "complex128")]
    dtype: DType,
    /// The ranks along each axis [default: slabs if they are even]
    #[arg(long)]
    grid: Option<List<usize>>,
    #[command(flatten)]
    options: Options,
}

impl Transform {
    pub fn run(&self) -> Result<()> {
        self.options.run(1, |contest| {
            let grid = self.grid.iter().fold(GridOptions::new(), |options, grid| options.grid(&grid.0));
            let fft = Fft::new(&Distribution::new(&contest.comm, &self.shape.0, grid)?, self.dtype, FftOptions::new())?;
            with_signal_type!(self.dtype, self.measure(contest, &fft))
        })
    }

    fn measure<S: Element + Numeric, D: Element + Numeric>(&self, contest: &mut Contest<'_>, fft: &Fft) -> Result<()> {
        let (shape, mut rng) = (&self.shape.0, fastrand::Rng::with_seed(0));
        let (mut signal, mut spectrum) = (fft.input().zeros::<S>(&[])?, fft.output().zeros::<D>(&[])?);
        // Each wave is a cosine, which has half of its amplitude at a mode and half at the opposite one.
        let modes: Vec<Vec<usize>> =
            (0..WAVES).map(|_| shape.iter().map(|&extent| rng.usize(..extent)).collect()).collect();
        let wave = |index: &[usize], mode: &[usize]| {
            let turns = (0..shape.len()).map(|axis| {
                (index[axis] as u128 * mode[axis] as u128 % shape[axis] as u128) as f64 / shape[axis] as f64
            });
            (TAU * turns.sum::<f64>()).cos()
        };
        let samples = tabulated(fft.input(), |index| modes.iter().map(|mode| wave(index, mode)).sum());
        let layout = Layout::contiguous(View::from(&signal).shape(), Order::C)?;
        restride::convert(View::new(&samples, &layout)?, &mut signal, Conversion::new())?;
        let count = shape.iter().product::<usize>() as f64;
        let peaks = tabulated(fft.output(), |index| {
            let is_opposite =
                |mode: &[usize]| (0..shape.len()).all(|axis| (index[axis] + mode[axis]).is_multiple_of(shape[axis]));
            modes
                .iter()
                .map(|mode| f64::from(u8::from(index == &mode[..]) + u8::from(is_opposite(mode))) * count / 2.0)
                .sum()
        });

        let grid = List(fft.input().grid().unwrap_or_default().to_vec());
        let (case, bytes) =
            (format!("of {} {} on grid {grid}", self.dtype, self.shape), samples.len() * size_of::<S>());
        let tolerance = if matches!(self.dtype, DType::F32 | DType::Complex64) { 1e-4 } else { 1e-12 };
        contest.measure(format!("forward {case}"), bytes, || fft.forward(&signal, &mut spectrum))?;
        contest.check(is_near(&spectrum, &peaks, tolerance * count)?)?;
        signal = fft.input().zeros(&[])?;
        contest.measure(format!("backward {case}"), bytes, || fft.backward(&spectrum, &mut signal))?;
        contest.check(is_near(&signal, &samples, tolerance)?)
    }
}

/// A function of the global index, over a rank's box in C order.
fn tabulated(d: &Distribution, value: impl Fn(&[usize]) -> f64) -> Vec<f64> {
    let (own, mut index) = (d.local_box(), vec![0; d.shape().len()]);
    let at = |mut flat: usize| {
        for (index, range) in index.iter_mut().zip(own).rev() {
            (*index, flat) = (range.start + flat % range.len(), flat / range.len());
        }
        value(&index)
    };
    (0..own.iter().map(ExactSizeIterator::len).product()).map(at).collect()
}

fn is_near<T: Element + Numeric>(array: &Array<'_, T>, wanted: &[f64], tolerance: f64) -> Result<bool> {
    let (layout, mut found) =
        (Layout::contiguous(View::from(array).shape(), Order::C)?, vec![Complex64::ZERO; wanted.len()]);
    restride::convert(array, ViewMut::new(&mut found, &layout)?, Conversion::new().casting(Casting::Safe))?;
    Ok(found.iter().zip(wanted).all(|(found, wanted)| (found - wanted).l1_norm() <= tolerance))
}
