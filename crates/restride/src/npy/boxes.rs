//! Goes through one box of the array in a file, so that many ranks can share one.

use std::ops::Range;

use positioned_io::ReadAt;

use super::{ArrayFile, io_error};
use crate::convert::Conversion;
use crate::copy::problem::copy_nest;
use crate::copy::{convert_places, copy_region};
use crate::dtype::{ByteOrder, DType, Encoding};
use crate::error::{Result, error};
use crate::layout::{Place, Tiles};
use crate::machine::OutOfCache;
use crate::memory::zeroed;
use crate::region::ElementType;
use crate::region::LocalArray;
use crate::region::RawRegion;

/// A box goes through a buffer of this size, in tiles that keep runs of the array in memory too.
const BUFFER_BYTES: usize = 4 << 20;
const RUN_BYTES: usize = 256;

/// A tile of a box, in a buffer.
pub(super) struct Tile<'a> {
    bytes: &'a mut [u8],
    pub in_memory: RawRegion,
    /// Its addresses are offsets in the file.
    in_file: RawRegion,
}

impl Tile<'_> {
    pub fn in_buffer(&mut self) -> RawRegion {
        RawRegion::dense(self.bytes.as_mut_ptr(), self.in_file.item_size, &self.in_file.shape)
    }

    /// Each range of the file, with its place in the buffer.
    pub fn each_run(&mut self, mut visit: impl FnMut(u64, &mut [u8]) -> Result<()>) -> Result<()> {
        let [buffer, file] = [self.in_buffer(), self.in_file.clone()].map(|region| region.place().geometry);
        let (len, runs) = copy_nest(&buffer, &file, self.in_file.item_size)?.split_run([1, 1]);
        runs.offsets().try_for_each(|[in_file, in_buffer]| {
            visit(
                self.in_file.origin.addr().wrapping_add_signed(in_file) as u64,
                &mut self.bytes[in_buffer as usize..][..len],
            )
        })
    }
}

/// Goes through a box in the file's order.
pub(super) fn each_tile(
    in_file: &RawRegion,
    in_memory: &RawRegion,
    mut visit: impl FnMut(Tile<'_>) -> Result<()>,
) -> Result<()> {
    let (order, size) = (in_file.memory_order(), in_file.item_size);
    let (in_file, in_memory) = (in_file.permuted(&order), in_memory.permuted(&order));
    if in_file.bytes() == 0 {
        return Ok(());
    }
    let tiles = Tiles::across(&in_file.shape, BUFFER_BYTES / size, &in_memory.memory_order(), RUN_BYTES / size);
    let mut buffer = zeroed(tiles.largest() * size)?;
    tiles.all().try_for_each(|tile| {
        let (in_file, in_memory) = (in_file.cut(&tile), in_memory.cut(&tile));
        visit(Tile { bytes: &mut buffer[..in_file.bytes()], in_memory, in_file })
    })
}

impl ArrayFile {
    /// Refuses a type other than the file's, in either byte order. A type that is not a number is known by its size.
    pub(crate) fn check_holds(&self, element_type: &ElementType) -> Result<()> {
        let (stored, wanted) = (self.descr.encoding(), element_type.encoding);
        let is_same = match [stored, wanted].map(|encoding| encoding.map(|encoding| encoding.dtype)) {
            [None, None | Some(DType::BF16)] => self.item_size() == element_type.size,
            [stored, wanted] => stored == wanted,
        };
        if !is_same {
            return Err(error!(
                Type,
                "{} holds elements of {}, not {element_type}",
                self.path.display(),
                self.describe_dtype()
            ));
        }
        Ok(())
    }

    /// Reads a box of the last axes into `dst`. `are_values` checks the bytes of elements that are not numbers.
    ///
    /// `dst` has the box's shape, and a type that passes [`Self::check_holds`] unless both are numbers.
    pub(crate) fn read_box(
        &self,
        ranges: &[Range<usize>],
        dst: &mut LocalArray<'_>,
        are_values: fn(&[u8]) -> bool,
    ) -> Result<()> {
        let geometry = self.layout.in_bytes(self.item_size())?;
        let origin = std::ptr::without_provenance_mut(self.start as usize + geometry.origin());
        let whole = Place::new(origin, self.item_size(), geometry);
        dst.check_on_host("load")?;
        let (element_type, dst) = (dst.element_type().clone(), dst.region_mut()?);
        each_tile(&RawRegion::of(&whole)?.cut(ranges), &dst, |mut tile| {
            tile.each_run(|at, run| {
                self.file.read_exact_at(at, run).map_err(|cause| io_error("read", &self.path, cause))
            })?;
            // SAFETY: the tile is a part of `dst`, which is borrowed. The buffer holds the tile, and only valid values are written.
            unsafe {
                match element_type.encoding {
                    Some(to) => {
                        let from = self.descr.encoding().unwrap_or(Encoding::new(to.dtype, ByteOrder::NATIVE));
                        convert_places(
                            (&tile.in_buffer().place(), from),
                            (&tile.in_memory.place(), to),
                            Conversion::new(),
                        )?;
                    }
                    None if are_values(tile.bytes) => {
                        copy_region(&tile.in_buffer(), &tile.in_memory, OutOfCache::default())
                    }
                    None => {
                        return Err(error!(
                            Format,
                            "{} holds bytes that are not {}",
                            self.path.display(),
                            element_type
                        ));
                    }
                }
            }
            Ok(())
        })
    }
}
