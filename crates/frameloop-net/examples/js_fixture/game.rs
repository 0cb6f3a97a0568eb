//! Runners on a line, who can talk.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use frameloop::{BoxError, Builder, Control, Host, Input, Loop, Output, Stage, StepInput};
use frameloop_net::{Admit, Hello, Message, Net, Quantized, Refusal, Serve, Server, Viewer};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;

#[derive(Clone, Serialize, Deserialize)]
enum Say {
    Nothing,
    Count(u64),
    Point { x: f32, labels: BTreeMap<u8, String> },
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Track {
    runners: BTreeMap<u64, f64>,
    said: u64,
    /// The step of the last shot, and the time that its sender saw.
    shot: Option<(u64, f64)>,
}

#[derive(Serialize)]
struct View {
    runners: BTreeMap<u64, Quantized<1_000>>,
    said: u64,
    shot: Option<(u64, f64)>,
}

fn view(track: &Track, _: Viewer) -> View {
    let runners = track.runners.iter().map(|(player, x)| (*player, Quantized::from(*x))).collect();
    View { runners, said: track.said, shot: track.shot }
}

fn game() -> Builder<Track> {
    let controls = StepInput::<f32>::serializable("controls", 8);
    let say = Input::<Message<Say>>::serializable("say", 64);
    let shoot = Input::<Message<()>>::serializable("shoot", 64);
    let said = Output::<Say>::serializable("said", 4_096);
    Loop::builder(Track::default())
        .name("track")
        .keep_past(Duration::from_secs(60))
        .output(&said)
        .serve(Net::view(view).controls(&controls).messages(&say).messages(&shoot).events(&said))
        .on_step_input(Stage::Fixed, &controls, |track, player, control, tick| match control {
            Control::Joined => _ = track.runners.insert(player, 0.0),
            Control::Left => _ = track.runners.remove(&player),
            Control::Fresh(speed) | Control::Late(speed) | Control::Repeated(speed) => {
                track.runners.entry(player).and_modify(|x| *x += f64::from(speed) * tick.delta_secs());
            }
            _ => {}
        })
        .on_input(Stage::Fixed, &shoot, |track, shot, tick| {
            track.shot = Some((tick.number(), shot.seen().as_secs_f64()))
        })
        .on_input(Stage::Early, &say, move |track, message, tick| {
            track.said += 1;
            said.send(tick, message.into_value());
        })
}

/// A token is the player's number, or `watch`.
async fn admit(hello: Hello) -> Result<Admit, Refusal> {
    match hello.token() {
        "watch" => Ok(Admit::watcher()),
        token => token.parse().map(Admit::player).map_err(|_| Refusal::new("that token is unknown")),
    }
}

/// Prints its address, and then the frame after each command.
#[tokio::main]
pub async fn serve(port: u16) -> Result<(), BoxError> {
    let host = Host::new();
    let mut room = game().spawn_on(&host)?;
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("{}", listener.local_addr()?);
    let page = get(Html("<!doctype html><title>track</title><link rel=icon href=data:,>"));
    let app = Router::new().route("/", page).nest("/play", Server::new(&host, admit).router());
    tokio::spawn(frameloop_net::listen(listener, app));

    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let handle = room.handle();
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["pause"] => _ = handle.pause().await?,
            ["resume"] => _ = handle.resume().await?,
            ["speed", speed] => _ = handle.set_speed(speed.parse()?).await?,
            ["back", frames] => {
                _ = handle.rewind_to(handle.status().frame().saturating_add_signed(-frames.parse::<i64>()?)).await?
            }
            ["deploy", gap_ms] => {
                let snapshot = handle.snapshot_and_stop().await?;
                tokio::time::sleep(Duration::from_millis(gap_ms.parse()?)).await;
                room = game().restore(snapshot).spawn_on(&host)?;
            }
            ["stop"] => handle.stop(),
            _ => return Err(format!("no command {line:?}").into()),
        }
        println!("{}", room.handle().status().frame());
    }
    Ok(())
}
