//! Passes along several axes, one after another. Two whose plane fits in the cache are done in one trip to memory.

use std::cell::Cell;

use super::pass::Pass;
use crate::copy::{Cold, clear_region, copy_region};
use crate::error::Result;
use crate::isa::LINE;
use crate::layout::{PerAxis, Ranges, Region, check_size};
use crate::memory::Scratch;
use crate::nest::{Loop, Nest};
use crate::threads::{Shares, interrupt, threads_for, try_on_threads};

/// The planes that are worth their own calls, and that stay in a core's share of the cache.
const PLANE_BYTES: std::ops::RangeInclusive<usize> = 8 << 10..=9 << 19;
/// A transform does about this many times the work of a copy.
pub(super) const WORK_PER_BYTE: usize = 4;

thread_local!(static PLANE: Cell<Scratch> = Cell::default());

/// A shape, and the bytes in an element.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Form {
    pub shape: PerAxis<usize>,
    pub item_size: usize,
}

impl Form {
    pub fn of(region: &Region) -> Self {
        Self { shape: region.shape.clone(), item_size: region.item_size }
    }

    pub fn bytes(&self) -> Result<usize> {
        check_size(&self.shape, self.item_size).map(|()| self.shape.iter().product::<usize>() * self.item_size)
    }

    pub fn fits_in(&self, room: &Self) -> bool {
        self.item_size == room.item_size && self.shape.iter().zip(&room.shape).all(|(own, room)| own <= room)
    }

    /// The least that both fit in, if their elements are alike, and otherwise this one.
    #[must_use]
    pub fn holding(mut self, other: &Self) -> Self {
        if self.item_size == other.item_size {
            self.shape.iter_mut().zip(&other.shape).for_each(|(own, &other)| *own = other.max(*own));
        }
        self
    }

    /// The part of `room` from index zero that has this shape.
    pub fn corner_of(&self, room: &Region) -> Region {
        room.cut(&self.shape.iter().map(|&extent| 0..extent).collect::<Ranges>())
    }
}

pub(crate) struct Chain(pub(super) Vec<Pass>);

impl Chain {
    /// What the array is after each pass.
    fn forms(&self, src: &Form) -> impl Iterator<Item = Form> {
        self.0.iter().scan(src.clone(), |form, pass| {
            let axis = pass.axis(form.shape.len());
            (form.shape[axis], form.item_size) = (pass.extent(), pass.item_size(form.item_size));
            Some(form.clone())
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn result(&self, src: &Form) -> Form {
        self.forms(src).last().unwrap_or_else(|| src.clone())
    }

    /// What must hold the array between passes, if there are several.
    pub fn work(&self, src: &Form) -> Option<Form> {
        self.forms(src).take(self.0.len().saturating_sub(1)).reduce(|room, form| room.holding(&form))
    }

    /// # Safety
    /// `src` is readable. `dst` has the [result](Self::result)'s form, the [work](Self::work) fits in `work`, and both are
    /// writable. Any two of the three are either apart, or have one origin, element size and strides.
    pub unsafe fn run(&self, src: &Region, work: &Region, dst: &Region) -> Result<()> {
        let forms: Vec<Form> = self.forms(&Form::of(src)).collect();
        // SAFETY: the caller's promise.
        unsafe {
            if dst.len() == 0 || (self.is_empty() && src == dst) {
                return Ok(());
            } else if src.len() == 0 {
                clear_region(dst);
                return Ok(());
            } else if self.is_empty() {
                copy_region(src, dst, Cold::default());
            }
            let after =
                |index: usize| if index + 1 == forms.len() { dst.clone() } else { forms[index].corner_of(work) };
            let (mut from, mut index) = (src.clone(), 0);
            while let Some(pass) = self.0.get(index) {
                interrupt::check()?;
                let (bytes, lines) =
                    (from.bytes().max(dst.bytes()), from.len() / from.shape[pass.axis(from.shape.len())]);
                let (cold, threads) = (Cold::for_job(bytes), threads_for(bytes.saturating_mul(WORK_PER_BYTE)));
                let second = self.0.get(index + 1).filter(|_| cold.src);
                match second.and_then(|second| Planes::new([pass, second], &from, &forms[index], after(index + 1))) {
                    Some(planes) => {
                        planes.run(threads)?;
                        index += 1;
                    }
                    None => pass.run(&from, &after(index), lines, cold, threads)?,
                }
                (from, index) = (after(index), index + 1);
            }
        }
        Ok(())
    }
}

/// Two passes, plane by plane.
struct Planes<'a> {
    passes: [&'a Pass; 2],
    /// The first plane of the destination and of the source. Their other axes have an extent of 1.
    first: [Region; 2],
    nest: Nest<2>,
    /// A plane between the passes, without an address, and its bytes.
    between: (Region, usize),
    lines: [usize; 2],
}

impl<'a> Planes<'a> {
    /// `None` unless the plane has the fastest axis of both sides, and a size that suits.
    fn new(passes: [&'a Pass; 2], src: &Region, between: &Form, dst: Region) -> Option<Self> {
        let ndim = src.shape.len();
        let axes = passes.map(|pass| pass.axis(ndim));
        let fastest = |region: &Region| region.memory_order().into_iter().rfind(|&axis| region.shape[axis] > 1);
        let along = fastest(&dst)
            .filter(|axis| axes.contains(axis) && fastest(src).is_some_and(|axis| axes.contains(&axis)))?;
        let across = axes[0] + axes[1] - along;
        // An odd number of lines from row to row spreads a column over the cache.
        let pitch = ((between.shape[along] * between.item_size).div_ceil(LINE) | 1) * LINE;
        let bytes = pitch.checked_mul(between.shape[across]).filter(|bytes| PLANE_BYTES.contains(bytes))?;

        let others = (0..ndim).filter(|axis| !axes.contains(axis));
        let nest = Nest::reduced(
            others.clone().map(|at| Loop { extent: dst.shape[at], strides: [dst.strides[at], src.strides[at]] }),
        );
        let plane_of = |region: Region| others.clone().fold(region, |region, axis| region.narrowed(axis, 0..1));
        let mut strides = PerAxis::from_elem(0, ndim);
        (strides[along], strides[across]) = (between.item_size as isize, pitch as isize);
        let Form { shape, item_size } = between.clone();
        let lines = [src.len() / src.shape[axes[0]], dst.len() / dst.shape[axes[1]]];
        let between = (plane_of(Region { origin: std::ptr::null_mut(), item_size, shape, strides }), bytes);
        (nest.len() > 3).then(|| Self { passes, first: [dst, src.clone()].map(plane_of), nest, between, lines })
    }

    /// # Safety
    /// As for [`Chain::run`].
    unsafe fn run(&self, threads: usize) -> Result<()> {
        let (shares, cold) = (Shares::new(self.nest.len(), threads), Cold { src: true, dst: true });
        try_on_threads(threads, &|| {
            Scratch::lend(&PLANE, self.between.1, |scratch| {
                let between = Region { origin: scratch.start(), ..self.between.0.clone() };
                shares.take_all().flatten().try_for_each(|plane| {
                    interrupt::check()?;
                    let offsets = self.nest.at(plane);
                    let [dst, src] = [0, 1].map(|side| Region {
                        origin: self.first[side].origin.wrapping_offset(offsets[side]),
                        ..self.first[side].clone()
                    });
                    // SAFETY: the caller's promise. A plane is read whole before it is written, by the same thread.
                    unsafe {
                        self.passes[0].run(&src, &between, self.lines[0], cold.to_buffer(), 1)?;
                        self.passes[1].run(&between, &dst, self.lines[1], cold.out_of_buffer(), 1)
                    }
                })
            })
        })
    }
}
