//! Allocation of arrays.

use crate::error::{Error, Result, error};
use crate::isa::LINE;

const HUGE_PAGE: usize = 2 << 20;
/// Large arrays start just past a page. The string copies with which MPI fills them run at a fraction of their speed on AMD's
/// processors if the source starts just before that place in its own page.
const SKEW: usize = 17 * LINE;

#[cfg(any(feature = "fft", feature = "product"))]
pub(crate) type ThreadScratch = std::thread::LocalKey<std::cell::Cell<Scratch>>;

/// Memory that is kept from call to call. It starts on a cache line, and as zeros.
#[derive(Default)]
pub(crate) struct Scratch {
    memory: Vec<u8>,
    skipped: usize,
    bytes: usize,
}

impl Scratch {
    /// Growing loses the contents.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        if self.bytes < bytes {
            *self = Self::default();
            // Huge pages spare the address translations, and MPI the pinning of each small page.
            let (unit, skew) = if bytes >= HUGE_PAGE / 2 { (HUGE_PAGE, SKEW) } else { (LINE, 0) };
            let memory =
                zeroed::<u8>(bytes.div_ceil(unit).saturating_add(1).saturating_mul(unit).saturating_add(skew))?;
            *self = Self { skipped: memory.as_ptr().addr().wrapping_neg() % unit + skew, memory, bytes };
        }
        Ok(())
    }

    /// Lends `work` a thread's scratch of at least `bytes`, which hold zeros or what was left in them.
    ///
    /// The thread keeps it for good, so `bytes` must be bounded.
    #[cfg(any(feature = "fft", feature = "product"))]
    pub fn lend(kept: &'static ThreadScratch, bytes: usize, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        // A thread that is shutting down has lost its scratch, and uses a fresh one.
        let mut scratch = kept.try_with(std::cell::Cell::take).unwrap_or_default();
        let outcome = scratch.reserve(bytes.max(1)).and_then(|()| work(&mut scratch));
        _ = kept.try_with(|kept| kept.set(scratch));
        outcome
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn start(&mut self) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(self.skipped)
    }
}

/// An empty vector with room for `len` elements, on huge pages where the system allows. Nothing is zeroed.
pub(crate) fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut data = Vec::<T>::new();
    data.try_reserve_exact(len).map_err(|_| too_large::<T>(len))?;
    Ok(on_huge_pages(data))
}

/// The items in a vector, if there is memory for it.
#[cfg(feature = "fft")]
pub(crate) fn collected<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = reserve(items.len())?;
    all.extend(items);
    Ok(all)
}

/// A vector of zeros, likewise. A large one is fresh pages, which need no clearing.
pub(crate) fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    Ok(on_huge_pages(bytemuck::try_zeroed_vec(len).map_err(|()| too_large::<T>(len))?))
}

/// The same as an array in C order.
#[cfg(feature = "ndarray")]
pub(crate) fn zeroed_array<T: bytemuck::Zeroable, D: ndarray::Dimension>(shape: D) -> Result<ndarray::Array<T, D>> {
    let data = zeroed(shape.size_checked().unwrap_or(usize::MAX))?;
    ndarray::Array::from_shape_vec(shape, data).map_err(|cause| error!(Value, "{cause}"))
}

fn too_large<T>(len: usize) -> Error {
    error!(Memory, "cannot allocate {} bytes", len as u128 * size_of::<T>() as u128)
}

fn on_huge_pages<T>(data: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    advise_huge_pages(data.as_ptr().cast_mut().cast(), data.capacity() * size_of::<T>());
    data
}

#[cfg(target_os = "linux")]
fn advise_huge_pages(start: *mut u8, len: usize) {
    if len >= 2 * HUGE_PAGE {
        let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
        let advised = (len - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies inside the allocation, and this advice changes no contents. A refusal costs only speed.
        unsafe { libc::madvise(start.add(skipped).cast(), advised, libc::MADV_HUGEPAGE) };
    }
}
