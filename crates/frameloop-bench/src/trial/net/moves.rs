//! The gap in a client's views when its match moves. Both nodes are in this process, on SQLite.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use frameloop::Host;
use frameloop_cluster::{Node, Store};
use frameloop_net::{Client, Hello, Server, listen};
use tokio::net::TcpListener;
use tokio::time::sleep;

use super::server::{View, admit, game};
use crate::stats::percentile;
use crate::trial::Readings;

/// A client backs off from a server that keeps closing it within a second, which no real move does.
const BETWEEN_MOVES: Duration = Duration::from_millis(1_100);

/// They move in turn, so that the run need not wait that long for each move.
const MATCHES: usize = 10;

async fn start(database: &str) -> Result<(Node, String)> {
    let host = Host::new();
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?.to_string();
    let node = Node::builder(Store::connect(database).await?, &host).address(&address);
    let node = node.kind("game", |_| Ok(game())).join().await?;
    let router = Server::on_node(&node, admit).router();
    tokio::spawn(listen(listener, axum::Router::new().nest("/play", router)));
    Ok((node, format!("ws://{address}/play")))
}

pub async fn run(count: usize) -> Result<Readings> {
    let folder = tempfile::tempdir()?;
    let database = format!("sqlite:{}", folder.path().join("cluster.db").display());
    let (first, url) = start(&database).await?;
    let (second, _) = start(&database).await?;
    let play = async |number: usize| {
        let name = number.to_string();
        first.spawn("game", &name, &()).await?;
        let mut client = Client::<View>::connect(&url, Hello::new(&name, "1")).await?;
        client.set_control(&[5.0_f32, 0.0])?;
        sleep(BETWEEN_MOVES + BETWEEN_MOVES.mul_f64(number as f64 / MATCHES as f64)).await;
        let mut gaps = Vec::new();
        for _ in 0..count.div_ceil(MATCHES) {
            let is_on_first = first.find(&name).await?.and_then(|info| info.node) == Some(first.id());
            let target = if is_on_first { second.id() } else { first.id() };
            // The first may be old, and the second has just come. The move starts anywhere between two views.
            client.changed().await?;
            client.changed().await?;
            let start_move = async {
                sleep(Duration::from_millis(fastrand::u64(..33))).await;
                first.move_to(&name, target).await
            };
            let (moved, gap) = tokio::join!(start_move, longest_gap(&mut client));
            moved?;
            gaps.push(gap?.as_secs_f64() * 1e3);
        }
        ensure!(client.status().times_gone_back == 0, "a move has taken the match back");
        Ok(gaps)
    };
    let gaps = futures_util::future::try_join_all((0..MATCHES).map(play)).await?.concat();
    let at = |percent| percentile(&gaps, percent).context("nothing has moved");
    Readings::new([("gap_p50_ms", at(50)?), ("gap_p99_ms", at(99)?)])
}

/// From now until the match has been back for long enough to move again.
async fn longest_gap(client: &mut Client<View>) -> Result<Duration> {
    let started = Instant::now();
    let mut last = started;
    let mut longest = Duration::ZERO;
    while last < started + longest + BETWEEN_MOVES {
        client.changed().await?;
        longest = longest.max(last.elapsed());
        last = Instant::now();
    }
    Ok(longest)
}
