//! Writes the buffer out to the destination.

use super::write_combining::OpenRuns;
use crate::isa::{Isa, LANE, LINE, Vector};

/// Part of a run of the destination, at least a line long.
pub(in crate::copy) struct Segment {
    /// Where it starts within its block.
    pub dst: isize,
    /// Where it starts within the buffer.
    pub buffer: u32,
    pub len: u32,
    /// The run's number within its block.
    pub run: u32,
    pub starts_run: bool,
    pub ends_run: bool,
}

impl Segment {
    /// Writes the segment with plain stores.
    ///
    /// # Safety
    /// The CPU has `V`. `buffer` holds the segment's slice, and its block's bytes are writable from `dst`.
    #[inline(always)]
    pub unsafe fn store<V: Vector>(&self, buffer: *const u8, dst: *mut u8) {
        let len = self.len as usize;
        // SAFETY: the caller's promise. A segment is at least a line long, and each line starts at most `LINE` before
        // its end.
        unsafe {
            let (from, to) = (buffer.add(self.buffer as usize), dst.offset(self.dst));
            let (mut next, mut aligned) = (0, LINE - to.addr() % LINE);
            while next < len {
                let start = next.min(len - LINE);
                for at in (0..LINE).step_by(V::BYTES) {
                    V::load(from.add(start + at)).store(to.add(start + at));
                }
                (next, aligned) = (aligned, aligned + LINE);
            }
        }
    }

    /// Streams the lines that end in the segment, and hands the partial ones at the ends of its run to `runs`.
    ///
    /// # Safety
    /// As for [`Self::store`] and [`OpenRuns::start`]. A line before and a line after the buffer are readable.
    #[inline(always)]
    pub unsafe fn stream<I: Isa>(&self, isa: I, buffer: *const u8, dst: *mut u8, runs: OpenRuns) {
        // SAFETY: the caller's promise. The streamed lines are aligned and lie inside the run: only a segment that
        // follows another, which is at least a line long, reaches back before its own start.
        unsafe {
            // The segment may lie in another buffer than `dst`.
            let start =
                std::ptr::with_exposed_provenance_mut::<u8>(dst.expose_provenance().wrapping_add_signed(self.dst));
            let skew = start.addr() % LINE;
            let (mut from, mut to) = (buffer.add(self.buffer as usize).sub(skew), start.wrapping_sub(skew));
            let mut left = skew + self.len as usize;
            if self.starts_run && skew != 0 {
                runs.start(isa, self.run as usize, start, from);
                (from, to, left) = (from.add(LINE), to.wrapping_add(LINE), left - LINE);
            }
            // The usual segment has seven whole lines, or eight.
            stream_while::<I::Wide, { 7 * LINE }>(&mut from, &mut to, &mut left);
            stream_while::<I::Wide, LINE>(&mut from, &mut to, &mut left);
            if self.ends_run && left != 0 {
                runs.end(isa, self.run as usize, to.add(left), from);
            }
        }
    }
}

/// Streams at least one whole lane.
///
/// # Safety
/// `left` bytes are valid on both sides, `to` starts on a lane, and a fence follows.
#[inline(always)]
pub(in crate::copy) unsafe fn stream_lanes<I: Isa>(mut from: *const u8, mut to: *mut u8, mut left: usize) {
    // SAFETY: the caller's promise, and wide vectors go only to addresses that are aligned for them.
    unsafe {
        if !to.addr().is_multiple_of(I::Wide::BYTES) {
            I::Narrow::load(from).stream(to);
            (from, to, left) = (from.add(LANE), to.add(LANE), left - LANE);
        }
        stream_while::<I::Wide, LINE>(&mut from, &mut to, &mut left);
        stream_while::<I::Wide, { 2 * LANE }>(&mut from, &mut to, &mut left);
        if left > 0 {
            I::Narrow::load(from).stream(to);
        }
    }
}

/// Streams `BYTES` at a time while `left` holds that many.
///
/// # Safety
/// `left` bytes are valid on both sides, `to` is aligned for `V`, and a fence follows.
#[inline(always)]
pub(in crate::copy) unsafe fn stream_while<V: Vector, const BYTES: usize>(
    from: &mut *const u8,
    to: &mut *mut u8,
    left: &mut usize,
) {
    while *left >= BYTES {
        // SAFETY: the caller's promise.
        unsafe {
            for line in (0..BYTES / LINE).map(|line| line * LINE) {
                V::stream_line(
                    to.add(line),
                    #[inline(always)]
                    |part| V::load(from.add(line + part * V::BYTES)),
                );
            }
            for at in (BYTES / LINE * LINE..BYTES).step_by(V::BYTES) {
                V::load(from.add(at)).stream(to.add(at));
            }
            (*from, *to, *left) = (from.add(BYTES), to.add(BYTES), *left - BYTES);
        }
    }
}
