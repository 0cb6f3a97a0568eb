//! A live run, from its flags to its last line.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use arena::net;
use arena::room::{self, Match, Room, Wiring};
use frameloop::replay::{Recorder, Snapshot};
use frameloop::{Builder, Host, Loop};
use tokio_util::sync::CancellationToken;

use super::args::ServeArgs;
use super::desk::Desk;
use super::report::{self, Report};
use super::{Screen, console, files, listen, node, signals};

pub async fn serve(args: ServeArgs, screen: &Screen) -> Result<()> {
    if let Some(url) = args.cluster().map(str::to_owned) {
        return node::run(&url, args.into(), screen).await;
    }
    let stop = signals::listen()?;
    let host = Host::new();
    // Whatever can be refused comes before the recording is created, so that a second try finds no file in its way.
    let token = args.make_token()?;
    let inspector = net::inspector(&host, &token, &args.hostname).router()?;
    let listener = listen::bind(&args, screen).await?;
    let metrics = listener.is_some().then(net::install_metrics).transpose()?;
    files::make_save_folder(&args)?;
    files::make_flight_folder(&args)?;
    let mut snapshots = files::restored(&args)?;
    if !snapshots.is_empty() {
        net::skip_used_ids();
    }
    let count = args.rooms.max(snapshots.keys().copied().max().unwrap_or(0));
    files::check_saves(&args, count)?;
    let recorder = files::recorder(&args)?;

    let snapshot = snapshots.remove(&1);
    let start = snapshot.as_ref().map(Snapshot::elapsed).unwrap_or_default();
    let (game, room) =
        open_room(&host, &args, 1, snapshot, |builder| equip(builder, &args, start, recorder.as_ref())).await?;
    let mut rooms = vec![room.clone()];
    for number in 2..=count {
        let (_, other) = open_room(&host, &args, number, snapshots.remove(&number), Builder::idle_when_empty).await?;
        other.handle.resume().await?;
        rooms.push(other);
    }

    if let Some((listener, metrics)) = listener.zip(metrics) {
        listen::serve(listener, net::router(rooms.clone(), inspector, metrics, &token), &token, screen)?;
    }
    if !args.paused {
        room.handle.resume().await?;
    }
    let played = play(&room, screen, &stop).await;
    screen.close_prompt();

    let all_saved = host.shutdown().await;
    let (state, failure) = match game.join().await {
        Ok(state) => (Some(state), None),
        Err(ended) => {
            let failure = ended.error().clone();
            (ended.into_state(), Some(failure))
        }
    };
    if let Some(state) = state {
        screen.report(&Report::new(&room.handle.status(), &state));
    }
    // With one room to save, its own error says all there is to say.
    let failure = failure.map_or(Ok(()), Err);
    if files::save_path(&args, 2).is_some() {
        all_saved.and(failure)?
    } else {
        failure.and(all_saved)?
    }
    recorder.as_ref().map_or(Ok(()), Recorder::result)?;
    played.and(screen.check())
}

/// Every room starts paused, so that it is open before its first frame.
async fn open_room(
    host: &Host,
    args: &ServeArgs,
    number: usize,
    snapshot: Option<Snapshot>,
    extras: impl FnOnce(Builder<Match>) -> Builder<Match>,
) -> Result<(Loop<Match>, Room)> {
    let wiring = Wiring::default();
    let mut builder = wiring.builder(Match::new(args.seed_of(number), args.bots));
    builder = builder.name(room::name(number)).paused();
    if let Some(snapshot) = snapshot {
        builder = builder.restore(snapshot);
    }
    builder = match (files::save_path(args, number), args.save_every) {
        (Some(path), Some(period)) => builder.save_every(period, path),
        (Some(path), None) => builder.save_on_end(path),
        (None, _) => builder,
    };
    let game = extras(args.keep_past_in(number, builder))
        .spawn_on(host)
        .with_context(|| format!("cannot open {}", room::name(number)))?;
    let room = wiring.open(game.handle()).await.map_err(|error| anyhow!(error))?;
    Ok((game, room))
}

/// What the flags add to the first room, whose simulated time begins at `start`.
fn equip(
    mut builder: Builder<Match>,
    args: &ServeArgs,
    start: Duration,
    recorder: Option<&Recorder>,
) -> Builder<Match> {
    if let Some(duration) = args.duration {
        builder = builder.stop_at(start.saturating_add(duration));
    }
    if let Some(recorder) = recorder {
        builder = builder.record(recorder);
    }
    builder
}

/// Returns when the run should end.
async fn play(room: &Room, screen: &Screen, stop: &CancellationToken) -> Result<()> {
    let desk = Desk::new(room.clone());
    let carry_out = async |line: &str| desk.carry_out(line.parse().map_err(|cause: String| anyhow!(cause))?).await;
    tokio::select! {
        biased;
        // Its time is up, or it had a fault, which joining it reports.
        _ = room.handle.ended() => Ok(()),
        quit = console::attend(screen, stop, || report::status_line(room), carry_out) => quit,
    }
}
