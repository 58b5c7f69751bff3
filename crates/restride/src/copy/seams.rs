//! Joins the partial cache lines where runs of the destination meet.
//!
//! Writing part of a line to memory costs as much as several whole ones, and real arrays are rarely aligned. So the
//! first part to arrive waits here for the other, and the two leave as one streamed line. A part whose partner does
//! not come in time is written alone.
//!
//! A *seam* is the address at which one run ends and another may start. A part keeps its bytes at their places in a line.

use std::ptr::null_mut;

use crate::isa::{Isa, LANE, LINE, Line, Vector};

/// How many parts may wait for a partner from anywhere. A power of two.
const STRAYS: usize = 1024;

/// Any `LINE` bytes of this are a mask for the start of a line.
static MASKS: [Line; 2] = [Line([0xff; LINE]), Line([0; LINE])];

/// What waits at both ends of a run that a sweep keeps open. A null seam marks a free place.
#[derive(Clone, Copy)]
struct OpenRun {
    /// Where it began, when it did not continue another.
    head: *mut u8,
    /// Where it has got to. The next run with the same number usually starts there.
    tail: *mut u8,
}

/// One thread's waiting parts. Between copies there are none.
#[derive(Default)]
pub(super) struct Seams {
    runs: Vec<OpenRun>,
    heads: Vec<Line>,
    tails: Vec<Line>,
    strays: Strays,
    /// How many runs the present copy keeps open.
    open: usize,
    /// The run that follows run `k` in the destination usually has the number `k + successor`.
    successor: usize,
}

impl Seams {
    /// Gets ready for a copy, and gives a handle on its run 0. Until [`Self::finish`], only handles may touch `self`.
    pub fn begin(&mut self, open: usize, successor: usize) -> OpenRuns {
        (self.open, self.successor) = (open, successor);
        if self.runs.len() < open + successor {
            self.runs.resize(open + successor, OpenRun { head: null_mut(), tail: null_mut() });
            self.heads.resize(open + successor, Line([0; LINE]));
            self.tails.resize(open + successor, Line([0; LINE]));
        }
        self.strays.parts.resize(STRAYS, (null_mut(), Side::Before));
        self.strays.lines.resize(STRAYS, Line([0; LINE]));
        OpenRuns { seams: self, first: 0 }
    }

    /// Writes every part that still waits, and fences.
    ///
    /// # Safety
    /// The promises made when the parts were taken still hold.
    #[inline(always)]
    pub unsafe fn finish<I: Isa>(&mut self, isa: I) {
        // SAFETY: the caller's promise.
        unsafe {
            for run in 0..self.open {
                self.close(isa, run);
            }
            for ((seam, side), line) in
                self.strays.parts.iter_mut().zip(&self.strays.lines).filter(|(part, _)| !part.0.is_null())
            {
                write_alone::<I>(std::mem::replace(seam, null_mut()), *side, line);
            }
        }
        isa.fence();
    }

    /// Frees both ends of a run, whose tail usually meets the head of its successor.
    #[inline(always)]
    unsafe fn close<I: Isa>(&mut self, isa: I, run: usize) {
        // SAFETY: promised when the parts were taken; `begin` made room for the successor too.
        unsafe {
            let (runs, heads, next) = (self.runs.as_mut_ptr(), self.heads.as_ptr(), run + self.successor);
            let OpenRun { head, tail } = runs.add(run).replace(OpenRun { head: null_mut(), tail: null_mut() });
            let tail_line = self.tails.as_ptr().add(run).cast();
            if !tail.is_null() && (*runs.add(next)).head == tail {
                (*runs.add(next)).head = null_mut();
                join::<I::Wide>(tail, tail_line, heads.add(next).cast());
            } else if !tail.is_null() {
                self.strays.offer(isa, tail, Side::Before, tail_line);
            }
            if !head.is_null() {
                self.strays.offer(isa, head, Side::After, heads.add(run).cast());
            }
        }
    }
}

/// A handle that takes the parts of one block's runs.
#[derive(Clone, Copy)]
pub(super) struct OpenRuns {
    seams: *mut Seams,
    /// The number of the block's run 0.
    pub first: usize,
}

impl OpenRuns {
    /// Takes the start of a run, from `seam` to the end of its line. `line` holds that line.
    ///
    /// # Safety
    /// `first + run` is below the count given to [`Seams::begin`]; `seam` is not at the start of a line; `line` is
    /// readable for a whole line; and the bytes of the part are this thread's to write until [`Seams::finish`].
    #[inline(always)]
    pub unsafe fn start<I: Isa>(self, isa: I, run: usize, seam: *mut u8, line: *const u8) {
        // SAFETY: the caller's promise, now and when the other parts were taken.
        unsafe {
            let (seams, run) = (&mut *self.seams, self.first + run);
            debug_assert!(run < seams.open);
            if seams.runs.get_unchecked(run).tail == seam {
                seams.runs.get_unchecked_mut(run).tail = null_mut();
                join::<I::Wide>(seam, seams.tails.as_ptr().add(run).cast(), line);
            } else {
                seams.close(isa, run);
                seams.runs.get_unchecked_mut(run).head = seam;
                keep::<I::Wide>(line, seams.heads.as_mut_ptr().add(run).cast());
            }
        }
    }

    /// Takes the end of a run, from the start of its line to `seam`. `line` holds that line.
    ///
    /// # Safety
    /// As for [`Self::start`].
    #[inline(always)]
    pub unsafe fn end<I: Isa>(self, isa: I, run: usize, seam: *mut u8, line: *const u8) {
        // SAFETY: the caller's promise, now and when the unclaimed part was taken.
        unsafe {
            let (seams, run) = (&mut *self.seams, self.first + run);
            debug_assert!(run < seams.open);
            let unclaimed = std::mem::replace(&mut seams.runs.get_unchecked_mut(run).tail, seam);
            let kept = seams.tails.as_mut_ptr().add(run).cast::<u8>();
            if !unclaimed.is_null() {
                seams.strays.offer(isa, unclaimed, Side::Before, kept);
            }
            keep::<I::Wide>(line, kept);
        }
    }
}

/// Which side of a seam a part is on.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Before,
    After,
}

/// Parts that no open run claimed, by a hash of their seam.
#[derive(Default)]
struct Strays {
    parts: Vec<(*mut u8, Side)>,
    lines: Vec<Line>,
}

impl Strays {
    /// Joins a part with its partner, or lets it wait in place of whichever part was there.
    ///
    /// # Safety
    /// As for [`OpenRuns::start`].
    #[inline(never)]
    unsafe fn offer<I: Isa>(&mut self, isa: I, seam: *mut u8, side: Side, line: *const u8) {
        let slot = ((seam.addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - STRAYS.ilog2())) as usize;
        let (waiting, kept) = (&mut self.parts[slot], &mut self.lines[slot]);
        isa.enable(
            #[inline(always)]
            // SAFETY: promised for both parts when they were taken. No byte is taken twice, so two parts at one seam lie
            // on opposite sides of it.
            move || unsafe {
                if waiting.0 == seam {
                    waiting.0 = null_mut();
                    let (before, after) =
                        if side == Side::Before { (line, kept.0.as_ptr()) } else { (kept.0.as_ptr(), line) };
                    return join::<I::Wide>(seam, before, after);
                }
                if !waiting.0.is_null() {
                    write_alone::<I>(waiting.0, waiting.1, kept);
                }
                *waiting = (seam, side);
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

/// Streams the line round `seam`, which must be writable, from two readable lines.
#[inline(always)]
unsafe fn join<V: Vector>(seam: *mut u8, before: *const u8, after: *const u8) {
    let split = seam.addr() % LINE;
    for at in (0..LINE).step_by(V::BYTES) {
        // SAFETY: the caller's promise. The mask lies inside `MASKS`, and `seam - split` starts a line.
        unsafe {
            let mask = V::load(MASKS.as_ptr().cast::<u8>().add(LINE - split + at));
            mask.select(V::load(before.add(at)), V::load(after.add(at))).stream(seam.sub(split).add(at));
        }
    }
}

/// Writes one part, whose bytes must be writable. A fence follows.
#[inline(always)]
unsafe fn write_alone<I: Isa>(seam: *mut u8, side: Side, line: &Line) {
    let split = seam.addr() % LINE;
    let part = if side == Side::Before { 0..split } else { split..LINE };
    // SAFETY: the caller's promise, and only aligned lanes are streamed.
    unsafe {
        let (from, to) = (line.0.as_ptr(), seam.wrapping_sub(split));
        if split.is_multiple_of(LANE) {
            // A plain store would fetch the line, and hold up the streaming stores behind it meanwhile.
            part.step_by(LANE).for_each(|at| I::Narrow::load(from.add(at)).stream(to.wrapping_add(at)));
        } else {
            to.wrapping_add(part.start).copy_from_nonoverlapping(from.add(part.start), part.len());
        }
    }
}
