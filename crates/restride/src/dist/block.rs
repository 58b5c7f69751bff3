//! One rank's share of a distributed array, of any element type.

use super::Distribution;
use crate::comm::Comm;
use crate::device::{self, Device};
use crate::dtype::Untyped;
use crate::error::{Result, Tuple, error};
use crate::layout::{Item, Operand, PerAxis, Ranges, Region};

/// The elements of a rank's box and of its halo, with any components as leading axes. It borrows nothing.
///
/// Its collective calls need their operands to stay valid, and to be written by nothing else, until they return. What they
/// write must be writable. Only those that redistribute, transpose, scatter, gather or fill a halo take one on a device.
#[derive(Debug, Clone)]
pub struct Block {
    pub(super) distribution: Distribution,
    pub(super) padded: Operand,
    /// What it lies in, unless that is on the host.
    pub(super) on_device: Option<device::Array<Untyped>>,
}

impl Block {
    /// The last axes of `padded` have the extents of the rank's box with its halo.
    pub fn new(distribution: &Distribution, padded: Operand) -> Result<Self> {
        let wanted: PerAxis<usize> = distribution.padded_shape().collect();
        if !padded.shape().ends_with(&wanted) {
            let (rank, wanted, given) = (distribution.comm().rank(), Tuple(&wanted), Tuple(padded.shape()));
            return Err(error!(
                Value,
                "the block of rank {rank} has shape {wanted} with its halo, after any components, but this array has {given}"
            ));
        }
        Ok(Self { distribution: distribution.clone(), padded, on_device: None })
    }

    /// The same for an array on a device, whose elements are `item`s.
    pub fn on_device(distribution: &Distribution, padded: &device::Array<Untyped>, item: Item) -> Result<Self> {
        let block = Self::new(distribution, Operand { region: padded.region.clone(), item })?;
        Ok(Self { on_device: Some(padded.clone()), ..block })
    }

    pub(super) fn device(&self) -> Option<&Device> {
        self.on_device.as_ref().map(device::Array::device)
    }

    pub(super) fn comm(&self) -> &Comm {
        self.distribution.comm()
    }

    pub(super) fn item(&self) -> &Item {
        &self.padded.item
    }

    pub(super) fn components(&self) -> &[usize] {
        &self.padded.shape()[..self.padded.shape().len() - self.distribution.shape().len()]
    }

    /// The components, then the distribution's shape.
    pub(super) fn global_shape(&self) -> PerAxis<usize> {
        self.components().iter().chain(self.distribution.shape()).copied().collect()
    }

    /// The components, then the distribution's axes from slowest to fastest.
    pub(super) fn order(&self) -> PerAxis<usize> {
        order_with_components(&self.distribution, self.components().len())
    }

    /// The elements without the halo.
    pub(super) fn local(&self) -> Region {
        let axes = self.distribution.local_box().iter().zip(self.distribution.halo());
        self.padded.region.cut(&axes.map(|(own, &width)| width..width + own.len()).collect::<Ranges>())
    }

    /// Refuses to be written if its elements overlap.
    pub(super) fn check_writable(&self) -> Result<()> {
        self.padded.check_takes(self.item(), self.padded.shape())
    }

    /// What ranks must agree on, but for the halo.
    pub(super) fn describe(&self) -> String {
        let place = if self.on_device.is_some() { " on a device" } else { "" };
        match self.components() {
            [] => format!("{}{place}, {}", self.item(), self.distribution),
            components => format!("{}{place}, components {}, {}", self.item(), Tuple(components), self.distribution),
        }
    }
}

pub(super) fn order_with_components(distribution: &Distribution, count: usize) -> PerAxis<usize> {
    (0..count).chain(distribution.order().iter().map(|axis| count + axis)).collect()
}
