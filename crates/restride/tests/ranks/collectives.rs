//! Each rank works out by itself what a collective must give it.

use ndarray::{Array2, Array3, Axis, ShapeBuilder, s};
use restride::dist::Comm;
use restride::{Op, Result};

/// The last is several chunks of the default size.
const SHAPES: [(usize, usize); 5] = [(0, 3), (1, 1), (7, 5), (31, 67), (301, 499)];

/// Odd ranks store their arrays in Fortran order.
fn filled<T>(comm: &Comm, (rows, columns): (usize, usize), value: impl Fn(usize, usize) -> T) -> Array3<T> {
    let shape = (comm.size(), rows, columns).set_f(comm.rank() % 2 == 1);
    Array3::from_shape_fn(shape, |(entry, row, column)| value(entry, row * columns + column))
}

fn shapes(comm: &Comm) -> &'static [(usize, usize)] {
    &SHAPES[..if comm.size() <= 3 { 5 } else { 4 }]
}

pub fn moves(comm: &Comm) -> Result<()> {
    let (rank, root) = (comm.rank(), comm.size() / 2);
    let value = |rank: usize, entry: usize, at: usize| [rank as u32, entry as u32, at as u32];
    for &shape in shapes(comm) {
        let own = filled(comm, shape, |entry, at| value(rank, entry, at));
        let fresh = || filled(comm, shape, |_, _| [u32::MAX; 3]);

        let mut all = fresh();
        comm.all_to_all(&own, &mut all)?;
        assert_eq!(all, filled(comm, shape, |peer, at| value(peer, rank, at)));

        let (first, gathered) = (own.index_axis(Axis(0), 0), filled(comm, shape, |peer, at| value(peer, 0, at)));
        comm.all_gather(first.slice(s![.., ..;-1]), all.slice_mut(s![.., .., ..;-1]))?;
        assert_eq!(all, gathered);

        all = fresh();
        comm.gather(first, Some((&mut all).into()), root)?;
        assert_eq!(all, if rank == root { gathered } else { fresh() });

        let mut one = Array2::from_elem(shape, [0; 3]);
        comm.scatter((rank == root).then(|| (&own).into()), &mut one, root)?;
        let of_root = filled(comm, shape, |entry, at| value(root, entry, at));
        assert_eq!(one, of_root.index_axis(Axis(0), rank));

        all = own;
        comm.broadcast(&mut all, root)?;
        assert_eq!(all, of_root);
    }
    Ok(())
}

pub fn folds(comm: &Comm) -> Result<()> {
    let (rank, root) = (comm.rank(), comm.size() - 1);
    // Their sizes differ so much that any other order of adding would show.
    let value = |rank: usize, entry: usize, at: usize| {
        let mut rng = fastrand::Rng::with_seed((at * 64 + entry * 8 + rank) as u64);
        (rng.f32() - 0.5) * 10f32.powi(rng.i32(0..8))
    };
    for &shape in shapes(comm) {
        let own = filled(comm, shape, |entry, at| value(rank, entry, at));
        let sums = filled(comm, shape, |entry, at| {
            (1..comm.size()).fold(value(0, entry, at), |sum, rank| sum + value(rank, entry, at))
        });

        let mut out = Array3::zeros(own.dim());
        comm.reduce(&own, Some((&mut out).into()), Op::Sum, root)?;
        assert_eq!(out, if rank == root { sums.clone() } else { Array3::zeros(own.dim()) });
        comm.all_reduce(&own, &mut out, Op::Sum)?;
        assert_eq!(out, sums);

        let mut one = Array2::zeros(shape);
        comm.reduce_scatter(&own, &mut one, Op::Sum)?;
        assert_eq!(one, sums.index_axis(Axis(0), rank));

        out = own;
        comm.all_reduce_in_place(&mut out, Op::Sum)?;
        assert_eq!(out, sums);
    }
    let (mut flags, mut wide) = ([rank == root, true, false], [if rank == 0 { u64::MAX } else { 0 }]);
    comm.all_reduce_in_place(&mut flags, Op::Xor)?;
    comm.all_reduce_in_place(&mut wide, Op::Min)?;
    assert_eq!((flags, wide), ([true, comm.size() % 2 == 1, false], [if root == 0 { u64::MAX } else { 0 }]));
    Ok(())
}

pub fn rows(comm: &Comm) -> Result<()> {
    let (rank, size) = (comm.rank(), comm.size());
    let count = |from: usize, to: usize| (from * 5 + to * 3 + 1) % 4 * 70;
    let group = |from: usize, to: usize| (0..count(from, to)).flat_map(move |row| [from, to, row]);
    let (sent, wanted): (Vec<_>, Vec<_>) = (0..size).map(|peer| (count(rank, peer), count(peer, rank))).unzip();
    let own =
        Array2::from_shape_vec((sent.iter().sum(), 3), (0..size).flat_map(|to| group(rank, to)).collect()).unwrap();
    let arriving: Vec<usize> = (0..size).flat_map(|from| group(from, rank)).collect();
    assert_eq!(comm.all_to_all_v_to_vec(&own, &sent)?, (arriving.clone(), wanted.clone()));

    let mut out = Array2::zeros((arriving.len() / 3, 3).f());
    assert_eq!(comm.all_to_all_v(&own, &sent, &mut out)?, wanted);
    assert!(out.iter().eq(&arriving));
    Ok(())
}

pub fn splits(comm: &Comm) -> Result<()> {
    let color = |rank: usize| (rank != 2).then_some(-(rank as i64 % 2));
    let Some(part) = comm.split(color(comm.rank()), -(comm.rank() as i64))? else {
        assert_eq!(comm.rank(), 2);
        return comm.barrier();
    };
    let mut members = Array2::zeros((part.size(), 1));
    part.all_gather(&[comm.rank()], &mut members)?;
    assert!(members.into_iter().eq((0..comm.size()).rev().filter(|&rank| color(rank) == color(comm.rank()))));
    // Equal keys keep the order.
    assert_eq!(part.split(Some(0), 0)?.map(|again| again.rank()), Some(part.rank()));
    comm.barrier()
}
