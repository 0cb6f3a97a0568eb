//! Real WebSocket players, on the cores that they share with their server.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use frameloop_net::wire::Greeting;
use frameloop_net::{Client, ClientState, Hello};
use futures_util::{SinkExt, StreamExt, TryStreamExt, stream};
use tokio::time::sleep;
use tokio_tungstenite::tungstenite::Message;

use super::server::{Process, ROOM_SIZE, View};
use crate::trial::Readings;

/// Pacers find their lead in about a second.
const SETTLING: Duration = Duration::from_secs(3);

fn room_of(player: u64) -> String {
    format!("room-{}", player / ROOM_SIZE)
}

async fn connect(url: &str, count: u64, control_period: Duration) -> Result<Vec<Client<View>>> {
    let connect = |player: u64| {
        Client::builder(url, Hello::new(room_of(player), player.to_string())).control_period(control_period).connect()
    };
    let bots = stream::iter(0..count).map(connect).buffered(32).try_collect().await;
    bots.context("a bot could not connect (each takes a file descriptor: see ulimit -n)")
}

pub async fn play(count: u64, control_period: Duration, window: Duration) -> Result<Readings> {
    let mut server = Process::start()?;
    let bots = connect(&server.url, count, control_period).await?;
    for (number, bot) in bots.iter().enumerate() {
        let (sin, cos) = (number as f32).sin_cos();
        bot.set_control(&[5.0 * cos, 5.0 * sin])?;
    }
    sleep(SETTLING).await;
    let before = server.figures()?;
    let started = Instant::now();
    sleep(window).await;
    let after = server.figures()?;
    let seconds = started.elapsed().as_secs_f64();
    let missed = after.missed_steps.saturating_sub(before.missed_steps) as f64;
    let fresh = after.fresh_steps.saturating_sub(before.fresh_steps) as f64;
    Readings::new([
        ("dropped_s", after.dropped_s - before.dropped_s),
        ("missed_percent", 100.0 * missed / (missed + fresh)),
        ("server_cores", (after.cpu_s - before.cpu_s) / seconds),
        ("playing", bots.iter().filter(|bot| bot.status().state == ClientState::Playing).count() as f64),
    ])
}

/// Each connection is charged with an eighth of its room too.
pub async fn memory(count: u64, reads: bool, window: Duration) -> Result<Readings> {
    let mut server = Process::start()?;
    let _first = Client::<View>::connect(&server.url, Hello::new("first", "0")).await?;
    let before = server.figures()?;
    let _bots = if reads { connect(&server.url, count, Duration::ZERO).await? } else { Vec::new() };
    for player in (0..count).filter(|_| !reads) {
        let (mut socket, _) = tokio_tungstenite::connect_async(&server.url).await?;
        let greeting = Greeting { room: room_of(player), token: player.to_string(), session: 1, ..Greeting::default() };
        socket.send(Message::binary(greeting.to_bytes())).await?;
        // With heartbeats, or the server would close it.
        tokio::spawn(async move {
            while socket.send(Message::binary(Vec::new())).await.is_ok() {
                sleep(Duration::from_secs(1)).await;
            }
        });
    }
    sleep(window).await;
    let after = server.figures()?;
    ensure!(after.present as u64 == count + 1, "only {} connections are there", after.present);
    Readings::new([("connection_kib", (after.resident_kib - before.resident_kib) / count as f64)])
}
