//! A match's state in one line, for people or for programs.

use std::fmt;
use std::time::Duration;

use arena::game::Score;
use arena::room::{Match, Room};
use frameloop::{Handle, Status};
use serde::{Deserialize, Serialize};

/// What `status`, the exit and a replay print.
#[derive(Serialize, Deserialize)]
pub struct Report {
    frame: u64,
    elapsed_ns: u128,
    pub paused: bool,
    steps: Steps,
    checksum: String,
    #[serde(skip)]
    score: Score,
}

#[derive(Serialize, Deserialize)]
struct Steps {
    physics: u64,
    ai: u64,
    score: u64,
}

impl Report {
    pub fn new(status: &Status, state: &Match) -> Self {
        Self::of(status, state.world.checksum(), state.world.view().score)
    }

    pub fn of(status: &Status, checksum: u64, score: Score) -> Self {
        let steps = |schedule| status.steps(schedule).unwrap_or_default();
        Self {
            frame: status.frame(),
            elapsed_ns: status.elapsed().as_nanos(),
            paused: status.is_paused(),
            steps: Steps { physics: steps("physics"), ai: steps("ai"), score: steps("score") },
            checksum: format!("{checksum:016x}"),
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
        write!(f, "steps: physics {physics}, ai {ai}, score {score}  checksum {checksum}")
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

/// Needs no answer from the loop, so it also shows the progress of a long advance.
pub fn status_line(room: &Room) -> String {
    let (status, Score { red, blue }) = (room.handle.status(), room.scenes.borrow().view.score);
    let mode = status.advancing_to().map_or(status.mode().to_string(), |end| format!("advancing to {}", clock(end)));
    let reached = status.past().map(|past| *past.end()).filter(|last| *last > status.frame());
    let mode = reached.map_or(mode, |last| format!("rewound from {last}"));
    let (elapsed, frame, rate, speed) = (clock(status.elapsed()), status.frame(), status.rate(), status.speed());
    let line = format!("{elapsed}  red {red}:{blue} blue  frame {frame}  {mode}  {rate}  speed {speed}");
    if status.dropped().is_zero() { line } else { format!("{line}  dropped {:.2?}", status.dropped()) }
}

fn clock(time: Duration) -> String {
    format!("{:02}:{:02}.{:03}", time.as_secs() / 60, time.as_secs() % 60, time.subsec_millis())
}
