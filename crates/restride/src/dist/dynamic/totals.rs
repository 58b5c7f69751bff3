//! Global sums, minima and maxima.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::DynArray;
use crate::comm::{Intent, Recipients, ReductionOperands};
use crate::convert::Conversion;
use crate::copy::convert_numbers;
use crate::dist::exact::{Bins, Words, rounded};
use crate::dtype::{ByteOrder, Casting, DType, Encoding, Kind};
use crate::error::{Result, Tuple, error};
use crate::isa::AnyIsa;
use crate::layout::Tiles;
use crate::reduce::{Op, Reduction};
use crate::region::{LocalArray, Region, RegionMut, SpaceBuffer};
use crate::threads::{Shares, on_threads, threads_for};

/// The elements in a tile, each of which has a running total of its own.
const TILE_ELEMENTS: usize = 2048;
/// Tiles are totalled in groups that depend on the shape alone, so the thread count changes no bit.
const MOST_GROUPS: usize = 64;
const LEAST_TILES_IN_A_GROUP: usize = 32;

/// A reduction of all elements of a [`DynArray`], and of all its components.
///
/// ```
/// use restride::dist::dynamic::{DynArray, LocalArray, Total};
/// use restride::dist::{Distribution, GridOptions};
/// restride::dist::run(2, |comm| {
///     let (line, own) = (Distribution::new(&comm, &[2], GridOptions::new())?, [comm.rank() as f32]);
///     assert_eq!(DynArray::wrap(&line, LocalArray::from_view(&own)?)?.total(Total::Max)?.shape(), []);
///     Ok::<(), restride::Error>(())
/// })?;
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Total {
    /// The sum, taken in 64-bit integers, `f64` or `Complex<f64>`.
    Sum,
    /// The correctly rounded sum, which is the same on any number of ranks.
    ExactSum,
    /// The least element, or NaN if there is one.
    Min,
    /// The greatest element, or NaN if there is one.
    Max,
}

impl Total {
    fn name_and_op(self) -> (&'static str, Op) {
        match self {
            Self::Sum | Self::ExactSum => ("sum", Op::Sum),
            Self::Min => ("min", Op::Min),
            Self::Max => ("max", Op::Max),
        }
    }
}

/// The widest type of the same kind.
fn widest(dtype: DType) -> DType {
    match dtype.kind() {
        Kind::Bool | Kind::Signed => DType::I64,
        Kind::Unsigned => DType::U64,
        Kind::Real => DType::F64,
        Kind::Complex => DType::Complex128,
    }
}

impl DynArray<'_> {
    /// Collective. The total as a new array without axes. As in NumPy, a sum of integers or bools has 64 bits, and any other
    /// total has the array's type.
    pub fn total(&self, total: Total) -> Result<LocalArray<'static>> {
        let (name, op) = total.name_and_op();
        let out = self.element_type().numeric().and_then(|Encoding { dtype, .. }| {
            LocalArray::zeros(
                if op == Op::Sum && dtype.kind() < Kind::Real { widest(dtype) } else { dtype }.into(),
                &[],
            )
        });
        let mut out = out.map_err(|refusal| self.comm().refuse_with(name, refusal))?;
        self.total_into(total, &mut out).map(|()| out)
    }

    /// Collective. Writes the total into `out`, which has no axes, and a type of the same kind.
    ///
    /// ```
    /// use restride::dist::dynamic::{DynArray, LocalArray, Total};
    /// use restride::dist::{Distribution, GridOptions};
    /// restride::dist::run(2, |comm| {
    ///     let (line, mut sum) = (Distribution::new(&comm, &[2], GridOptions::new())?, [0f64]);
    ///     let out = restride::ViewMut::new(&mut sum, &restride::Layout::contiguous(&[], restride::Order::C)?)?;
    ///     let u = DynArray::wrap(&line, LocalArray::from_view(&[1.5f32])?)?;
    ///     u.total_into(Total::ExactSum, &mut LocalArray::from_view_mut(out)?)?;
    ///     assert_eq!(sum, [3.0]);
    ///     Ok::<(), restride::Error>(())
    /// })?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn total_into(&self, total: Total, out: &mut LocalArray<'_>) -> Result<()> {
        let (name, op) = total.name_and_op();
        let refuse = |refusal| self.comm().refuse_with(name, refusal);
        let (reader, to) = self.reader(op, out).map_err(refuse)?;
        let mut out = out.destination(&out.element_type().clone(), &[]).map_err(refuse)?;
        let is_exact = total == Total::ExactSum && to.dtype.kind() >= Kind::Real;
        let mut words = if is_exact { reader.exact_sums() } else { reader.reduce(op) }.map_err(refuse)?;

        let shared = if is_exact { native(DType::I64) } else { reader.work };
        let shape = [size_of_val(&words[..]) / shared.dtype.size()];
        let plan = self.comm().plan_reduction(op, shared, &shape, Recipients::All).map_err(refuse)?;
        let arguments = format!("{}, {}into {to}", self.describe(), if is_exact { "exactly, " } else { "" });
        let intent = Intent { reduction_bytes: plan.buffer_bytes, ..arguments.into() };
        let mut call = self.comm().begin_with(name, Ok(intent), &mut SpaceBuffer::default())?.0;
        plan.run(&mut call, ReductionOperands::InPlace(RegionMut::dense(&mut words, shared.dtype.size(), &shape)))?;
        if is_exact {
            words = words.as_chunks().0.iter().map(|sum| rounded(sum, to.dtype).to_bits() as i64).collect();
        }
        convert_numbers(
            (&Region::dense(&words, reader.work.dtype.size(), &[]), reader.work),
            (&mut out, to),
            any_cast(),
        )
    }

    /// Checks the types, and gives that of the result too.
    fn reader(&self, op: Op, out: &LocalArray<'_>) -> Result<(Reader<'_>, Encoding)> {
        self.padded.check_on_host("a total").and(out.check_on_host("a total"))?;
        let (from, to) = (self.element_type().numeric()?, out.element_type().numeric()?);
        op.check(from.dtype)?;
        let class = |dtype: DType| dtype.kind().max(Kind::Signed);
        if class(from.dtype) != class(to.dtype) {
            return Err(error!(Type, "a total of {from} needs a type of the same kind, not {to}"));
        } else if op != Op::Sum && self.global_shape().contains(&0) {
            return Err(error!(Value, "an array of shape {} has no {op}", Tuple(&self.global_shape())));
        }
        let local = self.region();
        let region = local.permuted(&local.memory_order());
        Ok((
            Reader { tiles: Tiles::new(&region.shape, TILE_ELEMENTS), region, from, work: native(widest(from.dtype)) },
            to,
        ))
    }
}

fn native(dtype: DType) -> Encoding {
    Encoding::new(dtype, ByteOrder::NATIVE)
}

fn any_cast() -> Conversion {
    Conversion::new().casting(Casting::Unsafe)
}

/// Reads a rank's elements in the widest type of their kind.
struct Reader<'a> {
    region: Region<'a>,
    tiles: Tiles,
    from: Encoding,
    work: Encoding,
}

impl Reader<'_> {
    /// The words in an element.
    fn parts(&self) -> usize {
        self.work.dtype.size() / size_of::<i64>()
    }

    /// Gives each tile as words.
    fn read(&self, tiles: Range<usize>, mut take: impl FnMut(&[i64])) -> Result<()> {
        let mut buffer = Vec::new();
        for tile in tiles.map(|number| self.region.cut(&self.tiles.get(number))) {
            if let Some(words) = tile.as_slice().filter(|_| self.from == self.work) {
                take(words);
                continue;
            }
            buffer.resize(tile.len() * self.parts(), 0);
            let mut widened = RegionMut::dense(&mut buffer, self.work.dtype.size(), &tile.shape);
            convert_numbers((&tile, self.from), (&mut widened, self.work), any_cast())?;
            take(&buffer);
        }
        Ok(())
    }

    /// Gives what `work` makes of each group of tiles, in order.
    fn in_groups<T: Send>(&self, work: impl Fn(Range<usize>) -> Result<T> + Sync) -> Result<Vec<T>> {
        let tiles = self.tiles.count();
        let (groups, threads) =
            ((tiles / LEAST_TILES_IN_A_GROUP).clamp(1, MOST_GROUPS), threads_for(self.region.bytes()));
        let (shares, done) = (Shares::new(groups, threads), Mutex::new(Vec::new()));
        on_threads(threads, &|| {
            for group in shares.take_all().flatten() {
                let made = work(group * tiles / groups..(group + 1) * tiles / groups);
                done.lock().unwrap_or_else(PoisonError::into_inner).push((group, made));
            }
        });
        let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
        done.sort_by_key(|&(group, _)| group);
        done.into_iter().map(|(_, made)| made).collect()
    }

    /// The words of one number.
    fn reduce(&self, op: Op) -> Result<Vec<i64>> {
        let reduction = Reduction::new(AnyIsa::best(), op, self.work, self.work)?;
        let neutral = match (op, self.work.dtype) {
            (Op::Min, DType::F64) => f64::INFINITY.to_bits() as i64,
            (Op::Max, DType::F64) => f64::NEG_INFINITY.to_bits() as i64,
            (Op::Min, DType::I64) => i64::MAX,
            (Op::Max, DType::I64) => i64::MIN,
            (Op::Min, _) => u64::MAX as i64,
            _ => 0,
        };
        let reduce_onto = |partials: &mut [i64], words: &[i64]| {
            let (size, shape) = (self.work.dtype.size(), [words.len() / self.parts()]);
            reduction.onto(&mut RegionMut::dense(partials, size, &shape), &Region::dense(words, size, &shape));
        };
        let fresh = || vec![neutral; self.tiles.largest() * self.parts()];
        let groups = self.in_groups(|tiles| {
            let mut partials = fresh();
            self.read(tiles, |words| reduce_onto(&mut partials, words)).map(|()| partials)
        })?;
        let mut partials = fresh();
        groups.iter().for_each(|group| reduce_onto(&mut partials, group));
        while partials.len() > self.parts() {
            let upper = partials.split_off((partials.len() / self.parts()).div_ceil(2) * self.parts());
            reduce_onto(&mut partials, &upper);
        }
        Ok(partials)
    }

    /// The [`Words`] of each part of the sum.
    fn exact_sums(&self) -> Result<Vec<i64>> {
        let groups = self.in_groups(|tiles| {
            let mut parts: Vec<Bins> = (0..self.parts()).map(|_| Bins::new()).collect();
            let add = |words: &[i64]| {
                for (part, bins) in parts.iter_mut().enumerate() {
                    words[part..].iter().step_by(self.parts()).for_each(|&word| bins.add(f64::from_bits(word as u64)));
                }
            };
            self.read(tiles, add)?;
            Ok(parts.iter().map(Bins::words).collect::<Vec<Words>>().into_flattened())
        })?;
        Ok((0..groups[0].len()).map(|at| groups.iter().map(|words| words[at]).sum()).collect())
    }
}
