//! Every instruction set, route and strategy against a naive index loop.

use fastrand::Rng;

use super::blocks::Aims;
use super::method::Method;
use super::random_cases::{Case, case_count, check, until_covered};
use super::tile::{GENERAL_STRIDES, Pace};
use super::tuning::{Route, Tuning};
use crate::isa::{AnyIsa, LINE};

#[test]
fn every_forced_schedule_matches_the_index_loop() {
    let mut rng = Rng::with_seed(2);
    // Five strategies on three routes, and two shortcuts. Two of the strategies need a vector unit.
    until_covered(3000, 17 * AnyIsa::available().count() - 6, |seen| {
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
                    ..usual.aims
                };
                let aims = if rng.bool() { small } else { usual.aims };
                let first_strategy = if rng.bool() { 0 } else { rng.usize(..=GENERAL_STRIDES) };
                let pace = if rng.bool() { Pace::ByRows } else { Pace::ByColumns };
                let (prefetch, shortcuts) = (rng.bool().then(|| rng.usize(1..3)), rng.bool());
                tunings.push((
                    Tuning { isa, route, prefetch, pace, aims, first_strategy, shortcuts, ..usual },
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
        // The cases of these are rare here, and have tests of their own.
        seen.retain(|chosen| !["shuttled", "skewed", "gathered"].iter().any(|rare| chosen.contains(rare)));
    });
}

#[test]
fn shortcuts_match_the_index_loop_at_every_alignment() {
    let mut rng = Rng::with_seed(4);
    until_covered(1500, 7 * 4, |taken| {
        let case = Case::of_whole_lines(&mut rng);
        let mut usual = Tuning { route: Route::Streamed, shortcuts: true, ..Tuning::for_copy(&case.nest()) };
        usual.line_columns = [20, 70, 1024][rng.usize(..3)];
        let threads = rng.usize(1..4);
        check(&mut rng, &case, AnyIsa::available(), |isa, nest, src, dst| {
            let method = Method::new(nest, Tuning { isa, ..usual });
            // SAFETY: `check` passes buffers that hold the nest.
            unsafe { method.run(src, dst, threads) };
            if method.to_string().contains(", or if") && dst.addr().is_multiple_of(16) {
                taken.insert((case.item_size, dst.addr() % LINE));
            }
            format!("{method} with {:?} on {threads} threads", usual.aims)
        });
    });
}

/// Goes on until the way that has this name has been taken at four alignments for each of so many element `sizes`.
fn check_way(name: &str, seed: u64, sizes: usize, case: fn(&mut Rng) -> Case) {
    let mut rng = Rng::with_seed(seed);
    until_covered(120 * sizes, 4 * sizes, |taken| {
        let (case, threads) = (case(&mut rng), rng.usize(1..4));
        let mut usual = Tuning { route: Route::Streamed, shortcuts: true, ..Tuning::for_copy(&case.nest()) };
        usual.skewed_bytes = [100, 500, usual.skewed_bytes][rng.usize(..3)];
        check(&mut rng, &case, AnyIsa::available(), |isa, nest, src, dst| {
            let method = Method::new(nest, Tuning { isa, ..usual });
            // SAFETY: `check` passes buffers that hold the nest.
            unsafe { method.run(src, dst, threads) };
            if method.to_string().contains(name) && dst.addr().is_multiple_of(16) {
                taken.insert((case.item_size, dst.addr() % LINE));
            }
            format!("{method} on {threads} threads")
        });
    });
}

#[test]
fn the_shuttle_matches_the_index_loop_at_every_alignment() {
    check_way("shuttled", 5, 3, Case::of_long_runs);
}

#[test]
fn the_skewed_transpose_matches_the_index_loop_at_every_alignment() {
    check_way("skewed", 6, 4, Case::of_odd_runs);
}

#[test]
fn the_gathered_transpose_matches_the_index_loop_at_every_alignment() {
    check_way("gathered", 8, 1, Case::of_crowded_bytes);
}

#[test]
fn no_byte_is_written_by_two_threads() {
    let mut rng = Rng::with_seed(7);
    for round in 0..case_count(1500) {
        let case =
            [|rng: &mut Rng| Case::random(rng, 50_000), Case::of_whole_lines, Case::of_odd_runs][round % 3](&mut rng);
        let nest = case.nest();
        let mut tuning = Tuning {
            route: [Route::Direct, Route::Staged, Route::Streamed][rng.usize(..3)],
            shortcuts: true,
            ..Tuning::for_copy(&nest)
        };
        tuning.aims = Aims { dst_run: 128, block: 1024, open_runs: 40, ..tuning.aims };
        let method = Method::new(&nest, tuning);
        let (src, mut dst) = (vec![1u8; case.src.len], vec![0u8; case.dst.len + LINE]);
        let (start, split) = (case.dst.origin + 16 * rng.usize(..4), rng.f64());
        let mut written = 0;
        for half in 0..2 {
            dst.fill(0);
            let operands =
                method.operands(src.as_ptr().wrapping_add(case.src.origin), dst.as_mut_ptr().wrapping_add(start));
            let places = method.places(operands);
            let bounds = [0, (places as f64 * split) as usize, places];
            // SAFETY: the buffers hold the nest.
            unsafe { method.run_places(operands, std::iter::once(bounds[half]..bounds[half + 1])) };
            written += dst.iter().filter(|&&byte| byte == 1).count();
        }
        assert_eq!(written, nest.len(), "{method} for {case:?}");
    }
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
fn vector_kernels_are_tested() {
    #[cfg(target_arch = "x86_64")]
    let has_vectors = is_x86_feature_detected!("avx2");
    #[cfg(target_arch = "aarch64")]
    let has_vectors = true;
    assert!(has_vectors || std::env::var_os("CI").is_none(), "this processor cannot run the vector kernels");
    assert_eq!(AnyIsa::available().count(), 1 + usize::from(has_vectors));
}
