//! Finds the matrices to transpose in a nest.
//!
//! *Columns* are the elements that are contiguous in the source, and *rows* those that are contiguous in the
//! destination. Either may merge several axes, since each row and column finds its other side through a table.

use crate::copy::problem::CopyNest;
use crate::isa::LINE;
use crate::nest::{DST, SRC};
use crate::nest::{Loop, Nest};

/// A nest seen as a stack of matrices.
pub(super) struct Matrices {
    /// The source offset of each row.
    pub rows: Vec<isize>,
    /// The destination offset of each column.
    pub columns: Vec<isize>,
    pub stack: CopyNest,
}

impl Matrices {
    /// `heights` are the numbers of rows that the kernels take, rising. The first is also the fewest columns.
    pub fn find(nest: &CopyNest, heights: [usize; 3]) -> Option<Self> {
        let (size, loops) = nest.contiguous_run();
        let mut stack = Nest { start: nest.start, ..Nest::ordered(loops.iter().copied()) };
        let mut sides: [CopyNest; 2] = [Nest::ordered([]), Nest::ordered([])];
        // An axis may continue both sides, so they take turns, the most urgent need first.
        let needs = [
            (DST, heights[0]),
            (SRC, heights[0]),
            (DST, heights[2]),
            (SRC, LINE / size),
            (DST, usize::MAX),
            (SRC, usize::MAX),
        ];
        for (side, wanted) in needs {
            while sides[side].len() < wanted {
                let stride = size * sides[side].len();
                let continues = |each: &Loop<2>| each.strides[side].unsigned_abs() == stride;
                let Some(index) = stack.loops.iter().position(continues) else { break };
                if stack.loops[index].strides[side] < 0 {
                    stack.reverse(index);
                }
                sides[side].loops.push(stack.loops.remove(index));
            }
        }
        if sides.iter().any(|side| side.len() < heights[0].max(2)) {
            return None;
        }
        let rows = sides[DST].offsets().map(|offsets| offsets[SRC]).collect();
        let columns = sides[SRC].offsets().map(|offsets| offsets[DST]).collect();
        Some(Self { rows, columns, stack })
    }
}
