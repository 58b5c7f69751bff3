//! What every kernel is given, and what it must supply.

use crate::copy::pipeline::overlap::Overlap;
use crate::copy::pipeline::strategy::LoopOrder;
use crate::copy::problem::CopyNest;
use crate::isa::Isa;
use crate::machine::Cache;

/// The copy of one block.
pub(in crate::copy) struct BlockProblem {
    pub nest: CopyNest,
    pub order: LoopOrder,
    pub l1: Cache,
    /// Whether the kernel may stream. The destination then starts on a lane, and a fence follows.
    pub may_stream: bool,
    /// Whether it may read the gaps in the source's rows, and write to those of the destination and a lane beyond.
    pub owns_gaps: bool,
}

impl BlockProblem {
    pub fn new(nest: CopyNest, order: LoopOrder, l1: Cache) -> Self {
        Self { nest, order, l1, may_stream: false, owns_gaps: false }
    }
}

/// Copies one nest, whose destination strides are positive.
pub(in crate::copy) trait BlockKernel: Send + Sync {
    /// # Safety
    /// The nest's source bytes are readable from `src`, and its destination bytes writable from `dst`. No others are
    /// touched.
    unsafe fn run(&self, src: *const u8, dst: *mut u8);

    /// # Safety
    /// As for [`Self::run`], for each slice, and [`Overlap::run_steps`].
    unsafe fn run_overlapped(&self, overlap: &mut Overlap<'_>);
}

/// The inner loop of a kernel, with its tables.
pub(super) trait MicroKernel<I>: Send + Sync + 'static {
    type Step: Send + Sync;

    /// # Safety
    /// As for [`BlockKernel::run`]. The CPU has `I`, and `step` was made for this kernel.
    unsafe fn run_step(&self, src: *const u8, dst: *mut u8, step: &Self::Step);
}

struct Stepped<I, K: MicroKernel<I>> {
    isa: I,
    kernel: K,
    steps: Vec<K::Step>,
}

/// `steps`, of which there is at least one, together copy the nest. Two may write the same value to one byte.
pub(super) fn in_steps<I: Isa, K: MicroKernel<I>>(isa: I, kernel: K, steps: Vec<K::Step>) -> Box<dyn BlockKernel> {
    Box::new(Stepped { isa, kernel, steps })
}

impl<I: Isa, K: MicroKernel<I>> BlockKernel for Stepped<I, K> {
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

    unsafe fn run_overlapped(&self, overlap: &mut Overlap<'_>) {
        if !I::IS_SIMD {
            unreachable!("`Strategy::on` overlaps nothing without a way to prefetch or stream");
        }
        self.isa.enable(
            #[inline(always)]
            // SAFETY: as in `run`.
            move || unsafe {
                overlap.run_steps(
                    self.isa,
                    &self.steps,
                    #[inline(always)]
                    |src, dst, step| self.kernel.run_step(src, dst, step),
                );
            },
        );
    }
}

/// Where windows of `width` start so as to cover `0..len` and stay inside it: the last may overlap the one before.
pub(in crate::copy) fn window_starts(len: usize, width: usize) -> impl Iterator<Item = usize> + Clone {
    (0..len).step_by(width).map(move |start| start.min(len - width))
}
