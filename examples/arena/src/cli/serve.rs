//! A live run, from its flags to its last line.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use arena::room::{self, Match};
use arena::web;
use frameloop::replay::{Recorder, Snapshot};
use frameloop::{Builder, Handle, Host, Loop};
use frameloop_net::Server;
use tokio_util::sync::CancellationToken;

use super::args::ServeArgs;
use super::desk::Desk;
use super::report::{self, Report, Scoreboard};
use super::{Screen, console, files, listen, metrics, node, routes, signals};

pub async fn serve(args: ServeArgs, screen: &Screen) -> Result<()> {
    if let Some(url) = args.cluster().map(str::to_owned) {
        return node::run(&url, args.into(), screen).await;
    }
    let stop = signals::listen()?;
    let host = Host::new();
    let token = args.make_token()?;
    let inspector = routes::inspector(&host, &token, &args.hostname).router()?;
    let listener = listen::bind(&args, screen).await?;
    let metrics = listener.is_some().then(metrics::install).transpose()?;
    files::make_flight_folder(&args)?;
    let restored = files::to_restore(&args)?;
    let count = args.rooms.max(restored.keys().copied().max().unwrap_or(0));
    files::check_saves(&args, count)?;
    let recorder = files::recorder(&args)?;

    let scoreboard = Scoreboard::default();
    let opened = open_rooms(&host, &args, count, &restored, recorder.as_ref(), &scoreboard).await;
    let game = opened.inspect_err(|_| files::discard_recording(&args))?;
    let handle = game.handle();

    if let Some((listener, metrics)) = listener.zip(metrics) {
        let server = Server::new(&host, web::admit).max_connections(web::MAX_CLIENTS);
        let app = web::router(&server).merge(routes::of_host(&host)).merge(routes::private(inspector, metrics, &token));
        listen::serve(listener, app, &token, screen)?;
    }
    if !args.paused {
        handle.resume().await?;
    }
    let played = play(&handle, &scoreboard, &host, screen, &stop).await;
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
        screen.report(&Report::new(&handle.status(), &state));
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

/// Returns the loop of the first room, which is still paused.
async fn open_rooms(
    host: &Host,
    args: &ServeArgs,
    count: usize,
    restored: &BTreeMap<usize, PathBuf>,
    recorder: Option<&Recorder>,
    scoreboard: &Scoreboard,
) -> Result<Loop<Match>> {
    // It is read here, since --duration counts from its time, and also goes on with a match that --duration has ended.
    let snapshot = match restored.get(&1) {
        Some(file) => Some(Snapshot::load(file).with_context(|| format!("--restore {file:?}"))?),
        None => None,
    };
    let first = open_room(host, args, 1, |builder| equip(scoreboard.follow(builder), args, snapshot, recorder))?;
    let others = open_further_rooms(host, args, count, restored).await;
    if others.is_err() {
        // A run that is refused saves none of the rooms that it has opened.
        for room in host.loops() {
            room.abandon();
        }
    }
    others.map(|()| first)
}

async fn open_further_rooms(
    host: &Host,
    args: &ServeArgs,
    count: usize,
    restored: &BTreeMap<usize, PathBuf>,
) -> Result<()> {
    for number in 2..=count {
        let file = restored.get(&number);
        let opened = open_room(host, args, number, |builder| match file {
            Some(file) => builder.idle_when_empty().restore_if_exists(file),
            None => builder.idle_when_empty(),
        });
        let room = match file {
            Some(file) => opened.with_context(|| format!("--restore {file:?}"))?,
            None => opened?,
        };
        room.detach().resume().await?;
    }
    Ok(())
}

/// Every room starts paused, whatever its file says.
fn open_room(
    host: &Host,
    args: &ServeArgs,
    number: usize,
    extras: impl FnOnce(Builder<Match>) -> Builder<Match>,
) -> Result<Loop<Match>> {
    let mut builder = room::builder(Match::new(args.seed_of(number), args.bots)).name(room::name(number)).paused();
    builder = match (files::save_path(args, number), args.save_every) {
        (Some(path), Some(period)) => builder.save_every(period, path),
        (Some(path), None) => builder.save_on_end(path),
        (None, _) => builder,
    };
    files::clear_the_way(args, number)?;
    let game = extras(args.keep_past_in(number, builder)).spawn_on(host);
    game.map_err(|error| files::explain(args, number, error.into()))
}

/// What the flags add to the first room.
fn equip(
    mut builder: Builder<Match>,
    args: &ServeArgs,
    snapshot: Option<Snapshot>,
    recorder: Option<&Recorder>,
) -> Builder<Match> {
    if let Some(duration) = args.duration {
        let start = snapshot.as_ref().map(Snapshot::elapsed).unwrap_or_default();
        builder = builder.stop_at(start.saturating_add(duration));
    }
    if let Some(snapshot) = snapshot {
        builder = builder.restore(snapshot);
    }
    if let Some(recorder) = recorder {
        builder = builder.record(recorder);
    }
    builder
}

/// Returns when the run should end.
async fn play(
    handle: &Handle<Match>,
    scoreboard: &Scoreboard,
    host: &Host,
    screen: &Screen,
    stop: &CancellationToken,
) -> Result<()> {
    let desk = Desk { handle, scoreboard };
    let carry_out = async |line: &str| desk.carry_out(line.parse().map_err(|cause: String| anyhow!(cause))?).await;
    let status_line = || scoreboard.status_line(&handle.status()) + &report::unsaved_rooms(host);
    tokio::select! {
        biased;
        // Its time is up, or it had a fault, which joining it reports.
        _ = handle.ended() => Ok(()),
        quit = console::attend(screen, stop, status_line, carry_out) => quit,
    }
}
