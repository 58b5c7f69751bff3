//! Runs a function on in-process ranks.

use std::any::Any;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use super::{Comm, Settings, Team};
use crate::error::Error;

/// As much as a main thread usually has.
const STACK_BYTES: usize = 8 << 20;

/// Calls `work` on 1 to 4096 ranks, each a thread of this process, and gives their results in rank order.
///
/// If a rank panics, fails, or returns while another needs it, the collective calls of the others fail. The first cause is
/// then reported: the rank's own error, or one of kind [`Ranks`](crate::ErrorKind::Ranks).
///
/// ```
/// let squares = restride::dist::run(3, |comm| Ok::<_, restride::Error>(comm.rank().pow(2)))?;
/// assert_eq!(squares, [0, 1, 4]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn run<R: Send, E: From<Error> + Display + Send>(
    ranks: usize,
    work: impl Fn(Comm) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    run_with(ranks, Settings::default(), work)
}

/// The same as [`run`], with other settings.
pub fn run_with<R: Send, E: From<Error> + Display + Send>(
    ranks: usize,
    settings: Settings,
    work: impl Fn(Comm) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let team = Team::new(ranks, settings)?;
    // Gives nothing if the team's poison tells the first cause.
    let be_rank = |rank: usize| {
        let outcome = catch_unwind(AssertUnwindSafe(|| match work(team.enter(rank)) {
            Err(cause) if !team.poison(format!("rank {rank} failed: {cause}")) => None,
            outcome => Some(outcome),
        }));
        let outcome = outcome.inspect_err(|panic| _ = team.poison(format!("rank {rank} panicked: {}", text(&**panic))));
        team.leave(rank);
        outcome.ok().flatten()
    };
    let outcomes: Vec<Result<R, E>> = thread::scope(|scope| {
        let start = |rank: usize| {
            let builder = thread::Builder::new().name(format!("rank {rank}")).stack_size(STACK_BYTES);
            let started = builder.spawn_scoped(scope, move || be_rank(rank));
            started.inspect_err(|cause| _ = team.poison(format_args!("cannot start rank {rank}: {cause}"))).ok()
        };
        let threads: Vec<_> = (0..ranks).map_while(start).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok().flatten()).collect()
    });
    let results = outcomes.into_iter().collect::<Result<_, E>>()?;
    team.check()?;
    Ok(results)
}

fn text(panic: &(dyn Any + Send)) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied()).unwrap_or("no message")
}
