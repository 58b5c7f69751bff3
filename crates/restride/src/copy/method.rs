//! A planned copy, and how threads share it.

use std::fmt::{self, Display};
use std::ops::Range;

use super::lines::Lines;
use super::problem::{CopyNest, DST, SRC};
use super::schedule::Schedule;
use super::shuttle::Shuttle;
use super::skewed::Skewed;
use super::tuning::Tuning;
use crate::isa::{AnyIsa, LANE, with_isa};
use crate::threads::{Shares, on_threads};

/// How to copy one nest. It holds offsets and no pointers.
pub(super) struct Method {
    isa: AnyIsa,
    start: [isize; 2],
    bytes: usize,
    general: Schedule,
    /// A faster way, for a destination that starts on a lane.
    shortcut: Option<Shortcut>,
}

enum Shortcut {
    Lines(Box<Lines>),
    Shuttle(Box<Shuttle>),
    Skewed(Box<Skewed>),
    Runs(Box<Schedule>),
}

impl Shortcut {
    fn best(copy: &CopyNest, tuning: Tuning) -> Option<Self> {
        let (lines, skewed) = (Lines::new(copy, tuning.line_columns), Skewed::new(copy, tuning.skewed_bytes));
        // With large elements, a stage of whole runs beats one of a few lines.
        let shuttle =
            Shuttle::new(copy).filter(|_| lines.as_ref().is_none_or(|lines| lines.is_staged() && copy.pieces().0 >= 8));
        match (skewed, shuttle, lines) {
            (Some(skewed), _, lines) if lines.is_none() || skewed.moves_lanes() => Some(Self::Skewed(Box::new(skewed))),
            (_, Some(shuttle), _) => Some(Self::Shuttle(Box::new(shuttle))),
            (_, _, Some(lines)) => Some(Self::Lines(Box::new(lines))),
            _ => Schedule::of_runs(copy, tuning).map(|runs| Self::Runs(Box::new(runs))),
        }
    }
}

/// Both operands, at the start of the nest.
#[derive(Clone, Copy)]
pub(super) struct Operands {
    pub src: *const u8,
    pub dst: *mut u8,
}

// SAFETY: the threads of a copy only read the source, and each byte of the destination goes to one of them.
unsafe impl Sync for Operands {}

impl Method {
    /// Plans a copy of at least one byte.
    pub fn new(copy: &CopyNest, tuning: Tuning) -> Self {
        Self {
            isa: tuning.isa,
            start: copy.start,
            bytes: copy.len(),
            general: Schedule::new(copy, tuning),
            shortcut: tuning.shortcuts.then(|| Shortcut::best(copy, tuning)).flatten(),
        }
    }

    /// # Safety
    /// The nest's source bytes are readable from `src`. Its destination bytes are writable from `dst`, and overlap
    /// neither each other nor the source.
    pub unsafe fn run(&self, src: *const u8, dst: *mut u8, threads: usize) {
        let operands = &self.operands(src, dst);
        let shares = Shares::new(self.places(*operands), threads).interruptible(self.bytes);
        // SAFETY: the caller's promise; each place goes to one thread.
        on_threads(threads, &|| unsafe { self.run_places(*operands, shares.take_all()) });
    }

    pub fn operands(&self, src: *const u8, dst: *mut u8) -> Operands {
        Operands { src: src.wrapping_offset(self.start[SRC]), dst: dst.wrapping_offset(self.start[DST]) }
    }

    /// How many parts the copy falls into. No two write the same byte.
    pub fn places(&self, operands: Operands) -> usize {
        match self.shortcut_for(operands) {
            Some(Shortcut::Lines(lines)) => lines.panels(),
            Some(Shortcut::Shuttle(shuttle)) => shuttle.blocks(),
            Some(Shortcut::Skewed(skewed)) => skewed.panels(),
            Some(Shortcut::Runs(runs)) => runs.blocks.places(),
            None => self.general.blocks.places(),
        }
    }

    /// # Safety
    /// As for [`Self::run`]. No other thread has any of these places.
    pub unsafe fn run_places(&self, operands: Operands, shares: impl Iterator<Item = Range<usize>>) {
        // SAFETY: the caller's promise, and a shortcut is taken only if the destination starts on a lane.
        with_isa!(self.isa, |isa| unsafe {
            match self.shortcut_for(operands) {
                Some(Shortcut::Lines(lines)) => shares.for_each(|share| lines.run(isa, operands, share)),
                Some(Shortcut::Shuttle(shuttle)) => shares.for_each(|share| shuttle.run(isa, operands, share)),
                Some(Shortcut::Skewed(skewed)) => shares.for_each(|share| skewed.run(isa, operands, share)),
                Some(Shortcut::Runs(runs)) => runs.run(isa, operands, shares),
                None => self.general.run(isa, operands, shares),
            }
        });
    }

    fn shortcut_for(&self, operands: Operands) -> Option<&Shortcut> {
        self.shortcut.as_ref().filter(|_| operands.dst.addr().is_multiple_of(LANE))
    }
}

impl Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.isa.name())?;
        match &self.shortcut {
            Some(Shortcut::Lines(_)) => f.write_str("line transpose, or if unaligned ")?,
            Some(Shortcut::Shuttle(_)) => f.write_str("shuttled transpose, or if unaligned ")?,
            Some(Shortcut::Skewed(_)) => f.write_str("skewed transpose, or if unaligned ")?,
            Some(Shortcut::Runs(_)) => f.write_str("streamed runs, or if unaligned ")?,
            None => {}
        }
        write!(f, "{}", self.general)
    }
}
