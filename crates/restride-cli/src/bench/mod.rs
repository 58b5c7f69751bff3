//! `restride bench`: speed as a fraction of a plain copy.

mod cases;
mod permute;
mod plain_copy;

use std::io::Write;

use anyhow::Result;
use clap::{Args, Subcommand};
use serde::Serialize;

use crate::list::List;
use cases::{Case, Selection};

#[derive(Subcommand)]
pub enum Bench {
    /// Time permutes against a plain copy of as many bytes, and check their results
    Permute(Permute),
}

#[derive(Args)]
pub struct Permute {
    #[command(flatten)]
    cases: Selection,
    /// Take the best of this many runs
    #[arg(long, default_value_t = 5, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

/// The best times for one case.
#[derive(Serialize)]
struct Measurement {
    #[serde(flatten)]
    case: Case,
    bytes: usize,
    seconds: f64,
    copy_seconds: f64,
    of_a_copy: f64,
    planning_seconds: f64,
    plan: String,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let Self::Permute(Permute { cases, repeats, json }) = self;
        let cases = cases.load()?;
        let threads = restride::num_threads();
        let mut bench = permute::HostBench::new(&cases, threads)?;
        let mut out = std::io::stdout().lock();
        let mut results = Vec::new();
        if !json {
            writeln!(out, "{:>9} {:>9} {:>7} {:>9}  case", "of a copy", "ms", "GB/s", "plan, us")?;
        }
        for case in cases {
            let result = bench.measure(case, repeats)?;
            if !json {
                let Measurement { case, bytes, seconds, of_a_copy, planning_seconds, plan, .. } = &result;
                let (ms, speed, planning) = (seconds * 1e3, 2e-9 * *bytes as f64 / seconds, planning_seconds * 1e6);
                let (shape, axes) = (List(case.shape.clone()), List(case.axes.clone()));
                let sliced = if case.steps.is_some() || case.within.is_some() { " sliced," } else { "" };
                writeln!(
                    out,
                    "{of_a_copy:9.2} {ms:9.4} {speed:7.1} {planning:9.0}  {} {shape}{sliced} axes {axes}: {plan}",
                    case.dtype
                )?;
            }
            results.push(result);
        }
        let ratios = results.iter().map(|result| result.of_a_copy);
        let mean = (ratios.clone().map(f64::ln).sum::<f64>() / results.len() as f64).exp();
        let worst = ratios.fold(f64::INFINITY, f64::min);
        if json {
            writeln!(
                out,
                "{:#}",
                serde_json::json!({"threads": threads, "mean": mean, "worst": worst, "cases": results})
            )?;
        } else {
            writeln!(
                out,
                "{mean:9.2} geometric mean, {worst:.2} at worst; threads: {threads}; GB/s counts bytes read and written"
            )?;
        }
        Ok(())
    }
}
