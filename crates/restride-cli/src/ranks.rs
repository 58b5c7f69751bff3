//! The ranks that a command runs on.

use anyhow::Result;
use clap::Args;
use restride::dist::{self, Comm};

#[derive(Args)]
pub struct Ranks {
    /// Run on this many ranks within this process
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    ranks: Option<usize>,
    /// Run on the ranks of mpirun
    #[arg(long, conflicts_with = "ranks")]
    mpi: bool,
}

impl Ranks {
    /// Calls `work` on every rank, of which there are `usually` unless the user says.
    pub fn run(&self, usually: usize, work: impl Fn(Comm) -> Result<()> + Sync) -> Result<()> {
        if self.mpi { under_mpi(work) } else { dist::run(self.ranks.unwrap_or(usually), work).map(drop) }
    }
}

#[cfg(feature = "mpi")]
fn under_mpi(work: impl Fn(Comm) -> Result<()>) -> Result<()> {
    use anyhow::Context;
    use mpi::traits::Communicator;
    let (universe, _) =
        mpi::initialize_with_threading(mpi::Threading::Funneled).context("MPI has already been started")?;
    let be_rank = std::panic::AssertUnwindSafe(|| work(Comm::from_mpi(&universe.world())?));
    match std::panic::catch_unwind(be_rank) {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(refusal)) => crate::messages::report(refusal),
        // A panic has printed its own message.
        Err(_) => {}
    }
    // The others may be waiting for this rank, and not every launcher stops them when it merely exits.
    universe.world().abort(1)
}

#[cfg(not(feature = "mpi"))]
fn under_mpi(_: impl Fn(Comm) -> Result<()>) -> Result<()> {
    anyhow::bail!("this build has no MPI; install it with --features mpi, or use --ranks")
}
