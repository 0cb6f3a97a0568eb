//! Holds many real WebSocket players on one match, and fails if the match drops time or a player is lost.
//!
//! `cargo run --release -p arena --example load`
//!
//! The server is arena's own room and router, on a free port of loopback. The players have a runtime of their own.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use arena::game::DEFAULT_BOTS;
use arena::net;
use arena::room::{Match, Wiring};
use clap::{Parser, value_parser};
use frameloop::Host;
use frameloop_inspect::Token;
use futures_util::{SinkExt, StreamExt};
use tokio::net::TcpListener;
use tokio::time::{Instant, interval, sleep, sleep_until, timeout};
use tokio_tungstenite::connect_async;

/// Time for everyone to connect before the count begins, and for the last to be counted after it.
const MARGIN: Duration = Duration::from_secs(2);
/// A busy player changes keys about this often.
const KEY_PERIOD: Duration = Duration::from_millis(100);

#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u32).range(1..=255))]
    clients: u32,
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u64).range(1..=3_600))]
    seconds: u64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Args { clients, seconds } = Args::parse();
    let (host, wiring) = (Host::new(), Wiring::default());
    let metrics = net::install_metrics()?;
    let game = wiring.builder(Match::new(1, DEFAULT_BOTS)).paused().spawn_on(&host)?;
    let room = wiring.open(game.handle()).await.map_err(|error| anyhow!(error))?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("ws://{}/ws", listener.local_addr()?);
    let token = Token::random()?;
    let inspector = net::inspector(&host, &token, &[]).router()?;
    tokio::spawn(net::serve(listener, net::router(vec![room.clone()], inspector, metrics, &token)));
    room.handle.resume().await?;

    let from = Instant::now() + MARGIN;
    let until = from + Duration::from_secs(seconds);
    let players = tokio::task::spawn_blocking(move || {
        let everyone = (0..clients).map(|number| play(&url, number, from, until));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            timeout(until + 5 * MARGIN - Instant::now(), futures_util::future::try_join_all(everyone)).await?
        })
    });
    sleep_until(until).await;
    let humans = room.scenes.borrow().view.players.iter().filter(|player| player.human.is_some()).count();
    let (status, lateness) = (room.handle.status(), host.stats().lateness().clone());
    let counts = players.await??;

    let per_second = |count: u64| count as f64 / seconds as f64;
    let fewest_views = per_second(counts.iter().map(|(views, _)| *views).min().unwrap_or_default());
    let megabytes = per_second(counts.iter().map(|(_, bytes)| bytes).sum()) / 1e6;
    println!("players   {humans} of {clients}, for {seconds} s");
    println!("views     {fewest_views:.1} a second for the worst served, {megabytes:.1} MB a second in all");
    println!(
        "lateness  p50 {:.1?}, p99 {:.1?}, over {} frames",
        lateness.percentile(50.0),
        lateness.percentile(99.0),
        status.frame()
    );
    println!("dropped   {:?}", status.dropped());
    ensure!(humans == clients as usize, "not every client was in the match");
    ensure!(status.dropped().is_zero(), "the match dropped time");
    Ok(())
}

/// Runs about and kicks, and returns how many views and bytes came between `from` and `until`.
async fn play(url: &str, number: u32, from: Instant, until: Instant) -> Result<(u64, u64)> {
    sleep(MARGIN / 2 * number / 255).await;
    let (mut socket, _) = connect_async(format!("{url}?name=load-{number}")).await?;
    let (mut keys, mut turn, mut views, mut bytes) = (interval(KEY_PERIOD), number as f32, 0, 0);
    while Instant::now() < until + MARGIN {
        tokio::select! {
            _ = keys.tick() => {
                turn += 0.2;
                let steer = format!(r#"{{"type":"steer","x":{},"y":{}}}"#, turn.cos(), turn.sin());
                socket.send(if turn.sin() > 0.95 { r#"{"type":"kick"}"#.into() } else { steer.into() }).await?;
            }
            message = socket.next() => {
                let Some(message) = message.transpose()? else { bail!("client {number} was disconnected") };
                if message.is_text() && (from..until).contains(&Instant::now()) {
                    (views, bytes) = (views + 1, bytes + message.len() as u64);
                }
            }
        }
    }
    Ok((views, bytes))
}
