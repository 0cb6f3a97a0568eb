//! Carries out the commands on standard input, in order, each finished before the next.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use arena::game::Action;
use arena::room::{CONSOLE_PLAYER, Room};
use frameloop::{CutBy, Error, Input, Mode};

use super::command::{Command, HELP};
use super::report::{self, Report};
use super::{Screen, lines};

/// A script can queue this many actions between two physics steps.
const SHARE: usize = 1_024;
/// A pause publishes no frame, so a wait for room must also look for one now and then.
const RECHECK_PERIOD: Duration = Duration::from_secs(1);

/// Returns on `quit`. The end of the input leaves the match running.
pub async fn run(room: &Room, screen: &Screen) -> Result<()> {
    let typed_on = screen.clone();
    let mut lines = lines::from_stdin(move || typed_on.line_entered())?;
    let console = Console { room, screen, actions: room.actions.share(SHARE) };
    let mut number = 0_u64;
    while let Some(line) = lines.recv().await {
        number += 1;
        if line.as_ref().is_ok_and(|line| line.is_empty() || line.starts_with('#')) {
            continue;
        }
        let done = match line.and_then(|line| line.parse()) {
            Ok(Command::Quit) => return Ok(()),
            Ok(command) => console.carry_out(command).await,
            Err(cause) => Err(anyhow!(cause)),
        };
        match done {
            // The end of the match is no mistake in the line that it cut short.
            Err(error) if is_the_end(&error) => break,
            Err(error) => screen.warn(format_args!("error: line {number}: {error}")),
            Ok(()) => {}
        }
    }
    std::future::pending().await
}

fn is_the_end(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Ended { .. } | Error::AdvanceCut { by: CutBy::End(_), .. }))
}

struct Console<'a> {
    room: &'a Room,
    screen: &'a Screen,
    actions: Input<Action>,
}

impl Console<'_> {
    async fn carry_out(&self, command: Command) -> Result<()> {
        let (handle, player) = (&self.room.handle, CONSOLE_PLAYER);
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
            Command::Status => {
                self.screen.report(&Report::take(handle).await?);
                return Ok(());
            }
            Command::Help => {
                self.screen.say(HELP);
                return Ok(());
            }
            Command::Quit => return Ok(()),
        };
        self.screen.progress(report::status_line(self.room));
        Ok(())
    }

    async fn act(&self, mut action: Action) -> Result<()> {
        let mut frames = self.room.scenes.clone();
        loop {
            frames.mark_unchanged();
            match self.actions.try_send(action) {
                Err(refused) if refused.is_full() => action = refused.into_inner(),
                _ => return Ok(()),
            }
            // Waiting for room in a match that stands still would keep the console from ever moving it again.
            if self.room.handle.status().mode() != Mode::Running {
                bail!("too many actions are waiting for a physics step: advance or resume the match first");
            }
            tokio::time::timeout(RECHECK_PERIOD, frames.changed()).await.ok();
        }
    }
}
