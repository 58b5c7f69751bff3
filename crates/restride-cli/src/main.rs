//! The `restride` command.

mod bench;
mod fft;
mod files;
mod kernel;
mod list;
mod messages;
mod ranks;
#[cfg(unix)]
mod signals;
mod writing;

use std::process::ExitCode;

use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};
use clap::{Parser, Subcommand};

/// Moves N-dimensional arrays between layouts at the speed of memory.
#[derive(Parser)]
#[command(name = "restride", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// How many threads to use [default: RESTRIDE_NUM_THREADS, else OMP_NUM_THREADS, else all cores]
    #[arg(long, global = true, allow_negative_numbers = true, value_name = "N")]
    threads: Option<usize>,
}

#[derive(Subcommand)]
enum Command {
    /// Print a file's shape, element type and order
    Info(files::Info),
    /// Write an array with its axes in another order
    Permute(files::Permute),
    /// Write an array's elements in the layout that tags describe
    Relayout(files::Relayout),
    /// Write the Fourier transform of an array
    Fft(fft::Transform),
    /// Print the source of a kernel that copies between two layouts
    Kernel(kernel::Kernel),
    /// Measure speed on this machine
    #[command(subcommand)]
    Bench(bench::Bench),
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(help) if !help.use_stderr() || help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            help.exit()
        }
        Err(mistake) => {
            // What is wrong, without the usage that follows it.
            let text = mistake.to_string();
            let lines = text
                .lines()
                .map(str::trim)
                .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
            let words: Vec<&str> = lines.filter(|line| !line.is_empty()).collect();
            let stray = mistake.get(ContextKind::InvalidArg).filter(|_| mistake.kind() == ErrorKind::UnknownArgument);
            let is_number = stray.is_some_and(|stray| stray.to_string().trim_end_matches(',').parse::<usize>().is_ok());
            let hint = if is_number { "; write a list without spaces, as in 2,0,1, or quote it" } else { "" };
            eprintln!("restride: {}{hint}", words.join(" ").trim_start_matches("error: "));
            return ExitCode::from(2);
        }
    };
    match run(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(refusal) => {
            messages::report(refusal);
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { command, threads }: Arguments) -> Result<()> {
    if let Some(count) = threads {
        restride::set_num_threads(count)?;
    }
    #[cfg(unix)]
    restride::unstable::on_hidden_name(signals::remove_on_signal);
    match command {
        Command::Info(info) => info.run(),
        Command::Permute(permute) => permute.run(),
        Command::Relayout(relayout) => relayout.run(),
        Command::Fft(transform) => transform.run(),
        Command::Kernel(kernel) => kernel.run(),
        Command::Bench(bench) => bench.run(),
    }
}
