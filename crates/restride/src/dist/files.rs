//! One ordinary `.npy` file for a whole distributed array. Each rank moves only its own box.

use std::path::Path;

use super::Distribution;
use super::block::Block;
use crate::comm::{Call, Intent};
use crate::error::{Result, Tuple, error};
use crate::layout::Operand;
use crate::npy::{Address, ArrayFile, Checkpoint, Draft, Naming};

const SAVE: &str = "save";

impl Distribution {
    /// The extents of the components in a global array of `shape`.
    pub(super) fn components_in<'a>(&self, shape: &'a [usize]) -> Result<&'a [usize]> {
        shape.strip_suffix(self.shape()).ok_or_else(|| {
            let (wanted, given) = (Tuple(self.shape()), Tuple(shape));
            error!(Value, "the distribution has shape {wanted}, after any components, but the array has {given}")
        })
    }
}

impl Block {
    fn local_operand(&self) -> Operand {
        Operand { region: self.local(), item: self.item().clone() }
    }

    /// Collective. Writes the file beside `path`, and renames it once every rank's part is on the disk.
    ///
    /// # Safety
    /// As the [type](Block) says.
    pub unsafe fn save(&self, path: &Path) -> Result<()> {
        let shape = self.global_shape();
        let file = Checkpoint::new(path, self.item(), &shape);
        let arguments = file.as_ref().map(|_| format!("{}, to {}", self.describe(), path.display()));
        let (mut call, file) = (self.comm().begin(SAVE, arguments.map_err(Clone::clone))?, file?);
        let (mut draft, mut address) = create_draft(&mut call, &file, Naming::Unnamed)?;
        if !call.all(address.is_reachable())? {
            (draft, address) = create_draft(&mut call, &file, Naming::Hidden)?;
        }
        // SAFETY: the caller's promise.
        call.confirm(SAVE, unsafe { file.write_box(&address, self.distribution.local_box(), &self.local_operand()) })?;
        call.confirm(SAVE, draft.map_or(Ok(()), |draft| file.finish(draft)))
    }

    /// Collective. Fills the block from a file, which has its type, in either byte order, and its global shape.
    ///
    /// # Safety
    /// As the [type](Block) says. Unless the elements are numbers, `are_values` refuses any bytes that are not elements.
    pub unsafe fn load(&self, path: &Path, are_values: fn(&[u8]) -> bool) -> Result<()> {
        let file = ArrayFile::open(path).and_then(|file| file.check_holds(self.item()).map(|()| file));
        // SAFETY: the caller's promise, and the type has been checked.
        unsafe { self.read(file.as_ref().map_err(Clone::clone), are_values) }
    }

    /// # Safety
    /// As for [`Self::load`]. The file holds the block's type, or both hold numbers.
    pub(super) unsafe fn read(&self, file: Result<&ArrayFile>, are_values: fn(&[u8]) -> bool) -> Result<()> {
        const NAME: &str = "load";
        let local = self.local_operand();
        let intent = file.clone().and_then(|file| {
            let path = &file.path;
            if *file.shape() != *self.global_shape() {
                let (held, wanted) = (Tuple(file.shape()), self.global_shape());
                return Err(error!(Value, "{} has shape {held}, not {}", path.display(), Tuple(&wanted)));
            }
            self.check_writable()?;
            let arguments = format!("{}, from {}", self.describe(), path.display());
            Ok(Intent { arguments, dst: Some(&local.region), ..Intent::default() })
        });
        // SAFETY: the caller's promise, and the type and the shape have been checked.
        unsafe {
            let mut call = self.comm().begin_with(NAME, intent)?;
            call.confirm(NAME, file?.read_box(self.distribution.local_box(), &local, are_values))
        }
    }
}

/// Collective. Rank 0 makes the draft, and every rank learns where it is.
fn create_draft(call: &mut Call<'_>, file: &Checkpoint<'_>, naming: Naming) -> Result<(Option<Draft>, Address)> {
    let draft = (call.rank == 0).then(|| file.create(naming));
    let draft = call.confirm(SAVE, draft.transpose())?;
    let address = call.share(0, &draft.as_ref().map(|draft| Address::of(draft).to_bytes()).unwrap_or_default())?;
    Ok((draft, Address::from_bytes(&address)))
}
