//! Transforms of distributed arrays.

mod stages;
mod steps;

use std::f64::consts::TAU;
use std::fmt::{self, Debug};
use std::sync::{Mutex, PoisonError};

use super::block::Block;
use super::{Array, Distribution};
use crate::comm::Intent;
use crate::dtype::{ByteOrder, DType, Element, Encoding, Numeric};
use crate::error::{Result, Tuple, error};
use crate::fft::{FftOptions, Kind, Recipe, Way, mode};
use crate::isa::AnyIsa;
use crate::layout::PerAxis;
use crate::memory::{Scratch, collected};
use steps::{Leg, Steps};

/// A transform between distributed arrays: a signal in the [input](Self::input) distribution, and its spectrum.
///
/// The spectrum stays where the last exchange leaves it, with the first of the transformed axes whole. Slabs take one exchange,
/// and pencils two. Arrays may have halos and components. A plan keeps up to two local blocks of scratch.
///
/// ```
/// use num_complex::Complex;
/// use restride::dist::{self, Distribution, Fft, GridOptions};
/// use restride::{DType, fft::FftOptions};
/// dist::run(3, |comm| {
///     let slabs = Distribution::new(&comm, &[6, 5, 4], GridOptions::new())?;
///     let fft = Fft::new(&slabs, DType::F64, FftOptions::new())?;
///     let (mut u, mut spectrum) = (slabs.zeros::<f64>(&[])?, fft.output().zeros::<Complex<f64>>(&[])?);
///     u.as_slice_mut().unwrap().fill(1.0);
///     fft.forward(&u, &mut spectrum)?;
///     assert_eq!(fft.output().shape(), [6, 5, 3]);
///     assert!((spectrum.sum::<Complex<f64>>()? - 120.0).norm() < 1e-12);
///     Ok::<(), restride::Error>(())
/// })?;
/// # Ok::<(), restride::Error>(())
/// ```
pub struct Fft {
    recipe: Recipe,
    /// Forward and backward. Each has at least one.
    legs: [Vec<Leg>; 2],
    buffers: Mutex<[Scratch; 2]>,
}

impl Fft {
    /// Collective. `dtype` is the signal's, as for an [`FftPlan`](crate::fft::FftPlan).
    pub fn new(input: &Distribution, dtype: DType, options: FftOptions) -> Result<Self> {
        let made = Recipe::new(input.shape(), dtype, &options).and_then(|recipe| {
            let stages = stages::stages(input, &recipe)?;
            // The halved axis scales for nothing.
            let scaled = recipe.halved.or(recipe.axes.first().map(|along| along.axis));
            let mut legs = [Way::Forward, Way::Backward].map(|way| {
                let leg = |stage: &stages::Stage| Leg {
                    from: stage.sides[way as usize].clone(),
                    chain: recipe.chain(
                        &stage.axes,
                        way,
                        stage.axes.iter().any(|&axis| Some(axis) == scaled),
                        AnyIsa::best(),
                    ),
                    to: stage.sides[1 - way as usize].clone(),
                };
                stages.iter().map(leg).collect::<Vec<_>>()
            });
            legs[Way::Backward as usize].reverse();
            Ok(Self { recipe, legs, buffers: Mutex::default() })
        });
        let arguments = made.as_ref().map(|made| format!("{}, over {input}", made.recipe)).map_err(Clone::clone);
        input.comm().begin("Fft", arguments).and(made)
    }

    /// The signal's distribution.
    pub fn input(&self) -> &Distribution {
        &self.legs[Way::Forward as usize][0].from
    }

    /// The spectrum's distribution. Plans with equal modes, axes and grids have equal ones.
    pub fn output(&self) -> &Distribution {
        &self.legs[Way::Backward as usize][0].from
    }

    /// The spectrum's type.
    pub fn spectrum_dtype(&self) -> DType {
        self.recipe.dtypes[1]
    }

    /// Collective. Fills `spectrum` with the transform of `signal`.
    pub fn forward<S: Element + Numeric, D: Element + Numeric>(
        &self,
        signal: &Array<'_, S>,
        spectrum: &mut Array<'_, D>,
    ) -> Result<()> {
        // SAFETY: both are borrowed.
        unsafe { signal.block.transform(self, true, &spectrum.block, false) }
    }

    /// Collective. Fills `signal` from `spectrum`.
    pub fn backward<S: Element + Numeric, D: Element + Numeric>(
        &self,
        spectrum: &Array<'_, S>,
        signal: &mut Array<'_, D>,
    ) -> Result<()> {
        // SAFETY: both are borrowed.
        unsafe { spectrum.block.transform(self, false, &signal.block, false) }
    }

    /// Collective. The same as [`Self::forward`], but `signal` may serve as scratch.
    pub fn forward_overwriting<S: Element + Numeric, D: Element + Numeric>(
        &self,
        signal: &mut Array<'_, S>,
        spectrum: &mut Array<'_, D>,
    ) -> Result<()> {
        // SAFETY: both are borrowed exclusively, and the call takes only floats, of which any bytes are one.
        unsafe { signal.block.transform(self, true, &spectrum.block, true) }
    }

    /// Collective. The same as [`Self::backward`], but `spectrum` may serve as scratch.
    pub fn backward_overwriting<S: Element + Numeric, D: Element + Numeric>(
        &self,
        spectrum: &mut Array<'_, S>,
        signal: &mut Array<'_, D>,
    ) -> Result<()> {
        // SAFETY: as above.
        unsafe { spectrum.block.transform(self, false, &signal.block, true) }
    }

    /// The transformed axes, in the order that they were given.
    pub fn axes(&self) -> Vec<usize> {
        self.recipe.axes.iter().map(|along| along.axis).collect()
    }

    /// For each of the [axes](Self::axes), the wavenumbers of this rank's part of the spectrum.
    ///
    /// `lengths` has the domain's length for each, or one for all; the default is 2π, which gives whole numbers. Those of a
    /// cosine or sine axis are its indices.
    ///
    /// ```
    /// use num_complex::Complex;
    /// use restride::dist::{Distribution, Fft, GridOptions};
    /// use restride::{DType, fft::FftOptions};
    /// restride::dist::run(2, |comm| {
    ///     let fft = Fft::new(&Distribution::new(&comm, &[4, 4], GridOptions::new())?, DType::F64, FftOptions::new())?;
    ///     assert_eq!((fft.axes(), fft.spectrum_dtype()), (vec![0, 1], DType::Complex128));
    ///     assert_eq!(fft.wavenumbers(None)?[0], [0.0, 1.0, -2.0, -1.0]);
    ///     assert_eq!(fft.weights()?, Some((1, [vec![1.0, 2.0], vec![1.0]][comm.rank()].clone())));
    ///
    ///     let (mut u, mut spectrum) = (fft.input().zeros::<f64>(&[])?, fft.output().zeros::<Complex<f64>>(&[])?);
    ///     u.as_slice_mut().unwrap().fill(1.0);
    ///     fft.forward_overwriting(&mut u, &mut spectrum)?;
    ///     fft.backward(&spectrum, &mut u)?;
    ///     fft.backward_overwriting(&mut spectrum, &mut u)?;
    ///     assert_eq!(u.sum::<f64>()?, 16.0);
    ///     Ok::<(), restride::Error>(())
    /// })?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn wavenumbers(&self, lengths: Option<&[f64]>) -> Result<Vec<Vec<f64>>> {
        let (lengths, axes) = (lengths.unwrap_or(&[TAU]), &self.recipe.axes);
        if ![1, axes.len()].contains(&lengths.len())
            || !lengths.iter().all(|&length| length > 0.0 && length.is_finite())
        {
            return Err(error!(
                Value,
                "{} axes need as many positive lengths, or one, not {}",
                axes.len(),
                Tuple(lengths)
            ));
        }
        let all = axes.iter().zip(lengths.iter().cycle()).map(|(along, length)| {
            let wavenumber = |index: usize| match along.kind {
                Kind::Fourier if self.recipe.halved == Some(along.axis) => index as f64 * (TAU / length),
                Kind::Fourier => mode(index, along.modes) * (TAU / length),
                _ => index as f64,
            };
            collected(self.output().local_box()[along.axis].clone().map(wavenumber))
        });
        all.collect()
    }

    /// The halved axis, if there is one, and how many modes each of this rank's points along it stands for: 1 or 2.
    pub fn weights(&self) -> Result<Option<(usize, Vec<f64>)>> {
        let Some(along) = self.recipe.halved.and_then(|axis| self.recipe.along(axis)) else { return Ok(None) };
        let weight = |index: usize| if index == 0 || 2 * index == along.modes { 1.0 } else { 2.0 };
        Ok(Some((along.axis, collected(self.output().local_box()[along.axis].clone().map(weight))?)))
    }

    /// The end of a message that says how to get an array from `given` to `wanted`, if their shapes are the same.
    fn remedy(&self, wanted: &Distribution, given: &Distribution) -> String {
        let (is_spectrum, grid) = (wanted == self.output() && wanted != self.input(), self.input().grid().map(Tuple));
        match grid {
            _ if wanted.shape() != given.shape() => String::new(),
            Some(grid) if is_spectrum => format!(
                "; plans share their spectra only if their inputs have one grid, so pass grid={grid} to the Distribution of each, or redistribute the array"
            ),
            Some(grid) => {
                format!(
                    "; pass grid={grid} and order={} to its Distribution, or redistribute it",
                    Tuple(wanted.order())
                )
            }
            None => "; redistribute it".to_owned(),
        }
    }

    fn check(&self, way: Way, src: &Block, out: &Block, may_overwrite: bool) -> Result<()> {
        let mut sides =
            [("input", self.input(), self.recipe.dtypes[0]), ("output", self.output(), self.spectrum_dtype())];
        sides.rotate_left(way as usize);
        for ((side, distribution, dtype), (name, block)) in sides.into_iter().zip([("the array", src), ("out", out)]) {
            if block.comm() != distribution.comm() {
                return Err(error!(Value, "{name} is on another communicator than the transform"));
            } else if block.distribution != *distribution {
                return Err(error!(
                    Value,
                    "{name} needs the transform's {side} distribution, {distribution}, but has {}{}",
                    block.distribution,
                    self.remedy(distribution, &block.distribution)
                ));
            } else if block.item().encoding != Some(Encoding::new(dtype, ByteOrder::NATIVE)) {
                return Err(error!(Type, "{name} needs elements of {dtype}, but has {}", block.item()));
            }
        }
        let shape: PerAxis<usize> = src.components().iter().copied().chain(out.distribution.padded_shape()).collect();
        out.padded.check_takes(out.item(), &shape)?;
        if may_overwrite { src.check_writable() } else { Ok(()) }
    }
}

impl Block {
    /// Collective. Transforms the elements into `out`.
    ///
    /// # Safety
    /// As the [type](Block) says. The two may overlap, and this one is written if it may be.
    pub unsafe fn transform(&self, fft: &Fft, is_forward: bool, out: &Self, may_overwrite: bool) -> Result<()> {
        let (way, name) = if is_forward { (Way::Forward, "forward") } else { (Way::Backward, "backward") };
        let (legs, src, dst) = (&fft.legs[way as usize], self.local(), out.local());
        let mut buffers = fft.buffers.lock().unwrap_or_else(PoisonError::into_inner);
        let intent = fft.check(way, self, out, may_overwrite).and_then(|()| {
            let needed = Steps::new(legs, &src, &dst, may_overwrite, [std::ptr::null_mut(); 2])?.bytes;
            buffers.iter_mut().zip(needed).try_for_each(|(buffer, bytes)| buffer.reserve(bytes))?;
            let arguments = format!("{}, components {}, over {}", fft.recipe, Tuple(self.components()), fft.input());
            Ok(Intent {
                arguments,
                src: Some(&src),
                overwrites_src: may_overwrite,
                dst: Some(&dst),
                ..Intent::default()
            })
        });
        // SAFETY: the caller's promise, the call separates the sources from the destinations, and the buffers have room.
        unsafe {
            let mut call = fft.input().comm().begin_with(name, intent)?;
            let src = call.src.take().unwrap_or(src);
            let transformed =
                Steps::new(legs, &src, &dst, may_overwrite, buffers.each_mut().map(Scratch::start))?.run(&mut call)?;
            call.confirm(name, transformed)
        }
    }
}

/// For people; not a stable format.
impl Debug for Fft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exchanges = self.legs[0].len() - 1;
        write!(f, "Fft({}; exchanges: {exchanges}; to {})", self.recipe, self.output())
    }
}
