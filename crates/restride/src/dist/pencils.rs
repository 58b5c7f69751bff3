//! The three pencils of a 3-D array, and the six transposes among them.

use super::dynamic::DynArray;
use super::grid::{pencil_grids, pick_pencil_grid};
use super::{Array, Distribution, GridOptions};
use crate::comm::Comm;
use crate::dtype::Element;
use crate::error::{Result, Tuple, error};
use crate::layout::check_size;

const NAMES: [char; 3] = ['x', 'y', 'z'];

/// One of the three [`Pencils`], by the axis that is whole in it.
///
/// ```
/// use restride::dist::dynamic::{DynArray, Pencil};
/// use restride::dist::{PencilOrder, Pencils};
/// restride::dist::run(2, |comm| {
///     let p = Pencils::new(&comm, [4, 4, 4], None, PencilOrder::Contiguous)?;
///     let [u, v] = [p.y(), p.z()].map(|pencil| DynArray::zeros(pencil, restride::DType::F32.into(), &[], None));
///     u?.transpose_into(&p, Pencil::Y, Pencil::Z, &mut v?)
/// })?;
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Pencil {
    X,
    Y,
    Z,
}

/// How pencils are stored.
///
/// ```
/// use restride::dist::{PencilOrder, Pencils};
/// restride::dist::run(1, |comm| {
///     assert_eq!(Pencils::new(&comm, [4, 4, 4], None, PencilOrder::Contiguous)?.y().order(), [2, 0, 1]);
///     Ok::<(), restride::Error>(())
/// })?;
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum PencilOrder {
    /// The whole axis is fastest: ZYX, XZY and YXZ.
    #[default]
    Contiguous,
    /// All three are ZYX.
    Natural,
}

/// Three distributions of a shape (Z, Y, X) over a grid (a, b), each with one axis whole.
///
/// | Pencil | Grid | Contiguous order |
/// |---|---|---|
/// | [`x`](Self::x) | (a, b, 1) | (0, 1, 2) |
/// | [`y`](Self::y) | (a, 1, b) | (2, 0, 1) |
/// | [`z`](Self::z) | (1, a, b) | (1, 2, 0) |
///
/// ```
/// use restride::dist::{self, PencilOrder, Pencils};
/// dist::run(4, |comm| {
///     let pencils = Pencils::new(&comm, [8, 6, 10], Some([2, 2]), PencilOrder::Contiguous)?;
///     let (u, mut v) = (pencils.x().zeros::<f32>(&[])?, pencils.y().zeros(&[])?);
///     pencils.x_to_y(&u, &mut v)?;
///     assert_eq!(v.distribution().local_box()[1], 0..6);
///     assert!(pencils.x_to_y(&v, &mut pencils.y().zeros(&[])?).is_err());
///     Ok::<(), restride::Error>(())
/// })?;
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pencils([Distribution; 3]);

macro_rules! transposes {
    ($($name:ident: $from:ident to $to:ident, $words:literal;)+) => {
        $(#[doc = concat!("Collective. Copies an array ", $words, " pencil.")]
        pub fn $name<T: Element, P>(&self, array: &Array<'_, T, P>, out: &mut Array<'_, T, P>) -> Result<()> {
            array.inner.transpose_into(self, Pencil::$from, Pencil::$to, &mut out.inner)
        })+
    };
}

impl Pencils {
    /// Collective. Without a `grid`, it picks slabs if they are even, and otherwise the squarest grid that is.
    pub fn new(comm: &Comm, shape: [usize; 3], grid: Option<[usize; 2]>, order: PencilOrder) -> Result<Self> {
        let made = check_size(&shape, 1).and_then(|()| {
            let grid = grid.unwrap_or_else(|| pick_pencil_grid(&shape, comm.size()));
            if grid[0].checked_mul(grid[1]) != Some(comm.size()) {
                return Err(error!(Value, "grid {} does not fit {} ranks", Tuple(&grid), comm.size()));
            }
            let [x, y, z] = [0, 1, 2].map(|pencil| {
                let mut axes = [0, 1, 2];
                axes.rotate_right(if order == PencilOrder::Contiguous { pencil } else { 0 });
                Distribution::on_grid(comm, &shape, &GridOptions::new().grid(&pencil_grids(grid)[pencil]).order(&axes))
            });
            Ok(Self([x?, y?, z?]))
        });
        comm.begin("Pencils", made.clone().map(|made| format!("Y pencil of {}", made.y()))).and(made)
    }

    /// The pencil in which X, the last axis, is whole.
    pub fn x(&self) -> &Distribution {
        &self.0[0]
    }

    /// The pencil in which Y is whole.
    pub fn y(&self) -> &Distribution {
        &self.0[1]
    }

    /// The pencil in which Z, the first axis, is whole.
    ///
    /// ```
    /// use restride::dist::{PencilOrder, Pencils};
    /// restride::dist::run(4, |comm| {
    ///     let p = Pencils::new(&comm, [4, 4, 4], Some([2, 2]), PencilOrder::Natural)?;
    ///     let (mut x, mut y, mut z) = (p.x().zeros::<u64>(&[])?, p.y().zeros(&[])?, p.z().zeros(&[])?);
    ///     x.as_slice_mut().unwrap().fill(comm.rank() as u64);
    ///     p.x_to_z(&x, &mut z)?;
    ///     p.z_to_y(&z, &mut y)?;
    ///     p.y_to_x(&y, &mut x)?;
    ///     p.y_to_z(&y, &mut z)?;
    ///     p.z_to_x(&z, &mut x)?;
    ///     assert_eq!((x.as_slice().unwrap(), z.sum::<u64>()?), (&[comm.rank() as u64; 16][..], 16 * 6));
    ///     Ok::<(), restride::Error>(())
    /// })?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn z(&self) -> &Distribution {
        &self.0[2]
    }

    transposes! {
        x_to_y: X to Y, "in the X pencil into `out`, which is in the Y";
        y_to_x: Y to X, "in the Y pencil into `out`, which is in the X";
        y_to_z: Y to Z, "in the Y pencil into `out`, which is in the Z";
        z_to_y: Z to Y, "in the Z pencil into `out`, which is in the Y";
        x_to_z: X to Z, "in the X pencil into `out`, which is in the Z";
        z_to_x: Z to X, "in the Z pencil into `out`, which is in the X";
    }

    fn check_holds(&self, pencil: usize, name: &str, given: &Distribution) -> Result<()> {
        let (letter, wanted) = (NAMES[pencil].to_ascii_uppercase(), &self.0[pencil]);
        if given == wanted {
            return Ok(());
        }
        let instead = match self.0.iter().position(|other| other == given) {
            Some(other) => format!("is in the {} pencil", NAMES[other].to_ascii_uppercase()),
            None if given.comm() != wanted.comm() => "is on another communicator".to_owned(),
            None => format!("has {given}"),
        };
        Err(error!(Value, "{name} must be in the {letter} pencil, with {wanted}, but {instead}"))
    }
}

impl DynArray<'_> {
    /// Collective. Copies an array that is in one of the pencils into `out`, which is in another.
    ///
    /// ```
    /// use restride::dist::dynamic::{DynArray, Pencil};
    /// restride::dist::run(2, |comm| {
    ///     let p = restride::dist::Pencils::new(&comm, [4, 4, 4], None, Default::default())?;
    ///     let [u, v] = [p.z(), p.z()].map(|pencil| DynArray::zeros(pencil, restride::DType::F32.into(), &[], None));
    ///     assert!(u?.transpose_into(&p, Pencil::Y, Pencil::Z, &mut v?).is_err());
    ///     Ok::<(), restride::Error>(())
    /// })?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn transpose_into(&self, pencils: &Pencils, from: Pencil, to: Pencil, out: &mut DynArray<'_>) -> Result<()> {
        let name = format!("{}_to_{}", NAMES[from as usize], NAMES[to as usize]);
        let checked = pencils
            .check_holds(from as usize, "the array", &self.distribution)
            .and_then(|()| pencils.check_holds(to as usize, "out", &out.distribution));
        checked.map_err(|refusal| pencils.x().comm().refuse_with(&name, refusal))?;
        self.redistribute_as(&name, out)
    }
}
