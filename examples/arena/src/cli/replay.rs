//! `arena replay`: plays a recording again, and prints the line that the live run ended with.

use anyhow::{Context, Result};
use arena::room::{self, Match};
use frameloop::replay::{Recording, Replay};
use tokio::time::timeout;

use super::Screen;
use super::args::ReplayArgs;
use super::report::{Report, Scoreboard};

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
    let builder = room::builder(Match::new(0, 0));
    let mut replay = Scoreboard::default().follow(builder).name("replay").replay(recording)?;
    match args.seek {
        Some(frame) => seek(&mut replay, frame, size, screen).await?,
        None => run(&mut replay, args.to_frame, size, screen).await?,
    }
    let mut report = Report::take(&replay.handle()).await?;
    report.paused = replay.was_paused();
    Ok(report)
}

/// Plays a file of `size` bytes up to this frame, or to its end.
async fn run(replay: &mut Replay<Match>, to_frame: Option<u64>, size: u64, screen: &Screen) -> Result<()> {
    let last_frame = to_frame.unwrap_or(u64::MAX);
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
    if to_frame.is_some_and(|frame| frame > status.frame()) {
        screen.warn(format_args!("warning: the recording ends at frame {}, before {last_frame}", status.frame()));
    }
    Ok(())
}

/// As with `--to-frame`, a frame that the file lacks gets the nearest that it has.
async fn seek(replay: &mut Replay<Match>, frame: u64, size: u64, screen: &Screen) -> Result<()> {
    if screen.is_terminal() {
        screen.progress(format!("seeking frame {frame}"));
    }
    let (first, last) = replay.frames()?.into_inner();
    replay.seek(frame.min(last).max(first)).await?;
    if frame < first {
        screen.warn(format_args!("warning: the recording starts at frame {first}, after {frame}"));
    } else if frame > last {
        // Only playing on tells the file's end from damage.
        run(replay, Some(frame), size, screen).await?;
    }
    Ok(())
}
