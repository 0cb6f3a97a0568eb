//! `arena replay`: plays a recording again, and prints the line that the live run ended with.

use anyhow::{Context, Result};
use arena::room::{Match, Wiring};
use frameloop::replay::Recording;
use tokio::time::timeout;

use super::Screen;
use super::args::ReplayArgs;
use super::report::Report;

pub async fn replay(args: ReplayArgs, screen: &Screen) -> Result<()> {
    let report = play(&args, screen).await.with_context(|| format!("cannot replay {:?}", args.file))?;
    screen.close_prompt();
    screen.report(&report);
    screen.check()
}

async fn play(args: &ReplayArgs, screen: &Screen) -> Result<Report> {
    let recording = Recording::open(&args.file)?;
    let size = args.file.metadata()?.len();
    // The recording starts with the whole state, which takes the place of this one.
    let mut replay = Wiring::default().builder(Match::new(0, 0)).name("replay").replay(recording)?;
    let last_frame = args.to_frame.unwrap_or(u64::MAX);
    let status = loop {
        if screen.is_terminal() {
            let (status, percent) = (replay.handle().status(), (replay.bytes_read() * 100).checked_div(size));
            let (frame, secs, percent) = (status.frame(), status.elapsed().as_secs(), percent.unwrap_or_default());
            screen.progress(format!("replaying: frame {frame}, {secs} s, {percent}% of the file read"));
        }
        if let Ok(played) = timeout(screen.period(), replay.run_to(last_frame)).await {
            break played?;
        }
    };
    if args.to_frame.is_some_and(|frame| frame > status.frame()) {
        screen.warn(format_args!("warning: the recording ends at frame {}, before {last_frame}", status.frame()));
    }
    let mut report = Report::take(&replay.handle()).await?;
    report.paused = replay.was_paused();
    Ok(report)
}
