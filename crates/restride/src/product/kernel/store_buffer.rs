//! Streams a contiguous result past the cache, which saves reading its lines first.

use std::mem::MaybeUninit;

use crate::isa::{CacheLine, Isa, LINE, Vector};

/// The most bytes that are written at once.
pub(super) const STORE_BUFFER_BYTES: usize = 16 << 10;

/// Results wait here until they fill lines of the destination.
pub(super) struct StoreBuffer<I> {
    isa: I,
    /// It has a line for what waits, and one into which a store may spill.
    buffer: MaybeUninit<[CacheLine; STORE_BUFFER_BYTES / LINE + 2]>,
    /// The line of the destination that the buffer's first stands for.
    line: *mut u8,
    /// The bytes of the buffer that wait.
    start: usize,
    end: usize,
}

impl<I: Isa> StoreBuffer<I> {
    pub fn new(isa: I, to: *mut u8) -> Self {
        let start = to.addr() % LINE;
        Self { isa, buffer: MaybeUninit::uninit(), line: to.wrapping_sub(start), start, end: start }
    }

    /// Where the next results go: up to [`STORE_BUFFER_BYTES`], and a vector more that counts for nothing.
    pub fn next_results(&mut self) -> *mut u8 {
        self.buffer.as_mut_ptr().cast::<u8>().wrapping_add(self.end)
    }

    /// # Safety
    /// So many bytes of the buffer are filled, and the destination has them too. [`Self::finish`] follows.
    pub unsafe fn flush_lines(&mut self, bytes: usize) {
        self.end += bytes;
        let (buffer, line, start) = (self.buffer.as_mut_ptr().cast::<u8>(), self.line, self.start);
        let whole = self.end / LINE * LINE;
        if whole == 0 {
            return;
        }
        // SAFETY: the caller's promise. Only lines that lie wholly within the destination are streamed.
        unsafe {
            let first = start.next_multiple_of(LINE);
            buffer.add(start).copy_to_nonoverlapping(line.wrapping_add(start), first - start);
            self.isa.enable(
                #[inline(always)]
                move || {
                    for at in (first..whole).step_by(I::Wide::BYTES) {
                        I::Wide::load(buffer.add(at)).stream(line.wrapping_add(at));
                    }
                },
            );
            buffer.add(whole).copy_to_nonoverlapping(buffer, LINE);
        }
        (self.line, self.start, self.end) = (line.wrapping_add(whole), 0, self.end - whole);
    }

    pub fn finish(&mut self) {
        let (from, to) = (self.buffer.as_ptr().cast::<u8>(), self.line.wrapping_add(self.start));
        // SAFETY: `flush_lines` was promised these bytes.
        unsafe { from.add(self.start).copy_to_nonoverlapping(to, self.end - self.start) };
        self.isa.fence();
    }
}
