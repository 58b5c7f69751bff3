//! Distributions, and the calls on their arrays. An array is passed as its padded block.

use std::path::PathBuf;

use numpy::{PyArray1, PyArrayDescr, PyArrayMethods, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use restride::dist::{Distribution, GridOptions, PencilOrder, Pencils};
use restride::npy::ArrayFile;
use restride::unstable::{self, Block, Total, descr_of};

use super::ranks::Ranks;
use super::{NdArray, described, destination, item, source, together};
use crate::arguments::{Axes, Count, Counts};
use crate::array::read_only;
use crate::calls::detached;
use crate::device::DeviceArray;
use crate::errors::{OrRaise, warn};

/// A distribution.
#[pyclass(frozen, eq, str = "{0}", module = "restride._native")]
#[derive(PartialEq)]
pub struct Boxes(pub(super) Distribution);

impl Boxes {
    pub(super) fn to_read(&self, padded: &NdArray<'_>) -> PyResult<Block> {
        Block::new(&self.0, source(padded)?).or_raise()
    }

    pub(super) fn to_write(&self, padded: &NdArray<'_>, name: &str) -> PyResult<Block> {
        Block::new(&self.0, destination(padded, name)?).or_raise()
    }

    /// For the calls that also take a block on a device. One that is `written` has the name of its argument.
    fn anywhere(&self, padded: &Bound<'_, PyAny>, written: Option<&str>) -> PyResult<Block> {
        match (padded.cast::<DeviceArray>().map(Bound::get), written) {
            (Ok(block), Some(name)) if !block.writable => Err(read_only(name)),
            (Ok(block), _) => {
                Block::on_device(&self.0, &block.array, item(block.dtype.bind(padded.py()), |dtype| dtype.str())?)
                    .or_raise()
            }
            (Err(_), Some(name)) => self.to_write(padded.cast()?, name),
            (Err(_), None) => self.to_read(padded.cast()?),
        }
    }
}

// In every `unsafe` call the arrays are held, those to write are writable, any bytes are a value of their types, and the
// team knows that ranks may share memory.
#[pymethods]
impl Boxes {
    #[staticmethod]
    fn on_grid(
        ranks: &Bound<'_, Ranks>,
        shape: Counts,
        grid: Option<Counts>,
        order: Option<Axes>,
        halo: Counts,
        periodic: Vec<bool>,
    ) -> PyResult<Self> {
        let mut options = GridOptions::new().halo(&halo.0).periodic(&periodic);
        options = grid.into_iter().fold(options, |options, grid| options.grid(&grid.0));
        options = order.into_iter().fold(options, |options, order| options.order(&order.0));
        let comm = &ranks.get().0;
        together(ranks.py(), || Distribution::new(comm, &shape.0, options)).map(Self)
    }

    #[staticmethod]
    fn given(ranks: &Bound<'_, Ranks>, shape: Counts, own: Vec<(Count, Count)>, order: Option<Axes>) -> PyResult<Self> {
        let own: Vec<_> = own.into_iter().map(|(start, end)| start.0..end.0).collect();
        let (comm, order) =
            (&ranks.get().0, order.map_or_else(|| (0..shape.0.len() as isize).collect(), |axes| axes.0));
        together(ranks.py(), || Distribution::from_boxes(comm, &shape.0, &own, &order)).map(Self)
    }

    /// The shape, the grid, the order, the halo and whether it is periodic.
    #[allow(clippy::type_complexity)]
    fn facts(&self) -> (&[usize], Option<&[usize]>, &[usize], &[usize], &[bool]) {
        (self.0.shape(), self.0.grid(), self.0.order(), self.0.halo(), self.0.periodic())
    }

    fn box_of(&self, rank: usize) -> PyResult<Vec<(usize, usize)>> {
        Ok(self.0.box_of(rank).or_raise()?.into_iter().map(|range| (range.start, range.end)).collect())
    }

    fn owners<'py>(&self, indices: PyReadonlyArray2<'py, usize>) -> PyResult<Bound<'py, PyArray1<isize>>> {
        let (rows, all) = (indices.as_array().dim(), indices.as_slice()?);
        let owners =
            indices.py().import("numpy")?.call_method1("zeros", (rows.0, "intp"))?.cast_into::<PyArray1<isize>>()?;
        let mut borrowed = owners.readwrite();
        let mut places = borrowed.as_slice_mut()?.iter_mut().enumerate();
        let fill = |(row, place): (usize, &mut isize)| {
            if row.is_multiple_of(1 << 16) {
                unstable::check_interrupt()?;
            }
            self.0.owner(&all[row * rows.1..][..rows.1]).map(|rank| *place = rank as isize)
        };
        detached(indices.py(), size_of_val(all), || places.try_for_each(fill))?;
        Ok(owners)
    }

    fn check(&self, padded: Bound<'_, PyAny>) -> PyResult<()> {
        self.anywhere(&padded, None).map(drop)
    }

    fn redistribute(
        &self,
        padded: Bound<'_, PyAny>,
        to: &Self,
        out_boxes: &Self,
        out: Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (src, dst) = (self.anywhere(&padded, None)?, out_boxes.anywhere(&out, Some("out"))?);
        // SAFETY: see above.
        together(out.py(), || unsafe { src.redistribute(&to.0, &dst) })
    }

    fn scatter(&self, padded: Bound<'_, PyAny>, whole: Option<NdArray<'_>>, root: Count) -> PyResult<()> {
        let (dst, src) = (self.anywhere(&padded, Some("out"))?, whole.as_ref().map(source).transpose()?);
        // SAFETY: see above.
        together(padded.py(), || unsafe { dst.scatter(src.as_ref(), root.0) })
    }

    fn gather(&self, padded: Bound<'_, PyAny>, whole: Option<NdArray<'_>>, root: Option<Count>) -> PyResult<()> {
        let (src, dst) =
            (self.anywhere(&padded, None)?, whole.as_ref().map(|out| destination(out, "out")).transpose()?);
        // SAFETY: see above.
        together(padded.py(), || unsafe { src.gather(dst.as_ref(), root.map(|root| root.0)) })
    }

    fn fill_halo(&self, padded: Bound<'_, PyAny>) -> PyResult<()> {
        let block = self.anywhere(&padded, Some("the array"))?;
        // SAFETY: see above.
        together(padded.py(), || unsafe { block.fill_halo() })
    }

    fn fold_halo(&self, padded: NdArray<'_>) -> PyResult<()> {
        let block = self.to_write(&padded, "the array")?;
        // SAFETY: see above.
        together(padded.py(), || unsafe { block.fold_halo() })
    }

    fn total(&self, padded: NdArray<'_>, name: &str, out: NdArray<'_>) -> PyResult<()> {
        let total = match name {
            "sum" => Total::Sum,
            "exact" => Total::ExactSum,
            "min" => Total::Min,
            "max" => Total::Max,
            _ => return Err(PyValueError::new_err(format!("there is no total {name:?}"))),
        };
        let (block, result) = (self.to_read(&padded)?, destination(&out, "out")?);
        // SAFETY: see above.
        together(padded.py(), || unsafe { block.total(total, &result) })
    }

    fn save(&self, padded: NdArray<'_>, path: PathBuf) -> PyResult<()> {
        let block = Block::new(&self.0, described(&padded, npy_descr)?).or_raise()?;
        unstable::misleading_name(&path, true).map_or(Ok(()), |warning| warn(padded.py(), &warning))?;
        // SAFETY: see above.
        together(padded.py(), || unsafe { block.save(&path) })
    }

    fn load(&self, padded: NdArray<'_>, path: PathBuf) -> PyResult<()> {
        let block = self.to_write(&padded, "out")?;
        // SAFETY: see above.
        together(padded.py(), || unsafe { block.load(&path, |_| true) })
    }
}

/// The three pencils.
#[pyclass(frozen, module = "restride._native")]
pub struct PencilBoxes(Pencils);

#[pymethods]
impl PencilBoxes {
    #[new]
    fn new(ranks: &Bound<'_, Ranks>, shape: Counts, grid: Option<Counts>, contiguous: bool) -> PyResult<Self> {
        let (shape, grid) = (shape.exactly("the shape of pencils")?, grid.map(|grid| grid.exactly("their grid")));
        let (comm, grid) = (&ranks.get().0, grid.transpose()?);
        let order = if contiguous { PencilOrder::Contiguous } else { PencilOrder::Natural };
        together(ranks.py(), || Pencils::new(comm, shape, grid, order)).map(Self)
    }

    fn pencils(&self) -> [Boxes; 3] {
        [self.0.x(), self.0.y(), self.0.z()].map(|pencil| Boxes(pencil.clone()))
    }

    fn transpose(
        &self,
        between: [usize; 2],
        boxes: &Boxes,
        padded: Bound<'_, PyAny>,
        out_boxes: &Boxes,
        out: Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (src, dst) = (boxes.anywhere(&padded, None)?, out_boxes.anywhere(&out, Some("out"))?);
        // SAFETY: as for `Boxes`.
        together(out.py(), || unsafe { src.transpose(&self.0, between, &dst) })
    }
}

/// The element type of a `.npy` file, as a Python literal, and its shape.
#[pyfunction]
pub fn describe_file(py: Python<'_>, path: PathBuf) -> PyResult<(String, Vec<usize>)> {
    py.detach(|| ArrayFile::open(path).map(|file| (descr_of(&file), file.shape().to_vec()))).or_raise()
}

/// The element type that `save` records for this one, as a Python literal.
#[pyfunction]
pub fn saved_descr(dtype: &Bound<'_, PyArrayDescr>) -> PyResult<String> {
    unstable::saved_descr(&item(dtype, npy_descr)?).or_raise()
}

fn npy_descr<'py>(dtype: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyString>> {
    dtype.py().import("numpy.lib.format")?.call_method1("dtype_to_descr", (dtype,))?.repr()
}
