//! What a node does beside a great many sleeping matches. Those are copies of one row that a real match has left.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use frameloop::Host;
use frameloop_cluster::{Node, Store};
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tokio::time::sleep;

use super::node::{Ask, Process};
use super::{Readings, at, turns};

const DUE_PER_SECOND: u32 = 200;

pub async fn run(url: &str, asleep: usize, created: usize, window: Duration) -> Result<Readings> {
    let asker = Node::builder(Store::connect(url).await?, &Host::new()).join().await?;
    let first = Process::start_sleepy(url)?;
    first.ask(&asker, Ask::Turns(turns::Ask::Create { prefix: "model".into(), count: 1 })).await?;
    all_asleep(&first, &asker).await?;
    first.ask(&asker, Ask::Drain).await?;
    let alone = come_and_go(url, &asker).await?;
    copy_model(url, asleep).await?;
    let beside = come_and_go(url, &asker).await?;

    let node = Process::start_sleepy(url)?;
    let ask = async |ask| node.ask(&asker, Ask::Turns(ask)).await;
    let created_per_s = created as f64 / ask(turns::Ask::Create { prefix: "new-".into(), count: created }).await?[0];
    all_asleep(&node, &asker).await?;

    let opened = (created / 10).min(asleep);
    let open_ms =
        ask(turns::Ask::Open((0..opened).map(|number| format!("old-{}", number * (asleep / opened))).collect()))
            .await?;
    all_asleep(&node, &asker).await?;

    // There must be time to create them, and for all to fall asleep.
    let count = (window.as_secs_f64() * f64::from(DUE_PER_SECOND)) as usize;
    let lead = Duration::from_secs_f64(4.0 + 2.0 * count as f64 / created_per_s);
    ask(turns::Ask::CreateDue {
        count,
        first: SystemTime::now() + lead,
        apart: Duration::from_secs(1) / DUE_PER_SECOND,
    })
    .await?;
    let deadline = Instant::now() + lead + window + Duration::from_secs(30);
    let lateness_ms = loop {
        sleep(Duration::from_secs(1)).await;
        let lateness_ms = ask(turns::Ask::Lateness).await?;
        if lateness_ms.len() == count {
            break lateness_ms;
        }
        ensure!(Instant::now() < deadline, "only {} of {count} matches slept and woke", lateness_ms.len());
    };
    Readings::new([
        ("alone_memory_mib", alone.memory_mib),
        ("memory_mib", beside.memory_mib),
        ("alone_start_ms", alone.start_ms),
        ("start_ms", beside.start_ms),
        ("alone_drain_ms", alone.drain_ms),
        ("drain_ms", beside.drain_ms),
        ("created_per_s", created_per_s),
        ("open_p50_ms", at(50, &open_ms)),
        ("open_p99_ms", at(99, &open_ms)),
        ("lateness_p99_ms", at(99, &lateness_ms)),
    ])
}

struct Visit {
    start_ms: f64,
    memory_mib: f64,
    drain_ms: f64,
}

/// A new process joins, stays for a few of its looks, and drains.
async fn come_and_go(url: &str, asker: &Node) -> Result<Visit> {
    let started = Instant::now();
    let node = Process::start_sleepy(url)?;
    let start_ms = started.elapsed().as_secs_f64() * 1e3;
    sleep(Duration::from_secs(2)).await;
    let memory_mib = node.ask(asker, Ask::Memory).await?[0] / 1_024.0;
    Ok(Visit { start_ms, memory_mib, drain_ms: node.ask(asker, Ask::Drain).await?[0] * 1e3 })
}

async fn all_asleep(node: &Process, asker: &Node) -> Result<()> {
    let started = Instant::now();
    while node.ask(asker, Ask::Turns(turns::Ask::Awake)).await?[0] > 0.0 {
        ensure!(started.elapsed() < Duration::from_secs(120), "the matches do not fall asleep");
        sleep(Duration::from_millis(200)).await;
    }
    Ok(())
}

async fn copy_model(url: &str, count: usize) -> Result<()> {
    let copy = format!(
        "WITH RECURSIVE copies (number) AS (SELECT 0 UNION ALL SELECT number + 1 FROM copies WHERE number + 1 < {count})
         INSERT INTO frameloop_matches (name, kind, state, epoch, game_version, params, exact_params, checkpoint, wake_at)
         SELECT 'old-' || number, kind, state, epoch, game_version, params, exact_params, checkpoint, wake_at + number
         FROM copies, frameloop_matches WHERE name = 'model0'"
    );
    if url.starts_with("sqlite:") {
        sqlx::raw_sql(AssertSqlSafe(copy)).execute(&mut SqliteConnection::connect(url).await?).await?;
    } else {
        // A database that has grown over time has done this work long ago.
        let mut database = PgConnection::connect(url).await?;
        for statement in [&copy, "VACUUM ANALYZE frameloop_matches", "CHECKPOINT"] {
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut database).await?;
        }
    }
    Ok(())
}
