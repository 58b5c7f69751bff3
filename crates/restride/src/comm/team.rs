//! Ranks that are threads of one process: their mailboxes, and how one's failure reaches the others.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::sync::{OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::seat::Letter;
use super::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use super::sync::{Condvar, Mutex, MutexGuard};
use crate::error::{Error, Result, error};
use crate::layout::Region;

/// Waking a sleeping thread takes about as long as most waits, so a rank with a core of its own first spins. Yielding
/// instead would cost it a whole time slice whenever another program wants that core.
const SPINNING: Duration = Duration::from_micros(200);

/// Tells a communicator from the team's others.
pub(super) type Context = u64;

/// The ranks of one `run`.
pub struct Team {
    desks: Vec<Desk>,
    poison: OnceLock<Error>,
    contexts: AtomicU64,
    /// Whether every rank has a core of its own.
    spins: bool,
}

#[derive(Default)]
struct Desk {
    papers: Mutex<Papers>,
    bell: Condvar,
    rings: AtomicU64,
    has_left: AtomicBool,
}

#[derive(Default)]
pub(super) struct Papers {
    /// By context and sender.
    pub inbox: BTreeMap<(Context, usize), VecDeque<Letter>>,
    pub claims: BTreeMap<Context, Claim>,
    sleepers: usize,
}

/// What a rank is about to write.
#[derive(Default)]
pub(super) struct Claim {
    pub dst: Option<Region>,
    /// Its source, if that may serve as scratch.
    pub scratch: Option<Region>,
}

impl Team {
    pub(super) fn new(ranks: usize, spins: bool) -> Self {
        let desks = (0..ranks).map(|_| Desk::default()).collect();
        Self { desks, poison: OnceLock::new(), contexts: AtomicU64::new(1), spins }
    }

    pub(super) fn size(&self) -> usize {
        self.desks.len()
    }

    /// From now on, whoever waits for this rank poisons the team.
    pub fn leave(&self, rank: usize) {
        self.desks[rank].has_left.store(true, Ordering::SeqCst);
        self.ring_all();
    }

    /// Makes every collective call fail, and says whether this is the first cause.
    pub fn poison(&self, cause: impl Display) -> bool {
        let is_first = self.poison.set(error!(Ranks, "{cause}")).is_ok();
        if is_first {
            self.ring_all();
        }
        is_first
    }

    /// Gives the first cause, if the team is poisoned.
    pub fn check(&self) -> Result<()> {
        self.poison.get().map_or(Ok(()), |cause| Err(cause.clone()))
    }

    pub(super) fn fresh_context(&self) -> Context {
        self.contexts.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn papers(&self, rank: usize) -> MutexGuard<'_, Papers> {
        self.desks[rank].papers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes a rank's papers, and wakes it.
    pub(super) fn ring(&self, rank: usize, change: impl FnOnce(&mut Papers)) {
        let mut papers = self.papers(rank);
        change(&mut papers);
        self.desks[rank].rings.fetch_add(1, Ordering::Relaxed);
        let is_asleep = papers.sleepers > 0;
        drop(papers);
        if is_asleep {
            self.desks[rank].bell.notify_all();
        }
    }

    fn ring_all(&self) {
        (0..self.desks.len()).for_each(|rank| self.ring(rank, |_| ()));
    }

    /// Waits for something that `peer` does, unless the team is poisoned or the peer has left without doing it.
    pub(super) fn wait_for<T>(
        &self,
        rank: usize,
        peer: usize,
        mut look: impl FnMut(&mut Papers) -> Option<T>,
    ) -> Result<T> {
        let found = self.wait(rank, |papers| {
            // Read first, so that all that the peer did before it left is seen.
            let is_hopeless = self.desks[peer].has_left.load(Ordering::SeqCst) || self.poison.get().is_some();
            look(papers).map(Some).or(is_hopeless.then_some(None))
        });
        found.ok_or_else(|| {
            self.poison(format_args!("rank {peer} has returned, but rank {rank} needs it for a collective call"));
            self.poison.wait().clone()
        })
    }

    /// Waits until `look` finds something. Whoever changes its answer rings afterwards.
    pub(super) fn wait<T>(&self, rank: usize, mut look: impl FnMut(&mut Papers) -> Option<T>) -> T {
        let (desk, mut papers, mut since) = (&self.desks[rank], self.papers(rank), None);
        loop {
            if let Some(found) = look(&mut papers) {
                return found;
            }
            let since = *since.get_or_insert_with(Instant::now);
            if self.spins && since.elapsed() < SPINNING {
                let rings = desk.rings.load(Ordering::Relaxed);
                drop(papers);
                while desk.rings.load(Ordering::Relaxed) == rings && since.elapsed() < SPINNING {
                    std::hint::spin_loop();
                }
                papers = self.papers(rank);
            } else {
                papers.sleepers += 1;
                papers = desk.bell.wait(papers).unwrap_or_else(PoisonError::into_inner);
                papers.sleepers -= 1;
            }
        }
    }
}
