//! The tables of one sweep's columns.

use crate::copy::kernels::window_starts;
use crate::isa::LANE;
use crate::nest::{DST, Loop, Nest, SRC};

/// The operand, after `DST` and `SRC`, that gives a column's position along the loop in which runs follow each other.
const POSITION: usize = 2;

/// The columns of one sweep. A *strip* is a lane's worth of them: its source offset, then each one's destination offset.
pub(super) struct Columns {
    pub row_bytes: usize,
    pub strips: Vec<isize>,
    /// The strips of the panel that wraps round.
    pub wrapping_strips: Vec<isize>,
    /// The columns whose first lanes no panel covers, and those whose last lanes none does.
    pub unpaired: [Vec<Unpaired>; 2],
}

/// One column of a strip.
pub(super) struct Unpaired {
    pub strip_src: isize,
    pub index: usize,
    pub dst: isize,
}

impl Columns {
    /// `follows` is the one of `loops` along which each run follows the last. `None` if there is not a lane of columns.
    pub fn new(loops: Vec<Loop<2>>, follows: Option<usize>, item_size: usize) -> Option<Self> {
        let side = LANE / item_size;
        let with_position = |(level, each): (usize, &Loop<2>)| Loop {
            extent: each.extent,
            strides: [each.strides[DST], each.strides[SRC], isize::from(Some(level) == follows)],
        };
        let mut columns: Vec<[isize; 3]> =
            Nest::ordered(loops.iter().enumerate().map(with_position)).offsets().collect();
        columns.sort_by_key(|column| column[SRC]);
        if columns.len() < side {
            return None;
        }
        let strips_of = |columns: &[[isize; 3]]| -> Vec<isize> {
            let strip = |first: usize| {
                std::iter::once(columns[first][SRC]).chain(columns[first..][..side].iter().map(|column| column[DST]))
            };
            window_starts(columns.len(), side).flat_map(strip).collect()
        };

        let last_position = follows.map_or(0, |level| loops[level].extent as isize - 1);
        let step = follows.map_or(0, |level| loops[level].strides[SRC] / item_size as isize);
        let mut wrapping_strips = Vec::new();
        let mut covered = [vec![false; columns.len()], vec![false; columns.len()]];
        let mut first = 0usize;
        for stretch in columns.chunk_by(|a, b| (a[POSITION] < last_position) == (b[POSITION] < last_position)) {
            if stretch[0][POSITION] < last_position && stretch.len() >= side {
                wrapping_strips.extend(strips_of(stretch));
                covered[0][first.wrapping_add_signed(step)..][..stretch.len()].fill(true);
                covered[1][first..][..stretch.len()].fill(true);
            }
            first += stretch.len();
        }
        let unpaired = covered.map(|covered| {
            let unpaired = (0..columns.len()).filter(|&index| !covered[index]).map(|index| {
                let strip = index.min(columns.len() - side);
                Unpaired { strip_src: columns[strip][SRC], index: index - strip, dst: columns[index][DST] }
            });
            unpaired.collect()
        });
        Some(Self { row_bytes: columns.len() * item_size, strips: strips_of(&columns), wrapping_strips, unpaired })
    }
}
