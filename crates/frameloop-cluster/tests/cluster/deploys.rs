use std::net::IpAddr;
use std::sync::{Arc, RwLock};

use frameloop::{Builder, Gate, Host, Input, Loop, Stage};
use frameloop_cluster::{Error, MatchState, Node, NodeBuilder, Start, Store};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::rig::{
    Count, Database, HOUR, LEASE, Local, Notes, Outcome, PAUSED, RUNNING, assert_says, auction, counter, ms, runs_on,
    until, until_match, until_state,
};

on_both!(
    a_drain_keeps_a_match_that_the_new_version_cannot_restore,
    a_start_that_fails_slowly_comes_back_and_goes_to_no_third_node,
    a_drain_waits_for_a_move_that_is_under_way,
    a_node_that_stays_pays_and_wakes_what_only_it_can_restore,
    a_node_that_stays_wakes_for_a_player_only_what_no_other_can,
    a_node_that_stays_takes_over_what_the_others_have_failed_to_start,
    opening_waits_for_the_node_that_can_though_another_cannot,
    a_healthy_start_does_not_queue_behind_blocked_ones_of_its_kind,
    a_rehearsal_names_the_matches_that_would_fail_and_touches_none,
    matches_that_wait_on_a_dead_backend_hold_up_no_other_in_a_drain,
    starts_that_wait_on_a_dead_backend_hold_up_no_other_in_a_takeover,
    a_kinds_function_that_never_returns_costs_that_start_alone,
    a_restored_match_keeps_its_own_pause,
    a_builder_with_its_own_gate_or_saves_is_refused,
    parameters_come_back_as_a_state_does,
    a_drain_fills_the_nodes_that_clients_can_reach_first,
    a_takeover_gives_no_number_that_a_lost_rewind_had,
);

/// Its input has another type than that of `counter`, so it cannot take a match in which a value waits.
fn forgetful(_: &mut Start) -> Outcome<Builder<Count>> {
    let builder = Loop::builder(Count::default()).game_version("v2").upgrade_from("", |count: Count| count);
    Ok(builder.on_input(Stage::Early, &Input::<String>::serializable("values", 8), |_, _, _| {}))
}

async fn with_a_waiting_value(database: &Database) -> Outcome<Local> {
    let old = Local::with(database, |node| node.checkpoint_every(ms(20)).kind("count", counter)).await?;
    old.spawn("count", "fine", PAUSED).await?;
    old.spawn("count", "loaded", PAUSED).await?;
    let handle = old.handle::<Count>("loaded")?;
    handle.advance_frames(1).await?;
    handle.input::<u64>("values")?.send(7).await?;
    Ok(old)
}

async fn a_drain_keeps_a_match_that_the_new_version_cannot_restore(database: Database) -> Outcome {
    let old = with_a_waiting_value(&database).await?;
    let new = Local::with(&database, |node| node.kind("count", forgetful)).await?;
    let Err(Error::NotMoved { matches, .. }) = old.drain().await else { panic!("the drain has kept quiet") };
    let [(name, cause)] = &matches[..] else { panic!("{matches:?}") };
    assert!(name == "loaded" && cause.to_string().contains("upgrade_values"), "{matches:?}");
    assert_eq!((new.remote("fine").status().await?.node, new.nodes().await?.len()), (new.id(), 2));

    new.remote("loaded").resume().await?;
    runs_on(&new, "loaded", old.id()).await?;
    old.remote("loaded").pause().await?;
    old.handle::<Count>("loaded")?.input::<u64>("values")?.send(8).await?;
    let rolled_back = Local::join(&database).await?;
    assert_eq!(old.drain().await?.moved, 1);
    assert_eq!(new.remote("loaded").advance_frames(1).await?.branch, 0);
    assert_eq!(rolled_back.count("loaded").await?.values, [7, 8]);
    Ok(())
}

async fn a_start_that_fails_slowly_comes_back_and_goes_to_no_third_node(database: Database) -> Outcome {
    let old = Local::with(&database, |node| node.lease(ms(4_000)).kind("count", counter)).await?;
    spawn_all(&old, "match", 6, PAUSED).await?;
    // Each fails after the reservation of 2 s would have run out, and not all at once.
    let failing = |node: NodeBuilder| {
        node.lease(ms(4_000)).kind("count", |start| {
            let time = ms(if start.name() < "match-2" { 2_500 } else { 4_000 });
            start.prepare(move |_| async move {
                tokio::time::sleep(time).await;
                Err("the backend is away".into())
            });
            counter(start)
        })
    };
    let _new = (Local::with(&database, failing).await?, Local::with(&database, failing).await?);
    let drained = old.drain().await;
    assert!(matches!(&drained, Err(Error::NotMoved { matches, .. }) if matches.len() == 6), "{drained:?}");
    assert_eq!(old.host.len(), 6);
    Ok(())
}

async fn a_drain_waits_for_a_move_that_is_under_way(database: Database) -> Outcome {
    let source = Local::join(&database).await?;
    let (began, mut starts) = tokio::sync::watch::channel(false);
    let target = Local::with(&database, |node| {
        node.kind("count", move |start| {
            let began = began.clone();
            start.prepare(move |_| async move {
                began.send_replace(true);
                tokio::time::sleep(ms(1_000)).await;
                Err("the backend is away".into())
            });
            counter(start)
        })
    });
    source.spawn("count", "one", PAUSED).await?;
    let target = target.await?;
    let drain = async {
        starts.wait_for(|has_begun| *has_begun).await.ok();
        source.drain().await
    };
    let (moved, drained) = tokio::join!(target.move_to("one", target.id()), drain);
    assert_says(moved, "the backend is away");
    assert!(matches!(drained, Err(Error::NotMoved { .. })), "{drained:?}");
    assert_eq!(source.host.len(), 1);
    Ok(())
}

async fn a_node_that_stays_pays_and_wakes_what_only_it_can_restore(database: Database) -> Outcome {
    let paid = Notes::new();
    let ledger = paid.clone();
    let old = Local::with(&database, |node| {
        node.sleep_after(ms(50)).kind("count", counter).kind("auction", auction).on_finished("auction", move |result| {
            ledger.push(result.name().to_owned());
            async { Ok(()) }
        })
    });
    let old = old.await?;
    old.spawn("count", "one", RUNNING).await?;
    old.spawn("auction", "lot", &ms(4_000)).await?;
    until_state(&old, "lot", MatchState::Asleep).await?;
    let _new =
        Local::with(&database, |node| node.kind("count", |start| Ok(counter(start)?.game_version("v2")))).await?;
    assert!(matches!(old.drain().await, Err(Error::NotMoved { .. })));
    assert_eq!((paid.at_least(1).await?, old.is_ready()), (vec!["lot".into()], false));
    Ok(())
}

async fn a_node_that_stays_wakes_for_a_player_only_what_no_other_can(database: Database) -> Outcome {
    let kinds = |node: NodeBuilder| node.kind("count", counter).kind("stuck", auction).kind("fine", auction);
    let old = Local::with(&database, |node| kinds(node.address("old:1").sleep_after(ms(50)))).await?;
    old.spawn("count", "one", RUNNING).await?;
    for (kind, name) in [("stuck", "from-new"), ("stuck", "from-old"), ("stuck", "told"), ("fine", "fine")] {
        old.spawn(kind, name, HOUR).await?;
        until_state(&old, name, MatchState::Asleep).await?;
    }
    let new = Local::with(&database, |node| {
        node.kind("count", |start| Ok(counter(start)?.game_version("v2")))
            .kind("stuck", |start| Ok(auction(start)?.game_version("v2")))
            .kind("fine", auction)
    });
    let new = new.await?;
    assert!(matches!(old.drain().await, Err(Error::NotMoved { .. })));

    let (first, second) = tokio::try_join!(new.open("from-new"), new.open("from-new"))?;
    assert_eq!([first.address(), second.address()], ["old:1"; 2]);
    assert!(old.open("from-old").await?.here().is_some());
    assert_eq!(new.remote("told").pause().await?.node, old.id());
    assert_eq!(old.open("fine").await?.node(), new.id());
    assert_says(new.move_to("fine", old.id()).await, "is draining");
    Ok(())
}

async fn a_node_that_stays_takes_over_what_the_others_have_failed_to_start(database: Database) -> Outcome {
    let old =
        Local::with(&database, |node| node.sleep_after(ms(50)).kind("count", counter).kind("auction", auction)).await?;
    old.spawn("count", "one", RUNNING).await?;
    old.spawn("auction", "lot", HOUR).await?;
    until_state(&old, "lot", MatchState::Asleep).await?;
    let new = Local::with(&database, |node| {
        node.kind("count", |start| Ok(counter(start)?.game_version("v2"))).kind("auction", |start| {
            Ok(auction(start)?.game_version("v2").try_upgrade_from("", |_: Vec<u64>| Err("a bug".into())))
        })
    });
    let new = new.await?;
    assert!(matches!(old.drain().await, Err(Error::NotMoved { .. })));
    let asleep = until_state(&old, "lot", MatchState::Asleep).await?;
    database.execute("UPDATE frameloop_matches SET wake_at = NULL, state = 'live' WHERE name = 'lot'").await?;
    let taken = until_match(&new, "lot", |info| info.node == Some(old.id())).await?;
    assert!(taken.epoch > asleep.epoch + 1, "the new node has had its try first");
    Ok(())
}

async fn opening_waits_for_the_node_that_can_though_another_cannot(database: Database) -> Outcome {
    let _old = Local::with(&database, |node| node.kind("auction", auction)).await?;
    let new = Local::with(&database, |node| {
        node.sleep_after(ms(50)).kind("auction", |start| {
            Ok(auction(start)?.game_version("v2").upgrade_from("", |bids: Vec<u64>| bids).on_end(|_, _| async {
                tokio::time::sleep(ms(1_000)).await;
                Ok(())
            }))
        })
    });
    let new = new.await?;
    new.spawn("auction", "lot", HOUR).await?;
    until_state(&new, "lot", MatchState::Asleep).await?;
    assert!(new.open("lot").await?.here().is_some());
    Ok(())
}

/// The blocked calls return only once the healthy match has started, and a start that takes 10 s is given up.
async fn a_healthy_start_does_not_queue_behind_blocked_ones_of_its_kind(database: Database) -> Outcome {
    let is_up = Arc::new(std::sync::OnceLock::new());
    let calls = Notes::new();
    let (backend, noted) = (is_up.clone(), calls.clone());
    let node = Local::with(&database, |node| {
        node.kind("count", move |start| {
            noted.push(());
            if start.name().starts_with("blocked") {
                backend.wait();
            }
            counter(start)
        })
    });
    let node = node.await?;
    let healthy = async {
        let healthy = async {
            calls.at_least(400).await?;
            spawn_all(&node, "healthy", 1, PAUSED).await
        };
        let healthy = healthy.await;
        is_up.set(()).ok();
        healthy
    };
    let (blocked, healthy) = tokio::join!(spawn_all(&node, "blocked", 400, PAUSED), healthy);
    blocked.and(healthy)?;
    assert_eq!((node.host.len(), calls.all().len()), (401, 401));
    Ok(())
}

async fn a_rehearsal_names_the_matches_that_would_fail_and_touches_none(database: Database) -> Outcome {
    let old = with_a_waiting_value(&database).await?;
    let sleepy = Local::with(&database, |node| node.sleep_after(ms(20)).kind("auction", auction)).await?;
    try_join_all((0..70).map(async |number| sleepy.spawn("auction", &format!("lot-{number}"), HOUR).await)).await?;
    until("all sleep", async || sleepy.host.is_empty().then_some(())).await?;
    old.drain().await?;
    let before = old.list("", 100).await?;

    let effects = Notes::new();
    let noted = effects.clone();
    let store = Store::connect(&database.url).await?;
    let builder = || Node::builder(store.clone(), &Host::new());
    let with_a_new_port = move |start: &mut Start| {
        let [in_prepare, in_hook] = [noted.clone(), noted.clone()];
        start.prepare(move |_| async move {
            in_prepare.push(());
            Ok(())
        });
        let builder = auction(start)?.on_end(move |_, _| async move {
            in_hook.push(());
            Ok(())
        });
        let chat = Input::<String>::serializable("chat", 8);
        Ok(if start.name() == "lot-9" { builder.on_input(Stage::Early, &chat, |_, _, _| {}) } else { builder })
    };
    let rehearsed = builder().kind("count", forgetful).kind("auction", with_a_new_port).rehearse().await;
    let Err(Error::NotRestorable { matches, tried: 72, unlisted: 0, .. }) = rehearsed else { panic!("{rehearsed:?}") };
    let [(loaded, first), (lot, second)] = &matches[..] else { panic!("{matches:?}") };
    assert!(loaded == "loaded" && first.to_string().contains("upgrade_values"), "{first}");
    assert!(lot == "lot-9" && second.to_string().contains("chat in Early"), "{second}");

    assert_eq!(builder().kind("count", counter).kind("auction", auction).rehearse().await?, 72);
    assert_eq!((old.list("", 100).await?, old.nodes().await?.len(), effects.all().len()), (before, 1, 0));
    Ok(())
}

async fn spawn_all(node: &Node, prefix: &str, count: usize, is_paused: &bool) -> Outcome {
    try_join_all((0..count).map(async |number| node.spawn("count", &format!("{prefix}-{number}"), is_paused).await))
        .await?;
    Ok(())
}

fn healthy_on(node: &Local) -> usize {
    node.host.loops().iter().filter(|handle| handle.name().starts_with("healthy")).count()
}

/// The backend comes back only once the healthy matches have moved, and a match that is stuck for 10 s is not saved.
async fn matches_that_wait_on_a_dead_backend_hold_up_no_other_in_a_drain(database: Database) -> Outcome {
    let is_up = watch::Sender::new(false);
    let waiting = Notes::new();
    let join = || {
        let (is_up, waiting) = (is_up.subscribe(), waiting.clone());
        Local::with(&database, move |node| {
            node.kind("count", move |start| {
                let (is_up, waiting) = (is_up.clone(), waiting.clone());
                Ok(counter(start)?.async_fn("count", "ask", async move |_, tick| {
                    waiting.push(());
                    tick.pause();
                    Ok(is_up.clone().wait_for(|is_up| *is_up).await.map(drop)?)
                }))
            })
        })
    };
    let a = join().await?;
    spawn_all(&a, "stuck", 400, RUNNING).await?;
    spawn_all(&a, "healthy", 20, PAUSED).await?;
    waiting.at_least(400).await?;
    let b = join().await?;
    let repair = async {
        let moved = until("the healthy ones move", async || (healthy_on(&b) == 20).then_some(())).await;
        is_up.send_replace(true);
        moved
    };
    let (drained, moved) = tokio::join!(a.drain(), repair);
    assert_eq!(moved.map(|()| drained)??.moved, 420);
    Ok(())
}

async fn starts_that_wait_on_a_dead_backend_hold_up_no_other_in_a_takeover(database: Database) -> Outcome {
    let a = Local::join(&database).await?;
    spawn_all(&a, "blocked", 40, PAUSED).await?;
    spawn_all(&a, "healthy", 20, PAUSED).await?;
    a.drain().await?;
    let is_up = watch::Sender::new(false);
    let backend = is_up.subscribe();
    let prepared = Notes::new();
    let noted = prepared.clone();
    let join = Local::with(&database, |node| {
        node.kind("count", move |start| {
            let (mut backend, noted) = (backend.clone(), noted.clone());
            start.prepare(move |handle| async move {
                backend.wait_for(|is_up| *is_up || handle.name().starts_with("healthy")).await?;
                noted.push(());
                Ok(())
            });
            counter(start)
        })
    });
    let (b, healthy) = tokio::join!(join, async {
        let healthy = prepared.at_least(20).await;
        is_up.send_replace(true);
        healthy
    });
    let _b = healthy.and(b)?;
    // None has run into its time limit, after which it would wait for a minute.
    prepared.at_least(60).await.map(drop)
}

async fn a_kinds_function_that_never_returns_costs_that_start_alone(database: Database) -> Outcome {
    let a = Local::with(&database, |node| node.kind("count", counter).kind("auction", auction)).await?;
    for name in ["a hang", "fine"] {
        a.spawn("count", name, PAUSED).await?;
    }
    a.spawn("auction", "lot", HOUR).await?;
    a.drain().await?;

    let backend = Arc::new(RwLock::new(()));
    let (hold, release) = std::sync::mpsc::channel::<()>();
    let (is_held, held) = tokio::sync::oneshot::channel();
    let locked = backend.clone();
    std::thread::spawn(move || {
        let _held = locked.write();
        is_held.send(()).ok();
        release.recv().ok();
    });
    held.await?;
    let b = Local::with(&database, |node| {
        node.lease(LEASE).max_start_time(ms(1_500)).kind("auction", auction).kind("count", move |start| {
            if start.name().ends_with("hang") {
                drop(backend.read());
            }
            counter(start)
        })
    });
    let b = b.await?;
    for name in ["fine", "lot"] {
        assert_eq!(b.remote(name).status().await?.node, b.id());
    }
    let info = until_match(&b, "a hang", |info| info.problem.is_some()).await?;
    assert!(info.node.is_none() && info.problem.as_ref().unwrap().contains("its kind's function has"), "{info:?}");
    assert_says(b.spawn("count", "another hang", PAUSED).await, "has not returned in 1.5s");

    let c = Local::join(&database).await?;
    drop(hold);
    assert_eq!(c.remote("a hang").status().await?.node, c.id());
    assert_eq!(b.host.len(), 2);
    Ok(())
}

async fn a_restored_match_keeps_its_own_pause(database: Database) -> Outcome {
    let join = || Local::with(&database, |node| node.kind("count", |start| Ok(counter(start)?.paused())));
    let (a, b) = (join().await?, join().await?);
    a.spawn("count", "one", RUNNING).await?;
    a.move_to("one", b.id()).await?;
    assert!(a.remote("one").status().await?.is_paused);
    a.remote("one").resume().await?;
    a.move_to("one", a.id()).await?;
    runs_on(&a, "one", a.id()).await
}

async fn a_builder_with_its_own_gate_or_saves_is_refused(database: Database) -> Outcome {
    let path = database.folder.path().join("match.snap");
    let node = Local::with(&database, |node| {
        node.kind("gate", |start| Ok(counter(start)?.gate(&Gate::new())))
            .kind("file", move |start| Ok(counter(start)?.save_every(ms(100), &path)))
            .kind("store", |start| Ok(counter(start)?.store_every(ms(100), async |_| Ok(()))))
    });
    let node = node.await?;
    assert_says(node.spawn("gate", "one", PAUSED).await, "remove Builder::gate");
    assert_says(node.spawn("file", "one", PAUSED).await, "remove save_every or store_every");
    assert_says(node.spawn("store", "one", PAUSED).await, "remove save_every or store_every");
    Ok(())
}

async fn parameters_come_back_as_a_state_does(database: Database) -> Outcome {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Host {
        Server { address: IpAddr },
    }
    type Params = (Option<Option<u8>>, Host, u128);
    let node =
        Local::with(&database, |node| node.kind("echo", |start| Ok(Loop::builder(start.params::<Params>()?)))).await?;
    let params: Params = (Some(None), Host::Server { address: "10.0.0.1".parse()? }, u128::MAX);
    node.spawn("echo", "one", &params).await?;
    assert_eq!(node.handle::<Params>("one")?.with(Params::clone).await?, params);
    Ok(())
}

async fn a_drain_fills_the_nodes_that_clients_can_reach_first(database: Database) -> Outcome {
    let a = Local::join(&database).await?;
    spawn_all(&a, "match", 4, PAUSED).await?;
    let unreachable = Local::join(&database).await?;
    let reachable = Local::with(&database, |node| node.address("b:1").kind("count", counter)).await?;
    a.drain().await?;
    assert_eq!((reachable.host.len(), unreachable.host.len()), (4, 0));
    assert_eq!((reachable.drain().await?.moved, unreachable.host.len()), (4, 4));
    Ok(())
}

async fn a_takeover_gives_no_number_that_a_lost_rewind_had(database: Database) -> Outcome {
    let describe = |node: NodeBuilder| {
        node.lease(LEASE).checkpoint_every(*HOUR * 24).kind("count", |start| Ok(counter(start)?.keep_past(*HOUR)))
    };
    let a = Local::with(&database, describe).await?;
    a.spawn("count", "one", PAUSED).await?;
    let handle = a.handle::<Count>("one")?;
    handle.advance_frames(9).await?;
    for branch in [1, 2] {
        handle.rewind_to(3).await?;
        assert_eq!(handle.advance_frames(2).await?.branch(), branch);
    }
    drop(a);
    let b = Local::with(&database, describe).await?;
    assert_eq!(b.remote("one").status().await?.branch, 3);
    until_state(&b, "one", MatchState::Live).await.map(drop)
}
