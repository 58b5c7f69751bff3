//! Global sums, minima and maxima.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::block::Block;
use super::exact::{Bins, Words, rounded};
use crate::comm::{Intent, Takers};
use crate::copy::{Conversion, convert_places};
use crate::dtype::{ByteOrder, Casting, DType, Encoding, Kind};
use crate::error::{Result, Tuple, error};
use crate::isa::AnyIsa;
use crate::layout::{Operand, Region, Tiles};
use crate::reduce::{Fold, Op};
use crate::threads::{Shares, on_threads, threads_for};

/// The elements in a tile, each of which has a running total of its own.
const LANES: usize = 2048;
/// Tiles are totalled in groups that depend on the shape alone, so the thread count changes no bit.
const MOST_GROUPS: usize = 64;
const LEAST_TILES_IN_A_GROUP: usize = 32;

/// What to work out from all elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Total {
    Sum,
    ExactSum,
    Min,
    Max,
}

impl Block {
    /// Collective. Writes a total of all components into `out`, which has no axes, and a type of the same kind.
    ///
    /// # Safety
    /// As the [type](Block) says.
    pub unsafe fn total(&self, total: Total, out: &Operand) -> Result<()> {
        let (name, op) = match total {
            Total::Sum | Total::ExactSum => ("sum", Op::Sum),
            Total::Min => ("min", Op::Min),
            Total::Max => ("max", Op::Max),
        };
        let refuse = |refusal| self.comm().refuse(name, refusal);
        let (reader, to) = self.reader(op, out).map_err(refuse)?;
        let is_exact = total == Total::ExactSum && to.dtype.kind() >= Kind::Real;
        // SAFETY: the caller's promise.
        let mut words = unsafe { if is_exact { reader.exact_sums() } else { reader.fold(op) } }.map_err(refuse)?;

        let shared = if is_exact { native(DType::I64) } else { reader.work };
        let size = shared.dtype.size();
        let all = Region::dense(words.as_mut_ptr().cast(), size, &[size_of_val(&words[..]) / size]);
        let folding = self.comm().folding(op, shared, &all.shape, Takers::All).map_err(refuse)?;
        let arguments = format!("{}, {}into {to}", self.describe(), if is_exact { "exactly, " } else { "" });
        let intent = Intent { tray_bytes: folding.tray_bytes, ..arguments.into() };
        // SAFETY: the words are this rank's own.
        unsafe { folding.run(&mut *self.comm().begin_with(name, Ok(intent))?, &all, Some(&all)) }?;
        if is_exact {
            let sums = words.as_chunks().0.iter().map(|sum| rounded(sum, to.dtype).to_bits() as i64);
            words = sums.collect();
        }
        let result = Region::dense(words.as_mut_ptr().cast(), reader.work.dtype.size(), &[]);
        // SAFETY: the words are one number of that type, and the caller vouches for `out`.
        unsafe { convert_places((&result.place(), reader.work), (&out.region.place(), to), any_cast()) }
    }

    /// Checks the types, and gives that of the result too.
    fn reader(&self, op: Op, out: &Operand) -> Result<(Reader, Encoding)> {
        let (from, to) = (self.item().numeric()?, out.item.numeric()?);
        op.check(from.dtype)?;
        out.check_takes(&out.item, &[])?;
        let widest = |dtype: DType| match dtype.kind() {
            Kind::Bool | Kind::Signed => DType::I64,
            Kind::Unsigned => DType::U64,
            Kind::Real => DType::F64,
            Kind::Complex => DType::Complex128,
        };
        let class = |dtype: DType| dtype.kind().max(Kind::Signed);
        if class(from.dtype) != class(to.dtype) {
            return Err(error!(Type, "a total of {from} needs a type of the same kind, not {to}"));
        } else if op != Op::Sum && self.global_shape().contains(&0) {
            return Err(error!(Value, "an array of shape {} has no {op}", Tuple(&self.global_shape())));
        }
        let local = self.local();
        let region = local.permuted(&local.memory_order());
        Ok((Reader { tiles: Tiles::new(&region.shape, LANES), region, from, work: native(widest(from.dtype)) }, to))
    }
}

fn native(dtype: DType) -> Encoding {
    Encoding::new(dtype, ByteOrder::NATIVE)
}

fn any_cast() -> Conversion {
    Conversion::new().casting(Casting::Unsafe)
}

/// Reads a rank's elements in the widest type of their kind. Every method needs them to be readable.
struct Reader {
    region: Region,
    tiles: Tiles,
    from: Encoding,
    work: Encoding,
}

impl Reader {
    /// The words in an element.
    fn parts(&self) -> usize {
        self.work.dtype.size() / size_of::<i64>()
    }

    fn flat(&self, words: *const i64, len: usize) -> Region {
        Region::dense(words.cast_mut().cast(), self.work.dtype.size(), &[len / self.parts()])
    }

    /// Gives each tile as words.
    unsafe fn read(&self, tiles: Range<usize>, mut take: impl FnMut(&[i64])) -> Result<()> {
        let mut buffer = Vec::new();
        for tile in tiles.map(|number| self.region.cut(&self.tiles.get(number))) {
            let (start, len) = (tile.origin.cast::<i64>(), tile.len() * self.parts());
            if self.from == self.work && tile.is_dense() && start.is_aligned() {
                // SAFETY: the tile is readable, and is these words.
                take(unsafe { std::slice::from_raw_parts(start, len) });
                continue;
            }
            buffer.resize(len, 0);
            let to = Region::dense(buffer.as_mut_ptr().cast(), self.work.dtype.size(), &tile.shape);
            // SAFETY: the tile is readable, and the buffer holds as many elements.
            unsafe { convert_places((&tile.place(), self.from), (&to.place(), self.work), any_cast()) }?;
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
    unsafe fn fold(&self, op: Op) -> Result<Vec<i64>> {
        let fold = Fold::new(AnyIsa::best(), op, self.work, self.work)?;
        let neutral = match (op, self.work.dtype) {
            (Op::Min, DType::F64) => f64::INFINITY.to_bits() as i64,
            (Op::Max, DType::F64) => f64::NEG_INFINITY.to_bits() as i64,
            (Op::Min, DType::I64) => i64::MAX,
            (Op::Max, DType::I64) => i64::MIN,
            (Op::Min, _) => u64::MAX as i64,
            _ => 0,
        };
        let fold_onto = |lanes: &mut [i64], words: &[i64]| {
            let (lanes, len) = (lanes[..words.len()].as_mut_ptr(), words.len());
            // SAFETY: both are borrowed, and have that many words.
            unsafe { fold.onto(&self.flat(lanes, len), &self.flat(words.as_ptr(), len)) }
        };
        let fresh = || vec![neutral; self.tiles.largest() * self.parts()];
        let groups = self.in_groups(|tiles| {
            let mut lanes = fresh();
            // SAFETY: the caller's promise.
            unsafe { self.read(tiles, |words| fold_onto(&mut lanes, words)) }.map(|()| lanes)
        })?;
        let mut lanes = fresh();
        groups.iter().for_each(|group| fold_onto(&mut lanes, group));
        while lanes.len() > self.parts() {
            let upper = lanes.split_off((lanes.len() / self.parts()).div_ceil(2) * self.parts());
            fold_onto(&mut lanes, &upper);
        }
        Ok(lanes)
    }

    /// The [`Words`] of each part of the sum.
    unsafe fn exact_sums(&self) -> Result<Vec<i64>> {
        let groups = self.in_groups(|tiles| {
            let mut parts: Vec<Bins> = (0..self.parts()).map(|_| Bins::new()).collect();
            let add = |words: &[i64]| {
                for (part, bins) in parts.iter_mut().enumerate() {
                    words[part..].iter().step_by(self.parts()).for_each(|&word| bins.add(f64::from_bits(word as u64)));
                }
            };
            // SAFETY: the caller's promise.
            unsafe { self.read(tiles, add) }?;
            Ok(parts.iter().map(Bins::words).collect::<Vec<Words>>().into_flattened())
        })?;
        Ok((0..groups[0].len()).map(|at| groups.iter().map(|words| words[at]).sum()).collect())
    }
}
