//! A planned copy between any two geometries, with any conversion.

use std::fmt::{self, Display};
use std::ops::Range;

use super::convert::{Factor, Recipe};
use super::parts::{MAX_RELAYS, Part, parts, too_many_parts};
use super::planned::Planned;
use super::problem::{DST, SRC, check_shapes};
use super::relay::Relay;
use super::tile::regroup;
use super::tuning::Tuning;
use crate::error::Result;
use crate::layout::{Buffers, Geometry, PerAxis};
use crate::nest::{Loop, Nest};
use crate::threads::threads_for;

/// Plans for more than the largest few parts would take more memory than they are worth.
const PLANNED_PARTS: usize = 64;

/// Everything that a plan depends on.
#[derive(Clone, PartialEq)]
pub(super) struct Problem {
    pub sides: [Geometry; 2],
    pub elements: Elements,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Elements {
    /// They have this many bytes, and stay as they are.
    Moved(usize),
    Converted(Recipe),
}

impl Elements {
    /// The bytes in one element, on each side.
    pub fn sizes(self) -> [usize; 2] {
        match self {
            Self::Moved(size) => [size; 2],
            Self::Converted(recipe) => [recipe.to.dtype.size(), recipe.from.dtype.size()],
        }
    }
}

/// It holds offsets and no pointers.
pub(super) struct Transfer {
    /// The largest comes first.
    jobs: Vec<Job>,
}

enum Job {
    /// Within one buffer on each side.
    Move(Box<Planned>),
    Relay(Box<Relay>),
    /// A nest over bytes of the destination.
    Clear(Nest<1>),
}

impl Transfer {
    pub fn new(problem: &Problem) -> Result<Self> {
        Self::tuned(problem, None, &|tuning| tuning)
    }

    /// Plans the copy of the indices in `ranges`, or of all. Tests `retune` the relays.
    pub fn tuned(
        problem: &Problem,
        ranges: Option<&[Range<usize>]>,
        retune: &dyn Fn(Tuning) -> Tuning,
    ) -> Result<Self> {
        let (sides, sizes) = (problem.sides.each_ref(), problem.elements.sizes());
        let largest = sizes[DST].max(sizes[SRC]);
        check_shapes(sides[SRC], sides[DST], largest)?;
        if sides[DST].is_empty() || largest == 0 {
            return Ok(Self { jobs: Vec::new() });
        }
        let whole: PerAxis<_> = sides[DST].shape().iter().map(|&extent| 0..extent).collect();
        let mut parts = parts(sides, ranges.unwrap_or(&whole), largest)?;
        parts.sort_by_cached_key(|part| std::cmp::Reverse(part.nest(1).len()));
        let needs_relay = |part: &Part| {
            let regroups =
                parts.len() <= PLANNED_PARTS && !sides[SRC].is_plain() && regroup::suits(&part.nest(largest));
            regroups || !part.joints.is_empty() || sides.iter().any(|side| side.pitch() > 0)
        };
        let converts = matches!(problem.elements, Elements::Converted(_));
        if parts.iter().filter(|part| !part.is_padding && (converts || needs_relay(part))).count() > MAX_RELAYS {
            return Err(too_many_parts(sides[DST].shape(), MAX_RELAYS));
        }
        let job = |(rank, part): (usize, &Part)| match problem.elements {
            _ if part.is_padding => Job::Clear(padding(part, sizes[DST])),
            Elements::Moved(size) if !needs_relay(part) => {
                let plan = if rank < PLANNED_PARTS { Planned::new } else { Planned::plain_loop };
                Job::Move(Box::new(plan(part.nest(size))))
            }
            elements => Job::Relay(Box::new(Relay::new(part, sides, elements, retune))),
        };
        Ok(Self { jobs: parts.iter().enumerate().map(job).collect() })
    }

    /// # Safety
    /// `buffers` hold the geometries that were planned for, padding included. The source's bytes are readable. The
    /// destination's are writable, and overlap neither each other nor the source.
    pub unsafe fn run(&self, buffers: [Buffers<'_>; 2], factor: &Factor) {
        // SAFETY: the caller's promise.
        unsafe { self.run_on(buffers, factor, &threads_for) }
    }

    /// The same, where `threads` says how many a relay of so many bytes gets.
    pub unsafe fn run_on(&self, buffers: [Buffers<'_>; 2], factor: &Factor, threads: &dyn Fn(usize) -> usize) {
        for job in &self.jobs {
            // SAFETY: the caller's promise; each part lies within the geometries.
            unsafe {
                match job {
                    Job::Move(planned) => planned.run(buffers[SRC].at(0), buffers[DST].at(0)),
                    Job::Relay(relay) => relay.run(buffers, factor, threads(relay.bytes)),
                    Job::Clear(nest) => clear(nest, buffers[DST]),
                }
            }
        }
    }
}

fn padding(part: &Part, item_size: usize) -> Nest<1> {
    let joints = part.joints.iter().flat_map(|joint| joint.maps[DST].digits(joint.written));
    let digits = part.loops.iter().map(|each| (each.extent, each.strides[DST])).chain(joints).chain([(item_size, 1)]);
    let mut nest = Nest::reduced(digits.map(|(extent, stride)| Loop { extent, strides: [stride] }));
    nest.start[0] += part.start[DST];
    nest
}

/// # Safety
/// The nest's bytes are writable.
unsafe fn clear(nest: &Nest<1>, dst: Buffers<'_>) {
    let (run, starts) = nest.split_run([1]);
    for [start] in starts.offsets() {
        // SAFETY: the caller's promise. Zeros are a value of every element type.
        unsafe { dst.at(start).write_bytes(0, run) }
    }
}

impl Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.jobs.first() {
            None => f.write_str("nothing to copy"),
            Some(Job::Move(planned)) => write!(f, "{planned}"),
            Some(Job::Relay(relay)) => write!(f, "{relay}"),
            Some(Job::Clear(_)) => f.write_str("clearing the padding"),
        }?;
        match self.jobs.len() {
            ..2 => Ok(()),
            count => write!(f, "; the largest of {count} parts"),
        }
    }
}
