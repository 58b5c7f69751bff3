//! `all_to_all_v`: rows in uneven groups. The ranks first tell each other how many are coming.

use super::Comm;
use super::call::Intent;
use super::exchange::Exchange;
use crate::copy::Cold;
use crate::error::{Result, Tuple, error};
use crate::layout::{Operand, Region};

pub(super) const NAME: &str = "all_to_all_v";

/// An exchange of rows whose counts are known.
#[derive(Debug)]
pub struct Rows {
    src: Operand,
    sent: Vec<usize>,
    received: Vec<usize>,
    /// Which call announced them. Other threads may make calls before they are delivered.
    call: u64,
}

impl Rows {
    /// Collective. `counts` says how many rows of `src` go to each rank.
    pub fn announce(comm: &Comm, src: Operand, counts: &[usize]) -> Result<Self> {
        let mut call = comm.begin(NAME, check(&src, counts, comm.size()))?;
        let mut counts = [counts.iter().map(|&count| count as u64).collect(), vec![0; comm.size()]];
        let [sends, receives] = counts.each_mut().map(|counts| {
            let all = Region::dense(counts.as_mut_ptr().cast(), size_of::<u64>(), &[counts.len()]);
            (0..counts.len()).map(|peer| (peer, all.entry(peer))).collect()
        });
        // SAFETY: the regions are the two vectors.
        unsafe { call.exchange(Exchange { sends, receives, ..Exchange::default() }) }?;
        let [sent, received] = counts.map(|counts| counts.into_iter().map(|count| count as usize).collect());
        Ok(Self { src, sent, received, call: call.calls })
    }

    /// How many rows come from each rank.
    pub fn counts(&self) -> &[usize] {
        &self.received
    }

    /// The shape of all that is coming.
    pub fn shape(&self) -> Vec<usize> {
        let mut shape = self.src.shape().to_vec();
        shape[0] = self.received.iter().fold(0, |sum, &count| sum.saturating_add(count));
        shape
    }

    /// Collective. Moves the rows.
    ///
    /// # Safety
    /// As for [`Collective::run`](super::Collective::run), with the source that was announced.
    pub unsafe fn deliver(&self, comm: &Comm, dst: &Operand) -> Result<()> {
        let arguments = format!("the rows announced in call {}", self.call);
        let intent = Intent { arguments, src: Some(&self.src.region), dst: Some(&dst.region), ..Intent::default() };
        let intent = dst.check_takes(&self.src.item, &self.shape()).map(|()| intent);
        // SAFETY: the caller's promise.
        let mut call = unsafe { comm.begin_with(NAME, intent) }?;
        let (src, dst) = (call.src.take().unwrap_or_else(|| self.src.region.clone()), &dst.region);
        let groups = |rows: &Region, counts: &[usize]| {
            let mut end = 0;
            let group = |&count| {
                end += count;
                rows.clone().narrowed(0, end - count..end)
            };
            counts.iter().map(group).enumerate().collect()
        };
        let (sends, receives) = (groups(&src, &self.sent), groups(dst, &self.received));
        // SAFETY: the caller's promise, and the call has separated the sources from the destinations.
        unsafe { call.exchange(Exchange { sends, receives, cold: Cold::for_job(dst.bytes()), ..Exchange::default() }) }
    }
}

fn check(src: &Operand, counts: &[usize], size: usize) -> Result<String> {
    let total: u128 = counts.iter().map(|&count| count as u128).sum();
    match src.shape() {
        _ if counts.len() != size => Err(error!(Value, "there are {size} ranks, but {} counts", counts.len())),
        [rows, row @ ..] if *rows as u128 == total => Ok(format!("{}, rows of shape {}", src.item, Tuple(row))),
        shape => Err(error!(Value, "the counts add up to {total} rows, but the shape is {}", Tuple(shape))),
    }
}
