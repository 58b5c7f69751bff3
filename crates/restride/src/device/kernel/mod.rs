//! The copy kernel for devices: its source, and its arguments for a given nest.
//!
//! The kernel is written once, in `copy.h`, in words that a short header defines for each language.

mod arguments;
#[cfg(test)]
mod tests;
mod tiling;

pub(super) use arguments::Launch;

/// The threads in a block.
pub(super) const THREADS: usize = 256;

/// Eight blocks of this size fit in a multiprocessor's local memory.
const MAX_TILE_BYTES: usize = 16 << 10;

/// What a kernel is compiled for. `copy.h` explains the fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Variant {
    load: usize,
    store: usize,
    unit: usize,
    staged: bool,
    even: bool,
    long_offsets: bool,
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

    /// The source of a CUDA kernel named `copy_tiles`.
    pub fn cuda_source(self) -> String {
        self.source(include_str!("cuda.h"))
    }

    fn source(self, language: &str) -> String {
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
        ];
        let constants: String = constants.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
        let offset = if self.long_offsets { "i64" } else { "int" };
        format!("{language}\n{constants}typedef {offset} offset;\n\n{}", include_str!("copy.h"))
    }
}
