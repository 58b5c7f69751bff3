//! The loops and the offsets of a generated kernel, in no particular language.
//!
//! Axis `k` has the extent `nk` and the index `ik`. If it is blocked, `bk` counts its blocks and `jk` runs within one.

use super::Extents;
use super::term::Term;
use crate::layout::tags::{Placed, Quantity, Tag, arrange};
use crate::layout::{Layout, vector_extent};
use crate::nest::{DST, SRC};
use crate::sorting::SortAxes;

/// A tile reads and writes runs of about this many bytes.
const RUN_BYTES: usize = 128;
/// The extent that stands in for one given at run time, when loops are put in order.
const USUAL_EXTENT: usize = 1000;

pub(super) const SIDE_NAMES: [&str; 2] = ["dst", "src"];

pub(super) struct Kernel<'a> {
    pub sides: [&'a Layout; 2],
    /// Each axis's extent: a number, or the name of an argument.
    pub extents: Vec<Term>,
    /// Values with names, worked out before the loops.
    pub constants: Vec<(String, Term)>,
    /// From the outermost in.
    pub loops: Vec<Counter>,
    /// Values with names, worked out inside the loops.
    pub indices: Vec<(String, Term)>,
    /// On each side, the element's buffer and its offset there.
    pub elements: [(Term, Term); 2],
    /// Indices and their bounds. Beyond one, the destination is padding.
    pub inside: Vec<(Term, Term)>,
}

pub(super) struct Counter {
    pub name: String,
    pub extent: Term,
    /// A second bound, for the ragged last block of a source.
    pub limit: Option<Term>,
    /// How many of its values are in a tile of the C kernel, unless it is all of them.
    pub tile: Option<usize>,
    /// The size of its steps on each side, if the extents are usual.
    pub steps: [f64; 2],
}

/// The size of a stride, without regard to overflow.
#[derive(Clone)]
struct Estimate(f64);

impl Quantity for Estimate {
    fn constant(value: isize) -> Self {
        Self(value as f64)
    }

    fn times(&self, other: &Self) -> Self {
        Self(self.0 * other.0)
    }

    fn groups(&self, size: usize) -> Self {
        Self((self.0 / size as f64).ceil())
    }
}

impl<'a> Kernel<'a> {
    pub fn new(sides: [&'a Layout; 2], item_size: usize, extents: Extents) -> Self {
        let shape = sides[DST].shape();
        let is_argument = |axis: usize| {
            extents == Extents::Dynamic
                && !sides.iter().any(|side| matches!(side.tags()[axis], Tag::Separate | Tag::Vector))
        };
        let extent =
            |axis: usize| if is_argument(axis) { Term::name(format!("n{axis}")) } else { Term::number(shape[axis]) };
        let extents: Vec<Term> = (0..shape.len()).map(extent).collect();
        let usual: Vec<_> =
            extents.iter().map(|extent| Estimate(extent.value().unwrap_or(USUAL_EXTENT as i128) as f64)).collect();
        let placed = sides.map(|side| arrange(side.tags(), &extents, vector_extent(side.tags(), shape)).0);
        let estimates = sides.map(|side| arrange(side.tags(), &usual, vector_extent(side.tags(), shape)).0);

        let zero = || (Term::number(0), Term::number(0));
        let (constants, loops, indices, inside) = Default::default();
        let mut kernel = Self { sides, extents, constants, loops, indices, elements: [zero(), zero()], inside };
        let mut origins = [Term::number(0), Term::number(0)];
        for axis in 0..shape.len() {
            let block = if placed[DST][axis].block > 1 { placed[DST][axis].block } else { placed[SRC][axis].block };
            let step = |indices: usize| {
                [DST, SRC].map(|side| step_size(sides[side].tags()[axis], &estimates[side][axis], indices))
            };
            let (index, digits) = kernel.count_along(axis, block, placed[DST][axis].block > 1, [step(block), step(1)]);
            for side in [SRC, DST] {
                let Placed { block: own, inner, stride } = &placed[side][axis];
                if sides[side].tags()[axis] == Tag::Separate {
                    kernel.elements[side].0 = kernel.elements[side].0.times(&kernel.extents[axis]).plus(&index);
                    continue;
                }
                let [outer, within] = if *own == block { digits.clone() } else { index.divided(*own) };
                let named = if outer.value() == Some(0) {
                    stride.clone()
                } else {
                    kernel.named(format!("{}_stride{axis}", SIDE_NAMES[side]), stride)
                };
                kernel.elements[side].1 = kernel.elements[side].1.plus(&outer.times(&named)).plus(&within.times(inner));
                if stride.value().is_some_and(|stride| stride < 0) {
                    origins[side] = origins[side]
                        .plus(&kernel.extents[axis].minus(&Term::number(1)).times(&stride.times(&Term::constant(-1))));
                }
            }
        }
        for side in [SRC, DST] {
            let origin = kernel.named(format!("{}_origin", SIDE_NAMES[side]), &origins[side]);
            kernel.elements[side].1 = kernel.elements[side].1.plus(&origin);
        }
        kernel.choose_tiles(item_size);
        kernel
    }

    pub fn is_empty(&self) -> bool {
        self.extents.iter().any(|extent| extent.value() == Some(0))
    }

    /// Whether one side can be reached `width` elements at a time along a loop, always at a multiple of that.
    pub fn has_vectors(&self, side: usize, index: usize, width: usize) -> bool {
        let (counter, (buffer, offset)) = (&self.loops[index], &self.elements[side]);
        let derived = self.indices.iter().find(|(_, value)| value.mentions(&counter.name));
        let varies = |term: &Term| term.mentions(&counter.name) || derived.is_some_and(|(name, _)| term.mentions(name));
        let spelled_out = derived.and_then(|(name, value)| Some(offset.without(name)?.plus(value)));
        let rest = spelled_out.as_ref().unwrap_or(offset).without(&counter.name);
        rest.is_some_and(|rest| rest.is_multiple_of(width) && !varies(&rest))
            && counter.extent.is_multiple_of(width)
            && counter.limit.is_none()
            && !varies(buffer)
            && (side == DST || !self.inside.iter().any(|(index, _)| varies(index)))
    }

    /// Adds the loops of one axis. Gives its index, and that as a block and a place in it.
    fn count_along(&mut self, axis: usize, block: usize, is_padded: bool, steps: [[f64; 2]; 2]) -> (Term, [Term; 2]) {
        let extent = self.extents[axis].clone();
        if block == 1 {
            let index = self.counter(format!("i{axis}"), extent, steps[0]);
            return (index.clone(), [index, Term::number(0)]);
        }
        let blocks = self.named(format!("blocks{axis}"), &extent.groups(block));
        let is_ragged = extent.value().is_none_or(|extent| extent % block as i128 != 0);
        let outer = self.counter(format!("b{axis}"), blocks, steps[0]);
        let first = outer.times(&Term::number(block));
        let stops_short = is_ragged && !is_padded;
        let within = match first.value() {
            Some(0) if stops_short => self.counter(format!("j{axis}"), extent.clone(), steps[1]),
            _ => self.counter(format!("j{axis}"), Term::number(block), steps[1]),
        };
        if let Some(counter) = self.loops.last_mut().filter(|_| stops_short && first.value() != Some(0)) {
            counter.limit = Some(extent.minus(&first));
        }
        let mut index = first.plus(&within);
        if !index.is_simple() {
            self.indices.push((format!("i{axis}"), std::mem::replace(&mut index, Term::name(format!("i{axis}")))));
        }
        if is_ragged && is_padded {
            self.inside.push((index.clone(), extent));
        }
        (index, [outer, within])
    }

    fn counter(&mut self, name: String, extent: Term, steps: [f64; 2]) -> Term {
        if extent.value() == Some(1) {
            return Term::number(0);
        }
        self.loops.push(Counter { name: name.clone(), extent, limit: None, tile: Some(1), steps });
        Term::name(name)
    }

    fn named(&mut self, name: String, value: &Term) -> Term {
        if value.is_simple() {
            return value.clone();
        }
        self.constants.push((name.clone(), value.clone()));
        Term::name(name)
    }

    /// Takes each side's fastest loops into the tile, and leaves the loops in the destination's order.
    fn choose_tiles(&mut self, item_size: usize) {
        for side in [SRC, DST] {
            self.loops.sort_axes_by(|a, b| b.steps[side].total_cmp(&a.steps[side]));
            let mut wanted = (RUN_BYTES / item_size).max(2);
            for counter in self.loops.iter_mut().rev() {
                match counter.extent.value().filter(|&extent| extent < 2 * wanted as i128) {
                    _ if wanted < 2 => break,
                    Some(extent) => (counter.tile, wanted) = (None, wanted / (extent as usize).max(1)),
                    None => {
                        counter.tile = counter.tile.map(|tile| tile.max(wanted));
                        break;
                    }
                }
            }
        }
        // A limit names its block, which must therefore not be counted inside it.
        for counter in self.loops.iter_mut().filter(|counter| counter.limit.is_some() && counter.tile == Some(1)) {
            counter.tile = None;
        }
        if let Some(outermost) = self.loops.iter().position(|counter| counter.tile != Some(1)) {
            let is_all_inside = self.loops[outermost..].iter().skip(1).all(|counter| counter.tile.is_none());
            if is_all_inside {
                // Both sides run the same way, and tiles would change nothing.
                self.loops[outermost].tile = None;
            }
        }
    }
}

/// How far apart two elements are that are `indices` apart along an axis. Repeats and other buffers count as farthest.
fn step_size(tag: Tag, placed: &Placed<Estimate>, indices: usize) -> f64 {
    let size = match indices < placed.block {
        true => placed.inner.0 * indices as f64,
        false => placed.stride.0.abs() * (indices / placed.block) as f64,
    };
    if tag == Tag::Separate || size == 0.0 { 1e300 * indices as f64 } else { size }
}
