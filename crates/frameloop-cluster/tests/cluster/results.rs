use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use frameloop::{Loop, Stage};
use frameloop_cluster::{Delivery, Finished, MatchInfo, MatchState, Node, NodeBuilder, Store};
use tokio::time::{Instant, sleep};

use crate::rig::{
    Count, Database, HOUR, LEASE, Local, Notes, Outcome, PAUSED, assert_says, auction, counter, ms, until, until_match,
    until_state,
};

on_both!(
    each_result_is_delivered_once_by_one_node_under_an_id_of_its_own,
    a_delivery_that_fails_backs_off_shows_and_protects_its_match,
    a_result_waits_for_a_node_that_can_upgrade_it,
    a_match_whose_final_state_is_too_large_has_failed,
    a_match_whose_last_frame_fails_has_failed,
    a_match_that_is_taken_out_of_the_cluster_has_no_result,
    a_match_that_was_given_up_has_no_result,
    a_delivery_is_cancelled_with_its_lease_and_made_again,
    a_drain_waits_for_a_delivery,
    a_bank_that_hangs_holds_up_no_other_result,
    delivered_results_expire_and_others_stay,
    matches_are_listed_by_state,
);

/// Delivers the results of the kind "count".
fn paying(node: NodeBuilder, paid: &Notes<Finished>) -> NodeBuilder {
    let paid = paid.clone();
    node.on_finished("count", move |result| {
        paid.push(result);
        async { Ok(()) }
    })
}

async fn delivered(node: &Node, name: &str) -> Outcome<MatchInfo> {
    until_match(node, name, |info| info.delivery == Some(Delivery::Delivered)).await
}

async fn finish(node: &Node, name: &str, steps: u64) -> Outcome {
    node.spawn("count", name, PAUSED).await?;
    node.remote(name).advance_frames(steps).await?;
    node.remote(name).stop().await?;
    Ok(())
}

async fn each_result_is_delivered_once_by_one_node_under_an_id_of_its_own(database: Database) -> Outcome {
    let paid = Notes::new();
    let join = || {
        Local::with(&database, |node| paying(node.kind("count", |start| Ok(counter(start)?.stop_at(ms(500)))), &paid))
    };
    let (a, _b) = (join().await?, join().await?);
    for steps in 1..=10 {
        finish(&a, &format!("match-{steps}"), steps).await?;
    }
    delivered(&a, "match-1").await?;
    assert!(a.remove("match-1").await?);
    a.spawn("count", "match-1", &false).await?;
    paid.at_least(11).await?;
    sleep(ms(1_200)).await;

    let mut results: Vec<_> =
        paid.all().iter().map(|result| (result.state::<Count>().unwrap().steps, result.was_stopped())).collect();
    results.sort();
    assert_eq!(results, (1..=10).map(|steps| (steps, true)).chain([(30, false)]).collect::<Vec<_>>());
    let ids: std::collections::HashSet<_> = paid.all().iter().map(|result| result.id().to_owned()).collect();
    assert!(ids.len() == 11 && ids.iter().all(|id| id.len() == 32), "{ids:?}");
    assert!(paid.all().iter().all(|result| result.params::<bool>().unwrap() == result.was_stopped()));
    Ok(())
}

async fn a_delivery_that_fails_backs_off_shows_and_protects_its_match(database: Database) -> Outcome {
    let tries = Notes::new();
    let noted = tries.clone();
    let (saw, seen) = tokio::sync::watch::channel(0);
    let node = Local::with(&database, |node| {
        node.kind("count", counter).on_finished("count", move |result| {
            noted.push((result.id().to_owned(), Instant::now()));
            let (count, mut seen) = (noted.all().len(), seen.clone());
            async move {
                // A failure shows until the next try ends.
                seen.wait_for(|failures| failures + 1 >= count).await?;
                assert!(count != 2, "the bank is on fire");
                if count == 1 { Err("the bank is down".into()) } else { Ok(()) }
            }
        })
    });
    let node = node.await?;
    finish(&node, "one", 3).await?;
    let says = |words: &'static str| {
        move |info: &MatchInfo| info.problem.as_ref().is_some_and(|problem| problem.ends_with(words))
    };
    let info = until_match(&node, "one", says("in try 1: the bank is down")).await?;
    assert_eq!((info.state, info.delivery), (MatchState::Finished, Some(Delivery::Pending)));
    assert_eq!(node.list_undelivered("", 10).await?.len(), 1);
    assert_says(node.remove("one").await, "its result has yet to be delivered");
    saw.send_replace(1);
    until_match(&node, "one", says("in try 2: on_finished panicked: the bank is on fire")).await?;
    saw.send_replace(2);

    assert_eq!(delivered(&node, "one").await?.problem, None);
    let [first, second, third] = &tries.all()[..] else { panic!("{:?}", tries.all()) };
    assert!(first.0 == second.0 && first.0 == third.0);
    assert!(second.1 - first.1 >= ms(990) && third.1 - second.1 >= ms(1_990));
    assert_eq!((node.list_undelivered("", 10).await?.len(), node.remove("one").await?), (0, true));
    Ok(())
}

async fn a_result_waits_for_a_node_that_can_upgrade_it(database: Database) -> Outcome {
    let old = Local::with(&database, |node| node.kind("count", |start| Ok(counter(start)?.game_version("v1")))).await?;
    finish(&old, "one", 7).await?;
    assert_eq!(old.find("one").await?.unwrap().delivery, None);

    let paid = Notes::new();
    let careless = |node: NodeBuilder| node.kind("count", |_| Ok(Loop::builder(String::new()).game_version("v2")));
    let careless = Local::with(&database, |node| paying(careless(node), &paid)).await?;
    let problem = until_match(&old, "one", |info| info.problem.is_some()).await?.problem.unwrap();
    assert!(problem.contains(r#"it has the game version "v1""#), "{problem}");
    assert_says(careless.rehearse().await, "1 of 1 matches cannot be restored");

    let new = Local::with(&database, |node| {
        let upgrade = |count: Count| format!("{} steps", count.steps);
        paying(
            node.kind("count", move |_| {
                Ok(Loop::builder(String::new()).game_version("v2").upgrade_from("v1", upgrade))
            }),
            &paid,
        )
    });
    delivered(&*new.await?, "one").await?;
    let [result] = &paid.all()[..] else { panic!("{:?}", paid.all()) };
    assert_eq!((result.name(), result.state::<String>()?), ("one", "7 steps".into()));
    assert!(result.state::<u64>().is_err());
    Ok(())
}

async fn assert_failed(node: &Node, paid: &Notes<Finished>, words: &str) -> Outcome {
    let info = until_match(node, "one", |info| info.state != MatchState::Live).await?;
    assert_eq!((info.state, info.delivery), (MatchState::Failed, None));
    assert!(info.problem.as_ref().unwrap().contains(words), "{info:?}");
    finish(node, "later", 0).await?;
    assert_eq!(paid.at_least(1).await?[0].name(), "later");
    Ok(())
}

async fn a_match_whose_final_state_is_too_large_has_failed(database: Database) -> Outcome {
    let paid = Notes::new();
    let node = Local::with(&database, |node| {
        paying(node.max_saved_bytes(1_000).kind("count", |start| Ok(counter(start)?.stop_at(ms(1_000)))), &paid)
    });
    let node = node.await?;
    for name in ["one", "stopped"] {
        node.spawn("count", name, PAUSED).await?;
        node.handle::<Count>(name)?.update(|count| count.values = vec![7; 2_000]).await?;
    }
    assert_says(
        node.remote("stopped").stop().await,
        "the match has failed: it has ended, but its final state was not saved",
    );
    node.remote("one").advance(ms(1_000)).await.ok();
    assert_failed(&node, &paid, "its final state was not saved: could not save the state").await
}

async fn a_match_whose_last_frame_fails_has_failed(database: Database) -> Outcome {
    let paid = Notes::new();
    let node = Local::with(&database, |node| {
        let node = node.kind("count", |start| {
            let builder = counter(start)?.system("count", "win", |_, tick| tick.stop());
            Ok(builder.try_system(Stage::After, "announce", |_, _| Err("no microphone".into())))
        });
        paying(node, &paid)
    });
    let node = node.await?;
    node.spawn("count", "one", &false).await?;
    assert_failed(&node, &paid, "no microphone").await
}

async fn a_match_that_is_taken_out_of_the_cluster_has_no_result(database: Database) -> Outcome {
    let paid = Notes::new();
    let node = Local::with(&database, |node| paying(node.kind("count", counter), &paid)).await?;
    node.spawn("count", "one", PAUSED).await?;
    node.handle::<Count>("one")?.snapshot_and_stop().await?;
    assert_failed(&node, &paid, "snapshot_and_stop has taken it out of the cluster").await
}

async fn a_match_that_was_given_up_has_no_result(database: Database) -> Outcome {
    let old = Local::join(&database).await?;
    old.spawn("count", "waiting", PAUSED).await?;
    old.drain().await?;
    assert!(old.give_up("waiting").await?);

    let tries = Notes::new();
    let noted = tries.clone();
    let node = Local::with(&database, |node| {
        node.kind("count", counter).on_finished("count", move |result| {
            noted.push(result.name().to_owned());
            async { Err("no such account".into()) }
        })
    });
    let node = node.await?;
    finish(&node, "unpaid", 1).await?;
    tries.at_least(1).await?;
    until("it is given up", async || node.give_up("unpaid").await.ok().filter(|is_given_up| *is_given_up)).await?;
    for name in ["waiting", "unpaid"] {
        let info = node.find(name).await?.unwrap();
        assert_eq!((info.state, info.delivery, node.remove(name).await?), (MatchState::Finished, None, true));
    }
    assert!(tries.all().iter().all(|name| name == "unpaid"));
    Ok(())
}

async fn a_delivery_is_cancelled_with_its_lease_and_made_again(database: Database) -> Outcome {
    struct Call(Notes<&'static str>);
    impl Drop for Call {
        fn drop(&mut self) {
            self.0.push("ended");
        }
    }
    let calls = Notes::new();
    let hangs = Arc::new(AtomicBool::new(true));
    let join = || {
        let (calls, hangs) = (calls.clone(), hangs.clone());
        Local::with(&database, |node| {
            node.lease(LEASE).kind("count", counter).on_finished("count", move |_| {
                calls.push("began");
                let call = Call(calls.clone());
                let hangs = hangs.swap(false, Ordering::SeqCst);
                async move {
                    let _call = call;
                    if hangs { std::future::pending().await } else { Ok(()) }
                }
            })
        })
    };
    let (a, _b) = (join().await?, join().await?);
    finish(&a, "one", 1).await?;
    calls.at_least(1).await?;
    let lock = database.lock().await?;
    assert_eq!(calls.at_least(2).await?, ["began", "ended"]);
    drop(lock);
    delivered(&a, "one").await?;
    assert_eq!(calls.all(), ["began", "ended", "began", "ended"]);
    Ok(())
}

async fn a_drain_waits_for_a_delivery(database: Database) -> Outcome {
    let calls = Notes::new();
    let noted = calls.clone();
    let node = Local::with(&database, |node| {
        node.kind("count", counter).on_finished("count", move |_| {
            noted.push(());
            async {
                sleep(ms(700)).await;
                Ok(())
            }
        })
    });
    let node = node.await?;
    finish(&node, "one", 1).await?;
    calls.at_least(1).await?;
    node.drain().await?;
    assert_eq!(node.find("one").await?.unwrap().delivery, Some(Delivery::Delivered));
    Ok(())
}

async fn a_bank_that_hangs_holds_up_no_other_result(database: Database) -> Outcome {
    let calls = Notes::new();
    let noted = calls.clone();
    let node = Local::with(&database, |node| {
        node.kind("count", counter).on_finished("count", move |result| {
            noted.push(());
            async move { if result.name() == "stuck" { std::future::pending().await } else { Ok(()) } }
        })
    });
    let node = node.await?;
    finish(&node, "stuck", 1).await?;
    calls.at_least(1).await?;
    finish(&node, "fine", 1).await?;
    delivered(&node, "fine").await?;
    assert_eq!(
        (node.find("stuck").await?.unwrap().delivery, node.give_up("stuck").await?),
        (Some(Delivery::Pending), false)
    );
    Ok(())
}

async fn delivered_results_expire_and_others_stay(database: Database) -> Outcome {
    let node = Local::with(&database, |node| {
        node.expire_results_after(ms(100)).kind("count", counter).on_finished("count", |result| async move {
            if result.name() == "unpaid" { Err("no such account".into()) } else { Ok(()) }
        })
    });
    let node = node.await?;
    node.spawn("count", "live", PAUSED).await?;
    finish(&node, "unpaid", 1).await?;
    finish(&node, "paid", 1).await?;
    until("it expires", async || node.find("paid").await.ok()?.is_none().then_some(())).await?;
    assert_eq!(node.list("", 10).await?.into_iter().map(|info| info.name).collect::<Vec<_>>(), ["live", "unpaid"]);
    Ok(())
}

async fn matches_are_listed_by_state(database: Database) -> Outcome {
    let node =
        Local::with(&database, |node| node.sleep_after(ms(20)).kind("count", counter).kind("auction", auction)).await?;
    for name in ["a", "c", "e"] {
        finish(&node, name, 1).await?;
    }
    node.spawn("count", "b", PAUSED).await?;
    node.spawn("auction", "d", HOUR).await?;
    until_state(&node, "d", MatchState::Asleep).await?;
    let names = async |state, after, limit| {
        node.list_in_state(state, after, limit).await.unwrap().into_iter().map(|info| info.name).collect::<String>()
    };
    assert_eq!([names(MatchState::Finished, "", 2).await, names(MatchState::Finished, "c", 2).await], ["ac", "e"]);
    assert_eq!([names(MatchState::Live, "", 9).await, names(MatchState::Asleep, "", 9).await], ["b", "d"]);
    assert_eq!(names(MatchState::Failed, "", 9).await, "");
    Ok(())
}

#[tokio::test]
async fn an_on_finished_for_a_kind_that_the_node_lacks_or_given_twice_is_refused() -> Outcome {
    let database = Database::sqlite().await?;
    let store = Store::connect(&database.url).await?;
    let builder = || Node::builder(store.clone(), &frameloop::Host::new());
    let paid = Notes::new();
    assert_says(
        paying(builder().kind("auction", auction), &paid).join().await,
        r#""count", which the node lacks (known: auction)"#,
    );
    assert_says(paying(paying(builder().kind("count", counter), &paid), &paid).join().await, "is given twice");
    assert_says(builder().sleep_after(ms(0)).join().await, "sleep_after is 0ns");
    assert_says(builder().expire_results_after(std::time::Duration::MAX).join().await, "expire_results_after is");
    Ok(())
}
