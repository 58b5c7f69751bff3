//! Where the elements of a halo come from, along one axis.

use std::ops::Range;

use super::grid::AxisSplit;

/// The ranks along one axis.
pub(super) struct Ring {
    pub cut: AxisSplit,
    pub width: usize,
    pub is_periodic: bool,
}

/// A part of a halo.
pub(super) struct HaloPart {
    /// Its indices in the padded block.
    pub halo: Range<usize>,
    /// The place on the ring that holds those elements, and their indices in its padded block. None beyond an edge.
    pub origin: Option<(usize, Range<usize>)>,
}

impl Ring {
    /// The halo of the rank at `place`, whose block is not empty, from its low end to its high one.
    pub fn parts(&self, place: usize) -> Vec<HaloPart> {
        let (own, extent) = (self.cut.part(place), self.cut.extent as i128);
        let mut parts = Vec::new();
        for side in self.sides(place) {
            let mut at = side.start;
            while at < side.end {
                let global = (own.start + at) as i128 - self.width as i128;
                let (len, origin) = if self.is_periodic || (0..extent).contains(&global) {
                    let index = global.rem_euclid(extent) as usize;
                    let owner = self.cut.owner(index);
                    let part = self.cut.part(owner);
                    let (first, len) = (index - part.start + self.width, (part.end - index).min(side.end - at));
                    (len, Some((owner, first..first + len)))
                } else {
                    (if global < 0 { -global as usize } else { side.end - at }, None)
                };
                parts.push(HaloPart { halo: at..at + len, origin });
                at += len;
            }
        }
        parts
    }

    /// The indices of the halo in the padded block.
    fn sides(&self, place: usize) -> [Range<usize>; 2] {
        let end = self.width + self.cut.part(place).len();
        [0..self.width, end..end + self.width]
    }
}
