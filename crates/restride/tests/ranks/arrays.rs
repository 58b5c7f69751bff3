//! Each cell holds its global index, and every cell is checked.

use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use ndarray::{ArrayD, Dimension, IxDyn, ShapeBuilder};
use restride::Result;
use restride::dist::{Array, Comm, Distribution, GridOptions, PencilOrder, Pencils};

/// The cells of a rank's box, numbered from 1 in C order of the global array.
pub fn numbers(d: &Distribution, components: &[usize]) -> ArrayD<i64> {
    let own: Vec<_> = components.iter().map(|&count| 0..count).chain(d.local_box().iter().cloned()).collect();
    let (local, global) = (own.iter().map(Range::len).collect::<Vec<_>>(), [components, d.shape()].concat());
    ArrayD::from_shape_fn(local, |at| {
        1 + (0..global.len()).fold(0, |flat, axis| flat * global[axis] + own[axis].start + at[axis]) as i64
    })
}

pub fn numbered(d: &Distribution, components: &[usize]) -> Result<Array<'static, i64>> {
    let mut u = d.zeros(components)?;
    u.local_mut().assign(&numbers(d, components));
    Ok(u)
}

/// The halo must still be zeros.
#[track_caller]
fn assert_numbered(u: &Array<'_, i64>) {
    let wanted = numbers(u.distribution(), u.components());
    assert!(u.local() == wanted && u.padded().sum() == wanted.sum(), "{:?}", u.distribution());
}

pub fn random_grid(rng: &mut Rng, ndim: usize, mut ranks: usize) -> GridOptions {
    let (mut grid, mut order) = (vec![1; ndim], (0..ndim).collect::<Vec<_>>());
    while let Some(factor) = (2..=ranks).find(|factor| ranks.is_multiple_of(*factor)) {
        grid[rng.usize(..ndim)] *= factor;
        ranks /= factor;
    }
    rng.shuffle(&mut order);
    GridOptions::new().grid(&grid).order(&order)
}

/// Every rank draws the same numbers.
fn random_distribution(rng: &mut Rng, comm: &Comm, shape: &[usize]) -> Result<Distribution> {
    if rng.bool() {
        let halo: Vec<usize> = shape.iter().map(|_| rng.usize(..2)).collect();
        return Distribution::new(comm, shape, random_grid(rng, shape.len(), comm.size()).halo(&halo));
    }
    let mut boxes = vec![shape.iter().map(|&extent| 0..extent).collect::<Vec<_>>()];
    while boxes.len() < comm.size() {
        let (chosen, axis) = (rng.usize(..boxes.len()), rng.usize(..shape.len()));
        let mut upper = boxes[chosen].clone();
        upper[axis].start = rng.usize(upper[axis].start..=upper[axis].end);
        boxes[chosen][axis].end = upper[axis].start;
        boxes.push(upper);
    }
    let mut order: Vec<usize> = (0..shape.len()).collect();
    rng.shuffle(&mut order);
    rng.shuffle(&mut boxes);
    Distribution::from_boxes(comm, shape, &boxes[comm.rank()], &order)
}

pub fn redistributions(comm: &Comm) -> Result<()> {
    let mut rng = Rng::with_seed(comm.size() as u64);
    for case in 0..40 {
        let ndim = rng.usize(1..5);
        let longest = [300, 60, 18, 9][ndim - 1];
        let shape: Vec<usize> =
            (0..ndim).map(|_| rng.usize(usize::from(case > 0)..if case > 0 { longest } else { 1 })).collect();
        let components: Vec<usize> = (0..rng.usize(..3)).map(|_| rng.usize(1..3)).collect();
        let (from, to) = (random_distribution(&mut rng, comm, &shape)?, random_distribution(&mut rng, comm, &shape)?);
        let global_shape = [&components[..], &shape].concat();
        let cells = (1..=global_shape.iter().product::<usize>() as i64).collect();
        let global = ArrayD::from_shape_vec(global_shape, cells).unwrap();

        let root = rng.usize(..comm.size());
        let u = from.scatter((comm.rank() == root).then(|| (&global).into()), root)?;
        assert_numbered(&u);
        let v = u.redistribute(&to)?;
        assert_numbered(&v);
        assert_numbered(&v.redistribute(&to)?);
        assert_eq!(v.gather(Some(root))?, (comm.rank() == root).then(|| global.clone()));
        assert_eq!(v.gather(None)?, Some(global));
        for index in ndarray::indices(IxDyn(&shape)).into_iter().step_by(7) {
            let held = to.box_of(to.owner(index.slice())?)?;
            assert!(held.iter().zip(index.slice()).all(|(range, at)| range.contains(at)));
        }
    }
    Ok(())
}

pub fn pencils(comm: &Comm) -> Result<()> {
    let grids = (1..=comm.size()).filter(|b| comm.size().is_multiple_of(*b)).map(|b| Some([comm.size() / b, b]));
    for (case, grid) in grids.chain([None]).enumerate() {
        for order in [PencilOrder::Contiguous, PencilOrder::Natural] {
            let shape = if case == 0 && comm.size() <= 3 { [67, 70, 73] } else { [5, 11, 6 + case] };
            let p = Pencils::new(comm, shape, grid, order)?;
            type Transpose = fn(&Pencils, &Array<'_, i64>, &mut Array<'_, i64>) -> Result<()>;
            let all: [(Transpose, _, _); 6] = [
                (Pencils::x_to_y, p.x(), p.y()),
                (Pencils::y_to_x, p.y(), p.x()),
                (Pencils::y_to_z, p.y(), p.z()),
                (Pencils::z_to_y, p.z(), p.y()),
                (Pencils::x_to_z, p.x(), p.z()),
                (Pencils::z_to_x, p.z(), p.x()),
            ];
            for (transpose, from, to) in all {
                let mut out = to.zeros(&[2])?;
                transpose(&p, &numbered(from, &[2])?, &mut out)?;
                assert_numbered(&out);
            }

            // The caller's memory, in another order and backwards.
            let mut memory = ArrayD::zeros(numbers(p.z(), &[]).raw_dim().f());
            memory.invert_axis(ndarray::Axis(1));
            let (mut u, mut wrapped) = (numbered(p.x(), &[2])?, p.z().wrap(&mut memory)?);
            p.x_to_z(&u.component_mut(0)?, &mut wrapped)?;
            assert_numbered(&wrapped);
            assert_eq!(memory, numbers(p.z(), &[]));
        }
    }
    Ok(())
}

pub fn totals(comm: &Comm) -> Result<()> {
    let d = Distribution::new(comm, &[5, 301, 47], GridOptions::new().grid(&[comm.size(), 1, 1]).halo(&[1]))?;
    let (mut u, count) = (numbered(&d, &[2])?, 2 * 5 * 301 * 47);
    u.fill_halo()?;
    assert_eq!((u.sum::<i64>()?, u.min()?, u.max()?), (count * (count + 1) / 2, 1, count));

    // The first component cancels the second, but for one cell, which any rounding on the way would lose.
    let value = |cell: i64| if cell == 9 { 1e-30 } else { (cell % 23) as f32 * 1e7f32.powi(cell as i32 % 5) };
    let mut v = d.zeros::<f32>(&[2])?;
    let second = |cell: i64| if cell == 9 { 0.0 } else { -value(cell) };
    v.local_mut()
        .assign(&u.local().mapv(|cell| if cell <= count / 2 { value(cell) } else { second(cell - count / 2) }));
    assert_eq!((v.exact_sum::<f32>()?, v.exact_sum::<f64>()?), (1e-30, f64::from(1e-30f32)));
    Ok(())
}

pub fn files(comm: &Comm, folder: &Path) -> Result<()> {
    let (mut rng, path, shape) = (Rng::with_seed(5), folder.join("u.npy"), [9, 4, 13]);
    for _ in 0..3 {
        numbered(&random_distribution(&mut rng, comm, &shape)?, &[2])?.save(&path)?;
        let header = "{'descr': '<i8', 'fortran_order': False, 'shape': (2, 9, 4, 13), }";
        let mut wanted = [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat();
        wanted.extend((1..=2 * 9 * 4 * 13).flat_map(i64::to_le_bytes));
        assert!(std::fs::read(&path).unwrap() == wanted);
        assert_numbered(&random_distribution(&mut rng, comm, &shape)?.load(&path)?);
    }
    Ok(())
}

#[test]
fn a_raw_file_with_a_reversed_axis_is_read_by_its_layout() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [1, 2, 3, 4, 5, 6]).unwrap();
    let layout = restride::Layout::strided(&[2, 3], &[3, -1]).unwrap();
    let rows = restride::dist::run(2, |comm| {
        let mut u = Distribution::new(&comm, &[2, 3], GridOptions::new())?.zeros::<i32>(&[])?;
        u.convert_from(&restride::npy::ArrayFile::open_raw(&file, &layout, "u1")?)?;
        Ok::<_, restride::Error>(u.as_slice().unwrap().to_vec())
    });
    assert_eq!(rows.unwrap(), [[3, 2, 1], [6, 5, 4]]);
}
