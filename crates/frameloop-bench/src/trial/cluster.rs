//! Trials of a cluster, with each node in a process of its own.

mod node;
mod plain;
mod sleeping;
mod turns;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use frameloop::Host;
use frameloop_cluster::{Node, Store};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::time::sleep;

pub use self::node::serve_as_node;
use self::node::{Ask, KIND, Process};
use super::Readings;
use crate::contender::Contender;
use crate::stats::percentile;

/// Names a server on which a trial may create and drop a database.
pub const POSTGRES: &str = "FRAMELOOP_POSTGRES";

/// Each match's state.
const STATE_BYTES: usize = 4_096;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Scene {
    /// One match moves to and fro, and is then commanded.
    Moves { count: usize },
    /// A node runs many matches for a while, and then drains to another.
    Drain { matches: usize },
    /// A node that runs many matches is killed.
    Kill { matches: usize },
    /// Beside many sleeping matches, a node starts and drains, and matches are created, opened and woken.
    Sleep { asleep: usize, created: usize, on_sqlite: bool },
}

pub async fn run(contender: Contender, scene: Scene, window: Duration) -> Result<Readings> {
    if let Scene::Sleep { asleep, created, on_sqlite: true } = scene {
        let folder = tempfile::tempdir()?;
        let url = format!("sqlite:{}", folder.path().join("cluster.db").display());
        return sleeping::run(&url, asleep, created, window).await;
    }
    let server = std::env::var(POSTGRES).context("it needs PostgreSQL: run it under .ci/with-postgres")?;
    let (mut admin, name) = (PgConnection::connect(&server).await?, format!("frameloop_bench_{}", std::process::id()));
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut admin).await?;
    let url = format!("{server}{}dbname={name}", if server.contains('?') { '&' } else { '?' });
    let readings = match (contender, scene) {
        (Contender::PlainSql, _) => plain::run(&url, scene).await,
        (_, Scene::Moves { count }) => moves(&url, count).await,
        (_, Scene::Drain { matches }) => drain(&url, matches, window).await,
        (_, Scene::Kill { matches }) => kill(&url, matches).await,
        (_, Scene::Sleep { asleep, created, .. }) => sleeping::run(&url, asleep, created, window).await,
    };
    sqlx::raw_sql(AssertSqlSafe(format!("DROP DATABASE {name} WITH (FORCE)"))).execute(&mut admin).await?;
    readings
}

/// A node that runs nothing, and one that runs all the matches.
async fn populate(url: &str, matches: usize) -> Result<(Node, Process)> {
    let asker = Node::builder(Store::connect(url).await?, &Host::new()).join().await?;
    let first = Process::start(url)?;
    let spawn = async |number: usize| asker.spawn(KIND, &number.to_string(), &()).await;
    stream::iter(0..matches).map(spawn).buffer_unordered(32).try_collect::<Vec<_>>().await?;
    Ok((asker, first))
}

fn at(percent: usize, values: &[f64]) -> f64 {
    percentile(values, percent).unwrap_or(f64::NAN)
}

async fn moves(url: &str, count: usize) -> Result<Readings> {
    let (asker, first) = populate(url, 1).await?;
    let second = Process::start(url)?;
    let (mut moves_ms, mut commands_ms) = (Vec::new(), Vec::new());
    for target in [second.id, first.id].into_iter().cycle().take(count) {
        // Time for a frame or two, and no whole number of periods.
        sleep(Duration::from_millis(37)).await;
        let started = Instant::now();
        asker.move_to("0", target).await?;
        moves_ms.push(started.elapsed().as_secs_f64() * 1e3);
    }
    for _ in 0..count * 5 {
        let started = Instant::now();
        asker.remote("0").set_speed(1.0).await?;
        commands_ms.push(started.elapsed().as_secs_f64() * 1e3);
    }
    let gaps = [first.ask(&asker, Ask::Gaps).await?, second.ask(&asker, Ask::Gaps).await?].concat();
    ensure!(gaps.len() * 10 >= count * 9, "only {} of {count} moves were followed by a frame", gaps.len());
    Readings::new([
        ("gap_p50_ms", at(50, &gaps)),
        ("gap_p99_ms", at(99, &gaps)),
        ("move_ms", at(50, &moves_ms)),
        ("command_ms", at(99, &commands_ms)),
    ])
}

async fn drain(url: &str, matches: usize, window: Duration) -> Result<Readings> {
    let (asker, first) = populate(url, matches).await?;
    let (second, mut database) = (Process::start(url)?, PgConnection::connect(url).await?);
    // By then each match has its first checkpoint.
    sleep(Duration::from_secs(5)).await;
    let written = "SELECT sum(serial)::float8, (pg_current_wal_lsn() - '0/0')::float8 FROM frameloop_matches";
    let (before, started): ((f64, f64), _) = (sqlx::query_as(written).fetch_one(&mut database).await?, Instant::now());
    sleep(window).await;
    let (after, seconds): ((f64, f64), _) =
        (sqlx::query_as(written).fetch_one(&mut database).await?, started.elapsed());
    let dropped_s = first.ask(&asker, Ask::Dropped).await?[0];

    let drain_s = first.ask(&asker, Ask::Drain).await?[0];
    sleep(Duration::from_millis(500)).await;
    let gaps = second.ask(&asker, Ask::Gaps).await?;
    ensure!(gaps.len() == matches, "only {} of {matches} matches run on the second node", gaps.len());
    Readings::new([
        ("dropped_s", dropped_s),
        ("checkpoints_per_s", (after.0 - before.0) / seconds.as_secs_f64()),
        ("wal_mb_per_s", (after.1 - before.1) / 1e6 / seconds.as_secs_f64()),
        ("drain_s", drain_s),
        ("gap_p99_ms", at(99, &gaps)),
    ])
}

/// The node is killed just after a renewal, which is the worst moment.
async fn kill(url: &str, matches: usize) -> Result<Readings> {
    let (asker, first) = populate(url, matches).await?;
    let (second, mut database) = (Process::start(url)?, PgConnection::connect(url).await?);
    sleep(Duration::from_secs(5)).await;
    let mut expiry = async || {
        let query = sqlx::query_scalar::<_, i64>("SELECT expires FROM frameloop_nodes WHERE id = $1");
        query.bind(u64::from(first.id) as i64).fetch_one(&mut database).await
    };
    let last = expiry().await?;
    while expiry().await? == last {
        sleep(Duration::from_millis(10)).await;
    }
    let killed = Instant::now();
    drop(first);
    while second.ask(&asker, Ask::Resumed).await?[0] < matches as f64 {
        ensure!(killed.elapsed() < Duration::from_secs(120), "the matches were not taken over");
        sleep(Duration::from_millis(50)).await;
    }
    Readings::new([("takeover_s", killed.elapsed().as_secs_f64())])
}
