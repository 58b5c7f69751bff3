//! Times and checks permutes on a device.

use std::time::Instant;

use anyhow::Result;
use restride::device::{self, Array, Device};
use restride::{Order, Untyped, View, ViewMut};

use super::Measurement;
use super::cases::Case;
use super::permute::check;

/// Enough to hide the wait at the end.
const CALLS_PER_TIMING: u32 = 20;

pub fn measure(device: &Device, case: Case, repeats: u32) -> Result<Measurement> {
    let (source, (_, to), item_size) = (case.source()?, case.layouts()?, case.item_size()?);
    let bytes = to.buffer_len() * item_size;
    let mut on_host = super::permute::buffer(source.buffer_len().saturating_mul(item_size))?;
    fastrand::Rng::with_seed(0).fill(&mut on_host);
    let packed = device.upload(View::from_bytes(&on_host, item_size, &source)?)?;
    let (src, plain) = (packed.permuted(&case.axes)?, packed.to_contiguous(Order::C)?);
    let dst = src.to_contiguous(Order::C)?;

    let time = |src: &Array<Untyped>, dst: &Array<Untyped>| -> Result<f64> {
        device.synchronize()?;
        let started = Instant::now();
        (0..CALLS_PER_TIMING).try_for_each(|_| device::copy(src, dst))?;
        device.synchronize()?;
        Ok(started.elapsed().as_secs_f64() / f64::from(CALLS_PER_TIMING))
    };
    let (mut seconds, mut copy_seconds) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..repeats {
        copy_seconds = copy_seconds.min(time(&packed, &plain)?);
        seconds = seconds.min(time(&src, &dst)?);
    }
    let mut result = vec![0; bytes];
    dst.download(ViewMut::from_bytes(&mut result, item_size, &to)?)?;
    check(&case, &on_host, &result)?;
    Ok(Measurement { case, bytes, seconds, copy_seconds, of_a_copy: copy_seconds / seconds, planning: None })
}
