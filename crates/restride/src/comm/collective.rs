//! The collectives on operands of any type: what each takes and gives, and the regions that it exchanges.

use super::Comm;
use super::call::Intent;
use super::exchange::Exchange;
use super::folds::{Folding, Takers};
use super::link::Link;
use crate::copy::{Cold, copy_region};
use crate::dtype::Encoding;
use crate::error::{Result, Tuple, error};
use crate::layout::{Operand, PerAxis, Region};
use crate::reduce::Op;

/// A collective, with its arguments other than arrays. A lone number is the root.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub enum Collective {
    AllReduce(Op),
    Reduce(Op, usize),
    ReduceScatter(Op),
    Broadcast(usize),
    Scatter(usize),
    Gather(usize),
    AllGather,
    AllToAll,
}

use Collective::{AllGather, AllReduce, AllToAll, Broadcast, Gather, Reduce, ReduceScatter, Scatter};

impl Collective {
    pub(super) fn name(self) -> &'static str {
        match self {
            AllReduce(_) => "all_reduce",
            Reduce(..) => "reduce",
            ReduceScatter(_) => "reduce_scatter",
            Broadcast(_) => "broadcast",
            Scatter(_) => "scatter",
            Gather(_) => "gather",
            AllGather => "all_gather",
            AllToAll => "all_to_all",
        }
    }

    fn fold(self) -> Option<(Op, Takers)> {
        match self {
            AllReduce(op) => Some((op, Takers::All)),
            Reduce(op, root) => Some((op, Takers::Root(root))),
            ReduceScatter(op) => Some((op, Takers::Each)),
            _ => None,
        }
    }

    /// For the source and the destination: the one rank that has it, if not all do.
    fn roots(self) -> [Option<usize>; 2] {
        match self {
            Broadcast(root) | Scatter(root) => [Some(root), None],
            Reduce(_, root) | Gather(root) => [None, Some(root)],
            _ => [None; 2],
        }
    }

    /// For the source and the destination: whether its first axis has an entry for each rank.
    fn stacks(self) -> [bool; 2] {
        [matches!(self, ReduceScatter(_) | Scatter(_) | AllToAll), matches!(self, Gather(_) | AllGather | AllToAll)]
    }

    /// Runs it on a source and a destination. One that only the root uses is ignored elsewhere.
    ///
    /// # Safety
    /// Until it returns, the source is readable and the destination writable, and only this call writes to either. They
    /// may overlap. So may those of different ranks, if the team was told so.
    pub unsafe fn run(self, comm: &Comm, operands: [Option<&Operand>; 2]) -> Result<()> {
        let operands =
            [0, 1].map(|side| operands[side].filter(|_| self.roots()[side].is_none_or(|root| root == comm.rank())));
        let [src, dst] = operands.map(|operand| operand.map(|operand| &operand.region));
        let mut folding = None;
        let intent = self.check(comm, operands).and_then(|(given, each)| {
            let shape = if self.stacks()[0] { stacked(comm.size(), &each) } else { each.clone() };
            let mut arguments = format!("{}, shape {}", given.item, Tuple(&shape));
            if let Some((op, takers)) = self.fold() {
                folding = Some(comm.folding(op, given.item.numeric()?, &each, takers)?);
                arguments += &format!(", op {op}");
            }
            arguments.extend(self.roots().into_iter().flatten().map(|root| format!(", root {root}")));
            let is_in_place = src == dst && self.stacks() == [false; 2];
            let tray_bytes = folding.as_ref().map_or(0, |folding| folding.tray_bytes);
            Ok(Intent {
                arguments,
                overwrites_src: false,
                src: src.filter(|_| !is_in_place),
                dst,
                tray_bytes,
                src_device: None,
            })
        });
        // SAFETY: the caller's promise.
        let mut call = unsafe { comm.begin_with(self.name(), intent) }?;
        let src = call.src.take().or(src.cloned());
        // SAFETY: the caller's promise, and the call has separated the sources from the destinations.
        unsafe {
            match (folding, &src, dst, self) {
                (Some(folding), Some(src), ..) => folding.run(&mut call, src, dst),
                (_, _, Some(dst), Broadcast(root)) => broadcast(&mut call, src.as_ref(), dst, root),
                _ => call.exchange(self.exchange(comm.size(), src.as_ref(), dst)),
            }
        }
    }

    /// Gives an operand that has the type, and the shape of one rank's entry.
    fn check<'a>(self, comm: &Comm, operands: [Option<&'a Operand>; 2]) -> Result<(&'a Operand, PerAxis<usize>)> {
        let (size, [src, dst], stacks) = (comm.size(), operands, self.stacks());
        self.roots().into_iter().flatten().try_for_each(|root| comm.check_root(root))?;
        for ((operand, root), name) in operands.into_iter().zip(self.roots()).zip(["a source", "a destination"]) {
            if operand.is_none() && root.is_none_or(|root| root == comm.rank()) {
                return Err(error!(Value, "this rank needs {name}, but has none"));
            }
        }
        let given = src.or(dst).ok_or_else(|| error!(Value, "this rank has no array"))?;
        let each = match given.shape() {
            shape if !stacks[usize::from(src.is_none())] => shape,
            [first, each @ ..] if *first == size => each,
            shape => {
                let shape = Tuple(shape);
                return Err(error!(
                    Value,
                    "the first axis needs an entry for each of {size} ranks, but the shape is {shape}"
                ));
            }
        };
        if let Some(dst) = dst {
            dst.check_takes(&given.item, &if stacks[1] { stacked(size, each) } else { each.into() })?;
        }
        Ok((given, each.into()))
    }

    /// Every source goes to every destination, whole or an entry of it.
    fn exchange(self, size: usize, src: Option<&Region>, dst: Option<&Region>) -> Exchange<'static> {
        let list = |region: Option<&Region>, side: usize| {
            let Some(region) = region else { return Vec::new() };
            let peers = self.roots()[1 - side].map_or(0..size, |root| root..root + 1);
            peers.map(|peer| (peer, if self.stacks()[side] { region.entry(peer) } else { region.clone() })).collect()
        };
        let cold = Cold::for_job(dst.or(src).map_or(0, Region::bytes));
        Exchange { sends: list(src, 0), receives: list(dst, 1), cold, ..Exchange::default() }
    }
}

fn stacked(size: usize, each: &[usize]) -> PerAxis<usize> {
    std::iter::once(size).chain(each.iter().copied()).collect()
}

/// Down a tree, so that the root sends only log(ranks) times.
///
/// # Safety
/// As for [`Link::exchange`], but the root's source may be its destination.
unsafe fn broadcast(link: &mut Link, src: Option<&Region>, dst: &Region, root: usize) -> Result<()> {
    for (peer, sends) in link.tree(root) {
        let mut exchange = Exchange { cold: Cold::for_job(dst.bytes()), ..Exchange::default() };
        let list = if sends { &mut exchange.sends } else { &mut exchange.receives };
        list.push((peer, src.unwrap_or(dst).clone()));
        // SAFETY: the caller's promise. A rank passes its destination on only once it is written.
        unsafe { link.exchange(exchange) }?;
    }
    if let Some(src) = src.filter(|&src| src != dst) {
        // SAFETY: the caller's promise.
        unsafe { copy_region(src, dst, Cold::default()) };
    }
    Ok(())
}

impl Comm {
    pub(crate) fn folding(&self, op: Op, encoding: Encoding, shape: &[usize], takers: Takers) -> Result<Folding> {
        Folding::new(op, encoding, shape, takers, self.size(), self.0.chunk_bytes)
    }
}
