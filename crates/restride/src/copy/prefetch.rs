//! Requests the source of coming blocks while the present one is moved.

use super::isa::{Isa, LINE, banks};
use super::problem::{CopyNest, SRC};
use crate::nest::{Loop, Nest};

/// Rows that would crowd one cache bank are fetched from this many different blocks ahead.
pub(super) const STAGGER: usize = 8;

/// Addresses that touch the cache lines of a block's source, relative to the block.
pub(super) struct SourceLines {
    /// In groups of [`STAGGER`], beginning with the first line of each row.
    groups: Vec<[isize; STAGGER]>,
    /// How many groups hold first lines.
    first_lines: usize,
    /// Whether most rows start at the same place in a kibibyte, and so share a bank and a few sets of the cache.
    pub crowded: bool,
}

impl SourceLines {
    /// `descends` says that the block before lies above this one.
    pub fn new(block: &CopyNest, descends: bool) -> Self {
        let mut rows = Nest::reduced(block.loops.iter().filter(|each| each.strides[SRC] != 0).map(|each| Loop { extent: each.extent, strides: [each.strides[SRC]] }));
        // A row takes in the loops that leave no whole line untouched.
        let mut row_bytes = 1;
        while rows.loops.first().is_some_and(|each| each.strides[0] < row_bytes + LINE as isize) {
            let Loop { extent, strides: [stride] } = rows.loops.remove(0);
            row_bytes += stride * (extent as isize - 1);
        }
        let starts: Vec<isize> = rows.offsets().map(|[start]| start).collect();
        let across_rows = |along: isize| starts.iter().map(move |start| start + if descends { row_bytes - 1 - along } else { along });
        // One line of every row, then the next: by then the hardware has often fetched it as a neighbour.
        let further = (0..row_bytes).step_by(LINE).flat_map(|along| across_rows((along + LINE as isize).min(row_bytes) - 1));
        let crowded = starts.len() > 16 && banks(starts.iter().copied().take(STAGGER)) <= crate::knob("BANKS", 2);
        let mut groups = grouped(across_rows(0));
        let first_lines = groups.len();
        groups.extend(grouped(further));
        Self { groups, first_lines, crowded }
    }

    /// The lines to request. Unless the block starts a row, the block before has brought in its first ones.
    pub fn groups(&self, starts_row: bool) -> &[[isize; STAGGER]] {
        &self.groups[if starts_row { 0 } else { self.first_lines }..]
    }
}

/// Requests a group of lines, the `k`-th from `blocks[k]`.
#[inline(always)]
pub(super) fn request(isa: impl Isa, group: &[isize; STAGGER], blocks: &[*const u8; STAGGER]) {
    for (block, &line) in blocks.iter().zip(group) {
        isa.prefetch(block.wrapping_offset(line));
    }
}

fn grouped(lines: impl Iterator<Item = isize>) -> Vec<[isize; STAGGER]> {
    let lines: Vec<isize> = lines.collect();
    lines.chunks(STAGGER).map(|group| std::array::from_fn(|k| group[k.min(group.len() - 1)])).collect()
}
