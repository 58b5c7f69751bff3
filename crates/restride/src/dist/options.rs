//! The choices for a distribution on a grid.

use super::grid::pick_grid;
use crate::error::{Result, Tuple, error};
use crate::layout::{AxisIndex, PerAxis, check_size, permutation, signed};

/// Far above any stencil's width, and low enough that a halo which wraps round a short axis has few pieces.
const MAX_HALO: usize = 1 << 16;

/// How [`Distribution::new`](super::Distribution::new) lays an array over a grid of ranks.
///
/// ```
/// use restride::dist::{Distribution, GridOptions};
/// restride::dist::run(2, |comm| {
///     let options = GridOptions::new().grid(&[1, 2]).order(&[1, 0]).halo(&[0, 1]).periodic(&[false]);
///     let columns = Distribution::new(&comm, &[3, 4], options)?;
///     assert_eq!(columns.zeros::<f32>(&[])?.as_slice().map(<[_]>::len), Some(3 * (2 + 2)));
///     Ok::<(), restride::Error>(())
/// })?;
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct GridOptions {
    grid: Option<PerAxis<usize>>,
    order: Option<PerAxis<isize>>,
    halo: Option<PerAxis<usize>>,
    periodic: Option<PerAxis<bool>>,
}

/// The choices, checked, with a value for each axis.
pub(super) struct Choices {
    pub grid: PerAxis<usize>,
    pub order: PerAxis<usize>,
    pub halo: PerAxis<usize>,
    pub periodic: PerAxis<bool>,
}

impl GridOptions {
    /// A grid that keeps the last of several axes whole, C order, and no halo.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of ranks along each axis. Ranks fill the grid in C order.
    #[must_use]
    pub fn grid(self, ranks: &[usize]) -> Self {
        Self { grid: Some(ranks.into()), ..self }
    }

    /// Lists the axes from slowest to fastest in memory.
    #[must_use]
    pub fn order(self, axes: &[impl AxisIndex]) -> Self {
        Self { order: Some(axes.iter().copied().map(signed).collect()), ..self }
    }

    /// Sets the width of the halo on either side, up to 65,536: one for all axes, or one for each.
    #[must_use]
    pub fn halo(self, widths: &[usize]) -> Self {
        Self { halo: Some(widths.into()), ..self }
    }

    /// Says whether halos wrap round, as they do by default: once for all axes, or once for each.
    #[must_use]
    pub fn periodic(self, axes: &[bool]) -> Self {
        Self { periodic: Some(axes.into()), ..self }
    }

    pub(super) fn resolve(&self, shape: &[usize], ranks: usize) -> Result<Choices> {
        check_size(shape, 1)?;
        let grid = self.grid.clone().unwrap_or_else(|| pick_grid(shape, ranks));
        let filled = grid.iter().fold(1, |filled: usize, &parts| filled.saturating_mul(parts));
        if grid.len() != shape.len() {
            return Err(error!(Value, "shape {} needs a grid with as many axes, not {}", Tuple(shape), Tuple(&grid)));
        } else if filled != ranks {
            return Err(error!(Value, "grid {} has {filled} places, but there are {ranks} ranks", Tuple(&grid)));
        }
        let halo = per_axis("halo", self.halo.as_deref().unwrap_or(&[0]), shape)?;
        if let Some(width) = halo.iter().find(|&&width| width > MAX_HALO) {
            return Err(error!(Value, "a halo is at most {MAX_HALO} wide, not {width}"));
        }
        let periodic = per_axis("periodic", self.periodic.as_deref().unwrap_or(&[true]), shape)?;
        let order =
            self.order.as_ref().map_or_else(|| Ok((0..shape.len()).collect()), |axes| permutation(axes, shape))?;
        Ok(Choices { grid, order, halo, periodic })
    }
}

fn per_axis<T: Copy>(name: &str, values: &[T], shape: &[usize]) -> Result<PerAxis<T>> {
    match *values {
        [value] => Ok(PerAxis::from_elem(value, shape.len())),
        _ if values.len() == shape.len() => Ok(values.into()),
        _ => Err(error!(
            Value,
            "{name} takes one value or one for each axis of shape {}, not {}",
            Tuple(shape),
            values.len()
        )),
    }
}
