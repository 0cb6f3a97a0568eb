use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use frameloop::Rate;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use crate::mail::post::USUAL_LIMIT;
use crate::mail::protocol::{Command, Request};
use crate::tasks::server::Server;
use crate::{Error, MatchState, MatchStatus, NodeId};

/// Controls a match on whichever node has it, and follows it through moves and takeovers. Each command wakes a
/// match that is asleep. It is cheap to clone.
///
/// Each command does what [`Handle`](frameloop::Handle)'s of that name does, **at most once**. It is for operators and
/// matchmakers: players connect to the [address](crate::MatchInfo::address) of the match's node.
///
/// # Errors
///
/// | error | has the command run? |
/// | --- | --- |
/// | [`Error::Refused`] | the loop has answered, with this error; or it is asleep, and no node can restore it |
/// | [`Error::UnknownMatch`], [`Error::NotLive`], [`Error::Store`] | no: the match was not found |
/// | [`Error::NotDelivered`] | no: no node has taken it within the [time limit](Self::with_timeout) |
/// | [`Error::Unanswered`] | that is unknown |
///
/// What a command has changed is lost with the rest, if its node dies before the next checkpoint.
///
/// # Cancel safety
///
/// If a command's future is dropped, the command runs in full or not at all.
#[derive(Clone)]
pub struct Remote {
    server: Arc<Server>,
    name: Arc<str>,
    limit: Duration,
}

impl Remote {
    pub(crate) fn new(server: Arc<Server>, name: &str) -> Self {
        Self { server, name: name.into(), limit: USUAL_LIMIT }
    }

    /// The match's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sets how long each command waits for the match to have a node, and for its answer: 30 s by default, and at most a day.
    /// A database that does not answer can add 15 s.
    #[must_use]
    pub fn with_timeout(self, limit: Duration) -> Self {
        Self { limit: limit.min(Duration::from_secs(86_400)), ..self }
    }

    /// The status, even while a system is stuck.
    pub async fn status(&self) -> Result<MatchStatus, Error> {
        self.command(Command::Status).await
    }

    /// Stops everything. The pause moves with the match.
    pub async fn pause(&self) -> Result<MatchStatus, Error> {
        self.command(Command::Pause).await
    }

    /// Goes on after a pause.
    pub async fn resume(&self) -> Result<MatchStatus, Error> {
        self.command(Command::Resume).await
    }

    /// Changes the frame rate.
    pub async fn set_rate(&self, rate: Rate) -> Result<MatchStatus, Error> {
        self.command(Command::Rate(rate)).await
    }

    /// Changes how many simulated seconds pass in a real one.
    pub async fn set_speed(&self, speed: f64) -> Result<MatchStatus, Error> {
        self.command(Command::Speed(speed)).await
    }

    /// Changes one schedule's rate.
    pub async fn set_schedule_rate(&self, schedule: impl AsRef<str>, rate: Rate) -> Result<MatchStatus, Error> {
        self.command(Command::ScheduleRate(schedule.as_ref().into(), rate)).await
    }

    /// Switches a schedule on or off.
    pub async fn set_schedule_enabled(&self, schedule: impl AsRef<str>, enabled: bool) -> Result<MatchStatus, Error> {
        self.command(Command::ScheduleEnabled(schedule.as_ref().into(), enabled)).await
    }

    /// Switches a system on or off.
    pub async fn set_system_enabled(&self, system: impl AsRef<str>, enabled: bool) -> Result<MatchStatus, Error> {
        self.command(Command::SystemEnabled(system.as_ref().into(), enabled)).await
    }

    /// Switches a root on or off.
    pub async fn set_root_enabled(&self, root: impl AsRef<str>, enabled: bool) -> Result<MatchStatus, Error> {
        self.command(Command::RootEnabled(root.as_ref().into(), enabled)).await
    }

    /// Runs one frame of `delta` on a paused match.
    pub async fn advance(&self, delta: Duration) -> Result<MatchStatus, Error> {
        self.command(Command::Advance(delta)).await
    }

    /// Runs `count` frames on a paused match.
    pub async fn advance_frames(&self, count: u64) -> Result<MatchStatus, Error> {
        self.command(Command::AdvanceFrames(count)).await
    }

    /// Runs one frame on a paused match, up to the schedule's `count`-th next step.
    pub async fn advance_steps(&self, schedule: impl AsRef<str>, count: u64) -> Result<MatchStatus, Error> {
        self.command(Command::AdvanceSteps(schedule.as_ref().into(), count)).await
    }

    /// Cuts advances short, and answers once they have stopped.
    pub async fn interrupt_and_wait(&self) -> Result<MatchStatus, Error> {
        self.command(Command::Interrupt).await
    }

    /// Puts a paused match back to a frame of the past that its present node has kept.
    pub async fn rewind_to(&self, frame: u64) -> Result<MatchStatus, Error> {
        self.command(Command::RewindTo(frame)).await
    }

    /// Ends the match for good, and answers once it is [finished](MatchState::Finished). Its last checkpoint has
    /// the end reason [`Shutdown`](frameloop::EndReason::Shutdown). If that cannot be saved, the match has
    /// [failed](MatchState::Failed), and the error says why.
    pub async fn stop(&self) -> Result<MatchStatus, Error> {
        self.command(Command::Stop).await
    }

    pub(crate) async fn move_to(&self, to: NodeId) -> Result<(), Error> {
        self.send(|name| Request::Move { name, to }).await
    }

    async fn command(&self, command: Command) -> Result<MatchStatus, Error> {
        self.send(|name| Request::Command { name, command: command.clone() }).await
    }

    /// Sends again only what is known not to have run.
    async fn send<T: DeserializeOwned>(&self, request: impl Fn(String) -> Request) -> Result<T, Error> {
        let deadline = Instant::now() + self.limit;
        let mut rest = Duration::from_millis(2);
        loop {
            // A try that has no time for its answer would turn "has not run" into "unknown".
            let limit =
                || deadline.saturating_duration_since(Instant::now()).max(self.limit.min(Duration::from_secs(1)));
            let answer = match self.owner(Instant::now() + limit()).await {
                Ok(node) => self.server.ask(node, request(self.name.to_string()), limit()).await,
                Err(error) => Err(error),
            };
            if !matches!(answer, Err(Error::NotDelivered { .. })) || Instant::now() + rest > deadline {
                return answer;
            }
            sleep(rest).await;
            rest = (rest * 2).min(self.server.member.settings.beat());
        }
    }

    /// Wakes the match if it is asleep.
    async fn owner(&self, deadline: Instant) -> Result<NodeId, Error> {
        let member = &self.server.member;
        let name = &*self.name;
        if member.has_lease() && member.resident(name).is_some_and(|resident| resident.started().is_some()) {
            return Ok(member.id());
        }
        let find = async || member.store.find(name).await?.ok_or_else(|| Error::UnknownMatch { name: name.into() });
        let mut info = find().await?;
        if info.state == MatchState::Asleep {
            self.server.placing.wake(member, info, deadline).await?;
            info = find().await?;
        }
        match info.state {
            MatchState::Live | MatchState::Asleep => {
                info.node.ok_or_else(|| Error::not_delivered("the match has no node"))
            }
            state => Err(Error::NotLive { name: info.name, state }),
        }
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Remote").field(&self.name).finish()
    }
}
