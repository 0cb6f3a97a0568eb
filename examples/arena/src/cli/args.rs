//! The flags.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use arena::game::{DEFAULT_BOTS, MAX_BOTS};
use arena::room::DEFAULT_PAST;
use clap::builder::RangedU64ValueParser;
use clap::{Parser, Subcommand};

use super::duration;

/// Each room holds a physics world, whether or not anyone is in it.
pub const MAX_ROOMS: u64 = 10_000;

/// A multiplayer ball game, served by frameloop. While it runs, type `help` for the console's commands.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    pub tool: Option<Tool>,
    #[command(flatten)]
    pub serve: ServeArgs,
    /// Print one line of JSON for `status` and one at the exit, and nothing else on standard output
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Tool {
    /// Run a recording again, and check that it gives the same match
    Replay(ReplayArgs),
}

#[derive(clap::Args)]
pub struct ServeArgs {
    /// Decides the match: the same seed gives the same match
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// How many bots play, in both teams together
    #[arg(long, value_name = "N", default_value_t = DEFAULT_BOTS, value_parser = count(0, MAX_BOTS as u64))]
    pub bots: usize,
    /// Start the first room paused
    #[arg(long)]
    pub paused: bool,
    /// End after this much simulated time, such as 30s or 1m30s
    #[arg(long, value_name = "TIME", value_parser = duration::parse, allow_hyphen_values = true)]
    pub duration: Option<Duration>,
    /// How many matches to host; those after the first run only while someone is there
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1, MAX_ROOMS))]
    pub rooms: usize,
    /// Keep this much of each room's past, to rewind it; 0 keeps none [default: 60s, of the first room alone]
    #[arg(long, value_name = "TIME", value_parser = duration::parse, allow_hyphen_values = true)]
    pub keep_past: Option<Duration>,

    /// Serve on this address; port 0 takes a free one [default: 127.0.0.1:7878, or a free port if that is taken]
    #[arg(long, value_name = "ADDR", value_parser = address, help_heading = "Network")]
    pub listen: Option<SocketAddr>,
    /// Serve nothing
    #[arg(long, conflicts_with = "listen", help_heading = "Network")]
    pub no_listen: bool,
    /// The inspector's token, needed behind a proxy and on any address but loopback
    #[arg(long, env = "ARENA_TOKEN", hide_env_values = true, help_heading = "Network")]
    pub token: Option<String>,
    /// Let the inspector be reached under this name, as through a proxy; may be repeated
    #[arg(long, value_name = "NAME", requires = "token", help_heading = "Network")]
    pub hostname: Vec<String>,

    /// Record the first room, for `arena replay`
    #[arg(long, value_name = "FILE", help_heading = "Files")]
    pub record: Option<PathBuf>,
    /// Let --record replace any file, and --save one that is not a saved match
    #[arg(long, help_heading = "Files")]
    pub overwrite: bool,
    /// Save on exit: the first room to a file, or every room to a folder (one that exists, or ends in a slash)
    #[arg(long, value_name = "PATH", help_heading = "Files")]
    pub save: Option<PathBuf>,
    /// Also save this often while running, such as 5s
    #[arg(long, value_name = "TIME", requires = "save", value_parser = save_period, allow_hyphen_values = true, help_heading = "Files")]
    pub save_every: Option<Duration>,
    /// Go on with the first room from a file, or with every room from a folder, whatever --seed and --bots say
    #[arg(long, value_name = "PATH", help_heading = "Files")]
    pub restore: Option<PathBuf>,
    /// Have a fault write its room's kept past into this folder, for `arena replay`
    #[arg(long, value_name = "FOLDER", help_heading = "Files")]
    pub flight_recorder: Option<PathBuf>,
}

impl ServeArgs {
    /// How much of its past the room with this number keeps, if any.
    pub fn past_of(&self, number: usize) -> Option<Duration> {
        self.keep_past.or((number == 1).then_some(DEFAULT_PAST)).filter(|span| !span.is_zero())
    }
}

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// A file that --record wrote
    pub file: PathBuf,
    /// Stop after this frame
    #[arg(long, value_name = "N")]
    pub to_frame: Option<u64>,
    /// Jump to this frame by way of the nearest keyframe; after a rewind, to the one that the match went on with
    #[arg(long, value_name = "N", conflicts_with = "to_frame")]
    pub seek: Option<u64>,
}

fn count(min: u64, max: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(min..=max)
}

fn save_period(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(1)..=Duration::from_secs(86_400);
    Some(duration::parse(text)?).filter(|period| allowed.contains(period)).ok_or("it must be from 1ms to 24h".into())
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let hint = |cause: &dyn std::fmt::Display| format!("{cause} (write a host and a port, like 127.0.0.1:7878)");
    let mut found = text.trim().to_socket_addrs().map_err(|error| hint(&error))?;
    found.next().ok_or_else(|| hint(&"the host has no address"))
}
