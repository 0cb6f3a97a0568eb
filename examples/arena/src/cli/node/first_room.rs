//! The console acts on the first room, whichever node has it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arena::game::Score;
use arena::room::{self, Match};
use frameloop::{BoxError, Builder, Handle, Host};
use frameloop_cluster::{Error, Node};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::cli::command::{Command, HELP};
use crate::cli::desk::{Desk, Outcome};
use crate::cli::report::{self, Report, Scoreboard};

const CLUSTER_HELP: &str =
    "revive arena-2  let a room that has failed, or was set aside, go on from its last checkpoint";

/// How long the last line waits for a room on another node.
const LAST_LINE_PATIENCE: Duration = Duration::from_secs(1);
/// Between two tries to reach a room that is on its way.
const RETRY_REST: Duration = Duration::from_millis(50);

/// What a node answers about a line.
type Done = Result<Outcome, String>;

#[derive(Clone)]
pub struct FirstRoom {
    host: Host,
    lease: Duration,
    scoreboard: Scoreboard,
    /// The checksum and the score with which it last left this node.
    parting: watch::Sender<Option<(u64, Score)>>,
}

impl FirstRoom {
    pub fn new(host: &Host, lease: Duration) -> Self {
        Self { host: host.clone(), lease, scoreboard: Scoreboard::default(), parting: watch::Sender::default() }
    }

    pub fn follow(&self, builder: Builder<Match>) -> Builder<Match> {
        let parting = self.parting.clone();
        self.scoreboard.follow(builder).on_end(move |state, _| {
            parting.send_replace(Some((state.world.checksum(), state.world.score())));
            async { Ok(()) }
        })
    }

    pub fn here(&self) -> Option<Handle<Match>> {
        self.host.find(&room::name(1)).filter(|handle| handle.end_reason().is_none())?.downcast()
    }

    pub fn status_line(&self) -> String {
        let first = match self.here() {
            Some(handle) => self.scoreboard.status_line(&handle.status()),
            None => format!("{} is not on this node", room::name(1)),
        };
        format!("{first}  rooms here: {}{}", self.host.len(), report::unsaved_rooms(&self.host))
    }

    /// For a line of another node's console.
    pub async fn answer(self, line: Vec<u8>) -> Result<Vec<u8>, BoxError> {
        Ok(serde_json::to_vec(&self.carry_out_here(str::from_utf8(&line)?).await)?)
    }

    async fn carry_out_here(&self, line: &str) -> Done {
        let Some(handle) = &self.here() else { return Ok(Outcome::Gone) };
        Desk { handle, scoreboard: &self.scoreboard }.carry_out(line.parse()?).await.map_err(|error| error.to_string())
    }

    pub async fn carry_out(&self, node: &Node, line: &str) -> Result<Outcome> {
        if let ["revive", names @ ..] = &line.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
            ensure!(names.len() == 1, "`revive` needs the name of one room, as in `revive arena-2`");
            node.revive(names[0]).await?;
            return Ok(Outcome::Nothing);
        }
        match line.parse().map_err(|cause: String| anyhow!(cause))? {
            Command::Quit => Ok(Outcome::Quit),
            Command::Help => Ok(Outcome::Say(format!("{HELP}\n{CLUSTER_HELP}"))),
            _ => self.tell(node, line).await,
        }
    }

    /// Has the line carried out at most once. It waits for a room whose node has died to be taken over.
    async fn tell(&self, node: &Node, line: &str) -> Result<Outcome> {
        let (name, deadline) = (room::name(1), Instant::now() + 3 * self.lease + Duration::from_secs(5));
        while Instant::now() < deadline {
            let answer = async {
                // A room that runs here is reached without the database.
                if self.here().is_some() {
                    return Ok(None);
                }
                let room = node.open(&name).await?;
                match room.here() {
                    Some(_) => Ok(None),
                    None => node.call(room.node(), line.into()).await.map(Some),
                }
            };
            let done = match answer.await {
                Ok(None) => self.carry_out_here(line).await,
                Ok(Some(answer)) => serde_json::from_slice(&answer).context("the node's answer is unreadable")?,
                Err(Error::NotDelivered { .. }) => Ok(Outcome::Gone),
                Err(error) => return Err(error.into()),
            };
            if !matches!(done, Ok(Outcome::Gone)) {
                return done.map_err(|cause| anyhow!(cause));
            }
            sleep(RETRY_REST).await;
        }
        bail!("{name} is waiting for a node")
    }

    /// The room as it left this node, or else as it stands on its own.
    pub async fn last_report(&self, node: &Node, was_here: Option<Handle<Match>>) -> Option<Report> {
        let report = async {
            let Some(handle) = was_here else {
                let Ok(Outcome::Report(report)) = self.tell(node, "status").await else { return None };
                return Some(report);
            };
            handle.ended().await.ok()?;
            let (checksum, score) = (*self.parting.borrow())?;
            Some(Report::of(&handle.status(), checksum, score))
        };
        timeout(LAST_LINE_PATIENCE, report).await.ok().flatten()
    }
}
