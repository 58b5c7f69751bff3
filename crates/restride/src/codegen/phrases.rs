//! The parts of a kernel that read the same in every target.

use super::Item;
use super::kernel::{Kernel, SIDE_NAMES};
use super::term::Term;
use super::text::mentions;
use crate::error::Tuple;
use crate::nest::{DST, SRC};

impl Kernel<'_> {
    /// What it does, for a comment.
    pub fn summary(&self, item: Item) -> String {
        let ([dst, src], shape) = (self.sides, Tuple(&self.extents));
        let what = item.dtype.map_or_else(|| format!("{}-byte elements", item.size), |dtype| dtype.to_string());
        format!(
            "Copies an array of {what} with shape {shape}\n * from the layout \"{src}\"\n * to the layout \"{dst}\"."
        )
    }

    /// The names of one side's buffers.
    pub fn pointers(&self, side: usize) -> impl Iterator<Item = String> + use<> {
        (0..self.sides[side].buffer_count()).map(move |index| format!("{}{index}", SIDE_NAMES[side]))
    }

    /// The extents that follow the pointers.
    pub fn arguments(&self) -> impl Iterator<Item = &Term> {
        self.extents.iter().filter(|extent| extent.value().is_none())
    }

    /// Declares an array of pointers for each side that has several. `types` are what they point to.
    pub fn pointer_tables(&self, types: &[String; 2]) -> impl Iterator<Item = String> {
        [SRC, DST].into_iter().filter(|&side| self.sides[side].buffer_count() > 1).map(|side| {
            let pointers: Vec<String> = self.pointers(side).collect();
            format!("{} *const {}[] = {{{}}};", types[side], SIDE_NAMES[side], pointers.join(", "))
        })
    }

    pub fn element(&self, side: usize) -> String {
        match &self.elements[side] {
            (_, offset) if self.sides[side].buffer_count() == 1 => format!("{}0[{offset}]", SIDE_NAMES[side]),
            (buffer, offset) => format!("{}[{buffer}][{offset}]", SIDE_NAMES[side]),
        }
    }

    /// The condition that the destination is not padding, if it has any.
    pub fn is_inside(&self) -> Option<String> {
        self.inside.iter().map(|(index, extent)| format!("{index} < {extent}")).reduce(|all, next| all + " && " + &next)
    }

    /// Compilers warn of an index that nothing uses.
    pub fn indices_in(&self, source: &str) -> impl Iterator<Item = &(String, Term)> {
        self.indices.iter().filter(|(name, _)| mentions(source, name))
    }
}
