//! The product of two operands. Every function of this module's parent comes down to it.
//!
//! A [`problem`] is loops with a stride in each operand. The [`search`] tries each of the [`routes`] that suit it, and picks
//! the [`cut`] into blocks whose [`cost`] is lowest. A [`plan`] takes each block through a [`stage`] for the operands that need
//! one, and through a kernel.

mod cost;
mod cut;
mod plan;
mod problem;
mod routes;
mod search;
mod stage;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::convert::Infallible;

use plan::Plan;
pub(super) use problem::{Form, Loops, Problem, Side};

use super::kernel::{A, B, C, Trio, kernels, stepped};
use crate::copy::convert::Recipe;
use crate::copy::{Cold, clear_region, convert_region};
use crate::dtype::{ByteOrder, DType, Encoding, Kind};
use crate::error::{Result, error};
use crate::isa::AnyIsa;
use crate::layout::Region;
use crate::memory::Scratch;
use crate::nest::Loop;
use crate::recent::Recent;
use crate::threads::num_threads;

/// With no more results than this, threads share a product by its depth.
const FEW_RESULTS: usize = 4096;
/// A slice of the depth has at least so many products, and so many steps.
const SLICE_PRODUCTS: usize = 1 << 16;
const SLICE_DEPTH: usize = 2048;
const MOST_SLICES: usize = 64;
/// A smaller product stays on one thread, and is spared the system call that counts the cores.
const LEAST_SHARED_PRODUCTS: usize = 1 << 15;

thread_local! {
    static PLANS: Cell<Recent<(Problem, usize), Plan>> = Cell::default();
    static PARTIAL_SUMS: Cell<Scratch> = Cell::default();
}

/// # Safety
/// The loops start at `at`. Their elements of A and B are readable. Those of C are writable, overlap neither each other nor
/// the factors, and are readable if it adds. C is not empty, since its strides would then not tell which loops are summed over.
pub(super) unsafe fn multiply(problem: &Problem, at: Trio) -> Result<()> {
    let mut extents = problem.loops.iter().map(|each| each.extent);
    if extents.clone().any(|extent| extent == 0) {
        if !problem.adds {
            // SAFETY: the caller's promise, and zeros are a value of every numeric type.
            unsafe { clear_region(&problem.region(C, at[C])) };
        }
        return Ok(());
    } else if extents.try_fold(1isize, |count, extent| count.checked_mul(extent.try_into().ok()?)).is_none() {
        return Err(error!(Value, "the product takes more than {} multiplications", isize::MAX));
    }
    let (problem, at) = problem.reduced(at);
    // SAFETY: the caller's promise; reducing keeps every element.
    unsafe {
        match slices(&problem) {
            Some((index, slices)) => in_slices(problem, at, index, slices),
            None => run(problem, at),
        }
    }
}

/// Sums A into C. The strides and the side of B are not looked at.
///
/// # Safety
/// As for [`multiply`].
pub(super) unsafe fn sum(mut problem: Problem, [c, a]: [*mut u8; 2]) -> Result<()> {
    problem.loops.iter_mut().for_each(|each| each.strides[B] = 0);
    let [to, from, _] = problem.sides;
    let sums_nothing = problem.loops.iter().all(|each| each.strides[C] != 0 || each.extent == 1);
    if sums_nothing && !problem.adds && from.via == to.via && !to.wraps() {
        let recipe = Recipe::through(from.encoding, to.via, false, to.encoding);
        // SAFETY: the caller's promise.
        return unsafe { convert_region(&problem.region(A, a), &problem.region(C, c), recipe, Cold::default()) };
    }
    // A complex one would turn an infinity's other part into NaN, so the parts are summed as real numbers.
    let part = |dtype: DType| if dtype == DType::Complex64 { DType::F32 } else { DType::F64 };
    let real_part =
        |side: Side| Side::new(Encoding { dtype: part(side.encoding.dtype), ..side.encoding }, part(side.via));
    let [is_complex, gets_complex, gives_complex] =
        [to.via, from.encoding.dtype, to.encoding.dtype].map(|dtype| dtype.kind() == Kind::Complex);
    if is_complex && !gets_complex {
        problem.sides[A].via = part(to.via);
        problem.sides[C] = if problem.adds { real_part(to) } else { Side { via: part(to.via), ..to } };
    } else if is_complex && !gives_complex && to.encoding.dtype != DType::Bool {
        problem.sides[..2].copy_from_slice(&[Side { via: part(to.via), ..to }, real_part(from)]);
    } else if is_complex && gives_complex {
        let parts = [to, from].map(real_part);
        problem.loops.push(Loop { extent: 2, strides: [parts[C].size() as isize, parts[A].size() as isize, 0] });
        problem.sides[..2].copy_from_slice(&parts);
    }
    problem.sides[B] = Side::working(problem.sides[C].via);
    let (mut byte, mut one) = (1u8, [0u8; 16]);
    let recipe = Recipe::through(Encoding::new(DType::U8, ByteOrder::NATIVE), DType::U8, false, problem.work());
    let (src, dst) =
        (Region::dense(&raw mut byte, 1, &[]), Region::dense(one.as_mut_ptr(), problem.sides[B].size(), &[]));
    // SAFETY: no number is larger than `one`; and the caller's promise.
    unsafe {
        convert_region(&src, &dst, recipe, Cold::default())?;
        multiply(&problem, [c, a, dst.origin])
    }
}

/// The loop to cut a long sum along, and into how many slices. They depend on the problem alone.
fn slices(problem: &Problem) -> Option<(usize, usize)> {
    let extents = problem.extents();
    let wanted = (extents.results() * extents.depth / SLICE_PRODUCTS).min(extents.depth / SLICE_DEPTH).min(MOST_SLICES);
    if extents.results() > FEW_RESULTS || wanted < 4 {
        return None;
    }
    let summed = problem.loops.iter().enumerate().filter(|(_, each)| each.strides[C] == 0);
    let (index, each) = summed.max_by_key(|(_, each)| each.extent.min(wanted))?;
    // What equal slices leave over is done by one thread.
    Some((index, if each.extent <= MOST_SLICES { each.extent } else { 1 << wanted.ilog2() }))
}

/// Makes the slices of a loop one more batch, each with a result of its own, and then adds those up in order.
unsafe fn in_slices(whole: Problem, at: Trio, index: usize, slices: usize) -> Result<()> {
    let working = Side::working(whole.sides[C].via);
    let mut sliced = Problem { sides: [working, whole.sides[A], whole.sides[B]], adds: false, ..whole.clone() };
    let mut total =
        Problem { loops: Loops::new(), sides: [whole.sides[C], working, working], form: Form::Sum, ..whole };
    let mut bytes = working.size() as isize;
    for each in sliced.loops.iter_mut().filter(|each| each.strides[C] != 0) {
        total.loops.push(Loop { extent: each.extent, strides: [each.strides[C], bytes, 0] });
        each.strides[C] = bytes;
        bytes *= each.extent as isize;
    }
    total.loops.push(Loop { extent: slices, strides: [0, bytes, 0] });
    let Loop { extent, strides } = sliced.loops[index];
    let mut rest = Problem { adds: true, form: Form::Sum, ..sliced.clone() };
    (sliced.loops[index].extent, rest.loops[index].extent) = (extent / slices, extent % slices);
    let step = strides.map(|stride| stride * (extent / slices) as isize);
    sliced.loops.push(Loop { extent: slices, strides: [bytes, step[A], step[B]] });
    sliced.form = Form::Sum;
    Scratch::lend(&PARTIAL_SUMS, slices * bytes as usize, |scratch| {
        let partial = scratch.start();
        let factors = [partial, at[A], at[B]];
        let (sliced, start) = sliced.reduced(factors);
        // SAFETY: the caller's promise, and the scratch holds a result for each slice.
        unsafe {
            run(sliced, start)?;
            multiply(&rest, stepped(factors, step, slices))?;
            sum(total, [at[C], partial])
        }
    })
}

/// The problem is reduced.
unsafe fn run(problem: Problem, at: Trio) -> Result<()> {
    let products: usize = problem.loops.iter().map(|each| each.extent).product();
    let threads = if products < LEAST_SHARED_PRODUCTS { 1 } else { num_threads() };
    let Ok(plan) = Recent::get_or_make(&PLANS, &(problem, threads), |(problem, threads)| {
        let kernels = kernels(AnyIsa::best(), problem.work().dtype);
        let mut choice = search::best(problem, kernels.sizes());
        let threads = choice.share_among(*threads);
        Ok::<_, Infallible>(Plan::new(choice, kernels, threads))
    });
    // SAFETY: the caller's promise.
    unsafe { plan.run(at) }
}
