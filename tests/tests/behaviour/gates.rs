//! A gate, and a loop that is abandoned.

use frameloop::{EndReason, Error, Gate, Host, Mode, Stage};
use frameloop_tests::*;
use tokio::time::{self, Instant, sleep};

#[apply(both_ways)]
async fn loops_stand_still_while_their_gate_is_shut_and_lose_no_more_than_a_period() -> Outcome {
    let (gate, host) = (Gate::new(), Host::new());
    let games = [counter(10).gate(&gate).spawn()?, counter(10).gate(&gate).stop_at(secs(99)).spawn_on(&host)?];
    for (round, steps) in [(1, 0), (2, 10), (3, 21)] {
        sleep(secs(5)).await;
        for game in &games {
            let status = game.handle().status();
            assert_eq!((status.mode(), status.is_paused(), status.is_idle()), (Mode::Gated, false, false));
            assert_eq!((game.handle().with(|steps| *steps).await?, status.dropped()), (steps, ms(0)), "{round}");
        }
        gate.open_until(Instant::now() + ms(1_050));
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_process_that_was_stopped_past_the_deadline_starts_no_frame() -> Outcome {
    let gate = Gate::new();
    gate.open_until(Instant::now() + secs(2));
    let game = counter(10).gate(&gate).spawn()?;
    sleep(ms(1_050)).await;
    time::advance(secs(1)).await;
    assert_eq!(game.shutdown().await?, 10);
    Ok(())
}

#[apply(start_paused)]
async fn a_gate_stops_an_advance_and_leaves_the_pause_and_the_idling_alone() -> Outcome {
    let gate = Gate::new();
    let game = counter(10).gate(&gate).idle_when_empty().paused().spawn()?;
    let handle = game.handle();
    assert!(matches!(handle.advance_frames(3).await, Err(Error::Gated { .. })));
    gate.open();
    assert_eq!(handle.advance_frames(3).await?.mode(), Mode::Paused);
    assert_eq!(handle.resume().await?.mode(), Mode::Idle);
    gate.shut();
    let _guest = handle.enter();
    sleep(secs(1)).await;
    gate.open();
    sleep(ms(250)).await;
    assert_eq!(game.shutdown().await?, 5);
    Ok(())
}

#[apply(start_paused)]
async fn an_abandoned_loop_is_not_saved_and_its_hook_is_told() -> Outcome {
    let (folder, (tell, told)) = (tempfile::tempdir()?, tokio::sync::oneshot::channel());
    let builder = counter(10).save_on_end(folder.path().join("match.snap"));
    let game = builder.on_end(|_, ending| std::future::ready(tell.send(ending.reason()).map_err(|_| "gone".into())));
    let game = game.spawn()?;
    game.handle().abandon();
    game.join().await?;
    assert_eq!((told.await?, folder.path().read_dir()?.count()), (EndReason::Abandoned, 0));
    Ok(())
}

#[apply(start_paused)]
async fn an_abandoned_loop_runs_no_frame_when_its_gate_opens_for_the_others() -> Outcome {
    let gate = Gate::new();
    gate.open_until(Instant::now() + ms(1_050));
    let game = counter(10).gate(&gate).spawn()?;
    sleep(secs(5)).await;
    game.handle().abandon();
    gate.open();
    assert_eq!(game.join().await?, 10);
    Ok(())
}

#[apply(start_paused)]
async fn a_loop_that_is_abandoned_while_it_stops_is_not_saved() -> Outcome {
    let folder = tempfile::tempdir()?;
    let builder = counter(10).async_system(Stage::Late, "slow", waits(secs(1)));
    let game = builder.save_on_end(folder.path().join("match.snap")).spawn()?;
    sleep(ms(150)).await;
    game.handle().stop();
    sleep(ms(150)).await;
    game.handle().abandon();
    assert_eq!((game.join().await?, folder.path().read_dir()?.count()), (1, 0));
    Ok(())
}

#[apply(both_ways)]
async fn a_loop_that_is_both_empty_and_behind_a_shut_gate_stands_still() -> Outcome {
    let game = counter(10).gate(&Gate::new()).idle_when_empty().spawn()?;
    sleep(secs(5)).await;
    assert_eq!(game.shutdown().await?, 0);
    Ok(())
}
