//! Messages through `rsmpi`.

use std::mem::ManuallyDrop;
use std::thread::{self, ThreadId};

use mpi::Threading;
use mpi::environment::{is_finalized, threading_support};
use mpi::request::{Request, StaticScope};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{Communicator, Destination, Source};

use super::{Comm, Message, Network, Transport, connect, transport_error};
use crate::error::{Result, error};

impl Comm {
    /// Collective. The ranks of a communicator of `mpi` 0.8, which is duplicated so that no messages mix.
    ///
    /// The caller starts and ends MPI. Ask for at least `Threading::Funneled`, since copies use threads. Below
    /// `Threading::Multiple`, only the calling thread may use the result.
    ///
    /// ```no_run
    /// let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
    /// let comm = restride::dist::Comm::from_mpi(&universe.world())?;
    /// comm.barrier()?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn from_mpi(ranks: &impl Communicator) -> Result<Self> {
        if is_finalized() {
            return Err(transport_error(FINALIZED));
        } else if ranks.test_inter() {
            return Err(error!(Value, "an intercommunicator has two groups of ranks; merge them first"));
        }
        connect(Mpi::boxed(ranks.duplicate()), ranks.rank() as usize, ranks.size() as usize)
    }
}

const FINALIZED: &str = "MPI has been finalized";

struct Mpi {
    ranks: ManuallyDrop<SimpleCommunicator>,
    requests: Vec<Request<'static, [u8], StaticScope>>,
    /// The one thread that may call MPI, unless all may.
    caller: Option<ThreadId>,
}

// SAFETY: MPI's handles belong to the process, and `check` keeps other threads out where MPI does not allow them.
unsafe impl Send for Mpi {}

impl Mpi {
    fn boxed(ranks: SimpleCommunicator) -> Box<dyn Network> {
        let caller = (threading_support() < Threading::Multiple).then(|| thread::current().id());
        Box::new(Self { ranks: ManuallyDrop::new(ranks), requests: Vec::new(), caller })
    }
}

// SAFETY: MPI keeps to its buffers, and has done with them once their requests are complete.
unsafe impl Transport for Mpi {
    fn check(&self) -> Result<()> {
        if self.caller.is_some_and(|caller| caller != thread::current().id()) {
            return Err(transport_error("MPI was started without Threading::Multiple, and this is another thread"));
        }
        if is_finalized() { Err(transport_error(FINALIZED)) } else { Ok(()) }
    }

    unsafe fn start(&mut self, sends: &[Message], receives: &[Message]) -> Result<()> {
        let process = |peer: usize| self.ranks.process_at_rank(peer as i32);
        for &Message { peer, start, len } in receives {
            // SAFETY: the caller's promise holds until `wait` has ended the request.
            let bytes = unsafe { std::slice::from_raw_parts_mut(start, len) };
            self.requests.push(process(peer).immediate_receive_into(StaticScope, bytes));
        }
        for &Message { peer, start, len } in sends {
            // SAFETY: as above.
            let bytes = unsafe { std::slice::from_raw_parts(start, len) };
            self.requests.push(process(peer).immediate_send(StaticScope, bytes));
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        self.requests.drain(..).for_each(Request::wait_without_status);
        Ok(())
    }
}

impl Network for Mpi {
    fn split(&mut self, color_and_key: Option<(usize, usize)>) -> Result<Option<Box<dyn Network>>> {
        let (color, key) =
            color_and_key.map_or((Color::undefined(), 0), |(color, key)| (Color::with_value(color as i32), key as i32));
        Ok(self.ranks.split_by_color_with_key(color, key).map(Self::boxed))
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        if self.check().is_ok() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.ranks) }
        }
    }
}
