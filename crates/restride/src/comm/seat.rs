//! One in-process rank's end of a communicator. Ranks lend each other memory, and the borrower copies from it.
//!
//! A lender does not go on, or unwind, while a loan is in use. That is what makes direct copies sound.

use std::collections::btree_map::Entry;
use std::sync::Arc;

use smallvec::SmallVec;

use super::sync::atomic::{AtomicU8, Ordering};
use super::team::{Claim, Context, Team};
use super::transport::{Message, Transport, transport_error};
use crate::copy::{Cold, copy_region};
use crate::error::Result;
use crate::layout::Region;

/// A message up to this size is copied, so that its sender need not wait.
const NOTE_BYTES: usize = 64;

pub(super) enum Letter {
    Note(SmallVec<[u8; NOTE_BYTES]>),
    Loan(Arc<Loan>),
}

pub(super) struct Loan {
    region: Region,
    state: AtomicU8,
}

const OFFERED: u8 = 0;
const IN_USE: u8 = 1;
/// Given back, or withdrawn.
const OVER: u8 = 2;

impl Loan {
    /// Takes or withdraws the offer, unless the other side was first.
    fn answer(&self, state: u8) -> bool {
        self.state.compare_exchange(OFFERED, state, Ordering::SeqCst, Ordering::SeqCst).is_ok()
    }

    fn is_over(&self) -> Option<()> {
        (self.state.load(Ordering::SeqCst) == OVER).then_some(())
    }
}

pub(super) struct Seat {
    pub team: Arc<Team>,
    context: Context,
    /// Each rank's number in the team.
    members: Vec<usize>,
    /// This rank's.
    own: usize,
    lent: Vec<(usize, Arc<Loan>)>,
    expected: Vec<(usize, Region)>,
}

impl Seat {
    pub fn new(team: Arc<Team>, context: Context, members: Vec<usize>, own: usize) -> Self {
        Self { team, context, members, own, lent: Vec::new(), expected: Vec::new() }
    }

    /// All of `members` give the same fresh `context`.
    pub fn among(&self, members: &[usize], context: Context) -> Self {
        Self::new(Arc::clone(&self.team), context, members.iter().map(|&rank| self.members[rank]).collect(), self.own)
    }

    /// Lends each of `sends` to its peer, does the rank's own work, and has `land` read each region that a peer lends.
    ///
    /// # Safety
    /// The elements of `sends` stay readable, and are not written, until this returns.
    pub unsafe fn trade(
        &mut self,
        sends: &[(usize, Region)],
        receives: &[(usize, Region)],
        own_work: impl FnOnce(),
        land: impl Fn(&Region, &Region),
    ) -> Result<()> {
        let seat = Lender(self);
        sends.iter().for_each(|(peer, region)| seat.0.lend(*peer, region.clone()));
        own_work();
        seat.0.settle(receives, land)
    }

    fn post(&self, peer: usize, letter: Letter) {
        let key = (self.context, self.own);
        self.team.ring(self.members[peer], |papers| papers.inbox.entry(key).or_default().push_back(letter));
    }

    fn lend(&mut self, peer: usize, region: Region) {
        let loan = Arc::new(Loan { region, state: AtomicU8::new(OFFERED) });
        self.lent.push((self.members[peer], Arc::clone(&loan)));
        self.post(peer, Letter::Loan(loan));
    }

    fn settle(&self, receives: &[(usize, Region)], land: impl Fn(&Region, &Region)) -> Result<()> {
        receives.iter().try_for_each(|(peer, to)| self.borrow(self.members[*peer], |from| land(from, to)))?;
        self.lent.iter().try_for_each(|(member, loan)| self.team.wait_for(self.own, *member, |_| loan.is_over()))
    }

    fn borrow(&self, member: usize, read: impl FnOnce(&Region)) -> Result<()> {
        /// Gives a loan back even if reading it panics.
        struct Borrowed<'a>(&'a Team, usize, &'a Loan);

        impl Drop for Borrowed<'_> {
            fn drop(&mut self) {
                self.0.ring(self.1, |_| self.2.state.store(OVER, Ordering::SeqCst));
            }
        }

        let letter = self.team.wait_for(self.own, member, |papers| {
            let Entry::Occupied(mut queue) = papers.inbox.entry((self.context, member)) else { return None };
            if queue.get().len() > 1 { queue.get_mut().pop_front() } else { queue.remove().pop_front() }
        })?;
        match letter {
            Letter::Note(mut bytes) => read(&Region::dense(bytes.as_mut_ptr(), 1, &[bytes.len()])),
            Letter::Loan(loan) if loan.answer(IN_USE) => {
                let _borrowed = Borrowed(&self.team, member, &loan);
                read(&loan.region);
            }
            Letter::Loan(_) => {
                self.team.check()?;
                return Err(transport_error(format_args!("rank {member} has withdrawn from the call")));
            }
        }
        Ok(())
    }

    /// Says what this rank is about to write, for the others to read after the next round.
    pub fn claim(&self, claim: Claim) {
        self.team.papers(self.own).claims.insert(self.context, claim);
    }

    /// The first other rank whose claim passes the test.
    pub fn claimant(&self, test: impl Fn(&Claim) -> bool) -> Option<usize> {
        let has_passed = |member: usize| self.team.papers(member).claims.get(&self.context).is_some_and(&test);
        self.members.iter().position(|&member| member != self.own && has_passed(member))
    }
}

/// Ends a seat's loans when it is dropped, whatever has happened.
struct Lender<'a>(&'a mut Seat);

impl Drop for Lender<'_> {
    fn drop(&mut self) {
        let Seat { team, own, lent, .. } = &mut *self.0;
        if std::thread::panicking() {
            team.poison(format_args!("rank {own} panicked in a collective call"));
        }
        for (_, loan) in lent.drain(..).filter(|(_, loan)| loan.is_over().is_none() && !loan.answer(OVER)) {
            team.wait(*own, |_| loan.is_over());
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.team.papers(self.own).claims.remove(&self.context);
    }
}

// SAFETY: `wait` copies into the receives alone, and its guard ends every loan.
unsafe impl Transport for Seat {
    fn check(&self) -> Result<()> {
        self.team.check()
    }

    unsafe fn start(&mut self, sends: &[Message], receives: &[Message]) -> Result<()> {
        let region = |message: &Message| Region::dense(message.start, 1, &[message.len]);
        for send in sends {
            if send.len <= NOTE_BYTES {
                // SAFETY: the caller's promise.
                self.post(send.peer, Letter::Note(unsafe { std::slice::from_raw_parts(send.start, send.len) }.into()));
            } else {
                self.lend(send.peer, region(send));
            }
        }
        self.expected.clear();
        self.expected.extend(receives.iter().map(|receive| (receive.peer, region(receive))));
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        let seat = Lender(self);
        // SAFETY: the source is on loan, and the caller of `start` vouches for the destination.
        let settled = seat.0.settle(&seat.0.expected, |from, to| unsafe { copy_region(from, to, Cold::default()) });
        seat.0.expected.clear();
        settled
    }
}
