//! Heat spreads from a hot plane through a periodic box, on four in-process ranks or on those of `mpirun`.
//!
//! `cargo run --example heat`, or `mpirun -n 4 target/debug/examples/heat --mpi` if it was built with `--features mpi`.

use ndarray::{Axis, s};
use restride::Result;
use restride::dist::{self, Comm, Distribution, GridOptions};

fn simulate(comm: Comm) -> Result<()> {
    let grid = Distribution::new(&comm, &[24, 20, 16], GridOptions::new().halo(&[1]))?;
    let mut heat = grid.zeros::<f64>(&[])?;
    if grid.local_box()[0].contains(&0) {
        heat.local_mut().index_axis_mut(Axis(0), 0).fill(1.0);
    }
    for _ in 0..50 {
        heat.fill_halo()?;
        let padded = heat.padded();
        let at = |z, y, x| {
            let [z, y, x] =
                [z, y, x].map(|shift: isize| ndarray::Slice::new(1 + shift, (shift < 1).then_some(shift - 1), 1));
            padded.slice(s![z, y, x])
        };
        let neighbours = &at(-1, 0, 0) + &at(1, 0, 0) + at(0, -1, 0) + at(0, 1, 0) + at(0, 0, -1) + at(0, 0, 1);
        heat.local_mut().zip_mut_with(&neighbours, |own, &around| *own += (around - 6.0 * *own) / 8.0);
    }
    let (total, hottest) = (heat.exact_sum::<f64>()?, heat.max()?);
    if comm.rank() == 0 {
        println!("total {total:.9}, hottest {hottest:.9}");
    }
    Ok(())
}

fn main() -> Result<()> {
    #[cfg(feature = "mpi")]
    if std::env::args().any(|argument| argument == "--mpi") {
        let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
        return simulate(Comm::from_mpi(&universe.world())?).inspect_err(|error| {
            // The other ranks may be waiting for this one.
            eprintln!("{error}");
            mpi::traits::Communicator::abort(&universe.world(), 1)
        });
    }
    dist::run(4, simulate).map(drop)
}
