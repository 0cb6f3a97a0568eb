//! A cluster on SQLite, under tokio's paused time.

use std::time::Duration;

use frameloop_cluster::{MatchState, NodeBuilder};
use tokio::time::sleep;

use crate::rig::{Database, Local, Notes, Outcome, RUNNING, auction, ms};

#[tokio::test(start_paused = true)]
async fn a_failover_takes_one_lease_of_paused_time() -> Outcome {
    let database = Database::sqlite().await?;
    let (a, b) = (Local::join(&database).await?, Local::join(&database).await?);
    a.spawn("count", "one", RUNNING).await?;
    sleep(Duration::from_secs(21)).await;
    let status = b.remote("one").status().await?;
    assert_eq!((status.node, status.dropped, status.frame / 60), (a.id(), Duration::ZERO, 21));

    // Its last renewal was at 20 s.
    drop(a);
    sleep(Duration::from_secs(8)).await;
    assert_eq!(b.host.len(), 0);
    sleep(Duration::from_secs(2)).await;
    let status = b.remote("one").status().await?;
    assert_eq!((status.node, status.branch, status.frame > 16 * 60), (b.id(), 1, true));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_match_sleeps_and_wakes_on_time() -> Outcome {
    let database = Database::sqlite().await?;
    let paid = Notes::new();
    let noted = paid.clone();
    let describe = |node: NodeBuilder| {
        node.sleep_after(Duration::from_secs(5)).kind("auction", auction).on_finished("auction", move |_| {
            noted.push(());
            async { Ok(()) }
        })
    };
    let node = Local::with(&database, describe).await?;
    node.spawn("auction", "one", &Duration::from_secs(60)).await?;
    sleep(Duration::from_secs(59)).await;
    assert_eq!((node.find("one").await?.unwrap().state, node.host.len()), (MatchState::Asleep, 0));
    sleep(ms(1_100)).await;
    assert_eq!((paid.all().len(), node.checkpoint("one").await?.unwrap().elapsed()), (1, Duration::from_secs(60)));
    Ok(())
}
