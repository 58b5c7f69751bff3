//! Random copies for tests, and the naive index loop that they are checked against.

use std::collections::BTreeSet;
use std::fmt::Debug;

use fastrand::Rng;

use super::problem::{CopyNest, copy_nest};
use crate::isa::LINE;
use crate::layout::Geometry;

const GUARD: usize = 128;

/// Emulators and memory checkers are slow, and get fewer cases.
pub fn case_count(usual: usize) -> usize {
    std::env::var("RESTRIDE_TEST_PERCENT").map_or(usual, |percent| usual * percent.parse::<usize>().unwrap() / 100)
}

/// Runs the usual number of random cases, and then more until they have noted `wanted` kinds in the set.
///
/// So a test does not lean on luck to reach every kind, however few its cases are. An emulator, which is given only a part
/// of the cases, goes on until it has a quarter of the kinds, since the rarest would take it minutes.
#[track_caller]
pub fn until_covered<K: Debug>(usual: usize, wanted: usize, mut run_case: impl FnMut(&mut BTreeSet<K>)) {
    let (mut seen, least) = (BTreeSet::new(), case_count(usual));
    let enough = if least < usual { wanted.div_ceil(4) } else { wanted };
    for round in 0..least + 10 * usual {
        if round >= least && seen.len() >= enough {
            break;
        }
        run_case(&mut seen);
    }
    assert!((enough..=wanted).contains(&seen.len()), "{seen:#?}");
}

/// One operand: byte strides over a buffer that it fills to the last byte, so that a checker sees any stray read.
#[derive(Debug)]
pub struct Operand {
    pub strides: Vec<isize>,
    pub origin: usize,
    pub len: usize,
}

#[derive(Debug)]
pub struct Case {
    pub shape: Vec<usize>,
    pub item_size: usize,
    pub src: Operand,
    pub dst: Operand,
}

impl Case {
    pub fn random(rng: &mut Rng, max_bytes: usize) -> Self {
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

    /// A transpose whose destination's rows are whole cache lines, as the line transpose needs.
    pub fn of_whole_lines(rng: &mut Rng) -> Self {
        let item_size = [1, 2, 4, 4, 8, 16, 80, 128][rng.usize(..8)];
        let mut shape = vec![
            LINE.div_ceil(item_size) * [1, 2, 3, 3, 8, 16][rng.usize(..6)],
            LINE.div_ceil(item_size) + rng.usize(..40),
        ];
        shape.extend((0..rng.usize(..3)).map(|_| rng.usize(2..6)));
        Self::transposing(rng, shape, item_size)
    }

    /// A transpose whose runs have any length, and may span two axes.
    pub fn of_odd_runs(rng: &mut Rng) -> Self {
        let item_size = [4, 8, 12, 16][rng.usize(..4)];
        let mut shape = vec![rng.usize(300..800) / item_size, rng.usize(512..700).div_ceil(item_size)];
        shape.extend(rng.bool().then(|| rng.usize(2..4)));
        let mut case = Self::transposing(rng, shape, item_size);
        if rng.u8(..4) < 1 + 2 * u8::from(item_size == 4) {
            // The source skips every other element.
            case.src.strides.iter_mut().for_each(|stride| *stride *= 2);
            (case.src.origin, case.src.len) = (2 * case.src.origin, 2 * case.src.len - item_size);
        }
        case
    }

    /// A transpose of bytes whose rows share a set of the cache.
    pub fn of_conflicting_bytes(rng: &mut Rng) -> Self {
        let shape = vec![rng.usize(32..90), rng.usize(64..200)];
        let src = Operand { strides: vec![4096, 1], origin: 0, len: 4096 * (shape[0] - 1) + shape[1] };
        Self { dst: Operand::in_order(rng, &shape, 1, &[0, 1], false), src, shape, item_size: 1 }
    }

    /// The first axis is the destination's fastest, and the second the source's.
    fn transposing(rng: &mut Rng, shape: Vec<usize>, item_size: usize) -> Self {
        let mut orders = [(); 2].map(|()| (0..shape.len()).collect::<Vec<_>>());
        orders[0].swap(0, 1);
        orders.iter_mut().for_each(|order| rng.shuffle(&mut order[1..]));
        let src = Operand::in_order(rng, &shape, item_size, &orders[0], true);
        let dst = Operand::in_order(rng, &shape, item_size, &orders[1], false);
        Self { shape, item_size, src, dst }
    }

    /// A transpose with long runs of any number of lanes, whose columns are whole lines apart and whose rows share a set.
    pub fn of_long_runs(rng: &mut Rng) -> Self {
        let item_size = [4, 8, 16][rng.usize(..3)];
        let row_bytes = if rng.u8(..8) == 0 { 4200 } else { rng.usize(256..700) };
        let shape = vec![rng.usize(64..110) * 16 / item_size, row_bytes.div_ceil(item_size), rng.usize(1..3)];
        let mut operand = |fastest: usize, multiple: usize| {
            let (mut operand, along) = (Operand { strides: vec![0; 3], origin: 0, len: item_size }, 1 - fastest);
            for (axis, multiple) in [(fastest, 1), (along, multiple), (2, 16)] {
                let (stride, reversed) = (operand.len.next_multiple_of(multiple), axis != fastest && rng.u8(..4) == 0);
                operand.strides[axis] = if reversed { -(stride as isize) } else { stride as isize };
                operand.origin += if reversed { stride * (shape[axis] - 1) } else { 0 };
                operand.len += stride * (shape[axis] - 1);
            }
            operand
        };
        Self { src: operand(1, 2048), dst: operand(0, LINE), shape, item_size }
    }

    pub fn nest(&self) -> CopyNest {
        let layout = |operand: &Operand| Geometry::strided(&self.shape, &operand.strides, self.item_size).unwrap();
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
    pub fn random(rng: &mut Rng, shape: &[usize], item_size: usize, may_overlap: bool) -> Self {
        let mut order: Vec<usize> = (0..shape.len()).collect();
        rng.shuffle(&mut order);
        Self::in_order(rng, shape, item_size, &order, may_overlap)
    }

    /// `order` lists the axes from fastest to slowest.
    pub fn in_order(rng: &mut Rng, shape: &[usize], item_size: usize, order: &[usize], may_overlap: bool) -> Self {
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

pub fn random_bytes(rng: &mut Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill(&mut bytes);
    bytes
}

/// Checks `run(nest, src, dst)` for each of `variants` on a case, with guard bytes round a misaligned destination.
pub fn check<V>(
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
