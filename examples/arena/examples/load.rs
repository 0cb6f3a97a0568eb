//! Holds many real players on one match, and fails if the match drops time or a player is lost.
//!
//! `cargo run --release -p arena --example load`
//!
//! The server is arena's own room and router, on a free port of loopback. The players have a runtime of their own.

use std::time::Duration;

use anyhow::{Result, ensure};
use arena::game::DEFAULT_BOTS;
use arena::room::{self, Match, Me, Request};
use arena::web;
use clap::{Parser, value_parser};
use frameloop::Host;
use frameloop_net::{Client, Hello, RoomStatus, Server};
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::{Instant, interval, sleep, sleep_until};

/// Time for everyone to connect before the count begins, and for the last to be counted after it.
const MARGIN: Duration = Duration::from_secs(3);
/// A busy player changes keys about this often.
const KEY_PERIOD: Duration = Duration::from_millis(100);

#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u32).range(1..=255))]
    clients: u32,
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u64).range(1..=3_600))]
    seconds: u64,
}

/// A client decodes each whole view, and keeps this of it.
#[derive(Deserialize)]
struct Seen {
    me: Option<Me>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Args { clients, seconds } = Args::parse();
    let host = Host::new();
    let game = room::builder(Match::new(1, DEFAULT_BOTS)).name(room::name(1)).spawn_on(&host)?.detach();
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("ws://{}/play", listener.local_addr()?);
    tokio::spawn(frameloop_net::listen(listener, web::router(&Server::new(&host, web::admit))));

    let from = Instant::now() + MARGIN;
    let until = from + Duration::from_secs(seconds);
    let players = tokio::task::spawn_blocking(move || {
        let everyone = futures_util::future::try_join_all((0..clients).map(|number| play(&url, number, until)));
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(everyone)
    });
    let connections = || RoomStatus::of(&game).map(|room| room.connections).unwrap_or_default();
    sleep_until(from).await;
    let before = connections();
    sleep_until(until).await;
    let (after, status, lateness) = (connections(), game.status(), host.stats().lateness().clone());
    players.await??;
    ensure!([before.len(), after.len()] == [clients as usize; 2], "not every client was in the match");

    let (mut fewest_views, mut down, mut up) = (u64::MAX, 0, 0);
    for (before, after) in before.iter().zip(&after) {
        ensure!(after.views > before.views, "{} has lost a connection", after.viewer);
        fewest_views = fewest_views.min(after.views - before.views);
        down += after.bytes_sent - before.bytes_sent;
        up += after.bytes_received - before.bytes_received;
    }
    let [fewest_views, down, up] = [fewest_views, down, up].map(|count| count as f64 / seconds as f64);
    println!("players   {clients}, for {seconds} s");
    println!("views     {fewest_views:.1} a second for the worst served");
    println!("bytes     {:.2} MB a second down, {:.2} up, without WebSocket's framing", down / 1e6, up / 1e6);
    let [p50, p99] = [50.0, 99.0].map(|percent| lateness.percentile(percent));
    println!("lateness  p50 {p50:.1?}, p99 {p99:.1?}, over {} frames", status.frame());
    println!("dropped   {:?}", status.dropped());
    ensure!(status.dropped().is_zero(), "the match dropped time");
    Ok(())
}

/// Runs about and kicks.
async fn play(url: &str, number: u32, until: Instant) -> Result<()> {
    sleep(MARGIN / 3 * number / 255).await;
    let token = json!({ "secret": format!("{number:032}"), "name": format!("load-{number}") });
    let client = Client::<Seen>::connect(url, Hello::new("", token.to_string())).await?;
    let (mut keys, mut turn) = (interval(KEY_PERIOD), number as f32);
    while keys.tick().await < until + MARGIN / 3 {
        turn += 0.2;
        client.set_control(&[turn.cos(), turn.sin()])?;
        if turn.sin() > 0.95 {
            client.act("requests", &Request::Kick)?;
        }
    }
    ensure!(client.view().me.is_some(), "client {number} is not on the pitch");
    Ok(())
}
