//! Benchmarks of frameloop beside its peers, on the same work in the same run.
//!
//! A **measure** runs **trials**, each in a fresh process, taking its **contenders** in turns. It turns their readings
//! into the **rows** of a report.

#[cfg(feature = "bevy")]
mod bevy;
mod contender;
mod effort;
mod fleet;
mod hand_written;
mod measure;
mod os;
mod phases;
mod probe;
mod report;
mod ring;
mod search;
mod stats;
mod trial;
mod work;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser, Subcommand, value_parser};

use crate::contender::Contender;
use crate::effort::Effort;
use crate::measure::Measure;
use crate::report::Report;
use crate::search::MAX_LOOPS;
use crate::trial::{Job, Load, Trial};

/// Measures frameloop beside its peers. Build with `--release`, add `--features bevy` for Bevy, and keep the machine
/// otherwise idle.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
struct Options {
    /// The measures to take [default: all, but for `cluster` and `sleeping` where there is no PostgreSQL]
    measures: Vec<Measure>,
    /// One short round and a coarse search: shows that it works, not how fast
    #[arg(long)]
    quick: bool,
    /// How many trials each median is taken over (the searches always take the best two of three)
    #[arg(long, default_value_t = 3, conflicts_with = "quick", value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// Makes every trial this many times as long
    #[arg(long, default_value_t = 1, conflicts_with = "quick", value_parser = value_parser!(u32).range(1..=100))]
    stretch: u32,
    /// Prints JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Also draws the run as an SVG chart
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Runs one contender's 60 Hz loops in this process, for a profiler, and prints the readings
    Run {
        contender: Contender,
        /// How many loops
        #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..=MAX_LOOPS as i64))]
        loops: u32,
        /// For how long, after the warm-up
        #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..=3_600))]
        seconds: u64,
        /// What each loop does
        #[arg(long, default_value = "trivial")]
        load: Load,
        /// Reads the CPU per frame instead of the lateness, so that the work reads no clock
        #[arg(long)]
        cpu: bool,
        /// Runs one loop's frames back to back instead (`spawn`, `host`, `ring` or `bevy`)
        #[arg(long, conflicts_with_all = ["loops", "load", "cpu"])]
        flat_out: bool,
    },
    /// The child process of a measure
    #[command(hide = true)]
    Trial { json: String },
    /// The child process of a cluster's trial
    #[command(hide = true)]
    Node,
    /// The child process of a trial with players
    #[command(hide = true)]
    Rooms,
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    let trial = match cli.command {
        None => return run_measures(cli.options),
        Some(Command::Rooms) => return trial::serve_rooms(),
        Some(Command::Node) => return trial::serve_as_node(),
        Some(Command::Trial { json }) => serde_json::from_str(&json).context("not a trial")?,
        Some(Command::Run { contender, loops, seconds, load, cpu, flat_out }) => {
            let job = match (flat_out, cpu) {
                (true, _) => Job::FlatOut,
                (false, true) => Job::Cpu { load, loops: loops as usize },
                (false, false) => Job::Lateness { load, loops: loops as usize },
            };
            Trial { contender, job, window: Duration::from_secs(seconds) }
        }
    };
    println!("{}", serde_json::to_string(&trial.run_here()?)?);
    Ok(())
}

fn run_measures(Options { measures, quick, rounds, stretch, json, chart }: Options) -> Result<()> {
    if cfg!(debug_assertions) {
        eprintln!("warning: the figures of a debug build mean nothing; build with --release");
    }
    if let Some(path) = &chart {
        // Fails before minutes of measuring, and leaves an earlier chart whole until there is a new one.
        let opened = fs::File::options().create(true).append(true).open(path);
        opened.with_context(|| format!("cannot write the chart to {}", path.display()))?;
    }

    let effort = if quick { Effort::QUICK } else { Effort { quick, rounds, stretch: f64::from(stretch) } };
    let mut report = Report::new(effort);
    for measure in
        Measure::all().filter(|measure| measures.is_empty() && measure.is_default() || measures.contains(measure))
    {
        eprint!("{} ", measure.name());
        let started = Instant::now();
        match measure.take(effort) {
            Ok(figures) => report.add(&measure.name(), figures),
            Err(error) => report.failures.push(format!("{}: {error:#}", measure.name())),
        }
        eprintln!(" {:.0} s", started.elapsed().as_secs_f64());
    }

    println!("{}", if json { serde_json::to_string_pretty(&report)? } else { report.table() });
    if let Some(path) = &chart {
        fs::write(path, report.chart()).with_context(|| format!("cannot write the chart to {}", path.display()))?;
    }
    ensure!(report.failures.is_empty(), "some measures failed:\n{}", report.failures.join("\n"));
    Ok(())
}
