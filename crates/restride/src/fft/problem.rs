//! What a transform of several axes is, apart from any array.

use std::fmt::{self, Display};

use super::kind::{Direction, Ends, Kind, Norm};
use super::pass::Pass;
use super::passes::Passes;
use super::sequence::{Domains, SequenceProblem};
use crate::dtype::DType;
use crate::error::{Result, Tuple, error};
use crate::layout::{AxisIndex, PerAxis, check_size, distinct_axes, signed};
use crate::solver::Planner;
use crate::sorting::SortAxes;

/// The choices for an [`FftPlan`](super::FftPlan) or a [`dist::Fft`](crate::dist::Fft).
#[derive(Debug, Clone, Default)]
pub struct FftOptions {
    axes: Option<PerAxis<isize>>,
    kinds: Vec<(isize, Kind)>,
    modes: Option<PerAxis<usize>>,
    norm: Norm,
    is_flipped: bool,
    resizes: bool,
    ends: Option<Ends>,
}

impl FftOptions {
    /// A Fourier transform of every axis, scaled as in NumPy.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the axes to transform. The others are a batch.
    #[must_use]
    pub fn axes(self, axes: &[impl AxisIndex]) -> Self {
        Self { axes: Some(axes.iter().copied().map(signed).collect()), ..self }
    }

    /// Sets the transform along one of those axes.
    #[must_use]
    pub fn kind(mut self, axis: impl AxisIndex, kind: Kind) -> Self {
        self.kinds.push((signed(axis), kind));
        self
    }

    /// Sets how many modes the spectrum keeps along each of those axes, before halving, as for 3/2 dealiasing.
    ///
    /// Going forward drops the highest, and going backward takes them as zeros. So is the Nyquist mode of a truncated axis.
    #[must_use]
    pub fn modes(self, extents: &[usize]) -> Self {
        Self { modes: Some(extents.into()), ..self }
    }

    /// Sets the scaling.
    #[must_use]
    pub fn norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }

    /// Sets how the ends of cosine and sine transforms are weighted. By default they are orthogonal with [`Norm::Ortho`] alone.
    #[must_use]
    #[doc(alias = "orthogonalize")]
    pub fn ends(self, ends: Ends) -> Self {
        Self { ends: Some(ends), ..self }
    }

    /// Lets the source of an [`FftPlan`](super::FftPlan) have any extents along the transformed axes, as NumPy's `n` and `s` do.
    /// It is cropped, or padded with zeros, at its end.
    ///
    /// ```
    /// use num_complex::Complex;
    /// use restride::fft::{FftOptions, FftPlan};
    /// let plan = FftPlan::new(&[4], restride::DType::F64, FftOptions::new().resizing())?;
    /// let mut signal = [0.0; 4];
    /// plan.backward(&[Complex::new(4.0, 0.0)], &mut signal)?;
    /// assert_eq!(signal, [1.0; 4]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    #[must_use]
    pub fn resizing(self) -> Self {
        Self { resizes: true, ..self }
    }

    /// Gives the forward transform the positive exponent, and the backward one the negative, as for a Hermitian signal.
    ///
    /// ```
    /// use num_complex::Complex;
    /// use restride::DType;
    /// use restride::fft::{FftOptions, FftPlan, Norm};
    /// // NumPy's `ihfft`.
    /// let plan = FftPlan::new(&[4], DType::F64, FftOptions::new().flipped().norm(Norm::Forward))?;
    /// let mut half = [Complex::new(0.0, 0.0); 3];
    /// plan.forward(&[0.0, 4.0, 0.0, 0.0], &mut half)?;
    /// assert_eq!(half[1], Complex::new(0.0, 1.0));
    /// # Ok::<(), restride::Error>(())
    /// ```
    #[must_use]
    pub fn flipped(self) -> Self {
        Self { is_flipped: true, ..self }
    }
}

/// One transformed axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Along {
    pub axis: usize,
    pub kind: Kind,
    pub modes: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FftProblem {
    pub shape: PerAxis<usize>,
    /// The types of the signal and of the spectrum.
    pub dtypes: [DType; 2],
    /// In the caller's order.
    pub axes: PerAxis<Along>,
    /// The last Fourier axis, if the signal is real.
    pub halved: Option<usize>,
    pub resizes: bool,
    norm: Norm,
    is_flipped: bool,
    is_orthogonal: bool,
}

impl FftProblem {
    pub fn new(shape: &[usize], dtype: DType, options: &FftOptions) -> Result<Self> {
        let complex = match dtype {
            DType::F32 | DType::Complex64 => DType::Complex64,
            DType::F64 | DType::Complex128 => DType::Complex128,
            _ => return Err(error!(Type, "a transform takes float32, float64, complex64 or complex128, not {dtype}")),
        };
        check_size(shape, complex.size())?;
        let chosen = options
            .axes
            .as_ref()
            .map_or_else(|| Ok((0..shape.len()).collect()), |axes| distinct_axes(axes, shape.len()))?;
        let mut axes: PerAxis<_> =
            chosen.iter().map(|&axis| Along { axis, kind: Kind::Fourier, modes: shape[axis] }).collect();
        let with_kinds = distinct_axes(&options.kinds.iter().map(|&(axis, _)| axis).collect::<Vec<_>>(), shape.len())?;
        for (axis, &(_, kind)) in with_kinds.into_iter().zip(&options.kinds) {
            let along = axes.iter_mut().find(|along| along.axis == axis);
            along.ok_or_else(|| error!(Value, "axis {axis} has a kind, but is not among {}", Tuple(&chosen)))?.kind =
                kind;
        }
        for along in &axes {
            let (least, len) = (1 + usize::from(along.kind == Kind::Dct1), shape[along.axis]);
            if len < least {
                return Err(error!(
                    Value,
                    "a {} transform needs a length of at least {least}, but axis {} has {len}", along.kind, along.axis
                ));
            }
        }
        if let Some(modes) = &options.modes {
            if modes.len() != axes.len()
                || modes.iter().zip(&axes).any(|(kept, along)| !(1..=along.modes).contains(kept))
            {
                let (modes, axes, shape) = (Tuple(modes), Tuple(&chosen), Tuple(shape));
                return Err(error!(
                    Value,
                    "modes needs a count from 1 to the extent for each of axes {axes} of shape {shape}, not {modes}"
                ));
            }
            axes.iter_mut().zip(modes).for_each(|(along, &kept)| along.modes = kept);
        }
        let halved = axes.iter().rfind(|along| along.kind == Kind::Fourier && dtype != complex).map(|along| along.axis);
        let dtypes = [dtype, if halved.is_some() { complex } else { dtype }];
        Ok(Self {
            shape: shape.into(),
            dtypes,
            axes,
            halved,
            resizes: options.resizes,
            norm: options.norm,
            is_flipped: options.is_flipped,
            is_orthogonal: options.ends.map_or(options.norm == Norm::Ortho, |ends| ends == Ends::Orthogonal),
        })
    }

    pub fn along(&self, axis: usize) -> Option<Along> {
        self.axes.iter().copied().find(|along| along.axis == axis)
    }

    /// The spectrum's.
    pub fn extent(&self, axis: usize) -> usize {
        self.along(axis)
            .map_or(self.shape[axis], |along| if self.halved == Some(axis) { along.modes / 2 + 1 } else { along.modes })
    }

    /// The passes along some of the axes. If it `scales`, it applies the norm of all axes.
    pub fn passes(&self, chosen: &[usize], direction: Direction, scales: bool, planner: &Planner) -> Passes {
        let mut axes: PerAxis<Along> = chosen.iter().filter_map(|&axis| self.along(axis)).collect();
        // The order depends on no layout, so neither do the bits. It suits C order.
        axes.sort_axes_by_key(|along| std::cmp::Reverse((self.halved == Some(along.axis), along.axis)));
        let gain = self.axes.iter().map(|along| along.kind.gain(self.shape[along.axis])).product();
        let is_double = matches!(self.dtypes[0], DType::F64 | DType::Complex128);
        let passes = axes.iter().enumerate().map(|(index, &Along { axis, kind, modes })| {
            let domains = match (kind, self.halved == Some(axis), direction) {
                (Kind::Fourier, false, _) => Domains::C2c,
                (Kind::Fourier, true, Direction::Forward) => Domains::R2c,
                (Kind::Fourier, true, Direction::Backward) => Domains::C2r,
                (_, _, Direction::Forward) => Domains::R2r(kind, self.is_orthogonal),
                (_, _, Direction::Backward) => Domains::R2r(kind.inverse(), self.is_orthogonal),
            };
            // The r2c or c2r pass comes first here. It applies the norm, so scaling needs no pass of its own.
            let scale = if scales && index == 0 { self.norm.scale(direction, gain) } else { 1.0 };
            let problem = SequenceProblem {
                domains,
                len: self.shape[axis],
                is_positive: (direction == Direction::Backward) != self.is_flipped,
                scale,
            };
            Pass::new(self.shape.len() - axis, problem, direction, modes, is_double, planner.clone())
        });
        Passes::new(if direction == Direction::Forward { passes.collect() } else { passes.rev().collect() }, planner)
    }
}

impl Display for FftProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of shape {}", self.dtypes[0], Tuple(&self.shape))?;
        for Along { axis, kind, modes } in &self.axes {
            write!(f, ", axis {axis} {kind} with {modes} modes")?;
        }
        let flags = [(self.is_flipped, ", flipped"), (self.is_orthogonal, ", orthogonalized")]
            .map(|(is_on, name)| if is_on { name } else { "" });
        write!(f, ", norm {:?}{}", self.norm, flags.concat())
    }
}
