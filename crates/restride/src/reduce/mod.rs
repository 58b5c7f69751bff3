//! Typed folds over ranks. Each element's fold is its own, so the result does not depend on how the work is cut up.

mod fold;
mod kernels;
mod op;
#[cfg(test)]
mod tests;

pub use op::Op;

use crate::copy::method::{Shares, threads_for};
use crate::copy::problem::{DST, SRC};
use crate::copy::{Conversion, convert_places};
use crate::dtype::{ByteOrder, DType, Encoding, Numeric};
use crate::error::{Result, Tuple, error};
use crate::isa::AnyIsa;
use crate::layout::{Geometry, Layout, Order, Place, View, ViewMut, check_size};
use crate::nest::{Loop, Nest};
use crate::threads::on_threads;
use fold::{Fold, Run};

/// Folds the first axis of `stacked` into `out`, which has its other axes and its type.
///
/// Both may have any strides, and either byte order if they are untyped, but no `sep`, `vec` of 3 or `block` axes. With one
/// rank the fold is a copy.
///
/// ```
/// use restride::{Layout, Op, View, ViewMut};
/// let (stacked, mut out) = ([1, 9, 5, 2, 3, 4], [0; 2]);
/// let stacked = View::new(&stacked, &Layout::new(&[3, 2], "c,c")?)?;
/// restride::reduce_ranks_into(stacked, ViewMut::new(&mut out, &Layout::new(&[2], "c")?)?, Op::Max)?;
/// assert_eq!(out, [5, 9]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn reduce_ranks_into<'s, 'd, T: Numeric>(
    stacked: impl Into<View<'s, T>>,
    out: impl Into<ViewMut<'d, T>>,
    op: Op,
) -> Result<()> {
    let (stacked, out) = (stacked.into().place, out.into().place);
    let (from, to) = (stacked.encoding::<T>()?, out.encoding::<T>()?);
    // SAFETY: the views' constructors checked bounds and overlap, and their borrows keep the two apart.
    unsafe { fold_places(AnyIsa::best(), op, (&stacked, from), (&out, to)) }
}

/// A new array in C order: the fold of the first axis of `stacked`.
///
/// ```
/// let stacked = ndarray::array![[1.0, 9.0], [5.0, 2.0]];
/// assert_eq!(restride::reduce_ranks(&stacked, restride::Op::Sum)?, ndarray::array![6.0, 11.0]);
/// # Ok::<(), restride::Error>(())
/// ```
#[cfg(feature = "ndarray")]
pub fn reduce_ranks<T: Numeric + crate::Element, D: ndarray::RemoveAxis>(
    stacked: &ndarray::ArrayRef<T, D>,
    op: Op,
) -> Result<ndarray::Array<T, D::Smaller>> {
    use ndarray::Dimension;
    split_ranks(stacked.shape())?;
    let shape = stacked.raw_dim().remove_axis(ndarray::Axis(0));
    let data = crate::memory::zeroed(shape.size())?;
    let mut out = ndarray::Array::from_shape_vec(shape, data).map_err(|cause| error!(Value, "{cause}"))?;
    reduce_ranks_into(stacked, &mut out, op).map(|()| out)
}

/// Folds a payload of `ranks` runs of `count` little-endian elements, and gives one such run.
///
/// ```
/// use restride::{DType, Op};
/// assert_eq!(restride::reduce_bytes(&[255, 0, 2, 0], 2, 1, DType::U16, Op::Sum)?, [1, 1]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn reduce_bytes(payload: &[u8], ranks: usize, count: usize, dtype: DType, op: Op) -> Result<Vec<u8>> {
    check_payload(payload, ranks, count, dtype, op)?;
    let mut out = crate::memory::zeroed(count * dtype.size())?;
    fold_payload(payload, ranks, &mut out, dtype, op).map(|()| out)
}

/// The same as [`reduce_bytes`], into `out`, which holds exactly `count` elements.
pub fn reduce_bytes_into(
    payload: &[u8],
    ranks: usize,
    count: usize,
    out: &mut [u8],
    dtype: DType,
    op: Op,
) -> Result<()> {
    check_payload(payload, ranks, count, dtype, op)?;
    if out.len() != count * dtype.size() {
        return Err(error!(
            Value,
            "{count} elements of {dtype} need {} bytes, but out has {}",
            count * dtype.size(),
            out.len()
        ));
    }
    fold_payload(payload, ranks, out, dtype, op)
}

fn check_payload(payload: &[u8], ranks: usize, count: usize, dtype: DType, op: Op) -> Result<()> {
    op.check(dtype)?;
    split_ranks(&[ranks, count])?;
    check_size(&[ranks, count], dtype.size())?;
    let (needed, held) = (ranks * count * dtype.size(), payload.len());
    if held != needed {
        return Err(error!(
            Value,
            "{ranks} ranks of {count} elements of {dtype} need {needed} bytes, but the payload has {held}"
        ));
    }
    match (dtype == DType::Bool).then(|| payload.iter().position(|&byte| byte > 1)).flatten() {
        Some(at) => Err(error!(Value, "bool {} of rank {} is {}, not 0 or 1", at % count, at / count, payload[at])),
        None => Ok(()),
    }
}

fn fold_payload(payload: &[u8], ranks: usize, out: &mut [u8], dtype: DType, op: Op) -> Result<()> {
    let (size, count) = (dtype.size(), out.len() / dtype.size());
    let stacked = View::from_bytes(payload, size, &Layout::contiguous(&[ranks, count], Order::C)?)?;
    let out = ViewMut::from_bytes(out, size, &Layout::contiguous(&[count], Order::C)?)?;
    reduce_ranks_into(stacked.with_dtype(dtype, ByteOrder::Little)?, out.with_dtype(dtype, ByteOrder::Little)?, op)
}

/// The number of ranks, and the shape of each.
fn split_ranks(shape: &[usize]) -> Result<(usize, &[usize])> {
    match shape.split_first() {
        Some((&ranks, each)) if ranks > 0 => Ok((ranks, each)),
        _ => {
            Err(error!(Value, "a fold needs at least one rank along the first axis, but the shape is {}", Tuple(shape)))
        }
    }
}

/// # Safety
/// The elements of `stacked` are readable. Those of `out` are writable, and overlap neither each other nor `stacked`.
unsafe fn fold_places(
    isa: AnyIsa,
    op: Op,
    (stacked, from): (&Place, Encoding),
    (out, to): (&Place, Encoding),
) -> Result<()> {
    let fold = Fold::new(isa, op, from, to)?;
    let (ranks, shape) = split_ranks(stacked.geometry.shape())?;
    if shape != out.geometry.shape() {
        let (stacked, out) = (Tuple(stacked.geometry.shape()), Tuple(out.geometry.shape()));
        return Err(error!(Value, "the fold of shape {stacked} has shape {}, not {out}", Tuple(shape)));
    } else if !stacked.geometry.is_plain() || !out.geometry.is_plain() {
        return Err(error!(Value, "a fold takes layouts with strides alone, not with sep, padded vec or block axes"));
    }
    check_size(stacked.geometry.shape(), stacked.item_size)?;
    let (rank_stride, strides) = (stacked.geometry.strides()[0], &stacked.geometry.strides()[1..]);
    if ranks == 1 {
        let only = Place::new(stacked.origin, stacked.item_size, Geometry::strided(shape, strides, stacked.item_size)?);
        // SAFETY: the caller's promise.
        return unsafe { convert_places((&only, from), (out, to), Conversion::new()) };
    }

    let axes = shape.iter().zip(out.geometry.strides()).zip(strides);
    let mut rows = Nest::reduced(axes.map(|((&extent, &dst), &src)| Loop { extent, strides: [dst, src] }));
    // Batches follow the destination, unless its fastest loop is too short to fill a vector.
    let longest = (0..rows.loops.len()).rev().max_by_key(|&index| rows.loops[index].extent.min(32));
    let along =
        longest.map_or(Loop { extent: 1, strides: [stacked.item_size as isize; 2] }, |index| rows.loops.remove(index));
    let per_row = along.extent.div_ceil(fold.batch);
    let threads = threads_for(ranks * rows.len() * along.extent * stacked.item_size);
    let (shares, buffers) = (Shares::new(rows.len() * per_row, threads), [out.buffers(), stacked.buffers()]);
    on_threads(threads, &|| {
        for batch in shares.take_all().flatten() {
            let (row, first) = (rows.at(batch / per_row), batch % per_row * fold.batch);
            let run = |side: usize, further: isize| {
                let stride = along.strides[side];
                Run { start: buffers[side].at(row[side] + first as isize * stride + further), stride }
            };
            // SAFETY: the caller's promise; each batch of `out` goes to one thread.
            unsafe {
                fold.run(
                    ranks,
                    |rank| run(SRC, rank as isize * rank_stride),
                    run(DST, 0),
                    fold.batch.min(along.extent - first),
                )
            };
        }
    });
    Ok(())
}
