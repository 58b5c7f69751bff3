//! Distributed transforms, against a direct sum.

use std::f64::consts::TAU;

use ndarray::{Array3, ArrayD, Dimension};
use num_complex::Complex64;
use restride::ErrorKind::{Type, Value};
use restride::dist::{Comm, Distribution, Fft, GridOptions, PencilOrder, Pencils};
use restride::fft::{FftOptions, Norm};
use restride::{DType, Result};

use crate::assert_refused;

const SHAPE: [usize; 3] = [5, 7, 6];

/// The first `kept` modes of the last axis, and all of the others.
fn direct(signal: &Array3<Complex64>, kept: usize) -> ArrayD<Complex64> {
    let mode = |k: (usize, usize, usize)| {
        let turns = |at: [usize; 3]| {
            (0..3).map(|axis| (at[axis] * [k.0, k.1, k.2][axis]) as f64 / SHAPE[axis] as f64).sum::<f64>()
        };
        signal.indexed_iter().map(|(at, value)| value * Complex64::cis(-TAU * turns(at.into()))).sum()
    };
    Array3::from_shape_fn((SHAPE[0], SHAPE[1], kept), mode).into_dyn()
}

#[track_caller]
fn assert_close<D: Dimension>(found: Option<ArrayD<Complex64>>, wanted: &ndarray::Array<Complex64, D>) {
    let found = found.unwrap();
    assert!(found.shape() == wanted.shape() && found.iter().zip(wanted).all(|(a, b)| (a - b).norm() < 1e-11));
}

pub fn match_a_direct_sum(comm: &Comm) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(9);
    let signal = Array3::from_shape_simple_fn(SHAPE, || Complex64::new(rng.f64(), rng.f64()));
    let (reals, whole) = (signal.mapv(|value| value.re), direct(&signal, SHAPE[2]));
    let half = direct(&reals.mapv(Complex64::from), SHAPE[2] / 2 + 1);
    let across = if comm.size().is_multiple_of(2) { 2 } else { 1 };
    let pencils = Pencils::new(comm, SHAPE, Some([comm.size() / across, across]), PencilOrder::Contiguous)?;
    let slabs = Distribution::new(comm, &SHAPE, GridOptions::new().halo(&[1]))?;
    for input in [&slabs, pencils.x(), pencils.z()] {
        let fft = Fft::new(input, DType::Complex128, FftOptions::new())?;
        let (mut u, mut spectrum) = (input.scatter(Some((&signal).into()), 0)?, fft.output().zeros::<Complex64>(&[])?);
        fft.forward(&u, &mut spectrum)?;
        assert_close(spectrum.gather(None)?, &whole);
        assert_close(u.gather(None)?, &signal);
        u.local_mut().fill(Complex64::ZERO);
        fft.backward_overwriting(&mut spectrum, &mut u)?;
        assert_close(u.gather(None)?, &signal);

        let fft = Fft::new(input, DType::F64, FftOptions::new().norm(Norm::Forward))?;
        let (mut u, mut spectrum) = (input.scatter(Some((&reals).into()), 0)?, fft.output().zeros::<Complex64>(&[])?);
        fft.forward_overwriting(&mut u, &mut spectrum)?;
        assert_close(spectrum.gather(None)?, &half.mapv(|mode| mode / reals.len() as f64));
        fft.backward(&spectrum, &mut u)?;
        assert_close(u.gather(None)?.map(|back| back.mapv(Complex64::from)), &reals.mapv(Complex64::from));

        assert_refused(fft.forward(&input.zeros::<f32>(&[])?, &mut spectrum), Type, &["float64", "float32"]);
        assert_refused(fft.forward(&pencils.y().zeros::<f64>(&[])?, &mut spectrum), Value, &["pass grid=", "order="]);
    }
    Ok(())
}
