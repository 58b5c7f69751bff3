//! A write-combining buffer: it joins the partial cache lines where runs of the destination meet.
//!
//! Writing part of a line to memory costs as much as several whole ones, and real arrays are rarely aligned. So the first
//! partial line to arrive waits here for the other, and the two leave as one streamed line. One whose partner does not come
//! in time is written alone.
//!
//! A *boundary* is the address at which one run ends and another may start. A partial line keeps its bytes at their places.

use std::ptr::null_mut;

use crate::isa::{CacheLine, Isa, LANE, LINE, Vector};

/// How many partial lines may wait for a partner from anywhere. A power of two.
const MOST_UNMATCHED: usize = 1024;

/// Any `LINE` bytes of this are a mask for the start of a line.
static MASKS: [CacheLine; 2] = [CacheLine([0xff; LINE]), CacheLine([0; LINE])];

/// What waits at both ends of a run that a sweep keeps open. A null boundary marks a free place.
#[derive(Clone, Copy)]
struct OpenRun {
    /// Where it began, when it did not continue another.
    head: *mut u8,
    /// Where it has got to. The next run with the same number usually starts there.
    tail: *mut u8,
}

/// One thread's waiting partial lines. Between copies there are none.
#[derive(Default)]
pub(in crate::copy) struct WriteCombiner {
    runs: Vec<OpenRun>,
    heads: Vec<CacheLine>,
    tails: Vec<CacheLine>,
    unmatched: Unmatched,
    /// How many runs the present copy keeps open.
    open: usize,
    /// The run that follows run `k` in the destination usually has the number `k + successor`.
    successor: usize,
}

impl WriteCombiner {
    /// Gets ready for a copy, and gives a handle on its run 0. Until [`Self::finish`], only handles may touch `self`.
    pub fn begin(&mut self, open: usize, successor: usize) -> OpenRuns {
        (self.open, self.successor) = (open, successor);
        if self.runs.len() < open + successor {
            self.runs.resize(open + successor, OpenRun { head: null_mut(), tail: null_mut() });
            self.heads.resize(open + successor, CacheLine([0; LINE]));
            self.tails.resize(open + successor, CacheLine([0; LINE]));
        }
        self.unmatched.boundaries.resize(MOST_UNMATCHED, (null_mut(), Half::Before));
        self.unmatched.lines.resize(MOST_UNMATCHED, CacheLine([0; LINE]));
        OpenRuns { combiner: self, first: 0 }
    }

    /// Writes every partial line that still waits, and fences.
    ///
    /// # Safety
    /// The promises made when the partial lines were taken still hold.
    #[inline(always)]
    pub unsafe fn finish<I: Isa>(&mut self, isa: I) {
        // SAFETY: the caller's promise.
        unsafe {
            for run in 0..self.open {
                self.close(isa, run);
            }
            for ((boundary, half), line) in self
                .unmatched
                .boundaries
                .iter_mut()
                .zip(&self.unmatched.lines)
                .filter(|(waiting, _)| !waiting.0.is_null())
            {
                write_alone::<I>(std::mem::replace(boundary, null_mut()), *half, line);
            }
        }
        isa.fence();
    }

    /// Frees both ends of a run, whose tail usually meets the head of its successor.
    #[inline(always)]
    unsafe fn close<I: Isa>(&mut self, isa: I, run: usize) {
        // SAFETY: promised when the partial lines were taken; `begin` made room for the successor too.
        unsafe {
            let (runs, heads, next) = (self.runs.as_mut_ptr(), self.heads.as_ptr(), run + self.successor);
            let OpenRun { head, tail } = runs.add(run).replace(OpenRun { head: null_mut(), tail: null_mut() });
            let tail_line = self.tails.as_ptr().add(run).cast();
            if !tail.is_null() && (*runs.add(next)).head == tail {
                (*runs.add(next)).head = null_mut();
                join::<I::Wide>(tail, tail_line, heads.add(next).cast());
            } else if !tail.is_null() {
                self.unmatched.offer(isa, tail, Half::Before, tail_line);
            }
            if !head.is_null() {
                self.unmatched.offer(isa, head, Half::After, heads.add(run).cast());
            }
        }
    }
}

/// A handle that takes the partial lines of one block's runs.
#[derive(Clone, Copy)]
pub(in crate::copy) struct OpenRuns {
    combiner: *mut WriteCombiner,
    /// The number of the block's run 0.
    pub first: usize,
}

impl OpenRuns {
    /// Takes the start of a run, from `boundary` to the end of its line. `line` holds that line.
    ///
    /// # Safety
    /// `first + run` is below the count given to [`WriteCombiner::begin`]; `boundary` is not at the start of a line; `line` is
    /// readable for a whole line; and the bytes of the partial line are this thread's to write until [`WriteCombiner::finish`].
    #[inline(always)]
    pub unsafe fn start<I: Isa>(self, isa: I, run: usize, boundary: *mut u8, line: *const u8) {
        // SAFETY: the caller's promise, now and when the other partial lines were taken.
        unsafe {
            let (combiner, run) = (&mut *self.combiner, self.first + run);
            debug_assert!(run < combiner.open);
            if combiner.runs.get_unchecked(run).tail == boundary {
                combiner.runs.get_unchecked_mut(run).tail = null_mut();
                join::<I::Wide>(boundary, combiner.tails.as_ptr().add(run).cast(), line);
            } else {
                combiner.close(isa, run);
                combiner.runs.get_unchecked_mut(run).head = boundary;
                keep::<I::Wide>(line, combiner.heads.as_mut_ptr().add(run).cast());
            }
        }
    }

    /// Takes the end of a run, from the start of its line to `boundary`. `line` holds that line.
    ///
    /// # Safety
    /// As for [`Self::start`].
    #[inline(always)]
    pub unsafe fn end<I: Isa>(self, isa: I, run: usize, boundary: *mut u8, line: *const u8) {
        // SAFETY: the caller's promise, now and when the unclaimed line was taken.
        unsafe {
            let (combiner, run) = (&mut *self.combiner, self.first + run);
            debug_assert!(run < combiner.open);
            let unclaimed = std::mem::replace(&mut combiner.runs.get_unchecked_mut(run).tail, boundary);
            let kept = combiner.tails.as_mut_ptr().add(run).cast::<u8>();
            if !unclaimed.is_null() {
                combiner.unmatched.offer(isa, unclaimed, Half::Before, kept);
            }
            keep::<I::Wide>(line, kept);
        }
    }
}

/// Which side of a boundary a partial line is on.
#[derive(Clone, Copy, PartialEq)]
enum Half {
    Before,
    After,
}

/// Partial lines that no open run claimed, by a hash of their boundary.
#[derive(Default)]
struct Unmatched {
    boundaries: Vec<(*mut u8, Half)>,
    lines: Vec<CacheLine>,
}

impl Unmatched {
    /// Joins a partial line with its partner, or lets it wait in place of whichever was there.
    ///
    /// # Safety
    /// As for [`OpenRuns::start`].
    #[inline(never)]
    unsafe fn offer<I: Isa>(&mut self, isa: I, boundary: *mut u8, half: Half, line: *const u8) {
        let slot =
            ((boundary.addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - MOST_UNMATCHED.ilog2())) as usize;
        let (waiting, kept) = (&mut self.boundaries[slot], &mut self.lines[slot]);
        isa.enable(
            #[inline(always)]
            // SAFETY: promised for both lines when they were taken. No byte is taken twice, so two lines at one boundary lie
            // on opposite sides of it.
            move || unsafe {
                if waiting.0 == boundary {
                    waiting.0 = null_mut();
                    let (before, after) =
                        if half == Half::Before { (line, kept.0.as_ptr()) } else { (kept.0.as_ptr(), line) };
                    return join::<I::Wide>(boundary, before, after);
                }
                if !waiting.0.is_null() {
                    write_alone::<I>(waiting.0, waiting.1, kept);
                }
                *waiting = (boundary, half);
                keep::<I::Wide>(line, kept.0.as_mut_ptr());
            },
        );
    }
}

/// Copies one line between valid addresses.
#[inline(always)]
unsafe fn keep<V: Vector>(line: *const u8, kept: *mut u8) {
    for at in (0..LINE).step_by(V::BYTES) {
        // SAFETY: the caller's promise.
        unsafe { V::load(line.add(at)).store(kept.add(at)) }
    }
}

/// Streams the line round `boundary`, which must be writable, from two readable lines.
#[inline(always)]
unsafe fn join<V: Vector>(boundary: *mut u8, before: *const u8, after: *const u8) {
    let split = boundary.addr() % LINE;
    for at in (0..LINE).step_by(V::BYTES) {
        // SAFETY: the caller's promise. The mask lies inside `MASKS`, and `boundary - split` starts a line.
        unsafe {
            let mask = V::load(MASKS.as_ptr().cast::<u8>().add(LINE - split + at));
            mask.select(V::load(before.add(at)), V::load(after.add(at))).stream(boundary.sub(split).add(at));
        }
    }
}

/// Writes one partial line, whose bytes must be writable. A fence follows.
#[inline(always)]
unsafe fn write_alone<I: Isa>(boundary: *mut u8, half: Half, line: &CacheLine) {
    let split = boundary.addr() % LINE;
    let bytes = if half == Half::Before { 0..split } else { split..LINE };
    // SAFETY: the caller's promise, and only aligned lanes are streamed.
    unsafe {
        let (from, to) = (line.0.as_ptr(), boundary.wrapping_sub(split));
        if split.is_multiple_of(LANE) {
            // A plain store would fetch the line, and hold up the streaming stores behind it meanwhile.
            bytes.step_by(LANE).for_each(|at| I::Narrow::load(from.add(at)).stream(to.wrapping_add(at)));
        } else {
            to.wrapping_add(bytes.start).copy_from_nonoverlapping(from.add(bytes.start), bytes.len());
        }
    }
}
