//! A live run, from its flags to its last line.

use std::convert::Infallible;

use anyhow::{Context, Result, anyhow};
use arena::net;
use arena::room::{Match, Room, Wiring};
use frameloop::replay::{Recorder, Snapshot};
use frameloop::{Builder, Host, Loop};
use tokio_util::sync::CancellationToken;

use super::args::ServeArgs;
use super::report::{self, Report};
use super::{Screen, console, files, listen, signals};

pub async fn serve(args: ServeArgs, screen: &Screen) -> Result<()> {
    let stop = signals::listen()?;
    let host = Host::new();
    // Whatever can be refused comes before the recording is created, so that a second try finds no file in its way.
    let inspector = net::inspector(&host, args.token.as_deref())?;
    let listener = listen::bind(&args, screen).await?;
    let load = |path| Snapshot::load(path).with_context(|| format!("--restore {path:?}"));
    let snapshot = args.restore.as_ref().map(load).transpose()?;
    files::check_save(&args)?;
    let recorder = files::recorder(&args)?;

    let first = |builder| equip(builder, &args, snapshot, recorder.as_ref());
    let (game, room) = open_room(&host, &args, 1, first).await?;
    let mut rooms = vec![room.clone()];
    for number in 2..=args.rooms {
        let (_, other) = open_room(&host, &args, number, Builder::idle_when_empty).await?;
        other.handle.resume().await?;
        rooms.push(other);
    }

    if let Some(listener) = listener {
        let address = listener.local_addr()?;
        tokio::spawn(net::serve(listener, net::router(rooms.clone(), inspector, net::install_metrics()?)));
        screen.say(format_args!("game:      http://{address}/\ninspector: http://{address}/inspect/"));
    }
    if !args.paused {
        room.handle.resume().await?;
    }
    let played = play(&room, screen, &stop).await;
    screen.close_prompt();

    host.shutdown().await?;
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
    failure.map_or(Ok(()), Err)?;
    recorder.as_ref().map_or(Ok(()), Recorder::result)?;
    played.and(screen.check())
}

/// Every room starts paused, so that it is open before its first frame.
async fn open_room(
    host: &Host,
    args: &ServeArgs,
    number: usize,
    extras: impl FnOnce(Builder<Match>) -> Builder<Match>,
) -> Result<(Loop<Match>, Room)> {
    let wiring = Wiring::default();
    let builder = wiring.builder(Match::new(args.seed.wrapping_add(number as u64 - 1), args.bots));
    let game = extras(builder.name(format!("arena-{number}")).paused()).spawn_on(host)?;
    let room = wiring.open(game.handle()).await.map_err(|error| anyhow!(error))?;
    Ok((game, room))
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
    if let Some(path) = &args.save {
        builder = builder.save_on_end(path);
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
async fn play(room: &Room, screen: &Screen, stop: &CancellationToken) -> Result<()> {
    if screen.is_terminal() {
        screen.say("Type `help` for the commands.");
    }
    tokio::select! {
        biased;
        () = stop.cancelled() => Ok(()),
        () = screen.closed() => Ok(()),
        // Its time is up, or it had a fault, which joining it reports.
        _ = room.handle.ended() => Ok(()),
        never = show_status(room, screen) => match never {},
        quit = console::run(room, screen) => quit,
    }
}

async fn show_status(room: &Room, screen: &Screen) -> Infallible {
    loop {
        screen.progress(report::status_line(room));
        tokio::time::sleep(screen.period()).await;
    }
}
