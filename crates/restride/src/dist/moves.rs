//! Redistribution, scatter and gather, each as one exchange.

use std::cell::Cell;
use std::convert::Infallible;

use super::Distribution;
use super::block::Block;
use crate::comm::{Exchange, Intent};
use crate::copy::Cold;
use crate::device::Device;
use crate::error::{Result, Tuple, error};
use crate::layout::{Operand, PerAxis, Ranges, Region};
use crate::recent::Recent;

thread_local!(static ROUTES: Cell<Recent<[u64; 2], Route>> = Cell::default());

/// The boxes that a rank sends, and those that it receives, each with its peer.
type Route = [Vec<(usize, Ranges)>; 2];

/// A rank's elements without their halo, and how they are distributed.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub distribution: &'a Distribution,
    pub local: &'a Region,
}

impl Side<'_> {
    fn order(self) -> PerAxis<usize> {
        let components = self.local.shape.len() - self.distribution.shape().len();
        super::block::order_with_components(self.distribution, components)
    }

    fn regions(self, parts: &[(usize, Ranges)], travel: &[usize]) -> Vec<(usize, Region)> {
        let region = |global: &Ranges| {
            let axes = global.iter().zip(self.distribution.local_box());
            let inside: Ranges = axes.map(|(range, own)| range.start - own.start..range.end - own.start).collect();
            self.local.cut(&inside).permuted(travel)
        };
        parts.iter().map(|(peer, global)| (*peer, region(global))).collect()
    }
}

/// The exchange that moves every element from its place in one distribution to its place in another.
pub(super) fn relocation(src: Side<'_>, dst: Side<'_>) -> Exchange<'static> {
    let (from, to) = (src.distribution, dst.distribution);
    let Ok(route) = Recent::get_or_make(&ROUTES, &[from.0.serial, to.0.serial], |_| {
        Ok::<_, Infallible>([to.0.partition.parts_of(from.local_box()), from.0.partition.parts_of(to.local_box())])
    });
    let (travel, other) = (src.order(), dst.order());
    Exchange {
        sends: src.regions(&route[0], &travel),
        receives: dst.regions(&route[1], &travel),
        other_order: other.iter().filter_map(|axis| travel.iter().position(|own| own == axis)).collect(),
        cold: Cold::for_job(src.local.bytes().max(dst.local.bytes())),
        fold: None,
    }
}

impl Block {
    /// Refuses an `out` that is not laid out as `wanted`, or cannot take the elements.
    pub(super) fn check_fills(&self, out: &Self, wanted: &Distribution) -> Result<()> {
        let own = &self.distribution;
        if own.comm() != wanted.comm() || own.comm() != out.comm() {
            return Err(error!(Value, "the distributions are on different communicators"));
        } else if own.shape() != wanted.shape() {
            let (from, to) = (Tuple(own.shape()), Tuple(wanted.shape()));
            return Err(error!(Value, "cannot redistribute an array of shape {from} to shape {to}"));
        } else if self.device() != out.device() {
            let [from, to] =
                [self, out].map(|block| block.device().map_or_else(|| "the host".to_owned(), Device::to_string));
            return Err(error!(Value, "the array is on {from}, but out is on {to}"));
        } else if out.distribution != *wanted {
            return Err(error!(Value, "the result has {wanted}, but out has {}", out.distribution));
        }
        let shape: PerAxis<usize> = self.components().iter().copied().chain(out.distribution.padded_shape()).collect();
        out.padded.check_takes(self.item(), &shape)
    }

    /// Collective. Copies the elements into `out`, which is laid out as `to`, and leaves its halo alone.
    ///
    /// # Safety
    /// As the [type](Block) says. The two may overlap.
    pub unsafe fn redistribute(&self, to: &Distribution, out: &Self) -> Result<()> {
        const NAME: &str = "redistribute";
        self.check_fills(out, to).map_err(|refusal| self.comm().refuse(NAME, refusal))?;
        // SAFETY: the caller's promise.
        unsafe { self.relocate_to(NAME, out) }
    }

    /// # Safety
    /// As for [`Self::redistribute`], and `out` has passed [`Self::check_fills`].
    pub(super) unsafe fn relocate_to(&self, name: &str, out: &Self) -> Result<()> {
        let (src, dst) = (self.local(), out.local());
        let arguments = format!("{} to {}", self.describe(), out.distribution);
        let intent =
            Ok(Intent { arguments, src: Some(&src), src_device: self.device(), dst: Some(&dst), ..Intent::default() });
        // SAFETY: the caller's promise, and the call separates the sources from the destinations.
        unsafe {
            let mut call = self.comm().begin_with(name, intent)?;
            let src = Side { distribution: &self.distribution, local: &call.src.take().unwrap_or(src) };
            let exchange = relocation(src, Side { distribution: &out.distribution, local: &dst });
            call.exchange_between(name, [self.device(); 2], exchange)
        }
    }

    /// Collective. Fills the block from the root's global array.
    ///
    /// # Safety
    /// As the [type](Block) says. The two may overlap.
    pub unsafe fn scatter(&self, global: Option<&Operand>, root: usize) -> Result<()> {
        let (local, is_root) = (self.local(), self.comm().rank() == root);
        let intent = self.comm().check_root(root).and_then(|()| {
            match global {
                None if is_root => return Err(error!(Value, "the root needs the global array, but has none")),
                Some(global) if global.item != *self.item() || *global.shape() != *self.global_shape() => {
                    let (given, item, wanted) = (Tuple(global.shape()), self.item(), self.global_shape());
                    return Err(error!(
                        Value,
                        "the global array needs shape {} of {item}, but has shape {given} of {}",
                        Tuple(&wanted),
                        global.item
                    ));
                }
                _ => self.check_writable()?,
            }
            let src = global.filter(|_| is_root).map(|global| &global.region);
            Ok(Intent {
                arguments: format!("{}, root {root}", self.describe()),
                src,
                dst: Some(&local),
                ..Intent::default()
            })
        });
        // SAFETY: the caller's promise, and the call separates the sources from the destinations.
        unsafe {
            let mut call = self.comm().begin_with("scatter", intent)?;
            let sends = call.src.take().map_or_else(Vec::new, |global| self.boxes_in(&global));
            call.exchange_between("scatter", [None, self.device()], self.with_global(sends, vec![(root, local)]))
        }
    }

    /// Collective. Fills the global array of the root, or of every rank if there is no root.
    ///
    /// # Safety
    /// As the [type](Block) says. The two may overlap.
    pub unsafe fn gather(&self, global: Option<&Operand>, root: Option<usize>) -> Result<()> {
        let (local, takes) = (self.local(), root.is_none_or(|root| root == self.comm().rank()));
        let global = global.filter(|_| takes);
        let intent = self.comm().check_root(root.unwrap_or(0)).and_then(|()| {
            match global {
                None if takes => return Err(error!(Value, "this rank needs a destination, but has none")),
                _ => global.map_or(Ok(()), |global| global.check_takes(self.item(), &self.global_shape()))?,
            }
            let arguments = root.map_or_else(|| self.describe(), |root| format!("{}, root {root}", self.describe()));
            Ok(Intent {
                arguments,
                src: Some(&local),
                src_device: self.device(),
                dst: global.map(|global| &global.region),
                ..Intent::default()
            })
        });
        // SAFETY: the caller's promise, and the call separates the sources from the destinations.
        unsafe {
            let mut call = self.comm().begin_with("gather", intent)?;
            let local = call.src.take().unwrap_or(local);
            let sends = root.map_or(0..call.size, |root| root..root + 1).map(|peer| (peer, local.clone())).collect();
            let receives = global.map_or_else(Vec::new, |global| self.boxes_in(&global.region));
            call.exchange_between("gather", [self.device(), None], self.with_global(sends, receives))
        }
    }

    /// Each rank's part of a global array.
    fn boxes_in(&self, global: &Region) -> Vec<(usize, Region)> {
        (0..self.comm().size()).map(|rank| (rank, global.cut(&self.distribution.0.partition.box_of(rank)))).collect()
    }

    /// An exchange between the blocks and a global array, which is most likely in C order.
    fn with_global(&self, sends: Vec<(usize, Region)>, receives: Vec<(usize, Region)>) -> Exchange<'static> {
        let cold = Cold::for_job(receives.iter().map(|(_, region)| region.bytes()).sum());
        Exchange { sends, receives, other_order: self.order(), cold, fold: None }
    }
}
