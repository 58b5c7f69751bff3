//! Strategies for moving one cache-sized block, and the table that chooses among them.

mod gathered;
mod matrices;
mod padded;
mod pieces;
pub(super) mod regroup;
mod shuffle;
pub(super) mod stream;
mod transpose;

use std::ops::Range;

pub(super) use pieces::copy_unplanned;
pub(crate) use transpose::{transposed, transposed_lanes};

use super::errands::Errands;
use super::problem::CopyNest;
use crate::isa::{Isa, LINE};

/// About how many bytes a step moves when errands are slipped in between steps.
pub(super) const STEP_BYTES: usize = 512;

/// How a kernel is to go through its nest.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pace {
    /// Making way for errands.
    ShortSteps,
    /// Finishing with each line of the source at once.
    ByRows,
    /// Writing in order, which is faster if the source stays in the first-level cache meanwhile.
    ByColumns,
}

impl Pace {
    fn step_bytes(self) -> usize {
        match self {
            Self::ShortSteps => STEP_BYTES,
            Self::ByRows | Self::ByColumns => 16 * STEP_BYTES,
        }
    }
}

/// Copies one nest, whose destination strides are positive.
pub(super) trait Tile: Send + Sync {
    /// # Safety
    /// The nest's source bytes are readable from `src`, and its destination bytes writable from `dst`. No others are
    /// touched.
    unsafe fn run(&self, src: *const u8, dst: *mut u8);

    /// # Safety
    /// As for [`Self::run`], for each slice, and [`Errands::run_between`].
    unsafe fn run_with(&self, errands: &mut Errands<'_>);
}

/// The inner loop of a strategy, with its tables.
trait Kernel<I>: Send + Sync + 'static {
    type Step: Send + Sync;

    /// # Safety
    /// As for [`Tile::run`]. The CPU has `I`, and `step` was made for this kernel.
    unsafe fn run_step(&self, src: *const u8, dst: *mut u8, step: &Self::Step);
}

struct Stepped<I, K: Kernel<I>> {
    isa: I,
    kernel: K,
    steps: Vec<K::Step>,
}

/// `steps`, of which there is at least one, together copy the nest. Two may write the same value to one byte.
fn tile<I: Isa, K: Kernel<I>>(isa: I, kernel: K, steps: Vec<K::Step>) -> Box<dyn Tile> {
    Box::new(Stepped { isa, kernel, steps })
}

impl<I: Isa, K: Kernel<I>> Tile for Stepped<I, K> {
    unsafe fn run(&self, src: *const u8, dst: *mut u8) {
        self.isa.enable(
            #[inline(always)]
            move || {
                for step in &self.steps {
                    // SAFETY: the caller's promise; `self.isa` proves that the CPU has `I`.
                    unsafe { self.kernel.run_step(src, dst, step) }
                }
            },
        );
    }

    unsafe fn run_with(&self, errands: &mut Errands<'_>) {
        self.isa.enable(
            #[inline(always)]
            // SAFETY: as in `run`.
            move || unsafe {
                errands.run_between(
                    self.isa,
                    &self.steps,
                    #[inline(always)]
                    |src, dst, step| self.kernel.run_step(src, dst, step),
                );
            },
        );
    }
}

/// A name, and a builder that gives `None` for a nest that the strategy does not suit.
pub(super) type Strategy<I> = (&'static str, fn(I, &CopyNest, Pace) -> Option<Box<dyn Tile>>);

/// The place of the last strategy, which takes any nest.
pub(super) const GENERAL_STRIDES: usize = 5;

/// The strategies, best first.
pub(super) fn strategies<I: Isa>() -> [Strategy<I>; GENERAL_STRIDES + 1] {
    [
        ("contiguous runs", pieces::runs),
        ("gathered transpose", gathered::build),
        ("tiled transpose", transpose::build),
        ("padded transpose", padded::build),
        ("narrow axes", shuffle::build),
        ("general strides", pieces::any),
    ]
}

/// The first of `strategies` that suits the nest, with its name. The last suits every nest.
pub(super) fn best<I: Isa>(
    isa: I,
    nest: &CopyNest,
    pace: Pace,
    strategies: &[Strategy<I>],
) -> (&'static str, Box<dyn Tile>) {
    let built = strategies.iter().find_map(|&(name, build)| Some((name, build(isa, nest, pace)?)));
    built.expect("the last strategy suits every nest")
}

/// Cuts a run of `len` bytes into parts of about a step, at multiples of a line.
pub(super) fn step_ranges(len: usize) -> impl Iterator<Item = Range<usize>> {
    let parts = (len / STEP_BYTES).max(1);
    let boundary = move |part: usize| if part == parts { len } else { part * len / parts / LINE * LINE };
    (0..parts).map(move |part| boundary(part)..boundary(part + 1))
}

/// Where windows of `width` start so as to cover `0..len` and stay inside it: the last may overlap the one before.
pub(super) fn window_starts(len: usize, width: usize) -> impl Iterator<Item = usize> + Clone {
    (0..len).step_by(width).map(move |start| start.min(len - width))
}
