//! The flags.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use arena::game::{DEFAULT_BOTS, MAX_BOTS};
use arena::room::{DEFAULT_PAST, MAX_ROOMS, Match};
use axum::http::Uri;
use clap::builder::RangedU64ValueParser;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use frameloop::Builder;
use frameloop_inspect::Token;

use super::duration;

pub const DEFAULT_LEASE: Duration = Duration::from_secs(10);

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

impl Args {
    /// Exits with the cause if a flag is bad, or if some do not go together.
    pub fn read() -> Self {
        let args = Self::parse();
        if let Some(cause) = args.serve.conflict().filter(|_| args.tool.is_none()) {
            Self::command().error(ErrorKind::ArgumentConflict, cause).exit();
        }
        args
    }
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
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1, MAX_ROOMS as u64))]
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
    /// The token for the inspector and /metrics [default: a random one, in the link that is printed]
    #[arg(long, env = "ARENA_TOKEN", hide_env_values = true, help_heading = "Network")]
    token: Option<String>,
    /// Let the inspector be reached under this name, as through a proxy; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "Network")]
    pub hostname: Vec<String>,

    /// Be a node of the cluster in this database: sqlite:FILE, or postgres://USER:PASSWORD@HOST/DATABASE
    // It has no parser, since clap repeats a value that one refuses.
    #[arg(long, value_name = "URL", env = "ARENA_CLUSTER", hide_env_values = true, help_heading = "Cluster")]
    cluster: Option<String>,
    /// How long after this node's last sign of life its rooms are taken over [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = lease, allow_hyphen_values = true, help_heading = "Cluster")]
    pub lease: Option<Duration>,
    /// Where browsers reach this node, such as https://one.example.com [default: the listening address]
    #[arg(long, value_name = "URL", value_parser = url, conflicts_with = "no_listen", help_heading = "Cluster")]
    pub advertise: Option<String>,

    /// Record the first room, for `arena replay`
    #[arg(long, value_name = "FILE", help_heading = "Files")]
    pub record: Option<PathBuf>,
    /// Let --record replace any file, and --save one that is not a saved match
    #[arg(long, help_heading = "Files")]
    pub overwrite: bool,
    /// Save on exit: one room to a file, or any number to a folder (one that exists, or ends in a slash)
    #[arg(long, value_name = "PATH", help_heading = "Files")]
    pub save: Option<PathBuf>,
    /// Also save this often while running, such as 5s
    #[arg(long, value_name = "TIME", requires = "save", value_parser = save_period, allow_hyphen_values = true, help_heading = "Files")]
    pub save_every: Option<Duration>,
    /// Go on with the first room from a file, or with every room from a folder, whatever --seed and --bots say; if --save
    /// names the same path, it need not exist yet
    #[arg(long, value_name = "PATH", help_heading = "Files")]
    pub restore: Option<PathBuf>,
    /// Have a fault write its room's kept past into this folder, for `arena replay`
    #[arg(long, value_name = "FOLDER", help_heading = "Files")]
    pub flight_recorder: Option<PathBuf>,
}

impl ServeArgs {
    /// The database's URL, which may hold a password. A variable that is set to nothing counts as not set.
    pub fn cluster(&self) -> Option<&str> {
        let is_unset =
            |url: &&str| url.is_empty() && std::env::var_os("ARENA_CLUSTER").is_some_and(|set| set.is_empty());
        self.cluster.as_deref().filter(|url| !is_unset(url))
    }

    /// The token that was given, or else a new random one.
    pub fn make_token(&self) -> Result<Token, frameloop_inspect::Error> {
        match &self.token {
            Some(secret) => Token::new(secret),
            None => Token::random(),
        }
    }

    fn conflict(&self) -> Option<String> {
        if self.cluster().is_none() {
            let flag = self.lease.map(|_| "--lease").or(self.advertise.as_ref().map(|_| "--advertise"))?;
            return Some(format!("{flag} is for a node of a cluster: give --cluster too, or set ARENA_CLUSTER"));
        }
        if let Some(address) = self.listen
            && address.ip().is_unspecified()
            && self.advertise.is_none()
        {
            return Some(format!(
                "players cannot be sent to {address}: give --advertise, with a URL that reaches this node"
            ));
        }
        let saved = "a cluster keeps its rooms in its database";
        let refused = [
            (self.save.is_some(), "--save", saved),
            (self.restore.is_some(), "--restore", saved),
            (self.record.is_some(), "--record", "a room may leave this node; download its past from the inspector"),
            (self.overwrite, "--overwrite", "a node writes neither a recording nor a save"),
            (self.duration.is_some(), "--duration", "a room outlives its node; end that with `quit` or SIGTERM"),
        ];
        let (_, flag, cause) = refused.into_iter().find(|(is_given, ..)| *is_given)?;
        Some(format!("{flag} cannot be used with --cluster or ARENA_CLUSTER: {cause}"))
    }

    pub fn seed_of(&self, number: usize) -> u64 {
        self.seed.wrapping_add(number as u64 - 1)
    }

    /// Has the room with this number keep its past, if it is to.
    pub fn keep_past_in(&self, number: usize, builder: Builder<Match>) -> Builder<Match> {
        let Some(span) = self.past_of(number) else { return builder };
        let builder = builder.keep_past(span);
        match &self.flight_recorder {
            Some(folder) => builder.flight_recorder(folder),
            None => builder,
        }
    }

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

fn lease(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(100)..=Duration::from_secs(86_400);
    Some(duration::parse(text)?).filter(|lease| allowed.contains(lease)).ok_or("it must be from 100ms to 24h".into())
}

/// A bare host and port are taken for plain HTTP.
fn url(text: &str) -> Result<String, String> {
    let text = if text.contains("://") { text.trim().to_owned() } else { format!("http://{}", text.trim()) };
    let has_good_port = |url: &Uri| {
        url.port_u16().is_some_and(|port| port > 0) || url.authority().map(|all| all.as_str()) == url.host()
    };
    let cause = match text.parse::<Uri>() {
        _ if text.len() > 1_024 => "it is over 1,024 bytes",
        _ if text.contains(['@', '?', '#']) => "it must have no user, query or fragment",
        Ok(url) if !matches!(url.scheme_str(), Some("http" | "https")) => "it must start with http:// or https://",
        Ok(url) if url.host().is_some_and(|host| !host.is_empty()) && has_good_port(&url) => return Ok(text),
        _ => "it is not a URL",
    };
    Err(format!("{cause} (write it like http://10.0.0.5:7878 or https://one.example.com)"))
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let hint = |cause: &dyn std::fmt::Display| format!("{cause} (write a host and a port, like 127.0.0.1:7878)");
    let mut found = text.trim().to_socket_addrs().map_err(|error| hint(&error))?;
    found.next().ok_or_else(|| hint(&"the host has no address"))
}
