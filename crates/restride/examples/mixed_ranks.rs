//! The Rust half of an MPI program whose other ranks run `examples/mixed_ranks.py`. Every rank is the root once.
//!
//!     mpirun -n 1 target/debug/examples/mixed_ranks : -n 2 python examples/mixed_ranks.py

use ndarray::{Array2, arr1};
use restride::dist::dynamic::{Collective, LocalArray};
use restride::dist::{Comm, Distribution, GridOptions};
use restride::{Result, View};

fn work(comm: &Comm) -> Result<String> {
    let (rank, size) = (comm.rank(), comm.size());
    let table = Array2::from_shape_fn((size, 2), |(row, column)| (100 * rank + 10 * row + column) as i32);
    let rows = Distribution::new(comm, &[size, 2], GridOptions::new())?;
    let mut received = Vec::new();
    for root in 0..size {
        let on_root = || (rank == root).then(|| View::from(&table));
        let (mut whole, mut row) = (table.clone(), arr1(&[0; 2]));
        comm.broadcast(&mut whole, root)?;
        comm.scatter(on_root(), &mut row, root)?;
        let part = rows.scatter(on_root(), root)?;
        received.extend(whole.iter().chain(&row).chain(part.local()).map(i32::to_string));

        // A rank that knows neither the type nor the shape learns them from the root.
        let src = on_root().map(LocalArray::from_view::<i32>).transpose()?;
        if let Some(learnt) = comm.prepare(Collective::Broadcast { root }, src.as_ref())?.run()? {
            received.push(format!("{}x{}x{}", learnt.shape()[0], learnt.shape()[1], learnt.element_type().size()));
        }
    }
    Ok(received.join(" "))
}

fn main() -> Result<()> {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
    let comm = Comm::from_mpi(&universe.world())?;
    let received = work(&comm).inspect_err(|error| {
        // The other ranks may be waiting for this one.
        eprintln!("{error}");
        mpi::traits::Communicator::abort(&universe.world(), 1)
    })?;
    println!("rank {}: {received}", comm.rank());
    Ok(())
}
