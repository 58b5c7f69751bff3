//! Plans: the reusable kind that callers hold, and the cache behind one-off copies.

use std::cell::Cell;
use std::convert::Infallible;
use std::fmt::{self, Debug, Display};
use std::sync::Arc;

use super::method::Method;
use super::problem::{CopyNest, copy_nest};
use super::tile::copy_unplanned;
use super::tuning::Tuning;
use crate::dtype::Element;
use crate::error::{Result, error};
use crate::layout::Layout;
use crate::recent::Recent;
use crate::threads::num_threads;

/// Up to this many bytes, even looking a plan up costs more than it saves.
const UNPLANNED_BYTES: usize = 256;
/// A thread is woken only for this many bytes or more.
const BYTES_PER_THREAD: usize = 1 << 20;

thread_local!(static PLANS: Cell<Recent<CopyNest, Planned>> = Cell::default());

/// A nest with its method, unless it is too small to need one.
struct Planned {
    nest: CopyNest,
    method: Option<Method>,
}

impl Planned {
    fn new(nest: CopyNest) -> Self {
        let method = (nest.len() > UNPLANNED_BYTES).then(|| Method::new(&nest, Tuning::for_copy(&nest)));
        Self { nest, method }
    }

    /// # Safety
    /// As for [`run_nest`].
    unsafe fn run(&self, src: *const u8, dst: *mut u8) {
        let Self { nest, method } = self;
        // SAFETY: the caller's promise.
        unsafe {
            match method {
                None => copy_unplanned(nest, src, dst),
                Some(method) => {
                    let worthwhile = nest.len() / BYTES_PER_THREAD;
                    let threads = if worthwhile > 1 { worthwhile.min(num_threads()) } else { 1 };
                    method.run(src, dst, threads);
                }
            }
        }
    }
}

/// Copies a nest, planning it unless this thread has done so lately.
///
/// # Safety
/// The nest's source bytes are readable from `src`. Its destination bytes are writable from `dst`, and overlap neither
/// each other nor the source.
pub(super) unsafe fn run_nest(nest: &CopyNest, src: *const u8, dst: *mut u8) {
    if nest.len() <= UNPLANNED_BYTES {
        // SAFETY: the caller's promise.
        return unsafe { copy_unplanned(nest, src, dst) };
    }
    let Ok(planned) = Recent::get_or_make(&PLANS, nest, |nest| Ok::<_, Infallible>(Planned::new(nest.clone())));
    // SAFETY: the caller's promise.
    unsafe { planned.run(src, dst) }
}

/// A copy between two layouts of one shape, planned once and run on any number of buffers.
///
/// It prints what it chose, for people to read. After its first run on a thread, a run that stays on that thread
/// allocates nothing.
///
/// ```
/// use restride::{CopyPlan, Layout, Order};
/// let rows = Layout::contiguous(&[2, 3], Order::C)?;
/// let columns = Layout::contiguous(&[2, 3], Order::F)?;
/// let plan = CopyPlan::new::<i32>(&rows, &columns)?;
/// let mut out = [0; 6];
/// plan.run(&[1, 2, 3, 4, 5, 6], &mut out)?;
/// assert_eq!(out, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone)]
pub struct CopyPlan {
    planned: Arc<Planned>,
    item_size: usize,
    src: Buffer,
    dst: Buffer,
}

/// What a layout needs of its buffer, in elements.
#[derive(Clone, Copy)]
struct Buffer {
    len: usize,
    origin: usize,
}

impl CopyPlan {
    /// Plans a copy of elements of the size of `T`. The elements of `dst` must not overlap.
    pub fn new<T: Element>(src: &Layout, dst: &Layout) -> Result<Self> {
        Self::with_item_size(src, dst, size_of::<T>())
    }

    fn with_item_size(src: &Layout, dst: &Layout, item_size: usize) -> Result<Self> {
        let dst_bytes = dst.to_bytes(item_size)?;
        dst_bytes.check_no_overlap(item_size)?;
        let nest = copy_nest(&src.to_bytes(item_size)?, &dst_bytes, item_size)?;
        let [src, dst] = [src, dst].map(|layout| Buffer { len: layout.buffer_len(), origin: layout.origin() });
        Ok(Self { planned: Arc::new(Planned::new(nest)), item_size, src, dst })
    }

    /// Copies from one buffer to the other. Each holds at least its layout's [`Layout::buffer_len`] elements. Gaps in
    /// the destination keep their contents.
    pub fn run<T: Element>(&self, src: &[T], dst: &mut [T]) -> Result<()> {
        self.check(size_of::<T>(), src.len(), dst.len())?;
        // SAFETY: the buffers hold their layouts, the borrows keep them apart, and `new` refused an overlapping `dst`.
        unsafe {
            self.planned.run(src.as_ptr().add(self.src.origin).cast(), dst.as_mut_ptr().add(self.dst.origin).cast())
        };
        Ok(())
    }

    fn check(&self, item_size: usize, src_len: usize, dst_len: usize) -> Result<()> {
        if item_size != self.item_size {
            return Err(error!(Type, "the plan is for elements of {} bytes, not {item_size}", self.item_size));
        }
        for (name, needed, held) in [("source", self.src.len, src_len), ("destination", self.dst.len, dst_len)] {
            if held < needed {
                return Err(error!(Value, "the {name} needs {needed} elements, but its buffer holds {held}"));
            }
        }
        Ok(())
    }
}

impl Display for CopyPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.planned.method {
            Some(method) => write!(f, "{method}"),
            None => f.write_str("a plain loop"),
        }
    }
}

impl Debug for CopyPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CopyPlan({self})")
    }
}
