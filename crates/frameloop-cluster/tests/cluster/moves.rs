use std::time::Duration;

use frameloop::{Control, EndReason, FaultPolicy, Loop, Output, Rate, StepInput};
use frameloop_cluster::{Error, NodeId};
use futures_util::future::try_join_all;

use crate::rig::{
    Cluster, Count, Database, Local, Options, Outcome, PAUSED, RUNNING, assert_says, counter, ms, runs_on, until,
};

on_both!(
    moves_between_processes_skip_and_repeat_no_step_and_no_value,
    a_match_keeps_its_pause_its_settings_and_its_waiting_values,
    seats_and_events_go_along,
    a_large_state_moves,
    a_match_stays_if_the_target_is_away,
    a_match_that_cannot_be_saved_stays_and_a_drain_names_it,
    a_drain_spreads_the_matches_and_leaves,
    the_last_node_leaves_checkpoints_and_the_next_goes_on,
    nodes_that_drain_at_once_lose_nothing,
    a_drain_cuts_an_advance_short,
    a_drain_of_a_rewound_match_moves_the_present,
    a_match_that_a_fault_has_paused_moves_and_stays_paused,
);

async fn moves_between_processes_skip_and_repeat_no_step_and_no_value(database: Database) -> Outcome {
    let mut cluster = Cluster::new(database).await?;
    let calm = Options { lease: ms(10_000), ..Options::default() };
    let (mut a, b) = (cluster.start(calm.clone()).await?, cluster.start(calm).await?);
    assert_eq!((cluster.spawn("one").await?, cluster.spawn("two").await?), (Some(a.id), Some(b.id)));
    for target in [b.id, a.id].repeat(8) {
        cluster.asker.move_to("one", target).await?;
        tokio::time::sleep(ms(35)).await;
    }
    assert!(a.drain().await?);
    runs_on(&cluster.asker, "one", b.id).await?;
    let findings = cluster.check([b]).await?;
    findings.assert_sound();
    assert_eq!((findings.branches("one"), findings.branches("two")), (vec![0; 18], vec![0]));
    Ok(())
}

async fn a_match_keeps_its_pause_its_settings_and_its_waiting_values(database: Database) -> Outcome {
    let (a, b) = (Local::join(&database).await?, Local::join(&database).await?);
    let first = a.spawn("count", "one", PAUSED).await?;
    let old = a.handle::<Count>("one")?;
    old.advance(ms(1_010)).await?;
    old.set_speed(3.0).await?;
    let values = old.input::<u64>("values")?;
    values.send(7).await?;

    b.move_to("one", b.id()).await?;
    assert_eq!((old.ended().await?.reason(), values.try_send(8).is_err()), (EndReason::HandedOver, true));
    let status = a.remote("one").status().await?;
    assert_eq!((status.node, status.is_paused, status.speed, status.branch), (b.id(), true, 3.0, 0));
    assert!(status.epoch > first.epoch);
    assert_eq!(a.remote("one").advance(ms(990)).await?.elapsed, Duration::from_secs(2));
    assert_eq!(b.count("one").await?, Count { steps: 120, values: vec![7] });

    b.move_to("one", b.id()).await?;
    assert_eq!(a.remote("one").resume().await?.epoch, status.epoch);
    a.move_to("one", a.id()).await?;
    runs_on(&b, "one", a.id()).await
}

async fn seats_and_events_go_along(database: Database) -> Outcome {
    let join = || {
        Local::with(&database, |node| {
            node.kind("seated", |_| {
                let (keys, echo) = (StepInput::<u8>::serializable("keys", 2), Output::<u8>::serializable("echo", 8));
                let builder = Loop::builder(()).paused().schedule("play", Rate::hz(60)).output(&echo);
                Ok(builder.on_step_input("play", &keys, move |(), _, control, tick| {
                    if let Control::Fresh(key) = control {
                        echo.send(tick, key);
                    }
                }))
            })
        })
    };
    let (a, b) = (join().await?, join().await?);
    a.spawn("seated", "one", &()).await?;
    let seat = a.handle::<()>("one")?.step_input::<u8>("keys")?.join(9)?;
    [(1, 10), (2, 20)].into_iter().try_for_each(|(step, key)| seat.send(step, key))?;
    a.remote("one").advance_frames(1).await?;

    a.move_to("one", b.id()).await?;
    let handle = b.handle::<()>("one")?;
    handle.step_input::<u8>("keys")?.join(9)?.send(3, 30)?;
    handle.advance_frames(2).await?;
    let mut echo = handle.output::<u8>("echo")?.read_from(1);
    for key in [10, 20, 30] {
        assert_eq!(*echo.recv().await?.value(), key);
    }
    Ok(())
}

async fn a_large_state_moves(database: Database) -> Outcome {
    let join = || Local::with(&database, |node| node.kind("text", |_| Ok(Loop::builder("x".repeat(6 << 20)).paused())));
    let (a, b) = (join().await?, join().await?);
    a.spawn("text", "one", &()).await?;
    a.handle::<String>("one")?.update(|text| text.push('!')).await?;
    a.move_to("one", b.id()).await?;
    assert_eq!(b.handle::<String>("one")?.with(|text| text.find('!')).await?, Some(6 << 20));
    Ok(())
}

async fn a_match_stays_if_the_target_is_away(database: Database) -> Outcome {
    let a = Local::with(&database, |node| node.lease(ms(4_000)).kind("count", counter)).await?;
    let (drained, kindless) = (Local::join(&database).await?, Local::with(&database, |node| node).await?);
    drained.drain().await?;
    let epoch = a.spawn("count", "one", PAUSED).await?.epoch;
    assert_says(a.move_to("one", NodeId::from(99)).await, "node 99 does not collect its messages");
    assert_says(a.move_to("one", drained.id()).await, "is draining");
    assert_says(a.move_to("one", kindless.id()).await, r#"cannot restore the kind "count""#);
    assert_eq!(a.remote("one").status().await?.epoch, epoch);
    Ok(())
}

async fn a_match_that_cannot_be_saved_stays_and_a_drain_names_it(database: Database) -> Outcome {
    let join = || Local::with(&database, |node| node.max_saved_bytes(1_000).kind("count", counter));
    let a = join().await?;
    try_join_all(["stuck", "fine"].map(|name| a.spawn("count", name, PAUSED))).await?;
    let (b, stuck) = (join().await?, a.handle::<Count>("stuck")?);
    stuck.update(|count| count.values = vec![7; 2_000]).await?;
    assert_says(a.move_to("stuck", b.id()).await, "could not save the state");
    assert_eq!(a.remote("stuck").status().await?.node, a.id());

    let Err(Error::NotSaved { matches, .. }) = a.drain().await else { panic!("the drain has kept quiet") };
    assert_eq!(matches.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["stuck"]);
    for (name, branch) in [("fine", 0), ("stuck", 1)] {
        let status = b.remote(name).status().await?;
        assert_eq!((status.node, status.branch), (b.id(), branch));
    }
    Ok(())
}

async fn spawn_many(node: &Local, prefix: &str, count: u64) -> Outcome {
    for number in 1..=count {
        let name = format!("{prefix}-{number}");
        node.spawn("count", &name, PAUSED).await?;
        node.remote(&name).advance_frames(number).await?;
    }
    Ok(())
}

async fn assert_whole(node: &Local, prefix: &str, count: u64) -> Outcome {
    for number in 1..=count {
        let status = node.remote(&format!("{prefix}-{number}")).status().await?;
        assert_eq!((status.frame, status.branch), (number, 0));
    }
    Ok(())
}

async fn a_drain_spreads_the_matches_and_leaves(database: Database) -> Outcome {
    let a = Local::join(&database).await?;
    spawn_many(&a, "match", 150).await?;
    let (b, c) = (Local::join(&database).await?, Local::join(&database).await?);
    assert!(a.is_ready());
    let drained = a.drain().await?;
    assert_eq!((drained.moved, drained.waiting, a.drain().await?), (150, 0, drained));
    assert_eq!((a.is_ready(), a.host.len(), b.host.len(), c.host.len()), (false, 0, 75, 75));
    assert_eq!(a.nodes().await?.iter().map(|node| node.id).collect::<Vec<_>>(), [b.id(), c.id()]);
    assert_eq!(a.spawn("count", "later", PAUSED).await?.node, Some(b.id()));
    assert_whole(&b, "match", 150).await
}

async fn the_last_node_leaves_checkpoints_and_the_next_goes_on(database: Database) -> Outcome {
    let a = Local::join(&database).await?;
    spawn_many(&a, "match", 70).await?;
    let drained = a.drain().await?;
    assert_eq!((drained.moved, drained.waiting), (0, 70));
    assert!(matches!(a.remote("match-1").with_timeout(ms(50)).pause().await, Err(Error::NotDelivered { .. })));

    let b = Local::join(&database).await?;
    assert_eq!(b.host.len(), 70);
    assert!(b.list("", 100).await?.iter().all(|info| info.takeovers == 0));
    assert_whole(&b, "match", 70).await
}

async fn nodes_that_drain_at_once_lose_nothing(database: Database) -> Outcome {
    let (a, b) = (Local::join(&database).await?, Local::join(&database).await?);
    spawn_many(&a, "match", 20).await?;
    tokio::try_join!(a.drain(), b.drain())?;
    assert_eq!((a.host.len(), b.host.len()), (0, 0));
    assert_whole(&Local::join(&database).await?, "match", 20).await
}

async fn a_drain_cuts_an_advance_short(database: Database) -> Outcome {
    let (a, b) = (Local::join(&database).await?, Local::join(&database).await?);
    a.spawn("count", "one", PAUSED).await?;
    let handle = a.handle::<Count>("one")?;
    let drain = async {
        until("the advance", async || handle.status().advancing_to()).await?;
        Outcome::Ok(a.drain().await?.moved)
    };
    let (advanced, moved) = tokio::join!(handle.advance(Duration::from_secs(1 << 32)), drain);
    assert_says(advanced, "interrupted");
    assert_eq!((moved?, Some(b.count("one").await?.steps)), (1, handle.status().steps("count")));
    Ok(())
}

async fn a_drain_of_a_rewound_match_moves_the_present(database: Database) -> Outcome {
    let join = || Local::with(&database, |node| node.kind("count", |start| Ok(counter(start)?.keep_past(ms(60_000)))));
    let (a, b) = (join().await?, join().await?);
    a.spawn("count", "one", PAUSED).await?;
    a.remote("one").advance_frames(300).await?;
    assert_eq!(a.remote("one").rewind_to(10).await?.frame, 10);
    assert_eq!(a.drain().await?.moved, 1);
    let status = b.remote("one").status().await?;
    assert_eq!((status.frame, status.branch, status.is_paused, b.count("one").await?.steps), (300, 0, true, 300));
    Ok(())
}

async fn a_match_that_a_fault_has_paused_moves_and_stays_paused(database: Database) -> Outcome {
    let join = || {
        Local::with(&database, |node| {
            node.kind("count", |start| {
                Ok(counter(start)?.on_fault(FaultPolicy::Pause).try_system("count", "check", |count, _| {
                    if count.steps == 5 { Err("offside".into()) } else { Ok(()) }
                }))
            })
        })
    };
    let (a, b) = (join().await?, join().await?);
    a.spawn("count", "one", RUNNING).await?;
    a.handle::<Count>("one")?.wait_for(|status| status.is_paused()).await?;
    a.move_to("one", b.id()).await?;
    assert_eq!((b.remote("one").status().await?.is_paused, b.count("one").await?.steps), (true, 5));
    assert!(b.checkpoint("one").await?.unwrap().may_be_half_updated());
    b.remote("one").resume().await?;
    runs_on(&a, "one", b.id()).await
}
