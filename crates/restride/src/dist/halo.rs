//! Fills halos and folds them, an axis at a time.
//!
//! The slabs of each axis include the halos of the axes before it, so corners travel with the faces: a rank talks to two
//! neighbours for each axis, not to all that touch it.

use std::ops::Range;

use super::block::Block;
use super::grid::Cut;
use crate::comm::{Call, Exchange, Intent};
use crate::copy::clear_region;
use crate::error::Result;
use crate::isa::AnyIsa;
use crate::layout::Region;
use crate::reduce::{Fold, Op};

/// The ranks along one axis.
struct Ring {
    cut: Cut,
    width: usize,
    is_periodic: bool,
}

/// A part of a halo.
struct Piece {
    /// Its indices in the padded block.
    halo: Range<usize>,
    /// The place on the ring that holds those elements, and their indices in its padded block. None beyond an edge.
    home: Option<(usize, Range<usize>)>,
}

impl Ring {
    /// The halo of the rank at `place`, whose block is not empty.
    fn pieces(&self, place: usize) -> Vec<Piece> {
        let (own, extent) = (self.cut.part(place), self.cut.extent as i128);
        let mut pieces = Vec::new();
        for side in self.sides(place) {
            let mut at = side.start;
            while at < side.end {
                let global = (own.start + at) as i128 - self.width as i128;
                let (len, home) = if self.is_periodic || (0..extent).contains(&global) {
                    let index = global.rem_euclid(extent) as usize;
                    let owner = self.cut.owner(index);
                    let part = self.cut.part(owner);
                    let (first, len) = (index - part.start + self.width, (part.end - index).min(side.end - at));
                    (len, Some((owner, first..first + len)))
                } else {
                    (if global < 0 { -global as usize } else { side.end - at }, None)
                };
                pieces.push(Piece { halo: at..at + len, home });
                at += len;
            }
        }
        pieces
    }

    /// The indices of the halo in the padded block.
    fn sides(&self, place: usize) -> [Range<usize>; 2] {
        let end = self.width + self.cut.part(place).len();
        [0..self.width, end..end + self.width]
    }
}

/// What one axis adds to a rank's halo.
struct Faces {
    /// The parts of the block that are in the halos of ranks.
    homes: Vec<(usize, Region)>,
    /// The parts of the halo that are in the blocks of ranks.
    halos: Vec<(usize, Region)>,
    /// The rest of the halo.
    beyond: Vec<Region>,
    /// All of it.
    sides: [Region; 2],
}

impl Block {
    /// Collective. Copies each element into the halos that hold it. Beyond an edge that is not periodic they get zeros.
    ///
    /// # Safety
    /// As the [type](Block) says, and all zeros is an element.
    pub unsafe fn fill_halo(&self) -> Result<()> {
        let mut call = self.begin_on_halo("fill_halo", Ok(()))?;
        for Faces { homes, halos, beyond, .. } in self.faces() {
            // SAFETY: the caller's promise. Along this axis, ranks read only their blocks and write only their halos.
            unsafe {
                match self.device() {
                    Some(device) => {
                        let cleared = beyond.iter().try_for_each(|region| device.clear_region(region));
                        call.confirm("fill_halo", cleared)?;
                    }
                    None => beyond.iter().for_each(|region| clear_region(region)),
                }
                let exchange = Exchange { sends: homes, receives: halos, ..Exchange::default() };
                call.exchange_between("fill_halo", [self.device(); 2], exchange)?;
            }
        }
        Ok(())
    }

    /// Collective. Adds each element of a halo to the one that it stands for, and then clears the halos.
    ///
    /// # Safety
    /// As the [type](Block) says.
    pub unsafe fn fold_halo(&self) -> Result<()> {
        let sum = self.item().numeric().and_then(|encoding| Fold::new(AnyIsa::best(), Op::Sum, encoding, encoding));
        let mut call = self.begin_on_halo("fold_halo", sum.as_ref().map(drop).map_err(Clone::clone))?;
        for Faces { homes, halos, sides, .. } in self.faces().rev() {
            let fold = sum.as_ref().ok();
            // SAFETY: the caller's promise. Along this axis, ranks read only their halos and write only their blocks.
            unsafe {
                call.exchange(Exchange { sends: halos, receives: homes, fold, ..Exchange::default() })?;
                sides.iter().for_each(|region| clear_region(region));
            }
        }
        Ok(())
    }

    fn begin_on_halo(&self, name: &str, checked: Result<()>) -> Result<Call<'_>> {
        let intent = checked.and_then(|()| self.check_writable()).map(|()| {
            let arguments = format!("{}, {}", self.describe(), self.distribution.describe_halo());
            Intent { arguments, dst: Some(&self.padded.region), ..Intent::default() }
        });
        // SAFETY: there is no source.
        unsafe { self.comm().begin_with(name, intent) }
    }

    fn faces(&self) -> impl DoubleEndedIterator<Item = Faces> {
        let grid = self.distribution.grid().unwrap_or_default();
        (0..grid.len()).filter(|&axis| self.distribution.halo()[axis] > 0).map(|axis| self.faces_of(grid, axis))
    }

    fn faces_of(&self, grid: &[usize], axis: usize) -> Faces {
        let (d, leading, order) = (&self.distribution, self.components().len(), self.order());
        let cut = Cut { extent: d.shape()[axis], parts: grid[axis] };
        let ring = Ring { cut, width: d.halo()[axis], is_periodic: d.periodic()[axis] };
        let (rank, step) = (self.comm().rank(), grid[axis + 1..].iter().product::<usize>());
        let place = rank / step % cut.parts;
        let rank_at = |other: usize| rank - place * step + other * step;
        let slab = (axis + 1..grid.len()).fold(self.padded.region.clone(), |slab, later| {
            slab.narrowed(leading + later, d.halo()[later]..d.halo()[later] + d.local_box()[later].len())
        });
        let region = |range: Range<usize>| slab.clone().narrowed(leading + axis, range).permuted(&order);

        let sides = ring.sides(place).map(region);
        let mut faces = Faces { homes: Vec::new(), halos: Vec::new(), beyond: Vec::new(), sides };
        // Being empty along another axis is shared by the whole ring.
        if d.local_box().iter().any(Range::is_empty) {
            return faces;
        }
        let mut neighbours = Vec::new();
        for Piece { halo, home } in ring.pieces(place) {
            match home {
                Some((owner, _)) => faces.halos.push((rank_at(owner), region(halo))),
                None => faces.beyond.push(region(halo)),
            }
            neighbours.extend(home.map(|(owner, _)| owner));
        }
        // A rank is in the reach of just those that are in its own.
        neighbours.sort_unstable();
        neighbours.dedup();
        for other in neighbours {
            let homes = ring.pieces(other).into_iter().filter_map(|piece| piece.home.filter(|home| home.0 == place));
            faces.homes.extend(homes.map(|(_, range)| (rank_at(other), region(range))));
        }
        faces
    }
}
