//! Keeps the interpreter alive when a cap on its address space is reached.
//!
//! An array that finds no memory raises `MemoryError`, but Rust aborts if a plan's few bytes find none. So some address
//! space is held in reserve, and given up for them. It is never touched, so it takes no memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

/// Room for the plans and the scratch of a few threads.
const RESERVED: Layout = Layout::new::<[u8; 8 << 20]>();
/// Anything larger is an array, whose failure is reported.
const MOST_RESCUED_BYTES: usize = 1 << 20;

static RESERVE: AtomicPtr<u8> = AtomicPtr::new(null_mut());

struct WithReserve;

#[global_allocator]
static ALLOCATOR: WithReserve = WithReserve;

/// Takes the reserve, if there is none and there is room for it.
pub fn restock() {
    if RESERVE.load(Ordering::Relaxed).is_null() {
        // SAFETY: the layout is not empty.
        replace_reserve(unsafe { System.alloc(RESERVED) });
    }
}

fn replace_reserve(new: *mut u8) {
    let old = RESERVE.swap(new, Ordering::AcqRel);
    if !old.is_null() {
        // SAFETY: `restock` allocated it so, and the swap gave it to this thread alone.
        unsafe { System.dealloc(old, RESERVED) }
    }
}

#[inline]
fn rescued(bytes: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let start = allocate();
    if !start.is_null() || bytes > MOST_RESCUED_BYTES {
        return start;
    }
    replace_reserve(null_mut());
    allocate()
}

// SAFETY: everything is passed on to the system's allocator, and a request that failed there changed nothing.
unsafe impl GlobalAlloc for WithReserve {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        rescued(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        rescued(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        rescued(bytes, || unsafe { System.realloc(start, layout, bytes) })
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}
