//! A forward transform of several sequences at once, in place, for lengths with small prime factors.
//!
//! It decimates in time: the points go in in digit-reversed order, which costs a gather nothing, and come out in order.

use super::butterflies::butterfly;
use super::packet::{Packet, Pair, root};
use super::prefetch::Prefetches;
use crate::isa::Isa;
use crate::machine::Machine;

/// Joins `radix` transforms of `part` points into one.
struct RadixStage<T> {
    radix: usize,
    part: usize,
    /// The butterfly's roots, then the twiddles of each point of a part.
    table: Vec<[T; 2]>,
}

pub(super) struct Radix<L: Packet> {
    stages: Vec<RadixStage<L::Real>>,
    butterflies: usize,
    /// Stages that span no more than this are finished on one block before the next is begun.
    block_bytes: usize,
    /// The digit-reversed index of each point.
    pub input_order: Vec<u32>,
}

/// Falling. The first stage has no twiddles, which saves most if it is the largest.
const RADICES: [usize; 17] = [31, 29, 23, 19, 17, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2];

/// The portable set has no larger butterflies, which take long to compile.
const MOST_PORTABLE_RADIX: usize = 12;

/// The fewest stages, and of those the most even, unless the length has too large a prime factor.
pub(super) fn radices(len: usize, is_simd: bool) -> Option<Vec<usize>> {
    fn among(len: usize, allowed: &[usize]) -> Option<Vec<usize>> {
        let firsts = (0..allowed.len()).filter(|&at| len.is_multiple_of(allowed[at]));
        let ways =
            firsts.filter_map(|at| Some([vec![allowed[at]], among(len / allowed[at], &allowed[at..])?].concat()));
        if len == 1 { Some(Vec::new()) } else { ways.min_by_key(|way| (way.len(), way.iter().sum::<usize>())) }
    }
    among(len, &RADICES[RADICES.partition_point(|&radix| !is_simd && radix > MOST_PORTABLE_RADIX)..])
}

impl<L: Packet> Radix<L> {
    pub fn new(radices: &[usize], machine: &Machine) -> Self {
        let (mut stages, mut input_order) = (Vec::new(), vec![0]);
        for &radix in radices {
            let part = input_order.len();
            let twiddles = (0..part).flat_map(|at| (1..radix).map(move |k| root(at * k, part * radix)));
            stages.push(RadixStage {
                radix,
                part,
                table: (0..radix).map(|k| root(k, radix)).chain(twiddles).collect(),
            });
            input_order =
                (0..part * radix).map(|point| (point % radix * part) as u32 + input_order[point / radix]).collect();
        }
        Self {
            stages,
            butterflies: radices.iter().map(|radix| input_order.len() / radix).sum(),
            block_bytes: machine.l1.bytes / 2,
            input_order,
        }
    }

    pub fn run(&self, isa: L::Isa, points: &mut [Pair<L>], ahead: Prefetches<'_>) {
        run_stages(isa, self.block_bytes, &self.stages, points, &mut ahead.over(self.butterflies));
    }
}

/// The last of `stages` spans all `points`.
fn run_stages<L: Packet>(
    isa: L::Isa,
    block_bytes: usize,
    stages: &[RadixStage<L::Real>],
    points: &mut [Pair<L>],
    ahead: &mut Prefetches<'_>,
) {
    match stages.split_last() {
        Some((last, earlier)) if size_of_val(points) > block_bytes => {
            points.chunks_exact_mut(last.part).for_each(|part| run_stages(isa, block_bytes, earlier, part, ahead));
            last.run(isa, points, ahead);
        }
        _ => stages.iter().for_each(|stage| stage.run(isa, points, ahead)),
    }
}

impl<T: Copy> RadixStage<T> {
    fn run<L: Packet<Real = T>>(&self, isa: L::Isa, points: &mut [Pair<L>], ahead: &mut Prefetches<'_>) {
        macro_rules! for_radices {
            ($($radix:literal)+) => {
                match self.radix {
                    $($radix if const { L::Isa::IS_SIMD || $radix <= MOST_PORTABLE_RADIX } => isa.enable(#[inline(always)] || self.run_sized::<L, $radix>(isa, points, ahead)),)+
                    _ => unreachable!("`radices` gives only these"),
                }
            };
        }
        for_radices!(2 3 4 5 6 7 8 9 10 11 12 13 17 19 23 29 31);
    }

    #[inline(always)]
    fn run_sized<L: Packet<Real = T>, const R: usize>(
        &self,
        isa: L::Isa,
        points: &mut [Pair<L>],
        ahead: &mut Prefetches<'_>,
    ) {
        let Some((roots, twiddles)) = self.table.split_first_chunk::<R>() else { return };
        let (part, mut own) = (self.part, *ahead);
        // SAFETY: each butterfly's points lie within a block of `R * part`, and its twiddles within the table.
        unsafe {
            if part == 1 {
                for group in points.chunks_exact_mut(R) {
                    own.step(isa);
                    join::<L, R>(isa, group.as_mut_ptr(), 1, roots, None);
                }
            }
            for block in points.chunks_exact_mut(R * part).take_while(|_| part > 1) {
                for at in 0..part {
                    own.step(isa);
                    join::<L, R>(
                        isa,
                        block.as_mut_ptr().add(at),
                        part,
                        roots,
                        Some(twiddles.as_ptr().add(at * (R - 1))),
                    );
                }
            }
        }
        *ahead = own;
    }
}

/// # Safety
/// `R` points lie `step` apart from `first`, and there are `R - 1` twiddles or none.
#[inline(always)]
unsafe fn join<L: Packet, const R: usize>(
    isa: L::Isa,
    first: *mut Pair<L>,
    step: usize,
    roots: &[[L::Real; 2]; R],
    twiddles: Option<*const [L::Real; 2]>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let load = |k: usize| Pair { re: (*first.add(k * step)).re, im: (*first.add(k * step)).im };
        let mut x = [load(0); R];
        for (k, point) in x.iter_mut().enumerate().skip(1) {
            *point = match twiddles {
                Some(twiddles) => load(k) * Pair::splat(isa, *twiddles.add(k - 1)),
                None => load(k),
            };
        }
        butterfly(isa, &mut x, roots);
        for (k, point) in x.iter().enumerate() {
            ((*first.add(k * step)).re, (*first.add(k * step)).im) = (point.re, point.im);
        }
    }
}
