//! A match's state in one line, for people or for programs.

use std::fmt;
use std::time::Duration;

use arena::game::Score;
use arena::room::{self, Match};
use frameloop::{AnyHandle, Builder, Handle, Host, Status};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

/// What `status`, the exit and a replay print.
#[derive(Serialize, Deserialize)]
pub struct Report {
    frame: u64,
    elapsed_ns: u128,
    pub paused: bool,
    steps: Steps,
    checksum: String,
    /// Set while its saves fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    unsaved: Option<Unsaved>,
    #[serde(skip)]
    score: Score,
}

#[derive(Serialize, Deserialize)]
struct Unsaved {
    saved_frame: Option<u64>,
    error: String,
}

impl Unsaved {
    fn of(status: &Status) -> Option<Self> {
        Some(Self { saved_frame: status.saved_frame(), error: status.save_error()?.to_string() })
    }

    fn warning(&self) -> String {
        match self.saved_frame {
            Some(frame) => format!("NOT SAVED since frame {frame}"),
            None => "NOT SAVED".into(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Steps {
    physics: u64,
    ai: u64,
    score: u64,
}

impl Report {
    pub fn new(status: &Status, state: &Match) -> Self {
        Self::of(status, state.world.checksum(), state.world.score())
    }

    pub fn of(status: &Status, checksum: u64, score: Score) -> Self {
        let steps = |schedule| status.steps(schedule).unwrap_or_default();
        Self {
            frame: status.frame(),
            elapsed_ns: status.elapsed().as_nanos(),
            paused: status.is_paused(),
            steps: Steps { physics: steps("physics"), ai: steps("ai"), score: steps("score") },
            checksum: format!("{checksum:016x}"),
            unsaved: Unsaved::of(status),
            score,
        }
    }

    /// Reads the status inside the closure, so that it is of the same frame as the checksum.
    pub async fn take(handle: &Handle<Match>) -> Result<Self, frameloop::Error> {
        let inside = handle.clone();
        handle.with(move |state| Self::new(&inside.status(), state)).await
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { frame, elapsed_ns, paused, steps: Steps { physics, ai, score }, checksum, .. } = self;
        let (clock, Score { red, blue }) = (clock(Duration::from_nanos(*elapsed_ns as u64)), self.score);
        write!(f, "{clock}  red {red}:{blue} blue  frame {frame}  {}", if *paused { "paused  " } else { "" })?;
        write!(f, "steps: physics {physics}, ai {ai}, score {score}  checksum {checksum}")?;
        if let Some(unsaved) = &self.unsaved {
            write!(f, "  {}: {}", unsaved.warning(), unsaved.error)?;
        }
        Ok(())
    }
}

/// How a report travels between nodes. Its printed JSON has no score, but its line for people has.
pub mod with_score {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Report;

    pub fn serialize<S: Serializer>(report: &Report, out: S) -> Result<S::Ok, S::Error> {
        (report, report.score).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Report, D::Error> {
        Deserialize::deserialize(from).map(|(report, score)| Report { score, ..report })
    }
}

/// The first room's score as it was last published.
#[derive(Clone, Default)]
pub struct Scoreboard(watch::Sender<Score>);

impl Scoreboard {
    pub fn follow(&self, builder: Builder<Match>) -> Builder<Match> {
        let shown = self.0.clone();
        builder.publish("scoreboard", move |state, _| _ = shown.send_replace(state.world.score()))
    }

    /// Needs no answer from the loop, so it also shows the progress of a long advance.
    pub fn status_line(&self, status: &Status) -> String {
        status_line(status, *self.0.borrow())
    }
}

fn status_line(status: &Status, Score { red, blue }: Score) -> String {
    let mode = status.advancing_to().map_or(status.mode().to_string(), |end| format!("advancing to {}", clock(end)));
    let reached = status.past().map(|past| *past.end()).filter(|last| *last > status.frame());
    let mode = reached.map_or(mode, |last| format!("rewound from {last}"));
    let (elapsed, frame, rate, speed) = (clock(status.elapsed()), status.frame(), status.rate(), status.speed());
    let mut line = format!("{elapsed}  red {red}:{blue} blue  frame {frame}  {mode}  {rate}  speed {speed}");
    if !status.dropped().is_zero() {
        line += &format!("  dropped {:.2?}", status.dropped());
    }
    if let Some(unsaved) = Unsaved::of(status) {
        line += &format!("  {}", unsaved.warning());
    }
    line
}

/// The end of the status line, while the saves of rooms other than the first fail.
pub fn unsaved_rooms(host: &Host) -> String {
    let first = room::name(1);
    let is_unsaved = |room: &AnyHandle| room.name() != first && room.health().save_error().is_some();
    match host.loops().into_iter().filter(is_unsaved).count() {
        0 => String::new(),
        count => format!("  other rooms NOT SAVED: {count}"),
    }
}

fn clock(time: Duration) -> String {
    format!("{:02}:{:02}.{:03}", time.as_secs() / 60, time.as_secs() % 60, time.subsec_millis())
}
