//! Every way in which a loop ends, and the end hook.

use crate::prelude::*;

/// The steps, the reason, and whether the state may be half updated.
type Saved = (u64, EndReason, bool);

fn saving(builder: Builder<u64>) -> (Builder<u64>, oneshot::Receiver<Saved>) {
    let (save, saved) = oneshot::channel();
    let builder = builder.on_end(|steps, ending| {
        let record = (*steps, ending.reason(), ending.may_be_half_updated());
        async move {
            sleep(ms(50)).await;
            save.send(record).map_err(|_| "nobody listens".into())
        }
    });
    (builder, saved)
}

#[apply(both_ways)]
async fn each_way_to_end_runs_the_hook_with_its_reason_and_leaves_no_task() -> Outcome {
    use EndReason::{Cancelled, Dropped, Fault, Finished, Shutdown};
    for reason in [Shutdown, Cancelled, Finished, Fault, Dropped] {
        let token = CancellationToken::new();
        let decide = once_in(3, move |tick| match reason {
            Finished => tick.stop(),
            Fault => panic!("boom"),
            _ => {}
        });
        let (builder, saved) = saving(counter(10).cancel_on(token.clone()).system(Stage::Late, "decide", decide));
        let game = builder.spawn()?;
        sleep(ms(310)).await;
        match reason {
            Shutdown => game.handle().stop(),
            Cancelled => token.cancel(),
            Dropped => drop(game),
            _ => {}
        }
        assert_eq!(saved.await?, (3, reason, reason == Fault));
        sleep(ms(1)).await;
        assert_eq!(alive_tasks(), 0, "after {reason:?}");
        assert_eq!(token.is_cancelled(), reason == Cancelled);
    }
    Ok(())
}

#[apply(both_ways)]
async fn a_loop_has_six_tasks_and_none_once_shutdown_returns() -> Outcome {
    let captured = Arc::new(());
    let held = captured.clone();
    let game = counter(10).system(Stage::Late, "hold", move |_, _| drop(held.clone())).spawn()?;
    let _handle = game.handle();
    assert_eq!(alive_tasks(), 6);
    game.shutdown().await?;
    assert_eq!((alive_tasks(), Arc::strong_count(&captured)), (0, 1));
    Ok(())
}

#[apply(both_ways)]
async fn a_token_ends_a_loop_that_stands_still_and_one_that_has_yet_to_start() -> Outcome {
    let token = CancellationToken::new();
    let still = [counter(10).paused(), counter(10).on_demand().speed(0.0), counter(10).idle_when_empty()];
    let mut games =
        still.into_iter().map(|still| still.cancel_on(token.clone()).spawn()).collect::<Result<Vec<_>, _>>()?;
    sleep(secs(1)).await;
    token.cancel();
    games.push(counter(10).cancel_on(token).spawn()?);
    for game in games {
        assert_eq!(game.handle().ended().await?.reason(), EndReason::Cancelled);
        assert_eq!(game.join().await?, 0);
    }
    Ok(())
}

#[apply(both_ways)]
async fn only_the_loop_and_its_handles_keep_it_alive() -> Outcome {
    let (host, input) = (Host::new(), Input::<()>::new("moves", 1));
    let (builder, saved) = saving(counter(10).on_input(Stage::Early, &input, |_, _, _| {}));
    let handle = builder.spawn_on(&host)?.handle();
    let (weak, _ticks, _presence) = (handle.downgrade(), handle.subscribe(), handle.enter());
    sleep(secs(1)).await;
    assert_eq!(weak.upgrade().map(|handle| handle.status().mode()), Some(Mode::Running));
    drop(handle);
    assert_eq!(saved.await?, (10, EndReason::Dropped, false));
    assert!(weak.upgrade().is_none());
    Ok(())
}

#[apply(both_ways)]
async fn a_weak_handle_in_the_state_does_not_keep_the_loop_alive() -> Outcome {
    let game = Loop::builder(WeakHandle::<dyn std::any::Any>::default()).spawn()?;
    let weak = game.handle().erase().downgrade();
    game.handle().update(|state| *state = weak).await?;
    drop(game);
    sleep(ms(1)).await;
    assert_eq!(alive_tasks(), 0);
    Ok(())
}

#[apply(both_ways)]
async fn the_frame_under_way_finishes_first() -> Outcome {
    let game = deltas(10).async_system(Stage::Early, "slow", waits(secs(4))).spawn()?;
    sleep(ms(150)).await;
    assert_eq!(game.shutdown().await?, [ms(100)]);
    Ok(())
}

#[apply(start_paused)]
async fn a_system_still_waiting_after_the_grace_period_is_cancelled_under_any_policy() -> Outcome {
    for (builder, grace) in [(counter(10), 5), (counter(10).grace_period(secs(2)).on_fault(FaultPolicy::Continue), 2)] {
        let (builder, saved) = saving(builder.async_system(Stage::Late, "hang", waits(secs(999))));
        let game = builder.spawn()?;
        sleep(secs(60)).await;
        let start = Instant::now();
        let error = game.shutdown().await.unwrap_err();
        assert_eq!(start.elapsed(), secs(grace) + ms(50));
        let cause = format!("was cancelled, still waiting after the grace period of {grace}s");
        assert_eq!(error.to_string(), format!(r#"system "hang" (stage Late, frame 1) {cause}"#));
        assert_eq!((error.into_state(), saved.await?), (Some(1), (1, EndReason::Shutdown, true)));
    }
    Ok(())
}

#[apply(both_ways)]
async fn any_handle_can_wait_for_the_end_and_give_up_waiting() -> Outcome {
    let (builder, mut saved) = saving(counter(10));
    let game = builder.spawn()?;
    let handle = game.handle().erase();
    assert!(timeout(secs(1), handle.ended()).await.is_err());
    handle.stop();
    assert_eq!(handle.ended().await?.reason(), EndReason::Shutdown);
    assert_eq!(saved.try_recv()?, (10, EndReason::Shutdown, false));
    assert_eq!(handle.ended().await?.reason(), EndReason::Shutdown);
    assert_eq!(game.join().await?, 10);
    Ok(())
}

#[apply(start_paused)]
async fn commands_fail_at_once_while_the_end_hook_runs() -> Outcome {
    let handle = counter(10).on_end(|_, _| takes(secs(3))).spawn()?.handle();
    let start = Instant::now();
    handle.stop();
    sleep(ms(1)).await;
    assert_eq!(refusal(handle.pause().await), "the loop has ended: it was shut down");
    assert_eq!(start.elapsed(), ms(1));
    Ok(())
}

#[apply(both_ways)]
async fn a_failed_end_hook_is_reported_with_the_state() -> Outcome {
    let hooks = [
        (counter(10).on_end(|_, _| async { Err("disk full".into()) }), "failed: disk full"),
        (counter(10).on_end(|_, _| async { panic!("late") }), "panicked: late"),
        (counter(10).on_end(|_, _| -> std::future::Ready<Outcome> { panic!("early") }), "panicked: early"),
        (counter(10).on_end(|_, _| takes(secs(999))), "was cancelled, still waiting after the grace period of 5s"),
    ];
    for (builder, cause) in hooks {
        let game = builder.spawn()?;
        sleep(secs(1)).await;
        let error = game.shutdown().await.unwrap_err();
        assert_eq!(error.to_string(), format!("the end hook {cause}"));
        assert_eq!(error.into_state(), Some(10));
    }
    Ok(())
}

#[test]
fn callers_get_errors_when_the_runtime_shuts_down() -> Outcome {
    const GONE: &str = "the loop has ended: its runtime shut down";
    let (first, input) = (paused_runtime(), Input::new("moves", 1));
    let (host, game) = first.block_on(async {
        let host = Host::new();
        let builder = counter(10).async_system(Stage::Early, "hang", waits(secs(999)));
        let game = builder.on_input(Stage::Late, &input, |_, (), _| {}).spawn_on(&host);
        sleep(secs(1)).await;
        game.map(|game| (host, game))
    })?;
    let handle = game.handle();
    let mut waiting = pin!(handle.pause());
    assert!(is_pending(waiting.as_mut()));
    drop(first);

    run_start_paused(async {
        assert_eq!([refusal(waiting.await), refusal(handle.resume().await)], [GONE; 2]);
        assert_eq!(refusal(counter(10).spawn_on(&host)), GONE);
        assert_eq!((handle.ended().await?.reason(), handle.status().mode()), (EndReason::RuntimeGone, Mode::Ended));
        assert!(input.send(()).await.is_err_and(|error| error.is_ended()));
        let error = game.join().await.unwrap_err();
        assert_eq!((error.to_string().as_str(), error.into_state()), (GONE, None));
        Ok(host.shutdown().await?)
    })
}

#[apply(both_ways)]
async fn an_end_hook_that_awaits_its_own_loop_gets_an_error() -> Outcome {
    let (give, own) = oneshot::channel::<Handle<u64>>();
    let game = counter(10).on_end(|_, _| async { Ok(own.await?.ended().await.map(drop)?) }).spawn()?;
    give.send(game.handle()).ok();
    assert!(refusal(game.shutdown().await).starts_with("the end hook failed: a system cannot wait for its own loop"));
    Ok(())
}

#[apply(both_ways)]
async fn every_end_hook_runs_in_order_even_after_one_fails() -> Outcome {
    let game = list(10)
        .on_end(|log, _| {
            log.push("first");
            async { Err("no database".into()) }
        })
        .on_end(|log, _| {
            log.push("second");
            takes(ms(5))
        })
        .spawn()?;
    let error = game.shutdown().await.unwrap_err();
    assert_eq!(error.to_string(), "the end hook failed: no database");
    assert_eq!(error.into_state(), Some(vec!["first", "second"]));
    Ok(())
}

#[test]
fn a_loop_ends_when_it_is_dropped_with_a_task_that_a_closed_runtime_refuses() -> Outcome {
    let (home, closed) = (paused_runtime(), paused_runtime().handle().clone());
    let (report, reported) = tokio::sync::oneshot::channel();
    let builder = counter(10).on_end(|_, ending| {
        report.send(ending.reason()).ok();
        async { Ok(()) }
    });
    let game = home.block_on(async { builder.spawn() })?;

    let entered = closed.enter();
    tokio::spawn(game.join());
    drop(entered);
    assert_eq!(home.block_on(async { tokio::time::timeout(secs(1), reported).await })??, EndReason::Dropped);
    Ok(())
}

#[apply(both_ways)]
async fn the_reason_of_an_end_is_known_at_once_and_stays() -> Outcome {
    let token = CancellationToken::new();
    let game = counter(10).cancel_on(token.clone()).spawn()?;
    let handle = game.handle();
    assert_eq!(handle.end_reason(), None);
    handle.stop();
    assert_eq!(handle.end_reason(), Some(EndReason::Shutdown));
    token.cancel();
    game.join().await?;
    assert_eq!(handle.end_reason(), Some(EndReason::Shutdown));
    Ok(())
}

#[test]
fn a_runtime_that_goes_leaves_the_state_suspect_only_inside_a_frame() -> Outcome {
    for (millis, is_suspect) in [(120, true), (180, false)] {
        let handle = paused_runtime().block_on(async {
            let handle = counter(10).async_system(Stage::Late, "wait", waits(ms(50))).spawn()?.handle();
            sleep(ms(millis)).await;
            Ok::<_, Error>(handle)
        })?;
        let ending = paused_runtime().block_on(handle.ended())?;
        assert_eq!((ending.reason(), ending.may_be_half_updated()), (EndReason::RuntimeGone, is_suspect));
    }
    Ok(())
}
