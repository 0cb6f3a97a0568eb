//! Reads the commands on standard input, and has each finished before the next.

use std::convert::Infallible;

use anyhow::{Result, anyhow};
use frameloop::{CutBy, Error};
use tokio_util::sync::CancellationToken;

use super::desk::Outcome;
use super::{Screen, lines};

/// Shows the status line and takes commands, until `quit`, a signal, or the end of standard output.
pub async fn attend(
    screen: &Screen,
    stop: &CancellationToken,
    status_line: impl Fn() -> String,
    carry_out: impl AsyncFn(&str) -> Result<Outcome>,
) -> Result<()> {
    if screen.is_terminal() {
        screen.say("Type `help` for the commands.");
    }
    tokio::select! {
        biased;
        () = stop.cancelled() => Ok(()),
        () = screen.closed() => Ok(()),
        never = show_status(screen, status_line) => match never {},
        quit = run(screen, carry_out) => quit,
    }
}

async fn show_status(screen: &Screen, status_line: impl Fn() -> String) -> Infallible {
    loop {
        screen.progress(status_line());
        tokio::time::sleep(screen.period()).await;
    }
}

/// Returns on `quit`. The end of the input leaves the match running.
async fn run(screen: &Screen, carry_out: impl AsyncFn(&str) -> Result<Outcome>) -> Result<()> {
    let typed_on = screen.clone();
    let mut lines = lines::from_stdin(move || typed_on.line_entered())?;
    let mut number = 0_u64;
    while let Some(line) = lines.recv().await {
        number += 1;
        let done = match line {
            Ok(line) if line.is_empty() || line.starts_with('#') => continue,
            Ok(line) => carry_out(&line).await,
            Err(cause) => Err(anyhow!(cause)),
        };
        match done {
            Ok(Outcome::Nothing) => {}
            Ok(Outcome::StatusLine(line)) => screen.progress(line),
            Ok(Outcome::Report(report)) => screen.report(&report),
            Ok(Outcome::Say(text)) => screen.say(text),
            Ok(Outcome::Quit) => return Ok(()),
            // The end of the match is no mistake in the line that it cut short.
            Ok(Outcome::Gone) => break,
            Err(error) if matches!(error.downcast_ref(), Some(Error::AdvanceCut { by: CutBy::End(_), .. })) => break,
            Err(error) => screen.warn(format_args!("error: line {number}: {error}")),
        }
    }
    std::future::pending().await
}
