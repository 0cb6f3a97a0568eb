//! What end hooks are told in a cluster, and who waits for them.

use std::time::Duration;

use frameloop::{EndReason, Mode};
use frameloop_cluster::{Error, MatchState};
use tokio::time::sleep;

use crate::rig::{
    Count, Database, HOUR, Local, Notes, Outcome, PAUSED, assert_says, auction, counter, ms, until_state,
};

on_both!(
    a_hook_can_tell_a_match_that_is_over_from_one_that_leaves,
    a_hook_hears_of_a_finish_only_after_its_write,
    a_hook_hears_of_no_finish_if_the_write_is_lost,
    the_target_and_the_drain_wait_for_a_slow_hook,
    a_drain_says_that_a_hook_was_cancelled,
    a_wake_waits_for_the_hook_of_falling_asleep,
);

type Heard = Notes<(String, EndReason)>;

async fn listening(database: &Database, heard: &Heard) -> Outcome<Local> {
    let heard = heard.clone();
    Local::with(database, |node| {
        node.max_saved_bytes(1_000).kind("count", move |start| {
            let heard = heard.clone();
            let name = start.name().to_owned();
            Ok(counter(start)?.stop_at(ms(1_000)).on_end(move |_, ending| {
                heard.push((name, ending.reason()));
                async { Ok(()) }
            }))
        })
    })
    .await
}

async fn a_hook_can_tell_a_match_that_is_over_from_one_that_leaves(database: Database) -> Outcome {
    let heard = Heard::new();
    let node = listening(&database, &heard).await?;
    for name in ["finished", "leaves", "stopped", "too large", "too large to leave"] {
        node.spawn("count", name, PAUSED).await?;
    }
    for name in ["too large", "too large to leave"] {
        node.handle::<Count>(name)?.update(|count| count.values = vec![7; 2_000]).await?;
    }
    for name in ["finished", "too large"] {
        node.remote(name).advance(ms(1_000)).await.ok();
    }
    heard.at_least(2).await?;
    // The stop comes first, and stands.
    node.handle::<Count>("stopped")?.stop();
    assert_says(node.host.shutdown().await, "too large to leave");

    let mut all = heard.all();
    all.sort_by(|a, b| a.0.cmp(&b.0));
    let reasons: Vec<_> = all.iter().map(|(_, reason)| *reason).collect();
    use EndReason::{Abandoned, Finished, HandedOver, NotSaved, Shutdown};
    assert_eq!(reasons, [Finished, HandedOver, Shutdown, NotSaved, Abandoned]);
    let states: Vec<_> = node.list("", 9).await?.into_iter().map(|info| info.state.to_string()).collect();
    assert_eq!(states, ["finished", "live", "finished", "failed", "live"]);
    Ok(())
}

/// A match that has run its last frame, while the database refuses to finish it.
async fn finishing(database: &Database, heard: &Heard) -> Outcome<Local> {
    let node = listening(database, heard).await?;
    node.spawn("count", "one", PAUSED).await?;
    database.refuse_results().await?;
    let handle = node.handle::<Count>("one")?;
    handle.advance(ms(1_000)).await.ok();
    handle.wait_for(|status| status.mode() == Mode::Ended).await?;
    sleep(ms(700)).await;
    assert_eq!((heard.all().len(), node.find("one").await?.unwrap().state), (0, MatchState::Live));
    Ok(node)
}

async fn a_hook_hears_of_a_finish_only_after_its_write(database: Database) -> Outcome {
    let heard = Heard::new();
    let node = finishing(&database, &heard).await?;
    database.allow_results().await?;
    assert_eq!(heard.at_least(1).await?, [("one".into(), EndReason::Finished)]);
    assert_eq!(node.find("one").await?.unwrap().state, MatchState::Finished);
    Ok(())
}

async fn a_hook_hears_of_no_finish_if_the_write_is_lost(database: Database) -> Outcome {
    let heard = Heard::new();
    let node = finishing(&database, &heard).await?;
    database.execute("UPDATE frameloop_matches SET owner = NULL, state = 'set aside'").await?;
    assert_eq!(heard.at_least(1).await?, [("one".into(), EndReason::Abandoned)]);
    until_state(&node, "one", MatchState::SetAside).await.map(drop)
}

async fn slow(
    database: &Database,
    steps: &Notes<&'static str>,
    hook_takes: Duration,
    grace: Duration,
) -> Outcome<Local> {
    let steps = steps.clone();
    Local::with(database, |node| {
        node.lease(ms(4_000)).kind("count", move |start| {
            let [at_start, at_end] = [steps.clone(), steps.clone()];
            start.prepare(move |_| async move {
                at_start.push("started");
                Ok(())
            });
            Ok(counter(start)?.grace_period(grace).on_end(move |_, _| async move {
                sleep(hook_takes).await;
                at_end.push("hook done");
                Ok(())
            }))
        })
    })
    .await
}

async fn the_target_and_the_drain_wait_for_a_slow_hook(database: Database) -> Outcome {
    let steps = Notes::new();
    // Longer than a match is kept for its target, unless that is renewed.
    let a = slow(&database, &steps, ms(3_000), ms(30_000)).await?;
    a.spawn("count", "one", PAUSED).await?;
    let b = slow(&database, &steps, ms(500), ms(30_000)).await?;
    assert_eq!(a.drain().await?.moved, 1);
    assert_eq!(steps.all(), ["started", "hook done", "started"]);
    assert_eq!(b.drain().await?.waiting, 1);
    assert_eq!(steps.all(), ["started", "hook done", "started", "hook done"]);
    Ok(())
}

async fn a_drain_says_that_a_hook_was_cancelled(database: Database) -> Outcome {
    let steps = Notes::new();
    let a = slow(&database, &steps, ms(60_000), ms(300)).await?;
    a.spawn("count", "one", PAUSED).await?;
    let b = Local::join(&database).await?;
    let drained = a.drain().await;
    assert!(matches!(drained, Err(Error::EndHooks { .. })));
    assert_says(drained, r#""one": the end hook was cancelled"#);
    assert_eq!((b.host.len(), b.nodes().await?.len()), (1, 1));
    Ok(())
}

async fn a_wake_waits_for_the_hook_of_falling_asleep(database: Database) -> Outcome {
    let steps = Notes::new();
    let join = |address, quiet| {
        let steps = steps.clone();
        Local::with(&database, move |node| {
            node.address(address).sleep_after(quiet).kind("auction", move |start| {
                let [at_start, at_end] = [steps.clone(), steps.clone()];
                start.prepare(move |_| async move {
                    at_start.push("started");
                    Ok(())
                });
                Ok(auction(start)?.on_end(move |_, _| async move {
                    sleep(ms(1_500)).await;
                    at_end.push("hook done");
                    Ok(())
                }))
            })
        })
    };
    let a = join("a:1", ms(300)).await?;
    a.spawn("auction", "one", HOUR).await?;
    let b = join("b:1", *HOUR).await?;
    until_state(&b, "one", MatchState::Asleep).await?;
    assert_eq!((b.open("one").await?.node(), steps.all()), (b.id(), vec!["started", "hook done", "started"]));
    Ok(())
}
