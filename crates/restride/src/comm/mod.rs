//! Ranks and collectives.
//!
//! Every [`call`] starts with an [`agreement`] among the ranks, and moves its data in one or more [`exchange`]s.
//! In-process ranks are a [`team`], and copy directly between their [`seat`]s. Others have their data [`packed`] for a
//! [`transport`]. Regions may also lie [`on_devices`].

mod agreement;
mod call;
mod collective;
mod cores;
mod exchange;
mod folds;
mod link;
#[cfg(all(test, target_arch = "x86_64"))]
mod model;
#[cfg(feature = "mpi")]
mod mpi;
mod on_devices;
mod packed;
mod rows;
mod run;
mod seat;
mod team;
mod transport;
mod typed;

use std::fmt::{self, Debug, Display};
// A team takes its locks and atomics from here, so that a test can give it those of a model checker.
use std::sync::{self, Arc, Mutex, MutexGuard};

pub(crate) use agreement::digest;
pub(crate) use call::{Call, Intent};
pub use collective::Collective;
pub(crate) use exchange::Exchange;
pub(crate) use folds::Takers;
pub use link::Settings;
pub use rows::Rows;
pub use run::{Member, new_team, run, run_with};
pub use team::Team;
pub use transport::{Message, Network, Transport, transport_error};

use crate::error::{Error, ErrorKind, Result, error};
use link::Link;
use seat::Seat;

/// One rank's handle on a group of ranks. Clones are the same communicator, and equal.
///
/// It comes from [`run`], or with the `mpi` feature from `Comm::from_mpi`. Every rank makes the same *collective* calls in
/// the same order. If they disagree, or one refuses its arguments, all get the same error before anything is written, and
/// the communicator stays usable. In-process ranks must not make their calls inside one rayon pool, whose threads would take
/// up one rank's call while waiting in another's.
///
/// ```
/// let sizes = restride::dist::run(5, |comm| {
///     comm.barrier()?;
///     let half = comm.split(Some(comm.rank() as i64 % 2), 0)?;
///     Ok::<_, restride::Error>(half.map(|half| half.size()))
/// })?;
/// assert_eq!(sizes, [3, 2, 3, 2, 3].map(Some));
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone)]
pub struct Comm(Arc<Shared>);

struct Shared {
    rank: usize,
    size: usize,
    chunk_bytes: usize,
    link: Mutex<Link>,
}

enum Wire {
    Seat(Seat),
    Network(Box<dyn Network>),
}

impl Comm {
    fn over(link: Link) -> Self {
        let Link { rank, size, settings, .. } = link;
        Self(Arc::new(Shared { rank, size, chunk_bytes: settings.chunk_bytes(), link: Mutex::new(link) }))
    }

    fn lock(&self) -> MutexGuard<'_, Link> {
        self.0.link.lock().unwrap_or_else(|poisoned| {
            let mut link = poisoned.into_inner();
            link.broken = Some(error!(Ranks, "an earlier collective call on this communicator panicked"));
            link
        })
    }

    /// This rank's number, from zero.
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Collective. Returns once every rank has called it.
    pub fn barrier(&self) -> Result<()> {
        self.begin("barrier", Ok(String::new())).map(drop)
    }

    /// Collective. A communicator of the ranks with this `color`, in order of `key` and then of rank, or none without one.
    pub fn split(&self, color: Option<i64>, key: i64) -> Result<Option<Self>> {
        let mut call = self.begin("split", Ok(String::new()))?;
        let context = if let Wire::Seat(seat) = &call.wire { seat.team.fresh_context() } else { 0 };
        let own = [u64::from(color.is_some()), color.unwrap_or(0) as u64, key as u64, context];
        let all = call.gather_words(&own)?;
        let words = |rank: usize| &all[rank * own.len()..][..own.len()];
        let mut members: Vec<usize> = (0..self.size()).filter(|&rank| words(rank)[..2] == own[..2]).collect();
        members.sort_by_key(|&rank| words(rank)[2] as i64);
        let rank = members.iter().position(|&rank| rank == self.rank()).filter(|_| color.is_some());
        let wire = match &mut call.wire {
            Wire::Seat(seat) => Ok(rank.map(|_| Wire::Seat(seat.among(&members, words(members[0])[3])))),
            Wire::Network(network) => {
                network.split(rank.map(|rank| (members[0], rank))).map(|network| network.map(Wire::Network))
            }
        };
        let wire = call.watch(wire)?;
        Ok(wire.zip(rank).map(|(wire, rank)| Self::over(Link::new(rank, members.len(), wire, call.settings))))
    }

    pub(crate) fn check_root(&self, root: usize) -> Result<()> {
        if root >= self.size() {
            return Err(error!(Value, "the root must be one of the {} ranks, from 0, not {root}", self.size()));
        }
        Ok(())
    }
}

impl PartialEq for Comm {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Comm {}

impl Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comm").field("rank", &self.rank()).field("size", &self.size()).finish_non_exhaustive()
    }
}

/// Collective. A communicator over processes.
pub fn connect(network: Box<dyn Network>, rank: usize, size: usize) -> Result<Comm> {
    let comm = Comm::over(Link::new(rank, size, Wire::Network(network), Settings::default()));
    cores::share(&comm).map(|()| comm)
}

/// Takes the place of a collective call whose arguments this rank could not even pass. Gives the error that all ranks get.
pub fn refuse(comm: &Comm, call: &str, kind: ErrorKind, reason: impl Display) -> Error {
    comm.refuse(call, Error::new(kind, reason))
}

/// Collective. The root's few bytes, such as the shape of what `call` is about to send.
pub fn announce(comm: &Comm, call: &str, root: usize, bytes: &[u8]) -> Result<Vec<u8>> {
    comm.begin(call, comm.check_root(root).map(|()| format!("root {root}")))?.share(root, bytes)
}
