use std::time::{Duration, SystemTime};

use frameloop::{Input, Job, Loop, Stage};
use frameloop_cluster::MatchState::{self, Asleep};
use frameloop_cluster::{Error, NodeBuilder};
use futures_util::future::try_join_all;
use tokio::time::sleep;

use crate::rig::{
    Database, HOUR, Local, Notes, Outcome, PAUSED, RUNNING, assert_says, auction, counter, ms, until, until_state,
};

on_both!(
    a_match_sleeps_with_no_node_and_wakes_when_it_is_opened,
    a_match_wakes_for_its_wake_time_on_a_node_that_came_later,
    a_command_wakes_a_match_from_a_node_that_runs_none,
    a_match_stays_awake_while_it_is_open_on_any_node,
    a_match_with_a_reason_to_run_stays_awake,
    no_value_is_lost_in_falling_asleep,
    nodes_that_open_a_match_at_once_wake_it_once,
    opening_waits_out_a_move,
    a_match_that_no_node_can_restore_stays_asleep,
    a_sleeping_match_is_found_by_a_spawn_and_removed_only_once_it_is_given_up,
);

const QUIET: Duration = Duration::from_millis(50);

fn sleepy(node: NodeBuilder) -> NodeBuilder {
    node.sleep_after(QUIET).kind("auction", auction)
}

async fn at(database: &Database, address: &str) -> Outcome<Local> {
    Local::with(database, |node| sleepy(node).address(address)).await
}

async fn a_match_sleeps_with_no_node_and_wakes_when_it_is_opened(database: Database) -> Outcome {
    let node = at(&database, "a:1").await?;
    let began = SystemTime::now();
    node.spawn("auction", "one", HOUR).await?;
    let spawned = SystemTime::now();
    let info = until_state(&node, "one", Asleep).await?;
    until("its loop has gone", async || node.host.is_empty().then_some(())).await?;
    assert_eq!((info.node, node.nodes().await?[0].matches), (None, 0));
    assert!((began + *HOUR - ms(100)..spawned + *HOUR + ms(5_000)).contains(&info.wakes_at.unwrap()));

    let slept = spawned.elapsed()?;
    let opened = node.open("one").await?;
    let handle = opened.here().unwrap();
    assert_eq!((opened.node(), opened.address(), handle.status().branch()), (node.id(), "a:1", 0));
    assert!(handle.downcast::<Vec<u64>>().unwrap().snapshot().await?.elapsed() + ms(40) >= slept);
    assert_eq!(node.find("one").await?.unwrap().wakes_at, None);
    assert_says(node.open("two").await, r#"no match named "two""#);
    node.remote("one").stop().await?;
    assert!(matches!(node.open("one").await, Err(Error::NotLive { .. })));
    Ok(())
}

async fn a_match_wakes_for_its_wake_time_on_a_node_that_came_later(database: Database) -> Outcome {
    let a = at(&database, "a:1").await?;
    a.spawn("auction", "one", &ms(4_000)).await?;
    a.open("one").await?.here().unwrap().input::<u64>("bids")?.send(7).await?;
    until_state(&a, "one", Asleep).await?;
    let drained = a.drain().await?;
    assert_eq!((drained.moved, drained.waiting), (0, 0));

    let b = at(&database, "").await?;
    until_state(&b, "one", MatchState::Finished).await?;
    let last = b.checkpoint("one").await?.unwrap();
    assert!(last.elapsed() >= ms(4_000));
    assert_eq!((last.state::<Vec<u64>>()?, last.branch()), (vec![7], 0));
    Ok(())
}

async fn a_command_wakes_a_match_from_a_node_that_runs_none(database: Database) -> Outcome {
    let (_unreachable, owner) = (at(&database, "").await?, at(&database, "a:1").await?);
    let matchmaker = Local::with(&database, |node| node).await?;
    matchmaker.spawn("auction", "one", HOUR).await?;
    until_state(&owner, "one", Asleep).await?;
    assert_eq!(matchmaker.remote("one").pause().await?.node, owner.id());
    assert_eq!(until_state(&owner, "one", Asleep).await?.wakes_at, None);
    assert!(matchmaker.remote("one").status().await?.is_paused);
    Ok(())
}

async fn assert_stays_awake(node: &Local, name: &str, time: Duration) -> Outcome {
    let epoch = node.find(name).await?.unwrap().epoch;
    sleep(time).await;
    let info = node.find(name).await?.unwrap();
    assert_eq!((name, info.state, info.epoch), (name, MatchState::Live, epoch));
    Ok(())
}

async fn a_match_stays_awake_while_it_is_open_on_any_node(database: Database) -> Outcome {
    let (a, b) = (at(&database, "a:1").await?, at(&database, "b:1").await?);
    a.spawn("auction", "one", HOUR).await?;
    let here = a.open("one").await?;
    assert_stays_awake(&a, "one", ms(500)).await?;
    let elsewhere = b.open("one").await?;
    assert_eq!((elsewhere.here(), elsewhere.node(), elsewhere.address()), (None, a.id(), "a:1"));
    drop(here);
    // Longer than one write keeps it awake.
    assert_stays_awake(&a, "one", ms(3_500)).await?;
    drop(elsewhere);
    until_state(&a, "one", Asleep).await.map(drop)
}

async fn a_match_with_a_reason_to_run_stays_awake(database: Database) -> Outcome {
    let answers = tokio::sync::watch::Sender::new(false);
    let gate = answers.subscribe();
    let node = Local::with(&database, |node| {
        let node = sleepy(node).kind("count", counter).kind("idle", |start| Ok(counter(start)?.idle_when_empty()));
        node.kind("asking", move |_| {
            let gate = gate.clone();
            let job = Job::serializable("ask", 1, move |(): ()| {
                let mut gate = gate.clone();
                async move { Ok(gate.wait_for(|answers| *answers).await.map(drop)?) }
            });
            let builder =
                Loop::builder(0_u8).on_demand().on_answer(Stage::Early, &job, |answers, _, _, _| *answers += 1);
            Ok(builder.system(Stage::Late, "ask", move |_, tick| {
                if tick.number() == 1 {
                    job.start(tick, ()).unwrap();
                }
            }))
        })
    });
    let node = node.await?;
    node.spawn("count", "running", RUNNING).await?;
    node.spawn("count", "paused", PAUSED).await?;
    node.spawn("asking", "asking", &()).await?;
    node.spawn("idle", "attended", RUNNING).await?;
    let presence = node.open("attended").await?.here().unwrap().enter();
    try_join_all(["running", "paused", "asking", "attended"].map(|name| assert_stays_awake(&node, name, ms(600))))
        .await?;

    drop(presence);
    answers.send_replace(true);
    assert_eq!(until_state(&node, "attended", Asleep).await?.wakes_at, None);
    until_state(&node, "asking", Asleep).await?;
    assert_eq!(node.checkpoint("asking").await?.unwrap().state::<u8>()?, 1);
    Ok(())
}

async fn no_value_is_lost_in_falling_asleep(database: Database) -> Outcome {
    let node = Local::with(&database, |node| node.lease(ms(2_000)).sleep_after(ms(1)).kind("auction", auction)).await?;
    let play = async |name: String| {
        node.spawn("auction", &name, HOUR).await?;
        let mut bids: Option<Input<u64>> = None;
        for bid in 0..20 {
            // It keeps the input and not the answer, so each bid may meet the match as it falls asleep.
            if bids.as_ref().is_none_or(|bids| bids.try_send(bid).is_err()) {
                let opened = node.open(&name).await?;
                bids.insert(opened.here().unwrap().input("bids")?).try_send(bid)?;
            }
            sleep(ms(10 + bid * 7 % 25 + bid % 2 * 40)).await;
        }
        // With no further help, each bid is handled.
        until("all bids", async || {
            let bids: Vec<u64> = node.checkpoint(&name).await.ok()??.state().ok()?;
            (bids.len() == 20).then(|| assert!(bids.into_iter().eq(0..20)))
        })
        .await?;
        Outcome::Ok(node.find(&name).await?.unwrap().epoch)
    };
    let epochs = try_join_all((0..8).map(|number| play(format!("lot-{number}")))).await?;
    assert!(epochs.iter().any(|epoch| *epoch > 8), "none was woken");
    Ok(())
}

async fn nodes_that_open_a_match_at_once_wake_it_once(database: Database) -> Outcome {
    let nodes = try_join_all(["a:1", "b:1", "c:1"].map(|address| at(&database, address))).await?;
    nodes[0].spawn("auction", "one", HOUR).await?;
    until_state(&nodes[0], "one", Asleep).await?;
    let opened = try_join_all(nodes.iter().chain(&nodes).map(|node| node.open("one"))).await?;
    assert!(opened.iter().all(|answer| answer.node() == opened[0].node()));
    assert_eq!(opened.iter().filter_map(|answer| answer.here()).count(), 2);
    Ok(())
}

async fn opening_waits_out_a_move(database: Database) -> Outcome {
    let ends = Notes::new();
    let noted = ends.clone();
    let a = Local::with(&database, |node| {
        node.kind("auction", move |start| {
            let noted = noted.clone();
            Ok(auction(start)?.on_end(move |_, _| async move {
                noted.push(());
                sleep(ms(400)).await;
                Ok(())
            }))
        })
    });
    let a = a.await?;
    a.spawn("auction", "one", HOUR).await?;
    let b = Local::with(&database, |node| node.address("b:1").kind("auction", auction)).await?;
    let open = async {
        ends.at_least(1).await?;
        Outcome::Ok(tokio::try_join!(a.open("one"), b.open("one"))?)
    };
    let (moved, opened) = tokio::join!(a.move_to("one", b.id()), open);
    let (from_a, from_b) = moved.map(|()| opened)??;
    assert_eq!((from_a.here(), from_a.address(), from_b.here().is_some()), (None, "b:1", true));
    Ok(())
}

async fn a_match_that_no_node_can_restore_stays_asleep(database: Database) -> Outcome {
    let old = at(&database, "a:1").await?;
    old.spawn("auction", "one", HOUR).await?;
    until_state(&old, "one", Asleep).await?;
    old.drain().await?;
    assert_says(
        old.remote("one").with_timeout(ms(1_000)).status().await,
        r#"no node takes matches of the kind "auction""#,
    );

    database.execute("UPDATE frameloop_matches SET wake_at = 1").await?;
    let new =
        Local::with(&database, |node| node.kind("auction", |start| Ok(auction(start)?.game_version("v2")))).await?;
    assert_says(new.open("one").await, r#"cannot be woken: node 2 cannot restore the kind "auction""#);
    sleep(ms(500)).await;
    let info = new.find("one").await?.unwrap();
    assert_eq!((info.state, info.epoch), (Asleep, 1));
    Ok(())
}

async fn a_sleeping_match_is_found_by_a_spawn_and_removed_only_once_it_is_given_up(database: Database) -> Outcome {
    let node = at(&database, "a:1").await?;
    node.spawn("auction", "one", HOUR).await?;
    until_state(&node, "one", Asleep).await?;
    assert_eq!(node.spawn("auction", "one", HOUR).await?.state, Asleep);
    assert_says(node.remove("one").await, "is asleep: stop it before removing it");
    assert_says(node.revive("one").await, "is asleep");
    assert_eq!((node.give_up("one").await?, node.remove("one").await?), (true, true));
    Ok(())
}
