//! Distributed arrays whose blocks live on devices.

use super::{Array, Distribution};
use crate::device::{self, Device};
use crate::dtype::Element;
use crate::error::Result;
use crate::layout::{Region, View};

/// Says that the blocks of an [`Array`] are on devices, which may differ from rank to rank.
///
/// Such an array is redistributed, transposed, scattered and gathered, and has its halo filled, as one on the host.
///
/// ```
/// use restride::device::{self, Device};
/// use restride::dist::{self, Distribution, GridOptions};
/// for name in device::available() {
///     dist::run(2, |comm| {
///         let line = Distribution::new(&comm, &[4], GridOptions::new().halo(&[1]))?;
///         let mut u = line.scatter_to(&Device::open(&name)?, Some((&[1, 2, 3, 4]).into()), 0)?;
///         u.fill_halo()?;
///         let mut padded = [0; 4];
///         u.padded().download(&mut padded)?;
///         assert_eq!(padded, [[4, 1, 2, 3], [2, 3, 4, 1]][comm.rank()]);
///         Ok::<(), restride::Error>(())
///     })?;
/// }
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Debug)]
pub enum OnDevice {}

impl Distribution {
    /// The same as [`Self::zeros`], with this rank's block on `device`.
    pub fn zeros_on<T: Element>(&self, device: &Device, components: &[usize]) -> Result<Array<'static, T, OnDevice>> {
        self.zeros_at(Some(device), components)
    }

    /// Collective. The same as [`Self::scatter`], with this rank's block on `device`.
    pub fn scatter_to<T: Element>(
        &self,
        device: &Device,
        global: Option<View<'_, T>>,
        root: usize,
    ) -> Result<Array<'static, T, OnDevice>> {
        self.scatter_at(Some(device), global, root)
    }
}

impl<T: Element> Array<'_, T, OnDevice> {
    /// A handle on this rank's elements. The axes are in their global order.
    pub fn local(&self) -> device::Array<T> {
        self.handle(self.block.local())
    }

    /// The same with the halo.
    pub fn padded(&self) -> device::Array<T> {
        self.handle(self.block.padded.region.clone())
    }

    fn handle(&self, region: Region) -> device::Array<T> {
        self.block.on_device.as_ref().expect("the type says that it is on a device").part(region).retyped()
    }
}
