//! Every instruction set, route and strategy against a naive index loop.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::blocks::Aims;
use super::isa::{AnyIsa, LINE};
use super::method::Method;
use super::problem::{CopyNest, copy_nest};
use super::tile::Pace;
use super::tuning::{Route, Tuning};
use crate::layout::Layout;

const GUARD: usize = 128;

/// One operand: byte strides over a buffer that it fills to the last byte, so that a checker sees any stray read.
#[derive(Debug)]
struct Operand {
    strides: Vec<isize>,
    origin: usize,
    len: usize,
}

#[derive(Debug)]
struct Case {
    shape: Vec<usize>,
    item_size: usize,
    src: Operand,
    dst: Operand,
}

impl Case {
    fn random(rng: &mut Rng, max_bytes: usize) -> Self {
        let sizes = [1, 1, 1, 2, 2, 4, 4, 4, 8, 8, 16, 16, 3, 5, 6, 7, 12, 24, 32, 40, 100, 1500];
        let item_size = sizes[rng.usize(..sizes.len())];
        let extents: &[usize] = match rng.u8(..5) {
            4 => &[4, 5, 8, 12, 16, 16, 32, 48, 80, 192],
            0 => &[2, 2, 2, 2, 1, 3],
            1 => &[2, 3, 4, 5, 7, 13, 50, 64, 129],
            2 => &[15, 16, 17, 31, 32, 33, 48, 97],
            _ => &[1, 3, 8, 64, 65, 200, 256, 1031],
        };
        let mut shape = Vec::new();
        for _ in 0..rng.usize(1..20) {
            let extent = extents[rng.usize(..extents.len())];
            if shape.iter().product::<usize>() * extent * item_size <= max_bytes {
                shape.push(extent);
            }
        }
        let (src, dst) =
            (Operand::random(rng, &shape, item_size, true), Operand::random(rng, &shape, item_size, false));
        Self { shape, item_size, src, dst }
    }

    fn nest(&self) -> CopyNest {
        let layout = |operand: &Operand| Layout::in_bytes(&self.shape, &operand.strides, self.item_size).unwrap();
        copy_nest(&layout(&self.src), &layout(&self.dst), self.item_size).unwrap()
    }

    /// The oracle. `dst` starts with the operand's buffer.
    fn copy_naively(&self, src: &[u8], dst: &mut [u8]) {
        for flat in 0..self.shape.iter().product() {
            let (mut rest, mut from, mut to) = (flat, self.src.origin as isize, self.dst.origin as isize);
            for (axis, &extent) in self.shape.iter().enumerate() {
                let index = (rest % extent) as isize;
                rest /= extent;
                from += index * self.src.strides[axis];
                to += index * self.dst.strides[axis];
            }
            dst[to as usize..][..self.item_size].copy_from_slice(&src[from as usize..][..self.item_size]);
        }
    }
}

impl Operand {
    fn random(rng: &mut Rng, shape: &[usize], item_size: usize, may_overlap: bool) -> Self {
        let mut order: Vec<usize> = (0..shape.len()).collect();
        rng.shuffle(&mut order);
        Self::in_order(rng, shape, item_size, &order, may_overlap)
    }

    /// `order` lists the axes from fastest to slowest.
    fn in_order(rng: &mut Rng, shape: &[usize], item_size: usize, order: &[usize], may_overlap: bool) -> Self {
        let (has_gaps, has_reversals, overlaps) = (rng.u8(..4) == 0, rng.u8(..3) == 0, may_overlap && rng.u8(..8) == 0);
        let mut operand = Self { strides: vec![0; shape.len()], origin: 0, len: item_size };
        for &axis in order {
            let mut stride = operand.len;
            if has_gaps && rng.usize(..shape.len()) == 0 {
                stride += [1, item_size, 64, stride][rng.usize(..4)];
            }
            if overlaps && rng.bool() {
                stride = [0, item_size, stride / 2][rng.usize(..3)];
            }
            let reach = stride * (shape[axis] - 1);
            let reversed = has_reversals && rng.bool();
            operand.strides[axis] = if reversed { -(stride as isize) } else { stride as isize };
            operand.origin += if reversed { reach } else { 0 };
            operand.len += reach;
        }
        operand
    }
}

fn random_bytes(rng: &mut Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill(&mut bytes);
    bytes
}

/// Checks `run(nest, src, dst)` for each of `variants` on a case, with guard bytes round a misaligned destination.
fn check<V>(
    rng: &mut Rng,
    case: &Case,
    variants: impl IntoIterator<Item = V>,
    mut run: impl FnMut(V, &CopyNest, *const u8, *mut u8) -> String,
) {
    let src = random_bytes(rng, case.src.len);
    let before = random_bytes(rng, case.dst.len + 3 * GUARD);
    let mut dst = before.clone();
    let start =
        GUARD + dst.as_ptr().align_offset(64) + [0, 16, 32, 48, rng.usize(..64), rng.usize(..64)][rng.usize(..6)];
    let mut expected = before.clone();
    case.copy_naively(&src, &mut expected[start..]);
    for variant in variants {
        dst.copy_from_slice(&before);
        let chosen = run(
            variant,
            &case.nest(),
            src.as_ptr().wrapping_add(case.src.origin),
            dst.as_mut_ptr().wrapping_add(start + case.dst.origin),
        );
        assert!(dst == expected, "{chosen} is wrong for {case:?}");
    }
}

/// Emulators and memory checkers are slow, and get fewer cases.
fn case_count(usual: usize) -> usize {
    std::env::var("RESTRIDE_TEST_PERCENT").map_or(usual, |percent| usual * percent.parse::<usize>().unwrap() / 100)
}

#[test]
fn every_forced_schedule_matches_the_index_loop() {
    let mut rng = Rng::with_seed(2);
    let mut seen = BTreeSet::new();
    for _ in 0..case_count(3000) {
        let max_bytes = [2_000, 30_000, 200_000][rng.usize(..3)];
        let case = Case::random(&mut rng, max_bytes);
        let usual = Tuning::for_copy(&case.nest());
        let mut tunings = Vec::new();
        for isa in AnyIsa::available() {
            for route in [Route::Direct, Route::Staged, Route::Streamed] {
                // Small aims give small arrays the many blocks and sweeps of large ones.
                let small = Aims {
                    src_run: 16 << rng.u8(..3),
                    dst_run: 64 << rng.u8(..3),
                    block: 256 << rng.u8(..4),
                    slice: 64 << rng.u8(..5),
                    open_runs: rng.usize(1..200),
                };
                let aims = if rng.bool() { small } else { usual.aims };
                let first_strategy = if rng.bool() { 0 } else { rng.usize(..5) };
                let pace = if rng.bool() { Pace::ByRows } else { Pace::ByColumns };
                let (prefetch, shortcuts) = (rng.bool().then(|| rng.usize(1..3)), rng.bool());
                tunings.push((
                    Tuning { isa, route, prefetch, pace, aims, first_strategy, shortcuts },
                    [1, 1, 2, 3][rng.usize(..4)],
                ));
            }
        }
        check(&mut rng, &case, tunings, |(tuning, threads), nest, src, dst| {
            let method = Method::new(nest, tuning);
            // SAFETY: `check` passes buffers that hold the nest.
            unsafe { method.run(src, dst, threads) };
            let chosen = method.to_string();
            seen.extend(
                [", or if", ", in blocks"]
                    .iter()
                    .find_map(|end| chosen.split_once(end))
                    .map(|parts| parts.0.to_owned()),
            );
            format!("{chosen} with {:?} on {threads} threads", tuning.aims)
        });
    }
    // Five strategies on three routes, and two shortcuts. Two of the strategies need a vector unit.
    assert_eq!(seen.len(), 17 * AnyIsa::available().count() - 6, "{seen:#?}");
}

#[test]
fn shortcuts_match_the_index_loop_at_every_alignment() {
    let mut rng = Rng::with_seed(4);
    let mut taken = BTreeSet::new();
    for _ in 0..case_count(1500) {
        let item_size = [1, 2, 4, 4, 8, 16, 80, 128][rng.usize(..8)];
        let mut shape = vec![LINE.div_ceil(item_size) * rng.usize(1..4), LINE.div_ceil(item_size) + rng.usize(..40)];
        shape.extend((0..rng.usize(..3)).map(|_| rng.usize(2..6)));
        let mut orders = [(); 2].map(|()| (0..shape.len()).collect::<Vec<_>>());
        orders[0].swap(0, 1);
        orders.iter_mut().for_each(|order| rng.shuffle(&mut order[1..]));
        let src = Operand::in_order(&mut rng, &shape, item_size, &orders[0], true);
        let dst = Operand::in_order(&mut rng, &shape, item_size, &orders[1], false);
        let case = Case { shape, item_size, src, dst };
        let mut usual = Tuning { route: Route::Streamed, shortcuts: true, ..Tuning::for_copy(&case.nest()) };
        usual.aims.open_runs = [20, 70, 1024][rng.usize(..3)];
        let threads = rng.usize(1..4);
        check(&mut rng, &case, AnyIsa::available(), |isa, nest, src, dst| {
            let method = Method::new(nest, Tuning { isa, ..usual });
            // SAFETY: `check` passes buffers that hold the nest.
            unsafe { method.run(src, dst, threads) };
            if method.to_string().contains(", or if") && dst.addr().is_multiple_of(16) {
                taken.insert((item_size, dst.addr() % LINE));
            }
            format!("{method} with {:?} on {threads} threads", usual.aims)
        });
    }
    assert_eq!(taken.len(), 7 * 4, "{taken:?}");
}

#[test]
fn unplanned_copies_match_the_index_loop() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..case_count(3000) {
        let case = Case::random(&mut rng, 2000);
        check(&mut rng, &case, [()], |(), nest, src, dst| {
            // SAFETY: `check` passes buffers that hold the nest.
            unsafe { super::tile::copy_unplanned(nest, src, dst) };
            "the plain loop".to_owned()
        });
    }
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn vector_kernels_are_tested_in_ci() {
    assert!(std::env::var_os("CI").is_none() || AnyIsa::available().count() == 2);
}
