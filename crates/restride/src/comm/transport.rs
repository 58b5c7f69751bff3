//! The seam between collectives and whatever carries their bytes.

use std::fmt::Display;

use crate::error::{Error, Result, error};

/// Bytes for or from another rank. There are fewer than 2^31.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Message {
    pub peer: usize,
    pub start: *mut u8,
    pub len: usize,
}

/// Carries messages among a group of ranks. Those from one rank to another arrive in the order in which they were sent.
///
/// # Safety
/// It touches only the bytes of messages, writes only those that it receives, and does neither once `wait` has returned,
/// even with an error.
pub unsafe trait Transport: Send {
    /// Refuses if this thread may not pass messages now.
    fn check(&self) -> Result<()>;

    /// Begins to pass messages.
    ///
    /// # Safety
    /// `wait` follows, even after an error. Until then, the bytes stay valid, those to send are not written, and those to
    /// receive are not touched.
    unsafe fn start(&mut self, sends: &[Message], receives: &[Message]) -> Result<()>;

    /// Waits for all messages that were started.
    fn wait(&mut self) -> Result<()>;
}

/// A transport among processes.
pub trait Network: Transport {
    /// Collective. As `MPI_Comm_split`, with a color and a key that are ranks, or neither.
    fn split(&mut self, color_and_key: Option<(usize, usize)>) -> Result<Option<Box<dyn Network>>>;
}

/// The error for a transport that has failed.
pub fn transport_error(cause: impl Display) -> Error {
    error!(Ranks, "cannot pass messages: {cause}")
}

/// Passes messages, and does other work while they travel.
///
/// # Safety
/// As for [`Transport::start`], until this returns.
pub(super) unsafe fn pass(
    transport: &mut dyn Transport,
    sends: &[Message],
    receives: &[Message],
    meanwhile: impl FnOnce(),
) -> Result<()> {
    /// Waits even if the other work panics.
    struct InFlight<'a>(Option<&'a mut dyn Transport>);

    impl InFlight<'_> {
        fn wait(&mut self) -> Result<()> {
            self.0.take().map_or(Ok(()), Transport::wait)
        }
    }

    impl Drop for InFlight<'_> {
        fn drop(&mut self) {
            _ = self.wait();
        }
    }

    // SAFETY: the caller's promise, and the guard waits.
    let started = unsafe { transport.start(sends, receives) };
    let mut in_flight = InFlight(Some(transport));
    started?;
    meanwhile();
    in_flight.wait()
}
