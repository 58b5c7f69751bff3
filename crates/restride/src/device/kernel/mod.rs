//! The copy kernel for devices: its source, and its arguments for a given nest.
//!
//! The kernel is written once, in `copy.h`, in words that a short header defines for each language.

mod arguments;
mod conversion;
#[cfg(test)]
mod tests;
mod tiling;

pub(super) use arguments::Launch;
pub(super) use conversion::needs_doubles;

use crate::copy::convert::Recipe;
use crate::copy::source::tiling::MAX_TILE_BYTES;
pub(super) use crate::copy::source::tiling::THREADS;

/// What a kernel is compiled for. `copy.h` explains the fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    load: usize,
    store: usize,
    unit: usize,
    staged: bool,
    even: bool,
    long_offsets: bool,
    recipe: Option<Recipe>,
}

impl Variant {
    /// The largest tile: a thread moves at most 16 values, which it keeps in registers.
    fn max_tile_bytes(self) -> usize {
        (16 * THREADS * self.load.min(self.store)).min(MAX_TILE_BYTES)
    }

    /// The bytes of local memory that are reached at once, and by which the tile is skewed.
    fn bank(self) -> usize {
        self.unit.max(4)
    }

    /// The source of a kernel named `copy_tiles`, after the header of a language.
    pub fn source(self, language: &str) -> String {
        let [from, to] = self.recipe.map_or([1; 2], |recipe| [recipe.from.dtype.size(), recipe.to.dtype.size()]);
        let [src_shift, dst_shift] = [from, to].map(|size| (from.max(to) / size).ilog2() as usize);
        let constants = [
            ("THREADS", THREADS),
            ("MAX_TILE_BYTES", self.max_tile_bytes()),
            ("MAX_TILE_AXES", arguments::MAX_TILE_AXES),
            ("MAX_GRID_AXES", arguments::MAX_GRID_AXES),
            ("LOAD", self.load),
            ("STORE", self.store),
            ("UNIT", self.unit),
            ("BANK", self.bank()),
            ("LOAD_PART", self.load.min(self.bank())),
            ("STORE_PART", self.store.min(self.bank())),
            ("STAGED", self.staged.into()),
            ("EVEN", self.even.into()),
            ("CONVERTS", self.recipe.is_some().into()),
            ("DOUBLES", self.recipe.as_ref().is_some_and(needs_doubles).into()),
            ("FROM_SIZE", from),
            ("TO_SIZE", to),
            ("SRC_SHIFT", src_shift),
            ("DST_SHIFT", dst_shift),
            ("SRC_BYTES", self.load >> src_shift),
            ("DST_BYTES", self.store >> dst_shift),
        ];
        let constants: String = constants.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
        let (offset, signed) = if self.long_offsets { ("u64", "i64") } else { ("u32", "int") };
        let conversion = self.recipe.as_ref().map_or_else(String::new, conversion::source);
        format!(
            "{language}\n{constants}typedef {offset} offset;\ntypedef {signed} signed_offset;\n\n{conversion}\n{}",
            include_str!("copy.h")
        )
    }
}
