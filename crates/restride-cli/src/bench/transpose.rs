//! Times and checks the six pencil transposes.

use anyhow::{Context, Result, anyhow};
use clap::Args;
use restride::dist::{Array, Distribution, PencilOrder, Pencils};
use restride::{DType, Element};

use super::ranks::{Contest, Options};
use crate::list::List;

#[derive(Args)]
pub struct Transpose {
    /// The global shape, as Z,Y,X
    #[arg(long, default_value = "256,256,256")]
    shape: List<usize>,
    /// The element type
    #[arg(long, default_value = "complex128")]
    dtype: DType,
    /// The grid of ranks, as A,B [default: slabs if they are even]
    #[arg(long)]
    grid: Option<List<usize>>,
    /// Store every pencil as ZYX, instead of with its whole axis fastest
    #[arg(long)]
    natural: bool,
    #[command(flatten)]
    options: Options,
}

type Turn<T> = fn(&Pencils, &Array<'_, T>, &mut Array<'_, T>) -> restride::Result<()>;

impl Transpose {
    pub fn run(&self) -> Result<()> {
        let shape = exactly(&self.shape, "shape")?;
        let grid = self.grid.as_ref().map(|grid| exactly(grid, "grid")).transpose()?;
        let order = if self.natural { PencilOrder::Natural } else { PencilOrder::Contiguous };
        self.options.run(2, |contest| {
            let pencils = Pencils::new(&contest.comm, shape, grid, order)?;
            match self.dtype.size() {
                1 => self.measure::<1>(contest, &pencils),
                2 => self.measure::<2>(contest, &pencils),
                4 => self.measure::<4>(contest, &pencils),
                8 => self.measure::<8>(contest, &pencils),
                _ => self.measure::<16>(contest, &pencils),
            }
        })
    }

    fn measure<const SIZE: usize>(&self, contest: &mut Contest<'_>, p: &Pencils) -> Result<()>
    where
        [u8; SIZE]: Element,
    {
        let turns: [(_, Turn<[u8; SIZE]>, _, _); 6] = [
            ("x_to_y", Pencils::x_to_y, p.x(), p.y()),
            ("y_to_x", Pencils::y_to_x, p.y(), p.x()),
            ("y_to_z", Pencils::y_to_z, p.y(), p.z()),
            ("z_to_y", Pencils::z_to_y, p.z(), p.y()),
            ("x_to_z", Pencils::x_to_z, p.x(), p.z()),
            ("z_to_x", Pencils::z_to_x, p.z(), p.x()),
        ];
        let grid = List(p.x().grid().context("pencils have a grid")?[..2].to_vec());
        for (name, turn, from, to) in turns {
            let (mut u, mut v) = (from.zeros(&[])?, to.zeros(&[])?);
            u.as_slice_mut().into_iter().flatten().zip(cells(from)).for_each(|(element, cell)| *element = cell);
            let note = if from.grid() == to.grid() { ", within each rank" } else { "" };
            let case = format!("{name} of {} {} on grid {grid}{note}", self.dtype, self.shape);
            contest.measure(case, v.as_slice().map_or(0, size_of_val), || turn(p, &u, &mut v))?;
            contest.check(v.as_slice().into_iter().flatten().copied().eq(cells(to)))?;
        }
        Ok(())
    }
}

fn exactly<const N: usize>(list: &List<usize>, name: &str) -> Result<[usize; N]> {
    list.0[..].try_into().map_err(|_| anyhow!("the {name} needs {N} numbers, not {list}"))
}

/// A rank's elements in the order of its memory. Each is a scrambled form of its global index.
fn cells<const SIZE: usize>(d: &Distribution) -> impl Iterator<Item = [u8; SIZE]> {
    let along = |level: usize| {
        let axis = d.order()[level];
        let stride: usize = d.shape()[axis + 1..].iter().product();
        d.local_box()[axis].clone().map(move |index| index * stride)
    };
    let indices = along(0).flat_map(move |a| along(1).flat_map(move |b| along(2).map(move |c| a + b + c)));
    indices.map(|index| {
        let bytes = (index as u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835).to_be_bytes();
        std::array::from_fn(|at| bytes[at])
    })
}
