use std::sync::mpsc;
use std::time::Duration;

use frameloop::{FaultPolicy, Handle, Input, Loop, Stage};
use frameloop_cluster::MatchState;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::rig::{
    Count, Database, LEASE, Local, Outcome, PAUSED, assert_says, bounded, counter, ms, until, until_match,
};

on_both!(
    a_frame_counts_as_saved_once_it_is_in_the_database,
    a_write_that_fails_shows_on_every_node_until_one_lands,
    a_state_that_outgrows_its_limit_shows_on_every_node,
    a_state_that_does_not_come_back_shows_on_every_node,
    a_state_that_a_fault_broke_off_shows_on_every_node,
    a_move_does_not_wait_for_a_checkpoint_that_is_held_up,
    a_checkpoint_of_a_finished_match_is_not_played_on,
    the_time_of_an_on_demand_match_passes_through_a_crash,
    a_kind_with_an_input_that_cannot_be_saved_is_refused,
);

async fn saved_at<S>(handle: &Handle<S>, frame: u64) -> Outcome {
    handle.wait_for(|status| status.saved_frame() == Some(frame) && status.save_error().is_none()).await?;
    Ok(())
}

/// Waits until another node is told of this problem with the match, which is still live on its node.
async fn is_seen(onlooker: &Local, words: &str) -> Outcome {
    let info = until_match(onlooker, "one", |info| info.problem.as_ref().is_some_and(|it| it.contains(words))).await?;
    assert_eq!((info.state, info.node.is_some()), (MatchState::Live, true));
    Ok(())
}

async fn is_cleared(onlooker: &Local) -> Outcome {
    until_match(onlooker, "one", |info| info.problem.is_none()).await.map(drop)
}

async fn onlooker(database: &Database) -> Outcome<Local> {
    Local::with(database, |node| node).await
}

async fn saved_steps(node: &Local) -> Outcome<u64> {
    Ok(node.checkpoint("one").await?.ok_or("no checkpoint")?.state::<Count>()?.steps)
}

async fn a_frame_counts_as_saved_once_it_is_in_the_database(database: Database) -> Outcome {
    let node = Local::with(&database, |node| node.checkpoint_every(ms(1)).kind("count", counter)).await?;
    node.spawn("count", "one", PAUSED).await?;
    let handle = node.handle::<Count>("one")?;
    for frame in 1..=10 {
        handle.advance_frames(1).await?;
        saved_at(&handle, frame).await?;
        assert_eq!(saved_steps(&node).await?, frame);
    }
    Ok(())
}

async fn a_write_that_fails_shows_on_every_node_until_one_lands(database: Database) -> Outcome {
    let node = Local::with(&database, |node| node.checkpoint_every(ms(20)).kind("count", counter)).await?;
    node.spawn("count", "one", PAUSED).await?;
    let (handle, onlooker) = (node.handle::<Count>("one")?, onlooker(&database).await?);
    saved_at(&handle, 0).await?;
    database.refuse_checkpoints().await?;
    handle.advance_frames(3).await?;
    is_seen(&onlooker, "no_room").await?;
    let status = onlooker.remote("one").status().await?;
    assert_eq!((status.saved_frame, status.save_error.unwrap().contains("no_room")), (Some(0), true));

    database.allow_checkpoints().await?;
    is_cleared(&onlooker).await?;
    assert_eq!((handle.status().saved_frame(), saved_steps(&onlooker).await?), (Some(3), 3));
    Ok(())
}

async fn a_state_that_outgrows_its_limit_shows_on_every_node(database: Database) -> Outcome {
    let node =
        Local::with(&database, |node| node.checkpoint_every(ms(20)).max_saved_bytes(1_000).kind("count", counter));
    let (node, onlooker) = (node.await?, onlooker(&database).await?);
    node.spawn("count", "one", PAUSED).await?;
    let handle = node.handle::<Count>("one")?;
    handle.update(|count| count.values = vec![7; 2_000]).await?;
    is_seen(&onlooker, "its checkpoints fail: could not save the state").await?;
    handle.update(|count| *count = Count { steps: 9, values: Vec::new() }).await?;
    is_cleared(&onlooker).await?;
    assert_eq!(saved_steps(&onlooker).await?, 9);
    Ok(())
}

async fn a_state_that_does_not_come_back_shows_on_every_node(database: Database) -> Outcome {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Number {
        Real(f64),
        Whole(u32),
    }
    let node = Local::with(&database, |node| {
        node.checkpoint_every(ms(20)).kind("number", |_| Ok(Loop::builder(Number::Real(0.5)).paused()))
    });
    let (node, onlooker) = (node.await?, onlooker(&database).await?);
    node.spawn("number", "one", &()).await?;
    let handle = node.handle::<Number>("one")?;
    saved_at(&handle, 0).await?;
    handle.update(|number| *number = Number::Whole(3)).await?;
    is_seen(&onlooker, "comes back as another value").await?;
    assert_eq!(onlooker.checkpoint("one").await?.unwrap().state::<Number>()?, Number::Real(0.5));
    Ok(())
}

async fn a_state_that_a_fault_broke_off_shows_on_every_node(database: Database) -> Outcome {
    let node = Local::with(&database, |node| {
        node.checkpoint_every(ms(20)).kind("count", |start| {
            Ok(counter(start)?
                .on_fault(FaultPolicy::Pause)
                .try_system("count", "check", |count, _| if count.steps == 5 { Err("offside".into()) } else { Ok(()) }))
        })
    });
    let (node, onlooker) = (node.await?, onlooker(&database).await?);
    node.spawn("count", "one", PAUSED).await?;
    let handle = node.handle::<Count>("one")?;
    handle.advance_frames(4).await?;
    saved_at(&handle, 4).await?;
    assert_says(handle.advance_frames(1).await, "offside");
    is_seen(&onlooker, "a fault has left it half changed").await?;
    assert_eq!(saved_steps(&onlooker).await?, 4);

    handle.advance_frames(1).await?;
    is_cleared(&onlooker).await?;
    assert_eq!(saved_steps(&onlooker).await?, 6);
    Ok(())
}

async fn a_move_does_not_wait_for_a_checkpoint_that_is_held_up(database: Database) -> Outcome {
    // On a busy machine the checkpoint can be answered before the move comes.
    let mut errors = Vec::new();
    for _ in 0..5 {
        let error = drain_past_a_held_up_checkpoint(&database).await?;
        if error.contains("a move has overtaken the checkpoint") {
            return Ok(());
        }
        errors.push(error);
    }
    panic!("{errors:?}")
}

/// Returns what the match says of that checkpoint, and removes it.
async fn drain_past_a_held_up_checkpoint(database: &Database) -> Outcome<String> {
    let a = Local::with(database, |node| node.checkpoint_every(ms(1)).kind("count", counter)).await?;
    a.spawn("count", "one", PAUSED).await?;
    let handle = a.handle::<Count>("one")?;
    saved_at(&handle, 0).await?;
    // The writer rests for half a second before it tries again, and only then answers.
    database.refuse_checkpoints().await?;
    handle.advance_frames(3).await?;
    handle.wait_for(|status| status.save_error().is_some()).await?;
    sleep(ms(30)).await;
    assert_eq!(a.drain().await?.waiting, 1);
    let status = handle.status();
    assert_eq!(
        (status.saved_frame(), saved_steps(&a).await?, a.find("one").await?.unwrap().problem),
        (Some(0), 3, None)
    );
    database.allow_checkpoints().await?;
    assert_eq!((a.give_up("one").await?, a.remove("one").await?), (true, true));
    Ok(status.save_error().unwrap().to_string())
}

async fn a_checkpoint_of_a_finished_match_is_not_played_on(database: Database) -> Outcome {
    let node = Local::with(&database, |node| {
        node.kind("count", |start| {
            Ok(counter(start)?.system("count", "win", |count, tick| {
                if count.steps == 5 {
                    tick.stop();
                }
            }))
        })
    });
    let node = node.await?;
    node.spawn("count", "one", &false).await?;
    let epoch = until_match(&node, "one", |info| info.state == MatchState::Finished).await?.epoch;
    // As if its node had died between that checkpoint and the change of state.
    database.execute("UPDATE frameloop_matches SET state = 'live'").await?;
    let info = until_match(&node, "one", |info| info.state == MatchState::Finished).await?;
    assert_eq!((info.epoch, info.node, info.problem, saved_steps(&node).await?), (epoch + 1, None, None, 5));
    Ok(())
}

async fn the_time_of_an_on_demand_match_passes_through_a_crash(database: Database) -> Outcome {
    const TURN: Duration = Duration::from_secs(3_600);
    let join = || {
        Local::with(&database, |node| {
            node.lease(LEASE).checkpoint_every(ms(20)).kind("turns", |_| {
                Ok(Loop::builder(()).on_demand().system(Stage::Late, "turn clock", |(), tick| tick.wake_at(TURN)))
            })
        })
    };
    let a = join().await?;
    a.spawn("turns", "one", &()).await?;
    let spawned = std::time::Instant::now();
    saved_at(&a.handle::<()>("one")?, 1).await?;
    sleep(ms(500)).await;
    drop(a);

    let b = join().await?;
    b.remote("one").status().await?;
    let (passed, handle) = (spawned.elapsed(), b.handle::<()>("one")?);
    let elapsed = handle.snapshot().await?.elapsed();
    // Its time moves in whole periods of a frame.
    assert!(passed > LEASE && elapsed + ms(20) >= passed && elapsed < TURN, "{elapsed:?} after {passed:?}");
    Ok(())
}

async fn a_kind_with_an_input_that_cannot_be_saved_is_refused(database: Database) -> Outcome {
    let node = Local::with(&database, |node| {
        node.kind("count", |start| Ok(counter(start)?.on_input("count", &Input::<()>::new("plain", 1), |_, (), _| {})))
    });
    let node = node.await?;
    assert_says(node.spawn("count", "one", PAUSED).await, r#"the input "plain""#);
    assert_eq!(node.find("one").await?, None);
    Ok(())
}

/// Checkpoints, a move and a drain, on a runtime whose only blocking thread is taken.
fn with_no_blocking_thread(database: impl Future<Output = Outcome<Database>>) -> Outcome {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).max_blocking_threads(1).enable_all().build()?;
    runtime.block_on(bounded(async {
        let mut database = database.await?;
        // A name has to be looked up, which blocks.
        database.url = database.url.replace("127.0.0.1", "localhost");
        let join = || Local::with(&database, |node| node.checkpoint_every(ms(20)).kind("count", counter));
        let (a, b) = (join().await?, join().await?);
        let (_hold, held) = mpsc::channel::<()>();
        let hog = tokio::task::spawn_blocking(move || held.recv());

        a.spawn("count", "one", PAUSED).await?;
        a.remote("one").advance_frames(3).await?;
        until("a checkpoint", async || (saved_steps(&b).await.ok()? == 3).then_some(())).await?;
        a.move_to("one", b.id()).await?;
        b.remote("one").advance_frames(1).await?;
        assert_eq!((b.drain().await?.moved, a.count("one").await?.steps, hog.is_finished()), (1, 4, false));
        Ok(())
    }))
}

#[test]
fn sqlite_saves_and_moves_while_the_blocking_pool_is_used_up() -> Outcome {
    with_no_blocking_thread(Database::sqlite())
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_saves_and_moves_while_the_blocking_pool_is_used_up() -> Outcome {
    with_no_blocking_thread(Database::postgres())
}
