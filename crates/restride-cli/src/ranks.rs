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
    let (universe, _) =
        mpi::initialize_with_threading(mpi::Threading::Funneled).context("MPI has already been started")?;
    let outcome = work(Comm::from_mpi(&universe.world())?);
    if outcome.is_err() {
        // Finalizing would wait for ranks that may be waiting for this one. Without it, mpirun stops them.
        std::mem::forget(universe);
    }
    outcome
}

#[cfg(not(feature = "mpi"))]
fn under_mpi(_: impl Fn(Comm) -> Result<()>) -> Result<()> {
    anyhow::bail!("this build has no MPI; install it with --features mpi, or use --ranks")
}
