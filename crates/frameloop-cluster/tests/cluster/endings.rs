use frameloop::EndReason;
use frameloop_cluster::{Error, MatchState};

use crate::rig::{Count, Database, LEASE, Local, Outcome, PAUSED, assert_says, counter, ms, until, until_match};

on_both!(
    a_stop_that_comes_just_before_a_move_stands,
    a_match_that_waits_for_a_node_is_found_by_a_spawn_and_removed_only_once_it_is_given_up,
    a_finished_match_keeps_its_result_and_is_not_taken_over,
    a_match_that_a_fault_ends_can_be_revived,
    a_host_that_shuts_down_leaves_its_matches_to_others,
    a_node_that_is_dropped_is_taken_over_from_its_checkpoints,
    a_match_that_does_not_change_is_not_written_again,
);

async fn a_finished_match_keeps_its_result_and_is_not_taken_over(database: Database) -> Outcome {
    let a = Local::with(&database, |node| node.kind("count", |start| Ok(counter(start)?.stop_at(ms(1_000))))).await?;
    for name in ["timed", "stopped"] {
        a.spawn("count", name, PAUSED).await?;
    }
    assert_says(a.remove("timed").await, "is live");
    a.remote("timed").advance(ms(5_000)).await.ok();
    a.remote("stopped").advance_frames(4).await?;
    assert_eq!(a.remote("stopped").stop().await?.mode(), Some(frameloop::Mode::Ended));
    assert_eq!(a.find("stopped").await?.unwrap().state, MatchState::Finished);
    until_match(&a, "timed", |info| info.state == MatchState::Finished).await?;
    a.drain().await?;

    let b = Local::join(&database).await?;
    for (name, steps) in [("timed", 60), ("stopped", 4)] {
        assert_says(b.spawn("count", name, PAUSED).await, "is finished: remove it to use its name again");
        assert_eq!(b.find(name).await?.unwrap().state, MatchState::Finished);
        assert_eq!(b.checkpoint(name).await?.unwrap().state::<Count>()?.steps, steps);
        assert!(matches!(b.remote(name).pause().await, Err(Error::NotLive { .. })));
        assert_says(b.revive(name).await, "is finished");
    }
    assert_eq!((b.host.len(), b.remove("timed").await?, b.remove("timed").await?), (0, true, false));
    b.spawn("count", "timed", PAUSED).await?;
    assert_eq!(b.count("timed").await?.steps, 0);
    Ok(())
}

async fn a_stop_that_comes_just_before_a_move_stands(database: Database) -> Outcome {
    let join = || {
        Local::with(&database, |node| {
            node.kind("count", |start| {
                Ok(counter(start)?.async_fn(frameloop::Stage::Late, "slow", async |_, _| {
                    tokio::time::sleep(ms(400)).await;
                    Ok(())
                }))
            })
        })
    };
    let (a, b) = (join().await?, join().await?);
    a.spawn("count", "one", &false).await?;
    let handle = a.handle::<Count>("one")?;
    until("a frame is under way", async || handle.health().system().map(drop)).await?;
    handle.stop();
    a.move_to("one", b.id()).await.ok();
    until_match(&a, "one", |info| info.state == MatchState::Finished).await?;
    assert_eq!(b.host.len(), 0);
    Ok(())
}

async fn a_match_that_waits_for_a_node_is_found_by_a_spawn_and_removed_only_once_it_is_given_up(
    database: Database,
) -> Outcome {
    let node = Local::join(&database).await?;
    let epoch = node.spawn("count", "one", PAUSED).await?.epoch;
    assert!(!node.give_up("one").await?);
    node.drain().await?;
    assert_eq!(node.spawn("count", "one", PAUSED).await?.epoch, epoch);
    assert_says(node.remove("one").await, "is live");
    assert_eq!((node.give_up("one").await?, node.remove("one").await?), (true, true));
    Ok(())
}

async fn saved_at(node: &Local, name: &str, frame: u64) -> Outcome {
    until("a checkpoint", async || node.checkpoint(name).await.ok()?.filter(|saved| saved.frame() == frame))
        .await
        .map(drop)
}

async fn a_match_that_a_fault_ends_can_be_revived(database: Database) -> Outcome {
    let node = Local::with(&database, |node| {
        node.checkpoint_every(ms(20)).kind("count", |start| {
            Ok(counter(start)?.try_system("count", "check", |count, _| {
                if count.steps > 5 { Err("offside\0".into()) } else { Ok(()) }
            }))
        })
    });
    let node = node.await?;
    node.spawn("count", "one", PAUSED).await?;
    node.remote("one").advance_frames(5).await?;
    saved_at(&node, "one", 5).await?;
    assert_says(node.remote("one").advance_frames(1).await, "offside");
    let info = until_match(&node, "one", |info| info.state == MatchState::Failed).await?;
    assert!(info.problem.unwrap().contains("offside"));
    assert_says(node.spawn("count", "one", PAUSED).await, "is failed: revive it");

    node.revive("one").await?;
    let status = node.remote("one").status().await?;
    assert_eq!((status.frame, status.branch), (5, 1));
    Ok(())
}

async fn a_host_that_shuts_down_leaves_its_matches_to_others(database: Database) -> Outcome {
    let (a, b) = (Local::join(&database).await?, Local::join(&database).await?);
    a.spawn("count", "one", PAUSED).await?;
    a.remote("one").advance_frames(7).await?;
    a.host.shutdown().await?;
    let status = b.remote("one").status().await?;
    assert_eq!((a.is_ready(), status.node, status.frame, status.branch), (false, b.id(), 7, 0));
    Ok(())
}

async fn a_node_that_is_dropped_is_taken_over_from_its_checkpoints(database: Database) -> Outcome {
    let a = Local::with(&database, |node| node.lease(LEASE).checkpoint_every(ms(20)).kind("count", counter)).await?;
    for number in 0..6 {
        a.spawn("count", &format!("match-{number}"), PAUSED).await?;
    }
    // With the usual lease, each waits long enough for the other to take its share.
    let (b, c) = (Local::join(&database).await?, Local::join(&database).await?);
    let handle = a.handle::<Count>("match-0")?;
    handle.advance_frames(7).await?;
    saved_at(&a, "match-0", 7).await?;
    drop(a);
    assert_eq!(handle.ended().await?.reason(), EndReason::Abandoned);

    let status = b.remote("match-0").status().await?;
    assert_eq!((status.frame, status.branch, b.find("match-0").await?.unwrap().takeovers), (7, 1, 1));
    until("all run", async || (b.host.len() + c.host.len() == 6).then_some(())).await?;
    assert_eq!((b.host.len(), c.host.len()), (3, 3));
    Ok(())
}

async fn a_match_that_does_not_change_is_not_written_again(database: Database) -> Outcome {
    let node = Local::with(&database, |node| node.checkpoint_every(ms(10)).kind("count", counter)).await?;
    node.spawn("count", "one", PAUSED).await?;
    node.remote("one").advance_frames(1).await?;
    saved_at(&node, "one", 1).await?;
    let serial = async || database.rows::<(i64,)>("SELECT serial FROM frameloop_matches").await.unwrap()[0].0;
    let before = serial().await;
    tokio::time::sleep(ms(300)).await;
    assert_eq!(serial().await, before);
    node.handle::<Count>("one")?.input::<u64>("values")?.send(1).await?;
    until("an accepted value is saved", async || (serial().await == before + 1).then_some(())).await
}
