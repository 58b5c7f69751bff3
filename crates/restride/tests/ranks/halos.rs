//! Halos, against the global index that each of their cells stands for.

use fastrand::Rng;
use ndarray::{ArrayD, Dimension, IxDyn};
use restride::Result;
use restride::dist::{Comm, Distribution};

use crate::arrays::random_grid;

/// For each cell of a rank's padded block, the place in C order of the global cell that it stands for, if any.
fn homes(d: &Distribution, rank: usize) -> Result<ArrayD<Option<usize>>> {
    let own = d.box_of(rank)?;
    let padded: Vec<usize> = own.iter().zip(d.halo()).map(|(range, width)| range.len() + 2 * width).collect();
    Ok(ArrayD::from_shape_fn(IxDyn(&padded), |at| {
        (0..at.ndim()).try_fold(0, |flat, axis| {
            let (index, extent) = ((own[axis].start + at[axis]) as i64 - d.halo()[axis] as i64, d.shape()[axis] as i64);
            let exists = !own[axis].is_empty() && (d.periodic()[axis] || (0..extent).contains(&index));
            exists.then(|| flat * extent as usize + index.rem_euclid(extent) as usize)
        })
    }))
}

pub fn filled_and_folded(comm: &Comm) -> Result<()> {
    let mut rng = Rng::with_seed(10 + comm.size() as u64);
    for _ in 0..40 {
        let ndim = rng.usize(1..4);
        let shape: Vec<usize> = (0..ndim).map(|_| rng.usize(1..12)).collect();
        let (halo, periodic): (Vec<_>, Vec<_>) = (0..ndim).map(|_| ([0, 1, 2, 7][rng.usize(..4)], rng.bool())).unzip();
        let d =
            Distribution::new(comm, &shape, random_grid(&mut rng, ndim, comm.size()).halo(&halo).periodic(&periodic))?;
        let own = homes(&d, comm.rank())?;

        let mut u = d.zeros::<i64>(&[])?;
        u.padded_mut().fill(-1);
        u.local_mut().assign(&crate::arrays::numbers(&d, &[]));
        u.fill_halo()?;
        let beyond = if u.local().is_empty() { -1 } else { 0 };
        assert_eq!(u.padded(), own.mapv(|home| home.map_or(beyond, |flat| flat as i64 + 1)), "{d:?}");

        let deposit = |rank: usize, cell: usize| (rank * 1000 + cell * cell % 997) as i64;
        let mut sums = vec![0; shape.iter().product()];
        for rank in 0..comm.size() {
            let cells = homes(&d, rank)?.into_iter().enumerate();
            cells
                .filter_map(|(cell, home)| Some((cell, home?)))
                .for_each(|(cell, home)| sums[home] += deposit(rank, cell));
        }
        u.padded_mut().iter_mut().enumerate().for_each(|(cell, value)| *value = deposit(comm.rank(), cell));
        u.fold_halo()?;
        assert_eq!(u.local(), crate::arrays::numbers(&d, &[]).mapv(|number| sums[number as usize - 1]), "{d:?}");
        assert_eq!(u.padded().sum(), u.local().sum(), "{d:?}");
    }
    Ok(())
}
