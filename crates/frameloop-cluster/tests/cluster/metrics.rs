use std::collections::HashMap;

use frameloop_cluster::{Delivery, MatchState};
use metrics_util::debugging::{DebugValue, DebuggingRecorder};

use crate::rig::{Database, HOUR, Local, Outcome, PAUSED, auction, counter, ms, until, until_match, until_state};

/// On one thread, so that it has a recorder to itself.
#[tokio::test]
async fn a_node_counts_what_it_does() -> Outcome {
    let (recorder, database) = (DebuggingRecorder::new(), Database::sqlite().await?);
    let _recording = metrics::set_default_local_recorder(&recorder);
    let join = || Local::with(&database, |node| node.lease(ms(4_000)).checkpoint_every(ms(10)).kind("count", counter));
    let (a, b) = (join().await?, join().await?);
    a.spawn("count", "one", PAUSED).await?;
    a.move_to("one", b.id()).await?;
    a.drain().await?;
    b.drain().await?;
    let c = join().await?;
    c.remote("one").advance_frames(1).await?;

    let mut sums = HashMap::new();
    let has_saved = async || {
        for (key, unit, help, value) in recorder.snapshotter().snapshot().into_vec() {
            let Some(name) = key.key().name().strip_prefix("frameloop_cluster_") else { continue };
            assert!(help.is_some() && unit.is_some(), "{name} lacks a description or a unit");
            let sum = sums.entry(name.to_owned()).or_insert(0);
            match value {
                DebugValue::Counter(count) => *sum += count,
                DebugValue::Gauge(value) => *sum = value.0 as u64,
                DebugValue::Histogram(values) => *sum += values.len() as u64,
            }
        }
        // The three nodes set the same gauges, so this waits for a word from the last.
        (sums["checkpoints_total"] > 0 && sums["matches"] == 1 && sums["ready"] == 1).then_some(())
    };
    until("a checkpoint is counted", has_saved).await?;
    let exact = ["moves_total", "move_seconds", "takeovers_total", "lost_matches_total"];
    assert_eq!(exact.map(|name| sums[name]), [1, 1, 1, 0]);
    assert!(sums["checkpoint_bytes_total"] > 50 && sums["renewal_seconds"] > 2);
    Ok(())
}

#[tokio::test]
async fn a_node_counts_its_sleeps_wakes_and_deliveries() -> Outcome {
    let recorder = DebuggingRecorder::new();
    let database = Database::sqlite().await?;
    let _recording = metrics::set_default_local_recorder(&recorder);
    let has_been_called = std::sync::OnceLock::new();
    let node = Local::with(&database, |node| {
        node.sleep_after(ms(20)).kind("auction", auction).on_finished("auction", move |_| {
            let is_first = has_been_called.set(()).is_ok();
            async move { if is_first { Err("the bank is down".into()) } else { Ok(()) } }
        })
    });
    let node = node.await?;
    node.spawn("auction", "one", HOUR).await?;
    until_state(&node, "one", MatchState::Asleep).await?;
    let _opened = node.open("one").await?;
    node.remote("one").stop().await?;
    until_match(&node, "one", |info| info.delivery == Some(Delivery::Delivered)).await?;

    let all = recorder.snapshotter().snapshot().into_vec();
    for name in ["sleeps_total", "wakes_total", "failed_deliveries_total", "deliveries_total"] {
        let series = all.iter().find(|(key, ..)| key.key().name().strip_prefix("frameloop_cluster_") == Some(name));
        assert_eq!((name, &series.unwrap().3), (name, &DebugValue::Counter(1)));
    }
    Ok(())
}
