//! The solvers for the transform along one axis.
//!
//! The choice depends on the length and the number of the sequences alone, so neither the layout nor the threads change a bit.

use std::sync::Arc;

use super::batched::{BatchedPass, PassPlan};
use super::bluestein::Bluestein;
use super::cosines::Cosines;
use super::packet::{Packet, Real, SimdPacket};
use super::radix::{Radix, radices};
use super::sequence::{ComplexKernel, Domains, Fourier, SequencePlan, SequenceProblem};
use crate::isa::{AnyIsa, Arithmetic, Isa, Portable, with_isa};
use crate::machine::Machine;
use crate::solver::Solver;

/// With fewer sequences, most of a vector would be idle.
const LEAST_BATCHED: usize = 4;
/// Short sequences take our own kernels even alone, since the twiddles of `rustfft` are a little less exact.
const MOST_LONE_POINTS: usize = 64;
/// The buffer of a longer batch would leave the cache.
const MOST_BATCHED_POINTS: usize = 1 << 15;
const MOST_BLUESTEIN_POINTS: usize = 1 << 12;

#[derive(Clone, Copy)]
pub(super) struct PassProblem {
    pub sequence: SequenceProblem,
    pub is_double: bool,
    /// Whether to transform as many sequences at once as fill a vector. See [`suits_simd_batches`].
    pub is_batched: bool,
}

pub(super) fn suits_simd_batches(len: usize, sequences: usize) -> bool {
    len <= if sequences < LEAST_BATCHED { MOST_LONE_POINTS } else { MOST_BATCHED_POINTS }
}

/// Calls a builder for the problem's precision and, with `isa`, for the planner's instruction set.
macro_rules! builder {
    ($build:ident) => {
        |pass, planner| (if pass.is_double { $build::<f64> } else { $build::<f32> })(pass.sequence, &planner.machine)
    };
    (isa, $build:ident) => {
        |pass, planner| {
            with_isa!(planner.machine.isa, |isa| match pass.is_double {
                true => $build::<_, f64>(isa, pass.sequence, &planner.machine),
                false => $build::<_, f32>(isa, pass.sequence, &planner.machine),
            })
        }
    };
}

/// The costs are only ranks.
pub(super) static SOLVERS: [Solver<PassProblem, Box<dyn PassPlan>>; 4] = [
    Solver { name: "mixed radix", suits: |pass, _| pass.is_batched, cost: |_| 1.0, build: builder!(isa, mixed_radix) },
    Solver {
        name: "Bluestein",
        suits: |pass, _| pass.is_batched && pass.sequence.kernel_len().is_some_and(|len| len <= MOST_BLUESTEIN_POINTS),
        cost: |_| 2.0,
        build: builder!(isa, bluestein),
    },
    Solver { name: "rustfft", suits: |_, _| true, cost: |_| 3.0, build: builder!(with_rustfft) },
    Solver { name: "rustdct", suits: |_, _| true, cost: |_| 3.0, build: builder!(with_rustdct) },
];

type Built = Option<Box<dyn PassPlan>>;

fn mixed_radix<I: Isa<Wide: Arithmetic>, T: Real>(isa: I, problem: SequenceProblem, machine: &Machine) -> Built {
    fourier::<SimdPacket<I, T>>(
        isa,
        problem,
        Radix::new(&radices(problem.kernel_len()?, I::IS_SIMD)?, machine),
        machine,
    )
}

fn bluestein<I: Isa<Wide: Arithmetic>, T: Real>(isa: I, problem: SequenceProblem, machine: &Machine) -> Built {
    fourier::<SimdPacket<I, T>>(isa, problem, Bluestein::new(problem.kernel_len()?, machine), machine)
}

fn with_rustfft<T: Real>(problem: SequenceProblem, machine: &Machine) -> Built {
    use rustfft::FftDirection::{Forward, Inverse};
    let (len, direction) = (problem.kernel_len()?, if problem.is_kernel_positive() { Inverse } else { Forward });
    fourier::<T>(Portable, problem, super::library::fourier::<T>(len, direction), machine)
}

fn with_rustdct<T: Real>(problem: SequenceProblem, machine: &Machine) -> Built {
    let Domains::R2r(kind, is_orthogonal) = problem.domains else { return None };
    batched::<T>(Portable, problem, Arc::new(Cosines::new(kind, problem.len, is_orthogonal, problem.scale)), machine)
}

fn fourier<P: Packet<Isa: Isa<Wide: Arithmetic>>>(
    isa: P::Isa,
    problem: SequenceProblem,
    kernel: impl ComplexKernel<P> + 'static,
    machine: &Machine,
) -> Built {
    batched::<P>(isa, problem, Arc::new(Fourier::new(problem, kernel)), machine)
}

fn batched<P: Packet<Isa: Isa<Wide: Arithmetic>>>(
    isa: P::Isa,
    problem: SequenceProblem,
    sequence: Arc<dyn SequencePlan<P>>,
    machine: &Machine,
) -> Built {
    Some(Box::new(BatchedPass { isa, sequence, problem, most_group_bytes: machine.cached_bytes() / 3 }))
}
