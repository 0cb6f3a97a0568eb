//! Carries out the console's commands on a room that runs in this process.

use anyhow::{Result, bail};
use arena::game::Action;
use arena::room::{CONSOLE_PLAYER, Match};
use frameloop::{Error, Handle, Mode};
use serde::{Deserialize, Serialize};

use super::command::{Command, HELP};
use super::report::{self, Report, Scoreboard};

/// A script can queue this many actions between two physics steps.
const MAX_WAITING: usize = 1_024;

/// What the console is to do about a command.
#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Nothing,
    StatusLine(String),
    Report(#[serde(with = "report::with_score")] Report),
    Say(String),
    Quit,
    /// The loop had ended, so the command was not carried out.
    Gone,
}

pub struct Desk<'a> {
    pub handle: &'a Handle<Match>,
    pub scoreboard: &'a Scoreboard,
}

impl Desk<'_> {
    pub async fn carry_out(&self, command: Command) -> Result<Outcome> {
        match self.attempt(command).await {
            Err(error) if matches!(error.downcast_ref(), Some(Error::Ended { .. })) => Ok(Outcome::Gone),
            done => done,
        }
    }

    async fn attempt(&self, command: Command) -> Result<Outcome> {
        let (handle, player) = (self.handle, CONSOLE_PLAYER);
        match command {
            Command::Pause => handle.pause().await?,
            Command::Resume => handle.resume().await?,
            Command::Rate(rate) => handle.set_rate(rate).await?,
            Command::Speed(speed) => handle.set_speed(speed).await?,
            Command::Advance(delta) => handle.advance(delta).await?,
            Command::Frames(count) => handle.advance_frames(count).await?,
            Command::Rewind(_) if handle.status().past().is_none() => {
                bail!("the match keeps no past: start it with --keep-past 60s")
            }
            Command::Rewind(frame) => handle.rewind_to(frame).await?,
            Command::Steer(x, y) => {
                // The game ignores the join of a player who is there already.
                self.act(Action::Join { player, name: "Console".into() }).await?;
                return self.act(Action::Steer { player, x, y }).await;
            }
            Command::Kick => return self.act(Action::Kick { player }).await,
            Command::Leave => return self.act(Action::Leave { player }).await,
            Command::Status => return Ok(Outcome::Report(Report::take(handle).await?)),
            Command::Help => return Ok(Outcome::Say(HELP.into())),
            Command::Quit => return Ok(Outcome::Quit),
        };
        Ok(Outcome::StatusLine(self.scoreboard.status_line(&handle.status())))
    }

    async fn act(&self, action: Action) -> Result<Outcome> {
        let actions = self.handle.input("actions")?;
        loop {
            let before = self.handle.status();
            if actions.waiting() < MAX_WAITING || before.mode() == Mode::Ended {
                return Ok(actions.try_send(action).map_or(Outcome::Gone, |()| Outcome::Nothing));
            }
            // Waiting for room in a match that stands still would keep the console from ever moving it again.
            if before.mode() != Mode::Running {
                bail!("too many actions are waiting for a physics step: advance or resume the match first");
            }
            self.handle.wait_for(|now| now.frame() != before.frame() || now.mode() != Mode::Running).await?;
        }
    }
}
