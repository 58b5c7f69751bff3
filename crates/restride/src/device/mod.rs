//! Arrays on GPUs and other devices, and copies between their layouts.
//!
//! The features `cuda` and `opencl` each add a kind of device. Their drivers are loaded at run time, so a program builds and
//! starts without them. Each device has one queue, and calls may return before their work is done.
//!
//! ```
//! use restride::{Layout, Order, View, ViewMut, device};
//! # restride::unstable::assert_has_a_device();
//! for name in device::available() {
//!     let matrix = View::new(&[1, 2, 3, 4, 5, 6], &Layout::contiguous(&[2, 3], Order::C)?)?;
//!     let on_gpu = device::Device::open(&name)?.upload(matrix)?;
//!     let turned = on_gpu.permuted(&[1, 0])?.to_contiguous(Order::C)?;
//!
//!     let mut out = [0; 6];
//!     turned.download(ViewMut::new(&mut out, &Layout::contiguous(&[3, 2], Order::C)?)?)?;
//!     assert_eq!(out, [1, 4, 2, 5, 3, 6]);
//! }
//! # Ok::<(), restride::Error>(())
//! ```

mod array;
mod copies;
mod local;
mod transfers;

pub use array::Array;
pub use copies::{convert, copy};

pub use crate::driver::{Api, Device, available};

/// What the Python package and the tests ask of devices beyond the API.
pub(crate) mod unstable {
    #[cfg(feature = "cuda")]
    pub use crate::driver::cuda::nvrtc::set_nvrtc_folders;

    /// Keeps a test that runs on every device from passing on none, where CI has installed one.
    pub fn assert_has_a_device() {
        let is_expected = cfg!(feature = "opencl") && std::env::var_os("CI").is_some();
        assert!(!is_expected || !super::available().is_empty(), "there is no device to test");
    }

    /// Calls `work` with `device` as this thread's current one, for the libraries that look at that.
    pub fn with_current_device(device: &super::Device, work: &mut dyn FnMut()) -> crate::Result<()> {
        device.backend().make_current(work)
    }
}
