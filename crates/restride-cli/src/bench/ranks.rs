//! What the benchmarks across ranks share: their options, their clock and their table.

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Args;
use restride::Op;
use restride::dist::Comm;
use serde::Serialize;

use super::permute::buffer;
use super::plain_copy::{PLAIN_COPIES, copy_on_threads, helpers_for};
use super::{HEADING, columns};
use crate::ranks::Ranks;

/// Small cases are repeated until about this many bytes have moved, so that the clock can time them.
const BYTES_PER_TIMING: usize = 1 << 20;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    ranks: Ranks,
    /// Take the best of this many runs
    #[arg(long, default_value_t = 5, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Measurement {
    case: String,
    /// On all ranks together.
    bytes: u64,
    seconds: f64,
    copy_seconds: f64,
    of_a_copy: f64,
}

/// One rank's part in a benchmark.
pub struct Contest<'a> {
    pub comm: Comm,
    options: &'a Options,
    results: Vec<Measurement>,
}

impl Options {
    /// There are `usually` as many ranks, unless the user says.
    pub fn run(&self, usually: usize, cases: impl Fn(&mut Contest<'_>) -> Result<()> + Sync) -> Result<()> {
        self.ranks.run(usually, |comm| {
            let mut contest = Contest { comm, options: self, results: Vec::new() };
            cases(&mut contest)?;
            if contest.comm.rank() == 0 { contest.report() } else { Ok(()) }
        })
    }
}

impl Contest<'_> {
    /// Collective. Times `call` in turns with every rank's plain copy of its own `bytes`.
    pub fn measure(
        &mut self,
        case: String,
        bytes: usize,
        mut call: impl FnMut() -> restride::Result<()>,
    ) -> Result<()> {
        let mut total = [bytes as u64];
        self.comm.all_reduce_in_place(&mut total, Op::Sum)?;
        let calls = (BYTES_PER_TIMING * self.comm.size() / (total[0] as usize).max(1)).clamp(1, 200);
        let (mut src, mut dst) = (buffer(bytes)?, buffer(bytes)?);
        fastrand::Rng::with_seed(0).fill(&mut src);
        let helpers = helpers_for(if bytes < BYTES_PER_TIMING { 1 } else { restride::num_threads() })?;
        let (mut seconds, mut copy_seconds) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..self.options.repeats {
            for copy in PLAIN_COPIES {
                let plain = || {
                    copy_on_threads(copy, helpers.as_ref(), &src, std::hint::black_box(&mut dst));
                    Ok(())
                };
                copy_seconds = copy_seconds.min(self.seconds_of_slowest(calls, plain)?);
            }
            seconds = seconds.min(self.seconds_of_slowest(calls, &mut call)?);
        }
        self.results.push(Measurement {
            case,
            bytes: total[0],
            seconds,
            copy_seconds,
            of_a_copy: copy_seconds / seconds,
        });
        Ok(())
    }

    /// Collective. Fails unless the last case's result is right on every rank.
    pub fn check(&self, is_right: bool) -> Result<()> {
        let mut all = [is_right];
        self.comm.all_reduce_in_place(&mut all, Op::And)?;
        ensure!(all[0], "the result of {} is wrong", self.results.last().map_or("", |result| &result.case));
        Ok(())
    }

    fn seconds_of_slowest(&self, calls: usize, mut call: impl FnMut() -> restride::Result<()>) -> Result<f64> {
        self.comm.barrier()?;
        let started = Instant::now();
        (0..calls).try_for_each(|_| call())?;
        let mut seconds = [started.elapsed().as_secs_f64() / calls as f64];
        self.comm.all_reduce_in_place(&mut seconds, Op::Max)?;
        Ok(seconds[0])
    }

    fn report(&self) -> Result<()> {
        let (mut out, ranks, threads) = (std::io::stdout().lock(), self.comm.size(), restride::num_threads());
        if self.options.json {
            return Ok(writeln!(
                out,
                "{:#}",
                serde_json::json!({"ranks": ranks, "threads": threads, "cases": self.results})
            )?);
        }
        writeln!(out, "{HEADING}")?;
        for Measurement { case, bytes, seconds, of_a_copy, .. } in &self.results {
            writeln!(out, "{}  {case}", columns(*of_a_copy, *seconds, *bytes as f64))?;
        }
        Ok(writeln!(
            out,
            "ranks: {ranks}; threads on each: {threads}; GB/s counts bytes read and written on all ranks"
        )?)
    }
}
