//! Keeps the interpreter alive when a cap on its address space is reached.
//!
//! An array that finds no memory raises `MemoryError`, but Rust aborts if a plan's few bytes find none. Those then come from
//! a reserve, which takes no memory until it is touched.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{NonNull, null_mut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use linked_list_allocator::Heap;

/// Room for the plans and the scratch of several threads.
const RESERVED_BYTES: usize = 16 << 20;
/// Anything larger is an array, whose failure is reported.
const MOST_RESCUED_BYTES: usize = 1 << 19;

static mut RESERVE: [u8; RESERVED_BYTES] = [0; RESERVED_BYTES];

struct WithReserve;

#[global_allocator]
static ALLOCATOR: WithReserve = WithReserve;

#[cold]
fn reserve() -> MutexGuard<'static, Heap> {
    static HEAP: Mutex<Heap> = Mutex::new(Heap::empty());
    let mut heap = HEAP.lock().unwrap_or_else(PoisonError::into_inner);
    if heap.bottom().is_null() {
        // SAFETY: this happens once, and nothing else touches the reserve.
        unsafe { heap.init((&raw mut RESERVE).cast(), RESERVED_BYTES) }
    }
    heap
}

#[cold]
fn rescue(layout: Layout) -> *mut u8 {
    let found = (layout.size() <= MOST_RESCUED_BYTES).then(|| reserve().allocate_first_fit(layout).ok());
    found.flatten().map_or(null_mut(), NonNull::as_ptr)
}

// SAFETY: both allocators keep the contract, and a block's address tells which of them it goes back to.
unsafe impl GlobalAlloc for WithReserve {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let start = unsafe { System.alloc(layout) };
        if start.is_null() { rescue(layout) } else { start }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise, and only a block that was found is cleared.
        unsafe {
            let start = NonNull::new(System.alloc_zeroed(layout));
            let cleared = || NonNull::new(rescue(layout)).inspect(|start| start.write_bytes(0, layout.size()));
            start.or_else(cleared).map_or(null_mut(), NonNull::as_ptr)
        }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            match start.addr().wrapping_sub((&raw const RESERVE).addr()) < RESERVED_BYTES {
                true => reserve().deallocate(NonNull::new_unchecked(start), layout),
                false => System.dealloc(start, layout),
            }
        }
    }
}
